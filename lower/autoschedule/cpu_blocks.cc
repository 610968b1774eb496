// Fusion across contractions, as in attention or a two-layer perceptron, and around scans along
// rows, as in a bank of filters. All the stages run on one block of rows before the next, so an
// intermediate needs memory for only one block.
//
// Its tile is transposed: the block's rows are its last axis, and so lie in the lanes of a vector.
// A reduction or a scan along a row then needs no shuffles, and an operand that all the rows share,
// such as the keys or the weights, is broadcast from where it lies, whatever its strides are.
#include <algorithm>

#include "lower/autoschedule/block_regions.h"
#include "lower/autoschedule/cpu_loops.h"
#include "lower/autoschedule/shared_axes.h"
#include "lower/rectangular_ranges.h"
#include "lower/schedule/loop_nest.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// A block has 64 rows of f32, or 32 of f64: one column of it fills this many bytes.
constexpr int64_t block_bytes = int64_t{4} * cache_line;
// With fewer rows, too many lanes would be empty. With fewer blocks, threads would lack work.
constexpr int64_t min_rows = 48;
constexpr int64_t min_blocks = 8;

// A scan whose steps are neighbours in memory, and that no vector can take several of.
bool scans_along_rows(const Stage& stage) {
  return stage.kind == Stage::Kind::scan && stage.ordered[0] == stage.axes.back().var &&
         stage.indices == variables_of(stage.axes) && !stage.value->has_reduction &&
         !has_channels(stage.axes.back().extent) && reads(Step(stage), stage.target) &&
         !is_running_sum(stage);
}

// The stage with rectangular ranges, if it can be computed by blocks. Integer sums are left to the
// tiler alone, whose dot products need their operands packed in another way.
std::optional<Stage> as_member(Stage stage, const Facts& facts) {
  const Expr reduction = main_reduction(stage);
  if (((stage.kind != Stage::Kind::define || !stage.ordered.empty()) && !scans_along_rows(stage)) ||
      !is_true(stage.predicate && stage.condition) || stage.target->scope != Scope::global ||
      innermost_value(stage)->has_reduction || outer_reductions(stage.value).size() > 1 ||
      !is_rectangular(stage.axes, {}) ||
      (reduction.defined() && reduction->reducer == Reducer::sum && !is_float(reduction.scalar())))
    return std::nullopt;
  if (!is_rectangular(all_ranges(stage), {})) {
    const Expr rectangular = with_rectangular_ranges(stage, facts);
    if (!rectangular.defined()) return std::nullopt;
    stage.value = substitute(stage.value, {{reduction, rectangular}});
  }
  stage.joins_previous = false;
  stage.is_nameable = false;
  stage.schedule = {};
  return stage;
}

// The position among `axes` of the one along which the most contractions reuse an operand.
// Without contractions, it is the last that is not short.
std::optional<size_t> axis_of_rows(std::span<const Stage> stages,
                                   const std::vector<SharedAxis>& axes) {
  std::optional<size_t> best;
  int most = 1;
  for (size_t candidate = 0; candidate < axes.size(); ++candidate) {
    int count = 0;
    for (size_t i = 0; i < stages.size(); ++i) {
      if (scans_along_rows(stages[i]) && !has_channels(stages[i].axes[axes[candidate][i]].extent))
        count = std::max(count, 1);
      if (!is_contraction(stages[i])) continue;
      const Expr reduction = main_reduction(stages[i]);
      count += std::ranges::any_of(find_all(reduction[0], Op::load), [&](const Expr& each) {
        return !contains(each, stages[i].axes[axes[candidate][i]].var) &&
               contains_any(each, variables_of(ranges_of(reduction)));
      });
    }
    if (count >= most) std::tie(best, most) = std::pair(candidate, count);
  }
  return best;
}

// Whether a tile over these loops grows only in proportion to one extent.
bool is_linear(const Ranges& loops) {
  constexpr Wide max_short_extent = 16;
  return std::ranges::count_if(loops, [](const Range& each) {
           return as_integer(each.extent).value_or(INT32_MAX) > max_short_extent;
         }) <= 1;
}

