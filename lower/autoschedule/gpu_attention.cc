// The blocks rule on a GPU: attention in two launches. The first is a SoftmaxProduct over chunks of
// the keys, and the second combines the chunks (as in Flash-Decoding).
#include <algorithm>

#include "lower/autoschedule/gpu_operands.h"
#include "lower/autoschedule/softmax_sums.h"
#include "lower/guard_bounds.h"
#include "lower/workgroup/threads.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// What a workgroup has in its registers: scores of `rows` x `keys`, and sums of `rows` x `columns`.
struct Tile {
  int rows;
  int keys;
  int columns;
  int thread_rows;
};
// With more in each thread, some compilers spill.
constexpr Tile thin_tile = {8, 64, 64, 1};
constexpr Tile thin_wide_tile = {8, 64, 128, 1};
constexpr Tile usual_tile = {32, 64, 64, 4};
constexpr Tile wide_tile = {32, 64, 128, 4};
// The keys are cut into chunks until there are this many workgroups, which fill a large GPU a few
// times over.
constexpr int64_t wanted_groups = 1536;

// Sorts the last stage's axes into the batch, the rows and the columns, and finds the operands.
std::optional<SoftmaxProduct> find_operands(const SoftmaxSum& sum) {
  const Stage& last = sum.stages.back();
  const Ranges terms = ranges_of(sum.product);
  Exprs loops = variables_of(last.axes);
  loops.push_back(sum.keys.var);
  if (sum.product->reducer != Reducer::sum || sum.product.scalar() != Scalar::f32 ||
      !is_rectangular(terms, loops))
    return std::nullopt;
  for (const Range& term : terms) loops.push_back(term.var);
  const Expr node = find_operation(sum.product[0], loops, [&](const Expr& each) {
    return each[0].scalar() == Scalar::f32 &&
           contains(each[0], sum.keys.var) != contains(each[1], sum.keys.var);
  });
  if (!node.defined()) return std::nullopt;
  const size_t keys = contains(node[0], sum.keys.var) ? 0 : 1;
  SoftmaxProduct found = {.queries = {node[1 - keys]},
                          .keys = {node[keys], {sum.keys}},
                          .values = {sum.value},
                          .product = sum.product,
                          .score = sum.score};
  for (const Range& axis : last.axes) {
    const bool is_in_score = contains(sum.score, axis.var) || contains(sum.keys.extent, axis.var);
    (is_in_score ? found.batch : found.values.axes).push_back(axis);
  }
  if (found.values.axes.empty()) return std::nullopt;
  // The rows are the longest axis along which the keys and the values are reused.
  const auto reuse = [&](const Range& axis) -> Wide {
    if (contains(node[keys], axis.var) || contains(sum.value, axis.var)) return 0;
    return as_integer(axis.extent).value_or(INT32_MAX);
  };
  const auto rows = std::ranges::max_element(found.batch, {}, reuse);
  found.queries.axes = {{make_var("row"), 1}};
  if (rows != found.batch.end() && reuse(*rows) > 0) {
    found.queries.axes = {*rows};
    found.batch.erase(rows);
  } else if (std::ranges::any_of(sum.stages, [](const Stage& each) {
               return as_contraction(each.axes, main_reduction(each)).has_value();
             })) {
    return std::nullopt;  // a stage by itself would reuse what this cannot
  }
  return found;
}

// The condition under which the score depends on the product, as far as a mask shows it.
Expr mask_of(const Expr& score) {
  if (score.op() == Op::select && !score[0]->has_reduction &&
      score[1]->has_reduction != score[2]->has_reduction)
    return score[1]->has_reduction ? score[0] && mask_of(score[1]) : !score[0] && mask_of(score[2]);
  const auto has_product = [](const Expr& each) { return each->has_reduction; };
  if (score.op() == Op::reduce || std::ranges::count_if(score->operands, has_product) != 1)
    return make_bool(true);
  return mask_of(*std::ranges::find_if(score->operands, has_product));
}

class AttentionPlanner {
 public:
  AttentionPlanner(const SoftmaxSum& sum, SoftmaxProduct operands, Expr longest,
                   const RuleContext& context)
      : sum_(sum), plain_(std::move(operands)), longest_(std::move(longest)), context_(context) {}

