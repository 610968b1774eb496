// Expressions and buffers: immutable values, shared by pointer.
//
// Expressions are DAGs, so a walk that treats them as trees can take exponential time: use the
// memoised walks of rewrite.h. In `te`, `select`, `&&` and `||` guard the loads under them. From
// `lower` on each load carries its own predicate, so any expression may be evaluated anywhere.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tir/diagnostic.h"
#include "tir/hash.h"
#include "tir/op.h"
#include "tir/type.h"

namespace stridegen::tir {

// The run-time values that Op::field reads.
// clang-format off
enum class Field : uint8_t {
  // Of a DLTensor.
  data, device_type, device_id, rank, dtype, shape_pointer, strides_pointer, extent,
  stride,  // any value where the strides pointer is NULL
  byte_offset,
  // Of device memory, as the `describe_memory` request found it.
  memory_kind, memory_bytes, image_extent, image_channels, image_dtype,
  // From `describe_view` only: the handle for shaders to bind, and the byte at which it starts.
  window_handle, window_start,
  // Of the context, with no operand.
  context_device_type, context_device_id, context_threads,
  context_has_dot_products,  // 1 if the device has integer dot products
  shaders_fit,               // 1 until a `try_prepare` fails, or a `decline` request is made
  cpu_level,  // the best of the target's levels that the processor supports
  cpu_prefetches_short_streams,  // 1 if many short runs of memory load as fast as a few long ones
  cpu_has_slow_l3,  // 1 if stores that miss L2 are nearly as slow in L3 as in memory
};
// clang-format on

// `sort` and `argsort` give the last of the k smallest terms. Their first range is that of the
// terms, and the extent of their second is k.
enum class Reducer : uint8_t { sum, prod, max, min, any, all, argmax, argmin, sort, argsort };
// Those that take no rank.
inline constexpr std::array reducers = {Reducer::sum,    Reducer::prod,  Reducer::max,
                                        Reducer::min,    Reducer::any,   Reducer::all,
                                        Reducer::argmax, Reducer::argmin};

// Whether the reducer's result is the index of a term, not a value of the terms' type.
inline bool gives_index(Reducer reducer) {
  return reducer == Reducer::argmax || reducer == Reducer::argmin || reducer == Reducer::argsort;
}
inline bool sorts(Reducer reducer) {
  return reducer == Reducer::sort || reducer == Reducer::argsort;
}

enum class Scope : uint8_t {
  global,
  texture,
  paged,
  table,   // constants, kept with the code
  local,   // a thread's stack or registers
  shared,  // a workgroup's memory
};

struct ExprNode;
struct BufferInfo;
using Buffer = std::shared_ptr<const BufferInfo>;

class Expr {
 public:
  Expr() = default;
  Expr(int value);      // an index constant
  Expr(int64_t value);  // an index constant
  explicit Expr(ExprNode node);

  [[nodiscard]] bool defined() const { return node_ != nullptr; }
  const ExprNode* operator->() const { return node_.get(); }
  const ExprNode& operator*() const { return *node_; }

  [[nodiscard]] Op op() const;
  [[nodiscard]] Type type() const;
  [[nodiscard]] Scalar scalar() const { return type().scalar; }
  [[nodiscard]] int lanes() const { return type().lanes; }
  const Expr& operator[](size_t operand) const;

  // Structural: the comparisons of the language are eq(), lt() and so on.
  bool operator==(const Expr& other) const;

 private:
  std::shared_ptr<const ExprNode> node_;
};

using Exprs = std::vector<Expr>;
using Var = Expr;  // one whose op is `variable`

struct ExprNode {
  Op op = Op::constant;
  Type type;
  Exprs operands;

  Wide integer = 0;  // an integer or bool constant
  double real = 0;   // a float constant, already rounded to its type
  uint64_t id = 0;   // a variable's identity; later variables have larger ones
  std::string name;  // a variable's name, which need not be unique
  Buffer buffer;
  Reducer reducer = Reducer::sum;
  std::vector<int> immediates;
  Span span;  // of a load

  // Derived by Expr's constructor.
  Fingerprint fingerprint;  // of the structure: equal fingerprints mean equal expressions
  uint64_t newest = 0;      // the largest id of any variable or buffer in here
  int depth = 1;
  bool reads_memory = false;
  bool has_reduction = false;
};

inline Op Expr::op() const { return node_->op; }
inline Type Expr::type() const { return node_->type; }
inline const Expr& Expr::operator[](size_t operand) const { return node_->operands[operand]; }
inline bool Expr::operator==(const Expr& other) const {
  return node_ == other.node_ || (node_ && other.node_ && node_->fingerprint == other->fingerprint);
}

struct ExprHash {
  size_t operator()(const Expr& expr) const { return expr->fingerprint.low; }
};

// A total order that depends on no address: older variables first, and operands before users.
int compare(const Expr& a, const Expr& b);

// Memory seen as an array. `shape` is what loads index: the logical shape in `te`, the stored one
// in `lower`, and the physical one after flatten_buffers.
struct BufferInfo {
  std::string name;
  Scalar element = Scalar::f32;
  Exprs shape;
  Scope scope = Scope::global;
  std::vector<int> separators;
  Exprs constants;  // of a table, row-major

  Var handle;                   // buffers with one handle share memory
  std::vector<Var> aliases;     // other handles that `handle` may point into
  Exprs strides;                // in elements
  Expr elem_offset = 0;         // from the handle to the first element
  int64_t align_bytes = 1;      // of the first element
  int channels = 1;             // elements in a texel
  bool has_f16_texels = false;  // a texture that is read and written as f32

