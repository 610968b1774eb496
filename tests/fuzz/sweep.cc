#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <utility>

#include "tests/fuzz/modes.h"
#include "tests/support/call.h"

namespace stridegen::fuzz {
namespace {

struct Function {
  const char* name;
  double (*exact)(double);
};

// In units of the last place of the exact result.
double error_of(float got, double exact) {
  if (std::isnan(exact) || std::isnan(got))
    return std::isnan(exact) && std::isnan(got) ? 0 : INFINITY;
  const auto rounded = static_cast<float>(exact);
  if (exact == 0 || std::isinf(rounded))
    return std::bit_cast<uint32_t>(got) == std::bit_cast<uint32_t>(rounded) ? 0 : INFINITY;
  return std::fabs(got - exact) / te::spacing(exact, tir::Scalar::f32);
}

struct Worst {
  double error = 0;
  float input = 0;
};

Worst sweep(const test::LoadedKernel& kernel, const Function& function, uint64_t step,
            const Settings& settings) {
  constexpr uint64_t patterns = uint64_t{1} << 32;
  int64_t length = 1 << 14;
  std::vector<float> inputs(length);
  std::vector<float> outputs(length);
  const DLTensor x = {inputs.data(), {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, &length, nullptr, 0};
  DLTensor y = x;
  y.data = outputs.data();
  const sg_value arguments[] = {{SG_VALUE_TENSOR, 0, {.tensor = &x}},
                                {SG_VALUE_TENSOR, 0, {.tensor = &y}}};
  Worst worst;
  for (uint64_t bits = settings.first_seed % step; bits < patterns;) {
    for (float& input : inputs)
      input = std::bit_cast<float>(static_cast<uint32_t>(std::exchange(bits, bits + step)));
    if (kernel.signature->packed(nullptr, arguments, 2) != SG_OK)
      throw std::runtime_error("a sweep's call was refused");
    for (int64_t at = 0; at < length; ++at) {
      const double error = error_of(outputs[at], function.exact(inputs[at]));
      if (error > worst.error) worst = {error, inputs[at]};
    }
  }
  return worst;
}

}  // namespace

int sweep_functions(const Settings& settings) {
  constexpr double allowed_ulps = 4;
  const Function functions[] = {{"exp", ::exp}, {"log", ::log}, {"tanh", ::tanh},
                                {"erf", ::erf}, {"sin", ::sin}, {"cos", ::cos}};
  std::string source;
  for (const Function& function : functions) {
    source += fmt::format("kernel each_{0}(X: f32[n], out Y: f32[n]) {{ Y[i] = {0}(X[i]) }}\n",
                          function.name);
  }
  // Odd, so that the low bits vary too.
  const uint64_t step = (uint64_t{1} << 32) / std::max<uint64_t>(settings.count, 1) | 1;
  int failures = 0;
  for (const std::string& target : settings.targets) {
    const driver::Options options = test::options_for(target);
    if (options.device != tir::Device::cpu) throw std::runtime_error("--sweep is for the CPU");
    const test::Library library(source, options);
    for (const Function& function : functions) {
      const Worst worst =
          sweep(library[fmt::format("each_{}", function.name)], function, step, settings);
      fmt::print("{:10} {:5} {:.2f} ULP, at {}\n", target, function.name, worst.error, worst.input);
      std::fflush(stdout);
      failures += worst.error > allowed_ulps ? 1 : 0;
    }
  }
  return failures;
}

}  // namespace stridegen::fuzz
