#include "targets/llvm/wasm_stack.h"

#include <llvm/IR/InstIterator.h>

#include <algorithm>
#include <map>

namespace stridegen::targets {
namespace {

constexpr const char* placeholder = "sg.stack_needed";
// For what the IR does not show: the code generator's temporaries, and the frames of the C library
// and of the runtime.
constexpr uint64_t spare_bytes = 8 << 10;

// The largest sum of frames along a chain of calls. Registers are never spilled to this stack.
class StackDepth {
 public:
  // A function that is passed to parallel_for counts as called.
  uint64_t of_callees(const llvm::Function& function) {
    uint64_t deepest = 0;
    for (const llvm::Instruction& instruction : llvm::instructions(function)) {
      for (const llvm::Value* operand : instruction.operands()) {
        if (const auto* callee = llvm::dyn_cast<llvm::Function>(operand))
          deepest = std::max(deepest, of(*callee));
      }
    }
    return deepest;
  }

 private:
  // The only recursion is that of sg.can_reach, whose frame is empty.
  uint64_t of(const llvm::Function& function) {
    const auto [known, is_new] = depths_.try_emplace(&function, 0);
    if (!is_new) return known->second;
    uint64_t frame = 0;
    for (const llvm::Instruction& instruction : llvm::instructions(function)) {
      if (const auto* slot = llvm::dyn_cast<llvm::AllocaInst>(&instruction)) {
        frame += function.getDataLayout().getTypeAllocSize(slot->getAllocatedType()) +
                 slot->getAlign().value();
      }
    }
    return known->second = frame + of_callees(function);
  }

  std::map<const llvm::Function*, uint64_t> depths_;
};

}  // namespace

llvm::Value* emit_stack_needed(llvm::IRBuilder<>& ir) {
  return ir.CreateCall(
      ir.GetInsertBlock()->getModule()->getOrInsertFunction(placeholder, ir.getInt64Ty()));
}

// The linker defines __stack_low. With one older than LLVM 16 it is 0, and the test passes.
llvm::Value* emit_stack_left(llvm::IRBuilder<>& ir) {
  auto* low = llvm::cast<llvm::GlobalVariable>(
      ir.GetInsertBlock()->getModule()->getOrInsertGlobal("__stack_low", ir.getInt8Ty()));
  low->setLinkage(llvm::GlobalValue::ExternalWeakLinkage);
  llvm::Value* now = ir.CreatePtrToInt(ir.CreateStackSave(), ir.getInt64Ty());
  return ir.CreateSub(now, ir.CreatePtrToInt(low, ir.getInt64Ty()));
}

void resolve_stack_needs(llvm::Module& module) {
  llvm::Function* declared = module.getFunction(placeholder);
  if (declared == nullptr) return;
  StackDepth depth;
  for (llvm::User* user : llvm::make_early_inc_range(declared->users())) {
    auto* call = llvm::cast<llvm::CallInst>(user);
    call->replaceAllUsesWith(llvm::ConstantInt::get(
        call->getType(), depth.of_callees(*call->getFunction()) + spare_bytes));
    call->eraseFromParent();
  }
  declared->eraseFromParent();
}

}  // namespace stridegen::targets
