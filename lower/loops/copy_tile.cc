#include "lower/loops/copy_tile.h"

#include <algorithm>
#include <bit>
#include <span>

#include "lower/loops/build_stage.h"
#include "lower/schedule/writer.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

Stage as_stage(const TileCopy& copy) {
  return {.name = copy.tile->name,
          .target = copy.tile,
          .axes = copy.axes,
          .indices = variables_of(copy.axes),
          .value = copy.value,
          .span = copy.span};
}

// The tile's axes, as those of its cells and those within one cell, which takes at most 16 bytes.
struct Cells {
  Ranges axes;
  Ranges within;
  int elements = 1;  // in one cell
};

Cells cells_of(const TileCopy& copy) {
  Cells cells = {copy.axes};
  while (copy.has_cells && cells.axes.size() > 1) {
    const Wide extent = as_integer(cells.axes.back().extent).value_or(0);
    if (extent < 1 || extent * cells.elements * bytes(copy.tile->element) > 16) break;
    cells.elements *= static_cast<int>(extent);
    cells.within.insert(cells.within.begin(), cells.axes.back());
    cells.axes.pop_back();
  }
  return cells;
}

void vectorize_with_cell(ScheduleWriter& write, const LoopId& loop, const Cells& cells) {
  write.vectorize(loop);
  for (const Range& axis : cells.within) write.vectorize(axis.var);
}

Expr shifted(const Expr& source, const Var& var, int steps) {
  return load(source->buffer, substitute(indices_of(source), {{var, var + steps}}));
}

// The load that decides the copy's speed: the one whose address depends on the most axes.
Expr main_load(const TileCopy& copy) {
  Expr best;
  int64_t max_moved = -1;
  for (const Expr& each : find_all(copy.value, Op::load)) {
    const Expr address = address_of(each->buffer, indices_of(each));
    const int64_t moved = std::ranges::count_if(
        copy.axes, [&](const Range& axis) { return contains(address, axis.var); });
    if (moved > max_moved) {
      best = each;
      max_moved = moved;
    }
  }
  return best;
}

// Orders the loops other than `inner` for locality: those that move along the same source axis as
// the inner loop come last.
LoopList outer_loops(const TileCopy& copy, const Expr& source, const Exprs& inner,
                     const Facts& facts) {
  LoopList far;
  LoopList near;
  const Exprs indices = source.defined() ? simplify(indices_of(source), facts) : Exprs();
  const auto along =
      std::ranges::find_if(indices, [&](const Expr& e) { return contains(e, inner[0]); });
  for (const Range& axis : cells_of(copy).axes) {
    if (is_among(axis.var, inner)) continue;
    (along != indices.end() && contains(*along, axis.var) ? near : far).push_back(axis.var);
  }
  return far + near;
}

// Copies along the tile's last axis, `vectors` registers at a time.
Stmt straight_copy(const TileCopy& copy, const Expr& source, int vectors, const Facts& facts,
                   const Capabilities& capabilities) {
  Stage stage = as_stage(copy);
  ScheduleWriter write(stage);
  const Cells cells = cells_of(copy);
  const Range& last = cells.axes.back();
  const int natural = natural_lanes(stage, capabilities);
  const int lanes = std::max(natural / cells.elements, 1);
  const Wide extent = as_integer(last.extent).value_or(INT32_MAX);
  write.reorder(outer_loops(copy, source, {last.var}, facts) + last.var);
  // Short rows that are far apart defeat the hardware prefetcher, so they are prefetched in
  // software.
  if (source.defined() && cells.axes.size() > 1 && cells.within.empty() &&
      extent * bytes(source.scalar()) <= Wide{4} * cache_line) {
    const Var& row = copy.axes[copy.axes.size() - 2].var;
    constexpr int ahead = 16;
    if (contains(source, row)) write.prefetch(shifted(source, row, ahead), ahead);
  }
  vectorize_with_cell(write,
                      extent <= Wide{vectors} * lanes
                          ? LoopId(last.var)
                          : write.split(last.var, int64_t{vectors} * lanes).inner,
                      cells);
  return build_stage(stage, facts, capabilities);
}

