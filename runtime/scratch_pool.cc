#include "runtime/scratch_pool.h"

#include <utility>

namespace stridegen::runtime {

ScratchPool::~ScratchPool() {
  for (Slot* slot = first_; slot != nullptr;) delete std::exchange(slot, slot->next);
}

void* ScratchPool::acquire(int64_t bytes) {
  Slot* slot = claim_free_slot();
  if (slot == nullptr) slot = &claim_free_or_new_slot();
  if (slot->block.data() == nullptr || slot->block.bytes() < bytes || bytes < 0) {
    try {
      grow(*slot, bytes);
    } catch (...) {
      slot->claim.release();
      throw;
    }
  }
  return slot->block.data();
}

void ScratchPool::release(void* scratch) noexcept {
  for (Slot* slot = first_; slot != nullptr; slot = slot->next) {
    if (slot->data != scratch) continue;
    slot->claim.release();
    return;
  }
}

ScratchPool::Slot* ScratchPool::claim_free_slot() {
  Slot* slot = first_;
  while (slot != nullptr && !slot->claim.try_take()) slot = slot->next;
  return slot;
}

ScratchPool::Slot& ScratchPool::claim_free_or_new_slot() {
  const os::Lock lock(fork_safe_mutex(this));
  for (std::atomic<Slot*>* link = &first_;; link = &link->load()->next) {
    if (*link == nullptr) *link = new Slot;
    if (link->load()->claim.try_take()) return **link;
  }
}

void ScratchPool::grow(Slot& slot, int64_t bytes) {
  const os::Lock lock(fork_safe_mutex(this));
  slot.data = nullptr;
  slot.block = HostBlock();  // First, so that the old and the new block are never both held.
  slot.block = HostBlock(with_room_to_grow(bytes));
  slot.data = slot.block.data();
  ++allocations_;
}

// Claims every slot, which makes `acquire` wait on the mutex. A slot that was in use at a fork
// belongs to a thread that the child does not have, and is skipped.
bool ScratchPool::run_if_idle(const std::function<void()>& action) {
  const os::Lock lock(fork_safe_mutex(this));
  Slot* busy = first_;
  while (busy != nullptr && (busy->claim.is_inherited() || busy->claim.try_take())) {
    busy = busy->next;
  }
  if (busy == nullptr) action();
  for (Slot* slot = first_; slot != busy; slot = slot->next) {
    if (!slot->claim.is_inherited()) slot->claim.release();
  }
  return busy == nullptr;
}

int64_t ScratchPool::allocations() const {
  const os::Lock lock(fork_safe_mutex(this));
  return allocations_;
}

int64_t ScratchPool::held_bytes() const {
  const os::Lock lock(fork_safe_mutex(this));
  int64_t total = 0;
  for (const Slot* slot = first_; slot != nullptr; slot = slot->next) total += slot->block.bytes();
  return total;
}

}  // namespace stridegen::runtime
