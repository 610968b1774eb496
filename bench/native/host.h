// The limits of this machine, on as many threads as OpenMP is given.
#pragma once

#include <string>

namespace stridegen::bench {

struct Bandwidth {
  double read_bytes_per_second = 0;
  double copy_bytes_per_second = 0;  // bytes read plus bytes written
};

[[nodiscard]] Bandwidth measure_bandwidth();
// In f32 operations a second, of which a fused multiply-add is two.
[[nodiscard]] double measure_fma_peak();
[[nodiscard]] std::string vector_isa();

}  // namespace stridegen::bench
