// Run-time alias checks: which bytes a parameter covers, and whether a written one shares any.
#include <algorithm>

#include "lower/contract/entry.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

bool is_compact(const Buffer& buffer) { return buffer->strides == compact_strides(buffer->shape); }

Expr address_of_handle(const Expr& handle) { return convert(Op::address, Scalar::index, handle); }

// A cheaper test for the usual case of elements_are_distinct: positive strides in row-major order.
Expr is_row_major(const Buffer& buffer, const Exprs& reaches) {
  Expr ordered = make_bool(true);
  Expr inner = 0;
  for (size_t axis = buffer->rank(); axis-- > 0; inner = inner + reaches[axis]) {
    ordered = ordered && (eq(buffer->shape[axis], 1) || lt(inner, buffer->strides[axis]));
  }
  return ordered;
}

Expr same_shape_and_strides(const Buffer& a, const Buffer& b) {
  Expr same = make_bool(true);
  for (size_t axis = 0; axis < a->rank(); ++axis) {
    same = same && eq(a->shape[axis], b->shape[axis]) &&
           (eq(a->shape[axis], 1) || eq(a->strides[axis], b->strides[axis]));
  }
  return same;
}

bool differ_in_shape(const Buffer& a, const Buffer& b, const Facts& facts) {
  return !std::ranges::equal(a->shape, b->shape, [&](const Expr& own, const Expr& other) {
    return !facts.proves(ne(own, other));
  });
}

// The exact test for two views whose byte ranges intersect, such as the even and odd columns of one
// array. It is a bounded linear Diophantine equation. Counting a's elements up from its lowest byte
// and b's down from its highest, two of them overlap where the steps in both add up to the distance
// between those bytes, or to less than an element short of it. may_overlap searches for a solution,
// and gives true if the search takes too long.
Expr elements_may_meet(const Footprint& a, const Footprint& b, const Expr& distance) {
  Exprs operands = {distance + b.high - 1 - a.low,
                    bytes(a.buffer->element) + bytes(b.buffer->element) - 2};
  for (const Buffer& buffer : {a.buffer, b.buffer}) {
    for (size_t axis = 0; axis < buffer->rank(); ++axis) {
      operands.push_back(buffer->shape[axis]);
      operands.push_back(buffer->strides[axis] * bytes(buffer->element));
    }
  }
  return apply(Op::may_overlap, operands);
}

Stmt overlap_check(const Footprint& a, const Footprint& b, bool may_run_in_place,
                   const Target& target, const Contract& contract) {
  const bool by_handle = target.is_gpu() || a.buffer->scope == Scope::paged;
  if ((a.buffer->scope == Scope::paged) != (b.buffer->scope == Scope::paged)) return {};
  Expr may_touch = a.has_elements && b.has_elements;
  if (by_handle) may_touch = may_touch && eq(address_of_handle(a.data), address_of_handle(b.data));

  const bool is_paged = a.buffer->scope == Scope::paged;
  const Expr distance = is_paged ? b.buffer->elem_offset * bytes(b.buffer->element) -
                                       a.buffer->elem_offset * bytes(a.buffer->element)
                                 : b.address - a.address;
  Expr ranges_meet = make_bool(true);
  Expr is_harmless = make_bool(false);
  if (a.buffer->scope != Scope::texture && b.buffer->scope != Scope::texture) {
    ranges_meet = lt(distance, a.high - b.low) && lt(a.low - b.high, distance);
    if (may_run_in_place) {
      may_touch = may_touch && !(eq(distance, 0) && same_shape_and_strides(a.buffer, b.buffer));
    }
    if (!is_paged && !(is_compact(a.buffer) && is_compact(b.buffer))) {
      is_harmless = !elements_may_meet(a, b, distance);
    }
  }
  const std::string text =
      fmt::format("{} may overlap {}, and {} is written{}", a.buffer->name, b.buffer->name,
                  (a.param->is_written() ? a : b).buffer->name,
                  may_run_in_place ? "; to run in place they must be the very same view" : "");
  return branch(ranges_meet,
                branch(may_touch, contract.make_check(is_harmless, Status::overlap, {text})));
}

}  // namespace

