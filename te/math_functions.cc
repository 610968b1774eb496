// One row for each math function: its reference formula, and its error bound on each device.
#include "te/math_functions.h"

#include <algorithm>
#include <cmath>

#include "tir/diagnostic.h"

namespace stridegen::te {
namespace {

using enum tir::Device;
using tir::Device;
using tir::Op;

// The bounds of docs/language.md, plus half an ULP for rounding the reference value itself.
// Vulkan computes these functions only in f32, so its absolute bounds are for that type.
constexpr double usual_ulps = 4.5;
constexpr double max_opencl_ulps = 16.5;
constexpr double vulkan_ulps = 16.5;
constexpr double f32_epsilon = 0x1p-23;

ErrorBound exp_error(Device device, double x, double /*y*/) {
  return {device == vulkan ? 4 + 2 * std::min(std::fabs(x), 800.0) : usual_ulps};
}

ErrorBound log_error(Device device, double x, double /*y*/) {
  const bool is_near_one = std::fabs(x) >= 0.5 && std::fabs(x) <= 2;
  return {usual_ulps, device == vulkan && is_near_one ? 4 * f32_epsilon : 0};
}

ErrorBound tanh_error(Device device, double /*x*/, double /*y*/) {
  if (device == vulkan) return {16, 8 * f32_epsilon};
  return {device == cpu ? usual_ulps : 5.5};
}

ErrorBound erf_error(Device device, double /*x*/, double /*y*/) {
  if (device == vulkan) return {.absolute = 1e-6};
  return {device == cpu ? usual_ulps : max_opencl_ulps};
}

ErrorBound sine_error(Device device, double /*x*/, double /*y*/) {
  return device == vulkan ? ErrorBound{.absolute = 1e-6} : ErrorBound{usual_ulps};
}

// For a function that Vulkan computes without a division or a root, and OpenCL within 4 ULP.
ErrorBound usual_error(Device /*device*/, double /*x*/, double /*y*/) { return {usual_ulps}; }

// For a function with a division or a root, which on Vulkan are inexact. OpenCL allows up to 6 ULP.
ErrorBound quotient_error(Device device, double /*x*/, double /*y*/) {
  return {device == cpu ? usual_ulps : device == opencl ? 6.5 : vulkan_ulps};
}

// Vulkan's result is the tangent of an angle within 1e-6 of x, which may lie across a pole.
ErrorBound tan_error(Device device, double x, double y) {
  ErrorBound bound = quotient_error(device, x, y);
  if (device != vulkan || std::fabs(x) <= 0.75) return bound;
  constexpr double angle = 1e-6;
  const double slope = std::fabs(std::tan(x));
  bound.absolute = angle * slope < 1 ? angle * (1 + slope * slope) / (1 - angle * slope) : HUGE_VAL;
  return bound;
}

ErrorBound pow_error(Device device, double x, double y) {
  if (device != vulkan || x == 0 || !std::isfinite(x * y))
    return {device == cpu ? usual_ulps : max_opencl_ulps};
  // Vulkan inherits the error of exp2(y * log2(x)).
  return {usual_ulps + 4 * std::fabs(y * std::log2(std::fabs(x)))};
}

constexpr MathFunction functions[] = {
    {Op::exp, [](auto x, auto) { return std::exp(x); }, exp_error},
    {Op::exp2, [](auto x, auto) { return std::exp2(x); }, usual_error},
    {Op::expm1, [](auto x, auto) { return std::expm1(x); }, usual_error},
    {Op::log, [](auto x, auto) { return std::log(x); }, log_error},
    {Op::log2, [](auto x, auto) { return std::log2(x); }, usual_error},
    {Op::log1p, [](auto x, auto) { return std::log1p(x); }, usual_error},
    {Op::sinh, [](auto x, auto) { return std::sinh(x); }, quotient_error},
    {Op::cosh, [](auto x, auto) { return std::cosh(x); }, quotient_error},
    {Op::tanh, [](auto x, auto) { return std::tanh(x); }, tanh_error},
    {Op::erf, [](auto x, auto) { return std::erf(x); }, erf_error},
    {Op::sin, [](auto x, auto) { return std::sin(x); }, sine_error},
    {Op::cos, [](auto x, auto) { return std::cos(x); }, sine_error},
    {Op::tan, [](auto x, auto) { return std::tan(x); }, tan_error},
    {Op::asin, [](auto x, auto) { return std::asin(x); }, quotient_error},
    {Op::acos, [](auto x, auto) { return std::acos(x); }, quotient_error},
    {Op::atan, [](auto x, auto) { return std::atan(x); }, quotient_error},
    {Op::atan2, [](auto x, auto y) { return std::atan2(x, y); }, quotient_error},
    {Op::hypot, [](auto x, auto y) { return std::hypot(x, y); }, quotient_error},
    {Op::pow, [](auto x, auto y) { return std::pow(x, y); }, pow_error},
};

constexpr bool needs_reference(const tir::OpInfo& row) {
  return row.is_function && tir::is_math_function(row.op);
}
static_assert(tir::has_one_row_for_each(functions, needs_reference),
              "each math function of operations.def needs its reference value here");

}  // namespace

const MathFunction& math_function(Op op) {
  const auto* found = std::ranges::find(functions, op, &MathFunction::op);
  expect(found != std::end(functions), "the operation is not a math function of the language");
  return *found;
}

}  // namespace stridegen::te
