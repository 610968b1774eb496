// Better messages for statements that parse, but do not mean what their author thought: an index
// that should be summed over, a recurrence without `scan`, a tensor without `let`.
//
// The checker calls these only after a statement has failed, so they cannot reject a valid program.
#pragma once

#include <string>

#include "te/check/scope.h"

namespace stridegen::te {

// Each extends or replaces the message of `error` if it recognises the mistake. `scope` is the
// kernel's.
void add_advice(Diagnostic& error, const syntax::Define& statement, const Scope& scope);
void add_advice(Diagnostic& error, const syntax::LetTensor& statement, const Scope& scope);
void add_advice(Diagnostic& error, const syntax::LetValue& statement, const Scope& scope);
void add_advice(Diagnostic& error, const syntax::Update& statement, const Scope& scope);

// The end of the message for a call with the wrong number of arguments, or "".
std::string advice_for_arity(const syntax::Node& call);
// The end of the message for Halide's `vectorize(x, 8)` and its relatives, or "".
std::string advice_for_arguments(const syntax::Directive& directive);

}  // namespace stridegen::te
