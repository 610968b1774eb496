// WebAssembly under WASI, which has one thread. It has no shared libraries either, so the runtime
// is built without devices and asks for none.
#include "runtime/os/os.h"

namespace stridegen::runtime::os {

void Mutex::lock() {}
void Mutex::unlock() {}

ThreadId current_thread() { return 1; }
bool Thread::start(void (* /*body*/)(void*), void* /*argument*/) { return false; }
void Thread::join() const {}

int64_t available_cores() { return 1; }
void yield() {}
void sleep_if_equal(std::atomic<uint32_t>& /*word*/, uint32_t /*value*/) {}
void wake_all(std::atomic<uint32_t>& /*word*/) {}
void on_fork(void (* /*before*/)(), void (* /*in_parent*/)(), void (* /*in_child*/)()) {}

void prefer_huge_pages(void* /*data*/, size_t /*bytes*/) {}

}  // namespace stridegen::runtime::os
