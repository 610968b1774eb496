// Runs AArch64 kernels in another process, under qemu-user, on copies of this one's memory.
#pragma once

#include <stridegen/abi.h>
#include <sys/types.h>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace stridegen::test {

class Emulator {
 public:
  // Loads the library before it returns.
  Emulator(const std::string& shared_library, std::string prefix);
  Emulator(const Emulator&) = delete;
  ~Emulator();

  struct Result {
    sg_status status = SG_OK;
    std::string message;
    int64_t scratch_bytes = 0;
  };
  // The first of `descriptors` holds the sg_values. Their pointers into any of the blocks are moved
  // with those. Each of `pages` lies between two guard pages, and is copied back afterwards.
  // Throws if the kernel crashes.
  Result call(const std::string& kernel, const std::vector<std::span<const std::byte>>& descriptors,
              const std::vector<std::span<std::byte>>& pages) const;

 private:
  void send(std::span<const std::byte> bytes) const;
  void send(int64_t number) const { send(std::as_bytes(std::span(&number, 1))); }
  void receive(std::span<std::byte> bytes) const;
  [[nodiscard]] int64_t receive() const;

  std::string prefix_;  // of the kernels' C names
  pid_t child_ = 0;
  int socket_ = -1;
};

}  // namespace stridegen::test
