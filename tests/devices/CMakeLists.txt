# What lets tests/kernels run on further drivers, and the limits on bench/counts.
if(NOT TARGET stridegen_driver)
  return()
endif()
find_package(OpenCL REQUIRED)
find_package(Vulkan REQUIRED)

add_library(lowered_vulkan MODULE lowered_vulkan.cc)
target_link_libraries(lowered_vulkan PRIVATE Vulkan::Headers ${CMAKE_DL_LIBS})

add_executable(describe_device describe_device.cc)
target_compile_definitions(describe_device PRIVATE CL_TARGET_OPENCL_VERSION=120)
target_link_libraries(describe_device PRIVATE stridegen_runtime OpenCL::OpenCL Vulkan::Vulkan)

# The kernel tests on a driver need this one, which fails if they would run on some other device.
function(expect_device driver api description)
  add_test(NAME devices.${driver}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/on_driver.sh ${PROJECT_BINARY_DIR} ${driver}
                   $<TARGET_FILE:describe_device> ${api})
  set_tests_properties(devices.${driver} PROPERTIES
                       LABELS full FIXTURES_SETUP ${driver} PASS_REGULAR_EXPRESSION "${description}")
endfunction()

expect_device(swiftshader vulkan "^SwiftShader")
expect_device(new_lavapipe vulkan "^llvmpipe .*, Vulkan 1.[4-9]")
expect_device(least_vulkan vulkan
              "^llvmpipe .*: images, .*: invocations=128 shared_bytes=16384 buffers=4 range_bytes=134217728\n")
expect_device(small_pocl opencl "PoCL.*: invocations=32\n")

add_test(NAME devices.counts COMMAND /usr/bin/python3 -B -m counts)
add_test(NAME devices.known_counts COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/counts_test.py)
set_tests_properties(devices.counts devices.known_counts PROPERTIES LABELS full
  ENVIRONMENT "PYTHONPATH=${PROJECT_SOURCE_DIR}/bench;STRIDEGEN_BUILD=${PROJECT_BINARY_DIR}")
