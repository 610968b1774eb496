// AVX2 shuffles two registers cheaply only within their 16-byte halves. See passes.h.
#include <algorithm>

#include "lower/legalize/passes.h"

namespace stridegen::lower {
namespace {

constexpr int register_lanes = 8;
constexpr int half_lanes = 4;

// The length of the records that the vector is one field of, if they are short. Otherwise 0.
int record_length(const Expr& node) {
  const bool is_field = node.op() == Op::deinterleave && bytes(node.scalar()) == 4 &&
                        node.lanes() % register_lanes == 0;
  return is_field && half_lanes % node->immediates[1] == 0 ? node->immediates[1] : 0;
}

// The record that each lane holds, if no element has left its half of a register.
std::vector<int> order_within_halves(int lanes, int stride) {
  const int in_half = half_lanes / stride;
  std::vector<int> order;
  for (int lane = 0; lane < lanes; ++lane) {
    const int source = lane % half_lanes / in_half;
    const int half = lane % register_lanes / half_lanes;
    order.push_back(lane / register_lanes * register_lanes + (2 * source + half) * in_half +
                    lane % in_half);
  }
  return order;
}

bool works_lane_by_lane(const Expr& node) {
  using enum OpClass;
  return has_class(node.op(), conversion, select, arithmetic, shift, bitwise, bit_count, comparison,
                   logical, basic_float, math_function, fixed_point);
}

// The stride of the fields that the values are computed from, if there are several such fields and
// no other vectors. Otherwise 0.
int common_stride(const Exprs& values) {
  int stride = 0;
  ExprSet fields;
  bool is_plain = true;
  for (const Expr& value : values) {
    walk(value, [&](const Expr& node) {
      if (!is_plain || is_uniform(node) || node.op() == Op::constant) return false;
      const int own = record_length(node);
      if (own == 0) return is_plain = works_lane_by_lane(node);
      is_plain = stride == 0 || stride == own;
      stride = own;
      fields.insert(node);
      return false;
    });
  }
  return is_plain && fields.size() > 1 ? stride : 0;
}

Expr with_one_permutation(const Expr& stored) {
  const Exprs values = stored.op() == Op::interleave ? stored->operands : Exprs{stored};
  const int stride = common_stride(values);
  if (stride == 0) return stored;
  const int lanes = values[0].lanes();
  const std::vector<int> order = order_within_halves(lanes, stride);
  Rewriter permuted([&](const Expr& node, Rewriter& self) {
    if (is_uniform(node)) return node;
    if (record_length(node) == 0) return self.children(node);
    std::vector<int> picked = order;
    for (int& lane : picked) lane = lane * stride + node->immediates[0];
    return shuffle(node->operands, picked);
  });
  const auto count = static_cast<int>(values.size());
  std::vector<int> restored(stored.lanes());
  for (int lane = 0; lane < lanes; ++lane) {
    for (int i = 0; i < count; ++i) restored[order[lane] * count + i] = i * lanes + lane;
  }
  return shuffle(map_each(values, std::ref(permuted)), restored);
}

}  // namespace

Stmt defer_permutations(const Stmt& body, const Capabilities& capabilities) {
  if (capabilities.vector_bytes != 4 * register_lanes) return body;
  return rewrite_up(body, [](const Stmt& stmt) -> Stmt {
    const auto* store = stmt.as<Store>();
    if (store == nullptr || bytes(store->value.scalar()) != 4 || store->value.lanes() == 1)
      return stmt;
    Store changed = *store;
    changed.value = with_one_permutation(store->value);
    return changed;
  });
}

}  // namespace stridegen::lower
