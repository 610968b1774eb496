// One run of a contestant, with its arguments bound, and the loop that times it.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>

namespace stridegen::bench {

using Call = std::function<void()>;

[[nodiscard]] inline double seconds_for(const Call& call, int64_t repeats) {
  const auto start = std::chrono::steady_clock::now();
  for (int64_t i = 0; i < repeats; ++i) call();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace stridegen::bench
