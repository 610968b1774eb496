// Measures the worst error of each f32 math function of one argument, over a range of bit patterns.
#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <functional>
#include <utility>

#include "te/math_functions.h"
#include "tests/fuzz/host_libraries.h"
#include "tests/fuzz/modes.h"
#include "tests/support/call.h"
#include "tests/support/functions.h"

namespace stridegen::fuzz {
namespace {

struct Function {
  std::string name;
  std::string formula;
  std::function<double(double)> exact;
};

std::vector<Function> swept_functions() {
  std::vector<Function> functions;
  for (const tir::OpInfo& row : test::math_functions()) {
    if (row.arity != 1) continue;
    functions.push_back(
        {std::string(row.spelling), test::call_of(row, {"X[i]"}),
         [exact = te::math_function(row.op).in_double](double x) { return exact(x, 0); }});
  }
  // The compiler has a cheaper exp for an argument that cannot be positive.
  functions.push_back(
      {"decay", "exp(-abs(X[i]))", [](double x) { return std::exp(-std::fabs(x)); }});
  return functions;
}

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
  double error = 0.5;  // that of a result which is rounded correctly
  float input = 0;
};

// The reference is the costly part, so all the targets share it.
std::vector<Worst> sweep(const std::vector<test::LoadedKernel>& kernels, const Function& function,
                         uint64_t first, uint64_t step) {
  constexpr uint64_t patterns = uint64_t{1} << 32;
  int64_t length = 1 << 12;
  std::vector<float> inputs(length);
  std::vector<float> outputs(length);
  std::vector<double> exact(length);
  const DLTensor x = {inputs.data(), {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, &length, nullptr, 0};
  DLTensor y = x;
  y.data = outputs.data();
  const sg_value arguments[] = {{SG_VALUE_TENSOR, 0, {.tensor = &x}},
                                {SG_VALUE_TENSOR, 0, {.tensor = &y}}};
  std::vector<Worst> worst(kernels.size());
  for (uint64_t bits = first; bits < patterns;) {
    for (int64_t at = 0; at < length; ++at) {
      inputs[at] = std::bit_cast<float>(static_cast<uint32_t>(std::exchange(bits, bits + step)));
      exact[at] = function.exact(inputs[at]);
    }
    for (size_t target = 0; target < kernels.size(); ++target) {
      if (kernels[target].signature->packed(nullptr, arguments, 2) != SG_OK)
        throw std::runtime_error("a sweep's call was refused");
      for (int64_t at = 0; at < length; ++at) {
        if (std::bit_cast<uint32_t>(outputs[at]) ==
            std::bit_cast<uint32_t>(static_cast<float>(exact[at])))
          continue;
        const double error = error_of(outputs[at], exact[at]);
        if (error > worst[target].error) worst[target] = {error, inputs[at]};
      }
    }
  }
  return worst;
}

}  // namespace

int sweep_functions(const Settings& settings) {
  constexpr double allowed_ulps = 4;
  const std::vector<Function> functions = swept_functions();
  std::string source;
  for (const Function& function : functions) {
    source += fmt::format("kernel each_{0}(X: f32[n], out Y: f32[n]) {{ Y[i] = {1} }}\n",
                          function.name, function.formula);
  }
  // Odd, so that the low bits vary too.
  const uint64_t step = (uint64_t{1} << 32) / std::max<uint64_t>(settings.count, 1) | 1;
  const std::vector<test::Library> libraries = host_libraries(source, settings, "--sweep");
  int failures = 0;
  for (const Function& function : functions) {
    std::vector<test::LoadedKernel> kernels;
    for (const test::Library& library : libraries)
      kernels.push_back(library[fmt::format("each_{}", function.name)]);
    const std::vector<Worst> worst = sweep(kernels, function, settings.first_seed % step, step);
    for (size_t i = 0; i < worst.size(); ++i) {
      fmt::print("{:10} {:5} {:.2f} ULP, at {}\n", settings.targets[i], function.name,
                 worst[i].error, worst[i].input);
      failures += worst[i].error > allowed_ulps ? 1 : 0;
    }
  }
  return failures;
}

}  // namespace stridegen::fuzz
