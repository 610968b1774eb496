// Instruction selection for the vector layer. An operation stays if the target's table has an
// instruction for it, and is otherwise replaced with its expansion in ordinary arithmetic.
#include <algorithm>
#include <bit>
#include <numeric>

#include "lower/dot_products.h"
#include "lower/legalize/passes.h"
#include "tir/arith/value_range.h"
#include "tir/instruction_selection.h"

namespace stridegen::lower {
namespace {

// An operand of a matrix product arrives with the lanes (block, row, column, term), so each row is
// repeated for both columns, or each column for both rows. Returns it without that repetition.
// Undefined unless it is a shuffle that shows the repetition.
Expr without_repetition(const Expr& operand, int terms, bool are_rows) {
  const Expr source = operand.op() == Op::cast ? operand[0] : operand;
  if (source.op() != Op::shuffle) return {};
  const std::vector<int>& lanes = source->immediates;
  const int other = are_rows ? terms : 2 * terms;  // the distance in lanes to the repetition
  std::vector<int> distinct;
  for (int lane = 0; lane < source.lanes(); ++lane) {
    if (lane / other % 2 != 0) continue;
    if (lanes[lane] != lanes[lane + other]) return {};
    distinct.push_back(lanes[lane]);
  }
  return cast(operand.scalar(), shuffle(source->operands, distinct));
}

// A few lanes that are repeated become a broadcast of one wider lane, which a load can do at no
// cost.
Expr as_wide_broadcast(const Expr& node) {
  const Expr& source = node[0];
  const auto size = static_cast<unsigned>(source.lanes() * bytes(source.scalar()));
  if (node->operands.size() != 1 || source.scalar() == Scalar::boolean || size > 8 ||
      !std::has_single_bit(size) || source.lanes() == 1 || node.lanes() % source.lanes() != 0)
    return node;
  for (int lane = 0; lane < node.lanes(); ++lane) {
    if (node->immediates[lane] != lane % source.lanes()) return node;
  }
  const Expr joined = reinterpret(integer_type(8 * static_cast<int>(size), false), source);
  return reinterpret(node.scalar(), broadcast(joined, node.lanes() / source.lanes()));
}

// A widening cast of every second integer, as group_loads.cc takes them from two vectors: the even
// lanes of the first and the odd ones of the second. Shifts within each pair replace the shuffles.
Expr widened_by_shifts(const Expr& node) {
  const Expr& picked = node[0];
  const int width = bits(picked.scalar());
  const int lanes = node.lanes();
  if (picked.op() != Op::shuffle || picked->operands.size() != 2 || picked[0].lanes() != lanes ||
      picked[1].lanes() != lanes || lanes < 4 || lanes % 2 != 0 || !is_integer(picked.scalar()) ||
      width > 16 || bits(node.scalar()) <= width)
    return node;
  for (int lane = 0; lane < lanes; ++lane) {
    if (picked->immediates[lane] != 2 * lane + (2 * lane < lanes ? 0 : 1)) return node;
  }
  const Scalar pair = integer_type(2 * width, is_signed(picked.scalar()));
  const Expr first = apply(Op::shl_in_range, {reinterpret(pair, picked[0]), width});
  return cast(node.scalar(),
              apply(Op::shr_in_range, {concat({first, reinterpret(pair, picked[1])}), width}));
}

// A vector of 32-bit lanes whose lower halves are the given 16-bit ones. Computing that from their
// own operands widens those once instead of twice.
Expr in_lower_halves(const Expr& narrow) {
  if (narrow.op() == Op::add || narrow.op() == Op::sub)
    return apply(narrow.op(), {cast(Scalar::i32, narrow[0]), cast(Scalar::i32, narrow[1])});
  return cast(Scalar::i32, narrow);
}

// A select on a mask that is combined with one flag, as two selects. Without mask registers, LLVM
// would pack the mask into bytes to combine them.
Expr by_one_flag_first(const Expr& node) {
  const Expr& condition = node[0];
  const bool is_or = condition.op() == Op::logical_or;
  if (condition.lanes() == 1 || (!is_or && condition.op() != Op::logical_and)) return node;
  const size_t flag = is_uniform(condition[0]) ? 0 : 1;
  if (!is_uniform(condition[flag]) || !condition[1 - flag]->reads_memory) return node;
  const Expr by_mask = select(condition[1 - flag], node[1], node[2]);
  return is_or ? select(condition[flag], node[1], by_mask)
               : select(condition[flag], by_mask, node[2]);
}

// A prefix mask that is combined with one flag, as a mask of fewer lanes, for the same reason.
Expr with_flag_in_length(const Expr& mask) {
  Exprs parts = conjuncts(mask);
  const auto flag = std::ranges::find_if(parts, is_uniform);
  const auto prefix = std::ranges::find(parts, Op::prefix_mask, &Expr::op);
  if (flag == parts.end() || prefix == parts.end()) return mask;
  *prefix = prefix_mask(select(as_scalar(*flag), (*prefix)[0], 0), mask.lanes());
  parts.erase(flag);
  return with_flag_in_length(all_of(parts));
}

// Turns dot products of four bytes into ones of two 16-bit lanes, for a target that can only add
// pairs of bytes' products. As many pairs as fit in 16 bits are added before they are widened.
std::vector<Product> in_pairs(const std::vector<Product>& products) {
  const Type pairs = {Scalar::i16, products[0].left.lanes() / 2};
  std::vector<Product> widened;
  Wide room = 0;
  for (const auto& [left, right] : products) {
    const Wide largest = 2 * magnitude_of(value_range(left)) * magnitude_of(value_range(right));
    if (widened.empty() || largest > room) {
      widened.push_back({make_int(0, pairs), make_int(1, pairs)});
      room = INT16_MAX;
    }
    widened.back().left = multiply_accumulate(Op::dot_product, widened.back().left, left, right);
    room -= largest;
  }
  return widened;
}

// The terms of a chain of additions. A very long one is taken apart only in part.
Exprs addends_of(const Expr& sum) {
  constexpr size_t max_terms = 128;
  Exprs terms;
  Exprs pending = {sum};
  while (!pending.empty()) {
    const Expr node = pending.back();
    pending.pop_back();
    if (node.op() != Op::add || terms.size() + pending.size() >= max_terms) {
      terms.push_back(node);
    } else {
      pending.insert(pending.end(), {node[1], node[0]});
    }
  }
  return terms;
}

bool is_product_of_i16(const Expr& term) {
  return term.op() == Op::widening_mul && value_range(term[0]).fits(Scalar::i16) &&
         value_range(term[1]).fits(Scalar::i16);
}

// The lanes of 16 bits in the order that x86 interleaves them: for each register, first the lower
// halves of its 16-byte groups, and then the upper ones.
std::vector<int> order_of_unpacking(int lanes, int in_register) {
  std::vector<int> order(lanes);
  std::iota(order.begin(), order.end(), 0);
  for (auto first = order.begin(); first != order.end(); first += in_register)
    std::stable_partition(first, first + in_register, [](int lane) { return lane % 8 < 4; });
  return order;
}

class Selector {
 public:
  explicit Selector(const Capabilities& capabilities) : capabilities_(capabilities) {}

