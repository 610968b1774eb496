// Errors and warnings as text for people. No byte of the input reaches a terminal as a control
// code.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "te/imports.h"

namespace stridegen::driver {

// The source and the files that it imports, by their numbers.
using Sources = std::vector<te::SourceFile>;

enum class Severity : uint8_t { error, warning, note };

// Whether standard error is a terminal that understands escape codes.
bool errors_go_to_terminal();
// The same, unless NO_COLOR is set.
bool errors_take_colour();

// FILE:LINE:COLUMN: error: ..., the line and a caret; then the same for each note.
std::string render(const Diagnostic& diagnostic, Severity severity, const Sources& sources,
                   bool colour);
// The same for each of its errors, up to a limit.
std::string render(const CompileError& error, const Sources& sources, bool colour);
// stridegen: error: ...
std::string render(std::string_view message, bool colour);

}  // namespace stridegen::driver
