# Views and generated arguments, which need no compiler.
add_library(stridegen_test_data STATIC arguments.cc functions.cc view.cc)
target_link_libraries(stridegen_test_data PUBLIC stridegen_te)

if(TARGET stridegen_driver)
  add_library(stridegen_test_harness STATIC
    call.cc emulator.cc library.cc serial_workers.cc wide_types.cc)
  target_link_libraries(stridegen_test_harness PUBLIC
    stridegen_test_data stridegen_driver stridegen_runtime ${CMAKE_DL_LIBS})

  set(emulated ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/emulated_aarch64)
  # The programs for Windows and WebAssembly are built by tests/platforms/prepare.sh.
  target_compile_definitions(stridegen_test_harness PRIVATE
    STRIDEGEN_EMULATED_PROGRAMS="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}"
    STRIDEGEN_PLATFORM_TOOLS="${PROJECT_SOURCE_DIR}/tests/platforms")
  find_program(STRIDEGEN_AARCH64_CC aarch64-linux-gnu-gcc)
  if(STRIDEGEN_AARCH64_CC)
    set(includes ${PROJECT_SOURCE_DIR}/runtime/include)
    cmake_path(GET STRIDEGEN_DLPACK_HEADER PARENT_PATH dlpack)
    add_custom_command(
      OUTPUT ${emulated}
      COMMAND ${STRIDEGEN_AARCH64_CC} -O1 -Wall -Werror -I ${includes} -I ${dlpack}
              ${CMAKE_CURRENT_SOURCE_DIR}/emulated.c -o ${emulated}
      DEPENDS emulated.c emulated_protocol.h ${includes}/stridegen/abi.h
      VERBATIM)
    add_custom_target(stridegen_emulated DEPENDS ${emulated})
    add_dependencies(stridegen_test_harness stridegen_emulated)
  endif()
endif()
