// Loads Vulkan at run time, chooses a physical device, and enables the features that shaders use.
#include "runtime/vulkan/connection.h"

#include <algorithm>
#include <string_view>
#include <vector>

#include "runtime/drivers.h"
#include "runtime/failure.h"
#include "runtime/fork.h"

namespace stridegen::runtime {
namespace vulkan {
namespace {

constexpr uint32_t kCoreFeatures = SG_FEATURE_IMAGES | SG_FEATURE_IMAGE_3D_WRITES;

// A portability driver, such as MoltenVK, offers a subset of Vulkan. The loader lists one only on
// request, and its device needs the second extension. Not all headers have these names.
constexpr const char* kPortabilityEnumeration = "VK_KHR_portability_enumeration";
constexpr const char* kPortabilitySubset = "VK_KHR_portability_subset";
constexpr VkInstanceCreateFlags kEnumeratePortability = 1;

// The loader loads, starts and unloads whole drivers with each instance. That is rare, so a mutex
// serialises it, rather than relying on every driver's locking.
os::Mutex& instance_mutex() {
  static os::Mutex mutex;
  return mutex;
}

// A driver stops with its last instance, so a child that is forked after that may start it anew.
constinit DriverUsers users("Vulkan");

std::string result_name(VkResult result) {
#define X(name) \
  case name: return #name;
  // clang-format off
  switch (result) {
    X(VK_TIMEOUT) X(VK_INCOMPLETE) X(VK_ERROR_OUT_OF_HOST_MEMORY) X(VK_ERROR_OUT_OF_DEVICE_MEMORY)
    X(VK_ERROR_INITIALIZATION_FAILED) X(VK_ERROR_DEVICE_LOST) X(VK_ERROR_MEMORY_MAP_FAILED)
    X(VK_ERROR_LAYER_NOT_PRESENT) X(VK_ERROR_EXTENSION_NOT_PRESENT) X(VK_ERROR_FEATURE_NOT_PRESENT)
    X(VK_ERROR_INCOMPATIBLE_DRIVER) X(VK_ERROR_TOO_MANY_OBJECTS) X(VK_ERROR_FORMAT_NOT_SUPPORTED)
    X(VK_ERROR_FRAGMENTED_POOL) X(VK_ERROR_UNKNOWN) X(VK_ERROR_OUT_OF_POOL_MEMORY)
    X(VK_ERROR_VALIDATION_FAILED_EXT) X(VK_ERROR_INVALID_SHADER_NV)
    default: return text("the error ", static_cast<int>(result));
  }
  // clang-format on
#undef X
}

PFN_vkGetInstanceProcAddr system_loader() {
  static const auto loader = reinterpret_cast<PFN_vkGetInstanceProcAddr>(
      driver_function(os::Api::kVulkan, "vkGetInstanceProcAddr"));
  return loader;
}

template <class Function>
void load(Function& function, PFN_vkVoidFunction address, const char* name) {
  if (address == nullptr) fail(SG_ERR_DRIVER, "Vulkan 1.1 is needed, but ", name, " is missing");
  function = reinterpret_cast<Function>(address);
}

void load_instance_functions(Connection& vk, PFN_vkGetInstanceProcAddr loader) {
#define STRIDEGEN_LOAD(name) load(vk.name, loader(vk.instance, #name), #name);
  STRIDEGEN_VULKAN_INSTANCE_FUNCTIONS(STRIDEGEN_LOAD)
#undef STRIDEGEN_LOAD
}

void load_device(Connection& vk) {
#define STRIDEGEN_LOAD(name) load(vk.name, vk.vkGetDeviceProcAddr(vk.device, #name), #name);
  STRIDEGEN_VULKAN_DEVICE_FUNCTIONS(STRIDEGEN_LOAD)
#undef STRIDEGEN_LOAD
  VkPhysicalDeviceMaintenance3Properties maintenance{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES};
  VkPhysicalDeviceProperties2 properties{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                         .pNext = &maintenance};
  vk.vkGetPhysicalDeviceProperties2(vk.physical_device, &properties);
  vk.properties = properties.properties;
  vk.allocation_bytes = maintenance.maxMemoryAllocationSize;
  vk.vkGetPhysicalDeviceMemoryProperties(vk.physical_device, &vk.memory);
}

bool has_extension(const std::vector<VkExtensionProperties>& offered, std::string_view name) {
  return std::ranges::any_of(
      offered, [&](const VkExtensionProperties& each) { return each.extensionName == name; });
}

bool offers_portability_drivers() {
  const char* call = "vkEnumerateInstanceExtensionProperties";
  PFN_vkEnumerateInstanceExtensionProperties enumerate = nullptr;
  load(enumerate, system_loader()(nullptr, call), call);
  uint32_t count = 0;
  check(enumerate(nullptr, &count, nullptr), call);
  std::vector<VkExtensionProperties> offered(count);
  check(enumerate(nullptr, &count, offered.data()), call);
  return has_extension(offered, kPortabilityEnumeration);
}

std::unique_ptr<Connection> create_instance() {
  auto vk = std::make_unique<Connection>();
  vk->owns_handles = true;
  const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                      .pEngineName = "stridegen",
                                      .apiVersion = VK_API_VERSION_1_1};
  VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                            .pApplicationInfo = &application};
  PFN_vkCreateInstance create = nullptr;
  load(create, system_loader()(nullptr, "vkCreateInstance"), "vkCreateInstance");
  const os::Lock lock(instance_mutex());
  // The loader would unload each driver with its last instance. NVIDIA's takes more of the
  // process's static thread-local storage at each load, and after 30 it cannot be loaded.
  os::keeping_new_libraries([&] {
    if (offers_portability_drivers()) {
      info.flags = kEnumeratePortability;
      info.enabledExtensionCount = 1;
      info.ppEnabledExtensionNames = &kPortabilityEnumeration;
    }
    VkInstance instance = VK_NULL_HANDLE;
    check(create(&info, nullptr, &instance), "vkCreateInstance");
    vk->instance = instance;
    load_instance_functions(*vk, system_loader());
  });
  return vk;
}

struct Candidate {
  VkPhysicalDevice handle;
  VkPhysicalDeviceProperties properties;
  uint32_t queue_family;
};

// Those that can compute with Vulkan 1.1: discrete GPUs, then integrated ones, then the rest.
std::vector<Candidate> find_devices(const Connection& vk) {
  const os::Lock lock(instance_mutex());
  uint32_t count = 0;
  check(vk.vkEnumeratePhysicalDevices(vk.instance, &count, nullptr), "vkEnumeratePhysicalDevices");
  std::vector<VkPhysicalDevice> handles(count);
  check(vk.vkEnumeratePhysicalDevices(vk.instance, &count, handles.data()),
        "vkEnumeratePhysicalDevices");
  handles.resize(count);

  std::vector<Candidate> found;
  for (VkPhysicalDevice handle : handles) {
    Candidate candidate{.handle = handle};
    vk.vkGetPhysicalDeviceProperties(handle, &candidate.properties);
    vk.vkGetPhysicalDeviceQueueFamilyProperties(handle, &count, nullptr);
    std::vector<VkQueueFamilyProperties> families(count);
    vk.vkGetPhysicalDeviceQueueFamilyProperties(handle, &count, families.data());
    const auto computes = std::ranges::find_if(families, [](const auto& family) {
      return (family.queueFlags & VK_QUEUE_COMPUTE_BIT) != 0;
    });
    if (computes == families.end() || candidate.properties.apiVersion < VK_API_VERSION_1_1)
      continue;
    candidate.queue_family = static_cast<uint32_t>(computes - families.begin());

    const auto rank = [](const Candidate& each) {
      const VkPhysicalDeviceType type = each.properties.deviceType;
      if (type == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU) return 0;
      return type == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU ? 1 : 2;
    };
    found.insert(std::ranges::upper_bound(found, rank(candidate), {}, rank), candidate);
  }
  return found;
}

// What a device offers of all that shaders may use, as the chain that enables it.
class Offer {
 public:
  Offer(const Connection& vk, VkPhysicalDevice device) {
    uint32_t count = 0;
    const char* call = "vkEnumerateDeviceExtensionProperties";
    check(vk.vkEnumerateDeviceExtensionProperties(device, nullptr, &count, nullptr), call);
    std::vector<VkExtensionProperties> offered(count);
    check(vk.vkEnumerateDeviceExtensionProperties(device, nullptr, &count, offered.data()), call);
    const auto take = [&](const char* name) {
      const bool has = has_extension(offered, name);
      if (has) extensions.push_back(name);
      return has;
    };
    const auto link = [&](auto& member) { member.pNext = std::exchange(chain.pNext, &member); };

    take(kPortabilitySubset);
    link(storage16_);
    if (take(VK_KHR_8BIT_STORAGE_EXTENSION_NAME)) link(storage8_);
    if (take(VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME)) link(narrow_arithmetic_);
    if (take(VK_KHR_SHADER_ATOMIC_INT64_EXTENSION_NAME)) link(atomics64_);
    if (take(VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME)) link(dot_product_);
    vk.vkGetPhysicalDeviceFeatures2(device, &chain);
    // Not all the core features: robustBufferAccess, for one, costs time.
    const VkPhysicalDeviceFeatures core = chain.features;
    chain.features = {.shaderStorageImageExtendedFormats = core.shaderStorageImageExtendedFormats,
                      .shaderFloat64 = core.shaderFloat64,
                      .shaderInt64 = core.shaderInt64,
                      .shaderInt16 = core.shaderInt16};

    if (!take(VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME)) return;
    VkPhysicalDeviceProperties2 properties{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                           .pNext = &float_controls_};
    vk.vkGetPhysicalDeviceProperties2(device, &properties);
  }
  Offer(const Offer&) = delete;
  Offer& operator=(const Offer&) = delete;
  ~Offer() = default;

