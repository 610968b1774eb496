// What the files that ask LLVM about processors share.
#pragma once

#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>

#include "targets/llvm/emit.h"

namespace stridegen::targets {

bool is_x86(const std::string& triple);
// The architecture's baseline: the processor whose features every other one has.
Machine::Processor baseline_processor(const std::string& triple);
// Throws std::invalid_argument for a triple that is not supported.
const llvm::Target& find_target(const std::string& triple);
std::unique_ptr<llvm::MCSubtargetInfo> subtarget(const std::string& triple,
                                                 const Machine::Processor& processor);
// The features that generated code can detect, and that a level may therefore add to a processor.
std::vector<std::string> detectable_features(const std::string& triple);

// The number of those that code compiled for this processor requires.
size_t count_features(const std::string& triple, const Machine::Processor& processor);

}  // namespace stridegen::targets
