// The Vulkan device. It makes tensors and windows, and records launches into the batches of
// batch_queue.h.
#include <algorithm>
#include <bit>
#include <cstring>
#include <string_view>
#include <utility>

#include "runtime/drivers.h"
#include "runtime/failure.h"
#include "runtime/shader_cache.h"
#include "runtime/vulkan/batch_queue.h"
#include "runtime/vulkan/deferred_frees.h"
#include "runtime/vulkan/tensor_memory.h"
#include "runtime/vulkan/transfers.h"

namespace stridegen::runtime {
namespace vulkan {
namespace {

// Mesa's lavapipe silently ends an invocation's loops after this many iterations in all.
constexpr int64_t kLavapipeLoopIterations = 65535;
// A dispatch of this many invocations is worth starting before its batch is full.
constexpr double kEagerInvocations = 1 << 20;
// SPIR-V takes a subscript as signed, so a byte past this has none.
constexpr int64_t kSignedSubscriptBytes = int64_t{1} << 31;
// While freed tensors hold more than this, an allocation waits for the calls that use them.
constexpr VkDeviceSize kDeferredBytes = VkDeviceSize{256} << 20;

using Grid = std::array<uint32_t, 3>;

class VulkanDevice final : public Device {
 public:
  explicit VulkanDevice(std::unique_ptr<Connection> connection)
      : connection_(std::move(connection)),
        vk_(*connection_),
        pool_(vk_),
        queue_(vk_, pool_),
        deferred_(queue_),
        transfers_(vk_, pool_, queue_, make_room_),
        pipelines_(vk_) {
    id_ = {kDLVulkan, vk_.index};
    const VkPhysicalDeviceLimits& limits = vk_.properties.limits;
    limits_.features = vk_.features;
    limits_.allocation_bytes =
        static_cast<int64_t>(std::min<VkDeviceSize>(vk_.allocation_bytes, INT64_MAX)) / 4 * 4;
    limits_.binding_bytes = int64_t{limits.maxStorageBufferRange} / 4 * 4;
    limits_.windowless_bytes = std::min(limits_.binding_bytes, kSignedSubscriptBytes);
    limits_.image_2d = {limits.maxImageDimension2D, limits.maxImageDimension2D, 1};
    limits_.image_3d.fill(limits.maxImageDimension3D);
    limits_.shared_bytes = limits.maxComputeSharedMemorySize;
    limits_.group_invocations = limits.maxComputeWorkGroupInvocations;
    std::ranges::copy(limits.maxComputeWorkGroupSize, limits_.group_size.begin());
    const uint32_t limit = BatchQueue::kDescriptors / 4;
    limits_.bindings = {std::min(limits.maxPerStageDescriptorStorageBuffers, limit),
                        std::min(limits.maxPerStageDescriptorSampledImages, limit),
                        std::min(limits.maxPerStageDescriptorStorageImages, limit)};
    if (std::string_view(vk_.properties.deviceName).starts_with("llvmpipe")) {
      limits_.loop_iterations = kLavapipeLoopIterations;
    }
  }
  VulkanDevice(const VulkanDevice&) = delete;
  VulkanDevice& operator=(const VulkanDevice&) = delete;

  ~VulkanDevice() override {
    queue_.wait_quietly(queue_.open_batch());
    memories_.clear();
  }

  void* wrap(uint64_t object, sg_memory_info form) {
    const bool is_buffer = form.kind == SG_MEMORY_BUFFER;
    if (form.kind == SG_MEMORY_IMAGE_2D) form.extent[2] = 1;
    form.flags = is_buffer ? partial_word_flag(form.bytes) : 0;
    const VkBuffer buffer = is_buffer ? std::bit_cast<VkBuffer>(object) : VK_NULL_HANDLE;
    const VkImage image = is_buffer ? VK_NULL_HANDLE : std::bit_cast<VkImage>(object);
    // One handle for one object, or kernels could not see that two tensors overlap.
    for (const auto& [handle, known] : memories_) {
      if (resource(handle).buffer != buffer || resource(handle).image != image) continue;
      if (is_buffer ? known->info.bytes == form.bytes : same_image_form(known->info, form)) {
        return handle;
      }
      fail(SG_ERR_ARGS, "the object is already wrapped, with another size or format");
    }
    auto wrapped = std::make_unique<Resource>(queue_, deferred_);
    wrapped->info = form;
    wrapped->is_wrapped = true;
    wrapped->buffer = buffer;
    wrapped->bytes = static_cast<VkDeviceSize>(form.bytes);
    wrapped->image = image;
    if (!is_buffer) {
      check_image(form);
      wrapped->own.view = make_image_view(vk_, image, form);
    }
    return add(std::move(wrapped));
  }

