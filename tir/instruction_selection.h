// Queries on a target's table of instructions.
#pragma once

#include "tir/expr.h"
#include "tir/target.h"

namespace stridegen::tir {

// The instruction that computes a vector operation on exactly its operands' types, or null. Of
// several widths it is the widest that the operation fills, and of several instructions the
// cheapest. One that can saturate is taken only where no other fits.
const Instruction* instruction_for(const Expr& node, const Capabilities& capabilities);

// The best instruction for lookups in a table of this size, or null if a gather would be as fast.
// It may take fewer entries, so that several are needed, or take the elements' bytes one by one.
const Instruction* instruction_for_table(Scalar element, int entries,
                                         const Capabilities& capabilities);

}  // namespace stridegen::tir
