// Compiles .te text, links it with `cc` and loads it: the object that a user would get.
#pragma once

#include <stridegen/runtime.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "driver/compile.h"
#include "tests/support/emulator.h"

namespace stridegen::test {

// `target` is "opencl", "vulkan", "cpu" for the default levels, one CPU level ("x86-64-v3"), or
// "aarch64" for its default levels. That and its single levels ("generic+dotprod") are emulated.
// So are "wasm", "mingw" and "msvc". The last two may be followed by a level: "msvc:x86-64-v3".
driver::Options options_for(const std::string& target);
bool host_can_run(const std::string& target);
// Whether the kernels run in another process: those for another platform, and under `./dev emulate`
// those for an x86 level that this processor lacks.
bool is_emulated(const driver::Options& options);

// One for each device, made on first use. Throws where the driver is missing.
sg_context* context_for(tir::Device device);

struct LoadedKernel {
  std::shared_ptr<const te::Kernel> definition;
  const sg_signature* signature = nullptr;
  tir::Device device = tir::Device::cpu;
  std::shared_ptr<const Emulator> emulator;  // in place of the signature
};

class Library {
 public:
  // `c_source` is linked in, and may include "kernels.h". Throws what driver::compile throws.
  Library(const std::string& source, driver::Options options, const std::string& c_source = "");

  LoadedKernel operator[](const std::string& name) const;
  // All but the externs, in source order.
  [[nodiscard]] std::vector<LoadedKernel> kernels() const;
  [[nodiscard]] void* symbol(const std::string& name) const;
  // How often each schedule variant was called so far, by its label, such as "elementwise/dense".
  // Empty without Options::count_calls, and for an emulated library.
  [[nodiscard]] std::map<std::string, int64_t> call_counts() const;

 private:
  driver::Options options_;
  te::Module module_;
  std::shared_ptr<void> handle_;
  std::shared_ptr<const Emulator> emulator_;
};

}  // namespace stridegen::test
