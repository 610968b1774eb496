// The nest is built from the outside in. At the first reduction loop, and at each loop that
// `accumulate` names, a tile of accumulators is allocated and initialised. After that loop the tile
// is added to the enclosing accumulators or, at the outermost level, goes through the epilogue (the
// rest of the stage's expression) to the output.
#include "lower/loops/build_stage.h"

#include <algorithm>
#include <bit>

#include "lower/dot_products.h"
#include "lower/guard_bounds.h"
#include "lower/loops/carried_values.h"
#include "lower/loops/edge_loads.h"
#include "lower/loops/register_tiles.h"
#include "lower/loops/scalar_reductions.h"
#include "lower/loops/workgroup_reduction.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

Stmt prefetch(const Expr& element, StoreMode mode) {
  if (element.op() != Op::load) return {};
  return Store{element->buffer, indices_of(element), make_int(0, element.type()),
               predicate_of(element), mode};
}

// Combines `value` over the lanes of a reduction's vectorized loop: by a horizontal reduction, or
// else one lane after another.
Expr reduce_lanes(Reducer reducer, const Expr& value, const Loop& lanes, bool is_horizontal) {
  const auto count = static_cast<int>(*as_integer(lanes.extent));
  if (is_horizontal && count > 0)
    return fold_lanes(reducer, substitute(value, {{lanes.var, ramp(0, 1, count)}}), count);
  Expr result = identity(reducer, value.scalar());
  for (int i = 0; i < count; ++i) {
    const Expr own = substitute(value, {{lanes.var, i}});
    result = i == 0 ? own : combine(reducer, result, own);
  }
  return result;
}

class StageBuilder {
 public:
  StageBuilder(const Stage& stage, const Facts& facts, const Capabilities& capabilities,
               const SiteHook& hook)
      : stage_(stage),
        capabilities_(capabilities),
        hook_(hook),
        nest_(apply_schedule(stage, facts, capabilities)),
        reduction_(main_reduction(stage)),
        facts_(facts) {}

  Stmt run() {
    find_accumulators();
    classify_guards();
    for (size_t position = 0; position < loops().size(); ++position) clip(position);
    Expr inner = reduction_.defined() ? reduction_[0] : stage_.value;
    if (reduction_.defined() && !capabilities_.is_gpu()) {
      const GuardedTerm parts = split_guard(reduction_);
      inner = parts.term;
      term_guard_ = substitute(parts.guard, nest_.values);
    }
    packing_ = apply_packs(stage_, nest_, substitute(inner, nest_.values), facts_, capabilities_);
    return build_inside(0, 0, facts_);
  }

 private:
  // A tile of accumulators, for the terms that the loops from `start` inward contribute.
  struct Accumulator {
    size_t start = 0;
    std::vector<size_t> tile;  // the loops that index it: output loops, and a reduction's lanes
    Exprs shape;
    Buffer buffer;
  };

  std::vector<Loop>& loops() { return nest_.loops; }

  // Whether this is a reduction's loop with an accumulator for each of its vector lanes.
  bool has_accumulator_lanes(size_t position) {
    const Loop& loop = loops()[position];
    return loop.reduces && loop.kind == LoopKind::vectorized &&
           !(position + 1 == loops().size() && nest_.folds_last_loop());
  }

