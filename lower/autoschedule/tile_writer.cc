#include "lower/autoschedule/tile_writer.h"

#include <algorithm>

#include "lower/autoschedule/cpu_loops.h"
#include "lower/autoschedule/normal_form.h"
#include "lower/autoschedule/tile_cost.h"
#include "lower/schedule/loop_nest.h"
#include "lower/sliding_window.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

using Role = TileShape::Role;

// The shared loops have the threads.
void drop_parallel_loops(Stage& stage) {
  std::erase_if(stage.schedule.transforms, [](const Transform& each) {
    const auto* set = std::get_if<SetKind>(&each.action);
    return set != nullptr && set->kind == LoopKind::parallel;
  });
}

class TileWriter {
 public:
  TileWriter(const FusedStages& fused, const TileShape& shape, TileOrder order, const Expr& view,
             const RuleContext& context)
      : fused_(fused),
        shape_(shape),
        order_(order),
        graph_(context.graph),
        capabilities_(context.capabilities),
        entry_lets_(shape.lets),
        facts_(context.graph.facts.with(view)) {
    variant_.condition = view;
  }

  Variant run() {
    add_shared_loops();
    for (size_t number = 0; number < fused_.stages.size(); ++number) add_stage(number);
    join_pointwise_stages();
    variant_.prologue = block(entry_lets_);
    return variant_;
  }

 private:
  // Where an intermediate's tile is stored, and the subscripts there for the tensor's own.
  struct Storage {
    Buffer whole;
    Buffer tile;
    std::function<Exprs(const Exprs&)> subscripts;
  };

  // The part of one of a stage's axes that a tile computes.
  struct Cut {
    size_t position = 0;
    Expr first;
    Expr count;
    bool operator==(const Cut&) const = default;
  };

  void add_shared_loops() {
    Ranges steps;
    for (const TileShape::Axis& axis : shape_.axes) {
      const Expr& extent = axis.traced.extent;
      const Range& own = fused_.stages.back().axes[axis.traced.footprints.back().position];
      const std::string& name = own.var->name;
      const Expr tiles = simplify(ceil_div(extent, axis.length), facts_);
      if (axis.role != Role::sliding) {
        const Var tile = make_var(axis.role == Role::batch ? name : name + "_tile");
        variant_.shared_loops.push_back({tile, tiles});
        const int64_t period = axis.role == Role::batch ? 1 : axis.traced.period;
        starts_.push_back(named(name + "_start", tile * axis.length / period) * period);
        continue;
      }
      const Var task = make_var(name + "_task");
      const Expr& most = shape_.steps_in_task;
      step_ = make_var(name + "_step");
      variant_.shared_loops.push_back({task, ceil_div(tiles, most)});
      steps.push_back({step_, min(most, tiles - task * most)});
      starts_.push_back(named(name + "_start", (task * most + step_) * axis.length));
    }
    variant_.parallel_loops = variant_.shared_loops.size();
    variant_.shared_loops.insert(variant_.shared_loops.end(), steps.begin(), steps.end());
    facts_ = facts_.with(variant_.shared_loops);
  }

  // A variable for a bound of one tile, which keeps the stages' subscripts affine. Equal bounds get
  // the same one, so that they cancel.
  Expr named(const std::string& name, const Expr& value) {
    Expr simple = simplify(value, facts_);
    if (simple->operands.empty()) return simple;
    const auto [known, is_new] = names_.try_emplace(simple);
    if (is_new) variant_.tile_bounds.emplace_back(Let{known->second = make_var(name), simple});
    return known->second;
  }

  [[nodiscard]] Interval part_of(size_t number, size_t axis, const Expr& start) const {
    const TileShape::Axis& own = shape_.axes[axis];
    const Interval& computed = own.traced.footprints[number].computed;
    const Substitution here = {{own.traced.start, start}, {own.traced.length, own.length}};
    return {substitute(computed.low, here), substitute(computed.high, here)};
  }

