// Derives a shader's interface from its function, alike for OpenCL and Vulkan.
#include "targets/shader/shader.h"

#include <stridegen/abi.h>

#include <array>

namespace stridegen::targets {
namespace {

using namespace tir;

bool is_byte_dot_product(Op op) {
  return op == Op::dot_signed || op == Op::dot_mixed || op == Op::dot_unsigned;
}

uint32_t features_of(const Function& function, const Capabilities& level) {
  const bool is_vulkan = level.device == Device::vulkan;
  uint32_t features = 0;
  const auto add_type = [&](Scalar type) {
    if (type == Scalar::i64 || type == Scalar::u64) features |= SG_FEATURE_INT64;
    if (type == Scalar::f64) features |= SG_FEATURE_FLOAT64;
    if (is_vulkan && is_float(type) && level.shaders.keeps_float_specials) {
      features |= type == Scalar::f64 ? SG_FEATURE_FLOAT64_SPECIALS : SG_FEATURE_FLOAT32_SPECIALS;
    }
  };
  walk(function.body, [&](const Stmt& stmt) {
    if (const auto* allocate = stmt.as<Allocate>()) add_type(allocate->buffer->element);
    for (const Expr& expr : own_exprs(stmt)) {
      walk(expr, [&](const Expr& node) {
        add_type(node.scalar());
        if (is_vulkan && is_byte_dot_product(node.op())) features |= SG_FEATURE_INTEGER_DOT_PRODUCT;
        // The test for NaN is done on the bits, as an integer.
        if (node.op() == Op::is_nan && node[0].scalar() == Scalar::f64) add_type(Scalar::u64);
        return true;
      });
    }
  });
  // What is declared counts, even if its last use has been folded away.
  for (const Var& param : function.params) {
    if (bits(held_type(param.scalar())) == 64) add_type(param.scalar());
  }
  for (const auto& [buffer, writes] : accesses_of(function.body)) {
    if (!is_bound(buffer)) continue;
    const int size = buffer->has_f16_texels ? 2 : bytes(buffer->element);
    if (buffer->scope == Scope::texture) {
      features |= SG_FEATURE_IMAGES;
      if (writes && buffer->rank() == 3 && !is_vulkan) features |= SG_FEATURE_IMAGE_3D_WRITES;
      if (writes && is_vulkan && buffer->channels == 1 && size < 4)
        features |= SG_FEATURE_EXTENDED_IMAGE_FORMATS;
    } else if (is_vulkan && size < 4) {
      features |= size == 1 ? SG_FEATURE_STORAGE_8BIT : SG_FEATURE_STORAGE_16BIT;
    } else if (size == 8) {
      add_type(buffer->element);
    }
  }
  return features;
}

}  // namespace

Scalar held_type(Scalar type) {
  if (type == Scalar::index) return Scalar::i32;
  return bits(type) < 32 ? integer_type(32, is_signed(type)) : type;
}

Shader describe_shader(const Function& function, const std::string& name,
                       const Capabilities& level) {
  Shader shader = {.name = name, .entry = name, .features = features_of(function, level)};
  for (const auto& [buffer, writes] : function.bindings) {
    shader.bindings.push_back(buffer->scope != Scope::texture ? SG_BINDING_BUFFER
                              : writes                        ? SG_BINDING_WRITE_IMAGE
                                                              : SG_BINDING_READ_IMAGE);
  }
  shader.scalar_bytes = level.device == Device::vulkan ? SG_GROUP_BASE_BYTES : 0;
  for (const Var& param : function.params) {
    const Scalar type = held_type(param.scalar());
    const auto size = static_cast<uint32_t>(bytes(type));
    shader.scalars.push_back({type, (shader.scalar_bytes + size - 1) / size * size});
    shader.scalar_bytes = shader.scalars.back().offset + size;
  }
  ExprSet counted;
  walk(function.body, [&](const Stmt& stmt) {
    const auto* allocate = stmt.as<Allocate>();
    if (allocate == nullptr || allocate->buffer->scope != Scope::shared) return;
    const Buffer& buffer = allocate->buffer;
    if (!counted.insert(buffer->handle).second) return;
    shader.shared_bytes += static_cast<uint32_t>(as_integer(buffer->shape[0]).value() *
                                                 bytes(held_type(buffer->element)));
  });
  return shader;
}

std::string constant_bytes(const Buffer& table) {
  std::string data;
  for (const Expr& value : table->constants) {
    const Wide pattern =
        is_float(value.scalar()) ? Wide{float_bits(value->real, value.scalar())} : value->integer;
    for (int byte = 0; byte < bytes(table->element); ++byte)
      data += static_cast<char>(pattern >> (8 * byte));
  }
  return data;
}

std::vector<std::string> feature_names(uint32_t features) {
  constexpr std::array all = {"int64",
                              "float64",
                              "storage_8bit",
                              "storage_16bit",
                              "images",
                              "image_3d_writes",
                              "extended_image_formats",
                              "float32_specials",
                              "float64_specials",
                              "integer_dot_product"};
  std::vector<std::string> names;
  for (size_t bit = 0; bit < all.size(); ++bit) {
    if ((features >> bit & 1) != 0) names.emplace_back(all.at(bit));
  }
  return names;
}

}  // namespace stridegen::targets