  [[nodiscard]] uint32_t features() const {
    const auto bit = [](VkBool32 has, uint32_t feature) { return has != VK_FALSE ? feature : 0; };
    const VkPhysicalDeviceFeatures& core = chain.features;
    return kCoreFeatures |
           bit(dot_product_.shaderIntegerDotProduct, SG_FEATURE_INTEGER_DOT_PRODUCT) |
           bit(core.shaderInt64, SG_FEATURE_INT64) | bit(core.shaderFloat64, SG_FEATURE_FLOAT64) |
           bit(storage8_.storageBuffer8BitAccess, SG_FEATURE_STORAGE_8BIT) |
           bit(storage16_.storageBuffer16BitAccess, SG_FEATURE_STORAGE_16BIT) |
           bit(core.shaderStorageImageExtendedFormats, SG_FEATURE_EXTENDED_IMAGE_FORMATS) |
           bit(float_controls_.shaderSignedZeroInfNanPreserveFloat32, SG_FEATURE_FLOAT32_SPECIALS) |
           bit(float_controls_.shaderSignedZeroInfNanPreserveFloat64, SG_FEATURE_FLOAT64_SPECIALS);
  }

  [[nodiscard]] const VkPhysicalDeviceFloatControlsProperties& float_controls() const {
    return float_controls_;
  }

