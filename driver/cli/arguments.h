// The command line as data.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "driver/compile.h"

namespace stridegen::driver::cli {

enum class Command : uint8_t { compile, check, list_defines, explain, run, bench, tune, devices };

using Assignments = std::vector<std::pair<std::string, std::string>>;

// What `run`, `bench` and `tune` call, on what, and where. `explain --svg` uses the first two.
struct CallOptions {
  std::string kernel;  // empty: the file's only one
  Assignments values;  // symbols, scalars and .npy files, by name
  Assignments outputs;
  std::string device;
  int threads = 0;  // 0: the usable cores
  uint64_t seed = 0;
  bool verify = false;
  double seconds = 1;
};

struct Invocation {
  Command command = Command::compile;
  std::string source_path;
  Options options;
  std::string output_folder = ".";
  bool emit_shared = false;
  std::vector<std::string> link_arguments;
  std::string depfile_path;
  std::string svg_path;
  CallOptions call;
};

// Nothing once --help or --version has been answered. Throws UsageError.
std::optional<Invocation> parse_arguments(int count, const char* const* words);

}  // namespace stridegen::driver::cli
