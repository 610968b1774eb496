#include "targets/llvm/address_streams.h"

#include <algorithm>

#include "tir/arith/polynomial.h"

namespace stridegen::targets {
namespace {

using namespace tir;

class StreamFinder {
 public:
  StreamFinder(const For& loop, Exprs defined_inside)
      : counter_(loop.var), defined_inside_(std::move(defined_inside)) {
    for (const Stmt& stmt : statements_of(loop.body)) {
      if (stmt.as<If>() != nullptr) continue;
      for (const Expr& expr : own_exprs(stmt)) add_loads(expr);
      if (const auto* store = stmt.as<Store>()) add(store->buffer, store->indices);
    }
  }

  std::vector<AddressStream> streams;

 private:
  void add_loads(const Expr& expr) {
    walk(expr, [&](const Expr& node) {
      if (!node->reads_memory || node.op() == Op::if_else || node.op() == Op::select_rare)
        return false;
      if (node.op() == Op::load) add(node->buffer, indices_of(node));
      return true;
    });
  }

  // Whether the value can be computed before the loop. A division by a variable could trap there.
  [[nodiscard]] bool is_invariant(const Expr& value) const {
    bool holds = !value->reads_memory;
    walk(value, [&](const Expr& node) {
      const bool divides = node.op() == Op::quotient || node.op() == Op::remainder;
      holds = holds && !(divides && !as_integer(node[1])) &&
              !(node.op() == Op::variable && is_among(node, defined_inside_));
      return holds;
    });
    return holds;
  }

  void add(const Buffer& buffer, const Exprs& indices) try {
    if (indices.size() != 1 || is_among(buffer->handle, defined_inside_)) return;
    const Expr index = indices[0].op() == Op::ramp ? indices[0][0] : as_scalar(indices[0]);
    if (index.type() != Scalar::index || index->reads_memory) return;
    const auto [factor, rest] = Polynomial::of(index).split(counter_);
    const Wide displacement = rest.constant_term();
    if (factor.as_constant() == 0 || displacement < INT32_MIN || displacement > INT32_MAX) return;
    const Expr start = (rest - displacement).to_expr();
    const Expr step = factor.to_expr();
    auto stream = std::ranges::find_if(streams, [&](const AddressStream& each) {
      return each.buffer->handle == buffer->handle && each.buffer->element == buffer->element &&
             each.start == start && each.step == step;
    });
    if (stream == streams.end()) {
      if (!is_invariant(start) || !is_invariant(step)) return;
      const Expr as_written =
          substitute(index, {{counter_, 0}}) - static_cast<int64_t>(displacement);
      stream = streams.insert(stream,
                              {buffer, start, step, is_invariant(as_written) ? as_written : start});
    }
    stream->members.push_back({buffer, index, static_cast<int64_t>(displacement)});
  } catch (const TooComplex&) {
    return;
  }

  Var counter_;
  Exprs defined_inside_;
};

}  // namespace

std::vector<AddressStream> address_streams_of(const For& loop) {
  Exprs defined_inside = {loop.var};
  bool is_innermost = true;
  walk(loop.body, [&](const Stmt& stmt) {
    is_innermost = is_innermost && stmt.as<For>() == nullptr;
    if (const auto* let = stmt.as<Let>()) defined_inside.push_back(let->var);
    if (const auto* allocate = stmt.as<Allocate>())
      defined_inside.push_back(allocate->buffer->handle);
  });
  if (!is_innermost) return {};
  return StreamFinder(loop, std::move(defined_inside)).streams;
}

}  // namespace stridegen::targets
