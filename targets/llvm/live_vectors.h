// LLVM splits a vector into scalars if it lives from one basic block into another and its length is
// no power of two, as for 32 pixels of three channels. This pads such vectors on their way.
#pragma once

#include <llvm/IR/Module.h>

namespace stridegen::targets {

// Comes after optimisation, which would undo it.
void pad_live_vectors(llvm::Module& module);

}  // namespace stridegen::targets
