// Reductions along rows and down columns.
#include <algorithm>
#include <bit>
#include <set>

#include "lower/autoschedule/cpu_loops.h"
#include "lower/autoschedule/rules.h"
#include "lower/dot_products.h"
#include "tir/arith/simplify.h"
#include "tir/limits.h"

namespace stridegen::lower {
namespace {

using te::Primitive;

// A float sum starts afresh after this many terms in each lane, which bounds its rounding error.
constexpr int64_t block_terms = 512;
// Down a column there is one lane for each total, so 10^8 terms need longer blocks.
constexpr int64_t column_block_terms = 4096;

bool needs_blocks(const Expr& reduction, const Expr& extent, int64_t block) {
  return reduction->reducer == Reducer::sum && is_float(reduction.scalar()) &&
         (as_integer(extent).value_or(INT64_MAX) > block || ranges_of(reduction).size() > 1);
}

LoopNames names_without(const Ranges& ranges, const Var& left_out, size_t first) {
  LoopNames names;
  for (size_t i = first; i < ranges.size(); ++i) {
    if (ranges[i].var != left_out) names.push_back(ranges[i].var->name);
  }
  return names;
}

LoopNames other_reduction_loops(ScheduleWriter& write, const Stage& stage, const Var& left_out) {
  Ranges others = ranges_of(main_reduction(stage));
  std::erase_if(others, [&](const Range& range) { return range.var == left_out; });
  return in_summation_blocks(write, stage, others);
}

// The constants that the term's subscripts and shifts divide a loop by, such as 2 for the two
// halves of a byte and 32 for the scale of a block.
std::set<int64_t> divisors_of(const Expr& term, const Var& loop) {
  std::set<int64_t> divisors;
  walk(term, [&](const Expr& node) {
    const bool divides = (node.op() == Op::div || node.op() == Op::mod) && node[0] == loop;
    const Wide divisor = divides ? as_integer(node[1]).value_or(0) : 0;
    if (divisor > 1 && divisor <= limits::vector_lanes &&
        std::has_single_bit(static_cast<uint64_t>(divisor)))
      divisors.insert(static_cast<int64_t>(divisor));
    return true;
  });
  return divisors;
}

// A vector loop of `lanes` accumulators over a reduction's terms. Each takes several adjacent terms
// in a step if a dot product adds them, or if they are unpacked from the same element.
class TermVector {
 public:
  TermVector(const Stage& stage, const Range& along, int64_t lanes,
             const Capabilities& capabilities)
      : lanes_(lanes), dot_(best_dot_product(stage, capabilities)) {
    const std::set<int64_t> divisors = divisors_of(main_reduction(stage)[0], along.var);
    if (dot_ != nullptr) {
      terms_ = dot_->terms;
    } else if (!divisors.empty() && *divisors.begin() <= max_packed_terms) {
      terms_ = *divisors.begin();
    }
    // A step that stays within one block loads the block's scale once.
    const int64_t block = terms_ > 1 && divisors.size() > 1 ? *divisors.rbegin() : INT32_MAX;
    const int natural = natural_lanes(stage, capabilities);
    while (lanes_ > natural && size() > std::min(block, limits::vector_lanes)) lanes_ /= 2;
    while (lanes_ > 2 && as_integer(along.extent).value_or(INT32_MAX) <= size() / 2) lanes_ /= 2;
  }

  // The terms in one step.
  [[nodiscard]] int64_t size() const { return lanes_ * terms_; }

  // `step` is a loop of size() iterations.
  void schedule(ScheduleWriter& write, const std::string& step) const {
    if (terms_ == 1) return write.vectorize(step);
    const auto parts = write.split(step, terms_);
    write.vectorize(parts.outer);
    write.add(dot_ != nullptr ? Primitive::vectorize : Primitive::unroll, {parts.inner});
  }

