// Loop fission for reductions: each gets a stage of its own, over only the axes that it depends on.
#include <algorithm>
#include <set>

#include "lower/graph/passes.h"
#include "tir/arith/simplify.h"
#include "tir/print.h"

namespace stridegen::lower {
namespace {

// The first index at which the term equals `best`. If any term is NaN, so is `best`, and that is
// the first index of a NaN.
Expr index_of_best(const Expr& reduction, const Expr& best) {
  const Range range = ranges_of(reduction)[0];
  const Expr& term = reduction[0];
  Expr is_best = eq(term, best);
  if (is_float(term.scalar())) is_best = is_best || apply(Op::is_nan, {term});
  const Expr none = identity(Reducer::min, Scalar::i64);
  const Expr first =
      reduce(Reducer::min, {range}, select(is_best, cast(Scalar::i64, range.var), none));
  return select(eq(first, none), -1, first);
}

// The max or min that an argmax or argmin looks for.
Expr best_of(const Expr& reduction) {
  const Reducer plain = reduction->reducer == Reducer::argmax ? Reducer::max : Reducer::min;
  return with_fresh_reductions(reduce(plain, ranges_of(reduction), reduction[0]));
}

// The ids of the buffers that are computed in another stage's loop.
using Attachments = std::set<uint64_t>;

// Splits one stage. The stages that are made from its reductions are called its parts.
class Separator {
 public:
  Separator(StageGraph& graph, const Attachments& attached, const std::set<std::string>& tensors)
      : graph_(graph), attached_(attached), tensors_(tensors) {}

  void add(Stage stage) {
    const Expr kept = stage.kind == Stage::Kind::define ? best_to_keep(stage) : Expr();
    Rewriter rewriter([&](const Expr& node, Rewriter& self) {
      if (!node->has_reduction) return node;
      if (node.op() != Op::reduce) return self.children(node);
      if (node != kept && can_move(node, stage, stage.axes))
        return move_to_stage(node, stage, stage.axes);
      return keep_in_place(node, stage, stage.axes);
    });
    const auto is_for_a_part = [&](const te::Directive& each) { return each.stage != stage.name; };
    std::ranges::copy_if(stage.directives, std::back_inserter(for_parts_), is_for_a_part);
    std::erase_if(stage.directives, is_for_a_part);
    names_parts_ = names_parts_ || !for_parts_.empty();
    stage = map_expressions(stage, std::ref(rewriter));
    const auto place = place_for(stage);
    graph_.steps.emplace(place, std::move(stage));
  }

  void check_all_parts_were_found() const {
    if (for_parts_.empty()) return;
    const std::string& name = for_parts_[0].stage;
    fail(for_parts_[0].span, "there is no stage named {}{}", name, suggest(name, parts_));
  }

 private:
  // A part goes before the independent parts that have more axes. Those then stay adjacent to the
  // stage, which lets them be fused with it.
  [[nodiscard]] std::vector<Step>::iterator place_for(const Stage& stage) const {
    auto place = graph_.steps.end();
    for (; place - graph_.steps.begin() > first_step_; --place) {
      const Stage& before = std::get<Stage>(place[-1]);
      if (before.axes.size() <= stage.axes.size() || reads(Step(stage), before.target) ||
          std::ranges::count(parts_, stage.name) == 0)
        break;
    }
    return place;
  }

  std::string part_name(std::string stage, Reducer reducer) {
    for (;; stage += "_part") {
      std::string name = names_.fresh(stage + "_" + to_string(reducer));
      if (!tensors_.contains(name)) return name;
    }
  }

  // The reduction that stays in the stage as its loops: the costliest that depends on every axis,
  // unless the user's directives fit only the first one.
  static Expr best_to_keep(const Stage& stage) {
    const Exprs reductions = outer_reductions(stage.value);
    Expr best = costliest_along_all_axes(reductions, stage);
    if (reductions.empty() || !is_scheduled(reductions[0], stage)) return best;
    const bool fits_best =
        best.defined() && (names_a_loop_of(best, stage) || !names_a_loop_of(reductions[0], stage));
    return fits_best ? best : reductions[0];
  }

  static bool names_a_loop_of(const Expr& reduction, Stage stage) {
    using enum te::Primitive;
    std::erase_if(stage.directives, [](const te::Directive& each) {
      return each.primitive == factor || each.primitive == pack || each.primitive == densify;
    });
    return is_scheduled(reduction, stage);
  }

