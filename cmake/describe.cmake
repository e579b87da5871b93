# For tools/check_cmake, which has project() include this file. Once weft is configured, it writes
# to description.txt what the targets consist of, one fact to a line.

function(weft_describe)
  set(facts "version ${PROJECT_VERSION}")
  get_directory_property(targets BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_property(name TARGET ${target} PROPERTY EXPORT_NAME)
    get_property(files TARGET ${target} PROPERTY SOURCES)
    get_property(libraries TARGET ${target} PROPERTY LINK_LIBRARIES)
    list(FILTER libraries EXCLUDE REGEX "^(weft|OpenSSL)::")  # Bazel names OpenSSL by flags.
    set(parts ${files} ${libraries})
    list(TRANSFORM parts PREPEND "${name} ")
    list(APPEND facts "target ${name}" ${parts})
  endforeach()
  list(JOIN facts "\n" text)
  file(WRITE "${PROJECT_BINARY_DIR}/description.txt" "${text}\n")
endfunction()

cmake_language(DEFER CALL weft_describe)
