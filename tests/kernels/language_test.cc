// Names, order, ranges and bounds, and mistakes that kernel compilers are prone to.
#include "tests/kernels/fixture.h"

namespace stridegen::test {
namespace {

TEST(Language, DefinesOverrideConstsAndTypes) {
  driver::Options options = target_options();
  options.defines = {{"Sample", "u8"}, {"LANES", "5"}};
  options.prefix = "audio_";
  const Library library(R"(
    type Sample = f64
    const LANES = 2
    const LAST = LANES - 1
    def cube(x) = x * x * x
    kernel shape(X: Sample[LANES], out Y: Sample[LANES]) { Y[i] = cube(X[LAST - i]) + LANES })",
                        options);
  const View y = random(u8, {5});
  expect_right(library["shape"], {vector_of(u8, {1, 2, 3, 4, 7}), y});
  expect_numbers(y, {92, 69, 32, 13, 6});
}

TEST(Language, AGuardProvesItsOwnSubscriptAmongOthers) {
  expect_all_right(R"(
    kernel skew(T: i32[k, n, k], X: i32[m + 1, n], out Y: i32[m + 1, n]) {
      Y[i, j] = X[i, j] + select(0 <= (i - 1) / 5 + j < k && 0 <= i - j < n, T[(i - 1) / 5 + j, i - j, clamp(i + 2, 0, k - 1)], 0)
    })",
                   {{{"m", 11}, {"n", 4}, {"k", 3}}});
}

TEST(Language, AGuardMayRepeatAnExtentThatIsComputedFromAScalar) {
  expect_all_right(R"(
    kernel f(m: i64, T: i32[m + 1], out Y: i32[n], out Z: i32[n]) {
      Y[i] = select(i < m + 1, T[i], 1)
      Z[i] = select(0 <= m * i < m + 1, T[m * i], 1)
    })",
                   {{{"m", 1}, {"n", 3}}, {{"m", 20}, {"n", 37}}});
}

TEST(Language, AGuardMayRepeatTheExtentOfASlice) {
  expect_all_right(R"(
    kernel f(m: i64, step: i64, X: i32[3], out Y: i32[3]) {
      let T[i < m] = X[0]
      let first = T[0]
      let V = T[0::2]
      Y[i] = select(0 <= step * i < (m + 1) / 2, V[step * i], first)
    })",
                   {{{"m", 1}, {"step", 131}}, {{"m", 9}, {"step", 2}}});
}

TEST(Language, WordsOfOtherLanguagesAreNames) {
  expect_all_right(R"(
    kernel words(half: f32[uint], NAN: f32[uint], float4: f32, get_global_id: i32[layout], barrier: f32[uint],
                 out in: f32[uint], out gl_Position: i32[]) {
      let exp[__local < uint] = half[__local] * NAN[__local]
      let select_ = float4 + 1
      in[shared] = exp[shared] * select_ + barrier[shared] + sum[void < uint](exp[void])
      gl_Position[] = max[main < layout](get_global_id[main])
    })",
                   {{{"uint", 21}, {"layout", 6}}});
}

TEST(Language, NamesDoNotCollideWithTheObjectsInternalSymbols) {
  expect_all_right(R"(
    const free: i32[2] = [3, 4]
    kernel aligned(X: i32[n], out alloc: i32[n]) {
      let Total[i < n] = sum[j < n](X[j] * free[i % 2])
      alloc[i] = Total[i] + Total[n - 1 - i]
    }
    kernel text(X: i32[n], out Y: i32[n]) { Y[i] = X[i] }
    kernel text_Y(X: i32[n], out Y: i32[n]) { Y[i] = sum[j < n](X[j]) - X[i] })",
                   {{{"n", 19}}});
}

TEST(Language, IndexVariablesHideOuterNames) {
  expect_all_right(R"(
    kernel hide(X: i32[n], k: i32, out Y: i32[n]) {
      Y[i] = sum[k < n](X[k] * sum[i < 3](i32(i + k))) + k + X[i]
    })",
                   {{{"n", 19}}});
}

