// Contexts, and the CPU services: threads and scratch memory.
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <filesystem>
#include <functional>
#include <map>
#include <thread>

#include "tests/runtime/support.h"

namespace stridegen::runtime_test {
namespace {

using Body = std::function<void(int64_t begin, int64_t end, int64_t worker)>;

void parallel_for(sg_context* ctx, int64_t count, Body body) {
  const sg_task task = [](void* closure, int64_t begin, int64_t end, int64_t worker) {
    (*static_cast<Body*>(closure))(begin, end, worker);
  };
  ctx->services->parallel_for(ctx, count, task, &body);
}

// Returns only if that many threads are in the loop at one time.
void meet(sg_context* ctx, int threads, const std::function<void()>& each = [] {}) {
  std::atomic<int> arrived = 0;
  parallel_for(ctx, threads, [&](int64_t /*begin*/, int64_t /*end*/, int64_t /*worker*/) {
    each();
    for (++arrived; arrived < threads;) std::this_thread::yield();
  });
}

int64_t thread_count() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

TEST(Context, UnknownDeviceLeavesAMessageAndAContextThatRefusesWork) {
  for (const std::string name :
       {"abacus", "cpu:1", "vulkan:x", "opencl:-1", "opencl:99", "vulkan:99"}) {
    sg_context* ctx = nullptr;
    const sg_status status = sg_context_create(name.c_str(), &ctx);
    EXPECT_TRUE(refused(ctx, status, SG_ERR_DRIVER, {name}));
    DLTensor scalar{.dtype = kU32};
    EXPECT_EQ(sg_tensor_alloc(ctx, &scalar, nullptr), SG_ERR_DRIVER);
    sg_context_destroy(ctx);
  }
}

TEST(Context, EveryListedDeviceOpensUnderItsName) {
  std::map<std::string, DLDevice> listed;
  sg_list_devices(
      [](void* closure, const sg_device_info* info) {
        EXPECT_STRNE(info->description, "");
        static_cast<decltype(listed)*>(closure)->emplace(info->name, info->device);
      },
      &listed);
  for (const char* name : {"cpu", "opencl:0", "vulkan:0"})
    EXPECT_TRUE(listed.contains(name)) << name;
  for (const auto& [name, device] : listed) {
    const sg::Context ctx(name);
    EXPECT_EQ(ctx.get()->device_type, device.device_type);
    EXPECT_EQ(ctx.get()->device_id, device.device_id);
  }
}

TEST(Context, ZeroedOrNullCopiesOnTheHostButAllocatesNothing) {
  sg_context zeroed{};
  for (sg_context* ctx : {&zeroed, static_cast<sg_context*>(nullptr)}) {
    const Words from = {1, 2};
    Words to(2);
    EXPECT_EQ(sg_tensor_copy(ctx, &sg::TensorView(from.data(), {2}).tensor(),
                             &sg::TensorView(to.data(), {2}).tensor()),
              SG_OK);
    EXPECT_EQ(to, from);
    EXPECT_EQ(sg_sync(ctx), SG_OK);
    DLTensor scalar{.dtype = kU32};
    EXPECT_EQ(sg_tensor_alloc(ctx, &scalar, nullptr), SG_ERR_NULL);
  }
  EXPECT_TRUE(refused(&zeroed, SG_ERR_NULL, SG_ERR_NULL, {"sg_context_create"}));
}

TEST(Context, OnTheCpuRefusesDeviceServices) {
  const sg::Context ctx;
  const sg_memory_info wanted{.bytes = 4};
  void* memory = nullptr;
  EXPECT_TRUE(refused(ctx, ctx.get()->services->acquire_memory(ctx, "k", &wanted, &memory),
                      SG_ERR_DEVICE, {"k: "}));
}

TEST(Threads, DefaultFollowsTheAffinityMask) {
  cpu_set_t all;
  ASSERT_EQ(sched_getaffinity(0, sizeof all, &all), 0);
  cpu_set_t one{};
  CPU_SET(sched_getcpu(), &one);
  ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
  const sg::Context ctx;
  EXPECT_EQ(ctx.get()->threads, 1);
  ctx.set_threads(5);
  EXPECT_EQ(ctx.get()->threads, 5);
  ctx.set_threads(0);
  EXPECT_EQ(ctx.get()->threads, 1);
  EXPECT_TRUE(refused(ctx, sg_context_set_threads(ctx, -3), SG_ERR_ARGS, {"-3"}));
  ASSERT_EQ(sched_setaffinity(0, sizeof all, &all), 0);
}

TEST(Threads, StartWithTheFirstLoop) {
  const int64_t before = thread_count();
  const sg::Context ctx;
  ctx.set_threads(4);
  EXPECT_LE(thread_count(), before);
  meet(ctx, 4, [] { EXPECT_GE(thread_count(), 4); });
}

TEST(Threads, RunEachIterationOnceAndNeverShareAWorker) {
  const sg::Context ctx;
  for (const int threads : {1, 2, 7, 3}) {
    ctx.set_threads(threads);
    for (int64_t count = 0; count < 600; ++count) {
      std::vector<int> runs(count);
      std::vector<std::atomic<int>> busy(threads);
      parallel_for(ctx, count, [&](int64_t begin, int64_t end, int64_t worker) {
        ASSERT_LT(begin, end);
        ASSERT_EQ(++busy.at(worker), 1);
        for (int64_t i = begin; i < end; ++i) ++runs.at(i);
        --busy[worker];
      });
      ASSERT_EQ(std::ranges::count(runs, 1), count);
    }
  }
}

TEST(Threads, CoverTheLargestCount) {
  const sg::Context ctx;
  ctx.set_threads(3);
  std::atomic<int64_t> iterations = 0;
  parallel_for(ctx, INT64_MAX,
               [&](int64_t begin, int64_t end, int64_t) { iterations += end - begin; });
  EXPECT_EQ(iterations, INT64_MAX);
}

TEST(Threads, WakeUpAfterSleeping) {
  const sg::Context ctx;
  ctx.set_threads(3);
  std::atomic<int> visits = 0;
  for (int round = 0; round < 5; ++round) {
    meet(ctx, 3, [&] { ++visits; });
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  EXPECT_EQ(visits, 15);
}

TEST(Threads, RunANestedLoopInPlace) {
  const sg::Context ctx;
  ctx.set_threads(3);
  std::atomic<int64_t> iterations = 0;
  meet(ctx, 3, [&] {
    parallel_for(ctx, 100, [&](int64_t begin, int64_t end, int64_t) { iterations += end - begin; });
  });
  EXPECT_EQ(iterations, 300);
}

TEST(Threads, TakeTheCallersRoundingMode) {
  const sg::Context ctx;
  ctx.set_threads(2);
  for (const int mode : {FE_TONEAREST, FE_UPWARD, FE_TONEAREST}) {
    std::fesetround(mode);
    meet(ctx, 2, [&] { EXPECT_EQ(std::fegetround(), mode); });
  }
}

TEST(Threads, WorkInAForkedChildAndStillInTheParent) {
  auto ctx = std::make_unique<sg::Context>();
  ctx->set_threads(3);
  meet(*ctx, 3);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
#ifndef __SANITIZE_THREAD__  // ThreadSanitizer cannot follow threads that start after such a fork.
    meet(*ctx, 3);
#endif
    ctx.reset();
    _exit(0);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
  meet(*ctx, 3);
}

TEST(Scratch, NestedBlocksAreDisjointAlignedAndReused) {
  const sg::Context ctx;
  const sg_services& services = *ctx.get()->services;
  for (int call = 0; call < 3; ++call) {
    auto* outer = static_cast<char*>(services.acquire_scratch(ctx, 1000));
    std::memset(outer, 1, 1000);
    for (const int64_t bytes : {0, 5'000'000, 70}) {
      void* inner = services.acquire_scratch(ctx, bytes);
      ASSERT_NE(inner, nullptr);
      EXPECT_EQ(reinterpret_cast<uintptr_t>(inner) % 64, 0U);
      std::memset(inner, 2, bytes);
      services.release_scratch(ctx, inner);
    }
    EXPECT_EQ(std::count(outer, outer + 1000, 1), 1000);
    services.release_scratch(ctx, outer);
    EXPECT_EQ(ctx.count(SG_COUNT_ALLOCATIONS), 3);
  }
  EXPECT_GE(ctx.count(SG_COUNT_SCRATCH_BYTES), 5'001'000);
  EXPECT_LT(ctx.count(SG_COUNT_SCRATCH_BYTES), 6'000'000);
}

TEST(Scratch, AnImpossibleSizeGivesNullAndLeavesTheStackWhole) {
  const sg::Context ctx;
  const sg_services& services = *ctx.get()->services;
  for (const int64_t bytes : {int64_t{-1}, int64_t{1} << 60, INT64_MAX}) {
    EXPECT_EQ(services.acquire_scratch(ctx, bytes), nullptr);
  }
  void* first = services.acquire_scratch(ctx, 8);
  services.release_scratch(ctx, first);
  EXPECT_EQ(services.acquire_scratch(ctx, 8), first);
}

}  // namespace
}  // namespace stridegen::runtime_test
