// pack(tensor, loop, loops...): what the loops inside `loop` read is first copied into a dense
// tile, indexed by those very loops. The copy absorbs strides, casts, padding and tails.
#include <algorithm>

#include "lower/autoschedule/writer.h"
#include "lower/loops/build_stage.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// "left" and "right" are the two factors of a product; any other name is a tensor's loads.
Exprs operands_named(const te::Directive& pack, const Expr& value, const Stage& stage) {
  const std::string& name = pack.names[0];
  Exprs found = find_all(value, Op::load);
  std::erase_if(found, [&](const Expr& each) { return each->buffer->name != name; });
  if (value.op() == Op::mul && (name == "left" || name == "right"))
    found = {value[name == "left" ? 0 : 1]};
  if (found.empty()) fail(pack.span, "the innermost loop of {} does not read {}", stage.name, name);
  for (const Expr& operand : stage.kind == Stage::Kind::scan ? found : Exprs()) {
    for (const Expr& each : find_all(operand, Op::load)) {
      if (each->buffer == stage.target)
        fail(pack.span, "the scan {} cannot pack itself", stage.name);
    }
  }
  return found;
}

// The copy into one tile.
struct TileCopy {
  Buffer tile;
  Ranges axes;  // the tile's, clipped where the reader is
  Expr value;
  Ranges threads;  // on a device: who shares the work
  Span span;

  [[nodiscard]] Stage as_stage() const {
    return {.name = tile->name,
            .target = tile,
            .axes = axes,
            .indices = variables_of(axes),
            .value = value,
            .span = span};
  }
};

// The load that the copy's speed depends on: the one that the most axes move.
Expr main_load(const TileCopy& copy) {
  Expr best;
  int64_t most = -1;
  for (const Expr& each : find_all(copy.value, Op::load)) {
    const Expr address = address_of(each->buffer, indices_of(each));
    const int64_t moved = std::ranges::count_if(
        copy.axes, [&](const Range& axis) { return contains(address, axis.var); });
    if (moved > most) {
      best = each;
      most = moved;
    }
  }
  return best;
}

// The loops but for `inner`, with those last that step through the same rows of the source.
LoopNames outer_loops(const TileCopy& copy, const Expr& source, const Exprs& inner,
                      const Facts& facts) {
  LoopNames far;
  LoopNames near;
  const Exprs indices = source.defined() ? simplify(indices_of(source), facts) : Exprs();
  const auto along =
      std::ranges::find_if(indices, [&](const Expr& e) { return contains(e, inner[0]); });
  for (const Range& axis : copy.axes) {
    if (is_among(axis.var, inner)) continue;
    (along != indices.end() && contains(*along, axis.var) ? near : far).push_back(axis.var->name);
  }
  return far + near;
}

Stmt straight_copy(const TileCopy& copy, const Expr& source, const Facts& facts,
                   const Capabilities& capabilities) {
  Stage stage = copy.as_stage();
  ScheduleWriter write(stage);
  const Range& last = copy.axes.back();
  const int lanes = natural_lanes(stage, capabilities);
  const Wide extent = as_integer(last.extent).value_or(INT32_MAX);
  write.reorder(outer_loops(copy, source, {last.var}, facts) + last.var->name);
  write.vectorize(extent <= Wide{4} * lanes ? last.var->name
                                            : write.split(last.var->name, 2 * lanes).inner);
  return build_stage(stage, facts, capabilities);
}

Stmt turning_copy(const TileCopy& copy, const Expr& source, const Var& across, int side,
                  const Facts& facts, const Capabilities& capabilities) {
  Stage stage = copy.as_stage();
  ScheduleWriter write(stage);
  const Var& last = copy.axes.back().var;
  const auto rows = write.split(across->name, side);
  const auto columns = write.split(last->name, side);
  // Whole cache lines of the source are used up before the next ones are touched.
  write.reorder(outer_loops(copy, source, {across, last}, facts) + columns.outer + rows.outer +
                rows.inner + columns.inner);
  write.add(te::Primitive::transpose, {rows.inner});
  write.vectorize(columns.inner);
  return build_stage(stage, facts, capabilities);
}

