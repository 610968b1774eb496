#include "tir/verify.h"

#include <algorithm>

#include "tir/print.h"

namespace stridegen::tir {
namespace {

// Describes the node's type error, or returns null if it is well typed.
const char* type_error(const Expr& expr) {
  const Exprs& operands = expr->operands;
  const auto all_have = [&](Type type, size_t first) {
    return std::all_of(operands.begin() + static_cast<ptrdiff_t>(first), operands.end(),
                       [&](const Expr& operand) { return operand.type() == type; });
  };
  const int arity = info_of(expr.op()).arity;
  if (arity >= 0 && std::ssize(operands) != arity) return "the number of operands is wrong";
  switch (expr.op()) {
    case Op::constant:
    case Op::variable:
    case Op::reduce:
    case Op::field:
    case Op::cast:
    case Op::truncate:
    case Op::truncate_or_lowest:
    case Op::round_or_lowest:
    case Op::half_to_float:
    case Op::float_to_half:
    case Op::address:
    case Op::advance:
    case Op::lookup:
    case Op::fold_lanes: return nullptr;
    case Op::prefix_mask: return all_have(Scalar::index, 0) ? nullptr : "a count is no index";
    case Op::if_else:
      return expr[0].type() == Scalar::boolean && all_have(expr.type(), 1)
                 ? nullptr
                 : "an if_else is ill typed";
    case Op::dot_product:
    case Op::sum_abs_diff:
    case Op::matrix_product:
      return expr[1].lanes() == expr[2].lanes() && expr[1].lanes() % expr.lanes() == 0
                 ? nullptr
                 : "the factors of a product do not fit its sums";
    case Op::load:
      if (operands.size() != expr->buffer->rank() + 1) return "a load has the wrong rank";
      return operands.back().scalar() == Scalar::boolean ? nullptr : "a predicate is not a bool";
    case Op::bitcast:
      return bits(expr.scalar()) == bits(expr[0].scalar()) ? nullptr : "a bitcast changes size";
    case Op::select:
    case Op::select_rare:
      return expr[0].type() == expr.type().with(Scalar::boolean) && all_have(expr.type(), 1)
                 ? nullptr
                 : "a select is ill typed";
    case Op::ramp:
    case Op::broadcast: return all_have(expr.scalar(), 0) ? nullptr : "a vector holds a vector";
    default: return all_have(expr[0].type(), 0) ? nullptr : "operands differ in type";
  }
}

class Verifier {
 public:
  Verifier(const std::vector<Var>& given, std::string_view pass)
      : defined_(given.begin(), given.end()), pass_(pass) {}

  void scope(const Stmt& stmt, const Var& counter = {}) {
    const size_t mark = introduced_.size();
    if (counter.defined()) define(counter);
    for (const Stmt& each : statements_of(stmt)) statement(each);
    forget_since(mark);
  }

 private:
  void forget_since(size_t mark) {
    for (; introduced_.size() > mark; introduced_.pop_back()) defined_.erase(introduced_.back());
  }

  void reduction(const Expr& expr) {
    const size_t mark = introduced_.size();
    for (const Range& range : ranges_of(expr)) {
      expression(range.extent);
      define(range.var);
    }
    expression(expr[0]);
    forget_since(mark);
  }

  void define(const Var& var) {
    if (defined_.insert(var).second) introduced_.push_back(var);
  }

  void require(bool holds, const char* error, const Expr& where) const {
    if (holds) return;
    throw InternalError(fmt::format("after {}: {}: {}", pass_, error, to_string(where)));
  }

  void memory(const Buffer& buffer) const {
    require(buffer->scope == Scope::table || defined_.contains(buffer->handle),
            "a buffer has no memory", buffer->handle);
  }

  void expression(const Expr& expr) {
    walk(expr, [&](const Expr& node) {
      const char* error = type_error(node);
      require(error == nullptr, error, node);
      require(node.op() != Op::variable || defined_.contains(node), "undefined variable", node);
      if (node.op() == Op::load) memory(node->buffer);
      if (node.op() == Op::reduce) reduction(node);
      return node.op() != Op::reduce;
    });
  }

  void statement(const Stmt& stmt) {
    for (const Expr& expr : own_exprs(stmt)) expression(expr);
    if (const auto* let = stmt.as<Let>()) {
      require(let->var.type() == let->value.type(), "a let changes type", let->value);
      define(let->var);
    } else if (const auto* nest = stmt.as<For>()) {
      require(nest->end.type() == nest->var.type(), "a loop's end is ill typed", nest->end);
      scope(nest->body, nest->var);
    } else if (const auto* choice = stmt.as<If>()) {
      require(choice->condition.type() == Scalar::boolean, "not one bool", choice->condition);
      scope(choice->then_case);
      scope(choice->else_case);
    } else if (const auto* store = stmt.as<Store>()) {
      memory(store->buffer);
      require(store->indices.size() == store->buffer->rank(), "wrong rank", store->value);
      require(store->value.scalar() == store->buffer->element, "wrong element", store->value);
    } else if (const auto* allocate = stmt.as<Allocate>()) {
      define(allocate->buffer->handle);
    } else if (const auto* request = stmt.as<Request>()) {
      if (request->result.defined()) define(request->result);
    }
  }

  ExprSet defined_;
  std::vector<Var> introduced_;
  std::string_view pass_;
};

}  // namespace

void verify(const Stmt& stmt, const std::vector<Var>& given, std::string_view pass) {
  Verifier(given, pass).scope(stmt);
}

}  // namespace stridegen::tir
