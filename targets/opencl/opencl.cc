// The OpenCL back end: OpenCL C's dialect for the shared printer, and the kernel's declaration.
#include "targets/opencl/opencl.h"

#include <fmt/format.h>
#include <stridegen/abi.h>

#include "targets/shader/c_like.h"

namespace stridegen::targets {
namespace {

using namespace tir;

const char* texel_suffix(const Buffer& image) {
  return is_float(image->element) ? "f" : is_signed(image->element) ? "i" : "ui";
}

const Dialect& dialect() {
  static const Dialect opencl = {
      .types = {{Scalar::i8, "char"},
                {Scalar::i16, "short"},
                {Scalar::i32, "int"},
                {Scalar::i64, "long"},
                {Scalar::u8, "uchar"},
                {Scalar::u16, "ushort"},
                {Scalar::u32, "uint"},
                {Scalar::u64, "ulong"},
                {Scalar::f32, "float"},
                {Scalar::f64, "double"}},
      .vector_type =
          [](Scalar held) {
            return is_float(held) ? "float4" : is_signed(held) ? "int4" : "uint4";
          },
      .cast = "(({0}){1})",
      .make_vector = "({0})({1})",
      .temporary = "",
      .long_suffix = "L",
      .double_suffix = "",
      .float_suffix = "f",
      .signed_overflow_wraps = false,
      .has_pointers = true,
      .has_constant_bitcasts = false,
      .block_index = "get_group_id({0})",
      .thread_index = "get_local_id({0})",
      .barrier = "barrier(CLK_LOCAL_MEM_FENCE);",
      .compare_exchange = "atomic_cmpxchg(&{0}, {1}, {2})",
      .atomics = {{StoreMode::atomic_add, "atomic_add(&{0}, {1})"},
                  {StoreMode::atomic_min, "atomic_min(&{0}, {1})"},
                  {StoreMode::atomic_max, "atomic_max(&{0}, {1})"}},
      .load_vector = "vload4(0, {0} + ({1}))",
      .store_vector = "vstore4({2}, 0, {0} + ({1}))",
      .functions = {{Op::abs, "fabs({0})"}, {Op::round, "rint({0})"}},
      .bitcast =
          [](Scalar to, Scalar, const std::string& value) {
            return fmt::format("as_{}({})", dialect().types.at(to), value);
          },
      .read_texel =
          [](const Buffer& image, const std::string& name, const std::string& coordinates) {
            return fmt::format("read_image{}({}, {})", texel_suffix(image), name, coordinates);
          },
      .write_texel =
          [](const Buffer& image, const std::string& name, const std::string& coordinates,
             const std::string& texel) {
            return fmt::format("write_image{}({}, {}, {})", texel_suffix(image), name, coordinates,
                               texel);
          },
      .coordinates_2d = "(int2)({0}, {1})",
      .coordinates_3d = "(int4)({0}, {1}, {2}, 0)",
  };
  return opencl;
}

std::string parameter(const Access& binding, const Function& function, CLikePrinter& printer) {
  const Buffer& buffer = binding.buffer;
  const std::string name = printer.name_of(buffer);
  if (buffer->scope == Scope::texture) {
    return fmt::format("__{}_only image{}d_t {}", binding.writes ? "write" : "read", buffer->rank(),
                       name);
  }
  const bool may_alias = is_among(buffer->handle, function.may_alias);
  return fmt::format("__global {}{}* {}{}", binding.writes ? "" : "const ",
                     printer.stored_type(buffer->element), may_alias ? "" : "restrict ", name);
}

}  // namespace

Shader opencl_shader(const Function& function, const std::string& name) {
  Shader shader = describe_shader(function, name, Device::opencl);
  CLikePrinter printer(dialect(), name);
  std::vector<std::string> params;
  for (const Access& binding : function.bindings)
    params.push_back(parameter(binding, function, printer));
  for (const Var& param : function.params) {
    params.push_back(printer.stored_type(held_type(param.scalar())) + " " + printer.name_of(param));
  }
  const std::string body = printer.body(function.body);

  // Lowering has already chosen which multiply-adds are fused, so the driver must not contract
  // more.
  std::string text = "#pragma OPENCL FP_CONTRACT OFF\n";
  if ((shader.features & SG_FEATURE_FLOAT64) != 0)
    text += "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n";
  if ((shader.features & SG_FEATURE_IMAGE_3D_WRITES) != 0) {
    text += "#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable\n";
  }
  for (const Buffer& table : printer.tables) {
    text += fmt::format("__constant {} {}[] = {{{}}};\n", printer.value_type(table->element),
                        printer.name_of(table), printer.constants_of(table));
  }
  text += fmt::format("__kernel __attribute__((reqd_work_group_size({})))\nvoid {}(\n    {}) {{\n",
                      fmt::join(function.group_size, ", "), name, fmt::join(params, ",\n    "));
  for (const Buffer& buffer : printer.shared) {
    text += "  __local " + printer.shared_declaration(buffer) + ";\n";
  }
  shader.code = shader.source = text + body + "}\n";
  return shader;
}

}  // namespace stridegen::targets
