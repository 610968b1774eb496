#include "lower/autoschedule/normal_form.h"

#include <algorithm>

#include "lower/schedule/writer.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// Whether the access's stride also holds beyond the extent of `var`. That of [var / 4, var % 4]
// holds only for var < 4.
bool keeps_stride_past_extent(const Expr& access, const Var& var) {
  return std::ranges::all_of(
      indices_of(access), [&](const Expr& index) { return stride_along(index, var).has_value(); });
}

// Whether the two ranges appear only in the subscripts of accesses that are contiguous across them.
bool can_merge(const Stage& stage, const Range& outer, const Range& inner, const Facts& facts) {
  const Exprs both = {outer.var, inner.var};
  const Ranges loops = all_ranges(stage);
  if (innermost_value(stage)->has_reduction || !is_rectangular({outer, inner}, loops_of(stage)) ||
      std::ranges::any_of(loops,
                          [&](const Range& each) { return contains_any(each.extent, both); }))
    return false;
  const Facts inside = facts.with(loops);
  Substitution hidden;
  for (const Expr& access : accesses_of(stage)) {
    if (!continues_across(access, outer, inner, inside)) return false;
    hidden[access] = make_var("operand", access.type());
  }
  Exprs rest = {stage.predicate, stage.value};
  if (const Expr reduction = main_reduction(stage); reduction.defined()) {
    hidden[reduction] = make_var("result", reduction.type());
    rest.push_back(reduction[0]);
  }
  return std::ranges::none_of(substitute(rest, hidden),
                              [&](const Expr& each) { return contains_any(each, both); });
}

// Replaces two adjacent ranges with their product, and records that as a fusion.
void join_ranges(Ranges& ranges, size_t outer, Schedule& schedule, const Facts& facts) {
  Range& inner = ranges[outer + 1];
  schedule.applied.push_back({Fuse{ranges[outer].var, inner.var, inner.var}});
  inner.extent = simplify(max(ranges[outer].extent, 0) * max(inner.extent, 0), facts);
  ranges.erase(ranges.begin() + static_cast<ptrdiff_t>(outer));
}

Stage merge_with_next_range(Stage stage, size_t outer, const Facts& facts) {
  const Expr reduction = main_reduction(stage);
  Ranges ranges = ranges_of(reduction);
  Substitution merged = {{ranges[outer].var, 0}};
  const Expr term = substitute(reduction[0], merged);
  join_ranges(ranges, outer, stage.schedule, facts);
  merged[reduction] = reduce(reduction->reducer, ranges, term);
  return with_substitution(std::move(stage), merged);
}

// What a subscript divides the axis by, if that divides its extent too. Otherwise undefined.
Expr exact_divisor_of(const Stage& stage, const Range& axis, const Facts& facts) {
  for (const Expr& divisor : divisors_of(axis.var, innermost_value(stage), stage)) {
    if (facts.proves(lt(0, divisor)) && divisor != axis.extent &&
        is_integer(simplify(axis.extent % divisor, facts), 0))
      return divisor;
  }
  return {};
}

// The quotients and remainders of the variable by values that are known on entry, but not before.
Exprs run_time_divisions(const Expr& term, const Var& var, const Stage& stage) {
  Exprs found;
  walk(term, [&](const Expr& node) {
    if ((node.op() == Op::div || node.op() == Op::mod) && node[0] == var && !as_integer(node[1]) &&
        is_known_before(node[1], loops_of(stage)))
      found.push_back(node);
    return true;
  });
  return found;
}

}  // namespace

Exprs divisors_of(const Var& var, const Expr& expr, const Stage& stage) {
  Exprs found;
  walk(expr, [&](const Expr& node) {
    if ((node.op() != Op::div && node.op() != Op::mod) || node[0] != var) return true;
    const Expr& divisor = node[1];
    if (as_integer(divisor) ? divisor->integer > 1 && divisor->integer <= INT16_MAX
                            : is_known_before(divisor, loops_of(stage)))
      found.push_back(divisor);
    return true;
  });
  return found;
}

