// Times a loaded kernel in batches of calls, and derives its bandwidth and arithmetic rate.
#include "driver/cli/bench.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <vector>

#include "driver/cli/count_flops.h"
#include "driver/cli/report.h"
#include "driver/cli/run.h"

namespace stridegen::cli {
namespace {

// Long enough to hide the clock's own cost and a device's wake-up.
constexpr double min_round_seconds = 0.01;

double time_round(const LoadedCall& loaded, int64_t calls) {
  const auto start = std::chrono::steady_clock::now();
  for (int64_t call = 0; call < calls; ++call) loaded.call();
  loaded.context().sync();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

std::string duration_text(double seconds) {
  if (seconds < 1e-6) return fmt::format("{:.1f} ns", seconds * 1e9);
  if (seconds < 1e-3) return fmt::format("{:.2f} us", seconds * 1e6);
  if (seconds < 1) return fmt::format("{:.2f} ms", seconds * 1e3);
  return fmt::format("{:.2f} s", seconds);
}

struct Timing {
  double best = 0;  // seconds for one call
  double median = 0;
  int64_t calls = 0;
};

Timing measure(const LoadedCall& loaded, double seconds) {
  const bool shows_progress = errors_go_to_terminal();
  int64_t calls = 1;
  while (time_round(loaded, calls) < min_round_seconds) calls *= 2;

  std::vector<double> rounds;
  for (double spent = 0; rounds.empty() || spent < seconds;) {
    if (shows_progress) {
      fmt::print(stderr, "\rmeasuring: {:3.0f}%", rounds.empty() ? 0 : 100 * spent / seconds);
    }
    const double round = time_round(loaded, calls);
    spent += round;
    rounds.push_back(round / static_cast<double>(calls));
  }
  if (shows_progress) fmt::print(stderr, "\r\x1b[K");
  std::ranges::sort(rounds);
  return {rounds.front(), rounds[rounds.size() / 2], calls * std::ssize(rounds)};
}

// Each buffer once, and an `inout` one twice.
size_t bytes_moved(const te::Kernel& kernel, const Inputs& inputs) {
  size_t bytes = 0;
  for (size_t at = 0; at < kernel.params.size(); ++at) {
    if (const auto* array = std::get_if<HostArray>(&inputs.params[at].value)) {
      bytes += array->bytes().size() * (kernel.params[at].tensor->role == te::Role::inout ? 2 : 1);
    }
  }
  return bytes;
}

void measure_and_print(const CallOptions& options, const te::Kernel& kernel, const Inputs& inputs,
                       const LoadedCall& loaded) {
  const int threads = loaded.context().get()->threads;
  const std::string values = inputs.symbols.to_text();
  fmt::print("{}{}{} on {}{}\n", kernel.name, values.empty() ? "" : " ", values, options.device,
             loaded.context().is_cpu()
                 ? fmt::format(", up to {} thread{}", threads, threads == 1 ? "" : "s")
                 : "");
  std::fflush(stdout);

  const Timing timing = measure(loaded, options.seconds);
  fmt::print("  time     {:<10} best round; median {}; {} calls\n", duration_text(timing.best),
             duration_text(timing.median), timing.calls);
  const size_t bytes = bytes_moved(kernel, inputs);
  fmt::print("  GB/s     {:<10.4g} for {} bytes of arguments\n",
             static_cast<double>(bytes) / timing.best * 1e-9, bytes);
  if (const std::optional<double> flops = count_flops(kernel, inputs.symbols)) {
    fmt::print("  GFLOP/s  {:<10.4g} for {:.0f} float operations\n", *flops / timing.best * 1e-9,
               *flops);
  } else {
    fmt::print("  GFLOP/s  unknown: the kernel has a call, or a range that comes from data\n");
  }
}

}  // namespace

void bench(const Invocation& invocation, std::string_view source) {
  run(invocation, source,
      [&](const te::Kernel& kernel, const Inputs& inputs, const LoadedCall& loaded) {
        measure_and_print(invocation.call, kernel, inputs, loaded);
      });
}

}  // namespace stridegen::cli
