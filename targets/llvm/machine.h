// What the files that ask LLVM about processors share.
#pragma once

#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>

#include "targets/llvm/emit.h"

namespace stridegen::targets {

bool is_x86(const std::string& triple);
// The one that every processor of the architecture can stand in for.
Machine::Processor baseline_processor(const std::string& triple);
// Throws std::invalid_argument for a triple that is not supported.
const llvm::Target& find_target(const std::string& triple);
std::unique_ptr<llvm::MCSubtargetInfo> subtarget(const std::string& triple,
                                                 const Machine::Processor& processor);
// How many features of x86-64 a running processor needs, to stand in for this one.
size_t count_features(const std::string& triple, const Machine::Processor& processor);

}  // namespace stridegen::targets
