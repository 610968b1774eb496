// What the files that ask LLVM about processors share.
#pragma once

#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>

#include "targets/llvm/emit.h"

namespace stridegen::targets {

// The architecture's baseline: the processor whose features every other one has.
Machine::Processor baseline_processor(const Platform& platform);
const llvm::Target& find_target(const std::string& triple);
std::unique_ptr<llvm::MCSubtargetInfo> subtarget(const std::string& triple,
                                                 const Machine::Processor& processor);
// The features that generated code can detect, and that a level may therefore add to a processor.
std::vector<std::string> detectable_features(const Platform& platform);

// The number of those that code compiled for this processor requires.
size_t count_features(const Machine& machine, const Machine::Processor& processor);

}  // namespace stridegen::targets
