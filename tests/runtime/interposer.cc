#include "tests/runtime/interposer.h"

#include <dlfcn.h>

#include <cstring>
#include <map>
#include <new>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include "runtime/opencl/loader.h"
#include "runtime/vulkan/connection.h"

namespace stridegen::runtime_test {

Interposer& interposer() {
  static thread_local Interposer state;
  return state;
}

std::vector<uint32_t>& latest_spirv() {
  static thread_local std::vector<uint32_t> words;
  return words;
}

std::string& latest_cache_data() {
  static thread_local std::string bytes;
  return bytes;
}

namespace {

thread_local bool inside_driver = false;

thread_local std::map<std::string_view, int64_t> call_counts;

struct DeviceMemory {
  VkDeviceSize bytes;
  bool is_local;
};
thread_local std::map<VkDeviceMemory, DeviceMemory> device_memories;
thread_local VkPhysicalDeviceMemoryProperties shown_memory{};

bool fails_now(const char* call) {
  Interposer& state = interposer();
  if (state.countdown < 0) return false;
  if (state.countdown-- > 0) return false;
  state.failed_call = call;
  return true;
}

bool allocation_fails(void* caller) {
  Dl_info code{};
  return interposer().countdown >= 0 && !inside_driver && dladdr(caller, &code) != 0 &&
         std::strstr(code.dli_fname, "libstridegen_runtime") != nullptr &&
         fails_now("operator new");
}

// 1 for a call that makes or retains an object, and -1 for one that lets go of it.
int ownership_of(std::string_view call) {
  call.remove_prefix(2);
  if (call.starts_with("Create") || call.starts_with("Retain") || call == "AllocateMemory")
    return 1;
  return call.starts_with("Destroy") || call.starts_with("Release") || call == "FreeMemory" ? -1
                                                                                            : 0;
}

template <class Result, class... Args>
Result forward(const char* call, Result (*real)(Args...), Args... args) {
  if (inside_driver) return real(args...);
  ++call_counts[call];
  const int ownership = ownership_of(call);
  if constexpr (!std::is_void_v<Result>) {
    if (ownership >= 0 && fails_now(call)) {
      if constexpr (std::is_same_v<Result, VkResult>) {
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
      } else if constexpr (std::is_pointer_v<Result>) {
        *std::get<sizeof...(Args) - 1>(std::tuple(args...)) = CL_OUT_OF_RESOURCES;
        return nullptr;
      } else {
        return CL_OUT_OF_RESOURCES;
      }
    }
  }
  interposer().live_objects += ownership;
  struct Inside {
    Inside() { inside_driver = true; }
    ~Inside() { inside_driver = false; }
  } const inside;
  return real(args...);
}

template <class Function>
Function* real_function(const char* library, const char* name) {
  return reinterpret_cast<Function*>(dlsym(dlopen(library, RTLD_NOW), name));
}

template <class Member>
Member* find_in_chain(void* head, VkStructureType type) {
  auto* member = static_cast<VkBaseOutStructure*>(head);
  while (member != nullptr && member->sType != type) member = member->pNext;
  return reinterpret_cast<Member*>(member);
}

void act_small(VkPhysicalDeviceProperties2* properties) {
  const Interposer& state = interposer();
  VkPhysicalDeviceLimits& limits = properties->properties.limits;
  limits.maxStorageBufferRange =
      state.buffer_range != 0 ? state.buffer_range : kSmallGpuBufferRange;
  if (state.buffers_in_a_shader != 0) {
    limits.maxPerStageDescriptorStorageBuffers = state.buffers_in_a_shader;
  }
  if (state.allocation_count != 0) limits.maxMemoryAllocationCount = state.allocation_count;
  if (state.other_driver) ++properties->properties.driverVersion;
  if (state.other_cache_uuid) ++properties->properties.pipelineCacheUUID[VK_UUID_SIZE - 1];
  auto* floats = find_in_chain<VkPhysicalDeviceFloatControlsProperties>(
      properties, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES);
  if (floats != nullptr && state.rounding_widths != 0) {
    floats->roundingModeIndependence = state.rounding_independence;
    floats->shaderRoundingModeRTEFloat16 = state.rounding_widths / 16 % 2;
    floats->shaderRoundingModeRTEFloat32 = state.rounding_widths / 32 % 2;
    floats->shaderRoundingModeRTEFloat64 = state.rounding_widths / 64 % 2;
  }
}
void act_small(VkPhysicalDeviceMemoryProperties* memory) {
  for (VkMemoryType& type : memory->memoryTypes) {
    type.propertyFlags &= ~VkMemoryPropertyFlags{VK_MEMORY_PROPERTY_HOST_CACHED_BIT};
  }
  if (interposer().local_bytes == 0) return;
  for (uint32_t i = 0; i < memory->memoryTypeCount; ++i) {
    VkMemoryType& twin = memory->memoryTypes[memory->memoryTypeCount + i] = memory->memoryTypes[i];
    twin.propertyFlags &= ~VkMemoryPropertyFlags{VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT};
  }
  memory->memoryTypeCount *= 2;
  shown_memory = *memory;
}
void act_small(VkMemoryRequirements* needs) {
  if (interposer().local_bytes == 0) return;
  needs->memoryTypeBits |= needs->memoryTypeBits << shown_memory.memoryTypeCount / 2;
}
void act_small(const VkBufferCopy* /*regions*/) { ++interposer().buffer_copies; }
void act_small(const VkMemoryBarrier* /*barrier*/) { ++interposer().barriers; }
void act_small(auto /*any other argument*/) {}

void note(const VkShaderModuleCreateInfo* info) {
  latest_spirv().assign(info->pCode, info->pCode + info->codeSize / 4);
}
void note(const VkPipelineCacheCreateInfo* info) {
  const auto* data = static_cast<const char*>(info->pInitialData);
  latest_cache_data().assign(data, data + info->initialDataSize);
}
void note(VkPipelineCache cache) {
  if (cache == VK_NULL_HANDLE) ++interposer().builds_without_a_cache;
}
void note(auto /*any other argument*/) {}

// `kNumber` tells apart functions of one type.
template <int kNumber, class Function>
struct VulkanThunk;
template <int kNumber, class Result, class... Args>
struct VulkanThunk<kNumber, Result (*)(Args...)> {
  static inline Result (*real)(Args...) = nullptr;
  static inline const char* name = nullptr;

