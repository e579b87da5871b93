# It names no language standard and no thread library: weft's targets must bring both.

cmake_minimum_required(VERSION 3.24)
project(consumer CXX)

if(WEFT_SOURCE)
  include(FetchContent)
  FetchContent_Declare(weft ${WEFT_SOURCE})
  FetchContent_MakeAvailable(weft)
else()
  find_package(weft 0.1 REQUIRED COMPONENTS ${NEEDED})
endif()

add_compile_options(-Wall -Wextra -Werror)

function(consumer name library)
  add_executable(${name} ${name}.cc)
  target_link_libraries(${name} PRIVATE ${library})
  target_compile_options(${name} PRIVATE ${ARGN})
endfunction()

consumer(run_queue weft::queues -fno-exceptions)
consumer(global_queue weft::queues -fno-exceptions)
consumer(chase_lev_deque weft::queues -fno-exceptions)
consumer(handoff weft::queues -fno-exceptions)
consumer(parking weft::parking -fno-exceptions)
consumer(sysmon weft::sysmon -fno-exceptions)
consumer(channel weft::channel)

add_library(hides SHARED hidden.cc)
target_link_libraries(hides PRIVATE weft::queues)
target_compile_options(hides PRIVATE -fvisibility=hidden)
consumer(hidden "hides;weft::queues" -DAS_PROGRAM)

if(TARGET weft::weft)
  consumer(runtime weft::weft)
  consumer(secure weft::tls)
  consumer(simulated weft::sim)

  add_library(plugin SHARED migrate.cc)
  target_link_libraries(plugin PRIVATE weft::weft)
  target_compile_options(plugin PRIVATE -O2 -flto -fvisibility=hidden)
  # Hiding weft's symbols lets the optimiser inline across all of it.
  target_link_options(plugin PRIVATE -O2 -flto=auto LINKER:--exclude-libs,ALL LINKER:-z,defs)
  consumer(host "${CMAKE_DL_LIBS}")

  add_executable(under_asan migrate.cc)
  target_link_libraries(under_asan PRIVATE weft::weft)
  target_compile_options(under_asan PRIVATE -fsanitize=address)
  target_link_options(under_asan PRIVATE -fsanitize=address)
  target_compile_definitions(under_asan PRIVATE AS_PROGRAM)
endif()
