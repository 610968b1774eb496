# Also builds on its own, so that an installed package can build the runtime for another machine.
cmake_minimum_required(VERSION 3.25)
project(stridegen_runtime LANGUAGES CXX)

set(STRIDEGEN_DEVICES AUTO CACHE STRING
  "OpenCL and Vulkan in the runtime: ON, OFF, or AUTO for those whose headers are found")
set_property(CACHE STRIDEGEN_DEVICES PROPERTY STRINGS AUTO ON OFF)
option(STRIDEGEN_STATIC_RUNTIME "Build the runtime as a static library" OFF)
if(NOT DEFINED STRIDEGEN_RUNTIME_INCLUDE_DIR)
  set(STRIDEGEN_RUNTIME_INCLUDE_DIR ${CMAKE_CURRENT_SOURCE_DIR}/include)
endif()

include(CheckCXXSourceCompiles)
include(CheckIncludeFileCXX)
include(GNUInstallDirs)

# WASI has no shared libraries, and iOS takes one only inside a framework. The system of a WASI
# toolchain has no agreed name in CMake, but it is the only one here with 32-bit pointers.
set(is_wasi FALSE)
if(CMAKE_SIZEOF_VOID_P EQUAL 4)
  check_include_file_cxx(wasi/api.h STRIDEGEN_FOUND_WASI_HEADER)
  set(is_wasi ${STRIDEGEN_FOUND_WASI_HEADER})
endif()
set(library_kind SHARED)
if(STRIDEGEN_STATIC_RUNTIME OR is_wasi OR IOS)
  set(library_kind STATIC)
endif()

add_library(stridegen_abi INTERFACE)
target_include_directories(stridegen_abi INTERFACE
  "$<BUILD_INTERFACE:${STRIDEGEN_RUNTIME_INCLUDE_DIR}>"
  "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
set_target_properties(stridegen_abi PROPERTIES EXPORT_NAME abi)
# Installed headers have a copy of DLPack's beside them.
if(NOT EXISTS "${STRIDEGEN_RUNTIME_INCLUDE_DIR}/stridegen/dlpack.h")
  find_package(dlpack CONFIG REQUIRED)
  target_link_libraries(stridegen_abi INTERFACE $<BUILD_INTERFACE:dlpack::dlpack>)
endif()

add_library(stridegen_runtime ${library_kind}
  api.cc
  cache_format.cc
  context.cc
  device.cc
  device_gate.cc
  drivers.cc
  error_messages.cc
  failure.cc
  fork.cc
  host_memory.cc
  placement.cc
  refusal.cc
  scratch_pool.cc
  strided_copy.cc
  tensor_copy.cc
  tensor_store.cc
  thread_pool.cc
  view.cc)
if(NOT TARGET stridegen::runtime)
  add_library(stridegen::runtime ALIAS stridegen_runtime)
endif()
target_compile_features(stridegen_runtime PRIVATE cxx_std_20)
target_include_directories(stridegen_runtime PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_link_libraries(stridegen_runtime PUBLIC stridegen_abi)
set_target_properties(stridegen_runtime PROPERTIES EXPORT_NAME runtime VISIBILITY_INLINES_HIDDEN ON)
if(NOT MSVC)
  # Vulkan's structs are filled in by name, and the rest is meant to be zero.
  target_compile_options(stridegen_runtime PRIVATE -Wno-missing-field-initializers)
endif()
include(os/os.cmake)

# Only headers are needed: the loaders are opened at run time.
function(stridegen_runtime_add_driver api header)
  if(NOT STRIDEGEN_DEVICES OR is_wasi)
    return()
  endif()
  check_include_file_cxx(${header} STRIDEGEN_FOUND_${api}_HEADER)
  if(STRIDEGEN_FOUND_${api}_HEADER)
    target_sources(stridegen_runtime PRIVATE ${ARGN})
    target_compile_definitions(stridegen_runtime PRIVATE STRIDEGEN_HAS_${api})
    return()
  endif()
  unset(STRIDEGEN_FOUND_${api}_HEADER CACHE) # Look again once it is installed.
  if(STRIDEGEN_DEVICES STREQUAL "AUTO")
    message(STATUS "stridegen: <${header}> is missing, so the runtime leaves its devices out")
  else()
    message(FATAL_ERROR "STRIDEGEN_DEVICES is ${STRIDEGEN_DEVICES}, but <${header}> is missing")
  endif()
endfunction()

set(opencl_header CL/cl.h)
if(APPLE)
  check_include_file_cxx(OpenCL/cl.h STRIDEGEN_FOUND_APPLE_OPENCL_HEADER)
endif()
if(STRIDEGEN_FOUND_APPLE_OPENCL_HEADER)
  set(opencl_header OpenCL/cl.h)
endif()
stridegen_runtime_add_driver(OPENCL ${opencl_header}
  opencl/device.cc opencl/loader.cc opencl/programs.cc)
stridegen_runtime_add_driver(VULKAN vulkan/vulkan_core.h
  vulkan/batch_queue.cc vulkan/connection.cc vulkan/deferred_frees.cc vulkan/device.cc
  vulkan/free_ranges.cc vulkan/memory_pool.cc vulkan/pipelines.cc vulkan/resources.cc
  vulkan/rounding.cc vulkan/transfers.cc)
