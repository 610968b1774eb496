// Calls for the schedule variants that need a rare size or view. kernels.variants checks that they
// are reached, so a change to a variant's condition may need a change to these sizes.
#include "tests/kernels/fixture.h"

namespace stridegen::test {
namespace {

constexpr const char* product = R"(
  kernel f(A: f32[m, k], B: f32[k, n], out Y: f32[m, n]) { Y[i, j] = sum[p < k](A[i, p] * B[p, j]) })";

// The cost model chooses among several variants by these sizes.
TEST(VariantsOnCpu, ProductsOfEachShape) {
  expect_all_right(product,
                   {{{"m", 5}, {"n", 21}, {"k", 19}},
                    {{"m", 11}, {"n", 7}, {"k", 19}},
                    {{"m", 11}, {"n", 41}, {"k", 19}},
                    {{"m", 11}, {"n", 61}, {"k", 19}},
                    {{"m", 11}, {"n", 2}, {"k", 19}},
                    {{"m", 2}, {"n", 21}, {"k", 19}}},
                   Data::coarse, 1);
}

// The threads share the columns, and the terms take several blocks. Equal terms spare the
// evaluator.
TEST(VariantsOnCpu, LargeProductWithFewRows) {
  const View y = random(f32, {9, 3075});
  const Outcome outcome = call_without_reference(
      compiled(product)["f"], {uniform(f32, {9, 515}, 2), uniform(f32, {515, 3075}, 0.25), y});
  EXPECT_EQ(outcome.failure, "");
  expect_numbers(y, std::vector<double>(size_t{9} * 3075, 257.5));
}

// Intel's processors take transposed_short for the first call, but not for the second, which has
// under 16 rows. Otherwise AVX2 takes transposed_lines if the output starts on a cache line.
TEST(VariantsOnCpu, TransposeIntoNarrowAlignedRows) {
  expect_all_right("kernel f(X: f32[m, n], out Y: f32[n, m] align(64)) { Y[j, i] = X[i, j] }",
                   {{{"m", 32}, {"n", 45}}, {{"m", 32}, {"n", 13}}}, Data::fine, 1);
}

// Some of these rows are a whole number of periods, and the others take the general variant.
TEST(VariantsOnCpu, SubscriptsThatDivideTheLastAxis) {
  const Library& library = compiled(R"(
    kernel thrice(X: u8[h, w] strided, out Y: u8[h, 3 * w]) { Y[y, x] = X[y, x / 3] }
    kernel periodic(X: f32[n], B: f32[c], out Y: f32[n]) { Y[i] = X[i] + B[i % c] * f32(i / c) }
    kernel flattened(X: i16[m, n] strided, out Y: i16[m * n]) { Y[k] = X[k / n, k % n] }
    kernel scaled(X: u8[h, w], s: i64, out Y: u8[oh, ow]) {
      Y[y, x] = X[clamp(y / s, 0, h - 1), clamp(x / s, 0, w - 1)]
    })");
  expect_right_on_views(library["thrice"], {{{"h", 2}, {"w", 0}}, {{"h", 3}, {"w", 77}}});
  for (const int64_t period : {1, 2, 3, 4, 5, 7, 70}) {
    expect_right_on_views(
        library["periodic"],
        {{{"n", 420}, {"c", period}}, {{"n", 421}, {"c", period}}, {{"n", 0}, {"c", period}}});
    expect_right_on_views(library["flattened"], {{{"m", 37}, {"n", period}}});
  }
  for (const int64_t scale : {-3, 0, 1, 2, 3, 4, 5, 11, 120}) {
    expect_right(library["scaled"], {random(u8, {4, 50}), scale, random(u8, {9, 120})});
  }
}

// The input runs backwards along the axis that a transpose reads.
TEST(VariantsOnCpu, QuarterTurns) {
  expect_all_right(R"(
    kernel left(X: u8[m, n] strided, out Y: u8[n, m]) { Y[j, i] = X[i, n - 1 - j] }
    kernel right(X: f32[m, n] strided, out Y: f32[n, m] strided) { Y[j, i] = X[m - 1 - i, j] }
    kernel planes(X: i16[2, m, n], out Y: i16[n, 2, m]) { Y[j, c, i] = X[c, i, n - 1 - j] })",
                   {{{"m", 1}, {"n", 5}}, {{"m", 37}, {"n", 70}}});
}

