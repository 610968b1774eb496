// The verifier of the lowering pipeline. Besides types and scopes it checks the postcondition of
// each pass, which every later pass must preserve, so a broken IR names the pass that broke it.
#pragma once

#include <span>
#include <string_view>

#include "lower/loops/build_loops.h"

namespace stridegen::lower {

// A construct that a pass removes from the IR for good. Each test that is set finds it in one kind
// of node.
struct Forbidden {
  const char* description = "";
  bool (*in_expr)(const Expr&) = nullptr;
  bool (*in_stmt)(const Stmt&) = nullptr;
  bool (*in_stage)(const Stage&) = nullptr;
};

// In the stage graph.
extern const Forbidden subscripts_of_other_types;
extern const Forbidden half_arithmetic;
extern const Forbidden inline_directives;
extern const Forbidden sorts_in_expressions;
extern const Forbidden index_reductions;

// In the loops.
extern const Forbidden reductions;
extern const Forbidden unflattened_accesses;
extern const Forbidden unrolled_loops;
extern const Forbidden missing_atomics;
extern const Forbidden half_types;
extern const Forbidden vectorized_loops;
extern const Forbidden parallel_loops;
extern const Forbidden unplanned_scratch;
extern const Forbidden unexpanded_functions;
extern const Forbidden illegal_arithmetic;

// Each throws an InternalError that names `pass`.
void verify(const StageGraph& graph, std::span<const Forbidden* const> forbidden,
            std::string_view pass);
void verify(const StageGraph& graph, const Plan& plan, std::span<const Forbidden* const> forbidden,
            std::string_view pass);
void verify(const Kernel& kernel, std::span<const Forbidden* const> forbidden,
            std::string_view pass);

}  // namespace stridegen::lower
