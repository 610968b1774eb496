// The OpenCL back end: OpenCL C's dialect for the shared printer, and the kernel's declaration.
#include "targets/opencl/opencl.h"

#include <fmt/format.h>
#include <stridegen/abi.h>

#include "targets/shader/c_like.h"

namespace stridegen::targets {
namespace {

using namespace tir;

// Without cl_khr_fp16, OpenCL converts a half only on its way to or from memory. Several shaders
// may share a file.
constexpr const char* half_conversions = R"(#ifndef SG_HALF_CONVERSIONS
#define SG_HALF_CONVERSIONS
float sg_half_to_float(uint bits) {
  ushort stored = (ushort)bits;
  return vload_half(0, (const half*)&stored);
}
uint sg_float_to_half(float value) {
  ushort stored;
  vstore_half_rte(value, 0, (half*)&stored);
  return stored;
}
#endif
)";

// vload4 promises only an element's alignment, so NVIDIA's compiler makes four accesses of it. A
// cast promises the whole vector's, which elsewhere a buffer in the user's own host memory may
// lack.
constexpr const char* vector_accesses = R"(#ifdef cl_nv_compiler_options
#define SG_LOAD4(type, address) (*(__global const type*)(address))
#define SG_STORE4(type, address, value) (*(__global type*)(address) = (value))
#else
#define SG_LOAD4(type, address) vload4(0, address)
#define SG_STORE4(type, address, value) vstore4(value, 0, address)
#endif
)";

// A device that lacks the instruction emulates fma slowly, as it must round once. The language
// allows two roundings, so there the driver may choose.
constexpr const char* multiply_add = R"(#ifndef SG_MUL_ADD
#if defined(FP_FAST_FMAF) || defined(cl_nv_compiler_options)
#define SG_MUL_ADD fma
#else
#define SG_MUL_ADD sg_mul_add
float sg_mul_add(float a, float b, float c) {
#pragma OPENCL FP_CONTRACT ON
  return a * b + c;
}
#endif
#endif
)";

// A driver that lacks the built-in may still find the instruction in the expansion.
constexpr const char* dot_products = R"(#ifndef SG_DOT
#ifdef __opencl_c_integer_dot_product_input_4x8bit
#define SG_DOT(a, b) dot(a, b)
#else
#define SG_DOT(a, b) (a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w)
#endif
uint sg_dot_signed(uint a, uint b) { return SG_DOT(as_char4(a), as_char4(b)); }
uint sg_dot_mixed(uint a, uint b) { return SG_DOT(as_uchar4(b), as_char4(a)); }
uint sg_dot_unsigned(uint a, uint b) { return SG_DOT(as_uchar4(a), as_uchar4(b)); }
#endif
)";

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
      .select = "({0} ? {1} : {2})",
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
      .unroll_hint = "#pragma unroll",
      .compare_exchange = "atomic_cmpxchg(&{0}, {1}, {2})",
      .atomics = {{StoreMode::atomic_add, "atomic_add(&{0}, {1})"},
                  {StoreMode::atomic_min, "atomic_min(&{0}, {1})"},
                  {StoreMode::atomic_max, "atomic_max(&{0}, {1})"}},
      .load_vector = "SG_LOAD4({2}, {0} + ({1}))",
      .store_vector = "SG_STORE4({3}, {0} + ({1}), {2})",
      .functions = {{Op::abs, "fabs({0})"},
                    {Op::round, "rint({0})"},
                    {Op::dot_signed, "sg_dot_signed({0})"},
                    {Op::dot_mixed, "sg_dot_mixed({0})"},
                    {Op::dot_unsigned, "sg_dot_unsigned({0})"},
                    {Op::driver_mul_add, "SG_MUL_ADD({0})"},
                    {Op::half_to_float, "sg_half_to_float({0})"},
                    {Op::float_to_half, "sg_float_to_half({0})"}},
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

Shader opencl_shader(const Function& function, const std::string& name, const Capabilities& level) {
  Shader shader = describe_shader(function, name, level);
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
  if (body.find("sg_half_to_float(") != std::string::npos ||
      body.find("sg_float_to_half(") != std::string::npos)
    text += half_conversions;
  if (body.find("sg_dot_") != std::string::npos) text += dot_products;
  if (body.find("SG_MUL_ADD(") != std::string::npos) text += multiply_add;
  if (!printer.read_as_vectors.empty()) text += vector_accesses;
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
