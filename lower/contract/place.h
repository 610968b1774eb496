// Where the elements of a tensor of the source are.
#pragma once

#include <map>
#include <optional>

#include "lower/contract/contract.h"
#include "te/module.h"
#include "tir/index_map.h"

namespace stridegen::lower {

// What a DLTensor of it says, or would say.
struct Descriptor {
  Exprs shape;  // the stored one
  Exprs strides;
  Expr byte_offset = 0;
  // Of the first element, as far as alignment goes: on a device, from the start of the allocation.
  Expr address = 0;

  [[nodiscard]] Expr has_elements() const { return all_positive(shape); }
};

struct Place {
  Buffer buffer;
  Exprs shape;                     // the logical one
  std::optional<IndexMap> layout;  // logical to stored indices
  std::optional<IndexMap> window;  // stored indices to the buffer's, for a slice
  // None where strides cannot describe it: a slice of a layout, a texture or a page table.
  std::optional<Descriptor> descriptor;

  [[nodiscard]] Exprs buffer_indices(const Exprs& logical) const {
    const Exprs stored = layout ? layout->apply(logical) : logical;
    return window ? window->apply(stored) : stored;
  }
};

// The meaning of one kernel's names: the entry kernel's, or a callee's at one call.
struct Frame {
  Substitution scalars;              // each i64 among them is a cast of an index expression
  std::map<uint64_t, Place> places;  // by the id of the source's buffer
  std::vector<Var> free_scalars;     // the entry kernel's scalar parameters that are no sizes
  std::string context;               // starts each message: "" or "in the call of f, "
};

// The language's integer arithmetic as exact arithmetic, whether or not it wraps. The caller must
// see to it that it does not.
Expr as_exact(const Expr& expr);

// A shape, a stride or the like, which is checked at entry not to overflow.
Expr size_in(const Frame& frame, const Expr& size, Contract& contract, Span span);

// Of a tensor with the given logical shape. Throws CompileError for a map that is not one-to-one.
struct StoredForm {
  std::optional<IndexMap> layout;
  std::vector<StoredExtent> extents;

  [[nodiscard]] Exprs shape() const;
};
StoredForm stored_form(const te::TensorInfo& tensor, const Exprs& shape,
                       const Substitution& scalars);

// A layout is one-to-one only where these are positive.
void check_split_sizes(const StoredForm& form, const te::TensorInfo& tensor, Contract& contract);

// What the target makes of a declared scope.
Scope scope_on(const Target& target, const te::TensorInfo& tensor);
Exprs physical_shape(const Exprs& stored_shape, const std::vector<int>& separators);
int channels_of(Scope scope, const Exprs& stored_shape);
// Width, height and depth in texels.
Exprs image_extents(const Buffer& texture);

}  // namespace stridegen::lower
