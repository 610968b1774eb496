// The part of Scope that types the forms over several values: reductions, sorts and lists. A mean
// becomes a sum and a list becomes selects, so that later phases need not know them.
#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "te/check/scope.h"
#include "te/foreign_names.h"
#include "tir/limits.h"
#include "tir/print.h"
#include "tir/rewrite.h"

namespace stridegen::te {
namespace {

using tir::Reducer;
using tir::Scalar;

tir::Ranges counting_from_zero(const std::vector<ShiftedRange>& shifted) {
  tir::Ranges ranges;
  for (const ShiftedRange& each : shifted) ranges.push_back(each.range);
  return ranges;
}

tir::Expr count_of(const tir::Ranges& ranges) {
  tir::Expr count = tir::make_int(1, Scalar::i64);
  for (const tir::Range& range : ranges) {
    if (contains_any(range.extent, variables_of(ranges)))
      return reduce(Reducer::sum, ranges, tir::make_int(1, Scalar::i64));
    count = count * max(range.extent, 0);
  }
  return count;
}

// Halves are added and divided in f32, and rounded once.
Value mean_of(const tir::Ranges& ranges, const Value& term, Span span) {
  const tir::Expr each = settle(term, Scalar::f32);
  if (!is_float(each.scalar())) {
    fail(term.span, "mean is for floats only, but its operand is {}; {}", to_string(each.scalar()),
         cast_advice(term, Scalar::f32));
  }
  const Scalar wide = is_half(each.scalar()) ? Scalar::f32 : each.scalar();
  const tir::Expr mean =
      reduce(Reducer::sum, ranges, cast(wide, each)) / cast(wide, count_of(ranges));
  return typed_value(cast(each.scalar(), mean), span);
}

// A binary search, so that a long list does not nest deeply.
Value select_item(std::span<const Value> items, const tir::Expr& position, int64_t first,
                  Span span) {
  if (items.size() == 1) return items[0];
  const size_t half = items.size() / 2;
  const int64_t middle = first + static_cast<int64_t>(half);
  const Value low = select_item(items.first(half), position, first, span);
  return apply_select(typed_value(lt(position, middle), span), low,
                      select_item(items.subspan(half), position, middle, span), span);
}

}  // namespace

std::vector<ShiftedRange> Scope::declare_ranges(const syntax::Node& reduction, size_t max_ranges) {
  const size_t count = reduction.names.size();
  if (count == 0 || count > max_ranges) {
    fail(reduction.span, "{} takes {}, but it is given {}", reduction.text,
         max_ranges == 1 ? "one range" : fmt::format("1 to {} ranges", max_ranges), count);
  }
  const auto end_of = [&](const syntax::Expr& end) {
    return end ? cast(Scalar::i64, as_integer_expr(value_of(end), "a range")) : tir::Expr();
  };
  std::vector<ShiftedRange> ranges;
  for (size_t i = 0; i < count; ++i) {
    const syntax::Range range = {reduction.operands[i]};
    const tir::Expr start = end_of(range.start());
    ranges.push_back(declare_range(range, start, end_of(range.end())));
  }
  return ranges;
}

Value Scope::reduction(const syntax::Node& node) {
  if (node.text == "sort" || node.text == "argsort") {
    fail(node.span, "{0} needs a rank, as in `{0}[j < n](X[j])[r]` for the r-th smallest",
         node.text);
  }
  Scope inside = nested();
  if (node.text == "mean") {
    const tir::Ranges ranges = counting_from_zero(inside.declare_ranges(node, limits::rank));
    return mean_of(ranges, inside.value_of(node.operands.back()), node.span);
  }
  std::vector<std::string> names;
  for (const Reducer each : tir::reducers) names.push_back(to_string(each));
  const auto found = std::ranges::find(names, node.text);
  if (found == names.end()) {
    names.insert(names.end(), {"mean", "sort", "argsort"});
    std::string advice = advice_for_reducer(node.text);
    if (advice.empty()) advice = suggest(node.text, names);
    if (advice.empty()) advice = fmt::format("; the reducers are {}", fmt::join(names, ", "));
    fail(node.span, "{} is not a reducer{}", node.text, advice);
  }
  const Reducer reducer = tir::reducers.at(found - names.begin());
  const auto ranges = inside.declare_ranges(node, gives_index(reducer) ? 1 : limits::rank);
  Value value = apply_reduction(reducer, counting_from_zero(ranges),
                                inside.value_of(node.operands.back()), node.span);
  if (gives_index(reducer)) value.typed = value.typed + ranges[0].start;
  return value;
}

Value Scope::sorted_item(const syntax::Node& sort, const syntax::Expr& rank, Span span) {
  if (sort.text != "sort" && sort.text != "argsort") {
    reduction(sort);
    fail(rank->span, "{} gives one value, so it takes no subscript", sort.text);
  }
  Scope inside = nested();
  const auto [range, start] = inside.declare_ranges(sort, 1)[0];
  const Value term = inside.value_of(sort.operands.back());
  const tir::Expr key = settle(term);
  if (key.scalar() == Scalar::boolean)
    fail(term.span, "{} is for numbers only, but its key is bool; cast it to u8", sort.text);
  const tir::Expr position = cast(Scalar::i64, as_integer_expr(value_of(rank), "a rank"));
  if (sort.text == "argsort")
    return typed_value(ranked(Reducer::argsort, range, key, position) + start, span);
  Value value = typed_value(ranked(Reducer::sort, range, key, position), span);
  value.narrow_sum = term.narrow_sum;
  return value;
}

Value Scope::list_item(const syntax::Node& list, const syntax::Expr& subscript, Span span) {
  std::vector<Value> items;
  for (const syntax::Expr& item : list.operands) items.push_back(value_of(item));
  if (items.empty()) fail(list.span, "a list needs at least one item");
  const std::optional<Scalar> type = common_type(items, "a list", list.span);
  const tir::Expr given = as_integer_expr(value_of(subscript), "a subscript");
  if (const auto position = as_integer(given)) {
    if (*position < 0 || *position >= std::ssize(items)) {
      fail(subscript->span, "this list has the items 0 to {}, and no item {}", items.size() - 1,
           tir::to_string(*position));
    }
    const Value& item = items[static_cast<size_t>(*position)];
    return type && item.untyped ? typed_value(settle(item, *type), span) : item;
  }
  tir::BufferInfo positions = {.name = list_positions,
                               .element = Scalar::i64,
                               .shape = {tir::make_int(std::ssize(items), Scalar::i64)},
                               .scope = tir::Scope::table};
  for (int64_t i = 0; i < std::ssize(items); ++i)
    positions.constants.push_back(tir::make_int(i, Scalar::i64));
  // A lone item gets a partner that is never chosen, or its subscript would not be checked.
  if (items.size() == 1) {
    items.push_back(type ? typed_value(tir::make_int(0, *type), span)
                         : Value{.untyped = untyped_integer(0, span), .span = span});
  }
  return select_item(items, load(make_buffer(positions), {given}, tir::make_bool(true), span), 0,
                     span);
}

}  // namespace stridegen::te
