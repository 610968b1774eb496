// Runs kernels of another platform in another process, on copies of this one's memory: under
// qemu-user, Wine or Node.
#pragma once

#include <stridegen/abi.h>
#include <sys/types.h>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "tests/support/emulated_protocol.h"

namespace stridegen::test {

class Emulator {
 public:
  // The command runs emulated.c on a library, which is loaded before this returns.
  Emulator(const std::vector<std::string>& command, std::string prefix);
  Emulator(const Emulator&) = delete;
  ~Emulator();

  struct Block {
    BlockKind kind;
    std::span<const std::byte> bytes;
  };
  struct Result {
    sg_status status = SG_OK;
    std::string message;
    int64_t scratch_bytes = 0;
  };
  // The first of `descriptors` holds the sg_values. Their pointers into any of the blocks are moved
  // with those. Each of `pages` lies between two guard pages, and is copied back afterwards.
  // Throws if the kernel crashes.
  [[nodiscard]] Result call(const std::string& kernel, std::vector<Block> descriptors,
                            const std::vector<std::span<std::byte>>& pages) const;

 private:
  void send(std::span<const std::byte> bytes) const;
  void send(int64_t number) const { send(std::as_bytes(std::span(&number, 1))); }
  void receive(std::span<std::byte> bytes) const;
  [[nodiscard]] int64_t receive() const;

  std::string prefix_;  // of the kernels' C names
  pid_t child_ = 0;
  int to_child_ = -1;
  int from_child_ = -1;
};

}  // namespace stridegen::test
