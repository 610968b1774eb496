#include "driver/cli/link.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <sstream>

#include "driver/cli/failure.h"

namespace stridegen::cli {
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

}  // namespace

std::filesystem::path link_shared(const std::string& object,
                                  const std::vector<std::string>& more_arguments,
                                  const TemporaryFolder& folder) {
  write_files(folder.path(), {{"kernels.o", object}});
  std::filesystem::path library = folder.path() / "kernels.so";
  std::vector<std::string> words = c_compiler();
  // With -Bsymbolic, two libraries that have a kernel of one name each keep their own.
  words.insert(words.end(), {"-shared", "-fPIC", "-Wl,-Bsymbolic", "-o", library.string(),
                             (folder.path() / "kernels.o").string()});
  words.insert(words.end(), more_arguments.begin(), more_arguments.end());
  words.emplace_back("-lm");
  run_linker(std::move(words));
  return library;
}

}  // namespace stridegen::cli
