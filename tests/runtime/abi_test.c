/* Pins the ABI on 64-bit targets, from C99. Objects outlive the generator, so a number here never
 * changes. */
#include <stddef.h>
#include <stdio.h>
#include <stridegen/runtime.h>

static int failures;

static void pin(const char* what, long long value, long long expected) {
  if (value == expected) return;
  printf("%s is %lld, but must stay %lld\n", what, value, expected);
  ++failures;
}

#define PIN(value, expected) pin(#value, (long long)(value), expected)
#define FIELD(type, field, offset, bytes) \
  PIN(offsetof(type, field), offset);     \
  PIN(sizeof(((type*)0)->field), bytes)

/* NOLINTBEGIN(bugprone-sizeof-expression): the sizes of pointers are meant. */
static void pin_layouts(void) {
  PIN(sizeof(sg_context), 1088);
  FIELD(sg_context, error, 0, 1024);
  FIELD(sg_context, services, 1024, 8);
  FIELD(sg_context, device_type, 1032, 4);
  FIELD(sg_context, device_id, 1036, 4);
  FIELD(sg_context, threads, 1040, 4);

  PIN(sizeof(sg_param), 112);
  FIELD(sg_param, name, 0, 8);
  FIELD(sg_param, kind, 8, 4);
  FIELD(sg_param, dtype, 12, 4);
  FIELD(sg_param, rank, 16, 4);
  FIELD(sg_param, scope, 20, 4);
  FIELD(sg_param, channels, 24, 4);
  FIELD(sg_param, separator_count, 28, 4);
  FIELD(sg_param, separators, 32, 8);
  FIELD(sg_param, strides, 40, 8);
  FIELD(sg_param, elem_offset, 48, 8);
  FIELD(sg_param, offset_factor, 56, 8);
  FIELD(sg_param, align_bytes, 64, 8);
  FIELD(sg_param, declaration, 72, 8);

  PIN(sizeof(sg_value), 16);
  FIELD(sg_value, kind, 0, 4);
  FIELD(sg_value, as, 8, 8);

  PIN(sizeof(sg_signature), 72);
  FIELD(sg_signature, version, 0, 4);
  FIELD(sg_signature, device_type, 4, 4);
  FIELD(sg_signature, name, 8, 8);
  FIELD(sg_signature, features, 16, 4);
  FIELD(sg_signature, param_count, 20, 4);
  FIELD(sg_signature, params, 24, 8);
  FIELD(sg_signature, packed, 32, 8);

  PIN(sizeof(sg_memory_info), 64);
  FIELD(sg_memory_info, kind, 0, 8);
  FIELD(sg_memory_info, bytes, 8, 8);
  FIELD(sg_memory_info, extent, 16, 24);
  FIELD(sg_memory_info, channels, 40, 8);
  FIELD(sg_memory_info, dtype, 48, 8);
  FIELD(sg_memory_info, flags, 56, 8);

  PIN(sizeof(sg_memory_use), 24);
  FIELD(sg_memory_use, name, 0, 8);
  FIELD(sg_memory_use, handle, 8, 8);
  FIELD(sg_memory_use, writes, 16, 4);
  FIELD(sg_memory_use, updates_words, 20, 4);

  PIN(sizeof(sg_shader), 96);
  FIELD(sg_shader, code_id, 0, 16);
  FIELD(sg_shader, code, 16, 8);
  FIELD(sg_shader, code_bytes, 24, 8);
  FIELD(sg_shader, entry, 32, 8);
  FIELD(sg_shader, kernel, 40, 8);
  FIELD(sg_shader, features, 48, 4);
  FIELD(sg_shader, shared_bytes, 52, 4);
  FIELD(sg_shader, group_size, 56, 12);
  FIELD(sg_shader, binding_count, 68, 4);
  FIELD(sg_shader, bindings, 72, 8);
  FIELD(sg_shader, scalar_count, 80, 4);
  FIELD(sg_shader, scalar_bytes, 84, 4);
  FIELD(sg_shader, scalar_sizes, 88, 8);

  FIELD(sg_services, version, 0, 8);
  FIELD(sg_services, acquire_scratch, 8, 8);
  FIELD(sg_services, release_scratch, 16, 8);
  FIELD(sg_services, parallel_for, 24, 8);
  FIELD(sg_services, describe_memory, 32, 8);
  FIELD(sg_services, acquire_memory, 40, 8);
  FIELD(sg_services, release_memory, 48, 8);
  FIELD(sg_services, prepare, 56, 8);
  FIELD(sg_services, launch, 64, 8);
  FIELD(sg_services, set_error, 72, 8);
  FIELD(sg_services, check_memory, 80, 8);
  FIELD(sg_services, describe_view, 88, 8);
  FIELD(sg_services, try_prepare, 96, 8);
  FIELD(sg_services, constant_memory, 104, 8);

  FIELD(sg_memory_view, info, 0, 64);
  FIELD(sg_memory_view, window, 64, 8);
  FIELD(sg_memory_view, start, 72, 8);
  PIN(sizeof(sg_memory_view), 80);

  FIELD(sg_device_info, name, 0, 8);
  FIELD(sg_device_info, description, 8, 8);
  FIELD(sg_device_info, feature_names, 16, 8);
  FIELD(sg_device_info, features, 24, 4);
  FIELD(sg_device_info, device, 28, 8);

  PIN(sizeof(sg_vulkan_device), 80);
  FIELD(sg_vulkan_device, instance, 0, 8);
  FIELD(sg_vulkan_device, physical_device, 8, 8);
  FIELD(sg_vulkan_device, device, 16, 8);
  FIELD(sg_vulkan_device, queue, 24, 8);
  FIELD(sg_vulkan_device, queue_family, 32, 4);
  FIELD(sg_vulkan_device, features, 36, 4);
  FIELD(sg_vulkan_device, get_instance_proc_addr, 40, 8);
}
/* NOLINTEND(bugprone-sizeof-expression) */

