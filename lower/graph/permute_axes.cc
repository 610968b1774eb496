#include "lower/graph/permute_axes.h"

#include <algorithm>
#include <map>
#include <numeric>

namespace stridegen::lower {
namespace {

// For each axis in the new order, its position in the old one.
using Order = std::vector<size_t>;

template <class Item>
std::vector<Item> permuted(const std::vector<Item>& items, const Order& order) {
  std::vector<Item> result;
  for (const size_t axis : order) result.push_back(items[axis]);
  return result;
}

// The stages, if all the steps are stages that may be rearranged. Otherwise none.
std::vector<Stage> free_stages(const StageGraph& graph) {
  const auto is_plain = [](const Buffer& temporary) {
    return temporary->scope == Scope::global && temporary->separators.empty();
  };
  if (!std::ranges::all_of(graph.temporaries, is_plain)) return {};
  std::vector<Stage> stages;
  for (const Step& step : graph.steps) {
    const auto* stage = std::get_if<Stage>(&step);
    if (stage == nullptr || !stage->directives.empty() || stage->is_materialized ||
        stage->kind == Stage::Kind::recurrence || !is_rectangular(stage->axes, {}))
      return {};
    stages.push_back(*stage);
  }
  return stages;
}

// The `strided` tensors of the highest rank, other than small filters.
std::vector<Buffer> tensors_to_permute(const std::vector<Stage>& stages, const StageGraph& graph) {
  constexpr int max_filter_side = 11;
  const auto is_short = [](const Expr& extent) {
    return as_integer(extent).value_or(INT32_MAX) <= max_filter_side;
  };
  const auto is_free = [&](const Expr& stride) { return is_among(stride, graph.free_strides); };
  std::vector<Buffer> found;
  for (const Stage& stage : stages) {
    for (const Expr& access : accesses_of(stage)) {
      const Buffer& buffer = access->buffer;
      if (buffer->rank() < 2 || !std::ranges::all_of(buffer->strides, is_free) ||
          std::all_of(buffer->shape.end() - 2, buffer->shape.end(), is_short))
        continue;
      if (!found.empty() && found[0]->rank() < buffer->rank()) found.clear();
      if ((found.empty() || found[0]->rank() == buffer->rank()) &&
          std::ranges::count(found, buffer) == 0)
        found.push_back(buffer);
    }
  }
  return found;
}

// For each axis of those tensors, whether some load has more than a plain index there.
std::vector<bool> windowed_axes(const std::vector<Stage>& stages,
                                const std::vector<Buffer>& tensors) {
  std::vector<bool> has_window(tensors[0]->rank());
  for (const Stage& stage : stages) {
    for (const Expr& access : loads_of(stage)) {
      const bool counts = std::ranges::count(tensors, access->buffer) != 0 ||
                          (access->buffer->rank() == has_window.size() &&
                           std::ranges::count(stages, access->buffer, &Stage::target) != 0);
      for (size_t axis = 0; counts && axis < has_window.size(); ++axis) {
        if (access[axis].op() != Op::variable && !as_integer(access[axis])) has_window[axis] = true;
      }
    }
  }
  return has_window;
}

// A lone contraction packs its operands. A lone reduction without a window, and any chain of
// pointwise stages, choose their vector axis in each call.
bool depends_on_order(const std::vector<Stage>& stages, bool has_windows) {
  const auto contractions = static_cast<size_t>(std::ranges::count_if(stages, is_contraction));
  if (contractions == stages.size()) return false;
  size_t passes = 0;
  for (const Stage& stage : stages) {
    if (stage.kind == Stage::Kind::scan) return has_windows || contractions == 0;
    passes += find_all(stage.value, Op::reduce).size();
  }
  return has_windows || (contractions == 0 && passes > 0 && passes + stages.size() > 2);
}

// Where the windows are, or a short last axis, tells which axis holds the channels, if any does.
Order likely_order(const Buffer& tensor, const std::vector<bool>& has_window) {
  const size_t rank = has_window.size();
  Order order(rank);
  std::iota(order.begin(), order.end(), 0);
  const auto channel = order.begin() + (rank > 3 ? 1 : 0);
  const bool is_spatial = has_window[*channel] && has_window[*channel + 1];
  if (rank == 2 || (is_spatial && has_window.back())) {
    std::ranges::reverse(order);  // column-major
  } else if (is_spatial || has_channels(tensor->shape.back())) {
    std::rotate(channel, order.end() - 1, order.end());  // planes, viewed as pixels
  } else {
    std::rotate(channel, channel + 1, order.end());  // channels-last, viewed as planes
  }
  return order;
}

class Permuter {
 public:
  Permuter(std::vector<Stage> stages, const StageGraph& graph)
      : stages_(std::move(stages)), graph_(graph) {}

