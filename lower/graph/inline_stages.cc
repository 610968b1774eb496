// Decides which intermediates are stored. The heuristic weighs the cost of a producer's expression
// against how often its consumers would recompute it.
#include <algorithm>
#include <map>
#include <set>

#include "lower/graph/passes.h"
#include "lower/in_place.h"
#include "tir/arith/simplify.h"
#include "tir/limits.h"

namespace stridegen::lower {
namespace {

const te::Directive* find_directive(const Stage& stage, te::Primitive primitive) {
  const auto found = std::ranges::find(stage.directives, primitive, &te::Directive::primitive);
  return found == stage.directives.end() ? nullptr : &*found;
}

// One load of an intermediate, in one stage.
struct Use {
  bool in_reduction = false;
  bool in_contraction = false;
  bool is_guarded = false;   // by a predicate, as in padding
  bool is_repeated = false;  // some loop around it reads the same element again
};

std::vector<Use> uses_in(const Stage& reader, const Stage& producer, const Target& target) {
  const bool has_pixels = !target.is_gpu() && !reader.value->has_reduction &&
                          !reader.is_user_scheduled && !producer.value->has_reduction;
  std::vector<Use> uses;
  for (const Expr& access : loads_of(reader)) {
    if (access->buffer != producer.target) continue;
    Use use = {.is_guarded = contains_any(predicate_of(access), variables_of(reader.axes))};
    Exprs loops = variables_of(reader.axes);
    for (const Expr& reduction : find_all(reader.value, Op::reduce)) {
      if (!contains(reduction, access)) continue;
      use.in_reduction = true;
      use.in_contraction = as_contraction(reader.axes, reduction).has_value();
      for (const Range& range : ranges_of(reduction)) loops.push_back(range.var);
    }
    const Exprs indices = indices_of(access);
    // An element is read only once if each loop around the load has a subscript to itself. The
    // channels of a pixel do not count, since they share one vector or one unrolled body.
    use.is_repeated = !std::ranges::all_of(loops, [&](const Var& loop) {
      const auto runs_together = [&](const Range& axis) {
        const bool may_be_channel = has_pixels && axis.var == reader.axes.back().var;
        return axis.var == loop &&
               as_integer(axis.extent).value_or(INT32_MAX) <= (may_be_channel ? max_channels : 1);
      };
      return std::ranges::any_of(reader.axes, runs_together) ||
             std::ranges::any_of(indices, [&](const Expr& index) {
               const auto stride = stride_along(index, loop);
               return stride && !is_integer(*stride, 0) &&
                      !contains_any(substitute(index, {{loop, 0}}), loops);
             });
    });
    uses.push_back(use);
  }
  return uses;
}

// Whether no two of the loads can read the same element, because of their constant subscripts. That
// is so for the unrolled taps of a table of weights for each pixel.
bool are_disjoint(const Exprs& loads) {
  const auto differ = [](const Expr& a, const Expr& b) {
    return !std::ranges::equal(indices_of(a), indices_of(b), [](const Expr& x, const Expr& y) {
      return !as_integer(x) || !as_integer(y) || x == y;
    });
  };
  for (auto first = loads.begin(); first != loads.end(); ++first) {
    if (!std::all_of(loads.begin(), first, [&](const Expr& each) { return differ(each, *first); }))
      return false;
  }
  return true;
}

bool is_worth_inlining(const Stage& producer, const std::vector<const Stage*>& readers,
                       const Target& target) {
  std::vector<Use> uses;
  for (const Stage* reader : readers) {
    const std::vector<Use> found = uses_in(*reader, producer, target);
    uses.insert(uses.end(), found.begin(), found.end());
  }
  const bool is_read_once = uses.size() == 1 && !uses[0].is_repeated;
  if (producer.value->has_reduction) {
    // It becomes the consumer's own reduction, with the consumer's expression as its epilogue.
    // A guard would reach each of its loads, and keep them from filling a register tile.
    return is_read_once && !uses[0].in_reduction && !uses[0].is_guarded &&
           readers[0]->kind == Stage::Kind::define && !readers[0]->is_user_scheduled &&
           readers[0]->target->scope != Scope::texture;
  }
  // Costs are those of cost_of: about one for each load or arithmetic operation.
  constexpr int64_t max_inlined_cost = 300;
  const int64_t cost = cost_of(producer.value);
  const auto is_from_table = [&](const Expr& each) {
    return each == producer.value || each->buffer->scope == Scope::table;
  };
  const bool only_moves =
      producer.value.op() == Op::load && std::ranges::all_of(loads_of(producer), is_from_table);
  if (cost <= 1 || only_moves) return true;
  if (cost > max_inlined_cost || producer.value->depth > limits::nesting / 4) return false;
  if (is_read_once) return true;
  if (readers.size() == 1 && std::ranges::none_of(uses, &Use::is_repeated)) {
    constexpr int64_t max_total_cost = 2500;
    Exprs loads = loads_of(*readers[0]);
    std::erase_if(loads, [&](const Expr& each) { return each->buffer != producer.target; });
    // For the two sums of a weighted mean, computing each weight twice beats storing them all.
    const bool is_weighted_mean = uses.size() == 2 &&
                                  std::ranges::all_of(uses, &Use::in_reduction) &&
                                  producer.axes.size() > readers[0]->axes.size();
    if (cost * std::ssize(uses) <= max_total_cost && (is_weighted_mean || are_disjoint(loads)))
      return true;
  }
  // A contraction packs its operands, so the producer is evaluated only once for each packed panel.
  // A stored integer would also hide how narrow it is from the dot-product instructions.
  if (std::ranges::all_of(uses, &Use::in_contraction))
    return cost <= (is_float(producer.value.scalar()) || target.is_gpu() ? 8 : 24);
  // On a device, memory costs more than arithmetic does.
  const int64_t budget = target.is_gpu() ? 100 : 36;
  if (std::ranges::any_of(uses, &Use::is_repeated)) return cost <= 2;
  return cost * static_cast<int64_t>(uses.size()) <= budget && (cost < 20 || target.is_gpu());
}

// The reader, with each load of the producer replaced by the producer's expression.
Stage with_inlined(const Stage& reader, const Stage& producer, const Facts& facts) {
  Rewriter expand([&](const Expr& node, Rewriter& self) {
    if (!node->reads_memory) return node;
    Expr own = self.children(node);
    if (own.op() != Op::load || own->buffer != producer.target) return own;
    // Only the producer's own loads need the predicate, not those in the subscripts.
    const Var is_needed = make_var("is_needed", Scalar::boolean);
    Substitution at = pair_up(variables_of(producer.axes), indices_of(own));
    at[is_needed] = predicate_of(own);
    const Expr value = with_fresh_reductions(producer.value);
    return substitute(is_true(predicate_of(own)) ? value : guard_loads(value, is_needed), at);
  });
  Stage result = map_expressions(reader, std::ref(expand));
  result.value = simplify(result.value, facts.with(result.axes));
  return result;
}

class Inliner {
 public:
  Inliner(StageGraph graph, const Target& target) : graph_(std::move(graph)), target_(target) {
    for (size_t i = 0; i < graph_.steps.size(); ++i) index(i);
    for (const InPlaceCandidate& pair : graph_.in_place_candidates) {
      if (steps_allow_in_place(pair, graph_)) in_place_pairs_.push_back(pair);
    }
  }

