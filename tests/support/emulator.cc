// The other end of the conversation is emulated.c.
#include "tests/support/emulator.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <stdexcept>

namespace stridegen::test {

Emulator::Emulator(const std::vector<std::string>& command, std::string prefix)
    : prefix_(std::move(prefix)) {
  std::signal(SIGPIPE, SIG_IGN);
  std::array<int, 2> input = {};
  std::array<int, 2> output = {};
  if (pipe2(input.data(), O_CLOEXEC) != 0 || pipe2(output.data(), O_CLOEXEC) != 0)
    throw std::runtime_error("cannot make a pipe");
  to_child_ = input[1];
  from_child_ = output[0];
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input[0], STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO);
  std::vector<char*> words;
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  const int error = posix_spawnp(&child_, words[0], &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(input[0]);
  close(output[1]);
  if (error != 0 || receive() != 0) throw std::runtime_error("cannot start " + command[0]);
}

Emulator::~Emulator() {
  close(to_child_);
  close(from_child_);
  waitpid(child_, nullptr, 0);
}

void Emulator::send(std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = write(to_child_, bytes.data(), bytes.size());
    if (count <= 0) throw std::runtime_error("the emulated program has ended");
    bytes = bytes.subspan(count);
  }
}

void Emulator::receive(std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = read(from_child_, bytes.data(), bytes.size());
    if (count <= 0) throw std::runtime_error("the emulated program has crashed");
    bytes = bytes.subspan(count);
  }
}

int64_t Emulator::receive() const {
  int64_t number = 0;
  receive(std::as_writable_bytes(std::span(&number, 1)));
  return number;
}

Emulator::Result Emulator::call(const std::string& kernel, std::vector<Block> descriptors,
                                const std::vector<std::span<std::byte>>& pages) const {
  const std::string symbol = prefix_ + kernel + "_signature";
  std::vector<Block> blocks = std::move(descriptors);
  blocks.insert(blocks.begin(),
                {BLOCK_PLAIN, std::as_bytes(std::span(symbol.c_str(), symbol.size() + 1))});
  for (const auto& each : pages) blocks.push_back({BLOCK_PAGES, each});
  send(std::ssize(blocks));
  for (const auto& [kind, bytes] : blocks) {
    send(kind);
    send(reinterpret_cast<int64_t>(bytes.data()));
    send(std::ssize(bytes));
    send(bytes);
  }
  for (const auto& each : pages) receive(each);
  Result result = {static_cast<sg_status>(receive()), std::string(SG_ERROR_BYTES, '\0'), receive()};
  receive(std::as_writable_bytes(std::span(result.message)));
  result.message.resize(std::strlen(result.message.c_str()));
  return result;
}

}  // namespace stridegen::test
