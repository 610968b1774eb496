// The fuzzer's jobs. Each prints what it finds, and returns the number of failures.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

namespace stridegen::fuzz {

struct Settings {
  std::vector<std::string> targets;  // assigned to the seeds round-robin
  uint64_t first_seed = 0;
  uint64_t count = 0;
  std::chrono::steady_clock::time_point deadline = std::chrono::steady_clock::time_point::max();
  int shrink_tries = 400;
  std::string folder;  // for the .te files of failures; "" for none
  bool only_show = false;

  [[nodiscard]] bool goes_on(uint64_t done) const {
    return done < count && std::chrono::steady_clock::now() < deadline;
  }
};

// Random programs against the evaluator.
int fuzz_programs(const Settings& settings);
// The same for pixels, borders, fixed-point arithmetic and quantised products.
int fuzz_vector_programs(const Settings& settings);
// The same for chains of stages around contractions, as in attention.
int fuzz_chain_programs(const Settings& settings);
// The same for pipelines of stencils, resampling, windows and scans.
int fuzz_stencil_programs(const Settings& settings);
// The same for the layers of convolutional networks.
int fuzz_network_programs(const Settings& settings);
// The same for general scans.
int fuzz_scan_programs(const Settings& settings);
// The same for sorts of long rows.
int fuzz_sort_programs(const Settings& settings);
// Compiles the vector programs, and counts as a failure each vector operation that none of them
// uses.
int count_vector_operations(const Settings& settings);
// Random DLTensors, valid and not, against a brute-force reading of the entry checks.
int fuzz_entry_checks(const Settings& settings);
// Long, narrow and many-range sums and `+=`, against the language's bound on their error.
int fuzz_accumulations(const Settings& settings);
// The `f32` functions at `count` evenly spaced bit patterns: 2^32 is every input.
int sweep_functions(const Settings& settings);
// The `f64` functions at `count` random arguments each.
int sample_f64_functions(const Settings& settings);

}  // namespace stridegen::fuzz
