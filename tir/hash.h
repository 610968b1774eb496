#pragma once

#include <cstdint>
#include <span>

namespace stridegen::tir {

// A 128-bit hash, wide enough that equal hashes can be taken for equal inputs.
struct Fingerprint {
  uint64_t high = 0;
  uint64_t low = 0;
  bool operator==(const Fingerprint&) const = default;
};

// XXH3, from the xxHash library.
Fingerprint hash_words(std::span<const uint64_t> words);

}  // namespace stridegen::tir
