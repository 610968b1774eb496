// The shapes of the outputs that a call leaves out.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "driver/symbols.h"
#include "python/native/arguments.h"

namespace stridegen::python {

struct OutputShape {
  int position = 0;
  driver::Shape extents;
  nb::object tuple;  // the same
  driver::Shape strides;
  sg_param form = {};     // for sg_tensor_alloc; points into `strides`
  bool is_plain = false;  // any compact array from malloc will do
};
using OutputShapes = std::vector<OutputShape>;

// It works from the declarations in a signature, so a library needs no source.
class ShapeInference {
 public:
  explicit ShapeInference(const sg_signature& signature);

  // Also checks the call's keywords. A call like the last one is answered from a cache.
  std::shared_ptr<const OutputShapes> for_call(const Arguments& arguments);
  // For any call that passes no output: the symbols that it must give as keywords, and each
  // output's extents. A formula is an int, the name of a scalar or keyword, a tuple
  // ("extent", parameter, axis), or a tuple of an operation's spelling and its operands.
  [[nodiscard]] nb::tuple formulas() const;
  // The picture of `explain --svg`, with examples for the sizes that are not given.
  [[nodiscard]] std::string draw(const nb::dict& sizes) const;

 private:
  [[nodiscard]] const te::Kernel& kernel() const { return *module_.kernels.at(0); }
  // A symbol or an integer scalar, by its python_name.
  [[nodiscard]] tir::Var variable_named(const std::string& name) const;
  [[nodiscard]] OutputShapes solve(const Arguments& arguments,
                                   const std::vector<int64_t>& keywords) const;
  void bind_scalar(const tir::Var& scalar, const sg_value& value, driver::Symbols& symbols) const;
  void bind_from_arrays(const Arguments& arguments, driver::Symbols& symbols) const;
  void check_keywords(const Arguments& arguments, const driver::Symbols& symbols) const;
  [[nodiscard]] OutputShape shape_of(int position, const driver::Symbols& symbols) const;

  const sg_signature& signature_;
  te::Module module_;
  driver::Symbols unbound_;
  std::vector<std::string> symbol_names_;  // in Python
  std::vector<bool> decides_sizes_;        // for each parameter: a scalar that a size may depend on

  std::vector<int64_t> key_;  // all that decides a call's shapes; a member to spare allocating it
  std::vector<int64_t> last_key_;
  std::shared_ptr<const OutputShapes> last_shapes_;
};

}  // namespace stridegen::python