// Writes the stages for one block, with their schedules.
class BlockWriter {
 public:
  BlockWriter(std::span<const Stage> stages, std::vector<SharedAxis> axes, size_t rows_axis,
              const RuleContext& context)
      : whole_(stages), axes_(std::move(axes)), context_(context) {
    const auto place = axes_.begin() + static_cast<ptrdiff_t>(rows_axis);
    std::rotate(place, place + 1, axes_.end());
    int widest = bytes(Scalar::f32);
    for (const Stage& stage : stages) widest = std::max(widest, bytes(stage.target->element));
    // A scan needs only enough vectors to hide its latency, and its rows may be long.
    contracts_ = std::ranges::any_of(stages, is_contraction);
    rows_ = !contracts_ ? 2 * context.capabilities.vector_bytes / widest
                        : block_bytes / widest / (context.capabilities.has_test_sizes() ? 4 : 1);
    for (const SharedAxis& axis : axes_) {
      const Range& own = stages.back().axes[axis.back()];
      variant_.shared_loops.push_back({make_var(own.var->name), own.extent});
    }
    Range& blocks = variant_.shared_loops.back();
    all_rows_ = blocks.extent;
    row_ = make_var(blocks.var->name);
    blocks = {make_var("block"), ceil_div(all_rows_, rows_)};
    variant_.parallel_loops = variant_.shared_loops.size();
    for (const Stage& stage : stages)
      variant_.condition = variant_.condition && all_positive(extents_of(all_ranges(stage)));
    facts_ = context.graph.facts.with(variant_.condition).with(variant_.shared_loops);
  }

  // `is_kept` says which stages' results are needed afterwards. Nothing if a tile would be too
  // large, or a contraction would lose its reuse.
  std::optional<Variant> run(const std::vector<bool>& is_kept) {
    for (size_t position = 0; position < whole_.size() && suits_blocks_; ++position)
      add_member(position, is_kept[position]);
    if (!suits_blocks_) return std::nullopt;
    for (Stage& stage : variant_.stages) schedule(stage);
    const Var& block = variant_.shared_loops.back().var;
    narrow_to_needed_regions(variant_.stages, variant_.tiles, block, facts_);
    for (Stage& stage : variant_.stages)
      std::ranges::find(stage.axes, row_, &Range::var)->extent = min(rows_, all_rows_ - start());
    overwrite_dead_tiles();
    if (context_.capabilities.is_for_tests()) return variant_;
    variant_.condition =
        variant_.condition &&
        (contracts_
             ? le(min_rows, all_rows_) && le(min_blocks, product(extents_of(variant_.shared_loops)))
             : le(rows_, all_rows_));
    return variant_;
  }

 private:
  [[nodiscard]] Expr start() const { return variant_.shared_loops.back().var * rows_; }

  [[nodiscard]] bool is_tile(const Buffer& buffer) const {
    return std::ranges::count(variant_.tiles, buffer) != 0;
  }

  // Of a list with an entry for each of the stage's axes, those for the axes that are not shared.
  template <class List>
  [[nodiscard]] List own_part(const List& all, size_t position) const {
    List own;
    for (size_t axis = 0; axis < all.size(); ++axis) {
      const auto is_here = [&](const SharedAxis& shared) { return shared[position] == axis; };
      if (std::ranges::none_of(axes_, is_here)) own.push_back(all[axis]);
    }
    return own;
  }

  [[nodiscard]] Exprs in_tile(const Exprs& indices, size_t position) const {
    Exprs own = own_part(indices, position);
    own.push_back(row_);
    return own;
  }

  // Adds a stage that computes the value into a new tile, and returns the load of its element.
  Expr add_tile(const std::string& name, Ranges loops, const Expr& value, Span span) {
    suits_blocks_ = suits_blocks_ && is_linear(loops);
    loops.push_back({row_, rows_});
    Stage& stage = variant_.stages.emplace_back(make_temporary_stage(name, loops, value, span));
    stage.axes = loops;
    stage.indices = variables_of(loops);
    stage.value = value;
    variant_.tiles.push_back(stage.target);
    return load(stage.target, stage.indices);
  }

  // An operand that differs from row to row is first copied into a tile, once for all the stages.
  Expr transposed(const Expr& access, const Stage& reader) {
    Ranges loops = all_ranges(reader);
    std::erase_if(
        loops, [&](const Range& each) { return each.var == row_ || !contains(access, each.var); });
    if (loops.empty() || !contains(access, row_) ||
        std::ranges::any_of(find_all(access, Op::load),
                            [&](const Expr& each) { return is_tile(each->buffer); }))
      return access;
    Exprs indices = variables_of(loops);
    indices.push_back(row_);
    for (const Stage& copy : variant_.stages) {
      if (is_tile(copy.target) && copy.axes.size() == indices.size() &&
          extents_of({copy.axes.begin(), copy.axes.end() - 1}) == extents_of(loops) &&
          substitute(copy.value, pair_up(copy.indices, indices)) == access)
        return load(copy.target, indices);
    }
    return add_tile(access->buffer->name + "_block", loops, access, reader.span);
  }