  StageGraph run() {
    std::vector<bool> is_dropped(graph_.steps.size());
    for (size_t i = graph_.steps.size(); i-- > 0;) is_dropped[i] = drop_if_unread(i);
    for (size_t i = 0; i < graph_.steps.size(); ++i) is_dropped[i] = is_dropped[i] || try_inline(i);
    for (size_t i = 0; i + 1 < graph_.steps.size(); ++i) {
      if (is_dropped[i]) continue;
      size_t next = i + 1;
      while (next + 1 < graph_.steps.size() && is_dropped[next]) ++next;
      is_dropped[next] = is_dropped[next] || try_scanning_into(i, next);
    }
    std::vector<Step> kept;
    for (size_t i = 0; i < graph_.steps.size(); ++i) {
      if (!is_dropped[i]) kept.push_back(std::move(graph_.steps[i]));
    }
    graph_.steps = std::move(kept);
    return std::move(graph_);
  }

 private:
  Stage* stage_at(size_t position) { return std::get_if<Stage>(&graph_.steps[position]); }

  void index(size_t position) {
    const Stage* stage = stage_at(position);
    if (stage == nullptr) return;
    writers_[stage->target->id].insert(position);
    for (const Expr& access : loads_of(*stage)) readers_[access->buffer->id].insert(position);
  }

  void forget(size_t position) {
    for (const Expr& access : loads_of(*stage_at(position))) {
      readers_[access->buffer->id].erase(position);
    }
  }

  // Dead code elimination, for one stage.
  bool drop_if_unread(size_t position) {
    const Stage* stage = stage_at(position);
    if (stage == nullptr) return false;
    const std::set<size_t>& readers = readers_[stage->target->id];
    const bool is_unread = readers.empty() || *readers.rbegin() <= position;
    if (!is_false(stage->condition) &&
        !(stage->is_temporary && !stage->is_materialized && is_unread)) {
      return false;
    }
    forget(position);
    return true;
  }

  // Why the stage cannot be inlined, or null if it can.
  const char* obstacle(size_t position) {
    const Stage& stage = *stage_at(position);
    if (!stage.is_temporary) return "it is an output";
    if (stage.kind != Stage::Kind::define || writers_[stage.target->id].size() > 1) {
      return "it is a scan, or is updated";
    }
    if (stage.is_materialized || !is_true(stage.predicate)) {
      return "a layout, a view or an extern needs it in memory";
    }
    const std::set<size_t>& readers = readers_[stage.target->id];
    const Exprs loads = loads_of(stage);
    for (size_t later = position + 1; !readers.empty() && later <= *readers.rbegin(); ++later) {
      for (const Expr& access : loads) {
        if (writes(graph_.steps[later], access->buffer))
          return "what it reads is overwritten first";
      }
    }
    return nullptr;
  }

