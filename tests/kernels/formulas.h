// For the tests of the standard library. The evaluator shows only that the compiler follows the
// library's text, so each item is also compared with plain C++ or with literal values.
#pragma once

#include "tests/kernels/fixture.h"

namespace stridegen::test {

using Numbers = std::vector<double>;

// A view's elements, by their subscripts.
class Elements {
 public:
  explicit Elements(const View& view) : shape_(view.shape), numbers_(view.numbers()) {}

  template <typename... Subscripts>
  double operator()(Subscripts... subscripts) const {
    int64_t position = 0;
    size_t axis = 0;
    ((position = position * shape_.at(axis++) + subscripts), ...);
    return numbers_.at(position);
  }

 private:
  Shape shape_;
  Numbers numbers_;
};

// Each element is within `tolerance` of what `formula` gives for its `Rank` subscripts.
template <size_t Rank, typename Formula>
void expect_formula(const View& view, double tolerance, const Formula& formula,
                    Location location = Location::current()) {
  ASSERT_EQ(view.shape.size(), Rank);
  std::array<int64_t, Rank> at{};
  for (const double found : view.numbers()) {
    const double wanted = std::apply(formula, at);
    ASSERT_NEAR(found, wanted, tolerance)
        << "at " << testing::PrintToString(at) << ", on line " << location.line();
    for (size_t axis = Rank; axis-- > 0;) {
      at[axis] = (at[axis] + 1) % view.shape[axis];
      if (at[axis] != 0) break;
    }
  }
}

template <typename Term>
double sum(int64_t count, const Term& term) {
  double total = 0;
  for (int64_t i = 0; i < count; ++i) total += term(i);
  return total;
}

inline View fine(const Shape& shape, Form form = Form::compact, Scalar type = f32) {
  return random(type, shape, form, Data::fine);
}

inline LoadedKernel from_library(const std::string& file, const std::string& instance) {
  return compiled("import \"std/" + file + ".te\"\nexport run = " + instance)["run"];
}

inline const Library& with_import(const std::string& file, const std::string& source) {
  return compiled("import \"std/" + file + ".te\"\n" + source);
}

inline int64_t repeated(int64_t i, int64_t n) { return std::clamp<int64_t>(i, 0, n - 1); }

inline int64_t mirrored(int64_t i, int64_t n) {
  while (n > 1 && (i < 0 || i >= n)) i = i < 0 ? -i : 2 * (n - 1) - i;
  return n > 1 ? i : 0;
}

}  // namespace stridegen::test
