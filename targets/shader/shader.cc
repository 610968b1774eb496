// Derives a shader's interface from its function, alike for OpenCL and Vulkan.
#include "targets/shader/shader.h"

#include <stridegen/abi.h>

#include <array>

namespace stridegen::targets {
namespace {

using namespace tir;

uint32_t features_of(const Function& function, Device device) {
  const bool is_vulkan = device == Device::vulkan;
  uint32_t features = 0;
  const auto add_type = [&](Scalar type) {
    if (type == Scalar::i64 || type == Scalar::u64) features |= SG_FEATURE_INT64;
    if (type == Scalar::f64) features |= SG_FEATURE_FLOAT64;
    if (is_vulkan && is_float(type)) {
      features |= type == Scalar::f64 ? SG_FEATURE_FLOAT64_SPECIALS : SG_FEATURE_FLOAT32_SPECIALS;
    }
  };
  walk(function.body, [&](const Stmt& stmt) {
    if (const auto* allocate = stmt.as<Allocate>()) add_type(allocate->buffer->element);
    for (const Expr& expr : own_exprs(stmt)) {
      walk(expr, [&](const Expr& node) {
        add_type(node.scalar());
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
  for (const auto& [buffer, writes] : function.bindings) {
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

Shader describe_shader(const Function& function, const std::string& name, Device device) {
  Shader shader = {.name = name, .entry = name, .features = features_of(function, device)};
  for (const auto& [buffer, writes] : function.bindings) {
    shader.bindings.push_back(buffer->scope != Scope::texture ? SG_BINDING_BUFFER
                              : writes                        ? SG_BINDING_WRITE_IMAGE
                                                              : SG_BINDING_READ_IMAGE);
  }
  shader.scalar_bytes = device == Device::vulkan ? SG_GROUP_BASE_BYTES : 0;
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

std::vector<std::string> feature_names(uint32_t features) {
  constexpr std::array all = {
      "int64",           "float64",         "storage_8bit",           "storage_16bit",
      "images",          "image_3d_writes", "extended_image_formats", "float32_specials",
      "float64_specials"};
  std::vector<std::string> names;
  for (size_t bit = 0; bit < all.size(); ++bit) {
    if ((features >> bit & 1) != 0) names.emplace_back(all.at(bit));
  }
  return names;
}

}  // namespace stridegen::targets
