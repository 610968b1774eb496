#include "lower/loops/build_stage.h"

#include <algorithm>
#include <cmath>

#include "lower/loops/edge_loads.h"
#include "lower/loops/scalar_reductions.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

Stmt prefetch(const Expr& element, StoreMode mode) {
  if (element.op() != Op::load) return {};
  return Store{element->buffer, indices_of(element), make_int(0, element.type()),
               predicate_of(element), mode};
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
    find_totals();
    sort_guards();
    for (size_t position = 0; position < loops().size(); ++position) clip(position);
    const Expr inner = reduction_.defined() ? reduction_[0] : stage_.value;
    packing_ = apply_packs(stage_, nest_, substitute(inner, nest_.values), capabilities_);
    return inside(0, 0, facts_);
  }

 private:
  // The partial results of the loops from `start` inward.
  struct Total {
    size_t start = 0;
    std::vector<size_t> tile;  // the loops that index it
    Exprs shape;
    Buffer buffer;
  };

  std::vector<Loop>& loops() { return nest_.loops; }

  void find_totals() {
    if (!reduction_.defined()) return;
    for (size_t position = 0; position < loops().size(); ++position) {
      const Loop& loop = loops()[position];
      if (loop.reduces && !loop.is_on_grid() && (totals_.empty() || loop.starts_total)) {
        totals_.push_back({position});
      }
    }
    if (totals_.empty()) totals_.push_back({loops().size()});
    for (Total& total : totals_) {
      Exprs shape;
      for (size_t position = total.start; position < loops().size(); ++position) {
        const Loop& loop = loops()[position];
        if (loop.reduces && loop.kind != LoopKind::vectorized) continue;
        total.tile.push_back(position);
        // A strip whose width a call decides can still be on the stack.
        const bool is_choice = loop.extent.op() == Op::select;
        const auto bound =
            is_choice ? constant_upper_bound(loop.extent, facts_, 1 << 10) : std::nullopt;
        shape.push_back(bound ? Expr(*bound) : loop.extent);
      }
      total.shape = shape;
    }
    // A large outer total is best never swept: the inner one's first turn sets it, and its last
    // goes straight to the output. For that the loops between them must turn at least once.
    passes_through_ = totals_.size() == 2 && totals_[0].tile.size() > totals_[1].tile.size() &&
                      std::ranges::none_of(loops(),
                                           [](const Loop& loop) {
                                             return loop.reduces && loop.kind != LoopKind::serial &&
                                                    loop.kind != LoopKind::unrolled;
                                           }) &&
                      is_rectangular(ranges_of(reduction_), variables_of(stage_.axes));
    Expr turns_twice = make_bool(!passes_through_);
    for (size_t position = totals_[0].start; passes_through_ && position < totals_[1].start;
         ++position) {
      Loop& loop = loops()[position];
      if (loop.reduces) turns_twice = turns_twice || lt(1, loop.extent);
      if (!loop.reduces || facts_.proves(lt(0, loop.extent))) continue;
      nest_.guards.push_back(lt(loop.var, loop.extent));
      loop.extent = max(loop.extent, 1);
    }
    if (contains_any(turns_twice, nest_.variables(0, loops().size())))
      turns_twice = make_bool(true);
    for (Total& total : totals_) {
      total.buffer = make_private_buffer(stage_.name + "_total", reduction_.scalar(), total.shape,
                                         capabilities_, stage_.span,
                                         &total == totals_.data() ? turns_twice : make_bool(true));
    }
  }

  void sort_guards() {
    Exprs reducing;
    for (const Loop& loop : loops()) {
      if (loop.reduces) reducing.push_back(loop.var);
    }
    Exprs of_element;
    for (const Expr& guard : nest_.guards) {
      if (!contains_any(guard, reducing)) of_element.push_back(guard);
    }
    is_element_ = all_of(of_element);
    // A ragged range is only defined for a real element.
    for (Expr& guard : nest_.guards) {
      if (!contains_any(guard, reducing)) continue;
      guard = guard_loads(guard, is_element_);
      is_term_ = is_term_ && guard;
    }
    for (size_t position = 0; position < loops().size(); ++position) {
      Expr& extent = loops()[position].extent;
      if (!extent->reads_memory) continue;
      const Expr is_wanted = has_element_inside(position);
      extent = select(is_wanted, guard_loads(extent, is_wanted), 0);
    }
  }

  // Whether any turn of the loops inside this one is a real element: then their first turn is.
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

  void clip(size_t position) {
    const Loop& loop = loops()[position];
    const bool must_turn = passes_through_ && loop.reduces && position < totals_[1].start;
    if (loop.is_flat() || loop.is_on_grid() || must_turn) {
      ends_.push_back(loop.extent);
      return;
    }
    Exprs unknown = nest_.variables(position + 1, loops().size());
    const Exprs guards = loop.reduces ? nest_.guards : conjuncts(is_element_);
    const bool holds_barriers =
        !nest_.packs.empty() || (spans_threads() && position < totals_[0].start);
    if (capabilities_.is_gpu() && holds_barriers) {
      // All threads must reach each barrier.
      for (const Loop& other : loops()) {
        if (is_thread(other.kind)) unknown.push_back(other.var);
      }
    }
    ends_.push_back(clipped_extent(loop, guards, unknown));
  }

  Stmt around(size_t position, const Stmt& body) {
    return with_reductions_as_loops(
        loop(loops()[position].var, ends_[position], loops()[position].kind, body));
  }

  Stmt over(const std::vector<size_t>& tile, Stmt body) {
    for (size_t i = tile.size(); i-- > 0;) body = around(tile[i], body);
    return body;
  }

  Exprs place_in(const Total& total) {
    Exprs indices;
    for (const size_t position : total.tile) indices.push_back(loops()[position].var);
    return indices;
  }
  Expr read(const Total& total) { return load(total.buffer, place_in(total)); }
  Stmt write(const Total& total, const Expr& value) {
    return with_reductions_as_loops(Store{total.buffer, place_in(total), value});
  }

  // Inside the last fill and the parallel loop, so that both ways share what is done there.
  [[nodiscard]] size_t streaming_depth() const {
    const auto parallel = std::ranges::find(nest_.loops, LoopKind::parallel, &Loop::kind);
    size_t depth = parallel != nest_.loops.end() ? parallel - nest_.loops.begin() + 1 : 0;
    for (const Packing::Fill& fill : packing_.fills) depth = std::max(depth, fill.depth);
    return depth;
  }

  // All that is inside the first `depth` loops, of which `level` totals have started.
  Stmt inside(size_t depth, size_t level, const Facts& facts) {
    Stmts stmts;
    for (const Packing::Fill& fill : packing_.fills) {
      if (fill.depth == depth) stmts.push_back(fill.build(facts));
    }
    const bool shares_tiles = capabilities_.is_gpu() && !stmts.empty();
    if (shares_tiles) stmts.emplace_back(Barrier{});
    const bool starts_total = level < totals_.size() && totals_[level].start == depth;
    const auto rest = [&](bool streams) {
      const bool before = std::exchange(streams_, streams);
      Stmt built = starts_total ? with_total(depth, level, facts) : next_loop(depth, level, facts);
      streams_ = before;
      return built;
    };
    const bool decides = !as_integer(nest_.streams) && depth == streaming_depth();
    stmts.push_back(decides ? branch(nest_.streams, rest(true), rest(false)) : rest(streams_));
    if (shares_tiles) stmts.emplace_back(Barrier{});
    if (!hook_) return block(stmts);
    Ranges inner;
    for (size_t position = depth; position < loops().size(); ++position) {
      inner.push_back({loops()[position].var, ends_[position]});
    }
    return hook_({nest_, depth, facts, inner}, block(stmts));
  }

  Stmt next_loop(size_t depth, size_t level, const Facts& facts) {
    if (depth == loops().size()) return block({prefetches(), innermost()});
    return around(depth,
                  inside(depth + 1, level, facts.with_range(loops()[depth].var, 0, ends_[depth])));
  }

  // A padded tile needs no predicate.
  Expr guarded(const Expr& value, const Expr& condition) {
    const Var marker = make_var("guard", Scalar::boolean);
    const bool has_totals = reduction_.defined() && !capabilities_.is_gpu();
    const Expr marked = rewrite_up(guard_loads(value, marker), [&](const Expr& node) {
      if (node.op() != Op::load) return node;
      if (std::ranges::count(packing_.padded_tiles, node->buffer) != 0)
        return load(node->buffer, indices_of(node));
      return has_totals ? load_for_totals(node, marker, condition, loops()) : node;
    });
    return substitute(marked, {{marker, condition}});
  }

  [[nodiscard]] Stmt prefetches() const {
    Stmts stmts;
    for (const te::Directive& each : nest_.prefetches) {
      const Expr element = substitute(each.at_run_time, nest_.values);
      // Many rows, a power of two apart, would push each other out of the first cache.
      const StoreMode mode = each.number <= 2 ? StoreMode::prefetch_near : StoreMode::prefetch_far;
      stmts.push_back(prefetch(element, mode));
    }
    return block(stmts);
  }

  Stmt innermost() {
    if (!reduction_.defined()) return store(guarded(packing_.value, is_element_), is_element_);
    const Total& total = totals_.back();
    const Expr term = guarded(packing_.value, is_element_ && is_term_);
    return write(
        total, select(is_term_, accumulated(reduction_->reducer, read(total), term), read(total)));
  }

  Stmt store(Expr value, const Expr& predicate) {
    const Exprs indices =
        map_each(substitute(stage_.indices, nest_.values),
                 [&](const Expr& index) { return guard_loads(index, is_element_); });
    if (stage_.kind == Stage::Kind::accumulate && stage_.mode == StoreMode::plain) {
      const Scalar held = is_half(value.scalar()) ? Scalar::f32 : value.scalar();
      value = cast(value.scalar(),
                   cast(held, load(stage_.target, indices, predicate)) + cast(held, value));
    }
    const StoreMode mode = streams_ && !capabilities_.is_gpu() ? StoreMode::streaming : stage_.mode;
    return with_reductions_as_loops(Store{stage_.target, indices, value, predicate, mode});
  }

  Stmt epilogue(const Expr& result, const Expr& predicate) {
    const Var marker = make_var("result", result.type());
    const Expr value = substitute(substitute(stage_.value, {{reduction_, marker}}), nest_.values);
    return store(substitute(guard_loads(value, is_element_), {{marker, result}}), predicate);
  }

  Stmt with_total(size_t depth, size_t level, const Facts& facts) {
    const Total& total = totals_[level];
    const Reducer reducer = reduction_->reducer;
    const Stmt work = next_loop(depth, level + 1, facts);
    if (passes_through_ && level == 0) return block({Allocate{total.buffer}, work});
    const Stmt start = over(total.tile, write(total, identity(reducer, reduction_.scalar())));
    Stmt finish;
    if (level == 0) {
      finish = finished(total);
    } else if (!passes_through_) {
      const Total& outer = totals_[level - 1];
      finish = over(total.tile, write(outer, combine(reducer, read(outer), read(total))));
    } else {
      finish = passed_through(total, totals_[0]);
    }
    return block({Allocate{total.buffer}, start, work, finish});
  }

  Stmt passed_through(const Total& total, const Total& outer) {
    Expr is_first = make_bool(true);
    Expr is_last = make_bool(true);
    for (size_t position = outer.start; position < total.start; ++position) {
      const Loop& loop = loops()[position];
      if (!loop.reduces) continue;
      is_first = is_first && eq(loop.var, 0);
      is_last = is_last && eq(loop.var, loop.extent - 1);
    }
    const Expr sum = combine(reduction_->reducer, read(outer), read(total));
    return block({branch(!is_first, over(total.tile, write(total, sum))),
                  branch(is_last, finished(total), over(total.tile, write(outer, read(total))))});
  }

  // Going through memory costs a tile little, and saves a copy of the epilogue for each row.
  Stmt finished_row_by_row(const Total& total) {
    Total done = total;
    done.buffer = make_private_buffer(stage_.name + "_done", reduction_.scalar(), total.shape,
                                      capabilities_, stage_.span);
    const Loop& rows = loops()[total.tile[0]];
    const Expr end = clipped_extent(rows, conjuncts(is_element_),
                                    nest_.variables(total.tile[0] + 1, loops().size()));
    Stmt finish = epilogue(read(done), is_element_);
    // The next tile's rows are far apart, and would each wait for their lines.
    if (const auto* store = finish.as<Store>();
        store != nullptr && stage_.target->scope == Scope::global && stage_.target->rank() == 2) {
      const Exprs next = substitute(store->indices, {{rows.var, rows.var + rows.extent}});
      finish = block({prefetch(load(stage_.target, next), StoreMode::prefetch_far), finish});
    }
    return block({Allocate{done.buffer}, over(total.tile, write(done, read(total))),
                  loop(rows.var, end, LoopKind::serial,
                       over({total.tile.begin() + 1, total.tile.end()}, finish))});
  }

  // Combines the lanes or the threads, and stores the results.
  Stmt finished(const Total& total) {
    std::vector<size_t> tile = total.tile;
    const bool is_register_tile = !capabilities_.is_gpu() && total.buffer->scope == Scope::local &&
                                  tile.size() >= 2 && loops()[tile[0]].kind == LoopKind::unrolled &&
                                  !loops()[tile.back()].reduces;
    if (is_register_tile) return finished_row_by_row(total);
    Expr result = read(total);
    if (!tile.empty() && loops()[tile.back()].reduces) {
      const Loop& lanes = loops()[tile.back()];
      const auto count = static_cast<int>(*as_integer(lanes.extent));
      tile.pop_back();
      if (capabilities_.is_gpu() || count < 1) {
        const Expr lane = result;
        result = identity(reduction_->reducer, reduction_.scalar());
        for (int i = 0; i < count; ++i) {
          const Expr own = substitute(lane, {{lanes.var, i}});
          result = i == 0 ? own : combine(reduction_->reducer, result, own);
        }
      } else {
        result =
            fold_lanes(reduction_->reducer, substitute(result, {{lanes.var, ramp(0, 1, count)}}));
      }
    }
    if (!spans_threads()) return over(tile, epilogue(result, is_element_));
    Stmt body = across_threads(result);
    // Another turn must not overwrite the partial results while they are being read.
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

  Stmt across_threads(const Expr& own) {
    Expr member = 0;
    Expr team = 0;
    int64_t members = 1;
    Expr teams = 1;
    for (const Loop& loop : loops()) {
      if (!is_thread(loop.kind)) continue;
      Expr& place = loop.reduces ? member : team;
      place = place * loop.extent + loop.var;
      if (loop.reduces) members *= static_cast<int64_t>(*as_integer(loop.extent));
      if (!loop.reduces) teams = teams * loop.extent;
    }
    const Buffer partial = make_buffer({.name = stage_.name + "_partial",
                                        .element = own.scalar(),
                                        .shape = {members, teams},
                                        .scope = Scope::shared});
    // The first `width` members each combine every `width`th of the `count` values that are left.
    const auto gathered = [&](int64_t width, int64_t count) {
      const Expr first = width == 1 ? Expr(0) : member;
      Expr value = load(partial, {first, team});
      for (int64_t step = width; step < count; step += width) {
        const Expr exists = lt(first, std::min(width, count - step));
        const Expr more =
            combine(reduction_->reducer, value, load(partial, {first + step, team}, exists));
        value = count - step >= width ? more : select(exists, more, value);
      }
      return value;
    };
    Stmts stmts = {Allocate{partial}, Store{partial, {member, team}, own}, Barrier{}};
    // Two steps of the same length, where one would be long.
    constexpr int64_t most_in_one_step = 16;
    if (members > most_in_one_step) {
      const auto width = static_cast<int64_t>(std::ceil(std::sqrt(members)));
      stmts.push_back(
          branch(lt(member, width), Store{partial, {member, team}, gathered(width, members)}));
      stmts.emplace_back(Barrier{});
      members = width;
    }
    stmts.push_back(branch(lt(member, 1), epilogue(gathered(1, members), is_element_)));
    return block(stmts);
  }

  const Stage& stage_;
  const Capabilities& capabilities_;
  const SiteHook& hook_;
  LoopNest nest_;
  Expr reduction_;
  Facts facts_;
  Exprs ends_;  // each loop's extent, clipped
  Expr is_element_;
  Expr is_term_ = make_bool(true);
  std::vector<Total> totals_;
  bool passes_through_ = false;
  bool streams_ = is_true(nest_.streams);
  Packing packing_;
};

}  // namespace

Buffer make_private_buffer(const std::string& name, Scalar element, const Exprs& shape,
                           const Capabilities& capabilities, Span span, const Expr& is_used) {
  constexpr Wide most_on_stack = 16 << 10;
  const auto size = as_integer(product(shape) * bytes(element));
  const bool is_small =
      size && *size >= 0 && *size <= most_on_stack &&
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