  bool try_inline(size_t position) {
    Stage* stage = stage_at(position);
    if (stage == nullptr) return false;
    const te::Directive* forced = find_directive(*stage, te::Primitive::inline_stage);
    if (forced != nullptr && stage->directives.size() > 1) {
      fail(forced->span, "{} is inlined, so it has no loops to schedule", stage->name);
    }
    if (forced == nullptr && (stage->is_user_scheduled || is_attachment_point(*stage)))
      return false;
    if (const char* reason = obstacle(position)) {
      if (forced != nullptr) fail(forced->span, "{} cannot be inlined: {}", stage->name, reason);
      return false;
    }
    const std::set<size_t> positions = readers_[stage->target->id];
    std::vector<const Stage*> readers;
    for (const size_t reader : positions) readers.push_back(stage_at(reader));
    if (forced == nullptr &&
        (!is_worth_inlining(*stage, readers, target_) || saves_input_for_in_place(*stage)))
      return false;
    for (const size_t reader : positions) {
      *stage_at(reader) = with_inlined(*stage_at(reader), *stage, graph_.facts);
      constexpr int64_t max_cost = 100'000;
      if (forced != nullptr && cost_of(stage_at(reader)->value) > max_cost) {
        fail(forced->span, "inlining {} makes more than {} operations", stage->name, max_cost);
      }
      // A schedule for the reader would keep a callee's reduction stored, without these loops.
      if (stage->value->has_reduction && !stage->is_nameable) stage_at(reader)->is_nameable = false;
      index(reader);
    }
    forget(position);
    graph_.notes.push_back(stage->target->name + " is not stored: its readers compute it");
    if (stage->is_nameable) graph_.inlined.push_back(stage->name);
    return true;
  }

  // A tensor such as `let First[i < m] = X[i, 0]` is cheap to store, and storing it lets the output
  // overwrite X. Inlined, it would read X after part of it had been replaced.
  [[nodiscard]] bool saves_input_for_in_place(const Stage& stage) const {
    return std::ranges::any_of(in_place_pairs_, [&](const InPlaceCandidate& pair) {
      return stage.axes.size() < pair.output->rank() && reads(Step(stage), pair.input);
    });
  }

  // Copy elision: a scan that is only copied to another tensor is computed directly in that tensor.
  bool try_scanning_into(size_t position, size_t next) {
    Stage* scan = stage_at(position);
    const Stage* copy = stage_at(next);
    if (scan == nullptr || copy == nullptr || !scan->reads_itself() || !scan->is_temporary ||
        scan->is_materialized || copy->kind != Stage::Kind::define || !copy->directives.empty() ||
        !scan->directives.empty() || copy->value != load(scan->target, copy->indices) ||
        !is_true(copy->predicate && copy->condition) || copy->target->scope != Scope::global ||
        extents_of(scan->axes) != extents_of(copy->axes) ||
        reads(graph_.steps[position], copy->target) ||
        *readers_[scan->target->id].rbegin() != next || writers_[scan->target->id].size() != 1) {
      return false;
    }
    graph_.notes.push_back(scan->name + " is not stored: it is computed in " + copy->name);
    scan->value = redirect_loads(scan->value, scan->target, copy->target);
    scan->target = copy->target;
    scan->is_temporary = copy->is_temporary;
    scan->is_materialized = copy->is_materialized;
    scan->is_nameable = false;  // a schedule would keep it stored
    return true;
  }

  // Whether a compute_at or a pack names the stage, which must then still exist.
  bool is_attachment_point(const Stage& stage) {
    return std::ranges::any_of(graph_.steps, [&](const Step& step) {
      const auto* other = std::get_if<Stage>(&step);
      if (other == nullptr || other->directives.empty()) return false;
      return std::ranges::any_of(other->directives, [&](const te::Directive& each) {
        const bool is_packed =
            each.primitive == te::Primitive::pack || each.primitive == te::Primitive::densify;
        return (is_packed || te::attaches(each.primitive)) && each.names[0] == stage.name;
      });
    });
  }

  StageGraph graph_;
  const Target& target_;
  std::vector<InPlaceCandidate> in_place_pairs_;  // those that the source allows
  std::map<uint64_t, std::set<size_t>> readers_;  // by buffer id
  std::map<uint64_t, std::set<size_t>> writers_;
};

}  // namespace

StageGraph inline_stages(StageGraph graph, const Target& target) {
  return Inliner(std::move(graph), target).run();
}

}  // namespace stridegen::lower
