// Keeps a command from writing over a file that the user cannot get back.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "driver/cli/arguments.h"
#include "driver/cli/file_kinds.h"

namespace stridegen::driver::cli {

struct Output {
  std::filesystem::path path;
  FileKind kind;
  std::filesystem::path may_replace;  // the input that this is a new version of, if any
};

struct InputFile {
  std::filesystem::path path;
  std::string role;  // for a message: "the source"
};

// The source, and the files that --link names.
std::vector<InputFile> input_files(const Invocation& invocation);

// Throws UsageError if an output is one of the inputs or another output, by any name. Throws
// Failure if it would replace a file that has content, and is not of the output's kind.
void check_outputs(const std::vector<Output>& outputs, const std::vector<InputFile>& inputs);

}  // namespace stridegen::driver::cli
