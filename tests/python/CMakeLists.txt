# The package as it is laid out in this build. `./dev wheel` runs the same tests on the wheel.
if(NOT TARGET _core)
  return()
endif()
set(STRIDEGEN_FULL_PYTHON "" CACHE PATH "An environment with PyTorch and full/requirements.txt")
get_target_property(package_parent _core BINARY_DIR)
set(environment PYTHONPATH=${package_parent} PYTHONDONTWRITEBYTECODE=1)
set(pytest -m pytest -q -p no:cacheprovider)

add_test(NAME python.package
         COMMAND ${Python_EXECUTABLE} ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}
                 --ignore ${CMAKE_CURRENT_SOURCE_DIR}/full)
set_tests_properties(python.package PROPERTIES ENVIRONMENT "${environment}")

# With every header out of sight.
add_test(NAME python.missing_build_packages
         COMMAND ${CMAKE_COMMAND} -DCMAKE_FIND_ROOT_PATH=${CMAKE_CURRENT_BINARY_DIR}
                 -DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY
                 -P ${PROJECT_SOURCE_DIR}/cmake/prerequisites.cmake)
set_tests_properties(python.missing_build_packages PROPERTIES
                     PASS_REGULAR_EXPRESSION "sudo apt-get install python3-dev llvm-19-dev")

set(with_torch ${CMAKE_CURRENT_SOURCE_DIR}/full/with_torch.sh "${STRIDEGEN_FULL_PYTHON}")
foreach(name jax language_model neighbours torch tvm_ffi)
  add_test(NAME python.${name}
           COMMAND ${with_torch} ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/full/test_${name}.py)
  set_tests_properties(python.${name} PROPERTIES LABELS full ENVIRONMENT "${environment}")
endforeach()
# This checks each contestant's result, and prints the ratios. No time makes it fail.
add_test(NAME python.race_with_torch COMMAND ${with_torch} ${PROJECT_SOURCE_DIR}/bench/pytorch/operators.py)
set_tests_properties(python.race_with_torch PROPERTIES LABELS full RUN_SERIAL ON
                                                       ENVIRONMENT "${environment}")
