#include "tir/hash.h"

// Inlined, so that the installed library needs no libxxhash.
#define XXH_INLINE_ALL
#include <xxhash.h>

namespace stridegen::tir {

Fingerprint hash_words(std::span<const uint64_t> words) {
  const XXH128_hash_t hash = XXH3_128bits(words.data(), words.size_bytes());
  return {hash.high64, hash.low64};
}

}  // namespace stridegen::tir
