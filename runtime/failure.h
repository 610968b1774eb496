// Inside the runtime a failure is an exception. `guarded` turns it into a status at the C boundary.
#pragma once

#include <concepts>
#include <cstdint>
#include <exception>
#include <new>
#include <string>
#include <string_view>
#include <utility>

#include "stridegen/abi.h"

namespace stridegen::runtime {

class Failure : public std::exception {
 public:
  Failure(sg_status status, std::string message) : status_(status), message_(std::move(message)) {}
  [[nodiscard]] sg_status status() const { return status_; }
  [[nodiscard]] const char* what() const noexcept override { return message_.c_str(); }

 private:
  sg_status status_;
  std::string message_;
};

inline void append(std::string& to, std::string_view part) { to += part; }
inline void append(std::string& to, std::integral auto part) { to += std::to_string(part); }
// As the language spells it: f32.
void append(std::string& to, DLDataType part);

template <class... Parts>
std::string text(const Parts&... parts) {
  std::string joined;
  (append(joined, parts), ...);
  return joined;
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(sg_status status, const Parts&... parts) {
  throw Failure(status, text(parts...));
}

// Writes "who: message" into the context, if there is one.
sg_status report(sg_context* ctx, const char* who, sg_status status, const char* message) noexcept;

template <class Action>
sg_status guarded(sg_context* ctx, const char* who, const Action& action) noexcept {
  try {
    action();
    return SG_OK;
  } catch (const Failure& failure) {
    return report(ctx, who, failure.status(), failure.what());
  } catch (const std::bad_alloc&) {
    return report(ctx, who, SG_ERR_MEMORY, "the host is out of memory");
  } catch (const std::exception& error) {
    return report(ctx, who, SG_ERR_DRIVER, error.what());
  }
}

// Arithmetic on sizes, which fails with SG_ERR_LIMIT instead of wrapping.

inline int64_t checked_add(int64_t a, int64_t b) {
  if (b > 0 ? a > INT64_MAX - b : a < INT64_MIN - b) {
    fail(SG_ERR_LIMIT, "a size overflows 64 bits: ", a, " + ", b);
  }
  return a + b;
}

inline int64_t checked_mul(int64_t a, int64_t b) {
  const auto product = static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
  if (b == -1 ? a == INT64_MIN : b != 0 && product / b != a) {
    fail(SG_ERR_LIMIT, "a size overflows 64 bits: ", a, " * ", b);
  }
  return product;
}

inline int64_t checked_abs(int64_t a) { return a < 0 ? checked_mul(a, -1) : a; }

inline int64_t round_up(int64_t size, int64_t multiple) {
  return checked_add(size, multiple - 1) / multiple * multiple;
}

}  // namespace stridegen::runtime
