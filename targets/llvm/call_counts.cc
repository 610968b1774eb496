// Instrumentation that lets the tests see which schedule variants their calls reach.
#include "targets/llvm/module.h"

namespace stridegen::targets {

void ModuleBuilder::emit_call_count(llvm::IRBuilder<>& builder, const tir::Function& callee) {
  if (!counts_calls) return;
  llvm::GlobalVariable*& count = call_counts_[callee.variant];
  if (count == nullptr) {
    count = new llvm::GlobalVariable(module, integer(64), false, llvm::GlobalValue::InternalLinkage,
                                     builder.getInt64(0), "sg.calls");
  }
  builder.CreateStore(
      builder.CreateAdd(builder.CreateLoad(integer(64), count), builder.getInt64(1)), count);
}

void ModuleBuilder::export_call_counts() {
  llvm::StructType* entry = llvm::StructType::get(pointer(), pointer());
  std::vector<llvm::Constant*> entries;
  for (const auto& [variant, count] : call_counts_)
    entries.push_back(llvm::ConstantStruct::get(entry, {text(variant), count}));
  entries.push_back(llvm::Constant::getNullValue(entry));
  llvm::ArrayType* type = llvm::ArrayType::get(entry, entries.size());
  module.insertGlobalVariable(
      new llvm::GlobalVariable(type, true, llvm::GlobalValue::ExternalLinkage,
                               llvm::ConstantArray::get(type, entries), "sg_call_counts"));
}

}  // namespace stridegen::targets
