// Coordinate descent over a kernel's groups of stages. It first tries the cost model's best
// candidates for each group, and then doubles and halves the split factors of the fastest one.
// Every trial is compiled from the very text that would be printed.
#include "driver/cli/tune.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <memory>
#include <regex>
#include <set>

#include "driver/cli/run.h"
#include "driver/cli/timing.h"
#include "driver/failure.h"
#include "driver/report.h"

namespace stridegen::driver::cli {
namespace {

// A smaller gain could be noise.
constexpr double min_gain = 1.03;
constexpr double min_round_seconds = 0.002;

// A schedule for each group, as source text. An empty one leaves its group automatic.
using Choice = std::vector<std::string>;

// The schedules that differ from this one in a single split factor, or in their stores.
std::vector<std::string> neighbours_of(const std::string& schedule) {
  static const std::regex factor(R"(, (\d+)\))");
  std::vector<std::string> all;
  for (std::sregex_iterator each(schedule.begin(), schedule.end(), factor), end; each != end;
       ++each) {
    const int64_t value = std::stoll(each->str(1));
    for (const int64_t other : {2 * value, value / 2}) {
      if (other > 0)
        all.push_back(std::string(schedule).replace(each->position(1), each->length(1),
                                                    std::to_string(other)));
    }
  }
  all.push_back(std::string(schedule).insert(schedule.size() - 1, ".stream()"));
  return all;
}

// The best time of one call of each. They take turns, so that both meet the same disturbances.
std::pair<double, double> race(const LoadedCall& first, const LoadedCall& second, int rounds) {
  const int64_t calls = calls_in_round(first, min_round_seconds);
  std::pair<double, double> best = {INFINITY, INFINITY};
  for (int round = 0; round < rounds; ++round) {
    best.first = std::min(best.first, time_round(first, calls) / static_cast<double>(calls));
    best.second = std::min(best.second, time_round(second, calls) / static_cast<double>(calls));
    constexpr double hopeless = 2;
    if (round > 0 && best.second > hopeless * best.first) break;
  }
  return best;
}

class Tuner {
 public:
  Tuner(const Invocation& invocation, std::string_view source, const te::Kernel& kernel,
        Inputs& inputs, const LoadedCall& automatic)
      : invocation_(invocation),
        source_(source),
        kernel_(kernel),
        inputs_(inputs),
        automatic_(automatic) {
    invocation_.options.only_kernel = kernel.name;
    space_ = search_space(source, invocation_.options, inputs.symbols.values());
    best_.resize(space_.groups.size());
    fastest_named_.resize(best_.size(), {INFINITY, ""});
    for (size_t at = 0; at < kernel.params.size(); ++at) {
      if (kernel.params[at].tensor && kernel.params[at].tensor->is_written())
        expected_.emplace_back(at, automatic.download(at));
    }
  }

  void run() {
    size_t longest = 0;
    for (const auto& group : space_.groups) longest = std::max(longest, group.schedules.size());
    for (size_t rank = 0; rank < longest; ++rank) {
      for (size_t group = 0; group < best_.size(); ++group) {
        if (rank < space_.groups[group].schedules.size())
          attempt(group, space_.groups[group].schedules[rank]);
      }
    }
    for (size_t before = 0; before != tried_.size();) {
      before = tried_.size();
      for (size_t group = 0; group < best_.size(); ++group) {
        const std::string start =
            best_[group].empty() ? fastest_named_[group].second : best_[group];
        for (const std::string& each : start.empty() ? Choice() : neighbours_of(start))
          attempt(group, each);
      }
    }
    if (errors_go_to_terminal()) fmt::print(stderr, "\r\x1b[K");
    print_result();
  }

 private:
  [[nodiscard]] double elapsed() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

  [[nodiscard]] std::string text_of(const Choice& choice) const {
    const std::string directives = space_.common_directives + fmt::to_string(fmt::join(choice, ""));
    return fmt::format("schedule {} on cpu {{\n{}}}\n", kernel_.name,
                       std::regex_replace(directives, std::regex("(.+)"), "  $1"));
  }

  [[nodiscard]] std::string source_with(const Choice& choice) const {
    return fmt::format("{}\n{}", source_, text_of(choice));
  }

  // A schedule must not refuse calls that the automatic one takes.
  [[nodiscard]] bool still_runs_in_place(const Choice& choice) const {
    return std::ranges::includes(in_place_pairs(source_with(choice), invocation_.options),
                                 in_place_pairs_);
  }

