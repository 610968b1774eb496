#pragma once

#include <cstdint>

#include "stridegen/array.h"

namespace stridegen::runtime_test {

inline constexpr int64_t kParentBytes = 32768;

// Copies between seeded random views of these two tensors and of host memory, often of the same
// one, and compares all of each parent with a plain loop's result. Both hold kParentBytes bytes.
void check_random_copies(const sg::Context& ctx, const DLTensor& first, const DLTensor& second,
                         int count);

}  // namespace stridegen::runtime_test
