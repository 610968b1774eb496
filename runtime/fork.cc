#include "runtime/fork.h"

#include <array>

#include "runtime/failure.h"
#include "runtime/host_memory.h"

namespace stridegen::runtime {
namespace {

struct alignas(kCacheLineBytes) PaddedMutex {
  os::Mutex mutex;
};

// Lock striping: an object's address picks its mutex, so threads with separate contexts seldom
// contend. A prime number of mutexes spreads aligned addresses evenly.
constinit std::array<PaddedMutex, 31> mutexes;
constinit std::atomic<uint32_t> generation = 1;

void lock_all() {
  for (PaddedMutex& each : mutexes) each.mutex.lock();
}

void unlock_all() {
  for (PaddedMutex& each : mutexes) each.mutex.unlock();
}

void begin_child() {
  ++generation;
  unlock_all();
}

[[maybe_unused]] const bool is_registered = (os::on_fork(lock_all, unlock_all, begin_child), true);

}  // namespace

uint32_t process_generation() { return generation.load(std::memory_order_relaxed); }

os::Mutex& fork_safe_mutex(const void* object) {
  return mutexes[reinterpret_cast<uintptr_t>(object) % mutexes.size()].mutex;
}

void DriverUsers::add() {
  const os::Lock lock(fork_safe_mutex(this));
  if (count_ > 0 && generation_ != process_generation()) {
    fail(SG_ERR_DRIVER, api_, " was in use when this process was forked, and its driver does not ",
         "survive that; fork before using it, or start the child with exec");
  }
  generation_ = process_generation();
  ++count_;
}

void DriverUsers::remove() {
  const os::Lock lock(fork_safe_mutex(this));
  --count_;
}

}  // namespace stridegen::runtime
