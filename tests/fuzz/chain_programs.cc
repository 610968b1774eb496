// Each random choice has its own statement, since C++ does not specify the order of arguments.
#include "tests/fuzz/chain_programs.h"

#include <fmt/format.h>

namespace stridegen::fuzz {
namespace {

using fmt::format;

// The chain has m rows (i) of n scores (j), each of k terms (p). It may have 4 heads (h), and z is
// a length or a shift that the caller gives.
class ChainProgram {
 public:
  // Vulkan has no math functions for f64.
  ChainProgram(Choices& choices, tir::Device device)
      : choices_(choices),
        type_(pick({"f32", "f32", "f32", device == tir::Device::vulkan ? "f32" : "f64"})),
        columns_(pick({"n", "m"})),
        depth_(pick({"k", "k", "8", "20"})),
        has_heads_(choices.chance(35)) {}

  std::string generate() {
    add_scores();
    if (choices_.chance(25)) {
      row_range_ = format("j < {}",
                          pick({"min(i + 1, " + columns_ + ")", "clamp(i + z, 0, " + columns_ + ")",
                                "clamp(z, 0, " + columns_ + ")"}));
    }
    for (int count = choices_.one_of<int>({1, 0, 1, 2}); count > 0; --count) add_middle();
    add_consumer();
    if (choices_.chance(30)) {
      const std::string statistic = over_row(pick({"min", "max", "sum"}), scores_);
      body_ += format("  {} = {}\n", add_param("out ", "Statistic", {"i"}, {"m"}), statistic);
    }
    return format("kernel generated({}) {{\n  require z >= -100 && z <= 100\n{}}}\n", join(params_),
                  body_);
  }

 private:
  std::string pick(const Texts& texts) { return choices_.one_of(texts); }

  void declare(const std::string& name, const std::string& type, const Texts& shape) {
    const bool is_strided = choices_.chance(15);
    params_.push_back(
        format("{}: {}[{}]{}", name, type, join(shape), is_strided ? " strided" : ""));
  }

  // Declares a parameter with these axes, and the heads in any position. Returns its element.
  std::string add_param(const std::string& role, const std::string& name, Texts indices,
                        Texts shape) {
    const Choices::Part part(choices_, "parameter");
    const bool is_input = role.empty();
    if (indices.size() == 2 && choices_.chance(20)) {
      std::swap(indices[0], indices[1]);
      std::swap(shape[0], shape[1]);
    }
    if (has_heads_ && (!is_input || choices_.chance(85))) {
      const int place = choices_.below(indices.size() + 1);
      const bool is_grouped = is_input && choices_.chance(30);
      indices.insert(indices.begin() + place, is_grouped ? "h / 2" : "h");
      shape.insert(shape.begin() + place, is_grouped ? "2" : "4");
    }
    const bool is_narrow = is_input && choices_.chance(12);
    declare(role + name, is_narrow ? pick({"f16", "bf16", "i8"}) : type_, shape);
    const std::string element = format("{}[{}]", name, join(indices));
    return is_narrow ? format("{}({})", type_, element) : element;
  }

  // Defines a tensor over the rows, and over the columns too if `is_matrix`. Returns its element.
  std::string define(const std::string& value, bool is_matrix = true) {
    const Choices::Part part(choices_, "stage");
    const std::string name = format("T{}", stages_++);
    if (choices_.chance(8)) {
      const std::string element = is_matrix ? add_param("out ", name, {"i", "j"}, {"m", columns_})
                                            : add_param("out ", name, {"i"}, {"m"});
      body_ += format("  {} = {}\n", element, value);
      return element;
    }
    body_ += format("  let {}[{}i < m{}] = {}\n", name, has_heads_ ? "h < 4, " : "",
                    is_matrix ? ", j < " + columns_ : "", value);
    return format("{}[{}i{}]", name, has_heads_ ? "h, " : "", is_matrix ? ", j" : "");
  }

  std::string over_row(const std::string& reducer, const std::string& term) {
    return format("{}[{}]({})", reducer, row_range_, term);
  }