Stmt copy_on_cpu(const TileCopy& copy, const Facts& facts, const Capabilities& capabilities) {
  if (copy.axes.empty()) return build_stage(copy.as_stage(), facts, capabilities);
  const Expr source = main_load(copy);
  const Facts inside = facts.with(copy.axes);
  const int side = source.defined() ? transpose_side(source.scalar(), capabilities) : 0;
  const auto along = source.defined() ? stride_of(source, copy.axes.back().var, inside) : Expr(1);
  const bool has_room = as_integer(copy.tile->shape.back()) >= side;
  for (size_t axis = copy.axes.size() - 1;
       axis-- > 0 && has_room && !(along && is_integer(*along, 1));) {
    const Var& across = copy.axes[axis].var;
    const auto stride = stride_of(source, across, inside, side);
    if (!stride || as_integer(copy.tile->shape[axis]) <= side / 2) continue;
    if (!is_integer(*stride, 1) && stride->op() != Op::variable) continue;
    const Expr turns = simplify(eq(*stride, 1) && (along ? ne(*along, 1) : make_bool(true)), facts);
    if (is_false(turns)) continue;
    const Stmt turning = turning_copy(copy, source, across, side, facts.with(turns), capabilities);
    return is_true(turns)
               ? turning
               : branch(turns, turning, straight_copy(copy, source, facts, capabilities));
  }
  const Stmt straight = straight_copy(copy, source, facts, capabilities);
  return along && along->op() == Op::variable ? branch(eq(*along, 1), straight, straight)
                                              : straight;
}

// Neighbouring threads take neighbouring elements along `order.back()`.
Stmt shared_copy(const TileCopy& copy, const std::vector<size_t>& order) {
  Expr thread = 0;
  for (const Range& each : copy.threads) thread = thread * each.extent + each.var;
  const Expr threads = product(extents_of(copy.threads));
  const Expr count = product(extents_of(copy.axes));
  const Var turn = make_var("turn");
  const Expr element = turn * threads + thread;
  Expr left = element;
  Exprs indices(order.size());
  for (size_t i = order.size(); i-- > 0;) {
    const Expr& extent = copy.axes[order[i]].extent;
    indices[order[i]] = left % extent;
    left = left / extent;
  }
  const Expr exists = lt(element, count);
  const Expr value = substitute(copy.value, pair_up(variables_of(copy.axes), indices));
  const Expr turns = ceil_div(count, threads);
  constexpr Wide most_unrolled = 16;
  return loop(turn, turns,
              as_integer(turns) <= most_unrolled ? LoopKind::unrolled : LoopKind::serial,
              Store{copy.tile, indices, guard_loads(value, exists), exists});
}

Stmt copy_on_gpu(const TileCopy& copy, const Facts& facts) {
  const Expr source = main_load(copy);
  const Facts inside = facts.with(copy.axes);
  const auto with_last = [&](size_t last) {
    std::vector<size_t> order;
    for (size_t axis = 0; axis < copy.axes.size(); ++axis) {
      if (axis != last) order.push_back(axis);
    }
    if (!copy.axes.empty()) order.push_back(last);
    return shared_copy(copy, order);
  };
  // Reads are coalesced along whichever axis has unit stride in this call.
  Stmt choice;
  for (size_t axis = 0; axis < copy.axes.size() && source.defined(); ++axis) {
    const auto stride = stride_of(source, copy.axes[axis].var, inside);
    if (stride && is_integer(*stride, 1)) return with_last(axis);
    if (!stride || stride->op() != Op::variable) continue;
    choice = choice.is_empty() ? with_last(axis) : branch(eq(*stride, 1), with_last(axis), choice);
  }
  return choice.is_empty() ? with_last(copy.axes.size() - 1) : choice;
}

class Packer {
 public:
  Packer(const Stage& stage, const LoopNest& nest, const te::Directive& pack,
         const Capabilities& capabilities)
      : stage_(stage), nest_(nest), pack_(pack), capabilities_(capabilities) {
    depth_ = nest.depth_inside(nest.position_of(pack.names[1], stage.name, pack.span));
    while (depth_ < nest.loops.size() && nest.loops[depth_].is_on_grid()) ++depth_;
  }

