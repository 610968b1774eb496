// The standard library. The evaluator shows only that the compiler follows the library's text, so
// each item is also compared with plain C++ or with literal values.
#include <algorithm>
#include <filesystem>
#include <fstream>
#include <numbers>
#include <numeric>
#include <regex>

#include "te/imports.h"
#include "tests/kernels/fixture.h"

namespace stridegen::test {
namespace {

using Numbers = std::vector<double>;

// A view's elements, by their subscripts.
class Elements {
 public:
  explicit Elements(const View& view) : shape_(view.shape), numbers_(view.numbers()) {}

  template <typename... Subscripts>
  double operator()(Subscripts... subscripts) const {
    int64_t position = 0;
    size_t axis = 0;
    ((position = position * shape_.at(axis++) + subscripts), ...);
    return numbers_.at(position);
  }

 private:
  Shape shape_;
  Numbers numbers_;
};

// Each element is within `tolerance` of what `formula` gives for its `Rank` subscripts.
template <size_t Rank, typename Formula>
void expect_formula(const View& view, double tolerance, const Formula& formula,
                    Location location = Location::current()) {
  ASSERT_EQ(view.shape.size(), Rank);
  std::array<int64_t, Rank> at{};
  for (const double found : view.numbers()) {
    const double wanted = std::apply(formula, at);
    ASSERT_NEAR(found, wanted, tolerance)
        << "at " << testing::PrintToString(at) << ", on line " << location.line();
    for (size_t axis = Rank; axis-- > 0;) {
      at[axis] = (at[axis] + 1) % view.shape[axis];
      if (at[axis] != 0) break;
    }
  }
}

template <typename Term>
double sum(int64_t count, const Term& term) {
  double total = 0;
  for (int64_t i = 0; i < count; ++i) total += term(i);
  return total;
}

View fine(const Shape& shape, Form form = Form::compact, Scalar type = f32) {
  return random(type, shape, form, Data::fine);
}

LoadedKernel from_library(const std::string& file, const std::string& instance) {
  return compiled("import \"std/" + file + ".te\"\nexport run = " + instance)["run"];
}
LoadedKernel layer(const std::string& instance) { return from_library("nn", instance); }
LoadedKernel filter(const std::string& instance) { return from_library("image", instance); }

// ---- std/math.te ----

constexpr const char* math_uses = R"(
  kernel activations(X: f32[n], out Y: f32[6, n]) {
    Y[k, i] = let x = X[i] in [PI * x, square(x), relu(x), sigmoid(x), silu(x), gelu(x)][k]
  }
  kernel between(A: f32[n], B: f32[n], out Y: f32[5, n]) { Y[k, i] = lerp(A[i], B[i], f32(k) / 4) })";
constexpr const char* sign_use = "kernel signs(X: TYPE[n], out Y: TYPE[n]) { Y[i] = sign(X[i]) }";
constexpr const char* softplus_use =
    "kernel soft(X: f32[n], out Y: f32[n]) { Y[i] = softplus(X[i]) }";

const Library& with_import(const std::string& file, const std::string& source) {
  return compiled("import \"std/" + file + ".te\"\n" + source);
}

TEST(Library, Activations) {
  const View x = vector_of(f32, {-10, -3, -1, -0.25, 0, 0.5, 1, 2.5, 10});
  const View y = random(f32, {6, 9});
  const LoadedKernel activations = with_import("math", math_uses)["activations"];
  expect_right(activations, {x, y});
  expect_formula<2>(y, 1e-5, [at = Elements(x)](int64_t k, int64_t i) {
    const double a = at(i);
    const double logistic = 0.5 + 0.5 * std::tanh(a / 2);
    return std::array{std::numbers::pi * a, a * a,
                      a > 0 ? a : 0,        logistic,
                      a * logistic,         a * std::erfc(-a / std::sqrt(2)) / 2}[k];
  });

  const View far = random(f32, {6, 2});
  expect_right(activations, {vector_of(f32, {-1000, 1000}), far});
  expect_numbers(far.slice(0, 2, 4), {0, 1000, 0, 1, 0, 1000, 0, 1000});
}

TEST(Library, SoftplusKeepsItsDigitsAtBothEnds) {
  const Numbers x = {-60, -20, -1, 0, 0.5, 20, 1000};
  const View y = random(f32, {7});
  expect_right(with_import("math", softplus_use)["soft"],
               {vector_of(f32, {x.begin(), x.end()}), y});
  for (size_t i = 0; i < x.size(); ++i)
    EXPECT_NEAR(y.numbers()[i] / std::log1p(std::exp(static_cast<long double>(x[i]))), 1, 1e-4)
        << x[i];
}

TEST(Library, LerpIsExactAtItsEnds) {
  const View a = fine({40});
  const View b = fine({40});
  const View y = random(f32, {5, 40});
  expect_right(with_import("math", math_uses)["between"], {a, b, y});
  expect_formula<2>(y, 1e-6, [from = Elements(a), to = Elements(b)](int64_t k, int64_t i) {
    return std::lerp(from(i), to(i), static_cast<double>(k) / 4);
  });
  expect_numbers(y.slice(0, 0, 1), a.numbers());
  expect_numbers(y.slice(0, 4, 1), b.numbers());
}

TEST(Library, SignServesEveryType) {
  const std::vector types = {u8, i8, u16, i16, u32, i32, f16, bf16, f32, u64, i64, f64};
  std::string source;
  for (const Scalar type : types)
    source += replaced(replaced(sign_use, "signs", "sign_TYPE"), "TYPE", to_string(type)) + "\n";
  for (const Scalar type : types) {
    SCOPED_TRACE(to_string(type));
    // A device may flush the subnormals among the edges.
    const View x = is_float(type) ? vector_of(type, {-INFINITY, -3, -0.25, 0, 0.25, INFINITY, NAN})
                                  : random(type, {100}, Form::compact, Data::edges);
    const View y = random(type, x.shape);
    expect_right(with_import("math", source)["sign_" + to_string(type)], {x, y});
    Numbers signs = x.numbers();
    for (double& each : signs) each = each > 0 ? 1 : each < 0 ? -1 : each;
    expect_numbers(y, signs);
  }
}

// ---- std/border.te ----

constexpr const char* border_uses = R"(
  kernel padded(X: i32[n], out Y: i32[3, n + 14]) {
    Y[k, i] = [X[edge(i - 7, n)], X[reflect(i - 7, n)], X[wrap(i - 7, n)]][k]
  }
  kernel gathered(X: i32[n], At: i32[m], out Y: i32[3, m]) {
    Y[k, i] = [X[edge(At[i], n)], X[reflect(At[i], n)], X[wrap(At[i], n)]][k]
  })";

