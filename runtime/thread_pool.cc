// A fork-join thread pool with work stealing.
//
// A loop's iterations are divided into one contiguous share for each worker; the calling thread is
// worker 0. A worker claims chunks from its own share with an atomic counter, and then steals
// chunks from the others. Between loops the helper threads spin briefly, and then sleep on a futex.
//
// Two words synchronise a loop. `round_` is incremented to wake the helpers. `gate_` counts the
// helpers that have joined the loop, and closes when the caller runs out of work, so the caller
// never waits for a helper that has not yet woken.
#include "runtime/thread_pool.h"

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <chrono>
#include <new>
#include <vector>

#if defined(__x86_64__) || defined(_M_X64)
#include <emmintrin.h>
#endif

#include "runtime/host_memory.h"
#include "runtime/os/os.h"

namespace stridegen::runtime {
namespace {

// Long enough to bridge the gap between two kernels, where a sleep would cost a wake-up of about
// the same length.
constexpr std::chrono::microseconds kSpinTime{100};
constexpr uint64_t kChunksPerWorker = 8;

void relax_cpu() {
#if defined(__x86_64__) || defined(_M_X64)
  _mm_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// A word that threads wait on: first spinning, then asleep. It uses a futex, and not a condition
// variable, because that leaves no lock for a forked child to inherit.
struct alignas(kCacheLineBytes) Signal {
  std::atomic<uint32_t> word = 0;
  std::atomic<uint32_t> sleepers = 0;

  template <class Predicate>
  uint32_t await(const Predicate& ready) {
    const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
    for (uint32_t spins = 1;; ++spins) {
      const uint32_t seen = word.load(std::memory_order_acquire);
      if (ready(seen)) return seen;
      relax_cpu();
      if (spins % 256 != 0) continue;
      if (std::chrono::steady_clock::now() > deadline) break;
      os::yield();  // The thread that we wait for may need this very core.
    }
    ++sleepers;
    uint32_t seen = word.load();
    for (; !ready(seen); seen = word.load()) os::sleep_if_equal(word, seen);
    --sleepers;
    return seen;
  }

  // Follows a change of `word`.
  void wake() {
    if (sleepers.load() != 0) os::wake_all(word);
  }
};

}  // namespace

int usable_cores() {
  return static_cast<int>(std::clamp<int64_t>(os::available_cores(), 1, ThreadPool::kMaxThreads));
}

class ThreadPool::Team {
 public:
  explicit Team(int threads) : workers_(static_cast<size_t>(threads)) {
    for (; started_ < workers_.size(); ++started_) {
      Worker& worker = workers_[started_];
      worker.team = this;
      if (!worker.thread.start(help, &worker)) break;
    }
  }
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;

  ~Team() {
    if (generation_ != process_generation()) return;
    stopping_ = true;
    ++round_.word;
    round_.wake();
    for (size_t i = 1; i < started_; ++i) workers_[i].thread.join();
  }

  [[nodiscard]] bool serves(int threads) const {
    return workers_.size() == static_cast<size_t>(threads) && generation_ == process_generation();
  }

  void run(uint64_t count, sg_task task, void* closure) {
    task_ = task;
    closure_ = closure;
    shares_ = std::min<uint64_t>(started_, count);
    chunk_ = std::max<uint64_t>(count / (shares_ * kChunksPerWorker), 1);
    std::fegetenv(&float_mode_);
    uint64_t begin = 0;
    for (uint64_t i = 0; i < shares_; ++i) {
      workers_[i].next.store(begin, std::memory_order_relaxed);
      begin += count / shares_ + (i < count % shares_ ? 1 : 0);
      workers_[i].end = begin;
    }

    gate_.word.store(kOpen, std::memory_order_release);
    ++round_.word;
    round_.wake();
    work(0);
    if (gate_.word.fetch_sub(kOpen) != kOpen) gate_.await([](uint32_t gate) { return gate == 0; });
  }

 private:
  // The gate is this bit, plus the number of helpers that are inside the loop.
  static constexpr uint32_t kOpen = 1U << 31U;

  struct alignas(kCacheLineBytes) Worker {
    std::atomic<uint64_t> next = 0;  // What is left of this worker's share: [next, end).
    uint64_t end = 0;
    Team* team = nullptr;
    os::Thread thread;
  };

  static void help(void* argument) {
    const auto* worker = static_cast<Worker*>(argument);
    Team& team = *worker->team;
    const auto index = static_cast<uint64_t>(worker - team.workers_.data());
    for (uint32_t done = 0;;) {
      done = team.round_.await([done](uint32_t round) { return round != done; });
      if (team.stopping_) return;
      if (!team.enter()) continue;
      // Takes the caller's rounding and flush-to-zero modes, so results do not depend on the
      // thread.
      std::fesetenv(&team.float_mode_);
      if (index < team.shares_) team.work(index);
      if (--team.gate_.word == 0) team.gate_.wake();
    }
  }

  bool enter() {
    uint32_t gate = gate_.word.load();
    while (gate >= kOpen) {
      if (gate_.word.compare_exchange_weak(gate, gate + 1)) return true;
    }
    return false;
  }

  // A worker starts on its own share, which its cache may hold from the last call, then takes
  // chunks from the others.
  void work(uint64_t index) {
    for (uint64_t step = 0; step < shares_; ++step) {
      Worker& owner = workers_[(index + step) % shares_];
      while (owner.next.load(std::memory_order_relaxed) < owner.end) {
        const uint64_t begin = owner.next.fetch_add(chunk_, std::memory_order_relaxed);
        if (begin >= owner.end) break;
        task_(closure_, static_cast<int64_t>(begin),
              static_cast<int64_t>(std::min(begin + chunk_, owner.end)),
              static_cast<int64_t>(index));
      }
    }
  }

  Signal round_;
  Signal gate_;
  std::vector<Worker> workers_;  // The first is the caller.
  size_t started_ = 1;
  // Threads do not survive fork. A team of an earlier generation has no helpers.
  uint32_t generation_ = process_generation();
  std::atomic<bool> stopping_ = false;

  // The current loop. Written only while the gate is closed and empty.
  sg_task task_ = nullptr;
  void* closure_ = nullptr;
  uint64_t shares_ = 0;
  uint64_t chunk_ = 0;
  std::fenv_t float_mode_{};
};

ThreadPool::ThreadPool() = default;
ThreadPool::~ThreadPool() = default;

void ThreadPool::parallel_for(int threads, int64_t count, sg_task task, void* closure) noexcept {
  if (count <= 0) return;
  if (threads <= 1 || count == 1 || !team_claim_.try_take_over()) {
    task(closure, 0, count, 0);
    return;
  }
  threads = std::min(threads, kMaxThreads);
  if (!team_ || !team_->serves(threads)) {
    team_.reset();
    try {
      team_ = std::make_unique<Team>(threads);
    } catch (const std::bad_alloc&) {
      team_claim_.release();
      task(closure, 0, count, 0);
      return;
    }
  }
  team_->run(static_cast<uint64_t>(count), task, closure);
  team_claim_.release();
}

}  // namespace stridegen::runtime
