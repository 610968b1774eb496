#include "targets/llvm/live_vectors.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>

#include <bit>
#include <vector>

#include "targets/llvm/instructions.h"

namespace stridegen::targets {
namespace {

// The next power of two.
int padded_lanes(const llvm::Value* vector) {
  return static_cast<int>(std::bit_ceil(static_cast<unsigned>(lanes_of(vector))));
}

// The vector's first lanes, or the vector followed by undefined lanes, computed before `place`.
llvm::Value* resized(llvm::Value* vector, int lanes, llvm::Instruction* place) {
  llvm::IRBuilder<> ir(place);
  return part_of(ir, vector, lanes_of(vector), 0, lanes);
}

// The instructions that give a vector whose length is no power of two. Masks are left alone.
std::vector<llvm::Instruction*> odd_vectors(llvm::Function& function) {
  std::vector<llvm::Instruction*> found;
  for (llvm::Instruction& each : llvm::instructions(function)) {
    if (each.getType()->isVectorTy() && each.getType()->getScalarSizeInBits() > 1 &&
        lanes_of(&each) != padded_lanes(&each))
      found.push_back(&each);
  }
  return found;
}

void pad_phi(llvm::PHINode* phi) {
  const int lanes = padded_lanes(phi);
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
    if (padded == nullptr) padded = resized(value, padded_lanes(value), value->getNextNode());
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