  void find_accumulators() {
    if (!reduction_.defined()) return;
    for (size_t position = 0; position < loops().size(); ++position) {
      const Loop& loop = loops()[position];
      // Vectorized loops form one vector, so nothing can be put between them.
      const size_t start = std::min(position, nest_.first_vector_loop());
      if (loop.reduces && !loop.is_on_grid() &&
          (accumulators_.empty() ||
           (loop.starts_accumulator && start > accumulators_.back().start))) {
        accumulators_.push_back({start});
      }
    }
    if (accumulators_.empty()) accumulators_.push_back({loops().size()});
    for (Accumulator& accumulator : accumulators_) {
      Exprs shape;
      for (size_t position = accumulator.start; position < loops().size(); ++position) {
        const Loop& loop = loops()[position];
        if (loop.reduces && !has_accumulator_lanes(position)) continue;
        accumulator.tile.push_back(position);
        // A tile whose width is one of a few constants, chosen at run time, can still be on the
        // stack.
        const bool is_choice = loop.extent.op() == Op::select;
        const auto bound =
            is_choice ? constant_upper_bound(loop.extent, facts_, 1 << 10) : std::nullopt;
        shape.push_back(bound ? Expr(*bound) : loop.extent);
      }
      accumulator.shape = shape;
    }
    // As in a blocked matrix product: a register tile inside a loop over K blocks, whose outer
    // accumulator is large. Then the passes that initialise and copy out the outer one are skipped:
    // the first K block initialises it, and the last K block writes the output. For that the loops
    // over blocks must run at least once. With a single block, the outer accumulator is not needed
    // at all.
    // The same goes for a sum that has blocks only for its accuracy, and usually just one.
    const auto has_outer_tile = [&] {
      return accumulators_[0].tile.size() > accumulators_[1].tile.size() &&
             lanes_of(accumulators_[1]).empty();
    };
    const auto has_one_loop_of_blocks = [&] {
      return !capabilities_.is_gpu() && accumulators_[1].start == accumulators_[0].start + 1 &&
             loops()[accumulators_[0].start].kind == LoopKind::serial;
    };
    skips_outer_passes_ = accumulators_.size() == 2 &&
                          (has_outer_tile() || has_one_loop_of_blocks()) && !spans_threads() &&
                          is_rectangular(ranges_of(reduction_), variables_of(stage_.axes));
    Expr has_several_blocks = make_bool(!skips_outer_passes_);
    for (size_t position = accumulators_[0].start;
         skips_outer_passes_ && position < accumulators_[1].start; ++position) {
      Loop& loop = loops()[position];
      if (loop.reduces) has_several_blocks = has_several_blocks || lt(1, loop.extent);
      if (!loop.reduces || facts_.proves(lt(0, loop.extent))) continue;
      // The guard of a split often covers the iteration that is added.
      Facts inside = facts_;
      for (const Loop& each : loops()) inside = inside.with(le(0, each.var));
      if (!inside.with(all_of(nest_.guards)).proves(lt(loop.var, loop.extent)))
        nest_.guards.push_back(lt(loop.var, loop.extent));
      loop.extent = max(loop.extent, 1);
    }
    if (contains_any(has_several_blocks, nest_.variables(0, loops().size())))
      has_several_blocks = make_bool(true);
    for (Accumulator& accumulator : accumulators_) {
      accumulator.buffer = make_private_buffer(
          stage_.name + "_accumulator", reduction_.scalar(), accumulator.shape, capabilities_,
          stage_.span, &accumulator == accumulators_.data() ? has_several_blocks : make_bool(true));
    }
  }

  // Separates the guards that say whether an output element exists from those that say whether a
  // term of the reduction does.
  void classify_guards() {
    Exprs reducing;
    for (const Loop& loop : loops()) {
      if (loop.reduces) reducing.push_back(loop.var);
    }
    Exprs of_element;
    for (const Expr& guard : nest_.guards) {
      if (!contains_any(guard, reducing)) of_element.push_back(guard);
    }
    is_element_ = all_of(of_element);
    // A ragged range is read from memory, which is only safe for an element that exists.
    for (Expr& guard : nest_.guards) {
      if (!contains_any(guard, reducing)) continue;
      guard = guard_loads(guard, at_start_of_other_loops(is_element_, guard, loops()));
      is_term_ = is_term_ && guard;
    }
    for (size_t position = 0; position < loops().size(); ++position) {
      Expr& extent = loops()[position].extent;
      if (!extent->reads_memory) continue;
      const Expr is_wanted = has_element_inside(position);
      extent = select(is_wanted, guard_loads(extent, is_wanted), 0);
    }
  }

