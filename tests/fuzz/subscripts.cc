// Generates subscripts: those that the compiler must prove to be in range, and those that may not
// be. Each random choice has its own statement, since C++ does not specify the order of arguments.
#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "tests/fuzz/expressions.h"

namespace stridegen::fuzz {

using enum Scalar;
using fmt::format;

// From an index whose whole range fits; "" if there is none. Prefers those not yet `used`.
std::string Expressions::fitting_subscript(const Dim& extent, Texts& used) {
  Indices fitting;
  for (const bool allows_used : {false, true}) {
    for (const Index& index : indices_) {
      if (extent.excess_over(index.extent) >= 0 &&
          (allows_used || std::ranges::count(used, index.name) == 0))
        fitting.push_back(index);
    }
    if (!fitting.empty()) break;
  }
  if (fitting.empty()) return "";
  const Index index = choices_.chance(30) ? fitting.back() : fitting.front();
  used.push_back(index.name);
  const int room = extent.excess_over(index.extent);
  switch (choices_.weighted({14, room > 0 ? 20 : 0, 2, 1, 1, 1})) {
    case 0: return index.name;
    case 1: return format("{} + {}", index.name, choices_.between(1, room));
    case 2: return format("{} - 1 - {}", extent.text(), index.name);
    case 3: return format("{} / {}", index.name, choices_.between(2, 4));
    case 4: return format("max({} - {}, 0)", index.name, choices_.between(1, 3));
    default:
      return format("min({} + {}, {} - 1)", index.name, choices_.between(1, 3), extent.text());
  }
}

std::string Expressions::subscript(const Dim& extent) {
  const Choices::Part part(choices_, "subscript");
  if (std::string risky = risky_subscript(extent); !risky.empty()) return risky;
  Texts used;
  if (!choices_.chance(50)) {
    if (std::string fitting = fitting_subscript(extent, used); !fitting.empty()) return fitting;
  }
  if (!extent.is_constant() && extent.offset == 0) program_.must_be_positive[extent.symbol] = true;
  switch (choices_.below(6)) {
    case 4:
    case 5: return bounded_subscript(extent);
    case 0: return extent.is_constant() ? std::to_string(choices_.below(extent.offset)) : "0";
    case 1: return format("{} - 1", extent.text());
    case 2: return format("clamp({}, 0, {} - 1)", wild_index(), extent.text());
    default: return format("{} % ({})", wild_index(), extent.text());
  }
}

// Perhaps out of range; usually "".
std::string Expressions::risky_subscript(const Dim& extent) {
  const Choices::Part part(choices_, "risk");
  const bool is_affine = program_.risk == Risk::affine_subscripts;
  if ((!is_affine && program_.risk != Risk::any_subscripts) || indices_.empty() ||
      !choices_.chance(20))
    return "";
  if (!is_affine && choices_.chance(40)) {
    std::string index = wild_index();
    // What data or a scalar decides is checked for every value that its type allows.
    program_.may_refuse_needlessly |= index.find_first_of("[pv") != std::string::npos;
    return index;
  }
  static const Texts affine = {"A",         "A + C",     "A + B",    "C * A",
                               "C * A + B", "A - B + C", "A - C + B"};
  static const Texts others = {"(A + B) / C",   "A % (B + C)", "min(A + C, B)",
                               "max(A - B, C)", "abs(A - B)",  "select(A < B, A - C, B)",
                               "(A * B) & 7",   "u8(A * 100)", "(A << C) >> 2",
                               "A ^ C",         "A | B",       "A ^ k",
                               "A << (k % 3)",  "A >> m",      "A / (C + 2) * C + B % C"};
  const std::string text = fill_in(choices_.one_of(is_affine ? affine : others), [&](char c) {
    return c == 'C' ? std::to_string(choices_.between(1, 3)) : choices_.one_of(indices_).name;
  });
  return choices_.chance(20) ? format("{} - 1 - i64({})", extent.text(), text) : text;
}

// Any i64, in brackets where it needs them.
std::string Expressions::wild_index() {
  const Choices::Part part(choices_, "index");
  const auto term = [&]() -> std::string {
    return indices_.empty() || choices_.chance(15)
               ? std::string(symbol_names[choices_.below(symbol_names.size())])
               : choices_.one_of(indices_).name;
  };
  if (nested_subscripts_ == 0 && choices_.chance(25)) {
    ++nested_subscripts_;
    const Scalar type = choices_.one_of<Scalar>({i32, u8, i64, i8});
    const std::string data = value(type, choices_.below(2));
    --nested_subscripts_;
    // A guard says nothing of a reduction that appears a second time.
    if (data.find("](") == std::string::npos) return as_type(data, type, i64);
  }
  static const Texts patterns = {
      "A",           "(A + C)",       "(A - C)",       "(A + B)",           "(A - B)",
      "(C * A - B)", "(A / C)",       "((A - B) % C)", "((A - C) / C + B)", "(A * B)",
      "(A & C)",     "(A / (B + 1))", "min(A, B)"};
  return fill_in(choices_.one_of(patterns), [&](char c) {
    return c == 'C' ? std::to_string(choices_.between(1, 5)) : term();
  });
}

// In range by something other than index arithmetic. The extent is positive.
std::string Expressions::bounded_subscript(const Dim& extent) {
  const Choices::Part part(choices_, "bounded");
  const std::string last = format("({} - 1)", extent.text());
  const int min_extent = extent.is_constant()
                             ? extent.offset
                             : std::max(1, (extent.offset + extent.step - 1) / extent.step);
  const auto data = [&](Scalar type) {
    ++nested_subscripts_;
    std::string text = value(type, choices_.below(2));
    --nested_subscripts_;
    return text;
  };
  const auto inner = [&] { return format("i64(clamp({}, 0, {}))", wild_index(), last); };
  const int may_read = nested_subscripts_ == 0 ? 1 : 0;
  const int may_reduce = indices_.size() < 4 ? may_read : 0;
  switch (choices_.weighted(
      {1, 1, 1, 1, 1, may_read, may_reduce, may_reduce, 3, open_sorts_ < 2 ? may_reduce : 0})) {
    case 0: return format("{} & {}", wild_index(), last);
    case 1: {
      const int mask = static_cast<int>(std::bit_floor(static_cast<unsigned>(min_extent))) - 1;
      const std::string a = wild_index();
      const std::string sign = choices_.one_of<std::string>({"^", "|"});
      return format("({} & {}) {} ({} & {})", a, mask, sign, wild_index(), mask);
    }
    case 2: {
      const std::string shifted = inner();
      return format("{} >> {}", shifted, choices_.one_of<std::string>({"1", "m", "(n % 3)"}));
    }
    case 3: {
      const std::string name = program_.fresh("C");
      const int first = choices_.below(min_extent);
      program_.text +=
          format("const {}: i32[2] = [{}, {}]\n", name, first, choices_.below(min_extent));
      return format("{}[{} % 2]", name, wild_index());
    }
    case 4: {  // the other element of a pair, by parity
      Texts used;
      fitting_subscript(extent, used);
      return used.empty() ? "0" : format("select({0} % 2 == 1, {0} - 1, {0})", used[0]);
    }
    case 5: {
      const std::string number = data(f32);
      return choices_.chance(50) ? format("i32(clamp({}, 0, f32({})))", number, last)
                                 : format("i64(clamp({}, 0, 1) * f32({}) + 0.25)", number, last);
    }
    case 6:
    case 7: {
      const Index index = {program_.fresh("r"), extent};
      enter({index});
      reductions_.emplace_back();  // so that no schedule names its loop
      const std::string term = data(generate_number_type(program_));
      indices_.pop_back();
      return format("{}[{}]({})", choices_.one_of<std::string>({"argmax", "argmin"}),
                    ranges_of({index}), term);
    }
    case 9: {
      ++nested_subscripts_;
      const std::string rank = subscript(extent);
      const Scalar key = generate_number_type(program_);
      const std::string sort = sort_over("argsort", {program_.fresh("r"), extent}, key, 0);
      --nested_subscripts_;
      return format("{}[{}]", sort, rank);
    }
    default:
      for (Tensor& tensor : kernel_.tensors) {
        if (!tensor.holds_subscripts_of || !tensor.is_readable || &tensor == written_ ||
            extent.excess_over(*tensor.holds_subscripts_of) < 0)
          continue;
        ++tensor.reads;
        sources_.push_back(&tensor);
        return format("{}[{} % ({})]", tensor.name, wild_index(), tensor.shape[0].text());
      }
      return inner();
  }
}

}  // namespace stridegen::fuzz
