#include "lower/autoschedule/tile_shape.h"

#include <algorithm>

#include "lower/schedule/loop_nest.h"
#include "lower/sliding_window.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

using Role = TileShape::Role;

// A tile is at least this many times as long as its overlap with a neighbour, which bounds the work
// that is done twice.
constexpr int min_length_per_overlap = 8;
constexpr int usual_columns = 1024;
// So that threads finish at about the same time.
constexpr int tasks_per_thread = 4;

Expr size_at(const TileableAxis& axis, size_t stage, const Expr& length) {
  return substitute(axis.footprints[stage].size, {{axis.length, length}});
}

// About how many elements two neighbouring tiles both need, counted along the last stage's axis.
Expr overlap_of(const TileableAxis& axis, const Facts& facts) {
  constexpr int probe = 16;
  Expr overlap = 0;
  for (size_t stage = 0; stage < axis.footprints.size(); ++stage) {
    const Expr size = size_at(axis, stage, probe);
    const Expr growth = simplify(size_at(axis, stage, 2 * probe) - size, facts);
    const Expr own = as_integer(growth) > 0 ? growth : Expr(probe);
    overlap = max(overlap, ceil_div((size - own) * probe, own));
  }
  return simplify(overlap, facts);
}

class ShapeChooser {
 public:
  ShapeChooser(const FusedStages& fused, const RuleContext& context)
      : fused_(fused), context_(context), facts_(context.graph.facts) {}

  std::optional<TileShape> run(bool may_slide) {
    assign_roles();
    if (shape_.axes.empty()) return std::nullopt;
    shape_.is_one_tile = !is_safe_in_place(fused_.axes);
    for (TileShape::Axis& axis : shape_.axes) {
      constexpr int middle_length = 16;
      if (axis.role != Role::tiled) continue;
      axis.usual_length = axis.traced.is_pointwise ? 1 : middle_length;
      axis.length = tile_length(axis, axis.usual_length);
    }
    if (rows_ != nullptr) rows_->length = rows_->usual_length = min_rows();
    if (columns_ != nullptr) columns_->usual_length = usual_columns;
    if (columns_ != nullptr) size_columns();
    if (rows_ != nullptr) size_rows(may_slide);
    return shape_;
  }

 private:
  [[nodiscard]] const Stage& last() const { return fused_.stages.back(); }

  // Whether a tile's load of an input stays, along this axis, within the part of an output that the
  // same tile writes.
  [[nodiscard]] bool stays_in_own_tile(const Expr& access, size_t reader,
                                       const TileableAxis& axis) const {
    const size_t position = axis.footprints.back().position;
    for (size_t stage = 0; stage < fused_.stages.size(); ++stage) {
      if (fused_.is_kept[stage] && axis.footprints[stage].position != position) return false;
    }
    const TileFootprint& own = axis.footprints[reader];
    return access->buffer->rank() == last().axes.size() &&
           access[position] == fused_.stages[reader].axes[own.position].var &&
           own.computed.low == axis.start &&
           facts_.with(le(0, axis.start)).proves(lt(own.computed.high, axis.start + axis.length));
  }

  // The condition that cutting along these axes overwrites no input that is still to be read.
  [[nodiscard]] Expr is_safe_in_place(std::span<const TileableAxis> axes) const {
    const auto comes_first = [&](const Expr& access, const Stage& reader) {
      return std::ranges::all_of(axes, [&](const TileableAxis& axis) {
        return stays_in_own_tile(access, &reader - fused_.stages.data(), axis);
      });
    };
    return is_safe_to_interleave(fused_.stages, context_.graph, comes_first);
  }

  // Whether each contraction still reuses both operands within one element of this axis.
  [[nodiscard]] bool keeps_reuse(const TileableAxis& axis) const {
    for (size_t number = 0; number < fused_.stages.size(); ++number) {
      Stage stage = fused_.stages[number];
      if (!is_contraction(stage)) continue;
      stage.axes.erase(stage.axes.begin() +
                       static_cast<ptrdiff_t>(axis.footprints[number].position));
      if (!is_contraction(stage)) return false;
    }
    return true;
  }

