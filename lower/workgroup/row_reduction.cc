// Reductions along rows, with the stages that use their results, in one shader. Each thread reduces
// every T-th vector of its row. The T threads then combine their results through shared memory, in
// two levels, so that each of them has the row's result for the next stage.
#include <algorithm>

#include "lower/workgroup/threads.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// How many threads of a row combine partial results in the first level.
constexpr int first_level_threads = 8;
// Each kept value takes up to 32 registers.
constexpr size_t max_kept_values = 2;

// guard_loads, except for the loads of registers, which are always safe.
Expr guard_tensor_loads(const Expr& value, const Expr& condition) {
  return rewrite_up(guard_loads(value, condition), [](const Expr& node) {
    const bool is_register = node.op() == Op::load && node->buffer->scope == Scope::local;
    return is_register ? load(node->buffer, indices_of(node)) : node;
  });
}

// Whether the store only brings an element of a tensor into a register, perhaps converted.
bool is_plain_fetch(const Store& store) {
  const Expr& source = store.value.op() == Op::cast ? store.value[0] : store.value;
  return store.buffer->scope == Scope::local && source.op() == Op::load &&
         source->buffer->scope == Scope::global;
}

class RowBuilder {
 public:
  RowBuilder(const RowReduction& parameters, std::span<const Stage> stages)
      : parameters_(parameters),
        lanes_(parameters.threads.lanes),
        along_(parameters.threads.lanes_along()),
        across_(parameters.threads.lanes_across()),
        grid_(parameters.threads, row_axes(stages.back())) {
    const Exprs rows = substitute(variables_of(row_axes(stages.back())),
                                  unflatten(row_axes(stages.back()), grid_.row, across_, lane_));
    for (const Stage& stage : stages) passes_.push_back(pass_of(stage, rows));
  }

  Stmt run() {
    Stmts stmts;
    for (size_t position = 0; position < passes_.size(); ++position) {
      if (parameters_.vectors_in_registers > 0) stmts.push_back(keep_shared_values(position));
      stmts.push_back(build_pass(position));
    }
    return grid_.launch(block(stmts));
  }

 private:
  // One stage's pass over the row, in terms of the grid's variables, step_ and lane_.
  struct Pass {
    const Stage* stage = nullptr;
    Expr vectors;  // in this row; undefined for a stage that computes one value from earlier ones
    Expr term;     // of the reduction, or else the value of one element
    Var total;     // stands for the reduction in `result`
    Expr result;   // of a stage that has one for each row
    Exprs indices;
    Expr is_stored;  // the stage's predicate, which only one that has a result may have
  };

  [[nodiscard]] Ranges row_axes(const Stage& stage) const {
    return {stage.axes.begin(), stage.axes.begin() + static_cast<ptrdiff_t>(parameters_.row_axes)};
  }

  [[nodiscard]] Expr vector() const { return step_ * grid_.threads_per_row + grid_.rank; }

  [[nodiscard]] Pass pass_of(const Stage& stage, const Exprs& rows) const {
    const Expr reduction = main_reduction(stage);
    const Ranges all = all_ranges(stage);
    const Ranges along(all.begin() + static_cast<ptrdiff_t>(parameters_.row_axes), all.end());
    Substitution values = pair_up(variables_of(row_axes(stage)), rows);
    values.merge(unflatten(along, vector(), along_, lane_));
    Pass pass = {.stage = &stage,
                 .indices = substitute(stage.indices, values),
                 .is_stored = substitute(stage.predicate, values)};
    if (!along.empty()) pass.vectors = substitute(count_of(along), values) / along_;
    if (reduction.defined()) {
      pass.total = make_var("total", reduction.type());
      pass.term = substitute(reduction[0], values);
      pass.result = substitute(substitute(stage.value, {{reduction, pass.total}}), values);
    } else {
      (along.empty() ? pass.result : pass.term) = substitute(stage.value, values);
    }
    return pass;
  }

  void rewrite_from(size_t position, const ExprFunction& change) {
    for (Pass& pass : std::span(passes_).subspan(position)) {
      if (pass.term.defined()) pass.term = change(pass.term);
      if (pass.result.defined()) pass.result = change(pass.result);
    }
  }

  // Runs `store` for each of this thread's elements.
  [[nodiscard]] Stmt for_each_element(const Pass& pass, const Store& store) const {
    return parameters_.vectors_in_registers > 0 ? in_straight_line(pass, store)
                                                : in_rounds(pass, store);
  }

