// What the files of the `vectorize` pass share.
#pragma once

#include "lower/stage.h"

namespace stridegen::lower {

// A perfect nest of vectorized loops, of which there may be none, and the statements inside.
struct VectorLoops {
  Ranges loops;
  Stmts body;
};
VectorLoops vector_loops_at(Stmt stmt);

// The reducer with which `step` combines the accumulator and a term, which is then step[1].
std::optional<Reducer> reducer_of(const Expr& step, const Expr& accumulator);

// One vector store, or one for each iteration of a loop that is better unrolled.
[[nodiscard]] Stmt vectorize_store(const Store& store, Ranges loops);

// Loads vectors along a transposed loop, transposes them, and stores vectors along the vectorized
// loop inside it (vectorize_transposed.cc).
[[nodiscard]] Stmt vectorize_transposed(const For& outer);

}  // namespace stridegen::lower
