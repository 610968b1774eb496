#include "driver/cli/timing.h"

#include <fmt/format.h>

#include <chrono>

namespace stridegen::driver::cli {

double time_round(const LoadedCall& loaded, int64_t calls) {
  const auto start = std::chrono::steady_clock::now();
  for (int64_t call = 0; call < calls; ++call) loaded.call();
  loaded.context().sync();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

int64_t calls_in_round(const LoadedCall& loaded, double seconds) {
  int64_t calls = 1;
  while (time_round(loaded, calls) < seconds) calls *= 2;
  return calls;
}

std::string duration_text(double seconds) {
  if (seconds < 1e-6) return fmt::format("{:.1f} ns", seconds * 1e9);
  if (seconds < 1e-3) return fmt::format("{:.2f} us", seconds * 1e6);
  if (seconds < 1) return fmt::format("{:.2f} ms", seconds * 1e3);
  return fmt::format("{:.2f} s", seconds);
}

}  // namespace stridegen::driver::cli
