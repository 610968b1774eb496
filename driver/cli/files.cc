// Atomic output: each file is written under a temporary name, and all are renamed once all are
// complete, with termination signals blocked and the folder locked.
#include "driver/cli/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <random>
#include <string_view>
#include <utility>

#include "driver/failure.h"

namespace stridegen::driver::cli {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void cannot(const char* action, const fs::path& path, int error = errno) {
  give_up("cannot {} {}: {}", action, path.string(), std::strerror(error));
}

class Descriptor {
 public:
  Descriptor(const fs::path& path, int flags)
      : number_(open(path.c_str(), flags | O_CLOEXEC, 0666)) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (is_open()) close();
  }

  [[nodiscard]] bool is_open() const { return number_ >= 0; }
  [[nodiscard]] int number() const { return number_; }
  // Some file systems report a full disk only here.
  bool close() { return ::close(std::exchange(number_, -1)) == 0; }

 private:
  int number_;
};

// Blocks the termination signals while it lives, so that no half-written set of files is left.
class DeferredSignals {
 public:
  DeferredSignals() {
    sigset_t deferred;
    sigemptyset(&deferred);
    for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM}) sigaddset(&deferred, number);
    pthread_sigmask(SIG_BLOCK, &deferred, &before_);
  }
  DeferredSignals(const DeferredSignals&) = delete;
  DeferredSignals& operator=(const DeferredSignals&) = delete;
  ~DeferredSignals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

void make_folder(const fs::path& folder) {
  std::error_code error;
  if (!folder.empty()) fs::create_directories(folder, error);
  if (error) cannot("make the folder", folder, error.value());
}

// Complete files that wait, beside their destinations, to be renamed.
class Drafts {
 public:
  Drafts() = default;
  Drafts(const Drafts&) = delete;
  Drafts& operator=(const Drafts&) = delete;
  ~Drafts() {
    for (const auto& [draft, destination] : waiting_) unlink(draft.c_str());
  }

  void add(const fs::path& destination, std::string_view bytes) {
    std::error_code ignored;
    const fs::file_status status = fs::status(destination, ignored);
    if (fs::exists(status) && !fs::is_regular_file(status)) {
      give_up("cannot write {}: it exists and is not a regular file", destination.string());
    }
    make_folder(destination.parent_path());
    // Write through a symbolic link, instead of replacing it.
    const fs::path real = fs::exists(status) ? fs::canonical(destination) : destination;
    const fs::path draft =
        real.parent_path() / fmt::format(".stridegen-{:08x}{:08x}", random_(), random_());
    Descriptor file(draft, O_WRONLY | O_CREAT | O_EXCL);
    if (!file.is_open()) cannot("write", destination);
    waiting_.emplace_back(draft, real);
    while (!bytes.empty()) {
      const ssize_t written = write(file.number(), bytes.data(), bytes.size());
      if (written < 0) cannot("write", destination);
      bytes.remove_prefix(written);
    }
    if (!file.close()) cannot("write", destination);
  }

  void publish() {
    for (; !waiting_.empty(); waiting_.pop_back()) {
      const auto& [draft, destination] = waiting_.back();
      if (rename(draft.c_str(), destination.c_str()) != 0) cannot("write", destination);
    }
  }

 private:
  std::random_device random_;
  std::vector<std::pair<fs::path, fs::path>> waiting_;
};

}  // namespace

std::string read_file(const fs::path& path, size_t max_bytes) {
  const Descriptor file(path, O_RDONLY);
  if (!file.is_open()) cannot("read", path);
  std::string bytes;
  char block[1 << 16];
  while (bytes.size() < max_bytes) {
    const ssize_t count =
        read(file.number(), block, std::min(sizeof block, max_bytes - bytes.size()));
    if (count < 0) cannot("read", path);
    if (count == 0) break;
    bytes.append(block, count);
  }
  return bytes;
}

fs::path path_in(const fs::path& folder, const std::string& file) {
  return folder == "." ? fs::path(file) : folder / file;
}

void write_files(const fs::path& folder, const std::vector<File>& files) {
  make_folder(folder);
  // Where the file system has no locks, each file is still replaced in one step.
  const Descriptor lock(folder, O_RDONLY | O_DIRECTORY);
  if (lock.is_open()) flock(lock.number(), LOCK_EX);

  const DeferredSignals deferred;
  Drafts drafts;
  for (const File& file : files) drafts.add(path_in(folder, file.path), file.bytes);
  drafts.publish();
}

TemporaryFolder::TemporaryFolder() {
  const char* chosen = std::getenv("TMPDIR");
  const fs::path parent = fs::absolute(chosen != nullptr && *chosen != '\0' ? chosen : "/tmp");
  std::string name = (parent / "stridegen-XXXXXX").string();
  if (mkdtemp(name.data()) == nullptr) cannot("make a temporary folder in", parent);
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace stridegen::driver::cli
