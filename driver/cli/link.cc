// Spawns the C compiler as a linker, and works out which files its arguments name.
#include "driver/cli/link.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iomanip>
#include <sstream>

#include "driver/failure.h"
#include "targets/llvm/platform.h"

namespace stridegen::driver::cli {
namespace {

// $CC may be one path with spaces in it, or several words: "ccache gcc".
std::vector<std::string> c_compiler() {
  const char* chosen = std::getenv("CC");
  const std::string text = chosen != nullptr ? chosen : "";
  if (access(text.c_str(), X_OK) == 0) return {text};
  std::vector<std::string> words;
  std::istringstream stream(text);
  for (std::string word; stream >> word;) words.push_back(word);
  if (words.empty()) words.emplace_back("cc");
  return words;
}

void run_linker(std::vector<std::string> words) {
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  pid_t child = 0;
  if (const int error =
          posix_spawnp(&child, pointers[0], nullptr, nullptr, pointers.data(), environ)) {
    give_up("cannot run {} to link a shared library: {}; set CC to a C compiler", words[0],
            std::strerror(error));
  }
  int status = 0;
  if (waitpid(child, &status, 0) < 0) {
    give_up("cannot wait for {}: {}", words[0], std::strerror(errno));
  }
  if (WIFSIGNALED(status)) {
    give_up("{} ended while linking: {}", words[0], strsignal(WTERMSIG(status)));
  }
  if (WEXITSTATUS(status) != 0) {
    give_up("{} could not link the shared library (exit status {}); CC names the compiler",
            words[0], WEXITSTATUS(status));
  }
}

// Adds the words that the linker gets for one of the compiler's.
void add_linker_words(const std::string& word, int depth, std::vector<std::string>& words) {
  constexpr int max_depth = 8;  // an @FILE may name another
  if (word.starts_with("-Wl,")) {
    std::istringstream parts(word.substr(4));
    for (std::string part; std::getline(parts, part, ',');) add_linker_words(part, depth, words);
  } else if (word.starts_with('@') && depth < max_depth) {
    words.push_back(word.substr(1));
    std::ifstream file(words.back());
    for (std::string part; file >> std::quoted(part);) add_linker_words(part, depth + 1, words);
  } else if (word != "-Xlinker") {
    words.push_back(word);
  }
}

}  // namespace

std::filesystem::path link_shared(const std::string& object, const Options& options,
                                  const std::vector<std::string>& more_arguments,
                                  const TemporaryFolder& folder) {
  const targets::Platform& platform = targets::find_platform(options.triple);
  if (std::getenv("CC") == nullptr && &platform != &targets::find_platform(""))
    give_up("to link a shared library, set CC to a C compiler for {}", options.triple);
  const std::string object_name = std::string("kernels") + platform.object_suffix;
  const std::string name = options.stem + platform.library_suffix;
  write_files(folder.path(), {{object_name, object}});
  std::filesystem::path library = folder.path() / name;
  std::vector<std::string> words = c_compiler();
  words.insert(words.end(), {"-o", library.string(), (folder.path() / object_name).string()});
  words.insert(words.end(), more_arguments.begin(), more_arguments.end());
  for (const std::string& flag : platform.link_flags)
    words.push_back(fmt::format(fmt::runtime(flag), name));
  run_linker(std::move(words));
  return library;
}

std::vector<std::filesystem::path> linked_files(const std::vector<std::string>& arguments) {
  std::vector<std::string> words;
  for (const std::string& argument : arguments) add_linker_words(argument, 0, words);
  std::vector<std::filesystem::path> files;
  std::vector<std::filesystem::path> folders;
  std::vector<std::string> libraries;
  for (size_t at = 0; at < words.size(); ++at) {
    const std::string& word = words[at];
    const auto value = [&] {
      return word.size() == 2 && at + 1 < words.size() ? words[++at] : word.substr(2);
    };
    if (word == "-soname" || word == "--soname" || word == "-h") {
      ++at;  // the name of the library that is being made
    } else if (word.starts_with("-L")) {
      folders.emplace_back(value());
    } else if (word.starts_with("-l")) {
      const std::string name = value();
      libraries.push_back(name.starts_with(':') ? name.substr(1) : "lib" + name + ".so");
    } else if (!word.starts_with('-')) {
      files.emplace_back(word);
    }
  }
  for (const std::filesystem::path& folder : folders) {
    for (const std::string& library : libraries) files.push_back(folder / library);
  }
  return files;
}

}  // namespace stridegen::driver::cli
