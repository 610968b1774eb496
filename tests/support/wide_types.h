// Which kernels no device could run without 64-bit types, judged from the source alone.
#pragma once

#include <cstdint>

#include "te/module.h"

namespace stridegen::test {

// SG_FEATURE_FLOAT64 for any f64. SG_FEATURE_INT64 for any u64, for a tensor of i64 that is an
// argument, an intermediate, a view or a table, for data that is cast to i64 outside a subscript,
// for a float that is cast to it, and for a reduction that gives one, as argmax does. Sizes and
// indices are i64 in the language, but do not count: small ones fit in 32 bits.
uint32_t wide_features(const te::Kernel& kernel);

}  // namespace stridegen::test
