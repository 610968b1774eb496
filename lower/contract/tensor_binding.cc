#include "lower/contract/tensor_binding.h"

#include <fmt/format.h>

#include "tir/arith/simplify.h"
#include "tir/print.h"

namespace stridegen::lower {

Expr as_exact(const Expr& expr) {
  return Rewriter([](const Expr& node, Rewriter& self) -> Expr {
    if (node.scalar() == Scalar::boolean) {
      const bool compares_sizes = is_comparison(node.op()) && node[0].scalar() == Scalar::i64;
      const bool is_logic = has_class(node.op(), OpClass::logical);
      return compares_sizes || is_logic ? self.children(node) : node;
    }
    if (node.scalar() != Scalar::i64) return cast(Scalar::index, node);
    const Wide count = node->operands.size() == 2 ? as_integer(node[1]).value_or(-1) : -1;
    if ((node.op() == Op::shl || node.op() == Op::shr) && count >= 0 && count < 63) {
      return apply(node.op() == Op::shl ? Op::mul : Op::div, {self(node[0]), int64_t{1} << count});
    }
    if (node.op() == Op::bit_and && count >= 0 && count < INT64_MAX && (count & (count + 1)) == 0) {
      return self(node[0]) % static_cast<int64_t>(count + 1);
    }
    const bool is_arithmetic = has_class(node.op(), OpClass::select, OpClass::arithmetic);
    return is_arithmetic ? self.children(node) : cast(Scalar::index, node);
  })(expr);
}

Expr size_in(const Frame& frame, const Expr& size, Contract& contract, Span span) {
  const Expr exact = as_exact(substitute(size, frame.scalars));
  if (exact->reads_memory) {
    fail(span, "{}{} depends on data, but must be known at entry", frame.context, to_string(size));
  }
  contract.require_in_range(exact, frame.context + to_string(size), span);
  return simplify(exact, contract.facts());
}

Exprs StoredForm::shape() const {
  Exprs values;
  for (const StoredExtent& extent : extents) values.push_back(extent.value());
  return values;
}

StoredForm stored_form(const te::TensorInfo& tensor, const Exprs& shape,
                       const Substitution& scalars) {
  StoredForm form;
  if (!tensor.layout) {
    for (const Expr& extent : shape) form.extents.push_back({extent, make_bool(true)});
    return form;
  }
  IndexMap map;
  Substitution names = scalars;
  for (const Var& index : tensor.layout->indices) {
    map.logical.push_back({make_var(index->name), shape[map.logical.size()]});
    names[index] = cast(Scalar::i64, map.logical.back().var);
  }
  map.stored = map_each(substitute(tensor.layout->stored, names), as_exact);

  for (const Expr& result : map.stored) {
    walk(result, [&](const Expr& node) {
      if ((node.op() != Op::div && node.op() != Op::mod) || as_integer(node[1]).value_or(1) > 0)
        return true;
      fail(tensor.span, "the layout of {} must split by a positive size, but it splits by {}",
           tensor.name(), to_string(node[1]));
    });
  }

  Exprs stored;
  for (size_t axis = 0; axis < map.stored.size(); ++axis) stored.push_back(make_var("s"));
  if (!invert(map, stored)) {
    if (const auto collision = find_collision(map)) {
      fail(tensor.span,
           "the layout of {0} is not one-to-one: {0}[{1}] and {0}[{2}] are stored in "
           "the same place",
           tensor.name(), fmt::join(collision->first, ", "), fmt::join(collision->second, ", "));
    }
    fail(tensor.span,
         "the layout of {} cannot be shown to be one-to-one; build it from "
         "permutations, shifts, reversals, splits and fusions",
         tensor.name());
  }
  const auto extents = stored_shape(map);
  if (!extents) fail(tensor.span, "the layout of {} may give a negative index", tensor.name());
  return {map, *extents};
}

void check_split_sizes(const StoredForm& form, const te::TensorInfo& tensor, Contract& contract) {
  if (!form.layout) return;
  const Ranges& logical = form.layout->logical;
  for (const Expr& result : form.layout->stored) {
    walk(result, [&](const Expr& node) {
      const bool splits = node.op() == Op::div || node.op() == Op::mod;
      if (!splits || contains_any(node[1], variables_of(logical))) return true;
      contract.require(
          lt(0, node[1]), Status::shape,
          {"the layout of " + tensor.name() + " must split by a positive size, but it splits by {}",
           {node[1]}},
          tensor.span, all_positive(extents_of(logical)));
      return true;
    });
  }
}

Scope scope_on(const Target& target, const te::TensorInfo& tensor) {
  const Scope declared = tensor.buffer->scope;
  if (declared == Scope::paged && target.is_gpu()) {
    fail(tensor.span, "{} is paged, which only the cpu target offers", tensor.name());
  }
  // Paging describes a caller's memory, so a paged intermediate is stored as plain memory.
  const bool is_own_table = declared == Scope::paged && tensor.role == te::Role::intermediate;
  return is_own_table || (declared == Scope::texture && !target.is_gpu()) ? Scope::global
                                                                          : declared;
}

Exprs physical_shape(const Exprs& stored_shape, const std::vector<int>& separators) {
  Exprs physical = {1};
  for (size_t axis = 0; axis < stored_shape.size(); ++axis) {
    if (physical.size() <= separators.size() &&
        static_cast<int>(axis) == separators[physical.size() - 1]) {
      physical.emplace_back(1);
    }
    physical.back() = physical.back() * stored_shape[axis];
  }
  return physical;
}

int channels_of(Scope scope, const Exprs& stored_shape) {
  return scope == Scope::texture && is_integer(stored_shape.back(), 4) ? 4 : 1;
}

Exprs image_extents(const Buffer& texture) {
  const Exprs physical = physical_shape(texture->shape, texture->separators);
  Exprs extents(physical.rbegin(), physical.rend());
  extents[0] = simplify(extents[0] / texture->channels);
  extents.resize(3, 1);
  return extents;
}

}  // namespace stridegen::lower
