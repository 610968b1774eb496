# Compiles SOURCE into OUTPUT with COMPILER and OPTIONS, and compares the result with the folder
# GOLDEN. With STRIDEGEN_UPDATE_GOLDEN=1 in the environment it rewrites that folder's files instead.
cmake_minimum_required(VERSION 3.25)

file(REMOVE_RECURSE "${OUTPUT}")
execute_process(COMMAND "${COMPILER}" compile "${SOURCE}" -o "${OUTPUT}" ${OPTIONS}
                RESULT_VARIABLE status)
if(NOT status EQUAL 0)
  message(FATAL_ERROR "stridegen could not compile ${SOURCE} (${status})")
endif()

function(list_files result folder)
  string(REGEX REPLACE "([][*?])" "[\\1]" pattern "${folder}")
  file(GLOB names LIST_DIRECTORIES false RELATIVE "${folder}" "${pattern}/*")
  set(${result} ${names} PARENT_SCOPE)
endfunction()

# Tests may share a folder. This one answers for the files that it makes, and for the shaders of its
# source, STEM.SHADER.KIND, that it no longer makes.
list_files(names "${OUTPUT}")
list_files(golden_names "${GOLDEN}")
cmake_path(GET SOURCE STEM LAST_ONLY stem)
string(REGEX MATCH "--emit;[^;]*" kinds "${OPTIONS}")
string(REPLACE glsl comp kinds "${kinds}")
string(REPLACE spirv spv kinds "${kinds}")
string(REPLACE "," ";" kinds "${kinds}")
foreach(name IN LISTS golden_names)
  if(name MATCHES "^(.*)\\.[^.]+\\.(comp|spv|spvasm)$")
    if(CMAKE_MATCH_1 STREQUAL stem AND CMAKE_MATCH_2 IN_LIST kinds AND NOT name IN_LIST names)
      list(APPEND names "${name}")
    endif()
  endif()
endforeach()

set(differing "")
foreach(name IN LISTS names)
  set(old "${GOLDEN}/${name}")
  set(new "${OUTPUT}/${name}")
  execute_process(COMMAND "${CMAKE_COMMAND}" -E compare_files "${old}" "${new}"
                  RESULT_VARIABLE differs)
  if(NOT differs)
    continue()
  elseif(NOT "$ENV{STRIDEGEN_UPDATE_GOLDEN}" STREQUAL "1")
    execute_process(COMMAND diff -uN "${old}" "${new}")
    list(APPEND differing "${name}")
  elseif(EXISTS "${new}")
    file(MAKE_DIRECTORY "${GOLDEN}")
    file(COPY_FILE "${new}" "${old}")
    message(STATUS "Wrote ${old}")
  else()
    file(REMOVE "${old}")
    message(STATUS "Removed ${old}")
  endif()
endforeach()

if(differing)
  list(JOIN differing ", " differing)
  message(FATAL_ERROR "The output differs from ${GOLDEN} in: ${differing}\n"
                      "To accept it, run this test with STRIDEGEN_UPDATE_GOLDEN=1.")
endif()