bool continues_across(const Expr& access, const Range& outer, const Range& inner,
                      const Facts& inside) {
  const Exprs both = {outer.var, inner.var};
  if (!contains_any(access, both)) return true;
  if (access->buffer->scope != Scope::global || contains_any(predicate_of(access), both) ||
      !keeps_stride_past_extent(access, inner.var))
    return false;
  const auto outer_stride = stride_of(access, outer.var, inside);
  const auto inner_stride = stride_of(access, inner.var, inside);
  return outer_stride && inner_stride && !contains_any(*inner_stride, both) &&
         inside.proves(eq(*outer_stride, *inner_stride * inner.extent));
}

Stage merge_axes(Stage stage, const Facts& facts) {
  for (size_t inner = stage.axes.size(); inner-- > 1;) {
    if (can_merge(stage, stage.axes[inner - 1], stage.axes[inner], facts))
      stage = fuse_axes(std::move(stage), inner - 1, facts);
  }
  return stage;
}

Stage merge_reduction_ranges(Stage stage, const Facts& facts, const std::vector<Buffer>& tiles) {
  if (!main_reduction(stage).defined()) return stage;
  for (size_t inner = ranges_of(main_reduction(stage)).size(); inner-- > 1;) {
    const Ranges ranges = ranges_of(main_reduction(stage));
    const auto reads_a_tile = [&](const Expr& each) {
      return contains(each, ranges[inner].var) && std::ranges::count(tiles, each->buffer) != 0;
    };
    if (std::ranges::any_of(loads_of(stage), reads_a_tile) ||
        !can_merge(stage, ranges[inner - 1], ranges[inner], facts))
      continue;
    stage = merge_with_next_range(std::move(stage), inner - 1, facts);
  }
  return stage;
}

Stage fuse_axes(Stage stage, size_t outer, const Facts& facts) {
  const Range high = stage.axes[outer];
  const Range low = stage.axes[outer + 1];
  const Facts inside = facts.with(all_ranges(stage));
  Substitution fused = {{high.var, low.var / low.extent}, {low.var, low.var % low.extent}};
  for (const Expr& access : accesses_of(stage)) {
    if (continues_across(access, high, low, inside))
      fused[access] = substitute(access, {{high.var, 0}});
  }
  // The division needs a positive divisor, which the product's being positive does not prove.
  if (!can_merge(stage, high, low, facts)) stage.condition = stage.condition && lt(0, low.extent);
  const Exprs indices = indices_of(substitute(load(stage.target, stage.indices), fused));
  stage = with_substitution(stage, fused);
  stage.indices = indices;
  join_ranges(stage.axes, outer, stage.schedule, facts);
  return stage;
}

Stage split_axis(Stage stage, size_t axis, const Expr& divisor, const Facts& facts) {
  const Range whole = stage.axes[axis];
  // A directive can split only by a constant.
  stage.is_nameable = stage.is_nameable && as_integer(divisor);
  ScheduleWriter names(stage);
  const Range outer = {names.fresh(whole.var->name + "o"), simplify(whole.extent / divisor, facts)};
  const Range inner = {names.fresh(whole.var->name + "i"), divisor};
  stage.schedule.applied.push_back({Split{whole.var, outer.var, inner.var, divisor,
                                          static_cast<int64_t>(as_integer(divisor).value_or(1))}});
  stage.axes[axis] = inner;
  stage.axes.insert(stage.axes.begin() + static_cast<ptrdiff_t>(axis), outer);
  return with_substitution(stage, {{whole.var, outer.var * divisor + inner.var},
                                   {whole.var / divisor, outer.var},
                                   {whole.var % divisor, inner.var}});
}

Stage split_divided_axes(Stage stage, const Facts& facts, size_t first, int64_t max_divisor) {
  for (size_t axis = stage.axes.size(); axis-- > first;) {
    const Expr divisor = exact_divisor_of(stage, stage.axes[axis], facts);
    if (divisor.defined() && as_integer(divisor).value_or(INT64_MAX) <= max_divisor &&
        !is_among(stage.axes[axis].var, stage.ordered))
      stage = split_axis(std::move(stage), axis, divisor, facts);
  }
  return stage;
}

