#include "lower/loops/build_loops.h"

#include <algorithm>

#include "lower/loops/build_stage.h"
#include "lower/loops/overlap_turns.h"
#include "tir/arith/interval.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// For each axis of `buffer`, what the statement may read. Nothing if it reads none of it.
using Region = std::optional<std::vector<Interval>>;

void widen(Region& region, const Stmt& stmt, const Buffer& buffer, const Intervals& loops) {
  for (const Expr& expr : own_exprs(stmt)) {
    for (const Expr& access : find_all(expr, Op::load)) {
      if (access->buffer != buffer) continue;
      const bool is_first = !region;
      if (is_first) region.emplace(buffer->rank());
      for (size_t axis = 0; axis < buffer->rank(); ++axis) {
        Interval reach = interval_of(access[axis], loops);
        if (!reach.low.defined()) reach.low = 0;
        if (!reach.high.defined()) reach.high = buffer->shape[axis] - 1;
        Interval& known = (*region)[axis];
        known = is_first ? reach : Interval{min(known.low, reach.low), max(known.high, reach.high)};
      }
    }
  }
  const auto* nest = stmt.as<For>();
  const Intervals inside = nest != nullptr ? intervals_of({{nest->var, nest->end}}, loops) : loops;
  map_children(stmt, [&](const Stmt& child) {
    widen(region, child, buffer, inside);
    return child;
  });
}

Stmt without_prefetches_of(const Buffer& buffer, const Stmt& stmt) {
  return rewrite_up(stmt, [&](const Stmt& each) {
    const auto* store = each.as<Store>();
    return store != nullptr && store->buffer == buffer && is_prefetch(store->mode) ? Stmt() : each;
  });
}

// Such as a row's total, which a driver would fetch from shared memory for each element.
Stmt with_single_value_read_once(const Buffer& buffer, const Stmt& reader) {
  if (buffer->scope != Scope::shared || is_half(buffer->element) ||
      buffer->element == Scalar::boolean || !is_integer(product(buffer->shape), 1))
    return reader;
  const Var value = make_var(buffer->name, buffer->element);
  const auto named = [&](const Expr& node) {
    const bool is_own = node.op() == Op::load && node->buffer == buffer;
    return is_own ? select(predicate_of(node), value, make_int(0, node.type())) : node;
  };
  return block({Let{value, load(buffer, Exprs(buffer->rank(), 0))},
                map_exprs(reader, [&](const Expr& expr) { return rewrite_up(expr, named); })});
}

bool is_unrolled(const Stage& stage, size_t axis) {
  return std::ranges::any_of(stage.schedule, [&](const te::Directive& each) {
    return each.primitive == te::Primitive::unroll && each.names[0] == stage.axes[axis].var->name;
  });
}

// The part of a producer's axis that one turn of its reader computes.
struct Cut {
  Expr extent;
  Expr is_inside = make_bool(true);  // where a constant extent runs past what is wanted
  Expr room;                         // for the largest such part
};

Cut cut_of(const Expr& wanted, const Expr& whole, const Expr& origin, const Var& var,
           bool needs_constant, const Facts& facts) {
  constexpr int64_t largest_tile_side = 1 << 14;
  constexpr int64_t largest_whole_side = 1 << 10;
  Cut cut = {.extent = simplify(wanted, facts)};
  if (as_integer(cut.extent) && as_integer(whole)) cut.extent = min(cut.extent, whole);
  // The range of a subscript that comes from data is constant too, but far too long to run.
  if (as_integer(cut.extent) &&
      (as_integer(whole) || as_integer(cut.extent) <= largest_tile_side)) {
    cut.is_inside = lt(origin + var, whole);
  } else {
    cut.extent = simplify(min(cut.extent, whole - origin), facts);
  }
  if (needs_constant && !as_integer(cut.extent) && as_integer(whole))
    cut.is_inside = lt(var, std::exchange(cut.extent, whole));
  const auto bound = constant_upper_bound(
      cut.extent, facts, cut.extent == whole ? largest_whole_side : largest_tile_side);
  cut.room = bound ? Expr(std::max<int64_t>(*bound, 1)) : whole;
  return cut;
}

// Builds one root stage with all that is computed at its loops.
class NestBuilder {
 public:
  NestBuilder(const std::vector<Stage>& stages, const Capabilities& capabilities)
      : stages_(stages), capabilities_(capabilities) {}

  Stmt build(const Stage& stage, const Facts& facts) {
    return build_stage(stage, facts, capabilities_, [&](const Site& site, Stmt body) {
      if (site.depth < site.nest.loops.size() && site.nest.loops[site.depth].overlaps)
        body = overlap_turns(body, site.nest.loops[site.depth].var, site.facts);
      for (size_t i = stages_.size(); i-- > 0;) {
        const te::Directive* at = attachment_of(stages_[i]);
        if (at == nullptr || at->names[0] != stage.name) continue;
        const size_t position = site.nest.position_of(at->names[1], stage.name, at->span);
        if (site.nest.depth_inside(position) == site.depth)
          body = attach(stages_[i], stage, site, body);
      }
      return body;
    });
  }

