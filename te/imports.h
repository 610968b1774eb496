// Finds and parses the files that a source imports.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "te/syntax.h"

namespace stridegen::te {

// A span tells which file it is in: each file has its own range of offsets. The source is file 0.
inline constexpr int bits_of_offset_in_file = 23;
inline size_t file_of(Span span) { return span.offset >> bits_of_offset_in_file; }
inline size_t offset_in_file(Span span) { return span.offset % (1U << bits_of_offset_in_file); }

struct SourceFile {
  std::string path;
  std::string text;
  bool is_standard = false;  // it is inside the compiler
};

struct ImportOptions {
  std::string source_path;           // its folder is searched first for the source's own imports
  std::vector<std::string> folders;  // -I
  // Is told each imported file, with its number, before that is parsed.
  std::function<void(size_t, const SourceFile&)> on_import;
};

struct ParsedFile {
  std::string path;
  syntax::File syntax;
  std::vector<size_t> imports;  // the numbers of those files
  bool is_standard = false;
};

// The source, and then each file that it imports, directly or not. Throws CompileError.
std::vector<ParsedFile> parse_with_imports(std::string_view source, const ImportOptions& options);

inline bool is_in_standard_library(std::string_view path) { return path.starts_with("std/"); }
// The files of the standard library, with paths such as "std/math.te".
const std::vector<SourceFile>& standard_library();

}  // namespace stridegen::te