// Avoids partial blocks by shifting the last one on each axis inward, if need be into the tile's
// padding. Nothing unless the shifted loads are provably inside the source.
std::optional<Stage> in_whole_blocks(const TileCopy& copy, int side, const Facts& facts) {
  if (!copy.has_leading_padding) return std::nullopt;
  Stage stage = as_stage(copy);
  const Expr is_wanted = predicate_of(copy.value);
  Substitution earliest;
  for (size_t i = 0; i < 2; ++i) {
    Range& axis = stage.axes[i];
    axis.extent =
        clipped_extent({axis.var, copy.shape[i]}, conjuncts(is_wanted), {stage.axes[1 - i].var});
    earliest[axis.var] = axis.extent - side;
  }
  const Facts inside = facts.with(stage.axes);
  const auto stays_inside = [&](const Expr& index) {
    const auto rises_along = [&](const Range& axis) {
      const auto step = stride_along(index, axis.var);
      return step && as_integer(*step) >= 0;
    };
    return std::ranges::all_of(stage.axes, rises_along) &&
           inside.proves(le(0, substitute(index, earliest)));
  };
  if (!inside.proves(is_wanted) || !std::ranges::all_of(indices_of(copy.value), stays_inside))
    return std::nullopt;
  stage.value = load(copy.value->buffer, indices_of(copy.value));
  return with_whole_blocks(stage, side);
}

// Copies by square blocks that are loaded along `across` and transposed in registers.
Stmt transposing_copy(const TileCopy& copy, const Expr& source, const Var& across, int side,
                      const Facts& facts, const Capabilities& capabilities) {
  const auto whole = in_whole_blocks(copy, side, facts);
  Stage stage = whole.value_or(as_stage(copy));
  // Where the tile has room, its last blocks are stored whole, without a mask.
  const auto axis = std::ranges::find(stage.axes, across, &Range::var);
  if (!whole && facts.alignment(copy.shape[axis - stage.axes.begin()], side) == side) {
    stage.value = guard_loads(stage.value, lt(across, axis->extent));
    axis->extent = ceil_div(axis->extent, side) * side;
  }
  ScheduleWriter write(stage);
  const Cells cells = cells_of(copy);
  const Var& last = cells.axes.back().var;
  const auto rows = write.split(across, side);
  const auto columns = write.split(last, side);
  // Whole cache lines of the source are used up before the next ones are touched.
  write.reorder(outer_loops(copy, source, {across, last}, facts) + columns.outer + rows.outer +
                rows.inner + columns.inner);
  write.transpose(rows.inner);
  vectorize_with_cell(write, columns.inner, cells);
  write.prefetch(shifted(whole ? stage.value : source, last, side), side);
  return build_stage(stage, facts, capabilities);
}

// The quotient by which the source finds its row, if the tile's last axis runs across several rows.
// Otherwise undefined.
Expr row_of_fused_axis(const TileCopy& copy, const Expr& source) {
  const Var last = cells_of(copy).axes.back().var;
  for (const Expr& quotient : find_all(source, Op::div)) {
    const auto step =
        quotient.type() == Scalar::index ? stride_along(quotient[0], last) : std::nullopt;
    if (step && is_integer(*step, 1) && !quotient->reads_memory &&
        !contains_any(quotient[1], variables_of(copy.axes)) &&
        contains(source, quotient[0] % quotient[1]) && as_integer(quotient[1]).value_or(3) >= 3)
      return quotient;
  }
  return {};
}

