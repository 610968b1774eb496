// Where a case runs: the CPU, or a device whose buffers and queue all contestants share.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "bench/harness/job.h"
#include "bench/harness/race.h"
#include "bench/harness/runtime.h"
#include "bench/harness/tensor.h"

namespace stridegen::bench {

class Platform {
 public:
  virtual ~Platform() = default;

  [[nodiscard]] virtual std::string name() const = 0;

  // For stridegen's kernels. It is loaded on first use, so that peers can run without it.
  virtual Runtime& runtime() = 0;
  virtual std::vector<DLTensor> arguments(const Tensors& tensors) = 0;

  // Empty if the peer lacks the operation. On a device a call only enqueues.
  virtual Call built_in_peer(const std::string& name, const std::string& operation,
                             const Tensors& tensors) = 0;
  virtual void sync_peers() {}

  // Copy an argument's storage from and to the host.
  virtual void upload(size_t /*argument*/) {}
  virtual void download(size_t /*argument*/) {}
};

// `job` and `storage` must outlive the platform.
std::unique_ptr<Platform> make_cpu(const Job& job);
std::unique_ptr<Platform> make_opencl(const Job& job, const std::vector<Storage>& storage);
std::unique_ptr<Platform> make_vulkan(const Job& job, const std::vector<Storage>& storage);

}  // namespace stridegen::bench
