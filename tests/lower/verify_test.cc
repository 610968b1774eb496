// The verifier of lower/verify.h, on IR that is broken by hand. Each forbidden construct must be
// accepted until it is listed, and then be reported with the name of the pass.
#include "lower/verify.h"

#include <gtest/gtest.h>

namespace stridegen::lower {
namespace {

using enum Scalar;
using List = std::vector<const Forbidden*>;

// The verifier's message, or "" if it accepts the IR.
template <class Ir>
std::string error_of(const Ir& ir, const List& forbidden = {}) {
  try {
    verify(ir, forbidden, "some_pass");
    return "";
  } catch (const InternalError& error) {
    return error.what();
  }
}

template <class Ir>
void expect_error(const Ir& ir, const std::string& description, const List& forbidden = {}) {
  const std::string error = error_of(ir, forbidden);
  EXPECT_TRUE(error.starts_with("after some_pass: " + description)) << "got: " << error;
}

// `broken` and `valid` are both well formed, and only the first has the construct.
template <class Ir>
void expect_found(const Forbidden& construct, const Ir& broken, const Ir& valid) {
  SCOPED_TRACE(construct.description);
  EXPECT_EQ(error_of(broken), "");
  expect_error(broken, construct.description, {&construct});
  EXPECT_EQ(error_of(valid, {&construct}), "");
}

class VerifiedIr : public testing::Test {
 protected:
  Buffer parameter(Scalar element, const Exprs& shape) {
    Buffer buffer = make_buffer({.name = "B", .element = element, .shape = shape});
    params.push_back(buffer->handle);
    return buffer;
  }

