// Views, slices and ensure_*: new places in old memory.
#pragma once

#include "lower/contract/place.h"

namespace stridegen::lower {

// Gathers a kernel's steps, and its callees'.
struct FlowBuilder {
  const Target& target;
  Contract contract;
  Flow flow;
  std::vector<Var> pinned;  // handles of the temporaries that must be stored whole
  bool calls_externs = false;
  int64_t temporary_align_bytes = 1;  // the most that any callee or ensure_aligned asks for

  // Scratch memory for a compact tensor of this stored shape.
  Place add_temporary(BufferInfo info, Span span);
  // The same with declared strides, which are checked to keep its elements apart.
  Place add_strided_temporary(BufferInfo info, Span span);
  // A compact copy, made only where `condition` holds.
  Place add_copy(const Place& source, const std::string& name, int64_t align_bytes,
                 const Expr& condition, Span span);
  // Bytes from the buffer's handle to the place's first element.
  [[nodiscard]] static Expr first_byte(const Place& place);
};

Place place_view(const te::View& view, Frame& frame, FlowBuilder& builder);
Place place_slice(const te::Slice& slice, Frame& frame, FlowBuilder& builder);
Place place_ensure(const te::Ensure& ensure, Frame& frame, FlowBuilder& builder);

}  // namespace stridegen::lower
