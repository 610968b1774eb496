#include "tests/support/library.h"

#include <dlfcn.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <stdexcept>

#include "targets/llvm/emit.h"

namespace stridegen::test {
namespace {

namespace fs = std::filesystem;

class TemporaryFolder {
 public:
  TemporaryFolder() {
    std::string pattern = fs::temp_directory_path() / "stridegen-test-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot make " + pattern);
    path_ = pattern;
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  [[nodiscard]] std::string path(const std::string& name) const { return path_ / name; }

  void write(const std::string& name, const std::string& bytes) const {
    fs::create_directories((path_ / name).parent_path());
    std::ofstream(path(name), std::ios::binary) << bytes;
  }

 private:
  fs::path path_;
};

void run(std::vector<std::string> command) {
  std::vector<char*> words;
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  pid_t child = 0;
  int status = 0;
  if (posix_spawnp(&child, words[0], nullptr, nullptr, words.data(), environ) != 0 ||
      waitpid(child, &status, 0) != child || status != 0) {
    throw std::runtime_error(command[0] + " failed");
  }
}

// The script for another platform's tools, in tests/platforms, with its first arguments.
std::vector<std::string> tool(const std::string& script, const std::string& triple) {
  return {STRIDEGEN_PLATFORM_TOOLS "/" + script, triple};
}

std::vector<std::string> linker_for(const std::string& triple) {
  const targets::Platform& platform = targets::find_platform(triple);
  // Without the default libraries, so that a call into libgcc fails the link.
  if (platform.format == targets::ObjectFormat::elf) {
    return {triple.empty() ? "cc" : triple + "-gcc", "-shared", "-fPIC", "-nodefaultlibs",
            "-Wl,-Bsymbolic,--no-undefined"};
  }
  std::vector<std::string> command = tool("cc.sh", triple);
  if (!platform.is_wasm()) {
    command.emplace_back("-shared");
  } else {
    command.insert(command.end(), {STRIDEGEN_EMULATED_PROGRAMS "/emulated_wasm.o",
                                   "-Wl,--export-dynamic,--fatal-warnings,-z,stack-size=1048576"});
  }
  return command;
}

// The command that runs emulated.c on the library. With the host's own triple, that is under Bochs.
std::vector<std::string> emulator_for(const std::string& triple, const std::string& library) {
  if (triple.empty()) return {STRIDEGEN_PLATFORM_TOOLS "/../bochs/connect.sh", library};
  const targets::Platform& platform = targets::find_platform(triple);
  std::vector<std::string> command = tool("run.sh", triple);
  if (platform.is_aarch64()) command.emplace_back(STRIDEGEN_EMULATED_PROGRAMS "/emulated_aarch64");
  if (platform.is_x86()) command.emplace_back(STRIDEGEN_EMULATED_PROGRAMS "/emulated_windows.exe");
  command.push_back(library);
  return command;
}

// The socket of tests/bochs/with_bochs.py, or null.
const char* x86_emulator() { return std::getenv("STRIDEGEN_X86_EMULATOR"); }

bool processor_has(const std::string& level) {
#if defined(__x86_64__)
  if (level.ends_with("+avxvnni") && !__builtin_cpu_supports("avxvnni")) return false;
  if (level.ends_with("+avx512vnni") && !__builtin_cpu_supports("avx512vnni")) return false;
  if (level.starts_with("x86-64-v3"))
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  if (level.starts_with("x86-64-v4"))
    return __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw");
  return true;
#else
  return !level.starts_with("x86-64");
#endif
}

}  // namespace

driver::Options options_for(const std::string& target) {
  driver::Options options;
  options.verify_each_pass = true;
  const std::map<std::string, std::string> triples = {{"aarch64", "aarch64-linux-gnu"},
                                                      {"mingw", "x86_64-w64-mingw32"},
                                                      {"msvc", "x86_64-pc-windows-msvc"},
                                                      {"wasm", "wasm32-wasi"}};
  const size_t colon = target.find(':');
  if (target == "opencl") {
    options.device = tir::Device::opencl;
  } else if (target == "vulkan") {
    options.device = tir::Device::vulkan;
  } else if (const auto found = triples.find(target.substr(0, colon)); found != triples.end()) {
    options.triple = found->second;
    if (colon != std::string::npos) options.cpus = {target.substr(colon + 1)};
  } else if (target != "cpu") {
    if (target.starts_with("generic")) options.triple = "aarch64-linux-gnu";
    options.cpus = {target};
  }
  return options;
}

bool host_can_run(const std::string& target) {
  if (const size_t colon = target.find(':'); colon != std::string::npos)
    return processor_has(target.substr(colon + 1));  // Wine runs on the real processor
  return processor_has(target) || is_emulated(options_for(target));
}

bool is_emulated(const driver::Options& options) {
  if (!options.triple.empty()) return true;
  return x86_emulator() != nullptr && !std::ranges::all_of(options.cpus, processor_has);
}

sg_context* context_for(tir::Device device) {
  // Never destroyed, as a driver may be unloaded first at exit.
  static auto& contexts = *new std::map<tir::Device, sg::Context>;
  const auto [entry, is_new] = contexts.try_emplace(device, to_string(device));
  // An odd number, so that work does not divide evenly.
  if (is_new && device == tir::Device::cpu) entry->second.set_threads(3);
  return entry->second.get();
}

Library::Library(const std::string& source, driver::Options options, const std::string& c_source)
    : options_(std::move(options)), module_(driver::load_module(source, options_)) {
  const TemporaryFolder folder;
  for (const driver::File& file : driver::compile(source, options_))
    folder.write(file.path, file.bytes);
  const targets::Platform& platform = targets::find_platform(options_.triple);
  const std::string shared = folder.path(std::string("kernels") + platform.library_suffix);
  std::vector<std::string> command = linker_for(options_.triple);
  command.insert(command.end(),
                 {"-o", shared, folder.path(options_.stem + platform.object_suffix)});
  if (!c_source.empty()) {
    folder.write("externs.c", c_source);
    command.insert(command.end(), {"-I", folder.path("."), folder.path("externs.c")});
  }
  if (platform.format == targets::ObjectFormat::elf) command.insert(command.end(), {"-lm", "-lc"});
  run(command);
  if (is_emulated(options_)) {
    emulator_ = std::make_shared<Emulator>(emulator_for(options_.triple, shared), options_.prefix);
    return;
  }
  void* handle = dlopen(shared.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) throw std::runtime_error(dlerror());
  handle_.reset(handle, dlclose);
}

void* Library::symbol(const std::string& name) const {
  void* address = dlsym(handle_.get(), name.c_str());
  if (address == nullptr) throw std::runtime_error("the library lacks " + name);
  return address;
}

std::map<std::string, int64_t> Library::call_counts() const {
  std::map<std::string, int64_t> counts;
  if (!options_.count_calls || emulator_) return counts;
  for (const auto* entry = static_cast<const targets::CallCount*>(symbol("sg_call_counts"));
       entry->variant != nullptr; ++entry) {
    counts[entry->variant] = *entry->calls;
  }
  return counts;
}

std::vector<LoadedKernel> Library::kernels() const {
  std::vector<LoadedKernel> found;
  for (const auto& kernel : module_.kernels) {
    if (kernel->linkage != te::Linkage::defined) continue;
    if (emulator_) {
      found.push_back({.definition = kernel, .emulator = emulator_});
      continue;
    }
    const auto signature = reinterpret_cast<const sg_signature* (*)()>(
        symbol(options_.prefix + kernel->name + "_signature"));
    found.push_back({kernel, signature(), options_.device});
  }
  return found;
}

LoadedKernel Library::operator[](const std::string& name) const {
  for (const LoadedKernel& kernel : kernels()) {
    if (kernel.definition->name == name) return kernel;
  }
  throw std::runtime_error("the source has no kernel " + name);
}

}  // namespace stridegen::test