 private:
  static Region region_of(const Stage& producer, const Stage& host, const Site& site,
                          const Stmt& body) {
    Region region;
    if (producer.shared_axes == 0) {
      widen(region, body, producer.target, {});
      return region;
    }
    region.emplace();
    for (size_t axis = 0; axis < producer.axes.size(); ++axis) {
      region->push_back(
          axis < producer.shared_axes
              ? interval_of(site.nest.values.at(host.axes[axis].var), intervals_of(site.inner))
              : Interval{0, producer.axes[axis].extent - 1});
    }
    return region;
  }

  Stmt attach(const Stage& producer, const Stage& host, const Site& site, const Stmt& body) {
    const Region region = region_of(producer, host, site, body);
    if (!region) return body;
    Stage part = producer;
    part.axes = fresh_ranges(producer.axes);
    Exprs origin;
    Exprs shape;
    Substitution shifted;
    Expr is_inside = make_bool(true);
    for (size_t axis = 0; axis < part.axes.size(); ++axis) {
      const Expr& whole = producer.axes[axis].extent;
      const Interval& reach = (*region)[axis];
      const Var& var = part.axes[axis].var;
      origin.push_back(simplify(max(reach.low, 0), site.facts));
      shifted[producer.axes[axis].var] = origin[axis] + var;
      const Cut cut = cut_of(reach.high - origin[axis] + 1, whole, origin[axis], var,
                             is_unrolled(producer, axis), site.facts);
      is_inside = is_inside && cut.is_inside;
      part.axes[axis].extent = cut.extent;
      shape.push_back(cut.room);
      for (Var& ordered : part.ordered)
        ordered = substitute(ordered, {{producer.axes[axis].var, var}});
    }
    part = map_expressions(part, [&](const Expr& expr) { return substitute(expr, shifted); });
    part.predicate = part.predicate && simplify(is_inside, site.facts.with(part.axes));

    const bool is_private = producer.is_temporary && !producer.is_pinned;
    const Buffer own = is_private ? private_buffer(producer, shape) : producer.target;
    const auto moved = [&](const Expr& expr) {
      return rewrite_up(expr, [&](const Expr& node) {
        if (node.op() != Op::load || node->buffer != producer.target) return node;
        Exprs indices = indices_of(node);
        for (size_t axis = 0; axis < indices.size(); ++axis)
          indices[axis] = indices[axis] - origin[axis];
        return load(own, indices, predicate_of(node));
      });
    };
    if (is_private) {
      part.target = own;
      part.indices = variables_of(part.axes);
      part.value = moved(part.value);
      Stage simpler = part;
      simpler.value = simplify(part.value, site.facts.with(part.axes));
      // The directives may name the loops of a reduction that has no terms here.
      if (main_reduction(simpler).defined() || !main_reduction(part).defined()) part = simpler;
    }
    const Stmt work = branch(producer.condition, build(part, site.facts.with(producer.condition)));
    const Stmt fence = capabilities_.is_gpu() ? Stmt(Barrier{}) : Stmt();
    if (!is_private) return block({work, fence, body});
    const Stmt reader = map_exprs(without_prefetches_of(producer.target, body), moved);
    return block({Allocate{own}, work, fence, with_single_value_read_once(own, reader)});
  }

  [[nodiscard]] Buffer private_buffer(const Stage& producer, Exprs shape) const {
    const Scalar element = producer.target->element;
    if (capabilities_.is_gpu()) {
      return make_buffer(
          {.name = producer.name, .element = element, .shape = shape, .scope = Scope::shared});
    }
    // Rows start on cache lines, and an odd count of them keeps a column out of a single set.
    const auto is_tall = [](const Expr& extent) { return !is_integer(extent, 1); };
    const size_t rows = std::ranges::find_if(shape, is_tall) - shape.begin();
    if (rows + 1 < shape.size()) {
      // Rows of any length may be huge, so there is room for no more of them than exist.
      if (!as_integer(shape.back())) shape[rows] = min(shape[rows], producer.axes[rows].extent);
      const int line = cache_line / bytes(element);
      shape.back() = simplify((ceil_div(shape.back(), line) / 2 * 2 + 1) * line);
    }
    return make_private_buffer(producer.name, element, shape, capabilities_, producer.span);
  }

  const std::vector<Stage>& stages_;
  const Capabilities& capabilities_;
};

// A tile at the edge of a tensor is smaller than the others, and its memory serves them all.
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

// An estimate, in operations on single elements.
Expr work_of(const Stage& stage) {
  Expr work = product(extents_of(stage.axes)) * (cost_of(stage.value) + 1);
  const Expr reduction = main_reduction(stage);
  if (!reduction.defined()) return work;
  const Intervals loops = intervals_of(ranges_of(reduction), intervals_of(stage.axes));
  for (const Range& range : ranges_of(reduction)) {
    const Expr last = loops.at(range.var).high;
    constexpr int guess = 16;
    work = work * (last.defined() ? last + 1 : Expr(guess));
  }
  return work;
}

