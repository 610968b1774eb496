// Where a case runs: the CPU, or a device whose buffers and queue all contestants share.
#pragma once

#include <memory>
#include <string>

#include "bench/native/call.h"
#include "bench/native/runtime.h"
#include "bench/native/tensor.h"

namespace stridegen::bench {

class Platform {
 public:
  virtual ~Platform() = default;

  [[nodiscard]] virtual std::string name() const = 0;
  [[nodiscard]] virtual const Runtime& runtime() const = 0;

  // Points a kernel's argument at the device's buffer for it.
  virtual void wrap(DLTensor& /*tensor*/, size_t /*argument*/) {}

  // Empty if the peer lacks the operation. On a device a call only enqueues.
  virtual Call built_in_peer(const std::string& name, const std::string& operation,
                             const Tensors& tensors) = 0;
  virtual void sync_peers() {}

  // Copy all the buffers from and to the host.
  virtual void upload() {}
  virtual void download() {}
};

std::unique_ptr<Platform> make_cpu(const std::string& runtime_path, int threads);
// A device makes one buffer for each of `tensors`, which must be compact.
std::unique_ptr<Platform> make_opencl(const std::string& runtime_path, const Tensors& tensors);
std::unique_ptr<Platform> make_vulkan(const std::string& runtime_path, const Tensors& tensors);

}  // namespace stridegen::bench
