#include "lower/shorten_compact_calls.h"

#include <algorithm>

#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// Whether the statement reads a tensor's data pointer. The checks before the first such statement
// make every field safe to read, so both paths share them.
bool looks_at_data(const Stmt& stmt) {
  return std::ranges::any_of(own_exprs(stmt), [](const Expr& expr) {
    return std::ranges::any_of(find_all(expr, Op::field), [](const Expr& each) {
      return static_cast<Field>(each->immediates[0]) == Field::data;
    });
  });
}

// Partial evaluation: simplifies statements under some facts and the known values of some
// variables.
class Specializer {
 public:
  explicit Specializer(Substitution known) : known_(std::move(known)) {}

  // A sufficient condition for all the checks to pass, or false if there is no simple one. `lets`
  // receives the contract's definitions.
  Expr passes(const Stmts& contract, const Facts& facts, Stmts& lets) {
    Expr all = make_bool(true);
    for (const Stmt& stmt : contract) {
      if (const auto* let = stmt.as<Let>()) {
        if (!known_.contains(let->var)) known_[let->var] = folded(let->value, facts);
        lets.emplace_back(Let{let->var, known_.at(let->var)});
      } else if (const auto* check = stmt.as<Check>()) {
        all = all && folded(check->condition, facts);
      } else if (const auto* choice = stmt.as<If>();
                 choice != nullptr && choice->else_case.is_empty()) {
        all = all && !folded(choice->condition, facts);
      } else {
        return make_bool(false);
      }
    }
    return all;
  }

  Stmt body(const Stmt& stmt, const Facts& facts) {
    const Stmt node = map_own_exprs(stmt, [&](const Expr& e) { return folded(e, facts); });
    if (const auto* let = node.as<Let>())
      known_[let->var] = is_plain(let->value) ? let->value : let->var;
    if (const auto* choice = node.as<If>(); choice != nullptr && as_integer(choice->condition))
      return body(is_true(choice->condition) ? choice->then_case : choice->else_case, facts);
    return map_children(node, facts,
                        [&](const Stmt& child, const Facts& known) { return body(child, known); });
  }

 private:
  [[nodiscard]] Expr folded(const Expr& expr, const Facts& facts) const {
    // A deep expression, such as the size of the scratch memory, gains too little for its time.
    constexpr int max_depth = 24;
    if (expr->depth > max_depth) return substitute(expr, known_);
    // Merging axes leaves choices such as select(n == 1, n, 1).
    const auto without_idle_choice = [&](const Expr& node) {
      const bool is_idle = node.op() == Op::select && node.type() == Scalar::index &&
                           facts.with(node[0]).proves(eq(node[1], node[2]));
      return is_idle ? node[2] : node;
    };
    return simplify(rewrite_up(substitute(expr, known_), without_idle_choice), facts);
  }

  // Whether to substitute the value for its variable. A polynomial is cheap to repeat, and the
  // prover can reason about it.
  static bool is_plain(const Expr& value) {
    bool is_polynomial = true;
    walk(value, [&](const Expr& node) {
      const Op op = node.op();
      is_polynomial &=
          has_class(op, OpClass::leaf) || op == Op::add || op == Op::sub || op == Op::mul;
      return is_polynomial;
    });
    return is_polynomial;
  }

  Substitution known_;
};

}  // namespace

Lowered shorten_compact_calls(Lowered lowered, const CompactCall& call) {
  // Sorting and merging the axes of more strides than this does not fold in reasonable time. Calls
  // on tensors of such a rank are seldom small enough to notice.
  constexpr size_t max_strides = 12;
  if (call.strides.empty() || call.strides.size() > max_strides || is_false(call.has_elements))
    return lowered;
  Stmts common;
  Stmts rest;
  bool is_common = true;
  for (const Stmt& stmt : statements_of(lowered.kernel.entry.body)) {
    is_common = is_common && !looks_at_data(stmt);
    const bool is_stride = stmt.as<Let>() != nullptr && call.strides.contains(stmt.as<Let>()->var);
    (is_common && !is_stride ? common : rest).push_back(stmt);
  }
  Specializer specializer(call.strides);
  Stmts fast_path;
  const Expr passes = specializer.passes(rest, Facts().with(call.has_elements), fast_path);
  if (is_false(passes) || passes->reads_memory) return lowered;
  const Stmt bodies = by_level(lowered);
  fast_path.push_back(specializer.body(bodies, lowered.entry_facts.with(call.has_elements)));
  rest.push_back(bodies);
  common.push_back(branch(call.has_strides && simplify(call.has_elements) && passes,
                          block(fast_path), block(rest)));
  lowered.kernel.entry.body = block(common);
  for (Stmt& body : lowered.bodies) body = {};
  return lowered;
}

}  // namespace stridegen::lower
