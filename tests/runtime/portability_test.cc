// Makes lavapipe look like MoltenVK. Its manifest says that it is a portability driver, which the
// loader then hides, and this program adds the extension that such a driver's devices need.
#include <dlfcn.h>
#include <gtest/gtest.h>
#include <vulkan/vulkan_core.h>

#include <cstdlib>
#include <fstream>
#include <string_view>
#include <vector>

#include "stridegen/runtime.h"

namespace {

constexpr std::string_view kSubset = "VK_KHR_portability_subset";
bool was_subset_enabled = false;

template <class Function>
Function from_loader(const char* name) {
  return reinterpret_cast<Function>(dlsym(dlopen("libvulkan.so.1", RTLD_NOW), name));
}

VkResult list_extensions(VkPhysicalDevice device, const char* layer, uint32_t* count,
                         VkExtensionProperties* all) {
  const VkResult result = from_loader<PFN_vkEnumerateDeviceExtensionProperties>(
      "vkEnumerateDeviceExtensionProperties")(device, layer, count, all);
  if (all != nullptr) kSubset.copy(all[*count].extensionName, kSubset.size());
  ++*count;
  return result;
}

VkResult create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo* given,
                       const VkAllocationCallbacks* allocator, VkDevice* device) {
  std::vector names(given->ppEnabledExtensionNames,
                    given->ppEnabledExtensionNames + given->enabledExtensionCount);
  was_subset_enabled = std::erase(names, kSubset) == 1;
  VkDeviceCreateInfo info = *given;
  info.enabledExtensionCount = static_cast<uint32_t>(names.size());
  info.ppEnabledExtensionNames = names.data();
  return from_loader<PFN_vkCreateDevice>("vkCreateDevice")(physical, &info, allocator, device);
}

TEST(Portability, SuchADriverIsListedAndItsSubsetEnabled) {
  const std::string manifest = "portability_driver.json";
  std::ofstream(manifest) << R"({"file_format_version": "1.0.1", "ICD": {"api_version": "1.1.230",
      "library_path": "libvulkan_lvp.so", "is_portability_driver": true}})";
  setenv("VK_ICD_FILENAMES", ("./" + manifest).c_str(), 1);

  const VkInstanceCreateInfo plain{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO};
  VkInstance instance = VK_NULL_HANDLE;
  EXPECT_EQ(from_loader<PFN_vkCreateInstance>("vkCreateInstance")(&plain, nullptr, &instance),
            VK_ERROR_INCOMPATIBLE_DRIVER);

  const sg::Context ctx("vulkan");
  EXPECT_TRUE(was_subset_enabled);
}

}  // namespace

// The runtime gets each of Vulkan's functions from this one.
PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char* pName) {
  const std::string_view name = pName;
  if (name == "vkEnumerateDeviceExtensionProperties")
    return reinterpret_cast<PFN_vkVoidFunction>(list_extensions);
  if (name == "vkCreateDevice") return reinterpret_cast<PFN_vkVoidFunction>(create_device);
  return from_loader<PFN_vkGetInstanceProcAddr>("vkGetInstanceProcAddr")(instance, pName);
}