  // The store of step_, with predicates for a vector that the row lacks. Unlike branches, those let
  // the loads of several steps be in flight at once.
  [[nodiscard]] Stmt predicated(const Pass& pass, Store store) const {
    const Expr exists = grid_.row_exists && lt(vector(), pass.vectors);
    const bool accumulates = contains(store.value, load(store.buffer, store.indices));
    store.value = guard_tensor_loads(store.value, exists);
    if (store.buffer->scope != Scope::local) {
      store.predicate = exists;
    } else if (accumulates) {
      store.value = select(exists, store.value, load(store.buffer, store.indices));
    }
    return for_each_lane(lane_, lanes_, store);
  }

  [[nodiscard]] Stmt in_straight_line(const Pass& pass, const Store& store) const {
    const int steps = parameters_.vectors_in_registers;
    if (is_plain_fetch(store))
      return loop(step_, steps, LoopKind::unrolled, predicated(pass, store));
    // The steps are nested, so that a short row skips all the rest with one branch.
    Stmt rest;
    for (int step = steps; step-- > 0;) {
      const Substitution own = {{step_, step}};
      rest = branch(substitute(lt(vector(), pass.vectors), own),
                    block({substitute(for_each_lane(lane_, lanes_, store), own), rest}));
    }
    return branch(grid_.row_exists, rest);
  }

  // Whole rounds of several steps, and then one with predicates for the rest of the row.
  [[nodiscard]] Stmt in_rounds(const Pass& pass, const Store& store) const {
    const int round_steps = lanes_ > 1 ? 4 : 8;  // so that enough loads are in flight
    const Expr round_vectors = grid_.threads_per_row * round_steps;
    const Var part = make_var("part");
    const auto round_at = [&](const Expr& round, const Stmt& body) {
      return loop(part, round_steps, LoopKind::serial,
                  substitute(body, {{step_, round * round_steps + part}}));
    };
    // The limit changes nothing, but lets the host bound the loop.
    const Expr whole_rounds =
        min(max(pass.vectors, 0) / round_vectors, parameters_.max_length / along_ / round_vectors);
    const Var round = make_var("round");
    return branch(grid_.row_exists,
                  block({loop(round, whole_rounds, LoopKind::serial,
                              round_at(round, for_each_lane(lane_, lanes_, store))),
                         branch(lt(whole_rounds * round_vectors, pass.vectors),
                                round_at(whole_rounds, predicated(pass, store)))}));
  }

  // Which of a thread's sums lane_ adds to, and a loop over all of them.
  [[nodiscard]] Expr own_row() const { return across_ > 1 ? lane_ : Expr(0); }
  [[nodiscard]] Stmt for_each_row(const Stmt& body) const {
    return loop(lane_, across_, LoopKind::unrolled, body);
  }

  // Computes into registers the largest parts of a pass's term that a later pass has too, such as
  // the exponentials of a softmax, and makes both read them there.
  Stmt keep_shared_values(size_t position) {
    const Pass& pass = passes_[position];
    if (!pass.term.defined()) return {};
    Exprs shared;
    walk(pass.term, [&](const Expr& part) {
      if (!part->reads_memory || !contains(part, step_) ||
          (part.op() == Op::load && part->buffer->scope == Scope::local))
        return false;
      const bool is_shared =
          std::ranges::any_of(std::span(passes_).subspan(position + 1), [&](const Pass& later) {
            return later.vectors == pass.vectors && contains(later.term, part);
          });
      if (!is_shared || part.scalar() == Scalar::index) return true;
      if (shared.size() < max_kept_values) shared.push_back(part);
      return false;
    });
    Stmts stmts;
    for (const Expr& value : shared) {
      const Buffer kept = make_registers(pass.stage->name + "_kept", value.scalar(),
                                         {parameters_.vectors_in_registers, lanes_});
      stmts.insert(stmts.end(),
                   {Allocate{kept}, for_each_element(pass, {kept, {step_, lane_}, value})});
      for (Pass& each : std::span(passes_).subspan(position)) {
        if (each.vectors == pass.vectors)
          each.term = substitute(each.term, {{value, load(kept, {step_, lane_})}});
      }
    }
    return block(stmts);
  }

