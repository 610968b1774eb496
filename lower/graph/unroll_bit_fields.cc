// Unrolls the range of a sum that runs over the fields of packed numbers. See passes.h.
#include <algorithm>

#include "lower/graph/automatic.h"
#include "lower/graph/passes.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// The fields of a byte, or the nibbles of a word.
constexpr Wide max_fields = 8;

bool chooses_a_field(const Range& range, const Expr& term) {
  const auto shifts_by_it = [&](const Expr& shift) {
    return shift[0]->reads_memory && !contains(shift[0], range.var) &&
           contains(shift[1], range.var);
  };
  const Wide fields = as_integer(range.extent).value_or(0);
  return fields >= 2 && fields <= max_fields &&
         std::ranges::any_of(find_all(term, Op::shr), shifts_by_it);
}

}  // namespace

StageGraph unroll_bit_fields(StageGraph graph) {
  for_each_automatic_definition(graph, [&](Stage& stage) {
    const Expr sum = main_reduction(stage);
    if (!sum.defined() || sum->reducer != Reducer::sum || sum[0]->has_reduction ||
        ranges_of(sum).size() < 2 || !is_rectangular(all_ranges(stage), {}))
      return;
    Ranges ranges = ranges_of(sum);
    const auto field = std::ranges::find_if(
        ranges, [&](const Range& range) { return chooses_a_field(range, sum[0]); });
    if (field == ranges.end()) return;
    Expr term = substitute(sum[0], {{field->var, 0}});
    for (int i = 1; i < field->extent->integer; ++i)
      term = accumulated(Reducer::sum, term, substitute(sum[0], {{field->var, i}}));
    ranges.erase(field);
    stage.value = substitute(stage.value, {{sum, reduce(Reducer::sum, ranges, simplify(term))}});
    stage.is_nameable = false;
  });
  return graph;
}

}  // namespace stridegen::lower
