#include "lower/loops/compute_at.h"

#include <algorithm>
#include <ranges>

#include "lower/loops/build_stage.h"
#include "lower/loops/fuse_nests.h"
#include "lower/loops/software_pipeline.h"
#include "lower/schedule/writer.h"
#include "lower/sliding_window.h"
#include "tir/arith/simplify.h"
#include "tir/arith/uniform_bound.h"
#include "tir/print.h"

namespace stridegen::lower {
namespace {

// The bounding box of the elements that some code reads: an interval for each axis. Nothing if it
// reads none.
using Region = std::optional<std::vector<Interval>>;

// Bounds inference: grows `region` to hold every element of `buffer` that the statement may read,
// by interval arithmetic over the loops inside it.
void add_reads(Region& region, const Stmt& stmt, const Buffer& buffer, const Intervals& loops) {
  for (const Expr& expr : own_exprs(stmt)) {
    for (const Expr& access : find_all(expr, Op::load)) {
      if (access->buffer != buffer) continue;
      const bool is_first = !region;
      if (is_first) region.emplace(buffer->rank());
      for (size_t axis = 0; axis < buffer->rank(); ++axis) {
        Interval interval = interval_of(access[axis], loops);
        if (!interval.low.defined()) interval.low = 0;
        if (!interval.high.defined()) interval.high = buffer->shape[axis] - 1;
        Interval& known = (*region)[axis];
        known = is_first ? interval
                         : Interval{min(known.low, interval.low), max(known.high, interval.high)};
      }
    }
  }
  const auto* nest = stmt.as<For>();
  const Intervals inside = nest != nullptr ? intervals_of({{nest->var, nest->end}}, loops) : loops;
  map_children(stmt, [&](const Stmt& child) {
    add_reads(region, child, buffer, inside);
    return child;
  });
}

// The values of a fused axis in one iteration of the site's loop. The inner loops may run past the
// end of their block, under a guard. The interval must not, or two iterations would compute the
// same row, which is wrong for a stage that reads what it overwrites.
Interval rows_inside(const Site& site, const Expr& row) {
  const Intervals inner = intervals_of(site.inner);
  Interval rows = interval_of(row, inner);
  const Exprs inner_variables = variables_of(site.inner);
  const auto is_inner = [&](const Var& var) { return is_among(var, inner_variables); };
  for (const Expr& guard : site.nest.guards) {
    if (guard.op() != Op::lt || !contains(row, guard[0]) ||
        contains_any(guard[1], inner_variables) ||
        !std::ranges::all_of(find_all(guard[0], Op::variable), is_inner))
      continue;
    const Var position = make_var("position");
    const Intervals guarded = intervals_of({{position, guard[1]}}, inner);
    rows.high = min(rows.high, interval_of(substitute(row, {{guard[0], position}}), guarded).high);
  }
  return rows;
}

Stmt without_prefetches_of(const Buffer& buffer, const Stmt& stmt) {
  return rewrite_up(stmt, [&](const Stmt& each) {
    const auto* store = each.as<Store>();
    return store != nullptr && store->buffer == buffer && is_prefetch(store->mode) ? Stmt() : each;
  });
}

bool is_unrolled(const Stage& stage, size_t axis) {
  return std::ranges::any_of(stage.schedule.transforms, [&](const Transform& each) {
    const auto* set = std::get_if<SetKind>(&each.action);
    return set != nullptr && set->kind == LoopKind::unrolled &&
           set->loop == stage.schedule.roots[axis];
  });
}

// One axis of the tile of a producer that is computed in one iteration of its consumer.
struct TileAxis {
  Expr extent;
  Expr is_inside = make_bool(true);  // the guard, where a constant extent may overshoot
  Expr capacity;                     // the extent to allocate, enough for every iteration
};

// `wanted` elements from `origin` on, of an axis whose extent is `whole`. A constant extent is kept
// where possible, so that its loop can be unrolled or vectorized.
TileAxis tile_axis(const Expr& wanted, const Expr& whole, const Expr& origin, const Var& var,
                   bool needs_constant, const Facts& facts) {
  constexpr int64_t largest_tile_side = 1 << 14;
  constexpr int64_t largest_whole_side = 1 << 10;
  TileAxis side = {.extent = simplify(wanted, facts)};
  if (as_integer(side.extent) && as_integer(whole)) side.extent = min(side.extent, whole);
  // The range of a data-dependent subscript is constant too, but far too long to run.
  if (as_integer(side.extent) &&
      (as_integer(whole) || as_integer(side.extent) <= largest_tile_side)) {
    side.is_inside = lt(origin + var, whole);
  } else {
    side.extent = simplify(min(side.extent, whole - origin), facts);
  }
  if (needs_constant && !as_integer(side.extent) && as_integer(whole))
    side.is_inside = lt(var, std::exchange(side.extent, whole));
  const auto bound = constant_upper_bound(
      side.extent, facts, side.extent == whole ? largest_whole_side : largest_tile_side);
  side.capacity = bound ? Expr(std::max<int64_t>(*bound, 1)) : whole;
  return side;
}

// A GPU's loops over threads, if the site is outside all of them. A whole workgroup then computes
// one tile.
std::vector<Loop> threads_inside(const Site& site) {
  std::vector<Loop> threads;
  for (size_t position = 0; position < site.nest.loops.size(); ++position) {
    const Loop& loop = site.nest.loops[position];
    if (!is_thread(loop.kind)) continue;
    if (position < site.depth) return {};
    threads.push_back(loop);
  }
  std::ranges::sort(threads, std::ranges::greater(), &Loop::kind);
  return threads;
}

// Deals the elements of a tile of this constant shape to the threads in turn.
Stage among_threads(Stage tile, const Exprs& shape, const std::vector<Loop>& threads) {
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Range& range = tile.axes[axis];
    tile.predicate = tile.predicate && lt(range.var, std::exchange(range.extent, shape[axis]));
  }
  if (tile.axes.empty()) tile.axes = {{make_var("only"), 1}};
  tile.schedule = {};
  ScheduleWriter write(tile);
  LoopId rest = write.fuse(ids_of(tile.axes));
  for (const Loop& loop : std::views::reverse(threads)) {
    const auto parts = write.split(rest, static_cast<int64_t>(as_integer(loop.extent).value()));
    write.set_kind(parts.inner, loop.kind);
    rest = parts.outer;
  }
  return tile;
}

// Builds a stage, and recursively the producers that are computed at its loops.
class NestBuilder {
 public:
  NestBuilder(const std::vector<Stage>& stages, const Capabilities& capabilities,
              NestsByStage& nests)
      : stages_(stages), capabilities_(capabilities), nests_(nests) {}