  Expr operator()(const Expr& expr) { return rewriter_(expr); }

 private:
  Expr select_for(const Expr& expr) {
    if (expr.op() == Op::add && expr[1].op() == Op::fold_lanes &&
        expr[1]->reducer == Reducer::sum) {
      if (const Expr sums = as_dot_products(expr[0], expr[1]); sums.defined()) return (*this)(sums);
    }
    if (const Expr sums = as_pairs_of_products(expr); sums.defined()) return (*this)(sums);
    for (size_t side = 0; expr.op() == Op::add && side < 2; ++side) {
      if (const Expr sums = as_multiply_add(expr[1 - side], expr[side]); sums.defined())
        return (*this)(sums);
    }
    if (expr.op() == Op::widening_mul) {
      const Expr product = as_multiply_add(make_int(0, expr.type()), expr);
      if (product.defined()) return (*this)(product);
    }
    if (const Expr whole = by_x86_conversion(expr, capabilities_); whole.defined())
      return (*this)(whole);
    Expr node = rewriter_.children(expr);
    if (node.op() == Op::select && !capabilities_.can_mask(Scalar::u8))
      return by_one_flag_first(node);
    if (node.op() == Op::logical_and && node.lanes() > 1 && !capabilities_.can_mask(Scalar::u8))
      return with_flag_in_length(node);
    if (node.op() == Op::cast && !capabilities_.can_mask(Scalar::u8) &&
        !capabilities_.interleaves_accesses)
      return widened_by_shifts(node);
    if (node.op() == Op::shuffle) return as_wide_broadcast(node);
    const bool needs_instruction =
        has_class(node.op(), OpClass::fixed_point) || node.op() == Op::lookup;
    if (!needs_instruction || has_instruction(node)) return node;
    return (*this)(node.op() == Op::lookup ? expand_lookup(node) : expand_fixed_point(node));
  }

  [[nodiscard]] bool has_instruction(const Expr& node) const {
    const Instruction* instruction = instruction_for(node, capabilities_);
    // A saturating cast that costs several instructions pays only if all its registers are full.
    return instruction != nullptr && (node.op() != Op::saturating_cast || instruction->cost == 1 ||
                                      node.lanes() % instruction->lanes == 0);
  }

