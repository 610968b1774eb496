#include "runtime/error_messages.h"

#include <algorithm>
#include <cstring>
#include <new>

#include "runtime/fork.h"

namespace stridegen::runtime {

void ErrorMessages::set(sg_context& head, const char* message) noexcept {
  const os::Lock lock(fork_safe_mutex(this));
  const size_t length = strnlen(message, sizeof head.error - 1);
  std::memmove(head.error, message, length);
  head.error[length] = '\0';

  const os::ThreadId thread = os::current_thread();
  const auto found = std::ranges::find(copies_, thread, &Copy::thread);
  try {
    Copy& own = found != copies_.end() ? *found : copies_.emplace_front(Copy{thread, {}});
    std::memcpy(own.text.data(), head.error, length + 1);
    latest_ = &own;
  } catch (const std::bad_alloc&) {
    latest_ = nullptr;
  }
}

const char* ErrorMessages::get(const sg_context& head) const noexcept {
  const os::Lock lock(fork_safe_mutex(this));
  // Extern kernels, and objects that know only version 1 of the services, write the field
  // themselves. It is then newer than any copy.
  if (latest_ == nullptr ||
      std::strncmp(head.error, latest_->text.data(), sizeof head.error) != 0) {
    return head.error;
  }
  const auto own = std::ranges::find(copies_, os::current_thread(), &Copy::thread);
  return own != copies_.end() ? own->text.data() : head.error;
}

}  // namespace stridegen::runtime
