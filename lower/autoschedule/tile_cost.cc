#include "lower/autoschedule/tile_cost.h"

#include <algorithm>

#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// Evaluates sizes for a call on a large picture or signal, on one thread and not in place. Any
// other symbol, such as a radius or a number of channels, is small.
class TypicalCall {
 public:
  TypicalCall(const FusedStages& fused, const TileShape& shape) {
    const Stage& last = fused.stages.back();
    const int side = last.axes.size() == 1 ? 1 << 20 : 1 << 10;
    for (const Range& axis : last.axes) {
      if (&axis == &last.axes.back() && ends_in_channels(last)) break;
      for (const Var& var : find_all(axis.extent, Op::variable)) {
        const bool is_subtracted = as_integer(stride_along(axis.extent, var).value_or(1)) < 0;
        if (!is_subtracted) values_[var] = make_int(side, var.type());
      }
    }
    for (const Stage& stage : fused.stages) values_.merge(usual_window_sizes(stage));
    values_[field(Field::context_threads)] = 1;
    if (!as_integer(shape.is_one_tile)) values_[shape.is_one_tile] = make_bool(false);
    for (const Stmt& stmt : shape.lets)
      values_[stmt.as<Let>()->var] = static_cast<int64_t>((*this)(stmt.as<Let>()->value));
  }

  double operator()(const Expr& size) const {
    constexpr int small = 16;
    const Expr known = rewrite_up(substitute(size, values_), [](const Expr& node) {
      return node.op() == Op::variable && is_integer(node.scalar()) ? make_int(small, node.type())
                                                                    : node;
    });
    return static_cast<double>(std::max<Wide>(as_integer(simplify(known)).value_or(small), 1));
  }

 private:
  Substitution values_;
};

// The cycles of arithmetic for one element.
double cycles_per_element(const Stage& stage, const TypicalCall& call,
                          const Capabilities& capabilities) {
  constexpr double terms_of_long_sum = 256;
  double terms = 1;
  const Ranges loops = all_ranges(stage);
  for (const Range& range : std::span(loops).subspan(stage.axes.size()))
    terms *= as_integer(range.extent) || is_window(range, stage) ? call(range.extent)
                                                                 : terms_of_long_sum;
  const Throughput& rate = capabilities.throughput;
  return terms * static_cast<double>(cost_of(innermost_value(stage))) /
         natural_lanes(stage, capabilities) / (rate.operations + rate.loads);
}

// How many times an element of the stage is computed, on average.
double redundancy(const Stage& stage, size_t number, const TileShape& shape,
                  const TypicalCall& call) {
  double times = 1;
  for (const TileShape::Axis& axis : shape.axes) {
    if (axis.role != TileShape::Role::tiled) continue;
    const size_t position = axis.traced.footprints[number].position;
    times *=
        std::max(1.0, call(shape.capacity(stage, number, position)) * call(axis.traced.extent) /
                          call(axis.length) / call(stage.axes[position].extent));
  }
  return times;
}

}  // namespace

Substitution usual_window_sizes(const Stage& stage) {
  constexpr int usual_size = 4;
  Substitution sizes;
  const Ranges loops = all_ranges(stage);
  for (const Range& range : std::span(loops).subspan(stage.axes.size())) {
    for (const Var& var : is_window(range, stage) ? find_all(range.extent, Op::variable) : Exprs())
      sizes[var] = make_int(usual_size, var.type());
  }
  return sizes;
}

Expr gains_with_contractions(const FusedStages& fused, const Capabilities& capabilities) {
  constexpr int64_t min_saved_bytes = 8 << 20;
  constexpr int min_columns = 48;
  const auto bytes_of = [](const Buffer& buffer) {
    return product(buffer->shape) * bytes(buffer->element);
  };
  Expr saved = 0;
  Expr condition = make_bool(true);
  for (size_t number = 0; number < fused.stages.size(); ++number) {
    const Stage& stage = fused.stages[number];
    if (!fused.is_kept[number]) saved = saved + bytes_of(stage.target);
    if (!is_contraction(stage)) continue;
    for (const Expr& access : find_all(main_reduction(stage), Op::load)) {
      const auto moves_with_window = [&](const TileableAxis& axis) {
        return !axis.is_pointwise &&
               contains(access, stage.axes[axis.footprints[number].position].var);
      };
      if (std::ranges::none_of(fused.axes, moves_with_window))
        condition = condition && le(bytes_of(access->buffer), capabilities.caches.l2);
    }
  }
  if (capabilities.is_for_tests() || is_integer(saved, 0)) return lt(0, saved);
  for (const TileableAxis& axis : fused.axes) {
    if (!axis.is_pointwise) condition = condition && le(min_columns, axis.extent);
  }
  return condition && le(min_saved_bytes, saved);
}

bool is_worth_tiling(const FusedStages& fused, const TileShape& shape,
                     const Capabilities& capabilities) {
  if (capabilities.is_for_tests()) return true;
  constexpr double min_gain = 0.04;
  const TypicalCall call(fused, shape);
  // A tensor that fits in the cache anyway has no traffic to save.
  const auto cycles_to_move = [&](const Buffer& buffer) {
    const double size = call(product(buffer->shape)) * bytes(buffer->element);
    return 2 * size < capabilities.caches.l2 ? 0 : size / capabilities.throughput.memory_bytes;
  };
  double arithmetic = 0;
  double recomputed = 0;
  double saved = 0;
  std::vector<Buffer> touched;
  for (size_t number = 0; number < fused.stages.size(); ++number) {
    const Stage& stage = fused.stages[number];
    const double cycles =
        call(product(extents_of(stage.axes))) * cycles_per_element(stage, call, capabilities);
    arithmetic += cycles;
    recomputed += cycles * (redundancy(stage, number, shape, call) - 1);
    // A store to memory first reads its cache line. Each later stage would read it again.
    if (!fused.is_kept[number]) saved += 2 * cycles_to_move(stage.target);
    std::vector<Buffer> own = {stage.target};
    for (const Expr& access : loads_of(stage)) {
      if (std::ranges::count(own, access->buffer) != 0) continue;
      own.push_back(access->buffer);
      if (std::ranges::count(touched, access->buffer) != 0) saved += cycles_to_move(access->buffer);
    }
    touched.insert(touched.end(), own.begin(), own.end());
  }
  return saved - recomputed > min_gain * (arithmetic + saved);
}

}  // namespace stridegen::lower
