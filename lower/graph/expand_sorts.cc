// Takes sorts out of expressions. See passes.h.
#include <algorithm>
#include <ranges>

#include "lower/graph/passes.h"
#include "lower/sort/keys.h"
#include "lower/sort/sorting_network.h"
#include "tir/arith/interval.h"
#include "tir/arith/simplify.h"
#include "tir/arith/uniform_bound.h"
#include "tir/print.h"

namespace stridegen::lower {
namespace {

// Positions in a row, and twice the length of a merged run, must fit in 32 bits.
constexpr int64_t max_sorted_keys = int64_t{1} << 30;

bool has_sort(const Expr& expr) {
  return expr->has_reduction &&
         std::ranges::any_of(find_all(expr, Op::reduce),
                             [](const Expr& each) { return sorts(each->reducer); });
}

// The sort, and the others in `expr` that differ from it only in their rank.
Exprs sorts_like(const Expr& sort, const Expr& expr) {
  const Range own = ranges_of(sort)[0];
  Exprs alike = {sort};
  for (const Expr& other : outer_reductions(expr)) {
    const Range range = ranges_of(other)[0];
    if (other != sort && other->reducer == sort->reducer && range.extent == own.extent &&
        substitute(other[0], {{range.var, own.var}}) == sort[0])
      alike.push_back(other);
  }
  return alike;
}

class SortExpander {
 public:
  explicit SortExpander(StageGraph& graph) : graph_(graph) {}

  void add(Stage stage) {
    if (std::ranges::any_of(expressions_of(stage), has_sort)) {
      const Stage given = stage;
      const Facts facts = graph_.facts.with(stage.axes);
      stage = map_expressions(stage, [&](const Expr& expr) {
        return has_sort(expr) ? simplify(expand(expr, given, given.axes), facts) : expr;
      });
    }
    graph_.steps.emplace_back(std::move(stage));
  }

 private:
  // `around` are the loops around the expression: the stage's, and those of reductions.
  Expr expand(const Expr& expr, const Stage& stage, const Ranges& around) {
    Substitution results;
    return Rewriter([&](const Expr& node, Rewriter& self) {
      if (!node->has_reduction) return node;
      if (node.op() != Op::reduce) return self.children(node);
      if (sorts(node->reducer)) {
        const Expr network = as_sorting_network(node);
        if (network.defined()) return self(network);
        if (!results.contains(node)) add_stages(sorts_like(node, expr), stage, around, results);
        return self(results.at(node));
      }
      Ranges inside = around;
      Ranges ranges;
      for (const Range& range : ranges_of(node)) {
        ranges.push_back({range.var, expand(range.extent, stage, inside)});
        inside.push_back(ranges.back());
      }
      return reduce(node->reducer, ranges, expand(node[0], stage, inside));
    })(expr);
  }

  // An upper bound that is known at entry, or an undefined Expr.
  [[nodiscard]] Expr largest(const Expr& value, const Ranges& around) const {
    Expr best;
    for (const Expr& high : {interval_of(value, intervals_of(around)).high,
                             uniform_upper_bound(value, variables_of(around))}) {
      if (high.defined() && !high->reads_memory && !high->has_reduction)
        best = apply_to_known(Op::min, best, high);
    }
    return best.defined() ? simplify(best, graph_.facts) : best;
  }

