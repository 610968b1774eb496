// All that the runtime asks of the operating system: threads, memory and shared libraries.
// Linux and Android have it in posix.cc and linux.cc, macOS and iOS in posix.cc and apple.cc, and
// the other systems in a file each.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <string>
#include <vector>

#if !defined(__linux__) && !defined(__APPLE__) && !defined(_WIN32) && !defined(__wasi__)
#error "stridegen's runtime supports Linux, Android, macOS, iOS, Windows and WASI"
#endif

namespace stridegen::runtime::os {

// ---- Threads ----

// The C++ libraries of WASI, and of MinGW before GCC 13, have neither std::mutex nor std::thread.
#if defined(_WIN32) || defined(__wasi__)
class Mutex {
 public:
  void lock();
  void unlock();

 private:
  void* state_ = nullptr;
};
#else
using Mutex = std::mutex;
#endif
using Lock = std::lock_guard<Mutex>;

// Unique among the threads that are running.
using ThreadId = uintptr_t;
ThreadId current_thread();

// A thread that leaves the process's signals to the others. It must not move while it runs.
class Thread {
 public:
  // False if the system gives no thread.
  bool start(void (*body)(void*), void* argument);
  void join() const;

 private:
  struct Call {
    void (*body)(void*);
    void* argument;
  };
  [[maybe_unused]] Call call_{};
  [[maybe_unused]] uintptr_t handle_ = 0;
};

// How many cores this process may use.
int64_t available_cores();
void yield();

// A futex: sleeps if `word` holds `value`, until `wake_all`. It may also return for no reason.
void sleep_if_equal(std::atomic<uint32_t>& word, uint32_t value);
void wake_all(std::atomic<uint32_t>& word);

// As pthread_atfork, on the systems that can fork.
void on_fork(void (*before)(), void (*in_parent)(), void (*in_child)());

// ---- Memory ----

void prefer_huge_pages(void* data, size_t bytes);

// ---- Shared libraries ----

enum class Api : uint8_t { kOpenCl, kVulkan };
// What this system calls the API's loader, in the order in which to try them.
std::vector<const char*> loader_names(Api api);

// Null if nothing in the process exports a function of that name.
void* function_in_process(const char* name);
// Loads it for good. On failure returns null, and sets `error`.
void* load_library(const char* name, std::string& error);
void* function_in_library(void* library, const char* name);
// Runs `load`. Where unloading a driver is known to do harm, the libraries that it loads then stay.
void keeping_new_libraries(const std::function<void()>& load);

}  // namespace stridegen::runtime::os
