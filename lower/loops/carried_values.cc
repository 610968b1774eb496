#include "lower/loops/carried_values.h"

#include <algorithm>

#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

constexpr int max_distance = 4;  // two second-order filter sections
constexpr Wide max_carried_bytes = 1024;

}  // namespace

Stmt carry_in_registers(const For& nest) {
  std::vector<For> inner;
  Stmt body = nest.body;
  for (; body.as<For>() != nullptr && is_unrolled_or_vectorized(body.as<For>()->kind);
       body = inner.back().body)
    inner.push_back(*body.as<For>());
  const auto* store = body.as<Store>();
  if (store == nullptr || nest.end->reads_memory) return nest;

  ExprMap<int> distances;
  int longest = 0;
  for (const Expr& access : find_all(store->value, Op::load)) {
    for (int distance = 1; access->buffer == store->buffer && distance <= max_distance;
         ++distance) {
      const Exprs earlier = substitute(store->indices, {{nest.var, nest.var - distance}});
      if (simplify(earlier) != simplify(indices_of(access))) continue;
      distances[access] = distance;
      longest = std::max(longest, distance);
      break;  // in a ring of steps, longer distances have the same subscripts
    }
  }
  Exprs shape = {longest + 1};
  Exprs lanes;
  for (const For& each : inner) {
    shape.push_back(each.end);
    lanes.push_back(each.var);
  }
  if (longest == 0 ||
      as_integer(product(shape) * bytes(store->buffer->element)) > max_carried_bytes)
    return nest;

  const Buffer carry = make_buffer({.name = store->buffer->name + "_carry",
                                    .element = store->buffer->element,
                                    .shape = shape,
                                    .scope = Scope::local,
                                    .align_bytes = cache_line});
  const auto slot = [&](int distance) {
    Exprs indices = lanes;
    indices.insert(indices.begin(), distance);
    return indices;
  };
  const auto for_all_lanes = [&](Stmt stmt) {
    for (size_t i = inner.size(); i-- > 0;)
      stmt = loop(inner[i].var, inner[i].end, inner[i].kind, stmt);
    return stmt;
  };
  const auto step = [&](const Expr& value) {
    Store out = *store;
    out.value = load(carry, slot(0));
    Stmts stmts = {for_all_lanes(Store{carry, slot(0), value}), for_all_lanes(out)};
    for (int distance = longest; distance > 0; --distance)
      stmts.push_back(for_all_lanes(Store{carry, slot(distance), load(carry, slot(distance - 1))}));
    return block(stmts);
  };
  Substitution carried;
  for (const auto& [access, distance] : distances) carried[access] = load(carry, slot(distance));
  const Expr steady = nest.begin + longest;
  return block(
      {Allocate{carry},
       For{nest.var, nest.begin, min(steady, nest.end), nest.kind, step(store->value)},
       For{nest.var, steady, nest.end, nest.kind, step(substitute(store->value, carried))}});
}

}  // namespace stridegen::lower