  // True if the loops inside this one have an iteration that is in bounds. Guards only cut off the
  // end of a loop, so testing iteration 0 is enough.
  Expr has_element_inside(size_t position) {
    Ranges inner;
    Substitution at_start;
    for (size_t each = position + 1; each < loops().size(); ++each) {
      const Loop& loop = loops()[each];
      if (!contains(is_element_, loop.var)) continue;
      inner.push_back({loop.var, loop.extent});
      at_start[loop.var] = 0;
    }
    if (inner.empty()) return is_element_;
    Expr first_is = substitute(is_element_, at_start);
    if (!facts_.with(inner).with(is_element_).proves(first_is)) {
      fail(stage_.span, "the range of {} comes from data, so here it must lie inside {}",
           loops()[position].name(), inner.back().var->name);
    }
    return first_is;
  }

  // Finds where a loop ends. A serial loop stops at its last iteration in bounds. The others keep
  // their constant extent, and rely on predicates.
  void clip(size_t position) {
    const Loop& loop = loops()[position];
    const bool must_run = skips_outer_passes_ && loop.reduces && position < accumulators_[1].start;
    if (loop.is_unrolled_or_vectorized() || loop.is_on_grid() || must_run) {
      ends_.push_back(loop.extent);
      return;
    }
    Exprs unknown = nest_.variables(position + 1, loops().size());
    const Exprs guards = loop.reduces ? nest_.guards : conjuncts(is_element_);
    const bool holds_barriers =
        !stage_.schedule.packs.empty() || (spans_threads() && position < accumulators_[0].start);
    if (capabilities_.is_gpu() && holds_barriers) {
      // All threads must reach each barrier.
      for (const Loop& other : loops()) {
        if (is_thread(other.kind)) unknown.push_back(other.var);
      }
    }
    ends_.push_back(clipped_extent(loop, guards, unknown));
  }

  // Wraps `body` in the loop at this position, or in several.
  Stmt wrap_in_loop(size_t position, const Stmt& body) {
    return with_reductions_as_loops(
        loop(loops()[position].var, ends_[position], loops()[position].kind, body));
  }

  Stmt wrap_in_loops(const std::vector<size_t>& tile, Stmt body) {
    for (size_t i = tile.size(); i-- > 0;) body = wrap_in_loop(tile[i], body);
    return body;
  }

  Exprs indices_in(const Accumulator& accumulator) {
    Exprs indices;
    for (const size_t position : accumulator.tile) indices.push_back(loops()[position].var);
    return indices;
  }
  // The loops of the tile that run over a reduction's vector lanes.
  std::vector<size_t> lanes_of(const Accumulator& accumulator) {
    std::vector<size_t> lanes = accumulator.tile;
    std::erase_if(lanes, [&](size_t position) { return !loops()[position].reduces; });
    return lanes;
  }

  Expr read(const Accumulator& accumulator) {
    return load(accumulator.buffer, indices_in(accumulator));
  }
  Stmt write(const Accumulator& accumulator, const Expr& value) {
    return with_reductions_as_loops(Store{accumulator.buffer, indices_in(accumulator), value});
  }

  // Where to branch between non-temporal and plain stores: inside the last packing copy and the
  // parallel loop, so that neither is duplicated.
  [[nodiscard]] size_t streaming_depth() const {
    const auto parallel = std::ranges::find(nest_.loops, LoopKind::parallel, &Loop::kind);
    size_t depth = parallel != nest_.loops.end() ? parallel - nest_.loops.begin() + 1 : 0;
    while (depth > 0 && depth < nest_.loops.size() && nest_.loops[depth].kind == LoopKind::parallel)
      ++depth;
    for (const Packing::Fill& fill : packing_.fills) depth = std::max(depth, fill.depth);
    return depth;
  }