  const Var n = make_var("n");
  const Var k = make_var("k", i32);
  const Var x = make_var("x", f32);
  const Var h = make_var("h", f16);
  std::vector<Var> params = {n, k, x, h};
  const Var i = make_var("i");
  const Var j = make_var("j");
  const Buffer floats = parameter(f32, {n});
};

class VerifyStageGraph : public VerifiedIr {
 protected:
  // A stage that defines a new vector as `value`.
  Stage stage_of(const Expr& value) {
    return {.name = "Y",
            .target = parameter(value.scalar(), {n}),
            .axes = {{i, n}},
            .indices = {i},
            .value = value};
  }
  StageGraph graph_of(const Stage& stage) { return {.params = params, .steps = {stage}}; }
  StageGraph defining(const Expr& value) { return graph_of(stage_of(value)); }
};

TEST_F(VerifyStageGraph, FindsSubscriptsOfOtherTypes) {
  expect_found(subscripts_of_other_types, defining(load(floats, {k})), defining(load(floats, {i})));
}

TEST_F(VerifyStageGraph, FindsHalfArithmetic) {
  expect_found(half_arithmetic, defining(h * h), defining(cast(f16, cast(f32, h) * x)));
}

TEST_F(VerifyStageGraph, FindsAStageThatWasToBeInlined) {
  Stage stage = stage_of(x);
  stage.directives = {{.primitive = te::Primitive::inline_stage}};
  expect_found(inline_directives, graph_of(stage), defining(x));
}

TEST_F(VerifyStageGraph, FindsIndexReductions) {
  const Expr term = load(floats, {j});
  expect_found(index_reductions, defining(reduce(Reducer::argmax, {{j, n}}, term)),
               defining(reduce(Reducer::max, {{j, n}}, term)));
}

TEST_F(VerifyStageGraph, ADefinitionIsIndexedByItsAxes) {
  Stage stage = stage_of(x);
  stage.indices = {n - 1 - i};
  expect_error(graph_of(stage), "a definition is not indexed by its axes");
}

TEST_F(VerifyStageGraph, OrderedAxesAreTheStagesOwn) {
  Stage stage = stage_of(x);
  stage.ordered = {j};
  expect_error(graph_of(stage), "an ordered axis is not one of the stage's");
}

TEST_F(VerifyStageGraph, ChecksScopesAndTypes) {
  expect_error(defining(load(floats, {j})), "undefined variable");
  expect_error(defining(x + k), "operands differ in type");
}

class VerifyLoops : public VerifiedIr {
 protected:
  // Tries the statements both as the entry point and as a function that it calls.
  void expect_found_in(const Forbidden& construct, const Stmt& broken, const Stmt& valid) {
    const auto as_entry = [&](const Stmt& body) {
      return Kernel{.entry = {.params = params, .body = body}};
    };
    expect_found(construct, as_entry(broken), as_entry(valid));
    expect_found(construct, as_function(broken), as_function(valid));
  }
  Kernel as_function(const Stmt& body) {
    return {.entry = {.params = params, .body = Invoke{}}, .functions = {{.body = body}}};
  }
  static Stmt let(const Expr& value) { return Let{make_var("value", value.type()), value}; }
  Stmt loop_of(LoopKind kind) { return For{i, 0, 4, kind, Store{floats, {i}, x}}; }
};

TEST_F(VerifyLoops, FindsReductions) {
  expect_found_in(reductions, let(reduce(Reducer::sum, {{j, n}}, load(floats, {j}))), let(x));
}

TEST_F(VerifyLoops, FindsUnflattenedLoadsAndStores) {
  const Buffer matrix = parameter(f32, {n, n});
  expect_found_in(unflattened_accesses, let(load(matrix, {0, 0})), let(load(floats, {0})));
  expect_found_in(unflattened_accesses, Store{matrix, {0, 0}, x}, Store{floats, {0}, x});
}

TEST_F(VerifyLoops, FindsLoopsOfEachKindThatAPassRemoves) {
  const Stmt serial = loop_of(LoopKind::serial);
  expect_found_in(unrolled_loops, loop_of(LoopKind::unrolled), serial);
  expect_found_in(vectorized_loops, loop_of(LoopKind::vectorized), serial);
  expect_found_in(vectorized_loops, loop_of(LoopKind::transposed), serial);
  expect_found_in(parallel_loops, loop_of(LoopKind::parallel), serial);
}

TEST_F(VerifyLoops, FindsAtomicsThatADeviceLacks) {
  expect_found_in(missing_atomics, Store{floats, {0}, x, make_bool(true), StoreMode::atomic_add},
                  Store{parameter(i32, {n}), {0}, k, make_bool(true), StoreMode::atomic_add});
}

TEST_F(VerifyLoops, FindsHalfTypes) { expect_found_in(half_types, let(cast(f32, h)), let(x)); }

TEST_F(VerifyLoops, FindsUnplannedScratch) {
  const auto allocate = [](Scope scope) {
    return Allocate{make_buffer({.name = "T", .shape = {4}, .scope = scope})};
  };
  expect_found_in(unplanned_scratch, allocate(Scope::global), allocate(Scope::local));
}

TEST_F(VerifyLoops, FindsUnexpandedFunctions) {
  expect_found_in(unexpanded_functions, let(tir::apply(Op::exp_nonpositive, {x})),
                  let(tir::apply(Op::exp, {x})));
}

TEST_F(VerifyLoops, FindsIllegalArithmetic) {
  for (const Expr& illegal :
       {k / cast(i32, n), k % cast(i32, n), max(x, x * x), cast(i32, x),
        tir::apply(Op::shl, {k, k}), tir::apply(Op::rsqrt, {x}), tir::apply(Op::copy_sign, {x, -x}),
        tir::apply(Op::mul_add, {x, x, x})}) {
    expect_found_in(illegal_arithmetic, let(illegal), let(x / cast(f32, max(k, k * k))));
  }
}

TEST_F(VerifyLoops, AFunctionWithParametersSeesNoOtherVariable) {
  Kernel kernel = as_function(let(x));
  EXPECT_EQ(error_of(kernel), "");
  kernel.functions[0].params = {n};
  expect_error(kernel, "undefined variable");
}

}  // namespace
}  // namespace stridegen::lower
