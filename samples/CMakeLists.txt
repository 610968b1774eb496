# Each program checks its own result, so each is also a test.
find_package(BLAS REQUIRED)
find_package(OpenCL REQUIRED)
find_package(PNG REQUIRED)
find_package(Vulkan REQUIRED)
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

add_sample(blas cpu)
target_link_libraries(sample_blas_cpu_kernels INTERFACE BLAS::BLAS)
add_sample(camera cpu opencl vulkan)
add_sample(decoder cpu opencl vulkan)
add_sample(images cpu opencl vulkan)
add_sample(lora cpu opencl vulkan)
add_sample(mapped_weights cpu)
add_sample(paged_attention cpu)

# All three targets in one program, told apart by their prefixes.
add_executable(stridegen_demo demo/main.cc demo/picture.cc)
target_link_libraries(stridegen_demo PRIVATE PNG::PNG)
foreach(target cpu opencl vulkan)
  stridegen_add_kernels(demo_${target} TARGET ${target} PREFIX ${target}_
                        SOURCES demo/blur.te demo/matmul.te demo/scale.te demo/softmax.te)
  target_link_libraries(stridegen_demo PRIVATE demo_${target})
endforeach()
add_test(NAME samples.demo COMMAND stridegen_demo once.png)
add_test(NAME samples.demo_reads_a_png COMMAND stridegen_demo twice.png once.png)
set_tests_properties(samples.demo PROPERTIES FIXTURES_SETUP demo_picture)
set_tests_properties(samples.demo_reads_a_png PROPERTIES FIXTURES_REQUIRED demo_picture)

add_executable(sample_interop_opencl interop/opencl.cc)
target_link_libraries(sample_interop_opencl PRIVATE demo_opencl OpenCL::OpenCL)
add_test(NAME samples.interop_opencl COMMAND sample_interop_opencl)

add_executable(sample_interop_vulkan interop/vulkan.cc)
target_link_libraries(sample_interop_vulkan PRIVATE demo_vulkan Vulkan::Vulkan)
add_test(NAME samples.interop_vulkan COMMAND sample_interop_vulkan)
set_tests_properties(samples.interop_vulkan PROPERTIES
  ENVIRONMENT VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation
  FAIL_REGULAR_EXPRESSION "Validation Error")

stridegen_add_kernels(twin GENERATOR generator/softmax.cc PREFIX cpu_)
add_test(NAME samples.generator_gives_the_same_object_as_its_te_twin
         COMMAND ${CMAKE_COMMAND} -E compare_files twin.kernels/softmax/softmax.o
                                                   demo_cpu.kernels/softmax/softmax.o)
