// Counters that an object exports on request, for the tests and for `stridegen bench`.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include <functional>
#include <map>

#include "targets/llvm/emit.h"

namespace stridegen::targets {

class ModuleBuilder;

class Instrumentation {
 public:
  Instrumentation(ModuleBuilder& builder, const HostOptions& options)
      : builder_(builder), options_(options) {}

  // Implements HostOptions::count_calls.
  void count_call(llvm::IRBuilder<>& ir, const tir::Function& callee);
  // Emits `call`, and with HostOptions::time_groups adds its duration to the callee's total.
  void time_call(llvm::IRBuilder<>& ir, const tir::Function& callee,
                 const std::function<void()>& call);
  // Adds the arrays that the options ask for.
  void export_counters();

 private:
  llvm::GlobalVariable* new_counter();
  llvm::Value* nanoseconds(llvm::IRBuilder<>& ir);
  void export_array(const char* name, llvm::StructType* record,
                    std::vector<llvm::Constant*> records);

  ModuleBuilder& builder_;
  const HostOptions& options_;
  std::map<std::string, llvm::GlobalVariable*> call_counts_;  // by variant
  std::vector<std::pair<const tir::Function*, llvm::GlobalVariable*>> times_;
};

}  // namespace stridegen::targets
