// Errors as text for people. No byte of the input reaches a terminal as a control code.
#pragma once

#include <string>
#include <string_view>

#include "tir/diagnostic.h"

namespace stridegen::cli {

struct Source {
  std::string path;
  std::string text;
};

// Whether standard error is a terminal that understands escape codes.
bool errors_go_to_terminal();
// The same, unless NO_COLOR is set.
bool errors_take_colour();

// FILE:LINE:COLUMN: error: ..., the line and a caret; then the same for each note.
std::string render(const Diagnostic& diagnostic, const Source& source, bool colour);
// stridegen: error: ...
std::string render(std::string_view message, bool colour);

}  // namespace stridegen::cli
