// The layers of std/nn.te.
#include <algorithm>

#include "tests/kernels/formulas.h"

namespace stridegen::test {
namespace {

LoadedKernel layer(const std::string& instance) { return from_library("nn", instance); }

TEST(Library, Linear) {
  for (const Form form : {Form::compact, Form::transposed}) {
    const View x = fine({7, 19}, form);
    const View w = fine({21, 19});
    const View bias = fine({21});
    const View y = fine({7, 21}, form);
    const auto product = [in = Elements(x), weight = Elements(w)](int64_t i, int64_t j) {
      return sum(19, [&](int64_t p) { return in(i, p) * weight(j, p); });
    };
    expect_right(layer("linear_no_bias<f32>"), {x, w, y});
    expect_formula<2>(y, 1e-5, product);
    expect_right(layer("linear<f32>"), {x, w, bias, y});
    expect_formula<2>(y, 1e-5, [&, shift = Elements(bias)](int64_t i, int64_t j) {
      return product(i, j) + shift(j);
    });
  }
}

TEST(Library, Softmax) {
  const View x = fine({3, 37}, Form::pitched);
  const View y = fine({3, 37});
  expect_right(layer("softmax<f32>"), {x, y});
  expect_formula<2>(y, 1e-6, [in = Elements(x)](int64_t i, int64_t j) {
    return std::exp(in(i, j)) / sum(37, [&](int64_t p) { return std::exp(in(i, p)); });
  });
  const View far = fine({1, 3});
  expect_right(layer("softmax<f32>"), {filled(f32, {1, 3}, {5000, -INFINITY, 5000}), far});
  expect_formula<2>(far, 1e-6, [](int64_t, int64_t j) { return j == 1 ? 0 : 0.5; });
}

TEST(LibraryOnCpu, ALargeSoftmaxOfHalvesDoesNotOverflow) {
  const View y = random(f16, {1, 1 << 17});
  ASSERT_EQ(call_without_reference(layer("softmax<f16>"), {uniform(f16, y.shape, 3), y}).status,
            SG_OK);
  expect_numbers(y.slice(1, 0, 2), {0x1p-17, 0x1p-17});
}

TEST(Library, Norms) {
  constexpr int64_t n = 37;
  constexpr double epsilon = 0.125;
  const View x = fine({3, n}, Form::pitched);
  const View gains = fine({n});
  const View biases = fine({n});
  const View y = fine({3, n});
  const Elements in(x);
  const Elements gain(gains);
  const auto scaled = [&](int64_t i, int64_t j, double centre) {
    const double squares = sum(n, [&](int64_t p) { return std::pow(in(i, p) - centre, 2); });
    return (in(i, j) - centre) / std::sqrt(squares / n + epsilon) * gain(j);
  };
  expect_right(layer("rms_norm<f32>"), {epsilon, x, gains, y});
  expect_formula<2>(y, 1e-5, [&](int64_t i, int64_t j) { return scaled(i, j, 0); });
  expect_right(layer("layer_norm<f32>"), {epsilon, x, gains, biases, y});
  expect_formula<2>(y, 1e-5, [&, bias = Elements(biases)](int64_t i, int64_t j) {
    return scaled(i, j, sum(n, [&](int64_t p) { return in(i, p); }) / n) + bias(j);
  });
}

TEST(LibraryOnCpu, ANormOfHalvesHoldsLargeSquares) {
  const View y = random(f16, {1, 2});
  expect_right(layer("layer_norm<f16>"), {1e-5, filled(f16, {1, 2}, {-1000, 3000}),
                                          uniform(f16, {2}, 2), uniform(f16, {2}, 1), y});
  expect_numbers(y, {-1, 3});
}

TEST(Library, TopKIsStableAndDoesNotWrap) {
  const auto expect_top = [](Scalar type, const std::vector<long double>& row,
                             const Numbers& largest, const Numbers& places) {
    const View values = random(type, {1, 4});
    const View at = random(i64, {1, 4});
    expect_right(layer("top_k<" + to_string(type) + ">"),
                 {filled(type, {1, std::ssize(row)}, row), values, at});
    expect_numbers(values, largest);
    expect_numbers(at, places);
  };
  expect_top(f32, {1e-9, NAN, 7, -INFINITY, 2e-9, 7}, {7, 7, 2e-9F, 1e-9F}, {2, 5, 4, 0});
  expect_top(i8, {-128, 127, 0, -1, 0}, {127, 0, 0, -1}, {1, 2, 4, 3});
}

TEST(Library, Attention) {
  constexpr int64_t m = 5;
  constexpr int64_t n = 9;
  constexpr int64_t d = 12;
  const View queries = fine({2, m, 4, d}).permuted({0, 2, 1, 3});
  const View keys = fine({2, 2, 16, d}).slice(2, 0, n);
  const View values = fine({2, 2, n, 7});
  const View y = fine({2, m, 4, 7}).permuted({0, 2, 1, 3});
  const Elements q(queries);
  const Elements k(keys);
  const Elements v(values);
  for (const bool is_causal : {false, true}) {
    expect_right(layer(is_causal ? "causal_attention<f32, 2>" : "attention<f32, 2>"),
                 {queries, keys, values, y});
    expect_formula<4>(y, 1e-5, [&](int64_t s, int64_t h, int64_t i, int64_t p) {
      const auto weight = [&](int64_t j) {
        return std::exp(sum(d, [&](int64_t r) { return q(s, h, i, r) * k(s, h / 2, j, r); }) /
                        std::sqrt(d));
      };
      const int64_t seen = is_causal ? n - m + i + 1 : n;
      return sum(seen, [&](int64_t j) { return weight(j) * v(s, h / 2, j, p); }) /
             sum(seen, weight);
    });
  }
  expect_refusal(layer("causal_attention<f32, 2>"), "REQUIRE", "m n",
                 {queries, keys.slice(2, 0, m - 1), values.slice(2, 0, m - 1), y});
}

TEST(LibraryOnCpu, AttentionRefusesMoreKeysThanAHalfCanCount) {
  const LoadedKernel one_query = with_import("nn", R"(
    kernel one_query(Q: f16[1, 1, 1, 1], K: f16[1, 1, n, 1], out Y: f16[1, 1, 1, 1]) {
      call attention<f16, 1>(Q, K, K, Y)
    })")["one_query"];
  const View query = uniform(f16, {1, 1, 1, 1}, 1);
  const View keys = uniform(f16, {1, 1, 65520, 1}, 0.5);
  const View y = random(f16, query.shape);
  expect_refusal(one_query, "REQUIRE BOUNDS LIMIT", "n", {query, keys, y});
  ASSERT_EQ(call_without_reference(one_query, {query, keys.slice(2, 0, 65504), y}).status, SG_OK);
  expect_numbers(y, {0.5});
}

// Windows of 3 x 3 with a stride of 2 and a padding of 1, over an odd and an even extent.
TEST(Library, ConvolutionsAndPools) {
  for (const Form form : {Form::compact, Form::channels_last}) {
    const View x = fine({2, 3, 7, 20}, form);
    const auto window = [in = Elements(x)](int64_t b, int64_t c, int64_t row, int64_t column,
                                           double padding) {
      Numbers taps;
      for (int64_t i = 2 * row - 1; i <= 2 * row + 1; ++i) {
        for (int64_t j = 2 * column - 1; j <= 2 * column + 1; ++j)
          taps.push_back(i < 0 || i >= 7 || j < 0 || j >= 20 ? padding : in(b, c, i, j));
      }
      return taps;
    };
    const auto filtered = [](const Numbers& taps, const Elements& weight, int64_t o, int64_t c) {
      return sum(9, [&](int64_t t) { return taps[t] * weight(o, c, t / 3, t % 3); });
    };
    const View biases = fine({5});
    const Elements bias(biases);

    const View filters = fine({5, 3, 3, 3});
    const View mixed = fine({2, 5, 4, 10}, form);
    expect_right(layer("conv2d<f32, 3, 2, 1>"), {x, filters, biases, mixed});
    expect_formula<4>(
        mixed, 1e-5, [&, weight = Elements(filters)](int64_t b, int64_t o, int64_t i, int64_t j) {
          return bias(o) +
                 sum(3, [&](int64_t c) { return filtered(window(b, c, i, j, 0), weight, o, c); });
        });

    const View own = fine({3, 1, 3, 3});
    const View y = fine({2, 3, 4, 10}, form);
    expect_right(layer("depthwise_conv2d<f32, 3, 2, 1>"), {x, own, biases.slice(0, 0, 3), y});
    expect_formula<4>(y, 1e-5,
                      [&, weight = Elements(own)](int64_t b, int64_t c, int64_t i, int64_t j) {
                        return bias(c) + filtered(window(b, c, i, j, 0), weight, c, 0);
                      });
    expect_right(layer("max_pool2d<f32, 3, 2, 1>"), {x, y});
    expect_formula<4>(y, 0, [&](auto... at) { return std::ranges::max(window(at..., -INFINITY)); });
    expect_right(layer("avg_pool2d<f32, 3, 2, 1>"), {x, y});
    expect_formula<4>(y, 1e-6, [&](auto... at) {
      const Numbers taps = window(at..., 0);
      return std::reduce(taps.begin(), taps.end()) / 9;
    });
  }
}

}  // namespace
}  // namespace stridegen::test