  // The columns are the axis that vectors run along, or the one before a pixel's channels. The rows
  // are the first axis along which tiles share elements, or else the one before the columns.
  void assign_roles() {
    const size_t rank = last().axes.size();
    const bool has_channel_axis = std::ranges::all_of(fused_.stages, ends_in_channels) ||
                                  (rank > 1 && has_channels(last().axes.back().extent)) ||
                                  (fused_.contracts() && rank > 1 && !fused_.axes.empty() &&
                                   (fused_.axes.back().footprints.back().position + 1 < rank ||
                                    fused_.axes.back().is_pointwise));
    const size_t column = rank - (has_channel_axis ? 2 : 1);
    std::optional<size_t> row;
    for (const TileableAxis& axis : fused_.axes) {
      const size_t position = axis.footprints.back().position;
      if (position >= column || !keeps_reuse(axis)) continue;
      row = position;
      if (!axis.is_pointwise) break;
    }
    for (const TileableAxis& axis : fused_.axes) {
      const size_t position = axis.footprints.back().position;
      // Short rows of a constant length get better loops if they stay whole.
      const bool is_short = position == column && row &&
                            as_integer(axis.extent).value_or(INT32_MAX) <= usual_columns / 4;
      if (position > column || is_short || (position != column && !keeps_reuse(axis)) ||
          (axis.is_ordered && position != row))
        continue;
      const bool is_batch = position != column && position != row && axis.is_pointwise &&
                            is_true(is_safe_in_place({&axis, 1}));
      shape_.axes.push_back({axis, position == row ? Role::sliding
                                   : is_batch      ? Role::batch
                                                   : Role::tiled});
    }
    for (TileShape::Axis& axis : shape_.axes) {
      if (axis.role == Role::sliding) rows_ = &axis;
      if (axis.traced.footprints.back().position == column) columns_ = &axis;
    }
    column_elements_ = has_channel_axis ? last().axes.back().extent : 1;
  }

  // A variable that the entry point sets to the value, unless that is a constant.
  Expr on_entry(const std::string& name, const Expr& value) {
    Expr simple = simplify(value, facts_);
    if (as_integer(simple)) return simple;
    Var var = make_var(name);
    shape_.lets.emplace_back(Let{var, simple});
    return var;
  }

  // The wanted length, unless the axis is shorter or the call needs a single tile.
  Expr tile_length(const TileShape::Axis& axis, const Expr& wanted) {
    const Expr extent = max(axis.traced.extent, 1);
    const std::string& name = last().axes[axis.traced.footprints.back().position].var->name;
    const Expr length = select(shape_.is_one_tile, extent, clamp(wanted, 1, extent));
    const int64_t period = axis.traced.period;
    return max(on_entry(name + "_length", ceil_div(length, period)), 1) * period;
  }

  // Unroll-and-jam takes up to 4 rows at a time, or 8 with 32 registers. A register tile takes
  // more, and so does a scan along the rows, to hide its latency.
  [[nodiscard]] int min_rows() const {
    if (context_.capabilities.has_test_sizes()) return 1;
    const bool needs_many = std::ranges::any_of(fused_.stages, [](const Stage& each) {
      return main_reduction(each).defined() ||
             (is_among(each.axes.back().var, each.ordered) && !is_running_sum(each));
    });
    return needs_many || context_.capabilities.vector_registers >= 32 ? 8 : 4;
  }

  // The bytes of the intermediates and of the outputs in one tile, at its present lengths.
  [[nodiscard]] Expr working_set() const {
    Expr total = 0;
    for (size_t number = 0; number < fused_.stages.size(); ++number) {
      const Stage& stage = fused_.stages[number];
      Expr size = bytes(stage.target->element);
      for (size_t axis = 0; axis < stage.axes.size(); ++axis)
        size = size * shape_.capacity(stage, number, axis);
      total = total + size;
    }
    return max(total, 1);
  }

  [[nodiscard]] Expr tasks_without(const TileShape::Axis* excluded) const {
    Expr tasks = 1;
    for (const TileShape::Axis& axis : shape_.axes) {
      if (&axis != excluded && axis.role != Role::sliding)
        tasks = tasks * ceil_div(axis.traced.extent, axis.length);
    }
    return max(tasks, 1);
  }

