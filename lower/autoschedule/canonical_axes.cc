// Axis sorting and coalescing, as in NumPy's iterator, so that one loop nest serves every view. The
// entry point sorts the axes by the output's stride and merges those that are contiguous in every
// operand. The inner loop is then as long and as dense as the call allows.
//
//   [i < m, j < n] Y[i, j] = X[i, j]     where both are column-major in this call
//   ->  [i < 1, j < m * n] Y'[i, j] = X'[i, j]     with the inner strides of X' and Y' equal to 1
#include <algorithm>

#include "lower/autoschedule/rules.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

struct Axis {
  Expr extent;
  Exprs strides;  // of each operand; the output's is last
};

// Permutes and merges axes symbolically. Each step is a `select`, which folds where the strides are
// known when compiling, and otherwise becomes a Let in the entry point.
class AxisSorter {
 public:
  AxisSorter(std::vector<Axis> axes, Facts facts)
      : offsets(axes[0].strides.size(), 0), axes_(std::move(axes)), facts_(std::move(facts)) {}

  // A sorting network that puts the output's smallest stride innermost.
  void sort_by_output() {
    for (size_t sorted = 1; sorted < axes_.size(); ++sorted) {
      for (size_t axis = sorted; axis > 0; --axis) {
        swap_if(lt(abs(axes_[axis - 1].strides.back()), abs(axes_[axis].strides.back())), axis - 1,
                axis);
      }
    }
  }

  // Merges into `inner` each outer axis that continues it in memory, leaving that axis with
  // extent 1. With `at_run_time` false, only what is contiguous in every call is merged.
  void merge_into(size_t inner, bool at_run_time) {
    for (size_t outer = inner; outer-- > 0;) {
      Axis& from = axes_[outer];
      Axis& into = axes_[inner];
      Expr follows = make_bool(true);
      for (size_t i = 0; i < into.strides.size(); ++i) {
        follows = follows && eq(from.strides[i], into.strides[i] * into.extent);
      }
      follows = simplify(follows, facts_);
      const Expr is_unit = at_run_time && !is_true(follows) ? eq(into.extent, 1)
                                                            : make_bool(is_integer(into.extent, 1));
      if (!at_run_time && !is_true(follows || is_unit)) continue;
      const Expr merges = named("merges", follows || is_unit);
      for (size_t i = 0; i < into.strides.size(); ++i) {
        into.strides[i] = named("stride", select(is_unit, from.strides[i], into.strides[i]));
      }
      into.extent = named("extent", select(merges, from.extent * into.extent, into.extent));
      from.extent = named("extent", select(merges, 1, from.extent));
    }
  }

  // Chooses the second innermost axis: one along which an input has unit stride, so that a
  // transposing variant can use it, or else any whose extent is not 1.
  void choose_second_axis(bool at_run_time) {
    const size_t second = axes_.size() - 2;
    for (size_t axis = second; axis-- > 0;) {
      Expr is_better = eq(axes_[second].extent, 1);
      for (size_t i = 0; i + 1 < axes_[axis].strides.size(); ++i) {
        is_better = is_better || (eq(abs(axes_[axis].strides[i]), 1) && ne(axes_[axis].extent, 1));
      }
      const bool has_unit_stride = std::ranges::any_of(
          axes_[axis].strides, [](const Expr& e) { return is_integer(abs(e), 1); });
      swap_if(at_run_time ? is_better
                          : make_bool(has_unit_stride && !is_integer(axes_[axis].extent, 1)),
              axis, second);
    }
  }

  // Reverses the second innermost axis if the inputs run backwards along it, element by element.
  // A rotation by a quarter turn is then a transpose. This step comes last, and sets `offsets`.
  void reverse_second_axis() {
    Axis& axis = axes_[axes_.size() - 2];
    Expr runs_backwards = make_bool(false);
    Expr runs_forwards = make_bool(false);
    for (size_t i = 0; i + 1 < axis.strides.size(); ++i) {
      runs_backwards = runs_backwards || eq(axis.strides[i], -1);
      runs_forwards = runs_forwards || eq(axis.strides[i], 1);
    }
    const Expr reverses = named("reverses", runs_backwards && !runs_forwards);
    for (size_t i = 0; i < axis.strides.size(); ++i) {
      Expr& stride = axis.strides[i];
      offsets[i] = named("offset", select(reverses, (axis.extent - 1) * stride, 0));
      stride = named("stride", select(reverses, -stride, stride));
    }
  }

  [[nodiscard]] std::vector<Axis> longer_axes() const {
    std::vector<Axis> longer = axes_;
    std::erase_if(longer, [](const Axis& axis) { return is_integer(axis.extent, 1); });
    return longer;
  }

  Stmts lets;
  Exprs offsets;  // how far each operand's first element has moved

 private:
  Expr named(const char* name, const Expr& given) {
    Expr value = simplify(given, facts_);
    if (value.op() != Op::select && value.op() != Op::logical_or) return value;
    Var var = make_var(name, value.type());
    lets.emplace_back(Let{var, value});
    return var;
  }

  void swap_if(const Expr& condition, size_t a, size_t b) {
    const auto swap = [&](const char* name, Expr& first, Expr& second) {
      const Expr old = std::exchange(first, named(name, select(condition, second, first)));
      second = named(name, select(condition, old, second));
    };
    swap("extent", axes_[a].extent, axes_[b].extent);
    for (size_t i = 0; i < axes_[a].strides.size(); ++i) {
      swap("stride", axes_[a].strides[i], axes_[b].strides[i]);
    }
  }

  std::vector<Axis> axes_;
  Facts facts_;
};