  // The stage for one iteration of the shared loops, reading the earlier stages' tiles.
  [[nodiscard]] Stage for_one_block(size_t position) const {
    Stage stage = whole_[position];
    for (size_t producer = 0; producer < position; ++producer) {
      stage.value =
          redirect_loads(stage.value, whole_[producer].target, results_[producer],
                         [&](const Exprs& indices) { return in_tile(indices, producer); });
    }
    Substitution fixed;
    for (size_t i = 0; i < axes_.size(); ++i)
      fixed[stage.axes[axes_[i][position]].var] = variant_.shared_loops[i].var;
    Range& rows = stage.axes[axes_.back()[position]];
    fixed[rows.var] = start() + row_;
    rows = {row_, rows_};
    std::erase_if(stage.axes, [&](const Range& axis) { return fixed.contains(axis.var); });
    return with_substitution(std::move(stage), fixed);
  }

  void add_member(size_t position, bool is_kept) {
    Stage stage = for_one_block(position);
    suits_blocks_ = suits_blocks_ && is_contraction(stage) == is_contraction(whole_[position]);
    const Ranges own = own_part(whole_[position].axes, position);
    const Expr reduction = main_reduction(stage);
    // The tiler may vectorize the last stage along any axis, so that one needs no tile.
    const bool is_direct = position + 1 == whole_.size() && (reduction.defined() || own.empty());
    const bool is_scan = stage.kind == Stage::Kind::scan;
    Rewriter transposing([&](const Expr& node, Rewriter& self) {
      if (node.op() != Op::load) return self.children(node);
      return is_scan && node->buffer == stage.target ? node : transposed(node, stage);
    });
    stage.value = is_direct && reduction.defined()
                      ? substitute(stage.value, {{reduction, transposing(reduction)}})
                      : transposing(stage.value);
    if (!is_direct) {
      stage.value = add_tile(stage.name + (is_kept ? "_block" : ""), own, stage.value, stage.span);
      results_.push_back(stage.value->buffer);
    }
    if (is_scan) {
      Stage& scan = variant_.stages.back();
      scan.kind = std::exchange(stage.kind, Stage::Kind::define);
      scan.ordered = std::exchange(stage.ordered, {});
      scan.value = redirect_loads(scan.value, stage.target, scan.target,
                                  [&](const Exprs& indices) { return in_tile(indices, position); });
    }
    if (is_kept) variant_.stages.push_back(stage);
  }

  void schedule(Stage& stage) {
    const Capabilities& capabilities = context_.capabilities;
    if (main_reduction(stage).defined()) {
      variant_.condition = variant_.condition &&
                           tile_in_block(stage, facts_, context_.graph.free_strides, capabilities);
      return;
    }
    // A copy into or out of a tile transposes squares in registers.
    const bool copies = stage.value.op() == Op::load && stage.axes.size() > 1 &&
                        is_tile(stage.target) != is_tile(stage.value->buffer);
    const Exprs outside = copies && is_tile(stage.target) ? indices_of(stage.value) : stage.indices;
    const auto contiguous = std::ranges::find_if(stage.axes, [&](const Range& axis) {
      return copies && !outside.empty() && stride_along(outside.back(), axis.var) == Expr(1);
    });
    LoopList outer = ids_of(stage.axes);
    std::erase(outer, LoopId(row_));
    ScheduleWriter write(stage);
    if (contiguous == stage.axes.end() || contiguous->var == row_) {
      const int64_t lanes = stage.ordered.empty() ? elementwise_lanes(stage, capabilities) : rows_;
      const auto rows = write.split(row_, std::min(rows_, lanes));
      write.reorder(stage.ordered.empty() ? outer + rows.outer + rows.inner
                                          : LoopList{rows.outer} + outer + rows.inner);
      return write.vectorize(rows.inner);
    }
    const int side = transpose_side(stage.target->element, capabilities);
    std::erase(outer, LoopId(contiguous->var));
    const auto rows = write.split(row_, side);
    const auto columns = write.split(contiguous->var, side);
    const LoopList square = is_tile(stage.target) ? LoopList{columns.inner, rows.inner}
                                                  : LoopList{rows.inner, columns.inner};
    write.reorder(outer + rows.outer + columns.outer + square);
    write.transpose(square[0]);
    write.vectorize(square[1]);
  }

