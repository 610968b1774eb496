#include "lower/autoschedule/tiler/iteration_space.h"

#include <algorithm>

#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// The extent that the cost model assumes for a range that comes from data.
constexpr int assumed_ragged_extent = 24;

// Whether the subscript has a boundary condition along the loop, and not just a division.
bool has_border(const Expr& index, const Var& loop) {
  bool found = false;
  walk(index, [&](const Expr& node) {
    const Op op = node.op();
    const bool bounds = op == Op::min || op == Op::max || op == Op::abs || op == Op::select ||
                        (op == Op::mod && !as_integer(node[1]));
    found = found || (bounds && contains(node, loop));
    return !found;
  });
  return found;
}

class Analyzer {
 public:
  explicit Analyzer(IterationSpace& space)
      : space_(space),
        variables_(variables_of(space.loops)),
        inside_(space.facts.with(space.loops)) {}

  [[nodiscard]] LoopSet loops_in(const Expr& expr) const {
    LoopSet found = 0;
    const Exprs used = find_all(expr, Op::variable);
    for (size_t loop = 0; loop < variables_.size(); ++loop)
      found |= is_among(variables_[loop], used) ? only(loop) : 0;
    return found;
  }

  [[nodiscard]] AccessPattern pattern_of(const Expr& access) const {
    AccessPattern pattern = {access, loops_in(access), loops_in(predicate_of(access))};
    const Expr address = simplify(address_of(access->buffer, indices_of(access)), inside_);
    for (const Var& loop : variables_) pattern.along.push_back(movement_of(access, address, loop));
    for (const Op op : {Op::div, Op::mod}) {
      for (const Expr& each : find_all(address, op))
        pattern.divisions += !as_integer(each[1]) && space_.reduces(loops_in(each[0])) ? 1 : 0;
    }
    return pattern;
  }

  // Adds the expression's operations to the term's, and returns the position of its own.
  size_t add_node(const Expr& expr) {
    if (const auto found = positions_.find(expr); found != positions_.end()) return found->second;
    TermNode node = {expr};
    const bool is_load = expr.op() == Op::load;
    if (is_load || expr.scalar() == Scalar::index || expr->operands.empty() ||
        expr.op() == Op::reduce) {
      node.loops = loops_in(expr);
      // A subscript may be computed from data, or by a hash.
      walk(expr, [&](const Expr& part) {
        const bool is_value =
            part != expr && (part.op() == Op::load ||
                             (part.scalar() != Scalar::index && part.scalar() != Scalar::boolean &&
                              !part->operands.empty()));
        if (is_value) node.operands.push_back(add_node(part));
        return !is_value && part.op() != Op::reduce;
      });
    } else {
      for (const Expr& operand : expr->operands) {
        node.operands.push_back(add_node(operand));
        node.loops |= space_.nodes[node.operands.back()].loops;
      }
    }
    if (is_load) {
      node.read = space_.reads.size();
      space_.reads.push_back(pattern_of(expr));
    }
    space_.nodes.push_back(node);
    return positions_[expr] = space_.nodes.size() - 1;
  }

 private:
  [[nodiscard]] Movement movement_of(const Expr& access, const Expr& address,
                                     const Var& loop) const {
    using enum Movement::Kind;
    if (!contains(address, loop)) return {};
    if (const auto stride = stride_along(address, loop))
      return is_known_before(*stride, variables_) ? Movement{affine, *stride} : Movement{indirect};
    // Of the subscripts that move, the last one moves within a block.
    Movement found = {indirect};
    for (size_t axis = 0; axis < access->buffer->rank(); ++axis) {
      const Expr& index = access[axis];
      if (!contains(index, loop)) continue;
      const auto converts_loop = [&](const Expr& each) { return contains(each, loop); };
      if (index->reads_memory || is_scaled(index, loop) ||
          std::ranges::any_of(find_all(index, Op::cast), converts_loop))
        return {indirect};
      found = {has_border(index, loop) ? bordered : blocked,
               simplify(access->buffer->strides[axis], space_.facts)};
    }
    return is_known_before(found.stride, variables_) ? found : Movement{indirect};
  }

  IterationSpace& space_;
  Exprs variables_;
  Facts inside_;
  ExprMap<size_t> positions_;
};

