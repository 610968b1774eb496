// Preloaded, it makes each Vulkan device report lower limits and fewer features than it has.
//
//   STRIDEGEN_LOWER="invocations=64 shared_bytes int64"
//
// The words are those of the two tables below. A limit without a value gets the worst that Vulkan
// 1.1 allows, and a feature is taken away.
#include <dlfcn.h>
#include <vulkan/vulkan_core.h>

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <iostream>
#include <map>
#include <sstream>
#include <string>
#include <string_view>

namespace {

using Limits = VkPhysicalDeviceLimits;

struct Limit {
  std::string_view name;
  uint32_t Limits::* field;
  uint32_t promised;
};

constexpr Limit limits[] = {
    {"invocations", &Limits::maxComputeWorkGroupInvocations, 128},
    {"shared_bytes", &Limits::maxComputeSharedMemorySize, 16384},
    {"buffers", &Limits::maxPerStageDescriptorStorageBuffers, 4},
    {"range_bytes", &Limits::maxStorageBufferRange, 1U << 27},
    {"push_bytes", &Limits::maxPushConstantsSize, 128},
};

// A VkBool32 in the structure of that type.
struct Feature {
  std::string_view name;
  VkStructureType type;
  size_t offset;
};

constexpr Feature features[] = {
    {"int64", VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
     offsetof(VkPhysicalDeviceFeatures2, features.shaderInt64)},
    {"int64", VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_ATOMIC_INT64_FEATURES,
     offsetof(VkPhysicalDeviceShaderAtomicInt64Features, shaderBufferInt64Atomics)},
    {"int64", VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_ATOMIC_INT64_FEATURES,
     offsetof(VkPhysicalDeviceShaderAtomicInt64Features, shaderSharedInt64Atomics)},
    {"float64", VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
     offsetof(VkPhysicalDeviceFeatures2, features.shaderFloat64)},
    {"storage_8bit", VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_8BIT_STORAGE_FEATURES,
     offsetof(VkPhysicalDevice8BitStorageFeatures, storageBuffer8BitAccess)},
    {"storage_16bit", VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES,
     offsetof(VkPhysicalDevice16BitStorageFeatures, storageBuffer16BitAccess)},
    {"extended_image_formats", VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
     offsetof(VkPhysicalDeviceFeatures2, features.shaderStorageImageExtendedFormats)},
    {"float32_specials", VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES,
     offsetof(VkPhysicalDeviceFloatControlsProperties, shaderSignedZeroInfNanPreserveFloat32)},
    {"float64_specials", VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES,
     offsetof(VkPhysicalDeviceFloatControlsProperties, shaderSignedZeroInfNanPreserveFloat64)},
};

// The words of STRIDEGEN_LOWER, with each limit's value.
std::map<std::string_view, uint32_t> read_settings() {
  const char* text = std::getenv("STRIDEGEN_LOWER");
  std::istringstream words(text != nullptr ? text : "");
  std::map<std::string_view, uint32_t> settings;
  for (std::string word; words >> word;) {
    const size_t equals = word.find('=');
    const auto* limit = std::ranges::find(limits, word.substr(0, equals), &Limit::name);
    const auto* feature = std::ranges::find(features, word, &Feature::name);
    uint32_t value = 0;
    if (feature != std::end(features)) {
      settings[feature->name] = 0;
    } else if (limit != std::end(limits) && equals == std::string::npos) {
      settings[limit->name] = limit->promised;
    } else if (std::istringstream number(word.substr(equals + 1));
               limit != std::end(limits) && number >> value && number.eof()) {
      settings[limit->name] = value;
    } else {
      std::cerr << "STRIDEGEN_LOWER: '" << word << "' is not a feature, LIMIT or LIMIT=NUMBER\n";
      std::_Exit(2);
    }
  }
  return settings;
}

void lower_limits(Limits& reported) {
  const auto settings = read_settings();
  for (const auto& [name, field, promised] : limits) {
    if (settings.contains(name)) reported.*field = std::min(reported.*field, settings.at(name));
  }
  if (!settings.contains("invocations")) return;
  const uint32_t most = reported.maxComputeWorkGroupInvocations;
  std::ranges::copy(std::initializer_list<uint32_t>{most, most, std::min(most, 64U)},
                    reported.maxComputeWorkGroupSize);
}

void remove_features(void* chain) {
  const auto settings = read_settings();
  for (auto* link = static_cast<VkBaseOutStructure*>(chain); link != nullptr; link = link->pNext) {
    for (const auto& [name, type, offset] : features) {
      if (link->sType == type && settings.contains(name))
        std::fill_n(reinterpret_cast<std::byte*>(link) + offset, sizeof(VkBool32), std::byte{0});
    }
  }
}

template <class Function>
Function from_loader(const char* name) {
  static void* const loader = dlopen("libvulkan.so.1", RTLD_NOW | RTLD_LOCAL);
  return reinterpret_cast<Function>(dlsym(loader, name));
}

void get_properties(VkPhysicalDevice device, VkPhysicalDeviceProperties2* all) {
  from_loader<PFN_vkGetPhysicalDeviceProperties2>("vkGetPhysicalDeviceProperties2")(device, all);
  lower_limits(all->properties.limits);
  remove_features(all);
}

void get_features(VkPhysicalDevice device, VkPhysicalDeviceFeatures2* all) {
  from_loader<PFN_vkGetPhysicalDeviceFeatures2>("vkGetPhysicalDeviceFeatures2")(device, all);
  remove_features(all);
}

}  // namespace

// The runtime gets each of Vulkan's functions from this one.
extern "C" [[gnu::visibility("default")]] PFN_vkVoidFunction vkGetInstanceProcAddr(
    VkInstance instance, const char* name) {
  if (std::string_view(name) == "vkGetPhysicalDeviceProperties2")
    return reinterpret_cast<PFN_vkVoidFunction>(get_properties);
  if (std::string_view(name) == "vkGetPhysicalDeviceFeatures2")
    return reinterpret_cast<PFN_vkVoidFunction>(get_features);
  return from_loader<PFN_vkGetInstanceProcAddr>("vkGetInstanceProcAddr")(instance, name);
}
