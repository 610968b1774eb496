// The constructors of the operations that build vectors and move values between lanes. They cancel
// the rearrangements that undo each other, such as a deinterleave followed by an interleave.
#include <algorithm>
#include <numeric>

#include "tir/diagnostic.h"
#include "tir/expr.h"

namespace stridegen::tir {
namespace {

std::vector<int> consecutive(int first, int count) {
  std::vector<int> lanes(count);
  std::iota(lanes.begin(), lanes.end(), first);
  return lanes;
}

// Whether these are all the parts of one vector's deinterleave, in order.
bool are_parts_of_one_vector(const Exprs& vectors) {
  const auto step = static_cast<int>(vectors.size());
  int first = 0;
  return std::ranges::all_of(vectors, [&](const Expr& each) {
    return each.op() == Op::deinterleave && each[0] == vectors[0][0] &&
           each->immediates == std::vector{first++, step};
  });
}

}  // namespace

Expr ramp(const Expr& base, const Expr& stride, int lanes) {
  if (lanes == 1 || is_integer(stride, 0)) return broadcast(base, lanes);
  return Expr({.op = Op::ramp, .type = {base.scalar(), lanes}, .operands = {base, stride}});
}

Expr broadcast(const Expr& value, int lanes) {
  if (value.lanes() == lanes) return value;
  expect(value.lanes() == 1, "vectors of different lengths meet");
  return Expr({.op = Op::broadcast, .type = {value.scalar(), lanes}, .operands = {value}});
}

bool is_uniform(const Expr& expr) { return expr.lanes() == 1 || expr.op() == Op::broadcast; }

Expr as_scalar(const Expr& expr) { return expr.op() == Op::broadcast ? expr[0] : expr; }

Expr shuffle(Exprs vectors, std::vector<int> lanes) {
  const Type type(vectors[0].scalar(), static_cast<int>(lanes.size()));
  if (vectors.size() == 1) {
    Expr only = vectors[0];
    if (only.type() == type && lanes == consecutive(0, type.lanes)) return only;
    if (only.op() == Op::broadcast) return broadcast(only[0], type.lanes);
    if (only.op() == Op::shuffle && only->operands.size() == 1) {
      for (int& lane : lanes) lane = only->immediates[lane];
      return shuffle(only->operands, std::move(lanes));
    }
  }
  return Expr({.op = Op::shuffle,
               .type = type,
               .operands = std::move(vectors),
               .immediates = std::move(lanes)});
}

Expr concat(Exprs vectors) {
  const int lanes = static_cast<int>(vectors.size()) * vectors[0].lanes();
  return shuffle(std::move(vectors), consecutive(0, lanes));
}

Expr slice(const Expr& vector, int first, int count) {
  return shuffle({vector}, consecutive(first, count));
}

Expr reverse(const Expr& vector) {
  std::vector<int> lanes = consecutive(0, vector.lanes());
  std::ranges::reverse(lanes);
  return shuffle({vector}, std::move(lanes));
}

Expr fold_lanes(Reducer reducer, const Expr& vector, int factor) {
  if (factor == 1) return vector;
  expect(vector.lanes() % factor == 0, "a vector is folded by a factor that does not divide it");
  return Expr({.op = Op::fold_lanes,
               .type = {vector.scalar(), vector.lanes() / factor},
               .operands = {vector},
               .reducer = reducer});
}

Expr interleave(Exprs vectors) {
  if (vectors.size() == 1 || vectors[0].lanes() == 1) return concat(std::move(vectors));
  if (are_parts_of_one_vector(vectors)) return vectors[0][0];
  const Type type(vectors[0].scalar(), static_cast<int>(vectors.size()) * vectors[0].lanes());
  return Expr({.op = Op::interleave, .type = type, .operands = std::move(vectors)});
}

Expr deinterleave(const Expr& vector, int first, int step) {
  const Type type(vector.scalar(), vector.lanes() / step);
  if (step == 1) return vector;
  if (type.lanes == 1 || vector.op() == Op::broadcast) return slice(vector, first, type.lanes);
  if (vector.op() == Op::interleave && std::ssize(vector->operands) == step) return vector[first];
  return Expr(
      {.op = Op::deinterleave, .type = type, .operands = {vector}, .immediates = {first, step}});
}

Expr reinterpret(Scalar to, const Expr& vector) {
  if (vector.op() == Op::reinterpret) return reinterpret(to, vector[0]);
  if (bits(to) == bits(vector.scalar())) return bitcast(to, vector);
  const Type type(to, vector.lanes() * bits(vector.scalar()) / bits(to));
  return Expr({.op = Op::reinterpret, .type = type, .operands = {vector}});
}

Expr prefix_mask(const Expr& count, int lanes) {
  if (lanes == 1) return lt(0, count);
  const auto known = as_integer(count);
  if (known && (*known <= 0 || *known >= lanes)) return make_bool(*known > 0, lanes);
  return Expr({.op = Op::prefix_mask, .type = {Scalar::boolean, lanes}, .operands = {count}});
}

Expr lookup(const Expr& table, const Expr& positions) {
  const Type type(table.scalar(), positions.lanes());
  return Expr({.op = Op::lookup, .type = type, .operands = {table, positions}});
}

Expr multiply_accumulate(Op op, const Expr& sums, const Expr& a, const Expr& b) {
  return Expr({.op = op, .type = sums.type(), .operands = {sums, a, b}});
}

Expr if_else(const Expr& condition, const Expr& if_true, const Expr& if_false) {
  if (is_true(condition) || if_true == if_false) return if_true;
  if (is_false(condition)) return if_false;
  return Expr(
      {.op = Op::if_else, .type = if_true.type(), .operands = {condition, if_true, if_false}});
}

Expr prefix_length(const Expr& mask) {
  switch (mask.op()) {
    case Op::prefix_mask: return mask[0];
    case Op::broadcast: return select(mask[0], mask.lanes(), 0);
    case Op::logical_and: {
      const Expr first = prefix_length(mask[0]);
      const Expr second = first.defined() ? prefix_length(mask[1]) : first;
      return second.defined() ? min(first, second) : second;
    }
    default: return {};
  }
}

}  // namespace stridegen::tir