// Each axis's stride in each operand. Nothing unless the axes appear only in subscripts, and there
// linearly.
std::optional<std::vector<Axis>> linear_axes(const Stage& stage, const Exprs& operands,
                                             const Facts& facts) {
  const Exprs variables = variables_of(stage.axes);
  Substitution hidden;
  for (const Expr& operand : operands) {
    const Scope scope = operand->buffer->scope;
    if (scope == Scope::texture || scope == Scope::paged || !is_true(predicate_of(operand))) {
      return std::nullopt;
    }
    hidden[operand] = make_var("operand", operand.type());
  }
  if (contains_any(substitute(stage.value, hidden), variables) || !is_true(stage.predicate) ||
      stage.value->has_reduction) {
    return std::nullopt;
  }
  std::vector<Axis> axes;
  for (const Range& range : stage.axes) {
    Axis& axis = axes.emplace_back(Axis{range.extent});
    for (const Expr& operand : operands) {
      const auto stride = stride_of(operand, range.var, facts);
      if (!stride || contains_any(*stride, variables) || (*stride)->reads_memory)
        return std::nullopt;
      axis.strides.push_back(*stride);
    }
  }
  return axes;
}

}  // namespace

std::optional<Canonical> canonicalize_axes(const Stage& stage, const RuleContext& context) {
  constexpr size_t max_operands = 12;
  const Facts facts = context.graph.facts.with(all_positive(extents_of(stage.axes)));
  Exprs operands = loads_of(stage);
  std::erase_if(operands,
                [&](const Expr& each) { return !contains_any(each, variables_of(stage.axes)); });
  operands.push_back(load(stage.target, stage.indices));
  const bool has_data_subscripts = std::ranges::any_of(operands, [](const Expr& each) {
    return address_of(each->buffer, indices_of(each))->reads_memory;
  });
  if (stage.axes.empty() || operands.size() > max_operands || has_data_subscripts)
    return std::nullopt;
  const auto given = linear_axes(stage, operands, facts.with(stage.axes));
  if (!given) return std::nullopt;

  const auto is_free = [&](const Expr& stride) {
    return contains_any(stride, context.graph.free_strides);
  };
  const bool at_run_time = std::ranges::any_of(
      *given, [&](const Axis& axis) { return std::ranges::any_of(axis.strides, is_free); });
  AxisSorter sorter(*given, facts);
  if (is_free(given->back().strides.back())) sorter.sort_by_output();
  sorter.merge_into(given->size() - 1, at_run_time);
  if (given->size() > 2) {
    sorter.choose_second_axis(at_run_time);
    sorter.merge_into(given->size() - 2, at_run_time);
  }
  if (given->size() > 1) sorter.reverse_second_axis();
  const std::vector<Axis> axes = sorter.longer_axes();
  if (axes.empty()) return std::nullopt;

  Canonical result = {stage, block(sorter.lets), make_bool(true), make_bool(false)};
  result.has_output_address =
      !stage.is_temporary && stage.target->aliases.empty() &&
      std::ranges::none_of(context.graph.temporaries, [&](const Buffer& each) {
        return each->handle == stage.target->handle;
      });
  result.stage.axes.clear();
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    const Var& old = stage.axes[stage.axes.size() - axes.size() + axis].var;
    result.stage.axes.push_back({make_var(old->name), axes[axis].extent});
  }
  result.stage.indices = variables_of(result.stage.axes);
  const Exprs origin(stage.axes.size(), 0);
  Substitution replaced;
  for (size_t i = 0; i < operands.size(); ++i) {
    BufferInfo info = *operands[i]->buffer;
    const Expr address = address_of(operands[i]->buffer, indices_of(operands[i]));
    info.elem_offset = simplify(
        substitute(address, pair_up(variables_of(stage.axes), origin)) + sorter.offsets[i], facts);
    if (info.elem_offset != operands[i]->buffer->elem_offset)
      info.align_bytes = bytes(info.element);
    info.shape = extents_of(result.stage.axes);
    info.separators.clear();
    info.strides.clear();
    for (const Axis& axis : axes) info.strides.push_back(axis.strides[i]);

    const Expr& inner = info.strides.back();
    const Expr& declared = given->back().strides[i];
    if (as_integer(declared) || is_free(declared)) {
      result.is_dense = result.is_dense && eq(inner, as_integer(declared) ? declared : Expr(1));
    }
    if (i + 1 == operands.size()) {
      result.stage.target = make_buffer(info);
      break;
    }
    if (axes.size() > 1 && (at_run_time || is_integer(info.strides[axes.size() - 2], 1))) {
      constexpr int longest_shuffled_step = 4;
      const Expr needs_gather = at_run_time || as_integer(inner)
                                    ? lt(longest_shuffled_step, abs(inner))
                                    : make_bool(true);
      // An input with the output's own strides may be the output, so it must not count. Those
      // need a gather only if they are declared, since free ones have been sorted.
      const Expr& stored = axes.back().strides.back();
      const Expr differs = is_free(given->back().strides.back()) || is_integer(stored, 1)
                               ? make_bool(true)
                               : ne(inner, stored);
      result.is_transposed =
          result.is_transposed || (eq(info.strides[axes.size() - 2], 1) && needs_gather && differs);
    }
    const Buffer input = make_buffer(info);
    if (is_free(declared) && inner.op() == Op::variable) result.free_inputs.push_back(input);
    replaced[operands[i]] = load(input, result.stage.indices);
  }
  result.stage.value = substitute(stage.value, replaced);
  return result;
}

}  // namespace stridegen::lower
