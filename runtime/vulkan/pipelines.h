// Builds compute pipelines, through a VkPipelineCache that can be exported and imported.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/vulkan/connection.h"

namespace stridegen::runtime::vulkan {

// A copy of the shader's SPIR-V, since an object file need not align it.
std::vector<uint32_t> words_of(const sg_shader& shader);

VkDescriptorType descriptor_type(uint8_t binding);

inline bool pushes_scalars(const sg_shader& shader) {
  return shader.scalar_bytes <= SG_PUSH_CONSTANT_BYTES;
}

struct Pipeline {
  Owned<VkDescriptorSetLayout> set_layout;
  Owned<VkPipelineLayout> layout;
  Owned<VkPipeline> handle;
};

class PipelineBuilder {
 public:
  explicit PipelineBuilder(const Connection& vk) : vk_(vk) {}

  Pipeline build(const sg_shader& shader);
  [[nodiscard]] int64_t builds() const { return builds_; }

  // As Device has them. The payload is what vkGetPipelineCacheData gives.
  [[nodiscard]] std::string cache_identity() const;
  std::string export_cache();
  void import_cache(std::string_view payload);

 private:
  [[nodiscard]] Owned<VkPipelineCache> make_cache(std::string_view data) const;
  VkPipelineCache cache();

  const Connection& vk_;
  Owned<VkPipelineCache> cache_;  // Made on first use.
  int64_t builds_ = 0;
};

}  // namespace stridegen::runtime::vulkan
