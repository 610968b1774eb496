// Sums of products on a device: a workgroup shares tiles of both factors, and each of its threads
// holds 4 x 4 totals.
#include "lower/autoschedule/gpu_loops.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

constexpr int64_t product_side = 64;  // of a workgroup's part
constexpr int64_t panel_depth = 16;

enum class Tiles : uint8_t {
  any,
  whole,  // they divide every axis
  vec4,   // that too, and the factors move four elements at a time
};

// Neighbouring threads read neighbouring words of a tile, or neighbouring quads. So without quads a
// thread's results lie apart by the workgroup's side.
Stage with_shared_tiles(Stage stage, const Contraction& contraction, Tiles tiles) {
  const bool in_vec4s = tiles == Tiles::vec4;
  const Expr reduction = main_reduction(stage);
  ScheduleWriter write(stage);
  struct Side {
    LoopId block;
    LoopId thread;
    LoopId own;
  };
  const auto cut = [&](const LoopId& loop) {
    const auto blocks = write.split(loop, product_side);
    const auto parts = write.split(blocks.inner, in_vec4s ? vec4_lanes : product_side / vec4_lanes);
    return in_vec4s ? Side{blocks.outer, parts.outer, parts.inner}
                    : Side{blocks.outer, parts.inner, parts.outer};
  };
  const LoopId column = stage.axes.back().var;
  write.reorder(ids_of(contraction.others) + ids_of(contraction.rows) + column);
  const Side rows = cut(write.fuse(ids_of(contraction.rows)));
  const Side columns = cut(column);
  const auto panels = write.split(write.fuse(ids_of(ranges_of(reduction))),
                                  bytes(reduction.scalar()) > 4 ? panel_depth / 2 : panel_depth);
  write.set_kind(write.fuse(ids_of(contraction.others)), LoopKind::block_z);
  write.reorder({rows.block, columns.block, rows.thread, columns.thread, panels.outer, panels.inner,
                 rows.own, columns.own});
  write.set_kind(rows.block, LoopKind::block_y);
  write.set_kind(columns.block, LoopKind::block_x);
  write.set_kind(rows.thread, LoopKind::thread_y);
  write.set_kind(columns.thread, LoopKind::thread_x);
  if (tiles != Tiles::any) write.unroll(panels.inner);
  write.unroll(rows.own);
  in_vec4s ? write.vectorize(columns.own) : write.unroll(columns.own);
  write.pack(reduction[0][contraction.right_is_first ? 1 : 0], panels.outer,
             in_vec4s ? LoopList{rows.thread, rows.own, panels.inner}
                      : LoopList{panels.inner, rows.own, rows.thread});
  write.pack(reduction[0][contraction.right_is_first ? 0 : 1], panels.outer,
             in_vec4s ? LoopList{panels.inner, columns.thread, columns.own}
                      : LoopList{panels.inner, columns.own, columns.thread});
  return stage;
}

// The left factor is dense along the sum, and all else along the columns.
Expr multiplies_vec4s(const Stage& stage, const Contraction& contraction, const Facts& facts) {
  const Expr reduction = main_reduction(stage);
  const Ranges reducing = ranges_of(reduction);
  if (reducing.size() != 1 || bytes(reduction.scalar()) != 4) return make_bool(false);
  const Expr left = reduction[0][contraction.right_is_first ? 1 : 0];
  return moves_vec4s(stage, find_all(left, Op::load), reducing[0], facts) &&
         moves_vec4s(stage, stage.axes.back(), facts);
}

}  // namespace

std::vector<Variant> contraction_on_gpu(const Stage& stage, const Contraction& contraction,
                                        const Expr& terms, const RuleContext& context) {
  const Facts& facts = context.graph.facts;
  const Expr rows = product(extents_of(contraction.rows));
  const Expr& columns = stage.axes.back().extent;
  const Expr fits = le(8, rows) && le(8, columns) && le(terms, 16 * thread_terms);
  const Expr depth =
      simplify(terms, facts.with(all_positive(extents_of(ranges_of(main_reduction(stage))))));
  const Expr is_dense = context.views.unit_strides({&stage, 1}, 0);
  const Expr is_whole = fits && is_dense && eq(rows % product_side, 0) &&
                        eq(columns % product_side, 0) && lt(0, terms) && eq(depth % panel_depth, 0);
  const Expr in_vec4s = multiplies_vec4s(stage, contraction, facts.with(is_dense));
  const bool has_vec4s = !is_false(in_vec4s);
  return {{has_vec4s ? "tiled_vec4" : "tiled_whole",
           has_vec4s ? is_whole && in_vec4s : is_whole,
           {with_shared_tiles(stage, contraction, has_vec4s ? Tiles::vec4 : Tiles::whole)}},
          {"tiled", fits, {with_shared_tiles(stage, contraction, Tiles::any)}}};
}

}  // namespace stridegen::lower
