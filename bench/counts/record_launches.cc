// Prints as JSON the launches of some calls of a kernel, and saves each launched shader's code in
// the current folder. The context's services run nothing, so the calls need no device or memory.
//   record_launches FILE.te KERNEL opencl|vulkan "m=3 n=5"...
#include <algorithm>
#include <cstring>
#include <deque>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "te/evaluate/evaluate.h"
#include "tests/support/library.h"

namespace stridegen {
namespace {

using Json = nlohmann::json;

// A handle points to its buffer's size in bytes.
struct Recording {
  std::deque<int64_t> buffers;
  Json launches = Json::array();
} recording;

int64_t bytes_of(void* handle) { return handle != nullptr ? *static_cast<int64_t*>(handle) : 0; }

std::string save_code(const sg_shader& shader) {
  std::string name = std::to_string(shader.code_id[0]) + ".code";
  std::ofstream(name, std::ios::binary)
      .write(static_cast<const char*>(shader.code),
             static_cast<std::streamsize>(shader.code_bytes));
  return name;
}

// The size and the bits of each.
Json split_scalars(const sg_shader& shader, const void* block) {
  size_t at = 0;
  Json scalars = Json::array();
  for (uint32_t i = 0; i < shader.scalar_count; ++i) {
    const size_t size = shader.scalar_sizes[i];
    at = (at + size - 1) / size * size;
    uint64_t bits = 0;
    std::memcpy(&bits, static_cast<const char*>(block) + at, size);
    scalars.push_back({size, bits});
    at += size;
  }
  return scalars;
}

sg_status record(sg_context* context, const sg_shader* shader, void* const* handles,
                 const void* scalars, const int64_t groups[3]) {
  if (groups[0] * groups[1] * groups[2] == 0) return SG_OK;
  std::vector<int64_t> buffers(shader->binding_count);
  std::transform(handles, handles + buffers.size(), buffers.begin(), bytes_of);
  const bool is_opencl = context->device_type == kDLOpenCL;
  recording.launches.push_back(
      {{"code", save_code(*shader)},
       {"entry", shader->entry},
       {"groups", {groups[0], groups[1], groups[2]}},
       {"group_size", shader->group_size},
       {"buffers", buffers},
       {"scalars", is_opencl ? split_scalars(*shader, scalars) : Json::array()}});
  return SG_OK;
}

constexpr sg_services services = {
    .version = SG_SERVICES_VERSION,
    .describe_memory =
        [](sg_context*, const char*, const char*, void* handle, sg_memory_info* info) {
          *info = {.kind = SG_MEMORY_BUFFER, .bytes = bytes_of(handle)};
          return SG_OK;
        },
    .acquire_memory =
        [](sg_context*, const char*, const sg_memory_info* wanted, void** handle) {
          *handle = &recording.buffers.emplace_back(wanted->bytes);
          return SG_OK;
        },
    .release_memory = [](sg_context*, void*) {},
    .prepare = [](sg_context*, const sg_shader*, int64_t) { return SG_OK; },
    .launch = record,
    .describe_view =
        [](sg_context*, const char*, const char*, void* handle, int64_t, int64_t,
           sg_memory_view* view) {
          *view = {.info = {.kind = SG_MEMORY_BUFFER, .bytes = bytes_of(handle)}};
          return SG_OK;
        },
    .try_prepare = [](sg_context*, const sg_shader*, int64_t, int32_t*) { return SG_OK; },
    .constant_memory =
        [](sg_context*, const char*, const uint64_t*, const void*, int64_t bytes, void** handle) {
          *handle = &recording.buffers.emplace_back(bytes);
          return SG_OK;
        }};

std::vector<std::pair<std::string, int64_t>> parse_sizes(std::string text) {
  std::ranges::replace(text, '=', ' ');
  std::istringstream words(text);
  std::vector<std::pair<std::string, int64_t>> sizes;
  for (std::pair<std::string, int64_t> size; words >> size.first >> size.second;)
    sizes.push_back(size);
  return sizes;
}

// Every parameter gets a compact tensor.
Json record_call(const te::Kernel& kernel, const sg_signature& signature, const char* sizes) {
  recording = {};
  std::vector<std::vector<int64_t>> shapes = te::stored_shapes(kernel, parse_sizes(sizes));
  std::deque<DLTensor> tensors;
  std::vector<sg_value> arguments;
  int64_t argument_bytes = 0;
  for (size_t i = 0; i < shapes.size(); ++i) {
    const DLDataType dtype = signature.params[i].dtype;
    int64_t& bytes = recording.buffers.emplace_back(dtype.bits / 8);
    for (const int64_t extent : shapes[i]) bytes *= extent;
    argument_bytes += bytes;
    tensors.push_back({.data = &bytes,
                       .device = {static_cast<DLDeviceType>(signature.device_type), 0},
                       .ndim = static_cast<int>(shapes[i].size()),
                       .dtype = dtype,
                       .shape = shapes[i].data()});
    arguments.push_back({.kind = SG_VALUE_TENSOR, .as = {.tensor = &tensors.back()}});
  }
  sg_context context = {.device_type = signature.device_type};
  context.services = &services;
  if (signature.packed(&context, arguments.data(), static_cast<int>(arguments.size())) != SG_OK)
    throw std::runtime_error(context.error);
  return {{"argument_bytes", argument_bytes}, {"launches", recording.launches}};
}

Json record_calls(const std::vector<const char*>& words) {
  if (words.size() < 4) throw std::runtime_error("wanted FILE.te KERNEL opencl|vulkan SIZES...");
  std::ostringstream source;
  if (!(source << std::ifstream(words[0]).rdbuf()))
    throw std::runtime_error(std::string("cannot read ") + words[0]);
  driver::Options options = test::options_for(words[2]);
  options.verify_each_pass = false;
  options.only_kernel = words[1];
  const test::Library library(source.str(), options);
  const auto signature = reinterpret_cast<const sg_signature* (*)()>(
      library.symbol(options.only_kernel + "_signature"));
  Json calls = Json::array();
  for (const auto& kernel : driver::load_module(source.str(), options).kernels) {
    if (kernel->name != options.only_kernel) continue;
    for (size_t at = 3; at < words.size(); ++at)
      calls.push_back(record_call(*kernel, *signature(), words[at]));
  }
  return calls;
}

}  // namespace
}  // namespace stridegen

int main(int count, char** words) {
  try {
    std::cout << stridegen::record_calls({words + 1, words + count}) << "\n";
  } catch (const std::exception& error) {
    std::cerr << "record_launches: " << error.what() << "\n";
    return 1;
  }
}
