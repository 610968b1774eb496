// Shape inference for callers who allocate a kernel's buffers: finds the values of its symbols from
// as little as the user need say, and from those the shapes and strides of the other parameters.
#pragma once

#include <stridegen/abi.h>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "driver/shape.h"
#include "te/module.h"
#include "tir/index_map.h"
#include "tir/rewrite.h"

namespace stridegen::driver {

// What a stored axis's extent is made from: `k` for `e % k`, else its result at the logical shape.
tir::Expr extent_source(const te::TensorInfo& param, size_t axis);

struct GivenShape {
  te::Tensor param;
  tir::Exprs stored;
  std::string source;  // for messages
};

// A value is usually a number. It may also be an expression of the caller's own variables, which
// gives formulas for the shapes. A copy is cheap, and spares analysing the layouts again.
class Symbols {
 public:
  // Throws CompileError for a layout that is not one-to-one.
  explicit Symbols(const te::Kernel& kernel);

  // `source` is for messages: "the command line", "x.npy".
  void set(const tir::Var& var, int64_t value, std::string source);
  void set(const tir::Var& var, const tir::Expr& value, std::string source);
  // Binds the one unknown, if there is one, of each extent that is linear in it, for as long as
  // that binds any.
  void bind_from_shapes(const std::vector<GivenShape>& given);
  // The same for the strides and the offset that the parameter declares.
  void bind_from_placement(const te::Tensor& param, const DLTensor& given);
  // Gives the unknowns of shapes small values, which leave padding where a layout splits an axis.
  void choose_example_sizes();
  // Gives the unknowns of `strides` values that keep the elements apart, and those of
  // `elem_offset` 0.
  void choose_strides_and_offsets();

  // Nothing where the expression needs a value that is not here.
  [[nodiscard]] std::optional<int64_t> value_of(const tir::Expr& expr) const;
  // The symbols that the parameter's shape needs, and that have no value.
  [[nodiscard]] tir::Exprs missing_for(const te::Tensor& param) const;
  // Both throw UsageError if any is missing, and Failure for a shape that no array can have.
  [[nodiscard]] Shape logical_shape(const te::Tensor& param) const;
  [[nodiscard]] Shape stored_shape(const te::Tensor& param) const;
  // The stored extents, with the values put in that are known.
  [[nodiscard]] tir::Exprs stored_extents(const te::Tensor& param) const;
  // A signature has only constant strides and offsets. This adds those that the symbols decide, for
  // sg_tensor_alloc. The result points into `strides`.
  [[nodiscard]] sg_param with_placement(sg_param form, const te::Tensor& param,
                                        Shape& strides) const;
  // The stored index for a logical one.
  [[nodiscard]] Shape apply(const te::Layout& layout, const Shape& index) const;
  // " (m = 3 from x.npy, n = 5 from the command line)": those in the shape; or "".
  [[nodiscard]] std::string sources_of_shape(const te::Tensor& param) const;
  // Those that are integers.
  [[nodiscard]] std::vector<std::pair<std::string, int64_t>> values() const;
  // "m=3 n=5"
  [[nodiscard]] std::string to_text() const;

 private:
  struct Binding {
    tir::Var var;
    std::string source;
  };
  using Extents = std::map<te::Tensor, std::vector<tir::StoredExtent>>;

  [[nodiscard]] tir::Exprs unknowns_in(const tir::Exprs& exprs) const;
  // Solves `declared == given`. With `given == 0`, the unknown is 0 if `may_be_empty`.
  bool bind(const tir::Expr& declared, const tir::Expr& given, bool may_be_empty,
            const std::string& source);
  [[nodiscard]] int64_t stride_for(const tir::Var& unknown) const;
  [[nodiscard]] int64_t value_for_stride(const tir::Expr& stride, const tir::Var& unknown) const;

  const te::Kernel& kernel_;
  std::shared_ptr<const Extents> extents_;
  tir::Substitution values_;
  std::vector<Binding> bindings_;  // in the order in which they were made
};

}  // namespace stridegen::driver
