// Vectors and threads for code that is compiled for this very machine.
#pragma once

#include <algorithm>
#include <cstdint>

// Declared here because clang-tidy cannot read GCC's <omp.h>, and Debian allows only one Clang's.
extern "C" {
int omp_get_max_threads();
int omp_get_num_threads();
int omp_get_thread_num();
}

namespace stridegen::bench {

#if defined(__AVX512F__)
inline constexpr int64_t lanes = 16;
#elif defined(__AVX__)
inline constexpr int64_t lanes = 8;
#else
inline constexpr int64_t lanes = 4;
#endif

using Vector = float __attribute__((vector_size(lanes * sizeof(float)), aligned(4), may_alias));

// Calls body(begin, end) once on each thread, with cuts at multiples of `grain`. Work that touches
// few `elements` stays on this thread, where it is done sooner.
template <typename Body>
void share_out(int64_t count, int64_t grain, int64_t elements, const Body& body) {
  if (elements < (1 << 16) || omp_get_max_threads() == 1) {
    body(0, count);
    return;
  }
#pragma omp parallel
  {
    const int64_t grains = (count + grain - 1) / grain;
    const auto cut = [&](int64_t thread) {
      return std::min(count, grains * thread / omp_get_num_threads() * grain);
    };
    body(cut(omp_get_thread_num()), cut(omp_get_thread_num() + 1));
  }
}

}  // namespace stridegen::bench
