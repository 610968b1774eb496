// Attention by the online softmax. For each tile of keys, a workgroup computes the scores as a
// matrix product, turns them into weights in its registers, and multiplies those by the values as a
// second product. The weights are relative to the largest score so far, so when that grows, the
// sums are rescaled.
//
// Both products use the same two panels: the left one for the queries and then the weights, and the
// right one for the keys and then the values.
#include "lower/workgroup/panels.h"

namespace stridegen::lower {
namespace {

constexpr int depth = 16;  // of a panel

Expr real(double value) { return make_float(value, Scalar::f32); }

class SoftmaxProductBuilder {
 public:
  SoftmaxProductBuilder(const SoftmaxProduct& parameters, const Stage& stage)
      : parameters_(parameters), stage_(stage) {}

  [[nodiscard]] Stmt run() const {
    const int tile = keys_.operand.tile;
    const Expr chunk_tiles = known_positive(parameters_.chunk_keys / tile);
    const Var step = make_var("key_step");
    const Stmt for_each_key_tile =
        loop(step, min(chunk_tiles, ceil_div(end_, tile) - chunk_ * chunk_tiles), LoopKind::serial,
             block({Let{key_tile_, chunk_ * chunk_tiles + step}, compute_scores(), update_weights(),
                    add_values()}));
    Stmt body = block(
        {Let{parameters_.first_row, row_tile_ * queries_.operand.tile},
         Let{end_, length_of(parameters_.first_row + queries_.operand.tile - 1)}, Allocate{left_},
         Allocate{right_}, Allocate{peak_}, Allocate{total_}, Allocate{sums_},
         for_each_row(block({Store{peak_, {row_}, lowest_}, Store{total_, {row_}, real(0)}})),
         set_each(sums_, real(0)), for_each_key_tile, store_results()});
    body = loop(thread_.var, thread_.extent, LoopKind::thread_x, body);
    body = loop(row_group_, row_tiles_, LoopKind::block_x, body);
    body = loop(values_.tile_number, ceil_div(columns_, values_.operand.tile), LoopKind::block_y,
                body);
    return loop(layer_, count_of(parameters_.batch) * chunks_, LoopKind::block_z, body);
  }

 private:
  [[nodiscard]] Stmt for_each_row(const Stmt& body) const {
    return unrolled(row_, peak_->shape[0], body);
  }
  [[nodiscard]] Stmt set_in_row(const Buffer& tile, const Expr& value) const {
    return unrolled(column_, tile->shape[1], Store{tile, {row_, column_}, value});
  }
  [[nodiscard]] Stmt set_each(const Buffer& tile, const Expr& value) const {
    return for_each_row(set_in_row(tile, value));
  }

  // A row past the last one repeats it, and is not stored.
  [[nodiscard]] Substitution at_row(const Expr& row) const {
    Substitution values = batch_;
    values[rows_.var] = min(row, rows_.extent - 1);
    return values;
  }
  [[nodiscard]] Expr length_of(const Expr& row) const {
    return substitute(keys_.operand.axes[0].extent, at_row(row));
  }

  [[nodiscard]] Ranges key_range() const { return {{keys_.operand.axes[0].var, end_}}; }
  [[nodiscard]] Expr first_key() const { return key_tile_ * keys_.operand.tile; }
  [[nodiscard]] Expr has_key() const {
    return lt(keys_.position_of(column_), length_of(queries_.position_of(row_)));
  }

  [[nodiscard]] Stmt compute_scores() const {
    const Ranges terms = ranges_of(parameters_.product);
    const Var panel = make_var("panel");
    Panel keys = keys_;
    keys.operand.axes = key_range();
    const auto multiply = [&](const Expr& count) {
      return multiply_panels(
          queries_, keys, scores_, count, [&](const Expr& sum, const Expr& a, const Expr& b) {
            return accumulated(Reducer::sum, sum,
                               substitute(parameters_.product[0], {{queries_.operand.factor, a},
                                                                   {keys.operand.factor, b}}));
          });
    };
    const Stmt products =
        for_each_panel(panel, ceil_div(count_of(terms), depth),
                       {copy_panel(queries_, terms, panel, batch_, thread_),
                        copy_panel(keys, terms, panel, batch_, thread_)},
                       branch(le((panel + 1) * depth, count_of(terms)), multiply(depth),
                              multiply(count_of(terms) % depth)));
    const auto& [low, high] = parameters_.needed_keys;
    const Expr is_needed =
        substitute(le(first_key(), high) && lt(low, first_key() + keys.operand.tile), batch_);

    const Var product = make_var("product", Scalar::f32);
    Substitution values = at_row(queries_.position_of(row_));
    values[keys.operand.axes[0].var] = keys.position_of(column_);
    const Expr score = guard_loads(
        substitute(substitute(parameters_.score, {{parameters_.product, product}}), values),
        has_key());
    return block({Allocate{scores_}, set_each(scores_, real(0)), branch(is_needed, products),
                  set_each(scores_, select(has_key(), substitute(score, {{product, own_score_}}),
                                           lowest_))});
  }

