# Other platforms. All but the first test need the cross tools of `./dev test --full`.
if(NOT TARGET stridegen_driver OR NOT STRIDEGEN_INSTALL)
  return()
endif()
set(here ${CMAKE_CURRENT_SOURCE_DIR})

add_test(NAME platforms.toolchains COMMAND ${CMAKE_COMMAND} -P ${here}/toolchain_test.cmake)

add_test(NAME platforms.prepare COMMAND ${here}/prepare.sh ${PROJECT_BINARY_DIR})
set_tests_properties(platforms.prepare PROPERTIES LABELS full FIXTURES_SETUP platforms)

add_executable(platforms_test platforms_test.cc)
target_include_directories(platforms_test PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(platforms_test PRIVATE STRIDEGEN_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                                                  STRIDEGEN_BINARY_DIR="${PROJECT_BINARY_DIR}")
target_compile_options(platforms_test PRIVATE -O0)
target_link_libraries(platforms_test PRIVATE GTest::gtest_main GTest::gmock)
add_dependencies(platforms_test stridegen stridegen_runtime)
gtest_discover_tests(platforms_test TEST_PREFIX platforms. NO_PRETTY_VALUES
                     PROPERTIES LABELS full FIXTURES_REQUIRED platforms)

add_test(NAME platforms.browser
         COMMAND /usr/bin/python3 -B ${here}/browser_test.py $<TARGET_FILE:stridegen>)
set_tests_properties(platforms.browser PROPERTIES LABELS full)

# The programs that the tests above cross-compile. Building them here too lets the linters see them.
stridegen_add_kernels(platform_calls SOURCES calls.te CPU native)
add_library(platform_programs OBJECT calls.c uses_runtime.cc)
target_link_libraries(platform_programs PRIVATE platform_calls)