  // A pointwise stage takes over the tile that it is the last to read, which halves the working set
  // of a softmax.
  void overwrite_dead_tiles() {
    std::vector<Stage>& stages = variant_.stages;
    for (auto stage = stages.begin(); stage != stages.end(); ++stage) {
      const Buffer own = stage->target;
      const Exprs loads = loads_of(*stage);
      const auto is_dead = [&](const Expr& access) {
        const Buffer& tile = access->buffer;
        const auto is_elsewhere = [&](const Expr& each) {
          return each->buffer == tile && indices_of(each) != stage->indices;
        };
        return is_tile(tile) && tile != own && tile->element == own->element &&
               tile->shape == own->shape && std::ranges::none_of(loads, is_elsewhere) &&
               std::none_of(stage + 1, stages.end(),
                            [&](const Stage& later) { return reads(Step(later), tile); });
      };
      const auto dead = std::ranges::find_if(loads, is_dead);
      if (!is_tile(own) || stage->value->has_reduction || dead == loads.end()) continue;
      stage->target = (*dead)->buffer;
      for (Stage& later : std::span(stage, stages.end())) {
        later = map_expressions(
            later, [&](const Expr& expr) { return redirect_loads(expr, own, (*dead)->buffer); });
      }
      std::erase(variant_.tiles, own);
    }
  }

  std::span<const Stage> whole_;
  std::vector<SharedAxis> axes_;  // the last is the one that is cut into blocks
  const RuleContext& context_;
  int64_t rows_ = 0;  // in a whole block
  Expr all_rows_;
  Var row_;  // within the block
  Facts facts_;
  std::vector<Buffer> results_;  // the tile of each stage so far
  Variant variant_;
  bool contracts_ = false;
  bool suits_blocks_ = true;
};

// The condition that fusion saves more traffic than it adds. Each block reads the shared operands
// again, so some intermediate must be at least as large as any of them, and too large for L2.
Expr is_worth_fusing(std::span<const Stage> stages, const std::vector<Buffer>& unstored,
                     size_t shared_axes, const Capabilities& capabilities) {
  const auto bytes_of = [](const Buffer& buffer) {
    return simplify(product(buffer->shape) * bytes(buffer->element));
  };
  Exprs operands;
  for (const Stage& stage : stages) {
    for (const Expr& access : accesses_of(stage)) {
      if (std::ranges::count(unstored, access->buffer) == 0)
        operands.push_back(bytes_of(access->buffer));
    }
  }
  Expr largest = 0;
  for (const Buffer& each : unstored) {
    // One of an operand's own size, as between a product and a normalisation, would save little.
    if (each->rank() > shared_axes && !is_among(bytes_of(each), operands))
      largest = max(largest, bytes_of(each));
  }
  if (capabilities.is_for_tests() || is_integer(largest, 0)) return lt(0, largest);
  Expr needed = capabilities.caches.l2;
  for (const Expr& each : operands) needed = max(needed, each);
  return le(needed, largest);
}

std::optional<Match> fused(std::span<const Stage> stages, size_t first,
                           const RuleContext& context) {
  const std::vector<SharedAxis> axes = shared_axes_of(stages, context.graph.facts);
  const auto rows_axis = axis_of_rows(stages, axes);
  if (!rows_axis) return std::nullopt;
  Group group = {.rule = Rule::blocks};
  std::vector<bool> is_kept;
  for (const Stage& stage : stages) {
    is_kept.push_back(&stage == &stages.back() || context.outlives(stage, first + stages.size()));
    if (!is_kept.back()) group.unstored.push_back(stage.target);
  }
  const Expr is_safe =
      is_safe_to_interleave(stages, context.graph, [&](const Expr& access, const Stage& reader) {
        return std::ranges::count(is_kept, true) == 1 &&
               stays_within(stages, axes, access, &reader - stages.data(), stages.size() - 1);
      });
  const Expr pays = std::ranges::any_of(stages, is_contraction)
                        ? is_worth_fusing(stages, group.unstored, axes.size(), context.capabilities)
                        : make_bool(true);
  if (is_false(simplify(pays, context.graph.facts))) return std::nullopt;
  auto variant = BlockWriter(stages, axes, *rows_axis, context).run(is_kept);
  if (!variant) return std::nullopt;
  variant->name = "blocks";
  variant->condition = simplify(variant->condition && pays && is_safe, context.graph.facts);
  if (is_false(variant->condition)) return std::nullopt;
  group.variants = {*variant};
  return Match{group, stages.size(), !is_true(variant->condition)};
}

}  // namespace

std::optional<Match> blocks_on_cpu(const RuleContext& context, size_t first) {
  constexpr size_t max_stages = 12;
  std::vector<Stage> stages;
  for (const Stage& stage : context.stages_from(first, max_stages)) {
    const auto member = as_member(stage, context.graph.facts);
    if (!member) break;
    stages.push_back(*member);
  }
  const auto may_gain = [&] {
    return std::ranges::any_of(stages, scans_along_rows) ||
           (stages.size() > 1 && std::ranges::any_of(stages, is_contraction));
  };
  for (; may_gain(); stages.pop_back()) {
    if (auto match = fused(stages, first, context)) return match;
  }
  return std::nullopt;
}

}  // namespace stridegen::lower
