#include "lower/workgroup/panels.h"

namespace stridegen::lower {
namespace {

// In a shader, a load whose predicate is false gives 0. So a convolution's zero padding needs no
// select, which would make the thread wait for its load.
Expr without_zero_padding(const Expr& node) {
  if (node.op() != Op::select || node[2] != make_int(0, node.type())) return node;
  const Expr& access = node[1].op() == Op::cast ? node[1][0] : node[1];
  if (access.op() != Op::load || !Facts().with(node[0]).proves(predicate_of(access))) return node;
  return cast(node.scalar(), load(access->buffer, indices_of(access), node[0]));
}

}  // namespace

Expr Panel::slot_of(const Expr& own) const {
  if (operand.in_thread == 1) return rank;
  const int threads = operand.tile / operand.in_thread;
  return (own / run_length * threads + rank) * run_length + own % run_length;
}

Expr Panel::position_of(const Expr& run, const Expr& element) const {
  const int runs = operand.tile / run_length;
  return tile_number * operand.tile +
         (is_interleaved ? element * runs + run : run * run_length + element);
}

Expr Panel::position_of(const Expr& own) const {
  if (operand.in_thread == 1) return position_of(rank / run_length, rank % run_length);
  return position_of(own / run_length * (operand.tile / operand.in_thread) + rank,
                     own % run_length);
}

// Each four adjacent threads form a square. NVIDIA serves a vec4 from shared memory in half the
// time if pairs of those threads want the same one.
std::pair<Expr, Expr> ranks_of(const Var& thread, int column_threads) {
  const int squares_across = column_threads / 2;
  const Expr square = thread / 4;
  return {square / squares_across * 2 + thread / 2 % 2, square % squares_across * 2 + thread % 2};
}

Buffer make_panel_memory(const std::string& name, const ProductOperand& operand, int depth) {
  // The padding spreads the stores of adjacent terms over the banks.
  return make_shared(name, operand.factor.scalar(), {depth, operand.tile + run_length});
}

// In each step, a thread copies one block: a run, for one term or for one vector of terms.
PanelCopy copy_panel(const Panel& panel, const Ranges& terms, const Expr& number,
                     const Substitution& fixed, const Range& thread) {
  const ProductOperand& operand = panel.operand;
  const int term_lanes = is_true(operand.runs_along_terms) ? operand.lanes : 1;
  const int own_lanes = operand.lanes / term_lanes;
  const int blocks_deep = panel.depth() / term_lanes;
  const int runs = operand.tile / run_length;
  const Var step = make_var("step");
  const Var term_lane = make_var("term");
  const Var element = make_var("element");
  const Expr block_number = step * thread.extent + thread.var;
  const Expr level =
      select(operand.runs_along_terms, block_number % blocks_deep, block_number / runs);
  const Expr run =
      select(operand.runs_along_terms, block_number / blocks_deep, block_number % runs);
  const Expr steps = ceil_div(blocks_deep * runs, thread.extent);
  const auto for_each_block = [&](const Stmt& body) {
    return unrolled(step, steps, branch(lt(block_number, blocks_deep * runs), body));
  };

  // These two count vectors where the lanes run along them.
  const Expr term = number * blocks_deep + level;
  const Expr own = panel.position_of(run, own_lanes > 1 ? 0 : element) / own_lanes;
  const auto values_at = [&](const Ranges& ranges, const Expr& wanted, int lanes, const Var& lane) {
    const Expr position = min(wanted, max(count_of(ranges) / lanes - 1, 0));
    return lanes > 1 && operand.lanes_cross_axes ? unflatten(ranges, position * lanes + lane)
                                                 : unflatten(ranges, position, lanes, lane);
  };
  Substitution values = fixed;
  values.merge(values_at(terms, term, term_lanes, term_lane));
  values.merge(values_at(operand.axes, own, own_lanes, element));

  Stmts fetches;
  Rewriter prefetch([&](const Expr& part, Rewriter& self) {
    if (part.op() != Op::load) return self.children(part);
    if (!contains_any(part, variables_of(terms))) return part;
    const Buffer next = make_registers(panel.memory->name + "_next", part.scalar(),
                                       {steps, term_lanes, run_length});
    const Stmt store = Store{next, {step, term_lane, element}, substitute(part, values)};
    const Stmt fetch =
        own_lanes > 1 ? unrolled(term_lane, 1, for_each_lane(element, own_lanes, store))
                      : unrolled(element, run_length, for_each_lane(term_lane, term_lanes, store));
    fetches.insert(fetches.end(), {Allocate{next}, for_each_block(fetch)});
    return load(next, {step, term_lane, element});
  });
  const Expr factor =
      substitute(prefetch(rewrite_up(operand.factor, without_zero_padding)), values);
  const Store store = {
      panel.memory, {level * term_lanes + term_lane, run * run_length + element}, factor};
  return {block(fetches), for_each_block(unrolled(term_lane, term_lanes,
                                                  for_each_lane(element, run_length, store)))};
}

Stmt for_each_panel(const Var& number, const Expr& count, const std::vector<PanelCopy>& copies,
                    const Stmt& multiply) {
  Stmts fetches;
  Stmts publications;
  for (const PanelCopy& copy : copies) {
    fetches.push_back(copy.fetch);
    publications.push_back(copy.publish);
  }
  // Each iteration multiplies the panel that the one before it copied, so there is one more. A
  // barrier comes before the first write of a panel, and one after the last read.
  const Stmt previous = branch(lt(0, number), substitute(multiply, {{number, number - 1}}));
  return loop(number, count + 1, LoopKind::serial,
              block({block(fetches), previous, Barrier{}, block(publications), Barrier{}}));
}

Stmt multiply_panels(const Panel& left, const Panel& right, const Buffer& sums, const Expr& count,
                     const Accumulation& add) {
  const Var term = make_var("term");
  const Var row = make_var("row");
  const Var column = make_var("column");
  Stmts stmts;
  const auto read = [&](const Panel& panel, const Var& own) {
    const int elements = panel.operand.in_thread;
    const Buffer values =
        make_registers(panel.memory->name + "_values", panel.memory->element, {elements});
    const Store store = {values, {own}, load(panel.memory, {term, panel.slot_of(own)})};
    stmts.insert(stmts.end(), {Allocate{values}, unrolled(own, elements, store)});
    return load(values, {own});
  };
  const Expr of_row = read(left, row);
  const Expr of_column = read(right, column);
  const Store store = {sums, {row, column}, add(load(sums, {row, column}), of_row, of_column)};
  stmts.push_back(unrolled(row, sums->shape[0], unrolled(column, sums->shape[1], store)));
  return loop(term, count, LoopKind::serial, block(stmts));
}

}  // namespace stridegen::lower