  void launch(const sg_shader& shader, void* const* handles, const std::byte* scalars,
              const std::array<int64_t, 3>& groups) override {
    Program& program = programs_.prepared(shader);
    bound_.clear();
    for (uint32_t i = 0; i < shader.binding_count; ++i) {
      void* handle = handles[i] != nullptr ? handles[i] : placeholder_for(shader, i);
      bound_.push_back(binding_of(resource(handle)));
    }
    scalars_.assign(scalars, scalars + shader.scalar_bytes);
    scalars_.resize(std::max<size_t>(round_up(shader.scalar_bytes, 4), SG_GROUP_BASE_BYTES));

    double invocations = 1;
    for (size_t axis = 0; axis < 3; ++axis) {
      if (groups[axis] > UINT32_MAX) {
        fail(SG_ERR_LIMIT, "a grid of ", groups[axis], " workgroups along one axis is too large");
      }
      invocations *= static_cast<double>(groups[axis] * shader.group_size[axis]);
    }
    const uint32_t* limit = vk_.properties.limits.maxComputeWorkGroupCount;
    for (int64_t z = 0; z < groups[2]; z += limit[2]) {
      for (int64_t y = 0; y < groups[1]; y += limit[1]) {
        for (int64_t x = 0; x < groups[0]; x += limit[0]) {
          const Grid base = {static_cast<uint32_t>(x), static_cast<uint32_t>(y),
                             static_cast<uint32_t>(z)};
          Grid count{};
          for (size_t axis = 0; axis < 3; ++axis) {
            count[axis] = std::min(static_cast<uint32_t>(groups[axis]) - base[axis], limit[axis]);
          }
          dispatch(shader, program, base, count);
        }
      }
    }
    if (invocations >= kEagerInvocations) queue_.submit_early();
  }

  void flush() override { queue_.submit(); }
  void finish() override {
    queue_.wait(queue_.open_batch());
    deferred_.collect();
  }

  [[nodiscard]] int64_t builds() const override { return pipelines_.builds(); }
  [[nodiscard]] std::string cache_identity() const override { return pipelines_.cache_identity(); }
  std::string export_cache() override { return pipelines_.export_cache(); }
  bool import_cache(std::string_view payload) override {
    pipelines_.import_cache(payload);
    return true;
  }

  void write(void* buffer, std::span<const Rows> rows, const std::byte* host) override {
    transfers_.write(resource(buffer), rows, host);
  }
  void read(void* buffer, std::span<const Rows> rows, std::byte* host) override {
    transfers_.read(resource(buffer), rows, host);
  }
  void copy(void* to_buffer, std::span<const Rows> rows, void* from_buffer) override {
    transfers_.copy(resource(to_buffer), rows, resource(from_buffer));
  }
  void write_image(void* image, const sg_memory_info& form, const std::byte* host) override {
    transfers_.write_image(resource(image), form, host);
  }
  void read_image(void* image, const sg_memory_info& form, std::byte* host) override {
    transfers_.read_image(resource(image), form, host);
  }

 private:
  // What one descriptor names. It never refers to a window, which may serve another buffer next.
  struct Binding {
    Resource* owner;
    VkBuffer buffer;
    VkImageView view;
    VkDeviceSize offset;
    VkDeviceSize range;

    bool operator==(const Binding&) const = default;
  };

  struct Program {
    Pipeline pipeline;
    // The latest descriptor set, which serves again within its batch for the same resources.
    VkDescriptorSet set = VK_NULL_HANDLE;
    uint64_t set_batch = 0;
    std::vector<Binding> set_resources;
  };

  static Resource& resource(void* handle) { return *static_cast<Resource*>(handle); }

