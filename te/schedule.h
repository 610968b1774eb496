// Schedules as the source gives them: lists of directives that refer to loops by name.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tir/diagnostic.h"

namespace stridegen::te {

enum class Primitive : uint8_t {
  split,         // (loop, outer, inner, factor)
  fuse,          // (outer, inner, fused)
  reorder,       // (loops...)
  vectorize,     // (loop)
  unroll,        // (loop)
  parallel,      // (loop)
  bind,          // (loop, block_x | ... | thread_z)
  inline_stage,  // ()
  compute_root,  // ()
  compute_at,    // (stage, loop)
  accumulate,    // (loop): give this reduction loop, with those inside it, its own accumulator
  pack,          // (tensor, loop, loops...): copy what is read from a tensor into a dense tile
  transpose,     // (loop): read vectors along this loop, and transpose them in registers
  factor,        // (size): rfactor; reduce chunks of this many terms in a separate stage
  stream,        // (): use non-temporal stores
  densify,       // (tensor, loop, loops...): pack only if the tensor is strided
  specialize,    // (tensor, stride): a copy of the loops for calls with this last stride
  prefetch,      // (tensor, rows): prefetch the parameter's row that is this far ahead
  overlap,       // (loop): software-pipeline the stage with its producer
  slide_at,      // (stage, loop): compute_at, keeping what the next iteration needs again
  hoist,         // (loop): compute into tiles what the loops inside would compute repeatedly
};

// Whether the primitive computes its stage inside a loop of another.
inline bool attaches(Primitive primitive) {
  return primitive == Primitive::compute_at || primitive == Primitive::slide_at;
}

struct Directive {
  Primitive primitive = Primitive::split;
  std::string stage;
  std::vector<std::string> names;
  int64_t number = 0;
  Span span;
};

using Schedule = std::vector<Directive>;

struct PrimitiveForm {
  Primitive primitive;
  const char* name;
  size_t min_names;
  size_t max_names;
  bool takes_number;  // after the names
  const char* usage;
};
const std::vector<PrimitiveForm>& primitive_forms();

// As source text, without the stage: "split(i, io, ii, 4)".
std::string to_string(const Directive& directive);

}  // namespace stridegen::te
