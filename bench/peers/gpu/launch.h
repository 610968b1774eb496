// How the hand-written GPU kernels are launched, which is the same on OpenCL and on Vulkan.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "bench/native/tensor.h"

namespace stridegen::bench {

// A kernel takes each tensor's buffer, then the sizes as one vector.
struct Launch {
  std::array<uint32_t, 2> groups;
  std::array<uint32_t, 2> group_size;
  std::array<uint32_t, 4> sizes;
};

// For compact matrices whose extents are multiples of the kernel's tile.
[[nodiscard]] Launch handwritten_launch(const std::string& operation, const Tensors& tensors);

// "kernels.cl", or an operation's name and ".spv".
[[nodiscard]] std::string read_device_code(const std::string& file_name);

}  // namespace stridegen::bench
