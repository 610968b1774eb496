#include "lower/stage.h"

#include <algorithm>

#include "tir/arith/interval.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {

Ranges fresh_ranges(const Ranges& ranges) {
  Ranges fresh;
  Substitution renamed;
  for (const Range& range : ranges) {
    fresh.push_back({make_var(range.var->name), substitute(range.extent, renamed)});
    renamed.emplace(range.var, fresh.back().var);
  }
  return fresh;
}

Stmt wrap_in_loops(const Ranges& ranges, Stmt body, LoopKind kind) {
  for (size_t i = ranges.size(); i-- > 0;) body = loop(ranges[i].var, ranges[i].extent, kind, body);
  return body;
}

Expr with_fresh_reductions(const Expr& expr) {
  return Rewriter([](const Expr& node, Rewriter& self) {
    if (!node->has_reduction) return node;
    if (node.op() != Op::reduce) return self.children(node);
    Ranges ranges = fresh_ranges(ranges_of(node));
    const auto renamed = pair_up(variables_of(ranges_of(node)), variables_of(ranges));
    for (Range& range : ranges) range.extent = self(range.extent);
    return reduce(node->reducer, ranges, self(substitute(node[0], renamed)));
  })(expr);
}

Stage make_temporary_stage(const std::string& name, const Ranges& axes, const Expr& value,
                           Span span) {
  const Buffer target = make_buffer({.name = name,
                                     .element = value.scalar(),
                                     .shape = extents_of(axes),
                                     .align_bytes = cache_line});
  const Ranges own = fresh_ranges(axes);
  return {.name = name,
          .target = target,
          .axes = own,
          .indices = variables_of(own),
          .value = with_fresh_reductions(
              substitute(value, pair_up(variables_of(axes), variables_of(own)))),
          .is_temporary = true,
          .span = span};
}

Exprs expressions_of(const Stage& stage) {
  Exprs all = stage.indices;
  all.insert(all.end(), {stage.value, stage.predicate});
  return all;
}

Stage map_expressions(Stage stage, const ExprFunction& change) {
  stage.indices = map_each(stage.indices, change);
  stage.value = change(stage.value);
  stage.predicate = change(stage.predicate);
  for (Pack& pack : stage.schedule.packs) pack.operands = map_each(pack.operands, change);
  for (Prefetch& each : stage.schedule.prefetches) each.element = change(each.element);
  return stage;
}

Stage with_substitution(Stage stage, const Substitution& replacements) {
  return map_expressions(std::move(stage),
                         [&](const Expr& expr) { return substitute(expr, replacements); });
}

Expr redirect_loads(const Expr& expr, const Buffer& from, const Buffer& to,
                    const std::function<Exprs(const Exprs&)>& moved) {
  return rewrite_up(expr, [&](const Expr& node) {
    const bool is_own = node.op() == Op::load && node->buffer == from;
    return is_own ? load(to, moved(indices_of(node)), predicate_of(node)) : node;
  });
}

Buffer reshape_temporary(StageGraph& graph, const Buffer& old, const Exprs& shape,
                         const std::function<Exprs(const Exprs&)>& moved) {
  Buffer fresh = make_buffer({.name = old->name,
                              .element = old->element,
                              .shape = shape,
                              .align_bytes = old->align_bytes});
  for (Step& step : graph.steps) {
    auto* stage = std::get_if<Stage>(&step);
    if (stage == nullptr) continue;
    *stage = map_expressions(
        *stage, [&](const Expr& expr) { return redirect_loads(expr, old, fresh, moved); });
  }
  std::ranges::replace(graph.temporaries, old, fresh);
  return fresh;
}

Buffer renew_first_target(std::vector<Stage>& stages) {
  const Buffer given = stages[0].target;
  BufferInfo info = *given;
  info.handle = {};
  Buffer renewed = stages[0].target = make_buffer(info);
  for (Stage& stage : stages) stage.value = redirect_loads(stage.value, given, renewed);
  return renewed;
}

Exprs loads_of(const Stage& stage) {
  Exprs loads;
  for (const Expr& expr : expressions_of(stage)) {
    for (const Expr& each : find_all(expr, Op::load)) {
      if (!is_among(each, loads)) loads.push_back(each);
    }
  }
  return loads;
}