int64_t repeated(int64_t i, int64_t n) { return std::clamp<int64_t>(i, 0, n - 1); }

int64_t mirrored(int64_t i, int64_t n) {
  while (n > 1 && (i < 0 || i >= n)) i = i < 0 ? -i : 2 * (n - 1) - i;
  return n > 1 ? i : 0;
}

TEST(Library, BordersReachAnyDistance) {
  const Library& library = with_import("border", border_uses);
  for (const int64_t n : {1, 2, 4, 50}) {
    const View x = random(i32, {n});
    const View y = random(i32, {3, n + 14});
    expect_right(library["padded"], {x, y});
    expect_formula<2>(y, 0, [n, at = Elements(x)](int64_t k, int64_t i) {
      return at(std::array{repeated(i - 7, n), mirrored(i - 7, n), (i - 7 + 7 * n) % n}[k]);
    });
  }
  const View y = random(i32, {3, 4});
  expect_right(library["gathered"],
               {vector_of(i32, {0, 1, 2, 3}), vector_of(i32, {INT32_MIN, -1, 4, INT32_MAX}), y});
  expect_numbers(y, {0, 0, 3, 3, 2, 1, 2, 1, 0, 3, 0, 3});
  expect_refusal(library["padded"], "BOUNDS", "X", {random(i32, {0}), random(i32, {3, 14})});
}

// ---- std/random.te ----

constexpr const char* random_uses = R"(
  kernel words(Key: u32[n, 2], Counter: u32[n, 2], out Y: u32[n, 2]) {
    Y[x, y] = threefry(Key[x, 0], Key[x, 1], Counter[x, 0], Counter[x, 1], y)
  }
  kernel wide(Seed: u64[n], At: i64[n], out Y: f32[n]) { Y[i] = uniform(Seed[i], At[i]) }
  kernel narrow(Seed: i32[n], At: i8[n], out Y: f32[n]) { Y[i] = uniform(Seed[i], At[i]) }
  kernel draws(seed: u32, out Uniform: f32[n], out Normal: f32[n]) {
    Uniform[i] = uniform(seed, i)
    Normal[i] = normal(seed + 1, i)
  })";

