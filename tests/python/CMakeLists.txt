add_test(NAME python.tvm_ffi COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run.sh $<TARGET_FILE:stridegen>)
set_tests_properties(python.tvm_ffi PROPERTIES LABELS full PROCESSORS 2)