// A short argmax is unrolled only where no schedule can tell.
TEST(VariantsOnCpu, AShortSearchKeepsTheNamesOfItsStages) {
  expect_all_right(R"(
    kernel beside(X: f32[n, 3], Z: f32[n, m], out Y: f32[n]) {
      Y[i] = f32(argmax[d < 3](X[i, d])) + sum[p < m](Z[i, p])
    }
    schedule beside on cpu { Y_sum.parallel(i) }
    kernel alone(X: f32[n, 3], Z: f32[n, m], out Y: i64[n]) { Y[i] = argmax[d < 3](X[i, d]) }
    schedule alone on cpu { Y_max.parallel(i) })",
                   {{{"n", 37}, {"m", 9}}}, Data::coarse, 1);
}

// Each long piece of a row has a loop body of its own, and the seams are masked.
TEST(VariantsOnCpu, RowsOfSeveralPieces) {
  expect_all_right(R"(
    kernel joined(A: u8[m, a], B: u8[m, b], C: u8[m, c], out Y: u8[m, a + b + c]) {
      Y[i, j] = select(j < a, A[i, j], select(j < a + b, B[i, j - a], C[i, j - a - b]))
    }
    kernel patterned(A: u8[m, a], B: u8[m, b], C: u8[m, c], out Y: f32[m, a]) {
      Y[i, j] = select(j % 7 < 3 || j / b * j < c, f32(A[i, j]), f32(i * a + j % c))
    })",
                   {{{"m", 2}, {"a", 200}, {"b", 300}, {"c", 170}},
                    {{"m", 3}, {"a", 128}, {"b", 0}, {"c", 129}},
                    {{"m", 1}, {"a", 1}, {"b", 130}, {"c", 0}}});
}

// The terms of each sum add up in 32 bits only if they cannot overflow, as those of the last would.
TEST(VariantsOnCpu, LargeSumsOfSmallIntegersDoNotWrap) {
  const LoadedKernel sums = compiled(R"(
    kernel f(X: u16[m, n], out Y: i64[m]) { Y[i] = sum[j < n](i64(X[i, j])) })")["f"];
  for (const int64_t terms : {5, 32768, 32769, 40000}) {
    const View y = random(i64, {2});
    EXPECT_EQ(call_without_reference(sums, {uniform(u16, {2, terms}, 65535), y}).failure, "");
    expect_numbers(y, std::vector<double>(2, 65535.0 * static_cast<double>(terms)));
  }
}

// A transpose computes some elements twice, which would be wrong for these.
TEST(VariantsOnCpu, ColumnMajorTensorsInPlaceAreNoTranspose) {
  const Library& library = compiled(R"(
    kernel own(S: f32[], inout Y: f32[m, n] strides(1, m)) { Y[i, j] = S[] - Y[i, j] }
    kernel declared(S: f32[], X: f32[m, n] strides(1, m), out Y: f32[m, n] strides(1, m)) {
      Y[i, j] = S[] - X[i, j]
    }
    kernel any(S: f32[], X: f32[m, n] strided, out Y: f32[m, n] strides(1, m)) {
      Y[i, j] = S[] - X[i, j]
    })");
  const View s = uniform(f32, {}, 3);
  for (const Shape& shape : {Shape{7, 7}, Shape{19, 21}, Shape{19, 83}}) {
    const View y = random(f32, shape, Form::transposed);
    expect_right(library["own"], {s, y});
    expect_right(library["declared"], {s, y, y});
    expect_right(library["any"], {s, y, y});
  }
}