  // Builds all that is inside the first `depth` loops, in which `level` tiles of accumulators are
  // live.
  Stmt build_inside(size_t depth, size_t level, const Facts& facts) {
    Stmts stmts;
    for (const Packing::Fill& fill : packing_.fills) {
      if (fill.depth == depth) stmts.push_back(fill.build(facts));
    }
    const bool shares_tiles = capabilities_.is_gpu() && !stmts.empty();
    if (shares_tiles) stmts.emplace_back(Barrier{});
    const bool starts_accumulator =
        level < accumulators_.size() && accumulators_[level].start == depth;
    const auto rest = [&](bool streams) {
      const bool before = std::exchange(streams_, streams);
      Stmt built = starts_accumulator ? build_accumulator(depth, level, facts)
                                      : build_loop(depth, level, facts);
      streams_ = before;
      return built;
    };
    const bool decides = !as_integer(stage_.schedule.streams) && depth == streaming_depth();
    stmts.push_back(decides ? branch(stage_.schedule.streams, rest(true), rest(false))
                            : rest(streams_));
    if (shares_tiles) stmts.emplace_back(Barrier{});
    if (!hook_) return block(stmts);
    Ranges inner;
    for (size_t position = depth; position < loops().size(); ++position) {
      inner.push_back({loops()[position].var, ends_[position]});
    }
    return hook_({nest_, depth, facts, inner}, block(stmts));
  }

  Stmt build_loop(size_t depth, size_t level, const Facts& facts) {
    if (depth == loops().size()) return block({build_prefetches(), build_innermost()});
    const Loop& own = loops()[depth];
    const auto [begin, end] = bounds_of(depth, facts);
    const Stmt body = build_inside(depth + 1, level, facts.with_range(own.var, begin, end));
    if (body.is_empty()) return {};
    const For nest = {own.var, begin, end, own.kind, body};
    const bool is_last_ordered =
        std::ranges::all_of(loops(), [&](const Loop& other) { return other.order <= own.order; });
    // NVIDIA's Vulkan compiler (driver 580) crashes on bools that are carried for several steps.
    const bool is_vulkan_bool =
        capabilities_.device == Device::vulkan && stage_.target->element == Scalar::boolean;
    const bool carries = stage_.reads_itself() && !own.order.empty() && is_last_ordered &&
                         own.kind == LoopKind::serial && !is_vulkan_bool;
    return carries ? carry_in_registers(nest) : with_reductions_as_loops(nest);
  }

  // The condition under which the epilogue uses the reduction's result.
  [[nodiscard]] Expr result_guard() const {
    const Expr& value = stage_.value;
    if (value.op() != Op::select || value[0]->has_reduction || value[0]->reads_memory ||
        value[1]->has_reduction == value[2]->has_reduction)
      return make_bool(true);
    return substitute(value[1]->has_reduction ? value[0] : !value[0], nest_.values);
  }

  // A long loop of the reduction skips the terms that a guard excludes for the whole tile.
  LoopBounds bounds_of(size_t position, const Facts& facts) {
    constexpr Wide min_bounded_extent = 16;
    const Loop& own = loops()[position];
    if (!own.reduces || own.kind != LoopKind::serial || capabilities_.is_gpu() ||
        as_integer(ends_[position]).value_or(min_bounded_extent) < min_bounded_extent ||
        (skips_outer_passes_ && position < accumulators_[1].start))
      return {0, ends_[position]};
    Ranges inner;
    for (size_t each = position + 1; each < loops().size(); ++each)
      inner.push_back({loops()[each].var, loops()[each].extent});
    return bounds_under_guard({own.var, ends_[position]}, term_guard_ && result_guard(), inner,
                              facts);
  }

  // Adds `condition` to the predicates of the value's loads, except where a load is safe without
  // it.
  Expr predicate_loads(const Expr& value, const Expr& condition) {
    const Var marker = make_var("guard", Scalar::boolean);
    const Expr marked = rewrite_up(guard_loads(value, marker), [&](const Expr& node) {
      if (node.op() != Op::load) return node;
      if (std::ranges::count(packing_.padded_tiles, node->buffer) != 0)
        return load(node->buffer, indices_of(node));
      if (capabilities_.is_gpu()) return node;
      return reduction_.defined() ? load_for_accumulators(node, marker, condition, loops())
                                  : load_for_all_lanes(node, marker, condition, loops());
    });
    return substitute(marked, {{marker, condition}});
  }

