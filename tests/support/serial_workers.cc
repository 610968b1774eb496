#include "tests/support/serial_workers.h"

#include <algorithm>

namespace stridegen::test {

SerialWorkers::SerialWorkers(sg_context* ctx)
    : ctx_(ctx), real_(ctx->services), table_{*ctx->services, this} {
  table_.services.acquire_scratch = [](sg_context* ctx, int64_t bytes) -> void* {
    auto* data = static_cast<uint8_t*>(of(ctx).real_->acquire_scratch(ctx, bytes));
    if (data == nullptr) return nullptr;
    // What an earlier call left there could equal a worker's writes, and hide them.
    std::ranges::fill(of(ctx).scratch_.emplace_back(data, bytes), uint8_t{0xA5});
    return data;
  };
  table_.services.release_scratch = [](sg_context* ctx, void* data) {
    std::erase_if(of(ctx).scratch_, [&](std::span<uint8_t> held) { return held.data() == data; });
    of(ctx).real_->release_scratch(ctx, data);
  };
  table_.services.parallel_for = [](sg_context* ctx, int64_t count, sg_task task, void* closure) {
    of(ctx).run_loop(count, task, closure);
  };
  ctx->services = &table_.services;
}

SerialWorkers& SerialWorkers::of(sg_context* ctx) {
  return *reinterpret_cast<const Table*>(ctx->services)->owner;
}

void SerialWorkers::run_loop(int64_t count, sg_task task, void* closure) {
  const int64_t workers = std::min<int64_t>(std::max(ctx_->threads, 1), count);
  // A pool may leave any of its threads idle, so here it is the first ones.
  const int64_t idle = std::max(ctx_->threads, 1) - workers;
  std::vector<uint8_t> before = scratch_bytes();
  std::vector<uint8_t> has_changed(before.size());
  for (int64_t worker = 0; worker < workers; ++worker) {
    task(closure, count * worker / workers, count * (worker + 1) / workers, idle + worker);
    std::vector<uint8_t> after = scratch_bytes();
    for (size_t at = 0; at < before.size(); ++at) {
      if (before[at] == after[at]) continue;
      have_collided_ |= has_changed[at] != 0;
      has_changed[at] = 1;
    }
    before.swap(after);
  }
}

std::vector<uint8_t> SerialWorkers::scratch_bytes() const {
  std::vector<uint8_t> bytes;
  for (const std::span<uint8_t> held : scratch_)
    bytes.insert(bytes.end(), held.begin(), held.end());
  return bytes;
}

}  // namespace stridegen::test
