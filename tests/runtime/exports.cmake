# cmake -DLIBRARY=... -DNM=... -DOBJDUMP=... -P exports.cmake
# Pins what the library exports, and that it links no driver and no part of the compiler.
set(pinned
  sg_context_count sg_context_create sg_context_destroy sg_context_error sg_context_from_opencl
  sg_context_from_vulkan sg_context_set_threads sg_find_param sg_flush sg_list_devices
  sg_shader_cache_export sg_shader_cache_import sg_sync
  sg_tensor_alloc sg_tensor_alloc_separated sg_tensor_copy sg_tensor_free sg_tensor_suits
  sg_tensor_wrap_opencl sg_tensor_wrap_vulkan_buffer sg_tensor_wrap_vulkan_image)

execute_process(COMMAND ${NM} --dynamic --defined-only --format=just-symbols ${LIBRARY}
                OUTPUT_VARIABLE output COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "[^\n]+" exported "${output}")
list(SORT exported)
if(NOT exported STREQUAL pinned)
  message(FATAL_ERROR "The library exports\n  ${exported}\nbut must export\n  ${pinned}")
endif()

execute_process(COMMAND ${OBJDUMP} --private-headers ${LIBRARY}
                OUTPUT_VARIABLE output COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "NEEDED +[^\n]+" needed "${output}")
list(FILTER needed EXCLUDE REGEX " (lib(c|m|dl|pthread|gcc_s|stdc\\+\\+|[a-z]+san)\\.so|ld-)")
if(needed)
  message(FATAL_ERROR "The library must need only the C and C++ libraries, but has ${needed}")
endif()
