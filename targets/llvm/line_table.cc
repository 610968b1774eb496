#include "targets/llvm/line_table.h"

#include <llvm/IR/Module.h>

namespace stridegen::targets {

LineTable::LineTable(llvm::Module& module, const SourceFile& source, const Platform& platform)
    : source_(source), builder_(module), file_(builder_.createFile(source.path, source.folder)) {
  constexpr unsigned dwarf_version = 4;
  // DWARF has no code for this language, and debuggers treat C as the neutral choice.
  builder_.createCompileUnit(llvm::dwarf::DW_LANG_C99, file_, "stridegen", true, "", 0);
  module.addModuleFlag(llvm::Module::Warning, "Debug Info Version", llvm::DEBUG_METADATA_VERSION);
  if (platform.has_codeview) {
    module.addModuleFlag(llvm::Module::Warning, "CodeView", 1);
  } else {
    module.addModuleFlag(llvm::Module::Max, "Dwarf Version", dwarf_version);
  }
}

void LineTable::describe(llvm::Function* function, const tir::Function& source) {
  const unsigned line = source_.line_of(source.origins.back().span);
  function->setSubprogram(builder_.createFunction(
      file_, function->getName(), "", file_, line,
      builder_.createSubroutineType(builder_.getOrCreateTypeArray({})), line,
      llvm::DINode::FlagZero,
      llvm::DISubprogram::toSPFlags(function->hasLocalLinkage(), true, true)));
}

llvm::DebugLoc LineTable::locate(const tir::Stmt& stmt, const tir::Function& source,
                                 llvm::Function* function) const {
  const tir::Origin* found = nullptr;
  for (const auto& [buffer, writes] : accesses_of(stmt)) {
    if (!writes || found != nullptr) continue;
    // Of two names that match, such as Y and Y_sum, the longer is meant.
    for (const tir::Origin& each : source.origins) {
      if ((buffer->name + "_").starts_with(each.name + "_") &&
          (found == nullptr || each.name.size() > found->name.size()))
        found = &each;
    }
  }
  const Span span = (found != nullptr ? *found : source.origins.back()).span;
  return llvm::DILocation::get(function->getContext(), source_.line_of(span), 0,
                               function->getSubprogram());
}

}  // namespace stridegen::targets
