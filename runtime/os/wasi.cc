// WebAssembly under WASI. The runtime starts no threads here, but the program may have some. There
// are no shared libraries, so the runtime is built without devices and asks for none.
#include "runtime/os/os.h"

namespace stridegen::runtime::os {

// A spin lock, since a browser's main thread may not sleep. Locks are held only briefly.
void Mutex::lock() {
  while (__atomic_exchange_n(&state_, this, __ATOMIC_ACQUIRE) != nullptr) {
  }
}

void Mutex::unlock() { __atomic_store_n(&state_, nullptr, __ATOMIC_RELEASE); }

ThreadId current_thread() {
  static thread_local char own;
  return reinterpret_cast<ThreadId>(&own);
}

bool Thread::start(void (* /*body*/)(void*), void* /*argument*/) { return false; }
void Thread::join() const {}

int64_t available_cores() { return 1; }
void yield() {}
void sleep_if_equal(std::atomic<uint32_t>& /*word*/, uint32_t /*value*/) {}
void wake_all(std::atomic<uint32_t>& /*word*/) {}
void on_fork(void (* /*before*/)(), void (* /*in_parent*/)(), void (* /*in_child*/)()) {}

void prefer_huge_pages(void* /*data*/, size_t /*bytes*/) {}

}  // namespace stridegen::runtime::os