  void add(const Expr& operand, Packing& packing) const {
    const std::vector<Loop> loops = tile_loops(operand);
    TileCopy copy = {.span = pack_.span};
    Exprs own;
    Exprs shape;
    for (const Loop& loop : loops) {
      if (!as_integer(loop.extent)) {
        fail(pack_.span, "to pack {}, the loop {} needs a constant extent; split it first",
             pack_.names[0], loop.name());
      }
      own.push_back(loop.var);
      shape.push_back(loop.extent);
    }
    const Exprs guards = guards_for(own);
    for (const Loop& loop : loops) {
      Exprs others = own;
      std::erase(others, loop.var);
      const bool is_padded = loop.is_flat() || capabilities_.is_gpu();
      copy.axes.push_back(
          {loop.var, is_padded ? loop.extent : clipped_extent(loop, guards, others)});
    }
    Expr exists = make_bool(true);
    for (const Expr& guard : guards) exists = exists && guard;
    copy.value = guard_loads(operand, exists);
    copy.tile = make_tile(operand.scalar(), shape);
    for (const LoopKind kind : {LoopKind::thread_z, LoopKind::thread_y, LoopKind::thread_x}) {
      const auto loop = std::ranges::find(nest_.loops, kind, &Loop::kind);
      if (loop != nest_.loops.end()) copy.threads.push_back({loop->var, loop->extent});
    }

    // The copy's variables are its own, since on a device some of the reader's are in scope.
    const Ranges fresh = fresh_ranges(copy.axes);
    copy.value = substitute(copy.value, pair_up(own, variables_of(fresh)));
    copy.axes = fresh;
    packing.fills.push_back(
        {depth_, [copy, capabilities = capabilities_](const Facts& facts) {
           return block({Allocate{copy.tile}, capabilities.is_gpu()
                                                  ? copy_on_gpu(copy, facts)
                                                  : copy_on_cpu(copy, facts, capabilities)});
         }});
    packing.tiles.push_back(copy.tile);
    packing.value = substitute(packing.value, {{operand, load(copy.tile, own)}});
  }

 private:
  [[nodiscard]] bool is_inner(size_t position) const {
    return position >= depth_ || is_thread(nest_.loops[position].kind);
  }

  [[nodiscard]] Buffer make_tile(Scalar element, const Exprs& shape) const {
    const std::string name = stage_.name + "_" + pack_.names[0];
    if (!capabilities_.is_gpu())
      return make_private_buffer(name, element, shape, capabilities_, pack_.span);
    // One element more in each row keeps a column out of a single bank.
    Exprs padded = shape;
    const Wide row = shape.size() == 2 ? *as_integer(shape[1]) : 1;
    if (row % 16 == 0) padded[1] = shape[1] + 1;
    return make_buffer({.name = name, .element = element, .shape = padded, .scope = Scope::shared});
  }

  // In the order that the directive gives, then in the nest's.
  [[nodiscard]] std::vector<Loop> tile_loops(const Expr& operand) const {
    std::vector<size_t> order;
    for (size_t i = 2; i < pack_.names.size(); ++i) {
      order.push_back(nest_.position_of(pack_.names[i], stage_.name, pack_.span));
    }
    for (size_t position = 0; position < nest_.loops.size(); ++position) order.push_back(position);
    std::vector<Loop> loops;
    for (const size_t position : order) {
      const Loop& loop = nest_.loops[position];
      if (is_inner(position) && contains(operand, loop.var) &&
          std::ranges::count(loops, loop.var, &Loop::var) == 0) {
        loops.push_back(loop);
      }
    }
    return loops;
  }

  // Under these, some turn of the other inner loops reads the element, so it is in range.
  [[nodiscard]] Exprs guards_for(const Exprs& own) const {
    Exprs guards = nest_.guards;
    for (size_t position = 0; position < nest_.loops.size(); ++position) {
      const Loop& loop = nest_.loops[position];
      if (!is_inner(position) || is_among(loop.var, own)) continue;
      guards.push_back(lt(0, loop.extent));
    }
    for (size_t position = 0; position < nest_.loops.size(); ++position) {
      const Loop& loop = nest_.loops[position];
      if (!is_inner(position) || is_among(loop.var, own)) continue;
      for (Expr& guard : guards) {
        if (!contains(guard, loop.var)) continue;
        const auto step =
            guard.op() == Op::lt ? stride_along(guard[0] - guard[1], loop.var) : std::nullopt;
        if (!step || as_integer(*step).value_or(-1) < 0) {
          fail(pack_.span, "{} cannot be packed here, as a range depends on the loop {}",
               pack_.names[0], loop.name());
        }
        guard = substitute(guard, {{loop.var, 0}});
      }
    }
    return guards;
  }

  const Stage& stage_;
  const LoopNest& nest_;
  const te::Directive& pack_;
  const Capabilities& capabilities_;
  size_t depth_ = 0;
};

}  // namespace

Packing apply_packs(const Stage& stage, const LoopNest& nest, const Expr& value,
                    const Capabilities& capabilities) {
  Packing packing = {.value = value};
  for (const te::Directive& pack : nest.packs) {
    if (value->has_reduction)
      fail(pack.span, "{} has a nested reduction, so it cannot pack", stage.name);
    const Packer packer(stage, nest, pack, capabilities);
    for (const Expr& operand : operands_named(pack, value, stage)) {
      if (contains(packing.value, operand)) packer.add(operand, packing);
    }
  }
  return packing;
}

}  // namespace stridegen::lower
