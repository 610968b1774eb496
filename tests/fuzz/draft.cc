#include "tests/fuzz/draft.h"

#include <fmt/format.h>

#include <algorithm>

namespace stridegen::fuzz {
namespace {

bool fits_a_texel(Scalar type) {
  using enum Scalar;
  return type == f32 || type == f16 || type == i32 || type == u32 || type == i8 || type == u8;
}

// Reverses, shifts, splits, fuses and permutes the axes. Gives the stored rank.
size_t generate_layout(Choices& choices, Tensor& tensor) {
  const Choices::Part part(choices, "layout");
  Texts logical;
  Texts stored;
  Texts inner;
  for (const Dim& extent : tensor.shape) {
    std::string index = logical.emplace_back(fmt::format("a{}", logical.size()));
    const int change = choices.weighted({10, 6, 1, 1, stored.empty() ? 0 : 2});
    if (change == 1) {
      const int factor = choices.one_of<int>({4, 2, 3, 8, 16});
      if (choices.chance(15)) index = fmt::format("({} + {})", index, choices.between(1, 3));
      inner.push_back(fmt::format("{} % {}", index, factor));
      if (choices.chance(25)) {  // a second level, of the whole index or of the quotient
        const int second = choices.between(2, 4);
        const int shift = choices.below(2);
        const std::string blocks = fmt::format("({} / {} + {})", index, factor, shift);
        inner.push_back(fmt::format("{} % {}", blocks, second));
        index = choices.chance(50)
                    ? fmt::format("{} / {}", blocks, second)
                    : fmt::format("({} + {}) / {}", index, shift * factor, factor * second);
      } else {
        index = fmt::format("{} / {}", index, factor);
      }
    } else if (change == 2) {
      index = fmt::format("{} - 1 - {}", extent.text(), index);
    } else if (change == 3) {
      index = fmt::format("{} + {}", index, choices.between(1, 3));
    } else if (change == 4) {
      index = fmt::format("({}) * ({}) + {}", stored.back(), extent.text(), index);
      stored.pop_back();
    }
    stored.push_back(index);
  }
  if (choices.chance(40)) std::swap(stored.front(), stored[choices.below(stored.size())]);
  stored.insert(stored.end(), inner.begin(), inner.end());
  tensor.attributes += fmt::format(" layout({} -> {})", join(logical), join(stored));
  if (tensor.role == Role::output && choices.chance(50)) {
    tensor.attributes += tensor.type == Scalar::boolean ? " pad_value(true)" : " pad_value(7)";
  }
  tensor.has_layout = true;
  return stored.size();
}

void generate_separators(Program& program, Tensor& tensor, int rank) {
  Choices& choices = program.choices;
  const int first = choices.between(1, rank - 1);
  const bool has_two = first + 1 < rank && choices.chance(30);
  tensor.attributes +=
      has_two ? fmt::format(" axis_separators({}, {})", first, choices.between(first + 1, rank - 1))
              : fmt::format(" axis_separators({})", first);
  const bool may_be_image = fits_a_texel(tensor.type) && tensor.role != Role::inout;
  const bool may_be_paged =
      program.device == tir::Device::cpu && !has_two && tensor.role != Role::intermediate;
  const int scope = choices.weighted({3, may_be_image ? 4 : 0, may_be_paged ? 2 : 0});
  tensor.attributes += scope == 1 ? " scope(texture)" : scope == 2 ? " scope(paged)" : "";
  tensor.is_texture = scope == 1;
}

// The last axis, or the first, is dense; the others have room to spare.
std::string generate_strides(Choices& choices, const Dims& shape) {
  const bool is_column_major = choices.chance(25);
  Texts strides(shape.size());
  std::string stride = std::to_string(choices.weighted({0, 6, 1, 1}));
  for (size_t at = 0; at < shape.size(); ++at) {
    const size_t axis = is_column_major ? at : shape.size() - 1 - at;
    strides[axis] = stride;
    stride = fmt::format("({}) * ({}) + {}", stride, shape[axis].text(), choices.below(4));
  }
  return fmt::format(" strides({})", join(strides));
}

void generate_attributes(Kernel& kernel, Tensor& tensor) {
  Choices& choices = kernel.program.choices;
  const Choices::Part part(choices, "attributes");
  const bool is_param = tensor.role != Role::intermediate;
  size_t rank = tensor.shape.size();
  if (rank == 0) return;
  if (!kernel.is_callee && choices.chance(kernel.program.is_everyday ? 4 : 12))
    rank = generate_layout(choices, tensor);
  const int rare = kernel.is_callee ? 0 : 1;
  const int form = choices.weighted({is_param ? 8 : 20, is_param ? 8 : 0, rare,
                                     rank > 1 ? rare * (tensor.has_layout ? 12 : 1) : 0});
  if (form == 1) tensor.attributes += " strided";
  if (form == 2 && !tensor.has_layout) tensor.attributes += generate_strides(choices, tensor.shape);
  if (form == 3) generate_separators(kernel.program, tensor, static_cast<int>(rank));
  tensor.is_compact = form == 0 && !tensor.has_layout;
  if (is_param && form != 3 && !kernel.is_callee) {
    constexpr std::array extras = {"", " align(64)", " align(16)", " offset_factor(4)"};
    tensor.attributes += extras[choices.weighted({16, 2, 1, 1})];
  }
}

}  // namespace

std::string Dim::text() const {
  if (is_constant()) return std::to_string(offset);
  const int added = offset + step - 1;
  const std::string sum =
      added == 0 ? symbol_names[symbol] : fmt::format("{} + {}", symbol_names[symbol], added);
  return step == 1 ? sum : fmt::format("({}) / {}", sum, step);
}

int64_t Dim::value(const SymbolValues& symbols) const {
  return is_constant() ? offset : (symbols[symbol] + offset + step - 1) / step;
}

int Dim::excess_over(const Dim& other) const {
  if (*this == other) return 0;
  const bool is_plain =
      step == 1 && other.step == 1 && (symbol == other.symbol || other.is_constant());
  return is_plain ? offset - other.offset : -1;
}

std::string Tensor::subscript(size_t axis, const std::string& position) const {
  return origin.empty() || origin[axis].empty()
             ? position
             : fmt::format("i64({}) + {}", position, origin[axis]);
}

std::string Tensor::element(Texts positions) const {
  for (size_t axis = 0; axis < positions.size(); ++axis)
    positions[axis] = subscript(axis, positions[axis]);
  return fmt::format("{}[{}]", name, join(positions));
}

std::string Tensor::element(const Indices& indices) const {
  Texts positions;
  for (const Index& index : indices) positions.push_back(index.name);
  return element(positions);
}

Tensor& Kernel::add_intermediate(Scalar type, const Indices& indices, bool plain) {
  Dims shape;
  Texts origin;
  for (const Index& index : indices) {
    shape.push_back(index.extent);
    origin.push_back(index.start);
    plain |= !index.start.empty();
  }
  Tensor& tensor = add_tensor(Role::intermediate, type, shape, plain);
  tensor.origin = origin;
  return tensor;
}

Tensor& Kernel::add_tensor(Role role, Scalar type, const Dims& shape, bool plain) {
  constexpr std::array prefixes = {"X", "Y", "Z", "T", "V", "C"};
  Tensor& tensor = tensors.emplace_back(
      Tensor{program.fresh(prefixes[static_cast<size_t>(role)]), type, shape, role});
  if (!plain) generate_attributes(*this, tensor);
  program.loop_nests.push_back(shape);
  return tensor;
}

Scalar generate_number_type(Program& program) {
  using enum Scalar;
  Choices& choices = program.choices;
  if (!choices.chance(program.is_everyday ? 10 : 55)) return program.usual_type;
  return choices.one_of<Scalar>({i32, f32, u8, i64, i8, i16, u16, u32, u64, f64, f16, bf16});
}

Scalar generate_type(Program& program) {
  return program.choices.chance(program.is_everyday ? 1 : 6) ? Scalar::boolean
                                                             : generate_number_type(program);
}

Dim generate_dim(Kernel& kernel) {
  Choices& choices = kernel.program.choices;
  const Choices::Part part(choices, "extent");
  if (choices.chance(18)) return {.offset = choices.one_of<int>({1, 2, 3, 4, 5, 8, 16, 33})};
  return {choices.below(symbol_names.size()), choices.weighted({12, 1, 1})};
}

// Often an earlier tensor's, so that stages fit together.
Dims generate_shape(Kernel& kernel) {
  Choices& choices = kernel.program.choices;
  const Choices::Part part(choices, "shape");
  if (!kernel.tensors.empty() && choices.chance(60)) {
    Dims shape =
        kernel.tensors[kernel.tensors.size() - 1 - choices.below(kernel.tensors.size())].shape;
    const int change = shape.empty() ? 0 : choices.weighted({8, 3, 1, 1, 2});
    if (change == 1) shape.pop_back();
    if (change == 2) shape.erase(shape.begin());
    if (change == 3) std::swap(shape.front(), shape.back());
    for (Dim& extent : shape) {
      if (change == 4 && !extent.is_constant()) extent.offset = choices.below(extent.offset + 1);
    }
    return shape;
  }
  Dims shape(choices.weighted({1, 5, 12, 4, 1}));
  for (Dim& extent : shape) extent = generate_dim(kernel);
  return shape;
}

Index generate_index(Program& program, const std::string& prefix, const Dim& extent,
                     const Indices& outer) {
  Choices& choices = program.choices;
  const Choices::Part part(choices, "range");
  Index index = {program.fresh(prefix), extent};
  if (!choices.chance(program.is_everyday ? 8 : 20)) return index;
  const int kind = choices.weighted({2, 6, 2, outer.empty() ? 0 : 3});
  if (kind == 1) index.start = choices.one_of<std::string>({"1", "-1", "-2", "3", "-17"});
  if (kind == 2) index.start = choices.one_of<std::string>({"m", "-k", "(n / 2)"});
  if (kind == 3) index.start = choices.one_of(outer).name;
  index.variable = index.name;
  std::string end = extent.text();
  if (kind != 0) {
    index.name = fmt::format("({} - {})", index.variable, index.start);
    end += " + " + index.start;
  }
  const std::string first = kind == 0 ? "0" : index.start;
  const std::array lower_ends = {first + " <= ", first + " - 1 < ", std::string()};
  index.range = lower_ends[choices.below(kind == 0 ? 3 : 2)] + index.variable;
  index.range += choices.chance(50) ? " <= " + end + " - 1" : " < " + end;
  return index;
}

Indices generate_indices(Program& program, const Dims& shape) {
  Indices indices;
  for (const Dim& extent : shape) indices.push_back(generate_index(program, "i", extent));
  return indices;
}

Indices plain_indices(Program& program, const Dims& shape) {
  Indices indices;
  for (const Dim& extent : shape) indices.push_back({program.fresh("i"), extent});
  return indices;
}

bool is_param(const Tensor& tensor) {
  return tensor.role == Role::input || tensor.role == Role::output || tensor.role == Role::inout;
}

Texts unbound_symbols(const Kernel& kernel) {
  Texts unbound;
  for (int symbol = 0; symbol < std::ssize(symbol_names); ++symbol) {
    const auto binds = [&](const Tensor& tensor) {
      return is_param(tensor) && !tensor.has_layout &&
             std::ranges::any_of(tensor.shape, [&](const Dim& extent) {
               return extent.symbol == symbol && extent.step == 1;
             });
    };
    if (std::ranges::none_of(kernel.tensors, binds)) unbound.emplace_back(symbol_names[symbol]);
  }
  return unbound;
}

std::string text_of(const Kernel& kernel) {
  Texts params;
  for (const std::string& symbol : unbound_symbols(kernel)) params.push_back(symbol + ": i64");
  for (const auto& [name, type] : kernel.scalar_params)
    params.push_back(name + ": " + to_string(type));
  for (const Tensor& tensor : kernel.tensors) {
    if (!is_param(tensor)) continue;
    params.push_back(fmt::format("{}{}: {}[{}]{}",
                                 tensor.role == Role::output  ? "out "
                                 : tensor.role == Role::inout ? "inout "
                                                              : "",
                                 tensor.name, to_string(tensor.type), text_of(tensor.shape),
                                 tensor.attributes));
  }
  return fmt::format("kernel {}({}) {{\n{}}}\n", kernel.name, join(params), kernel.body);
}

std::string as_type(const std::string& text, Scalar from, Scalar to) {
  return from == to ? text : fmt::format("{}({})", to_string(to), text);
}

std::string fill_in(const std::string& pattern, const std::function<std::string(char)>& operand) {
  std::string text;
  for (const char c : pattern) text += c >= 'A' && c <= 'C' ? operand(c) : std::string(1, c);
  return text;
}

std::string join(const Texts& texts, const std::string& separator) {
  return fmt::format("{}", fmt::join(texts, separator));
}

std::string text_of(const Dims& shape) {
  Texts texts;
  for (const Dim& extent : shape) texts.push_back(extent.text());
  return join(texts);
}

std::string names_of(const Indices& indices) {
  Texts texts;
  for (const Index& index : indices) texts.push_back(index.name);
  return join(texts);
}

std::string ranges_of(const Indices& indices) {
  Texts texts;
  for (const Index& index : indices)
    texts.push_back(index.range.empty() ? index.name + " < " + index.extent.text() : index.range);
  return join(texts);
}

}  // namespace stridegen::fuzz
