#include "te/schedule.h"

#include <fmt/format.h>

namespace stridegen::te {

const std::vector<PrimitiveForm>& primitive_forms() {
  constexpr size_t many = 64;
  static const std::vector<PrimitiveForm> forms = {
      {Primitive::split, "split", 3, 3, true, "split(loop, outer, inner, factor)"},
      {Primitive::fuse, "fuse", 3, 3, false, "fuse(outer, inner, fused)"},
      {Primitive::reorder, "reorder", 1, many, false, "reorder(loops...)"},
      {Primitive::vectorize, "vectorize", 1, 1, false, "vectorize(loop)"},
      {Primitive::unroll, "unroll", 1, 1, false, "unroll(loop)"},
      {Primitive::parallel, "parallel", 1, 1, false, "parallel(loop)"},
      {Primitive::bind, "bind", 2, 2, false, "bind(loop, block_x | ... | thread_z)"},
      {Primitive::inline_stage, "inline", 0, 0, false, "inline()"},
      {Primitive::compute_root, "compute_root", 0, 0, false, "compute_root()"},
      {Primitive::compute_at, "compute_at", 2, 2, false, "compute_at(stage, loop)"},
      {Primitive::accumulate, "accumulate", 1, 1, false, "accumulate(loop)"},
      {Primitive::pack, "pack", 2, many, false, "pack(tensor, loop, loops...)"},
      {Primitive::transpose, "transpose", 1, 1, false, "transpose(loop)"},
      {Primitive::factor, "factor", 0, 0, true, "factor(terms)"},
      {Primitive::stream, "stream", 0, 0, false, "stream()"},
      {Primitive::densify, "densify", 2, many, false, "densify(tensor, loop, loops...)"},
      {Primitive::specialize, "specialize", 1, 1, true, "specialize(tensor, stride)"},
      {Primitive::prefetch, "prefetch", 1, 1, true, "prefetch(tensor, rows)"},
      {Primitive::overlap, "overlap", 1, 1, false, "overlap(loop)"},
      {Primitive::slide_at, "slide_at", 2, 2, false, "slide_at(stage, loop)"},
      {Primitive::hoist, "hoist", 1, 1, false, "hoist(loop)"},
  };
  return forms;
}

std::string to_string(const Directive& directive) {
  const PrimitiveForm& form = primitive_forms().at(static_cast<size_t>(directive.primitive));
  std::vector<std::string> arguments = directive.names;
  if (form.takes_number) arguments.push_back(std::to_string(directive.number));
  return fmt::format("{}({})", form.name, fmt::join(arguments, ", "));
}

}  // namespace stridegen::te