  [[nodiscard]] std::vector<Variant> variants(const Expr& fits) const {
    const Ranges terms = ranges_of(sum_.product);
    Ranges loops = last_.axes;
    loops.push_back({sum_.keys.var, longest_});
    loops.insert(loops.end(), terms.begin(), terms.end());
    Expr in_vectors = fits && context_.views.unit_strides(sum_.stages, 0);
    const Facts dense = context_.graph.facts.with(in_vectors);
    SoftmaxProduct any = plain_;
    SoftmaxProduct wide = plain_;
    for (const auto operand :
         {&SoftmaxProduct::queries, &SoftmaxProduct::keys, &SoftmaxProduct::values}) {
      const Ranges own = operand == &SoftmaxProduct::values ? Ranges{sum_.keys} : terms;
      choose_direction(any.*operand, own, context_, context_.graph.facts);
      in_vectors = in_vectors && choose_vectors(wide.*operand, own, loops, context_, dense);
    }
    // The keys are dealt to the threads one by one.
    if (is_false(wide.keys.runs_along_terms)) wide.keys.lanes = 1;
    const Expr is_thin = le(rows_.extent, 2 * thin_tile.rows);
    const Expr is_wide = lt(usual_tile.columns, count_of(plain_.values.axes));
    return {variant("thin_wide", in_vectors && is_thin && is_wide, wide, thin_wide_tile),
            variant("thin", in_vectors && is_thin, wide, thin_tile),
            variant("wide", in_vectors && is_wide, wide, wide_tile),
            variant("tiled_vectors", in_vectors, wide, usual_tile),
            variant("tiled", fits, any, usual_tile)};
  }

 private:
  [[nodiscard]] Variant variant(const char* name, const Expr& condition, SoftmaxProduct product,
                                const Tile& tile) const {
    const Facts facts = context_.graph.facts.with(condition);
    Variant variant = {name, condition};
    if (facts.is_contradictory()) return {name, make_bool(false)};
    const int column_threads = context_.group_threads() / (tile.rows / tile.thread_rows);
    product.queries.tile = tile.rows;
    product.queries.in_thread = tile.thread_rows;
    product.keys.tile = tile.keys;
    product.keys.in_thread = tile.keys / column_threads;
    product.values.tile = tile.columns;
    product.values.in_thread = tile.columns / column_threads;
    product.keeps_nan_peaks = contains(sum_.result, sum_.peak);
    const Expr columns = count_of(product.values.axes);

    product.first_row = make_var("first_row");
    const Range row = {make_var("row"), tile.rows};
    const LoopBounds needed = bounds_under_guard(
        {sum_.keys.var, longest_},
        substitute(mask_of(sum_.score), {{rows_.var, product.first_row + row.var}}), {row}, facts);
    product.needed_keys = {needed.begin, needed.end - 1};

    const Expr groups = count_of(product.batch) * ceil_div(rows_.extent, tile.rows) *
                        ceil_div(columns, tile.columns);
    const Expr chunks = max(wanted_groups / groups, ceil_div(longest_, max_sequential_terms));
    product.chunk_keys =
        named(variant, "chunk_keys", ceil_div(longest_, chunks * tile.keys) * tile.keys, facts);
    product.chunks = named(variant, "chunks", ceil_div(longest_, product.chunk_keys), facts);

    Ranges axes = product.batch;
    axes.insert(axes.begin(), {make_var("chunk"), product.chunks});
    axes.push_back(rows_);
    const auto add_partial = [&](const char* suffix) {
      return variant.temporaries.emplace_back(make_buffer(
          {.name = last_.name + suffix, .shape = extents_of(axes), .align_bytes = cache_line}));
    };
    product.peaks = add_partial("_peaks");
    product.totals = add_partial("_totals");
    axes.push_back({make_var("column"), columns});
    const Buffer sums = add_partial("_sums");
    // The algorithm computes this stage. Its value only tells other passes what it reads.
    Stage first = {.name = sums->name,
                   .target = sums,
                   .axes = axes,
                   .indices = variables_of(axes),
                   .is_temporary = true,
                   .span = last_.span};
    first.value = substitute(reduce(Reducer::sum, {sum_.keys}, sum_.score * sum_.value),
                             unflatten(product.values.axes, axes.back().var));
    variant.stages = {with_algorithm(first, product)};
    add_combination(variant, product, sums, facts);
    return variant;
  }

