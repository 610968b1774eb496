#include "tir/instruction_selection.h"

#include <tuple>

namespace stridegen::tir {
namespace {

bool matches(const Instruction& instruction, const Expr& node) {
  if (instruction.op != node.op() || instruction.result != node.scalar()) return false;
  const Expr& right = node->operands.back();
  switch (node.op()) {
    case Op::lookup: return instruction.terms == node[0].lanes();
    case Op::dot_product:
    case Op::sum_abs_diff:
    case Op::matrix_product: {
      // In a matrix product, each run of terms serves two sums.
      const int uses = node.op() == Op::matrix_product ? 2 : 1;
      return instruction.left == node[1].scalar() && instruction.right == right.scalar() &&
             instruction.terms * node.lanes() == uses * right.lanes();
    }
    default: return instruction.left == node[0].scalar() && instruction.right == right.scalar();
  }
}

}  // namespace

const Instruction* instruction_for(const Expr& node, const Capabilities& capabilities) {
  if (node.lanes() == 1) return nullptr;
  const auto merit = [&](const Instruction& each) {
    const bool is_filled = each.lanes <= node.lanes();
    return std::tuple(each.max_product == 0, is_filled, is_filled ? each.lanes : -each.lanes,
                      -each.cost);
  };
  const Instruction* best = nullptr;
  for (const Instruction& each : capabilities.instructions) {
    if (matches(each, node) && (best == nullptr || merit(*best) < merit(each))) best = &each;
  }
  return best;
}

const Instruction* instruction_for_table(Scalar element, int entries,
                                         const Capabilities& capabilities) {
  const Instruction* best = nullptr;
  int best_cost = 0;
  for (const Instruction& each : capabilities.instructions) {
    if (each.op != Op::lookup || bytes(element) > 4 || bytes(element) < bytes(each.result))
      continue;
    const int parts = bytes(element) / bytes(each.result);
    const int pieces = (entries * parts + each.terms - 1) / each.terms;
    // A gather takes about as long for two lanes as a lookup does for one piece.
    const int max_pieces = std::max(4, each.lanes / 2);
    if (parts > 1 ? each.result != Scalar::u8 || pieces > 1 : pieces > max_pieces) continue;
    // For a vector that fills the widest register. Each further piece also needs a blend.
    const int cost = (pieces * (each.cost + 1) - 1 + (parts > 1 ? 2 : 0)) *
                     (capabilities.lanes_of(each.result) / each.lanes);
    if (best != nullptr && cost >= best_cost) continue;
    best = &each;
    best_cost = cost;
  }
  return best;
}

}  // namespace stridegen::tir
