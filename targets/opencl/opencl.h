#pragma once

#include "targets/shader/shader.h"

namespace stridegen::targets {

// OpenCL C 1.2. The sources of several shaders can be joined into one file.
Shader opencl_shader(const tir::Function& function, const std::string& name,
                     const tir::Capabilities& level);

}  // namespace stridegen::targets