 private:
  static constexpr int64_t max_packed_terms = 8;
  int64_t lanes_;
  int64_t terms_ = 1;
  const Instruction* dot_;
};

// Whether the reduction is so short that adding up an accumulator's lanes would cost as much as its
// terms, as in a block of quantised weights.
bool is_short_row(const Stage& stage, const Capabilities& capabilities, size_t fused_axes) {
  constexpr Wide block_size = 32;  // the usual one
  constexpr Wide min_rows = 4;
  const Ranges terms = ranges_of(main_reduction(stage));
  const Wide count = terms.size() == 1 ? as_integer(terms[0].extent).value_or(0) : 0;
  const Instruction* dot = best_dot_product(stage, capabilities);
  const Wide in_register =
      natural_lanes(stage, capabilities) * Wide{dot != nullptr ? dot->terms : 1};
  return count > 1 && count <= std::clamp(2 * in_register, block_size, 2 * block_size) &&
         std::has_single_bit(static_cast<uint64_t>(count)) && stage.axes.size() > fused_axes &&
         as_integer(stage.axes.back().extent).value_or(min_rows) >= min_rows &&
         cost_of(main_reduction(stage)[0]) <= 24;
}

// One vector holds several short rows, and a tree of shuffles reduces them all together.
void across_short_rows(Stage& stage, const Capabilities& capabilities, size_t fused_axes,
                       bool on_threads) {
  constexpr int64_t task_terms = 1 << 14;
  constexpr int64_t block_rows = 16;
  const Range terms = ranges_of(main_reduction(stage))[0];
  const auto count = static_cast<int64_t>(terms.extent->integer);
  int64_t rows =
      std::min<int64_t>(natural_lanes(stage, capabilities), limits::vector_lanes / count);
  while (rows > 2 && as_integer(stage.axes.back().extent).value_or(INT32_MAX) <= rows / 2)
    rows /= 2;
  ScheduleWriter write(stage);
  LoopNames outer = names_without(stage.axes, {}, fused_axes);
  std::string in_task = outer.back();
  ScheduleWriter::Split tasks;
  if (on_threads) {
    tasks = write.split(outer.back(), task_terms / count);
    outer.back() = tasks.outer;
    in_task = tasks.inner;
  }
  const auto vectors = write.split(in_task, rows);
  // If a factor is the same all along the axis before, as in a matrix times a vector, a block of
  // that axis goes innermost. The factor is then loaded and unpacked once for the block.
  const size_t rank = stage.axes.size();
  const auto is_shared = [&](const Expr& each) {
    return contains(each, terms.var) && !contains(each, stage.axes[rank - 2].var);
  };
  if (rank > 1 && std::ranges::any_of(find_all(main_reduction(stage)[0], Op::load), is_shared)) {
    const auto blocks = write.split(stage.axes[rank - 2].var->name, block_rows);
    if (outer.size() > 1) outer[outer.size() - 2] = blocks.outer;
    write.reorder(LoopNames{blocks.outer} + tasks.outer + vectors.outer + blocks.inner +
                  vectors.inner);
  }
  if (on_threads) write.parallel(write.fuse(outer));
  write.vectorize(vectors.inner);
  write.vectorize(terms.var->name);
}

// Vectors run along the reduction, with several accumulators to hide the latency of adding.
void along_rows(Stage& stage, const Range& along, const Capabilities& capabilities,
                size_t fused_axes, bool on_threads) {
  const Expr reduction = main_reduction(stage);
  ScheduleWriter write(stage);
  LoopNames outer = names_without(stage.axes, {}, fused_axes);
  // Rows side by side share what they all read, and keep several streams from memory going.
  const bool joins_rows =
      !outer.empty() && is_rectangular(ranges_of(reduction), variables_of(stage.axes)) &&
      as_integer(stage.axes.back().extent).value_or(4) >= 4 && cost_of(reduction[0]) <= 24 &&
      (on_threads || std::ranges::any_of(find_all(reduction[0], Op::load), [&](const Expr& each) {
         return contains(each, along.var) && !contains(each, stage.axes.back().var);
       }));
  const int natural = natural_lanes(stage, capabilities);
  const TermVector vector(
      stage, along, std::min(64, natural * (joins_rows || cost_of(reduction[0]) > 16 ? 2 : 4)),
      capabilities);
  const int64_t lanes = vector.size();
  std::string together;
  std::string in_task;
  if (joins_rows) {
    const auto rows = write.split(outer.back(), 4);
    outer.back() = rows.outer;
    together = rows.inner;
  }
  // Finding a task's place takes a division, so a task has several rows.
  if (on_threads && outer.size() > 1) {
    const auto rows = write.split(outer.back(), 8);
    outer.back() = rows.outer;
    in_task = rows.inner;
  }
  const bool in_blocks = needs_blocks(reduction, along.extent, block_terms * lanes);
  const auto blocks = in_blocks ? write.split(along.var->name, block_terms * lanes)
                                : ScheduleWriter::Split{"", along.var->name};
  const auto vectors = write.split(blocks.inner, lanes);
  const LoopNames others = other_reduction_loops(write, stage, along.var);
  write.reorder(outer + in_task + others + blocks.outer + vectors.outer + together + vectors.inner);
  if (in_blocks) write.add(Primitive::accumulate, {vectors.outer});
  write.unroll(together);
  vector.schedule(write, vectors.inner);
  if (on_threads) write.parallel(write.fuse(outer));
}

// Vectors run along the output, whose totals stay in the nearest cache while the rows stream by.
void down_columns(Stage& stage, const Range& along, const Capabilities& capabilities,
                  size_t fused_axes, bool on_threads) {
  const Expr reduction = main_reduction(stage);
  ScheduleWriter write(stage);
  const int natural = natural_lanes(stage, capabilities);
  const size_t rank = stage.axes.size();
  const int pixels =
      rank >= 2 && along.var == stage.axes[rank - 2].var ? pixel_lanes(stage, {}, capabilities) : 0;
  const std::string channel = pixels > 0 ? stage.axes.back().var->name : "";
  int64_t lanes = pixels > 0 ? pixels : std::min(64, 2 * natural);
  while (lanes > 2 && as_integer(along.extent).value_or(INT32_MAX) <= lanes / 2) lanes /= 2;
  // Narrower strips where there would be too few for the threads.
  const int64_t widest = 8192 / bytes(reduction.scalar());
  const Expr is_few = on_threads && stage.axes.size() == 1
                          ? lt(along.extent, field(Field::context_threads) * widest) &&
                                lt(1, field(Field::context_threads))
                          : make_bool(false);
  const Expr width = select(is_few,
                            select(lt(along.extent, field(Field::context_threads) * (widest / 2)),
                                   widest / 8 / lanes, widest / 2 / lanes),
                            widest / lanes) *
                     lanes;
  const auto strips = write.split(along.var->name, widest, width);
  const auto vectors = write.split(strips.inner, lanes);
  const Range last = ranges_of(reduction).back();
  const bool in_blocks = needs_blocks(reduction, last.extent, column_block_terms);
  const auto blocks = in_blocks ? write.split(last.var->name, column_block_terms)
                                : ScheduleWriter::Split{"", last.var->name};
  const auto rows = write.split(blocks.inner, cost_of(reduction[0]) <= 4   ? 8
                                              : cost_of(reduction[0]) <= 8 ? 4
                                                                           : 1);
  const Instruction* dot =
      cost_of(reduction[0]) <= 8 ? best_dot_product(stage, capabilities) : nullptr;
  const bool multiplies = dot != nullptr && reduction[0].op() == Op::mul && pixels == 0;
  const auto steps =
      multiplies ? write.split(rows.inner, dot->terms) : ScheduleWriter::Split{rows.inner, ""};
  LoopNames outer = names_without(stage.axes, along.var, fused_axes) + strips.outer;
  std::erase(outer, channel);
  const LoopNames others = other_reduction_loops(write, stage, last.var);
  write.reorder(outer + others + blocks.outer + rows.outer + vectors.outer + steps.outer +
                vectors.inner + channel + steps.inner);
  if (in_blocks) write.add(Primitive::accumulate, {rows.outer});
  write.unroll(steps.outer);
  write.vectorize(vectors.inner);
  write.vectorize(channel);
  write.vectorize(steps.inner);
  if (on_threads) write.parallel(write.fuse(outer));
}

// A long reduction is cut into chunks whose size depends on the sizes alone: threads share them,
// and the result is the same on any number.
std::optional<Variant> in_chunks(const Stage& stage, const Facts& dense,
                                 const Capabilities& capabilities) {
  constexpr int64_t chunk_terms = 1 << 15;
  const Ranges ranges = ranges_of(main_reduction(stage));
  if (!is_rectangular(ranges, variables_of(stage.axes))) return std::nullopt;
  const Expr inner = product(extents_of({ranges.begin() + 1, ranges.end()}));
  const Expr size = simplify(max(chunk_terms / max(inner, 1), 1), dense);
  std::vector<Stage> stages = factor_reduction(stage, ceil_div(ranges[0].extent, size), size, true);
  // A chunk's range is ragged, so the choice of loop is carried over by name.
  const std::string name = best_vector_loop(stage, dense)->name;
  Ranges loops = ranges_of(main_reduction(stages[0]));
  loops.insert(loops.end(), stages[0].axes.begin() + 1, stages[0].axes.end());
  const auto along =
      std::ranges::find_if(loops, [&](const Range& each) { return each.var->name == name; });
  schedule_along(stages[0], (along != loops.end() ? *along : loops[ranges.size() - 1]).var,
                 capabilities, 0, true);
  schedule_reduction(stages[1], dense, capabilities, 0, false);
  return Variant{
      "long",
      all_positive(extents_of(ranges)) && le(4 * chunk_terms, product(extents_of(ranges))),
      stages,
      {stages[0].target}};
}

std::vector<Variant> by_stride(const Stage& stage, const RuleContext& context) {
  const Facts& facts = context.graph.facts;
  const auto along = [&](const Var& loop) {
    Stage scheduled = stage;
    schedule_along(scheduled, loop, context.capabilities, 0, true);
    return std::vector{scheduled};
  };
  // Only the term's loads matter: the output is written once for many of them.
  Stage term = stage;
  term.value = main_reduction(stage);
  term.target = make_buffer(
      {.name = stage.name, .element = term.value.scalar(), .shape = extents_of(stage.axes)});
  const Expr is_dense = context.unit_strides({&term, 1}, 0);
  const Var dense = best_vector_loop(stage, facts.with(is_dense));
  if (is_true(is_dense)) return {{"", is_dense, along(dense)}};

  std::vector<Variant> variants = {{"dense", is_dense, along(dense)}};
  // The loop with the most to gain if the largest operand turns out to be transposed.
  for (const Expr& access : find_all(term.value, Op::load)) {
    const Exprs& strides = access->buffer->strides;
    if (strides.size() < 2 || !context.is_free_stride(strides.back()) || !contains(access, dense))
      continue;
    const Expr& turned = strides[strides.size() - 2];
    const Expr& other = access[strides.size() - 2];
    if (!is_among(other, loops_of(stage)) || other == dense ||
        !is_rectangular(ranges_of(term.value), variables_of(stage.axes))) {
      continue;
    }
    variants.push_back({"transposed", eq(turned, 1) && ne(strides.back(), 1), along(other)});
    break;
  }
  variants.push_back({"any", make_bool(true), along(dense)});
  return variants;
}

}  // namespace

void schedule_along(Stage& stage, const Var& along, const Capabilities& capabilities,
                    size_t fused_axes, bool on_threads) {
  const auto axis = std::ranges::find(stage.axes, along, &Range::var);
  if (axis != stage.axes.end()) {
    down_columns(stage, *axis, capabilities, fused_axes, on_threads);
    return;
  }
  if (is_short_row(stage, capabilities, fused_axes))
    return across_short_rows(stage, capabilities, fused_axes, on_threads);
  const Ranges reducing = ranges_of(main_reduction(stage));
  along_rows(stage, *std::ranges::find(reducing, along, &Range::var), capabilities, fused_axes,
             on_threads);
}

void schedule_reduction(Stage& stage, const Facts& facts, const Capabilities& capabilities,
                        size_t fused_axes, bool on_threads) {
  Var along = best_vector_loop(stage, facts);
  for (size_t axis = 0; axis < fused_axes; ++axis) {
    if (along == stage.axes[axis].var) along = ranges_of(main_reduction(stage)).back().var;
  }
  schedule_along(stage, along, capabilities, fused_axes, on_threads);
}

Group reduction_on_cpu(const Stage& stage, const RuleContext& context) {
  Group group = {.rule = Rule::reduction, .variants = by_stride(stage, context)};
  const Facts dense = context.graph.facts.with(context.unit_strides({&stage, 1}, 0));
  if (const auto chunks = in_chunks(stage, dense, context.capabilities)) {
    group.variants.insert(group.variants.begin(), *chunks);
  }
  return group;
}

}  // namespace stridegen::lower
