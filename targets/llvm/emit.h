// The LLVM back end's interface. It compiles every kernel's entry point, and the bodies of CPU
// kernels, to an object. This header includes none of LLVM's.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "targets/llvm/platform.h"
#include "targets/shader/shader.h"

namespace stridegen::targets {

struct Machine {
  struct Processor {
    std::string level;     // as --cpu takes it, such as "x86-64-v3+avxvnni"
    std::string name;      // LLVM's, such as "x86-64-v3"
    std::string features;  // beyond those of the name, as LLVM spells them
  };
  std::string triple;
  const Platform* platform = nullptr;
  std::vector<Processor>
      processors;  // the least demanding first; one for each level of a CPU target
  tir::Target target;
};

// An empty triple is the host's, and no `cpus` are the triple's default.
// Throws std::invalid_argument.
Machine find_machine(tir::Device device, const std::string& triple,
                     const std::vector<std::string>& cpus);

// Every packed entry point since the first release has this text, which so marks a library as ours.
inline constexpr const char* wrong_count_message = "the number of arguments must be";

// Of the library that is loaded, such as "19.1.7".
std::string llvm_version();

// How often the functions or shaders of one schedule variant were called.
struct CallCount {
  const char* variant;  // as in tir::Function
  const int64_t* calls;
};

// The time that the calls so far have spent in one function, which computes a group of stages.
struct GroupTime {
  const char* stages;
  const char* variant;  // as in tir::Function
  int64_t line;         // of the last stage
  const int64_t* nanoseconds;
};

// The .te file that a program came from.
struct SourceFile {
  std::string path;
  std::string folder;  // that a relative path starts from
  std::function<unsigned(Span)> line_of;
};

struct HostOptions {
  std::string prefix;
  bool object = false;
  bool llvm = false;
  bool assembly = false;
  bool tvm_ffi = false;  // also export each kernel under that convention
  // For tests: exports `sg_call_counts`, an array with a CallCount for each variant in the object
  // and then one of null pointers. The counting is not atomic.
  bool count_calls = false;
  // For `bench`: exports `sg_group_times`, an array of GroupTime that ends likewise.
  bool time_groups = false;
  bool line_table = false;  // debug information
  SourceFile source;        // for those two
};

struct HostCode {
  std::string object;
  std::string llvm;
  std::string assembly;
};

HostCode emit_host_code(const tir::Program& program, const std::vector<Shaders>& shaders,
                        const Machine& machine, const HostOptions& options);

}  // namespace stridegen::targets
