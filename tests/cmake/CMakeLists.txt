if(NOT STRIDEGEN_INSTALL)
  return()
endif()

add_executable(cmake_test package_test.cc)
target_include_directories(cmake_test PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(cmake_test PRIVATE STRIDEGEN_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                                              STRIDEGEN_BINARY_DIR="${PROJECT_BINARY_DIR}")
target_link_libraries(cmake_test PRIVATE GTest::gtest_main GTest::gmock)
add_dependencies(cmake_test stridegen stridegen_runtime)

gtest_discover_tests(cmake_test TEST_PREFIX cmake. NO_PRETTY_VALUES TEST_FILTER -Subproject.*)
# It builds the whole compiler again.
gtest_discover_tests(cmake_test TEST_PREFIX cmake. TEST_FILTER Subproject.* PROPERTIES LABELS full)
