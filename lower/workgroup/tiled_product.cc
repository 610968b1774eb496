// A matrix product with tiles in shared memory and in registers. A workgroup walks along the terms
// one panel at a time. While it multiplies one panel from shared memory, its loads of the next one
// are already on their way into registers (software prefetching).
//
// Each factor is evaluated on its way from those registers into the tile. So the inner loop has
// only loads from shared memory and multiply-adds, for any subscripts, types and sizes. Past the
// edges, coordinates are clamped, so that loads need no branches. What they then read is never
// used.
#include "lower/workgroup/threads.h"

namespace stridegen::lower {
namespace {

using Operand = TiledProduct::Operand;

// A thread's results are in runs of this many along each axis, which it reads from shared memory
// with one access.
constexpr int run_length = vec4_lanes;

Stmt unrolled(const Var& var, const Expr& extent, const Stmt& body) {
  return loop(var, extent, LoopKind::unrolled, body);
}

// In a shader, a load whose predicate is false gives 0. So a convolution's zero padding needs no
// select, which would make the thread wait for its load.
Expr without_zero_padding(const Expr& node) {
  if (node.op() != Op::select || node[2] != make_int(0, node.type())) return node;
  const Expr& access = node[1].op() == Op::cast ? node[1][0] : node[1];
  if (access.op() != Op::load || !Facts().with(node[0]).proves(predicate_of(access))) return node;
  return cast(node.scalar(), load(access->buffer, indices_of(access), node[0]));
}

// One operand's part in a workgroup.
struct Side {
  const Operand& operand;
  Buffer tile;  // in shared memory, by term and then by run and element
  Var tile_number;
  Expr rank;  // of this thread along the operand's own axes

  // Which run of the tile is this thread's run of that number.
  [[nodiscard]] Expr run_in_tile(const Expr& run) const {
    return run * (operand.tile / operand.in_thread) + rank;
  }

  // The position along the operand's flattened axes of an element of a run. For vector accesses a
  // run's elements are adjacent. Otherwise those of adjacent runs are, so that threads coalesce.
  [[nodiscard]] Expr position_of(const Expr& run, const Expr& element) const {
    const int runs = operand.tile / run_length;
    return tile_number * operand.tile +
           (operand.lanes > 1 ? run * run_length + element : element * runs + run);
  }
};

class ProductBuilder {
 public:
  ProductBuilder(const TiledProduct& parameters, const Stage& stage)
      : parameters_(parameters),
        stage_(stage),
        reduction_(main_reduction(stage)),
        terms_(ranges_of(reduction_)),
        chunks_(known_positive(parameters.chunks)),
        batch_values_(unflatten(parameters.batch, layer_ / chunks_)) {}

  Stmt run() {
    // Each four adjacent threads form a square. NVIDIA serves a vec4 from shared memory in half the
    // time if pairs of those threads want the same one.
    const int squares_across = parameters_.right.tile / parameters_.right.in_thread / 2;
    const Expr square = thread_ / 4;
    const Side left =
        side_of(parameters_.left, "left", row_tile_, square / squares_across * 2 + thread_ / 2 % 2);
    const Side right = side_of(parameters_.right, "right", column_tile_,
                               square % squares_across * 2 + thread_ % 2);
    const Buffer sums = make_registers(stage_.name + "_accumulator", reduction_.scalar(),
                                       {left.operand.in_thread, right.operand.in_thread});
    const Var row = make_var("row");
    const Var column = make_var("column");
    const Stmt zero = Store{sums, {row, column}, identity(reduction_->reducer, sums->element)};

    const Var panel = make_var("panel");
    const Expr chunk_panels = known_positive(parameters_.chunk_terms / parameters_.depth);
    const Expr first_panel = chunk() * chunk_panels;
    const Expr panels =
        min(chunk_panels, ceil_div(count_of(terms_), parameters_.depth) - first_panel);
    const Copy left_copy = copy_of(left, first_panel + panel);
    const Copy right_copy = copy_of(right, first_panel + panel);
    // Each iteration multiplies the panel that the one before it copied.
    const Expr terms_left = count_of(terms_) - (first_panel + panel - 1) * parameters_.depth;
    const Stmt multiplication =
        branch(le(parameters_.depth, terms_left), multiply(left, right, sums, parameters_.depth),
               multiply(left, right, sums, count_of(terms_) % parameters_.depth));
    const Stmt step =
        block({left_copy.fetch, right_copy.fetch, branch(lt(0, panel), multiplication), Barrier{},
               left_copy.publish, right_copy.publish, Barrier{}});

    // The stores are in a loop, which keeps the shader small. They read a copy of the sums, so that
    // those stay in registers even if a driver does not unroll it.
    const Buffer results = make_registers(stage_.name + "_results", sums->element, sums->shape);
    const Stmt keep = Store{results, {row, column}, load(sums, {row, column})};
    const auto for_each_sum = [&](const Stmt& each) {
      return unrolled(row, sums->shape[0], unrolled(column, sums->shape[1], each));
    };
    Stmt body = block({Allocate{left.tile}, Allocate{right.tile}, Allocate{sums},
                       for_each_sum(zero), loop(panel, panels + 1, LoopKind::serial, step),
                       Allocate{results}, for_each_sum(keep),
                       branch(eq(chunks_, 1), store_sums(left, right, results, false),
                              store_sums(left, right, results, true))});
    body = loop(thread_, group_threads, LoopKind::thread_x, body);
    body = loop(column_tile_, tiles_of(right.operand), LoopKind::block_x, body);
    body = loop(row_tile_, tiles_of(left.operand), LoopKind::block_y, body);
    return loop(layer_, count_of(parameters_.batch) * chunks_, LoopKind::block_z, body);
  }