  // After flatten_buffers: strides or an offset give it other addresses than those below its shape.
  bool has_gaps = false;
  Buffer unflattened;  // after flatten_buffers: the buffer with its shape, strides and offset
  uint64_t id = 0;

  [[nodiscard]] size_t rank() const { return shape.size(); }
};

// Gives the buffer an identity and, where it has none, a handle and compact strides.
Buffer make_buffer(BufferInfo info);
// The same memory with another type of element, for a buffer that has been flattened or whose
// elements are of the same size.
Buffer view_as(const Buffer& buffer, Scalar element);
Exprs compact_strides(const Exprs& shape);
bool may_share_memory(const Buffer& a, const Buffer& b);

struct Range {
  Var var;
  Expr extent;  // empty where it is 0 or less
};
using Ranges = std::vector<Range>;

// ---- Leaves ----

Var make_var(std::string name, Type type = Scalar::index);
Expr make_int(Wide value, Type type);  // wraps; converts for a float type
Expr make_float(long double value, Type type);
Expr make_bool(bool value, int lanes = 1);

// ---- Operations. Scalar operands are broadcast, and integer constants fold. ----

Expr apply(Op op, Exprs operands);  // for the operations whose type follows from their operands
Expr convert(Op op, Scalar to, const Expr& value);
Expr cast(Scalar to, const Expr& value);
Expr bitcast(Scalar to, const Expr& value);
Expr select(const Expr& condition, const Expr& if_true, const Expr& if_false);
Expr load(Buffer buffer, Exprs indices, const Expr& predicate = make_bool(true), Span span = {});
Expr reduce(Reducer reducer, const Ranges& ranges, const Expr& body);
// For Reducer::sort and Reducer::argsort: the term of this rank, which counts from 0, or its index.
Expr ranked(Reducer reducer, const Range& range, const Expr& key, const Expr& rank);
Expr field(Field which, const Expr& handle = {}, int axis = 0);

// ---- Operations on lanes (vector_operations.cc). operations.def gives their meanings. ----

Expr ramp(const Expr& base, const Expr& stride, int lanes);
Expr broadcast(const Expr& value, int lanes);
// Whether this is a scalar or a broadcast.
bool is_uniform(const Expr& expr);
// The operand of a broadcast, and any other expression as it is.
Expr as_scalar(const Expr& expr);
Expr shuffle(Exprs vectors, std::vector<int> lanes);
Expr concat(Exprs vectors);
Expr slice(const Expr& vector, int first, int count);
Expr reverse(const Expr& vector);
// Combines each `factor` adjacent lanes.
Expr fold_lanes(Reducer reducer, const Expr& vector, int factor);
Expr interleave(Exprs vectors);
Expr deinterleave(const Expr& vector, int first, int step);
Expr reinterpret(Scalar to, const Expr& vector);
Expr prefix_mask(const Expr& count, int lanes);
Expr lookup(const Expr& table, const Expr& positions);
// For Op::dot_product, Op::matrix_product and Op::sum_abs_diff.
Expr multiply_accumulate(Op op, const Expr& sums, const Expr& a, const Expr& b);
Expr if_else(const Expr& condition, const Expr& if_true, const Expr& if_false);
// If a mask is known to be true in its first n lanes and false in the rest, returns n, which may be
// negative or exceed the number of lanes. Otherwise returns an undefined Expr.
Expr prefix_length(const Expr& mask);

// The same node over other operands.
Expr with_operands(const Expr& expr, Exprs operands);

// An index constant on either side takes the other side's type.
Expr operator+(const Expr& a, const Expr& b);
Expr operator-(const Expr& a, const Expr& b);
Expr operator*(const Expr& a, const Expr& b);
Expr operator/(const Expr& a, const Expr& b);
Expr operator%(const Expr& a, const Expr& b);
Expr operator&(const Expr& a, const Expr& b);
Expr operator|(const Expr& a, const Expr& b);
Expr operator^(const Expr& a, const Expr& b);
Expr operator&&(const Expr& a, const Expr& b);
Expr operator||(const Expr& a, const Expr& b);
Expr operator-(const Expr& a);
Expr operator!(const Expr& a);
Expr min(const Expr& a, const Expr& b);
Expr max(const Expr& a, const Expr& b);
Expr eq(const Expr& a, const Expr& b);
Expr ne(const Expr& a, const Expr& b);
Expr lt(const Expr& a, const Expr& b);
Expr le(const Expr& a, const Expr& b);
Expr abs(const Expr& a);
Expr clamp(const Expr& value, const Expr& low, const Expr& high);
Expr ceil_div(const Expr& a, const Expr& b);  // for a positive b
Expr product(const Exprs& factors);
Expr all_of(const Exprs& conditions);
Expr all_positive(const Exprs& extents);

// Not for the reducers that give an index, or that sort.
Expr combine(Reducer reducer, const Expr& a, const Expr& b);
Expr identity(Reducer reducer, Scalar type);

// ---- Taking expressions apart ----

// An integer or bool constant, or a broadcast of one.
std::optional<Wide> as_integer(const Expr& expr);
bool is_integer(const Expr& expr, Wide value);
bool is_true(const Expr& expr);
bool is_false(const Expr& expr);
Exprs indices_of(const Expr& load);
const Expr& predicate_of(const Expr& load);
Ranges ranges_of(const Expr& reduction);
Expr rank_of(const Expr& sort);
Exprs variables_of(const Ranges& ranges);
Exprs extents_of(const Ranges& ranges);
Exprs conjuncts(const Expr& condition);

Wide floor_div(Wide a, Wide b);  // 0 for b == 0
Wide floor_mod(Wide a, Wide b);

}  // namespace stridegen::tir
