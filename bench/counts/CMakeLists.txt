# The programs that `python3 -m counts` runs.
find_package(Vulkan)
find_package(nlohmann_json CONFIG)
find_path(STRIDEGEN_OCLGRIND_HEADERS oclgrind/Plugin.h)
if(NOT (TARGET stridegen_test_harness AND Vulkan_FOUND AND STRIDEGEN_OCLGRIND_HEADERS))
  message(STATUS "No device counts: they need libvulkan-dev and liboclgrind-dev")
  return()
endif()

add_executable(record_launches record_launches.cc)
target_link_libraries(record_launches PRIVATE stridegen_test_harness nlohmann_json::nlohmann_json)

add_executable(pipeline_statistics pipeline_statistics.cc)
target_link_libraries(pipeline_statistics PRIVATE Vulkan::Vulkan)

# Oclgrind supplies its undefined symbols, and has no run-time type information.
add_library(sector_plugin MODULE sector_plugin.cc)
target_include_directories(sector_plugin SYSTEM PRIVATE ${STRIDEGEN_OCLGRIND_HEADERS})
target_compile_definitions(sector_plugin PRIVATE CL_TARGET_OPENCL_VERSION=300)
target_compile_options(sector_plugin PRIVATE -fno-rtti)

add_custom_target(device_counts DEPENDS record_launches pipeline_statistics sector_plugin)