bool reads(const Step& step, const Buffer& buffer) {
  if (const auto* stmt = std::get_if<Stmt>(&step)) {
    const std::vector<Var> used = free_variables(*stmt);
    return is_among(buffer->handle, used) ||
           std::ranges::any_of(accesses_of(*stmt), [&](const Access& access) {
             return may_share_memory(access.buffer, buffer);
           });
  }
  return std::ranges::any_of(loads_of(std::get<Stage>(step)), [&](const Expr& each) {
    return may_share_memory(each->buffer, buffer);
  });
}

bool writes(const Step& step, const Buffer& buffer) {
  if (const auto* stage = std::get_if<Stage>(&step)) return may_share_memory(stage->target, buffer);
  return std::get<Stmt>(step).as<CallExtern>() != nullptr && reads(step, buffer);
}

Exprs outer_reductions(const Expr& expr) {
  Exprs found;
  walk(expr, [&](const Expr& node) {
    if (node.op() == Op::reduce) found.push_back(node);
    return node.op() != Op::reduce && node->has_reduction;
  });
  return found;
}

Expr main_reduction(const Stage& stage) {
  const Exprs found = outer_reductions(stage.value);
  return stage.kind == Stage::Kind::define && found.size() == 1 ? found[0] : Expr();
}

static std::vector<std::string> loop_names(const Expr& reduction, const Stage& stage) {
  std::vector<std::string> loops;
  for (const Range& range : ranges_of(reduction)) {
    const std::string& name = range.var->name;
    const bool hides_an_axis =
        std::ranges::any_of(stage.axes, [&](const Range& axis) { return axis.var->name == name; });
    loops.push_back(hides_an_axis ? name + "_2" : name);
  }
  return loops;
}

bool is_scheduled(const Expr& reduction, const Stage& stage) {
  using enum te::Primitive;
  const std::vector<std::string> loops = loop_names(reduction, stage);
  return std::ranges::any_of(stage.directives, [&](const te::Directive& each) {
    if (each.stage != stage.name || te::attaches(each.primitive)) return false;
    return each.primitive == factor || each.primitive == pack || each.primitive == densify ||
           std::ranges::find_first_of(each.names, loops) != each.names.end();
  });
}

const te::Directive* attachment_of(const Stage& stage) {
  for (size_t i = stage.directives.size(); i-- > 0;) {
    if (te::attaches(stage.directives[i].primitive)) return &stage.directives[i];
    if (stage.directives[i].primitive == te::Primitive::compute_root) break;
  }
  return nullptr;
}

bool is_computed_at(const Stage& producer, const Expr& reduction, const Stage& consumer) {
  const te::Directive* at = attachment_of(producer);
  return at != nullptr && at->names[0] == consumer.name &&
         std::ranges::count(loop_names(reduction, consumer), at->names[1]) != 0;
}

std::set<std::string> attached_stages(const StageGraph& graph) {
  std::set<std::string> names;
  for (const Step& step : graph.steps) {
    const auto* stage = std::get_if<Stage>(&step);
    if (const te::Directive* at = stage != nullptr ? attachment_of(*stage) : nullptr)
      names.insert({stage->name, at->names[0]});
  }
  return names;
}

bool is_rectangular(const Ranges& ranges, const std::vector<Var>& variables) {
  return std::ranges::none_of(ranges, [&](const Range& range) {
    return range.extent->reads_memory || range.extent->has_reduction ||
           contains_any(range.extent, variables) ||
           contains_any(range.extent, variables_of(ranges));
  });
}

