#include "lower/loops/register_tiles.h"

#include <ranges>
#include <span>

#include "lower/loops/steady_state.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// An epilogue up to this cost, such as a bias and a ReLU, is worth a copy for each row.
constexpr int64_t max_unrolled_cost = 4;

Stmt inside(std::span<const Loop> loops, Stmt body) {
  for (const Loop& each : loops | std::views::reverse)
    body = loop(each.var, each.extent, each.kind, body);
  return body;
}

Exprs indices_in(const RegisterTile& tile) {
  Exprs indices;
  for (const Loop& each : tile.loops) indices.push_back(each.var);
  return indices;
}

// Puts a value for each of the tile's elements in memory, and replaces `value` with its load.
Stmt spill(const RegisterTile& tile, Expr& value) {
  const BufferInfo info = {.name = "spilled",
                           .element = value.scalar(),
                           .shape = tile.accumulators->shape,
                           .scope = Scope::local,
                           .align_bytes = cache_line};
  const Store store = {make_buffer(info), indices_in(tile), value};
  value = load(store.buffer, store.indices);
  return block({Allocate{store.buffer}, inside(tile.loops, store)});
}

// The distance between the elements that the loop's iterations store, if it is constant.
std::optional<Wide> stride_of(const Store& store, const Loop& loop, const Facts& facts) {
  const auto stride =
      stride_along(simplify(address_of(store.buffer, store.indices), facts), loop.var);
  return stride ? as_integer(*stride) : std::nullopt;
}

// The output's rows are far apart, so each of the next tile's would miss the cache.
Stmt with_next_tile_prefetched(const Stmt& finish, const Loop& rows) {
  const auto* store = finish.as<Store>();
  if (store == nullptr || store->buffer->scope != Scope::global || store->buffer->rank() != 2)
    return finish;
  const Store next = {store->buffer,
                      substitute(store->indices, {{rows.var, rows.var + rows.extent}}),
                      make_int(0, store->value.type()), make_bool(true), StoreMode::prefetch_l2};
  return block({next, finish});
}

// A loop over the rows needs only one copy of the epilogue, but cannot index registers.
Stmt store_row_by_row(const RegisterTile& tile, const Epilogue& epilogue) {
  const Loop& rows = tile.loops[0];
  const Exprs indices = indices_in(tile);
  Expr result = load(tile.accumulators, indices);
  const Stmt spilled = spill(tile, result);
  const Expr end =
      clipped_extent(rows, conjuncts(tile.is_element), {indices.begin() + 1, indices.end()});
  const Stmt row =
      inside(std::span(tile.loops).subspan(1), with_next_tile_prefetched(epilogue(result), rows));
  return block({spilled, loop(rows.var, end, LoopKind::serial, row)});
}

// For a tile whose rows are adjacent in the output, and whose lanes are far apart. The lanes' cache
// lines may all map to one set, so each is finished before the next.
Stmt store_lane_by_lane(const RegisterTile& tile, Store store) {
  const Stmt spilled = spill(tile, store.value);
  Stmt copy = inside({tile.loops.data(), 1}, store);
  for (const Loop& each : tile.loops | std::views::drop(1) | std::views::reverse)
    copy = loop(each.var, each.extent, LoopKind::serial, copy);
  return block({spilled, copy});
}

}  // namespace

Stmt store_register_tile(const RegisterTile& tile, const Epilogue& epilogue, int64_t epilogue_cost,
                         const Facts& facts) {
  const Stmt direct = epilogue(load(tile.accumulators, indices_in(tile)));
  const auto* store = direct.as<Store>();
  if (store == nullptr) return store_row_by_row(tile, epilogue);
  const auto lane_stride = stride_of(*store, tile.loops.back(), facts);
  if (stride_of(*store, tile.loops[0], facts) == 1) {
    // A pixel's channels are interleaved in registers, provided that they stay unrolled.
    const bool are_channels = lane_stride && *lane_stride <= cache_line;
    return are_channels ? inside(tile.loops, direct) : store_lane_by_lane(tile, *store);
  }
  if (epilogue_cost > max_unrolled_cost || lane_stride != 1)
    return store_row_by_row(tile, epilogue);
  const Stmt unrolled = inside(tile.loops, with_next_tile_prefetched(direct, tile.loops[0]));
  const SteadyState whole(unrolled, facts, {});
  return branch(all_nonnegative(whole.slacks), whole.simplified(unrolled),
                store_row_by_row(tile, epilogue));
}

Stmt with_half_tile(const Stmt& work, const RegisterTile& tile, const Facts& facts,
                    const Capabilities& capabilities) {
  const Loop& lanes = tile.loops.back();
  const Wide half = as_integer(lanes.extent).value_or(0) / 2;
  const Wide in_register = capabilities.lanes_of(tile.accumulators->element);
  bool only_accumulates = true;
  walk(work, [&](const Stmt& stmt) {
    const auto* store = stmt.as<Store>();
    only_accumulates = only_accumulates && (store == nullptr || store->buffer == tile.accumulators);
  });
  if (!only_accumulates || tile.loops.size() != 2 || lanes.kind != LoopKind::vectorized ||
      half == 0 || half % in_register != 0)
    return work;
  Exprs guards = conjuncts(tile.is_element);
  std::erase_if(guards, [&](const Expr& each) { return contains(each, tile.loops[0].var); });
  const Expr end = clipped_extent(lanes, guards, {});
  if (end->reads_memory) return work;
  const Expr fewer = make_int(half, Scalar::index);
  const Stmt narrow = rewrite_up(work, [&](const Stmt& stmt) {
    const auto* nest = stmt.as<For>();
    return nest != nullptr && nest->var == lanes.var
               ? loop(lanes.var, fewer, nest->kind, nest->body)
               : stmt;
  });
  return branch(simplify(lt(fewer, end), facts), work, narrow);
}

}  // namespace stridegen::lower