  static Result call(Args... args) {
    if constexpr (std::is_void_v<Result>) {
      forward(name, real, args...);
      if (interposer().small_gpu) (act_small(args), ...);
    } else if constexpr (std::is_same_v<Result, PFN_vkVoidFunction>) {
      return real(args...);
    } else {
      (note(args), ...);
      return forward(name, real, args...);
    }
  }

  static PFN_vkVoidFunction around(const char* function, PFN_vkVoidFunction address) {
    name = function;
    real = reinterpret_cast<Result (*)(Args...)>(address);
    return reinterpret_cast<PFN_vkVoidFunction>(&call);
  }
};

PFN_vkGetDeviceProcAddr real_device_lookup = nullptr;
PFN_vkAllocateMemory real_allocate = nullptr;
PFN_vkFreeMemory real_free = nullptr;

VkResult allocate_memory(VkDevice device, const VkMemoryAllocateInfo* shown,
                         const VkAllocationCallbacks* callbacks, VkDeviceMemory* memory) {
  VkMemoryAllocateInfo info = *shown;
  bool is_local = true;
  if (const Interposer& state = interposer(); state.local_bytes != 0) {
    is_local = (shown_memory.memoryTypes[info.memoryTypeIndex].propertyFlags &
                VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT) != 0;
    const MemoryHeld held = memory_held();
    const uint64_t room =
        is_local ? state.local_bytes - held.local_bytes : state.host_bytes - held.host_bytes;
    if (info.allocationSize > room) return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    info.memoryTypeIndex %= shown_memory.memoryTypeCount / 2;
  }
  const VkResult result =
      forward("vkAllocateMemory", real_allocate, device, &std::as_const(info), callbacks, memory);
  if (result == VK_SUCCESS) device_memories[*memory] = {info.allocationSize, is_local};
  return result;
}

void free_memory(VkDevice device, VkDeviceMemory memory, const VkAllocationCallbacks* callbacks) {
  device_memories.erase(memory);
  forward("vkFreeMemory", real_free, device, memory, callbacks);
}

#define INTERPOSE(function) \
  if (name == #function)    \
    return VulkanThunk<__COUNTER__, PFN_##function>::around(#function, address);

PFN_vkVoidFunction device_lookup(VkDevice device, const char* wanted) {
  const PFN_vkVoidFunction address = real_device_lookup(device, wanted);
  const std::string_view name = wanted;
  if (name == "vkAllocateMemory") {
    real_allocate = reinterpret_cast<PFN_vkAllocateMemory>(address);
    return reinterpret_cast<PFN_vkVoidFunction>(&allocate_memory);
  }
  if (name == "vkFreeMemory") {
    real_free = reinterpret_cast<PFN_vkFreeMemory>(address);
    return reinterpret_cast<PFN_vkVoidFunction>(&free_memory);
  }
  STRIDEGEN_VULKAN_DEVICE_FUNCTIONS(INTERPOSE)
  return address;
}

PFN_vkVoidFunction instance_lookup(std::string_view name, PFN_vkVoidFunction address) {
  if (name == "vkGetDeviceProcAddr") {
    real_device_lookup = reinterpret_cast<PFN_vkGetDeviceProcAddr>(address);
    return reinterpret_cast<PFN_vkVoidFunction>(&device_lookup);
  }
  INTERPOSE(vkCreateInstance)
  STRIDEGEN_VULKAN_INSTANCE_FUNCTIONS(INTERPOSE)
  return address;
}

template <class Function>
struct Parts;
template <class Returned, class... Args>
struct Parts<Returned(Args...)> {
  using Result = Returned;
  template <size_t kIndex>
  using Arg = std::tuple_element_t<kIndex, std::tuple<Args...>>;
};

}  // namespace

int64_t calls_of(std::string_view function) { return call_counts[function]; }

MemoryHeld memory_held() {
  MemoryHeld held;
  for (const auto& [handle, memory] : device_memories) {
    ++held.objects;
    (memory.is_local ? held.local_bytes : held.host_bytes) += memory.bytes;
  }
  return held;
}

extern "C" PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char* name) {
  static const auto real = real_function<std::remove_pointer_t<PFN_vkGetInstanceProcAddr>>(
      "libvulkan.so.1", "vkGetInstanceProcAddr");
  const PFN_vkVoidFunction address = real(instance, name);
  return inside_driver || address == nullptr ? address : instance_lookup(name, address);
}

}  // namespace stridegen::runtime_test

