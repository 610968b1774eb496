#include "lower/loops/index_narrower.h"

#include <bit>

namespace stridegen::lower {
namespace {

// An index that is rounded from a float, or loaded in 64 bits, is assumed to have a magnitude below
// this.
constexpr int64_t max_coordinate = 1 << 24;

// The float of an index that is `i64(float) + offset`, or an undefined Expr.
Expr coordinate_in(const Expr& index, int64_t& offset) {
  if (index.op() == Op::cast)
    return is_float(index[0].scalar()) ? index[0]
           : is_wide_vector(index[0])  ? coordinate_in(index[0], offset)
                                       : Expr();
  if ((index.op() != Op::add && index.op() != Op::sub) || !is_uniform(index[1])) return {};
  const Wide step = as_integer(as_scalar(index[1])).value_or(max_coordinate);
  if (step <= -max_coordinate || step >= max_coordinate) return {};
  offset += static_cast<int64_t>(index.op() == Op::add ? step : -step);
  return coordinate_in(index[0], offset);
}

bool divides(Op op) {
  return op == Op::div || op == Op::mod || op == Op::quotient || op == Op::remainder;
}

Expr magnitude_of(const Narrowed& index) { return max(-index.low, index.high); }

}  // namespace

bool has_slow_wide_arithmetic(const Expr& expr) {
  bool found = false;
  walk(expr, [&](const Expr& node) {
    if (is_wide_vector(node) && !is_uniform(node) && (node.op() == Op::mul || divides(node.op()))) {
      const bool is_shift =
          std::has_single_bit(static_cast<uint64_t>(as_integer(node[1]).value_or(0)));
      found = found || !is_shift;
    }
    return !found;
  });
  return found;
}

std::optional<Narrowed> IndexNarrower::operator()(const Expr& index) {
  if (const auto found = done_.find(index); found != done_.end()) return found->second;
  std::optional<Narrowed> narrowed = narrow(index);
  const Expr fits =
      narrowed ? le(INT32_MIN, narrowed->low) && le(narrowed->high, INT32_MAX) : make_bool(false);
  if (is_false(fits)) {
    narrowed.reset();
  } else {
    assume(fits);
  }
  return done_[index] = narrowed;
}

Expr IndexNarrower::low_bits(const Expr& index, int depth) {
  constexpr int max_depth = 8;  // this walks a DAG as a tree
  const Op op = index.op();
  if (op == Op::cast && is_wide_vector(index[0])) return low_bits(index[0], depth);
  if ((op != Op::add && op != Op::sub && op != Op::mul) || depth == max_depth) {
    const auto whole = (*this)(index);
    return whole ? whole->value : Expr();
  }
  const Expr a = low_bits(index[0], depth + 1);
  const Expr b = low_bits(index[1], depth + 1);
  return a.defined() && b.defined() ? apply(op, {a, b}) : Expr();
}

Expr IndexNarrower::comparison(const Expr& node) {
  if (!is_comparison(node.op()) || !is_wide_vector(node[0])) return node;
  const auto first = (*this)(node[0]);
  const auto second = (*this)(node[1]);
  return first && second ? apply(node.op(), {first->value, second->value}) : node;
}

Expr IndexNarrower::conversion(const Expr& node) {
  if (node.op() != Op::cast || !is_wide_vector(node[0]) || is_wide_vector(node) ||
      node->reads_memory)
    return node;
  const auto narrowed = (*this)(node[0]);
  return narrowed ? cast(node.scalar(), narrowed->value) : node;
}

Expr IndexNarrower::without_clamps(const Expr& value) {
  const Expr dropped = rewrite_up(value, [&](const Expr& node) {
    if ((node.op() != Op::min && node.op() != Op::max) || !is_wide_vector(node)) return node;
    const size_t side = is_uniform(node[0]) ? 1 : 0;
    int64_t offset = 0;
    const Expr coordinate = coordinate_in(node[side], offset);
    if (!coordinate.defined() || !is_uniform(node[1 - side])) return node;
    // Such a limit cannot wrap, and a float holds it exactly, unless the interior is empty.
    const Expr limit =
        clamp(cast(Scalar::index, as_scalar(node[1 - side])), INT32_MIN, INT32_MAX) - offset;
    auto& [low, high] =
        interiors_.try_emplace(coordinate, -max_coordinate / 2, max_coordinate / 2).first->second;
    node.op() == Op::max ? low = max(low, limit) : high = min(high, limit);
    return node[side];
  });
  for (const auto& entry : interiors_) converted(entry.first);
  return dropped;
}

void IndexNarrower::assume(const Expr& condition) {
  if (condition.lanes() == 1) {
    scalar_conditions_ = scalar_conditions_ && condition;
  } else {
    Expr& same_lanes = lane_conditions_[condition.lanes()];
    same_lanes = same_lanes.defined() ? same_lanes && condition : condition;
  }
}

Expr IndexNarrower::assumptions() const {
  Expr all = scalar_conditions_;
  for (const auto& [lanes, condition] : lane_conditions_)
    all = all && fold_lanes(Reducer::all, condition, lanes);
  return all;
}

std::optional<Narrowed> IndexNarrower::narrow(const Expr& index) {
  const Op op = index.op();
  if (is_uniform(index)) {
    const Expr one = cast(Scalar::index, as_scalar(index));
    return Narrowed{broadcast(cast(Scalar::i32, one), index.lanes()), one, one};
  }
  if (op == Op::cast) return converted(index[0]);
  if (op == Op::load && !is_unsigned(index.scalar())) {
    assume(le(-max_coordinate, index) && le(index, max_coordinate));
    return Narrowed{cast(Scalar::i32, index), -max_coordinate, max_coordinate};
  }
  if (op == Op::ramp || op == Op::shuffle) return with_lanes_moved(index);
  const bool is_select = op == Op::select;
  if (!is_select && !divides(op) && op != Op::add && op != Op::sub && op != Op::mul &&
      op != Op::min && op != Op::max)
    return std::nullopt;
  const auto a = (*this)(index[is_select ? 1 : 0]);
  const auto b = (*this)(index->operands.back());
  if (!a || !b) return std::nullopt;
  if (is_select) {
    const Expr condition = rewrite_up(index[0], [&](const Expr& e) { return comparison(e); });
    return Narrowed{select(condition, a->value, b->value), min(a->low, b->low),
                    max(a->high, b->high)};
  }
  if (divides(op)) {
    // Floor division serves for the machine's too, whose operands are not negative.
    const bool is_quotient = op == Op::div || op == Op::quotient;
    const Expr largest = magnitude_of(is_quotient ? *a : *b);
    return Narrowed{is_quotient ? a->value / b->value : a->value % b->value, -largest, largest};
  }
  const Expr value = apply(op, {a->value, b->value});
  if (op == Op::sub) return Narrowed{value, a->low - b->high, a->high - b->low};
  if (op != Op::mul)
    return Narrowed{value, apply(op, {a->low, b->low}), apply(op, {a->high, b->high})};
  const Expr largest = magnitude_of(*a) * magnitude_of(*b);
  return Narrowed{value, -largest, largest};
}

std::optional<Narrowed> IndexNarrower::converted(const Expr& from) {
  if (is_wide_vector(from)) return (*this)(from);
  if (is_float(from.scalar())) {
    Expr is_small = lt(abs(from), make_float(max_coordinate, from.type()));
    if (const auto found = interiors_.find(from); found != interiors_.end()) {
      const auto& [low, high] = found->second;
      is_small = le(cast(from.scalar(), low), from) && le(from, cast(from.scalar(), high));
    }
    assume(is_small);
    return Narrowed{
        convert(Op::truncate, Scalar::i32, select(is_small, from, make_int(0, from.type()))),
        -max_coordinate, max_coordinate};
  }
  if (!is_integer(from.scalar()) || highest(from.scalar()) > INT32_MAX) return std::nullopt;
  return Narrowed{cast(Scalar::i32, from), static_cast<int64_t>(lowest(from.scalar())),
                  static_cast<int64_t>(highest(from.scalar()))};
}

std::optional<Narrowed> IndexNarrower::with_lanes_moved(const Expr& index) {
  const auto first = (*this)(index[0]);
  if (!first) return std::nullopt;
  if (index.op() == Op::shuffle) {
    if (index->operands.size() > 1) return std::nullopt;
    return Narrowed{shuffle({first->value}, index->immediates), first->low, first->high};
  }
  const auto step = (*this)(index[1]);
  if (!step) return std::nullopt;
  const Expr last = first->low + step->low * (index.lanes() - 1);
  return Narrowed{ramp(first->value, step->value, index.lanes()), min(first->low, last),
                  max(first->low, last)};
}

}  // namespace stridegen::lower
