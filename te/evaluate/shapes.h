// Stored shapes and symbols, found by trying values where the compiler uses algebra.
#pragma once

#include <memory>
#include <vector>

#include "te/evaluate/frame.h"

namespace stridegen::te::reference {

Shape stored_shape(Frame& frame, const TensorInfo& tensor);

// The tensor over storage of its stored shape.
Array make_array(Frame& frame, const TensorInfo& tensor, std::shared_ptr<Storage> storage);

// Gives the kernel's symbols their values, and refuses shapes that then differ from the declared
// ones. `tensors` has an entry for each parameter, null for a scalar. Scalars are already set.
void bind_symbols(Frame& frame, const Kernel& kernel,
                  const std::vector<std::shared_ptr<Storage>>& tensors);

}  // namespace stridegen::te::reference
