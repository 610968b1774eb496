// Windows 8 and later.
#include <process.h>
#include <windows.h>

#include <bit>

#include "runtime/os/os.h"

namespace stridegen::runtime::os {

static_assert(sizeof(SRWLOCK) == sizeof(void*));
void Mutex::lock() { AcquireSRWLockExclusive(reinterpret_cast<SRWLOCK*>(&state_)); }
void Mutex::unlock() { ReleaseSRWLockExclusive(reinterpret_cast<SRWLOCK*>(&state_)); }

ThreadId current_thread() { return GetCurrentThreadId(); }

bool Thread::start(void (*body)(void*), void* argument) {
  call_ = {body, argument};
  const auto run = [](void* given) {
    const Call& call = *static_cast<const Call*>(given);
    call.body(call.argument);
    return 0U;
  };
  handle_ = _beginthreadex(nullptr, 0, run, &call_, 0, nullptr);
  return handle_ != 0;
}

void Thread::join() const {
  auto* thread = reinterpret_cast<HANDLE>(handle_);
  WaitForSingleObject(thread, INFINITE);
  CloseHandle(thread);
}

// The mask is empty for a process that spans several groups of 64 processors.
int64_t available_cores() {
  DWORD_PTR own = 0;
  DWORD_PTR all = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &own, &all);
  return own != 0 ? std::popcount(own) : int64_t{GetActiveProcessorCount(ALL_PROCESSOR_GROUPS)};
}

void yield() { SwitchToThread(); }

void sleep_if_equal(std::atomic<uint32_t>& word, uint32_t value) {
  WaitOnAddress(&word, &value, sizeof value, INFINITE);
}

void wake_all(std::atomic<uint32_t>& word) { WakeByAddressAll(&word); }

void on_fork(void (* /*before*/)(), void (* /*in_parent*/)(), void (* /*in_child*/)()) {}

// Large pages need a privilege that programs seldom have.
void prefer_huge_pages(void* /*data*/, size_t /*bytes*/) {}

std::vector<const char*> loader_names(Api api) {
  return {api == Api::kOpenCl ? "OpenCL.dll" : "vulkan-1.dll"};
}

// Names belong to a DLL here. Loading one that the process has gives that same one.
void* function_in_process(const char* /*name*/) { return nullptr; }

// Looks beside the program and in the system's folder, but not in the working directory.
void* load_library(const char* name, std::string& error) {
  HMODULE library = LoadLibraryExA(name, nullptr, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
  if (library == nullptr) {
    const DWORD code = GetLastError();
    error = std::string(name) + ": Windows reported the error " + std::to_string(code);
  }
  return library;
}

void* function_in_library(void* library, const char* name) {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(library), name));
}

void keeping_new_libraries(const std::function<void()>& load) { load(); }

}  // namespace stridegen::runtime::os
