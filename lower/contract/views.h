// Binds views, slices and ensure_* to the memory of their sources, and allocates intermediates.
#pragma once

#include "lower/contract/tensor_binding.h"

namespace stridegen::lower {

// The stage graph and the contract of a kernel and its callees, while they are being built.
struct GraphBuilder {
  const Target& target;
  Contract contract;
  StageGraph graph;
  std::vector<Var> materialized;  // handles of the temporaries that must be stored whole
  bool calls_externs = false;
  int64_t temporary_align_bytes = 1;  // the most that any callee or ensure_aligned asks for

  // Scratch memory for a compact tensor of this stored shape.
  TensorBinding add_temporary(BufferInfo info, Span span);
  // The same with declared strides, which are checked to keep its elements apart.
  TensorBinding add_strided_temporary(BufferInfo info, Span span);
  // A compact copy, made only where `condition` holds.
  TensorBinding add_copy(const TensorBinding& source, const std::string& name, int64_t align_bytes,
                         const Expr& condition, Span span);
  // The distance in bytes from the buffer's handle to the tensor's first element.
  [[nodiscard]] static Expr first_byte(const TensorBinding& binding);
};

TensorBinding bind_view(const te::View& view, Frame& frame, GraphBuilder& builder);
TensorBinding bind_slice(const te::Slice& slice, Frame& frame, GraphBuilder& builder);
TensorBinding bind_ensure(const te::Ensure& ensure, Frame& frame, GraphBuilder& builder);

}  // namespace stridegen::lower
