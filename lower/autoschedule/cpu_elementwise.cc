// Stages without a reduction: maps, permutations, stencils, scans and updates.
#include <algorithm>

#include "lower/autoschedule/rules.h"
#include "lower/loops/loop_nest.h"
#include "tir/arith/interval.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

using te::Primitive;

// Elements of one row in one task, and rows in one task.
constexpr int64_t task_columns = 1 << 13;
constexpr int64_t task_rows = 16;

LoopNames names_before(const Stage& stage, size_t last_axes) {
  return names_of({stage.axes.begin(), stage.axes.end() - static_cast<ptrdiff_t>(last_axes)});
}

// The output would leave the last cache before anyone reads it, so fetching its lines is a waste.
Expr is_past_the_cache(const Stage& stage) {
  constexpr int64_t least_bytes = 16 << 20;
  return le(least_bytes / bytes(stage.target->element), product(extents_of(stage.axes)));
}

// Neighbouring rows read some of the same elements, so computing them together saves loads.
bool rows_share_loads(const Stage& stage) {
  if (stage.axes.size() < 2) return false;
  const Var& row = stage.axes[stage.axes.size() - 2].var;
  const Exprs loads = simplify(loads_of(stage));
  return std::ranges::any_of(loads, [&](const Expr& each) {
    return contains(each, row) && contains(each, stage.axes.back().var) &&
           is_among(simplify(substitute(each, {{row, row + 1}})), loads);
  });
}

// A short last axis, such as a pixel's channels, fills vectors only together with the one before.
bool joins_last_axes(const Stage& stage, int lanes, const Facts& facts) {
  const size_t rank = stage.axes.size();
  if (rank < 2 || as_integer(stage.axes.back().extent).value_or(lanes) >= lanes) return false;
  const auto stride = stride_of(load(stage.target, stage.indices), stage.axes[rank - 2].var, facts);
  return stride && *stride == stage.axes.back().extent && stage.target->scope == Scope::global;
}

Stage by_rows(Stage stage, const Facts& facts, const Capabilities& capabilities,
              bool is_dense = true) {
  if (stage.axes.empty()) return stage;
  ScheduleWriter write(stage);
  const int natural = natural_lanes(stage, capabilities);
  int64_t lanes = elementwise_lanes(stage, capabilities);
  if (!is_dense) lanes = std::min<int64_t>(lanes, std::max(32, natural));
  LoopNames loops = names_of(stage.axes);
  const Wide width = std::max<Wide>(as_integer(stage.axes.back().extent).value_or(INT32_MAX), 1);
  const bool joins = joins_last_axes(stage, natural, facts);
  std::string column = loops.back();
  loops.pop_back();
  if (joins) {
    column = write.fuse({loops.back(), column});
    loops.pop_back();
    lanes = static_cast<int64_t>(width) * (width % 2 == 0 ? std::max(1, natural / 2) : natural);
  } else if (width <= Wide{4} * natural) {
    lanes = static_cast<int64_t>(width);
  }
  const bool unrolls_rows =
      is_dense && !joins && rows_share_loads(stage) && cost_of(stage.value) <= 64;
  if (unrolls_rows) lanes = std::min<int64_t>(lanes, int64_t{2} * natural);

  LoopNames inner;
  const bool is_one_vector = !joins && lanes == width;
  const auto chunks = is_one_vector ? ScheduleWriter::Split{"", column}
                                    : write.split(column, task_columns / lanes * lanes);
  const auto vectors = is_one_vector ? chunks : write.split(chunks.inner, lanes);
  std::string unrolled;
  if (!loops.empty()) {
    const auto rows = write.split(loops.back(), is_one_vector ? task_columns / lanes : task_rows);
    loops.back() = rows.outer;
    const auto pairs =
        unrolls_rows ? write.split(rows.inner, 4) : ScheduleWriter::Split{rows.inner, ""};
    inner = {pairs.outer};
    unrolled = pairs.inner;
  }
  write.reorder(loops + chunks.outer + inner + vectors.outer + unrolled + vectors.inner);
  write.parallel(write.fuse(loops + chunks.outer));
  write.unroll(unrolled);
  write.vectorize(vectors.inner);
  return stage;
}

