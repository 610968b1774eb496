#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "stridegen/abi.h"

namespace stridegen::runtime {

// The cores in this process's affinity mask, or fewer under a container's CPU quota.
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

  // Cannot fail: where helpers cannot start, and inside another loop, the caller does the work.
  void parallel_for(int threads, int64_t count, sg_task task, void* closure) noexcept;

 private:
  class Team;
  std::unique_ptr<Team> team_;
  std::atomic<bool> running_ = false;
};

}  // namespace stridegen::runtime
