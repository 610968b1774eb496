if(NOT TARGET stridegen_driver)
  return()
endif()

set(vector_suites Elementwise FixedPoint Fusion Pixels Quantized Tiles Tilings)
set(device_suites DeviceFusion Portable Workgroups)
set(suites Accuracy Arithmetic Bounds Checks Constants Forms Functions Language Layouts Library
           Recurrences Schedules Sorts Strides Updates Variants Views Workloads
           ${vector_suites} ${device_suites})
list(TRANSFORM suites REPLACE "([a-z])([A-Z])" "\\1_\\2" OUTPUT_VARIABLE sources)
list(TRANSFORM sources TOLOWER)
list(TRANSFORM sources APPEND _test.cc)
add_executable(kernels_test fixture.cc library_image_test.cc library_nn_test.cc ${sources})
target_link_libraries(kernels_test PRIVATE stridegen_test_harness GTest::gmock)
# The work is in the libraries, and optimising the tests themselves only slows the build.
target_compile_options(kernels_test PRIVATE -O0)
set_source_files_properties(library_test.cc PROPERTIES
                            COMPILE_DEFINITIONS SAMPLES_FOLDER="${PROJECT_SOURCE_DIR}/samples")

add_executable(launches_test launches_test.cc)
target_link_libraries(launches_test PRIVATE stridegen_test_harness GTest::gtest_main)
target_compile_definitions(launches_test PRIVATE
                           GPU_BENCH_KERNELS="${PROJECT_SOURCE_DIR}/bench/gpu/kernels.te")
add_test(NAME kernels.launches COMMAND launches_test)

set(targets cpu)
set(further_levels native generic generic+dotprod)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set(targets x86-64 x86-64-v3 x86-64-v4)
  list(APPEND further_levels x86-64-v3+avxvnni x86-64-v4+avx512vnni)
endif()

# The suites record which schedule variants they build and reach, and kernels.variants checks the
# records. It is ordered by DEPENDS and is not the fixture's cleanup, so that `ctest -R` can run one
# suite without it.
set(records ${CMAKE_CURRENT_BINARY_DIR}/variants)
add_test(NAME kernels.clear_variants
         COMMAND sh -c [[rm -rf "$0" && mkdir "$0"]] ${records})
set_tests_properties(kernels.clear_variants PROPERTIES FIXTURES_SETUP variant_records)

# One process for each suite, as its tests share compiled kernels.
set(recording_tests "")
foreach(suite IN LISTS suites)
  set(run $<TARGET_FILE:kernels_test> --gtest_filter=${suite}* --gtest_brief=1)
  # The vector layer is the CPU's, and has instructions at levels that the other suites leave out.
  set(own_targets ${targets} opencl vulkan)
  if(suite IN_LIST vector_suites)
    set(own_targets ${targets} ${further_levels})
  elseif(suite IN_LIST device_suites)
    set(own_targets opencl vulkan)
  endif()
  foreach(target IN LISTS own_targets)
    set(test kernels.${target}.${suite})
    add_test(NAME ${test} COMMAND ${run} --target=${target} --record-variants=${records}/${test})
    set_tests_properties(${test} PROPERTIES SKIP_RETURN_CODE 77 FIXTURES_REQUIRED variant_records)
    list(APPEND recording_tests ${test})
  endforeach()
  if(NOT suite IN_LIST device_suites)
    add_test(NAME kernels.aarch64.${suite} COMMAND ${run} --target=aarch64)
    add_test(NAME kernels.wine.${suite} COMMAND ${run} --target=mingw:x86-64-v3)
    add_test(NAME kernels.node.${suite} COMMAND ${run} --target=wasm)
    set_tests_properties(kernels.wine.${suite} kernels.node.${suite} PROPERTIES
                         LABELS full FIXTURES_REQUIRED platforms SKIP_RETURN_CODE 77)
  endif()
  if(suite IN_LIST vector_suites)
    continue()
  endif()
  set(checked ${CMAKE_CURRENT_SOURCE_DIR}/under_checker.sh)
  add_test(NAME kernels.oclgrind.${suite} COMMAND ${checked} oclgrind ${run} --target=opencl --small)
  add_test(NAME kernels.validation.${suite} COMMAND ${checked} validation ${run} --target=vulkan --small)
  foreach(driver swiftshader new_lavapipe least_vulkan small_pocl)
    set(api vulkan)
    if(driver STREQUAL small_pocl)
      set(api opencl)
    endif()
    set(limits --low-limits)
    if(driver STREQUAL new_lavapipe)
      set(limits "")
    endif()
    add_test(NAME kernels.${driver}.${suite}
             COMMAND ${PROJECT_SOURCE_DIR}/tests/devices/on_driver.sh ${PROJECT_BINARY_DIR} ${driver}
                     ${run} --target=${api} --small ${limits})
    set_tests_properties(kernels.${driver}.${suite} PROPERTIES LABELS full FIXTURES_REQUIRED ${driver})
  endforeach()
endforeach()

# Windows's lowest level has its own fma, and MSVC's objects call another C library.
add_test(NAME kernels.wine.lowest_level
         COMMAND kernels_test --gtest_filter=Arithmetic*:Functions* --gtest_brief=1 --target=msvc:x86-64)
set_tests_properties(kernels.wine.lowest_level PROPERTIES LABELS full FIXTURES_REQUIRED platforms)

add_test(NAME kernels.variants
         COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/check_variants.py
                 ${PROJECT_SOURCE_DIR}/lower/autoschedule ${records} ${recording_tests})
set_tests_properties(kernels.variants PROPERTIES DEPENDS "${recording_tests}")
