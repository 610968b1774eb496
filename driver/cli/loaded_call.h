// A kernel, loaded from the very object that users get, with its arguments on its device.
#pragma once

#include <stridegen/runtime.h>

#include <optional>
#include <string_view>
#include <vector>

#include "driver/cli/arguments.h"
#include "driver/cli/inputs.h"
#include "driver/library.h"

namespace stridegen::driver::cli {

// A refusal by the kernel or the runtime is an sg::Error.
class LoadedCall {
 public:
  // Afterwards `inputs` hold what the kernel will see, even where strides make elements coincide.
  LoadedCall(const Invocation& invocation, std::string_view source, const te::Kernel& kernel,
             Inputs& inputs);

  // On a device this only enqueues.
  void call() const {
    context_.check(
        signature_->packed(context_, arguments_.data(), static_cast<int32_t>(arguments_.size())));
  }
  [[nodiscard]] const sg::Context& context() const { return context_; }
  // The address of something that the object exports, or null.
  [[nodiscard]] const void* symbol(const char* name) const { return library_.find(name); }
  // A buffer parameter's present values.
  [[nodiscard]] HostArray download(size_t param, bool column_major = false) const;

 private:
  void upload(size_t param, const Symbols& symbols, Input& input);

  const te::Kernel& kernel_;
  Library library_;  // outlives the context, which may still use it
  const sg_signature* signature_;
  sg::Context context_;
  std::vector<std::optional<sg::Tensor>> tensors_;
  std::vector<sg_value> arguments_;
};

}  // namespace stridegen::driver::cli
