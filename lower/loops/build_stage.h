// Generates the statements of one stage from its scheduled loop nest.
#pragma once

#include <functional>

#include "lower/schedule/loop_nest.h"

namespace stridegen::lower {

// An insertion point in a nest, inside its first `depth` loops.
struct Site {
  const LoopNest& nest;
  size_t depth = 0;
  Facts facts;
  Ranges inner;  // the loops further in, clipped to the guards
};

// Lets the caller put more work at the start of each loop's body, and before the first loop.
using SiteHook = std::function<Stmt(const Site& site, const Stmt& body)>;

// A reduction is accumulated in private buffers, so each output element is stored once, after the
// last read of the inputs. That is what lets a kernel run in place. The guards of a split become
// the predicates of loads and stores.
//
//   [i < m] Y[i] = sum[j < n](X[i, j])     with Y.split(j, jo, ji, 8).vectorize(ji)
//   ->  for i < m {
//         local Y_accumulator: f32[8]
//         vectorized ji < 8 { Y_accumulator[ji] = 0 }
//         for jo < ceil(n / 8) {
//           vectorized ji < 8 { Y_accumulator[ji] += X[i, 8 * jo + ji] if in range }
//         }
//         Y[i] = sum_of_lanes(Y_accumulator, 8)
//       }
Stmt build_stage(const Stage& stage, const Facts& facts, const Capabilities& capabilities,
                 const SiteHook& hook = nullptr);

// Memory for one thread: on its stack if the size is small and constant, and otherwise scratch
// memory, which is obtained only in calls that meet `is_used`.
Buffer make_private_buffer(const std::string& name, Scalar element, const Exprs& shape,
                           const Capabilities& capabilities, Span span,
                           const Expr& is_used = make_bool(true));

// The result of applying a stage's `pack` directives (pack.cc). `value` is the innermost expression
// with the packed operands read from tiles, and each fill is the copy that writes one tile.
struct Packing {
  struct Fill {
    size_t depth = 0;  // how many loops surround it
    std::function<Stmt(const Facts&)> build;
  };
  Expr value;
  std::vector<Fill> fills;
  std::vector<Buffer> padded_tiles;  // safe to read past the operand's edge
};
Packing apply_packs(const Stage& stage, const LoopNest& nest, const Expr& value, const Facts& facts,
                    const Capabilities& capabilities);

}  // namespace stridegen::lower