// The known answers for threefry2x32 with 20 rounds, from Random123's kat_vectors.
TEST(Library, ThreefryGivesThePublishedAnswers) {
  const Library& library = with_import("random", random_uses);
  const View words = random(u32, {3, 2});
  expect_right(
      library["words"],
      {filled(u32, {3, 2}, {0, 0, 0xFFFFFFFF, 0xFFFFFFFF, 0x13198A2E, 0x03707344}),
       filled(u32, {3, 2}, {0, 0, 0xFFFFFFFF, 0xFFFFFFFF, 0x243F6A88, 0x85A308D3}), words});
  expect_numbers(words, {0x6B200159, 0x99BA4EFE, 0x1CB996FC, 0xBB002BE7, 0xC4923A9C, 0x483DF7A0});

  const View y = random(f32, {2});
  expect_right(library["narrow"], {vector_of(i32, {0, -1}), vector_of(i8, {0, -1}), y});
  expect_numbers(y, {0x6B2001p-24, 0x1CB996p-24});
  expect_right(library["wide"], {vector_of(u64, {0, 0x0370734413198A2E}),
                                 vector_of(i64, {0, static_cast<int64_t>(0x85A308D3243F6A88)}), y});
  expect_numbers(y, {0x6B2001p-24, 0xC4923Ap-24});
}

// The Kolmogorov-Smirnov statistic. A true sample exceeds 1.95 once in a thousand.
double distance_from(double (*distribution)(double), Numbers sample) {
  std::ranges::sort(sample);
  const auto count = static_cast<double>(sample.size());
  double most = 0;
  double rank = 0.5;
  for (const double each : sample)
    most = std::max(most, std::abs(distribution(each) - rank++ / count));
  return most * std::sqrt(count);
}

TEST(Library, DrawsHaveTheirDistributions) {
  const LoadedKernel draws = with_import("random", random_uses)["draws"];
  const View flat = random(f32, {20000});
  const View bell = random(f32, {20000});
  ASSERT_EQ(call_without_reference(draws, {0, flat, bell}).status, SG_OK);
  EXPECT_EQ(flat.numbers()[0], 0x6B2001p-24);
  EXPECT_LT(distance_from([](double x) { return x; }, flat.numbers()), 1.95);
  EXPECT_LT(
      distance_from([](double x) { return std::erfc(-x / std::sqrt(2)) / 2; }, bell.numbers()),
      1.95);

  // The seed wraps to 0, whose first two words are known.
  expect_right(draws, {0xFFFFFFFF, flat.slice(0, 0, 1), bell.slice(0, 0, 1)});
  EXPECT_NEAR(
      bell.numbers()[0],
      std::sqrt(-2 * std::log(1 - 0x6B2001p-24)) * std::cos(std::numbers::pi * (0x99BA4Ep-23 - 1)),
      1e-5);
}

TEST(LibraryOnCpu, OnlyWideSeedsAndPositionsNeedInt64) {
  driver::Options options = options_for("vulkan");
  options.emit = {driver::Emit::glsl};
  const std::string source = "import \"std/random.te\"\n" + std::string(random_uses);
  std::set<std::string> with_int64;
  int shaders = 0;
  for (const driver::File& file : driver::compile(source, options)) {
    if (!file.path.ends_with("_portable.comp")) continue;
    ++shaders;
    if (file.bytes.find("int64") != std::string::npos) with_int64.insert(file.path);
  }
  EXPECT_GE(shaders, 4);
  EXPECT_EQ(with_int64, std::set<std::string>{"kernels.wide_Y_portable.comp"});
}

// ---- std/nn.te ----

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

// ---- std/image.te ----

// A result that is rounded to the nearest, from arithmetic with a small error of its own.
constexpr double rounding = 0.51;

TEST(Library, Resizing) {
  constexpr int64_t h = 6;
  constexpr int64_t w = 25;
  const View x = fine({h, w, 3}, Form::pitched, u8);
  const Elements in(x);
  for (const Shape& shape : {Shape{4, 11, 3}, Shape{13, 40, 3}}) {
    const View y = random(u8, shape);
    expect_right(filter("resize_nearest<u8, 3>"), {x, y});
    expect_formula<3>(y, 0, [&](int64_t i, int64_t j, int64_t c) {
      return in(i * h / shape[0], j * w / shape[1], c);
    });

    // The weight of an old pixel falls from 1 to 0 over the distance to its neighbour.
    const auto tent = [](double old_at, double new_at, double from, double to) {
      const double centre = std::clamp((new_at + 0.5) * from / to - 0.5, 0.0, from - 1);
      return std::max(1 - std::abs(centre - old_at), 0.0);
    };
    expect_right(filter("resize_bilinear<u8, 3>"), {x, y});
    expect_formula<3>(y, rounding, [&](int64_t i, int64_t j, int64_t c) {
      return sum(h * w, [&](int64_t p) {
        const int64_t row = p / w;
        return tent(row, i, h, shape[0]) * tent(p % w, j, w, shape[1]) * in(row, p % w, c);
      });
    });
  }
}

