#include "lower/contract/value_bounds.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "te/check/constant.h"
#include "tir/arith/interval.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// How far the analysis follows `let` definitions and float operations.
constexpr int max_depth = 12;

// The expression that a load of a `let` tensor reads. Undefined unless a definition wrote it, and
// none of that definition's inputs has changed since.
Expr definition_of(const Expr& access, const std::vector<Step>& steps) {
  const auto last_write = std::find_if(
      steps.rbegin(), steps.rend(), [&](const Step& step) { return writes(step, access->buffer); });
  const auto* stage = last_write == steps.rend() ? nullptr : std::get_if<Stage>(&*last_write);
  if (stage == nullptr || stage->kind != Stage::Kind::define || stage->target != access->buffer ||
      !is_true(stage->predicate))
    return {};
  for (const Expr& source : loads_of(*stage)) {
    if (std::any_of(steps.rbegin(), last_write + 1,
                    [&](const Step& step) { return writes(step, source->buffer); }))
      return {};
  }
  return substitute(with_fresh_reductions(stage->value),
                    pair_up(variables_of(stage->axes), indices_of(access)));
}

// The largest x | y, for x from 0 to `a` and y from 0 to `b`.
Wide largest_or(Wide a, Wide b) {
  // Where both have a bit set, one of them can clear it and set all lower bits instead.
  Wide below = 0;
  while (2 * below + 1 < (a & b)) below = 2 * below + 1;
  return a | b | ((a & b) != 0 ? below : 0);
}

Expr clamped(Expr value, const Interval& range) {
  if (range.low.defined()) value = max(value, range.low);
  return range.high.defined() ? min(value, range.high) : value;
}

Interval map_ends(const Interval& range, const ExprFunction& change) {
  return {range.low.defined() ? change(range.low) : Expr(),
          range.high.defined() ? change(range.high) : Expr()};
}

// An end that is NaN, as from 0 / 0, says nothing about the other values.
Interval without_nan(const Interval& range) {
  const auto or_infinite = [](const Expr& end, long double infinite) {
    if (!end.defined()) return end;
    return te::fold_floats(
        select(apply(Op::is_nan, {end}), make_float(infinite, end.scalar()), end));
  };
  return {or_infinite(range.low, -INFINITY), or_infinite(range.high, INFINITY)};
}

// Interval arithmetic on floats. Rounding is monotonic, so the ends are computed as the values are.
// An interval holds every value other than NaN.
class FloatRanges {
 public:
  FloatRanges(const ProofSite& site, Lifter& lifter, const std::vector<Step>& steps)
      : site_(site), lifter_(lifter), steps_(steps) {}

  Interval of(const Expr& value, int depth = 0) {
    if (site_.is_entry_value(value)) return without_nan({value, value});
    if (depth > max_depth) return {};
    if (const auto found = found_.find(value); found != found_.end()) return found->second;
    return found_[value] = without_nan(of_varying(value, depth + 1));
  }

 private:
  static Interval at_corners(Op op, const Interval& a, const Interval& b) {
    const Expr first = apply_to_both(op, a.low, b.low);
    Interval range = {first, first};
    for (const Expr& corner : {apply_to_both(op, a.low, b.high), apply_to_both(op, a.high, b.low),
                               apply_to_both(op, a.high, b.high)})
      range = {apply_to_both(Op::min, range.low, corner),
               apply_to_both(Op::max, range.high, corner)};
    return range;
  }

