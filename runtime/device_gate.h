// Lets threads use a context's device one at a time, and keeps a forked child away from it.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/failure.h"
#include "runtime/fork.h"

namespace stridegen::runtime {

class DeviceGate {
 public:
  // Whether the device was opened by an ancestor of this process. Then neither the driver nor this
  // gate's mutex may be touched, not even to free something.
  [[nodiscard]] bool is_inherited() const { return generation_ != process_generation(); }

  // Waits for the device and runs `action`. Fails with SG_ERR_DRIVER in a forked child.
  template <class Action>
  void pass(const Action& action) {
    if (is_inherited()) refuse_child();
    const os::Lock lock(mutex_);
    try {
      action();
    } catch (const Failure& failure) {
      if (failure.status() == SG_ERR_DRIVER) note_driver_failure();
      throw;
    }
  }

  // The same for what cannot fail. In a forked child it does nothing.
  template <class Action>
  void pass_quietly(const Action& action) const noexcept {
    if (is_inherited()) return;
    const os::Lock lock(mutex_);
    action();
  }

  // A driver reports a failure of enqueued work once, to whichever thread comes next. So the gate
  // tracks which threads have work in flight, and tells each of them. Call these inside `pass`.
  void note_launch();
  void note_all_finished() { with_work_.clear(); }
  // Fails if another thread was told of a failure that may have hit this thread's work.
  void check_for_lost_work();

 private:
  [[noreturn]] static void refuse_child();
  void note_driver_failure();

  uint32_t generation_ = process_generation();
  mutable os::Mutex mutex_;
  std::vector<os::ThreadId> with_work_;
  std::vector<os::ThreadId> to_warn_;
};

}  // namespace stridegen::runtime
