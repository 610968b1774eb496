// One Vulkan queue and one set of buffers, which stridegen's runtime adopts. They last as long as
// the process, which runs one case.
#include <fmt/core.h>
#include <vulkan/vulkan.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <stdexcept>

#include "bench/native/platform.h"
#include "bench/peers/gpu/launch.h"

namespace stridegen::bench {
namespace {

void check(VkResult result, const char* action) {
  if (result == VK_SUCCESS) return;
  throw std::runtime_error(fmt::format("{}: error {}", action, static_cast<int>(result)));
}

VkInstance create_instance() {
  const VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                         .apiVersion = VK_API_VERSION_1_2};
  const VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                     .pApplicationInfo = &application};
  VkInstance instance = VK_NULL_HANDLE;
  check(vkCreateInstance(&info, nullptr, &instance), "starting Vulkan");
  return instance;
}

VkPhysicalDeviceProperties properties_of(VkPhysicalDevice device) {
  VkPhysicalDeviceProperties properties{};
  vkGetPhysicalDeviceProperties(device, &properties);
  return properties;
}

VkPhysicalDevice find_device(VkInstance instance) {
  uint32_t count = 0;
  check(vkEnumeratePhysicalDevices(instance, &count, nullptr), "counting devices");
  if (count == 0) throw std::runtime_error("no Vulkan device");
  std::vector<VkPhysicalDevice> devices(count);
  check(vkEnumeratePhysicalDevices(instance, &count, devices.data()), "listing devices");
  const auto gpu = std::ranges::find_if(devices, [](VkPhysicalDevice device) {
    return properties_of(device).deviceType != VK_PHYSICAL_DEVICE_TYPE_CPU;
  });
  return gpu == devices.end() ? devices.front() : *gpu;
}

uint32_t find_compute_family(VkPhysicalDevice device) {
  std::array<VkQueueFamilyProperties, 16> families{};
  uint32_t count = families.size();
  vkGetPhysicalDeviceQueueFamilyProperties(device, &count, families.data());
  for (uint32_t family = 0; family < count; ++family) {
    if (families[family].queueFlags & VK_QUEUE_COMPUTE_BIT) return family;
  }
  throw std::runtime_error("the Vulkan device cannot compute");
}

// The device's own memory, mapped, so that no staging is needed.
uint32_t find_memory_type(VkPhysicalDevice device, uint32_t allowed_types) {
  constexpr VkMemoryPropertyFlags wanted = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT |
                                           VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT |
                                           VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  VkPhysicalDeviceMemoryProperties memory{};
  vkGetPhysicalDeviceMemoryProperties(device, &memory);
  for (uint32_t type = 0; type < memory.memoryTypeCount; ++type) {
    const bool is_allowed = (allowed_types >> type & 1) != 0;
    if (is_allowed && (memory.memoryTypes[type].propertyFlags & wanted) == wanted) return type;
  }
  throw std::runtime_error("the host cannot map the Vulkan device's memory");
}

class Vulkan : public Platform {
 public:
  Vulkan(const std::string& runtime_path, Tensors tensors)
      : tensors_(std::move(tensors)),
        instance_(create_instance()),
        physical_(find_device(instance_)),
        family_(find_compute_family(physical_)) {
    create_device();
    create_command_buffer();
    for (const Tensor& each : tensors_) add_buffer(each.bytes().size());
    const sg_vulkan_device device = {instance_, physical_, device_, queue_, family_, features_};
    runtime_.emplace(runtime_path, RUNTIME_FUNCTION(sg_context_from_vulkan), &device);
  }

  [[nodiscard]] std::string name() const override { return properties_of(physical_).deviceName; }

  [[nodiscard]] const Runtime& runtime() const override { return *runtime_; }

  void wrap(DLTensor& tensor, size_t argument) override {
    runtime_->call(RUNTIME_FUNCTION(sg_tensor_wrap_vulkan_buffer), &tensor,
                   reinterpret_cast<uint64_t>(buffers_.at(argument).buffer),
                   std::ssize(tensors_[argument].bytes()));
  }