namespace test = stridegen::runtime_test;

cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device,
                                cl_kernel_work_group_info param_name, size_t param_value_size,
                                void* param_value, size_t* param_value_size_ret) {
  const char* call = "clGetKernelWorkGroupInfo";
  static auto* const real =
      test::real_function<decltype(clGetKernelWorkGroupInfo)>("libOpenCL.so.1", call);
  const cl_int error = test::forward(call, real, kernel, device, param_name, param_value_size,
                                     param_value, param_value_size_ret);
  const test::Interposer& state = test::interposer();
  if (param_name == CL_KERNEL_WORK_GROUP_SIZE && state.kernel_group_size != 0) {
    *static_cast<size_t*>(param_value) = state.kernel_group_size;
  }
  if (param_name == CL_KERNEL_LOCAL_MEM_SIZE && state.kernel_local_bytes != 0) {
    *static_cast<cl_ulong*>(param_value) = state.kernel_local_bytes;
  }
  return error;
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info param_name, size_t param_value_size,
                       void* param_value, size_t* param_value_size_ret) {
  const char* call = "clGetDeviceInfo";
  static auto* const real = test::real_function<decltype(clGetDeviceInfo)>("libOpenCL.so.1", call);
  const cl_int error = test::forward(call, real, device, param_name, param_value_size, param_value,
                                     param_value_size_ret);
  if (param_name == CL_DRIVER_VERSION && param_value != nullptr &&
      test::interposer().other_driver) {
    ++*static_cast<char*>(param_value);
  }
  return error;
}

