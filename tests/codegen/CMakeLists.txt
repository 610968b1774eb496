# Each .te file here pins its schedule and its inner loops with FileCheck lines: see check.py.
if(NOT TARGET stridegen_driver)
  return()
endif()

# Where FileCheck is missing the tests fail, and the build does not.
find_program(STRIDEGEN_FILECHECK NAMES FileCheck-19 FileCheck HINTS /usr/lib/llvm-19/bin)

file(GLOB sources CONFIGURE_DEPENDS *.te)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  set(targets x86-64 x86-64-v3 x86-64-v4 aarch64 vulkan)
  if(name MATCHES "^int8_")
    list(APPEND targets vnni dotprod i8mm)
  endif()
  foreach(target IN LISTS targets)
    add_test(NAME codegen.${name}.${target}
             COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/check.py
                     $<TARGET_FILE:stridegen> ${source} ${target} --filecheck ${STRIDEGEN_FILECHECK})
  endforeach()
endforeach()