  Call built_in_peer(const std::string& /*name*/, const std::string& operation,
                     const Tensors& tensors) override {
    const Launch launch = handwritten_launch(operation, tensors);
    VkDescriptorSetLayout set_layout = create_set_layout();
    const VkPushConstantRange sizes = {VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(launch.sizes)};
    const auto layout =
        create<VkPipelineLayout>("making a pipeline layout", vkCreatePipelineLayout,
                                 {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                  .setLayoutCount = 1,
                                  .pSetLayouts = &set_layout,
                                  .pushConstantRangeCount = 1,
                                  .pPushConstantRanges = &sizes});
    return [this, launch, layout, set = create_set(set_layout),
            pipeline = create_pipeline(operation, layout, launch.group_size[0])] {
      if (!is_recording_) {
        begin_recording();
        vkCmdBindPipeline(commands_, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
      }
      vkCmdBindDescriptorSets(commands_, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, &set, 0,
                              nullptr);
      vkCmdPushConstants(commands_, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(launch.sizes),
                         launch.sizes.data());
      vkCmdDispatch(commands_, launch.groups[0], launch.groups[1], 1);
      record_barrier(VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
                     VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT);
    };
  }

  void sync_peers() override {
    check(vkEndCommandBuffer(commands_), "ending the commands");
    is_recording_ = false;
    const VkSubmitInfo submit = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                                 .commandBufferCount = 1,
                                 .pCommandBuffers = &commands_};
    check(vkQueueSubmit(queue_, 1, &submit, VK_NULL_HANDLE), "submitting");
    check(vkQueueWaitIdle(queue_), "waiting");
  }

  void upload() override {
    for (size_t i = 0; i < tensors_.size(); ++i) std::ranges::copy(tensors_[i].bytes(), mapped_[i]);
  }

  void download() override {
    begin_recording();
    record_barrier(VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
    sync_peers();
    for (size_t i = 0; i < tensors_.size(); ++i) {
      const std::span bytes = tensors_[i].bytes();
      std::memcpy(bytes.data(), mapped_[i], bytes.size());
    }
  }

 private:
  template <typename Object, typename Info>
  Object create(const char* action,
                VkResult (*function)(VkDevice, const Info*, const VkAllocationCallbacks*, Object*),
                const std::type_identity_t<Info>& info) const {
    Object object = VK_NULL_HANDLE;
    check(function(device_, &info, nullptr, &object), action);
    return object;
  }

  // With the features that kernels on f32 tensors may ask for.
  void create_device() {
    VkPhysicalDeviceFloatControlsProperties floats = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES};
    VkPhysicalDeviceProperties2 properties = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                              &floats};
    vkGetPhysicalDeviceProperties2(physical_, &properties);
    VkPhysicalDeviceFeatures offered{};
    vkGetPhysicalDeviceFeatures(physical_, &offered);
    const VkPhysicalDeviceFeatures enabled = {.shaderInt64 = offered.shaderInt64};
    if (enabled.shaderInt64) features_ |= SG_FEATURE_INT64;
    if (floats.shaderSignedZeroInfNanPreserveFloat32) features_ |= SG_FEATURE_FLOAT32_SPECIALS;

