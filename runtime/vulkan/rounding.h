// Vulkan leaves the rounding of float arithmetic to the driver unless a shader declares a mode, and
// only some devices accept such a declaration. So it is added when the device is known.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/vulkan/connection.h"

namespace stridegen::runtime::vulkan {

// Adds RoundingModeRTE to a SPIR-V module, for the float widths that it uses and the device offers,
// and for any width that the device ties to those. A module that declares a mode keeps its own.
void declare_round_to_nearest_even(std::vector<uint32_t>& spirv,
                                   const VkPhysicalDeviceFloatControlsProperties& device);

}  // namespace stridegen::runtime::vulkan