Stage absorb_leading_fusions(Stage stage, const Facts& facts) {
  while (stage.kind == Stage::Kind::define && !stage.schedule.transforms.empty()) {
    const auto* first = std::get_if<Fuse>(&stage.schedule.transforms[0].action);
    if (first == nullptr) break;
    const Fuse fuse = *first;
    const LoopList& roots = stage.schedule.roots;
    const auto outer = static_cast<size_t>(std::ranges::find(roots, fuse.outer) - roots.begin());
    const Ranges loops = all_ranges(stage);
    const size_t rank = stage.axes.size();
    if (outer + 1 >= roots.size() || roots[outer + 1] != fuse.inner || outer + 1 == rank ||
        !is_rectangular(loops, {}))
      break;
    if (outer < rank) {
      stage = fuse_axes(std::move(stage), outer, facts);
    } else if (can_merge(stage, loops[outer], loops[outer + 1], facts)) {
      stage = merge_with_next_range(std::move(stage), outer - rank, facts);
    } else {
      break;
    }
    Schedule& schedule = stage.schedule;
    schedule.applied.back() = schedule.transforms[0];
    schedule.transforms.erase(schedule.transforms.begin());
    schedule.roots[outer + 1] = fuse.fused;
    schedule.roots.erase(schedule.roots.begin() + static_cast<ptrdiff_t>(outer));
  }
  return stage;
}

std::optional<SplitRanges> split_divided_range(Stage stage, const Facts& facts) {
  const Expr reduction = main_reduction(stage);
  if (reduction[0]->has_reduction || !is_rectangular(all_ranges(stage), {})) return std::nullopt;
  Ranges ranges = ranges_of(reduction);
  const auto position = std::ssize(ranges) - 1;
  Expr term = reduction[0];
  Expr condition = make_bool(true);
  ScheduleWriter names(stage);
  for (Exprs divisions;
       !(divisions = run_time_divisions(term, ranges[position].var, stage)).empty();) {
    const Range whole = ranges[position];
    const Expr divisor = (*std::ranges::min_element(
        divisions, {}, [](const Expr& each) { return each[1]->depth; }))[1];
    condition = condition && lt(0, divisor) && eq(whole.extent % divisor, 0);
    const Facts divides = facts.with(condition);
    const Range outer = {names.fresh(whole.var->name + "o"),
                         simplify(whole.extent / divisor, divides)};
    const Range inner = {names.fresh(whole.var->name + "i"), divisor};
    Substitution parts = {{whole.var, outer.var * divisor + inner.var}};
    for (const Expr& each : divisions) {
      const Expr ratio = simplify(each[1] / divisor, divides);
      if (!is_integer(simplify(ratio * divisor - each[1], divides), 0) ||
          !divides.proves(lt(0, ratio)))
        return std::nullopt;
      parts[each] =
          each.op() == Op::div ? outer.var / ratio : outer.var % ratio * divisor + inner.var;
    }
    term = substitute(term, parts);
    ranges[position] = inner;
    ranges.insert(ranges.begin() + position, outer);
  }
  if (term == reduction[0]) return std::nullopt;
  stage.value = substitute(stage.value, {{reduction, reduce(reduction->reducer, ranges, term)}});
  stage.is_nameable = false;  // a directive can split only by a constant
  return SplitRanges{stage, simplify(condition, facts)};
}

Stage without_broadcast_subscripts(Stage stage, const Facts& facts) {
  stage.value = rewrite_up(stage.value, [&](const Expr& node) {
    if (node.op() != Op::load || node->buffer->scope != Scope::global) return node;
    Exprs indices = indices_of(node);
    for (size_t axis = 0; axis < indices.size(); ++axis) {
      if (is_integer(simplify(node->buffer->strides[axis], facts), 0)) indices[axis] = 0;
    }
    return load(node->buffer, indices, predicate_of(node));
  });
  return stage;
}

Stage with_known_extents(Stage stage, const Facts& facts) {
  for (Range& axis : stage.axes) {
    if (const Expr known = simplify(axis.extent, facts); as_integer(known)) axis.extent = known;
  }
  if (const Expr reduction = main_reduction(stage); reduction.defined()) {
    Ranges ranges = ranges_of(reduction);
    for (Range& range : ranges) {
      if (const Expr known = simplify(range.extent, facts); as_integer(known)) range.extent = known;
    }
    stage.value =
        substitute(stage.value, {{reduction, reduce(reduction->reducer, ranges, reduction[0])}});
  }
  return stage;
}

}  // namespace stridegen::lower
