// Checks the forms that give a tensor's elements another name: slices, view(...) and ensure_*(...).
#pragma once

#include "te/check/scope.h"

namespace stridegen::te {

// Whether these are subscripts of which at least one has a `:`.
bool is_slice(const syntax::Node& node);

// `name` is that of the new tensor. All throw CompileError.
Slice check_slice(const syntax::Name& name, const Tensor& source,
                  const std::vector<syntax::Expr>& subscripts, Span span, Scope& scope);
View check_view(const syntax::Name& name, const syntax::Node& call, Scope& scope);
Ensure check_ensure(const syntax::Name& name, const syntax::Node& call, Scope& scope);

// Where an element of the slice lies in its source.
tir::Exprs source_indices(const Slice& slice, const tir::Exprs& indices);

}  // namespace stridegen::te
