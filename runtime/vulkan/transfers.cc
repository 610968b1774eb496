#include "runtime/vulkan/transfers.h"

#include <bit>
#include <cstring>
#include <vector>

namespace stridegen::runtime::vulkan {
namespace {

constexpr VkDeviceSize kKeptStagingBytes = VkDeviceSize{16} << 20;
constexpr size_t kRegionsPerCopy = 4096;

// Calls visit(offset, other_offset, bytes) for each row.
template <class Visit>
void for_each_row(std::span<const Rows> rows, const Visit& visit) {
  for (const Rows& each : rows) {
    for (int64_t row = 0; row < each.count; ++row) {
      visit(static_cast<size_t>(each.offset + row * each.pitch),
            static_cast<size_t>(each.other_offset + row * each.other_pitch),
            static_cast<size_t>(each.bytes));
    }
  }
}

size_t total_bytes(std::span<const Rows> rows) {
  int64_t total = 0;
  for (const Rows& each : rows) total += each.bytes * each.count;
  return static_cast<size_t>(total);
}

VkBufferImageCopy whole_image(const sg_memory_info& form) {
  return {.imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1}, .imageExtent = extent_of(form)};
}

}  // namespace

// Gathers regions into few commands.
class Transfers::BufferCopy {
 public:
  BufferCopy(Transfers& owner, VkBuffer from, VkBuffer to,
             std::initializer_list<Resource*> resources)
      : owner_(owner), from_(from), to_(to) {
    regions_.reserve(kRegionsPerCopy);
    commands_ = owner.next_command(resources);
  }

  void add(const VkBufferCopy& region) {
    if (regions_.size() == kRegionsPerCopy) record();
    regions_.push_back(region);
  }

  void complete() {
    record();
    owner_.finish();
  }

 private:
  void record() {
    owner_.vk_.vkCmdCopyBuffer(commands_, from_, to_, static_cast<uint32_t>(regions_.size()),
                               regions_.data());
    regions_.clear();
  }

  Transfers& owner_;
  VkBuffer from_;
  VkBuffer to_;
  VkCommandBuffer commands_;
  std::vector<VkBufferCopy> regions_;
};

void Transfers::write(Resource& to, std::span<const Rows> rows, const std::byte* host) {
  if (std::byte* mapped = to.own.buffer.mapped) {
    queue_.wait(to.last_batch);
    for_each_row(rows, [&](size_t offset, size_t host_offset, size_t bytes) {
      std::memcpy(mapped + offset, host + host_offset, bytes);
    });
    return;
  }
  const Buffer& staging = staging_for(total_bytes(rows));
  BufferCopy copy(*this, staging.handle.get(), to.buffer, {&to});
  size_t staged = 0;
  for_each_row(rows, [&](size_t offset, size_t host_offset, size_t bytes) {
    std::memcpy(staging.mapped + staged, host + host_offset, bytes);
    copy.add({staged, offset, bytes});
    staged += bytes;
  });
  copy.complete();
  trim_staging();
}

void Transfers::read(Resource& from, std::span<const Rows> rows, std::byte* host) {
  if (const std::byte* mapped = from.own.buffer.mapped) {
    queue_.wait(from.last_batch);
    for_each_row(rows, [&](size_t offset, size_t host_offset, size_t bytes) {
      std::memcpy(host + host_offset, mapped + offset, bytes);
    });
    return;
  }
  const Buffer& staging = staging_for(total_bytes(rows));
  BufferCopy copy(*this, from.buffer, staging.handle.get(), {&from});
  size_t staged = 0;
  for_each_row(rows, [&](size_t offset, size_t /*host_offset*/, size_t bytes) {
    copy.add({offset, staged, bytes});
    staged += bytes;
  });
  copy.complete();
  staged = 0;
  for_each_row(rows, [&](size_t /*offset*/, size_t host_offset, size_t bytes) {
    std::memcpy(host + host_offset, staging.mapped + staged, bytes);
    staged += bytes;
  });
  trim_staging();
}

void Transfers::copy(Resource& to, std::span<const Rows> rows, Resource& from) {
  BufferCopy copy(*this, from.buffer, to.buffer, {&from, &to});
  for_each_row(rows, [&](size_t to_offset, size_t from_offset, size_t bytes) {
    copy.add({from_offset, to_offset, bytes});
  });
  copy.complete();
}

void Transfers::write_image(Resource& image, const sg_memory_info& form, const std::byte* host) {
  const auto bytes = static_cast<size_t>(content_bytes(form));
  const Buffer& staging = staging_for(bytes);
  std::memcpy(staging.mapped, host, bytes);
  const VkBufferImageCopy region = whole_image(form);
  vk_.vkCmdCopyBufferToImage(next_command({&image}), staging.handle.get(), image.image,
                             VK_IMAGE_LAYOUT_GENERAL, 1, &region);
  finish();
  trim_staging();
}

void Transfers::read_image(Resource& image, const sg_memory_info& form, std::byte* host) {
  const auto bytes = static_cast<size_t>(content_bytes(form));
  const Buffer& staging = staging_for(bytes);
  const VkBufferImageCopy region = whole_image(form);
  vk_.vkCmdCopyImageToBuffer(next_command({&image}), image.image, VK_IMAGE_LAYOUT_GENERAL,
                             staging.handle.get(), 1, &region);
  finish();
  std::memcpy(host, staging.mapped, bytes);
  trim_staging();
}

VkCommandBuffer Transfers::next_command(std::initializer_list<Resource*> resources) {
  VkCommandBuffer commands = queue_.next_command();
  for (Resource* each : resources) each->mark_used();
  staging_batch_ = queue_.open_batch();
  return commands;
}

const Buffer& Transfers::staging_for(VkDeviceSize bytes) {
  queue_.wait(staging_batch_);  // Only a failed transfer leaves it in use.
  if (staging_.bytes < bytes) {
    staging_ = {};
    staging_ = make_buffer(vk_, pool_, bytes < kKeptStagingBytes ? std::bit_ceil(bytes) : bytes,
                           Purpose::kHostBuffer, make_room_);
  }
  return staging_;
}

void Transfers::trim_staging() {
  if (staging_.bytes > kKeptStagingBytes) staging_ = {};
}

}  // namespace stridegen::runtime::vulkan