  // Stores a value for each of this thread's rows at one term of the left panel.
  [[nodiscard]] Stmt publish(const Expr& term, const Expr& value) const {
    const int lanes = std::min(queries_.operand.in_thread, run_length);
    const Var run = make_var("run");
    const Var lane = make_var("lane");
    const Expr slot = queries_.slot_of(run * lanes) + lane;
    const Store store = {left_, {term, slot}, substitute(value, {{row_, run * lanes + lane}})};
    return unrolled(run, queries_.operand.in_thread / lanes, for_each_lane(lane, lanes, store));
  }

  // Combines the threads of each row, so that all of them have the result in `own`.
  [[nodiscard]] Stmt combine_threads(
      const Buffer& own, const Expr& start,
      const std::function<Expr(const Expr&, const Expr&)>& combined) const {
    const Var other = make_var("other");
    const Expr so_far = load(own, {row_});
    const Store add = {own, {row_}, combined(so_far, load(left_, {other, queries_.slot_of(row_)}))};
    return block({Barrier{}, publish(keys_.rank, so_far), Barrier{},
                  for_each_row(Store{own, {row_}, start}),
                  loop(other, column_threads_, LoopKind::serial, for_each_row(add))});
  }

  // Replaces the scores with their weights. A negative weight marks a key that the row lacks.
  [[nodiscard]] Stmt update_weights() const {
    const auto larger = [&](const Expr& a, const Expr& b) {
      return parameters_.keeps_nan_peaks ? max(a, b) : select(lt(a, b), b, a);
    };
    const Buffer next = make_registers(stage_.name + "_next_peak", Scalar::f32, peak_->shape);
    const Expr peak = load(next, {row_});
    const Stmt own_peak = block(
        {Store{next, {row_}, load(peak_, {row_})},
         unrolled(column_, scores_->shape[1], Store{next, {row_}, larger(peak, own_score_)})});

    const Expr total = load(total_, {row_});
    const Var shift = make_var("shift", Scalar::f32);
    const Var scale = make_var("scale", Scalar::f32);
    // While all the scores are -inf, the weights must be 0 and not NaN.
    const Stmt rescale = block({Let{shift, select(eq(peak, lowest_), real(0), peak)},
                                Let{scale, apply(Op::exp, {load(peak_, {row_}) - shift})},
                                Store{peak_, {row_}, peak}, Store{total_, {row_}, total * scale},
                                set_in_row(sums_, load(sums_, {row_, column_}) * scale)});
    const Stmt weigh =
        block({set_in_row(scores_, apply(Op::exp, {own_score_ - shift})),
               unrolled(column_, scores_->shape[1], Store{total_, {row_}, total + own_score_}),
               set_in_row(scores_, select(has_key(), own_score_, real(-1)))});
    return block({Allocate{next}, for_each_row(own_peak), combine_threads(next, lowest_, larger),
                  for_each_row(block({rescale, weigh}))});
  }

  // Copies into the left panel this thread's weights for the keys of one panel. The keys are dealt
  // to the threads in turn, so each thread has as many of them.
  [[nodiscard]] Stmt publish_weights(const Expr& panel) const {
    const int own_keys = keys_.operand.in_thread;
    const int in_panel = depth / column_threads_;
    const int runs = own_keys / run_length;
    Stmts stmts;
    for (int turn = 0; turn < in_panel; ++turn) {
      Expr weight;
      for (int number = own_keys / in_panel; number-- > 0;) {
        const int key = number * in_panel + turn;  // among the thread's, in their order
        const Expr own = load(scores_, {row_, key % runs * run_length + key / runs});
        weight = weight.defined() ? select(eq(panel, number), own, weight) : own;
      }
      stmts.push_back(publish(turn * column_threads_ + keys_.rank, weight));
    }
    return block(stmts);
  }

