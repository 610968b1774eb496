#pragma once

#include "runtime/context.h"

namespace stridegen::runtime {

// Copies between any two of host views, paged tensors, and views of the context's buffers and
// images. All is checked before the first write.
void copy_tensor(Context& ctx, const DLTensor* from, const DLTensor* to);

}  // namespace stridegen::runtime
