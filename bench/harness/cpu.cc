#include <optional>
#include <stdexcept>

#include "bench/harness/platform.h"
#include "bench/peers/peers.h"

namespace stridegen::bench {
namespace {

class Cpu : public Platform {
 public:
  explicit Cpu(const Job& job) : job_(job) {}

  [[nodiscard]] std::string name() const override { return "cpu"; }

  Runtime& runtime() override {
    if (!runtime_) {
      runtime_.emplace(job_.runtime_path, RUNTIME_FUNCTION(sg_context_create), "cpu");
      runtime_->call(RUNTIME_FUNCTION(sg_context_set_threads), job_.threads);
    }
    return *runtime_;
  }

  std::vector<DLTensor> arguments(const Tensors& tensors) override {
    std::vector<DLTensor> result;
    for (const Tensor& tensor : tensors) result.push_back(tensor.to_dlpack());
    return result;
  }

  Call built_in_peer(const std::string& name, const std::string& operation,
                     const Tensors& tensors) override {
    if (name == "plain") return plain_peer(operation, tensors);
    if (name == "openblas") return openblas_peer(operation, tensors);
    if (name == "onednn") return onednn_peer(operation, tensors);
    throw std::runtime_error("no CPU peer is called " + name);
  }

 private:
  const Job& job_;
  std::optional<Runtime> runtime_;
};

}  // namespace

std::unique_ptr<Platform> make_cpu(const Job& job) { return std::make_unique<Cpu>(job); }

}  // namespace stridegen::bench
