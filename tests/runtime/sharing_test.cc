// One context under several threads, and in a forked child.
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <barrier>
#include <functional>
#include <latch>
#include <optional>
#include <thread>

#include "tests/runtime/support.h"

namespace stridegen::runtime_test {
namespace {

using sg::Array;

void on_threads(uint32_t count, const std::function<void(uint32_t)>& work) {
  std::vector<std::jthread> threads;
  for (uint32_t number = 0; number < count; ++number) threads.emplace_back(work, number);
}

// The expectations of `work` must hold in a forked child, which must not hang.
void expect_in_child(const std::function<void()>& work) {
  ASSERT_EQ(std::fflush(nullptr), 0);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    EXPECT_NO_THROW(work());
    EXPECT_EQ(std::fflush(nullptr), 0);
    _exit(testing::Test::HasFailure() ? 1 : 0);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

// As a kernel does: fills scratch memory in a parallel loop, and reads it back.
void use_scratch(sg_context* ctx, int64_t count, uint32_t value) {
  struct Fill {
    uint32_t* words;
    uint32_t value;
  } fill = {static_cast<uint32_t*>(ctx->services->acquire_scratch(ctx, 4 * count)), value};
  ASSERT_NE(fill.words, nullptr);
  const sg_task task = [](void* closure, int64_t begin, int64_t end, int64_t /*worker*/) {
    const Fill& job = *static_cast<Fill*>(closure);
    std::fill(job.words + begin, job.words + end, job.value);
  };
  ctx->services->parallel_for(ctx, count, task, &fill);
  EXPECT_EQ(std::count(fill.words, fill.words + count, value), count);
  ctx->services->release_scratch(ctx, fill.words);
}

TEST(SharedContext, EachThreadHasItsOwnScratchAndItsLoopsRunInFull) {
  const sg::Context ctx;
  ctx.set_threads(3);
  on_threads(4, [&](uint32_t number) {
    for (int64_t call = 1; call <= 200; ++call) use_scratch(ctx, 100 * call + number, number);
  });
  EXPECT_LT(ctx.count(SG_COUNT_SCRATCH_BYTES), 4 * 100'000);
}

TEST(SharedContext, ScratchMayBeReleasedInAnyOrder) {
  const sg::Context ctx;
  const sg_services& services = *ctx.get()->services;
  void* first = services.acquire_scratch(ctx, 64);
  void* second = services.acquire_scratch(ctx, 64);
  services.release_scratch(ctx, first);
  EXPECT_EQ(services.acquire_scratch(ctx, 64), first);
  EXPECT_NE(services.acquire_scratch(ctx, 64), second);
}

TEST(SharedContext, TheNumberOfThreadsIsFixedWhileScratchIsHeld) {
  const sg::Context ctx;
  const sg_services& services = *ctx.get()->services;
  ctx.set_threads(2);
  void* first = services.acquire_scratch(ctx, 64);
  void* second = services.acquire_scratch(ctx, 64);
  services.release_scratch(ctx, first);
  EXPECT_TRUE(refused(ctx, sg_context_set_threads(ctx, 5), SG_ERR_BUSY, {"in use"}));
  EXPECT_EQ(ctx.get()->threads, 2);
  services.release_scratch(ctx, second);
  ctx.set_threads(5);
  EXPECT_EQ(ctx.get()->threads, 5);
  EXPECT_EQ(services.acquire_scratch(ctx, 64), first);
}

TEST(SharedContext, EachThreadReadsItsOwnMessage) {
  const sg::Context ctx;
  std::barrier all_have_failed(4);
  on_threads(4, [&](uint32_t number) {
    const int wrong = -100 - static_cast<int>(number);
    const sg_status status = sg_context_set_threads(ctx, wrong);
    all_have_failed.arrive_and_wait();
    EXPECT_TRUE(refused(ctx, status, SG_ERR_ARGS, {std::to_string(wrong)}));
  });
  // This thread has had no failure, so it gets the last of all.
  EXPECT_TRUE(refused(ctx, SG_ERR_ARGS, SG_ERR_ARGS, {"but is -10"}));
}

TEST(SharedContext, AMessageThatAKernelWroteItselfIsTheLatest) {
  const sg::Context ctx;
  EXPECT_EQ(sg_context_set_threads(ctx, -1), SG_ERR_ARGS);
  std::strcpy(ctx.get()->error, "mine: no");
  EXPECT_STREQ(sg_context_error(ctx), "mine: no");
}

class SharedDevice : public OnDevice {};
INSTANTIATE_TEST_SUITE_P(On, SharedDevice, testing::Values("opencl", "vulkan"), OnDevice::name);

TEST_P(SharedDevice, ThreadsAllocateLaunchCopyAndFreeAtOnce) {
  on_threads(3, [&](uint32_t number) {
    Shader fold = Shader::fold(ctx);
    const Array y = upload(ctx, Words(8));
    for (uint32_t call = 1; call <= 20; ++call) {
      const Array x = upload(ctx, Words(8, number + 1));
      ctx.check(fold.run(ctx, {handle(x), handle(y)}, {8, 1}, {1, 1, 1}));
      EXPECT_EQ(download(y), Words(8, call * (number + 1)));
    }
  });
  EXPECT_EQ(ctx.count(SG_COUNT_BUILDS), 1);
  EXPECT_EQ(ctx.count(SG_COUNT_TENSOR_BYTES), 0);
}

TEST_P(SharedDevice, ThreadsMayBeTheFirstToUseOneDeferredArray) {
  const Words values = count_from(0, 24);
  for (int round = 0; round < 20; ++round) {
    const Array array = Array::deferred(ctx, {values.data(), {4, 6}});
    std::barrier start(3);
    on_threads(3, [&](uint32_t row) {
      start.arrive_and_wait();
      EXPECT_EQ(download(array.at(0, row)), count_from(6 * row, 6));
      EXPECT_EQ(download(array), values);
    });
    EXPECT_EQ(ctx.count(SG_COUNT_TENSOR_BYTES), 96);
  }
}

TEST(ForkedChild, UsesACpuContextThatOtherThreadsWereUsing) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "unlike the C library's allocator, that of GCC 12's AddressSanitizer stays "
                  "locked in a child that is forked while another thread allocates";
#endif
  const sg::Context ctx;
  ctx.set_threads(2);
  std::latch started(1);
  const std::jthread other([&](const std::stop_token& stop) {
    ctx.get()->services->acquire_scratch(ctx, 64);
    for (started.count_down(); !stop.stop_requested();) {
      use_scratch(ctx, 1000, 1);
      EXPECT_EQ(download(upload(ctx, {5})), Words{5});
      EXPECT_EQ(sg_context_set_threads(ctx, 3), SG_ERR_BUSY);
    }
  });
  started.wait();
  for (int round = 0; round < 20; ++round) {
    expect_in_child([&] {
      ctx.set_threads(1);
#ifndef __SANITIZE_THREAD__  // ThreadSanitizer cannot follow threads that start after such a fork.
      ctx.set_threads(3);
#endif
      use_scratch(ctx, 1000, 2);
      EXPECT_EQ(download(upload(ctx, {6})), Words{6});
      EXPECT_TRUE(refused(ctx, sg_context_set_threads(ctx, -1), SG_ERR_ARGS, {"-1"}));
    });
  }
}

class ForkedChildOfDevice : public testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(On, ForkedChildOfDevice, testing::Values("opencl", "vulkan"),
                         OnDevice::name);

TEST_P(ForkedChildOfDevice, IsRefusedAndCanFreeEverything) {
  std::optional<sg::Context> ctx(GetParam());
  std::optional<Array> y = upload(*ctx, {1, 2});
  Shader fold = Shader::fold(*ctx);
  const auto launch = [&] { return fold.run(*ctx, {handle(*y), handle(*y)}, {2, 1}, {1, 1, 1}); };
  ctx->check(launch());
  expect_in_child([&] {
    EXPECT_TRUE(refused(*ctx, launch(), SG_ERR_DRIVER, {"fold: ", "forked"}));
    EXPECT_TRUE(refused(*ctx, sg_sync(*ctx), SG_ERR_DRIVER, {"forked"}));
    EXPECT_TRUE(refused(*ctx, sg_flush(*ctx), SG_ERR_DRIVER, {"forked"}));
    EXPECT_TRUE(throws([&] { download(*y); }, SG_ERR_DRIVER, {"forked"}));
    EXPECT_TRUE(throws([&] { upload(*ctx, {1}); }, SG_ERR_DRIVER, {"forked"}));
    y.reset();
    EXPECT_EQ(ctx->count(SG_COUNT_TENSOR_BYTES), 0);
    ctx.reset();
    EXPECT_TRUE(throws([&] { return sg::Context(GetParam()); }, SG_ERR_DRIVER, {"forked"}));
  });
  ctx->check(launch());
  EXPECT_EQ(download(*y), (Words{4, 8}));
}

TEST(ForkedChild, ListsNoDeviceOfADriverInUse) {
  const sg::Context opencl("opencl");
  const sg::Context vulkan("vulkan");
  expect_in_child([] {
    std::string names;
    sg_list_devices(
        [](void* all, const sg_device_info* info) {
          *static_cast<std::string*>(all) += info->name;
        },
        &names);
    EXPECT_EQ(names, "cpu");
  });
}

#ifndef __SANITIZE_THREAD__
TEST(ForkedChild, OpensVulkanOnceTheParentHasClosedIt) {
  EXPECT_EQ(download(upload(sg::Context("vulkan"), {1})), Words{1});
  expect_in_child([] {
    const sg::Context ctx("vulkan");
    const Array y = upload(ctx, {3});
    ctx.check(Shader::fold(ctx).run(ctx, {handle(y), handle(y)}, {1, 1}, {1, 1, 1}));
    EXPECT_EQ(download(y), Words{6});
  });
}
#endif

}  // namespace
}  // namespace stridegen::runtime_test
