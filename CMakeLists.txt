# weft's libraries, and weft_threads_test(), for projects that use CMake. Its own tests, models
# and benchmarks are built with Bazel only. See docs/building.md; tools/check_cmake compares this
# file with the BUILD files.

cmake_minimum_required(VERSION 3.21...3.25)
project(weft VERSION 0.1.0 DESCRIPTION "Go's G-M-P scheduler for C++20" LANGUAGES CXX ASM)

option(WEFT_INSTALL "Generate weft's install rules" ${PROJECT_IS_TOP_LEVEL})

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  message(FATAL_ERROR "weft needs Linux, not ${CMAKE_SYSTEM_NAME}")
endif()
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()

include(GNUInstallDirs)
include(cmake/library.cmake)

weft_library(base FOLDERS base HEADERS_OF queues channel sync sched sysmon)
target_compile_features(weft_base PUBLIC cxx_std_20)
target_compile_options(weft_base PRIVATE -fno-exceptions
                                 PUBLIC $<$<COMPILE_LANGUAGE:CXX>:-pthread>)
target_link_options(weft_base PUBLIC -pthread)

foreach(component IN ITEMS queues channel sync parking sysmon)
  weft_header_library(${component})
endforeach()

# Only the runtime needs Abseil. A parent project may have brought its own.
if(NOT TARGET absl::base)
  find_package(absl CONFIG QUIET)
endif()
if(TARGET absl::base)
  weft_library(weft HEADERS weft.h FOLDERS
    base/os sched sched/policy sched/poll sched/timers sysmon
    runtime runtime/debug runtime/goroutine runtime/threads net
  )
  target_link_libraries(weft_weft PUBLIC
    weft::base
    absl::cord
    absl::function_ref
    absl::status
    absl::statusor
    absl::strings
    absl::symbolize
  )
  # Without it, a frame that is larger than a stack's guard could step over the guard.
  target_compile_options(weft_weft PUBLIC $<$<COMPILE_LANGUAGE:CXX>:-fstack-clash-protection>)
  set_target_properties(weft_weft PROPERTIES OUTPUT_NAME weft)

  weft_library(sim FOLDERS sim)
  target_link_libraries(weft_sim PUBLIC weft::weft absl::time)
  target_link_options(weft_sim PUBLIC -ldl)
  set_source_files_properties(sim/libc_hooks.cc PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)

  # Nothing else needs OpenSSL.
  if(NOT TARGET OpenSSL::SSL)
    find_package(OpenSSL 3 QUIET)
  endif()
  if(TARGET OpenSSL::SSL)
    weft_library(tls FOLDERS tls)
    target_link_libraries(weft_tls PUBLIC weft::weft OpenSSL::SSL)
  else()
    message(STATUS "weft: OpenSSL 3 was not found, so there is no weft::tls.")
  endif()
else()
  message(STATUS "weft: Abseil was not found, so there is no weft::weft. The components need none.")
endif()

file(CREATE_LINK "${PROJECT_SOURCE_DIR}/verification" "${weft_include_dir}/weft/verification" SYMBOLIC)
set_property(GLOBAL PROPERTY WEFT_INCLUDE_DIR "${weft_include_dir}")
include(cmake/threads_test.cmake)

if(WEFT_INSTALL)
  include(cmake/install.cmake)
endif()
