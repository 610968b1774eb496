// Each random choice has its own statement, since C++ does not specify the order of arguments.
#include "tests/fuzz/sort_programs.h"

#include <fmt/format.h>

#include <algorithm>

namespace stridegen::fuzz {
namespace {

using enum Scalar;
using fmt::format;

// There are m rows (i) of n keys (j), of which k ranks (r) are wanted. 0 < k <= n.
class SortProgram {
 public:
  // `constant_length` is n, or 0 if that is a symbol.
  SortProgram(Choices& choices, int constant_length)
      : choices_(choices),
        type_(choices.one_of<Scalar>(
            {i32, f32, f32, u8, i8, i16, u16, u32, i64, u64, f64, f16, bf16})),
        extent_(constant_length == 0 ? "n" : std::to_string(constant_length)) {}

  std::string generate() {
    choose_keys();
    choose_range();
    for (int count = choices_.chance(35) ? 2 : 1; count > 0; --count) add_use();
    return format("kernel generated({}) {{\n  require 0 < k <= {}\n{}}}\n", join(params_), extent_,
                  body_);
  }

 private:
  std::string pick(const Texts& texts) { return choices_.one_of(texts); }

  // Declares a parameter over the rows and, unless `index` is empty, one more axis.
  // Returns its element.
  std::string add_param(const std::string& role, Scalar type, const std::string& index = "",
                        const std::string& extent = "") {
    const Choices::Part part(choices_, "parameter");
    Texts indices = {"i"};
    Texts shape = {"m"};
    if (!index.empty()) {
      // The evaluator sorts anew whenever the row changes, so an output has its rows first.
      const int place = choices_.chance(20) && role.empty() ? 0 : 1;
      indices.insert(indices.begin() + place, index);
      shape.insert(shape.begin() + place, extent);
    }
    const std::string name = format("{}{}", role.empty() ? "X" : "Y", params_.size());
    params_.push_back(format("{}{}: {}[{}]{}", role, name, to_string(type), join(shape),
                             choices_.chance(30) ? " strided" : ""));
    return format("{}[{}]", name, join(indices));
  }

  // Besides random keys: many ties, keys that differ in a few digits only, and sorted runs.
  void choose_keys() {
    const Choices::Part part(choices_, "keys");
    const std::string data = add_param("", type_, "j", extent_);
    const std::string form = tir::is_float(type_)
                                 ? pick({"A", "A", "-A", "abs(A)", "floor(A)", "max(A, 0)",
                                         "select(j % 64 == 5, A, inf)", "B(j % 1000)", "B(-j / 8)"})
                                 : pick({"A", "A", "~A", "A & 3", "A >> 4 << 4", "max(A, 0)",
                                         "A | 127", "B(j)", "B(-j / 8)"});
    key_ = fill_in(form, [&](char c) { return c == 'A' ? data : to_string(type_); });
    if (!choices_.chance(20)) return;
    body_ += format("  let Key[i < m, j < {}] = {}\n", extent_, key_);
    key_ = "Key[i, j]";
  }

  void choose_range() {
    const Choices::Part part(choices_, "range");
    const int kind = choices_.weighted({8, 1, 1, 2});
    if (kind == 0) {
      range_ = "j < " + extent_;
    } else if (kind == 1) {
      range_ = "0 < j < " + extent_;
      length_ = format("({} - 1)", extent_);
    } else if (kind == 2) {
      range_ = "i <= j < " + extent_;
      length_ = format("({} - i)", extent_);
    } else {
      length_ = format("(i64({}) % ({} + 1))", add_param("", i32), extent_);
      range_ = "j < " + length_;
      is_ragged_ = true;
    }
  }

  // The key of this rank, its position, or another tensor's element there.
  std::string item(int kind, const std::string& rank) {
    std::string value =
        format("{}[{}]({})[{}]", kind == 0 ? "sort" : "argsort", range_, key_, rank);
    if (kind == 1) value = format("i32({})", value);
    // The proof does not know the range of an argsort whose length comes from data.
    if (kind == 2 && is_ragged_) value = format("clamp({}, 0, {} - 1)", value, extent_);
    if (kind == 2) value = add_param("", i32, value, extent_);
    return length_ == extent_ ? value : format("select(0 <= {} < {}, {}, 0)", rank, length_, value);
  }

  void add_use() {
    const Choices::Part part(choices_, "use");
    const int kind = choices_.weighted({4, 4, 1});
    const Scalar type = kind == 0 ? type_ : i32;
    std::string value;
    std::string output;
    switch (choices_.weighted({5, 3, 3, 1})) {
      case 0:
        value = item(kind, pick({"r", "r", "k - 1 - r", length_ + " - 1 - r"}));
        output = add_param("out ", type, "r", "k");
        break;
      case 1:
        value = item(kind, "r");
        output = add_param("out ", type, "r", extent_);
        break;
      case 2:
        value = item(kind, pick({"0", "k - 1", length_ + " / 2", length_ + " - 1", "i % k"}));
        output = add_param("out ", type);
        break;
      default: value = format("sum[r < k]({})", item(kind, "r")); output = add_param("out ", type);
    }
    body_ += format("  {} = {}\n", output, value);
  }

  Choices& choices_;
  Scalar type_;
  std::string extent_;
  std::string length_ = extent_;  // of a row's range
  bool is_ragged_ = false;        // its length comes from data
  std::string range_;
  std::string key_;
  Texts params_ = {"k: i64"};
  std::string body_;
};

// On the CPU, up to 96 keys are ranked by counting, 4096 and more take wide digits, up to 65,536
// may take a bitonic sort, and up to n / 128 ranks are selected before they are sorted. A device
// merges runs of powers of two.
Call generate_call(Choices& choices, int constant_length) {
  const Choices::Part part(choices, "call");
  const int rows = choices.one_of<int>({1, 2, 3, 0, 5});
  const int keys = constant_length > 0
                       ? constant_length
                       : choices.one_of<int>({1, 2, 33, 96, 97, 127, 128, 257, 700, 1024, 4095,
                                              4096, 4097, 13001, 65536, 65537});
  const int ranks = choices.one_of<int>({1, keys / 128, keys / 128 + 1, 3, keys / 2, keys});
  Call call = call_with(
      choices, {{"m", keys > 20000 ? 1 : rows}, {"n", keys}, {"k", std::clamp(ranks, 1, keys)}}, 0,
      5);
  call.data = static_cast<test::Data>(choices.below(4));
  return call;
}

}  // namespace

Case generate_sort_case(Choices& choices, tir::Device /*device*/) {
  // A network takes up to 9 keys for any rank, and up to 49 for a constant one.
  const int constant_length =
      choices.chance(20) ? choices.one_of<int>({9, 10, 25, 50, 96, 97, 256, 4096}) : 0;
  Case generated = {SortProgram(choices, constant_length).generate()};
  for (int count = 0; count < 5; ++count)
    generated.calls.push_back(generate_call(choices, constant_length));
  return generated;
}

}  // namespace stridegen::fuzz
