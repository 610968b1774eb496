// What of an imported shader cache reaches the driver, and what happens when the driver fails.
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

// Imports, prepares and exports in a new context, with one call made to fail. True if one did, yet
// all three succeeded by building the shader.
bool builds_from_source_after_a_failure(const char* device, const std::string& cache,
                                        int64_t failing_call) {
  const sg::Context ctx = open_with(device, {});
  Interposer& state = interposer();
  state.countdown = failing_call;
  bool built = false;
  try {
    EXPECT_EQ(ctx.import_shader_cache(cache), SG_CACHE_ACCEPTED);
    EXPECT_GE(cache_with_fold(ctx).size(), cache.size() / 2);
    built = ctx.count(SG_COUNT_BUILDS) == 1;
  } catch (const sg::Error& error) {
    EXPECT_NE(state.failed_call, nullptr) << error.what();
  }
  state.countdown = -1;
  EXPECT_EQ(Shader::fold(ctx).prepare(ctx), SG_OK);
  return built && state.failed_call != nullptr;
}

// Fails each of the runtime's allocations and driver calls in turn, as faults_test.cc does.
TEST(CacheAndDriver, AFailureLeaksNothingAndARejectedBinaryIsBuiltFromSource) {
  std::set<std::string> survived;
  for (const char* device : {"opencl", "vulkan"}) {
    const std::string cache = cache_with_fold(open_with(device, {}));
    const Interposer& state = interposer();
    for (int64_t failing_call = 0;; ++failing_call) {
      if (builds_from_source_after_a_failure(device, cache, failing_call)) {
        survived.insert(state.failed_call);
      }
      if (state.failed_call == nullptr) break;
      ASSERT_EQ(state.live_objects, 0) << "after " << state.failed_call << " failed";
    }
  }
  EXPECT_EQ(survived, (std::set<std::string>{"clBuildProgram", "clCreateKernel",
                                             "clCreateProgramWithBinary"}));
}

}  // namespace
}  // namespace stridegen::runtime_test
