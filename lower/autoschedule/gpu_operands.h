// The operands of a product that a workgroup computes from panels in shared memory.
#pragma once

#include "lower/autoschedule/gpu_loops.h"

namespace stridegen::lower {

// The outermost operation on two values through which alone the term depends on `loops`, and that
// `suits`. It may be any operation: a product, or a difference that is then squared.
Expr find_operation(const Expr& term, const Exprs& loops,
                    const std::function<bool(const Expr&)>& suits);

// Lets adjacent threads load along the axis or the terms, whichever is dense under these facts.
void choose_direction(ProductOperand& operand, const Ranges& terms, const RuleContext& context,
                      const Facts& facts);
// The same, with vector accesses if some call allows them. Returns the condition for that.
Expr choose_vectors(ProductOperand& operand, const Ranges& terms, const Ranges& loops,
                    const RuleContext& context, const Facts& facts);

// A sum of products of 8-bit integers as one of dot products of 32-bit words, and the calls that
// allow it.
struct InWords {
  Stage stage;
  Expr condition;
};
std::optional<InWords> with_dot_products(const Stage& stage, const RuleContext& context);

}  // namespace stridegen::lower
