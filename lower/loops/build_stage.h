// One stage as loops.
#pragma once

#include <functional>

#include "lower/loops/loop_nest.h"

namespace stridegen::lower {

// A point in a nest, inside its first `depth` loops.
struct Site {
  const LoopNest& nest;
  size_t depth = 0;
  Facts facts;
  Ranges inner;  // the loops further in, clipped to the guards
};

// Lets the caller put more work at the start of each loop's body, and before the first loop.
using SiteHook = std::function<Stmt(const Site& site, const Stmt& body)>;

// Each element is stored once, after its last read: a reduction's partial results stay in
// accumulators of their own. Guards become the predicates of loads and stores.
Stmt build_stage(const Stage& stage, const Facts& facts, const Capabilities& capabilities,
                 const SiteHook& hook = nullptr);

// Memory for one thread: on its stack if small and of constant size, else scratch, which only calls
// that meet `is_used` obtain.
Buffer make_private_buffer(const std::string& name, Scalar element, const Exprs& shape,
                           const Capabilities& capabilities, Span span,
                           const Expr& is_used = make_bool(true));

// What `pack` directives make of an expression of the nest's loops: it reads tiles, which the
// fills write.
struct Packing {
  struct Fill {
    size_t depth = 0;
    std::function<Stmt(const Facts&)> build;
  };
  Expr value;
  std::vector<Fill> fills;
  std::vector<Buffer> padded_tiles;
};
Packing apply_packs(const Stage& stage, const LoopNest& nest, const Expr& value,
                    const Capabilities& capabilities);

}  // namespace stridegen::lower