// Each rule that has a dense variant and one for any strides, on both kinds of view.
TEST(VariantsOnCpu, StridedStencilsScansAndUpdates) {
  const Library& library = compiled(R"(
    kernel stencil(X: f32[m, n] strided, out Y: f32[m, n]) {
      let H[i < m, j < n] = sum[k < 5](X[i, clamp(j + k - 2, 0, n - 1)])
      Y[i, j] = sum[k < 5](H[clamp(i + k - 2, 0, m - 1), j])
    }
    kernel scans(X: f32[m, n] strided, out Y: f32[m, n]) {
      let A[i < m, j < n] scan(j, f32) = X[i, j] + select(j > 0, A[i, j - 1], 0)
      let B[i < m, j < n] scan(i, f32) = A[i, j] + select(i > 0, B[i - 1, j], 0)
      Y[i, j] = B[i, j]
    }
    kernel one_scan(X: f32[m, n] strided, out Y: f32[m, n]) {
      let S[i < m, j < n] scan(i, f32) = X[i, j] + select(i > 0, S[i - 1, j], 0)
      Y[i, j] = S[i, j]
    }
    kernel scatter(X: f32[m, n] strided, inout Y: f32[m, n]) {
      update[i < m, j < n] Y[i / 2, j] += X[i, j]
    }
    kernel rows(X: f32[m, n] strided, out Y: f32[m, n]) {
      let Top[i < m] = max[j < n](X[i, j])
      Y[i, j] = X[i, j] - Top[i]
    })");
  for (const LoadedKernel& kernel : library.kernels()) {
    for (const Form form : {Form::compact, Form::every_second, Form::transposed})
      for (const int64_t width : {37, 137})
        expect_right(kernel, {random(f32, {19, width}, form), random(f32, {19, width})});
  }
}

// Pictures as users hold them: crops, flips, planes, one mask for all channels, and fields of
// records.
std::vector<View> views_of_pixels(int64_t channels, int64_t width) {
  const Shape shape = {3, width, channels};
  const View whole = random(u8, {5, width + 4, channels});
  const View crop = whole.slice(0, 1, 3).slice(1, 2, width);
  View mask = random(u8, {3, width, 1});
  mask.shape = shape;
  mask.strides[2] = 0;
  return {crop,
          crop.reversed(1),
          crop.reversed(2),
          random(u8, shape, Form::rotated),
          mask,
          random(u8, {3, width, 5}).slice(2, 1, channels)};
}

TEST(VariantsOnCpu, PixelsOfAnyViewAndNumberOfChannels) {
  const std::string source = R"(
    kernel f(X: u8[h, w, k] strided, Gain: u8[k], out Y: u8[h, w, k] strided) {
      Y[y, x, c] = X[y, x, c] + Gain[c]
    })";
  // The widths are under a vector, between whole vectors, and past one run of pixels.
  for (const int64_t width : {5, 77, 2130}) {
    for (const int64_t channels : {1, 2, 3, 4}) {
      for (const View& x : views_of_pixels(channels, width)) {
        for (const Form form : {Form::compact, Form::every_second})
          expect_right(compiled(source)["f"],
                       {x, random(u8, {channels}), random(u8, x.shape, form)});
      }
    }
  }
  const Library& three = compiled(replaced(replaced(source, "w, k]", "w, 3]"), "[k]", "[3]"));
  for (const View& x : views_of_pixels(3, 77))
    expect_right(three["f"], {x, random(u8, {3}), random(u8, x.shape)});
  const View both = random(u8, {3, 2130, 3});
  expect_right(compiled(source)["f"], {both, random(u8, {3}), both});
}

