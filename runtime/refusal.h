// Why a device cannot run a shader. It is a plain value and not an exception, since a kernel that
// has other shaders to take meets the same refusal in every call.
#pragma once

#include <cstdint>
#include <string>

namespace stridegen::runtime {

// "int64, float64" for SG_FEATURE_INT64 | SG_FEATURE_FLOAT64.
std::string feature_names(uint32_t features);

// Keeps the first requirement that is not met.
class Refusal {
 public:
  void require_features(uint32_t needed, uint32_t offered) {
    if ((needed & ~offered) != 0) note(Cause::kFeatures, needed & ~offered, 0, nullptr);
  }
  void require_loop_iterations(int64_t needed, int64_t limit) {
    if (needed > limit) note(Cause::kLoopIterations, needed, limit, nullptr);
  }
  // `what` is a literal that names the unit: "bytes of shared memory".
  void require(int64_t needed, int64_t limit, const char* what) {
    if (needed > limit) note(Cause::kSize, needed, limit, what);
  }

  explicit operator bool() const { return cause_ != Cause::kNone; }
  // Fails with SG_ERR_LIMIT, unless every requirement was met.
  void check() const;

 private:
  enum class Cause : uint8_t { kNone, kFeatures, kLoopIterations, kSize };

  void note(Cause cause, int64_t needed, int64_t limit, const char* what) {
    if (cause_ != Cause::kNone) return;
    cause_ = cause;
    needed_ = needed;
    limit_ = limit;
    what_ = what;
  }

  Cause cause_ = Cause::kNone;
  int64_t needed_ = 0;  // For kFeatures, the missing ones.
  int64_t limit_ = 0;
  const char* what_ = nullptr;
};

}  // namespace stridegen::runtime
