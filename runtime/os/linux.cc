// Linux, with glibc, musl or Android's C library.
#include <dlfcn.h>
#include <link.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <fstream>
#include <new>
#include <set>
#include <span>

#include "runtime/os/os.h"

namespace stridegen::runtime::os {
namespace {

// The quota in whole cores, from cgroup v2 or v1; 0 for none.
int64_t cpu_quota() {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period)) {
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_quota_us") >> quota;
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? (quota + period - 1) / period : 0;
}

// Whether the address lies in an executable segment of a loaded file.
bool is_code(void* address) {
  const auto holds = [](dl_phdr_info* file, size_t /*size*/, void* wanted) noexcept {
    const uintptr_t offset = reinterpret_cast<uintptr_t>(wanted) - file->dlpi_addr;
    const auto is_in = [&](const auto& segment) {
      return segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0 &&
             offset - segment.p_vaddr < segment.p_memsz;
    };
    return std::ranges::any_of(std::span(file->dlpi_phdr, file->dlpi_phnum), is_in) ? 1 : 0;
  };
  return dl_iterate_phdr(holds, address) != 0;
}

std::set<std::string> loaded_libraries() {
  std::set<std::string> paths;
  // No exception may pass through dl_iterate_phdr, which is C and holds the loader's lock.
  const auto add = [](dl_phdr_info* library, size_t /*size*/, void* found) noexcept {
    try {
      if (library->dlpi_name != nullptr)
        static_cast<std::set<std::string>*>(found)->insert(library->dlpi_name);
      return 0;
    } catch (const std::bad_alloc&) {
      return 1;
    }
  };
  if (dl_iterate_phdr(add, &paths) != 0) throw std::bad_alloc();
  return paths;
}

}  // namespace

// Those of the affinity mask, or fewer under a container's CPU quota.
int64_t available_cores() {
  cpu_set_t mask;
  const int64_t cores = sched_getaffinity(0, sizeof mask, &mask) == 0
                            ? CPU_COUNT(&mask)
                            : sysconf(_SC_NPROCESSORS_ONLN);
  const int64_t quota = cpu_quota();
  return quota > 0 ? std::min(cores, quota) : cores;
}

void sleep_if_equal(std::atomic<uint32_t>& word, uint32_t value) {
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, value, nullptr, nullptr, 0);
}

void wake_all(std::atomic<uint32_t>& word) {
  syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, INT_MAX, nullptr, nullptr, 0);
}

void prefer_huge_pages(void* data, size_t bytes) { madvise(data, bytes, MADV_HUGEPAGE); }

std::vector<const char*> loader_names(Api api) {
#ifdef __ANDROID__
  return {api == Api::kOpenCl ? "libOpenCL.so" : "libvulkan.so"};
#else
  return {api == Api::kOpenCl ? "libOpenCL.so.1" : "libvulkan.so.1"};
#endif
}

// Meta-loaders such as volk give their pointer variables the names of the functions.
void* function_in_process(const char* name) {
  void* found = dlsym(RTLD_DEFAULT, name);
  return found != nullptr && is_code(found) ? found : nullptr;
}

void keeping_new_libraries(const std::function<void()>& load) {
  const std::set<std::string> before = loaded_libraries();
  load();
  for (const std::string& path : loaded_libraries()) {
    if (!before.contains(path)) dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  }
}

}  // namespace stridegen::runtime::os