std::optional<Contraction> as_contraction(const Ranges& axes, const Expr& reduction) {
  if (!reduction.defined() || reduction->reducer != Reducer::sum || reduction[0].op() != Op::mul ||
      reduction[0]->has_reduction || axes.empty() ||
      !is_rectangular(ranges_of(reduction), variables_of(axes))) {
    return std::nullopt;
  }
  const Expr& term = reduction[0];
  Contraction found = {.right_is_first = contains(term[0], axes.back().var)};
  const Expr& left = term[found.right_is_first ? 1 : 0];
  const Expr& right = term[found.right_is_first ? 0 : 1];
  if (contains(left, axes.back().var) || !contains(right, axes.back().var)) return std::nullopt;
  for (size_t axis = 0; axis + 1 < axes.size(); ++axis) {
    const Var& var = axes[axis].var;
    (contains(left, var) && !contains(right, var) ? found.rows : found.others)
        .push_back(axes[axis]);
  }
  if (found.rows.empty() || !left->reads_memory || !right->reads_memory) return std::nullopt;
  return found;
}

namespace {

// Whether the load changes along the axis other than by its quotient, as for the groups of a
// convolution's channels.
bool depends_within_groups(const Expr& access, const Var& axis) {
  Substitution groups;
  for (const Expr& quotient : find_all(access, Op::div)) {
    if (quotient[0] == axis) groups[quotient] = 0;
  }
  return contains(substitute(access, groups), axis);
}

}  // namespace

bool has_operand_reuse(const Ranges& axes, const Expr& reduction) {
  if (!reduction.defined() || reduction[0]->has_reduction ||
      !is_rectangular(ranges_of(reduction), variables_of(axes)))
    return false;
  Exprs loads = find_all(reduction[0], Op::load);
  std::erase_if(loads, [&](const Expr& each) {
    return !contains_any(each, variables_of(ranges_of(reduction)));
  });
  const auto has_own_axis = [&](const Expr& first, const Expr& second) {
    return std::ranges::any_of(axes, [&](const Range& axis) {
      return contains(first, axis.var) &&
             std::ranges::none_of(loads,
                                  [&](const Expr& each) {
                                    return each->buffer == second->buffer && each != first &&
                                           depends_within_groups(each, axis.var);
                                  }) &&
             !depends_within_groups(second, axis.var);
    });
  };
  constexpr size_t max_loads = 16;
  for (size_t i = 0; i < loads.size() && loads.size() <= max_loads; ++i) {
    for (size_t j = 0; j < i; ++j) {
      if (has_own_axis(loads[i], loads[j]) && has_own_axis(loads[j], loads[i])) return true;
    }
  }
  return false;
}

bool is_window(const Range& range, const Stage& stage) {
  const auto slides = [&](const Expr& index) {
    return contains(index, range.var) && contains_any(index, variables_of(stage.axes));
  };
  return std::ranges::any_of(loads_of(stage), [&](const Expr& each) {
    return std::ranges::any_of(indices_of(each), slides);
  });
}

Exprs symbolic_taps(const Stage& stage) {
  const Expr reduction = main_reduction(stage);
  if (!has_operand_reuse(stage.axes, reduction)) return {};
  Exprs taps;
  bool has_channels = false;
  for (const Range& range : ranges_of(reduction)) {
    if (!is_window(range, stage)) {
      has_channels = true;
    } else if (range.extent.op() == Op::variable) {
      taps.push_back(range.extent);
    }
  }
  return has_channels ? taps : Exprs();
}

GuardedTerm split_guard(const Expr& reduction) {
  GuardedTerm parts = {.term = reduction[0]};
  if (gives_index(reduction->reducer)) return parts;
  const auto is_identity = [&](const Expr& value) {
    const bool is_zero = value.op() == Op::constant && value->real == 0 && value->integer == 0;
    return reduction->reducer == Reducer::sum
               ? is_zero
               : value == identity(reduction->reducer, reduction.scalar());
  };
  while (parts.term.op() == Op::select) {
    const Expr choice = parts.term;
    if (choice[0]->reads_memory || choice[0]->has_reduction ||
        !(is_identity(choice[1]) || is_identity(choice[2])))
      break;
    const bool is_first = is_identity(choice[2]);
    parts = {parts.guard && (is_first ? choice[0] : !choice[0]), choice[is_first ? 1 : 2]};
  }
  return parts;
}

Expr innermost_value(const Stage& stage) {
  const Expr reduction = main_reduction(stage);
  return reduction.defined() ? split_guard(reduction).term : stage.value;
}

