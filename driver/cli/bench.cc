// Times a loaded kernel in batches of calls, and derives its bandwidth and arithmetic rate.
#include "driver/cli/bench.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <vector>

#include "driver/cli/count_flops.h"
#include "driver/cli/run.h"
#include "driver/cli/timing.h"
#include "driver/report.h"
#include "targets/llvm/emit.h"

namespace stridegen::driver::cli {
namespace {

// Long enough to hide the clock's own cost and a device's wake-up.
constexpr double min_round_seconds = 0.01;

struct Timing {
  double best = 0;  // seconds for one call
  double median = 0;
  int64_t calls = 0;
};

Timing measure(const LoadedCall& loaded, double seconds) {
  const bool shows_progress = errors_go_to_terminal();
  const int64_t calls = calls_in_round(loaded, min_round_seconds);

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

// Reading the clock would slow a short call, so this times another copy of the kernel.
void print_groups(Invocation invocation, std::string_view source, const te::Kernel& kernel,
                  Inputs& inputs) {
  invocation.options.time_groups = true;
  invocation.options.only_kernel = kernel.name;
  const LoadedCall loaded(invocation, source, kernel, inputs);
  const int64_t calls =
      calls_in_round(loaded, std::max(min_round_seconds, invocation.call.seconds / 10));
  std::vector<std::pair<const targets::GroupTime*, int64_t>> groups;
  for (const auto* group = static_cast<const targets::GroupTime*>(loaded.symbol("sg_group_times"));
       group->stages != nullptr; ++group) {
    if (*group->nanoseconds > 0) groups.emplace_back(group, *group->nanoseconds);
  }
  const double whole = time_round(loaded, calls);
  const char* heading = "groups";
  for (const auto& [group, before] : groups) {
    const double seconds = static_cast<double>(*group->nanoseconds - before) * 1e-9;
    fmt::print("  {:<8} {:<10} {:3.0f}%  line {}: {} ({})\n", std::exchange(heading, ""),
               duration_text(seconds / static_cast<double>(calls)), 100 * seconds / whole,
               group->line, group->stages, group->variant);
  }
}

}  // namespace

void bench(const Invocation& invocation, std::string_view source) {
  run(invocation, source, [&](const te::Kernel& kernel, Inputs& inputs, const LoadedCall& loaded) {
    measure_and_print(invocation.call, kernel, inputs, loaded);
    if (loaded.context().is_cpu()) print_groups(invocation, source, kernel, inputs);
  });
}

}  // namespace stridegen::driver::cli