class KernelBuilder {
 public:
  KernelBuilder(const Flow& flow, const Target& target, Lowered& lowered)
      : flow_(flow), target_(target), lowered_(lowered) {}

  Stmt build(const Plan& plan, size_t level) {
    level_ = level;
    Stmts stmts;
    for (const Buffer& temporary : flow_.temporaries) stmts.emplace_back(Allocate{temporary});
    for (const Group& group : plan) {
      const Expr runs = simplify(group.condition, flow_.facts);
      if (is_false(runs)) continue;
      Facts facts = flow_.facts.with(group.condition);
      std::vector<std::pair<Expr, Stmt>> choices;
      for (const Variant& variant : group.variants) {
        const Expr condition = simplify(variant.condition, facts);
        if (is_false(condition)) continue;
        choices.emplace_back(condition, build(variant, facts.with(condition)));
        if (is_true(condition)) break;
        facts = facts.with(!condition);
      }
      Stmt chosen;
      for (size_t i = choices.size(); i-- > 0;) {
        chosen = branch(choices[i].first, choices[i].second, chosen);
      }
      stmts.push_back(branch(runs, block({group.prologue, chosen})));
    }
    return block(stmts);
  }

 private:
  Stmt build(const Variant& variant, const Facts& facts) {
    Stmts stmts = {variant.prologue};
    for (const Buffer& temporary : variant.temporaries) stmts.emplace_back(Allocate{temporary});
    Stmts in_order;
    for (const Stage& stage : variant.stages) {
      if (attachment_of(stage) != nullptr) continue;
      Expr runs = stage.condition;
      Expr work = 0;
      Expr has_elements = make_bool(false);
      for (const Stage& member : variant.stages) {
        if (attachment_of(member) == nullptr && &member != &stage) continue;
        work = work + work_of(member);
        if (&member == &stage || !member.is_temporary || member.is_pinned) {
          has_elements = has_elements || all_positive(extents_of(member.axes));
        }
      }
      const Facts outside = facts.with(variant.host_loops);
      runs = simplify(runs && has_elements, outside);
      const Facts inside = outside.with(runs);
      if (inside.is_absurd()) continue;
      const Stmt body = NestBuilder(variant.stages, target_.levels[level_]).build(stage, inside);
      check_all_readers_were_inside(body, variant.stages);
      in_order.push_back(
          branch(runs, invoke(stage, variant, with_largest_tiles(body, {}), inside, work)));
    }
    Stmt all = block(in_order);
    for (size_t i = variant.host_loops.size(); i-- > 0;)
      all = loop(variant.host_loops[i].var, variant.host_loops[i].extent, LoopKind::serial, all);
    return block({block(stmts), all});
  }

  static void check_all_readers_were_inside(const Stmt& body, const std::vector<Stage>& stages) {
    for (const Stage& stage : stages) {
      const te::Directive* at = attachment_of(stage);
      if (at == nullptr || !stage.is_temporary || stage.is_pinned) continue;
      for (const Access& access : accesses_of(body)) {
        if (access.buffer != stage.target) continue;
        fail(at->span, "{} is also read outside the loop {} of {}, so it cannot be computed there",
             stage.name, at->names[1], at->names[0]);
      }
    }
  }

  Stmt invoke(const Stage& stage, const Variant& variant, const Stmt& body, const Facts& facts,
              const Expr& work) {
    // Waking a thread takes as long as this many operations.
    constexpr int64_t worth_threads = 1 << 18;
    std::string name = flow_.signature.name + "_" + stage.name;
    if (!variant.name.empty()) name += "_" + variant.name;
    Kernel& kernel = lowered_.kernel;
    kernel.functions.push_back(
        {.name = name, .body = body, .level = level_, .may_alias = flow_.may_alias});
    lowered_.facts.push_back(facts);
    return Invoke{kernel.functions.size() - 1, 1, simplify(le(worth_threads, work), facts)};
  }

  const Flow& flow_;
  const Target& target_;
  Lowered& lowered_;
  size_t level_ = 0;
};

}  // namespace

Stmt by_level(const Stmts& bodies) {
  Stmt body = bodies[0];
  for (size_t level = 1; level < bodies.size(); ++level)
    body = branch(eq(field(Field::cpu_level), static_cast<int64_t>(level)), bodies[level], body);
  return body;
}

Lowered build_loops(const Flow& flow, const std::vector<Plan>& plans, const Target& target) {
  Lowered lowered = {.kernel = {.signature = flow.signature}, .entry_facts = flow.facts};
  lowered.kernel.entry = {
      .name = flow.signature.name, .params = flow.params, .body = block(flow.contract)};
  for (size_t level = 0; level < plans.size(); ++level) {
    lowered.bodies.push_back(KernelBuilder(flow, target, lowered).build(plans[level], level));
  }
  return lowered;
}

}  // namespace stridegen::lower