  Stmt build(const Stage& stage, const Facts& facts) {
    return build_stage(stage, facts, capabilities_, [&](const Site& site, Stmt body) {
      if (site.depth == 0) nests_.try_emplace(stage.name, site.nest);
      if (site.depth < site.nest.loops.size() && site.nest.loops[site.depth].overlaps)
        body = software_pipeline(body, site.nest.loops[site.depth].var, site.facts);
      body = block({block(rings_[{stage.name, site.depth}]), body});
      rings_.erase({stage.name, site.depth});
      Producer later;  // of the stages that join the next one to be attached
      for (size_t i = stages_.size(); i-- > 0;) {
        if (!is_attached_at(i, stage, site)) continue;
        const Producer own = attach(stages_[i], stage, site, body);
        later = {block({own.memory, later.memory}),
                 fuse_nests(own.work, later.work, Dependence::none)};
        if (i > 0 && stages_[i].joins_previous && is_attached_at(i - 1, stage, site)) continue;
        body = block({later.memory, later.work, body});
        later = {};
      }
      return body;
    });
  }

 private:
  struct Producer {
    Stmt memory;
    Stmt work;
  };

  [[nodiscard]] bool is_attached_at(size_t position, const Stage& consumer,
                                    const Site& site) const {
    const auto& at = stages_[position].schedule.attachment;
    return at && at->consumer == consumer.name &&
           site.nest.depth_inside(site.nest.position_of(at->loop)) == site.depth;
  }

  [[nodiscard]] Region region_of(const Stage& producer, const Stage& consumer, const Site& site,
                                 const Stmt& body) const {
    Region region;
    if (producer.fused_axes == 0) {
      // A sliding reader may have to compute all of its window.
      Intervals nothing_held;
      walk(body, [&](const Stmt& stmt) {
        const auto* let = stmt.as<Let>();
        if (let != nullptr && is_among(let->var, held_counts_)) nothing_held[let->var] = {0, 0};
      });
      add_reads(region, body, producer.target, nothing_held);
      return region;
    }
    region.emplace();
    for (size_t axis = 0; axis < producer.axes.size(); ++axis) {
      region->push_back(axis < producer.fused_axes
                            ? rows_inside(site, site.nest.values.at(consumer.axes[axis].var))
                            : Interval{0, producer.axes[axis].extent - 1});
    }
    return region;
  }

