# Compiled kernels under callers that the harness of tests/kernels cannot play.
if(NOT TARGET stridegen_driver)
  return()
endif()
find_package(OpenCL REQUIRED)

add_executable(callers_test own_memory_test.cc shared_context_test.cc)
target_link_libraries(callers_test PRIVATE stridegen_test_harness GTest::gtest_main OpenCL::OpenCL)
target_compile_options(callers_test PRIVATE -O0)
gtest_discover_tests(callers_test TEST_PREFIX callers. NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST)