  [[nodiscard]] Stage without_batch_axes(size_t number) const {
    Stage stage = fused_.stages[number];
    Substitution fixed;
    for (size_t axis = 0; axis < shape_.axes.size(); ++axis) {
      if (shape_.axes[axis].role == Role::batch)
        fixed[stage.axes[shape_.axes[axis].traced.footprints[number].position].var] = starts_[axis];
    }
    std::erase_if(stage.axes, [&](const Range& axis) { return fixed.contains(axis.var); });
    stage = with_substitution(std::move(stage), fixed);
    stage.joins_previous = false;
    return stage;
  }

  // Masks are slow before AVX-512, so a row's last vector is shifted inward to overlap the one
  // before. A stage that may read the element that it writes, as in place, keeps its masks.
  [[nodiscard]] Stage with_last_vector_shifted(Stage stage, int lanes) const {
    const auto may_be_output = [&](const Expr& each) {
      return may_share_memory(each->buffer, stage.target) ||
             (!stage.is_temporary && each->buffer->rank() == stage.target->rank() &&
              std::ranges::count(graph_.temporaries, each->buffer) == 0);
    };
    if (std::ranges::any_of(loads_of(stage), may_be_output)) return stage;
    const auto [var, extent] = stage.axes.back();
    stage.axes.back().extent = select(lt(extent, lanes), extent, ceil_div(extent, lanes) * lanes);
    const Expr first = max(min(var / lanes * lanes, extent - lanes), 0);
    return with_substitution(stage, {{var, first + var % lanes}});
  }

  // `usual` has the usual values of the variables in its extents.
  Stage scheduled(Stage stage, const Substitution& usual) {
    if (is_contraction(stage)) {
      std::vector<Buffer> tiles;
      for (const Stage& each : fused_.stages) tiles.push_back(each.target);
      stage = merge_reduction_ranges(std::move(stage), facts_, tiles);
      variant_.condition =
          variant_.condition && tile_in_block(stage, facts_, {}, capabilities_, usual);
    } else if (main_reduction(stage).defined()) {
      tile_attached(stage, facts_, capabilities_, 0, usual);
    } else if (!stage.ordered.empty()) {
      stage = in_order(std::move(stage), facts_, capabilities_);
    } else if (order_ == TileOrder::by_columns && stage.axes.size() > 1) {
      const int lanes = natural_lanes(stage, capabilities_);
      if (!capabilities_.can_mask(Scalar::u8)) stage = with_last_vector_shifted(stage, lanes);
      ScheduleWriter write(stage);
      const auto columns = write.split(stage.axes.back().var, lanes);
      write.reorder({columns.outer, stage.axes.rbegin()[1].var, columns.inner});
      write.vectorize(columns.inner);
    } else {
      tile_attached(stage, facts_, capabilities_, 0, usual);
    }
    drop_parallel_loops(stage);
    return stage;
  }

  // A prefix sum that may restart takes no carry from before the first element that the tile needs.
  static void restart_at(Stage& scan, const Var& along, const Expr& first_needed) {
    const Expr has_carry = lt(first_needed, along);
    scan.value = rewrite_up(scan.value, [&](const Expr& node) {
      if (node.op() != Op::load || node->buffer != scan.target) return node;
      return select(has_carry, guard_loads(node, has_carry), make_int(0, node.type()));
    });
  }

