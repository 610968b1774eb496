add_executable(tir_test algebra_test.cc ir_test.cc manual_test.cc)
target_compile_definitions(tir_test PRIVATE
  STRIDEGEN_LANGUAGE_MANUAL="${PROJECT_SOURCE_DIR}/docs/language.md")
target_link_libraries(tir_test PRIVATE stridegen_tir GTest::gtest_main)
# The work is in the library, and optimising the tests themselves only slows the build.
target_compile_options(tir_test PRIVATE -O0)
gtest_discover_tests(tir_test TEST_PREFIX tir.)