TEST(Language, StatementsRunInOrder) {
  expect_all_right(R"(
    kernel order(inout A: i32[n], inout B: i32[n], out Before: i32[n], out After: i32[]) {
      let Mirror[i < n] = A[n - 1 - i]
      let Same[i < n] = B[i]
      let first = select(n > 0, A[0], 7)
      A[i] = A[i] * 2 + B[i]
      B[i] = B[i] - A[n - 1 - i] + first
      Before[i] = Mirror[i] ^ Same[i]
      After[] = sum[i < n](A[i] * B[i])
    })",
                   {{{"n", 0}}, {{"n", 1}}, {{"n", 77}}});
}

TEST(Language, RangesMayDependOnIndicesAndOnData) {
  const std::string source = R"(
    kernel triangle(X: f32[m, n] strided, out Y: f32[m, n], out Z: f32[]) {
      Y[i, j] = max[k < n - j](X[i, j + k]) + sum[p < i, q < j](X[p, q])
      Z[] = min[j < n](sum[i < m](X[i, j] * X[i, j]))
    }
    kernel ragged(X: i32[m, n], Count: i16[m], out Y: i32[m], out At: i64[m]) {
      Y[i] = sum[j < min(i64(Count[i]), n)](X[i, j])
      At[i] = argmax[j < clamp(i64(Count[i]), 0, n)](X[i, j])
    }
    kernel short_of(X: f32[n], out Y: f32[m]) {
      let Slope[i < n - 5] = X[i + 5] - X[i]
      Y[r] = sum[i < n - 5](Slope[n - 6 - i] * f32(r)) - 1
    })";
  for (const Data data : {Data::small, Data::coarse}) {
    expect_all_right(
        source,
        {{{"m", 7}, {"n", 19}}, {{"m", 3}, {"n", 0}}, {{"m", 0}, {"n", 4}}, {{"m", 2}, {"n", 5}}},
        data, 4);
  }
}

TEST(Language, SharedValuesAreComputedOnce) {
  std::string source = "kernel stir(V0: u64[n], s0: u64, out Y: u64[n]) {\n";
  for (int step = 0; step < 50; ++step) {
    source += replaced(
        replaced(
            "let s$ = s@ * s@ + (s@ >> 7)\nlet V$[i < n] = (V@[i] ^ (V@[i] >> 9)) * 5 + V@[i]\n",
            "@", std::to_string(step)),
        "$", std::to_string(step + 1));
  }
  expect_all_right(source + "Y[i] = V50[i] + s50 }", {{{"n", 37}}});
}

constexpr const char* bounded = R"(
  kernel window(X: i32[m], from: i64, out Y: i32[n]) { Y[i] = X[from + 2 * i] - X[from + 2 * i + 1] }
  kernel border(X: i32[m], out Y: i32[n]) { Y[i] = select(3 <= i < m + 3, X[i - 3], 9) }
  kernel clamped(X: i32[m], At: i16[n], out Y: i32[n]) { Y[i] = X[clamp(i64(At[i]), 0, m - 1)] }
  kernel wrapped(X: i32[m], At: i64[n], out Y: i32[n]) { Y[i] = X[At[i] % m] }
  kernel guarded(X: i32[m], At: i64[n], out Y: i32[n]) { Y[i] = select(At[i] < 0 || At[i] >= m, -1, X[At[i]]) }
  kernel lazy(X: i32[m], At: i32[n], out Y: bool[n]) { Y[i] = 0 <= i64(At[i]) < m && X[At[i]] < 0 }
  kernel masked(X: i32[16], Wide: i32[256], At: u8[n], out Y: i32[n]) { Y[i] = X[At[i] & 15] + Wide[At[i]] }
  kernel unravel(X: i32[m, 5], out Y: i32[5 * m]) { Y[i] = X[i / 5, i % 5] + X[i % m, i / m] })";

TEST(Language, GuardsKeepReadsInside) {
  for (const Data data : {Data::small, Data::edges}) {
    expect_all_right(bounded,
                     {{{"m", 80}, {"n", 39}, {"from", 2}},
                      {{"m", 6}, {"n", 3}, {"from", 0}},
                      {{"m", 0}, {"n", 0}, {"from", -4}}},
                     data, 2);
  }
  for (const char* name : {"border", "guarded", "lazy"}) {
    expect_right_on_views(compiled(bounded)[name], {{{"m", 0}, {"n", 40}}, {{"m", 1}, {"n", 40}}},
                          Data::small, 2);
  }
  const View at = vector_of(i64, {0x1p32L + 1, -0x1p32L, 1, 0x1p63L - 1, -0x1p63L});
  expect_right(compiled(bounded)["guarded"], {random(i32, {4}), at, random(i32, {5})});
}

