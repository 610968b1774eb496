// Solves linear equations for symbols, and picks defaults for those left over.
#include "driver/symbols.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "driver/failure.h"
#include "lower/contract/tensor_binding.h"
#include "te/evaluate/frame.h"
#include "tir/arith/polynomial.h"
#include "tir/arith/simplify.h"
#include "tir/print.h"

namespace stridegen::driver {
namespace {

tir::Exprs shape_sources(const te::TensorInfo& param) {
  tir::Exprs sources = param.buffer->shape;
  for (size_t axis = 0; axis < param.stored_rank(); ++axis) {
    sources.push_back(extent_source(param, axis));
  }
  return sources;
}

// Substitution folds integers, but leaves arithmetic on floats, as in `i64(f32(n) * 1.5)`, to the
// evaluator.
tir::Expr with_values(const tir::Expr& expr, const tir::Substitution& values) {
  tir::Expr result = tir::substitute(expr, values);
  if (tir::as_integer(result)) return result;
  return tir::rewrite_up(result, [](const tir::Expr& node) {
    const bool leaves_floats =
        !tir::is_float(node.scalar()) && !node->operands.empty() && tir::is_float(node[0].scalar());
    if (!leaves_floats || !tir::find_all(node, tir::Op::variable).empty()) return node;
    const tir::Expr typed =
        node.scalar() == tir::Scalar::index ? tir::cast(tir::Scalar::i64, node[0]) : node;
    return tir::make_int(te::reference::Frame(tir::Device::cpu).integer(typed), node.type());
  });
}

}  // namespace

tir::Expr extent_source(const te::TensorInfo& param, size_t axis) {
  if (!param.layout) return param.buffer->shape[axis];
  const tir::Expr& stored = param.layout->stored[axis];
  if (stored.op() == tir::Op::mod) return stored[1];
  return tir::substitute(stored, tir::pair_up(param.layout->indices, param.buffer->shape));
}

Symbols::Symbols(const te::Kernel& kernel) : kernel_(kernel) {
  Extents extents;
  for (const te::Operand& param : kernel.params) {
    if (!param.tensor) continue;
    const tir::Exprs logical = tir::map_each(param.tensor->buffer->shape, lower::as_exact);
    extents[param.tensor] = lower::stored_form(*param.tensor, logical, {}).extents;
  }
  extents_ = std::make_shared<const Extents>(std::move(extents));
}

void Symbols::set(const tir::Var& var, int64_t value, std::string source) {
  set(var, tir::make_int(value, var.type()), std::move(source));
}

void Symbols::set(const tir::Var& var, const tir::Expr& value, std::string source) {
  values_[var] = tir::cast(var.scalar(), value);
  bindings_.push_back({var, std::move(source)});
}

std::optional<int64_t> Symbols::value_of(const tir::Expr& expr) const {
  const std::optional<tir::Wide> value = tir::as_integer(with_values(expr, values_));
  return value ? std::optional(static_cast<int64_t>(*value)) : std::nullopt;
}

tir::Exprs Symbols::unknowns_in(const tir::Exprs& exprs) const {
  tir::Exprs unknowns;
  for (const tir::Expr& expr : exprs) {
    for (const tir::Var& var : tir::find_all(expr, tir::Op::variable)) {
      if (!values_.contains(var) && !tir::is_among(var, unknowns)) unknowns.push_back(var);
    }
  }
  return unknowns;
}

bool Symbols::bind(const tir::Expr& declared, const tir::Expr& given, bool may_be_empty,
                   const std::string& source) try {
  const tir::Exprs unknowns = unknowns_in({declared});
  if (unknowns.size() != 1 || unknowns[0].scalar() != tir::Scalar::i64) return false;
  const tir::Expr unknown = tir::cast(tir::Scalar::index, unknowns[0]);
  tir::Expr solution = given;
  if (declared != unknown) {
    const auto line = tir::Polynomial::of(tir::simplify(with_values(declared, values_)));
    const auto [slope, intercept] = line.split(unknown);
    const tir::Expr factor = slope.to_expr();
    const tir::Expr rest = intercept.to_expr();
    if (tir::is_integer(factor, 0) || tir::contains(factor, unknowns[0]) ||
        tir::contains(rest, unknowns[0]))
      return false;
    // An inexact quotient shows later, as a shape that differs from the given one.
    solution = (given - rest) / factor;
  }
  set(unknowns[0], may_be_empty ? tir::select(tir::eq(given, 0), 0, solution) : solution, source);
  return true;
} catch (const tir::TooComplex&) {
  return false;
}

void Symbols::bind_from_shapes(const std::vector<GivenShape>& given) {
  for (bool bound_more = true; std::exchange(bound_more, false);) {
    for (const auto& [param, stored, source] : given) {
      for (size_t axis = 0; axis < stored.size(); ++axis) {
        const auto& [declared, occupied] = extents_->at(param)[axis];
        bound_more |= bind(declared, stored[axis], !tir::is_true(occupied), source);
      }
    }
  }
}

void Symbols::bind_from_placement(const te::Tensor& param, const DLTensor& given) {
  // As in the entry checks, a stride or an offset that leads to no element says nothing.
  if (std::count(given.shape, given.shape + given.ndim, 0) > 0) return;
  int64_t compact = 1;
  for (size_t axis = param->strides.size(); axis-- > 0; compact *= given.shape[axis]) {
    if (given.shape[axis] == 1) continue;
    const int64_t stride = given.strides != nullptr ? given.strides[axis] : compact;
    bind(lower::as_exact(param->strides[axis]), stride, false, param->name());
  }
  if (!param->elem_offset.defined()) return;
  const auto offset = static_cast<int64_t>(given.byte_offset) / tir::bytes(param->buffer->element);
  bind(lower::as_exact(param->elem_offset), offset, false, param->name());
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

// A stride such as `p - 1` or `p / 2` is smaller than its unknown, which is then doubled.
int64_t Symbols::value_for_stride(const tir::Expr& stride, const tir::Var& unknown) const {
  constexpr int64_t max_factor = 1 << 10;
  const int64_t wanted = stride_for(unknown);
  for (int64_t factor = 1; factor <= max_factor && wanted < INT64_MAX / max_factor; factor *= 2) {
    const tir::Expr trial = tir::make_int(wanted * factor, unknown.type());
    const int64_t value = value_of(tir::substitute(stride, {{unknown, trial}})).value_or(wanted);
    if (value >= wanted || value <= -wanted) return wanted * factor;
  }
  return wanted;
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
    for (const tir::Var& unknown : missing_for(param.tensor)) {
      set(unknown, bindings_.size() % 2 == 0 ? 2 : 3, "a default");
    }
  }
}

void Symbols::choose_strides_and_offsets() {
  for (const te::Operand& param : kernel_.params) {
    if (!param.tensor) continue;
    for (size_t axis = param.tensor->strides.size(); axis-- > 0;) {
      for (const tir::Var& unknown : unknowns_in({param.tensor->strides[axis]})) {
        set(unknown, value_for_stride(param.tensor->strides[axis], unknown), "a default");
      }
    }
    if (!param.tensor->elem_offset.defined()) continue;
    for (const tir::Var& unknown : unknowns_in({param.tensor->elem_offset})) {
      set(unknown, 0, "a default");
    }
  }
}

tir::Exprs Symbols::missing_for(const te::Tensor& param) const {
  return unknowns_in(shape_sources(*param));
}

Shape Symbols::logical_shape(const te::Tensor& param) const {
  std::vector<std::string> missing;
  for (const tir::Var& var : missing_for(param)) missing.push_back(var->name);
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

tir::Exprs Symbols::stored_extents(const te::Tensor& param) const {
  tir::Exprs extents;
  for (const tir::StoredExtent& extent : extents_->at(param))
    extents.push_back(with_values(extent.value(), values_));
  return extents;
}

Shape Symbols::stored_shape(const te::Tensor& param) const {
  const tir::Scalar type = param->buffer->element;
  const Shape logical = logical_shape(param);
  Shape stored;
  for (const tir::Expr& extent : stored_extents(param)) {
    const std::optional<tir::Wide> value = tir::as_integer(extent);
    if (value && *value < 0) {
      give_up("the layout of {} gives it a negative extent{}", param->name(),
              sources_of_shape(param));
    }
    if (value && *value <= std::numeric_limits<int64_t>::max())
      stored.push_back(static_cast<int64_t>(*value));
  }
  if (stored.size() != param->stored_rank() || !size_in_bytes(type, logical) ||
      !size_in_bytes(type, stored)) {
    give_up("{} would be {}, which does not fit in any machine's memory{}", param->name(),
            describe(type, logical), sources_of_shape(param));
  }
  return stored;
}

sg_param Symbols::with_placement(sg_param form, const te::Tensor& param, Shape& strides) const {
  strides.clear();
  for (const tir::Expr& stride : param->strides)
    strides.push_back(value_of(stride).value_or(SG_NOT_CONSTANT));
  if (!strides.empty()) form.strides = strides.data();
  if (param->elem_offset.defined())
    form.elem_offset = value_of(param->elem_offset).value_or(form.elem_offset);
  return form;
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
  for (const Binding& binding : bindings_) {
    const tir::Var& var = binding.var;
    if (std::ranges::any_of(parts, [&](auto& part) { return tir::contains(part, var); }))
      sources.push_back(fmt::format("{} = {} from {}", var->name, tir::to_string(values_.at(var)),
                                    binding.source));
  }
  return sources.empty() ? "" : fmt::format(" ({})", fmt::join(sources, ", "));
}

std::vector<std::pair<std::string, int64_t>> Symbols::values() const {
  std::vector<std::pair<std::string, int64_t>> all;
  for (const Binding& binding : bindings_) {
    if (const auto value = value_of(binding.var)) all.emplace_back(binding.var->name, *value);
  }
  return all;
}

std::string Symbols::to_text() const {
  std::vector<std::string> words;
  for (const auto& [name, value] : values()) words.push_back(fmt::format("{}={}", name, value));
  return fmt::format("{}", fmt::join(words, " "));
}

}  // namespace stridegen::driver