 private:
  static Expr tiles_of(const Operand& operand) {
    return ceil_div(count_of(operand.axes), operand.tile);
  }

  [[nodiscard]] Expr chunk() const { return layer_ % chunks_; }

  [[nodiscard]] Side side_of(const Operand& operand, const char* label, const Var& tile_number,
                             const Expr& rank) const {
    // The padding spreads the stores of adjacent terms over the banks.
    const Exprs shape = {parameters_.depth, operand.tile + run_length};
    return {operand, make_shared(stage_.name + "_" + label, operand.factor.scalar(), shape),
            tile_number, rank};
  }

  // This thread's part in copying one panel of an operand.
  struct Copy {
    Stmt fetch;    // from memory to registers
    Stmt publish;  // from there to the tile
  };

  // In each step, a thread copies one block: a run, for one term or for one vector of terms.
  [[nodiscard]] Copy copy_of(const Side& side, const Expr& panel) const {
    const Operand& operand = side.operand;
    const int term_lanes = is_true(operand.runs_along_terms) ? operand.lanes : 1;
    const int own_lanes = operand.lanes / term_lanes;
    const int blocks_deep = parameters_.depth / term_lanes;
    const int runs = operand.tile / run_length;
    const Var step = make_var("step");
    const Var term_lane = make_var("term");
    const Var element = make_var("element");
    const Expr number = step * group_threads + thread_;
    const Expr level = select(operand.runs_along_terms, number % blocks_deep, number / runs);
    const Expr run = select(operand.runs_along_terms, number / blocks_deep, number % runs);
    const Expr steps = ceil_div(blocks_deep * runs, group_threads);
    const auto for_each_block = [&](const Stmt& body) {
      return unrolled(step, steps, branch(lt(number, blocks_deep * runs), body));
    };

    // These two count vectors where the lanes run along them.
    const Expr term = panel * blocks_deep + level;
    const Expr own = side.position_of(run, own_lanes > 1 ? 0 : element) / own_lanes;
    const auto values_at = [&](const Ranges& ranges, const Expr& wanted, int lanes,
                               const Var& lane) {
      const Expr position = min(wanted, max(count_of(ranges) / lanes - 1, 0));
      return lanes > 1 && operand.lanes_cross_axes ? unflatten(ranges, position * lanes + lane)
                                                   : unflatten(ranges, position, lanes, lane);
    };
    Substitution values = batch_values_;
    values.merge(values_at(terms_, term, term_lanes, term_lane));
    values.merge(values_at(operand.axes, own, own_lanes, element));

    Stmts fetches;
    Rewriter prefetch([&](const Expr& part, Rewriter& self) {
      if (part.op() != Op::load) return self.children(part);
      if (!contains_any(part, variables_of(terms_))) return part;
      const Buffer next =
          make_registers(side.tile->name + "_next", part.scalar(), {steps, term_lanes, run_length});
      const Stmt store = Store{next, {step, term_lane, element}, substitute(part, values)};
      const Stmt fetch =
          own_lanes > 1
              ? unrolled(term_lane, 1, for_each_lane(element, own_lanes, store))
              : unrolled(element, run_length, for_each_lane(term_lane, term_lanes, store));
      fetches.insert(fetches.end(), {Allocate{next}, for_each_block(fetch)});
      return load(next, {step, term_lane, element});
    });
    const Expr factor =
        substitute(prefetch(rewrite_up(operand.factor, without_zero_padding)), values);
    const Store store = {
        side.tile, {level * term_lanes + term_lane, run * run_length + element}, factor};
    return {block(fetches), for_each_block(unrolled(term_lane, term_lanes,
                                                    for_each_lane(element, run_length, store)))};
  }

