// Finds the accesses of an innermost loop whose addresses advance by a fixed step, so that the
// emitter can apply strength reduction to them.
#pragma once

#include <vector>

#include "tir/stmt.h"

namespace stridegen::targets {

// The accesses at `start + step * counter + displacement` in one buffer, for some constant
// displacements. All three are in elements, and the first two do not change in the loop.
struct AddressStream {
  struct Member {
    tir::Buffer buffer;  // one with the stream's handle
    tir::Expr index;
    int64_t displacement = 0;
  };

  tir::Buffer buffer;
  tir::Expr start;
  tir::Expr step;
  // The same value as `start`, with its terms in the order of the loops that they vary with. LLVM
  // can then hoist the outer ones.
  tir::Expr hoistable_start;
  std::vector<Member> members;

  [[nodiscard]] tir::Expr step_bytes() const { return step * bytes(buffer->element); }
};

// Only for the accesses that every iteration makes. Empty if the loop has another one inside.
std::vector<AddressStream> address_streams_of(const tir::For& loop);

}  // namespace stridegen::targets
