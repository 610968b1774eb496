// Value range analysis for what the index algebra treats as unknown: bit operations, reductions,
// tables, `let` tensors and floats. Each such value is replaced by its definition, or wrapped in a
// clamp to its range. That changes no value, and gives the prover bounds to work with.
//
//   index(i & 6)  ->  clamp(index(i & 6), 0, 6)
#pragma once

#include "lower/contract/exact.h"
#include "lower/contract/in_range.h"

namespace stridegen::lower {

struct Bounded {
  Expr value;
  Facts facts;   // the site's, and the ranges of the reductions that were looked into
  Expr assumed;  // an entry condition under which the bounds hold
  bool is_approximate = false;  // float arithmetic gave a bound, which may be one rounding off
};

// `steps` are those that run before the site.
Bounded with_known_bounds(const Expr& index, const ProofSite& site, Lifter& lifter,
                          const std::vector<Step>& steps);

}  // namespace stridegen::lower