  // As wide as the cache allows, since long rows suit the hardware prefetcher, and all equally
  // wide.
  void size_columns() {
    const Capabilities& capabilities = context_.capabilities;
    if (capabilities.has_test_sizes()) {
      columns_->length = tile_length(*columns_, 19);
      return;
    }
    constexpr int probe = 64;
    const Expr extent = max(columns_->traced.extent, 1);
    const Expr unit = select(le(column_elements_, 2 * max_channels), probe, 4);
    columns_->length = probe;
    // A contraction has the time to read its tiles from L3, and loses more by computing an overlap
    // twice.
    const Expr budget = fused_.contracts() ? int64_t{capabilities.caches.l2} * 4
                                           : int64_t{capabilities.caches.l2} / 2;
    Expr widest = budget * min(extent, probe) / working_set();
    // Where the rows cannot be divided among threads, the columns must be.
    if (rows_ == nullptr || rows_->traced.is_ordered)
      widest = min(widest, ceil_div(extent, ceil_div(max(threads(), 1), tasks_without(columns_))));
    // On Zen 3, windows that spill into L3 cost less than reading memory in rows shorter than this.
    // Tiles that run down whole columns would spill much more, so they may be narrower.
    const int min_columns =
        rows_ != nullptr && !rows_->traced.is_ordered && !fused_.contracts() ? 2048 : 256;
    widest = max(widest, max(min_columns / max(column_elements_, 1),
                             min_length_per_overlap * overlap_of(columns_->traced, facts_)));
    widest = max(widest, unit);
    const Expr even = ceil_div(extent, ceil_div(extent, widest));
    columns_->length = tile_length(*columns_, ceil_div(even, unit) * unit);
  }

  static Expr threads() { return field(Field::context_threads); }

  // A step takes enough rows to amortise its bookkeeping. A task takes many steps, since its first
  // one must fill the windows.
  void size_rows(bool may_slide) {
    const TileableAxis& traced = rows_->traced;
    const bool is_for_tests = context_.capabilities.has_test_sizes();
    const Expr overlap = overlap_of(traced, facts_);
    const bool slides = traced.is_ordered || (may_slide && !is_integer(overlap, 0));
    const int least = min_rows();
    const Expr factor = clamp(context_.capabilities.caches.l1 / 2 / working_set(), 1, 16);
    Expr rows = is_for_tests ? Expr(1 + static_cast<int>(context_.capabilities.tiling_seed / 2 % 3))
                             : least * factor;
    if (!slides && !is_for_tests) rows = max(rows, 4 * min_length_per_overlap * overlap);
    rows_->length = tile_length(*rows_, rows);
    if (!slides) {
      rows_->role = Role::tiled;
      return;
    }
    const Expr steps = max(ceil_div(traced.extent, rows_->length), 1);
    const Expr tasks =
        select(le(threads(), 1), 1, ceil_div(tasks_per_thread * threads(), tasks_without(nullptr)));
    const Expr wanted = is_for_tests ? Expr(5)
                                     : max(ceil_div(steps, max(tasks, 1)),
                                           2 * min_length_per_overlap * overlap / rows_->length);
    shape_.steps_in_task =
        max(on_entry("steps", traced.is_ordered ? steps : min(wanted, steps)), 1);
  }

  const FusedStages& fused_;
  const RuleContext& context_;
  const Facts& facts_;
  TileShape shape_;
  TileShape::Axis* rows_ = nullptr;
  TileShape::Axis* columns_ = nullptr;
  Expr column_elements_;
};

}  // namespace

Expr TileShape::capacity(const Stage& stage, size_t number, size_t position) const {
  const Expr& extent = stage.axes[position].extent;
  for (const Axis& axis : axes) {
    if (axis.traced.footprints[number].position != position) continue;
    return axis.role == Role::batch ? Expr(1)
                                    : min(size_at(axis.traced, number, axis.length), extent);
  }
  return extent;
}

std::optional<TileShape> choose_tile_shape(const FusedStages& fused, const RuleContext& context,
                                           bool may_slide) {
  return ShapeChooser(fused, context).run(may_slide);
}

}  // namespace stridegen::lower