// Tiles of `across` and the last axis, into which the named inputs are first turned.
Stage by_tiles(Stage stage, size_t across, const LoopNames& turned,
               const Capabilities& capabilities) {
  ScheduleWriter write(stage);
  const int widest = capabilities.vector_bytes / natural_lanes(stage, capabilities);
  const int64_t tile_rows = widest > 4 ? 32 : 64;
  const auto width = static_cast<int64_t>(
      std::clamp<Wide>(as_integer(stage.axes.back().extent).value_or(INT32_MAX), 1, 64));
  const int64_t lanes =
      std::min<int64_t>(width, std::min(elementwise_lanes(stage, capabilities), 32));
  LoopNames outer = names_before(stage, 1);
  const auto rows = write.split(outer[across], width < 64 ? 4 * tile_rows : tile_rows);
  outer.erase(outer.begin() + static_cast<ptrdiff_t>(across));
  const auto columns = write.split(stage.axes.back().var->name, width);
  write.reorder(outer + rows.outer + columns.outer + rows.inner + columns.inner);
  const std::string tile = write.fuse(outer + rows.outer + columns.outer);
  write.parallel(tile);
  const auto vectors = write.split(columns.inner, lanes);
  write.vectorize(vectors.inner);
  for (const std::string& name : turned) write.add(Primitive::pack, {name, tile});
  return stage;
}

// Squares are turned in registers on their way from the inputs to the output. A block is large
// enough both ways for the processor to see each row as a stream, and fetch ahead.
Stage by_squares(Stage stage, size_t across, const Facts& facts, const Capabilities& capabilities) {
  ScheduleWriter write(stage);
  const int side = transpose_side(stage.target->element, capabilities);
  const int line = std::max(side, 64 / bytes(stage.target->element));
  const bool has_blocked_input = std::ranges::any_of(loads_of(stage), [&](const Expr& each) {
    return !stride_of(each, stage.axes[across].var, facts);
  });
  const auto width = static_cast<int64_t>(
      std::min<Wide>(as_integer(stage.axes.back().extent).value_or(INT32_MAX), 4 * line));
  const bool is_narrow = width < 4 * line;
  LoopNames outer = names_before(stage, 1);
  const auto row_blocks = write.split(outer[across], has_blocked_input ? line
                                                     : is_narrow       ? 4096
                                                                       : 256);
  outer.erase(outer.begin() + static_cast<ptrdiff_t>(across));
  const auto rows = write.split(row_blocks.inner, side);
  const auto column_blocks = write.split(
      stage.axes.back().var->name, has_blocked_input ? 4096 : (width + side - 1) / side * side);
  const auto columns = write.split(column_blocks.inner, side);
  const LoopNames tasks = outer + column_blocks.outer + row_blocks.outer;
  // The side whose squares lie together in memory is gone through in order.
  write.reorder(tasks +
                (has_blocked_input ? LoopNames{columns.outer, rows.outer}
                                   : LoopNames{rows.outer, columns.outer}) +
                rows.inner + columns.inner);
  write.parallel(write.fuse(tasks));
  if (has_blocked_input) write.unroll(rows.outer);
  if (!has_blocked_input && width <= line) write.unroll(columns.outer);
  write.add(Primitive::transpose, {rows.inner});
  write.vectorize(columns.inner);
  return stage;
}

// Every load is dense along `across`, or the same all along it.
bool reads_only_across(const Stage& stage, size_t across, const Facts& facts, int side) {
  constexpr int64_t most_cost = 8;
  return cost_of(stage.value) <= most_cost &&
         as_integer(stage.axes.back().extent).value_or(side) >= side &&
         std::ranges::all_of(loads_of(stage), [&](const Expr& each) {
           const auto stride = stride_of(each, stage.axes[across].var, facts, side);
           return stride && (is_integer(*stride, 1) || is_integer(*stride, 0));
         });
}

