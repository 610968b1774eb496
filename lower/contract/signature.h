#pragma once

#include "te/module.h"
#include "tir/program.h"

namespace stridegen::lower {

// The parameters as their author wrote them, for headers and run-time signatures.
tir::Signature signature_of(const te::Kernel& kernel, const tir::Target& target);

}  // namespace stridegen::lower
