#include "targets/llvm/live_vectors.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>

#include <algorithm>
#include <bit>
#include <vector>

namespace stridegen::targets {
namespace {

unsigned lanes_of(const llvm::Value* value) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(value->getType());
  return vector == nullptr ? 1 : vector->getNumElements();
}

// The vector's first lanes, or the vector followed by undefined lanes, computed before `place`.
llvm::Value* resized(llvm::Value* vector, unsigned lanes, llvm::Instruction* place) {
  const unsigned kept = std::min(lanes, lanes_of(vector));
  return llvm::IRBuilder<>(place).CreateShuffleVector(
      vector, llvm::createSequentialMask(0, kept, lanes - kept));
}

// The instructions that give a vector whose length is no power of two. Masks are left alone.
std::vector<llvm::Instruction*> odd_vectors(llvm::Function& function) {
  std::vector<llvm::Instruction*> found;
  for (llvm::Instruction& each : llvm::instructions(function)) {
    if (!std::has_single_bit(lanes_of(&each)) && each.getType()->getScalarSizeInBits() > 1)
      found.push_back(&each);
  }
  return found;
}

void pad_phi(llvm::PHINode* phi) {
  const unsigned lanes = std::bit_ceil(lanes_of(phi));
  llvm::PHINode* padded = llvm::IRBuilder<>(phi).CreatePHI(
      llvm::FixedVectorType::get(phi->getType()->getScalarType(), lanes), 2);
  for (llvm::BasicBlock* from : phi->blocks()) {
    // A switch can have several edges to one block, which must all bring the same value.
    padded->addIncoming(
        padded->getBasicBlockIndex(from) >= 0
            ? padded->getIncomingValueForBlock(from)
            : resized(phi->getIncomingValueForBlock(from), lanes, from->getTerminator()),
        from);
  }
  phi->replaceAllUsesWith(resized(padded, lanes_of(phi), phi->getParent()->getFirstNonPHI()));
  phi->eraseFromParent();
}

// Comes after pad_phi, so neither a vector of such a length nor its user is a phi.
void pad_for_other_blocks(llvm::Instruction* value) {
  llvm::Value* padded = nullptr;
  for (llvm::Use& use : llvm::make_early_inc_range(value->uses())) {
    auto* user = llvm::cast<llvm::Instruction>(use.getUser());
    if (user->getParent() == value->getParent()) continue;
    if (padded == nullptr)
      padded = resized(value, std::bit_ceil(lanes_of(value)), value->getNextNode());
    use.set(resized(padded, lanes_of(value), user));
  }
}

}  // namespace

void pad_live_vectors(llvm::Module& module) {
  for (llvm::Function& function : module) {
    for (llvm::Instruction* value : odd_vectors(function)) {
      if (auto* phi = llvm::dyn_cast<llvm::PHINode>(value)) pad_phi(phi);
    }
    for (llvm::Instruction* value : odd_vectors(function)) pad_for_other_blocks(value);
  }
}

}  // namespace stridegen::targets