  // The one axis along which the region moves as the site's loop advances. If it stands still, any
  // axis will do, and only the first iteration computes anything.
  static size_t sliding_axis(const Stage& producer, const std::vector<Interval>& region,
                             const Site& site) {
    const Attachment& at = *producer.schedule.attachment;
    const Loop& loop = site.nest.loops[site.nest.position_of(at.loop)];
    if (loop.kind != LoopKind::serial || loop.reduces || loop.overlaps) {
      fail(at.span, "{} can slide only along a serial loop over the elements of {}, but {} is {}",
           producer.name, at.consumer, loop.name(),
           loop.reduces    ? "a reduction's"
           : loop.overlaps ? "overlapped"
                           : to_string(loop.kind));
    }
    const auto moves = [&](const Interval& each) {
      return contains(each.low + each.high, loop.var);
    };
    if (std::ranges::count_if(region, moves) > 1) {
      fail(at.span,
           "a window slides along one axis, but what {} reads of {} moves along several as {} "
           "advances; use compute_at",
           at.consumer, producer.name, loop.name());
    }
    return (std::ranges::find_if(region, moves) - region.begin()) % region.size();
  }

  // A window along one axis of a producer.
  struct Window {
    Let held;       // how many of the needed rows the ring holds already
    Expr new_rows;  // how many follow those
    Expr ring;      // its size, or the whole extent if the window has no bound
  };

  Window window_of(const Interval& needed, const Expr& whole, const Site& site) {
    const Var& step = site.nest.loops[site.depth - 1].var;
    const Interval now = {simplify(max(needed.low, 0), site.facts),
                          simplify(min(needed.high, whole - 1), site.facts)};
    const Substitution earlier = {{step, step - 1}};
    const Interval before = {substitute(now.low, earlier), substitute(now.high, earlier)};
    const Var held = held_counts_.emplace_back(make_var("rows_held"));
    Exprs loops = find_all(now.high - now.low, Op::variable);
    std::erase_if(loops, [&](const Var& var) { return var->id < first_loop_id_; });
    const Expr most = uniform_upper_bound(now.high - now.low + 1, loops);
    return {{held, first_new_row(now, before, eq(step, 0)) - now.low},
            now.high + 1 - now.low - held,
            ring_size(most.defined() ? most : whole)};
  }

  // Builds the computation of the producer's region, and makes `body` read it from there.
  Producer attach(const Stage& producer, const Stage& consumer, const Site& site, Stmt& body) {
    const Region region = region_of(producer, consumer, site, body);
    if (!region) return {};
    Stage tile = producer;
    tile.axes = fresh_ranges(producer.axes);
    Exprs origin;
    Exprs shape;
    Substitution shifted;
    Expr is_inside = make_bool(true);
    const bool slides = producer.schedule.attachment->slides && !region->empty();
    const size_t sliding = slides ? sliding_axis(producer, *region, site) : SIZE_MAX;
    Window window;
    for (size_t axis = 0; axis < tile.axes.size(); ++axis) {
      const Expr& whole = producer.axes[axis].extent;
      const Interval& interval = (*region)[axis];
      const Var& var = tile.axes[axis].var;
      origin.push_back(simplify(max(interval.low, 0), site.facts));
      shifted[producer.axes[axis].var] = origin[axis] + var;
      TileAxis side = tile_axis(interval.high - origin[axis] + 1, whole, origin[axis], var,
                                is_unrolled(producer, axis), site.facts);
      if (axis == sliding) {
        window = window_of(interval, whole, site);
        shifted[producer.axes[axis].var] = origin[axis] + window.held.var + var;
        side = {.extent = window.new_rows, .capacity = window.ring};
      }
      is_inside = is_inside && side.is_inside;
      tile.axes[axis].extent = side.extent;
      shape.push_back(side.capacity);
      for (Var& ordered : tile.ordered)
        ordered = substitute(ordered, {{producer.axes[axis].var, var}});
    }
    tile = with_substitution(tile, shifted);
    tile.predicate = tile.predicate && simplify(is_inside, site.facts.with(tile.axes));

    const bool is_private = producer.is_temporary && !producer.is_materialized;
    const std::vector<Loop> threads = threads_inside(site);
    const Buffer own = !threads.empty() ? shared_buffer(producer, shape)
                       : is_private     ? private_buffer(producer, shape)
                                        : producer.target;
    const auto moved = [&](const Expr& expr) {
      return redirect_loads(expr, producer.target, own, [&](Exprs indices) {
        for (size_t axis = 0; axis < indices.size(); ++axis)
          indices[axis] = axis == sliding ? place_in_ring(indices[axis], window.ring)
                                          : indices[axis] - origin[axis];
        return indices;
      });
    };
    if (is_private) {
      tile.target = own;
      tile.indices = variables_of(tile.axes);
      if (slides)
        tile.indices[sliding] = place_in_ring(shifted.at(producer.axes[sliding].var), window.ring);
      tile.value = moved(tile.value);
      for (Pack& pack : tile.schedule.packs) pack.operands = map_each(pack.operands, moved);
      Stage simpler = tile;
      simpler.value = simplify(tile.value, site.facts.with(tile.axes));
      // The schedule may refer to the loops of a reduction that has no terms here, or to operands
      // as they were written.
      if (tile.schedule.packs.empty() &&
          (main_reduction(simpler).defined() || !main_reduction(tile).defined()))
        tile = simpler;
    }
    if (!threads.empty()) tile = among_threads(tile, shape, threads);
    Stmt work = branch(producer.condition, build(tile, site.facts.with(producer.condition)));
    // Such a site runs once in a workgroup, so the tile is never written again.
    if (!threads.empty()) work = block({work, Barrier{}});
    if (!is_private) return {{}, work};
    body = map_exprs(without_prefetches_of(producer.target, body), moved);
    if (!slides) return {Allocate{own}, work};
    rings_[{consumer.name, site.depth - 1}].emplace_back(Allocate{own});
    return {{}, block({window.held, work})};
  }

