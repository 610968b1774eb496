// A compiled GPU function: its code, and the interface that the runtime needs to launch it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tir/program.h"

namespace stridegen::targets {

struct Shader {
  std::string name;
  std::string entry;
  std::string source;
  std::string code;  // what the driver is given
  uint32_t features = 0;
  uint32_t shared_bytes = 0;
  std::vector<uint8_t> bindings;  // SG_BINDING_*, for each of the function's

  // Where the function's parameters lie in the block of scalars.
  struct Slot {
    tir::Scalar type;  // of 32 or 64 bits
    uint32_t offset;
  };
  std::vector<Slot> scalars;
  uint32_t scalar_bytes = 0;
};
using Shaders = std::vector<Shader>;  // one for each function of a kernel

// Fills in all but the code: the required features, the bindings and the layout of the scalars.
Shader describe_shader(const tir::Function& function, const std::string& name,
                       const tir::Capabilities& level);

// The type in which a shader computes a value: 32 bits for smaller integers, bools and indices.
tir::Scalar held_type(tir::Scalar type);
// A table's constants as a device's buffer holds them. Its elements have 32 or 64 bits.
std::string constant_bytes(const tir::Buffer& table);
std::vector<std::string> feature_names(uint32_t features);

}  // namespace stridegen::targets
