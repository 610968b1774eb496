// Measures the worst error of each f64 math function on random arguments, against long double.
#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <numbers>
#include <random>

#include "te/math_functions.h"
#include "tests/fuzz/host_libraries.h"
#include "tests/fuzz/modes.h"
#include "tests/support/call.h"
#include "tests/support/functions.h"

namespace stridegen::fuzz {
namespace {

// Arguments of the kinds on which the expansions are likeliest to be wrong.
class Arguments {
 public:
  explicit Arguments(uint64_t seed) : random_(seed) {}

  double first() {
    const double sign = random_() % 4 == 0 ? -1 : 1;
    switch (random_() % 7) {
      case 0: return std::bit_cast<double>(random_());
      case 1: return sign * between(0, 7);
      case 2: return sign * between(0, 760);
      case 3: return sign * std::exp2(between(-60, 20));
      case 4: return 1 + sign * std::exp2(between(-53, -1));
      case 5: return between(0.65, 1.5);
      default:  // next to a multiple of pi / 2
        return static_cast<double>(static_cast<long double>(random_() % 340'000) *
                                   std::numbers::pi_v<long double> / 2);
    }
  }

  // The other leg of a triangle, mostly of a like size.
  double other_leg(double leg) { return random_() % 4 == 0 ? first() : leg * between(-3, 3); }

  // An exponent, which mostly keeps the power within the range of f64.
  double exponent_for(double base) {
    const double exponent = between(-1080, 1030) / std::log2(std::fabs(base));
    switch (random_() % 4) {
      case 0: return first();
      case 1: return std::round(exponent);
      default: return exponent;
    }
  }

 private:
  double between(double low, double high) {
    return low + (high - low) * std::ldexp(static_cast<double>(random_() >> 11), -53);
  }

  std::mt19937_64 random_;
};

// In units of the last place of the exact result.
double error_of(double got, long double exact) {
  if (std::isnan(exact) || std::isnan(got))
    return std::isnan(exact) && std::isnan(got) ? 0 : INFINITY;
  const auto rounded = static_cast<double>(exact);
  if (exact == 0 || std::isinf(rounded))
    return std::bit_cast<uint64_t>(got) == std::bit_cast<uint64_t>(rounded) ? 0 : INFINITY;
  return static_cast<double>(std::fabs(got - exact) / te::spacing(rounded, tir::Scalar::f64));
}

struct Worst {
  double error = 0;
  double x = 0;
  double y = 0;
};

std::vector<Worst> sample(const std::vector<test::Library>& libraries, const tir::OpInfo& function,
                          const Settings& settings) {
  int64_t length = 1 << 12;
  std::array<std::vector<double>, 3> data;
  std::array<DLTensor, 3> tensors = {};
  std::array<sg_value, 3> values = {};
  for (size_t i = 0; i < data.size(); ++i) {
    data.at(i).resize(length);
    tensors.at(i) = {data.at(i).data(), {kDLCPU, 0}, 1, {kDLFloat, 64, 1}, &length, nullptr, 0};
    values.at(i) = {SG_VALUE_TENSOR, 0, {.tensor = &tensors.at(i)}};
  }
  auto& [x, y, results] = data;
  Arguments arguments(settings.first_seed);
  std::vector<long double> exact(length);
  std::vector<Worst> worst(libraries.size());
  for (uint64_t done = 0; settings.goes_on(done); done += length) {
    for (int64_t at = 0; at < length; ++at) {
      x[at] = arguments.first();
      y[at] = function.arity == 1           ? 0
              : function.op == tir::Op::pow ? arguments.exponent_for(x[at])
                                            : arguments.other_leg(x[at]);
      exact[at] = te::math_function(function.op).in_long_double(x[at], y[at]);
    }
    for (size_t target = 0; target < libraries.size(); ++target) {
      const test::LoadedKernel kernel =
          libraries[target][fmt::format("each_{}", function.spelling)];
      if (kernel.signature->packed(nullptr, values.data(), 3) != SG_OK)
        throw std::runtime_error("a call was refused");
      for (int64_t at = 0; at < length; ++at) {
        const double error = error_of(results[at], exact[at]);
        if (error > worst[target].error) worst[target] = {error, x[at], y[at]};
      }
    }
  }
  return worst;
}

}  // namespace

int sample_f64_functions(const Settings& settings) {
  constexpr double allowed_ulps = 4;
  std::string source;
  for (const tir::OpInfo& function : test::math_functions()) {
    source += fmt::format("kernel each_{}(X: f64[n], Y: f64[n], out Z: f64[n]) {{ Z[i] = {} }}\n",
                          function.spelling, test::call_of(function, {"X[i]", "Y[i]"}));
  }
  const std::vector<test::Library> libraries = host_libraries(source, settings, "--f64");
  int failures = 0;
  for (const tir::OpInfo& function : test::math_functions()) {
    const std::vector<Worst> worst = sample(libraries, function, settings);
    for (size_t i = 0; i < worst.size(); ++i) {
      fmt::print("{:20} {:5} {:.2f} ULP, at {}{}\n", settings.targets[i], function.spelling,
                 worst[i].error, worst[i].x,
                 function.arity > 1 ? fmt::format(", {}", worst[i].y) : "");
      failures += worst[i].error > allowed_ulps ? 1 : 0;
    }
  }
  return failures;
}

}  // namespace stridegen::fuzz
