#include "bench/harness/race.h"

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <thread>

namespace stridegen::bench {
namespace {

constexpr double min_sample_seconds = 50e-6;  // against the clock's own cost
constexpr double turn_seconds = 4e-3;
// A turn's first call wakes threads and meets the cache as the last contestant left it, so a
// second follows, unless calls are too long for that to matter.
constexpr double long_call_seconds = 15e-3;
// A peer this many times slower than the best cannot decide the ratio, and skips extra rounds.
constexpr double hopeless_factor = 3;

double now_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

int running_thread_count() {
  int count = 0;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string stat;
    std::getline(std::ifstream(task.path() / "stat"), stat);
    if (stat.find(") R ") != std::string::npos) ++count;
  }
  return count;
}

// Thread pools spin for a while after their work, and would take cores from the next contestant.
void wait_for_other_threads_to_sleep() {
  const double deadline = now_seconds() + 1;
  while (running_thread_count() > 1 && now_seconds() < deadline) std::this_thread::yield();
}

void take_turn(Contestant& contestant) {
  wait_for_other_threads_to_sleep();
  const double start = now_seconds();
  for (int samples = 1;; ++samples) {
    const auto repeats = 1 + static_cast<int64_t>(min_sample_seconds / contestant.seconds);
    contestant.seconds =
        std::min(contestant.seconds, seconds_for(contestant.call, repeats) / repeats);
    const bool is_warm = samples > 1 || contestant.seconds > long_call_seconds;
    if (is_warm && now_seconds() - start > turn_seconds) return;
  }
}

double best_peer_seconds(const std::vector<Contestant>& contestants) {
  double best = std::numeric_limits<double>::infinity();
  for (const Contestant& contestant : contestants) {
    if (contestant.is_peer) best = std::min(best, contestant.seconds);
  }
  return best;
}

}  // namespace

double seconds_for(const Call& call, int64_t repeats) {
  const double start = now_seconds();
  for (int64_t i = 0; i < repeats; ++i) call();
  return now_seconds() - start;
}

void race(const Job& job, std::vector<Contestant>& contestants) {
  if (contestants.empty()) return;
  const double deadline = now_seconds() + job.seconds;
  for (int round = 0; round < job.min_rounds || now_seconds() < deadline; ++round) {
    const double hopeless_seconds = hopeless_factor * best_peer_seconds(contestants);
    for (Contestant& contestant : contestants) {
      const bool is_hopeless = contestant.is_peer && contestant.seconds > hopeless_seconds;
      if (round < job.min_rounds || !is_hopeless) take_turn(contestant);
    }
  }
}

}  // namespace stridegen::bench
