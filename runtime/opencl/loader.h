// OpenCL 1.2's functions, found at run time, and the devices that they offer.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#if __has_include(<CL/cl.h>)
#include <CL/cl.h>
#else
#define CL_SILENCE_DEPRECATION
#include <OpenCL/cl.h>  // Apple's
#endif

#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "runtime/device.h"

namespace stridegen::runtime::opencl {

// clang-format off
#define STRIDEGEN_OPENCL_FUNCTIONS(X)                                                           \
  X(clBuildProgram) X(clCreateBuffer) X(clCreateCommandQueue) X(clCreateContext)                \
  X(clCreateImage) X(clCreateKernel) X(clCreateProgramWithBinary) X(clCreateProgramWithSource)  \
  X(clEnqueueCopyBuffer) X(clEnqueueCopyBufferRect) X(clEnqueueNDRangeKernel)                   \
  X(clEnqueueReadBuffer) X(clEnqueueReadBufferRect) X(clEnqueueReadImage)                       \
  X(clEnqueueWriteBuffer) X(clEnqueueWriteBufferRect) X(clEnqueueWriteImage) X(clFinish)        \
  X(clFlush) X(clGetCommandQueueInfo) X(clGetDeviceIDs) X(clGetDeviceInfo) X(clGetImageInfo)    \
  X(clGetKernelArgInfo) X(clGetKernelWorkGroupInfo) X(clGetMemObjectInfo) X(clGetPlatformIDs)   \
  X(clGetPlatformInfo) X(clGetProgramBuildInfo) X(clGetProgramInfo) X(clReleaseCommandQueue)    \
  X(clReleaseContext) X(clReleaseEvent) X(clReleaseKernel) X(clReleaseMemObject)                \
  X(clReleaseProgram) X(clRetainCommandQueue) X(clRetainContext) X(clRetainMemObject)           \
  X(clSetKernelArg) X(clWaitForEvents)
// clang-format on

struct Functions {
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a declarator.
#define STRIDEGEN_MEMBER(name) decltype(&::name) name;
  STRIDEGEN_OPENCL_FUNCTIONS(STRIDEGEN_MEMBER)
#undef STRIDEGEN_MEMBER
};

// Comes before any other use of OpenCL. Fails in a child that was forked after such a use.
void start_using_driver();

// Fails with SG_ERR_DRIVER where there is no loader.
const Functions& cl();

std::string error_name(cl_int error);
// Fails with SG_ERR_DRIVER.
void check(cl_int error, const char* call);
// Fails with SG_ERR_MEMORY, where that is the cause.
void check_allocation(cl_int error, const char* call, int64_t bytes);

struct Release {
  void operator()(cl_context object) const { cl().clReleaseContext(object); }
  void operator()(cl_command_queue object) const { cl().clReleaseCommandQueue(object); }
  void operator()(cl_mem object) const { cl().clReleaseMemObject(object); }
  void operator()(cl_program object) const { cl().clReleaseProgram(object); }
  void operator()(cl_kernel object) const { cl().clReleaseKernel(object); }
  void operator()(cl_event object) const { cl().clReleaseEvent(object); }
};
template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

// Reads one fixed-size answer from a clGet...Info function.
template <class Value, class Getter, class... Keys>
Value query(Getter getter, const char* call, Keys... keys) {
  Value value{};
  // NOLINTNEXTLINE(bugprone-sizeof-expression): some answers are handles.
  check(getter(keys..., sizeof(Value), &value, nullptr), call);
  return value;
}

template <class Getter, class... Keys>
std::string query_text(Getter getter, const char* call, Keys... keys) {
  size_t bytes = 0;
  check(getter(keys..., 0, nullptr, &bytes), call);
  std::string answer(bytes + 1, '\0');
  check(getter(keys..., answer.size(), answer.data(), nullptr), call);
  answer.resize(answer.find('\0'));
  return answer;
}

template <class Value>
Value device_info(cl_device_id device, cl_device_info key) {
  return query<Value>(cl().clGetDeviceInfo, "clGetDeviceInfo", device, key);
}

// Of all platforms, GPUs first.
std::vector<cl_device_id> find_devices();
uint32_t features_of(cl_device_id device);

}  // namespace stridegen::runtime::opencl