  [[nodiscard]] Stmt build_prefetches() const {
    Stmts stmts;
    for (const Prefetch& each : stage_.schedule.prefetches) {
      const Expr element = substitute(each.element, nest_.values);
      // Prefetch into L1 only a row or two ahead. More rows, a power of two apart, would evict each
      // other.
      const StoreMode mode = each.rows <= 2 ? StoreMode::prefetch_l1 : StoreMode::prefetch_l2;
      stmts.push_back(prefetch(element, mode));
    }
    return block(stmts);
  }

  // Whether a vector of terms looks for the first position of a value, as an argmax does. Most
  // vectors have none, and a branch then saves the arithmetic on 64-bit positions.
  bool is_search(const Expr& term) {
    return !capabilities_.is_gpu() && has_accumulator_lanes(loops().size() - 1) &&
           reduction_->reducer == Reducer::min && term.op() == Op::select &&
           term.scalar() == Scalar::i64 && !term[1]->reads_memory &&
           term[2] == identity(Reducer::min, Scalar::i64);
  }

  Stmt build_innermost() {
    if (!reduction_.defined())
      return store(predicate_loads(packing_.value, is_element_), is_element_);
    const Accumulator& accumulator = accumulators_.back();
    const Expr term = predicate_loads(packing_.value, is_element_ && is_term_);
    const Reducer reducer = reduction_->reducer;
    const Expr counts = is_term_ && term_guard_;
    if (nest_.folds_last_loop()) {
      return write(accumulator,
                   combine(reducer, read(accumulator), term_or_identity(reducer, counts, term)));
    }
    if (is_search(term)) {
      return write(
          accumulator,
          apply(Op::select_rare, {counts && term[0], combine(reducer, read(accumulator), term[1]),
                                  read(accumulator)}));
    }
    return write(accumulator,
                 select(counts, accumulated(reducer, read(accumulator), term), read(accumulator)));
  }

  Stmt store(Expr value, const Expr& predicate) {
    const Exprs indices =
        map_each(substitute(stage_.indices, nest_.values),
                 [&](const Expr& index) { return guard_loads(index, is_element_); });
    if (stage_.kind == Stage::Kind::accumulate && stage_.mode == StoreMode::plain) {
      const Scalar held = is_half(value.scalar()) ? Scalar::f32 : value.scalar();
      value = cast(value.scalar(),
                   combine(stage_.reducer, cast(held, load(stage_.target, indices, predicate)),
                           cast(held, value)));
    }
    const StoreMode mode =
        streams_ && !capabilities_.is_gpu() ? StoreMode::non_temporal : stage_.mode;
    return with_reductions_as_loops(Store{stage_.target, indices, value, predicate, mode});
  }

  // Evaluates the rest of the stage's expression on the reduction's result, and stores that.
  Stmt epilogue(const Expr& result, const Expr& predicate) {
    const Var marker = make_var("result", result.type());
    const Expr value = substitute(substitute(stage_.value, {{reduction_, marker}}), nest_.values);
    return store(substitute(guard_loads(value, is_element_), {{marker, result}}), predicate);
  }

  std::optional<RegisterTile> as_register_tile(const Accumulator& accumulator) {
    if (capabilities_.is_gpu() || accumulator.buffer->scope != Scope::local ||
        accumulator.tile.size() < 2 || loops()[accumulator.tile[0]].kind != LoopKind::unrolled ||
        !lanes_of(accumulator).empty())
      return std::nullopt;
    RegisterTile tile = {accumulator.buffer, {}, is_element_};
    for (const size_t position : accumulator.tile)
      tile.loops.emplace_back(loops()[position]).extent = ends_[position];
    return tile;
  }

