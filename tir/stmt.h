// Statements: immutable values, shared by pointer.
//
// Let, Allocate and Request introduce a variable for the rest of the enclosing block.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "tir/expr.h"
#include "tir/rewrite.h"

namespace stridegen::tir {

// The values of sg_status.
// clang-format off
enum class Status : uint8_t {
  ok, args, null, rank, dtype, device, shape, stride, offset, align, overlap, require, bounds, limit,
  memory, driver,
};

enum class LoopKind : uint8_t {
  serial, parallel, vectorized, unrolled,
  transposed,  // around a vectorized loop: loads run along this loop, and stores along that one
  block_x, block_y, block_z, thread_x, thread_y, thread_z,
};
// clang-format on

// The loops that are bound to a device's grid: to its workgroups, and to the threads of each.
inline constexpr std::array block_kinds = {LoopKind::block_x, LoopKind::block_y, LoopKind::block_z};
inline constexpr std::array thread_kinds = {LoopKind::thread_x, LoopKind::thread_y,
                                            LoopKind::thread_z};
bool is_block(LoopKind kind);
bool is_thread(LoopKind kind);
// Such a loop has a constant extent, and becomes straight-line code.
bool is_unrolled_or_vectorized(LoopKind kind);
int grid_axis(LoopKind kind);  // 0 for block_x and thread_x, and so on

struct StmtNode;

class Stmt {
 public:
  Stmt();  // does nothing
  template <class Node>
    requires(!std::is_same_v<Node, Stmt> && std::is_aggregate_v<Node>)
  Stmt(Node node);

  template <class Node>
  [[nodiscard]] const Node* as() const;
  [[nodiscard]] const auto& node() const;
  [[nodiscard]] bool is_empty() const;

 private:
  std::shared_ptr<const StmtNode> node_;
};
using Stmts = std::vector<Stmt>;

struct Block {
  Stmts stmts;
};
struct Let {
  Var var;
  Expr value;
};
struct For {
  Var var;
  Expr begin;
  Expr end;
  LoopKind kind = LoopKind::serial;
  Stmt body;
};
struct If {
  Expr condition;
  Stmt then_case;
  Stmt else_case;
};

enum class StoreMode : uint8_t {
  plain,
  non_temporal,
  // These two store nothing: they prefetch the element's cache line, which may be out of bounds.
  prefetch_l1,  // into L1
  prefetch_l2,  // into L2
  atomic_add,
  atomic_min,
  atomic_max,
  atomic_and,
  atomic_or,
  compare_exchange,  // a compare-and-swap loop: the value reads the element that it replaces
};
inline bool is_prefetch(StoreMode mode) {
  return mode == StoreMode::prefetch_l1 || mode == StoreMode::prefetch_l2;
}
// What an atomic store combines its value with the old one by, if that is a sum, a max or a min.
inline std::optional<Reducer> atomic_reducer(StoreMode mode) {
  if (mode == StoreMode::atomic_add) return Reducer::sum;
  if (mode == StoreMode::atomic_max) return Reducer::max;
  return mode == StoreMode::atomic_min ? std::optional(Reducer::min) : std::nullopt;
}
struct Store {
  Buffer buffer;
  Exprs indices;
  Expr value;
  Expr predicate = make_bool(true);
  StoreMode mode = StoreMode::plain;
};
struct Allocate {
  Buffer buffer;
};
struct Barrier {};  // among a workgroup's threads

// Leaves the kernel with `status` unless the condition holds. In the message each {} stands for
// one of `values`, and {type} for one that holds a DLDataType.
struct Check {
  Expr condition;
  Status status = Status::ok;
  std::string message;
  Exprs values;
};

// A call to one of the context's services. If it fails, the kernel returns its status.
enum class Service : uint8_t {
  scratch,          // (bytes): host memory, 64-byte aligned, until the kernel returns
  device_memory,    // (kind, bytes, width, height, depth, channels, dtype): the same on a device
  constant_memory,  // (): a buffer on the device that holds the constants of `table`
  describe_memory,  // (handle): what the memory_* and image_* fields read
  // (handle, first byte, end, whether there are any): the same, and the window_* fields
  describe_view,
  check_words,  // (): refuses a buffer of 8- or 16-bit elements that ends inside a 32-bit word
  prepare,      // (loop iterations): builds shader `function`
  try_prepare,  // the same, but a shader that is past the device's limits only clears shaders_fit
  decline,      // (): clears shaders_fit
  launch,       // (groups x, y, z): runs shader `function` on the values of its parameters
};
struct Request {
  Service service = Service::scratch;
  Var result;  // undefined where there is none
  Exprs operands;
  std::string subject;  // the parameter that a message names
  size_t function = 0;
  Buffer table;

  [[nodiscard]] bool names_shader() const {
    return service == Service::prepare || service == Service::try_prepare ||
           service == Service::launch;
  }
};

// Runs a CPU function of the same kernel on the values of its parameters. A task is run over
// [0, count), on several threads where `in_parallel` holds.
struct Invoke {
  size_t function = 0;
  Expr count = 1;
  Expr in_parallel = make_bool(false);
};

struct CallExtern {
  struct Argument {
    Buffer buffer;  // null for a scalar
    Expr value;     // the scalar, or the DLTensor's data
    Expr byte_offset = 0;
    Exprs shape;
    Exprs strides;
  };
  std::string name;
  bool is_kernel = false;  // else a plain C function
  std::vector<Argument> arguments;
};

struct StmtNode {
  std::variant<Block, Let, For, If, Store, Allocate, Barrier, Check, Request, Invoke, CallExtern>
      value;
};

template <class Node>
  requires(!std::is_same_v<Node, Stmt> && std::is_aggregate_v<Node>)
Stmt::Stmt(Node node) : node_(std::make_shared<const StmtNode>(StmtNode{std::move(node)})) {}

template <class Node>
const Node* Stmt::as() const {
  return std::get_if<Node>(&node_->value);
}
inline const auto& Stmt::node() const { return node_->value; }

template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

// These three constructors drop empty statements.
Stmt block(const Stmts& stmts);
Stmt loop(const Var& var, const Expr& extent, LoopKind kind, const Stmt& body);
Stmt branch(const Expr& condition, const Stmt& then_case, const Stmt& else_case = {});

// A block's statements, or the statement itself.
Stmts statements_of(const Stmt& stmt);

using StmtFunction = std::function<Stmt(const Stmt&)>;

Stmt map_children(const Stmt& stmt, const StmtFunction& change);
// Changes the expressions that this statement itself holds, not those of its children.
Stmt map_own_exprs(const Stmt& stmt, const ExprFunction& change);
Exprs own_exprs(const Stmt& stmt);

// These go through the whole tree.
Stmt rewrite_up(const Stmt& stmt, const StmtFunction& change);
Stmt map_exprs(const Stmt& stmt, const ExprFunction& change);
Stmt substitute(const Stmt& stmt, const Substitution& replacements);
void walk(const Stmt& stmt, const std::function<void(const Stmt&)>& visit);
bool uses(const Stmt& stmt, const Var& var);

struct Access {
  Buffer buffer;
  bool writes = false;
};
// Each distinct pair once, in order of appearance.
std::vector<Access> accesses_of(const Stmt& stmt);
// The variables and buffers' handles that the statement uses and does not define, oldest first.
std::vector<Var> free_variables(const Stmt& stmt);

}  // namespace stridegen::tir
