if(NOT TARGET stridegen_driver)
  return()
endif()

set(suites Accuracy Arithmetic Bounds Checks Constants Functions Language Layouts Schedules Strides
           Updates Views Workloads)
list(TRANSFORM suites TOLOWER OUTPUT_VARIABLE sources)
list(TRANSFORM sources APPEND _test.cc)
add_executable(kernels_test fixture.cc ${sources})
target_link_libraries(kernels_test PRIVATE stridegen_test_harness GTest::gtest)
# The work is in the libraries, and optimising the tests themselves only slows the build.
target_compile_options(kernels_test PRIVATE -O0)

set(targets cpu)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set(targets x86-64 x86-64-v3 x86-64-v4)
endif()

# One process for each suite, as its tests share compiled kernels.
foreach(suite IN LISTS suites)
  set(run $<TARGET_FILE:kernels_test> --gtest_filter=${suite}* --gtest_brief=1)
  foreach(target IN LISTS targets ITEMS aarch64 opencl vulkan)
    add_test(NAME kernels.${target}.${suite} COMMAND ${run} --target=${target})
    set_tests_properties(kernels.${target}.${suite} PROPERTIES SKIP_RETURN_CODE 77)
  endforeach()
  set(checked ${CMAKE_CURRENT_SOURCE_DIR}/under_checker.sh)
  add_test(NAME kernels.oclgrind.${suite} COMMAND ${checked} oclgrind ${run} --target=opencl --small)
  add_test(NAME kernels.validation.${suite} COMMAND ${checked} validation ${run} --target=vulkan --small)
endforeach()
