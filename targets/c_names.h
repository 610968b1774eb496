// Reserved names. A kernel's name becomes a C symbol, so it must not clash with C, C++, the C
// library, DLPack or the runtime. A name in a shader is changed instead, to one that cannot clash.
#pragma once

#include <string>
#include <string_view>

namespace stridegen::targets {

bool is_identifier(std::string_view name);
// Who reserves or predefines the name in a program that includes a generated header; null if
// nobody.
const char* owner_of_c_name(const std::string& name);
// Whether glibc's libc or libm exports the name, on any supported architecture.
bool is_in_c_library(const std::string& name);
// Whether the C library has a header STEM.h.
bool is_system_header(const std::string& stem);

// The user's name in a form that neither OpenCL C nor GLSL reserves or predefines.
std::string shader_variable_name(const std::string& name);
std::string shader_identifier(const std::string& name);

}  // namespace stridegen::targets
