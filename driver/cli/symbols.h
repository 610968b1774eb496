// Values for a kernel's symbols and integer scalars, from as little as the user need say.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "driver/cli/host_array.h"
#include "te/module.h"

namespace stridegen::cli {

// What a stored axis's extent is made from: `k` for `e % k`, else its result at the logical shape.
tir::Expr extent_source(const te::TensorInfo& param, size_t axis);

class Symbols {
 public:
  explicit Symbols(const te::Kernel& kernel) : kernel_(kernel) {}

  // `source` is for messages: "the command line", "x.npy".
  void set(const tir::Var& var, int64_t value, std::string source);
  // Binds the one unknown, if there is one, of each extent that is linear in it. Returns whether
  // it bound any.
  bool bind_from_shape(const te::Tensor& param, const Shape& stored, const std::string& source);
  // Gives the unknowns of shapes small values, which leave padding where a layout splits an axis.
  void choose_example_sizes();
  // Gives the unknowns of `strides` values that keep the elements apart, and those of
  // `elem_offset` 0.
  void choose_strides_and_offsets();

  // Nothing where the expression needs a value that is not here.
  [[nodiscard]] std::optional<int64_t> value_of(const tir::Expr& expr) const;
  // Both throw UsageError where the shape needs a value that is not here.
  [[nodiscard]] Shape logical_shape(const te::Tensor& param) const;
  [[nodiscard]] Shape stored_shape(const te::Tensor& param) const;
  // The stored index for a logical one.
  [[nodiscard]] Shape apply(const te::Layout& layout, const Shape& index) const;
  // " (m = 3 from x.npy, n = 5 from the command line)": those in the shape; or "".
  [[nodiscard]] std::string sources_of_shape(const te::Tensor& param) const;
  [[nodiscard]] std::vector<std::pair<std::string, int64_t>> values() const;
  // "m=3 n=5"
  [[nodiscard]] std::string to_text() const;

 private:
  struct Known {
    tir::Var var;
    int64_t value = 0;
    std::string source;
  };
  using NamedValues = std::vector<std::pair<std::string, int64_t>>;

  [[nodiscard]] tir::Exprs unknowns_in(const tir::Exprs& exprs) const;
  [[nodiscard]] Shape stored_shape_with(const te::Tensor& param, NamedValues values) const;
  [[nodiscard]] std::optional<int64_t> solve(const te::Tensor& param, size_t axis,
                                             const tir::Var& unknown, int64_t extent) const;
  [[nodiscard]] int64_t stride_for(const tir::Var& unknown) const;

  const te::Kernel& kernel_;
  std::vector<Known> known_;
};

}  // namespace stridegen::cli