  std::string masked(const std::string& value, const std::string& outside) {
    const Choices::Part part(choices_, "mask");
    const auto comparison = [&] {
      return pick({"j <= i", "j < i", "j >= i", "i - j < 5", "j <= i + z", "j < z", "j - i < 20",
                   format("j <= i + {} - m", columns_), "2 * j <= i", "j <= i - 17", "j != i"});
    };
    const std::string mask =
        fill_in(pick({"A", "A", "A && A", "A || A"}), [&](char) { return comparison(); });
    if (choices_.chance(20)) return format("select({}, {}, {})", mask, outside, value);
    return format("select({}, {}, {})", mask, value, outside);
  }

  void add_scores() {
    const std::string query = add_param("", "Q", {"i", "p"}, {"m", depth_});
    const std::string key = add_param("", "K", {"j", "p"}, {columns_, depth_});
    const std::string form = pick({"sum[p < {0}]({1} * {2})", "sum[p < {0}]({1} * {2}) * 0.125",
                                   "-sum[p < {0}](abs({1} - {2}))", "max[p < {0}]({1} + {2})"});
    std::string value = format(fmt::runtime(form), depth_, query, key);
    if (choices_.chance(15)) value += " + " + add_param("", "Bias", {"i", "j"}, {"m", columns_});
    if (choices_.chance(65)) value = masked(value, pick({"-inf", "-inf", "0", "-1000"}));
    scores_ = define(value);
  }

  void add_middle() {
    const Choices::Part part(choices_, "middle");
    switch (choices_.weighted({5, 2, 1, 1})) {
      case 0: {
        const std::string peak = define(over_row("max", scores_), false);
        scores_ = define(format("exp({} - {})", scores_, peak));
        total_ = define(over_row("sum", scores_), false);
        if (choices_.chance(35)) scores_ = define(scores_ + " / " + std::exchange(total_, ""));
        break;
      }
      case 1:
        scores_ =
            define(format(fmt::runtime(pick({"max({0}, 0)", "tanh({0})", "{0} * {0}"})), scores_));
        break;
      case 2: scores_ = define(masked(scores_, pick({"0", "-inf"}))); break;
      default: {
        const std::string lowest = define(over_row(pick({"min", "sum"}), scores_), false);
        scores_ = define(scores_ + " - " + lowest);
      }
    }
  }

  void add_consumer() {
    const Choices::Part part(choices_, "consumer");
    const int kind = choices_.weighted({7, 2, 1});
    std::string value;
    if (kind == 0) {
      const std::string factor = add_param("", "V", {"j", "p"}, {columns_, depth_});
      value = over_row("sum", scores_ + " * " + factor);
    } else {
      value = kind == 1 ? over_row(pick({"max", "sum", "min"}), scores_)
                        : format("{}({})", type_, over_row("argmax", scores_));
    }
    if (!total_.empty()) value += " / " + total_;
    if (kind == 0 && choices_.chance(20))
      value += " + " + add_param("", "R", {"i", "p"}, {"m", depth_});
    const std::string output = kind == 0 ? add_param("out ", "Y", {"i", "p"}, {"m", depth_})
                                         : add_param("out ", "Y", {"i"}, {"m"});
    body_ += format("  {} = {}\n", output, value);
  }

  Choices& choices_;
  std::string type_;
  std::string columns_;
  std::string depth_;
  bool has_heads_;
  std::string row_range_ = "j < " + columns_;
  Texts params_ = {"z: i64"};
  std::string body_;
  int stages_ = 0;
  std::string scores_;  // the element of the latest matrix
  std::string total_;   // what its rows have yet to be divided by; empty for nothing
};

Call generate_call(Choices& choices) {
  const Choices::Part part(choices, "call");
  const int rows = choices.one_of<int>({1, 5, 16, 17, 37, 67});
  const int columns = choices.one_of<int>({1, 0, 7, 20, 45});
  const int depth = choices.one_of<int>({1, 0, 3, 9, 17});
  const int shift = choices.one_of<int>({0, 3, -2, 18, 100});
  return call_with(choices, {{"m", rows}, {"n", columns}, {"k", depth}, {"z", shift}}, 25, 8);
}

}  // namespace

Case generate_chain_case(Choices& choices, tir::Device device) {
  Case generated = {ChainProgram(choices, device).generate()};
  for (int count = 0; count < 3; ++count) generated.calls.push_back(generate_call(choices));
  return generated;
}

}  // namespace stridegen::fuzz
