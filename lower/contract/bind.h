// Matches arguments against their parameters' declarations: binds the symbols, and checks shapes,
// strides and offsets. The entry kernel's DLTensors and the arguments of a `call` are treated
// alike.
#pragma once

#include "lower/contract/tensor_binding.h"

namespace stridegen::lower {

struct Argument {
  te::Tensor param;
  Descriptor given;
};

// Gives each symbol of `kernel` its value in `frame`, which holds the scalar parameters already.
// With `as_variables`, each gets a Let of its own name.
void bind_symbols(const te::Kernel& kernel, const std::vector<Argument>& arguments,
                  bool as_variables, Frame& frame, Contract& contract);

// Checks the shape, and returns a binding that so far has only its logical shape and its layout.
TensorBinding check_shape(const Argument& argument, const Frame& frame, Contract& contract,
                          Exprs& stored_shape);
// Returns the strides that the body may use.
Exprs check_strides(const Argument& argument, const Exprs& stored_shape, Scope scope,
                    const Frame& frame, Contract& contract);
void check_offset(const Argument& argument, const Expr& has_elements, const Frame& frame,
                  Contract& contract);

}  // namespace stridegen::lower
