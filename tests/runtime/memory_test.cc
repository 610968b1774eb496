// Where Vulkan tensors get their memory, and when they give it back.
#include "tests/runtime/interposer.h"
#include "tests/runtime/support.h"

namespace stridegen::runtime_test {
namespace {

using sg::Array;

constexpr uint64_t kMiB = 1 << 20;

Array buffer_of(const sg::Context& ctx, uint64_t bytes) {
  return {ctx, {static_cast<int64_t>(bytes / 4)}, kU32};
}

TEST(Heaps, TheNextTypeOfMemoryServesWhenOneIsFull) {
  const sg::Context ctx =
      open_with("vulkan", {.small_gpu = true, .local_bytes = 50 * kMiB, .host_bytes = 80 * kMiB});
  const Array first = buffer_of(ctx, 32 * kMiB);
  EXPECT_EQ(memory_held().host_bytes, 0U);
  const Array second = buffer_of(ctx, 32 * kMiB);
  EXPECT_GE(memory_held().host_bytes, 32 * kMiB);
  const Array picture(ctx, {1024, 2048, 4}, kU32, sg::Form::separated({1}, SG_SCOPE_TEXTURE));
  EXPECT_GE(memory_held().host_bytes, 64 * kMiB);
  EXPECT_TRUE(throws([&] { buffer_of(ctx, 32 * kMiB); }, SG_ERR_MEMORY,
                     {"33554432 bytes", "VK_ERROR_OUT_OF_DEVICE_MEMORY"}));

  first.slice(0, 0, 2).copy_from({Words{1, 2}.data(), {2}});
  ctx.check(Shader::fold(ctx).run(ctx, {handle(first), handle(second)}, {2, 0}, {1, 1, 1}));
  EXPECT_EQ(download(second.slice(0, 0, 2)), (Words{1, 2}));
}

}  // namespace
}  // namespace stridegen::runtime_test