TEST(Language, NegativeIndicesDivideRoundingDown) {
  expect_all_right(R"(
    kernel from_end(X: i32[n], out Y: i32[n]) { Y[i] = X[(-1 - i) % n] + i32((-1 - i) / n) })",
                   {{{"n", 1}}, {{"n", 37}}});
}

TEST(Language, AffineBoundsAreExact) {
  const LoadedKernel window = compiled(bounded)["window"];
  for (int64_t from = -1; from <= 4; ++from) {
    const Arguments arguments = {random(i32, {12}), from, random(i32, {5})};
    if (from >= 0 && from <= 2) {
      expect_right(window, arguments);
    } else {
      expect_refusal(window, "BOUNDS", "X", arguments);
    }
  }
  expect_refusal(window, "BOUNDS LIMIT", "", {random(i32, {12}), INT64_MAX - 3, random(i32, {5})});
  expect_refusal(compiled(bounded)["clamped"], "BOUNDS", "X",
                 {random(i32, {0}), random(i16, {2}), random(i32, {2})});
  expect_refusal(compiled(bounded)["wrapped"], "BOUNDS", "X",
                 {random(i32, {0}), random(i64, {2}), random(i32, {2})});
}

// The subscript needs `i + shift` not to wrap, but nothing needs that of `i8(count)`.
TEST(LanguageOnCpu, OnlyArithmeticThatAProofNeedsMayNotWrap) {
  const LoadedKernel kernel = compiled(R"(
    kernel f(X: i32[n], W: i32[8], shift: i32, count: i32, out Y: i32[m]) {
      Y[i] = X[i32(i) + shift] + sum[k < min(i64(i8(count)), 8)](W[k])
    })")["f"];
  const auto with = [](int64_t shift, int64_t count) -> Arguments {
    return {random(i32, {9}), random(i32, {8}), shift, count, random(i32, {5})};
  };
  for (const int64_t count : {3, 256 + 3, -256 + 3, 200}) expect_right(kernel, with(2, count));
  expect_refusal(kernel, "BOUNDS LIMIT", "shift", with(INT32_MAX, 3));
}

// If `i8(i - 1)` could not wrap, the guard would spare the check that X has a row.
TEST(LanguageOnCpu, AByteMayWrapInAGuard) {
  expect_right(compiled(R"(
    kernel f(k: i64, X: i32[m, n], out Y: i32[m + 1]) {
      Y[i] = i32(k) + select(0 <= i64(i8(i - 1)) < n, X[0, i64(i8(i - 1))], 0)
    })")["f"],
               {1, random(i32, {300, 5}), random(i32, {301})});
}

TEST(LanguageOnCpu, GuardThatCanWrapProvesNothing) {
  expect_error(
      "kernel f(X: u8[m], At: i64[n], out Y: u8[n]) {\n"
      "Y[i] = select(At[i] >= 0 && At[i] + 2 < m, X[At[i] + 2], 0) }",
      2, "X");
}

TEST(Language, ArgumentsMayBeCutFromOneArena) {
  const LoadedKernel gather = compiled(R"(
    kernel gather(A: u8[n], B: i16[n], C: i64[n], out Y: i32[n], out Z: bool[n]) {
      Y[i] = i32(A[i]) + i32(B[i]) + i32(C[i])
      Z[i] = B[i] < 0
    })")["gather"];
  for (const int64_t start : {0, 24, 136}) {
    const View arena = random(u8, {700}).slice(0, start, 500);
    expect_right(gather, {arena.recast(u8, {19}, 3), arena.recast(i16, {19}, 22),
                          arena.recast(i64, {19}, 136), arena.recast(i32, {19}, 60),
                          arena.recast(boolean, {19}, 289)});
  }
}

