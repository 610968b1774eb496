// Schedules as data. Users write them, and the automatic rules produce the same directives.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tir/expr.h"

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
  accumulate,    // (loop): this reduction loop, and those inside it, start a total of their own
  pack,          // (tensor, loop, loops...): copy what is read from a tensor into a dense tile
  transpose,     // (loop): read vectors along this loop, and turn them in registers
  factor,        // (size): reduce chunks of this many terms in a stage of their own
  stream,        // (): write past the cache
  densify,       // (tensor, loop, loops...): pack, but read in place what is dense already
  specialize,    // (tensor, stride): a copy of the loops for calls with this last stride
  prefetch,      // (tensor, rows): ask the cache for the row of a parameter that is so far ahead
  overlap,       // (loop): run each turn's own work within the next turn's producer
};

// The `number` of a pack or a densify whose `left` or `right` cannot mean a tensor.
inline constexpr int64_t names_a_factor = 1;

struct Directive {
  Primitive primitive = Primitive::split;
  std::string stage;
  std::vector<std::string> names;
  int64_t number = 0;
  Span span;
  // What lowering may add: for a split another factor, for stream a condition, and for prefetch
  // the element.
  tir::Expr at_run_time;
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
