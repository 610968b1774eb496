// The limits that docs/limits.md states. A program that exceeds one gets an error at once.
#pragma once

#include <cstdint>

namespace stridegen::limits {

inline constexpr int64_t file_bytes = 4 << 20;
inline constexpr int nesting = 2000;
inline constexpr int rank = 12;
inline constexpr int parameters = 64;
inline constexpr int64_t expansion = 500'000;  // expression nodes in a kernel, after `def`s
inline constexpr int stages = 4096;            // in a kernel, after calls
inline constexpr int64_t unrolling = 1024;     // copies of a loop body
inline constexpr int64_t vector_lanes = 256;
inline constexpr int64_t split_factor = 1 << 30;
inline constexpr int64_t align_bytes = 1 << 21;
inline constexpr int64_t table_elements = 1 << 16;
inline constexpr int files = 256;       // a source and all that it imports
inline constexpr int instances = 1024;  // of all templates
inline constexpr int instance_depth = 64;
inline constexpr int errors = 20;

}  // namespace stridegen::limits
