// Parses a signature's declarations, and binds their symbols from a call's arguments.
#include "python/native/shape_inference.h"

#include <nanobind/stl/string.h>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <span>

#include "driver/draw_buffers.h"
#include "driver/failure.h"

namespace stridegen::python {
namespace {

te::Module parse_declarations(const sg_signature& signature) try {
  std::vector<std::string> declarations;
  for (const sg_param& param : std::span(signature.params, signature.param_count))
    declarations.emplace_back(param.declaration);
  return driver::load_module(
      fmt::format("extern kernel {}({})", signature.name, fmt::join(declarations, ", ")), {});
} catch (const CompileError& error) {
  throw InternalError(
      fmt::format("the declarations of {} do not parse: {}", signature.name, error.what()));
}

bool is_integer_scalar(const te::Operand& param) {
  return !param.tensor && !tir::is_float(param.scalar.scalar());
}

nb::object to_formula(const tir::Expr& expr, const tir::ExprMap<nb::object>& leaves) {
  if (const auto leaf = leaves.find(expr); leaf != leaves.end()) return leaf->second;
  if (const auto value = tir::as_integer(expr)) return nb::int_(static_cast<int64_t>(*value));
  const tir::Scalar type = expr.scalar();
  if (tir::is_float(type)) return nb::make_tuple("arithmetic on floats");
  nb::list parts;
  parts.append(std::string(tir::info_of(expr.op()).spelling));
  for (const tir::Expr& operand : expr->operands) parts.append(to_formula(operand, leaves));
  nb::object exact = expr.op() == tir::Op::cast ? nb::object(parts[1]) : nb::tuple(parts);
  if (type == tir::Scalar::boolean || type == tir::Scalar::index || tir::bits(type) == 64)
    return exact;
  // A narrow integer wraps around.
  const auto low = static_cast<int64_t>(tir::lowest(type));
  const nb::object from_low = nb::make_tuple("-", exact, low);
  return nb::make_tuple("+", nb::make_tuple("%", from_low, int64_t{1} << tir::bits(type)), low);
}

}  // namespace

ShapeInference::ShapeInference(const sg_signature& signature)
    : signature_(signature), module_(parse_declarations(signature)), unbound_(kernel()) {
  for (const tir::Var& symbol : kernel().symbols)
    symbol_names_.push_back(python_name(symbol->name));
  tir::Exprs in_shapes;
  for (const te::Operand& param : kernel().params) {
    if (param.tensor)
      std::ranges::copy(unbound_.missing_for(param.tensor), back_inserter(in_shapes));
  }
  for (const te::Operand& param : kernel().params) {
    decides_sizes_.push_back(is_integer_scalar(param) ||
                             (!param.tensor && tir::is_among(param.scalar, in_shapes)));
  }
}

std::shared_ptr<const OutputShapes> ShapeInference::for_call(const Arguments& arguments) {
  // Pairs of a symbol's position and its value. Converting a value may run Python code, and so
  // another thread's call, which is why this comes before any use of the members.
  std::vector<int64_t> keywords;
  for (const auto& [name, value] : arguments.keywords()) {
    const auto found = std::ranges::find(symbol_names_, name);
    if (found == symbol_names_.end()) {
      std::vector<std::string> known = symbol_names_;
      for (const sg_param& param : std::span(signature_.params, signature_.param_count))
        known.push_back(python_name(param.name));
      raise(PyExc_TypeError, "{} has no parameter or symbol {} (it has {}){}", signature_.name,
            name, fmt::join(known, ", "), suggest(name, known));
    }
    if (value.is_none()) continue;
    keywords.push_back(found - symbol_names_.begin());
    keywords.push_back(to_integer(value, {signature_.name, name.c_str()}));
  }

  key_.clear();
  for (int at = 0; at < signature_.param_count; ++at) {
    const te::Operand& param = kernel().params[at];
    const sg_value& value = arguments.values()[at];
    if (!arguments.object(at).is_valid()) {
      key_.push_back(-1);
    } else if (decides_sizes_[at]) {
      key_.push_back(value.kind);
      key_.push_back(std::bit_cast<int64_t>(value.as));
    } else if (param.tensor) {
      const DLTensor& tensor = *value.as.tensor;
      const bool has_strides = !param.tensor->strides.empty() && tensor.strides != nullptr;
      key_.push_back(2 * tensor.ndim + (has_strides ? 1 : 0));
      for (int axis = 0; axis < tensor.ndim; ++axis) {
        key_.push_back(tensor.shape[axis]);
        if (has_strides) key_.push_back(tensor.strides[axis]);
      }
      if (param.tensor->elem_offset.defined())
        key_.push_back(static_cast<int64_t>(tensor.byte_offset));
    }
  }
  key_.insert(key_.end(), keywords.begin(), keywords.end());
  if (last_shapes_ && key_ == last_key_) return last_shapes_;

  std::vector<int64_t> key = key_;
  auto shapes = std::make_shared<const OutputShapes>(solve(arguments, keywords));
  last_key_ = std::move(key);
  last_shapes_ = shapes;
  return shapes;
}

OutputShapes ShapeInference::solve(const Arguments& arguments,
                                   const std::vector<int64_t>& keywords) const {
  driver::Symbols symbols = unbound_;
  for (size_t at = 0; at < keywords.size(); at += 2)
    symbols.set(kernel().symbols[keywords[at]], keywords[at + 1], "the call");
  for (int at = 0; at < signature_.param_count; ++at) {
    if (decides_sizes_[at])
      bind_scalar(kernel().params[at].scalar, arguments.values()[at], symbols);
  }
  bind_from_arrays(arguments, symbols);
  if (!keywords.empty()) check_keywords(arguments, symbols);

  std::vector<int> missing;
  for (int at = 0; at < signature_.param_count; ++at) {
    if (arguments.object(at).is_valid()) continue;
    missing.push_back(at);
    std::vector<std::string> unknowns;
    for (const tir::Var& var : symbols.missing_for(kernel().params[at].tensor))
      unknowns.push_back(python_name(var->name) + "=...");
    if (!unknowns.empty()) {
      raise(PyExc_TypeError, "{}: the shape of `{}` is not known; pass {}, or the array itself",
            signature_.name, signature_.params[at].declaration, fmt::join(unknowns, " and "));
    }
  }
  OutputShapes shapes;
  try {
    if (!missing.empty()) symbols.choose_strides_and_offsets();
    for (const int position : missing) shapes.push_back(shape_of(position, symbols));
  } catch (const std::runtime_error& error) {
    raise(PyExc_ValueError, "{}: {}", signature_.name, error.what());
  }
  return shapes;
}

void ShapeInference::bind_scalar(const tir::Var& scalar, const sg_value& value,
                                 driver::Symbols& symbols) const {
  if (value.kind == SG_VALUE_FLOAT)
    return symbols.set(scalar, tir::make_float(value.as.real, tir::Scalar::f64), "the call");
  symbols.set(scalar, tir::make_int(value.as.integer, tir::Scalar::i64), "the call");
  if (symbols.value_of(scalar).value_or(value.as.integer) != value.as.integer) {
    raise(PyExc_ValueError, "{}: {} must fit in {}, but it is {}", signature_.name, scalar->name,
          tir::to_string(scalar.scalar()), value.as.integer);
  }
}

void ShapeInference::bind_from_arrays(const Arguments& arguments, driver::Symbols& symbols) const {
  std::vector<driver::GivenShape> shapes;
  std::vector<const DLTensor*> tensors;
  for (int at = 0; at < signature_.param_count; ++at) {
    const te::Tensor& param = kernel().params[at].tensor;
    if (!param || !arguments.object(at).is_valid()) continue;
    const DLTensor& given = *tensors.emplace_back(arguments.values()[at].as.tensor);
    if (given.ndim != signature_.params[at].rank) {
      raise(PyExc_ValueError, "{}: {} must have rank {}, but it has rank {}", signature_.name,
            param->name(), signature_.params[at].rank, given.ndim);
    }
    shapes.push_back({param, {given.shape, given.shape + given.ndim}, param->name()});
  }
  symbols.bind_from_shapes(shapes);
  for (size_t at = 0; at < shapes.size(); ++at)
    symbols.bind_from_placement(shapes[at].param, *tensors[at]);
}

// The kernel never sees a keyword, so it cannot notice one that contradicts an array.
void ShapeInference::check_keywords(const Arguments& arguments,
                                    const driver::Symbols& symbols) const {
  for (int at = 0; at < signature_.param_count; ++at) {
    const te::Tensor& param = kernel().params[at].tensor;
    if (!param || !arguments.object(at).is_valid()) continue;
    const DLTensor& given = *arguments.values()[at].as.tensor;
    const auto check = [&](const char* what, int axis, const tir::Expr& declared, int64_t found) {
      const int64_t wanted = symbols.value_of(declared).value_or(found);
      if (wanted == found) return;
      raise(PyExc_ValueError, "{}: with {}, {} must have {} {} on axis {}, but it has {}",
            signature_.name, symbols.to_text(), param->name(), what, wanted, axis, found);
    };
    const tir::Exprs extents = symbols.stored_extents(param);
    const bool has_strides = !param->strides.empty() && given.strides != nullptr &&
                             std::count(given.shape, given.shape + given.ndim, 0) == 0;
    for (int axis = 0; axis < given.ndim; ++axis) {
      check("extent", axis, extents[axis], given.shape[axis]);
      if (has_strides && given.shape[axis] > 1)
        check("stride", axis, param->strides[axis], given.strides[axis]);
    }
  }
}

OutputShape ShapeInference::shape_of(int position, const driver::Symbols& symbols) const {
  const te::Tensor& param = kernel().params[position].tensor;
  OutputShape shape = {.position = position, .extents = symbols.stored_shape(param)};
  nb::list extents;
  for (const int64_t extent : shape.extents) extents.append(extent);
  shape.tuple = nb::tuple(extents);
  shape.form = symbols.with_placement(signature_.params[position], param, shape.strides);
  shape.is_plain = param->strides.empty() && shape.form.scope == SG_SCOPE_GLOBAL &&
                   shape.form.align_bytes <= int64_t{alignof(std::max_align_t)};
  return shape;
}

nb::tuple ShapeInference::formulas() const {
  driver::Symbols symbols = unbound_;
  tir::ExprMap<nb::object> leaves;
  const auto leaf = [&](nb::object formula, tir::Type type = tir::Scalar::index) {
    const tir::Var variable = tir::make_var("given", type);
    leaves[variable] = std::move(formula);
    return variable;
  };
  const auto take_by_name = [&](const tir::Var& var) {
    symbols.set(var, leaf(nb::cast(python_name(var->name)), var.type()), "");
  };
  std::vector<driver::GivenShape> inputs;
  std::vector<te::Tensor> outputs;
  for (const te::Operand& param : kernel().params) {
    if (!param.tensor) {
      take_by_name(param.scalar);
      continue;
    }
    if (param.tensor->role == te::Role::output) {
      outputs.push_back(param.tensor);
      continue;
    }
    tir::Exprs extents;
    for (size_t axis = 0; axis < param.tensor->stored_rank(); ++axis)
      extents.push_back(leaf(nb::make_tuple("extent", python_name(param.tensor->name()), axis)));
    inputs.push_back({param.tensor, extents, ""});
  }

  nb::list keywords;
  nb::list shapes;
  for (const te::Tensor& output : outputs) {
    for (;;) {
      symbols.bind_from_shapes(inputs);
      const tir::Exprs missing = symbols.missing_for(output);
      if (missing.empty()) break;
      take_by_name(missing[0]);
      keywords.append(python_name(missing[0]->name));
    }
    nb::list extents;
    for (const tir::Expr& extent : symbols.stored_extents(output))
      extents.append(to_formula(extent, leaves));
    shapes.append(extents);
  }
  return nb::make_tuple(keywords, shapes);
}

tir::Var ShapeInference::variable_named(const std::string& name) const {
  tir::Exprs variables = kernel().symbols;
  for (const te::Operand& param : kernel().params) {
    if (is_integer_scalar(param)) variables.push_back(param.scalar);
  }
  std::vector<std::string> known;
  for (const tir::Var& variable : variables) {
    if (known.emplace_back(python_name(variable->name)) == name) return variable;
  }
  raise(PyExc_TypeError, "{} has no size {} (it has {})", signature_.name, name,
        fmt::join(known, ", "));
}

std::string ShapeInference::draw(const nb::dict& sizes) const {
  driver::Symbols symbols = unbound_;
  for (const auto [key, value] : sizes) {
    const auto name = nb::cast<std::string>(key);
    symbols.set(variable_named(name), to_integer(value, {signature_.name, name.c_str()}),
                "the call");
  }
  symbols.choose_example_sizes();
  symbols.choose_strides_and_offsets();
  return driver::draw_buffers(kernel(), symbols);
}

}  // namespace stridegen::python