  // Adds the products of the first `terms` of the panel that is in shared memory.
  [[nodiscard]] Stmt multiply(const Side& left, const Side& right, const Buffer& sums,
                              const Expr& terms) const {
    const Var term = make_var("term");
    const Var row = make_var("row");
    const Var column = make_var("column");
    Stmts stmts;
    const auto read = [&](const Side& side, const Var& own) {
      const int count = side.operand.in_thread;
      const Buffer values =
          make_registers(side.tile->name + "_values", side.tile->element, {count});
      const Expr position = side.run_in_tile(own / run_length) * run_length + own % run_length;
      const Store store = {values, {own}, load(side.tile, {term, position})};
      stmts.insert(stmts.end(), {Allocate{values}, unrolled(own, count, store)});
      return load(values, {own});
    };
    const Substitution operands = {{left.operand.factor, read(left, row)},
                                   {right.operand.factor, read(right, column)}};
    const Store add = {sums,
                       {row, column},
                       accumulated(reduction_->reducer, load(sums, {row, column}),
                                   substitute(reduction_[0], operands))};
    stmts.push_back(unrolled(row, sums->shape[0], unrolled(column, sums->shape[1], add)));
    return loop(term, terms, LoopKind::serial, block(stmts));
  }

  // Stores this thread's sums: as one chunk's, or through the rest of the stage's expression.
  [[nodiscard]] Stmt store_sums(const Side& left, const Side& right, const Buffer& sums,
                                bool is_partial) const {
    const Var row = make_var("row");
    const Var run = make_var("run");
    const Var lane = make_var("lane");
    const int lanes = parameters_.stores_vectors ? run_length : 1;
    const Expr own_row = left.position_of(left.run_in_tile(row / run_length), row % run_length);
    const Expr column = right.position_of(right.run_in_tile(run), lanes > 1 ? 0 : lane) / lanes;
    Substitution values = batch_values_;
    values.merge(unflatten(left.operand.axes, own_row));
    values.merge(unflatten(right.operand.axes, column, lanes, lane));

    const Expr sum = load(sums, {row, run * run_length + lane});
    Store store = {stage_.target, stage_.indices, substitute(stage_.value, {{reduction_, sum}})};
    if (is_partial) {
      store = {parameters_.partial, variables_of(stage_.axes), sum};
      store.indices.insert(store.indices.begin(), chunk());
    }
    const Expr exists = lt(own_row, count_of(left.operand.axes)) &&
                        lt(column, count_of(right.operand.axes) / lanes);
    const Stmt own = substitute(store, values);
    const Stmt stores = lanes > 1 ? branch(exists, for_each_lane(lane, lanes, own))
                                  : unrolled(lane, run_length, branch(exists, own));
    return loop(row, sums->shape[0], LoopKind::serial,
                unrolled(run, sums->shape[1] / run_length, stores));
  }

  const TiledProduct& parameters_;
  const Stage& stage_;
  Expr reduction_;
  Ranges terms_;
  Var layer_ = make_var("layer");  // the batch and the chunk
  Var row_tile_ = make_var("row_tile");
  Var column_tile_ = make_var("column_tile");
  Var thread_ = make_var("thread");
  Expr chunks_;
  Substitution batch_values_;
};

}  // namespace

Stmt build_tiled_product(const TiledProduct& parameters, const Stage& stage) {
  return ProductBuilder(parameters, stage).run();
}

}  // namespace stridegen::lower
