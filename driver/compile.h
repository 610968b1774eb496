// The whole compiler as one function from text to files.
#pragma once

#include <functional>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "te/imports.h"
#include "te/module.h"
#include "tir/target.h"

namespace stridegen::driver {

// A shared library is not among these: it is the object, linked.
enum class Emit : uint8_t {
  obj,
  header,
  explain,
  loops,
  tir,
  llvm,
  assembly,
  json,
  opencl,
  glsl,
  spirv,
  spvasm,
};

struct Options {
  std::string stem = "kernels";  // of the files' names
  tir::Device device = tir::Device::cpu;
  std::set<Emit> emit = {Emit::obj, Emit::header};
  std::vector<std::pair<std::string, std::string>> defines;
  te::ImportOptions imports;
  std::function<void(const Diagnostic&)> on_warning;
  bool warnings_are_errors = false;
  std::string prefix;
  std::vector<std::string> cpus;  // none: the triple's default
  std::string triple;             // empty: the host's
  bool relax_offsets = false;
  bool relaxed_floats = false;  // shaders do not ask the device to keep NaN and infinities
  bool tvm_ffi = false;
  std::string tir_after;          // a pass, whose output Emit::tir shows instead of the last one's
  bool verify_each_pass = false;  // the last one is always verified
  bool explain_checks = false;    // an explanation lists the routine checks
  bool explain_variants = false;  // and every variant
  bool explain_candidates = false;  // and the best tilings that the cost model has priced
  // With a path, the object has a line table that refers to that file. A relative path starts from
  // the working directory.
  std::string debug_path;
  bool time_groups = false;    // for `bench`: see targets::HostOptions
  std::string only_kernel;     // unless it is empty, the other kernels get no code
  uint64_t tiling_seed = 0;    // for tests: see tir::Capabilities
  bool only_portable = false;  // for tests: every call on a device runs the portable shaders
  bool count_calls = false;    // for tests: see targets::HostOptions
};

struct File {
  std::string path;  // relative to the output folder
  std::string bytes;
};

// Options that make no sense, whatever the source says.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// What `tune` searches: for each group of stages, schedules as source text.
struct SearchSpace {
  struct Group {
    std::string stages;                  // their names, for people
    std::vector<std::string> schedules;  // the most promising first
  };
  std::string common_directives;  // that any of those needs
  std::vector<Group> groups;
};

// The line that holds this byte, counting from 1. A line ends in LF, CRLF or CR.
unsigned line_at(std::string_view source, size_t offset);

// These throw CompileError for an error in the source, and UsageError.

// The checked module, after the defines and --relax-offsets.
te::Module load_module(std::string_view source, const Options& options);
// With nothing to emit, this still finds every error that compiling would.
std::vector<File> compile(std::string_view source, const Options& options);
// For people: what each kernel stores, how its loops are tiled and why, and what it needs.
std::string explain(std::string_view source, const Options& options);

// What the options' triple and processors stand for on this machine, and LLVM's version: all that
// decides an object's bytes besides the sources, the other options and stridegen's own code.
std::string describe_machine(const Options& options);

// The inputs and outputs of Options::only_kernel that may be the same view, by their positions.
std::vector<std::pair<size_t, size_t>> in_place_pairs(std::string_view source,
                                                      const Options& options);
// For a call of Options::only_kernel that has these values of its symbols and integer scalars.
SearchSpace search_space(std::string_view source, const Options& options,
                         const std::vector<std::pair<std::string, int64_t>>& values);

}  // namespace stridegen::driver
