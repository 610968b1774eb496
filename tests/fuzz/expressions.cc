// Each random choice has its own statement, since C++ does not specify the order of arguments.
#include "tests/fuzz/expressions.h"

#include <fmt/format.h>

#include <algorithm>

#include "tests/support/functions.h"

namespace stridegen::fuzz {
namespace {

using enum Scalar;
using fmt::format;

constexpr size_t max_tensors = 14;

// A narrow sum may be widened later only if a cast says that it is meant to wrap.
std::string wrapping(const std::string& sum, Scalar type) {
  return tir::is_integer(type) && tir::bits(type) <= 16 ? format("{}({})", to_string(type), sum)
                                                        : sum;
}

// `patterns`, and then a call of each of `functions` whose result has the type of its operands.
// A stands for a typed value, and B for one that may be a bare literal.
Texts with_calls(Texts patterns, const std::vector<tir::OpInfo>& functions) {
  for (const tir::OpInfo& function : functions) {
    if (function.result != tir::ResultType::boolean)
      patterns.push_back(test::call_of(function, {"A", "B", "B"}));
  }
  return patterns;
}

// A call of each function that tests a float, such as isnan.
Texts float_predicates() {
  Texts patterns;
  for (const tir::OpInfo& function : test::basic_functions(f32)) {
    if (function.result == tir::ResultType::boolean)
      patterns.push_back(test::call_of(function, {"A", "B", "B"}));
  }
  return patterns;
}

}  // namespace

Expressions::Expressions(Kernel& kernel, Indices indices, const Tensor* written)
    : kernel_(kernel),
      program_(kernel.program),
      choices_(kernel.program.choices),
      indices_(std::move(indices)),
      own_indices_(indices_.size()),
      written_(written) {
  enter({});
}

void Expressions::enter(const Indices& ranges) {
  indices_.insert(indices_.end(), ranges.begin(), ranges.end());
  if (!ranges.empty()) reductions_.push_back(ranges);
  Dims& nest = program_.loop_nests.emplace_back();
  for (const Index& index : indices_) nest.push_back(index.extent);
}

Stage Expressions::stage_for(const Tensor& tensor) const {
  const bool is_plain =
      reductions_.size() == 1 && std::ranges::none_of(reductions_[0], &Index::is_ragged);
  return {&tensor, indices_, is_plain ? reductions_[0] : Indices(), sources_};
}

// ---- Operations ----

std::string Expressions::value(Scalar type, int depth) {
  const Choices::Part part(choices_, "value");
  if (depth <= 0) return leaf(type);
  const int odd = program_.is_everyday ? 1 : 4;
  const int may_reduce = indices_.size() < 5 && indices_.size() < own_indices_ + 2 ? 1 : 0;
  const int may_sort = open_sorts_ < 2 ? may_reduce : 0;
  switch (choices_.weighted(
      {6, 20, odd, odd, odd / 2 * may_reduce, (odd + 1) / 2, (odd + 1) / 2, odd / 4 * may_sort})) {
    case 0: return leaf(type);
    case 1:
      return type == boolean       ? condition(depth)
             : tir::is_float(type) ? float_operation(type, depth)
                                   : integer_operation(type, depth);
    case 2: {
      const std::string test = value(boolean, depth - 1);
      const std::string if_true = value(type, depth - 1);
      return format("select({}, {}, {})", test, if_true, operand(type, depth - 1));
    }
    case 3: return conversion(type, depth);
    case 4: return reduction(type, depth);
    case 5: return local_name(type, depth);
    case 6: return list_item(type, depth);
    default: return sorted_item(type, depth);
  }
}

// Beside a typed value, so it may be a bare literal.
std::string Expressions::operand(Scalar type, int depth) {
  return choices_.chance(30) ? literal(type) : value(type, depth);
}

std::string Expressions::literal(Scalar type) {
  if (type == boolean) return choices_.chance(50) ? "true" : "false";
  if (tir::is_float(type)) {
    if (!program_.is_everyday && choices_.chance(8))
      return choices_.one_of<std::string>({"0", "-0.0", "inf", "-inf", "nan", "0.1", "1e-3"});
    return choices_.one_of<std::string>({"1", "2", "0.5", "-1", "3", "-0.25", "8"});
  }
  if (choices_.chance(8))
    return tir::to_string(choices_.chance(50) ? tir::highest(type) : tir::lowest(type));
  const int number =
      choices_.one_of<int>({1, 2, 3, 0, 4, 5, 7, 8, 9, 15, 16, 31, 32, 64, 100, 127});
  return std::to_string(tir::is_signed(type) && choices_.chance(20) ? -number : number);
}

std::string Expressions::condition(int depth) {
  static const Texts predicates = float_predicates();
  const int kind = choices_.weighted({6, indices_.empty() ? 0 : 4, 4});
  if (kind == 1) {
    const std::string index = choices_.one_of(indices_).name;
    const std::string sign = choices_.one_of<std::string>({"<", "==", ">=", "!=", "% 2 <"});
    return format("({} {} {})", index, sign, wild_index());
  }
  const Scalar type = kind == 2 ? boolean : generate_number_type(program_);
  const std::string pattern =
      kind == 2
          ? choices_.one_of<std::string>({"(A && B)", "(A || B)", "!A", "(A == B)", "(A != B)"})
      : tir::is_float(type) && choices_.chance(10)
          ? choices_.one_of(predicates)
          : choices_.one_of<std::string>(
                {"(A < B)", "(A <= B)", "(A == B)", "(A != B)", "(B > A)", "(B <= A < B)"});
  return fill_in(pattern, [&](char c) {
    return c == 'A' ? value(type, depth - 1) : operand(type, depth - 1);
  });
}

std::string Expressions::integer_operation(Scalar type, int depth) {
  // The first four are the everyday ones.
  static const Texts patterns = with_calls(
      {"(A + B)", "(A * B)", "(A - B)", "min(A, B)", "(A / B)", "(A % B)", "(A >> B)", "(A << B)",
       "(A & B)", "(A | B)", "(A ^ B)", "(B - A)", "(B / A)", "-A", "~A", "clamp(A, B, B)"},
      test::basic_functions(i32));
  const std::string& pattern = patterns[choices_.below(
      choices_.chance(program_.is_everyday ? 20 : 70) ? patterns.size() : 4)];
  return fill_in(pattern, [&](char c) {
    return c == 'A' ? value(type, depth - 1) : operand(type, depth - 1);
  });
}

std::string Expressions::float_operation(Scalar type, int depth) {
  static const Texts basic = {"(A + B)", "(A * B)", "(A - B)", "max(A, B)"};
  // The forms with abs keep most results finite.
  static const Texts further = with_calls(
      {"(A / B)", "(B / A)", "-A", "clamp(A, B, B)", "sqrt(abs(A))", "rsqrt(abs(A) + 1)"},
      test::basic_functions(f32));
  static const Texts functions = with_calls({"log(abs(A) + 1)"}, test::math_functions());
  const bool has_functions = type != f64 || program_.device != tir::Device::vulkan;
  const int group = choices_.weighted({10, program_.is_everyday ? 2 : 6, has_functions ? 2 : 0});
  return fill_in(
      choices_.one_of(group == 0   ? basic
                      : group == 1 ? further
                                   : functions),
      [&](char c) { return c == 'A' ? value(type, depth - 1) : operand(type, depth - 1); });
}

std::string Expressions::conversion(Scalar type, int depth) {
  if (type != boolean && choices_.chance(12)) {
    const Scalar from =
        type == u32 ? f32 : tir::integer_type(tir::bits(type), !tir::is_signed(type));
    return format("bitcast({}, {})", to_string(type), value(from, depth - 1));
  }
  const Scalar from = generate_type(program_);
  return format("{}({})", to_string(type), value(from, depth - 1));
}

std::string Expressions::combined_with(const std::string& given, Scalar type) {
  const std::string pattern =
      type == boolean
          ? choices_.one_of<std::string>({"(A != B)", "(A && B)"})
          : choices_.one_of<std::string>({"(A + B)", "(B - A)", "max(A, B)", "(A * B)"});
  return fill_in(pattern,
                 [&](char c) { return c == 'A' ? given : operand(type, choices_.below(2)); });
}

std::string Expressions::local_name(Scalar type, int depth) {
  const Scalar named_type = choices_.chance(25) ? generate_type(program_) : type;
  const std::string named = value(named_type, depth - 1);
  const std::string name = locals_.emplace_back(program_.fresh("v"), named_type).first;
  const std::string body = value(type, depth);
  locals_.pop_back();
  return format("(let {} = {} in {})", name, named, body);
}

std::string Expressions::list_item(Scalar type, int depth) {
  const auto is_short = [](const Index& index) {
    return index.extent.is_constant() && index.extent.offset <= 5;
  };
  const auto axis = std::ranges::find_if(indices_, is_short);
  const bool is_by_axis = axis != indices_.end() && choices_.chance(70);
  const Dim count = is_by_axis ? axis->extent : Dim{.offset = choices_.between(1, 4)};
  const std::string position = is_by_axis ? axis->name : subscript(count);
  Texts items = {value(type, depth - 1)};
  while (std::ssize(items) < count.offset) items.push_back(operand(type, depth - 1));
  // A constant subscript drops the other items, and a schedule must not name what they read.
  kernel_.is_pure = false;
  return format("[{}][{}]", join(items), position);
}

// ---- Reductions ----

Index Expressions::reduction_index(const Dim& extent, bool is_ragged) {
  if (!is_ragged) return generate_index(program_, "r", extent, indices_);
  Index index = {program_.fresh("r"), extent, true};
  const int kind = choices_.weighted({4, 1, 1, 1, 1});
  const std::string low = kind < 2    ? ""
                          : kind == 2 ? format("max({}, -1) < ", wild_index())
                                      : format("max({}, 0) <= ", wild_index());
  const std::string high = kind == 0 || kind == 4
                               ? format("< min({}, {})", wild_index(), extent.text())
                           : kind == 1 ? format("<= min({}, {} - 1)", wild_index(), extent.text())
                                       : "< " + extent.text();
  index.range = format("{}{} {}", low, index.name, high);
  return index;
}

std::string Expressions::reduction(Scalar type, int depth) {
  const Choices::Part part(choices_, "reduction");
  static const Texts reducers = {"sum",    "max",  "min", "prod", "argmax",
                                 "argmin", "mean", "any", "all"};
  const int arg_weight = program_.is_everyday ? 1 : 2;
  const int kind =
      type == boolean
          ? choices_.between(7, 8)
          : choices_.weighted({20, 7, 3, 1, arg_weight, arg_weight, tir::is_float(type) ? 5 : 0});
  const bool gives_index = kind == 4 || kind == 5;
  // Mostly along an axis of the latest tensor.
  const Dims latest = kernel_.tensors.empty() ? Dims() : kernel_.tensors.back().shape;
  Indices ranges;
  for (int count = !gives_index && choices_.chance(20) ? 2 : 1; count > 0; --count) {
    const Dim extent =
        !latest.empty() && choices_.chance(50) ? choices_.one_of(latest) : generate_dim(kernel_);
    ranges.push_back(reduction_index(extent, choices_.chance(program_.is_everyday ? 3 : 15)));
  }
  enter(ranges);
  const Scalar term_type = gives_index ? generate_number_type(program_) : type;
  const std::string term = value(term_type, depth - 1);
  indices_.resize(indices_.size() - ranges.size());
  const std::string text = format("{}[{}]({})", reducers[kind], ranges_of(ranges), term);
  return gives_index ? as_type(text, i64, type) : wrapping(text, type);
}

// The statement's indices are dealt out to two factors, as in a matmul, a batch of them or a GEMV.
std::string Expressions::contraction(Scalar type) {
  const Choices::Part part(choices_, "contraction");
  std::array<Indices, 2> factors;
  for (size_t at = 0; at < own_indices_; ++at) {
    const size_t usual = at + 1 == own_indices_ ? 1 : 0;
    const int deal = choices_.weighted({10, 1, at == 0 ? 3 : 1});
    if (deal != 1) factors[usual].push_back(indices_[at]);
    if (deal != 0) factors[1 - usual].push_back(indices_[at]);
  }
  Indices ranges;
  for (int count = choices_.chance(20) ? 2 : 1; count > 0; --count)
    ranges.push_back(generate_index(program_, "r", generate_dim(kernel_)));
  enter(ranges);
  Texts texts;
  for (Indices& factor : factors) {
    factor.insert(choices_.chance(50) ? factor.begin() : factor.end(), ranges.begin(),
                  ranges.end());
    // The factor sees only its own indices.
    std::swap(factor, indices_);
    texts.push_back(choices_.chance(25) ? value(type, 1) : read_new_input(type, indices_));
    std::swap(factor, indices_);
  }
  indices_.resize(own_indices_);
  // A further factor or divisor, which the compiler may move.
  std::string more;
  if (choices_.chance(25)) {
    more = tir::is_float(type) && choices_.chance(40) ? " / " : " * ";
    more += operand(type, 0);
  }
  return wrapping(format("sum[{}]({} * {}{})", ranges_of(ranges), texts[0], texts[1], more), type);
}

// Neighbours in a tensor that is a little larger: one by one, or weighted over a window.
std::string Expressions::stencil(Scalar type) {
  const Choices::Part part(choices_, "stencil");
  Dims shape;
  for (const Index& index : indices_) {
    shape.push_back(index.extent);
    if (index.extent.step == 1) shape.back().offset += choices_.one_of<int>({2, 0, 1, 4});
  }
  Tensor* source = nullptr;
  for (Tensor& tensor : kernel_.tensors) {
    const auto covers = [](const Dim& a, const Index& b) { return a.excess_over(b.extent) >= 0; };
    if (tensor.is_readable && &tensor != written_ && tensor.root == nullptr &&
        tensor.shape.size() == shape.size() && std::ranges::equal(tensor.shape, indices_, covers) &&
        choices_.chance(70)) {
      source = &tensor;
    }
  }
  if (source == nullptr)
    source = &kernel_.add_tensor(Role::input, generate_number_type(program_), shape);
  ++source->reads;
  sources_.push_back(source);
  const bool is_window = choices_.chance(35);
  Indices window;
  Texts taps;
  for (int count = is_window ? 1 : choices_.between(2, 5); count > 0; --count) {
    Texts subscripts;
    for (size_t axis = 0; axis < own_indices_; ++axis) {
      const int room = source->shape[axis].excess_over(indices_[axis].extent);
      if (is_window && room > 0)
        window.push_back(generate_index(program_, "r", {.offset = room + 1}));
      subscripts.push_back(room == 0 ? indices_[axis].name
                                     : indices_[axis].name + " + " +
                                           (is_window ? window.back().name
                                                      : std::to_string(choices_.below(room + 1))));
    }
    taps.push_back(as_type(source->element(subscripts), source->type, type));
  }
  if (window.empty()) return "(" + join(taps, " + ") + ")";
  enter(window);
  const std::string weight = read_new_input(type, window);
  indices_.resize(own_indices_);
  return wrapping(format("sum[{}]({} * {})", ranges_of(window), taps[0], weight), type);
}

std::string Expressions::definition(Scalar type) {
  const Choices::Part part(choices_, "definition");
  const int tuned = type == boolean || kernel_.tensors.size() >= max_tensors ? 0
                    : program_.is_everyday                                   ? 5
                                                                             : 1;
  const int kind =
      choices_.weighted({10, indices_.size() < 4 ? 4 : 0, indices_.size() < 4 ? tuned : 0,
                         indices_.empty() ? 0 : tuned, indices_.size() < 4 ? 1 : 0});
  const int depth = choices_.below(program_.is_everyday ? 3 : 4);
  if (kind == 0) return value(type, depth);
  const std::string core = kind == 1   ? reduction(type, depth)
                           : kind == 2 ? contraction(type)
                           : kind == 3 ? stencil(type)
                                       : sorted_item(type, depth);
  return choices_.chance(35) ? combined_with(core, type) : core;
}

// ---- Leaves ----

std::string Expressions::leaf(Scalar type) {
  const int odd = program_.is_everyday ? 1 : 3;
  const int lets = kernel_.scalar_lets.empty() ? 0 : 8;
  if (!locals_.empty() && choices_.chance(60)) {
    const auto [name, named_type] = choices_.one_of(locals_);
    return as_type(name, named_type, type);
  }
  switch (choices_.weighted(
      {40, indices_.empty() ? 0 : odd, kernel_.scalar_params.size() < 4 ? odd : 0, lets, odd, 1})) {
    case 0: return load(type);
    case 1: return as_type(wild_index(), i64, type);
    case 2: {
      const Scalar passed = tir::is_half(type) ? f32 : type;
      return as_type(kernel_.scalar_params.emplace_back(program_.fresh("p"), passed).first, passed,
                     type);
    }
    case 3: {
      const auto [name, let_type] = choices_.one_of(kernel_.scalar_lets);
      return as_type(name, let_type, type);
    }
    case 4: return table_entry(type);
    default: return format("{}({})", to_string(type), literal(type));
  }
}

std::string Expressions::table_entry(Scalar type) {
  const Dim extent = {.offset = choices_.between(1, 6)};
  Texts values;
  for (int at = 0; at < extent.offset; ++at) values.push_back(literal(type));
  const std::string name = program_.fresh("C");
  program_.text +=
      format("const {}: {}[{}] = [{}]\n", name, to_string(type), extent.offset, join(values));
  return format("{}[{}]", name, subscript(extent));
}

std::string Expressions::load(Scalar type) {
  // The latest first, and those that nothing has read yet most often.
  std::vector<Tensor*> candidates;
  std::vector<int> weights = {kernel_.tensors.size() < max_tensors ? 6 : 0};
  for (auto tensor = kernel_.tensors.rbegin(); tensor != kernel_.tensors.rend(); ++tensor) {
    if (!tensor->is_readable ||
        (written_ != nullptr && (&*tensor == written_ || tensor->root == written_)))
      continue;
    const bool fits = std::ranges::all_of(tensor->shape, [&](const Dim& extent) {
      return std::ranges::any_of(
          indices_, [&](const Index& index) { return extent.excess_over(index.extent) >= 0; });
    });
    candidates.push_back(&*tensor);
    weights.push_back((fits ? 4 : 1) * (tensor->reads == 0 ? 8 : 1));
  }
  if (candidates.empty()) weights[0] = 1;
  if (const int chosen = choices_.weighted(weights); chosen > 0)
    return read(*candidates[chosen - 1], type);

  Indices along;
  for (size_t at = 0; at < indices_.size(); ++at) {
    if (along.size() < 4 && !choices_.chance(at + 1 == indices_.size() ? 10 : 25))
      along.push_back(indices_[at]);
  }
  if (along.size() > 1 && choices_.chance(25))
    std::swap(along.back(), along[choices_.below(along.size())]);
  return read_new_input(type, along);
}

std::string Expressions::read_new_input(Scalar type, const Indices& along) {
  Dims shape;
  for (const Index& index : along) shape.push_back(index.extent);
  Tensor& input =
      kernel_.add_tensor(Role::input, choices_.chance(20) ? generate_type(program_) : type, shape);
  ++input.reads;
  return as_type(format("{}[{}]", input.name, names_of(along)), input.type, type);
}

std::string Expressions::read(Tensor& tensor, Scalar type) {
  const Choices::Part part(choices_, "read");
  ++tensor.reads;
  sources_.push_back(&tensor);
  Texts subscripts;
  Texts guards;
  Texts used;
  for (const Dim& extent : tensor.shape) {
    std::string index =
        choices_.chance(program_.is_everyday ? 4 : 12) ? "" : fitting_subscript(extent, used);
    if (std::string risky = risky_subscript(extent); !risky.empty()) index = risky;
    if (index.empty() && choices_.chance(50)) {
      index = wild_index();
      guards.push_back(format("0 <= {} < {}", index, extent.text()));
    }
    subscripts.push_back(index.empty() ? subscript(extent) : index);
  }
  std::string text = tensor.element(subscripts);
  if (!guards.empty())
    text = format("select({}, {}, {})", join(guards, " && "), text, literal(tensor.type));
  return as_type(text, tensor.type, type);
}

}  // namespace stridegen::fuzz
