// Compares a command's output paths with its inputs, with each other, and with what is on disk.
#include "driver/cli/outputs.h"

#include <map>

#include "driver/cli/link.h"
#include "driver/failure.h"

namespace stridegen::driver::cli {
namespace {

namespace fs = std::filesystem;

// Where the path will lead once its folders are made: `new/../a.h` leads nowhere before that.
fs::path destination_of(const fs::path& path) {
  std::error_code error;
  fs::path resolved;
  for (const fs::path& part : fs::absolute(path)) {
    resolved = fs::weakly_canonical(resolved / part, error);
    if (error) return path;  // writing will fail too, and say why
  }
  return resolved;
}

bool is_same_file(const fs::path& a, const fs::path& b) {
  std::error_code absent;
  return fs::equivalent(a, b, absent);
}

bool has_content(const fs::path& path) {
  std::error_code absent;
  return fs::is_regular_file(path, absent) && fs::file_size(path, absent) > 0;
}

}  // namespace

std::vector<InputFile> input_files(const Invocation& invocation) {
  std::vector<InputFile> inputs = {{invocation.source_path, "the source"}};
  for (const fs::path& path : linked_files(invocation.link_arguments))
    inputs.push_back({path, "the --link file"});
  return inputs;
}

void check_outputs(const std::vector<Output>& outputs, const std::vector<InputFile>& inputs) {
  std::map<fs::path, std::string> names;
  for (const Output& output : outputs) {
    const std::string name = output.path.string();
    const fs::path destination = destination_of(output.path);
    if (const auto [first, is_new] = names.emplace(destination, name); !is_new) {
      wrong_usage("two outputs would go to {}{}", first->second,
                  first->second == name ? "" : ", which is also " + name);
    }
    if (is_same_file(destination, output.may_replace)) continue;
    for (const InputFile& input : inputs) {
      if (!is_same_file(destination, input.path)) continue;
      wrong_usage("the output {} would replace {} {}; rename that file, or write somewhere else",
                  name, input.role, input.path.string());
    }
    if (has_content(destination) && !is_of_kind(destination, output.kind)) {
      give_up("will not replace {}, which is not {}; move or delete it, or write somewhere else",
              name, description_of(output.kind));
    }
  }
}

}  // namespace stridegen::driver::cli
