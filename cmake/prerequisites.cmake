# For a build that pip starts: looks for a file of each package that the build needs, and names the
# command that installs those that are missing. It runs before project(), which needs a compiler.
block(SCOPE_FOR VARIABLES)
  set(missing "")
  macro(need package header)
    unset(found)
    find_file(found ${header} PATHS ${CMAKE_PREFIX_PATH} /usr/local /usr ${ARGN}
              PATH_SUFFIXES include NO_CACHE)
    if(NOT found)
      list(APPEND missing ${package})
    endif()
  endmacro()

  find_program(compiler NAMES c++ g++ clang++ NO_CACHE)
  if(NOT compiler AND NOT CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX})
    list(APPEND missing g++)
  endif()
  need(python3-dev Python.h ${Python_INCLUDE_DIR})
  need(llvm-19-dev llvm/IR/Module.h /usr/lib/llvm-19 ${LLVM_DIR}/../../..)
  need(glslang-dev glslang/Public/ShaderLang.h)
  need(spirv-tools spirv-tools/optimizer.hpp)
  need(libfmt-dev fmt/format.h)
  need(libcli11-dev CLI/CLI.hpp)
  need(nlohmann-json3-dev nlohmann/json.hpp)
  need(libdlpack-dev dlpack/dlpack.h)
  need(libxxhash-dev xxhash.h)
  need(libvulkan-dev vulkan/vulkan_core.h)
  need(ocl-icd-opencl-dev CL/cl.h)
  need(zlib1g-dev zlib.h)
  need(libzstd-dev zstd.h)
  # glslang's CMake package refers to its programs.
  find_program(validator glslangValidator NO_CACHE)
  if(NOT validator)
    list(APPEND missing glslang-tools)
  endif()

  if(missing)
    list(JOIN missing " " packages)
    message(FATAL_ERROR "Building stridegen from source needs packages that are missing. On Debian "
                        "12, this installs them:\n  sudo apt-get install ${packages}\n"
                        "A wheel needs none of them.")
  endif()
endblock()