// Each stride exceeds the span of all the axes with smaller strides. This holds for any slice,
// reversal or transpose of a compact array.
Expr elements_are_distinct(const Buffer& buffer) {
  Expr distinct = make_bool(true);
  for (size_t axis = 0; axis < buffer->rank(); ++axis) {
    const Expr step = abs(buffer->strides[axis]);
    Expr reach = 0;
    for (size_t other = 0; other < buffer->rank(); ++other) {
      const Expr small_step = abs(buffer->strides[other]);
      if (other == axis) continue;
      reach = reach + select(le(small_step, step), small_step * (buffer->shape[other] - 1), 0);
    }
    distinct = distinct && (eq(buffer->shape[axis], 1) || lt(reach, step));
  }
  return distinct;
}

Footprint check_footprint(const te::Tensor& param, const TensorBinding& binding, const Expr& data,
                          Contract& contract) {
  const Buffer& buffer = binding.buffer;
  const int size = bytes(buffer->element);
  Footprint footprint = {param,
                         buffer,
                         data,
                         binding.descriptor->address,
                         simplify(all_positive(buffer->shape), contract.facts()),
                         0};
  if (buffer->scope == Scope::paged) {
    footprint.high = physical_shape(buffer->shape, buffer->separators)[1] * size;
    return footprint;
  }
  if (is_compact(buffer)) {
    footprint.high = product(buffer->shape) * size;
    return footprint;
  }
  // If each axis spans under 2^58 bytes, no sum over the axes of two tensors overflows. The test
  // for that runs only if some extent or stride is large.
  const int64_t longest = (int64_t{1} << 58) / size;
  Expr fits = make_bool(true);
  constexpr int64_t modest = 1 << 26;
  Expr sizes = 0;  // the bitwise or of all extents and strides
  Expr low = 0;
  Expr span = 0;
  for (size_t axis = 0; axis < buffer->rank(); ++axis) {
    const Exprs factors = {buffer->shape[axis] - 1, buffer->strides[axis]};
    const Expr reach = make_var(fmt::format("{}_reach{}", buffer->name, axis));
    contract.add(Let{reach, factors[0] * factors[1]});
    footprint.reaches.push_back(reach);
    fits = fits && !apply(Op::mul_overflows, factors) &&
           le(cast(Scalar::u64, reach + longest), 2 * longest);
    sizes = sizes | factors[0] | (factors[1] + modest);
    low = low + min(reach, 0);
    span = span + reach;
  }
  const Message message =
      with_values({"the bytes that " + buffer->name + " spans overflow 64 bits"}, buffer->strides);
  contract.add(
      branch(le(2 * modest, cast(Scalar::u64, sizes)),
             contract.make_check(!footprint.has_elements || fits, Status::limit, message)));
  footprint.low = contract.let(buffer->name + "_low", low * size);
  footprint.high = contract.let(buffer->name + "_high", (span + 1) * size - footprint.low);
  return footprint;
}

std::vector<InPlaceCandidate> check_overlap(const te::Kernel& kernel,
                                            const std::vector<Footprint>& footprints,
                                            const Target& target, Contract& contract) {
  std::vector<InPlaceCandidate> candidates;
  for (size_t i = 0; i < footprints.size(); ++i) {
    const Footprint& own = footprints[i];
    if (!own.param) continue;
    if (own.param->is_written() && !is_compact(own.buffer)) {
      const Facts known = contract.facts().with(own.has_elements);
      const Expr distinct = simplify(elements_are_distinct(own.buffer), known);
      const std::string text = own.buffer->name +
                               " is written, but its strides may make two of "
                               "its elements overlap";
      if (is_false(distinct) && !known.is_contradictory()) fail(own.param->span, "{}", text);
      const Check check = contract.make_check(!own.has_elements || distinct, Status::overlap,
                                              with_values({text}, own.buffer->strides));
      if (!is_true(distinct)) contract.add(branch(!is_row_major(own.buffer, own.reaches), check));
    }
    for (size_t j = 0; j < i; ++j) {
      const Footprint& other = footprints[j];
      if (!other.param || !(own.param->is_written() || other.param->is_written())) continue;
      const auto [input, output] = own.param->is_written() ? std::pair(j, i) : std::pair(i, j);
      if (te::may_be_one_view(kernel.params[input], kernel.params[output]) &&
          !differ_in_shape(own.buffer, other.buffer, contract.facts())) {
        candidates.push_back({{input, output},
                              footprints[input].buffer,
                              footprints[output].buffer,
                              contract.stmts().size(),
                              overlap_check(other, own, true, target, contract)});
      }
      contract.add(overlap_check(other, own, false, target, contract));
    }
  }
  return candidates;
}

}  // namespace stridegen::lower
