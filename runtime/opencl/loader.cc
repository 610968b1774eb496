// Loads OpenCL at run time, so that the library does not link to it, and lists the devices.
#include "runtime/opencl/loader.h"

#include <algorithm>

#include "runtime/drivers.h"
#include "runtime/failure.h"
#include "runtime/fork.h"

namespace stridegen::runtime {
namespace opencl {
namespace {

constexpr cl_int kNoPlatforms = -1001;  // CL_PLATFORM_NOT_FOUND_KHR, from the loader.

std::string device_text(cl_device_id device, cl_device_info key) {
  return query_text(cl().clGetDeviceInfo, "clGetDeviceInfo", device, key);
}

}  // namespace

const Functions& cl() {
#define STRIDEGEN_LOAD(name) \
  reinterpret_cast<decltype(&::name)>(driver_function(os::Api::kOpenCl, #name)),
  static const Functions functions{STRIDEGEN_OPENCL_FUNCTIONS(STRIDEGEN_LOAD)};
#undef STRIDEGEN_LOAD
  return functions;
}

std::string error_name(cl_int error) {
#define X(name) \
  case name: return #name;
  // clang-format off
  switch (error) {
    X(CL_DEVICE_NOT_FOUND) X(CL_DEVICE_NOT_AVAILABLE) X(CL_COMPILER_NOT_AVAILABLE)
    X(CL_MEM_OBJECT_ALLOCATION_FAILURE) X(CL_OUT_OF_RESOURCES) X(CL_OUT_OF_HOST_MEMORY)
    X(CL_MEM_COPY_OVERLAP) X(CL_IMAGE_FORMAT_NOT_SUPPORTED) X(CL_BUILD_PROGRAM_FAILURE)
    X(CL_MISALIGNED_SUB_BUFFER_OFFSET) X(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST)
    X(CL_KERNEL_ARG_INFO_NOT_AVAILABLE) X(CL_INVALID_VALUE) X(CL_INVALID_PLATFORM)
    X(CL_INVALID_DEVICE) X(CL_INVALID_CONTEXT) X(CL_INVALID_COMMAND_QUEUE) X(CL_INVALID_MEM_OBJECT)
    X(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR) X(CL_INVALID_IMAGE_SIZE) X(CL_INVALID_BUILD_OPTIONS)
    X(CL_INVALID_PROGRAM) X(CL_INVALID_PROGRAM_EXECUTABLE) X(CL_INVALID_KERNEL_NAME)
    X(CL_INVALID_KERNEL) X(CL_INVALID_ARG_INDEX) X(CL_INVALID_ARG_VALUE) X(CL_INVALID_ARG_SIZE)
    X(CL_INVALID_KERNEL_ARGS) X(CL_INVALID_WORK_GROUP_SIZE) X(CL_INVALID_WORK_ITEM_SIZE)
    X(CL_INVALID_EVENT) X(CL_INVALID_OPERATION) X(CL_INVALID_BUFFER_SIZE)
    X(CL_INVALID_GLOBAL_WORK_SIZE) X(CL_INVALID_IMAGE_DESCRIPTOR)
    default: return text("the error ", error);
  }
  // clang-format on
#undef X
}

void check(cl_int error, const char* call) {
  if (error != CL_SUCCESS) fail(SG_ERR_DRIVER, call, " reported ", error_name(error));
}

void check_allocation(cl_int error, const char* call, int64_t bytes) {
  if (error == CL_MEM_OBJECT_ALLOCATION_FAILURE || error == CL_OUT_OF_HOST_MEMORY ||
      error == CL_OUT_OF_RESOURCES) {
    fail(SG_ERR_MEMORY, "cannot allocate ", bytes, " bytes: ", call, " reported ",
         error_name(error));
  }
  check(error, call);
}

void start_using_driver() {
  // No user is ever removed: OpenCL has no call that stops a driver.
  static constinit DriverUsers users("OpenCL");
  users.add();
}

std::vector<cl_device_id> find_devices() {
  // Drivers set themselves up on first use, and not all expect two threads to ask at once.
  static os::Mutex first_use;
  const os::Lock lock(first_use);

  cl_uint count = 0;
  const cl_int error = cl().clGetPlatformIDs(0, nullptr, &count);
  if (error != kNoPlatforms) check(error, "clGetPlatformIDs");
  if (count == 0) return {};
  std::vector<cl_platform_id> platforms(count);
  check(cl().clGetPlatformIDs(count, platforms.data(), nullptr), "clGetPlatformIDs");

  std::vector<cl_device_id> gpus;
  std::vector<cl_device_id> others;
  cl_int first_error = CL_SUCCESS;
  for (cl_platform_id platform : platforms) {
    cl_int status = cl().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count);
    std::vector<cl_device_id> devices(status == CL_SUCCESS ? count : 0);
    if (!devices.empty()) {
      status = cl().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, devices.data(), nullptr);
    }
    if (status != CL_SUCCESS) {
      if (first_error == CL_SUCCESS && status != CL_DEVICE_NOT_FOUND) first_error = status;
      continue;
    }
    for (cl_device_id device : devices) {
      const auto type = device_info<cl_device_type>(device, CL_DEVICE_TYPE);
      ((type & CL_DEVICE_TYPE_GPU) != 0 ? gpus : others).push_back(device);
    }
  }
  gpus.insert(gpus.end(), others.begin(), others.end());
  // A broken platform must not hide the others' devices.
  if (gpus.empty()) check(first_error, "clGetDeviceIDs");
  return gpus;
}

uint32_t features_of(cl_device_id device) {
  const std::string extensions = text(" ", device_text(device, CL_DEVICE_EXTENSIONS), " ");
  const auto has = [&](const char* name) {
    return extensions.find(text(" ", name, " ")) != std::string::npos;
  };
  uint32_t features = SG_FEATURE_STORAGE_8BIT | SG_FEATURE_STORAGE_16BIT;
  if (device_text(device, CL_DEVICE_PROFILE) == "FULL_PROFILE" || has("cles_khr_int64")) {
    features |= SG_FEATURE_INT64;
  }
  if (has("cl_khr_fp64")) features |= SG_FEATURE_FLOAT64 | SG_FEATURE_FLOAT64_SPECIALS;
  if ((device_info<cl_device_fp_config>(device, CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_INF_NAN) != 0) {
    features |= SG_FEATURE_FLOAT32_SPECIALS;
  }
  if (device_info<cl_bool>(device, CL_DEVICE_IMAGE_SUPPORT) != CL_FALSE) {
    features |= SG_FEATURE_IMAGES | SG_FEATURE_EXTENDED_IMAGE_FORMATS;
    if (has("cl_khr_3d_image_writes")) features |= SG_FEATURE_IMAGE_3D_WRITES;
  }
  return features;
}

}  // namespace opencl

std::vector<DeviceSummary> list_opencl_devices() {
  opencl::start_using_driver();
  std::vector<DeviceSummary> list;
  for (cl_device_id device : opencl::find_devices()) {
    list.push_back({text(opencl::device_text(device, CL_DEVICE_NAME), ", ",
                         opencl::device_text(device, CL_DEVICE_VERSION)),
                    opencl::features_of(device)});
  }
  return list;
}

}  // namespace stridegen::runtime
