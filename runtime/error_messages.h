// The message of each thread's last failure in a context.
#pragma once

#include <array>
#include <forward_list>

#include "runtime/os/os.h"
#include "stridegen/abi.h"

namespace stridegen::runtime {

// The context's `error` field holds the last message of all. Another thread may replace it before
// its own caller has read it, so each thread that fails also gets a copy of its own.
class ErrorMessages {
 public:
  void set(sg_context& head, const char* message) noexcept;
  // The calling thread's copy, or the `error` field where that is all there is.
  [[nodiscard]] const char* get(const sg_context& head) const noexcept;

 private:
  struct Copy {
    os::ThreadId thread;
    std::array<char, SG_ERROR_BYTES> text;
  };

  std::forward_list<Copy> copies_;
  const Copy* latest_ = nullptr;
};

}  // namespace stridegen::runtime
