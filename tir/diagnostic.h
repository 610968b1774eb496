// Errors in the user's input, which have a source location, and internal errors, which are bugs.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace stridegen {

// A byte range of the source text. Its length is 0 for what has no location, such as a -D value.
struct Span {
  uint32_t offset = 0;
  uint32_t length = 0;
};

struct Diagnostic {
  struct Note {
    Span span;
    std::string message;
  };
  Span span;
  std::string message;
  std::vector<Note> notes;
};

// One or more errors in the input.
class CompileError : public std::runtime_error {
 public:
  explicit CompileError(std::vector<Diagnostic> found)
      : std::runtime_error(found.front().message), diagnostics(std::move(found)) {}

  std::vector<Diagnostic> diagnostics;
};

// A broken invariant: a bug in the compiler, whatever the input.
class InternalError : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

template <class... Args>
[[noreturn]] void fail(Span span, fmt::format_string<Args...> format, Args&&... args) {
  throw CompileError({{span, fmt::format(format, std::forward<Args>(args)...), {}}});
}

inline void expect(bool invariant, const char* what) {
  if (!invariant) throw InternalError(what);
}

// Gathers the errors of independent pieces of work, so that one run reports several.
class ErrorList {
 public:
  // Returns whether `work` succeeded. Throws once the list is full.
  template <class Work>
  bool attempt(Work&& work) {
    try {
      std::forward<Work>(work)();
      return true;
    } catch (const CompileError& error) {
      add(error);
      return false;
    }
  }
  void throw_if_any() const;

 private:
  void add(const CompileError& error);

  std::vector<Diagnostic> found_;
};

// "; did you mean X?" for the candidate nearest to a misspelt name, or "".
std::string suggest(std::string_view name, const std::vector<std::string>& candidates);

}  // namespace stridegen
