// Partial unrolling of the loop over a register tile's terms. See passes.h.
#include <algorithm>

#include "lower/loops/passes.h"
#include "tir/arith/polynomial.h"
#include "tir/instruction_selection.h"

namespace stridegen::lower {
namespace {

// An unrolled iteration updates about this many registers. The loop's own two or three
// instructions are then a few percent of the rest.
constexpr int unrolled_updates = 48;
constexpr int max_factor = 4;
constexpr int min_tile_registers = 4;
// A load, with a broadcast or a change of type.
constexpr int64_t max_operand_cost = 5;

// Each unrolled copy of a load with another step would need a register for its address.
bool has_constant_step(const Expr& access, const Var& counter) {
  const Expr& index = access[0];
  const auto step = stride_along(index.op() == Op::ramp ? index[0] : as_scalar(index), counter);
  return is_true(predicate_of(access)) && !index->reads_memory && step && as_integer(*step);
}

// Other steps are long enough as they are, and their temporaries would be spilled.
bool accumulates_in_one_instruction(const Expr& value, const Capabilities& capabilities) {
  const auto is_operand = [](const Expr& each) { return cost_of(each) <= max_operand_cost; };
  if (!std::ranges::all_of(value->operands, is_operand)) return false;
  if (value.op() == Op::mul_add) return capabilities.has_fma;
  const Instruction* dot =
      value.op() == Op::dot_product ? instruction_for(value, capabilities) : nullptr;
  return dot != nullptr && dot->cost == 1;
}

// The registers that one step of an outer product updates; 0 for any other statement. Such a step
// has no masks or branches, and broadcasts an operand.
int tile_registers(const Stmt& body, const Var& counter, const Capabilities& capabilities) {
  int registers = 0;
  bool broadcasts = false;
  bool is_plain = true;
  for (const Stmt& stmt : statements_of(body)) {
    const auto* store = stmt.as<Store>();
    if (store == nullptr || store->buffer->scope != Scope::local || !is_true(store->predicate) ||
        !find_all(store->indices[0], Op::variable).empty())
      return 0;
    const Expr& value = store->value;
    if (!accumulates_in_one_instruction(value, capabilities)) return 0;
    registers += std::max(1, value.lanes() / capabilities.lanes_of(value.scalar()));
    walk(value, [&](const Expr& node) {
      broadcasts = broadcasts ||
                   (node.op() == Op::broadcast && node->reads_memory && contains(node, counter));
      is_plain = is_plain && node.op() != Op::if_else &&
                 (node.op() != Op::load || has_constant_step(node, counter));
      return is_plain;
    });
  }
  return is_plain && broadcasts ? registers : 0;
}

Stmt unrolled(const For& nest, int factor) {
  const Var group = make_var(nest.var->name + "_unrolled");
  const Expr groups = max(nest.end - nest.begin, 0) / factor;
  Stmts steps;
  for (int i = 0; i < factor; ++i)
    steps.push_back(substitute(nest.body, {{nest.var, nest.begin + group * factor + i}}));
  const Expr done = nest.begin + groups * factor;
  return block({loop(group, groups, LoopKind::serial, block(steps)),
                done == nest.end ? Stmt() : For{nest.var, done, nest.end, nest.kind, nest.body}});
}

}  // namespace

Stmt unroll_tile_loops(const Stmt& body, const Capabilities& capabilities) {
  // A core with 16-byte vectors has issue slots to spare beside them.
  if (capabilities.vector_bytes <= 16) return body;
  return rewrite_up(body, [&](const Stmt& stmt) {
    const auto* nest = stmt.as<For>();
    if (nest == nullptr || nest->kind != LoopKind::serial || nest->end->reads_memory) return stmt;
    const int registers = tile_registers(nest->body, nest->var, capabilities);
    if (registers < min_tile_registers || 2 * registers > unrolled_updates) return stmt;
    const int factor = max_factor * registers <= unrolled_updates ? max_factor : 2;
    const bool is_short = as_integer(nest->end - nest->begin).value_or(INT32_MAX) < 2 * factor;
    return is_short ? stmt : unrolled(*nest, factor);
  });
}

}  // namespace stridegen::lower