// `bell` gives the weight at a squared distance, up to a factor.
void expect_blur_of_radius_2(const View& x, const View& y, double (*bell)(double)) {
  const auto weight = [&](int64_t t) {
    return bell(std::pow(t / 5 - 2, 2) + std::pow(t % 5 - 2, 2));
  };
  expect_formula<3>(y, is_float(x.type) ? 1e-5 : rounding,
                    [&, in = Elements(x)](int64_t i, int64_t j, int64_t c) {
                      const auto term = [&](int64_t t) {
                        return weight(t) * in(mirrored(i + t / 5 - 2, x.shape[0]),
                                              mirrored(j + t % 5 - 2, x.shape[1]), c);
                      };
                      return sum(25, term) / sum(25, weight);
                    });
}

TEST(Library, Blurs) {
  for (const auto& [type, channels] : {std::pair(u8, 3), {f32, 1}}) {
    const std::string arguments = "<" + to_string(type) + ", " + std::to_string(channels) + ", 2>";
    for (const Shape& shape : {Shape{7, 40, channels}, Shape{2, 1, channels}}) {
      SCOPED_TRACE(arguments);
      const View x = fine(shape, Form::pitched, type);
      const View y = random(type, shape);
      expect_right(filter("box_blur" + arguments), {x, y});
      expect_blur_of_radius_2(x, y, [](double) { return 1.0; });
      expect_right(filter("gaussian_blur" + arguments), {1.5, x, y});
      expect_blur_of_radius_2(x, y, [](double squared) { return std::exp(-squared / 4.5); });
    }
  }
}

TEST(Library, Median) {
  const View x = fine({5, 40, 3}, Form::pitched, u8);
  const View y = random(u8, x.shape);
  expect_right(filter("median_blur<u8, 3, 1>"), {x, y});
  expect_formula<3>(y, 0, [in = Elements(x)](int64_t i, int64_t j, int64_t c) {
    Numbers taps(9);
    for (int t = 0; t < 9; ++t)
      taps[t] = in(repeated(i + t / 3 - 1, 5), repeated(j + t % 3 - 1, 40), c);
    std::ranges::sort(taps);
    return taps[4];
  });
}

// The references derive BT.601's matrices from the weights of red and blue.
TEST(Library, ColourConversions) {
  constexpr double red = 0.299;
  constexpr double blue = 0.114;
  constexpr double green = 1 - red - blue;
  const View x = random(u8, {5, 40, 3}, Form::last_reversed, Data::edges);
  const Elements in(x);
  const auto luma = [&](int64_t i, int64_t j) {
    return red * in(i, j, 0) + green * in(i, j, 1) + blue * in(i, j, 2);
  };

  const View gray = random(u8, {5, 40});
  expect_right(filter("rgb_to_gray"), {x, gray});
  expect_formula<2>(gray, rounding, luma);

  const View y = random(u8, x.shape);
  expect_right(filter("rgb_to_ycbcr"), {x, y});
  expect_formula<3>(y, rounding, [&](int64_t i, int64_t j, int64_t c) {
    return std::array{luma(i, j), 128 + (in(i, j, 2) - luma(i, j)) / (2 - 2 * blue),
                      128 + (in(i, j, 0) - luma(i, j)) / (2 - 2 * red)}[c];
  });
  expect_right(filter("ycbcr_to_rgb"), {x, y});
  expect_formula<3>(y, rounding, [&](int64_t i, int64_t j, int64_t c) {
    const double r = in(i, j, 0) + (in(i, j, 2) - 128) * (2 - 2 * red);
    const double b = in(i, j, 0) + (in(i, j, 1) - 128) * (2 - 2 * blue);
    return std::clamp(std::array{r, (in(i, j, 0) - red * r - blue * b) / green, b}[c], 0.0, 255.0);
  });
}

