// What keeps the runtime sound across fork. A child has only the thread that forked: whatever the
// other threads held stays held, and a driver's own threads are gone.
#pragma once

#include <atomic>
#include <cstdint>

#include "runtime/os/os.h"

namespace stridegen::runtime {

// 1 in the process that loaded the runtime, 2 in its forked children, and so on.
uint32_t process_generation();

// A mutex for a short update of `object`. Fork waits for all of these, so a child finds the mutex
// unlocked and the object whole. Objects share them, so while holding one do not lock another, and
// do not call a driver or the user's code.
os::Mutex& fork_safe_mutex(const void* object);

// A try-lock that is held for as long as a kernel runs. Nobody waits for a claim: a thread that
// cannot take it goes on without the resource.
class Claim {
 public:
  [[nodiscard]] bool try_take() { return try_take_from(kFree); }
  // Also takes a claim that was made before this process was forked.
  [[nodiscard]] bool try_take_over() {
    const uint32_t holder = holder_.load(std::memory_order_relaxed);
    return holder != process_generation() && try_take_from(holder);
  }
  void release() { holder_.store(kFree, std::memory_order_release); }

  // Whether it was taken before this process was forked.
  [[nodiscard]] bool is_inherited() const {
    const uint32_t holder = holder_.load(std::memory_order_relaxed);
    return holder != kFree && holder != process_generation();
  }

 private:
  static constexpr uint32_t kFree = 0;

  bool try_take_from(uint32_t holder) {
    return holder_.load(std::memory_order_relaxed) == holder &&
           holder_.compare_exchange_strong(holder, process_generation(), std::memory_order_acquire);
  }

  std::atomic<uint32_t> holder_ = kFree;  // The generation of the process that took it.
};

// Counts the users of one device API. A driver that was running at a fork would wait for ever in
// the child, for threads that it no longer has.
class DriverUsers {
 public:
  explicit constexpr DriverUsers(const char* api) : api_(api) {}

  // Comes before the first call into the driver. Fails with SG_ERR_DRIVER if the driver had users
  // when this process was forked.
  void add();
  void remove();

 private:
  const char* api_;
  int64_t count_ = 0;
  uint32_t generation_ = 0;  // Of the users.
};

}  // namespace stridegen::runtime
