// Fault injection: makes each of the runtime's allocations and driver calls fail, one at a time.
#include <atomic>
#include <optional>
#include <set>
#include <thread>

#include "tests/runtime/interposer.h"
#include "tests/runtime/support.h"
#include "tests/runtime/views.h"

namespace stridegen::runtime_test {
namespace {

using sg::Array;

void use_cpu_services(const sg::Context& ctx) {
  const sg_services& services = *ctx.get()->services;
  ctx.set_threads(2);
  std::atomic<int64_t> iterations = 0;
  const sg_task add = [](void* closure, int64_t begin, int64_t end, int64_t /*worker*/) {
    *static_cast<std::atomic<int64_t>*>(closure) += end - begin;
  };
  services.parallel_for(ctx, 100, add, &iterations);
  EXPECT_EQ(iterations, 100);
  void* scratch = services.acquire_scratch(ctx, 100);
  ctx.check(scratch != nullptr ? SG_OK : SG_ERR_MEMORY);
  services.release_scratch(ctx, scratch);
}

void use_device_services(const sg::Context& ctx) {
  const sg_services& services = *ctx.get()->services;
  const sg_memory_info wanted{.bytes = 8};
  void* scratch = nullptr;
  ctx.check(services.acquire_memory(ctx, "k", &wanted, &scratch));
  services.release_memory(ctx, scratch);

  const Array y = upload(ctx, {0, 0});
  const std::array<uint64_t, 2> id = {1, 2};
  void* table = nullptr;
  ctx.check(services.constant_memory(ctx, "k", id.data(), Words{1, 2}.data(), 8, &table));
  ctx.check(Shader::fold(ctx).run(ctx, {table, handle(y)}, {2, 0}, {1, 1, 1}));
  // The input is freed while its launch is still only recorded.
  ctx.check(
      Shader::fold(ctx).run(ctx, {handle(upload(ctx, {3, 4})), handle(y)}, {2, 10}, {1, 1, 1}));
  if (ctx.get()->device_type == kDLVulkan) {
    ctx.check(Shader::pick(ctx).run(ctx, {handle(y)}, Words(40), {2, 1, 1}));
  }
  ctx.flush();
  EXPECT_EQ(download(y), (Words{13, 24}));
}

// Whatever does not throw must be right.
void use_everything(const sg::Context& ctx) {
  const Words values = count_from(0, 400);
  const int scope = ctx.is_cpu() ? SG_SCOPE_PAGED : SG_SCOPE_TEXTURE;
  const Array special =
      Array::upload(ctx, {values.data(), {20, 20}, {1, 20}}, sg::Form::separated({1}, scope));
  const Array plain = special.detach();
  plain.slice(1, 0, 17).copy_from(plain.slice(1, 3, 20).detach());
  plain.at(1, 0).copy_from(plain.at(1, 1));
  EXPECT_EQ(download(plain.detach().at(1, 0)), count_from(80, 20));
  ctx.is_cpu() ? use_cpu_services(ctx) : use_device_services(ctx);
  ctx.sync();
}

class InjectedFailures : public testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(On, InjectedFailures, testing::Values("cpu", "opencl", "vulkan"),
                         OnDevice::name);

TEST_P(InjectedFailures, EachGivesAStatusAndAMessageLeaksNothingAndLeavesTheContextWorking) {
  Interposer& state = interposer();
  std::set<std::string> failed_calls;
  for (int64_t failing_call = 0;; ++failing_call) {
    state = {.countdown = failing_call};
    std::optional<sg::Context> ctx;
    try {
      use_everything(ctx.emplace(GetParam()));
    } catch (const sg::Error& error) {
      ASSERT_NE(state.failed_call, nullptr) << error.what();
      EXPECT_TRUE(error.status() == SG_ERR_MEMORY || error.status() == SG_ERR_DRIVER)
          << error.what();
      const std::string message = error.what();
      const bool is_named = message.find(state.failed_call) != std::string::npos;
      EXPECT_TRUE(is_named || message.find("memory") != std::string::npos)
          << state.failed_call << ": " << message;
      if (ctx) {
        static_cast<void>(sg_sync(*ctx));  // It may still have lost work to report.
        EXPECT_NO_THROW(use_everything(*ctx)) << "after " << state.failed_call << ": " << message;
      }
    }
    ctx.reset();
    state.countdown = -1;
    if (state.failed_call == nullptr) break;
    ASSERT_EQ(state.live_objects, 0) << "after " << state.failed_call << " failed";
    failed_calls.insert(state.failed_call);
  }
  EXPECT_TRUE(failed_calls.contains("operator new"));
  EXPECT_EQ(failed_calls.contains("clEnqueueNDRangeKernel"), GetParam() == "opencl");
  EXPECT_EQ(failed_calls.contains("vkQueueSubmit"), GetParam() == "vulkan");
}

TEST(SharedFailure, IsReportedToEachThreadWhoseWorkWasLost) {
  const sg::Context ctx("vulkan");
  const Array y = upload(ctx, {1});
  ctx.check(Shader::fold(ctx).run(ctx, {handle(y), handle(y)}, {1, 1}, {1, 1, 1}));
  std::thread([&] {
    interposer().countdown = 0;
    EXPECT_EQ(sg_flush(ctx), SG_ERR_DRIVER);
  }).join();
  EXPECT_TRUE(throws([&] { download(y); }, SG_ERR_DRIVER, {"another thread"}));
  EXPECT_EQ(download(y), Words{1});
}

TEST(SmallGpu, OnlyDispatchesThatShareMemoryHaveABarrierBetweenThem) {
  interposer() = {.small_gpu = true};
  const sg::Context ctx("vulkan");
  const Array first = upload(ctx, {1});
  const Array second = upload(ctx, {2});
  Shader fold = Shader::fold(ctx);
  const auto barriers_before = [&](const Array& from, const Array& to) {
    const int64_t so_far = interposer().barriers;
    ctx.check(fold.run(ctx, {handle(from), handle(to)}, {1, 10}, {1, 1, 1}));
    return interposer().barriers - so_far;
  };
  EXPECT_EQ(barriers_before(first, first), 1);  // it starts a batch
  EXPECT_EQ(barriers_before(second, second), 0);
  EXPECT_EQ(barriers_before(first, second), 1);
  EXPECT_EQ(barriers_before(first, first), 1);
  EXPECT_EQ(download(first), Words{121});
  EXPECT_EQ(download(second), Words{231});
}

TEST(SmallGpu, CopiesAreStagedAndLongBuffersAreRefused) {
  interposer() = {.small_gpu = true};
  const sg::Context ctx("vulkan");
  use_everything(ctx);
  const Array first(ctx, {kParentBytes / 4}, kU32);
  const Array second(ctx, {kParentBytes / 4}, kU32);
  check_random_copies(ctx, first.tensor(), second.tensor(), 100);
  const int64_t copies = interposer().buffer_copies;
  const Array large = upload(ctx, count_from(0, kSmallGpuBufferRange));
  EXPECT_EQ(interposer().buffer_copies, copies + 1);

  sg_memory_info info{};
  EXPECT_TRUE(refused(ctx,
                      ctx.get()->services->describe_memory(ctx, "k", "X", handle(large), &info),
                      SG_ERR_LIMIT, {"k: X", "262144", "65536"}));
}

}  // namespace
}  // namespace stridegen::runtime_test