  // Null if the compiler or the kernel refuses the schedule, as when a factor has grown too large.
  std::unique_ptr<LoadedCall> call_once(const Choice& choice) try {
    auto loaded = std::make_unique<LoadedCall>(invocation_, source_with(choice), kernel_, inputs_);
    loaded->call();
    return loaded;
  } catch (const CompileError&) {
    return nullptr;
  } catch (const sg::Error&) {
    return nullptr;
  }

  void attempt(size_t group, const std::string& schedule) {
    Choice choice = best_;
    choice[group] = schedule;
    if (elapsed() >= invocation_.call.seconds || !tried_.insert(choice).second) return;
    if (errors_go_to_terminal()) {
      fmt::print(stderr, "\r\x1b[Ktuning {:.50}: trial {}, {:.0f} of {:.0f} s",
                 space_.groups[group].stages, tried_.size(), elapsed(), invocation_.call.seconds);
    }
    std::unique_ptr<LoadedCall> trial = call_once(choice);
    if (!trial) return;
    if (!std::ranges::all_of(expected_, [&](const auto& output) {
          return nearly_equal(trial->download(output.first), output.second);
        })) {
      ++differing_;
      return;
    }
    ++timed_;
    constexpr int rounds = 5;
    const auto [so_far, own] = race(leader_ ? *leader_ : automatic_, *trial, rounds);
    fastest_named_[group] = std::min(fastest_named_[group], {own / so_far, schedule});
    if (own * min_gain > so_far || !still_runs_in_place(choice)) return;
    fmt::print(stderr, "{}trial {}, for {}: {}, from {}\n",
               errors_go_to_terminal() ? "\r\x1b[K" : "", tried_.size(),
               space_.groups[group].stages, duration_text(own), duration_text(so_far));
    best_ = choice;
    leader_ = std::move(trial);
  }

  // The winner of many trials may have been lucky, so it must beat the automatic schedule afresh.
  void print_result() const {
    constexpr int rounds = 20;
    fmt::print("# {} {}, on {} thread{}: {} schedules timed in {:.0f} s.\n", kernel_.name,
               inputs_.symbols.to_text(), automatic_.context().get()->threads,
               automatic_.context().get()->threads == 1 ? "" : "s", timed_, elapsed());
    if (differing_ > 0)
      fmt::print("# {} more were dropped, since their results differed from the automatic one's.\n",
                 differing_);
    const auto [automatic, tuned] = race(automatic_, leader_ ? *leader_ : automatic_, rounds);
    if (!leader_ || tuned * min_gain > automatic) {
      fmt::print("# {}, so keep the automatic one. It takes {}.\n",
                 best_.empty()
                     ? "No schedule can name these loops (see \"stays automatic\" in `explain`)"
                 : timed_ == 0 ? "There was no time to search"
                               : "None was clearly faster",
                 duration_text(automatic));
      return;
    }
    fmt::print(
        "# This one takes {}, and the automatic one {}. Other sizes and views may be slower.\n{}",
        duration_text(tuned), duration_text(automatic), text_of(best_));
  }

  Invocation invocation_;
  std::string_view source_;
  // Under the automatic schedule.
  std::vector<std::pair<size_t, size_t>> in_place_pairs_ =
      in_place_pairs(source_, invocation_.options);
  const te::Kernel& kernel_;
  Inputs& inputs_;
  const LoadedCall& automatic_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  SearchSpace space_;
  std::vector<std::pair<size_t, HostArray>> expected_;  // by parameter, after the first call
  Choice best_;
  std::unique_ptr<LoadedCall> leader_;  // runs `best_`; null while that is automatic
  // For each group: the least time relative to the leader's, and the schedule that took it.
  std::vector<std::pair<double, std::string>> fastest_named_;
  std::set<Choice> tried_;
  int timed_ = 0;
  int differing_ = 0;
};

}  // namespace

void tune(const Invocation& invocation, std::string_view source) {
  if (invocation.options.device != tir::Device::cpu) wrong_usage("tune needs --target cpu");
  run(invocation, source, [&](const te::Kernel& kernel, Inputs& inputs, const LoadedCall& loaded) {
    if (!kernel.on_cpu.empty()) {
      fail(kernel.on_cpu[0].span, "{} has a cpu schedule already; remove it to tune another",
           kernel.name);
    }
    Tuner(invocation, source, kernel, inputs, loaded).run();
  });
}

}  // namespace stridegen::driver::cli
