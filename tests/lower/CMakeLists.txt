add_executable(lower_test graph_passes_test.cc loop_passes_test.cc verify_test.cc)
target_link_libraries(lower_test PRIVATE stridegen_lower GTest::gtest_main)
# The work is in the libraries, and optimising the tests themselves only slows the build.
target_compile_options(lower_test PRIVATE -O0)
gtest_discover_tests(lower_test TEST_PREFIX lower.)

add_test(NAME lower.layering
         COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/check_layering.py ${PROJECT_SOURCE_DIR})