// Joins neighbouring axes that every access runs through as one, such as the rows and columns of a
// compact picture whose channels are blocked.
Stage with_joined_axes(Stage stage, const Facts& facts) {
  for (size_t axis = stage.axes.size(); axis-- > 1;) {
    const Range outer = stage.axes[axis - 1];
    const Range inner = stage.axes[axis];
    const Facts inside = facts.with(stage.axes);
    Substitution hidden;
    const bool joins = std::ranges::all_of(accesses_of(stage), [&](const Expr& each) {
      const auto far = stride_of(each, outer.var, inside);
      const auto near = stride_of(each, inner.var, inside);
      hidden[each] =
          select(predicate_of(each), make_var("operand", each.type()), make_int(0, each.type()));
      const bool is_linear = each->buffer->scope == Scope::global && far && near &&
                             !contains_any(*near, {outer.var, inner.var});
      return !contains_any(each, {outer.var, inner.var}) ||
             (is_linear && inside.proves(eq(*far, *near * inner.extent)));
    });
    if (!joins || stage.value->has_reduction ||
        contains_any(stage.predicate, {outer.var, inner.var}) ||
        contains_any(substitute(stage.value, hidden), {outer.var, inner.var})) {
      continue;
    }
    // The inner index runs on past its extent, which an address does not mind.
    stage = map_expressions(stage,
                            [&](const Expr& expr) { return substitute(expr, {{outer.var, 0}}); });
    stage.axes[axis].extent = simplify(max(outer.extent, 0) * max(inner.extent, 0), facts);
    stage.axes.erase(stage.axes.begin() + static_cast<ptrdiff_t>(axis - 1));
  }
  return stage;
}

// The inputs that may be far apart along the last axis and dense along `across`.
LoopNames inputs_to_turn(const Stage& stage, size_t across, const Facts& facts, int side) {
  LoopNames names;
  for (const Expr& each : loads_of(stage)) {
    const auto along = stride_of(each, stage.axes.back().var, facts, side);
    const auto other = stride_of(each, stage.axes[across].var, facts, side);
    const Wide step = along ? as_integer(*along).value_or(INT32_MAX) : 0;
    const bool may_be_dense = other && (is_integer(*other, 1) || other->op() == Op::variable);
    if ((step > 4 || step < -4) && may_be_dense && each->buffer->scope == Scope::global &&
        std::ranges::count(names, each->buffer->name) == 0) {
      names.push_back(each->buffer->name);
    }
  }
  return names;
}

Group with_canonical_axes(const Stage& original, const Canonical& canonical,
                          const RuleContext& context) {
  const Capabilities& capabilities = context.capabilities;
  const Stage& stage = canonical.stage;
  const Facts& facts = context.flow.facts;
  Group group = {.rule = "elementwise",
                 .condition = all_positive(extents_of(original.axes)),
                 .prologue = canonical.prologue};
  if (!is_false(canonical.is_transposed)) {
    const size_t across = stage.axes.size() - 2;
    const int side = transpose_side(stage.target->element, capabilities);
    const Expr is_large = le(side, stage.axes[across].extent) && le(side, stage.axes.back().extent);
    const Exprs loads = loads_of(stage);
    const bool has_one_input = loads.size() == 1 && loads[0]->buffer->rank() == stage.axes.size();
    const Expr is_direct = has_one_input ? eq(loads[0]->buffer->strides[across], 1) &&
                                               eq(stage.target->strides.back(), 1)
                                         : make_bool(true);
    const bool turns_directly = reads_only_across(stage, across, facts.with(is_direct), side);
    group.variants.push_back(
        {"transposed",
         canonical.is_transposed && is_large && (turns_directly ? is_direct : make_bool(true)),
         {turns_directly ? by_squares(stage, across, facts, capabilities)
                         : by_tiles(stage, across, inputs_to_turn(stage, across, facts, side),
                                    capabilities)}});
  }
  if (capabilities.has_streaming_stores && !reads(Step(stage), stage.target) &&
      !stage.is_temporary) {
    Stage streamed = by_rows(stage, facts.with(canonical.is_dense), capabilities);
    ScheduleWriter(streamed).add(Primitive::stream, {});
    group.variants.push_back(
        {"streaming", canonical.is_dense && is_past_the_cache(stage), {streamed}});
  }
  const bool has_views = !is_true(canonical.is_dense);
  group.variants.push_back({has_views ? "dense" : "",
                            canonical.is_dense,
                            {by_rows(stage, facts.with(canonical.is_dense), capabilities)}});
  if (has_views)
    group.variants.push_back(
        {"any", make_bool(true), {by_rows(stage, facts, capabilities, false)}});
  return group;
}

