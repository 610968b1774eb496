// The contraction rule on a GPU: chooses the tiles of a TiledProduct, how each factor is loaded,
// and into how many chunks the sum is split.
#include <algorithm>

#include "lower/autoschedule/gpu_loops.h"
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

// Whether the factor's elements are closer together along the terms than along its own axes.
Expr is_dense_along_terms(const TiledProduct::Operand& operand, const Range& terms,
                          const RuleContext& context, const Facts& facts) {
  constexpr int max_coalesced_stride = 4;
  for (const Expr& access : find_all(operand.factor, Op::load)) {
    if (!contains(access, terms.var) || !contains(access, operand.axes.back().var)) continue;
    const auto own_stride = stride_of(access, operand.axes.back().var, facts);
    const auto term_stride = stride_of(access, terms.var, facts);
    if (own_stride && as_integer(abs(*own_stride)).value_or(INT32_MAX) <= max_coalesced_stride)
      break;
    if (term_stride && is_integer(*term_stride, 1)) return make_bool(true);
    if (own_stride && context.views.is_free(*own_stride)) return ne(*own_stride, 1);
  }
  return make_bool(false);
}

// The two operands and the kinds of axes, if the term depends on the stage's loops only through two
// such values. It may do anything with them: multiply, or square their difference.
std::optional<TiledProduct> find_operands(const Stage& stage) {
  const Expr reduction = main_reduction(stage);
  std::optional<TiledProduct> found;
  walk(reduction[0], [&](const Expr& node) {
    if (node.op() == Op::load || node.scalar() == Scalar::index) return false;
    if (found || node->operands.size() != 2 || node[0].scalar() == Scalar::index ||
        node[0].type() != node[1].type() || node[0].scalar() == Scalar::boolean)
      return !found;
    const auto contraction = as_contraction(
        stage.axes, reduce(Reducer::sum, ranges_of(reduction), apply(Op::mul, node->operands)));
    const Var hidden = make_var("operand", node[0].type());
    const Expr rest = substitute(reduction[0], {{node[0], hidden}, {node[1], hidden}});
    if (!contraction || contains_any(rest, loops_of(stage))) return true;
    found = {.left = {node[contraction->right_is_first ? 1 : 0], contraction->rows},
             .right = {node[contraction->right_is_first ? 0 : 1]}};
    for (const Range& axis : contraction->others)
      (contains(found->left.factor, axis.var) ? found->batch : found->right.axes).push_back(axis);
    found->right.axes.push_back(stage.axes.back());
    return false;
  });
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
    const TiledProduct any = with_directions(plain_, context_.graph.facts);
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

  [[nodiscard]] TiledProduct with_directions(TiledProduct product, const Facts& facts) const {
    for (TiledProduct::Operand* operand : {&product.left, &product.right}) {
      operand->runs_along_terms =
          is_dense_along_terms(*operand, ranges_of(reduction_).back(), context_, facts);
    }
    return product;
  }

  // Uses vector accesses wherever some call allows them, and adds what they need to `condition`.
  [[nodiscard]] TiledProduct with_vectors(Expr& condition) const {
    const Facts facts = context_.graph.facts.with(condition);
    TiledProduct product = with_directions(plain_, facts);
    const auto use = [&](const VectorAccesses& vectors) {
      if (vectors.lanes > 1) condition = condition && vectors.condition;
      return vectors.lanes;
    };
    const Ranges loops = all_ranges(stage_);
    for (TiledProduct::Operand* operand : {&product.left, &product.right}) {
      if (!as_integer(operand->runs_along_terms)) continue;
      const Ranges along =
          is_true(operand->runs_along_terms) ? ranges_of(reduction_) : operand->axes;
      const Range flat = {make_var("position"), count_of(along)};
      Ranges flat_loops = loops;
      flat_loops.push_back(flat);
      const Exprs flat_loads =
          find_all(substitute(operand->factor, unflatten(along, flat.var)), Op::load);
      operand->lanes = use(vector_accesses(
          flat_loads, flat, flat_loops, facts.with(all_positive(extents_of(along))), vec4_lanes));
      operand->lanes_cross_axes = operand->lanes > 1;
      if (operand->lanes_cross_axes) continue;
      operand->lanes = use(vector_accesses(find_all(operand->factor, Op::load), along.back(), loops,
                                           facts, vec4_lanes));
    }
    // Where the columns are several axes, the last is often too short or odd for vectors.
    if (product.right.axes.size() == 1 && product.right.lanes > 1) {
      product.stores_vectors =
          use(vector_accesses({load(stage_.target, stage_.indices)}, stage_.axes.back(), loops,
                              facts, vec4_lanes)) > 1;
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
        reducing_rows(with_distinct_loop_names(total), variant, {.interleaves_rows = true}, facts);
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
  const auto operands = has_countable_terms(stage) ? find_operands(stage) : std::nullopt;
  return operands ? ProductPlanner(stage, *operands, context).variants() : std::vector<Variant>();
}

}  // namespace stridegen::lower