TEST(VariantsOnCpu, PixelsToPlanesFieldsAndShortTransposes) {
  const Library& library = compiled(R"(
    kernel copy(X: f32[m, n] strided, out Y: f32[m, n]) { Y[i, j] = X[i, j] }
    kernel fields(X: f32[n] strided, Y: f32[n] strided, Z: f32[n] strided, out E: f32[n]) {
      E[i] = X[i] * Y[i] + Z[i]
    })");
  for (const int64_t rows : {2, 3, 4, 7})
    expect_right(library["copy"],
                 {random(f32, {rows, 77}, Form::transposed), random(f32, {rows, 77})});
  for (const int64_t step : {3, 4}) {
    const View table = random(f32, {77 * step});
    expect_right(library["fields"],
                 {table.slice(0, step - 3, 77, step), table.slice(0, step - 2, 77, step),
                  table.slice(0, step - 1, 77, step), random(f32, {77})});
    expect_right(library["fields"], {table.slice(0, 2, 77, step), table.slice(0, 0, 77, step),
                                     table.slice(0, 1, 77, step), random(f32, {77})});
  }
}

TEST(VariantsOnCpu, FiltersOnChannelsThatAreNotDeclared) {
  expect_all_right(R"(
    kernel one(X: u8[h, w, k] strided, out Y: u8[h, w, k]) {
      Y[y, x, c] = max(X[y, max(x - 1, 0), c], X[y, x, c])
    }
    kernel two(X: f32[h, w, k], out Y: f32[h, w, k]) {
      let R[y < h, x < w, c < k] = sum[t < 5](X[y, clamp(x + t - 2, 0, w - 1), c])
      Y[y, x, c] = sum[t < 5](R[clamp(y + t - 2, 0, h - 1), x, c])
    })",
                   {{{"h", 4}, {"w", 70}, {"k", 3}},
                    {{"h", 4}, {"w", 70}, {"k", 4}},
                    {{"h", 4}, {"w", 9}, {"k", 5}}},
                   Data::coarse, 2);
  const View x = random(f32, {12, 40}, Form::transposed);
  expect_right(compiled(R"(
    kernel f(X: f32[m + 1, n] strided, out Y: f32[m, n] strided) { Y[i, j] = X[i, j] + X[i + 1, j] })")
                   ["f"],
               {x, random(f32, {11, 40}, Form::transposed)});
}

TEST(VariantsOnCpu, ScansCarryTheirStateInRegisters) {
  const std::string source = R"(
    kernel horner(X: f64[n] strided, C: f64[d] strided, out Y: f64[n] strided) {
      let S[i < n, k < d] scan(k, f64) = select(k > 0, S[i, k - 1] * X[i], 0) + C[k]
      Y[i] = S[i, d - 1]
    }
    kernel biquad(X: f32[n, d] strided, out Y: f32[n, d]) {
      let S[i < n, t < d] scan(t, f32) =
          X[i, t] + select(t > 0, 0.5 * S[i, t - 1], 1) + select(t > 2, -0.25 * S[i, t - 3], 2)
      Y[i, t] = S[i, t]
    }
    kernel costly(X: f32[n, d], out Y: f32[n, d]) {
      let S[i < n, t < d] scan(t, f32) = tanh(X[i, t] + select(t > 0, S[i, t - 1], 0))
      Y[i, t] = S[i, t]
    }
    kernel largest(X: f32[2, n], out Y: f32[2, d]) {
      let S[b < 2, r < d] scan(r, f32) =
          max[j < n](select(r == 0 || X[b, j] < S[b, r - 1], X[b, j], -inf))
      Y[b, r] = S[b, r]
    })";
  expect_all_right(source, {{{"n", 150}, {"d", 7}}, {{"n", 1}, {"d", 1}}, {{"n", 5}, {"d", 2}}},
                   Data::coarse, 4);
  // Every row reads all the coefficients, so writing over them must wait until the end.
  const View both = random(f64, {70});
  expect_right(compiled(source)["horner"], {uniform(f64, {70}, 0.5), both, both});
}