TEST(Language, UnitAxisDoesNotDecideASharedPitch) {
  const LoadedKernel stack = compiled(R"(
    kernel stack(Top: i32[a, n] strides(pitch, 1), Rest: i32[b, n] strides(pitch, 1), out Y: i32[a + b, n]) {
      Y[i, j] = select(i < a, Top[i, j], Rest[i - a, j])
    })")["stack"];
  const View one_row = random(i32, {1, 21}).recast(i32, {1, 21}, 0, {5, 1});
  const View rows = random(i32, {3, 21}, Form::pitched);
  expect_right(stack, {one_row, rows, random(i32, {4, 21})});
  expect_right(stack, {rows, one_row, random(i32, {4, 21})});
  expect_right(stack, {random(i32, {0, 21}), rows, random(i32, {3, 21})});
  expect_refusal(stack, "STRIDE", "Rest", {random(i32, {2, 21}), rows, random(i32, {5, 21})});
}

TEST(Language, EmptyIntermediateLeavesTheOtherOutputsWhole) {
  const std::string source = R"(
    kernel bends_#(X: f32[m, n], out Least: f32[n], out Rising: i32[]) {
      let Bend[i < m - 2, j < n] @ = X[i, j] - 2 * X[i + 1, j] + X[i + 2, j]
      Least[j] = min[i < m - 2](Bend[i, j])
      Rising[] = sum[i < m - 2, j < n](i32(Bend[i, j] > 0))
    })";
  expect_all_right(
      replaced(replaced(source, "@", ""), "#", "buffer") +
          replaced(replaced(source, "@", "axis_separators(1) scope(texture)"), "#", "image"),
      {{{"m", 0}, {"n", 4}}, {{"m", 2}, {"n", 4}}, {{"m", 5}, {"n", 0}}, {{"m", 6}, {"n", 9}}},
      Data::coarse, 1);
}

TEST(Language, LargeIndexProductsNeed64BitsInSmallTensors) {
  expect_all_right(R"(
    kernel shuffle(X: i16[n], out Y: i16[n], out Z: i64[n]) {
      Y[i] = X[(i * 40503000007 + 11) % n]
      Z[i] = i * i * i / 5 - i64(i * 100000 >= 4294967296)
    })",
                   {{{"n", 66013}}}, Data::coarse, 1);
}

TEST(Language, TailIsNotComputedTwiceInPlace) {
  const std::string source = R"(
    kernel scale_rows(By: i32[m], inout Y: i32[m, n] strided) { Y[i, j] = Y[i, j] * By[i] + 1 }
    kernel centre(inout Y: f32[m, n] strided) {
      let Top[i < m] = max[j < n](Y[i, j])
      Y[i, j] = Y[i, j] - Top[i]
    }
    kernel gemm(A: f32[m, 9], B: f32[9, n], inout Y: f32[m, n] strided) {
      Y[i, j] = 2 * Y[i, j] + sum[k < 9](A[i, k] * B[k, j])
    })";
  expect_all_right(source, {{{"m", 11}, {"n", 23}}, {{"m", 37}, {"n", 70}}});
}

// Beside a transposed input, the others are read through pointers that are chosen at run time.
TEST(Language, TailIsNotComputedTwiceBesideATransposedInput) {
  const Library& library = compiled(R"(
    kernel in_place(T: i32[m, n] strided, X: i32[m, n] strided, Z: i32[m, n] strided, out Y: i32[m, n]) {
      Y[i, j] = X[i, j] + T[i, j] + Z[i, j]
    }
    kernel adds(T: i32[m, n] strided, Z: i32[m, n] strided, inout Y: i32[m, n] strided) {
      Y[i, j] = Y[i, j] + T[i, j] + Z[i, j]
    })");
  for (const int64_t n : {37, 127}) {
    const View turned = random(i32, {n, 20}).transposed();
    const View y = random(i32, {20, n});
    expect_right(library["in_place"], {turned, y, random(i32, {20, n}), y});
    expect_right(library["adds"], {turned, random(i32, {20, n}), y});
  }
}

TEST(Language, BytesBesideABoolOutputAreKept) {
  expect_all_right(R"(
    kernel flags(Flag: bool[n] strided, out Before: u8[n] strided, out Differs: bool[n] strided) {
      Before[i] = sum[j < i](u8(Flag[j]))
      Differs[i] = Flag[i] != Flag[n - 1 - i]
    })",
                   {{{"n", 1}}, {{"n", 39}}}, Data::edges);
}

}  // namespace
}  // namespace stridegen::test