  // Allocates and initialises a tile of accumulators, runs the loops inside, and passes the result
  // on.
  Stmt build_accumulator(size_t depth, size_t level, const Facts& facts) {
    const Accumulator& accumulator = accumulators_[level];
    const Reducer reducer = reduction_->reducer;
    Stmt work = build_loop(depth, level + 1, facts);
    const auto tile = as_register_tile(accumulator);
    if (tile && !packing_.padded_tiles.empty())
      work = with_half_tile(work, *tile, facts, capabilities_);
    if (skips_outer_passes_ && level == 0) return block({Allocate{accumulator.buffer}, work});
    const Stmt start =
        wrap_in_loops(accumulator.tile, write(accumulator, identity(reducer, reduction_.scalar())));
    Stmt finish;
    if (level == 0) {
      finish = finish_reduction(accumulator);
    } else if (!skips_outer_passes_) {
      const Accumulator& outer = accumulators_[level - 1];
      finish = wrap_in_loops(accumulator.tile,
                             write(outer, combine(reducer, read(outer), read(accumulator))));
    } else {
      finish = finish_block(accumulator, accumulators_[0]);
    }
    return block({Allocate{accumulator.buffer}, start, work, finish});
  }

  // Ends one K block where the outer accumulator's own passes are skipped (see find_accumulators).
  Stmt finish_block(const Accumulator& accumulator, const Accumulator& outer) {
    Expr is_first = make_bool(true);
    Expr is_last = make_bool(true);
    for (size_t position = outer.start; position < accumulator.start; ++position) {
      const Loop& loop = loops()[position];
      if (!loop.reduces) continue;
      is_first = is_first && eq(loop.var, 0);
      is_last = is_last && eq(loop.var, loop.extent - 1);
    }
    const Expr sum = combine(reduction_->reducer, read(outer), read(accumulator));
    return block({branch(!is_first, wrap_in_loops(accumulator.tile, write(accumulator, sum))),
                  branch(is_last, finish_reduction(accumulator),
                         wrap_in_loops(accumulator.tile, write(outer, read(accumulator))))});
  }

  static bool folds_together(const Loop& rows, const Loop& lanes) {
    const auto is_power_of_two = [](const Loop& loop) {
      const Wide extent = as_integer(loop.extent).value_or(0);
      return extent >= 2 && std::has_single_bit(static_cast<uint64_t>(extent));
    };
    return rows.kind == LoopKind::unrolled && as_integer(rows.extent) <= 16 &&
           is_power_of_two(rows) && is_power_of_two(lanes);
  }

  // Combines the lanes of several rows' accumulators by one tree of shuffles, and runs the epilogue
  // on the vector of their results.
  Stmt finish_rows_together(const Accumulator& accumulator, std::vector<size_t> tile,
                            const Loop& lanes) {
    const Reducer reducer = reduction_->reducer;
    const Loop& rows = loops()[tile.back()];
    const auto count = static_cast<int>(rows.extent->integer);
    const auto width = static_cast<int>(lanes.extent->integer);
    const int in_register = std::clamp(capabilities_.lanes_of(reduction_.scalar()), 2, width);
    Exprs registers;
    for (int row = 0; row < count; ++row) {
      Expr own = substitute(read(accumulator), {{rows.var, row}, {lanes.var, ramp(0, 1, width)}});
      for (int half = width / 2; half >= in_register; half /= 2)
        own = combine(reducer, slice(own, 0, half), slice(own, half, half));
      registers.push_back(own);
    }
    const Buffer results = make_private_buffer(stage_.name + "_results", reduction_.scalar(),
                                               {rows.extent}, capabilities_, stage_.span);
    const Store folded = {
        results, {ramp(0, 1, count)}, fold_lanes(reducer, concat(registers), in_register)};
    const Stmt finish = loop(rows.var, rows.extent, LoopKind::vectorized,
                             epilogue(load(results, {rows.var}), is_element_));
    tile.pop_back();
    return block({Allocate{results}, wrap_in_loops(tile, block({folded, finish}))});
  }

