// Holds arguments to their parameters' declarations. The entry kernel's DLTensors and the
// arguments of a call go the same way.
#pragma once

#include "lower/contract/place.h"

namespace stridegen::lower {

struct Argument {
  te::Tensor param;
  Descriptor given;
};

// Gives each symbol of `kernel` its value in `frame`, which holds the scalar parameters already.
// With `as_variables`, each gets a Let of its own name.
void bind_symbols(const te::Kernel& kernel, const std::vector<Argument>& arguments,
                  bool as_variables, Frame& frame, Contract& contract);

// Checks the shape, and returns a place that has only its logical shape and its layout.
Place check_shape(const Argument& argument, const Frame& frame, Contract& contract,
                  Exprs& stored_shape);
// Returns the strides that the body may use.
Exprs check_strides(const Argument& argument, const Exprs& stored_shape, Scope scope,
                    const Frame& frame, Contract& contract);
void check_offset(const Argument& argument, const Expr& has_elements, const Frame& frame,
                  Contract& contract);

}  // namespace stridegen::lower