// OpenCL has no lookup function, so each function is defined here, by its number of parameters.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define PARAMETER(f, i) test::Parts<decltype(f)>::Arg<i> a##i
#define ARGUMENT(f, i) a##i
// clang-format off
#define LIST1(M, f) M(f, 0)
#define LIST2(M, f) LIST1(M, f), M(f, 1)
#define LIST3(M, f) LIST2(M, f), M(f, 2)
#define LIST4(M, f) LIST3(M, f), M(f, 3)
#define LIST5(M, f) LIST4(M, f), M(f, 4)
#define LIST6(M, f) LIST5(M, f), M(f, 5)
#define LIST7(M, f) LIST6(M, f), M(f, 6)
#define LIST9(M, f) LIST7(M, f), M(f, 7), M(f, 8)
#define LIST11(M, f) LIST9(M, f), M(f, 9), M(f, 10)
#define LIST13(M, f) LIST11(M, f), M(f, 11), M(f, 12)
#define LIST14(M, f) LIST13(M, f), M(f, 13)
#define DEFINE(f, count)                                                              \
  test::Parts<decltype(f)>::Result f(LIST##count(PARAMETER, f)) {                     \
    static auto* const real = test::real_function<decltype(f)>("libOpenCL.so.1", #f); \
    return test::forward(#f, real, LIST##count(ARGUMENT, f));                         \
  }
// NOLINTEND(bugprone-macro-parentheses)

DEFINE(clBuildProgram, 6) DEFINE(clCreateBuffer, 5) DEFINE(clCreateCommandQueue, 4)
DEFINE(clCreateContext, 6) DEFINE(clCreateImage, 6) DEFINE(clCreateKernel, 3)
DEFINE(clCreateProgramWithSource, 5) DEFINE(clEnqueueCopyBuffer, 9)
DEFINE(clEnqueueCopyBufferRect, 13) DEFINE(clEnqueueNDRangeKernel, 9) DEFINE(clEnqueueReadBuffer, 9)
DEFINE(clEnqueueReadBufferRect, 14) DEFINE(clEnqueueReadImage, 11) DEFINE(clEnqueueWriteBuffer, 9)
DEFINE(clEnqueueWriteBufferRect, 14) DEFINE(clEnqueueWriteImage, 11) DEFINE(clFinish, 1)
DEFINE(clFlush, 1) DEFINE(clGetDeviceIDs, 5)
DEFINE(clGetPlatformIDs, 3) DEFINE(clReleaseCommandQueue, 1)
DEFINE(clReleaseContext, 1) DEFINE(clReleaseKernel, 1) DEFINE(clReleaseMemObject, 1)
DEFINE(clCreateProgramWithBinary, 7) DEFINE(clGetPlatformInfo, 5) DEFINE(clGetProgramInfo, 5)
DEFINE(clReleaseProgram, 1) DEFINE(clSetKernelArg, 4)

// These forward to the next definition, so that its operator delete, or a sanitizer's, still fits.
void* operator new(size_t bytes) {
  // clang-format on
  static const auto real = reinterpret_cast<void* (*)(size_t)>(dlsym(RTLD_NEXT, "_Znwm"));
  if (test::allocation_fails(__builtin_return_address(0))) throw std::bad_alloc();
  return real(bytes);
}

void* operator new(size_t bytes, const std::nothrow_t& tag) noexcept {
  static const auto real = reinterpret_cast<void* (*)(size_t, const std::nothrow_t&)>(
      dlsym(RTLD_NEXT, "_ZnwmRKSt9nothrow_t"));
  return test::allocation_fails(__builtin_return_address(0)) ? nullptr : real(bytes, tag);
}

void* operator new(size_t bytes, std::align_val_t alignment) {
  static const auto real = reinterpret_cast<void* (*)(size_t, std::align_val_t)>(
      dlsym(RTLD_NEXT, "_ZnwmSt11align_val_t"));
  if (test::allocation_fails(__builtin_return_address(0))) throw std::bad_alloc();
  return real(bytes, alignment);
}

void* operator new(size_t bytes, std::align_val_t alignment, const std::nothrow_t& tag) noexcept {
  static const auto real =
      reinterpret_cast<void* (*)(size_t, std::align_val_t, const std::nothrow_t&)>(
          dlsym(RTLD_NEXT, "_ZnwmSt11align_val_tRKSt9nothrow_t"));
  return test::allocation_fails(__builtin_return_address(0)) ? nullptr
                                                             : real(bytes, alignment, tag);
}