// A producer that a stencil's tile needs only a slightly larger tile of.
bool is_read_nearby(const Stage& producer, const Stage& reader) {
  if (producer.axes.size() != reader.axes.size()) return false;
  const Expr reduction = main_reduction(reader);
  const Intervals taps = intervals_of(reduction.defined() ? ranges_of(reduction) : Ranges());
  constexpr int farthest = 16;
  return std::ranges::all_of(loads_of(reader), [&](const Expr& each) {
    for (size_t axis = 0; each->buffer == producer.target && axis < reader.axes.size(); ++axis) {
      const Interval reach = interval_of(each[axis], taps);
      if (!reach.low.defined() || !reach.high.defined()) return false;
      const Var& var = reader.axes[axis].var;
      const Facts inside =
          Facts().with(reader.axes).with(lt(var, producer.axes[axis].extent + farthest));
      const int allowed = axis + 3 < reader.axes.size() ? 0 : farthest;
      if (!inside.proves(le(var - allowed, reach.low) && le(reach.high, var + allowed)))
        return false;
    }
    return true;
  });
}

// Private copies of the target, whose number depends on sizes alone, then their sum.
Variant with_private_copies(const Stage& stage, const Facts& facts,
                            const Capabilities& capabilities) {
  constexpr int64_t copies = 8;
  constexpr int64_t least_points = 1 << 16;
  const Scalar element = stage.target->element;
  const Scalar held = is_half(element) ? Scalar::f32 : element;
  Ranges whole;
  for (const Expr& extent : stage.target->shape)
    whole.push_back({make_var(fmt::format("e{}", whole.size())), extent});
  const Range copy = {make_var("copy"), copies};
  Ranges all = whole;
  all.insert(all.begin(), copy);
  const Stage zero =
      make_temporary_stage(stage.name + "_copies", all, make_int(0, held), stage.span);

  Stage spread = stage;
  spread.name = zero.name;
  spread.target = zero.target;
  spread.value = cast(held, stage.value);
  Range& shared = *std::ranges::find(spread.axes, stage.ordered[0], &Range::var);
  const Expr extent = shared.extent;
  shared.extent = ceil_div(extent, copies);
  const Expr place = copy.var * shared.extent + shared.var;
  spread = map_expressions(
      spread, [&](const Expr& expr) { return substitute(expr, {{stage.ordered[0], place}}); });
  spread.predicate = lt(place, extent);
  spread.axes.insert(spread.axes.begin(), copy);
  spread.indices.insert(spread.indices.begin(), copy.var);
  spread = with_distinct_loop_names(spread);
  ScheduleWriter(spread).parallel(spread.axes[0].var->name);
  vectorize_alone(spread, facts, capabilities);

  Expr total = cast(held, load(stage.target, variables_of(whole)));
  for (int64_t i = 0; i < copies; ++i) {
    total = total + substitute(load(zero.target, variables_of(all)), {{copy.var, i}});
  }
  const Stage sum = {.name = stage.name,
                     .target = stage.target,
                     .axes = whole,
                     .indices = variables_of(whole),
                     .value = cast(element, total),
                     .span = stage.span};
  const Expr points = product(extents_of(stage.axes));
  return {"copies",
          le(least_points, points) && le(product(stage.target->shape), points / (4 * copies)) &&
              le(copies, extent),
          {by_rows(zero, facts, capabilities), spread, by_rows(sum, facts, capabilities)},
          {zero.target}};
}

// The ordered axes run in order on one thread; the others are shared out.
Stage in_order(Stage stage, const Facts& facts, const Capabilities& capabilities) {
  ScheduleWriter write(stage);
  LoopNames free;
  LoopNames ordered;
  for (const Range& axis : stage.axes)
    (is_among(axis.var, stage.ordered) ? ordered : free).push_back(axis.var->name);
  if (is_running_sum(stage)) {
    vectorize_alone(stage, facts, capabilities);
    write.parallel(write.fuse(free));
    return stage;
  }
  if (free.empty()) return stage;
  if (!is_among(stage.axes.back().var, stage.ordered)) {
    constexpr int64_t strip = 1024;
    const auto strips = write.split(free.back(), strip);
    const auto vectors = write.split(strips.inner, elementwise_lanes(stage, capabilities));
    free.back() = strips.outer;
    write.reorder(free + ordered + vectors.outer + vectors.inner);
    write.vectorize(vectors.inner);
  } else if (stage.kind == Stage::Kind::scan &&
             !facts.proves(lt(stage.axes[stage.axes.size() - 2].extent, 4))) {
    // Several rows at once hide the latency from one element to the next.
    const auto rows = write.split(free.back(), 4);
    free.back() = rows.outer;
    write.reorder(free + ordered + rows.inner);
    write.unroll(rows.inner);
  } else {
    write.reorder(free + ordered);
  }
  write.parallel(write.fuse(free));
  return stage;
}

}  // namespace

