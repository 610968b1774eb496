// What Linux, Android and Apple's systems have in common: POSIX threads and dlopen.
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>

#include <csignal>
#include <cstring>

#include "runtime/os/os.h"

namespace stridegen::runtime::os {
namespace {

// A pthread_t is an integer in some C libraries, and a pointer in others.
template <class To, class From>
To same_bits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to{};
  std::memcpy(&to, &from, sizeof to);
  return to;
}

}  // namespace

ThreadId current_thread() { return same_bits<ThreadId>(pthread_self()); }

bool Thread::start(void (*body)(void*), void* argument) {
  call_ = {body, argument};
  const auto run = [](void* given) -> void* {
#ifdef __APPLE__
    pthread_setname_np("stridegen");
#else
    pthread_setname_np(pthread_self(), "stridegen");
#endif
    const Call& call = *static_cast<const Call*>(given);
    call.body(call.argument);
    return nullptr;
  };
  // Kernels keep their tiles on the stack. A thread's default is 512 KiB on macOS, and 128 with
  // musl.
  constexpr size_t kMinStackBytes = size_t{2} << 20U;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  size_t stack_bytes = 0;
  pthread_attr_getstacksize(&attributes, &stack_bytes);
  if (stack_bytes < kMinStackBytes) pthread_attr_setstacksize(&attributes, kMinStackBytes);

  // The new thread inherits this mask.
  sigset_t blocked;
  sigset_t previous;
  sigfillset(&blocked);
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGPROF}) sigdelset(&blocked, signal);
  pthread_sigmask(SIG_BLOCK, &blocked, &previous);
  pthread_t thread{};
  const bool has_started = pthread_create(&thread, &attributes, run, &call_) == 0;
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  pthread_attr_destroy(&attributes);
  handle_ = same_bits<uintptr_t>(thread);
  return has_started;
}

void Thread::join() const { pthread_join(same_bits<pthread_t>(handle_), nullptr); }

void yield() { sched_yield(); }

void on_fork(void (*before)(), void (*in_parent)(), void (*in_child)()) {
  pthread_atfork(before, in_parent, in_child);
}

void* load_library(const char* name, std::string& error) {
  void* library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): these C libraries keep the message for each thread.
  if (library == nullptr) error = dlerror();
  return library;
}

void* function_in_library(void* library, const char* name) { return dlsym(library, name); }

}  // namespace stridegen::runtime::os
