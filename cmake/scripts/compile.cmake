# Compiles SOURCE into OUTPUT with COMPILER, OPTIONS, and those of DEFINES that SOURCE declares.
# This is decided during the build, when a generated source and a subproject's compiler exist.
cmake_minimum_required(VERSION 3.25)

function(run_compiler)
  execute_process(COMMAND "${COMPILER}" ${ARGN} OUTPUT_VARIABLE printed RESULT_VARIABLE status)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "stridegen could not compile ${SOURCE} (${status})")
  endif()
  set(printed "${printed}" PARENT_SCOPE)
endfunction()

set(declared "")
if(NOT DEFINES STREQUAL "")
  run_compiler(check "${SOURCE}" --list-defines)
  string(REGEX MATCHALL "[^\n]+" declared "${printed}")
endif()
foreach(define IN LISTS DEFINES)
  string(REGEX MATCH "^[^=]+" name "${define}")
  if(name IN_LIST declared)
    list(APPEND OPTIONS -D "${define}")
  endif()
endforeach()

file(REMOVE_RECURSE "${OUTPUT}")  # or the shaders of a deleted kernel would stay
run_compiler(compile "${SOURCE}" -o "${OUTPUT}" --depfile "${OUTPUT}/imports.d" ${OPTIONS})
file(WRITE "${OUTPUT}/declared.txt" "${declared}")
