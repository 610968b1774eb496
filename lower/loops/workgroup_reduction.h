#pragma once

#include <functional>

#include "lower/schedule/loop_nest.h"

namespace stridegen::lower {

// A tree reduction in shared memory, over the threads that are bound to the reduction's loops. Each
// thread contributes `own`, and one thread for each output element runs `finish` on the result.
// For 64 threads t:
//
//   partial[t] = own;  barrier
//   if t < 8 { partial[t] = partial[t] + partial[t + 8] + ... + partial[t + 56] }  barrier
//   if t < 1 { finish(partial[0] + ... + partial[7]) }
//
// `name` is the stage's, and `loops` are all of its loops.
[[nodiscard]] Stmt reduce_across_threads(const std::string& name, Reducer reducer, const Expr& own,
                                         const std::vector<Loop>& loops,
                                         const std::function<Stmt(const Expr&)>& finish);

}  // namespace stridegen::lower