  VkPhysicalDeviceFeatures2 chain{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  std::vector<const char*> extensions;

 private:
  VkPhysicalDevice16BitStorageFeatures storage16_{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES};
  VkPhysicalDevice8BitStorageFeatures storage8_{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_8BIT_STORAGE_FEATURES};
  VkPhysicalDeviceShaderFloat16Int8Features narrow_arithmetic_{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES};
  VkPhysicalDeviceShaderAtomicInt64Features atomics64_{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_ATOMIC_INT64_FEATURES};
  VkPhysicalDeviceShaderIntegerDotProductFeaturesKHR dot_product_{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES_KHR};
  VkPhysicalDeviceFloatControlsProperties float_controls_{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES};
};

void create_device(Connection& vk) {
  const Offer offer(vk, vk.physical_device);
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = vk.queue_family,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
  const VkDeviceCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
      .pNext = &offer.chain,
      .queueCreateInfoCount = 1,
      .pQueueCreateInfos = &queue,
      .enabledExtensionCount = static_cast<uint32_t>(offer.extensions.size()),
      .ppEnabledExtensionNames = offer.extensions.data()};
  VkDevice device = VK_NULL_HANDLE;
  const os::Lock lock(instance_mutex());
  check(vk.vkCreateDevice(vk.physical_device, &info, nullptr, &device), "vkCreateDevice");
  vk.device = device;
  vk.features = offer.features();
  vk.float_controls = offer.float_controls();
}

}  // namespace

