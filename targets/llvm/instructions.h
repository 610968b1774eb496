// The tables of vector instructions for x86-64, AArch64 and WebAssembly, and their LLVM intrinsics.
#pragma once

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IRBuilder.h>

#include <algorithm>
#include <functional>
#include <vector>

#include "targets/llvm/platform.h"
#include "tir/target.h"

namespace stridegen::targets {

// The operand of an AVX-512 intrinsic that leaves the rounding mode as it is.
constexpr int x86_current_rounding = 4;

inline int lanes_of(const llvm::Value* vector) {
  return static_cast<int>(llvm::cast<llvm::FixedVectorType>(vector->getType())->getNumElements());
}

// Lanes past the vector's end are poison.
inline llvm::Value* part_of(llvm::IRBuilder<>& ir, llvm::Value* vector, int lanes, int first,
                            int count) {
  const int inside = std::min(count, lanes - first);
  return ir.CreateShuffleVector(vector, llvm::createSequentialMask(first, inside, count - inside));
}

// Unlike LLVM's own function, this takes a single part too.
inline llvm::Value* concatenated(llvm::IRBuilder<>& ir, const std::vector<llvm::Value*>& parts) {
  return parts.size() == 1 ? parts[0] : llvm::concatenateVectors(ir, parts);
}

// The rows of the architecture's table whose features, such as "+avx2", the processor has.
std::vector<tir::Instruction> instructions_of(const Platform& platform,
                                              const std::function<bool(const char*)>& has_features);

// Emits one instruction. The operands have the types of the operation, at the instruction's width.
llvm::Value* emit_instruction(llvm::IRBuilder<>& ir, const Platform& platform,
                              const tir::Instruction& instruction, llvm::Type* result,
                              std::vector<llvm::Value*> operands);

}  // namespace stridegen::targets
