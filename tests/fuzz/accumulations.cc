// Long sums of equal terms, which is where rounding errors add up instead of cancelling.
#include <fmt/format.h>

#include <cmath>

#include "tests/fuzz/draft.h"
#include "tests/fuzz/modes.h"
#include "tests/support/call.h"

namespace stridegen::fuzz {
namespace {

using enum Scalar;
using fmt::format;

// Each element of Y is the sum of the `terms` elements of X that lie along the ranges.
struct Accumulation {
  std::string source;
  Scalar type = f32;
  test::Shape shape;  // of X
  int64_t outputs = 1;
  int64_t terms = 1;
};

// Extents that multiply to about `terms`: one long, and the others short or of any length.
test::Shape generate_extents(Choices& choices, int64_t terms) {
  test::Shape extents;
  for (int others = choices.below(4); others > 0; --others) {
    const int64_t wanted = choices.one_of<int>({3, 1, 2, 5, 17, 100, 2000, 40000});
    extents.push_back(std::min(wanted, terms));
    terms /= extents.back();
  }
  extents.insert(extents.begin() + choices.below(extents.size() + 1), terms);
  return extents;
}

// `element` reads X for output o, and `ranges` go over its terms.
std::string generate_body(Choices& choices, const std::string& type, const Texts& ranges,
                          const std::string& element, int64_t outputs) {
  const std::string all = join(ranges);
  const std::string sum = format("sum[{}]({})", all, element);
  Texts ragged = ranges;
  ragged.back() = format("r{0} < min(n{0} + i64(Zero[o]), n{0})", ranges.size() - 1);
  Texts variables;
  for (size_t at = 0; at < ranges.size(); ++at) variables.push_back(format("r{}", at));
  switch (choices.below(7)) {
    case 0: return "Y[o] = " + sum;
    case 1: return format("Y[o] = sum[{}]({})", join(ragged), element);
    case 2:
      return format("let S[o < m] = {}\n  let T[o < m] = max[p < 2](S[o])\n  Y[o] = T[o]", sum);
    case 3:  // a contraction
      return format(
          "let One[{0}, q < 4] = {1}(Zero[min(q + r0, m - 1)] + 1)\n  let P[o < m, q < 4] = "
          "sum[{0}]({2} * One[{3}, q])\n"
          "  Y[o] = P[o, 3]",
          all, type, element, join(variables));
    case 4:  // inside a ragged range, so in plain loops
      return format("Y[o] = max[p < 1 + i64(Zero[o])](sum[{}]({} + {}(p)))", all, element, type);
    case 5:
      return format("Y[o] = 0\n  update[o < m, {}] Y[(o + i64(Zero[o])) % m] += {}", all, element);
    default:  // into a target that is larger than a batch of points
      return format(
          "let Z[e < {0}] = {1}(0)\n  update[o < m, {2}] Z[(o + i64(Zero[o])) % {0}] += {3}\n"
          "  Y[o] = Z[o]",
          outputs * 100'000, type, all, element);
  }
}

Accumulation generate_accumulation(Choices& choices, tir::Device device) {
  Accumulation generated = {.type = choices.one_of<Scalar>({f32, f32, f16, bf16}),
                            .outputs = choices.one_of<int>({1, 3, 4})};
  // Added one after another, 10^6 equal f32 terms are 1% off, and 300 bf16 terms stall.
  const int64_t longest = device == tir::Device::cpu ? 4'000'000 : 1'000'000;
  const int64_t terms = choices.chance(25) ? choices.between(300, 70'000) : longest;
  generated.shape = generate_extents(choices, terms);
  Texts ranges;
  Texts subscripts;
  Texts extents;
  for (size_t at = 0; at < generated.shape.size(); ++at) {
    generated.terms *= generated.shape[at];
    ranges.push_back(format("r{0} < n{0}", at));
    subscripts.push_back(format("r{}", at));
    extents.push_back(format("n{}", at));
  }
  const bool is_by_rows = choices.chance(50);
  subscripts.insert(is_by_rows ? subscripts.begin() : subscripts.end(), "o");
  extents.insert(is_by_rows ? extents.begin() : extents.end(), "m");
  generated.shape.insert(is_by_rows ? generated.shape.begin() : generated.shape.end(),
                         generated.outputs);
  const std::string type = to_string(generated.type);
  generated.source = format(
      "kernel generated(X: {0}[{1}] strided, Zero: u8[m], out Y: {0}[m]) {{\n  {2}\n}}\n", type,
      join(extents),
      generate_body(choices, type, ranges, format("X[{}]", join(subscripts)), generated.outputs));
  return generated;
}

// "" if the sums are within the language's 0.1%, and one rounding to the type.
std::string failure_of(const Accumulation& generated, test::Form form,
                       const std::string& target) try {
  const test::Library library(generated.source, test::options_for(target));
  const double term = te::to_real(te::from_real(0.007, generated.type), generated.type);
  const test::Arguments arguments = {test::uniform(generated.type, generated.shape, term, form),
                                     test::uniform(u8, {generated.outputs}, 0),
                                     test::uniform(generated.type, {generated.outputs}, -1)};
  const test::Outcome outcome = test::call_without_reference(library["generated"], arguments);
  // A device may refuse a loop that is too long for one thread.
  if (outcome.status == SG_ERR_LIMIT && library["generated"].device != tir::Device::cpu) return "";
  if (outcome.status != SG_OK || !outcome.failure.empty()) return outcome.message + outcome.failure;
  const double wanted = term * static_cast<double>(generated.terms);
  for (const double found : arguments[2].view()->numbers()) {
    if (!(std::abs(found - wanted) <= 1e-3 * wanted + te::spacing(wanted, generated.type)))
      return format("the sum is {}, but should be {}", found, wanted);
  }
  return "";
} catch (const CompileError& error) {
  return format("compile error: {}", error.what());
}

}  // namespace

int fuzz_accumulations(const Settings& settings) {
  int failures = 0;
  uint64_t done = 0;
  for (; settings.goes_on(done); ++done) {
    const uint64_t seed = settings.first_seed + done;
    const std::string& target = settings.targets[seed % settings.targets.size()];
    Choices choices(seed);
    const Accumulation generated = generate_accumulation(choices, test::options_for(target).device);
    const auto form = choices.chance(50) ? test::Form::compact
                                         : static_cast<test::Form>(choices.below(test::form_count));
    const std::string failure =
        settings.only_show ? "not run" : failure_of(generated, form, target);
    if (failure.empty()) continue;
    failures += settings.only_show ? 0 : 1;
    fmt::print("# stridegen_fuzz --sums --target {} --seed {} --count 1\n# X is [{}]: {}\n{}\n",
               target, seed, fmt::join(generated.shape, ", "), failure, generated.source);
  }
  fmt::print("{} sums, {} failed\n", done, failures);
  return failures;
}

}  // namespace stridegen::fuzz