Expr accumulated(Reducer reducer, const Expr& accumulator, const Expr& term) {
  if (reducer == Reducer::sum && term.op() == Op::mul && is_float(term.scalar())) {
    return apply(Op::mul_add, {term[0], term[1], accumulator});
  }
  return combine(reducer, accumulator, term);
}

Expr colliding_points(const Stage& update) {
  Expr count = 1;
  for (const Range& axis : update.axes) {
    if (is_among(axis.var, update.ordered)) count = count * axis.extent;
  }
  return count;
}

Expr work_of(const Stage& stage) {
  Expr work = product(extents_of(stage.axes)) * (cost_of(stage.value) + 1);
  constexpr int64_t moves_of_each_key = 16;
  if (stage.sorts()) return work * moves_of_each_key;
  const Expr reduction = main_reduction(stage);
  if (!reduction.defined()) return work;
  const Intervals loops = intervals_of(ranges_of(reduction), intervals_of(stage.axes));
  for (const Range& range : ranges_of(reduction)) {
    const Expr last = loops.at(range.var).high;
    constexpr int assumed_extent = 16;
    work = work * (last.defined() ? last + 1 : Expr(assumed_extent));
  }
  return work;
}

int64_t cost_of(const Expr& expr) {
  int64_t cost = 0;
  walk(expr, [&](const Expr& node) {
    const Op op = node.op();
    if (has_class(op, OpClass::leaf)) return false;
    if (node.scalar() == Scalar::index) return node->reads_memory;
    cost += info_of(op).cost;
    return true;
  });
  return cost;
}

Expr address_of(const Buffer& buffer, const Exprs& indices) {
  Expr address = buffer->elem_offset;
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    address = address + indices[axis] * buffer->strides[axis];
  }
  return address;
}

Expr handle_in_elements(const Buffer& buffer) {
  return convert(Op::address, Scalar::index, buffer->handle) / bytes(buffer->element);
}

Expr first_element(const Buffer& buffer) {
  return handle_in_elements(buffer) + buffer->elem_offset;
}

std::optional<Expr> stride_of(const Expr& access, const Var& var, const Facts& facts,
                              int64_t block) {
  const Expr address = simplify(address_of(access->buffer, indices_of(access)), facts);
  if (auto stride = stride_along(address, var); stride || block == 1) return stride;
  const Var outer = make_var("outer");
  const Var inner = make_var("inner");
  const Expr blocked = substitute(address, {{var, outer * block + inner}});
  return stride_along(simplify(blocked, facts.with_range(inner, 0, block)), inner);
}

bool is_known_before(const Expr& value, const Exprs& loops) {
  return !value->reads_memory && !contains_any(value, loops);
}

Ranges all_ranges(const Stage& stage) {
  Ranges ranges = stage.axes;
  if (const Expr reduction = main_reduction(stage); reduction.defined()) {
    for (const Range& range : ranges_of(reduction)) ranges.push_back(range);
  }
  return ranges;
}

Exprs loops_of(const Stage& stage) { return variables_of(all_ranges(stage)); }

Exprs accesses_of(const Stage& stage) {
  Exprs accesses = loads_of(stage);
  const Expr store = load(stage.target, stage.indices);
  if (!is_among(store, accesses)) accesses.push_back(store);
  return accesses;
}

Expr element_ahead(const Stage& stage, const Buffer& tensor, int64_t rows) {
  const Exprs indices = loops_of(stage);
  if (indices.size() < 2 || tensor->scope != Scope::global) return {};
  const Var& row = indices[indices.size() - 2];
  Exprs nested;
  for (const Expr& reduction : find_all(stage.value, Op::reduce)) {
    for (const Range& range : ranges_of(reduction)) {
      if (!is_among(range.var, indices)) nested.push_back(range.var);
    }
  }
  const Exprs accesses = accesses_of(stage);
  const auto own = std::ranges::find_if(accesses, [&](const Expr& each) {
    return each->buffer == tensor && !contains_any(each, nested);
  });
  const Exprs at = own != accesses.end() ? indices_of(*own) : indices;
  if (at.size() != tensor->rank() || address_of(tensor, at)->reads_memory) return {};
  return load(tensor, substitute(at, {{row, row + rows}}));
}

}  // namespace stridegen::lower
