#include <set>

#include "lower/loops/passes.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

using BufferIds = std::set<uint64_t>;

bool is_shared_quad(const Store* store) {
  return store != nullptr && store->buffer->scope == Scope::shared &&
         store->value.lanes() == vec4_lanes;
}

// Which of its vec4's four elements a load reads, if that is always the same one.
std::optional<int> lane_of(const Expr& access) {
  const Congruence known = Facts().congruence(access[0]);
  if (known.modulus % vec4_lanes != 0 || !is_true(predicate_of(access))) return std::nullopt;
  return static_cast<int>((known.remainder % vec4_lanes + vec4_lanes) % vec4_lanes);
}

// A driver may write one element of a shared vector by writing all of it, so a buffer holds vectors
// only if nothing needs less.
BufferIds buffers_of_quads(const Stmt& body) {
  BufferIds whole;
  BufferIds cut;
  walk(body, [&](const Stmt& stmt) {
    if (const auto* store = stmt.as<Store>())
      (is_shared_quad(store) ? whole : cut).insert(store->buffer->handle->id);
    for (const Expr& expr : own_exprs(stmt)) {
      for (const Expr& access : find_all(expr, Op::load)) {
        if (access->buffer->scope == Scope::shared && !lane_of(access))
          cut.insert(access->buffer->handle->id);
      }
    }
  });
  std::erase_if(whole, [&](uint64_t id) { return cut.contains(id); });
  return whole;
}

Stmt lane_by_lane(const Store& store) {
  const Var lanes = make_var("lanes", store.value.type());
  Stmts stmts = {Let{lanes, store.value}};
  for (int lane = 0; lane < vec4_lanes; ++lane) {
    stmts.emplace_back(Store{store.buffer,
                             {simplify(store.indices[0][0] + lane)},
                             shuffle({lanes}, {lane}),
                             store.predicate});
  }
  return block(stmts);
}

Stmt with_quad_loads(const Stmt& body, const BufferIds& buffers) {
  Stmts stmts;
  Substitution loaded;  // good until shared memory may have changed
  const auto from_quad = [&](const Expr& node) {
    if (node.op() != Op::load || !buffers.contains(node->buffer->handle->id)) return node;
    const int lane = lane_of(node).value();
    const Expr whole = load(node->buffer, {ramp(simplify(node[0] - lane), 1, vec4_lanes)});
    Var& name = loaded[whole];
    if (!name.defined()) {
      name = make_var(node->buffer->name + "4", whole.type());
      stmts.emplace_back(Let{name, whole});
    }
    return shuffle({name}, {lane});
  };
  for (const Stmt& given : statements_of(body)) {
    const Stmt own =
        map_own_exprs(given, [&](const Expr& expr) { return rewrite_up(expr, from_quad); });
    const auto* store = own.as<Store>();
    const bool is_cut = is_shared_quad(store) && !buffers.contains(store->buffer->handle->id);
    stmts.push_back(is_cut ? lane_by_lane(*store) : map_children(own, [&](const Stmt& child) {
      return with_quad_loads(child, buffers);
    }));
    const bool leaves_shared_alone =
        own.as<Let>() != nullptr || (store != nullptr && store->buffer->scope != Scope::shared);
    if (!leaves_shared_alone) loaded.clear();
  }
  return block(stmts);
}

}  // namespace

Stmt share_quads(const Stmt& body) { return with_quad_loads(body, buffers_of_quads(body)); }

}  // namespace stridegen::lower
