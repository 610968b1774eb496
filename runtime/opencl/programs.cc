#include "runtime/opencl/programs.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "runtime/cache_format.h"
#include "runtime/failure.h"

namespace stridegen::runtime::opencl {
namespace {

constexpr const char* kBuildOptions = "-cl-std=CL1.2 -cl-kernel-arg-info -w";

// One value for each of the program's devices.
template <class Value>
void query_all(cl_program program, cl_program_info key, std::vector<Value>& values) {
  // NOLINTNEXTLINE(bugprone-sizeof-expression): some answers are handles.
  check(cl().clGetProgramInfo(program, key, values.size() * sizeof(Value), values.data(), nullptr),
        "clGetProgramInfo");
}

}  // namespace

Owned<cl_kernel> Programs::make_kernel(const sg_shader& shader) {
  Entry& entry = entries_[code_id(shader)];
  if (!entry.from_source && !entry.binary.empty()) {
    if (Owned<cl_kernel> kernel = kernel_from_binary(entry, shader)) return kernel;
    entry = {};  // So that the next export has a binary that works.
  }
  return kernel_from_source(entry, shader);
}

std::string Programs::argument_type(const sg_shader& shader, cl_uint index) {
  const Owned<cl_kernel> kernel = kernel_from_source(entries_[code_id(shader)], shader);
  return query_text(cl().clGetKernelArgInfo, "clGetKernelArgInfo", kernel.get(), index,
                    CL_KERNEL_ARG_TYPE_NAME);
}

Owned<cl_kernel> Programs::kernel_from_binary(Entry& entry, const sg_shader& shader) {
  cl_int error = CL_SUCCESS;
  if (!entry.from_binary) {
    const size_t length = entry.binary.size();
    const auto* binary = reinterpret_cast<const unsigned char*>(entry.binary.data());
    entry.from_binary.reset(
        cl().clCreateProgramWithBinary(context_, 1, &device_, &length, &binary, nullptr, &error));
    if (error != CL_SUCCESS) return nullptr;
    error =
        cl().clBuildProgram(entry.from_binary.get(), 1, &device_, kBuildOptions, nullptr, nullptr);
    if (error != CL_SUCCESS) return nullptr;
  }
  return Owned<cl_kernel>(cl().clCreateKernel(entry.from_binary.get(), shader.entry, &error));
}

Owned<cl_kernel> Programs::kernel_from_source(Entry& entry, const sg_shader& shader) {
  cl_int error = CL_SUCCESS;
  if (!entry.from_source) {
    const auto* source = static_cast<const char*>(shader.code);
    const size_t length = std::find(source, source + shader.code_bytes, '\0') - source;
    Owned<cl_program> program(
        cl().clCreateProgramWithSource(context_, 1, &source, &length, &error));
    check(error, "clCreateProgramWithSource");
    error = cl().clBuildProgram(program.get(), 1, &device_, kBuildOptions, nullptr, nullptr);
    if (error == CL_BUILD_PROGRAM_FAILURE) {
      fail(SG_ERR_DRIVER, "clBuildProgram reported ", error_name(error), ":\n",
           query_text(cl().clGetProgramBuildInfo, "clGetProgramBuildInfo", program.get(), device_,
                      CL_PROGRAM_BUILD_LOG));
    }
    check(error, "clBuildProgram");
    ++builds_;
    entry.from_source = std::move(program);
  }
  Owned<cl_kernel> kernel(cl().clCreateKernel(entry.from_source.get(), shader.entry, &error));
  check(error, "clCreateKernel");
  return kernel;
}

std::string Programs::cache_identity() const {
  std::string identity = text("opencl\n", kBuildOptions, "\n", sizeof(void*), "\n");
  auto* platform = device_info<cl_platform_id>(device_, CL_DEVICE_PLATFORM);
  for (const cl_platform_info key : {CL_PLATFORM_NAME, CL_PLATFORM_VERSION}) {
    identity += query_text(cl().clGetPlatformInfo, "clGetPlatformInfo", platform, key) + "\n";
  }
  for (const cl_device_info key :
       {CL_DEVICE_VENDOR, CL_DEVICE_NAME, CL_DEVICE_VERSION, CL_DRIVER_VERSION}) {
    identity += query_text(cl().clGetDeviceInfo, "clGetDeviceInfo", device_, key) + "\n";
  }
  return identity;
}

std::string Programs::export_cache() {
  std::string payload;
  for (auto& [id, entry] : entries_) {
    if (entry.binary.empty() && entry.from_source)
      entry.binary = binary_of(entry.from_source.get());
    if (entry.binary.empty()) continue;
    append_number(payload, id[0]);
    append_number(payload, id[1]);
    append_field(payload, entry.binary);
  }
  return payload;
}

bool Programs::import_cache(std::string_view payload) {
  std::vector<std::pair<CodeId, std::string_view>> binaries;
  while (!payload.empty()) {
    const std::optional<uint64_t> first = take_number(payload);
    const std::optional<uint64_t> second = take_number(payload);
    const std::optional<std::string_view> binary = take_field(payload);
    if (!first || !second || !binary) return false;
    binaries.emplace_back(CodeId{*first, *second}, *binary);
  }
  for (const auto& [id, binary] : binaries) {
    Entry& entry = entries_[id];
    if (entry.binary.empty() && !entry.from_source) entry.binary = binary;
  }
  return true;
}

// A program belongs to every device of its context, and the caller's context may have several.
std::string Programs::binary_of(cl_program program) const {
  const auto count =
      query<cl_uint>(cl().clGetProgramInfo, "clGetProgramInfo", program, CL_PROGRAM_NUM_DEVICES);
  std::vector<cl_device_id> devices(count);
  query_all(program, CL_PROGRAM_DEVICES, devices);
  const auto ours = static_cast<size_t>(std::ranges::find(devices, device_) - devices.begin());
  if (ours == count) return {};
  std::vector<size_t> sizes(count);
  query_all(program, CL_PROGRAM_BINARY_SIZES, sizes);
  if (sizes[ours] == 0) return {};
  std::vector<std::string> binaries(count);
  std::vector<char*> places(count);
  for (size_t i = 0; i < count; ++i) {
    binaries[i].resize(sizes[i]);
    places[i] = sizes[i] > 0 ? binaries[i].data() : nullptr;
  }
  query_all(program, CL_PROGRAM_BINARIES, places);
  return std::move(binaries[ours]);
}

}  // namespace stridegen::runtime::opencl