  // `accumulators` plus a horizontal sum of products; undefined if no instruction helps.
  [[nodiscard]] Expr as_dot_products(const Expr& accumulators, const Expr& fold) const {
    const Expr& term = fold[0];
    const int factor = term.lanes() / fold.lanes();
    if (const Expr sums = as_matrix_product(accumulators, term, factor); sums.defined())
      return sums;
    const Instruction* dot = best_dot_product(term, capabilities_, factor);
    if (dot == nullptr || term.lanes() == dot->terms) return {};
    const bool is_whole = dot->terms == factor;
    if (dot->op == Op::sum_abs_diff) {
      const auto [a, b] = differenced_bytes(term).value();
      const Expr zeros = make_int(0, {dot->result, term.lanes() / dot->terms});
      const Expr runs = cast(term.scalar(), multiply_accumulate(dot->op, zeros, a, b));
      return fold_lanes(Reducer::sum, runs, factor / dot->terms) + accumulators;
    }
    Expr sums = is_whole ? cast(dot->result, accumulators)
                         : make_int(0, {dot->result, term.lanes() / dot->terms});
    std::vector<Product> operands;
    for (const Product& product : products_in(term))
      operands.push_back(operands_for(*dot, product).value());
    if (dot->max_product != 0 && dot->result == Scalar::i32) operands = in_pairs(operands);
    for (const auto& [left, right] : operands)
      sums = multiply_accumulate(Op::dot_product, sums, left, right);
    sums = cast(term.scalar(), sums);
    return is_whole ? sums : fold_lanes(Reducer::sum, sums, factor / dot->terms) + accumulators;
  }

  // A sum of widening products of 16-bit lanes, as in a filter, two at a time by a dot product.
  // Undefined if the target has none, or has a widening multiply.
  [[nodiscard]] Expr as_pairs_of_products(const Expr& sum) const {
    const int in_register = capabilities_.lanes_of(Scalar::i16);
    if (sum.op() != Op::add || sum.scalar() != Scalar::i32 || sum.lanes() % in_register != 0)
      return {};
    Exprs products;
    Exprs others;
    for (const Expr& term : addends_of(sum))
      (is_product_of_i16(term) && !has_instruction(term) ? products : others).push_back(term);
    if (products.size() < 2) return {};
    if (products.size() % 2 != 0) others.push_back(products.back());
    const std::vector<int> order = order_of_unpacking(sum.lanes(), in_register);
    std::vector<int> paired;
    std::vector<int> restored(order.size());
    for (int lane = 0; lane < sum.lanes(); ++lane) {
      paired.insert(paired.end(), {order[lane], sum.lanes() + order[lane]});
      restored[order[lane]] = lane;
    }
    Expr sums = make_int(0, sum.type());
    for (size_t i = 0; i + 1 < products.size(); i += 2) {
      const auto factors = [&](size_t side) {
        return shuffle(
            {cast(Scalar::i16, products[i][side]), cast(Scalar::i16, products[i + 1][side])},
            paired);
      };
      sums = multiply_accumulate(Op::dot_product, sums, factors(0), factors(1));
    }
    if (!has_instruction(sums)) return {};
    return std::accumulate(others.begin(), others.end(), shuffle({sums}, restored));
  }

  // `sums` plus a widening product of 16-bit lanes, as in a filter's taps. A dot product of two
  // terms does that if its second term is 0. Undefined if the target has none, or has a widening
  // multiply.
  [[nodiscard]] Expr as_multiply_add(const Expr& sums, const Expr& product) const {
    if (product.op() != Op::widening_mul || product.scalar() != Scalar::i32 ||
        product.lanes() == 1 || has_instruction(product))
      return {};
    const bool is_first_nonnegative = value_range(product[0]).low >= 0;
    const Expr any = in_lower_halves(product[is_first_nonnegative ? 1 : 0]);
    const Expr zero_extended = in_lower_halves(product[is_first_nonnegative ? 0 : 1]) & 0xFFFF;
    Expr result = multiply_accumulate(Op::dot_product, sums, reinterpret(Scalar::i16, any),
                                      reinterpret(Scalar::i16, zero_extended));
    return has_instruction(result) ? result : Expr();
  }

  [[nodiscard]] Expr as_matrix_product(const Expr& accumulators, const Expr& term,
                                       int factor) const {
    if (term.op() != Op::mul || accumulators.lanes() % 4 != 0) return {};
    for (const Expr& ordered : {term, term[1] * term[0]}) {
      const Instruction* matrix =
          best_dot_product(ordered, capabilities_, factor, Op::matrix_product);
      if (matrix == nullptr || matrix->terms != factor) continue;
      const Product operands = operands_for(*matrix, {ordered[0], ordered[1]}).value();
      const Expr rows = without_repetition(operands.left, factor, true);
      const Expr columns = without_repetition(operands.right, factor, false);
      if (!rows.defined() || !columns.defined()) continue;
      return cast(term.scalar(),
                  multiply_accumulate(Op::matrix_product, cast(matrix->result, accumulators), rows,
                                      columns));
    }
    return {};
  }