  std::unique_ptr<Memory> create(const sg_memory_info& form) override {
    deferred_.shrink_to(kDeferredBytes);
    auto made = std::make_unique<Resource>(queue_, deferred_);
    if (form.kind == SG_MEMORY_BUFFER) {
      made->own.buffer = make_buffer(vk_, pool_, static_cast<VkDeviceSize>(form.bytes),
                                     Purpose::kDeviceBuffer, make_room_);
      made->buffer = made->own.buffer.handle.get();
      made->bytes = made->own.buffer.bytes;
      return made;
    }
    made->own.image = make_image(vk_, pool_, form, make_room_);
    made->image = made->own.image.handle.get();
    made->own.view = make_image_view(vk_, made->image, form);

    const VkImageMemoryBarrier to_general{
        .sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
        .dstAccessMask = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT,
        .oldLayout = VK_IMAGE_LAYOUT_UNDEFINED,
        .newLayout = VK_IMAGE_LAYOUT_GENERAL,
        .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
        .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
        .image = made->image,
        .subresourceRange = kWholeImage};
    vk_.vkCmdPipelineBarrier(transfers_.next_command({made.get()}),
                             VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                             0, 0, nullptr, 0, nullptr, 1, &to_general);
    queue_.submit();  // Now, so that no image outlives a dropped batch in the wrong layout.
    return made;
  }

  sg_memory_info describe_foreign(void* /*handle*/, const char* name) override {
    fail(SG_ERR_DEVICE, name, " must be allocated or wrapped by this context, but is not");
  }

  Refusal build(const sg_shader& shader) override {
    if (programs_.find(shader) != nullptr) return {};
    Refusal refusal = check_sizes(shader);
    if (!pushes_scalars(shader)) {
      const int64_t buffers =
          1 +
          std::count(shader.bindings, shader.bindings + shader.binding_count, SG_BINDING_BUFFER);
      refusal.require(buffers, limits_.bindings[SG_BINDING_BUFFER], "buffers");
      refusal.require(shader.scalar_bytes, BatchQueue::kScalarBytes, "bytes of scalars");
    }
    refusal.require(int64_t{shader.binding_count} + (pushes_scalars(shader) ? 0 : 1),
                    vk_.properties.limits.maxPerStageResources, "buffers and images");
    if (refusal) return refusal;
    programs_.add(shader, Program{pipelines_.build(shader)});
    return {};
  }

  void* acquire_window(void* buffer, int64_t start) override {
    Resource& source = resource(buffer);
    const VkDeviceSize offset = source.offset + static_cast<VkDeviceSize>(start);
    for (Resource* window : windows_) {
      if (window->parent != &source.owner() || window->offset != offset) continue;
      ++window->holders;
      return window->handle;
    }
    auto idle = std::ranges::find(windows_, nullptr, &Resource::parent);
    if (idle == windows_.end()) {
      windows_.reserve(windows_.size() + 1);
      windows_.push_back(&resource(add(std::make_unique<Resource>(queue_, deferred_))));
      idle = windows_.end() - 1;
    }
    Resource& window = **idle;
    window.parent = &source.owner();
    window.offset = offset;
    window.holders = 1;
    window.info = source.info;
    window.info.bytes = std::min(source.info.bytes - start, limits_.binding_bytes);
    window.info.flags &= partial_word_flag(window.info.bytes);
    return window.handle;
  }

  void release_window(void* any_handle) noexcept override {
    const auto found = std::ranges::find(windows_, any_handle, &Resource::handle);
    if (found != windows_.end() && --(*found)->holders == 0) (*found)->parent = nullptr;
  }

  Binding binding_of(Resource& given) const {
    Resource& owner = given.owner();
    return {&owner, owner.buffer, owner.own.view.get(), given.offset,
            std::min<VkDeviceSize>(owner.bytes - given.offset, limits_.binding_bytes)};
  }

  void* placeholder_for(const sg_shader& shader, uint32_t binding) {
    if (shader.bindings[binding] != SG_BINDING_BUFFER) {
      const sg_memory_info form = image_form_at(shader, binding);
      return placeholder_image(form.kind, form.dtype, form.channels);
    }
    if (placeholder_buffer_ == nullptr) placeholder_buffer_ = allocate({SG_MEMORY_BUFFER, 64});
    return placeholder_buffer_;
  }

