find_package(LLVM 19.1 CONFIG REQUIRED)
find_package(SPIRV-Tools-opt CONFIG REQUIRED)
find_package(glslang CONFIG REQUIRED)
find_package(nlohmann_json 3 CONFIG REQUIRED)

if(STRIDEGEN_STATIC_LLVM)
  # The archives alone: their CMake targets would add z3 and libxml2, which nothing here needs.
  execute_process(COMMAND "${LLVM_TOOLS_BINARY_DIR}/llvm-config" --link-static --libfiles
                          x86codegen x86asmparser aarch64codegen webassemblycodegen passes
                          asmparser orcjit
                  OUTPUT_VARIABLE llvm_libraries COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(llvm_libraries UNIX_COMMAND "${llvm_libraries}")
  find_library(STRIDEGEN_ZLIB libz.a HINTS "${LLVM_LIBRARY_DIR}" REQUIRED)
  find_library(STRIDEGEN_ZSTD libzstd.a HINTS "${LLVM_LIBRARY_DIR}" REQUIRED)
  list(APPEND llvm_libraries "${STRIDEGEN_ZLIB}" "${STRIDEGEN_ZSTD}" rt)
else()
  set(llvm_libraries LLVM)
endif()

# Text that the compiler carries inside it, as raw string literals.
function(embed file name)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${file}")
  file(READ "${file}" text)
  file(CONFIGURE OUTPUT "embedded/${name}.inc" CONTENT "R\"embedded(@text@)embedded\"\n" @ONLY)
endfunction()
get_target_property(dlpack_folders dlpack::dlpack INTERFACE_INCLUDE_DIRECTORIES)
find_file(STRIDEGEN_DLPACK_HEADER dlpack/dlpack.h HINTS ${dlpack_folders} REQUIRED)
embed("${STRIDEGEN_DLPACK_HEADER}" dlpack.h)
embed("${PROJECT_SOURCE_DIR}/runtime/include/stridegen/abi.h" abi.h)
embed("${CMAKE_CURRENT_SOURCE_DIR}/llvm/support.ll" support.ll)
embed("${CMAKE_CURRENT_SOURCE_DIR}/llvm/libm.ll" libm.ll)
embed("${CMAKE_CURRENT_SOURCE_DIR}/llvm/tvm_ffi.ll" tvm_ffi.ll)
embed("${CMAKE_CURRENT_SOURCE_DIR}/c_library_names.txt" c_library_names.txt)

file(GLOB sources CONFIGURE_DEPENDS *.cc llvm/*.cc opencl/*.cc shader/*.cc vulkan/*.cc)
stridegen_add_library(stridegen_targets ${sources})
target_include_directories(stridegen_targets PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_include_directories(stridegen_targets SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_link_libraries(stridegen_targets
  PUBLIC stridegen_tir
  PRIVATE stridegen_abi ${llvm_libraries} ${CMAKE_DL_LIBS}
          nlohmann_json::nlohmann_json glslang::glslang glslang::SPIRV
          glslang::glslang-default-resource-limits SPIRV-Tools-opt SPIRV-Tools-static)

# A program must not export its instances of LLVM's templates. A driver that brings another version of
# LLVM would call them in place of its own.
target_link_options(stridegen_targets INTERFACE
  "$<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:-Wl,--exclude-libs=libstridegen_targets.a>")

# Under the sanitizers, GCC raises a false alarm about the operator new in LLVM's headers.
target_compile_options(stridegen_targets PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-mismatched-new-delete>)

stridegen_precompile(stridegen_targets <llvm/IR/IRBuilder.h> <llvm/IR/Module.h>)
stridegen_optimize_lightly(${sources})
