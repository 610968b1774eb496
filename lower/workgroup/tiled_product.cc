// A matrix product with tiles in shared memory and in registers. A workgroup walks along the terms
// one panel at a time.
#include "lower/workgroup/panels.h"

namespace stridegen::lower {
namespace {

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
    const auto [row_rank, column_rank] =
        ranks_of(thread_, parameters_.right.tile / parameters_.right.in_thread);
    const Panel left = panel_of(parameters_.left, "_left", row_tile_, row_rank);
    const Panel right = panel_of(parameters_.right, "_right", column_tile_, column_rank);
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
    const Range thread = {thread_, parameters_.group_threads()};
    const PanelCopy left_copy =
        copy_panel(left, terms_, first_panel + panel, batch_values_, thread);
    const PanelCopy right_copy =
        copy_panel(right, terms_, first_panel + panel, batch_values_, thread);
    const auto multiply = [&](const Expr& count) {
      return multiply_panels(
          left, right, sums, count, [&](const Expr& sum, const Expr& a, const Expr& b) {
            return accumulated(
                reduction_->reducer, sum,
                substitute(reduction_[0], {{left.operand.factor, a}, {right.operand.factor, b}}));
          });
    };
    const Expr terms_left = count_of(terms_) - (first_panel + panel) * parameters_.depth;
    const Stmt multiplication =
        branch(le(parameters_.depth, terms_left), multiply(parameters_.depth),
               multiply(count_of(terms_) % parameters_.depth));

    // The stores are in a loop, which keeps the shader small. They read a copy of the sums, so that
    // those stay in registers even if a driver does not unroll it.
    const Buffer results = make_registers(stage_.name + "_results", sums->element, sums->shape);
    const Stmt keep = Store{results, {row, column}, load(sums, {row, column})};
    const auto for_each_sum = [&](const Stmt& each) {
      return unrolled(row, sums->shape[0], unrolled(column, sums->shape[1], each));
    };
    Stmt body =
        block({Allocate{left.memory}, Allocate{right.memory}, Allocate{sums}, for_each_sum(zero),
               for_each_panel(panel, panels, {left_copy, right_copy}, multiplication),
               Allocate{results}, for_each_sum(keep),
               branch(eq(chunks_, 1), store_sums(left, right, results, false),
                      store_sums(left, right, results, true))});
    body = loop(thread_, parameters_.group_threads(), LoopKind::thread_x, body);
    body = loop(column_tile_, tiles_of(right.operand), LoopKind::block_x, body);
    body = loop(row_tile_, tiles_of(left.operand), LoopKind::block_y, body);
    return loop(layer_, count_of(parameters_.batch) * chunks_, LoopKind::block_z, body);
  }

 private:
  static Expr tiles_of(const ProductOperand& operand) {
    return ceil_div(count_of(operand.axes), operand.tile);
  }

  [[nodiscard]] Expr chunk() const { return layer_ % chunks_; }

  [[nodiscard]] Panel panel_of(const ProductOperand& operand, const char* suffix,
                               const Var& tile_number, const Expr& rank) const {
    return {operand, make_panel_memory(stage_.name + suffix, operand, parameters_.depth),
            tile_number, rank};
  }

  // Stores this thread's sums: as one chunk's, or through the rest of the stage's expression.
  [[nodiscard]] Stmt store_sums(const Panel& left, const Panel& right, const Buffer& sums,
                                bool is_partial) const {
    const Var row = make_var("row");
    const Var run = make_var("run");
    const Var lane = make_var("lane");
    const int lanes = parameters_.stores_vectors ? run_length : 1;
    const Expr own_row = left.position_of(row);
    const Expr column =
        right.position_of(run * (right.operand.tile / right.operand.in_thread) + right.rank,
                          lanes > 1 ? 0 : lane) /
        lanes;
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