TEST(Library, ChannelsAndPlanes) {
  const View swapped = random(u8, {1, 2, 4});
  expect_right(filter("swap_red_blue<u8, 4>"),
               {filled(u8, {1, 2, 4}, {1, 2, 3, 4, 5, 6, 7, 8}), swapped});
  expect_numbers(swapped, {3, 2, 1, 4, 7, 6, 5, 8});

  const View x = fine({5, 40, 3}, Form::pitched, u8);
  const View planes = fine({3, 5, 40});
  expect_right(filter("to_planes<f32, 3>"), {x, planes});
  expect_formula<3>(planes, 1e-6, [in = Elements(x)](int64_t c, int64_t i, int64_t j) {
    return in(i, j, c) / 255;
  });
  const View back = random(u8, x.shape);
  expect_right(filter("from_planes<f32, 3>"), {planes, back});
  expect_numbers(back, x.numbers());

  const View limited = random(u8, {1, 2, 3});
  expect_right(filter("from_planes<f32, 3>"),
               {filled(f32, {3, 1, 2}, {-1, 2, NAN, 0.25, 0.999, 0.001}), limited});
  expect_numbers(limited, {0, 0, 255, 255, 64, 0});
}

// ---- The library as a whole ----

// Some equivalent spellings of these are not fused.
TEST(LibraryOnCpu, IntermediatesAreFused) {
  for (const auto& [instance, fusion] :
       {std::pair("attention<f32, 1>", "Total, Y: rule blocks"),
        {"causal_attention<f32, 2>", "Total, Y: rule blocks"},
        {"box_blur<u8, 1, 2>", "  Whole, Y: rule tiles"},
        {"box_blur<f32, 1, 2>", "  Real, Y: rule tiles"},
        {"gaussian_blur<u8, 1, 2>", "Across is stored as a sliding window"}}) {
    const std::string source = "import \"std/nn.te\"\nimport \"std/image.te\"\nexport run = ";
    const std::string explanation = driver::explain(source + instance, target_options());
    EXPECT_NE(explanation.find(fusion), std::string::npos) << instance << "\n" << explanation;
  }
}

// Each on a line of its own.
std::string warnings_of(const std::string& source) {
  std::string text;
  for (const Diagnostic& warning : driver::load_module(source, target_options()).warnings)
    text += "line " + std::to_string(driver::line_at(source, warning.span.offset)) + ": " +
            warning.message + "\n";
  return text;
}

// An export of each template of `source`, with `type` for T and small numbers for the constants.
std::string exports_of(const std::string& source, const std::string& type) {
  const std::regex header(R"(kernel (\w+)<T(.*)>\()");
  std::string exports;
  for (std::sregex_iterator at(source.begin(), source.end(), header), end; at != end; ++at) {
    const std::string constants = std::regex_replace(at->str(2), std::regex(R"(\w+)"), "3");
    exports += at->format("export $1_" + type + " = $1<" + type +
                          replaced(constants, "3, 3, 3", "3, 2, 1") + ">\n");
  }
  return exports;
}

// A warning inside the library is not shown to those who import it, so each file is the source
// here.
TEST(LibraryOnCpu, TheLibraryGivesNoWarning) {
  ASSERT_NE(warnings_of("kernel f(unused: f32, out Y: f32[n]) { Y[i] = 0 }"), "");
  const std::map<std::string, std::string> uses = {
      {"std/math.te", math_uses + replaced(sign_use, "TYPE", "i8") + softplus_use},
      {"std/border.te", border_uses},
      {"std/random.te", random_uses},
      {"std/nn.te", "export top_bytes = top_k<u8>\nexport pool_bytes = max_pool2d<i8, 2, 2, 0>\n"},
      {"std/image.te", ""}};
  for (const te::SourceFile& file : te::standard_library()) {
    std::string source = file.text + uses.at(file.path) + "\n";
    for (const char* type : {"f32", "f16", "bf16"}) source += exports_of(file.text, type);
    for (const char* type : {"u8", "i16"})
      source += file.path == "std/image.te" ? exports_of(file.text, type) : "";
    if (file.path == "std/nn.te") source += exports_of(file.text, "f64");
    EXPECT_EQ(warnings_of(source), "") << file.path;
  }
}

TEST(LibraryOnCpu, TheSamplesGiveNoWarning) {
  int count = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(SAMPLES_FOLDER)) {
    if (entry.path().extension() != ".te") continue;
    std::ifstream file(entry.path());
    EXPECT_EQ(warnings_of({std::istreambuf_iterator<char>(file), {}}), "") << entry.path();
    ++count;
  }
  EXPECT_GT(count, 0);
}

}  // namespace
}  // namespace stridegen::test
