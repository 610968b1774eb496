// The checks on the entry kernel's DLTensors: their descriptors (entry.cc), and the memory that
// they cover (overlap_checks.cc).
#pragma once

#include "lower/contract/tensor_binding.h"

namespace stridegen::lower {

// Adds those checks, sets the graph's parameters, and returns the kernel's frame.
Frame enter_kernel(const te::Kernel& kernel, const Target& target, bool calls_externs,
                   Contract& contract, StageGraph& graph);

// The range of bytes that a parameter covers, relative to its first element.
struct Footprint {
  te::Tensor param;
  Buffer buffer;
  Expr data;     // the DLTensor's
  Expr address;  // as in Descriptor
  Expr has_elements;
  Expr low;
  Expr high;      // one past the end
  Exprs reaches;  // unless it is compact: (extent - 1) * stride for each axis
};

Footprint check_footprint(const te::Tensor& param, const TensorBinding& binding, const Expr& data,
                          Contract& contract);
// Checks that each written parameter overlaps neither itself nor any other. `footprints` has an
// entry for each of the kernel's parameters, which is empty for a scalar. Returns the pairs that
// allow_in_place may later exempt.
std::vector<InPlaceCandidate> check_overlap(const te::Kernel& kernel,
                                            const std::vector<Footprint>& footprints,
                                            const Target& target, Contract& contract);
// A sufficient condition that no two of the buffer's elements have the same address.
Expr elements_are_distinct(const Buffer& buffer);

}  // namespace stridegen::lower