TEST(VariantsOnDevices, TransposeOfWholeTiles) {
  expect_all_right("kernel f(X: f32[m, n], out Y: f32[n, m]) { Y[j, i] = X[i, j] }",
                   {{{"m", 64}, {"n", 96}}}, Data::fine, 1);
}

TEST(VariantsOnDevices, ThinProductReadsVec4s) {
  expect_all_right(R"(
    kernel f(A: f32[m, k] align(16), B: f32[n, k] align(16), out Y: f32[m, n]) {
      Y[i, j] = sum[p < k](A[i, p] * B[j, p])
    })",
                   {{{"m", 2}, {"n", 3}, {"k", 132}}}, Data::coarse, 1);
}

// There are enough outputs for a thread each, but too many terms for one thread.
TEST(VariantsOnDevices, LargeColumnsAreSummedInChunks) {
  expect_all_right("kernel f(X: f32[k, n], out Y: f32[n]) { Y[j] = sum[p < k](X[p, j]) }",
                   {{{"n", 33}, {"k", 2100}}}, Data::coarse, 1);
  expect_all_right(product, {{{"m", 1}, {"n", 33}, {"k", 2100}}}, Data::coarse, 1);
}

TEST(VariantsOnCpu, PixelsWithAMaskOrAGain) {
  const Library& library = compiled(R"(
    kernel f(A: u8[h, w, k] strided, B: u8[h, w, k] strided, T: u8[h, w, k] strided, out Y: u8[h, w, k]) {
      Y[y, x, c] = u8((i32(A[y, x, c]) * i32(T[y, x, c])
                       + i32(B[y, x, c]) * (255 - i32(T[y, x, c])) + 127) / 255)
    })");
  for (const int64_t width : {77, 2130}) {
    for (const int64_t channels : {3, 4}) {
      const std::vector<View> views = views_of_pixels(channels, width);
      const View& crop = views[0];
      const View& mask = views[4];
      const View gain = random(u8, {3, channels}).recast(u8, crop.shape, 0, {channels, 0, 1});
      const View y = random(u8, crop.shape);
      expect_right(library["f"], {crop, gain, mask, y});
      expect_right(library["f"], {y, mask, gain, y});
    }
  }
}

TEST(VariantsOnCpu, RowsAroundAScanDownColumns) {
  const std::string source = R"(
    kernel integral(X: u8[h, w] strided, out Y: i32[h + 1, w + 1]) {
      let Row[y < h, x < w] scan(x, i32) = i32(X[y, x]) + select(x > 0, Row[y, x - 1], 0)
      let All[y < h, x < w] scan(y, i32) = Row[y, x] + select(y > 0, All[y - 1, x], 0)
      Y[y, x] = select(y > 0 && x > 0, All[y - 1, x - 1], 0)
    }
    kernel three_rows(X: f32[2, h, w], out Y: f32[2, h, w]) {
      let S[b < 2, y < h, x < w] scan(y, f32) = X[b, max(y - 1, 0), x] + select(y > 1, S[b, y - 2, x], 0)
      Y[b, y, x] = S[b, y, w - 1 - x] - select(y > 2, S[b, y - 3, x], 1)
    })";
  expect_all_right(source, {{{"h", 9}, {"w", 150}}, {{"h", 0}, {"w", 3}}, {{"h", 2}, {"w", 0}}});
  const View both = random(f32, {2, 9, 37});
  expect_right(compiled(source)["three_rows"], {both, both});
}

TEST(VariantsOnCpu, NarrowAndWidePlanes) {
  expect_all_right(R"(
    kernel f(X: f32[k, h, w], W: f32[k, 3, 3], out Y: f32[k, h, w]) {
      let P[c < k, y < h + 2, x < w + 2] = select(1 <= y <= h && 1 <= x <= w, X[c, y - 1, x - 1], 0)
      Y[c, y, x] = sum[i < 3, j < 3](P[c, y + i, x + j] * W[c, i, j])
    })",
                   {{{"k", 2}, {"h", 70}, {"w", 19}}, {{"k", 2}, {"h", 3}, {"w", 65}}},
                   Data::coarse, 1);
}

