// The warnings: programs that are valid, but nearly always a mistake. That of unused names is in
// Scope, which sees each use.
#pragma once

#include <map>
#include <vector>

#include "te/check/value.h"

namespace stridegen::te {

// The values that the integer tensors defined so far can hold, by buffer id.
using TensorRanges = std::map<uint64_t, tir::ValueRange>;
void note_range(const Define& definition, TensorRanges& ranges);

// Marks `result` if it is 8- or 16-bit arithmetic that may wrap. Warns where such an operand meets
// a division, a comparison or a widening cast, for which its low bits are not enough.
void follow_wrapping(tir::Op op, const std::vector<Value>& operands, Value& result,
                     const TensorRanges& ranges, std::vector<Diagnostic>& warnings);

// Whether a select's condition orders 8- or 16-bit values, as in `select(x > 10, (x - 10) / 2, 0)`.
// Its two sides then get no warnings.
bool may_rule_out_wrapping(const Value& condition);

// Warns of each costly definition whose loops the CPU's schedule arranges, and does not vectorize.
void warn_of_scalar_loops(const Kernel& kernel, std::vector<Diagnostic>& warnings);

// In source order, with one warning for each place, however often a def or a template is expanded.
std::vector<Diagnostic> without_repeats(std::vector<Diagnostic> warnings);

}  // namespace stridegen::te