// Copies an axis that was fused from rows and columns, as in im2col, one run within a row at a
// time. The rows are the outer loop, so that a run's masks are computed once for all the other
// axes.
Stmt copy_by_runs(const TileCopy& copy, const Expr& row_of, const Facts& facts,
                  const Capabilities& capabilities) {
  const Cells cells = cells_of(copy);
  const Range& last = cells.axes.back();
  const Expr& width = row_of[1];
  const Expr start = substitute(row_of[0], {{last.var, 0}});
  const Range run = {make_var("run"), (start + last.extent - 1) / width - start / width + 1};
  const Var row = make_var("row");
  const Var first = make_var("first");    // of the run, in the tile
  const Var column = make_var("column");  // and in its row
  const Var length = make_var("length");
  const Range element = {make_var(last.var->name), length};
  Substitution at = {
      {row_of, row}, {row_of[0] % width, column + element.var}, {last.var, first + element.var}};
  // The fused axis ends with a row, so its guard is the same for a whole run.
  for (const Expr& guard : conjuncts(predicate_of(main_load(copy)))) {
    if (guard.op() == Op::lt && guard[0] == row_of[0] && !contains(guard[1], last.var) &&
        is_integer(simplify(guard[1] % width, facts), 0))
      at[guard] = lt(row * width, guard[1]);
  }
  Stage stage = with_substitution(as_stage(copy), at);
  Ranges outer;
  stage.axes.clear();
  for (const Range& axis : std::span(cells.axes).first(cells.axes.size() - 1))
    (contains(start + last.extent, axis.var) ? outer : stage.axes).push_back(axis);
  const LoopList others = ids_of(stage.axes);
  stage.axes.push_back(element);
  stage.axes.insert(stage.axes.end(), cells.within.begin(), cells.within.end());
  ScheduleWriter write(stage);
  const auto vectors = write.split(
      element.var, std::max(capabilities.lanes_of(copy.tile->element) / cells.elements, 2));
  write.reorder(LoopList{vectors.outer} + others + vectors.inner);
  vectorize_with_cell(write, vectors.inner, cells);
  outer.push_back(run);
  return wrap_in_loops(
      outer, block({Let{row, start / width + run.var}, Let{first, max(row * width - start, 0)},
                    Let{column, start + first - row * width},
                    Let{length, min(width - column, last.extent - first)},
                    build_stage(stage, facts.with(outer), capabilities)}));
}

// Whether the copy can be versioned on this stride: a branch on `stride == 1` then gives a fact
// that simplifies the code under it.
bool is_testable(const Expr& stride, const TileCopy& copy) {
  return stride.op() == Op::variable && is_known_before(stride, variables_of(copy.axes));
}

// The source's stride along `across`. With cells, which must be contiguous along it, that is the
// stride from one of a cell's elements to the next.
std::optional<Expr> element_stride(const Expr& source, const Var& across, const Cells& cells,
                                   const Facts& facts, int side) {
  auto stride = stride_of(source, across, facts, side);
  if (!stride || cells.within.empty()) return stride;
  auto within = stride_of(source, cells.within.back().var, facts);
  return within && is_integer(simplify(*stride - *within * cells.elements), 0) ? within
                                                                               : std::nullopt;
}

// Transposes if the source is contiguous along another axis than the tile's last, and otherwise
// copies straight. Where the strides are known only at run time, both versions are built.
Stmt copy_on_cpu(const TileCopy& copy, const Facts& facts, const Capabilities& capabilities) {
  if (copy.axes.empty()) return build_stage(as_stage(copy), facts, capabilities);
  const Expr source = main_load(copy);
  if (const Expr row = source.defined() ? row_of_fused_axis(copy, source) : Expr();
      row.defined() && facts.proves(lt(0, row[1])))
    return copy_by_runs(copy, row, facts, capabilities);
  const Facts inside = facts.with(copy.axes);
  const Cells cells = cells_of(copy);
  const size_t last = cells.axes.size() - 1;
  const int side =
      !source.defined() ? 0
      : cells.within.empty()
          ? std::min(transpose_side(source.scalar(), capabilities),
                     transpose_side(copy.tile->element, capabilities))
          : std::clamp(static_cast<int>(std::bit_floor(static_cast<unsigned>(
                           capabilities.lanes_of(copy.tile->element) / cells.elements))),
                       2, 16);
  const auto along = source.defined() ? stride_of(source, cells.axes[last].var, inside) : Expr(1);
  const bool has_room = as_integer(copy.shape[last]).value_or(side) >= side;
  // The version for any stride is long, so it is not unrolled.
  const auto straight = [&](const Facts& known) {
    const Expr is_dense =
        along && is_testable(*along, copy) ? simplify(eq(*along, 1), known) : make_bool(true);
    const Stmt dense =
        is_false(is_dense) ? Stmt() : straight_copy(copy, source, 4, known, capabilities);
    return is_true(is_dense)
               ? dense
               : branch(is_dense, dense, straight_copy(copy, source, 1, known, capabilities));
  };
  for (size_t axis = last; axis-- > 0 && has_room && !(along && is_integer(*along, 1));) {
    const Var& across = copy.axes[axis].var;
    const auto stride = element_stride(source, across, cells, inside, side);
    if (!stride || as_integer(copy.shape[axis]).value_or(side) <= side / 2) continue;
    if (!is_integer(*stride, 1) && !is_testable(*stride, copy)) continue;
    const bool is_along_known = along && is_known_before(*along, variables_of(copy.axes));
    const Expr transposes =
        simplify(eq(*stride, 1) && (is_along_known ? ne(*along, 1) : make_bool(true)), facts);
    if (is_false(transposes)) continue;
    const Stmt transposing =
        transposing_copy(copy, source, across, side, facts.with(transposes), capabilities);
    return is_true(transposes) ? transposing : branch(transposes, transposing, straight(facts));
  }
  return straight(facts);
}

