// The Vulkan back end: GLSL's dialect for the shared printer, and the declarations around the body
// (extensions, bindings and the block of scalars). spirv.cc compiles the result.
#include <fmt/format.h>
#include <stridegen/abi.h>

#include <algorithm>

#include "targets/shader/c_like.h"
#include "targets/vulkan/vulkan.h"

namespace stridegen::targets {
namespace {

using namespace tir;

std::string bitcast_text(Scalar to, Scalar from, const std::string& value) {
  const Scalar integer = is_float(to) ? from : to;
  const std::string width = bits(to) == 64 ? "64" : "";
  const char* real =
      bits(to) == 64 ? (is_float(to) ? "Double" : "double") : (is_float(to) ? "Float" : "float");
  if (is_float(to))
    return fmt::format("{}{}BitsTo{}({})", is_signed(integer) ? "int" : "uint", width, real, value);
  return fmt::format("{}BitsTo{}{}({})", real, is_signed(integer) ? "Int" : "Uint", width, value);
}

const Dialect& dialect() {
  static const Dialect glsl = {
      .types = {{Scalar::i8, "int8_t"},
                {Scalar::i16, "int16_t"},
                {Scalar::i32, "int"},
                {Scalar::i64, "int64_t"},
                {Scalar::u8, "uint8_t"},
                {Scalar::u16, "uint16_t"},
                {Scalar::u32, "uint"},
                {Scalar::u64, "uint64_t"},
                {Scalar::f32, "float"},
                {Scalar::f64, "double"}},
      .vector_type =
          [](Scalar held) { return is_float(held)    ? "vec4"
                                   : is_signed(held) ? "ivec4"
                                                     : "uvec4"; },
      .cast = "{0}({1})",
      .select = "mix({2}, {1}, {0})",  // `?:` would become branches
      .make_vector = "{0}({1})",
      .temporary = "precise ",
      .long_suffix = "l",
      .double_suffix = "lf",
      .float_suffix = "",
      .signed_overflow_wraps = true,
      .has_pointers = false,
      .has_constant_bitcasts = true,
      .block_index = "gl_WorkGroupID.{1} + scalars.first_group.{1}",
      .thread_index = "gl_LocalInvocationID.{1}",
      .barrier = "barrier();",
      .unroll_hint = "[[unroll]]",
      .compare_exchange = "atomicCompSwap({0}, {1}, {2})",
      .atomics = {{StoreMode::atomic_add, "atomicAdd({0}, {1})"},
                  {StoreMode::atomic_min, "atomicMin({0}, {1})"},
                  {StoreMode::atomic_max, "atomicMax({0}, {1})"},
                  {StoreMode::atomic_and, "atomicAnd({0}, {1})"},
                  {StoreMode::atomic_or, "atomicOr({0}, {1})"}},
      .load_vector = load_element,
      .store_vector = store_element,
      .functions = {{Op::abs, "abs({0})"},
                    {Op::round, "roundEven({0})"},
                    // These two are only given u32s. findMSB(0) is -1.
                    {Op::popcount, "uint(bitCount({0}))"},
                    {Op::clz, "uint(31 - findMSB({0}))"},
                    // The 0 says that each word is four bytes.
                    {Op::dot_signed, "sg_dot_signed({0}, 0)"},
                    {Op::dot_mixed, "sg_dot_mixed({0}, 0)"},
                    {Op::dot_unsigned, "sg_dot_unsigned({0}, 0)"},
                    {Op::half_to_float, "unpackHalf2x16({0}).x"}},
      .bitcast = bitcast_text,
      .read_texel =
          [](const Buffer&, const std::string& name, const std::string& coordinates) {
            return fmt::format("texelFetch({}, {}, 0)", name, coordinates);
          },
      .write_texel =
          [](const Buffer&, const std::string& name, const std::string& coordinates,
             const std::string& texel) {
            return fmt::format("imageStore({}, {}, {})", name, coordinates, texel);
          },
      .coordinates_2d = "ivec2({0}, {1})",
      .coordinates_3d = "ivec3({0}, {1}, {2})",
  };
  return glsl;
}

std::string preamble(const Shader& shader, const Function& function) {
  std::string text = "#version 450\n#extension GL_EXT_control_flow_attributes : require\n";
  const auto extension = [&](uint32_t features, const char* name) {
    if ((shader.features & features) != 0) text += fmt::format("#extension {} : require\n", name);
  };
  extension(SG_FEATURE_INT64, "GL_EXT_shader_explicit_arithmetic_types_int64");
  extension(SG_FEATURE_STORAGE_8BIT, "GL_EXT_shader_8bit_storage");
  extension(SG_FEATURE_STORAGE_16BIT, "GL_EXT_shader_16bit_storage");
  extension(SG_FEATURE_IMAGES, "GL_EXT_samplerless_texture_functions");
  extension(
      SG_FEATURE_FLOAT32_SPECIALS | SG_FEATURE_FLOAT64_SPECIALS | SG_FEATURE_INTEGER_DOT_PRODUCT,
      "GL_EXT_spirv_intrinsics");
  if ((shader.features & SG_FEATURE_INTEGER_DOT_PRODUCT) != 0) {
    // OpSDot, OpUDot and OpSUDot, with the capabilities DotProduct and DotProductInput4x8BitPacked.
    for (const auto& [kind, opcode] :
         {std::pair("signed", 4450), {"unsigned", 4451}, {"mixed", 4452}}) {
      text += fmt::format(
          "spirv_instruction(extensions = [\"SPV_KHR_integer_dot_product\"], capabilities = [6019, "
          "6018], id = {})\n"
          "uint sg_dot_{}(uint a, uint b, spirv_literal int format);\n",
          opcode, kind);
    }
  }
  for (const int width : {32, 64}) {
    if ((shader.features &
         (width == 32 ? SG_FEATURE_FLOAT32_SPECIALS : SG_FEATURE_FLOAT64_SPECIALS)) == 0)
      continue;
    text += fmt::format(
        "// SignedZeroInfNanPreserve\nspirv_execution_mode(extensions = "
        "[\"SPV_KHR_float_controls\"], "
        "capabilities = [4466], 4461, {});\n",
        width);
  }
  const auto& size = function.group_size;
  return text +
         fmt::format("layout(local_size_x = {}, local_size_y = {}, local_size_z = {}) in;\n\n",
                     size[0], size[1], size[2]);
}

std::string image_declaration(const Access& binding, size_t number, const std::string& name) {
  const Buffer& image = binding.buffer;
  const char* kind = is_float(image->element) ? "" : is_signed(image->element) ? "i" : "u";
  if (!binding.writes) {
    return fmt::format("layout(binding = {}) uniform {}texture{}D {};\n", number, kind,
                       image->rank(), name);
  }
  return fmt::format("layout(binding = {}, {}{}{}) writeonly uniform {}image{}D {};\n", number,
                     image->channels == 1 ? "r" : "rgba",
                     image->has_f16_texels ? 16 : bits(image->element),
                     is_float(image->element)    ? "f"
                     : is_signed(image->element) ? "i"
                                                 : "ui",
                     kind, image->rank(), name);
}

// Declares the binding once for each type that the shader views it as.
std::string buffer_declarations(const Function& function, size_t number, CLikePrinter& printer) {
  const auto& [bound, writes] = function.bindings[number];
  std::vector<Buffer> views;
  for (const Access& access : accesses_of(function.body)) {
    if (access.buffer->handle == bound->handle &&
        std::ranges::count(views, access.buffer->element, &BufferInfo::element) == 0)
      views.push_back(access.buffer);
  }
  // A thread must see its own atomic writes, which may bypass its cache.
  bool merges_words = false;
  walk(function.body, [&](const Stmt& stmt) {
    merges_words = merges_words ||
                   (stmt.as<Store>() != nullptr && stmt.as<Store>()->mode == StoreMode::atomic_and);
  });
  const char* access = !writes ? "readonly " : merges_words ? "coherent " : "";
  std::string text;
  int count = 0;
  const auto declare = [&](const std::string& type, const std::string& name) {
    text +=
        fmt::format("layout(binding = {0}, std430) {1}buffer Binding{0}_{2} {{ {3} {4}[]; }};\n",
                    number, access, count++, type, name);
  };
  for (const Buffer& view : views)
    declare(printer.stored_type(view->element), printer.name_of(view));
  for (const Buffer& view : printer.read_as_vectors) {
    if (view->handle == bound->handle)
      declare(printer.value_type({view->element, 4}), printer.name_of(view, true));
  }
  return text;
}

std::string bindings_text(const Function& function, CLikePrinter& printer) {
  std::string text;
  for (size_t number = 0; number < function.bindings.size(); ++number) {
    const Access& binding = function.bindings[number];
    text += binding.buffer->scope == Scope::texture
                ? image_declaration(binding, number, printer.name_of(binding.buffer))
                : buffer_declarations(function, number, printer);
  }
  return text;
}

std::string scalars_text(const Shader& shader, const Function& function, CLikePrinter& printer) {
  std::string text =
      shader.scalar_bytes <= SG_PUSH_CONSTANT_BYTES
          ? "layout(push_constant, std430) uniform"
          : fmt::format("layout(binding = {}, std430) readonly buffer", function.bindings.size());
  text += " Scalars {\n  uvec4 first_group;\n";
  for (size_t i = 0; i < function.params.size(); ++i) {
    text += fmt::format("  {} {};\n", printer.stored_type(shader.scalars[i].type),
                        printer.name_of(function.params[i]));
  }
  return text + "} scalars;\n";
}

// Copies the scalars into local variables. Some drivers would reload one at each use, even in a
// loop.
std::string scalar_copies(const Shader& shader, const Function& function, CLikePrinter& printer) {
  std::string text;
  for (size_t i = 0; i < function.params.size(); ++i) {
    text +=
        fmt::format("  const {0} {1} = scalars.{1};\n", printer.stored_type(shader.scalars[i].type),
                    printer.name_of(function.params[i]));
  }
  return text;
}

}  // namespace

Shader vulkan_shader(const Function& function, const std::string& name, const Capabilities& level) {
  Shader shader = describe_shader(function, name, level);
  shader.entry = "main";
  CLikePrinter printer(dialect(), "table");
  const std::string scalars = scalars_text(shader, function, printer);
  const std::string body = printer.body(function.body);
  std::string text = preamble(shader, function) + bindings_text(function, printer) + scalars;
  for (const Buffer& table : printer.tables) {
    text += fmt::format("{} {}[] = {{{}}};\n", printer.value_type(table->element),
                        printer.name_of(table), printer.constants_of(table));
  }
  for (const Buffer& buffer : printer.shared)
    text += "shared " + printer.shared_declaration(buffer) + ";\n";
  shader.source =
      text + "\nvoid main() {\n" + scalar_copies(shader, function, printer) + body + "}\n";
  shader.code = compile_glsl(shader.source);
  return shader;
}

}  // namespace stridegen::targets
