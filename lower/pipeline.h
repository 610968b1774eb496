// Lowering: from a checked module to the flat loops that a back end prints.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "te/module.h"
#include "tir/program.h"

namespace stridegen::lower {

// The lists that an explanation otherwise only counts.
struct ExplainOptions {
  bool checks = false;
  bool variants = false;
  bool candidates = false;
};

// The call that `tune` optimises one kernel for: the values of its symbols and integer scalars.
using NamedValues = std::vector<std::pair<std::string, int64_t>>;

// Schedules to try for one group of stages, as source text, with the most promising first.
struct Alternatives {
  std::string stages;  // their names, for people
  std::vector<std::string> schedules;
};

struct Options {
  std::string only_kernel;        // unless it is empty, the other kernels are not lowered
  bool verify_each_pass = false;  // the last pass's types and scopes are always verified
  std::string show_after;         // a pass's name
  bool list_loops = false;
  std::optional<ExplainOptions> explain;
  std::optional<NamedValues> tuned_call;
};

struct Result {
  tir::Program program;
  std::string shown;        // the IR after Options::show_after
  std::string loops;        // with Options::list_loops: the scheduled loops, without entry points
  std::string explanation;  // with Options::explain
  // With Options::tuned_call: the directives that every schedule needs, and those to choose among.
  std::string common_directives;
  std::vector<Alternatives> alternatives;
};

// Throws CompileError.
Result lower(const te::Module& module, const tir::Target& target, const Options& options);

// What Options::show_after may name, in the order in which they run.
std::vector<std::string> pass_names(tir::Device device);

}  // namespace stridegen::lower