  // Of `bound_` and `scalars_`.
  void dispatch(const sg_shader& shader, Program& program, const Grid& base, const Grid& count) {
    const std::array<uint32_t, 4> first_group = {base[0], base[1], base[2], 0};
    static_assert(sizeof first_group == SG_GROUP_BASE_BYTES);
    std::memcpy(scalars_.data(), first_group.data(), sizeof first_group);

    const bool pushed = pushes_scalars(shader);
    const auto scalar_bytes = static_cast<uint32_t>(scalars_.size());
    uint64_t last_use = 0;
    for (const Binding& each : bound_) {
      // The caller's own objects may be bound to the same memory as any other of them.
      last_use = std::max(last_use, each.owner->is_wrapped ? UINT64_MAX : each.owner->last_use);
    }
    VkCommandBuffer commands =
        queue_.next_command(shader.binding_count + 1, pushed ? 0 : scalar_bytes, last_use);
    for (const Binding& each : bound_) each.owner->mark_used();
    // Vulkan's objects outlive the batches that use them, so equal handles are equal objects.
    if (!pushed || program.set_batch != queue_.open_batch() || program.set_resources != bound_) {
      program.set_batch = 0;
      program.set = write_descriptors(shader, program.pipeline);
      program.set_resources = bound_;
      program.set_batch = queue_.open_batch();
    }
    queue_.bind(program.pipeline, program.set);
    if (pushed) {
      vk_.vkCmdPushConstants(commands, program.pipeline.layout.get(), VK_SHADER_STAGE_COMPUTE_BIT,
                             0, scalar_bytes, scalars_.data());
    }
    vk_.vkCmdDispatch(commands, count[0], count[1], count[2]);
  }

  VkDescriptorSet write_descriptors(const sg_shader& shader, const Pipeline& pipeline) {
    const uint32_t count = shader.binding_count + (pushes_scalars(shader) ? 0 : 1);
    VkDescriptorSet set = queue_.allocate_set(pipeline.set_layout.get(), count);
    targets_.resize(count);
    writes_.resize(count);
    for (uint32_t i = 0; i < count; ++i) {
      const bool is_scalars = i == shader.binding_count;
      if (is_scalars) {
        targets_[i].buffer = queue_.store_scalars(scalars_);
      } else {
        const auto& [owner, buffer, view, offset, range] = bound_[i];
        targets_[i] = {{buffer, offset, range}, {VK_NULL_HANDLE, view, VK_IMAGE_LAYOUT_GENERAL}};
      }
      writes_[i] = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                    .dstSet = set,
                    .dstBinding = i,
                    .descriptorCount = 1,
                    .descriptorType = is_scalars ? VK_DESCRIPTOR_TYPE_STORAGE_BUFFER
                                                 : descriptor_type(shader.bindings[i]),
                    .pImageInfo = &targets_[i].image,
                    .pBufferInfo = &targets_[i].buffer};
    }
    vk_.vkUpdateDescriptorSets(vk_.device, count, writes_.data(), 0, nullptr);
    return set;
  }

  std::unique_ptr<Connection> connection_;
  const Connection& vk_;
  MemoryPool pool_;
  BatchQueue queue_;
  DeferredFrees deferred_;
  MakeRoom make_room_ = [this] { deferred_.shrink_to(0); };
  Transfers transfers_;
  PipelineBuilder pipelines_;
  ShaderCache<Program> programs_;
  void* placeholder_buffer_ = nullptr;
  std::vector<Resource*> windows_;  // As many as were ever in use together.

  // Of the launch under way. They are members so that a launch allocates nothing.
  struct Target {
    VkDescriptorBufferInfo buffer;
    VkDescriptorImageInfo image;
  };
  std::vector<Binding> bound_;
  std::vector<std::byte> scalars_;
  std::vector<Target> targets_;
  std::vector<VkWriteDescriptorSet> writes_;
};

}  // namespace
}  // namespace vulkan

std::unique_ptr<Device> open_vulkan(int index) {
  return std::make_unique<vulkan::VulkanDevice>(vulkan::Connection::open(index));
}

std::unique_ptr<Device> adopt_vulkan(const sg_vulkan_device& device) {
  return std::make_unique<vulkan::VulkanDevice>(vulkan::Connection::adopt(device));
}

void* wrap_vulkan(Device& device, uint64_t object, const sg_memory_info& form) {
  if (object == 0) fail(SG_ERR_NULL, "the object is VK_NULL_HANDLE");
  return static_cast<vulkan::VulkanDevice&>(device).wrap(object, form);
}

}  // namespace stridegen::runtime
