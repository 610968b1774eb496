// Arguments for a kernel, generated from its declaration.
#pragma once

#include <concepts>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "te/evaluate/evaluate.h"
#include "tests/support/view.h"

namespace stridegen::test {

struct Argument {
  Argument(View view) : value(std::move(view)) {}
  Argument(double real) : value(real) {}
  template <std::integral Integer>
  Argument(Integer integer) : value(static_cast<int64_t>(integer)) {}

  [[nodiscard]] const View* view() const { return std::get_if<View>(&value); }

  std::variant<int64_t, double, View> value;
};
using Arguments = std::vector<Argument>;

// For symbols and integer scalars.
using Sizes = std::vector<std::pair<std::string, int64_t>>;

// Each tensor gets `forms[its position]`, or the nearest form that its attributes allow. A scalar
// that `sizes` lacks is random.
Arguments make_arguments(const te::Kernel& kernel, const Sizes& sizes,
                         const std::vector<Form>& forms, Data data, Random& random);

te::Evaluation evaluate(const te::Kernel& kernel, const Arguments& arguments,
                        tir::Device device = tir::Device::cpu);

// A line for each argument.
std::string describe(const te::Kernel& kernel, const Arguments& arguments);

}  // namespace stridegen::test
