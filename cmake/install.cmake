# Installs every library of this project, and the package that find_package(weft) reads.

include(CMakePackageConfigHelpers)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/weft")

get_directory_property(targets BUILDSYSTEM_TARGETS)
foreach(target IN LISTS targets)
  # These are exported apart, so that the rest can be found where Abseil or OpenSSL cannot.
  if(target MATCHES "^weft_(weft|sim)$")
    install(TARGETS ${target} EXPORT weft-runtime)
  elseif(target STREQUAL "weft_tls")
    install(TARGETS ${target} EXPORT weft-tls)
  else()
    install(TARGETS ${target} EXPORT weft-components)
  endif()

  get_target_property(headers ${target} SOURCES)
  list(FILTER headers INCLUDE REGEX "\\.h$")
  foreach(header IN LISTS headers)
    cmake_path(GET header PARENT_PATH folder)
    install(FILES ${header} DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/weft/${folder}")
  endforeach()
endforeach()
install(EXPORT weft-components NAMESPACE weft:: DESTINATION "${package_dir}")
if(TARGET weft_weft)
  install(EXPORT weft-runtime NAMESPACE weft:: DESTINATION "${package_dir}")
endif()
if(TARGET weft_tls)
  install(EXPORT weft-tls NAMESPACE weft:: DESTINATION "${package_dir}")
endif()

# weft_threads_test() builds the checker in the project that calls it.
set(weft_headers "${CMAKE_INSTALL_INCLUDEDIR}/weft")
install(FILES base/fatal.cc DESTINATION "${weft_headers}/base")
install(FILES verification/bounds.h verification/model.h verification/model_seam.h
              verification/threads.h DESTINATION "${weft_headers}/verification")
install(DIRECTORY verification/engine verification/mutation verification/threads
        DESTINATION "${weft_headers}/verification" REGEX "(BUILD.bazel|_(test|model).cc)$" EXCLUDE)

write_basic_package_version_file(weft-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/threads_test.cmake cmake/weft-config.cmake
              "${PROJECT_BINARY_DIR}/weft-config-version.cmake" DESTINATION "${package_dir}")