  // Combines into `sum` the partial results at the ranks first, first + step and so on, of which
  // there are at most `count`.
  [[nodiscard]] Stmt combine_ranks(Reducer reducer, const Buffer& sum, const Buffer& partial,
                                   const Expr& first, int step, int count) const {
    const Var i = make_var("i");
    const Expr exists = lt(i * step, grid_.threads_per_row);
    const Expr more = load(partial, {own_row(), grid_.thread_at(first + i * step)}, exists);
    const Expr so_far = load(sum, {own_row()});
    const Store add = {sum, {own_row()}, select(exists, combine(reducer, so_far, more), so_far)};
    const Store start = {sum, {own_row()}, load(partial, {own_row(), grid_.thread_at(first)})};
    return block({for_each_row(start), For{i, 1, count, LoopKind::serial, for_each_row(add)}});
  }

  // Reduces the row into `sum`, in the threads for which `needs_total` holds.
  [[nodiscard]] Stmt reduce_row(const Pass& pass, const Buffer& sum,
                                const Expr& needs_total) const {
    const Reducer reducer = main_reduction(*pass.stage)->reducer;
    const Buffer partial =
        make_shared(pass.stage->name + "_partial", sum->element, {across_, grid_.group_threads});
    const Expr so_far = load(sum, {own_row()});
    const Stmt publish = for_each_row(Store{partial, {own_row(), grid_.thread}, so_far});
    const Stmt first_level =
        block({combine_ranks(reducer, sum, partial, grid_.rank, first_level_threads,
                             grid_.group_threads / first_level_threads),
               publish});
    return block(
        {Allocate{sum}, Allocate{partial},
         for_each_row(Store{sum, {own_row()}, identity(reducer, sum->element)}),
         for_each_element(pass, {sum, {own_row()}, accumulated(reducer, so_far, pass.term)}),
         publish, Barrier{},
         branch(
             lt(first_level_threads, grid_.threads_per_row) && lt(grid_.rank, first_level_threads),
             first_level),
         Barrier{},
         branch(needs_total, combine_ranks(reducer, sum, partial, 0, 1, first_level_threads))});
  }

  Stmt build_pass(size_t position) {
    const Pass& pass = passes_[position];
    const Stage& stage = *pass.stage;
    const bool is_last = position + 1 == passes_.size();
    Stmts stmts;
    // In a call in place, the last stage overwrites what other threads may still be reading.
    if (is_last && has_reads_since_barrier_ && !pass.total.defined()) stmts.emplace_back(Barrier{});
    if (!pass.result.defined()) {
      has_reads_since_barrier_ = true;
      return block({block(stmts), for_each_element(pass, {stage.target, pass.indices, pass.term})});
    }

    const Expr stores_result = grid_.row_exists && eq(grid_.rank, 0) && pass.is_stored;
    const Expr needs_result = is_last ? stores_result : make_bool(true);
    Expr result = is_last ? pass.result : guard_tensor_loads(pass.result, grid_.row_exists);
    const bool reads_tensors = std::ranges::any_of(find_all(result, Op::load), [](const Expr& e) {
      return e->buffer->scope == Scope::global;
    });
    has_reads_since_barrier_ = reads_tensors || (has_reads_since_barrier_ && !pass.total.defined());
    if (pass.total.defined()) {
      const Buffer sum =
          make_registers(stage.name + "_accumulator", pass.total.scalar(), {across_});
      stmts.push_back(reduce_row(pass, sum, needs_result));
      result = substitute(result, {{pass.total, load(sum, {own_row()})}});
    }
    if (is_last || stage.is_materialized) {
      const Store store = {stage.target, pass.indices, result};
      stmts.push_back(branch(stores_result, for_each_lane(lane_, across_, store)));
    }
    if (is_last) return block(stmts);

    const Buffer own = make_registers(stage.name, stage.target->element, {1});
    rewrite_from(position + 1, [&](const Expr& expr) {
      return rewrite_up(expr, [&](const Expr& node) {
        return node.op() == Op::load && node->buffer == stage.target ? load(own, {0}) : node;
      });
    });
    return block({block(stmts), Allocate{own}, Store{own, {0}, result}});
  }

  const RowReduction& parameters_;
  int lanes_;
  int along_;   // the lanes along a row
  int across_;  // the rows that a thread reduces side by side
  RowGrid grid_;
  Var step_ = make_var("step");
  Var lane_ = make_var("lane");
  std::vector<Pass> passes_;
  bool has_reads_since_barrier_ = false;
};

}  // namespace

Stmt build_row_reduction(const RowReduction& parameters, std::span<const Stage> stages) {
  return RowBuilder(parameters, stages).run();
}

}  // namespace stridegen::lower