  // A reduction that depends on every axis has no reuse, so storing it would save nothing.
  static Expr costliest_along_all_axes(const Exprs& reductions, const Stage& stage) {
    if (stage.target->channels > 1) return {};  // a texel is written whole, by one thread
    Expr best;
    for (const Expr& each : reductions) {
      const bool uses_all_axes = std::ranges::all_of(stage.axes, [&](const Range& axis) {
        return contains(each, axis.var) || is_integer(axis.extent, 1);
      });
      if (uses_all_axes && (!best.defined() || cost_of(each) > cost_of(best))) best = each;
    }
    return best;
  }

  // Whether the reduction can be computed before the stage, over the loops `around` it.
  [[nodiscard]] bool can_move(const Expr& reduction, const Stage& stage,
                              const Ranges& around) const {
    const auto exists_only_inside = [&](const Expr& access) {
      if (access->buffer == stage.target) return stage.reads_itself();
      return !names_parts_ && attached_.contains(access->buffer->id);
    };
    return is_rectangular(around, {}) &&
           std::ranges::none_of(find_all(reduction, Op::load), exists_only_inside);
  }

  // Adds a stage for the reduction, and returns the load that replaces it.
  Expr move_to_stage(const Expr& reduction, const Stage& stage, const Ranges& around) {
    Ranges used;
    Exprs unused;
    for (const Range& range : around) {
      if (contains(reduction, range.var)) {
        used.push_back(range);
      } else {
        unused.push_back(range.extent);
      }
    }
    const std::string name = parts_.emplace_back(part_name(stage.name, reduction->reducer));
    Stage own = make_temporary_stage(name, used, reduction, stage.span);
    const auto is_own = [&](const te::Directive& each) { return each.stage == name; };
    std::ranges::copy_if(for_parts_, std::back_inserter(own.directives), is_own);
    own.is_user_scheduled = std::erase_if(for_parts_, is_own) != 0;
    own.is_nameable = stage.is_nameable;
    // The bounds of its loads were proved only for where all the loops around it have iterations.
    own.condition = simplify(stage.condition && all_positive(unused), graph_.facts);
    graph_.temporaries.push_back(own.target);
    Expr result = load(own.target, variables_of(used));
    add(std::move(own));
    return result;
  }

  // Keeps the reduction where it is, and separates those nested in it.
  Expr keep_in_place(const Expr& reduction, const Stage& stage, const Ranges& around) {
    const auto inner = [&](const Expr& expr, const Ranges& loops) {
      return Rewriter([&](const Expr& node, Rewriter& self) {
        if (!node->has_reduction) return node;
        if (node.op() != Op::reduce) return self.children(node);
        return can_move(node, stage, loops) ? move_to_stage(node, stage, loops)
                                            : keep_in_place(node, stage, loops);
      })(expr);
    };
    Ranges inside = around;
    Ranges ranges;
    for (const Range& range : ranges_of(reduction)) {
      ranges.push_back({range.var, inner(range.extent, inside)});
      inside.push_back(ranges.back());
    }
    const Expr plain = reduce(reduction->reducer, ranges, inner(reduction[0], inside));
    return !gives_index(plain->reducer) ? plain
                                        : index_of_best(plain, inner(best_of(plain), around));
  }

  StageGraph& graph_;
  ptrdiff_t first_step_ = std::ssize(graph_.steps);  // where the parts begin
  const Attachments& attached_;
  const std::set<std::string>& tensors_;  // the source's own names
  bool names_parts_ = false;  // the schedule expects the reductions to have stages of their own
  Names names_;
  std::vector<std::string> parts_;
  te::Schedule for_parts_;
};

}  // namespace

StageGraph separate_reductions(StageGraph graph) {
  std::set<std::string> tensors(graph.inlined.begin(), graph.inlined.end());
  for (const Step& step : graph.steps) {
    if (const auto* stage = std::get_if<Stage>(&step)) tensors.insert(stage->name);
  }
  Attachments attached;
  for (Step& step : std::exchange(graph.steps, {})) {
    if (auto* stage = std::get_if<Stage>(&step)) {
      Separator separator(graph, attached, tensors);
      separator.add(std::move(*stage));
      separator.check_all_parts_were_found();
      const Stage& added = std::get<Stage>(graph.steps.back());
      if (attachment_of(added) != nullptr) attached.insert(added.target->id);
    } else {
      graph.steps.push_back(std::move(step));
    }
  }
  return graph;
}

}  // namespace stridegen::lower
