// Rewrites vector loads as contiguous ones and shuffles, for the `group_accesses` pass.
#pragma once

#include <vector>

#include "lower/stage.h"

namespace stridegen::lower {

// An index as a constant plus the rest, so that neighbouring accesses have the same `base`.
struct Displaced {
  Expr base;
  int64_t offset = 0;
};
Displaced split_displacement(const Expr& index);

// Rewrites the loads of statements that run one after another, with no branch among them. What one
// of them reads, the others may read too.
[[nodiscard]] Stmts group_loads(const Stmts& stmts, const Capabilities& capabilities);

}  // namespace stridegen::lower
