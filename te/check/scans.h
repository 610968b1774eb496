// Checks the `scan` attribute, and brings a scan into the form that te/module.h describes.
#pragma once

#include "te/check/scope.h"

namespace stridegen::te {

// scan(axes..., element)
struct ScanForm {
  std::vector<size_t> axes;
  std::vector<size_t> downward;  // those of them that have a minus sign
  tir::Scalar element = tir::Scalar::f32;
};
ScanForm scan_form(const syntax::Attribute& scan, const syntax::LetTensor& let, Scope& scope);

// The scan itself. If it runs downward, that is stored in reverse, and a second definition gives
// the declared tensor; lowering inlines it.
std::vector<Define> scan_definitions(Define written, const ScanForm& form);

}  // namespace stridegen::te
