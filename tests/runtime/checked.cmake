# cmake -DCHECKER=oclgrind|validation -DPROGRAM=... -DFILTER=... -P checked.cmake
# Runs tests under a checker that exits with 0 whatever it finds, and fails on any finding. A test
# with a deliberate bug goes first, to show that the checker is installed and active.
if(CHECKER STREQUAL "oclgrind")
  set(log ${CMAKE_CURRENT_BINARY_DIR}/oclgrind.log)
  set(launcher oclgrind --check-api --log ${log})
  set(deliberate "Invalid write")
else()
  set(ENV{VK_INSTANCE_LAYERS} VK_LAYER_KHRONOS_validation)
  set(ENV{VK_LAYER_ENABLES} VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT)
  set(deliberate "SYNC-HAZARD")
endif()

# Under AddressSanitizer, Oclgrind 21.10 deletes images with the wrong size and the layer leaks.
# The same tests also run without either.
set(ENV{ASAN_OPTIONS} new_delete_type_mismatch=0:detect_leaks=0)

function(run_checked findings)
  execute_process(COMMAND ${launcher} ${PROGRAM} ${ARGN}
                  RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output)
  if(NOT status EQUAL 0 OR NOT output MATCHES "PASSED  \\] [1-9]")
    message(FATAL_ERROR "The tests ended with ${status}:\n${output}")
  endif()
  if(log)
    file(READ ${log} found)
    string(REGEX MATCHALL "Oclgrind - [^\n]*\n[^\n]*" api_errors "${output}")
    string(APPEND found "${api_errors}")
  else()
    string(REGEX MATCHALL "Validation (Error|Warning|Performance)[^\n]*" found "${output}")
  endif()
  set(${findings} "${found}" PARENT_SCOPE)
endfunction()

run_checked(findings --gtest_also_run_disabled_tests --gtest_filter=Canary.DISABLED_${CHECKER})
if(NOT findings MATCHES "${deliberate}")
  message(FATAL_ERROR "${CHECKER} missed a deliberate bug. Is it installed?")
endif()
run_checked(findings --gtest_filter=${FILTER})
if(NOT findings STREQUAL "")
  message(FATAL_ERROR "${findings}")
endif()
