// The attributes of a buffer, and the rules that they obey together.
#pragma once

#include <optional>

#include "te/check/scope.h"

namespace stridegen::te {

// Replaces each name of an `attributes` item by the attributes that it stands for.
syntax::Attributes expand_attributes(const syntax::Attributes& attributes, Globals& globals);

// `attributes` are expanded, and hold no `scan`.
Tensor make_tensor(const syntax::Name& name, Role role, tir::Scalar element, tir::Exprs shape,
                   const syntax::Attributes& attributes, Scope& scope);

tir::Exprs shape_of(const std::vector<syntax::Expr>& extents, Scope& scope);
int64_t alignment_of(const syntax::Expr& bytes, const std::string& tensor, Scope& scope);

}  // namespace stridegen::te
