// Builds each OpenCL program once: from an imported binary if there is one, else from its source.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "runtime/opencl/loader.h"
#include "runtime/shader_cache.h"

namespace stridegen::runtime::opencl {

class Programs {
 public:
  Programs(cl_context context, cl_device_id device) : context_(context), device_(device) {}

  Owned<cl_kernel> make_kernel(const sg_shader& shader);
  // As OpenCL C spells it. Only a program that is built from source need tell, so this builds one.
  std::string argument_type(const sg_shader& shader, cl_uint index);
  // From source.
  [[nodiscard]] int64_t builds() const { return builds_; }

  // As Device has them. The payload has, for each program, its code_id and then its binary.
  [[nodiscard]] std::string cache_identity() const;
  std::string export_cache();
  bool import_cache(std::string_view payload);

 private:
  struct Entry {
    std::string binary;  // As it was imported or last exported, or empty.
    Owned<cl_program> from_binary;
    Owned<cl_program> from_source;
  };

  // Null if the driver rejects the binary.
  Owned<cl_kernel> kernel_from_binary(Entry& entry, const sg_shader& shader);
  Owned<cl_kernel> kernel_from_source(Entry& entry, const sg_shader& shader);
  // Empty if the driver has none.
  std::string binary_of(cl_program program) const;

  cl_context context_;
  cl_device_id device_;
  std::map<CodeId, Entry> entries_;
  int64_t builds_ = 0;
};

}  // namespace stridegen::runtime::opencl