  std::optional<PermutedGraph> run(const std::vector<Buffer>& tensors, const Order& order) {
    for (const Buffer& tensor : tensors) {
      Depths& depths = depths_of_axes_[tensor->id] = Depths(order.size());
      for (size_t depth = 0; depth < order.size(); ++depth) depths[order[depth]] = depth;
    }
    // Forward from the inputs, backward from the outputs, and forward again to the stages that
    // only a temporary links with either.
    for (Stage& stage : stages_) propagate(stage);
    for (size_t i = stages_.size(); i-- > 0;) propagate(stages_[i]);
    for (Stage& stage : stages_) propagate(stage);

    PermutedGraph version = {graph_, ne(tensors[0]->strides.back(), 1)};
    StageGraph& graph = version.graph;
    for (const Stage& stage : stages_) {
      for (const Expr& access : accesses_of(stage)) add_buffer(access->buffer);
    }
    Expr has_unit_strides = make_bool(true);
    for (const Expr& stride : unit_strides_) has_unit_strides = has_unit_strides && eq(stride, 1);
    version.condition = has_unit_strides && version.condition;
    graph.facts = graph.facts.with(has_unit_strides);
    if (graph_.facts.with(version.condition).is_contradictory()) return std::nullopt;
    std::erase_if(graph.free_strides,
                  [&](const Var& stride) { return is_among(stride, unit_strides_); });
    graph.in_place_candidates.clear();
    graph.steps.clear();
    for (const Stage& stage : stages_) graph.steps.emplace_back(rewritten(stage));
    for (Buffer& temporary : graph.temporaries) temporary = add_buffer(temporary).buffer;
    return version;
  }

 private:
  // An axis's depth is its position in the new order, with 0 outermost. Not all are known.
  using Depths = std::vector<std::optional<size_t>>;

  struct Replacement {
    Buffer buffer;
    Order order;
  };

  // Sorts the axes of known depth, and leaves the others where they are.
  static Order order_of(const Depths& depths) {
    Order order(depths.size());
    std::iota(order.begin(), order.end(), 0);
    Order known = order;
    std::erase_if(known, [&](size_t axis) { return !depths[axis]; });
    Order sorted = known;
    std::ranges::stable_sort(sorted, {}, [&](size_t axis) { return depths[axis]; });
    for (size_t i = 0; i < known.size(); ++i) order[known[i]] = sorted[i];
    return order;
  }

  [[nodiscard]] bool is_temporary(const Buffer& buffer) const {
    return std::ranges::count(graph_.temporaries, buffer) != 0;
  }

  // A loop and an axis that it alone runs along have the same depth. This passes depths from the
  // buffers to the stage's loops, and from those to the temporaries.
  void propagate(const Stage& stage) {
    for (const bool to_loops : {true, false}) {
      for (const Expr& access : accesses_of(stage)) {
        const Buffer& buffer = access->buffer;
        if (is_temporary(buffer)) depths_of_axes_.try_emplace(buffer->id, buffer->rank());
        const auto found = depths_of_axes_.find(buffer->id);
        for (size_t axis = 0; found != depths_of_axes_.end() && axis < buffer->rank(); ++axis) {
          Exprs loops = variables_of(stage.axes);
          std::erase_if(loops, [&](const Var& loop) { return !contains(access[axis], loop); });
          if (loops.size() != 1) continue;
          std::optional<size_t>& of_loop = depths_of_loops_[loops[0]];
          std::optional<size_t>& of_axis = found->second[axis];
          if (to_loops && !of_loop) of_loop = of_axis;
          if (!to_loops && !of_axis) of_axis = of_loop;
        }
      }
    }
  }

