// The process's contexts of the runtime. All of these need the GIL, which guards them.
#pragma once

#include <stridegen/runtime.h>

#include <string>

namespace stridegen::python {

// For CPU kernels. A caller keeps the copy for its call, since set_threads replaces the context.
sg::Context thread_pool();
// For arrays, and for kernels on a device: "cpu", "vulkan", "opencl:1". Each is opened once.
sg::Context context_named(const std::string& device);
// "cpu", "vulkan:0"
std::string name_of(const sg::Context& context);

}  // namespace stridegen::python