  [[nodiscard]] Stmt add_values() const {
    const int panels = keys_.operand.tile / depth;
    const Var panel = make_var("panel");
    const auto add = [](const Expr& sum, const Expr& weight, const Expr& value) {
      return accumulated(Reducer::sum, sum, weight * value);
    };
    // The value of a key that the row lacks may be NaN, so a weight of 0 would not do.
    const auto add_if_present = [&](const Expr& sum, const Expr& weight, const Expr& value) {
      return select(lt(weight, real(0)), sum, add(sum, weight, value));
    };
    const Expr keys_left = end_ - first_key();
    const Expr is_whole = le(first_key() + (panel + 1) * depth, length_of(parameters_.first_row));
    return for_each_panel(
        panel, min(panels, ceil_div(keys_left, depth)),
        {{.publish = publish_weights(panel)},
         copy_panel(values_, key_range(), key_tile_ * panels + panel, batch_, thread_)},
        branch(is_whole, multiply_panels(queries_, values_, sums_, depth, add),
               multiply_panels(queries_, values_, sums_, min(depth, keys_left - panel * depth),
                               add_if_present)));
  }

  [[nodiscard]] Stmt store_results() const {
    const Expr row = queries_.position_of(row_);
    Exprs at = substitute(variables_of(parameters_.batch), batch_);
    at.insert(at.begin(), chunk_);
    at.push_back(row);
    const Stmt statistics = branch(eq(keys_.rank + values_.tile_number, 0),
                                   block({Store{parameters_.peaks, at, load(peak_, {row_})},
                                          Store{parameters_.totals, at, load(total_, {row_})}}));
    // Where the values are loaded as vectors, the columns are whole vectors.
    const int lanes =
        values_.is_interleaved || !is_false(values_.operand.runs_along_terms) ? 1 : run_length;
    const Var run = make_var("run");
    const Var lane = make_var("lane");
    const Expr first = values_.position_of(run * lanes);
    at.push_back(first + lane);
    const Stmt sums =
        branch(lt(first, columns_),
               for_each_lane(lane, lanes,
                             Store{stage_.target, at, load(sums_, {row_, run * lanes + lane})}));
    return block(
        {combine_threads(total_, real(0), std::plus<>()),
         for_each_row(branch(lt(row, rows_.extent),
                             block({statistics, unrolled(run, sums_->shape[1] / lanes, sums)})))});
  }

  const SoftmaxProduct& parameters_;
  const Stage& stage_;
  Range rows_ = parameters_.queries.axes[0];
  Expr columns_ = count_of(parameters_.values.axes);
  Expr lowest_ = identity(Reducer::max, Scalar::f32);
  int column_threads_ = parameters_.keys.tile / parameters_.keys.in_thread;

  Var layer_ = make_var("layer");  // the batch and the chunk
  Var row_group_ = make_var("row_group");
  Range thread_ = {make_var("thread"),
                   parameters_.queries.tile / parameters_.queries.in_thread* column_threads_};
  Var end_ = make_var("keys");  // of the tile's longest row
  Var key_tile_ = make_var("key_tile");
  Var row_ = make_var("row");  // among this thread's
  Var column_ = make_var("column");
  Expr row_tiles_ = ceil_div(rows_.extent, parameters_.queries.tile);
  Expr row_tile_ = row_tiles_ - 1 - row_group_;  // under a causal mask, the longest start first
  Expr chunks_ = known_positive(parameters_.chunks);
  Expr chunk_ = layer_ % chunks_;
  Substitution batch_ = unflatten(parameters_.batch, layer_ / chunks_);

  Buffer left_ = make_panel_memory(stage_.name + "_left", parameters_.queries, depth);
  Buffer right_ = make_panel_memory(
      stage_.name + "_right",
      parameters_.keys.tile < parameters_.values.tile ? parameters_.values : parameters_.keys,
      depth);
  std::pair<Expr, Expr> ranks_ = ranks_of(thread_.var, column_threads_);
  Panel queries_ = {parameters_.queries, left_, row_tile_, ranks_.first};
  Panel keys_ = {parameters_.keys, right_, key_tile_, ranks_.second, true};
  Panel values_ = {parameters_.values, right_, make_var("column_tile"), ranks_.second};
  Buffer peak_ =
      make_registers(stage_.name + "_peak", Scalar::f32, {parameters_.queries.in_thread});
  Buffer total_ = make_registers(stage_.name + "_total", Scalar::f32, peak_->shape);
  Buffer scores_ = make_registers(stage_.name + "_scores", Scalar::f32,
                                  {peak_->shape[0], parameters_.keys.in_thread});
  Buffer sums_ = make_registers(stage_.name + "_accumulator", Scalar::f32,
                                {peak_->shape[0], parameters_.values.in_thread});
  Expr own_score_ = load(scores_, {row_, column_});
};

}  // namespace

Stmt build_softmax_product(const SoftmaxProduct& parameters, const Stage& stage) {
  return SoftmaxProductBuilder(parameters, stage).run();
}

}  // namespace stridegen::lower