  // A temporary gets memory of its own. A permuted parameter gets a last stride of 1, and so does
  // a `strided` vector, which saves the variants for its other strides.
  const Replacement& add_buffer(const Buffer& buffer) {
    if (const auto found = replacements_.find(buffer->id); found != replacements_.end())
      return found->second;
    const bool is_permuted = depths_of_axes_.contains(buffer->id);
    const Order order =
        order_of(depths_of_axes_.try_emplace(buffer->id, buffer->rank()).first->second);
    BufferInfo info = *buffer;
    info.shape = permuted(info.shape, order);
    info.strides = permuted(info.strides, order);
    if (is_temporary(buffer)) {
      info.handle = {};
      info.strides.clear();
    } else if (is_permuted ||
               (buffer->rank() == 1 && is_among(info.strides[0], graph_.free_strides))) {
      unit_strides_.push_back(std::exchange(info.strides.back(), 1));
    } else {
      return replacements_[buffer->id] = {buffer, order};
    }
    return replacements_[buffer->id] = {make_buffer(info), order};
  }

  Stage rewritten(Stage stage) {
    stage = map_expressions(stage, [&](const Expr& expr) {
      return rewrite_up(expr, [&](const Expr& node) {
        if (node.op() != Op::load) return node;
        const auto& [buffer, order] = add_buffer(node->buffer);
        return load(buffer, permuted(indices_of(node), order), predicate_of(node), node->span);
      });
    });
    const auto& [target, order] = add_buffer(stage.target);
    stage.target = target;
    const bool is_indexed_by_axes = stage.indices == variables_of(stage.axes);
    stage.indices = permuted(stage.indices, order);
    // A definition's axes must stay its subscripts. Writes that may collide keep their order.
    if (is_indexed_by_axes) {
      stage.axes = permuted(stage.axes, order);
    } else if (stage.ordered.empty()) {
      Depths depths;
      for (const Range& axis : stage.axes) depths.push_back(depths_of_loops_[axis.var]);
      stage.axes = permuted(stage.axes, order_of(depths));
    }
    // The prover expects inner variables to be newer than outer ones.
    const Ranges axes = fresh_ranges(stage.axes);
    const Substitution renewed = pair_up(variables_of(stage.axes), variables_of(axes));
    stage.axes = axes;
    stage.ordered = substitute(stage.ordered, renewed);
    return map_expressions(
        stage, [&](const Expr& expr) { return with_fresh_reductions(substitute(expr, renewed)); });
  }

  std::vector<Stage> stages_;
  const StageGraph& graph_;
  std::map<uint64_t, Depths> depths_of_axes_;  // by buffer id
  ExprMap<std::optional<size_t>> depths_of_loops_;
  std::map<uint64_t, Replacement> replacements_;  // by buffer id
  Exprs unit_strides_;
};

}  // namespace

std::optional<PermutedGraph> permute_axes(const StageGraph& graph) {
  const std::vector<Stage> stages = free_stages(graph);
  const std::vector<Buffer> tensors = tensors_to_permute(stages, graph);
  if (tensors.empty()) return std::nullopt;
  const std::vector<bool> has_window = windowed_axes(stages, tensors);
  // A parameter that is written in its declared order would be written lane by lane.
  const auto keeps_its_order = [&](const Stage& stage) {
    return !stage.is_temporary && stage.target->rank() >= tensors[0]->rank() &&
           std::ranges::count(tensors, stage.target) == 0;
  };
  if (!depends_on_order(stages, std::ranges::count(has_window, true) != 0) ||
      std::ranges::any_of(stages, keeps_its_order))
    return std::nullopt;
  return Permuter(stages, graph).run(tensors, likely_order(tensors[0], has_window));
}

}  // namespace stridegen::lower
