// Part of <stridegen/array.h>: std::recursive_mutex, for the C++ libraries that lack it too.
#ifndef STRIDEGEN_DETAIL_RECURSIVE_MUTEX_H_
#define STRIDEGEN_DETAIL_RECURSIVE_MUTEX_H_

#include <mutex>

#if defined(__GLIBCXX__) && !defined(_GLIBCXX_HAS_GTHREADS)
#include <ext/concurrence.h>
#endif

namespace sg::detail {

#if defined(__wasi__) && !defined(_REENTRANT)  // There is one thread.
struct RecursiveMutex {};
struct [[maybe_unused]] Lock {
  Lock() = default;
  explicit Lock(RecursiveMutex& /*mutex*/) {}
};
#elif defined(__GLIBCXX__) && !defined(_GLIBCXX_HAS_GTHREADS)  // MinGW before GCC 13
using RecursiveMutex = __gnu_cxx::__recursive_mutex;
using Lock = std::unique_lock<RecursiveMutex>;
#else
using RecursiveMutex = std::recursive_mutex;
using Lock = std::unique_lock<RecursiveMutex>;
#endif

}  // namespace sg::detail

#endif  // STRIDEGEN_DETAIL_RECURSIVE_MUTEX_H_
