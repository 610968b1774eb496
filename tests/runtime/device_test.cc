// The device services and images. A test with "Large" in its name is too slow under Oclgrind.
#include <malloc.h>

#include <algorithm>
#include <random>
#include <thread>

#include "tests/runtime/support.h"
#include "tests/runtime/views.h"

namespace stridegen::runtime_test {
namespace {

using sg::Array;
using sg::Form;

class Devices : public OnDevice {
 protected:
  const sg_services& services() { return *ctx.get()->services; }

  sg_memory_info describe(void* memory) {
    sg_memory_info info{};
    ctx.check(services().describe_memory(ctx, "k", "X", memory, &info));
    return info;
  }

  void* acquire(const sg_memory_info& wanted) {
    void* memory = nullptr;
    ctx.check(services().acquire_memory(ctx, "k", &wanted, &memory));
    return memory;
  }

  Array image(const sg::Shape& shape, DLDataType dtype, std::vector<int32_t> separators) {
    return {ctx, shape, dtype, Form::separated(std::move(separators), SG_SCOPE_TEXTURE)};
  }
};

INSTANTIATE_TEST_SUITE_P(On, Devices, testing::Values("opencl", "vulkan"), OnDevice::name);

TEST_P(Devices, LaunchesRunInOrderAndBuildOnce) {
  const Array x = upload(ctx, count_from(1, 70));
  const Array y = upload(ctx, count_from(5, 70));
  Words expected_x = download(x);
  Words expected_y = download(y);
  for (uint32_t call = 0; call < 300; ++call) {
    Shader fold = Shader::fold(ctx);  // At another address, or at one that another has had.
    const bool back = call % 3 == 0;
    ctx.check(
        fold.run(ctx, {handle(back ? y : x), handle(back ? x : y)}, {70, 2 * call + 1}, {2, 1, 1}));
    Words& written = back ? expected_x : expected_y;
    for (size_t i = 0; i < 70; ++i) {
      written[i] = written[i] * (2 * call + 1) + (back ? expected_y : expected_x)[i];
    }
  }
  EXPECT_EQ(download(x), expected_x);
  EXPECT_EQ(download(y), expected_y);
  EXPECT_EQ(ctx.count(SG_COUNT_BUILDS), 1);
}

TEST_P(Devices, MemoryMayBeFreedOrRewrittenWhileALaunchUsesIt) {
  Shader fold = Shader::fold(ctx);
  const Array y = upload(ctx, Words(3));
  for (uint32_t call = 1; call <= 10; ++call) {
    const Array x = upload(ctx, Words(3, call));
    ctx.check(fold.run(ctx, {handle(x), handle(y)}, {3, 1}, {1, 1, 1}));
    if (call % 2 == 0) x.copy_from({Words(3, 1000).data(), {3}});
  }
  EXPECT_EQ(download(y), Words(3, 55));
}

TEST_P(Devices, AnEmptyGridDoesNothingAndANullHandleCanBeBound) {
  const Array y = upload(ctx, {9});
  Shader fold = Shader::fold(ctx);
  ctx.check(fold.run(ctx, {handle(y), handle(y)}, {1, 5}, {1, 0, 1}));
  ctx.check(fold.run(ctx, {nullptr, handle(y)}, {0, 5}, {1, 1, 1}));
  EXPECT_EQ(download(y), Words{9});
}

TEST_P(Devices, LargeGridsCoverEachGroupOnce) {
  Shader number = Shader::number(ctx);
  for (const Grid& grid : {Grid{140'000, 2, 1}, Grid{2, 65'536, 1}, Grid{1, 2, 70'000}}) {
    const auto groups = static_cast<size_t>(grid[0] * grid[1] * grid[2]);
    const Array y = upload(ctx, Words(groups));
    ctx.check(number.run(ctx, {handle(y)},
                         {static_cast<uint32_t>(grid[0]), static_cast<uint32_t>(grid[1])}, grid));
    EXPECT_TRUE(download(y) == count_from(0, groups));
  }
}

TEST_P(Devices, ScalarsPastThePushConstantsArriveWithEachLaunch) {
  Shader pick = Shader::pick(ctx);
  const Array y = upload(ctx, Words(40));
  for (uint32_t call = 0; call < 200; ++call) {
    ctx.check(pick.run(ctx, {handle(y)}, count_from(call, 40), {40, 1, 1}));
  }
  const Words got = download(y);
  for (uint32_t i = 0; i < 40; ++i) EXPECT_EQ(got[i], 199 * 100 + 200 * i);
}

TEST_P(Devices, LargeGridsWorkWithScalarsPastThePushConstants) {
  const Array y = upload(ctx, Words(70'000));
  ctx.check(Shader::pick(ctx).run(ctx, {handle(y)}, count_from(3, 40), {70'000, 1, 1}));
  const Words got = download(y);
  for (uint32_t i = 0; i < 70'000; ++i) ASSERT_EQ(got[i], 3 + i % 40);
}

TEST_P(Devices, LargeLoopsRunInFullOrAreRefused) {
  Shader spin = Shader::spin(ctx);
  for (const uint32_t iterations : {65'534U, 65'535U, 65'536U, 100'000U}) {
    if (const sg_status status = spin.prepare(ctx, iterations); status != SG_OK) {
      EXPECT_GT(iterations, 65'535U);
      EXPECT_TRUE(
          refused(ctx, status, SG_ERR_LIMIT, {"spin: ", std::to_string(iterations), "65535"}));
      continue;
    }
    const Array y = upload(ctx, {0});
    ctx.check(spin.run(ctx, {handle(y)}, {iterations}, {1, 1, 1}));
    uint32_t expected = 0;
    for (uint32_t i = 0; i < iterations; ++i) expected = expected * 3 + 1;
    EXPECT_EQ(download(y), Words{expected}) << iterations;
  }
}

TEST_P(Devices, AShaderPastALimitIsRefusedWithBothSizes) {
  Shader oversized = Shader::fold(ctx);
  oversized.shader.group_size[0] = 1'000'000;
  EXPECT_TRUE(refused(ctx, oversized.prepare(ctx), SG_ERR_LIMIT, {"fold: ", "1000000", "allows"}));
  Shader greedy = Shader::fold(ctx);
  greedy.shader.shared_bytes = 2'000'000'000;
  EXPECT_TRUE(refused(ctx, greedy.prepare(ctx), SG_ERR_LIMIT, {"2000000000", "shared memory"}));
  Shader later = Shader::fold(ctx);
  later.shader.features = 1U << 30U;
  EXPECT_TRUE(refused(ctx, later.prepare(ctx), SG_ERR_LIMIT, {"feature number 30"}));
  EXPECT_EQ(Shader::fold(ctx).prepare(ctx), SG_OK);
}

TEST_P(Devices, TryPrepareAnswersForALimitWithoutAMessage) {
  Shader oversized = Shader::fold(ctx);
  oversized.shader.group_size[0] = 1'000'000;
  EXPECT_FALSE(oversized.fits(ctx));
  Shader later = Shader::fold(ctx);
  later.shader.features = 1U << 30U;
  EXPECT_FALSE(later.fits(ctx));
  EXPECT_STREQ(sg_context_error(ctx), "");
  EXPECT_EQ(ctx.count(SG_COUNT_BUILDS), 0);

  Shader fold = Shader::fold(ctx);
  EXPECT_TRUE(fold.fits(ctx));
  EXPECT_EQ(ctx.count(SG_COUNT_BUILDS), 1);
  const bool ends_loops = fold.prepare(ctx, 1 << 20) == SG_ERR_LIMIT;
  EXPECT_EQ(fold.fits(ctx, 1 << 20), !ends_loops);
}

TEST_P(Devices, ConstantMemoryIsUploadedOnceForEachId) {
  const auto table = [&](uint64_t number, const Words& values) {
    const std::array<uint64_t, 2> id = {7, number};
    void* memory = nullptr;
    ctx.check(services().constant_memory(ctx, "k", id.data(), values.data(),
                                         static_cast<int64_t>(4 * values.size()), &memory));
    return memory;
  };
  void* first = table(1, {1, 2, 3});
  services().release_memory(ctx, first);  // The context owns it, so this does nothing.
  EXPECT_EQ(table(1, {9, 9, 9}), first);
  EXPECT_EQ(describe(first).bytes, 12);
  const Array y = upload(ctx, Words(3));
  Shader fold = Shader::fold(ctx);
  ctx.check(fold.run(ctx, {first, handle(y)}, {3, 10}, {1, 1, 1}));
  ctx.check(fold.run(ctx, {table(2, {4, 5, 6}), handle(y)}, {3, 10}, {1, 1, 1}));
  ctx.check(fold.run(ctx, {table(3, {}), handle(y)}, {0, 10}, {1, 1, 1}));
  EXPECT_EQ(download(y), (Words{14, 25, 36}));
}

TEST_P(Devices, AViewOfASmallBufferOrAnImageGetsNoWindow) {
  const Array buffer = upload(ctx, Words(1000));
  const BoundView view(ctx, handle(buffer), 3000, 4000);
  EXPECT_EQ(view.info.bytes, 4000);
  EXPECT_EQ(view.window, nullptr);
  EXPECT_EQ(view.start, 0);
  const Array picture = image({2, 3, 4}, kU32, {1});
  const BoundView texels(ctx, handle(picture), int64_t{1} << 32, int64_t{1} << 33);
  EXPECT_EQ(texels.info.kind, SG_MEMORY_IMAGE_2D);
  EXPECT_EQ(texels.window, nullptr);
  EXPECT_TRUE(throws([&] { BoundView(ctx, nullptr, 0, 4); }, SG_ERR_NULL, {"k: X"}));
}

// Past what lavapipe can bind. Other drivers need no window for it.
TEST(Vulkan, SmallViewsAtBothEndsOfALongBufferCanBeBound) {
  const sg::Context ctx("vulkan");
  constexpr int64_t kWords = 33 << 20;
  const Array whole(ctx, {kWords}, kU32);
  whole.slice(0, 0, 2).copy_from({Words{1, 2}.data(), {2}});
  whole.slice(0, kWords - 64, kWords - 62).copy_from({Words{3, 4}.data(), {2}});
  const BoundView head(ctx, handle(whole), 0, 8);
  EXPECT_EQ(head.window, nullptr);
  const BoundView tail(ctx, handle(whole), 4 * kWords - 256, 4 * kWords - 248);
  if (tail.window == nullptr) GTEST_SKIP() << "the device binds the whole buffer";
  ctx.check(Shader::fold(ctx).run(ctx, {handle(whole), tail.window}, {2, 10}, {1, 1, 1}));
  EXPECT_EQ(download(whole.slice(0, kWords - 64, kWords - 62)), (Words{31, 42}));
}

TEST(Vulkan, TensorsThatShareAllocationsKeepTheirValuesAsOthersComeAndGo) {
  const sg::Context ctx("vulkan");
  Shader fold = Shader::fold(ctx);
  std::mt19937 random(1);
  std::vector<std::pair<Array, Words>> live;
  const auto check_and_free = [&](size_t index) {
    EXPECT_TRUE(download(live[index].first) == live[index].second);
    live.erase(live.begin() + static_cast<std::ptrdiff_t>(index));
  };
  for (uint32_t step = 0; step < 400; ++step) {
    const uint32_t count = 1 + random() % (step % 10 == 0 ? 100'000 : 300);
    const Words values = count_from(step << 20U, count);
    if (step % 7 == 0) {
      const Words texels = count_from(step << 20U, size_t{4} * (1 + count % 50));
      const sg::Shape shape = {1 + count % 50, 1, 4};
      live.emplace_back(
          Array::upload(ctx, {texels.data(), shape}, Form::separated({1}, SG_SCOPE_TEXTURE)),
          texels);
    } else {
      // The input is freed while the launch is only recorded.
      const Array y(ctx, {count}, kU32);
      ctx.check(fold.run(ctx, {handle(upload(ctx, values)), handle(y)}, {count, 0},
                         {(count + 63) / 64, 1, 1}));
      live.emplace_back(y, values);
    }
    if (random() % 5 < 2) check_and_free(random() % live.size());
  }
  while (!live.empty()) check_and_free(random() % live.size());
}

// The validation layer would report it if the feature were offered but not enabled.
TEST(Vulkan, IntegerDotProductsAreEnabled) {
  const sg::Context ctx("vulkan");
  const Array y = upload(ctx, {0x01020304});
  ctx.check(Shader::dot(ctx).run(ctx, {handle(y)}, {0x05060708}, {1, 1, 1}));
  EXPECT_EQ(download(y), Words{5 + 12 + 21 + 32});
}

TEST(Vulkan, FloatsRoundToNearestEven) {
  const sg::Context ctx("vulkan");
  constexpr uint32_t kBase = 1U << 24U;  // From here on an f32 holds only even numbers.
  for (const int bits : {32, 64}) {
    const Array y = upload(ctx, {kBase, kBase + 2});
    ctx.check(Shader::round(ctx, bits).run(ctx, {handle(y)}, {1}, {2, 1, 1}));
    EXPECT_EQ(download(y), (Words{kBase, kBase + 4})) << bits;
  }
}

TEST(OpenCl, ABuildFailureComesWithItsLog) {
  const sg::Context ctx("opencl");
  Shader broken = Shader::fold(ctx);
  broken.set_code("kernel void fold() { no_such_name = 1; }");
  EXPECT_TRUE(refused(ctx, broken.prepare(ctx), SG_ERR_DRIVER,
                      {"fold: ", "CL_BUILD_PROGRAM_FAILURE", "no_such_name"}));
  EXPECT_TRUE(throws([&] { broken.fits(ctx); }, SG_ERR_DRIVER, {"no_such_name"}));
  EXPECT_EQ(Shader::fold(ctx).prepare(ctx), SG_OK);
}

TEST(Vulkan, ABufferPastTheBindingRangeIsRefusedBeforeAnyLaunch) {
  const sg::Context ctx("vulkan");
  const sg_memory_info wanted{.bytes = int64_t{1} << 32};
  void* memory = nullptr;
  EXPECT_TRUE(refused(ctx, ctx.get()->services->acquire_memory(ctx, "k", &wanted, &memory),
                      SG_ERR_LIMIT, {"k: ", "4294967296"}));
}

TEST_P(Devices, BuffersReportTheSizeAskedForAndHoldWholeWords) {
  const std::vector<uint8_t> bytes = {1, 2, 3, 4, 5};
  const Array y = Array::upload(ctx, {bytes.data(), {5}});
  EXPECT_EQ(describe(handle(y)).bytes, 5);
  ctx.check(
      Shader::fold(ctx).run(ctx, {handle(upload(ctx, {0, 7})), handle(y)}, {2, 1}, {1, 1, 1}));
  EXPECT_EQ(y.to_vector<uint8_t>(), (std::vector<uint8_t>{1, 2, 3, 4, 12}));
}

TEST_P(Devices, ScratchIsReusedAndStaysBoundedAsSizesGrow) {
  const sg_memory_info picture{SG_MEMORY_IMAGE_2D, 0, {3, 2, 1}, 4, kDLFloat + 256 * 32};
  for (int call = 0; call < 3; ++call) {
    const std::array held = {acquire({.bytes = 1001}), acquire({.bytes = 0}),
                             acquire({.bytes = 1001}), acquire(picture)};
    EXPECT_NE(held[0], held[2]);
    EXPECT_EQ(describe(held[0]).bytes, 1001);
    EXPECT_EQ(describe(held[3]).extent[0], 3);
    for (void* memory : held) services().release_memory(ctx, memory);
    services().release_memory(ctx, nullptr);
    EXPECT_EQ(ctx.count(SG_COUNT_ALLOCATIONS), 4);
  }
  for (int64_t size = 1; size <= 100; ++size) {
    services().release_memory(ctx, acquire({.bytes = 10'000 + 10 * size}));
    sg_memory_info wider = picture;
    wider.extent[0] = size;
    services().release_memory(ctx, acquire(wider));
  }
  EXPECT_LT(ctx.count(SG_COUNT_ALLOCATIONS), 110);
  EXPECT_LT(ctx.count(SG_COUNT_SCRATCH_BYTES), 70'000);
}

TEST_P(Devices, LargeNumbersOfCallsHoldMemoryFlat) {
  Shader fold = Shader::fold(ctx);
  const Array one = upload(ctx, {1});
  const Array counter = upload(ctx, {0});
  size_t max_bytes = 0;
  const auto run = [&](int calls) {
    for (int call = 0; call < calls; ++call) {
      void* scratch = acquire({.bytes = 4});
      ctx.check(fold.run(ctx, {handle(one), scratch}, {1, 0}, {1, 1, 1}));
      ctx.check(fold.run(ctx, {scratch, handle(counter)}, {1, 1}, {1, 1, 1}));
      services().release_memory(ctx, scratch);
      if (call % 1000 == 0) max_bytes = std::max(max_bytes, mallinfo2().uordblks);
    }
  };
  run(5'000);
  const size_t early_bytes = max_bytes;
  run(95'000);
  EXPECT_LT(max_bytes, early_bytes + (4U << 20U));
  EXPECT_EQ(download(counter), Words{100'000});
}

TEST_P(Devices, LargeNumbersOfThreadsMayEachStartAContext) {
  std::vector<std::jthread> threads;
  for (uint32_t factor = 1; factor <= 4; ++factor) {
    threads.emplace_back([factor, device = GetParam()] {
      const sg::Context own(device);
      const Array y = upload(own, {5});
      own.check(Shader::fold(own).run(own, {handle(y), handle(y)}, {1, factor}, {1, 1, 1}));
      EXPECT_EQ(download(y), Words{5 * factor + 5});
    });
  }
}

TEST_P(Devices, ImageExtentsAreThePhysicalShapeInTexels) {
  const auto form = [&](const sg::Shape& shape, std::vector<int32_t> separators) {
    const sg_memory_info info = describe(handle(image(shape, sg::kF16, std::move(separators))));
    EXPECT_EQ(info.dtype, kDLFloat + 256 * 16);
    return sg::Shape{info.kind, info.extent[0], info.extent[1], info.extent[2], info.channels};
  };
  EXPECT_EQ(form({2, 2, 7, 9, 4}, {3}), (sg::Shape{SG_MEMORY_IMAGE_2D, 9, 28, 1, 4}));
  EXPECT_EQ(form({2, 3, 5, 3}, {1, 2}), (sg::Shape{SG_MEMORY_IMAGE_3D, 15, 3, 2, 1}));
  EXPECT_EQ(form({6, 4}, {1}), (sg::Shape{SG_MEMORY_IMAGE_2D, 1, 6, 1, 4}));
}

TEST_P(Devices, AnImagePastTheLimitIsRefusedWithBothSizes) {
  EXPECT_TRUE(throws([&] { image({1 << 20, 3, 4}, kU32, {1}); }, SG_ERR_LIMIT,
                     {"3 x 1048576", "limit of "}));
  EXPECT_TRUE(throws([&] { image({2, 2}, sg::dtype_of<double>(), {1}); }, SG_ERR_DTYPE, {"f64"}));
}

TEST_P(Devices, ShadersReadAndWriteImagesOfEveryFormat) {
  for (const ImageType& type : kImageTypes) {
    for (const int channels : {1, 4}) {
      for (const int dimensions : {2, 3}) {
        const uint32_t depth = dimensions == 3 ? 2 : 1;
        const sg::Shape shape = {depth, 3, 5, channels};
        const auto separators = dimensions == 3 ? std::vector{1, 2} : std::vector{2};
        const Array x = image(shape, type.dtype, separators);
        const Array y = image(shape, type.dtype, separators);
        // Each byte, of either sign, would start a normal float.
        std::vector<uint8_t> values(x.bytes());
        for (size_t i = 0; i < values.size(); ++i)
          values[i] = 16 + i * 7 % 97 + (i % 3 == 0 ? 128 : 0);
        x.copy_from({values.data(), type.dtype, shape});
        const Array ran = upload(ctx, {0});
        ctx.check(Shader::mirror(ctx, type, channels, dimensions)
                      .run(ctx, {handle(x), handle(y), handle(ran)}, {5, 3, depth}, {5, 3, depth}));

        std::vector<uint8_t> got(values.size());
        const int64_t texel = channels;
        y.copy_to({&got[got.size() - type.dtype.bits / 8],
                   type.dtype,
                   shape,
                   {-15 * texel, -5 * texel, -texel, -1}});
        EXPECT_EQ(got, values) << type.name << " x " << channels << ", " << dimensions << "-D";
      }
    }
  }
}

TEST_P(Devices, ImagesWithoutElementsCanBeBound) {
  for (const auto& [type, channels, dimensions] :
       {std::tuple{kImageTypes[0], 4, 2}, {kImageTypes[4], 1, 3}, {kImageTypes[3], 4, 3}}) {
    Shader mirror = Shader::mirror(ctx, type, channels, dimensions);
    void* empty = acquire(
        {dimensions, 0, {0, 1 << 20, 1}, channels, type.dtype.code + 256 * type.dtype.bits});
    for (void* source : {static_cast<void*>(nullptr), empty}) {
      const Array ran = upload(ctx, {0});
      ctx.check(mirror.run(ctx, {source, nullptr, handle(ran)}, {0, 0, 0}, {1, 1, 1}));
      EXPECT_EQ(download(ran), Words{1});
    }
  }
}

TEST_P(Devices, CopyBetweenRandomViewsOfImagesBuffersAndTheHost) {
  const Array picture = image({kParentBytes / 128, 8, 4}, kU32, {1});
  const Array buffer(ctx, {kParentBytes / 4}, kU32);
  check_random_copies(ctx, picture.tensor(), buffer.tensor(), 100);
}

// Run only by checked.cmake, under Oclgrind, to show that its log would report a bug.
TEST(Canary, DISABLED_oclgrind) {
  const sg::Context ctx("opencl");
  const Array y = upload(ctx, {0});
  EXPECT_EQ(Shader::number(ctx).run(ctx, {handle(y)}, {2, 1}, {2, 1, 1}), SG_OK);
}

}  // namespace
}  // namespace stridegen::runtime_test