    const float priority = 1;
    const VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                           .queueFamilyIndex = family_,
                                           .queueCount = 1,
                                           .pQueuePriorities = &priority};
    const VkDeviceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                     .queueCreateInfoCount = 1,
                                     .pQueueCreateInfos = &queue,
                                     .pEnabledFeatures = &enabled};
    check(vkCreateDevice(physical_, &info, nullptr, &device_), "opening the device");
    vkGetDeviceQueue(device_, family_, 0, &queue_);
  }

  void create_command_buffer() {
    const VkCommandBufferAllocateInfo info = {
        .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
        .commandPool = create("making a command pool", vkCreateCommandPool,
                              {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                               .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                               .queueFamilyIndex = family_}),
        .commandBufferCount = 1};
    check(vkAllocateCommandBuffers(device_, &info, &commands_), "making a command buffer");
  }

  void add_buffer(VkDeviceSize bytes) {
    VkBuffer buffer = create("making a buffer", vkCreateBuffer,
                             {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                              .size = bytes,
                              .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT});
    VkMemoryRequirements needs{};
    vkGetBufferMemoryRequirements(device_, buffer, &needs);
    VkDeviceMemory memory =
        create("allocating memory", vkAllocateMemory,
               {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                .allocationSize = needs.size,
                .memoryTypeIndex = find_memory_type(physical_, needs.memoryTypeBits)});
    check(vkBindBufferMemory(device_, buffer, memory, 0), "binding memory");
    void* mapped = nullptr;
    check(vkMapMemory(device_, memory, 0, VK_WHOLE_SIZE, 0, &mapped), "mapping memory");
    buffers_.push_back({buffer, 0, VK_WHOLE_SIZE});
    mapped_.push_back(static_cast<std::byte*>(mapped));
  }

  [[nodiscard]] VkDescriptorSetLayout create_set_layout() const {
    std::vector<VkDescriptorSetLayoutBinding> bindings;
    for (uint32_t i = 0; i < buffers_.size(); ++i) {
      bindings.push_back({i, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT});
    }
    return create("making a set layout", vkCreateDescriptorSetLayout,
                  {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                   .bindingCount = static_cast<uint32_t>(bindings.size()),
                   .pBindings = bindings.data()});
  }

  [[nodiscard]] VkDescriptorSet create_set(VkDescriptorSetLayout layout) const {
    const VkDescriptorPoolSize size = {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                       static_cast<uint32_t>(buffers_.size())};
    const VkDescriptorSetAllocateInfo info = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
        .descriptorPool = create("making a descriptor pool", vkCreateDescriptorPool,
                                 {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                  .maxSets = 1,
                                  .poolSizeCount = 1,
                                  .pPoolSizes = &size}),
        .descriptorSetCount = 1,
        .pSetLayouts = &layout};
    VkDescriptorSet set = VK_NULL_HANDLE;
    check(vkAllocateDescriptorSets(device_, &info, &set), "making a descriptor set");
    const VkWriteDescriptorSet write = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                        .dstSet = set,
                                        .descriptorCount = size.descriptorCount,
                                        .descriptorType = size.type,
                                        .pBufferInfo = buffers_.data()};
    vkUpdateDescriptorSets(device_, 1, &write, 0, nullptr);
    return set;
  }

  // A shader that leaves its workgroup's width open takes it as constant 0.
  [[nodiscard]] VkPipeline create_pipeline(const std::string& operation, VkPipelineLayout layout,
                                           uint32_t group_width) const {
    const std::string code = read_device_code(operation + ".spv");
    const VkSpecializationMapEntry entry = {0, 0, sizeof(group_width)};
    const VkSpecializationInfo constants = {1, &entry, sizeof(group_width), &group_width};
    const VkComputePipelineCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                  .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                  .module = create("loading a shader", vkCreateShaderModule,
                                   {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                    .codeSize = code.size(),
                                    .pCode = reinterpret_cast<const uint32_t*>(code.data())}),
                  .pName = "main",
                  .pSpecializationInfo = &constants},
        .layout = layout};
    VkPipeline pipeline = VK_NULL_HANDLE;
    check(vkCreateComputePipelines(device_, VK_NULL_HANDLE, 1, &info, nullptr, &pipeline),
          "building a pipeline");
    return pipeline;
  }

  void begin_recording() {
    const VkCommandBufferBeginInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                           .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    check(vkBeginCommandBuffer(commands_, &info), "beginning the commands");
    is_recording_ = true;
  }

  // Orders earlier shaders' writes before this kind of access.
  void record_barrier(VkPipelineStageFlags stage, VkAccessFlags access) {
    const VkMemoryBarrier barrier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr,
                                     VK_ACCESS_SHADER_WRITE_BIT, access};
    vkCmdPipelineBarrier(commands_, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, stage, 0, 1, &barrier, 0,
                         nullptr, 0, nullptr);
  }

  Tensors tensors_;
  VkInstance instance_;
  VkPhysicalDevice physical_;
  uint32_t family_;
  uint32_t features_ = 0;
  VkDevice device_ = VK_NULL_HANDLE;
  VkQueue queue_ = VK_NULL_HANDLE;
  VkCommandBuffer commands_ = VK_NULL_HANDLE;
  bool is_recording_ = false;
  std::vector<VkDescriptorBufferInfo> buffers_;
  std::vector<std::byte*> mapped_;
  std::optional<Runtime> runtime_;
};

}  // namespace

std::unique_ptr<Platform> make_vulkan(const std::string& runtime_path, const Tensors& tensors) {
  return std::make_unique<Vulkan>(runtime_path, tensors);
}

}  // namespace stridegen::bench
