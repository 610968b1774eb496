add_executable(driver_test advice_test.cc compile_test.cc diagnostics_test.cc explain_test.cc
                           formats_test.cc imports_test.cc manual_test.cc outputs_test.cc
                           processors_test.cc run_test.cc shell.cc tune_test.cc warnings_test.cc)
target_include_directories(driver_test PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(driver_test PRIVATE
                           STRIDEGEN_PROGRAM_DIR="$<TARGET_FILE_DIR:stridegen>"
                           STRIDEGEN_DOCS_DIR="${PROJECT_SOURCE_DIR}/docs"
                           STRIDEGEN_SAMPLES_DIR="${PROJECT_SOURCE_DIR}/samples"
                           STRIDEGEN_VERSION="${PROJECT_VERSION}")
target_link_libraries(driver_test PRIVATE stridegen_driver GTest::gtest_main GTest::gmock)
add_dependencies(driver_test stridegen)
gtest_discover_tests(driver_test TEST_PREFIX driver.)
