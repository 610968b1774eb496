// Sums of products on a device: a workgroup shares tiles of both factors, and each of its threads
// holds 4 x 4 totals.
#include "lower/autoschedule/gpu_loops.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

using te::Primitive;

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
    std::string block;
    std::string thread;
    std::string own;
  };
  const auto cut = [&](const std::string& loop) {
    const auto blocks = write.split(loop, product_side);
    const auto parts = write.split(blocks.inner, in_vec4s ? vec4_lanes : product_side / vec4_lanes);
    return in_vec4s ? Side{blocks.outer, parts.outer, parts.inner}
                    : Side{blocks.outer, parts.inner, parts.outer};
  };
  const std::string column = stage.axes.back().var->name;
  write.reorder(names_of(contraction.others) + names_of(contraction.rows) + column);
  const Side rows = cut(write.fuse(names_of(contraction.rows)));
  const Side columns = cut(column);
  const auto panels = write.split(write.fuse(names_of(ranges_of(reduction))),
                                  bytes(reduction.scalar()) > 4 ? panel_depth / 2 : panel_depth);
  write.bind(write.fuse(names_of(contraction.others)), LoopKind::block_z);
  write.reorder({rows.block, columns.block, rows.thread, columns.thread, panels.outer, panels.inner,
                 rows.own, columns.own});
  write.bind(rows.block, LoopKind::block_y);
  write.bind(columns.block, LoopKind::block_x);
  write.bind(rows.thread, LoopKind::thread_y);
  write.bind(columns.thread, LoopKind::thread_x);
  if (tiles != Tiles::any) write.unroll(panels.inner);
  write.unroll(rows.own);
  in_vec4s ? write.vectorize(columns.own) : write.unroll(columns.own);
  const LoopNames left = {contraction.right_is_first ? "right" : "left", panels.outer};
  const LoopNames right = {contraction.right_is_first ? "left" : "right", panels.outer};
  write.pack_factor(Primitive::pack, in_vec4s ? left + rows.thread + rows.own + panels.inner
                                              : left + panels.inner + rows.own + rows.thread);
  write.pack_factor(Primitive::pack, in_vec4s
                                         ? right + panels.inner + columns.thread + columns.own
                                         : right + panels.inner + columns.own + columns.thread);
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
  const Expr is_dense = context.unit_strides({&stage, 1}, 0);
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