  // Reduces across the vector lanes and the GPU threads that share an element, and stores the
  // results.
  Stmt finish_reduction(const Accumulator& accumulator) {
    if (const auto tile = as_register_tile(accumulator)) {
      return store_register_tile(
          *tile, [&](const Expr& result) { return epilogue(result, is_element_); },
          cost_of(stage_.value) - cost_of(reduction_), facts_);
    }
    std::vector<size_t> tile = accumulator.tile;
    const std::vector<size_t> lanes = lanes_of(accumulator);
    std::erase_if(tile, [&](size_t position) { return loops()[position].reduces; });
    const bool is_one_vector = !capabilities_.is_gpu() && lanes.size() == 1 &&
                               (tile.empty() || loops()[tile.back()].kind != LoopKind::vectorized);
    if (is_one_vector && !tile.empty() && folds_together(loops()[tile.back()], loops()[lanes[0]]))
      return finish_rows_together(accumulator, tile, loops()[lanes[0]]);
    Expr result = read(accumulator);
    for (const size_t position : lanes)
      result = reduce_lanes(reduction_->reducer, result, loops()[position], is_one_vector);
    if (!spans_threads()) return wrap_in_loops(tile, epilogue(result, is_element_));
    Stmt body = reduce_across_threads(stage_.name, reduction_->reducer, result, loops(),
                                      [&](const Expr& all) { return epilogue(all, is_element_); });
    // The next iteration must not overwrite the partial results while other threads still read
    // them.
    const bool repeats = std::ranges::any_of(
        loops(), [](const Loop& loop) { return !loop.reduces && !loop.is_on_grid(); });
    if (repeats) body = block({body, Barrier{}});
    for (size_t i = tile.size(); i-- > 0;) {
      body = loop(loops()[tile[i]].var, loops()[tile[i]].extent, LoopKind::serial, body);
    }
    return body;
  }

  bool spans_threads() {
    return std::ranges::any_of(
        loops(), [](const Loop& loop) { return loop.reduces && is_thread(loop.kind); });
  }

  const Stage& stage_;
  const Capabilities& capabilities_;
  const SiteHook& hook_;
  LoopNest nest_;
  Expr reduction_;
  Facts facts_;
  Exprs ends_;                             // each loop's extent, clipped
  Expr is_element_;                        // this iteration's output element is in bounds
  Expr is_term_ = make_bool(true);         // and so is its term of the reduction
  Expr term_guard_ = make_bool(true);      // the term's own guard, which its loads do not depend on
  std::vector<Accumulator> accumulators_;  // outermost first
  bool skips_outer_passes_ = false;
  bool streams_ = is_true(stage_.schedule.streams);
  Packing packing_;
};

}  // namespace

Buffer make_private_buffer(const std::string& name, Scalar element, const Exprs& shape,
                           const Capabilities& capabilities, Span span, const Expr& is_used) {
  constexpr Wide max_stack_bytes = 16 << 10;
  const auto size = as_integer(product(shape) * bytes(element));
  const bool is_small =
      size && *size >= 0 && *size <= max_stack_bytes &&
      std::ranges::all_of(shape, [](const Expr& e) { return e.op() == Op::constant; });
  if (!is_small && capabilities.is_gpu()) {
    fail(span, "this schedule needs memory for {} in each thread, of no small constant size", name);
  }
  Exprs obtained = shape;
  if (!is_small) obtained[0] = select(is_used, shape[0], 0);
  return make_buffer({.name = name,
                      .element = element,
                      .shape = obtained,
                      .scope = is_small ? Scope::local : Scope::global,
                      .align_bytes = cache_line});
}

Stmt build_stage(const Stage& stage, const Facts& facts, const Capabilities& capabilities,
                 const SiteHook& hook) {
  return StageBuilder(stage, facts, capabilities, hook).run();
}

}  // namespace stridegen::lower
