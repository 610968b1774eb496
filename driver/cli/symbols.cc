// Solves for symbols by evaluating shapes at trial values, and picks defaults for those left over.
#include "driver/cli/symbols.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "driver/cli/failure.h"
#include "te/evaluate/evaluate.h"
#include "tir/rewrite.h"

namespace stridegen::cli {
namespace {

tir::Exprs shape_sources(const te::TensorInfo& param) {
  tir::Exprs sources = param.buffer->shape;
  for (size_t axis = 0; axis < param.stored_rank(); ++axis) {
    sources.push_back(extent_source(param, axis));
  }
  return sources;
}

}  // namespace

tir::Expr extent_source(const te::TensorInfo& param, size_t axis) {
  if (!param.layout) return param.buffer->shape[axis];
  const tir::Expr& stored = param.layout->stored[axis];
  if (stored.op() == tir::Op::mod) return stored[1];
  return tir::substitute(stored, tir::pair_up(param.layout->indices, param.buffer->shape));
}

void Symbols::set(const tir::Var& var, int64_t value, std::string source) {
  known_.push_back({var, value, std::move(source)});
}

std::optional<int64_t> Symbols::value_of(const tir::Expr& expr) const {
  tir::Substitution values;
  for (const Known& known : known_) {
    values[known.var] = tir::make_int(known.value, known.var.type());
  }
  const std::optional<tir::Wide> value = tir::as_integer(tir::substitute(expr, values));
  return value ? std::optional(static_cast<int64_t>(*value)) : std::nullopt;
}

tir::Exprs Symbols::unknowns_in(const tir::Exprs& exprs) const {
  tir::Exprs unknowns;
  for (const tir::Expr& expr : exprs) {
    for (const tir::Var& var : tir::find_all(expr, tir::Op::variable)) {
      if (!value_of(var) && !tir::is_among(var, unknowns)) unknowns.push_back(var);
    }
  }
  return unknowns;
}

Shape Symbols::stored_shape_with(const te::Tensor& param, NamedValues values) const {
  for (const Known& known : known_) values.emplace_back(known.var->name, known.value);
  // The other buffers' shapes may need values that are not known yet.
  te::Kernel alone;
  alone.symbols = kernel_.symbols;
  for (const te::Operand& other : kernel_.params) {
    if (!other.tensor) alone.params.push_back(other);
  }
  alone.params.push_back({{}, param, {}});
  try {
    return te::stored_shapes(alone, values).back();
  } catch (const std::invalid_argument& error) {
    give_up("cannot find the shape of {}: {}", param->name(), error.what());
  }
}

// Tries values instead of reading the expression, so that layouts need no algebra here.
std::optional<int64_t> Symbols::solve(const te::Tensor& param, size_t axis, const tir::Var& unknown,
                                      int64_t extent) const {
  constexpr int64_t base = 64;
  const auto extent_at = [&](int64_t value) {
    NamedValues values;
    for (const tir::Var& var : unknowns_in(shape_sources(*param))) {
      values.emplace_back(var->name, var == unknown ? value : base);
    }
    return stored_shape_with(param, values)[axis];
  };
  const int64_t at_base = extent_at(base);
  const int64_t slope = extent_at(base + 1) - at_base;
  if (slope == 0 || extent_at(2 * base + 3) != at_base + (base + 3) * slope) return std::nullopt;
  // An inexact quotient shows later, as a shape that differs from the file's.
  return base + (extent - at_base) / slope;
}

bool Symbols::bind_from_shape(const te::Tensor& param, const Shape& stored,
                              const std::string& source) {
  const size_t before = known_.size();
  for (size_t axis = 0; axis < stored.size(); ++axis) {
    const tir::Exprs unknowns = unknowns_in({extent_source(*param, axis)});
    if (unknowns.size() != 1 || unknowns[0].scalar() != tir::Scalar::i64) continue;
    if (const std::optional<int64_t> value = solve(param, axis, unknowns[0], stored[axis])) {
      set(unknowns[0], *value, source);
    }
  }
  return known_.size() > before;
}

// Enough to step over the axes whose strides are known, in every buffer that uses the unknown.
int64_t Symbols::stride_for(const tir::Var& unknown) const {
  tir::Wide stride = 1;
  for (const te::Operand& param : kernel_.params) {
    if (!param.tensor || !tir::is_among(unknown, unknowns_in(param.tensor->strides))) continue;
    const Shape shape = stored_shape(param.tensor);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const tir::Wide span =
          tir::Wide{value_of(param.tensor->strides[axis]).value_or(0)} * shape[axis];
      stride = std::max({stride, span, -span});
    }
  }
  return static_cast<int64_t>(std::min<tir::Wide>(stride, std::numeric_limits<int64_t>::max()));
}

