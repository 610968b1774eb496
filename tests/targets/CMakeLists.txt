add_executable(targets_test c_names_test.cc)
target_link_libraries(targets_test PRIVATE stridegen_targets GTest::gtest_main)
target_compile_options(targets_test PRIVATE -O0)
gtest_discover_tests(targets_test TEST_PREFIX targets.)

# abi.h needs DLPack. No other system header is in reach, since its types could depend on the target.
cmake_path(GET STRIDEGEN_DLPACK_HEADER PARENT_PATH dlpack_folder)
add_test(NAME targets.tvm_ffi_ir
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tvm_ffi_ir.sh -nostdlibinc -I${dlpack_folder})
set_tests_properties(targets.tvm_ffi_ir PROPERTIES LABELS golden)

foreach(triple x86_64-linux-gnu aarch64-linux-gnu)
  add_test(NAME targets.tvm_ffi_link.${triple}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tvm_ffi_link.sh $<TARGET_FILE:stridegen> ${triple})
endforeach()
