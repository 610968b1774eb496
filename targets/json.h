#pragma once

#include "targets/shader/shader.h"

namespace stridegen::targets {

// All that a caller's own host code needs to know; docs/json.md describes it.
std::string json(const tir::Program& program, const std::vector<Shaders>& shaders,
                 const std::string& prefix);

}  // namespace stridegen::targets
