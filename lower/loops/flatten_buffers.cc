// Storage flattening: replaces an access's subscripts with one address. See passes.h.
#include <algorithm>
#include <map>

#include "lower/contract/tensor_binding.h"
#include "lower/loops/passes.h"

namespace stridegen::lower {
namespace {

bool has_physical_axes(const Buffer& buffer) {
  return buffer->scope == Scope::texture || buffer->scope == Scope::paged;
}

// One address, or for a texture or a page table one row-major index for each group of stored axes
// between two separators.
Exprs physical_indices(const Buffer& buffer, const Exprs& stored) {
  if (!has_physical_axes(buffer)) return {address_of(buffer, stored)};
  Exprs physical = {0};
  for (size_t axis = 0; axis < stored.size(); ++axis) {
    if (std::ranges::count(buffer->separators, static_cast<int>(axis)) != 0)
      physical.emplace_back(0);
    physical.back() = physical.back() * buffer->shape[axis] + stored[axis];
  }
  physical.back() = physical.back() + buffer->elem_offset;
  return physical;
}

}  // namespace

Stmt flatten_buffers(const Stmt& body) {
  std::map<uint64_t, Buffer> flattened;
  const auto flat = [&](const Buffer& buffer) {
    Buffer& result = flattened[buffer->id];
    if (result) return result;
    BufferInfo info = *buffer;
    info.shape = physical_shape(
        buffer->shape, has_physical_axes(buffer) ? buffer->separators : std::vector<int>());
    info.has_gaps =
        !is_integer(info.elem_offset, 0) || info.strides != compact_strides(buffer->shape);
    info.unflattened = buffer;
    info.strides.clear();
    if (!is_integer(info.elem_offset, 0)) info.align_bytes = bytes(info.element);
    info.elem_offset = 0;
    return result = make_buffer(info);
  };
  Rewriter flatten_loads([&](const Expr& expr, Rewriter& self) {
    if (!expr->reads_memory) return expr;
    Expr node = self.children(expr);
    if (node.op() != Op::load || expr.op() != Op::load) return node;
    return load(flat(node->buffer), physical_indices(node->buffer, indices_of(node)),
                predicate_of(node));
  });
  return rewrite_up(body, [&](const Stmt& given) -> Stmt {
    Stmt stmt = map_own_exprs(given, std::ref(flatten_loads));
    if (const auto* store = stmt.as<Store>()) {
      return Store{flat(store->buffer), physical_indices(store->buffer, store->indices),
                   store->value, store->predicate, store->mode};
    }
    // Scratch memory keeps its shape for plan_memory.
    const auto* allocate = stmt.as<Allocate>();
    const bool is_on_chip = allocate != nullptr && (allocate->buffer->scope == Scope::local ||
                                                    allocate->buffer->scope == Scope::shared);
    return is_on_chip ? Allocate{flat(allocate->buffer)} : stmt;
  });
}

}  // namespace stridegen::lower
