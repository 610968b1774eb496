#include "runtime/vulkan/pipelines.h"

#include <cstring>

#include "runtime/failure.h"
#include "runtime/vulkan/rounding.h"

namespace stridegen::runtime::vulkan {

std::vector<uint32_t> words_of(const sg_shader& shader) {
  std::vector<uint32_t> words(shader.code_bytes / 4);
  if (words.empty()) fail(SG_ERR_DRIVER, "a shader has no code");
  std::memcpy(words.data(), shader.code, words.size() * 4);
  return words;
}

VkDescriptorType descriptor_type(uint8_t binding) {
  switch (binding) {
    case SG_BINDING_BUFFER: return VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
    case SG_BINDING_READ_IMAGE: return VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE;
    case SG_BINDING_WRITE_IMAGE: return VK_DESCRIPTOR_TYPE_STORAGE_IMAGE;
    default: fail(SG_ERR_DRIVER, "a shader has a binding of the unknown kind ", int{binding});
  }
}

Pipeline PipelineBuilder::build(const sg_shader& shader) {
  std::vector<VkDescriptorSetLayoutBinding> bindings;
  for (uint32_t i = 0; i < shader.binding_count + (pushes_scalars(shader) ? 0 : 1); ++i) {
    const uint8_t kind = i < shader.binding_count ? shader.bindings[i] : uint8_t{SG_BINDING_BUFFER};
    bindings.push_back({i, descriptor_type(kind), 1, VK_SHADER_STAGE_COMPUTE_BIT, nullptr});
  }
  Pipeline pipeline;
  const VkDescriptorSetLayoutCreateInfo set_info{
      .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
      .bindingCount = static_cast<uint32_t>(bindings.size()),
      .pBindings = bindings.data()};
  pipeline.set_layout = vk_.make(vk_.vkCreateDescriptorSetLayout, "vkCreateDescriptorSetLayout",
                                 set_info, vk_.vkDestroyDescriptorSetLayout);

  const VkPushConstantRange constants{VK_SHADER_STAGE_COMPUTE_BIT, 0, SG_PUSH_CONSTANT_BYTES};
  const VkPipelineLayoutCreateInfo layout_info{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
      .setLayoutCount = 1,
      .pSetLayouts = &pipeline.set_layout.get(),
      .pushConstantRangeCount = pushes_scalars(shader) ? 1U : 0U,
      .pPushConstantRanges = &constants};
  pipeline.layout = vk_.make(vk_.vkCreatePipelineLayout, "vkCreatePipelineLayout", layout_info,
                             vk_.vkDestroyPipelineLayout);

  std::vector<uint32_t> words = words_of(shader);
  declare_round_to_nearest_even(words, vk_.float_controls);
  const VkShaderModuleCreateInfo module_info{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                             .codeSize = words.size() * 4,
                                             .pCode = words.data()};
  const Owned<VkShaderModule> module = vk_.make(vk_.vkCreateShaderModule, "vkCreateShaderModule",
                                                module_info, vk_.vkDestroyShaderModule);
  const VkComputePipelineCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = module.get(),
                .pName = shader.entry},
      .layout = pipeline.layout.get()};
  VkPipeline handle = VK_NULL_HANDLE;
  check(vk_.vkCreateComputePipelines(vk_.device, cache(), 1, &info, nullptr, &handle),
        "vkCreateComputePipelines");
  pipeline.handle = {vk_.device, handle, vk_.vkDestroyPipeline};
  ++builds_;
  return pipeline;
}

// Some drivers keep their UUID across versions or pointer sizes that change the data.
std::string PipelineBuilder::cache_identity() const {
  const VkPhysicalDeviceProperties& device = vk_.properties;
  std::string identity =
      text("vulkan\n", device.deviceName, "\n", device.vendorID, " ", device.deviceID, " ",
           device.driverVersion, " ", device.apiVersion, " ", sizeof(void*), "\n");
  for (const uint8_t byte : device.pipelineCacheUUID) identity += text(int{byte}, " ");
  return identity;
}

std::string PipelineBuilder::export_cache() {
  const char* call = "vkGetPipelineCacheData";
  size_t bytes = 0;
  check(vk_.vkGetPipelineCacheData(vk_.device, cache(), &bytes, nullptr), call);
  std::string data(bytes, '\0');
  check(vk_.vkGetPipelineCacheData(vk_.device, cache(), &bytes, data.data()), call);
  data.resize(bytes);
  return data;
}

void PipelineBuilder::import_cache(std::string_view payload) {
  Owned<VkPipelineCache> imported = make_cache(payload);
  if (cache_.get() == VK_NULL_HANDLE) {
    cache_ = std::move(imported);
    return;
  }
  check(vk_.vkMergePipelineCaches(vk_.device, cache_.get(), 1, &imported.get()),
        "vkMergePipelineCaches");
}

Owned<VkPipelineCache> PipelineBuilder::make_cache(std::string_view data) const {
  // Drivers read it as structs, and the caller's bytes may lie anywhere.
  const std::vector<char> aligned(data.begin(), data.end());
  const VkPipelineCacheCreateInfo info{.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                       .initialDataSize = aligned.size(),
                                       .pInitialData = aligned.data()};
  return vk_.make(vk_.vkCreatePipelineCache, "vkCreatePipelineCache", info,
                  vk_.vkDestroyPipelineCache);
}

VkPipelineCache PipelineBuilder::cache() {
  if (cache_.get() == VK_NULL_HANDLE) cache_ = make_cache({});
  return cache_.get();
}

}  // namespace stridegen::runtime::vulkan
