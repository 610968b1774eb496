// A depth-first search of the imports. A file is known by its canonical path, so it is parsed once
// by whatever names it is reached.
#include "te/imports.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>

#include "te/parse/parser.h"
#include "tir/limits.h"

namespace stridegen::te {
namespace {

namespace fs = std::filesystem;

static_assert(limits::file_bytes < 1 << bits_of_offset_in_file &&
              limits::files <= 1 << (32 - bits_of_offset_in_file));

SourceFile standard_file(const syntax::Name& path) {
  std::vector<std::string> known;
  for (const SourceFile& file : standard_library()) {
    if (file.path == path.text) return file;
    known.push_back(file.path);
  }
  fail(path.span, "{} is not in the standard library, which has {}", path.text,
       fmt::join(known, ", "));
}

SourceFile read_file(const std::string& path, Span span) {
  std::error_code unknown;
  if (fs::file_size(path, unknown) > limits::file_bytes && !unknown)
    fail(span, "{} is larger than the limit of {} MiB", path, limits::file_bytes >> 20);
  std::ifstream stream(path, std::ios::binary);
  if (!stream) fail(span, "cannot read {}: {}", path, std::generic_category().message(errno));
  return {path, {std::istreambuf_iterator<char>(stream), {}}};
}

class Importer {
 public:
  explicit Importer(const ImportOptions& options) : options_(options) {}

  std::vector<ParsedFile> run(std::string_view source) {
    std::error_code absent;
    numbers_.emplace(fs::canonical(options_.source_path, absent).string(), 0);
    add(options_.source_path, source, false);
    return std::move(files_);
  }

 private:
  void add(const std::string& path, std::string_view text, bool is_standard) {
    const size_t number = files_.size();
    syntax::File parsed = parse_file(text, static_cast<uint32_t>(number << bits_of_offset_in_file));
    files_.push_back({.path = path, .is_standard = is_standard});
    open_.push_back(number);
    for (const syntax::Item& item : parsed.items) {
      const auto* import = std::get_if<syntax::Import>(&item);
      if (import == nullptr) continue;
      const size_t imported = number_of(import->path, path);
      files_[number].imports.push_back(imported);
    }
    open_.pop_back();
    files_[number].syntax = std::move(parsed);
  }

  [[nodiscard]] std::string find(const syntax::Name& path, const std::string& importer) const {
    std::vector<std::string> folders = options_.folders;
    // By whichever name a file is reached, its imports are the same.
    const fs::path real = fs::is_symlink(importer) ? fs::canonical(importer) : fs::path(importer);
    folders.insert(folders.begin(), real.parent_path().string());
    for (std::string& folder : folders) {
      const fs::path candidate = fs::path(folder) / path.text;
      std::error_code absent;
      if (fs::is_regular_file(candidate, absent)) return candidate.string();
      if (folder.empty()) folder = ".";
    }
    fail(path.span, "there is no file {} in {}; {}", path.text, fmt::join(folders, " or "),
         path.text.find('\\') != std::string::npos ? "write / between folders"
         : !path.text.ends_with(".te")             ? "write the whole name, with its .te"
                                                   : "-I adds a folder to search");
  }

  size_t number_of(const syntax::Name& written, const std::string& importer) {
    const bool standard = is_in_standard_library(written.text);
    const std::string path = standard ? written.text : find(written, importer);
    const auto [entry, is_new] =
        numbers_.emplace(standard ? path : fs::canonical(path).string(), files_.size());
    const size_t number = entry->second;
    if (const auto first = std::ranges::find(open_, number); first != open_.end()) {
      std::string cycle;
      for (auto each = first; each != open_.end(); ++each)
        cycle += files_[*each].path + " imports ";
      fail(written.span, "these imports form a cycle: {}{}; move what they share to a new file",
           cycle, files_[number].path);
    }
    if (!is_new) return number;
    if (number == limits::files)
      fail(written.span, "a source and its imports may be at most {} files", limits::files);
    const SourceFile file = standard ? standard_file(written) : read_file(path, written.span);
    if (options_.on_import) options_.on_import(number, file);
    add(file.path, file.text, standard);
    return number;
  }

  const ImportOptions& options_;
  std::vector<ParsedFile> files_;
  std::map<std::string, size_t> numbers_;
  std::vector<size_t> open_;  // the chain of imports that leads to the current file
};

}  // namespace

std::vector<ParsedFile> parse_with_imports(std::string_view source, const ImportOptions& options) {
  return Importer(options).run(source);
}

}  // namespace stridegen::te