  Interval of_varying(const Expr& value, int depth) {
    const Op op = value.op();
    const auto operand = [&](size_t i) { return of(value[i], depth); };
    const auto same_op = [&](const Expr& end) { return with_operands(value, {end}); };
    switch (op) {
      case Op::load: {
        if (value->buffer->scope == Scope::table) return table_range(value);
        const Expr definition = definition_of(value, steps_);
        if (definition.defined()) return of(definition, depth);
        break;
      }
      case Op::cast: {
        if (is_float(value[0].scalar())) return map_ends(operand(0), same_op);
        const Expr whole = value[0].scalar() == Scalar::boolean ? cast(Scalar::index, value[0])
                                                                : lifter_.value(value[0]);
        return map_ends(interval_of(whole, intervals_of(site_.loops)), same_op);
      }
      case Op::floor:
      case Op::ceil:
      case Op::trunc:
      case Op::round:
      case Op::sqrt: return map_ends(operand(0), same_op);
      case Op::neg: return map_ends({operand(0).high, operand(0).low}, same_op);
      case Op::abs: {
        const Interval sizes = map_ends(operand(0), same_op);
        return {make_int(0, value.type()), apply_to_both(Op::max, sizes.low, sizes.high)};
      }
      case Op::sin:
      case Op::cos:
      case Op::tanh:
      case Op::erf: return {make_int(-1, value.type()), make_int(1, value.type())};
      case Op::select:
        return {apply_to_both(Op::min, operand(1).low, operand(2).low),
                apply_to_both(Op::max, operand(1).high, operand(2).high)};
      case Op::min:
        return {apply_to_both(op, operand(0).low, operand(1).low),
                apply_to_known(op, operand(0).high, operand(1).high)};
      case Op::max:
        return {apply_to_known(op, operand(0).low, operand(1).low),
                apply_to_both(op, operand(0).high, operand(1).high)};
      case Op::add:
        return {apply_to_both(op, operand(0).low, operand(1).low),
                apply_to_both(op, operand(0).high, operand(1).high)};
      case Op::sub:
        return {apply_to_both(op, operand(0).low, operand(1).high),
                apply_to_both(op, operand(0).high, operand(1).low)};
      case Op::mul: return at_corners(op, operand(0), operand(1));
      case Op::div:
        if (site_.is_entry_value(value[1])) return at_corners(op, operand(0), operand(1));
        break;
      default: break;  // nothing is known of the rest
    }
    return {};
  }

  const ProofSite& site_;
  Lifter& lifter_;
  const std::vector<Step>& steps_;
  ExprMap<Interval> found_;
};

class Bounder {
 public:
  Bounder(const ProofSite& site, Lifter& lifter, const std::vector<Step>& steps)
      : site_(site), lifter_(lifter), steps_(steps) {}

  Bounded run(const Expr& index) {
    const Expr value = bounded_(index);
    return {value, site_.facts, assumed_, is_approximate_};
  }

 private:
  Expr value_of(const Expr& integer) {
    ++depth_;
    Expr value = bounded_(lifter_.value(integer));
    --depth_;
    return value;
  }

  // Whether the value is not negative, if need be by an entry condition.
  bool assume_natural(const Expr& value) {
    const Expr condition = nonnegative_at(value, site_);
    if (!is_false(condition)) assumed_ = assumed_ && condition;
    return !is_false(condition);
  }

  [[nodiscard]] std::optional<int64_t> constant_bound(const Expr& value) const {
    return constant_upper_bound(value, site_.facts, int64_t{1} << 32);
  }