  // Splits a lookup into ones that the target has: unsigned lanes, and tables of the instruction's
  // size.
  [[nodiscard]] Expr expand_lookup(const Expr& node) const {
    const Instruction& instruction =
        *instruction_for_table(node.scalar(), node[0].lanes(), capabilities_);
    const Expr table = reinterpret(instruction.result, node[0]);
    Expr positions = node[1];
    if (const int parts = table.lanes() / node[0].lanes(); parts > 1) {
      // Each element's bytes are at parts * position + 0, 1 and so on.
      const Expr scaled = positions * make_int(Wide{0x01010101} * parts, positions.type());
      positions = reinterpret(Scalar::u8, scaled + make_int(0x03020100, positions.type()));
    }
    const int size = instruction.terms;
    const Expr within = table.lanes() > size ? positions & (size - 1) : positions;
    Expr found;
    for (int first = 0; first < table.lanes(); first += size) {
      std::vector<int> lanes(size);
      for (int lane = 0; lane < size; ++lane)
        lanes[lane] = std::min(first + lane, table.lanes() - 1);
      const Expr own = lookup(shuffle({table}, lanes), within);
      found = first == 0 ? own : select(lt(positions, first), found, own);
    }
    return reinterpret(node.scalar(), found);
  }

  [[nodiscard]] Expr expand_saturating_cast(Scalar to, const Expr& value) const {
    const Scalar from = value.scalar();
    if (bits(from) > 2 * bits(to)) {
      const Expr halfway =
          convert(Op::saturating_cast, integer_type(bits(from) / 2, is_signed(from)), value);
      if (has_instruction(halfway)) return convert(Op::saturating_cast, to, halfway);
    }
    Expr clamped = value;
    if (lowest(from) < lowest(to)) clamped = max(clamped, make_int(lowest(to), value.type()));
    if (highest(to) < highest(from)) clamped = min(clamped, make_int(highest(to), value.type()));
    return cast(to, clamped);
  }

  // None of these overflows, which a plain (a + b) >> 1 could.
  [[nodiscard]] Expr expand_fixed_point(const Expr& node) const {
    const Scalar type = node.scalar();
    const Expr& a = node[0];
    const Expr& b = node->operands.back();
    const auto wide = [](const Expr& value, bool has_sign) {
      return cast(integer_type(2 * bits(value.scalar()), has_sign), value);
    };
    switch (node.op()) {
      case Op::widening_add: return cast(type, a) + cast(type, b);
      case Op::widening_mul: return cast(type, a) * cast(type, b);
      case Op::saturating_cast: return expand_saturating_cast(type, a);
      case Op::saturating_add:
        if (is_unsigned(type)) return a + min(b, apply(Op::bit_not, {a}));
        return convert(Op::saturating_cast, type, wide(a, true) + wide(b, true));
      case Op::saturating_sub:
        if (is_unsigned(type)) return a - min(a, b);
        return convert(Op::saturating_cast, type, wide(a, true) - wide(b, true));
      case Op::rounding_shr: {
        const Expr half = make_int(Wide{1} << (as_integer(b).value() - 1), a.type());
        if (RangeAnalysis().without_wrapping(a + half).fits(type))
          return apply(Op::shr_in_range, {a + half, b});
        // One bit more than the result has. Halving that and rounding up gives the result.
        const Expr doubled = apply(Op::shr_in_range, {a, b - 1});
        const Expr averaged = apply(Op::rounding_average, {doubled, 0});
        return has_instruction(averaged) ? averaged : doubled - shift_right(doubled, 1);
      }
      case Op::average: return (a & b) + shift_right(a ^ b, 1);
      case Op::rounding_average: return (a | b) - shift_right(a ^ b, 1);
      case Op::mul_high:
        return cast(type, shift_right(apply(Op::widening_mul, {a, b}), bits(type)));
      case Op::abs_diff: return cast(type, max(a, b) - min(a, b));
      default: throw InternalError("a fixed-point operation has no expansion");
    }
  }

  const Capabilities& capabilities_;
  Rewriter rewriter_{[this](const Expr& expr, Rewriter&) { return select_for(expr); }};
};

}  // namespace

Stmt select_instructions(const Stmt& body, const Capabilities& capabilities) {
  Selector selector(capabilities);
  return map_exprs(body, std::ref(selector));
}

}  // namespace stridegen::lower
