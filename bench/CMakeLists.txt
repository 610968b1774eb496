# The native half of the benchmark: peers in C++, devices, and the loop that times a call. The runner
# builds this folder as a project of its own, so that it lasts across builds of stridegen, whose
# runtime and kernels it loads at run time.
cmake_minimum_required(VERSION 3.25)
if(CMAKE_CURRENT_SOURCE_DIR STREQUAL CMAKE_SOURCE_DIR)
  project(stridegen_bench LANGUAGES CXX)
  set(CMAKE_CXX_STANDARD 20)
  add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
else()
  add_subdirectory(counts)
  # platforms/compare.py builds these for each platform. Here they are built for the linters' sake.
  add_library(bench_platforms OBJECT platforms/plain.c platforms/race.c)
  target_link_libraries(bench_platforms PRIVATE stridegen_abi)
endif()

find_package(fmt 9 CONFIG REQUIRED)
find_package(dlpack CONFIG REQUIRED)
find_package(OpenMP COMPONENTS CXX)
find_library(STRIDEGEN_BENCH_OPENBLAS openblas)
find_library(STRIDEGEN_BENCH_ONEDNN dnnl)
find_library(STRIDEGEN_BENCH_CLBLAST clblast)
find_program(STRIDEGEN_BENCH_GLSLANG glslangValidator)
find_package(OpenCL)
find_package(Vulkan)
if(NOT (OpenMP_FOUND AND STRIDEGEN_BENCH_OPENBLAS AND STRIDEGEN_BENCH_ONEDNN
        AND STRIDEGEN_BENCH_CLBLAST AND STRIDEGEN_BENCH_GLSLANG AND OpenCL_FOUND AND Vulkan_FOUND))
  if(PROJECT_NAME STREQUAL "stridegen_bench")
    message(FATAL_ERROR "The benchmark needs the packages in bench/packages.txt")
  endif()
  message(STATUS "No benchmark: it needs the packages in bench/packages.txt")
  return()
endif()

set(device_code_folder ${CMAKE_CURRENT_BINARY_DIR}/gpu)
configure_file(peers/gpu/kernels.cl ${device_code_folder}/kernels.cl COPYONLY)
set(shaders "")
foreach(name add matmul row_sum softmax transpose)
  add_custom_command(OUTPUT ${device_code_folder}/${name}.spv
    COMMAND ${STRIDEGEN_BENCH_GLSLANG} --quiet --target-env vulkan1.1
            -o ${device_code_folder}/${name}.spv ${CMAKE_CURRENT_SOURCE_DIR}/peers/gpu/${name}.comp
    DEPENDS peers/gpu/${name}.comp peers/gpu/group_reduction.glsl VERBATIM)
  list(APPEND shaders ${device_code_folder}/${name}.spv)
endforeach()

set(tuned_sources native/host.cc peers/openblas.cc peers/plain.cc peers/plain_contractions.cc)
set(everyday_sources peers/everyday/imaging.cc peers/everyday/inference.cc
  peers/everyday/language.cc peers/everyday/numeric.cc peers/everyday/views.cc)
add_library(stridegen_bench MODULE EXCLUDE_FROM_ALL ${tuned_sources} ${everyday_sources} ${shaders}
  native/api.cc native/cpu.cc native/loaded.cc native/opencl.cc native/vulkan.cc
  peers/gpu/launch.cc peers/onednn.cc)
set_source_files_properties(peers/gpu/launch.cc PROPERTIES
  COMPILE_DEFINITIONS DEVICE_CODE_FOLDER="${device_code_folder}")
target_include_directories(stridegen_bench PRIVATE .. ../runtime/include)
target_link_libraries(stridegen_bench PRIVATE fmt::fmt dlpack::dlpack OpenMP::OpenMP_CXX
  OpenCL::OpenCL Vulkan::Vulkan ${STRIDEGEN_BENCH_OPENBLAS} ${STRIDEGEN_BENCH_ONEDNN}
  ${STRIDEGEN_BENCH_CLBLAST} ${CMAKE_DL_LIBS})

# Only for compiling: linking with -ffast-math would flush subnormals for every contestant.
set(tuned_options -O3 -march=native -ffast-math)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  list(APPEND tuned_options -mprefer-vector-width=512)
endif()
set_source_files_properties(${tuned_sources} PROPERTIES COMPILE_OPTIONS "${tuned_options}")
# These may reorder sums but must keep NaNs and infinities, as stridegen must.
set(everyday_options -O3 -march=native -fno-math-errno -fassociative-math -fno-signed-zeros
  -fno-trapping-math)
set_source_files_properties(${everyday_sources} PROPERTIES COMPILE_OPTIONS "${everyday_options}")
