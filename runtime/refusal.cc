#include "runtime/refusal.h"

#include <array>
#include <string_view>

#include "runtime/failure.h"

namespace stridegen::runtime {

std::string feature_names(uint32_t features) {
  static constexpr std::array<std::string_view, 10> kNames = {"int64",
                                                              "float64",
                                                              "storage_8bit",
                                                              "storage_16bit",
                                                              "images",
                                                              "image_3d_writes",
                                                              "extended_image_formats",
                                                              "float32_specials",
                                                              "float64_specials",
                                                              "integer_dot_product"};
  std::string names;
  for (size_t bit = 0; bit < 32; ++bit) {
    if ((features >> bit & 1U) == 0) continue;
    if (!names.empty()) names += ", ";
    names += bit < kNames.size() ? text(kNames[bit]) : text("number ", bit);
  }
  return names;
}

void Refusal::check() const {
  switch (cause_) {
    case Cause::kNone: return;
    case Cause::kFeatures: {
      const auto missing = static_cast<uint32_t>(needed_);
      const uint32_t specials =
          missing & (SG_FEATURE_FLOAT32_SPECIALS | SG_FEATURE_FLOAT64_SPECIALS);
      const std::string advice =
          text("; compiling with --relaxed-floats does without ", feature_names(specials));
      fail(SG_ERR_LIMIT, "the device lacks the feature ", feature_names(missing),
           specials != 0 ? advice : "");
    }
    case Cause::kLoopIterations:
      fail(SG_ERR_LIMIT, "one invocation may run ", needed_,
           " loop iterations, but the driver ends loops after ", limit_);
    case Cause::kSize:
      fail(SG_ERR_LIMIT, "a shader needs ", needed_, " ", what_, ", but the device allows ",
           limit_);
  }
}

}  // namespace stridegen::runtime
