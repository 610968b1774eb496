// What of an imported shader cache reaches the driver, and what happens when the driver fails.
#include <optional>
#include <set>

#include "tests/runtime/interposer.h"
#include "tests/runtime/support.h"

namespace stridegen::runtime_test {
namespace {

std::string cache_with_fold(const sg::Context& ctx) {
  ctx.check(Shader::fold(ctx).prepare(ctx));
  return ctx.export_shader_cache();
}

TEST(CacheAndDriver, VulkanIsGivenItsOwnDataAndNothingElse) {
  const std::string cache = cache_with_fold(open_with("vulkan", {.small_gpu = true}));
  EXPECT_EQ(interposer().builds_without_a_cache, 0);
  const int64_t created = calls_of("vkCreatePipelineCache");
  for (const Interposer& other : {Interposer{.small_gpu = true, .other_driver = true},
                                  Interposer{.small_gpu = true, .other_cache_uuid = true}}) {
    EXPECT_EQ(open_with("vulkan", other).import_shader_cache(cache), SG_CACHE_FOREIGN);
  }
  const sg::Context same = open_with("vulkan", {.small_gpu = true});
  EXPECT_EQ(same.import_shader_cache(cache.substr(0, cache.size() - 9)), SG_CACHE_DAMAGED);
  EXPECT_EQ(calls_of("vkCreatePipelineCache"), created);

  EXPECT_EQ(same.import_shader_cache(cache), SG_CACHE_ACCEPTED);
  same.check(Shader::fold(same).prepare(same));
  EXPECT_GE(latest_cache_data().size(), sizeof(VkPipelineCacheHeaderVersionOne));
  EXPECT_TRUE(cache.substr(0, cache.size() - 8).ends_with(latest_cache_data()));
  const int64_t merges = calls_of("vkMergePipelineCaches");
  EXPECT_EQ(same.import_shader_cache(cache), SG_CACHE_ACCEPTED);
  EXPECT_EQ(calls_of("vkMergePipelineCaches"), merges + 1);
}

TEST(CacheAndDriver, AnotherOpenClDriverIsGivenNoBinary) {
  const std::string cache = cache_with_fold(open_with("opencl", {}));
  const int64_t binaries = calls_of("clCreateProgramWithBinary");
  const sg::Context updated = open_with("opencl", {.other_driver = true});
  EXPECT_EQ(updated.import_shader_cache(cache), SG_CACHE_FOREIGN);
  updated.check(Shader::fold(updated).prepare(updated));
  EXPECT_EQ(calls_of("clCreateProgramWithBinary"), binaries);
}

// Fails each of the runtime's allocations and driver calls in turn, as faults_test.cc does.
TEST(CacheAndDriver, AFailureLeaksNothingAndARejectedBinaryIsBuiltFromSource) {
  std::set<std::string> survived;
  for (const char* device : {"opencl", "vulkan"}) {
    const std::string cache = cache_with_fold(open_with(device, {}));
    Interposer& state = interposer();
    for (int64_t failing_call = 0;; ++failing_call) {
      std::optional<sg::Context> ctx = open_with(device, {});
      state.countdown = failing_call;
      try {
        EXPECT_EQ(ctx->import_shader_cache(cache), SG_CACHE_ACCEPTED);
        EXPECT_GE(cache_with_fold(*ctx).size(), cache.size() / 2);
        if (state.failed_call != nullptr && ctx->count(SG_COUNT_BUILDS) == 1) {
          survived.insert(state.failed_call);
        }
      } catch (const sg::Error& error) {
        ASSERT_NE(state.failed_call, nullptr) << error.what();
      }
      state.countdown = -1;
      EXPECT_EQ(Shader::fold(*ctx).prepare(*ctx), SG_OK);
      ctx.reset();
      if (state.failed_call == nullptr) break;
      ASSERT_EQ(state.live_objects, 0) << "after " << state.failed_call << " failed";
    }
  }
  EXPECT_EQ(survived, (std::set<std::string>{"clBuildProgram", "clCreateKernel",
                                             "clCreateProgramWithBinary"}));
}

}  // namespace
}  // namespace stridegen::runtime_test