void Symbols::choose_example_sizes() {
  constexpr int64_t longest_block = 32;
  for (const te::Operand& param : kernel_.params) {
    if (!param.tensor || !param.tensor->layout) continue;
    for (size_t axis = 0; axis < param.tensor->stored_rank(); ++axis) {
      const tir::Expr split = extent_source(*param.tensor, axis);
      if (split.op() != tir::Op::div || split[0].op() != tir::Op::variable) continue;
      const int64_t block = std::min(value_of(split[1]).value_or(2), longest_block);
      if (!value_of(split[0])) set(split[0], block + 1, "a default");
    }
  }
  for (const te::Operand& param : kernel_.params) {
    if (!param.tensor) continue;
    for (const tir::Var& unknown : unknowns_in(shape_sources(*param.tensor))) {
      set(unknown, known_.size() % 2 == 0 ? 2 : 3, "a default");
    }
  }
}

void Symbols::choose_strides_and_offsets() {
  for (const te::Operand& param : kernel_.params) {
    if (!param.tensor) continue;
    for (size_t axis = param.tensor->strides.size(); axis-- > 0;) {
      for (const tir::Var& unknown : unknowns_in({param.tensor->strides[axis]})) {
        set(unknown, stride_for(unknown), "a default");
      }
    }
    if (!param.tensor->elem_offset.defined()) continue;
    for (const tir::Var& unknown : unknowns_in({param.tensor->elem_offset})) {
      set(unknown, 0, "a default");
    }
  }
}

Shape Symbols::logical_shape(const te::Tensor& param) const {
  std::vector<std::string> missing;
  for (const tir::Var& var : unknowns_in(shape_sources(*param))) missing.push_back(var->name);
  if (!missing.empty()) {
    wrong_usage("the shape of {} is not known; add {}=NUMBER", param->name(),
                fmt::join(missing, "=NUMBER "));
  }
  Shape logical;
  for (const tir::Expr& extent : param->buffer->shape) {
    logical.push_back(value_of(extent).value_or(0));
  }
  if (std::ranges::any_of(logical, [](int64_t extent) { return extent < 0; })) {
    give_up("{} would be {}, which has a negative extent{}", param->name(),
            describe(param->buffer->element, logical), sources_of_shape(param));
  }
  return logical;
}

Shape Symbols::stored_shape(const te::Tensor& param) const {
  // First, since the evaluator walks a layout's indices.
  check_fits_in_memory(param->buffer->element, logical_shape(param));
  return stored_shape_with(param, {});
}

Shape Symbols::apply(const te::Layout& layout, const Shape& index) const {
  Symbols at_index = *this;
  for (size_t axis = 0; axis < index.size(); ++axis) {
    at_index.set(layout.indices[axis], index[axis], "");
  }
  Shape stored;
  for (const tir::Expr& result : layout.stored) stored.push_back(at_index.value_of(result).value());
  return stored;
}

std::string Symbols::sources_of_shape(const te::Tensor& param) const {
  const tir::Exprs parts = shape_sources(*param);
  std::vector<std::string> sources;
  for (const Known& known : known_) {
    if (std::ranges::any_of(parts, [&](auto& part) { return tir::contains(part, known.var); })) {
      sources.push_back(fmt::format("{} = {} from {}", known.var->name, known.value, known.source));
    }
  }
  return sources.empty() ? "" : fmt::format(" ({})", fmt::join(sources, ", "));
}

std::vector<std::pair<std::string, int64_t>> Symbols::values() const {
  NamedValues all;
  for (const Known& known : known_) all.emplace_back(known.var->name, known.value);
  return all;
}

std::string Symbols::to_text() const {
  std::vector<std::string> values;
  for (const Known& known : known_) {
    values.push_back(fmt::format("{}={}", known.var->name, known.value));
  }
  return fmt::format("{}", fmt::join(values, " "));
}

}  // namespace stridegen::cli
