// The contraction rule on a GPU: chooses the tiles of a TiledProduct, how each factor is loaded,
// and into how many chunks the sum is split.
#include <algorithm>

#include "lower/autoschedule/gpu_operands.h"
#include "lower/workgroup/threads.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// The sums of a workgroup, and of each of its threads.
struct Tile {
  int rows;
  int columns;
  int thread_rows;
  int thread_columns;
};
constexpr Tile large_tile = {128, 64, 8, 8};
constexpr Tile small_tile = {64, 64, 8, 4};
constexpr Tile thin_tile = {16, 128, 4, 4};

// The two operands and the kinds of axes, if the term depends on the stage's loops only through two
// such values.
std::optional<TiledProduct> find_operands(const Stage& stage) {
  const Expr reduction = main_reduction(stage);
  const auto as_product = [&](const Expr& node) {
    return as_contraction(
        stage.axes, reduce(Reducer::sum, ranges_of(reduction), apply(Op::mul, node->operands)));
  };
  const Expr node = find_operation(reduction[0], loops_of(stage),
                                   [&](const Expr& each) { return as_product(each).has_value(); });
  const auto contraction = node.defined() ? as_product(node) : std::nullopt;
  if (!contraction) return std::nullopt;
  TiledProduct found = {.left = {node[contraction->right_is_first ? 1 : 0], contraction->rows},
                        .right = {node[contraction->right_is_first ? 0 : 1]}};
  for (const Range& axis : contraction->others)
    (contains(found.left.factor, axis.var) ? found.batch : found.right.axes).push_back(axis);
  found.right.axes.push_back(stage.axes.back());
  return found;
}

class ProductPlanner {
 public:
  ProductPlanner(const Stage& stage, TiledProduct operands, const RuleContext& context)
      : stage_(stage),
        context_(context),
        reduction_(main_reduction(stage)),
        plain_(std::move(operands)) {
    // Deeper panels of 64-bit values would not fit in the shared memory that every device has.
    plain_.depth = bytes(plain_.left.factor.scalar()) > 4 ? 8 : 16;
  }

  [[nodiscard]] std::vector<Variant> variants() const {
    const Expr rows = count_of(plain_.left.axes);
    const Expr fits = all_positive(extents_of(all_ranges(stage_))) && le(2, rows) &&
                      le(8, count_of(plain_.right.axes)) &&
                      (le(8, rows) || le(64, count_of(plain_.right.axes)));
    const Expr is_thin = le(rows, 2 * thin_tile.rows);
    const int64_t min_large_panels = has_test_sizes() ? 0 : 1 << 12;  // over all the workgroups
    const bool has_large_tiles =
        std::max(bytes(reduction_.scalar()), bytes(plain_.left.factor.scalar())) <= 4;
    const Expr is_large =
        make_bool(has_large_tiles) && lt(small_tile.rows, rows) &&
        le(min_large_panels, tiles_in(large_tile) * (count_of(ranges_of(reduction_)) / 16));

    Expr in_vectors = context_.views.unit_strides({&stage_, 1}, 0);
    const TiledProduct dense = with_vectors(in_vectors);
    TiledProduct any = plain_;
    for (ProductOperand* operand : {&any.left, &any.right})
      choose_direction(*operand, ranges_of(reduction_), context_, context_.graph.facts);
    std::vector<Variant> variants;
    const auto add = [&](const char* name, const Expr& condition, const TiledProduct& product,
                         const Tile& tile) {
      if (!is_false(condition)) variants.push_back(variant(name, fits && condition, product, tile));
    };
    if (dense.left.lanes > 1 || dense.right.lanes > 1) {
      add("thin_vectors", in_vectors && is_thin, dense, thin_tile);
      add("large_vectors", in_vectors && is_large, dense, large_tile);
      add("tiled_vectors", in_vectors, dense, small_tile);
    } else {
      add("large", is_large, any, large_tile);
    }
    add("tiled", make_bool(true), any, small_tile);
    return variants;
  }

 private:
  [[nodiscard]] bool has_test_sizes() const { return context_.capabilities.has_test_sizes(); }

