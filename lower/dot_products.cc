#include "lower/dot_products.h"

#include <algorithm>

#include "tir/arith/value_range.h"

namespace stridegen::lower {
namespace {

// A longer sum within one term is taken as a single factor.
constexpr int max_depth = 4;

void add_products(const Expr& term, int depth, std::vector<Product>& products) {
  if (term.op() == Op::add && depth < max_depth) {
    add_products(term[0], depth + 1, products);
    add_products(term[1], depth + 1, products);
  } else if (term.op() == Op::mul) {
    products.push_back({term[0], term[1]});
  } else {
    products.push_back({term, make_int(1, term.type())});
  }
}

// The value without the casts around it that only widen it.
Expr without_widening(Expr value) {
  while (value.op() == Op::cast && is_integer(value[0].scalar()) &&
         range_of_type(value[0].scalar()).fits(value.scalar()))
    value = Expr(value[0]);
  return value;
}

}  // namespace

std::vector<Product> products_in(const Expr& term) {
  std::vector<Product> products;
  add_products(term, 0, products);
  return products;
}

Wide magnitude_of(const ValueRange& range) { return std::max(-range.low, range.high); }

bool takes(const Instruction& instruction, const ValueRange& left, const ValueRange& right) {
  return left.fits(instruction.left) && right.fits(instruction.right) &&
         (instruction.max_product == 0 ||
          magnitude_of(left) * magnitude_of(right) <= instruction.max_product);
}

std::optional<Product> differenced_bytes(const Expr& term) {
  const Expr value = without_widening(term);
  if (value.scalar() != Scalar::u8) return std::nullopt;
  if (value.op() == Op::abs_diff && value[0].scalar() == Scalar::u8) return {{value[0], value[1]}};
  return {{value, make_int(0, value.type())}};
}

std::optional<Product> operands_for(const Instruction& instruction, const Product& product) {
  const auto in_order = [&](const Expr& left, const Expr& right) -> std::optional<Product> {
    if (!takes(instruction, value_range(left), value_range(right))) return std::nullopt;
    return Product{cast(instruction.left, left), cast(instruction.right, right)};
  };
  const auto as_written = in_order(product.left, product.right);
  return as_written || instruction.op != Op::dot_product ? as_written
                                                         : in_order(product.right, product.left);
}

const Instruction* best_dot_product(const Expr& term, const Capabilities& capabilities, int terms,
                                    Op op) {
  if (!is_integer(term.scalar()) || term->has_reduction) return nullptr;
  const std::vector<Product> products = products_in(term);
  const Instruction* best = nullptr;
  const auto bytes =
      op == Op::dot_product && bits(term.scalar()) > 8 ? differenced_bytes(term) : std::nullopt;
  // A dot product needs this many more instructions to find absolute differences.
  const int extra = bytes && !is_integer(bytes->right, 0) ? 3 : 0;
  const auto cost_of = [&](const Instruction& each) {
    return each.cost + (each.op == Op::sum_abs_diff ? 0 : extra);
  };
  for (const Instruction& each : capabilities.instructions) {
    if (terms % each.terms != 0 ||
        (best != nullptr && each.terms * cost_of(*best) <= best->terms * cost_of(each)))
      continue;
    const auto fits = [&](const Product& product) {
      return operands_for(each, product).has_value();
    };
    const bool multiplies = each.op == op && bits(each.result) == bits(term.scalar()) &&
                            std::ranges::all_of(products, fits);
    if (multiplies || (each.op == Op::sum_abs_diff && bytes)) best = &each;
  }
  return best;
}

const Instruction* best_dot_product(const Stage& stage, const Capabilities& capabilities, Op op) {
  const Expr sum = main_reduction(stage);
  if (!sum.defined() || sum->reducer != Reducer::sum) return nullptr;
  return best_dot_product(innermost_value(stage), capabilities, 0, op);
}

Expr term_in_type(Scalar type, const Expr& term) {
  Expr sum = make_int(0, type);
  for (const auto& [left, right] : products_in(term))
    sum = sum + cast(type, without_widening(left)) * cast(type, without_widening(right));
  return sum;
}

Expr term_or_identity(Reducer reducer, const Expr& condition, const Expr& term) {
  if (is_true(condition) || reducer != Reducer::sum || !is_integer(term.scalar()))
    return select(condition, term, identity(reducer, term.scalar()));
  Expr sum = make_int(0, term.type());
  for (const auto& [left, right] : products_in(term)) {
    const Expr narrow = without_widening(left);
    sum = sum + cast(left.scalar(), select(condition, narrow, 0)) * right;
  }
  return sum;
}

}  // namespace stridegen::lower
