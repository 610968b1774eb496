// Advice for names that people bring from NumPy, C, Halide and TVM, and that this language lacks
// or spells differently. Each function returns the end of an error message, such as
// "; write `select`", or "" if it does not know the name.
//
// These take precedence over a spelling suggestion, which would offer `log1p` for `log10`.
#pragma once

#include <string>
#include <string_view>

namespace stridegen::te {

std::string advice_for_function(std::string_view name);
std::string advice_for_reducer(std::string_view name);
std::string advice_for_type(std::string_view name);
std::string advice_for_value(std::string_view name);
std::string advice_for_primitive(std::string_view name);

}  // namespace stridegen::te
