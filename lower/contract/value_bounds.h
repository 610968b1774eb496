// The range of what the index algebra cannot see into: bit operations, reductions, tables, `let`
// tensors and floats. Each such value becomes `clamp(value, low, high)`, or its definition. That
// changes no value, and gives the prover bounds to work with.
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
