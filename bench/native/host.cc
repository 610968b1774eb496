#include "bench/native/host.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <vector>

#include "bench/native/call.h"
#include "bench/peers/native.h"

namespace stridegen::bench {
namespace {

// Keeps a result, and the work behind it, from being optimised away.
void keep(const Vector& value) { asm volatile("" : : "m"(value)); }

double min_seconds_on_all_threads(int rounds, const Call& work) {
  const Call team = [&work] {
#pragma omp parallel
    work();
  };
  double best = seconds_for(team, 1);
  for (int round = 1; round < rounds; ++round) best = std::min(best, seconds_for(team, 1));
  return best;
}

}  // namespace

Bandwidth measure_bandwidth() {
  constexpr int64_t bytes = int64_t{256} << 20;  // well past the last-level cache
  constexpr int64_t streams = 4;                 // one alone leaves a core's prefetchers idle
  std::vector<std::byte> storage(bytes + sizeof(Vector), std::byte{1});
  void* start = storage.data();
  size_t space = storage.size();
  std::align(sizeof(Vector), bytes, start, space);
  const int64_t threads = omp_get_max_threads();
  const int64_t stream_length = bytes / threads / streams / sizeof(Vector);
  const auto own_part = [&] {
    return static_cast<Vector*>(start) + omp_get_thread_num() * streams * stream_length;
  };
  const double read_seconds = min_seconds_on_all_threads(4, [&] {
    const Vector* part = own_part();
    Vector sum{};
    for (int64_t i = 0; i < stream_length; ++i) {
      Vector across{};
      for (int64_t stream = 0; stream < streams; ++stream)
        across += part[stream * stream_length + i];
      sum += across;
    }
    keep(sum);
  });
  const double copy_seconds = min_seconds_on_all_threads(4, [&] {
    const int64_t half = streams * stream_length / 2;
    std::memcpy(own_part(), own_part() + half, half * sizeof(Vector));
  });
  return {bytes / read_seconds, bytes / copy_seconds};
}

double measure_fma_peak() {
  constexpr int chains = 12;  // more than the latency times the number of units
  constexpr int64_t steps = 200'000;
  const double seconds = min_seconds_on_all_threads(30, [] {
    const volatile float unknown = 0.5F;
    const Vector factor = Vector{} + unknown;
    const Vector addend = Vector{} + unknown;  // read again, or the compiler would factor it out
    Vector values[chains] = {};
    for (Vector& value : values) value += unknown;
    for (int64_t step = 0; step < steps; ++step) {
#pragma GCC unroll 16
      for (Vector& value : values) value = value * factor + addend;
    }
    Vector sum{};
#pragma GCC unroll 16
    for (const Vector& value : values) sum += value;
    keep(sum);
  });
  return 2.0 * lanes * chains * steps * omp_get_max_threads() / seconds;
}

std::string vector_isa() {
#if defined(__AVX512F__)
  return "AVX-512";
#elif defined(__AVX2__)
  return "AVX2";
#elif defined(__aarch64__)
  return "NEON";
#else
  return "128-bit vectors";
#endif
}

}  // namespace stridegen::bench
