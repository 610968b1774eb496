// What lowering hands to a back end. Each kernel has an entry point, which runs on the host, checks
// the arguments and chooses a variant, and the functions that it runs: CPU loops or GPU shaders.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "tir/stmt.h"
#include "tir/target.h"

namespace stridegen::tir {

enum class ParamKind : uint8_t { scalar, in, out, inout };  // the values of SG_PARAM_*

// A parameter as callers see it.
struct Param {
  std::string name;
  ParamKind kind = ParamKind::scalar;
  Scalar type = Scalar::f32;
  std::string declaration;
  Exprs logical_shape;
  Exprs stored_shape;
  Exprs physical_shape;
  std::vector<int> separators;
  Scope scope = Scope::global;
  int channels = 1;
  bool strided = false;
  Exprs strides;     // empty unless declared
  Expr elem_offset;  // undefined unless declared
  int64_t offset_factor = 1;
  int64_t align_bytes = 1;
};

struct Signature {
  std::string name;
  std::vector<Param> params;
  std::vector<std::pair<size_t, size_t>> in_place;  // inputs and outputs that may be the same view
};

// A tensor that a function computes, and its statement in the source. The buffers that serve it,
// such as its accumulators, have names that start with its own.
struct Origin {
  std::string name;
  Span span;
};

// Whether a shader reaches the buffer through a binding.
inline bool is_bound(const Buffer& buffer) {
  return buffer->scope == Scope::global || buffer->scope == Scope::texture;
}

// Code that the entry point runs. Its parameters are variables of its caller.
struct Function {
  std::string name;
  std::vector<Var> params;
  Stmt body;
  std::string variant;  // the schedule rule and variant that it belongs to: "elementwise/dense"
  std::vector<Origin> origins;  // for an entry point, the kernel itself

  size_t level = 0;  // an index into Target::levels

  // On the CPU.
  std::vector<Var> may_alias;  // handles whose memory another parameter may write
  struct Task {
    Var begin, end, worker;
  };
  std::optional<Task> task;

  // On a device, where `params` are the scalars and an `index` has 32 bits. On Vulkan, the views of
  // one handle with different types share a binding.
  std::vector<Access> bindings;
  std::array<int, 3> group_size = {1, 1, 1};
};

struct Kernel {
  Signature signature;
  // Its parameters are the signature's: scalars, and handles of DLTensors.
  Function entry;
  std::vector<Function> functions;
};

struct Extern {
  Signature signature;
  bool is_kernel = false;
};

struct Program {
  Target target;
  std::vector<Kernel> kernels;
  std::vector<Extern> externs;
};

}  // namespace stridegen::tir