// A cooperative copy. Adjacent threads take adjacent elements along `order.back()`, `lanes` at a
// time.
Stmt cooperative_copy(const TileCopy& copy, const std::vector<size_t>& order, int lanes) {
  Expr thread = 0;
  for (const Range& each : copy.threads) thread = thread * each.extent + each.var;
  const Expr threads = product(extents_of(copy.threads));
  const Expr count = product(extents_of(copy.axes)) / lanes;
  const Var step = make_var("step");
  const Var lane = make_var("lane");
  const Expr element = step * threads + thread;
  Expr rest = element;
  Exprs indices(order.size());
  for (size_t i = order.size(); i-- > 0;) {
    const bool has_lanes = lanes > 1 && i + 1 == order.size();
    const Expr extent = copy.axes[order[i]].extent / (has_lanes ? lanes : 1);
    indices[order[i]] = has_lanes ? rest % extent * lanes + lane : rest % extent;
    rest = rest / extent;
  }
  const Expr exists = lt(element, count);
  const Expr value = substitute(copy.value, pair_up(variables_of(copy.axes), indices));
  const Stmt store = Store{copy.tile, indices, guard_loads(value, exists), exists};
  const Expr steps = ceil_div(count, threads);
  constexpr Wide max_unrolled = 16;
  return loop(step, steps,
              as_integer(steps) <= max_unrolled ? LoopKind::unrolled : LoopKind::serial,
              lanes > 1 ? loop(lane, lanes, LoopKind::vectorized, store) : store);
}

// Whether each row of the tile is a whole number of vec4s, and is aligned for them in the source
// too.
bool copies_vec4s(const TileCopy& copy, const Expr& source, const Facts& inside) {
  const Range& last = copy.axes.back();
  const Expr first = substitute(address_of(source->buffer, indices_of(source)), {{last.var, 0}});
  return bytes(source.scalar()) == 4 && bytes(copy.tile->element) == 4 &&
         copy.tile->shape.back() == last.extent && is_integer(last.extent % vec4_lanes, 0) &&
         inside.alignment(simplify(first, inside), vec4_lanes) == vec4_lanes;
}

Stmt copy_on_gpu(const TileCopy& copy, const Facts& facts) {
  const Expr source = main_load(copy);
  const Facts inside = facts.with(copy.axes);
  const auto with_last = [&](size_t last, int lanes = 1) {
    std::vector<size_t> order;
    for (size_t axis = 0; axis < copy.axes.size(); ++axis) {
      if (axis != last) order.push_back(axis);
    }
    if (!copy.axes.empty()) order.push_back(last);
    return cooperative_copy(copy, order, lanes);
  };
  // Reads are coalesced along whichever axis has unit stride in this call.
  Stmt choice;
  for (size_t axis = 0; axis < copy.axes.size() && source.defined(); ++axis) {
    const auto stride = stride_of(source, copy.axes[axis].var, inside);
    if (stride && is_integer(*stride, 1)) {
      const bool in_vec4s = axis + 1 == copy.axes.size() && copies_vec4s(copy, source, inside);
      return with_last(axis, in_vec4s ? vec4_lanes : 1);
    }
    if (!stride || !is_testable(*stride, copy)) continue;
    choice = choice.is_empty() ? with_last(axis) : branch(eq(*stride, 1), with_last(axis), choice);
  }
  return choice.is_empty() ? with_last(copy.axes.size() - 1) : choice;
}

}  // namespace

Stmt copy_tile(const TileCopy& copy, const Facts& facts, const Capabilities& capabilities) {
  return capabilities.is_gpu() ? copy_on_gpu(copy, facts) : copy_on_cpu(copy, facts, capabilities);
}

}  // namespace stridegen::lower
