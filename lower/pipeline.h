#pragma once

#include <string>
#include <vector>

#include "te/module.h"
#include "tir/program.h"

namespace stridegen::lower {

struct Options {
  bool verify_each_pass = false;  // the last one is always verified
  std::string show_after;         // a pass
  bool explain = false;
};

struct Result {
  tir::Program program;
  std::string shown;        // the IR after Options::show_after
  std::string explanation;  // with Options::explain
};

// Throws CompileError.
Result lower(const te::Module& module, const tir::Target& target, const Options& options);

// What Options::show_after may name, in the order in which they run.
std::vector<std::string> pass_names(tir::Device device);

}  // namespace stridegen::lower
