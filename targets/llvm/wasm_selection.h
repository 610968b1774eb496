// Rewrites IR into the forms from which LLVM 19 selects good WebAssembly instructions.
#pragma once

#include <llvm/IR/Module.h>

namespace stridegen::targets {

// Comes after optimisation, which would undo it.
void prepare_wasm_selection(llvm::Module& module);

}  // namespace stridegen::targets
