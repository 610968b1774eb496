// The scratch memory of CPU kernels.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>

#include "runtime/fork.h"
#include "runtime/host_memory.h"

namespace stridegen::runtime {

// One block for each call that is running, whether nested or on another thread. Blocks are kept
// between calls, so a repeated call allocates nothing, touches no fresh page and takes no lock: it
// claims its block with one compare-and-swap.
class ScratchPool {
 public:
  ScratchPool() = default;
  ScratchPool(const ScratchPool&) = delete;
  ScratchPool& operator=(const ScratchPool&) = delete;
  ~ScratchPool();

  void* acquire(int64_t bytes);
  void release(void* scratch) noexcept;

  // Runs `action`, which must not fail, unless a block is in use. Meanwhile `acquire` waits.
  [[nodiscard]] bool run_if_idle(const std::function<void()>& action);

  [[nodiscard]] int64_t allocations() const;
  [[nodiscard]] int64_t held_bytes() const;

 private:
  // Slots form a list that only grows at its end, so it can be walked without the mutex.
  struct alignas(kCacheLineBytes) Slot {
    Claim claim;
    HostBlock block;                    // Changed only with both the claim and the mutex.
    std::atomic<void*> data = nullptr;  // The block's, for threads that have neither.
    std::atomic<Slot*> next = nullptr;
  };

  Slot* claim_free_slot();
  Slot& claim_free_or_new_slot();
  void grow(Slot& slot, int64_t bytes);

  std::atomic<Slot*> first_ = nullptr;
  int64_t allocations_ = 0;
};

}  // namespace stridegen::runtime
