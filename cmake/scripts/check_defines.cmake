# Fails unless each of DEFINES is named in one of DECLARATIONS, the lists that compile.cmake leaves.
cmake_minimum_required(VERSION 3.25)

set(declared "")
foreach(file IN LISTS DECLARATIONS)
  file(READ "${file}" names)
  list(APPEND declared ${names})
endforeach()
list(REMOVE_DUPLICATES declared)

foreach(define IN LISTS DEFINES)
  string(REGEX MATCH "^[^=]+" name "${define}")
  if(NOT name IN_LIST declared)
    list(JOIN declared ", " known)
    if(known STREQUAL "")
      set(known "none")
    endif()
    message(FATAL_ERROR "${CALLER}: DEFINES sets ${name}, but no source declares a const or type "
                        "of that name (they declare ${known})")
  endif()
endforeach()
