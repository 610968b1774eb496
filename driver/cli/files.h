// Reading inputs, and writing outputs so that a failure leaves the earlier ones whole.
#pragma once

#include <cstddef>
#include <filesystem>
#include <limits>
#include <string>
#include <vector>

#include "driver/compile.h"

namespace stridegen::driver::cli {

// Stops after `max_bytes`. All of these throw Failure.
std::string read_file(const std::filesystem::path& path,
                      size_t max_bytes = std::numeric_limits<size_t>::max());

// The path of a file in `folder`, as a message shows it.
std::filesystem::path path_in(const std::filesystem::path& folder, const std::string& file);

// Writes every file under a temporary name, and only then renames them all. Makes folders as
// needed. Runs that share `folder` are serialised by a lock, so that their files do not mix.
void write_files(const std::filesystem::path& folder, const std::vector<File>& files);

class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace stridegen::driver::cli
