# Views and made-up arguments, which need no compiler.
add_library(stridegen_test_data STATIC arguments.cc view.cc)
target_link_libraries(stridegen_test_data PUBLIC stridegen_te)

if(TARGET stridegen_driver)
  add_library(stridegen_test_harness STATIC call.cc library.cc)
  target_link_libraries(stridegen_test_harness PUBLIC
    stridegen_test_data stridegen_driver stridegen_runtime ${CMAKE_DL_LIBS})
endif()