  void add_stage(size_t number) {
    const Stage& whole = fused_.stages[number];
    Stage stage = without_batch_axes(number);
    Substitution usual = usual_window_sizes(whole);
    Substitution shifted;
    cuts_.emplace_back();
    Exprs origins(whole.axes.size(), 0);
    for (size_t axis = 0; axis < shape_.axes.size(); ++axis) {
      const TileShape::Axis& own = shape_.axes[axis];
      if (own.role == Role::batch) {
        cuts_.back().push_back({own.traced.footprints[number].position, starts_[axis], 1});
        continue;
      }
      const size_t position = own.traced.footprints[number].position;
      const auto& [var, extent] = whole.axes[position];
      const std::string name = stage.name + "_" + var->name;
      const Interval needed = part_of(number, axis, starts_[axis]);
      const int64_t period = own.traced.footprints[number].period;
      origins[position] = named(name + "_low", needed.low / period) * period;
      Expr first = origins[position];
      const bool steps_overlap = needed.low != starts_[axis] ||
                                 !facts_.proves(lt(needed.high, starts_[axis] + own.length));
      if (own.role == Role::sliding && steps_overlap) {
        const Interval before = part_of(number, axis, starts_[axis] - own.length);
        first = named(name + "_first", first_new_row(needed, before, eq(step_, 0)));
      }
      const Expr count = named(name + "_count", needed.high + 1 - first);
      if (stage.may_restart && is_among(var, stage.ordered))
        restart_at(stage, var, origins[position]);
      std::ranges::find(stage.axes, var, &Range::var)->extent = count;
      shifted[var] = first + var;
      usual[count] = own.usual_length;
      cuts_.back().push_back({position, first, count});
      // Only the first part can be false. The others tell the simplifier where the tile lies.
      stage.condition =
          stage.condition && lt(0, count) && le(0, first) && le(first + count, extent);
    }
    stage = scheduled(with_substitution(std::move(stage), shifted), usual);
    if (!fused_.is_kept[number]) {
      const Storage& own = stored_.emplace_back(storage_for(number, origins));
      stage.target = variant_.tiles.emplace_back(own.tile);
      stage.indices = own.subscripts(stage.indices);
    }
    for (const Storage& each : stored_) {
      stage = map_expressions(std::move(stage), [&](const Expr& expr) {
        return redirect_loads(expr, each.whole, each.tile, each.subscripts);
      });
    }
    stage.indices = simplify(stage.indices);
    variant_.stages.push_back(stage);
  }

  // The stage's axes, without a pixel's channels.
  [[nodiscard]] size_t pixel_rank(const Stage& stage) const {
    const bool has_pixels =
        has_channels(stage.axes.back().extent) && pixel_lanes(stage, facts_, capabilities_) > 0;
    return stage.axes.size() - (has_pixels ? 1 : 0);
  }

  // Whether the stage's rows can be one vector loop with those of others: it has no boundary
  // condition to peel, and each load is contiguous, a broadcast or a channel of pixels.
  [[nodiscard]] bool has_plain_rows(const Stage& stage) const {
    const Range& column = stage.axes[pixel_rank(stage) - 1];
    return !stage.value->has_reduction && !has_channels(column.extent) &&
           (!is_among(column.var, stage.ordered) || is_running_sum(stage)) &&
           std::ranges::all_of(loads_of(stage), [&](const Expr& each) {
             const auto stride = stride_of(each, column.var, facts_);
             return each->buffer == stage.target ||
                    (stride && as_integer(abs(*stride)).value_or(INT32_MAX) <= max_channels &&
                     !contains(predicate_of(each), column.var));
           });
  }

  // Whether the stage covers the same elements as the run before it, and reads only its own of
  // them.
  [[nodiscard]] bool can_join(size_t first, size_t next) const {
    const Stage& stage = fused_.stages[next];
    const size_t rank = pixel_rank(stage);
    const auto of_pixel = [&](Exprs all) {
      all.resize(std::min(all.size(), rank));
      return all;
    };
    if (!has_plain_rows(variant_.stages[first]) || !has_plain_rows(variant_.stages[next]) ||
        cuts_[first] != cuts_[next] ||
        variant_.stages[first].condition != variant_.stages[next].condition ||
        pixel_rank(fused_.stages[first]) != rank ||
        stage.axes.size() - rank !=
            variant_.stages[next].axes.size() - pixel_rank(variant_.stages[next]) ||
        of_pixel(extents_of(stage.axes)) != of_pixel(extents_of(fused_.stages[first].axes)))
      return false;
    const auto is_own_pixel = [&](const Expr& access, const Stage& reader) {
      return of_pixel(indices_of(access)) == of_pixel(reader.indices);
    };
    const auto run = std::span(fused_.stages).subspan(first, next - first);
    // In place, the joint loop must not overwrite an element of the input before it has read it.
    const Expr is_safe = is_safe_to_interleave(
        std::span(fused_.stages).subspan(first, next + 1 - first), graph_, is_own_pixel);
    return is_true(is_safe) && std::ranges::all_of(loads_of(stage), [&](const Expr& each) {
             return std::ranges::count(run, each->buffer, &Stage::target) == 0 ||
                    is_own_pixel(each, stage);
           });
  }