  [[nodiscard]] Expr tiles_in(const Tile& tile) const {
    return count_of(plain_.batch) * ceil_div(count_of(plain_.left.axes), tile.rows) *
           ceil_div(count_of(plain_.right.axes), tile.columns);
  }

  // Uses vector accesses wherever some call allows them, and adds what they need to `condition`.
  [[nodiscard]] TiledProduct with_vectors(Expr& condition) const {
    const Facts facts = context_.graph.facts.with(condition);
    const Ranges loops = all_ranges(stage_);
    TiledProduct product = plain_;
    for (ProductOperand* operand : {&product.left, &product.right})
      condition =
          condition && choose_vectors(*operand, ranges_of(reduction_), loops, context_, facts);
    // Where the columns are several axes, the last is often too short or odd for vectors.
    if (product.right.axes.size() == 1 && product.right.lanes > 1) {
      const VectorAccesses stores = vector_accesses({load(stage_.target, stage_.indices)},
                                                    stage_.axes.back(), loops, facts, vec4_lanes);
      product.stores_vectors = stores.lanes > 1;
      if (product.stores_vectors) condition = condition && stores.condition;
    }
    return product;
  }

  [[nodiscard]] Variant variant(const char* name, const Expr& condition, TiledProduct product,
                                const Tile& tile) const {
    const Facts facts = context_.graph.facts.with(condition);
    Variant variant = {name, condition};
    product.left.tile = tile.rows;
    product.right.tile = tile.columns;
    product.left.in_thread = tile.thread_rows;
    product.right.in_thread = tile.thread_columns;

    // Too few tiles would leave the device idle, so the sum is then split. So is a sum that is too
    // long for one accumulator.
    constexpr int64_t wanted_groups = 384;
    const int64_t min_chunk_terms = has_test_sizes() ? 4 : 64;
    const Expr terms = count_of(ranges_of(reduction_));
    const Expr chunks = max(min(wanted_groups / tiles_in(tile), terms / min_chunk_terms),
                            ceil_div(terms, summation_block));
    product.chunk_terms = named(variant, "chunk_terms",
                                ceil_div(terms, chunks * product.depth) * product.depth, facts);
    product.chunks = named(variant, "chunks", ceil_div(terms, product.chunk_terms), facts);

    const Expr is_split = lt(1, product.chunks);
    const Range chunk = {make_var("chunk"), product.chunks};
    Ranges axes = stage_.axes;
    axes.insert(axes.begin(), {chunk.var, select(is_split, product.chunks, 0)});
    product.partial = make_buffer({.name = stage_.name + "_chunks",
                                   .element = reduction_.scalar(),
                                   .shape = extents_of(axes),
                                   .align_bytes = cache_line});
    Stage total = stage_;
    total.name += "_total";
    total.condition = total.condition && is_split;
    total.value =
        substitute(total.value, {{reduction_, reduce(reduction_->reducer, {chunk},
                                                     load(product.partial, variables_of(axes)))}});
    total =
        reducing_rows(with_distinct_loop_names(total), variant,
                      {.group_threads = context_.group_threads(), .interleaves_rows = true}, facts);
    variant.stages = {with_algorithm(stage_, product), total};
    variant.temporaries = {product.partial};
    return variant;
  }

  const Stage& stage_;
  const RuleContext& context_;
  Expr reduction_;
  TiledProduct plain_;  // the factors and their axes
};

}  // namespace

std::vector<Variant> contraction_on_gpu(const Stage& stage, const RuleContext& context) {
  const auto variants_of = [&](const Stage& each) {
    const auto operands = has_countable_terms(each) ? find_operands(each) : std::nullopt;
    return operands ? ProductPlanner(each, *operands, context).variants() : std::vector<Variant>();
  };
  std::vector<Variant> variants;
  if (const auto words = with_dot_products(stage, context)) {
    variants = variants_of(words->stage);
    for (Variant& variant : variants) {
      variant.detail = "dot";
      variant.condition = words->condition && variant.condition;
    }
  }
  std::vector<Variant> plain = variants_of(stage);
  // Few calls are left for these, so the general one is enough.
  if (!variants.empty() && !plain.empty()) plain = {plain.back()};
  variants.insert(variants.end(), plain.begin(), plain.end());
  return variants;
}

}  // namespace stridegen::lower