int elementwise_lanes(const Stage& stage, const Capabilities& capabilities) {
  const int64_t cost = cost_of(stage.value);
  const int vectors = cost <= 32 ? 4 : cost <= 64 ? 2 : 1;
  return std::min(64, natural_lanes(stage, capabilities) * vectors);
}

void vectorize_alone(Stage& stage, const Facts& facts, const Capabilities& capabilities,
                     size_t shared_axes) {
  if (main_reduction(stage).defined())
    return schedule_reduction(stage, facts, capabilities, shared_axes, false);
  if (stage.axes.size() <= shared_axes) return;
  ScheduleWriter write(stage);
  if (is_among(stage.axes.back().var, stage.ordered)) {
    const int lanes = 2 * natural_lanes(stage, capabilities);
    if (is_running_sum(stage))
      write.vectorize(write.split(stage.axes.back().var->name, lanes).inner);
    if (stage.kind != Stage::Kind::scan && cost_of(stage.value) <= 8) {
      write.unroll(write.split(stage.axes.back().var->name, 8).inner);
    }
    return;
  }
  write.vectorize(
      write.split(stage.axes.back().var->name, elementwise_lanes(stage, capabilities)).inner);
}

Group elementwise_on_cpu(const Stage& given, const RuleContext& context) {
  const Capabilities& capabilities = context.capabilities;
  const Stage stage = with_joined_axes(given, context.flow.facts);
  const int lanes = natural_lanes(stage, capabilities);
  const bool has_short_rows =
      !stage.axes.empty() && as_integer(stage.axes.back().extent).value_or(lanes) < lanes;
  if (!rows_share_loads(stage)) {
    const auto canonical = canonicalize_axes(stage, context);
    if (canonical &&
        !(has_short_rows && canonical->stage.axes.back().extent.op() == Op::variable)) {
      return with_canonical_axes(stage, *canonical, context);
    }
  }
  Group group = {.rule = "elementwise"};
  const Expr is_dense = context.unit_strides({&stage, 1}, 0);
  const Facts dense = context.flow.facts.with(is_dense);
  const int side = transpose_side(stage.target->element, capabilities);
  Stage best = by_rows(stage, dense, capabilities);
  for (size_t across = 0;
       across + 1 < stage.axes.size() && !has_short_rows && !stage.value->has_reduction; ++across) {
    const Facts inside = dense.with(stage.axes);
    const bool has_unit_stride = std::ranges::any_of(loads_of(stage), [&](const Expr& each) {
      const auto stride = stride_of(each, stage.axes[across].var, inside, side);
      return stride && is_integer(*stride, 1);
    });
    const LoopNames turned = inputs_to_turn(stage, across, inside, side);
    if (has_unit_stride && !turned.empty() && loads_of(stage).size() <= 4) {
      best = reads_only_across(stage, across, inside, side)
                 ? by_squares(stage, across, inside, capabilities)
                 : by_tiles(stage, across, turned, capabilities);
    }
  }
  group.variants.push_back({is_true(is_dense) ? "" : "dense", is_dense, {best}});
  group.variants.push_back(
      {"any", make_bool(true), {by_rows(stage, context.flow.facts, capabilities, false)}});
  return group;
}

