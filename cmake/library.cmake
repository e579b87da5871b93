# How CMakeLists.txt declares a library. The target weft_NAME is known to users as weft::NAME.

# Headers are included as "weft/<folder>/<file>.h", whatever the checkout is called. This folder
# holds a weft/ of links to them.
set(weft_include_dir "${PROJECT_BINARY_DIR}/include")
file(MAKE_DIRECTORY "${weft_include_dir}/weft")

# Sets OUT to the files of FOLDERS that have one of the EXTENSIONS and are not for tests.
function(weft_glob out folders extensions)
  set(patterns "")
  foreach(extension IN LISTS extensions)
    list(TRANSFORM folders APPEND "/*.${extension}" OUTPUT_VARIABLE more)
    list(APPEND patterns ${more})
  endforeach()
  file(GLOB files RELATIVE "${PROJECT_SOURCE_DIR}" CONFIGURE_DEPENDS ${patterns})
  list(FILTER files EXCLUDE REGEX "(_test\\.cc|_testing\\.h|/test_[^/]*)$")
  set(${out} ${files} PARENT_SCOPE)
endfunction()

function(weft_publish name)
  add_library(weft::${name} ALIAS weft_${name})
  set_target_properties(weft_${name} PROPERTIES EXPORT_NAME ${name})
endfunction()

# weft_library(NAME FOLDERS folder... [HEADERS_OF folder...] [HEADERS file...])
#
# A static library of all that is in FOLDERS, which also provides the other headers named.
function(weft_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "FOLDERS;HEADERS_OF;HEADERS")
  set(header_folders ${arg_FOLDERS} ${arg_HEADERS_OF})
  weft_glob(sources "${arg_FOLDERS}" "cc;S")
  weft_glob(headers "${header_folders}" h)
  list(TRANSFORM header_folders REPLACE "/.*" "" OUTPUT_VARIABLE top_folders)
  foreach(entry IN LISTS top_folders arg_HEADERS)
    file(CREATE_LINK "${PROJECT_SOURCE_DIR}/${entry}" "${weft_include_dir}/weft/${entry}" SYMBOLIC)
  endforeach()

  add_library(weft_${name} STATIC ${sources} ${headers} ${arg_HEADERS})
  weft_publish(${name})
  target_include_directories(weft_${name} PUBLIC
    "$<BUILD_INTERFACE:${weft_include_dir}>"
    "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>"
  )
  # It may end up in a shared library. The flag lets GCC inline as it would in a program.
  if(NOT DEFINED CMAKE_POSITION_INDEPENDENT_CODE)
    set_target_properties(weft_${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  endif()
  target_compile_options(weft_${name} PRIVATE
    $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fno-semantic-interposition>
  )
  # A parent project builds only what it links.
  if(NOT PROJECT_IS_TOP_LEVEL AND NOT WEFT_INSTALL)
    set_target_properties(weft_${name} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
endfunction()

# A component that is all headers, and so needs only weft::base.
function(weft_header_library name)
  add_library(weft_${name} INTERFACE)
  weft_publish(${name})
  target_link_libraries(weft_${name} INTERFACE weft::base)
endfunction()
