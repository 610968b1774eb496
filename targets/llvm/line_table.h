// DWARF line tables, which let a profiler or a debugger show the statement of the .te file that an
// instruction computes.
#pragma once

#include <llvm/IR/DIBuilder.h>

#include "targets/llvm/emit.h"

namespace stridegen::targets {

class LineTable {
 public:
  LineTable(llvm::Module& module, const SourceFile& source, const Platform& platform);

  // Each function must be described before its statements are located.
  void describe(llvm::Function* function, const tir::Function& source);
  // The line of the stage that the statement's first store belongs to. Without such a store, it is
  // that of the function's last stage.
  [[nodiscard]] llvm::DebugLoc locate(const tir::Stmt& stmt, const tir::Function& source,
                                      llvm::Function* function) const;
  void finish() { builder_.finalize(); }

 private:
  const SourceFile& source_;
  llvm::DIBuilder builder_;
  llvm::DIFile* file_;
};

}  // namespace stridegen::targets
