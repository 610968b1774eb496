// What a target can do. Passes and schedule rules ask this record, not a processor's name.
//
// One distinction is made at run time instead: a rule can branch on Field::cpu_is_intel, where the
// same instruction set wants different schedules on Intel's and AMD's caches.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace stridegen::tir {

enum class Device : uint8_t { cpu, opencl, vulkan };

inline constexpr int cache_line = 64;  // bytes

struct Capabilities {
  std::string name;  // LLVM's name for the processor, or the device API's
  Device device = Device::cpu;
  int vector_bytes = 16;
  int vector_registers = 16;
  bool has_fma = false;
  bool converts_f16 = false;             // to and from f32, in one instruction
  bool rounds_floats = false;            // floor, ceil and round, in one instruction
  int min_masked_bytes = 16;             // the smallest element that masked loads and stores take
  bool has_non_temporal_stores = false;  // non-temporal stores
  bool scales_floats = false;  // a whole vector of f32 by powers of two, in one instruction

  [[nodiscard]] bool is_gpu() const { return device != Device::cpu; }
};

struct Target {
  Device device = Device::cpu;
  // The processor levels, from the lowest. A kernel's body is compiled for each, and a call runs
  // the highest one that the processor supports (function multiversioning).
  std::vector<Capabilities> levels;

  [[nodiscard]] bool is_gpu() const { return device != Device::cpu; }
};

inline const char* to_string(Device device) {
  return device == Device::cpu ? "cpu" : device == Device::opencl ? "opencl" : "vulkan";
}

}  // namespace stridegen::tir
