// Resolves the user's directives, which refer to loops and tensors by name, into a typed schedule.
// Whether the transformations are legal is checked when they are applied (loop_nest.h).
#pragma once

#include <functional>

#include "lower/stage.h"

namespace stridegen::lower {

// Finds the kernel's parameter that a directive names, or throws CompileError.
using ParameterLookup = std::function<Buffer(const te::Directive&)>;

// Adds the stage's directives to its schedule, except those that transform stages and not loops.
// Throws CompileError for a name that the stage lacks, or a directive for another kind of target.
void resolve_directives(Stage& stage, const Capabilities& capabilities,
                        const ParameterLookup& parameter_named);

// The loop with this name, after the transformations that the stage's schedule has so far.
LoopId loop_named(const Stage& stage, const std::string& name, Span span);

}  // namespace stridegen::lower
