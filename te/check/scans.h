// Checks the `scan` attribute, and tells simple scans from general ones.
#pragma once

#include "te/check/scope.h"

namespace stridegen::te {

// Sets the definition's axes from scan(axes..., type), and returns that type.
tir::Scalar read_scan_attribute(const syntax::Attribute& scan, const syntax::LetTensor& let,
                                Define& definition, Scope& scope);

bool has_constant_lags(const Define& scan);

}  // namespace stridegen::te
