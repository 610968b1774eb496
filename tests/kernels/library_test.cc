// The standard library's functions of scalars, and the library as a whole.
#include <algorithm>
#include <filesystem>
#include <fstream>
#include <numbers>
#include <numeric>
#include <regex>

#include "te/imports.h"
#include "tests/kernels/formulas.h"

namespace stridegen::test {
namespace {

// ---- std/math.te ----

constexpr const char* math_uses = R"(
  kernel activations(X: f32[n], out Y: f32[6, n]) {
    Y[k, i] = let x = X[i] in [PI * x, square(x), relu(x), sigmoid(x), silu(x), gelu(x)][k]
  }
  kernel between(A: f32[n], B: f32[n], out Y: f32[5, n]) { Y[k, i] = lerp(A[i], B[i], f32(k) / 4) })";
constexpr const char* sign_use = "kernel signs(X: TYPE[n], out Y: TYPE[n]) { Y[i] = sign(X[i]) }";
constexpr const char* softplus_use =
    "kernel soft(X: f32[n], out Y: f32[n]) { Y[i] = softplus(X[i]) }";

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
