// Integer dot products are exact: for each signedness, with zero points, and in quantised blocks.
#include <fmt/format.h>

#include "tests/kernels/fixture.h"

namespace stridegen::test {
namespace {

std::string with_types(Scalar left, Scalar right, const std::string& source) {
  return fmt::format("type L = {}\ntype R = {}\n{}", to_string(left), to_string(right), source);
}

constexpr const char* linear = R"(
  kernel f(A: L[m, k], B: R[n, k], out Y: i32[m, n]) { Y[i, j] = sum[p < k](i32(A[i, p]) * i32(B[j, p])) })";

// Each of `count` rows has one value of the type, `k` times.
View constant_rows(Scalar type, int64_t count, int64_t k) {
  std::vector<long double> numbers;
  for (int64_t row = 0; row < count; ++row)
    numbers.insert(numbers.end(), k, static_cast<long double>(lowest(type) + row));
  return filled(type, {count, k}, numbers);
}

// An instruction that saturates its pairs of products would fail this.
TEST(QuantizedOnCpu, EveryPairOfBytesInEachSignedness) {
  for (const Scalar left : {u8, i8}) {
    for (const Scalar right : {u8, i8}) {
      const LoadedKernel kernel = compiled(with_types(left, right, linear))["f"];
      expect_right(kernel, {constant_rows(left, 256, 9), constant_rows(right, 256, 9),
                            random(i32, {256, 256})});
      // A tile of each width, and dot products along the rows.
      expect_right_on_views(kernel,
                            {{{"m", 13}, {"n", 7}, {"k", 67}},
                             {{"m", 7}, {"n", 41}, {"k", 34}},
                             {{"m", 1}, {"n", 9}, {"k", 263}},
                             {{"m", 4}, {"n", 5}, {"k", 0}}},
                            Data::edges, 1);
    }
  }
}

TEST(QuantizedOnCpu, WordsWrapAsTheLanguageSays) {
  for (const auto& [left, right] : {std::pair(i16, i16), {u16, i8}}) {
    const LoadedKernel kernel = compiled(with_types(left, right, linear))["f"];
    expect_right(kernel, {uniform(left, {7, 10}, static_cast<long double>(lowest(left))),
                          uniform(right, {70, 10}, static_cast<long double>(lowest(right))),
                          random(i32, {7, 70})});
    expect_right_on_views(kernel,
                          {{{"m", 7}, {"n", 70}, {"k", 35}}, {{"m", 2}, {"n", 5}, {"k", 131}}},
                          Data::edges, 1);
  }
}

TEST(QuantizedOnCpu, ZeroPointsOfAnySizeOnAnyView) {
  expect_all_right(R"(
    kernel f(zero: i32, X: u8[m, k] strided, W: u8[k, n] strided, Zero: u8[n], out Y: i32[m, n]) {
      Y[i, j] = sum[p < k]((i32(X[i, p]) - zero) * (i32(W[p, j]) - i32(Zero[j])))
    })",
                   {{{"m", 7}, {"n", 67}, {"k", 21}, {"zero", 120}},
                    {{"m", 1}, {"n", 35}, {"k", 21}, {"zero", -2'000'000'000}},
                    {{"m", 3}, {"n", 3}, {"k", 0}, {"zero", 5}}},
                   Data::edges, form_count);
}

TEST(QuantizedOnCpu, DataThatIsSubtractedFromItsZeroPoint) {
  expect_all_right(R"(
    kernel f(zero: i32, X: u8[m, k], W: i8[n, k], out Y: i32[m, n]) {
      Y[i, j] = sum[p < k]((zero - i32(X[i, p])) * (3 - i32(W[j, p])))
    })",
                   {{{"m", 7}, {"n", 67}, {"k", 21}, {"zero", 120}},
                    {{"m", 1}, {"n", 5}, {"k", 135}, {"zero", -2'000'000'000}}},
                   Data::edges, 1);
}

// The zero point is a byte in the first call, and not in the others.
TEST(QuantizedOnCpu, PaddedConvolutions) {
  const std::string at =
      "def at(y, x, c) = select(0 <= y < h && 0 <= x < w, i32(X[y, x, c]) - zero, 0)\n";
  std::vector<Sizes> sizes;
  for (const int64_t zero : {120, 256, -1})
    sizes.push_back({{"h", 4}, {"w", 11}, {"k", 19}, {"n", 5}, {"zero", zero}});
  expect_all_right(at + R"(
    kernel full(zero: i32, X: u8[h, w, k], W: i8[n, 3, 3, k], out Y: i32[h, w, n]) {
      Y[y, x, o] = sum[i < 3, j < 3, c < k](at(y + i - 1, x + j - 1, c) * i32(W[o, i, j, c]))
    }
    kernel depthwise(zero: i32, X: u8[h, w, k], W: i8[3, 3, k], out Y: i32[h, w, k]) {
      let Sum[y < h, x < w, c < k] = sum[i < 3, j < 3](at(y + i - 1, x + j - 1, c) * i32(W[i, j, c]))
      Y[y, x, c] = Sum[y, x, c] + Sum[h - 1 - y, x, c]
    })",
                   sizes, Data::edges, 1);
}

TEST(QuantizedOnCpu, BlocksOfEightAndFourBits) {
  expect_all_right(R"(
    kernel q8(Q: i8[b, 32], W: i8[n, b, 32], Scale: f32[n, b], out Y: f32[n]) {
      Y[j] = sum[q < b](Scale[j, q] * f32(sum[p < 32](i32(W[j, q, p]) * i32(Q[q, p]))))
    }
    kernel q4(Q: i8[b, 32], W: u8[n, b, 16], out Y: i32[n, b]) {
      Y[j, q] = sum[p < 16]((i32(W[j, q, p] & 15) - 8) * i32(Q[q, 2 * p]) + (i32(W[j, q, p] >> 4) - 8) * i32(Q[q, 2 * p + 1]))
    }
    kernel floats(X: f32[b, 32], W: i8[n, b, 32], Scale: f32[n, b], out Y: f32[n]) {
      Y[j] = sum[q < b](Scale[j, q] * sum[p < 32](f32(W[j, q, p]) * X[q, p]))
    }
    kernel nibbles(X: f32[32 * b], W: u8[n, 16 * b], Scale: f32[n, b], out Y: f32[n]) {
      Y[j] = sum[p < 32 * b]((f32(W[j, p / 2] >> u8(p % 2 * 4) & 15) - 8) * Scale[j, p / 32] * X[p])
    })",
                   {{{"n", 19}, {"b", 21}}, {{"n", 1}, {"b", 1}}, {{"n", 3}, {"b", 0}}},
                   Data::coarse, 1);
}

TEST(QuantizedOnCpu, AScheduleMayVectorizeTheTermsToo) {
  const std::string product = R"(
    kernel NAME(A: i8[m, k], B: i8[k, n], out Y: i32[m, n]) { Y[i, j] = REDUCER[p < k](i32(A[i, p]) * i32(B[p, j])) }
    schedule NAME on cpu { Y.split(i, io, ii, 2).split(j, jo, ji, 16).split(p, po, pi, 4).reorder(jo, io, po, ii, ORDER)
                            .unroll(ii).vectorize(ji).vectorize(pi)PACK })";
  const auto variant = [&](const char* name, const char* reducer, const char* order,
                           const char* pack) {
    return replaced(
        replaced(replaced(replaced(product, "NAME", name), "REDUCER", reducer), "ORDER", order),
        "PACK", pack);
  };
  expect_all_right(variant("packed", "sum", "ji, pi", ".pack(left, io).pack(right, jo)") +
                       variant("plain", "sum", "ji, pi", "") +
                       variant("terms_outside", "sum", "pi, ji", "") +
                       variant("greatest", "max", "ji, pi", ""),
                   {{{"m", 5}, {"n", 37}, {"k", 22}}}, Data::edges, 1);
}

// Each block's sum is 1, so the result is infinite. Applying the scale to each term would give NaN.
TEST(Quantized, AnInfiniteScaleMultipliesTheSumOfItsBlock) {
  const Library& library = compiled(R"(
    kernel f(X: f32[b, 32], W: i8[n, b, 32], Scale: f32[n, b], out Y: f32[n]) {
      Y[j] = sum[q < b](Scale[j, q] * sum[p < 32](f32(W[j, q, p]) * X[q, p]))
    })");
  std::vector<long double> weights(size_t{2} * 32);
  weights[3] = weights[40] = 1;
  const View y = random(f32, {2});
  call_without_reference(library["f"], {uniform(f32, {1, 32}, 1), filled(i8, {2, 1, 32}, weights),
                                        filled(f32, {2, 1}, {INFINITY, 3}), y});
  expect_numbers(y, {INFINITY, 3});
  // This block's sum is 0, but its first term overflows if it is scaled.
  weights[3] = 2;
  weights[4] = weights[5] = -1;
  call_without_reference(library["f"], {uniform(f32, {1, 32}, 1), filled(i8, {2, 1, 32}, weights),
                                        filled(f32, {2, 1}, {0x1p127L, 3}), y});
  expect_numbers(y, {0, 3});
}

// 255 * 64 is the largest product of which two fit in 16 bits.
TEST(Quantized, SmallFactorsAndDifferencesOfBytesAreExact) {
  const Library& library = compiled(R"(
    kernel fits(A: u8[m, k], B: i8[k], out Y: i32[m]) { Y[i] = sum[p < k](i32(A[i, p]) * i32(B[p] >> 1)) }
    kernel too_large(A: u8[m, k], B: i8[k], out Y: i32[m]) {
      Y[i] = sum[p < k](i32(A[i, p]) * i32(clamp(B[p], -65, 0)))
    }
    kernel distance(A: u8[m, k], B: i8[k], out Y: i32[m]) {
      Y[i] = sum[p < k](abs(i32(A[i, p]) - i32(u8(B[p]))))
    })");
  const View all_bytes = [] {
    std::vector<long double> values;
    for (int value = 0; value < 256; ++value) values.insert(values.end(), 256, value);
    return filled(u8, {256, 256}, values);
  }();
  std::vector<long double> signed_bytes;
  for (int value = -128; value < 128; ++value) signed_bytes.push_back(value);
  for (const LoadedKernel& kernel : library.kernels()) {
    expect_right(kernel, {all_bytes, vector_of(i8, signed_bytes), random(i32, {256})});
    expect_right(kernel, {uniform(u8, {3, 141}, 255), uniform(i8, {141}, -128), random(i32, {3})});
  }
}

}  // namespace
}  // namespace stridegen::test
