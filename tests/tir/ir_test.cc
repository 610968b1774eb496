// Direct cases: each rewrite of the simplifier, the printer and the verifier.
#include <gtest/gtest.h>

#include "tir/arith/simplify.h"
#include "tir/print.h"
#include "tir/verify.h"

namespace stridegen::tir {
namespace {

class Ir : public testing::Test {
 protected:
  static std::string simple(const Expr& expr, const Expr& given = make_bool(true)) {
    return to_string(simplify(expr, Facts().with(given)));
  }
  static std::string simple(const Stmt& stmt, const Expr& given = make_bool(true)) {
    return to_string(simplify(stmt, Facts().with(given)));
  }
  static Expr below(const Expr& value, const Expr& end) { return le(0, value) && lt(value, end); }

  [[nodiscard]] Stmt put(const Expr& index, const Expr& predicate = make_bool(true)) const {
    return Store{buffer, {index}, x, predicate};
  }

  const Var m = make_var("m");
  const Var n = make_var("n");
  const Var i = make_var("i");
  const Var j = make_var("j");
  const Var x = make_var("x", Scalar::f32);
  const Var k = make_var("k", Scalar::i32);
  const Buffer buffer = make_buffer({.name = "A", .element = Scalar::f32, .shape = {n}});
};

using Rewrites = Ir;

TEST_F(Rewrites, SumsAndProductsGetOneFormWithOlderTermsFirst) {
  EXPECT_EQ(simple(j + 2 + i * n + m - 5), "m + n * i + j - 3");
  EXPECT_EQ(simple((i + 1) * (i - 1) - i * i), "-1");
  EXPECT_EQ(simple(-(i - 3)), "3 - i");
}

TEST_F(Rewrites, AVariableWithOneValueBecomesIt) { EXPECT_EQ(simple(n * i, eq(n, 3)), "3 * i"); }

TEST_F(Rewrites, MultiplesOfTheDivisorLeaveADivision) {
  EXPECT_EQ(simple((8 * i + j + 9) / 4), "2 * i + (j + 1) / 4 + 2");
  EXPECT_EQ(simple((8 * i + j + 9) % 4), "(j + 1) % 4");
}

TEST_F(Rewrites, ARestBelowTheDivisorNeedsNoDivision) {
  EXPECT_EQ(simple((4 * i + j) / 4, below(j, 4)), "i");
  EXPECT_EQ(simple((4 * i + j) % 4, below(j, 4)), "j");
  EXPECT_EQ(simple((n * i + j) / n, below(j, n)), "i");
  EXPECT_EQ(simple(j % (m + n), below(j, m + n)), "j");
  EXPECT_EQ(simple(j / 4, below(j, 5)), "j / 4");
}

TEST_F(Rewrites, ARestJustUnderZeroBorrowsOne) {
  EXPECT_EQ(simple((4 * i - j - 1) / 4, below(j, 4)), "i - 1");
  EXPECT_EQ(simple((4 * i - j - 1) % 4, below(j, 4)), "3 - j");
}

TEST_F(Rewrites, ADivisorThatMayBeZeroStays) {
  EXPECT_EQ(simple(n * i / n, le(0, n)), "n * i / n");
  EXPECT_EQ(simple(n * i / n, lt(0, n)), "i");
  EXPECT_EQ(simple(Expr(0) / n), "0");
}

TEST_F(Rewrites, ACongruenceDecidesARemainder) {
  EXPECT_EQ(simple((n + 1) % 4, eq(n % 8, 2)), "3");
  EXPECT_EQ(simple(n % 16, eq(n % 8, 2)), "n % 16");
}

TEST_F(Rewrites, NestedDivisionsMerge) {
  EXPECT_EQ(simple(i / 4 / 2), "i / 8");
  EXPECT_EQ(simple(i % 8 % 4), "i % 4");
  EXPECT_EQ(simple(i % 6 % 4), "i % 6 % 4");
}

TEST_F(Rewrites, ACommonFactorCancels) {
  EXPECT_EQ(simple((4 * i + j) / 8, below(j, 4)), "i / 2");
  EXPECT_TRUE(simplify((4 * i + j) % 8, Facts().with(below(j, 4))) == simplify(i % 2 * 4 + j));
}

TEST_F(Rewrites, AQuotientAndItsRemainderRecombine) {
  EXPECT_EQ(simple(i / 4 * 4 + i % 4), "i");
  EXPECT_EQ(simple(i / n * n * m + i % n * m, lt(0, n)), "m * i");
  EXPECT_NE(simple(i / n * n + i % n, le(0, n)), "i");
}

TEST_F(Rewrites, FactsDecideMinMaxAndAbs) {
  EXPECT_EQ(simple(min(i, n), lt(i, n)), "i");
  EXPECT_EQ(simple(min(n, i), lt(i, n)), "i");
  EXPECT_EQ(simple(max(i, n), lt(i, n)), "n");
  EXPECT_EQ(simple(clamp(i, 0, n - 1), below(i, n)), "i");
  EXPECT_EQ(simple(abs(i), le(0, i)), "i");
  EXPECT_EQ(simple(abs(i) - min(i, n)), simple(-min(i, n) + abs(i)));
  EXPECT_EQ(simple(abs(i)), "abs(i)");
}

TEST_F(Rewrites, FactsDecideSelectsAndPredicates) {
  EXPECT_EQ(simple(select(lt(i, n), i, j), lt(i, n - 1)), "i");
  EXPECT_EQ(simple(select(lt(i, n), i, j), le(n, i)), "j");
  EXPECT_EQ(simple(load(buffer, {i}, lt(i, n)), lt(i, n)), "A[i]");
  EXPECT_EQ(simple(load(buffer, {i}, lt(i, n)), le(i, n)), "A[i if i < n]");
}

TEST_F(Rewrites, AnImpliedSideOfAConditionGoes) {
  EXPECT_EQ(simple(lt(i, 4) && lt(i, 8)), "i < 4");
  EXPECT_EQ(simple(lt(i, 8) && lt(i, 4)), "i < 4");
  EXPECT_EQ(simple(lt(i, 4) || lt(i, 8)), "i < 8");
  EXPECT_EQ(simple(lt(i, 8) || lt(i, 4)), "i < 8");
}

TEST_F(Rewrites, TermsStayOnTheirSideOfAComparison) {
  EXPECT_EQ(simple(lt(i + 1, n - m)), "i + 1 < " + simple(n - m));
}

TEST_F(Rewrites, AnOverflowTestGoesOnlyForBoundedOperands) {
  for (const Op op : {Op::add_overflows, Op::sub_overflows, Op::mul_overflows}) {
    EXPECT_EQ(simple(apply(op, {i, j}), below(i, 1000) && below(j, 1000)), "false");
    EXPECT_EQ(simple(apply(op, {i, j}), below(i, 1000)), to_string(op) + "(i, j)");
  }
}

TEST_F(Rewrites, AConstantIndexInATableIsItsValue) {
  const Buffer table = make_buffer({.name = "T",
                                    .element = Scalar::index,
                                    .shape = {2, 2},
                                    .scope = Scope::table,
                                    .constants = {10, 11, 12, 13}});
  EXPECT_EQ(simple(load(table, {i, 0}), eq(i, 1)), "12");
  EXPECT_EQ(simple(load(table, {i, 0})), "T[i, 0]");
  EXPECT_EQ(simple(load(table, {2, 0})), "T[2, 0]");
}

TEST_F(Rewrites, AReductionsRangeIsAFactForItsBody) {
  EXPECT_EQ(simple(reduce(Reducer::sum, {{j, n}}, load(buffer, {min(j, n - 1)}))),
            "sum[j < n](A[j])");
}

TEST_F(Rewrites, AReductionOverNothingIsItsIdentity) {
  EXPECT_EQ(simple(reduce(Reducer::max, {{j, 0}}, load(buffer, {j}))), "-inf");
  EXPECT_EQ(simple(reduce(Reducer::argmax, {{j, 0}}, load(buffer, {j}))), "argmax[j < 0](A[j])");
}

TEST_F(Rewrites, FloatsAndWrappingIntegersStayAsWritten) {
  EXPECT_EQ(simple(x * 0 + (x - x)), "x * 0.0 + (x - x)");
  EXPECT_EQ(simple(eq(x, x)), "x == x");
  EXPECT_EQ(simple(!lt(x, 1)), "!(x < 1.0)");
  EXPECT_EQ(simple(k * 4 / 4), "k * 4 / 4");
  EXPECT_EQ(simple(lt(k, k + 1)), "k < k + 1");
}

TEST_F(Rewrites, AnExpressionTooLargeToExpandSurvives) {
  Expr shared = i + j + 1;
  for (int round = 0; round < 60; ++round) shared = shared * shared + m;
  const Expr simplified = simplify(shared);
  EXPECT_TRUE(is_integer(substitute(simplified, {{i, 1}, {j, -1}, {m, 0}}), 1));
}

TEST_F(Rewrites, LoopsAndBranchesAreFactsForTheirBodies) {
  EXPECT_EQ(simple(loop(i, n, LoopKind::serial, put(i, lt(i, n)))), "for i < n {\n  A[i] = x\n}\n");
  EXPECT_EQ(simple(branch(lt(i, n), put(min(i, n)), put(min(i, n)))),
            "if i < n {\n  A[i] = x\n} else {\n  A[n] = x\n}\n");
}

TEST_F(Rewrites, StatementsThatNeverRunGo) {
  EXPECT_EQ(simple(loop(i, n, LoopKind::serial, put(i)), le(n, 0)), "");
  EXPECT_EQ(simple(put(i, lt(i, 0)), le(0, i)), "");
  EXPECT_EQ(simple(branch(lt(i, 0), put(i), put(j)), le(0, i)), "A[j] = x\n");
}

TEST_F(Rewrites, ALoopOfOneIterationIsRemovedUnlessItIsOnTheGrid) {
  EXPECT_EQ(simple(Stmt(For{i, n, n + 1, LoopKind::serial, put(i)})), "A[n] = x\n");
  EXPECT_TRUE(simple(loop(i, 1, LoopKind::block_x, put(i))).starts_with("block_x i < 1 {"));
}

TEST_F(Rewrites, AConditionOnDataIsNoFactAsAStoreMayChangeIt) {
  const Expr is_small = lt(load(buffer, {0}), 1);
  const Stmt stmt = branch(is_small, block({put(0), put(1, is_small)}));
  EXPECT_EQ(simple(stmt), to_string(stmt));
}

using Print = Ir;

TEST_F(Print, UsesJustTheParenthesesThatTheLanguageNeeds) {
  EXPECT_EQ(to_string((i + j) * n - (m - i) + m / (n * j)), "(i + j) * n - (m - i) + m / (n * j)");
  EXPECT_EQ(to_string(eq(k & 3, 0)), "k & 3 == 0");
  EXPECT_EQ(to_string((k | 1) & (k + 1)), "(k | 1) & k + 1");
  EXPECT_EQ(to_string(eq(lt(i, j), lt(m, n))), "(i < j) == (m < n)");
  EXPECT_EQ(to_string((lt(i, j) || lt(m, n)) && ne(i, -(m + n))),
            "(i < j || m < n) && i != -(m + n)");
}

TEST_F(Print, TellsVariablesOfOneNameApart) {
  EXPECT_EQ(to_string(i + make_var("i") + make_var("i_2") + i), "i + i_2 + i_2_2 + i");
}

TEST_F(Print, FloatsAreShortAndLookLikeFloats) {
  EXPECT_EQ(to_string(make_float(0.1L, Scalar::f32)), "0.1");
  EXPECT_EQ(to_string(cast(Scalar::f64, make_float(0.1L, Scalar::f32))), "0.10000000149011612");
  EXPECT_EQ(to_string(make_float(2, Scalar::f32)), "2.0");
  EXPECT_EQ(to_string(make_float(-0.0L, Scalar::f32)), "-0.0");
  EXPECT_EQ(to_string(make_float(1e30L, Scalar::f32)), "1e+30");
}

TEST_F(Print, ShowsCastsVectorsAndFields) {
  EXPECT_EQ(to_string(cast(Scalar::f32, k) + bitcast(Scalar::f32, k)), "f32(k) + bitcast(f32, k)");
  EXPECT_EQ(to_string(load(buffer, {ramp(i, 2, 4)}) * x), "A[ramp(i, 2, 4)] * x4(x)");
  EXPECT_EQ(to_string(field(Field::stride, make_var("T", Scalar::handle), 1)), "T->strides[1]");
}

TEST_F(Print, NestsStatements) {
  const Stmt stmt = block(
      {Allocate{buffer}, Let{m, n / 2}, Check{lt(0, m), Status::shape, "empty"},
       For{i, m, n, LoopKind::parallel, Store{buffer, {i}, x, ne(i, j), StoreMode::atomic_add}}});
  EXPECT_EQ(to_string(stmt), R"(global A: f32[n]
let m = n / 2
check 0 < m else SG_ERR_SHAPE "empty"
parallel m <= i < n {
  A[i if i != j] atomic += x
}
)");
}

TEST_F(Print, ASharedPartIsCutInAMessageAndNamedInAStatement) {
  Expr doubled = x;
  for (int round = 0; round < 50; ++round) doubled = doubled + doubled;
  const std::string message = to_string(doubled);
  const std::string statement = to_string(Stmt(Store{buffer, {0}, doubled}));
  EXPECT_LT(message.size(), 4000U);
  EXPECT_NE(message.find("..."), std::string::npos);
  EXPECT_LT(statement.size(), 4000U);
  EXPECT_EQ(statement.find("..."), std::string::npos);
}

class Verify : public Ir {
 protected:
  // What is wrong, without the pass before it and the location after it.
  [[nodiscard]] std::string error_of(const Stmt& stmt) const {
    try {
      verify(stmt, {n, x, k, buffer->handle}, "pass");
      return "";
    } catch (const InternalError& error) {
      const std::string message = error.what();
      const std::string start = "after pass: ";
      EXPECT_TRUE(message.starts_with(start)) << message;
      return message.substr(start.size(), message.find(':', start.size()) - start.size());
    }
  }
  [[nodiscard]] std::string error_in(const Expr& value) const {
    return error_of(Let{make_var("value", value.type()), value});
  }
};

TEST_F(Verify, AcceptsVariablesDefinedBeforeTheirUse) {
  EXPECT_EQ(error_of(block({Let{m, n / 2}, loop(i, m, LoopKind::serial, put(i + m))})), "");
}

TEST_F(Verify, RejectsAVariableOutsideItsScope) {
  EXPECT_EQ(error_of(put(i)), "undefined variable");
  EXPECT_EQ(error_of(Let{m, m + 1}), "undefined variable");
  EXPECT_EQ(error_of(block({loop(i, n, LoopKind::serial, put(i)), put(i)})), "undefined variable");
  EXPECT_EQ(error_of(If{lt(0, n), Let{m, n}, put(m)}), "undefined variable");
}

TEST_F(Verify, RejectsABufferUntilItIsAllocated) {
  const Buffer other = make_buffer({.name = "B", .element = Scalar::f32});
  EXPECT_EQ(error_of(Store{other, {}, x}), "a buffer has no memory");
  EXPECT_EQ(error_in(load(other, {})), "a buffer has no memory");
  EXPECT_EQ(error_of(block({Allocate{other}, Store{other, {}, x}})), "");
}

TEST_F(Verify, RejectsIllTypedExpressions) {
  EXPECT_EQ(error_in(x + k), "operands differ in type");
  EXPECT_EQ(error_in(select(n, x, x + x)), "a select is ill typed");
  EXPECT_EQ(error_in(select(lt(0, n), x, k)), "a select is ill typed");
  EXPECT_EQ(error_in(bitcast(Scalar::f64, x)), "a bitcast changes size");
  EXPECT_EQ(error_in(ramp(ramp(n, 1, 2), 1, 2)), "a vector holds a vector");
  EXPECT_EQ(error_in(load(buffer, {0, 0})), "a load has the wrong rank");
  EXPECT_EQ(error_in(load(buffer, {0}, n)), "a predicate is not a bool");
  const Var k = make_var("k");
  EXPECT_EQ(error_in(reduce(Reducer::sum, {{k, n}}, k)), "");
  EXPECT_EQ(error_in(reduce(Reducer::sum, {{k, n}}, k) + k), "undefined variable");
}

TEST_F(Verify, RejectsIllTypedStatements) {
  EXPECT_EQ(error_of(Let{m, x}), "a let changes type");
  EXPECT_EQ(error_of(For{i, 0, k, LoopKind::serial, put(i)}), "a loop's end is ill typed");
  EXPECT_EQ(error_of(If{lt(ramp(0, 1, 4), n), put(0), {}}), "not one bool");
  EXPECT_EQ(error_of(Store{buffer, {0, 0}, x}), "wrong rank");
  EXPECT_EQ(error_of(Store{buffer, {0}, k}), "wrong element");
}

}  // namespace
}  // namespace stridegen::tir