std::optional<Match> stencil_on_cpu(const RuleContext& context, size_t first) {
  constexpr size_t most_stages = 8;
  std::vector<Stage> stages = context.stages_from(first, most_stages);
  const auto is_plain = [&](const Stage& stage) {
    return stage.kind == Stage::Kind::define && stage.axes.size() >= 2 &&
           is_true(stage.condition) && !as_contraction(stage.axes, main_reduction(stage));
  };
  const auto fits_tiles = [&](size_t count) {
    const Stage& root = stages[count - 1];
    if (!is_plain(root) || root.value->has_reduction) return false;
    for (size_t i = 0; i + 1 < count; ++i) {
      if (!is_plain(stages[i]) || context.outlives(stages[i], first + count) ||
          reads(Step(stages[i]), root.target)) {
        return false;
      }
      for (size_t reader = i + 1; reader < count; ++reader) {
        if (!is_read_nearby(stages[i], stages[reader])) return false;
      }
    }
    return true;
  };
  while (stages.size() > 1 && !fits_tiles(stages.size())) stages.pop_back();
  if (stages.size() < 2) return std::nullopt;

  // Where the last axis holds channels, the two before it are the picture's.
  const size_t rank = stages.back().axes.size();
  const bool has_channels = rank > 2 && (rank > 3 || as_integer(stages.back().axes.back().extent));
  const Expr is_dense = context.unit_strides(stages, 0);
  Stage& root = stages.back();
  ScheduleWriter write(root);
  const size_t row = rank - (has_channels ? 3 : 2);
  const auto rows = write.split(root.axes[row].var->name, has_channels ? 16 : 32);
  const auto columns = write.split(root.axes[row + 1].var->name, has_channels ? 32 : 512);
  const LoopNames tiles = names_before(root, rank - row) + rows.outer + columns.outer;
  write.reorder(tiles + rows.inner + columns.inner);
  const std::string tile = write.fuse(tiles);
  write.parallel(tile);
  write.vectorize(write
                      .split(has_channels ? root.axes.back().var->name : columns.inner,
                             elementwise_lanes(root, context.capabilities))
                      .inner);
  for (size_t i = 0; i + 1 < stages.size(); ++i) {
    vectorize_alone(stages[i], context.flow.facts.with(is_dense), context.capabilities);
    ScheduleWriter(stages[i]).add(Primitive::compute_at, {root.name, tile});
  }
  const Group group = {.rule = "stencil",
                       .variants = {{is_true(is_dense) ? "" : "dense", is_dense, stages},
                                    {"any", make_bool(true), stages}}};
  return Match{group, stages.size()};
}

std::optional<Match> scans_on_cpu(const RuleContext& context, size_t first) {
  std::vector<Stage> stages = context.stages_from(first, 2);
  if (stages.size() < 2) return std::nullopt;
  Stage& along = stages[0];
  Stage& down = stages[1];
  const auto scans = [](const Stage& stage, size_t from_last) {
    return stage.kind == Stage::Kind::scan && stage.axes.size() >= 2 &&
           stage.indices == variables_of(stage.axes) && !stage.value->has_reduction &&
           stage.ordered[0] == stage.axes[stage.axes.size() - 1 - from_last].var;
  };
  if (!scans(along, 0) || !scans(down, 1) || extents_of(along.axes) != extents_of(down.axes) ||
      context.outlives(along, first + 2) || reads(Step(along), down.target) ||
      std::ranges::any_of(loads_of(down), [&](const Expr& each) {
        return each->buffer == along.target && indices_of(each) != down.indices;
      })) {
    return std::nullopt;
  }
  const size_t shared_axes = down.axes.size() - 1;
  const Expr is_dense = context.unit_strides(stages, 0);
  for (Stage& stage : stages)
    vectorize_alone(stage, context.flow.facts.with(is_dense), context.capabilities);
  ScheduleWriter write(down);
  write.parallel(write.fuse(names_before(down, 2)));
  attach_rows(stages, shared_axes, down.ordered[0]->name);
  const Group group = {.rule = "scans",
                       .variants = {{is_true(is_dense) ? "" : "dense", is_dense, stages},
                                    {"any", make_bool(true), stages}}};
  return Match{group, 2};
}

Group ordered_on_cpu(const Stage& stage, const RuleContext& context) {
  const Capabilities& capabilities = context.capabilities;
  const Expr is_dense = context.unit_strides({&stage, 1}, 0);
  const Facts dense = context.flow.facts.with(is_dense);
  Group group = {.rule = stage.kind == Stage::Kind::scan ? "scan" : "update"};
  if (stage.kind == Stage::Kind::accumulate && !stage.ordered.empty()) {
    Variant copies = with_private_copies(stage, dense, capabilities);
    copies.condition = copies.condition && is_dense;
    group.variants.push_back(copies);
  }
  const auto scheduled = [&](const Facts& facts, bool is_dense_variant) {
    return stage.ordered.empty() ? by_rows(stage, facts, capabilities, is_dense_variant)
                                 : in_order(stage, facts, capabilities);
  };
  group.variants.push_back({is_true(is_dense) ? "" : "dense", is_dense, {scheduled(dense, true)}});
  group.variants.push_back({"any", make_bool(true), {scheduled(context.flow.facts, false)}});
  return group;
}

}  // namespace stridegen::lower
