#pragma once

#include <string>
#include <utility>
#include <vector>

#include "tir/program.h"

namespace stridegen::targets {

// Valid C99 and C++11, with each parameter's contract in a comment.
std::string c_header(const tir::Program& program, const std::string& prefix);

// The headers that it includes: each one's path and text.
std::vector<std::pair<std::string, std::string>> included_headers();

}  // namespace stridegen::targets
