// Where Vulkan tensors get their memory, and when they give it back.
#include <deque>
#include <optional>

#include "tests/runtime/interposer.h"
#include "tests/runtime/support.h"

namespace stridegen::runtime_test {
namespace {

using sg::Array;

constexpr uint64_t kMiB = 1 << 20;

Array buffer_of(const sg::Context& ctx, uint64_t bytes) {
  return {ctx, {static_cast<int64_t>(bytes / 4)}, kU32};
}

// Records a launch that uses the array, which the device has not seen when this returns.
void use(const sg::Context& ctx, const Array& array) {
  ctx.check(Shader::number(ctx).run(ctx, {handle(array)}, {1, 1}, {1, 1, 1}));
}

int64_t submissions_and_waits() {
  return calls_of("vkQueueSubmit") + calls_of("vkWaitForFences") + calls_of("vkQueueWaitIdle");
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

TEST(Heaps, FreedTensorsMakeRoomBeforeSlowerMemoryIsUsed) {
  const sg::Context ctx =
      open_with("vulkan", {.small_gpu = true, .local_bytes = 40 * kMiB, .host_bytes = 80 * kMiB});
  use(ctx, buffer_of(ctx, 32 * kMiB));
  use(ctx, buffer_of(ctx, 16 * kMiB));  // It leaves an empty shared block.
  use(ctx, buffer_of(ctx, 32 * kMiB));
  EXPECT_EQ(memory_held().host_bytes, 0U);
}

TEST(Heaps, ASmallTensorFitsWhereAWholeBlockDoesNot) {
  const sg::Context ctx = open_with("vulkan", {.small_gpu = true, .local_bytes = 100'000});
  const Array small = buffer_of(ctx, 80'000);
  EXPECT_GE(memory_held().local_bytes, 80'000U);
}

TEST(Blocks, ThereMayBeMoreSmallTensorsThanAllocations) {
  const sg::Context ctx = open_with("vulkan", {.small_gpu = true, .allocation_count = 4096});
  std::deque<Array> arrays;
  for (int i = 0; i < 10'000; ++i) arrays.push_back(buffer_of(ctx, 1000));
  EXPECT_LE(memory_held().objects, 5);
  EXPECT_LE(memory_held().local_bytes, 16 * kMiB);
  arrays.clear();
  EXPECT_EQ(memory_held().objects, 1);
}

TEST(Blocks, LargeTensorsPastTheNumberOfAllocationsAreRefused) {
  const sg::Context ctx = open_with("vulkan", {.small_gpu = true, .allocation_count = 18});
  const Array first = buffer_of(ctx, 17 * kMiB);
  std::optional<Array> second = buffer_of(ctx, 17 * kMiB);
  EXPECT_TRUE(throws([&] { buffer_of(ctx, 17 * kMiB); }, SG_ERR_LIMIT, {"only 18 allocations"}));
  use(ctx, *second);
  second.reset();
  const Array third = buffer_of(ctx, 17 * kMiB).slice(0, 0, 1);
  third.copy_from({Words{7}.data(), {1}});
  EXPECT_EQ(download(third), Words{7});
}

TEST(Blocks, FreedNeighboursMergeAndAreReused) {
  const sg::Context ctx = open_with("vulkan", {});
  std::vector<std::optional<Array>> quarters(4);
  for (auto& each : quarters) each = buffer_of(ctx, kMiB / 4);
  const int64_t allocations = calls_of("vkAllocateMemory");
  for (const int index : {0, 2, 1}) quarters[index].reset();
  for (int i = 0; i < 3; ++i) buffer_of(ctx, 3 * kMiB / 4);
  quarters.clear();
  for (int i = 0; i < 3; ++i) buffer_of(ctx, kMiB);
  EXPECT_EQ(calls_of("vkAllocateMemory"), allocations);
}

TEST(Freeing, DoesNotWaitAndTheMemoryReturnsAfterTheCalls) {
  const sg::Context ctx = open_with("vulkan", {});
  const int64_t before = submissions_and_waits();
  use(ctx, buffer_of(ctx, 32 * kMiB));
  use(ctx, buffer_of(ctx, 32 * kMiB));
  EXPECT_EQ(submissions_and_waits(), before);
  EXPECT_EQ(ctx.count(SG_COUNT_TENSOR_BYTES), 0);
  EXPECT_EQ(memory_held().objects, 2);
  ctx.sync();
  EXPECT_EQ(memory_held().objects, 0);
  buffer_of(ctx, 32 * kMiB);  // No call uses it.
  EXPECT_EQ(memory_held().objects, 0);
}

TEST(Freeing, HoldsABoundedAmountOfMemoryInALoopThatNeverWaits) {
  const sg::Context ctx = open_with("vulkan", {});
  for (int i = 0; i < 12; ++i) {
    use(ctx, buffer_of(ctx, 64 * kMiB));
    ASSERT_LE(memory_held().local_bytes, (256 + 64) * kMiB);
  }
}

}  // namespace
}  // namespace stridegen::runtime_test
