// A checked module: names resolved, types known, `def`s and `const`s expanded.
//
// Symbols and index variables are variables of type i64, and so are all shapes, ranges and
// strides. Subscripts have any integer type. Scalar `let`s are substituted, and the parts of them
// that read data become intermediates of rank 0.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "te/schedule.h"
#include "te/syntax.h"
#include "tir/expr.h"

namespace stridegen::te {

using syntax::Linkage;

// The name of the table of 0, 1, 2 and so on through which a list's subscript goes, which puts that
// under the bounds rules. The list itself is a tree of selects on `position < constant`.
inline constexpr const char* list_positions = "[...]";

enum class Role : uint8_t { input, output, inout, intermediate, view, table };

// layout(indices -> stored), as written.
struct Layout {
  std::vector<tir::Var> indices;
  tir::Exprs stored;
};

struct TensorInfo {
  // What loads refer to: the name, element type, logical shape, scope, separators and a table's
  // constants.
  tir::Buffer buffer;
  Role role = Role::input;
  Span span;

  bool strided = false;
  tir::Exprs strides;       // empty unless declared
  tir::Expr elem_offset;    // undefined unless declared
  bool is_relaxed = false;  // by --relax-offsets: what it calls sees an offset of 0
  int64_t offset_factor = 1;
  int64_t align_bytes = 1;  // as declared, or the default
  std::optional<Layout> layout;
  tir::Expr pad_value;
  // Of an intermediate such as `P[-2 <= x < w]`: the subscripts of its first element, which the
  // checker has subtracted from those of each load. Empty if all are 0.
  tir::Exprs origin;

  [[nodiscard]] const std::string& name() const { return buffer->name; }
  [[nodiscard]] bool is_written() const { return role == Role::output || role == Role::inout; }
  [[nodiscard]] size_t stored_rank() const {
    return layout ? layout->stored.size() : buffer->rank();
  }
};
using Tensor = std::shared_ptr<const TensorInfo>;

// A parameter (`scalar` is a variable) or an argument (any expression of symbols and scalars, or
// of data too where the callee is a kernel of this module). Exactly one of the two is set.
struct Operand {
  tir::Expr scalar;
  Tensor tensor;
  Span span;
};

// Whether the two could be the same memory: an input and a written parameter, of the same type,
// rank and layout.
bool may_be_one_view(const Operand& input, const Operand& output);

struct Require {
  tir::Expr condition;
  Span span;
};
struct Define {
  Tensor target;
  tir::Ranges ranges;  // one for each logical axis
  tir::Expr value;
  // Of a scan: `value` may read the elements of the target that come earlier in the order of these
  // axes, some of which may run downward.
  std::vector<size_t> scan_axes;
  std::vector<size_t> downward_axes;
  // It has one such axis, and reads at constant lags along it, with its other subscripts unchanged.
  bool has_constant_lags = false;
  Span span;
};
struct Update {
  Tensor target;
  tir::Ranges ranges;
  tir::Exprs indices;
  std::optional<tir::Reducer> reducer;  // of +=, max= and min=
  tir::Expr value;
  Span span;
};
struct Declare {  // an intermediate that a later call fills
  Tensor target;
};
struct View {  // the bytes of the source's stored form, under the target's type and shape
  Tensor target;
  Tensor source;
  tir::Expr byte_offset;
};
struct Slice {
  struct Axis {
    tir::Expr start;
    tir::Expr stop;  // undefined for a plain index, which drops the axis
    tir::Expr step;  // a constant other than 0, or a size that must be positive

    [[nodiscard]] bool is_reversed() const { return as_integer(step).value_or(1) < 0; }
  };
  Tensor target;
  Tensor source;
  std::vector<Axis> axes;
};
struct Ensure {  // the source's values: compact, and aligned to target->align_bytes
  Tensor target;
  Tensor source;
};
struct Kernel;
// A tensor argument's stored shape meets the parameter's stored shape, as a DLTensor's would.
struct Call {
  std::shared_ptr<const Kernel> callee;
  std::vector<Operand> arguments;
  Span span;
};
using Statement = std::variant<Require, Define, Update, Declare, View, Slice, Ensure, Call>;

struct Kernel {
  std::string name;
  Span span;
  Linkage linkage = Linkage::defined;
  std::vector<Operand> params;
  std::vector<tir::Var> symbols;  // without the i64 scalar parameters
  std::vector<Statement> body;
  // The (input, written) parameter positions to which a `call` may pass one tensor.
  std::vector<std::pair<size_t, size_t>> in_place;
  Schedule on_cpu;
  Schedule on_gpu;
  std::string instance;  // of an export of a template, such as "f<u8, 2>", for errors to name
};

struct Module {
  // Those that get a symbol, and the externs, in source order. Imported kernels and the instances
  // of templates are reached only through calls.
  std::vector<std::shared_ptr<const Kernel>> kernels;
  std::vector<Diagnostic> warnings;
};

}  // namespace stridegen::te
