// WebAssembly has no guard pages: a stack that overflows runs into the program's data, and by
// default it has only 64 KiB. So an entry point compares what its callees need with what is left.
#pragma once

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

namespace stridegen::targets {

// Both give bytes, as an i64. The first is a placeholder until `resolve_stack_needs`. The
// second is negative if the function's own frame does not fit.
llvm::Value* emit_stack_needed(llvm::IRBuilder<>& ir);
llvm::Value* emit_stack_left(llvm::IRBuilder<>& ir);

// Comes after optimisation, which moves most of a function's stack slots into registers.
void resolve_stack_needs(llvm::Module& module);

}  // namespace stridegen::targets
