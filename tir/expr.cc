// Expression nodes and buffers. Each node carries a hash of its structure, its fingerprint, so that
// comparing two expressions for equality takes constant time.
#include "tir/expr.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <tuple>

#include "tir/rewrite.h"

namespace stridegen::tir {
namespace {

// Output depends only on the order of ids, which is the order of creation, never on their values.
uint64_t next_id() {
  static std::atomic<uint64_t> count = 0;
  return ++count;
}

// Hashes the node's own fields and its operands' fingerprints.
Fingerprint fingerprint_of(const ExprNode& node) {
  thread_local std::vector<uint64_t> words;
  words = {static_cast<uint64_t>(node.op) | static_cast<uint64_t>(node.type.scalar) << 8 |
               static_cast<uint64_t>(node.reducer) << 16 |
               static_cast<uint64_t>(node.type.lanes) << 24,
           static_cast<uint64_t>(node.integer) ^ std::bit_cast<uint64_t>(node.real),
           node.buffer ? node.buffer->id : node.id};
  words.insert(words.end(), node.immediates.begin(), node.immediates.end());
  for (const Expr& operand : node.operands) {
    words.push_back(operand->fingerprint.high);
    words.push_back(operand->fingerprint.low);
  }
  return hash_words(words);
}

template <class T>
int three_way(const T& a, const T& b) {
  return a < b ? -1 : static_cast<int>(b < a);
}

}  // namespace

Expr::Expr(int value) : Expr(int64_t{value}) {}
Expr::Expr(int64_t value) : Expr(make_int(value, Scalar::index)) {}

Expr::Expr(ExprNode node) {
  node.newest = node.buffer ? node.buffer->id : node.id;
  node.depth = 1;
  node.reads_memory = node.op == Op::load;
  node.has_reduction = node.op == Op::reduce;
  node.fingerprint = fingerprint_of(node);
  for (const Expr& operand : node.operands) {
    node.newest = std::max(node.newest, operand->newest);
    node.depth = std::max(node.depth, operand->depth + 1);
    node.reads_memory |= operand->reads_memory;
    node.has_reduction |= operand->has_reduction;
  }
  node_ = std::make_shared<const ExprNode>(std::move(node));
}

int compare(const Expr& a, const Expr& b) {
  if (a == b) return 0;
  const auto key = [](const ExprNode& node) {
    return std::tuple(node.newest, node.depth, node.op, node.type.scalar, node.type.lanes,
                      node.integer, std::bit_cast<uint64_t>(node.real),
                      node.buffer ? node.buffer->id : 0, node.reducer, node.operands.size());
  };
  if (const int order = three_way(key(*a), key(*b)); order != 0) return order;
  for (size_t i = 0; i < a->operands.size(); ++i) {
    if (const int order = compare(a[i], b[i]); order != 0) return order;
  }
  return three_way(a->immediates, b->immediates);
}

Buffer view_as(const Buffer& buffer, Scalar element) {
  if (buffer->element == element) return buffer;
  BufferInfo info = *buffer;
  info.element = element;
  return make_buffer(info);
}

Exprs compact_strides(const Exprs& shape) {
  Exprs strides(shape.size(), Expr(1));
  for (size_t axis = shape.size(); axis-- > 1;) {
    strides[axis - 1] = strides[axis] * cast(Scalar::index, shape[axis]);
  }
  return strides;
}

Buffer make_buffer(BufferInfo info) {
  if (!info.handle.defined()) info.handle = make_var(info.name, Scalar::handle);
  if (info.strides.empty()) info.strides = compact_strides(info.shape);
  info.id = next_id();
  return std::make_shared<const BufferInfo>(std::move(info));
}

bool may_share_memory(const Buffer& a, const Buffer& b) {
  return a->handle == b->handle || is_among(a->handle, b->aliases) ||
         is_among(b->handle, a->aliases);
}

Var make_var(std::string name, Type type) {
  return Expr({.op = Op::variable, .type = type, .id = next_id(), .name = std::move(name)});
}

Expr make_int(Wide value, Type type) {
  if (is_float(type.scalar)) return make_float(static_cast<long double>(value), type);
  return broadcast(Expr({.type = type.scalar, .integer = wrap(value, type.scalar)}), type.lanes);
}

Expr make_float(long double value, Type type) {
  return broadcast(Expr({.type = type.scalar, .real = round_to(value, type.scalar)}), type.lanes);
}

Expr make_bool(bool value, int lanes) { return make_int(value ? 1 : 0, {Scalar::boolean, lanes}); }

std::optional<Wide> as_integer(const Expr& expr) {
  if (expr.op() == Op::broadcast) return as_integer(expr[0]);
  if (expr.op() != Op::constant || is_float(expr.scalar())) return std::nullopt;
  return expr->integer;
}

bool is_integer(const Expr& expr, Wide value) { return as_integer(expr) == value; }
bool is_true(const Expr& expr) { return expr.scalar() == Scalar::boolean && is_integer(expr, 1); }
bool is_false(const Expr& expr) { return expr.scalar() == Scalar::boolean && is_integer(expr, 0); }

Exprs indices_of(const Expr& load) { return {load->operands.begin(), load->operands.end() - 1}; }
const Expr& predicate_of(const Expr& load) { return load->operands.back(); }

Ranges ranges_of(const Expr& reduction) {
  Ranges ranges;
  for (size_t i = 1; i < reduction->operands.size(); i += 2) {
    ranges.push_back({reduction[i], reduction[i + 1]});
  }
  return ranges;
}

Exprs variables_of(const Ranges& ranges) {
  Exprs variables;
  for (const Range& range : ranges) variables.push_back(range.var);
  return variables;
}

Exprs extents_of(const Ranges& ranges) {
  Exprs extents;
  for (const Range& range : ranges) extents.push_back(range.extent);
  return extents;
}

Exprs conjuncts(const Expr& condition) {
  Exprs parts;
  walk(condition, [&](const Expr& part) {
    if (part.op() != Op::logical_and && !is_true(part)) parts.push_back(part);
    return part.op() == Op::logical_and;
  });
  return parts;
}

Wide floor_div(Wide a, Wide b) {
  if (b == 0) return 0;
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

Wide floor_mod(Wide a, Wide b) { return b == 0 ? 0 : a - floor_div(a, b) * b; }

}  // namespace stridegen::tir
