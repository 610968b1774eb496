// Gives the fields of packed numbers a range of their own in a sum, and unrolls it. See passes.h.
#include <algorithm>

#include "lower/graph/automatic.h"
#include "lower/graph/passes.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// The fields of a byte, or the nibbles of a word.
constexpr Wide max_fields = 8;

// If runs of the range's iterations read the same numbers, and take another field of them: the
// length of a run. Otherwise 0. That is written as `W[p % 16] >> 4 * (p / 16)`, or with a `select`
// on `p < 16`.
int64_t run_length(const Range& range, const Expr& term) {
  const Wide extent = as_integer(range.extent).value_or(0);
  Exprs dividers;
  for (const Expr& shift : find_all(term, Op::shr)) {
    for (const Expr& quotient : find_all(shift[1], Op::div)) dividers.push_back(quotient);
  }
  for (const Expr& choice : find_all(term, Op::select)) {
    if (choice[0].op() == Op::lt && !find_all(choice, Op::shr).empty())
      dividers.push_back(choice[0]);
  }
  for (const Expr& each : dividers) {
    const Wide run = each[0] == range.var ? as_integer(each[1]).value_or(0) : 0;
    if (run > 1 && run < extent && extent % run == 0 && extent / run <= max_fields)
      return static_cast<int64_t>(run);
  }
  return 0;
}

Expr with_range_of_fields(const Expr& sum, const Facts& facts) {
  Ranges ranges = ranges_of(sum);
  const Range whole = ranges.back();
  const int64_t run = run_length(whole, sum[0]);
  if (run == 0) return sum;
  const Range field = {make_var("field"), whole.extent / run};
  const Range within = {make_var(whole.var->name), run};
  ranges.back() = field;
  ranges.push_back(within);
  const Expr term = substitute(sum[0], {{whole.var, field.var * run + within.var},
                                        {lt(whole.var, run), eq(field.var, 0)},
                                        {le(run, whole.var), ne(field.var, 0)}});
  return reduce(Reducer::sum, ranges, simplify(term, facts.with(ranges)));
}

bool chooses_a_field(const Range& range, const Expr& term) {
  const auto shifts_by_it = [&](const Expr& shift) {
    return shift[0]->reads_memory && !contains(shift[0], range.var) &&
           contains(shift[1], range.var);
  };
  const auto chooses_a_shift = [&](const Expr& choice) {
    return contains(choice[0], range.var) && !find_all(choice, Op::shr).empty();
  };
  const Wide fields = as_integer(range.extent).value_or(0);
  return fields >= 2 && fields <= max_fields &&
         (std::ranges::any_of(find_all(term, Op::shr), shifts_by_it) ||
          std::ranges::any_of(find_all(term, Op::select), chooses_a_shift));
}

Expr with_fields_unrolled(const Expr& sum, const Facts& facts) {
  Ranges ranges = ranges_of(sum);
  const auto field = std::ranges::find_if(
      ranges, [&](const Range& range) { return chooses_a_field(range, sum[0]); });
  if (ranges.size() < 2 || field == ranges.end()) return sum;
  Expr term = substitute(sum[0], {{field->var, 0}});
  for (int i = 1; i < field->extent->integer; ++i)
    term = accumulated(Reducer::sum, term, substitute(sum[0], {{field->var, i}}));
  ranges.erase(field);
  return reduce(Reducer::sum, ranges, simplify(term, facts.with(ranges)));
}

}  // namespace

StageGraph unroll_bit_fields(StageGraph graph) {
  for_each_automatic_definition(graph, [&](Stage& stage) {
    const Expr sum = main_reduction(stage);
    if (!sum.defined() || sum->reducer != Reducer::sum || sum[0]->has_reduction ||
        !is_rectangular(all_ranges(stage), {}))
      return;
    const Facts facts = graph.facts.with(stage.axes);
    Expr changed = with_range_of_fields(sum, facts);
    // A contraction extracts the fields as it packs them, and needs its term to be one product.
    if (!is_contraction(stage)) changed = with_fields_unrolled(changed, facts);
    stage.is_nameable = stage.is_nameable && changed == sum;
    stage.value = substitute(stage.value, {{sum, changed}});
  });
  return graph;
}

}  // namespace stridegen::lower
