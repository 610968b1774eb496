#pragma once

#include <cstdint>
#include <memory>

#include "runtime/fork.h"
#include "stridegen/abi.h"

namespace stridegen::runtime {

// The default number of threads.
int usable_cores();

// Runs parallel loops on the calling thread and on helpers, which start with the first loop. The
// caller never waits for a helper to wake up: it only waits for those that took work.
class ThreadPool {
 public:
  static constexpr int kMaxThreads = 1024;

  ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  // Cannot fail: the caller does all the work where helpers cannot start, or are busy with another
  // loop, whether that encloses this one or belongs to another thread.
  void parallel_for(int threads, int64_t count, sg_task task, void* closure) noexcept;

 private:
  class Team;
  std::unique_ptr<Team> team_;
  Claim team_claim_;
};

}  // namespace stridegen::runtime
