add_test(NAME gpu_kit.RunsOnABareMachine
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check.sh ${PROJECT_BINARY_DIR})
set_tests_properties(gpu_kit.RunsOnABareMachine PROPERTIES LABELS full PROCESSORS 2)
