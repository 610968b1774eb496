// Finds workers that share scratch memory. Real threads would only show that when they happen to
// collide.
#pragma once

#include <stridegen/abi.h>

#include <cstdint>
#include <span>
#include <vector>

namespace stridegen::test {

// While it lives, the context runs each parallel loop one worker after another, and notes which
// bytes of scratch memory each one changes.
class SerialWorkers {
 public:
  explicit SerialWorkers(sg_context* ctx);
  SerialWorkers(const SerialWorkers&) = delete;
  ~SerialWorkers() { ctx_->services = real_; }

  // Whether two workers of one loop changed the same byte.
  [[nodiscard]] bool have_collided() const { return have_collided_; }

 private:
  struct Table {
    sg_services services;
    SerialWorkers* owner;
  };
  static SerialWorkers& of(sg_context* ctx);

  void run_loop(int64_t count, sg_task task, void* closure);
  [[nodiscard]] std::vector<uint8_t> scratch_bytes() const;

  sg_context* ctx_;
  const sg_services* real_;
  Table table_;
  std::vector<std::span<uint8_t>> scratch_;
  bool have_collided_ = false;
};

}  // namespace stridegen::test