void check(VkResult result, const char* call) {
  if (result != VK_SUCCESS) fail(SG_ERR_DRIVER, call, " reported ", result_name(result));
}

void check_allocation(VkResult result, const char* call, VkDeviceSize bytes) {
  if (result == VK_ERROR_OUT_OF_HOST_MEMORY || result == VK_ERROR_OUT_OF_DEVICE_MEMORY ||
      result == VK_ERROR_TOO_MANY_OBJECTS) {
    fail(SG_ERR_MEMORY, "cannot allocate ", bytes, " bytes: ", call, " reported ",
         result_name(result));
  }
  check(result, call);
}

std::unique_ptr<Connection> Connection::open(int index) {
  std::unique_ptr<Connection> vk = create_instance();
  const std::vector<Candidate> devices = find_devices(*vk);
  if (static_cast<size_t>(index) >= devices.size()) {
    fail(SG_ERR_DRIVER, "there is no device vulkan:", index,
         "; the number of Vulkan 1.1 devices is ", devices.size());
  }
  vk->index = index;
  vk->physical_device = devices[index].handle;
  vk->queue_family = devices[index].queue_family;
  create_device(*vk);
  load_device(*vk);
  vk->vkGetDeviceQueue(vk->device, vk->queue_family, 0, &vk->queue);
  return vk;
}

std::unique_ptr<Connection> Connection::adopt(const sg_vulkan_device& theirs) {
  auto vk = std::make_unique<Connection>();
  vk->instance = static_cast<VkInstance>(theirs.instance);
  vk->physical_device = static_cast<VkPhysicalDevice>(theirs.physical_device);
  vk->device = static_cast<VkDevice>(theirs.device);
  vk->queue = static_cast<VkQueue>(theirs.queue);
  vk->queue_family = theirs.queue_family;
  load_instance_functions(
      *vk, theirs.get_instance_proc_addr != nullptr
               ? reinterpret_cast<PFN_vkGetInstanceProcAddr>(theirs.get_instance_proc_addr)
               : system_loader());
  const std::vector<Candidate> devices = find_devices(*vk);
  const auto listed = std::ranges::find(devices, vk->physical_device, &Candidate::handle);
  if (listed == devices.end()) fail(SG_ERR_DRIVER, "the device cannot compute with Vulkan 1.1");
  vk->index = static_cast<int>(listed - devices.begin());
  const Offer offer(*vk, vk->physical_device);
  vk->features = (theirs.features | kCoreFeatures) & offer.features();
  // Either feature says that the caller enabled the extension.
  if ((theirs.features & (SG_FEATURE_FLOAT32_SPECIALS | SG_FEATURE_FLOAT64_SPECIALS)) != 0) {
    vk->float_controls = offer.float_controls();
  }
  load_device(*vk);
  return vk;
}

Connection::Connection() { users.add(); }

Connection::~Connection() {
  if (owns_handles) {
    const os::Lock lock(instance_mutex());
    if (device != VK_NULL_HANDLE) vkDestroyDevice(device, nullptr);
    if (vkDestroyInstance != nullptr) vkDestroyInstance(instance, nullptr);
  }
  users.remove();
}

}  // namespace vulkan

std::vector<DeviceSummary> list_vulkan_devices() {
  const std::unique_ptr<vulkan::Connection> vk = vulkan::create_instance();
  std::vector<DeviceSummary> list;
  for (const vulkan::Candidate& device : vulkan::find_devices(*vk)) {
    const uint32_t version = device.properties.apiVersion;
    list.push_back({text(device.properties.deviceName, ", Vulkan ", VK_API_VERSION_MAJOR(version),
                         ".", VK_API_VERSION_MINOR(version)),
                    vulkan::Offer(*vk, device.handle).features()});
  }
  return list;
}

}  // namespace stridegen::runtime