  // Pointwise stages share one loop, so that a value goes from one to the next in a register, and
  // their loads and stores overlap in time.
  void join_pointwise_stages() {
    std::vector<Stage>& stages = variant_.stages;
    for (size_t first = 0, end = 0; first < stages.size(); first = end) {
      for (end = first + 1;
           order_ == TileOrder::by_rows && end < stages.size() && can_join(first, end);)
        ++end;
      if (end == first + 1) continue;
      const std::span<Stage> run = std::span(stages).subspan(first, end - first);
      for (Stage& stage : run) stage.schedule = {};
      vectorize_together(run, facts_, capabilities_);
    }
  }

  Storage storage_for(size_t number, const Exprs& origins) {
    const Stage& stage = fused_.stages[number];
    std::vector<Role> roles(stage.axes.size(), Role::tiled);
    for (const TileShape::Axis& axis : shape_.axes)
      roles[axis.traced.footprints[number].position] = axis.role;
    Exprs shape;
    Expr ring;
    for (size_t position = 0; position < roles.size(); ++position) {
      if (roles[position] == Role::batch) continue;
      Expr capacity = simplify(shape_.capacity(stage, number, position), facts_);
      if (roles[position] == Role::sliding) {
        ring = on_entry(stage.name + "_ring", ring_size(capacity));
        capacity = min(ring, stage.axes[position].extent);
      }
      shape.push_back(capacity);
    }
    shape = with_padded_rows(shape, stage.target->element);
    for (Expr& extent : shape) extent = on_entry(stage.name + "_size", extent);
    const Buffer tile = make_buffer({.name = stage.target->name,
                                     .element = stage.target->element,
                                     .shape = shape,
                                     .align_bytes = cache_line});
    return {stage.target, tile, [=](const Exprs& indices) {
              Exprs own;
              for (size_t position = 0; position < roles.size(); ++position) {
                if (roles[position] == Role::batch) continue;
                own.push_back(roles[position] == Role::sliding
                                  ? place_in_ring(indices[position], ring)
                                  : indices[position] - origins[position]);
              }
              return own;
            }};
  }

  Expr on_entry(const std::string& name, const Expr& value) {
    if (value->operands.empty()) return value;
    const auto [known, is_new] = entry_names_.try_emplace(value);
    if (is_new) entry_lets_.emplace_back(Let{known->second = make_var(name), value});
    return known->second;
  }

  const FusedStages& fused_;
  const TileShape& shape_;
  TileOrder order_;
  const StageGraph& graph_;
  const Capabilities& capabilities_;
  Stmts entry_lets_;
  Facts facts_;
  Variant variant_;
  Exprs starts_;                        // of the tile or the step, along each of the shape's axes
  Var step_;                            // within a task
  std::vector<std::vector<Cut>> cuts_;  // for each stage
  Substitution names_;
  Substitution entry_names_;
  std::vector<Storage> stored_;
};

}  // namespace

Variant write_tiles(const FusedStages& fused, const TileShape& shape, TileOrder order,
                    const Expr& view, const RuleContext& context) {
  Variant variant = TileWriter(fused, shape, order, view, context).run();
  variant.work = 0;
  for (const Stage& stage : fused.stages) variant.work = variant.work + work_of(stage);
  return variant;
}

}  // namespace stridegen::lower