  [[nodiscard]] Buffer shared_buffer(const Stage& producer, const Exprs& shape) {
    const int room = capabilities_.shaders.shared_bytes;
    const Scalar element = producer.target->element;
    shared_bytes_ += as_integer(product(shape)).value_or(room) * std::max(bytes(element), 4);
    if (shared_bytes_ > room)
      fail(producer.span, "the tile of {} may not fit in {} bytes of shared memory", producer.name,
           room);
    return make_buffer(
        {.name = producer.name, .element = element, .shape = shape, .scope = Scope::shared});
  }

  [[nodiscard]] Buffer private_buffer(const Stage& producer, Exprs shape) const {
    const Scalar element = producer.target->element;
    // A row of symbolic length may be huge, so no more rows are allocated than the tensor has.
    const bool is_constant = as_integer(product(shape)).has_value();
    for (size_t axis = 0; axis < shape.size() && !is_constant; ++axis) {
      if (!is_integer(shape[axis], 1) && (axis == 0 || is_integer(shape[axis - 1], 1)) &&
          axis + 1 < shape.size())
        shape[axis] = min(shape[axis], producer.axes[axis].extent);
    }
    shape = with_padded_rows(shape, element);
    return make_private_buffer(producer.name, element, shape, capabilities_, producer.span);
  }

  const std::vector<Stage>& stages_;
  const Capabilities& capabilities_;
  NestsByStage& nests_;
  uint64_t first_loop_id_ = make_var("marker")->id;  // older variables are known on entry
  Wide shared_bytes_ = 0;
  Exprs held_counts_;  // of the sliding windows so far
  // The windows' memory, by the consumer and the depth at which it is allocated.
  std::map<std::pair<std::string, size_t>, Stmts> rings_;
};

void check_all_readers_were_inside(const Stmt& body, const std::vector<Stage>& stages) {
  for (const Stage& stage : stages) {
    const auto& at = stage.schedule.attachment;
    if (!at || !stage.is_temporary || stage.is_materialized) continue;
    for (const Access& access : accesses_of(body)) {
      if (access.buffer != stage.target) continue;
      fail(at->span, "{} is also read outside the loop {} of {}, so it cannot be computed there",
           stage.name, at->loop.name(), at->consumer);
    }
  }
}

}  // namespace

Stmt with_largest_tiles(const Stmt& stmt, const Intervals& counters) {
  if (const auto* nest = stmt.as<For>()) {
    return For{nest->var, nest->begin, nest->end, nest->kind,
               with_largest_tiles(nest->body, intervals_of({{nest->var, nest->end}}, counters))};
  }
  const auto* allocate = stmt.as<Allocate>();
  if (allocate == nullptr || allocate->buffer->scope != Scope::global) {
    return map_children(stmt,
                        [&](const Stmt& child) { return with_largest_tiles(child, counters); });
  }
  BufferInfo info = *allocate->buffer;
  for (Expr& extent : info.shape) {
    extent = interval_of(extent, counters).high;
    expect(extent.defined(), "a tile of scratch memory has no largest size");
  }
  return Allocate{make_buffer(info)};
}

Stmt build_with_producers(const Stage& root, const std::vector<Stage>& stages, const Facts& facts,
                          const Capabilities& capabilities, NestsByStage& nests) {
  const Stmt body = NestBuilder(stages, capabilities, nests).build(root, facts);
  check_all_readers_were_inside(body, stages);
  return with_largest_tiles(body);
}

}  // namespace stridegen::lower
