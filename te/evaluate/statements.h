// Runs a kernel's statements on the evaluator's own storage.
#pragma once

#include "te/evaluate/frame.h"

namespace stridegen::te::reference {

// One entry of each list for each parameter. A written tensor's storage is changed in place.
struct Arguments {
  std::vector<Estimate> scalars;
  std::vector<std::shared_ptr<Storage>> tensors;
};

// Throws Refusal.
void run(const Kernel& kernel, const Arguments& arguments, tir::Device device);

}  // namespace stridegen::te::reference
