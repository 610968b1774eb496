// Kernels written in C++. A Module says whatever a .te file can say, and prints as one:
//
//   using namespace stridegen::te;
//
//   int main() {
//     const Var m("m"), n("n"), i("i"), j("j");
//     Module module;
//     Kernel kernel = module.kernel("row_sum");
//     const Tensor x = kernel.placeholder("X", f32, {m, n}, {strided()});
//     const Tensor y = kernel.output("Y", f32, {m});
//     kernel.define(y, {i}, sum({j < n}, x(i, j)));
//     std::cout << module.source();
//   }
//
// Every class is a cheap handle. Names mean what they mean in the language: two Vars with one name
// are one variable. Needs C++20.
#ifndef STRIDEGEN_TE_H_
#define STRIDEGEN_TE_H_

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace stridegen::te {
inline namespace v1 {

// An error in the module being built.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The library's way into the handles.
struct Internals;

// ---- Expressions ----

class Expr {
 public:
  // A literal. As in the language, it takes the type of the other operand: 2.0f is no f32 yet.
  template <class Number>
    requires std::is_arithmetic_v<Number>
  Expr(Number value) {
    if constexpr (std::is_same_v<Number, bool> || std::is_same_v<Number, float>) {
      set_literal(value);
    } else if constexpr (std::is_floating_point_v<Number>) {
      set_literal(static_cast<double>(value));
    } else {
      set_literal(
          static_cast<std::conditional_t<std::is_signed_v<Number>, int64_t, uint64_t>>(value));
    }
  }

 private:
  friend Internals;
  struct Node;
  Expr() = default;
  void set_literal(bool value);
  void set_literal(float value);
  void set_literal(double value);
  void set_literal(int64_t value);
  void set_literal(uint64_t value);

  std::shared_ptr<const Node> node_;
};
using Exprs = std::vector<Expr>;

// A symbol, an index variable, a scalar or a loop.
class Var : public Expr {
 public:
  explicit Var(const std::string& name);
};
using Vars = std::vector<Var>;

// `i < n`: the range of `i` in a list of ranges, and a comparison anywhere else.
class Range : public Expr {
 public:
  Range(const Var& index, const Expr& extent);
  // start <= index < end
  Range(const Expr& start, const Var& index, const Expr& end);
};
using Ranges = std::vector<Range>;
Range operator<(const Var& index, const Expr& extent);

Expr operator-(const Expr& a);
Expr operator!(const Expr& a);
Expr operator~(const Expr& a);
Expr operator*(const Expr& a, const Expr& b);
Expr operator/(const Expr& a, const Expr& b);
Expr operator%(const Expr& a, const Expr& b);
Expr operator+(const Expr& a, const Expr& b);
Expr operator-(const Expr& a, const Expr& b);
Expr operator<<(const Expr& a, const Expr& b);
Expr operator>>(const Expr& a, const Expr& b);
Expr operator&(const Expr& a, const Expr& b);
Expr operator^(const Expr& a, const Expr& b);
Expr operator|(const Expr& a, const Expr& b);
// Comparisons do not chain in C++: write `0 <= y && y < h`.
Expr operator==(const Expr& a, const Expr& b);
Expr operator!=(const Expr& a, const Expr& b);
Expr operator<(const Expr& a, const Expr& b);
Expr operator<=(const Expr& a, const Expr& b);
Expr operator>(const Expr& a, const Expr& b);
Expr operator>=(const Expr& a, const Expr& b);
Expr operator&&(const Expr& a, const Expr& b);
Expr operator||(const Expr& a, const Expr& b);

// The language's functions, under the same names: select, min, max, abs, sqrt, exp, pow, fma and
// the other FUNCTION rows of the table.
#define STRIDEGEN_PARAMETERS_1 const Expr& a
#define STRIDEGEN_PARAMETERS_2 const Expr &a, const Expr &b
#define STRIDEGEN_PARAMETERS_3 const Expr &a, const Expr &b, const Expr &c
#define STRIDEGEN_FUNCTION(op, name, arity, operands, result, op_class, cost) \
  Expr name(STRIDEGEN_PARAMETERS_##arity);
#include <stridegen/detail/operations.def>
Expr clamp(const Expr& x, const Expr& low, const Expr& high);

// Reductions. The overloads for a braced list keep max({j < n}, x) from meaning max(j < n, x).
Expr sum(const Ranges& ranges, const Expr& term);
Expr prod(const Ranges& ranges, const Expr& term);
Expr max(std::initializer_list<Range> ranges, const Expr& term);
Expr max(const Ranges& ranges, const Expr& term);
Expr min(std::initializer_list<Range> ranges, const Expr& term);
Expr min(const Ranges& ranges, const Expr& term);
Expr any(const Ranges& ranges, const Expr& term);
Expr all(const Ranges& ranges, const Expr& term);
Expr argmax(const Range& range, const Expr& term);
Expr argmin(const Range& range, const Expr& term);
Expr mean(const Ranges& ranges, const Expr& term);
// sort[range](key)[rank]
Expr sort(const Range& range, const Expr& key, const Expr& rank);
Expr argsort(const Range& range, const Expr& key, const Expr& rank);

// let name = value in body
Expr let(const Var& name, const Expr& value, const Expr& body);
// [items][position]
Expr pick(const Exprs& items, const Expr& position);

// What Module::def gives.
class Function {
 public:
  Expr operator()(const Exprs& arguments) const;
  template <std::convertible_to<Expr>... Argument>
  Expr operator()(const Argument&... arguments) const {
    return (*this)(Exprs{Expr(arguments)...});
  }

 private:
  friend Internals;
  Function() = default;
  std::string name_;
};

// ---- Types ----

class Type {
 public:
  explicit Type(const std::string& name);
  // A cast: f32(n).
  Expr operator()(const Expr& value) const;

 private:
  friend Internals;
  std::string name_;
};

inline const Type boolean("bool");
inline const Type i8("i8"), i16("i16"), i32("i32"), i64("i64");
inline const Type u8("u8"), u16("u16"), u32("u32"), u64("u64");
inline const Type f16("f16"), bf16("bf16"), f32("f32"), f64("f64");

Expr bitcast(const Type& type, const Expr& value);

// ---- Buffers ----

class Attribute {
 private:
  friend Internals;
  struct Node;
  Attribute() = default;
  std::shared_ptr<const Node> node_;
};
using Attributes = std::vector<Attribute>;

enum class Scope : uint8_t { global, texture, paged };

Attribute strided();
Attribute strides(const Exprs& in_elements);
Attribute elem_offset(const Expr& elements);
Attribute offset_factor(const Expr& elements);
Attribute align(const Expr& bytes);
// A new physical axis starts at each of the stored axes in `separators`.
Attribute layout(const Vars& logical, const Exprs& stored, const std::vector<int>& separators = {});
Attribute axis_separators(const std::vector<int>& stored_axes);
Attribute pad_value(const Expr& value);
Attribute scope(Scope memory);

class Tensor {
 public:
  // An element: x(i, j).
  Expr operator()(const Exprs& subscripts) const;
  template <std::convertible_to<Expr>... Subscript>
  Expr operator()(const Subscript&... subscripts) const {
    return (*this)(Exprs{Expr(subscripts)...});
  }

 private:
  friend Internals;
  Tensor() = default;
  std::string name_;
};

// One axis of a slice: {} for all of it, {start, stop} or {start, stop, step} with {} for a part
// left out, or a plain index, which drops the axis.
class Cut {
 public:
  Cut(const std::optional<Expr>& start, const std::optional<Expr>& stop,
      const std::optional<Expr>& step = {});
  Cut() : Cut({}, {}) {}
  template <std::convertible_to<Expr> Index>
  Cut(const Index& index) : form_(index) {}

 private:
  friend Internals;
  Expr form_;
};

// An argument of a call.
class CallArgument {
 public:
  CallArgument(const Tensor& tensor);
  // A slice of the tensor.
  CallArgument(const Tensor& tensor, const std::vector<Cut>& axes);
  template <std::convertible_to<Expr> Scalar>
  CallArgument(const Scalar& scalar) : form_(scalar) {}

 private:
  friend Internals;
  Expr form_;
};

// A template's argument: a type, or an integer constant.
class TemplateArgument {
 public:
  TemplateArgument(const Type& type);
  template <std::convertible_to<Expr> Constant>
  TemplateArgument(const Constant& constant) : form_(constant) {}

 private:
  friend Internals;
  Expr form_;
};
using TemplateArguments = std::vector<TemplateArgument>;

// ---- Schedules ----

enum class GpuAxis : uint8_t { block_x, block_y, block_z, thread_x, thread_y, thread_z };

// The schedule of one tensor, on one kind of device. With a layout its loops are Var("s0"), ...
class Stage {
 public:
  Stage split(const Var& loop, const Var& outer, const Var& inner, const Expr& factor);
  Stage fuse(const Var& outer, const Var& inner, const Var& fused);
  Stage reorder(const Vars& loops);
  Stage vectorize(const Var& loop);
  Stage unroll(const Var& loop);
  Stage parallel(const Var& loop);
  Stage bind(const Var& loop, GpuAxis axis);
  Stage compute_inline();  // `inline` in the language
  Stage compute_root();
  Stage compute_at(const Tensor& reader, const Var& loop);
  Stage slide_at(const Tensor& reader, const Var& loop);
  Stage accumulate(const Var& loop);
  Stage pack(const Tensor& source, const Var& loop, const Vars& tile_loops);
  Stage transpose(const Var& loop);
  Stage factor(const Expr& terms);
  Stage stream();
  Stage densify(const Tensor& source, const Var& loop, const Vars& tile_loops);
  Stage specialize(const Tensor& tensor, const Expr& stride);
  Stage prefetch(const Tensor& tensor, const Expr& rows);
  Stage overlap(const Var& loop);
  Stage hoist(const Var& loop);

 private:
  friend Internals;
  struct State;
  Stage() = default;
  std::shared_ptr<State> state_;
};

// ---- Kernels ----

// Parameters and statements keep the order in which they are added.
class Kernel {
 public:
  Var scalar(const std::string& name, const Type& type);
  Tensor placeholder(const std::string& name, const Type& type, const Exprs& shape,
                     const Attributes& attributes = {});
  Tensor output(const std::string& name, const Type& type, const Exprs& shape,
                const Attributes& attributes = {});
  Tensor inout(const std::string& name, const Type& type, const Exprs& shape,
               const Attributes& attributes = {});

  void require(const Expr& condition);
  // Y[i, j] = value
  void define(const Tensor& target, const Vars& indices, const Expr& value);
  // let T[i < m, j < n] attributes = value
  Tensor compute(const std::string& name, const Ranges& ranges, const Expr& value,
                 const Attributes& attributes = {});
  // `value` gets the tensor itself, to read at earlier indices along `axis`.
  Tensor scan(const std::string& name, const Ranges& ranges, const Var& axis, const Type& type,
              const std::function<Expr(const Tensor&)>& value, const Attributes& attributes = {});
  // The same along several axes, or downward: {i, j} or {-t}.
  Tensor scan(const std::string& name, const Ranges& ranges, const Exprs& axes, const Type& type,
              const std::function<Expr(const Tensor&)>& value, const Attributes& attributes = {});
  // let s = value
  Var let(const std::string& name, const Expr& value);
  // update[ranges] target[subscripts] = value, and +=, max= and min=
  void update(const Ranges& ranges, const Tensor& target, const Exprs& subscripts,
              const Expr& value);
  void update_add(const Ranges& ranges, const Tensor& target, const Exprs& subscripts,
                  const Expr& value);
  void update_max(const Ranges& ranges, const Tensor& target, const Exprs& subscripts,
                  const Expr& value);
  void update_min(const Ranges& ranges, const Tensor& target, const Exprs& subscripts,
                  const Expr& value);

  Tensor view(const std::string& name, const Tensor& source, const Type& type, const Exprs& shape,
              const std::optional<Expr>& byte_offset = {});
  Tensor slice(const std::string& name, const Tensor& source, const std::vector<Cut>& axes);
  Tensor ensure_compact(const std::string& name, const Tensor& source);
  Tensor ensure_aligned(const std::string& name, const Tensor& source, const Expr& bytes);
  // A tensor that a later call fills.
  Tensor declare(const std::string& name, const Type& type, const Exprs& shape,
                 const Attributes& attributes = {});
  void call(const Kernel& callee, const std::vector<CallArgument>& arguments);
  void call(const Kernel& callee, const TemplateArguments& instance,
            const std::vector<CallArgument>& arguments);

  Stage on_cpu(const Tensor& stage);
  Stage on_gpu(const Tensor& stage);

 private:
  friend Internals;
  struct State;
  Kernel() = default;
  std::shared_ptr<State> state_;
};

class Module {
 public:
  Module();

  // `-D` can override these two.
  Var constant(const std::string& name, const Expr& value);
  Type type(const std::string& name, const Type& type);

  Function def(const std::string& name, const Vars& params, const Expr& body);
  Attribute attributes(const std::string& name, const Attributes& attributes);
  // The values are in row-major order.
  Tensor table(const std::string& name, const Type& type, const Exprs& shape, const Exprs& values);

  // A kernel may call those made before it. An extern has parameters and nothing else.
  Kernel kernel(const std::string& name);
  Kernel extern_kernel(const std::string& name);
  Kernel extern_function(const std::string& name);
  // In its body, a parameter is a Type or a Var of that name.
  Kernel kernel_template(const std::string& name, const std::vector<std::string>& params);
  // export name = kernel<instance>
  void export_as(const std::string& name, const Kernel& kernel,
                 const TemplateArguments& instance = {});

  // An imported const is a Var of its name, and a type a Type. These three give the other items.
  void import_file(const std::string& path);
  static Function imported_def(const std::string& name);
  static Tensor imported_table(const std::string& name);
  static Kernel imported_kernel(const std::string& name);

  // The module as .te text. Throws an Error that quotes each line where its names, types or
  // order of statements are wrong. Bounds and schedules are checked when the text is compiled,
  // and so is all of a module that imports a file from outside the standard library.
  [[nodiscard]] std::string source() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace v1
}  // namespace stridegen::te

#endif  // STRIDEGEN_TE_H_