static void pin_constants(void) {
  PIN(sizeof(sg_status), 4);
  PIN(SG_OK, 0);
  PIN(SG_ERR_ARGS, 1);
  PIN(SG_ERR_NULL, 2);
  PIN(SG_ERR_RANK, 3);
  PIN(SG_ERR_DTYPE, 4);
  PIN(SG_ERR_DEVICE, 5);
  PIN(SG_ERR_SHAPE, 6);
  PIN(SG_ERR_STRIDE, 7);
  PIN(SG_ERR_OFFSET, 8);
  PIN(SG_ERR_ALIGN, 9);
  PIN(SG_ERR_OVERLAP, 10);
  PIN(SG_ERR_REQUIRE, 11);
  PIN(SG_ERR_BOUNDS, 12);
  PIN(SG_ERR_LIMIT, 13);
  PIN(SG_ERR_MEMORY, 14);
  PIN(SG_ERR_DRIVER, 15);
  PIN(SG_ERR_BUSY, 16);

  PIN(SG_PARAM_SCALAR, 0);
  PIN(SG_PARAM_IN, 1);
  PIN(SG_PARAM_OUT, 2);
  PIN(SG_PARAM_INOUT, 3);

  PIN(SG_SCOPE_GLOBAL, 0);
  PIN(SG_SCOPE_TEXTURE, 1);
  PIN(SG_SCOPE_PAGED, 2);

  PIN(SG_VALUE_INT, 1);
  PIN(SG_VALUE_BOOL, 2);
  PIN(SG_VALUE_FLOAT, 3);
  PIN(SG_VALUE_TENSOR, 7);

  PIN(SG_FEATURE_INT64, 1);
  PIN(SG_FEATURE_FLOAT64, 2);
  PIN(SG_FEATURE_STORAGE_8BIT, 4);
  PIN(SG_FEATURE_STORAGE_16BIT, 8);
  PIN(SG_FEATURE_IMAGES, 16);
  PIN(SG_FEATURE_IMAGE_3D_WRITES, 32);
  PIN(SG_FEATURE_EXTENDED_IMAGE_FORMATS, 64);
  PIN(SG_FEATURE_FLOAT32_SPECIALS, 128);
  PIN(SG_FEATURE_FLOAT64_SPECIALS, 256);
  PIN(SG_FEATURE_INTEGER_DOT_PRODUCT, 512);

  PIN(SG_MEMORY_BUFFER, 0);
  PIN(SG_MEMORY_IMAGE_2D, 2);
  PIN(SG_MEMORY_IMAGE_3D, 3);
  PIN(SG_MEMORY_FLAG_SHARED, 1);
  PIN(SG_MEMORY_FLAG_PARTIAL_WORD, 2);

  PIN(SG_BINDING_BUFFER, 0);
  PIN(SG_BINDING_READ_IMAGE, 1);
  PIN(SG_BINDING_WRITE_IMAGE, 2);

  PIN(SG_COUNT_ALLOCATIONS, 0);
  PIN(SG_COUNT_COPIES, 1);
  PIN(SG_COUNT_BUILDS, 2);
  PIN(SG_COUNT_TENSOR_BYTES, 3);
  PIN(SG_COUNT_SCRATCH_BYTES, 4);

  PIN(sizeof(sg_cache_outcome), 4);
  PIN(SG_CACHE_ACCEPTED, 0);
  PIN(SG_CACHE_DAMAGED, 1);
  PIN(SG_CACHE_FOREIGN, 2);

  PIN(SG_DL_BOOL, 6);
  PIN(SG_NOT_CONSTANT, INT64_MIN);
  PIN(SG_PUSH_CONSTANT_BYTES, 128);
  PIN(SG_GROUP_BASE_BYTES, 16);
  PIN(SG_WINDOW_ALIGN_BYTES, 256);
}

int main(void) {
  pin_layouts();
  pin_constants();
  return failures != 0;
}
