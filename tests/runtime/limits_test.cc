// Windows, refusals and features, on devices whose limits the interposer sets.
#include "tests/runtime/interposer.h"
#include "tests/runtime/support.h"

namespace stridegen::runtime_test {
namespace {

using sg::Array;

constexpr int64_t kRange = kSmallGpuBufferRange;

// Whether the runtime neither allocates nor makes a driver call that could fail.
template <class Action>
bool costs_nothing(const Action& action) {
  constexpr int64_t kPlenty = 1000;
  interposer().countdown = kPlenty;
  action();
  return std::exchange(interposer().countdown, -1) == kPlenty;
}

class Windows : public testing::Test {
 protected:
  // Of `whole`, at a byte.
  uint32_t word_at(int64_t byte) { return download(whole).at(byte / 4); }

  sg::Context ctx = open_with("vulkan", {.small_gpu = true});
  Array whole = upload(ctx, count_from(0, kRange));  // Four times what can be bound.
  Shader fold = Shader::fold(ctx);
};

TEST_F(Windows, OnlyAViewThatEndsPastTheLimitGetsOne) {
  EXPECT_EQ(BoundView(ctx, handle(whole), 1000, kRange).window, nullptr);
  const BoundView view(ctx, handle(whole), 1000, kRange + 1);
  EXPECT_NE(view.window, nullptr);
  EXPECT_EQ(view.start, 768);
  EXPECT_EQ(view.info.bytes, 4 * kRange);
  for (const auto& [first, end] : {std::pair{kRange, 4 * kRange + 1},
                                   {-1, 2 * kRange},
                                   {2 * kRange, 2 * kRange},
                                   {3 * kRange, 2 * kRange},
                                   {INT64_MIN, INT64_MAX}}) {
    const BoundView outside(ctx, handle(whole), first, end);
    EXPECT_EQ(outside.window, nullptr) << first << " to " << end;
    EXPECT_EQ(outside.start, 0);
  }
}

TEST_F(Windows, OnlyAViewThatIsItselfTooLongIsRefused) {
  EXPECT_EQ(BoundView(ctx, handle(whole), 511, 256 + kRange).start, 256);
  EXPECT_TRUE(throws([&] { BoundView(ctx, handle(whole), 511, 257 + kRange); }, SG_ERR_LIMIT,
                     {"k: X spans 65537", "65536"}));
}

TEST_F(Windows, EqualViewsShareOneUntilBothLetGo) {
  const BoundView first(ctx, handle(whole), kRange, kRange + 4);
  EXPECT_EQ(BoundView(ctx, handle(whole), kRange, kRange + 4).window, first.window);
  EXPECT_NE(BoundView(ctx, handle(whole), kRange + 256, kRange + 260).window, first.window);
}

TEST_F(Windows, OneServesAsABufferOfItsOwn) {
  const sg_services& services = *ctx.get()->services;
  const BoundView middle(ctx, handle(whole), kRange, kRange + 4);
  const BoundView last(ctx, handle(whole), 4 * kRange - 4, 4 * kRange);
  sg_memory_info info{};
  ctx.check(services.describe_memory(ctx, "k", "X", middle.window, &info));
  EXPECT_EQ(info.bytes, kRange);
  const BoundView inner(ctx, last.window, 252, 256);
  EXPECT_EQ(inner.info.bytes, 256);
  EXPECT_EQ(inner.window, nullptr);
  const std::array<sg_memory_use, 2> uses = {
      {{"X", middle.window, 0, 0}, {"Y", last.window, 1, 1}}};
  EXPECT_EQ(services.check_memory(ctx, "k", uses.data(), 2), SG_OK);
  ctx.check(fold.run(ctx, {middle.window, last.window}, {64, 0}, {1, 1, 1}));
  EXPECT_EQ(word_at(4 * kRange - 4), kRange / 4 + 63);
}

TEST_F(Windows, OneThatIsReusedWithinABatchBindsItsNewRange) {
  const Array other = upload(ctx, Words(kRange, 5));
  const Array y = upload(ctx, {0});
  const auto add = [&](const Array& from, int64_t first) {
    const BoundView view(ctx, handle(from), first, first + 4);
    ctx.check(fold.run(ctx, {view.window, handle(y)}, {1, 1}, {1, 1, 1}));
  };
  add(whole, kRange);
  add(whole, 2 * kRange);
  add(other, 2 * kRange);
  EXPECT_TRUE(costs_nothing([&] { add(other, 2 * kRange); }));
  EXPECT_EQ(download(y), Words{kRange / 4 + kRange / 2 + 5 + 5});
}

TEST_F(Windows, OneIsOrderedAsMemoryOfItsParent) {
  const BoundView first(ctx, handle(whole), 256, kRange + 4);
  const BoundView second(ctx, handle(whole), 512, kRange + 4);
  const auto barriers_before = [&](void* memory) {
    const int64_t so_far = interposer().barriers;
    ctx.check(fold.run(ctx, {memory, memory}, {256, 1}, {4, 1, 1}));
    return interposer().barriers - so_far;
  };
  EXPECT_EQ(barriers_before(handle(whole)), 1);  // it starts a batch
  EXPECT_EQ(barriers_before(first.window), 1);
  EXPECT_EQ(barriers_before(second.window), 1);
  EXPECT_EQ(barriers_before(handle(whole)), 1);
  EXPECT_EQ(word_at(512), 128 * 16);
}

TEST(Limits, AViewPastTwoGibibytesGetsAWindowThoughTheDeviceCouldBindIt) {
  const sg::Context ctx = open_with("vulkan", {.small_gpu = true, .buffer_range = UINT32_MAX});
  constexpr int64_t kTwo = int64_t{1} << 31;
  DLTensor tensor{};  // Nothing is launched, so the buffer need not exist.
  ctx.check(sg_tensor_wrap_vulkan_buffer(ctx, &tensor, 1, 4 * kTwo));
  EXPECT_EQ(BoundView(ctx, tensor.data, kTwo - 4, kTwo).window, nullptr);
  const BoundView view(ctx, tensor.data, kTwo, kTwo + 1);
  EXPECT_EQ(view.start, kTwo);
  const BoundView inner(ctx, view.window, kTwo + 256, kTwo + 257);
  EXPECT_EQ(inner.start, kTwo + 256);
  EXPECT_NE(inner.window, view.window);
}

TEST(Limits, ATablePastTheBindingRangeIsRefused) {
  const sg::Context ctx = open_with("vulkan", {.small_gpu = true});
  const std::array<uint64_t, 2> id = {1, 2};
  void* table = nullptr;
  const sg_status status = ctx.get()->services->constant_memory(
      ctx, "k", id.data(), Words(kRange).data(), kRange + 4, &table);
  EXPECT_TRUE(refused(ctx, status, SG_ERR_LIMIT, {"k: a table", "65540", "65536"}));
}

TEST(Limits, ScalarsPastThePushConstantsCountAsABuffer) {
  const sg::Context ctx = open_with("vulkan", {.small_gpu = true, .buffers_in_a_shader = 1});
  EXPECT_TRUE(Shader::number(ctx).fits(ctx));
  Shader pick = Shader::pick(ctx);
  EXPECT_TRUE(costs_nothing([&] { EXPECT_FALSE(pick.fits(ctx)); }));
  EXPECT_TRUE(refused(ctx, pick.prepare(ctx), SG_ERR_LIMIT, {"2 buffers", "allows 1"}));
}

TEST(Limits, ARefusalThatTookABuildIsRemembered) {
  for (const auto& [settings, words] :
       {std::pair{Interposer{.kernel_group_size = 32}, "64 invocations"},
        {Interposer{.kernel_local_bytes = 2'000'000'000}, "2000000000 bytes of shared memory"}}) {
    const sg::Context ctx = open_with("opencl", settings);
    Shader fold = Shader::fold(ctx);
    EXPECT_FALSE(fold.fits(ctx));
    EXPECT_TRUE(costs_nothing([&] { EXPECT_FALSE(fold.fits(ctx)); }));
    EXPECT_STREQ(sg_context_error(ctx), "");
    EXPECT_TRUE(refused(ctx, fold.prepare(ctx), SG_ERR_LIMIT, {words}));
    EXPECT_EQ(ctx.count(SG_COUNT_BUILDS), 1);
  }
}

}  // namespace
}  // namespace stridegen::runtime_test
