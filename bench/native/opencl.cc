// One OpenCL queue and one set of buffers, which stridegen's runtime adopts. They last as long as
// the process, which runs one case.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <clblast_c.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <stdexcept>

#include "bench/native/platform.h"
#include "bench/peers/gpu/launch.h"

namespace stridegen::bench {
namespace {

void check(cl_int status, const char* action) {
  if (status != CL_SUCCESS) throw std::runtime_error(fmt::format("{}: error {}", action, status));
}

// For the functions that return an object, and their status through a last argument.
template <typename Create, typename... Arguments>
auto create(const char* action, Create function, Arguments... arguments) {
  cl_int status = CL_SUCCESS;
  const auto object = function(arguments..., &status);
  check(status, action);
  return object;
}

cl_device_id find_device() {
  std::array<cl_platform_id, 16> platforms{};
  cl_uint count = 0;
  check(clGetPlatformIDs(platforms.size(), platforms.data(), &count), "finding OpenCL");
  for (const cl_device_type type : {CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_DEFAULT}) {
    for (size_t i = 0; i < std::min<size_t>(count, platforms.size()); ++i) {
      cl_device_id device = nullptr;
      if (clGetDeviceIDs(platforms[i], type, 1, &device, nullptr) == CL_SUCCESS) return device;
    }
  }
  throw std::runtime_error("no OpenCL device");
}

class OpenCl : public Platform {
 public:
  OpenCl(const std::string& runtime_path, Tensors tensors)
      : tensors_(std::move(tensors)),
        device_(find_device()),
        context_(
            create("making a context", clCreateContext, nullptr, 1, &device_, nullptr, nullptr)),
        queue_(create("making a queue", clCreateCommandQueue, context_, device_, 0)),
        runtime_(runtime_path, RUNTIME_FUNCTION(sg_context_from_opencl), queue_) {
    for (const Tensor& each : tensors_) {
      buffers_.push_back(create("making a buffer", clCreateBuffer, context_, CL_MEM_READ_WRITE,
                                each.bytes().size(), nullptr));
    }
  }

  [[nodiscard]] std::string name() const override {
    std::array<char, 1024> text{};
    check(clGetDeviceInfo(device_, CL_DEVICE_NAME, text.size(), text.data(), nullptr), "naming");
    return text.data();
  }

  [[nodiscard]] const Runtime& runtime() const override { return runtime_; }

  void wrap(DLTensor& tensor, size_t argument) override {
    runtime_.call(RUNTIME_FUNCTION(sg_tensor_wrap_opencl), &tensor, buffers_.at(argument));
  }

  Call built_in_peer(const std::string& name, const std::string& operation,
                     const Tensors& tensors) override {
    return name == "CLBlast" ? clblast_matmul(tensors) : handwritten(operation, tensors);
  }

  void sync_peers() override { check(clFinish(queue_), "waiting"); }

  void upload() override {
    for (size_t i = 0; i < tensors_.size(); ++i) {
      const std::span bytes = tensors_[i].bytes();
      check(clEnqueueWriteBuffer(queue_, buffers_[i], CL_TRUE, 0, bytes.size(), bytes.data(), 0,
                                 nullptr, nullptr),
            "uploading");
    }
  }

  void download() override {
    for (size_t i = 0; i < tensors_.size(); ++i) {
      const std::span bytes = tensors_[i].bytes();
      check(clEnqueueReadBuffer(queue_, buffers_[i], CL_TRUE, 0, bytes.size(), bytes.data(), 0,
                                nullptr, nullptr),
            "downloading");
    }
  }

 private:
  Call clblast_matmul(const Tensors& t) {
    return [this, m = t[0].extent(0), k = t[0].extent(1), n = t[1].extent(1)] {
      check(CLBlastSgemm(CLBlastLayoutRowMajor, CLBlastTransposeNo, CLBlastTransposeNo, m, n, k, 1,
                         buffers_[0], 0, k, buffers_[1], 0, n, 0, buffers_[2], 0, n, &queue_,
                         nullptr),
            "CLBlast");
    };
  }

  Call handwritten(const std::string& operation, const Tensors& tensors) {
    const std::string source = read_device_code("kernels.cl");
    const char* text = source.c_str();
    cl_program program =
        create("reading kernels.cl", clCreateProgramWithSource, context_, 1, &text, nullptr);
    check(clBuildProgram(program, 1, &device_, "", nullptr, nullptr), "building kernels.cl");
    return [this, launch = handwritten_launch(operation, tensors),
            kernel = create("finding the kernel", clCreateKernel, program, operation.c_str())] {
      // A caller's buffers and sizes may change from call to call, so they are set each time.
      for (size_t i = 0; i < buffers_.size(); ++i) {
        check(clSetKernelArg(kernel, i, sizeof(cl_mem), &buffers_[i]), "passing a buffer");
      }
      check(clSetKernelArg(kernel, buffers_.size(), sizeof(launch.sizes), launch.sizes.data()),
            "passing the sizes");
      const std::array<size_t, 2> local = {launch.group_size[0], launch.group_size[1]};
      const std::array<size_t, 2> global = {launch.groups[0] * local[0],
                                            launch.groups[1] * local[1]};
      check(clEnqueueNDRangeKernel(queue_, kernel, 2, nullptr, global.data(), local.data(), 0,
                                   nullptr, nullptr),
            "launching");
    };
  }

  Tensors tensors_;
  cl_device_id device_;
  cl_context context_;
  cl_command_queue queue_;
  std::vector<cl_mem> buffers_;
  Runtime runtime_;
};

}  // namespace

std::unique_ptr<Platform> make_opencl(const std::string& runtime_path, const Tensors& tensors) {
  return std::make_unique<OpenCl>(runtime_path, tensors);
}

}  // namespace stridegen::bench
