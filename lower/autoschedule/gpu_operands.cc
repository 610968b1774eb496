#include "lower/autoschedule/gpu_operands.h"

#include <algorithm>

#include "lower/workgroup/threads.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// Whether the factor's elements are closer together along the terms than along its own axes.
Expr is_dense_along_terms(const ProductOperand& operand, const Range& terms,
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

// Four adjacent terms of a factor that has 8 bits, in one word.
struct Word {
  Expr value;
  bool is_signed = false;
  Expr condition = make_bool(true);
};

constexpr int word_bytes = 4;

std::optional<Word> word_of(const Expr& factor, const Var& term, const Var& word,
                            const Facts& facts) {
  const ValueRange range = value_range(factor);
  const bool is_signed = range.low < 0;
  if (range.low < INT8_MIN || range.high > (is_signed ? INT8_MAX : UINT8_MAX)) return std::nullopt;
  const Expr& access = factor.op() == Op::cast ? factor[0] : factor;
  const auto has_term = [&](const Expr& each) { return contains(each, term); };
  if (access.op() == Op::load && access->buffer->scope == Scope::global &&
      bits(access.scalar()) == 8 && access.scalar() != Scalar::boolean &&
      std::ranges::count_if(access->operands, has_term) == 1 && indices_of(access).back() == term) {
    BufferInfo info = *access->buffer;
    Expr is_aligned = eq(std::exchange(info.strides.back(), word_bytes), 1) &&
                      eq(info.elem_offset % word_bytes, 0);
    for (Expr& stride : info.strides) {
      is_aligned = is_aligned && eq(stride % word_bytes, 0);
      stride = simplify(stride / word_bytes, facts);
    }
    info.element = Scalar::u32;
    info.elem_offset = info.elem_offset / word_bytes;
    info.shape.back() = info.shape.back() / word_bytes;
    return Word{load(make_buffer(info), substitute(indices_of(access), {{term, word}}),
                     predicate_of(access)),
                is_signed, is_aligned};
  }
  Expr packed;
  for (int byte = 0; byte < word_bytes; ++byte) {
    const Expr own =
        cast(Scalar::u32, substitute(factor, {{term, word * word_bytes + byte}})) & 255;
    packed = byte == 0 ? own : packed | apply(Op::shl, {own, 8 * byte});
  }
  return Word{packed, is_signed};
}

}  // namespace

Expr find_operation(const Expr& term, const Exprs& loops,
                    const std::function<bool(const Expr&)>& suits) {
  Expr found;
  walk(term, [&](const Expr& node) {
    if (found.defined() || node.op() == Op::load || node.scalar() == Scalar::index) return false;
    if (node->operands.size() != 2 || node[0].scalar() == Scalar::index ||
        node[0].type() != node[1].type() || node[0].scalar() == Scalar::boolean)
      return true;
    const Var hidden = make_var("operand", node[0].type());
    if (suits(node) &&
        !contains_any(substitute(term, {{node[0], hidden}, {node[1], hidden}}), loops))
      found = node;
    return true;
  });
  return found;
}

void choose_direction(ProductOperand& operand, const Ranges& terms, const RuleContext& context,
                      const Facts& facts) {
  operand.runs_along_terms = is_dense_along_terms(operand, terms.back(), context, facts);
}

Expr choose_vectors(ProductOperand& operand, const Ranges& terms, const Ranges& loops,
                    const RuleContext& context, const Facts& facts) {
  choose_direction(operand, terms, context, facts);
  const Ranges& along = is_true(operand.runs_along_terms) ? terms : operand.axes;
  if (!as_integer(operand.runs_along_terms) || !is_rectangular(along, variables_of(loops)))
    return make_bool(true);
  const Range flat = {make_var("position"), count_of(along)};
  Ranges flat_loops = loops;
  flat_loops.push_back(flat);
  const Exprs flat_loads =
      find_all(substitute(operand.factor, unflatten(along, flat.var)), Op::load);
  VectorAccesses vectors = vector_accesses(flat_loads, flat, flat_loops,
                                           facts.with(all_positive(extents_of(along))), vec4_lanes);
  operand.lanes_cross_axes = vectors.lanes > 1;
  if (!operand.lanes_cross_axes)
    vectors =
        vector_accesses(find_all(operand.factor, Op::load), along.back(), loops, facts, vec4_lanes);
  operand.lanes = vectors.lanes;
  return vectors.lanes > 1 ? vectors.condition : make_bool(true);
}

std::optional<InWords> with_dot_products(const Stage& stage, const RuleContext& context) {
  const Expr reduction = main_reduction(stage);
  const Scalar type = reduction.scalar();
  if (!as_contraction(stage.axes, reduction) || !is_integer(type) || bits(type) != 32)
    return std::nullopt;
  Ranges terms = ranges_of(reduction);
  const Range last = terms.back();
  terms.back() = {make_var(last.var->name), last.extent / word_bytes};
  auto left = word_of(reduction[0][0], last.var, terms.back().var, context.graph.facts);
  auto right = word_of(reduction[0][1], last.var, terms.back().var, context.graph.facts);
  if (!left || !right) return std::nullopt;
  if (right->is_signed) std::swap(left, right);
  const Op dot = right->is_signed  ? Op::dot_signed
                 : left->is_signed ? Op::dot_mixed
                                   : Op::dot_unsigned;
  // An OpenCL driver chooses between the instruction and its expansion as it builds the shader.
  const Expr is_offered = context.capabilities.device == Device::vulkan
                              ? eq(field(Field::context_has_dot_products), 1)
                              : make_bool(true);
  InWords words = {
      stage, is_offered && eq(last.extent % word_bytes, 0) && left->condition && right->condition};
  words.stage.value = substitute(
      stage.value, {{reduction, reduce(Reducer::sum, terms,
                                       cast(type, apply(dot, {left->value, right->value})))}});
  return words;
}

}  // namespace stridegen::lower