  // The stage of the keys. Its axes are the loops that they depend on, and then the sort's own.
  // Rows of different lengths are padded with the largest key, which a stable sort leaves at the
  // end. `rows` gets those loops' variables.
  Stage stage_of_keys(const Expr& sort, const Stage& stage, const Ranges& around, Exprs& rows) {
    const auto [var, length] = ranges_of(sort)[0];
    const Expr longest = largest(length, around);
    if (!longest.defined() || (length->reads_memory && as_integer(longest) > max_sorted_keys)) {
      fail(stage.span,
           "the length of a sort in {} comes from data, so it needs a limit, as in `j < "
           "min(i64(Length[i]), n)`",
           stage.name);
    }
    Expr key = to_key(sort[0], gives_index(sort->reducer));
    if (length != longest)
      key = select(lt(var, length), guard_loads(key, lt(var, length)), make_int(-1, key.scalar()));
    Ranges axes = {{var, longest}};
    Expr runs = stage.condition;
    // The bounds of its loads were proved only for where all the loops around it have iterations.
    for (const Range& loop : around | std::views::reverse) {
      const bool is_regular = is_rectangular({loop}, variables_of(around));
      if (contains(key, loop.var) && !is_regular) {
        fail(stage.span,
             "the keys of a sort in {} depend on {}, whose range varies; sort them in a let over "
             "the whole range",
             stage.name, loop.var->name);
      }
      if (contains(key, loop.var)) {
        axes.insert(axes.begin(), loop);
      } else if (is_regular) {
        runs = runs && lt(0, loop.extent);
      } else {
        key = guard_loads(key, lt(0, loop.extent));
      }
    }
    if (stage.reads_itself() && std::ranges::any_of(find_all(key, Op::load), [&](const Expr& each) {
          return each->buffer == stage.target;
        })) {
      fail(stage.span,
           "the scan {} sorts its own elements, which needs a constant rank and a constant length "
           "of at most 49",
           stage.name);
    }
    rows = variables_of({axes.begin(), axes.end() - 1});
    Stage keys = make_temporary_stage(names_.fresh(stage.name + "_keys"), axes, key, stage.span);
    keys.condition = simplify(runs, graph_.facts);
    keys.is_materialized = true;
    return keys;
  }

  // Adds the two stages for sorts of the same keys, and finds the expression that replaces each.
  void add_stages(const Exprs& alike, const Stage& stage, const Ranges& around,
                  Substitution& results) {
    const Expr& sort = alike[0];
    Exprs at;
    const Stage keys = stage_of_keys(sort, stage, around, at);
    const Expr length = keys.axes.back().extent;
    const Expr is_short_enough = simplify(
        le(length, max_sorted_keys) || !(keys.condition && all_positive(extents_of(keys.axes))),
        graph_.facts);
    if (!is_true(is_short_enough)) {
      graph_.contract.emplace_back(
          Check{is_short_enough,
                Status::limit,
                fmt::format("{}: a sort in {} has {{}} keys, and the limit is 2^30",
                            graph_.signature.name, stage.name),
                {length}});
    }
    graph_.temporaries.push_back(keys.target);
    add(keys);

    Expr count = 1;
    for (const Expr& each : alike) {
      const Expr last = largest(rank_of(each), around);
      count =
          simplify(max(last.defined() ? min(last, length - 1) + 1 : length, count), graph_.facts);
    }
    const bool wants_index = gives_index(sort->reducer);
    Exprs shape = keys.target->shape;
    shape.back() = count;
    const Buffer sorted = make_buffer({.name = names_.fresh(stage.name + "_sorted"),
                                       .element = wants_index ? Scalar::i32 : keys.target->element,
                                       .shape = shape,
                                       .align_bytes = cache_line});
    graph_.temporaries.push_back(sorted);
    const Ranges axes = fresh_ranges(keys.axes);
    Exprs indices = variables_of(axes);
    indices.back() = min(indices.back(), count - 1);
    graph_.steps.emplace_back(
        Stage{.name = sorted->name,
              .kind = wants_index ? Stage::Kind::argsort : Stage::Kind::sort,
              .target = sorted,
              .axes = axes,
              .indices = indices,
              .value = cast(sorted->element, load(keys.target, variables_of(axes))),
              .condition = keys.condition,
              .ordered = {axes.back().var},
              .is_temporary = true,
              .is_materialized = true,
              .span = stage.span});
    at.emplace_back();
    for (const Expr& each : alike) {
      // Under a guard that fails, the rank may be anything.
      at.back() = max(min(rank_of(each), count - 1), 0);
      const Expr found = load(sorted, at);
      results[each] = wants_index ? cast(Scalar::i64, found) : from_key(found, sort.scalar());
    }
  }

  StageGraph& graph_;
  Names names_;
};

}  // namespace

StageGraph expand_sorts(StageGraph graph) {
  SortExpander expander(graph);
  for (Step& step : std::exchange(graph.steps, {})) {
    if (auto* stage = std::get_if<Stage>(&step)) {
      expander.add(std::move(*stage));
    } else {
      graph.steps.push_back(std::move(step));
    }
  }
  return graph;
}

}  // namespace stridegen::lower
