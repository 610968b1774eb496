// Binds the source's tensors to memory, and works out their stored and physical shapes.
#pragma once

#include <map>
#include <optional>

#include "lower/contract/contract.h"
#include "te/module.h"
#include "tir/index_map.h"

namespace stridegen::lower {

// A tensor's fields as a DLTensor has them, for a parameter or for the argument of a `call`.
struct Descriptor {
  Exprs shape;  // the stored one
  Exprs strides;
  Expr byte_offset = 0;
  // The first element's address, for testing its alignment. On a device it counts from the start of
  // the allocation.
  Expr address = 0;

  [[nodiscard]] Expr has_elements() const { return all_positive(shape); }
};

// The buffer that holds a tensor of the source, and how the tensor's indices map to the buffer's.
struct TensorBinding {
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

// The bindings of one kernel's names: the entry kernel's, or a callee's at one call site.
struct Frame {
  Substitution scalars;  // each i64 among them is a cast of an index expression
  std::map<uint64_t, TensorBinding> bindings;  // by the id of the source's buffer
  std::vector<Var> free_scalars;  // the entry kernel's scalar parameters that are no sizes
  std::string context;            // starts each message: "" or "in the call of f, "
};

// Rewrites the language's i64 arithmetic as `index` arithmetic, which does not wrap. The caller
// must make sure that it cannot overflow.
Expr as_exact(const Expr& expr);

// Evaluates an extent, a stride or the like in a frame, and adds the check that it does not
// overflow.
Expr size_in(const Frame& frame, const Expr& size, Contract& contract, Span span);

// A tensor's layout and stored extents, for a given logical shape. stored_form throws CompileError
// for a layout that is not one-to-one.
struct StoredForm {
  std::optional<IndexMap> layout;
  std::vector<StoredExtent> extents;

  [[nodiscard]] Exprs shape() const;
};
StoredForm stored_form(const te::TensorInfo& tensor, const Exprs& shape,
                       const Substitution& scalars);

// Checks that the layout's divisors are positive, without which it is not one-to-one.
void check_split_sizes(const StoredForm& form, const te::TensorInfo& tensor, Contract& contract);

// The scope that a tensor really has on the target. On the CPU, for example, a texture is plain
// memory.
Scope scope_on(const Target& target, const te::TensorInfo& tensor);
Exprs physical_shape(const Exprs& stored_shape, const std::vector<int>& separators);
int channels_of(Scope scope, const Exprs& stored_shape);
// Width, height and depth in texels.
Exprs image_extents(const Buffer& texture);

}  // namespace stridegen::lower
