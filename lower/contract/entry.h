// The checks on the entry kernel's DLTensors.
#pragma once

#include "lower/contract/place.h"

namespace stridegen::lower {

// Sets the flow's parameters, and returns the kernel's frame.
Frame enter_kernel(const te::Kernel& kernel, const Target& target, Contract& contract, Flow& flow);

// A parameter's bytes, measured from its first element.
struct Footprint {
  te::Tensor param;
  Buffer buffer;
  Expr data;     // the DLTensor's
  Expr address;  // as in Descriptor
  Expr has_elements;
  Expr low;
  Expr high;      // one past the end
  Exprs reaches;  // unless it is compact: along each axis, in elements
};

Footprint check_footprint(const te::Tensor& param, const Place& place, const Expr& data,
                          Contract& contract);
// Of each written parameter with itself and with all others. `footprints` go with the kernel's
// parameters, and a scalar's is empty. Returns the pairs that might yet be allowed to run in place.
std::vector<InPlaceCandidate> check_overlap(const te::Kernel& kernel,
                                            const std::vector<Footprint>& footprints,
                                            const Target& target, Contract& contract);
// No two of its elements have the same address.
Expr elements_are_distinct(const Buffer& buffer);

}  // namespace stridegen::lower
