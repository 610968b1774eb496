#include "runtime/vulkan/rounding.h"

#include <algorithm>
#include <array>
#include <span>
#include <string_view>

namespace stridegen::runtime::vulkan {
namespace {

// The numbers are the SPIR-V specification's.
constexpr size_t kHeaderWords = 5;
constexpr uint32_t kOpExtension = 10;
constexpr uint32_t kOpEntryPoint = 15;
constexpr uint32_t kOpExecutionMode = 16;
constexpr uint32_t kOpCapability = 17;
constexpr uint32_t kOpTypeFloat = 22;
constexpr uint32_t kModeRte = 4462;
constexpr uint32_t kModeRtz = 4463;
constexpr uint32_t kCapabilityRte = 4467;

// Each width is a power of two, so a set of widths is their bitwise or.
constexpr std::array<uint32_t, 3> kWidths = {16, 32, 64};

constexpr uint32_t first_word(uint32_t opcode, uint32_t words) { return words << 16U | opcode; }

constexpr std::array<uint32_t, 7> kExtension = [] {
  constexpr std::string_view kName = "SPV_KHR_float_controls";
  std::array<uint32_t, 7> words = {first_word(kOpExtension, 7)};
  for (size_t i = 0; i < kName.size(); ++i) {
    words.at(1 + i / 4) |= static_cast<uint32_t>(kName[i]) << (i % 4 * 8);
  }
  return words;
}();

// The widths that must have the same mode as this one, itself included.
uint32_t tied_to(uint32_t width, VkShaderFloatControlsIndependence independence) {
  switch (independence) {
    case VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL: return width;
    case VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_32_BIT_ONLY: return width == 32 ? 32U : 16U | 64U;
    default: return 16U | 32U | 64U;
  }
}

uint32_t widths_to_declare(uint32_t used, const VkPhysicalDeviceFloatControlsProperties& device) {
  const uint32_t offered = (device.shaderRoundingModeRTEFloat16 != VK_FALSE ? 16U : 0U) |
                           (device.shaderRoundingModeRTEFloat32 != VK_FALSE ? 32U : 0U) |
                           (device.shaderRoundingModeRTEFloat64 != VK_FALSE ? 64U : 0U);
  uint32_t declared = 0;
  for (const uint32_t width : kWidths) {
    const uint32_t used_together = used & tied_to(width, device.roundingModeIndependence);
    if (used_together != 0 && (used_together & ~offered) == 0) declared |= width & offered;
  }
  return declared;
}

}  // namespace

void declare_round_to_nearest_even(std::vector<uint32_t>& spirv,
                                   const VkPhysicalDeviceFloatControlsProperties& device) {
  uint32_t used = 0;
  bool has_extension = false;
  std::vector<uint32_t> entry_points;
  size_t after_capabilities = kHeaderWords;
  size_t after_entry_points = 0;
  for (size_t at = kHeaderWords; at < spirv.size();) {
    const uint32_t opcode = spirv[at] & 0xFFFFU;
    const size_t words = spirv[at] >> 16U;
    if (words == 0 || words > spirv.size() - at) return;  // The driver reports it.
    const auto op = std::span(spirv).subspan(at, words);
    at += words;
    if (opcode == kOpCapability) after_capabilities = at;
    if (std::ranges::equal(op, kExtension)) has_extension = true;
    if (words < 3) continue;
    if (opcode == kOpExecutionMode && (op[2] == kModeRte || op[2] == kModeRtz)) return;
    if (opcode == kOpTypeFloat) used |= op[2];
    if (opcode == kOpEntryPoint) {
      entry_points.push_back(op[2]);
      after_entry_points = at;
    }
  }
  const uint32_t declared = widths_to_declare(used, device);
  if (declared == 0 || entry_points.empty()) return;

  // A module's sections have a fixed order. Inserting from the back keeps the offsets right.
  const auto insert = [&](size_t at, std::span<const uint32_t> op) {
    spirv.insert(spirv.begin() + static_cast<std::ptrdiff_t>(at), op.begin(), op.end());
  };
  for (const uint32_t entry : entry_points) {
    for (const uint32_t width : kWidths) {
      if ((declared & width) == 0) continue;
      insert(after_entry_points,
             std::array{first_word(kOpExecutionMode, 4), entry, kModeRte, width});
    }
  }
  if (!has_extension) insert(after_capabilities, kExtension);
  insert(after_capabilities, std::array{first_word(kOpCapability, 2), kCapabilityRte});
}

}  // namespace stridegen::runtime::vulkan
