// Runs a kernel on the program's own OpenCL queue and buffers.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stridegen/runtime.h>

#include "sample.h"
#include "scale.h"

using namespace sample;

namespace {

void check(cl_int status) {
  if (status != CL_SUCCESS) throw std::runtime_error("OpenCL error " + std::to_string(status));
}

// Enqueues `to = 3 * from` after the work that is already on the queue.
void triple(cl_command_queue queue, cl_mem from, cl_mem to, int64_t count) {
  const sg::Context ctx = sg::Context::from_opencl(queue);
  DLTensor x{.ndim = 1, .dtype = {kDLFloat, 32, 1}, .shape = &count};
  DLTensor y = x;
  ctx.check(sg_tensor_wrap_opencl(ctx, &x, from));
  ctx.check(sg_tensor_wrap_opencl(ctx, &y, to));
  ctx.check(opencl_scale(ctx.get(), 3, &x, &y));
  sg_tensor_free(ctx, &x);
  sg_tensor_free(ctx, &y);
}

}  // namespace

int main() try {
  cl_platform_id platform = nullptr;
  cl_device_id device = nullptr;
  check(clGetPlatformIDs(1, &platform, nullptr));
  check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr));
  cl_int status = CL_SUCCESS;
  cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, &status);
  check(status);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, &status);
  check(status);

  constexpr int64_t kCount = 1000;
  constexpr size_t kBytes = kCount * sizeof(float);
  Floats values = random_values(kCount);
  Floats result(kCount);
  cl_mem x = clCreateBuffer(context, CL_MEM_READ_ONLY, kBytes, nullptr, &status);
  check(status);
  cl_mem y = clCreateBuffer(context, CL_MEM_READ_WRITE, kBytes, nullptr, &status);
  check(status);

  check(clEnqueueWriteBuffer(queue, x, CL_FALSE, 0, kBytes, values.data(), 0, nullptr, nullptr));
  triple(queue, x, y, kCount);
  check(clEnqueueReadBuffer(queue, y, CL_TRUE, 0, kBytes, result.data(), 0, nullptr, nullptr));

  clReleaseMemObject(x);
  clReleaseMemObject(y);
  clReleaseCommandQueue(queue);
  clReleaseContext(context);

  for (float& value : values) value *= 3;
  expect_close("scale", result, values, 1e-6);
  std::puts("The kernel ran on this program's own queue and buffers.");
} catch (const std::exception& failure) {
  return report(failure);
}
