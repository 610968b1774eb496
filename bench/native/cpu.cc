#include <stdexcept>

#include "bench/native/platform.h"
#include "bench/peers/peers.h"

namespace stridegen::bench {
namespace {

Call any_plain_peer(const std::string& operation, const Tensors& tensors) {
  for (const auto peer :
       {plain_peer, imaging_peer, numeric_peer, views_peer, inference_peer, language_peer}) {
    if (Call call = peer(operation, tensors)) return call;
  }
  return {};
}

class Cpu : public Platform {
 public:
  Cpu(const std::string& runtime_path, int threads)
      : runtime_(runtime_path, RUNTIME_FUNCTION(sg_context_create), "cpu") {
    runtime_.call(RUNTIME_FUNCTION(sg_context_set_threads), threads);
  }

  [[nodiscard]] std::string name() const override { return "cpu"; }
  [[nodiscard]] const Runtime& runtime() const override { return runtime_; }

  Call built_in_peer(const std::string& name, const std::string& operation,
                     const Tensors& tensors) override {
    if (name == "C++") return any_plain_peer(operation, tensors);
    if (name == "OpenBLAS") return openblas_peer(operation, tensors);
    if (name == "oneDNN") return onednn_peer(operation, tensors);
    throw std::runtime_error("no CPU peer is called " + name);
  }

 private:
  Runtime runtime_;
};

}  // namespace

std::unique_ptr<Platform> make_cpu(const std::string& runtime_path, int threads) {
  return std::make_unique<Cpu>(runtime_path, threads);
}

}  // namespace stridegen::bench