  // One launch, in which the threads for each result go through its chunks three times.
  void add_combination(Variant& variant, const SoftmaxProduct& product, const Buffer& sums,
                       const Facts& facts) const {
    const Range chunk = {make_var("chunk"),
                         ceil_div(sum_.keys.extent, known_positive(product.chunk_keys))};
    Exprs row = variables_of(product.batch);
    row.insert(row.begin(), chunk.var);
    row.push_back(is_among(rows_.var, variables_of(last_.axes)) ? rows_.var : 0);
    Expr column = 0;
    for (const Range& axis : product.values.axes) column = column * axis.extent + axis.var;
    Exprs element = row;
    element.push_back(column);

    std::vector<Stage> stages;
    const auto add = [&](const char* suffix, const Expr& value) {
      stages.push_back(make_temporary_stage(last_.name + suffix, last_.axes, value, last_.span));
      return load(variant.temporaries.emplace_back(stages.back().target), variables_of(last_.axes));
    };
    const Expr peak = add("_peak", reduce(Reducer::max, {chunk}, load(product.peaks, row)));
    const Expr scale =
        apply(Op::exp, {load(product.peaks, row) - substitute(sum_.shift, {{sum_.peak, peak}})});
    const Expr total =
        add("_total", reduce(Reducer::sum, {chunk}, scale * load(product.totals, row)));
    const Expr sum = add("_sum", reduce(Reducer::sum, {chunk}, scale * load(sums, element)));
    stages.push_back(last_);
    stages.back().value =
        substitute(sum_.result, {{sum_.peak, peak}, {sum_.total, total}, {sum_.sum, sum}});
    constexpr int thread_chunks = 32;
    const RowThreads threads = divide_threads(
        variant, count_of(last_.axes), product.chunks, thread_chunks,
        {.group_threads = context_.group_threads(), .interleaves_rows = true}, facts);
    add_fused_launch(variant, stages, {threads, last_.axes.size(), product.chunks});
  }

  const SoftmaxSum& sum_;
  SoftmaxProduct plain_;
  Expr longest_;  // of the rows
  const RuleContext& context_;
  const Stage& last_ = sum_.stages.back();
  Range rows_ = plain_.queries.axes[0];
};

}  // namespace

std::optional<Match> attention_on_gpu(const RuleContext& context, size_t first) {
  const auto sum = find_softmax_sum(context, first);
  const auto operands = sum ? find_operands(*sum) : std::nullopt;
  if (!sum || !operands) return std::nullopt;
  const Stage& last = sum->stages.back();
  const Facts& facts = context.graph.facts;
  const Expr& length = sum->keys.extent;
  const Var& row = operands->queries.axes[0].var;
  const Expr bound = interval_of(length, intervals_of(last.axes)).high;
  if (!bound.defined() ||
      !facts.with(last.axes).proves(le(length, substitute(length, {{row, row + 1}}))))
    return std::nullopt;
  const Expr longest = simplify(bound, facts);
  // The bound on a length that comes from data may be only its type's.
  if (length->reads_memory && as_integer(longest) > max_sequential_terms) return std::nullopt;

  // In place, the second launch may read an input only at the element that it writes. This stage
  // stands for that launch: its value only has the same loads.
  Stage rest = last;
  rest.value = cast(Scalar::f32, sum->result) + sum->shift;
  const Expr is_safe = is_safe_to_interleave(
      {&rest, 1}, context.graph,
      [&](const Expr& access, const Stage&) { return indices_of(access) == last.indices; });
  const Expr fits = is_safe && lt(0, longest) && all_positive(extents_of(last.axes)) &&
                    all_positive(extents_of(ranges_of(sum->product)));
  Group group = {.rule = Rule::blocks,
                 .variants = AttentionPlanner(*sum, *operands, longest, context).variants(fits)};
  return Match{.group = group, .stages = sum->stages.size(), .leaves_rest_to_portable = true};
}

}  // namespace stridegen::lower
