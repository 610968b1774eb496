// The other end of the conversation is emulated.c.
#include "tests/support/emulator.h"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <stdexcept>

namespace stridegen::test {

Emulator::Emulator(const std::string& shared_library, std::string prefix)
    : prefix_(std::move(prefix)) {
  std::array<int, 2> ends = {};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw std::runtime_error("cannot make a pair of sockets");
  }
  socket_ = ends[0];
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
  const std::array<const char*, 6> words = {"qemu-aarch64", "-L", "/usr/aarch64-linux-gnu",
                                            STRIDEGEN_EMULATED_PROGRAM, shared_library.c_str()};
  const int error =
      posix_spawnp(&child_, words[0], &actions, nullptr, const_cast<char**>(words.data()), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  if (error != 0 || receive() != 0) throw std::runtime_error("cannot start qemu-aarch64");
}

Emulator::~Emulator() {
  close(socket_);
  waitpid(child_, nullptr, 0);
}

void Emulator::send(std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count <= 0) throw std::runtime_error("the emulated program has ended");
    bytes = bytes.subspan(count);
  }
}

void Emulator::receive(std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = read(socket_, bytes.data(), bytes.size());
    if (count <= 0) throw std::runtime_error("the emulated program has crashed");
    bytes = bytes.subspan(count);
  }
}

int64_t Emulator::receive() const {
  int64_t number = 0;
  receive(std::as_writable_bytes(std::span(&number, 1)));
  return number;
}

Emulator::Result Emulator::call(const std::string& kernel,
                                const std::vector<std::span<const std::byte>>& descriptors,
                                const std::vector<std::span<std::byte>>& pages) const {
  const std::string symbol = prefix_ + kernel + "_signature";
  std::vector<std::span<const std::byte>> blocks = descriptors;
  blocks.insert(blocks.end(), pages.begin(), pages.end());
  blocks.push_back(std::as_bytes(std::span(symbol.c_str(), symbol.size() + 1)));
  send(std::ssize(descriptors));
  send(std::ssize(pages));
  for (const auto& block : blocks) {
    send(reinterpret_cast<int64_t>(block.data()));
    send(std::ssize(block));
    send(block);
  }
  Result result = {static_cast<sg_status>(receive()), std::string(SG_ERROR_BYTES, '\0'), receive()};
  receive(std::as_writable_bytes(std::span(result.message)));
  result.message.resize(std::strlen(result.message.c_str()));
  for (const auto& block : pages) receive(block);
  return result;
}

}  // namespace stridegen::test
