// Generates slices with constant steps of either sign.
#pragma once

#include <string>

#include "tests/fuzz/draft.h"

namespace stridegen::fuzz {

struct Slice {
  std::string text;
  Dims shape;
};

// Of any shape. The source has at least one axis.
Slice generate_slice(Program& program, const Tensor& source);

// Whether the ranks are equal, and each extent of `whole` is plainly at least that of `part`.
bool covers(const Dims& whole, const Dims& part);
// A shape that covers `part`. With `stays_compact`, only its first axis may be longer.
Dims generate_cover(Choices& choices, Dims part, bool stays_compact);
// A slice that has this shape, which the source's must cover. With `stays_compact`, no axis is
// reversed.
std::string generate_window(Choices& choices, const Tensor& source, const Dims& shape,
                            bool stays_compact);

}  // namespace stridegen::fuzz
