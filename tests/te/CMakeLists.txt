add_executable(te_test api_test.cc check_test.cc evaluate_test.cc parse_test.cc)
target_link_libraries(te_test PRIVATE stridegen_test_data GTest::gtest_main)
# The work is in the libraries, and optimising the tests themselves only slows the build.
target_compile_options(te_test PRIVATE -O0)
gtest_discover_tests(te_test TEST_PREFIX te.)
