// The rounding modes that reach the driver. device_test.cc runs such shaders, also under the
// validation layer.
#include <algorithm>

#include "tests/runtime/interposer.h"
#include "tests/runtime/support.h"

namespace stridegen::runtime_test {
namespace {

constexpr auto kAll = VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL;
constexpr auto kOnly32 = VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_32_BIT_ONLY;
constexpr auto kNone = VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE;

sg::Context open_offering(uint32_t widths, VkShaderFloatControlsIndependence independence) {
  return open_with(
      "vulkan",
      {.small_gpu = true, .rounding_widths = widths, .rounding_independence = independence});
}

// The widths of each OpExecutionMode RoundingModeRTE that the driver is given, in rising order.
Words declared_widths(const sg::Context& ctx, Shader shader) {
  latest_spirv().clear();
  ctx.check(shader.prepare(ctx));
  const Words& spirv = latest_spirv();
  EXPECT_FALSE(spirv.empty());
  Words widths;
  for (size_t at = 5; at < spirv.size(); at += spirv[at] >> 16U) {
    if (spirv[at] == (4U << 16U | 16U) && spirv[at + 2] == 4462) widths.push_back(spirv[at + 3]);
  }
  std::ranges::sort(widths);
  return widths;
}

TEST(Rounding, IsDeclaredForTheWidthsInUseAndThoseTiedToThem) {
  struct Case {
    uint32_t offered;
    VkShaderFloatControlsIndependence independence;
    Words for_float;
    Words for_float_and_double;
  };
  for (const Case& each : {Case{16 | 32 | 64, kAll, {32}, {32, 64}},
                           {16 | 32 | 64, kOnly32, {32}, {16, 32, 64}},
                           {16 | 32 | 64, kNone, {16, 32, 64}, {16, 32, 64}},
                           {16 | 32, kAll, {32}, {32}},
                           {16 | 32, kOnly32, {32}, {32}},
                           {16 | 32, kNone, {16, 32}, {}},
                           {16, kAll, {}, {}}}) {
    SCOPED_TRACE(testing::Message() << each.offered << ", " << each.independence);
    const sg::Context ctx = open_offering(each.offered, each.independence);
    EXPECT_EQ(declared_widths(ctx, Shader::fold(ctx)), Words{});
    EXPECT_EQ(declared_widths(ctx, Shader::round(ctx, 32)), each.for_float);
    EXPECT_EQ(declared_widths(ctx, Shader::round(ctx, 64)), each.for_float_and_double);
  }
}

TEST(Rounding, AShaderThatDeclaresAModeIsLeftAlone) {
  const sg::Context ctx = open_offering(32, kAll);
  ASSERT_EQ(declared_widths(ctx, Shader::round(ctx, 32)), Words{32});
  const Words declaring = latest_spirv();
  Shader again = Shader::round(ctx, 32);
  again.set_code({reinterpret_cast<const char*>(declaring.data()), 4 * declaring.size()});
  EXPECT_EQ(declared_widths(ctx, again), Words{32});
  EXPECT_EQ(latest_spirv(), declaring);
}

}  // namespace
}  // namespace stridegen::runtime_test