// Finds the nodes that the iteration before has computed too. Windows are looked for only along the
// last two axes.
void find_reuse(IterationSpace& space) {
  Rewriter canonical([](const Expr& node, Rewriter& self) {
    return node.op() == Op::load ? simplify(load(node->buffer, indices_of(node)))
                                 : self.children(node);
  });
  Exprs values;
  for (TermNode& node : space.nodes) {
    node.reused = space.axes() & ~node.loops;
    values.push_back(node.expr);
  }
  if (space.reads.size() < 2 || space.term()->has_reduction) return;
  const Exprs present = map_each(values, std::ref(canonical));
  const ExprSet known(present.begin(), present.end());
  for (size_t axis = space.rank() - std::min<size_t>(space.rank(), 2); axis < space.rank();
       ++axis) {
    const Var& var = space.loops[axis].var;
    const Exprs next = map_each(substitute(values, {{var, var + 1}}), std::ref(canonical));
    for (size_t i = 0; i < next.size(); ++i) {
      if (known.contains(next[i])) space.nodes[i].reused |= only(axis);
    }
  }
}

}  // namespace

bool is_scaled(const Expr& access, const Var& column) {
  return std::ranges::any_of(find_all(access, Op::div), [&](const Expr& each) {
    return contains(each, column) && !as_integer(each[1]);
  });
}

bool has_fields_along(const AccessPattern& access, size_t axis, size_t columns) {
  const auto step_along = [&](size_t loop) {
    const Movement& movement = access.along[loop];
    return movement.kind == Movement::Kind::affine ? as_integer(abs(movement.stride)).value_or(0)
                                                   : 0;
  };
  return step_along(axis) == 1 && step_along(columns) > 1 && step_along(columns) <= max_channels;
}

int64_t IterationSpace::constant_extent(size_t loop) const {
  return static_cast<int64_t>(
      std::clamp<Wide>(as_integer(loops[loop].extent).value_or(INT32_MAX), 0, INT32_MAX));
}

int IterationSpace::natural_lanes(const Capabilities& capabilities) const {
  int widest = bytes(term().scalar());
  walk(term(), [&](const Expr& node) {
    const bool is_data = node->reads_memory && node.scalar() != Scalar::index;
    if (is_data) widest = std::max(widest, bytes(node.scalar()));
    return is_data && node.op() != Op::load;
  });
  return std::max(1, capabilities.vector_bytes / widest);
}

Ranges IterationSpace::ranges_in(LoopSet some) const {
  Ranges ranges;
  for (size_t loop = 0; loop < loops.size(); ++loop) {
    if ((some & only(loop)) != 0) ranges.push_back(loops[loop]);
  }
  return ranges;
}

std::vector<size_t> IterationSpace::invariant_parts(LoopSet varying, LoopSet reused) const {
  std::vector<size_t> parts;
  std::vector<bool> is_reached(nodes.size());
  is_reached.back() = true;
  for (size_t i = nodes.size(); i-- > 0;) {
    const TermNode& node = nodes[i];
    const Scalar type = node.expr.scalar();
    if (!is_reached[i] || !node.expr->reads_memory || (node.loops & varying) == 0 ||
        !reduces(node.loops) || type == Scalar::index)
      continue;
    if ((node.loops & reused) == 0 && (type != Scalar::boolean || node.read)) {
      parts.push_back(i);
    } else if (!node.read) {
      for (const size_t operand : node.operands) is_reached[operand] = true;
    }
  }
  return parts;
}

Exprs typical_extents_of(const Stage& stage) {
  Exprs extents;
  Substitution halfway;
  for (const auto& [var, extent] : all_ranges(stage)) {
    const bool is_ragged = extent->reads_memory || extent->has_reduction;
    extents.push_back(is_ragged ? assumed_ragged_extent : substitute(extent, halfway));
    halfway[var] = extents.back() / 2;
  }
  return extents;
}

IterationSpace analyze_accesses(const Stage& stage, const Facts& facts, size_t fused_axes) {
  IterationSpace space = {stage, facts, all_ranges(stage), fused_axes};
  if (space.has_reduction()) space.reducer = main_reduction(stage)->reducer;
  Analyzer analyzer(space);
  space.typical_extents = typical_extents_of(stage);
  for (const Range& loop : space.loops) space.bounding |= analyzer.loops_in(loop.extent);
  const Exprs taps = symbolic_taps(stage);
  for (size_t loop = space.rank(); loop < space.loops.size(); ++loop) {
    if (is_among(space.loops[loop].extent, taps) && is_window(space.loops[loop], stage))
      space.symbolic_taps |= only(loop);
  }
  for (const Var& axis : stage.ordered) space.ordered |= analyzer.loops_in(axis);
  std::fill_n(space.typical_extents.begin(), fused_axes, 1);
  analyzer.add_node(innermost_value(stage));
  space.output = analyzer.pattern_of(load(stage.target, stage.indices));
  if (!space.has_reduction()) find_reuse(space);
  return space;
}

}  // namespace stridegen::lower
