// The exception for errors outside the source text.
#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

#include "driver/compile.h"

namespace stridegen::driver {

// An error in the input that has no source position: an unreadable file, a refused call.
class Failure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <class... Args>
[[noreturn]] void give_up(fmt::format_string<Args...> format, Args&&... args) {
  throw Failure(fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
[[noreturn]] void wrong_usage(fmt::format_string<Args...> format, Args&&... args) {
  throw UsageError(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace stridegen::driver
