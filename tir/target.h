// The machine description: what a target can do, as data. Passes and schedule rules ask these
// records, and never a processor's name. targets/llvm/machine.cc fills them in.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tir/op.h"
#include "tir/type.h"

namespace stridegen::tir {

enum class Device : uint8_t { cpu, opencl, vulkan };

inline constexpr int cache_line = 64;  // bytes

// A vector instruction for an operation that would otherwise be expanded, at one register width.
struct Instruction {
  std::string_view name;  // the mnemonic
  Op op = Op::constant;
  Scalar result = Scalar::i32;
  // The types of the operands. Those of a dot or matrix product are its two factors.
  Scalar left = Scalar::i32;
  Scalar right = Scalar::i32;
  int lanes = 1;  // of the result
  // For a dot or matrix product, the products in each sum (K). For a lookup, the table's entries.
  int terms = 1;
  int cost = 1;  // in vector instructions
  // If not 0, the instruction saturates unless each product is within this magnitude.
  int max_product = 0;

  bool operator==(const Instruction&) const = default;
};

// The data caches of one core, in bytes.
struct Caches {
  int l1 = 32 << 10;
  int l2 = 512 << 10;
};

// What one core sustains, for the cost model. The figures are those of AMD's Zen 5 with 64-byte
// vectors. They are within a factor of two for other recent cores, which is enough to rank tilings.
struct Throughput {
  double operations = 2;     // vector instructions in a cycle
  double loads = 2;          // vector or broadcast loads in a cycle
  double instructions = 5;   // of any kind in a cycle
  double latency = 4;        // cycles from one multiply-add into an accumulator to the next
  double l2_bytes = 32;      // read from L2 in a cycle
  double memory_bytes = 16;  // read in a cycle from beyond L2, in a stream that is prefetched
};

// What the shaders of one level may ask of a device.
struct ShaderLimits {
  int group_threads = 128;
  int shared_bytes = 16 << 10;
  std::optional<int> max_buffers;    // that one shader binds
  bool has_narrow_storage = true;    // it can load and store 8- and 16-bit elements
  bool keeps_float_specials = true;  // NaN, infinities and signed zeros
  // The level is for the calls that the other one cannot run: on a device with low limits, or with
  // indices past 32 bits. It has few variants, and no tuned ones.
  bool is_portable = false;
};

struct Capabilities {
  std::string name;  // the CPU level's, as --cpu takes it, or the device API's
  Device device = Device::cpu;
  int vector_bytes = 16;
  int vector_registers = 16;
  Caches caches;
  Throughput throughput;
  ShaderLimits shaders;
  bool has_fma = false;
  bool converts_f16 = false;   // to and from f32, in one instruction
  bool rounds_floats = false;  // floor, ceil and round, in one instruction
  int min_masked_bytes = 16;   // the smallest element that masked loads and stores take
  bool has_non_temporal_stores = false;
  bool scales_floats = false;  // a whole vector of floats by powers of two, in one instruction
  bool interleaves_accesses = false;  // loads and stores can split and join channels, as ld3 does
  std::vector<Instruction> instructions;
  // The lower level to which this one adds only dot-product instructions. The code that does not
  // use them is shared.
  std::optional<size_t> extends;
  // Unless it is 0, small calls in tests reach all the code that the scheduler can generate. The
  // tiler takes a candidate at random by this seed, and stages are fused whether or not that pays.
  uint64_t tiling_seed = 0;

  [[nodiscard]] bool is_for_tests() const { return tiling_seed != 0; }
  // An odd seed also makes blocks short, and gives even small outputs non-temporal stores.
  [[nodiscard]] bool has_test_sizes() const { return tiling_seed % 2 == 1; }
  [[nodiscard]] bool is_gpu() const { return device != Device::cpu; }
  [[nodiscard]] int lanes_of(Scalar type) const { return vector_bytes / bytes(type); }
  [[nodiscard]] bool can_mask(Scalar type) const { return bytes(type) >= min_masked_bytes; }
};

struct Target {
  Device device = Device::cpu;
  // The processor levels, from the lowest. A kernel's body is compiled for each, and a call runs
  // the highest one that the processor supports (function multiversioning). A GPU has two: the
  // portable level and the tuned one.
  std::vector<Capabilities> levels;
  int pointer_bytes = 8;  // of the host. An index has 64 bits whatever this is

  [[nodiscard]] bool is_gpu() const { return device != Device::cpu; }
};

inline const char* to_string(Device device) {
  return device == Device::cpu ? "cpu" : device == Device::opencl ? "opencl" : "vulkan";
}

}  // namespace stridegen::tir
