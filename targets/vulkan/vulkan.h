#pragma once

#include "targets/shader/shader.h"

namespace stridegen::targets {

// GLSL, and SPIR-V for Vulkan 1.1 that has been optimised and validated.
Shader vulkan_shader(const tir::Function& function, const std::string& name,
                     const tir::Capabilities& level);

std::string compile_glsl(const std::string& source);
std::string disassemble(const Shader& shader);

}  // namespace stridegen::targets
