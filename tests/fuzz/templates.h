// Turns a generated kernel into a template, of which it is one instance.
#pragma once

#include <string>

#include "tests/fuzz/draft.h"

namespace stridegen::fuzz {

struct Callable {
  std::string definition;
  std::string name;  // with a template's arguments
};

// The template's parameters stand for the program's usual type and for one small constant.
Callable as_template(const Kernel& kernel);

}  // namespace stridegen::fuzz
