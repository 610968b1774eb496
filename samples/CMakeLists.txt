# The samples. They build as part of stridegen, or on their own against an installed stridegen:
#
#   cmake -S samples -B build -DCMAKE_PREFIX_PATH=DIR && cmake --build build
#
# Each program checks its own result, so each is also a test.
cmake_minimum_required(VERSION 3.25)

if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  project(stridegen_samples LANGUAGES CXX)
  set(CMAKE_CXX_STANDARD 20)
  set(CMAKE_CXX_STANDARD_REQUIRED ON)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  find_package(stridegen REQUIRED)
  enable_testing()
  set(requirement QUIET)
else()
  # stridegen's own test run must not lose a sample unnoticed.
  set(requirement REQUIRED)
endif()

# Finds a package that only one sample needs, and says so if that sample has to be left out.
macro(find_package_for sample package)
  find_package(${package} ${requirement})
  if(NOT ${package}_FOUND)
    message(STATUS "Leaving out the sample ${sample}, since ${package} was not found")
  endif()
endmacro()

include_directories(.)

# Builds FOLDER/main.cc with FOLDER/FOLDER.te once for each target. The code is the same for all.
function(add_sample folder)
  foreach(target IN LISTS ARGN)
    set(name sample_${folder}_${target})
    stridegen_add_kernels(${name}_kernels SOURCES ${folder}/${folder}.te TARGET ${target})
    add_executable(${name} ${folder}/main.cc)
    target_compile_definitions(${name} PRIVATE SAMPLE_DEVICE="${target}")
    target_link_libraries(${name} PRIVATE ${name}_kernels)
    add_test(NAME samples.${folder}_${target} COMMAND ${name})
  endforeach()
endfunction()

add_sample(camera cpu opencl vulkan)
add_sample(decoder cpu opencl vulkan)
add_sample(images cpu opencl vulkan)
add_sample(lora cpu opencl vulkan)
add_sample(mapped_weights cpu)
add_sample(paged_attention cpu)

find_package_for(blas BLAS)
if(BLAS_FOUND)
  add_sample(blas cpu)
  target_link_libraries(sample_blas_cpu_kernels INTERFACE BLAS::BLAS)
endif()

# The demo has all three targets in one program, told apart by their prefixes. The samples below it
# use these kernels too.
foreach(target cpu opencl vulkan)
  stridegen_add_kernels(demo_${target} TARGET ${target} PREFIX ${target}_
                        SOURCES demo/blur.te demo/matmul.te demo/scale.te demo/softmax.te)
endforeach()

find_package_for(demo PNG)
if(PNG_FOUND)
  add_executable(stridegen_demo demo/main.cc demo/picture.cc)
  target_link_libraries(stridegen_demo PRIVATE PNG::PNG demo_cpu demo_opencl demo_vulkan)
  add_test(NAME samples.demo COMMAND stridegen_demo once.png)
  add_test(NAME samples.demo_reads_a_png COMMAND stridegen_demo twice.png once.png)
  set_tests_properties(samples.demo PROPERTIES FIXTURES_SETUP demo_picture)
  set_tests_properties(samples.demo_reads_a_png PROPERTIES FIXTURES_REQUIRED demo_picture)
endif()

find_package_for(interop/opencl OpenCL)
if(OpenCL_FOUND)
  add_executable(sample_interop_opencl interop/opencl.cc)
  target_link_libraries(sample_interop_opencl PRIVATE demo_opencl OpenCL::OpenCL)
  add_test(NAME samples.interop_opencl COMMAND sample_interop_opencl)
endif()

find_package_for(interop/vulkan Vulkan)
if(Vulkan_FOUND)
  add_executable(sample_interop_vulkan interop/vulkan.cc)
  target_link_libraries(sample_interop_vulkan PRIVATE demo_vulkan Vulkan::Vulkan)
  add_test(NAME samples.interop_vulkan COMMAND sample_interop_vulkan)
  set_tests_properties(samples.interop_vulkan PROPERTIES
    ENVIRONMENT VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation
    FAIL_REGULAR_EXPRESSION "Validation Error")
endif()

stridegen_add_kernels(twin GENERATOR generator/softmax.cc PREFIX cpu_)
add_test(NAME samples.generator_gives_the_same_object_as_its_te_twin
         COMMAND ${CMAKE_COMMAND} -E compare_files twin.kernels/softmax/softmax.o
                                                   demo_cpu.kernels/softmax/softmax.o)
