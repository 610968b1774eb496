#include "runtime/device_gate.h"

#include <algorithm>

namespace stridegen::runtime {

void DeviceGate::refuse_child() {
  fail(SG_ERR_DRIVER, "the context was opened before this process was forked, and a device works ",
       "only in the process that opened it");
}

void DeviceGate::note_launch() {
  const os::ThreadId thread = os::current_thread();
  if (std::ranges::count(with_work_, thread) > 0) return;
  // So that noting a failure needs no memory.
  to_warn_.reserve(to_warn_.size() + with_work_.size() + 1);
  with_work_.push_back(thread);
}

void DeviceGate::note_driver_failure() {
  std::erase(with_work_, os::current_thread());
  to_warn_.insert(to_warn_.end(), with_work_.begin(), with_work_.end());
  with_work_.clear();
}

void DeviceGate::check_for_lost_work() {
  if (std::erase(to_warn_, os::current_thread()) == 0) return;
  fail(SG_ERR_DRIVER, "the driver reported an error to another thread, and this thread's earlier ",
       "calls may not have run");
}

}  // namespace stridegen::runtime