  Interval of_bits(const Expr& integer) {
    const Op op = integer.op();
    Expr a = value_of(integer[0]);
    Expr b = value_of(integer[1]);
    if (op == Op::bit_and) {
      Expr high;
      for (const Expr& side : {a, b}) {
        if (site_.facts.proves(le(0, side))) high = apply_to_known(Op::min, high, side);
      }
      // A mask such as n - 1 may be the only bound, or the tighter one.
      for (const Expr& side : {a, b}) {
        if (site_.is_entry_value(side) && !as_integer(side) && assume_natural(side))
          high = apply_to_known(Op::min, high, side);
      }
      return high.defined() ? Interval{0, high} : Interval();
    }
    if (!assume_natural(a) || !assume_natural(b)) return {};
    Interval range = {op == Op::bit_or ? max(a, b) : Expr(0), a + b};
    auto max_a = constant_bound(a);
    auto max_b = constant_bound(b);
    if (max_a && max_b)
      range.high = min(range.high, static_cast<int64_t>(largest_or(*max_a, *max_b)));
    if (max_a && (!max_b || *max_a < *max_b)) {
      std::swap(a, b);
      std::swap(max_a, max_b);
    }
    if (!max_b) return range;
    // The smaller operand changes only the low bits of the other.
    const auto block = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(*max_b) + 1));
    const Expr start = a / block * block;
    return {max(range.low, start), min(range.high, start + (block - 1))};
  }

  Interval of_shift(const Expr& integer) {
    const Expr a = value_of(integer[0]);
    const Expr count = value_of(integer[1]);
    if (integer.op() == Op::shr) {
      if (!assume_natural(a)) return {};
      // A count out of range gives 0, and so does a division by 0.
      const Expr unit = apply(Op::shl, {make_int(1, Scalar::i64), cast(Scalar::i64, count)});
      return {0, site_.is_entry_value(unit) ? min(a, a / max(cast(Scalar::index, unit), 0)) : a};
    }
    const auto max_operand = constant_bound(a);
    const auto max_count = constant_bound(count);
    if (!max_operand || !max_count || *max_count > 30 ||
        (Wide{*max_operand} << *max_count) > highest(integer.scalar()) || !assume_natural(a))
      return {};
    return {site_.facts.proves(le(0, count)) ? a : Expr(0), a * (int64_t{1} << *max_count)};
  }

  Interval of_float(const Expr& integer) {
    FloatRanges ranges(site_, lifter_, steps_);
    Interval range = map_ends(ranges.of(integer[0]), [&](const Expr& end) {
      return cast(Scalar::index, te::fold_floats(cast(integer.scalar(), end)));
    });
    range = {apply_to_both(Op::min, range.low, 0),
             apply_to_both(Op::max, range.high, 0)};  // NaN is cast to 0
    is_approximate_ = is_approximate_ || range.low.defined() || range.high.defined();
    return range;
  }

  // An argmax or argmin lies in its range. A max or min over a range that is not empty equals one
  // of its terms, so it has their bounds.
  Expr of_reduction(const Expr& atom) {
    const Expr reduction = with_fresh_reductions(atom[0]);
    const Ranges ranges = ranges_of(reduction);
    const Reducer reducer = reduction->reducer;
    if (gives_index(reducer)) return clamped(atom, {0, max(bounded_(ranges[0].extent), 0) - 1});
    if ((reducer != Reducer::max && reducer != Reducer::min) || !is_rectangular(ranges, {}) ||
        !std::ranges::all_of(ranges,
                             [&](const Range& range) { return assume_natural(range.extent - 1); }))
      return atom;
    site_.facts = site_.facts.with(ranges);
    site_.loops.insert(site_.loops.end(), ranges.begin(), ranges.end());
    return value_of(reduction[0]);
  }

  // `atom` is a cast to `index`.
  Expr of_opaque(const Expr& atom) {
    const Expr& integer = atom[0];
    switch (integer.op()) {
      case Op::load: {
        if (integer->buffer->scope == Scope::table) {
          const Interval range = table_range(integer);
          if (!range.high.defined() || range.high->integer > INT64_MAX) return atom;
          return clamped(atom, {cast(Scalar::index, range.low), cast(Scalar::index, range.high)});
        }
        const Expr definition = definition_of(integer, steps_);
        return definition.defined() ? value_of(definition) : atom;
      }
      case Op::reduce: return of_reduction(atom);
      case Op::bit_and:
      case Op::bit_or:
      case Op::bit_xor: return clamped(atom, of_bits(integer));
      case Op::shl:
      case Op::shr: return clamped(atom, of_shift(integer));
      case Op::cast: return is_float(integer[0].scalar()) ? clamped(atom, of_float(integer)) : atom;
      default: return atom;
    }
  }

  ProofSite site_;
  Lifter& lifter_;
  const std::vector<Step>& steps_;
  Expr assumed_ = make_bool(true);
  bool is_approximate_ = false;
  int depth_ = 0;
  Rewriter bounded_{[this](const Expr& node, Rewriter& self) {
    if (node.scalar() != Scalar::index || site_.is_entry_value(node) || depth_ > max_depth)
      return node;
    if (node.op() != Op::cast) return self.children(node);
    return is_integer(node[0].scalar()) ? of_opaque(node) : node;
  }};
};

}  // namespace

Bounded with_known_bounds(const Expr& index, const ProofSite& site, Lifter& lifter,
                          const std::vector<Step>& steps) {
  return Bounder(site, lifter, steps).run(index);
}

}  // namespace stridegen::lower
