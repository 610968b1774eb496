// Makes vector accesses contiguous. This file has the stores, and group_loads.cc the loads.
#include <algorithm>
#include <map>
#include <span>

#include "lower/loops/group_loads.h"
#include "lower/loops/passes.h"

namespace stridegen::lower {
namespace {

// The longest record whose fields are interleaved for one store.
constexpr Wide max_fields = 16;

// The statement as a vector store with a stride, into one page or row. Otherwise null.
const Store* as_strided_store(const Stmt& stmt) {
  const auto* store = stmt.as<Store>();
  const bool is_strided = store != nullptr && !is_prefetch(store->mode) &&
                          store->indices.back().op() == Op::ramp &&
                          (store->indices.size() == 1 || is_uniform(store->indices[0]));
  return is_strided ? store : nullptr;
}

Store moved(Store store, const Expr& address, const Expr& value) {
  store.indices[0] = as_scalar(store.indices[0]);
  store.predicate = as_scalar(store.predicate);
  store.indices.back() = address;
  store.value = value;
  return store;
}

// Whether the store can be delayed past its neighbours: none of them can read what another writes.
bool reads_only_own_elements(const Store& store) {
  return std::ranges::all_of(own_exprs(store), [&](const Expr& expr) {
    return std::ranges::all_of(find_all(expr, Op::load), [&](const Expr& each) {
      return !may_share_memory(each->buffer, store.buffer) ||
             (each->buffer == store.buffer && indices_of(each) == store.indices);
    });
  });
}

// If the first statements store each field of the same records, returns their values in the order
// of the fields, and sets `lowest` to the store of field 0.
Exprs fields_stored_by(std::span<const Stmt> stmts, const Store*& lowest) {
  const Store* first = as_strided_store(stmts[0]);
  const Wide stride = first != nullptr ? as_integer(first->indices.back()[1]).value_or(0) : 0;
  if (stride < 2 || stride > max_fields || stride > std::ssize(stmts)) return {};
  const Expr base = split_displacement(first->indices.back()[0]).base;
  std::map<int64_t, const Store*> by_offset;
  for (const Stmt& stmt : stmts.first(static_cast<size_t>(stride))) {
    const Store* store = as_strided_store(stmt);
    if (store == nullptr) return {};
    const Expr& index = store->indices.back();
    const Displaced own = split_displacement(index[0]);
    if (store->buffer != first->buffer || store->predicate != first->predicate ||
        store->mode != first->mode || own.base != base || !is_integer(index[1], stride) ||
        store->value.type() != first->value.type() || !reads_only_own_elements(*store) ||
        (store->indices.size() > 1 && store->indices[0] != first->indices[0]))
      return {};
    by_offset[own.offset] = store;
  }
  if (std::ssize(by_offset) != stride ||
      by_offset.rbegin()->first - by_offset.begin()->first >= stride)
    return {};
  lowest = by_offset.begin()->second;
  Exprs values;
  for (const auto& [offset, store] : by_offset) values.push_back(store->value);
  return values;
}

Stmts interleave_stores(const Stmts& stmts) {
  Stmts result;
  for (size_t i = 0; i < stmts.size();) {
    const Store* lowest = nullptr;
    const Exprs fields = fields_stored_by(std::span(stmts).subspan(i), lowest);
    if (fields.empty()) {
      result.push_back(stmts[i++]);
      continue;
    }
    const auto count = static_cast<int>(fields.size());
    const Expr records = interleave(fields);
    Store store = moved(*lowest, ramp(lowest->indices.back()[0], 1, records.lanes()), records);
    if (!is_uniform(store.predicate)) {
      const Expr length = prefix_length(store.predicate);
      store.predicate = length.defined() ? prefix_mask(length * count, records.lanes())
                                         : interleave(Exprs(count, store.predicate));
    }
    result.emplace_back(store);
    i += fields.size();
  }
  return result;
}

// A store whose stride is -1, or may be 1 or -1 in some calls, gets a contiguous form for that.
Stmt specialize_stride(const Stmt& stmt) {
  const Store* store = as_strided_store(stmt);
  if (store == nullptr || !is_uniform(store->predicate)) return stmt;
  const Expr& index = store->indices.back();
  const int lanes = index.lanes();
  const auto reversed = [&](const Expr& value) {
    Store own = moved(*store, ramp(index[0] - (lanes - 1), 1, lanes), reverse(value));
    own.mode = StoreMode::plain;
    return own;
  };
  if (as_integer(index[1])) return is_integer(index[1], -1) ? reversed(store->value) : stmt;
  const Var value = make_var("value", store->value.type());
  const Stmt others = branch(eq(index[1], -1), reversed(value), moved(*store, index, value));
  return block({Let{value, store->value},
                branch(eq(index[1], 1), moved(*store, ramp(index[0], 1, lanes), value), others)});
}

}  // namespace

Stmt group_accesses(const Stmt& body, const Capabilities& capabilities) {
  const auto is_store_or_let = [](const Stmt& stmt) {
    return stmt.as<Store>() != nullptr || stmt.as<Let>() != nullptr;
  };
  const Stmts stmts = statements_of(body);
  Stmts result;
  for (auto first = stmts.begin(); first != stmts.end();) {
    const auto end = std::find_if_not(first, stmts.end(), is_store_or_let);
    if (end == first) {
      result.push_back(map_children(
          *first++, [&](const Stmt& child) { return group_accesses(child, capabilities); }));
      continue;
    }
    for (const Stmt& stmt : group_loads(interleave_stores({first, end}), capabilities))
      result.push_back(specialize_stride(stmt));
    first = end;
  }
  return block(result);
}

}  // namespace stridegen::lower