// 0 times an infinity is NaN, so the infinity reaches the rows whose mask hides it.
TEST(VariantsOnCpu, AMaskedFactorSkipsTermsOnlyIfTheOtherIsFinite) {
  const Library& library = compiled(R"(
    kernel f(A: f32[m, m], B: f32[m, n], out C: f32[m, n]) {
      C[i, j] = sum[p < m](select(p <= i, A[i, p], 0) * B[p, j])
    })");
  expect_right_on_views(library["f"], {{{"m", 41}, {"n", 37}}, {{"m", 0}, {"n", 3}}}, Data::coarse,
                        1);
  std::vector<long double> column(40, 1);
  column.back() = INFINITY;
  const View c = random(f32, {40, 1});
  call_without_reference(library["f"],
                         {uniform(f32, {40, 40}, 1), filled(f32, {40, 1}, column), c});
  std::vector<double> wanted(40, NAN);
  wanted.back() = INFINITY;
  expect_numbers(c, wanted);
}

// The sum is past 2^32, and each chunk's is just under 2^31.
TEST(VariantsOnCpu, LargeSumsOfSquaredBytesAreExact) {
  const Library& library = compiled(R"(
    kernel f(X: u8[h, w] strided, out Y: i64[1]) { Y[i] = sum[y < h, x < w](i64(X[y, x]) * i64(X[y, x])) })");
  for (const Form form : {Form::compact, Form::pitched}) {
    for (const int64_t width : {1024, 40'000}) {
      const int64_t height = 200'000 / width;
      const View y = random(i64, {1});
      call_without_reference(library["f"], {uniform(u8, {height, width}, 255, form), y});
      expect_numbers(y, {65025.0 * static_cast<double>(height * width)});
    }
  }
}

// The last stage's vectors are longer than a block of rows.
TEST(VariantsOnCpu, EachFusedRowIsUpdatedOnce) {
  expect_all_right(R"(
    kernel f(X: i32[n, k], inout Z: i32[n], B: u8[n], out Y: u8[n]) {
      update[i < n, p < k] Z[i] += X[i, p]
      Y[i] = B[i]
    })",
                   {{{"n", 150}, {"k", 5}}, {{"n", 17}, {"k", 40}}}, Data::coarse, 1);
}

TEST(VariantsOnCpu, PointwiseStagesShareChunks) {
  const std::string source = R"(
    kernel f(P: f32[m, n], G: f32[m, n], Rate: f32[], out M: f32[m, n], out Y: f32[m, n]) {
      let T[i < m, j < n] = exp(G[i, j])
      M[i, j] = T[i, j] + G[i, j]
      Y[i, j] = P[i, j] - Rate[] * M[i, j] * T[i, j]
    })";
  expect_all_right(source, {{{"m", 7}, {"n", 150}}, {{"m", 1}, {"n", 3}}, {{"m", 0}, {"n", 3}}},
                   Data::coarse, 1);
  const View both = random(f32, {7, 150});
  expect_right(compiled(source)["f"],
               {both, random(f32, {7, 150}), random(f32, {}), random(f32, {7, 150}), both});
}

TEST(VariantsOnCpu, CopiesOfPixelsThatAreNotSideBySide) {
  const Library& library =
      compiled("kernel f(X: u8[h, w, k] strided, out Y: u8[h, w, k]) { Y[y, x, c] = X[y, x, c] }");
  for (const int64_t channels : {3, 4}) {
    const View whole = random(u8, {70, 150, channels});
    for (const View& x : {whole.permuted({1, 0, 2}).reversed(1), whole.slice(1, 1, 74, 2),
                          whole.slice(2, 0, 3), random(u8, whole.shape, Form::rotated)})
      expect_right(library["f"], {x, random(u8, x.shape)});
  }
}

}  // namespace
}  // namespace stridegen::test
