// Contexts and tensors over the caller's own OpenCL and Vulkan objects.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <vulkan/vulkan.h>

#include "tests/runtime/own_vulkan.h"
#include "tests/runtime/support.h"
#include "tests/runtime/views.h"

namespace stridegen::runtime_test {
namespace {

using sg::Array;

class OwnOpenCl : public testing::Test {
 protected:
  void SetUp() override {
    cl_platform_id platform = nullptr;
    ASSERT_EQ(clGetPlatformIDs(1, &platform, nullptr), CL_SUCCESS);
    ASSERT_EQ(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr), CL_SUCCESS);
    context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    queue = clCreateCommandQueue(context, device, 0, nullptr);
    ASSERT_NE(queue, nullptr);
  }
  void TearDown() override {
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
  }

  cl_mem image(cl_channel_order order, cl_channel_type type, Words& values) {
    const cl_image_format format{order, type};
    const cl_image_desc description{CL_MEM_OBJECT_IMAGE2D, 3, 2};
    return clCreateImage(context, CL_MEM_COPY_HOST_PTR, &format, &description, values.data(),
                         nullptr);
  }

  cl_device_id device = nullptr;
  cl_context context = nullptr;
  cl_command_queue queue = nullptr;
};

TEST_F(OwnOpenCl, LaunchesRunInOrderInTheCallersQueue) {
  const sg::Context ctx = sg::Context::from_opencl(queue);
  cl_mem buffer = clCreateBuffer(context, 0, 12, nullptr, nullptr);
  DLTensor tensor{};
  ctx.check(sg_tensor_wrap_opencl(ctx, &tensor, buffer));
  EXPECT_EQ(tensor.data, buffer);
  EXPECT_EQ(tensor.device.device_type, kDLOpenCL);
  clReleaseMemObject(buffer);  // The tensor has its own reference.

  const Words values = {1, 2, 3};
  Words got(3);
  clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, 12, values.data(), 0, nullptr, nullptr);
  ctx.check(Shader::fold(ctx).run(ctx, {buffer, buffer}, {3, 10}, {1, 1, 1}));
  clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 12, got.data(), 0, nullptr, nullptr);
  EXPECT_EQ(got, (Words{11, 22, 33}));
  sg_tensor_free(ctx, &tensor);
}

TEST_F(OwnOpenCl, AnImageIsUnderstoodWithOrWithoutWrapping) {
  const sg::Context ctx = sg::Context::from_opencl(queue);
  Words values = count_from(1, 24);
  cl_mem rgba = image(CL_RGBA, CL_UNSIGNED_INT32, values);
  sg::Shape shape = {2, 3, 4};
  DLTensor tensor{rgba, {kDLOpenCL, ctx.get()->device_id}, 3, kU32, shape.data()};
  EXPECT_EQ(download(Array::borrow(ctx, tensor)), values);
  EXPECT_FALSE(Array::borrow(ctx, tensor).is_compact());
  ctx.check(sg_tensor_wrap_opencl(ctx, &tensor, rgba));
  clReleaseMemObject(rgba);
  EXPECT_EQ(download(Array::borrow(ctx, tensor)), values);

  cl_mem normalised = image(CL_RGBA, CL_UNORM_INT8, values);
  EXPECT_TRUE(refused(ctx, sg_tensor_wrap_opencl(ctx, &tensor, normalised), SG_ERR_DTYPE));
  const sg::Context other("opencl");
  EXPECT_TRUE(refused(other, sg_tensor_wrap_opencl(other, &tensor, normalised), SG_ERR_DEVICE));
  clReleaseMemObject(normalised);
}

TEST_F(OwnOpenCl, AnOutOfOrderQueueIsRefused) {
  cl_command_queue unordered =
      clCreateCommandQueue(context, device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, nullptr);
  ASSERT_NE(unordered, nullptr);
  EXPECT_TRUE(throws([&] { sg::Context::from_opencl(unordered); }, SG_ERR_ARGS, {"in order"}));
  clReleaseCommandQueue(unordered);
}

class AdoptedVulkan : public testing::Test {
 protected:
  DLTensor wrap(const OwnVulkan::Buffer& buffer, int64_t bytes) {
    DLTensor tensor{};
    ctx.check(sg_tensor_wrap_vulkan_buffer(ctx, &tensor, reinterpret_cast<uint64_t>(buffer.handle),
                                           bytes));
    return tensor;
  }

  OwnVulkan own;
  sg::Context ctx{own.description};
};

TEST_F(AdoptedVulkan, FlushedLaunchesRunInOrderInTheCallersQueue) {
  const OwnVulkan::Buffer buffer = own.buffer(8);
  DLTensor tensor = wrap(buffer, 8);
  own.submit([&](VkCommandBuffer commands) { vkCmdFillBuffer(commands, buffer.handle, 0, 8, 3); });
  ctx.check(Shader::fold(ctx).run(ctx, {tensor.data, tensor.data}, {2, 10}, {1, 1, 1}));
  ctx.flush();
  own.wait();
  EXPECT_EQ(Words(buffer.words, buffer.words + 2), Words(2, 33));
  sg_tensor_free(ctx, &tensor);
}

// The runtime never maps these, so this is also the path of memory that the host cannot see.
TEST_F(AdoptedVulkan, CopiesBetweenRandomViewsGoThroughStaging) {
  check_random_copies(ctx, wrap(own.buffer(kParentBytes), kParentBytes),
                      wrap(own.buffer(kParentBytes), kParentBytes), 200);
}

TEST_F(AdoptedVulkan, AStagedCopyMayHaveMoreRowsThanOneCommandTakes) {
  const OwnVulkan::Buffer buffer = own.buffer(200'000);
  DLTensor tensor = wrap(buffer, 200'000);
  int64_t extent = 5'000;
  int64_t stride = 10;
  tensor = {tensor.data, tensor.device, 1, kU32, &extent, &stride};
  const Words values = count_from(1, extent);
  Array::borrow(ctx, tensor).copy_from({values.data(), {extent}});
  for (uint32_t i = 0; i < 50'000; ++i) ASSERT_EQ(buffer.words[i], i % 10 == 0 ? 1 + i / 10 : 0);
  EXPECT_EQ(download(Array::borrow(ctx, tensor)), values);
}

TEST_F(AdoptedVulkan, ABufferThatEndsInsideAWordIsRefusedForAtomics) {
  const sg_services& services = *ctx.get()->services;
  for (const int64_t bytes : {7, 8}) {
    DLTensor tensor = wrap(own.buffer(bytes), bytes);
    sg_memory_info info{};
    ctx.check(services.describe_memory(ctx, "k", "Y", tensor.data, &info));
    EXPECT_EQ(info.flags, bytes == 7 ? SG_MEMORY_FLAG_PARTIAL_WORD : 0);
    const sg_memory_use use = {"Y", tensor.data, 1, 1};
    EXPECT_EQ(services.check_memory(ctx, "k", &use, 1), bytes == 7 ? SG_ERR_BOUNDS : SG_OK);
    sg_tensor_free(ctx, &tensor);
  }
}

TEST_F(AdoptedVulkan, OneBufferHasOneHandleUntilItsLastTensorIsFreed) {
  const OwnVulkan::Buffer buffer = own.buffer(8);
  DLTensor first = wrap(buffer, 8);
  DLTensor second = wrap(buffer, 8);
  void* shared = first.data;
  EXPECT_EQ(second.data, shared);
  EXPECT_TRUE(throws([&] { wrap(buffer, 4); }, SG_ERR_ARGS, {"already"}));
  sg_memory_info info{};
  sg_tensor_free(ctx, &first);
  EXPECT_EQ(ctx.get()->services->describe_memory(ctx, "k", "X", shared, &info), SG_OK);
  sg_tensor_free(ctx, &second);
  EXPECT_TRUE(refused(ctx, ctx.get()->services->describe_memory(ctx, "k", "X", shared, &info),
                      SG_ERR_DEVICE, {"k: X "}));
}

TEST_F(AdoptedVulkan, FreeingAWrappedBufferWaitsForTheCallsThatUseIt) {
  const OwnVulkan::Buffer buffer = own.buffer(8);
  DLTensor tensor = wrap(buffer, 8);
  ctx.check(Shader::number(ctx).run(ctx, {tensor.data}, {2, 1}, {2, 1, 1}));
  sg_tensor_free(ctx, &tensor);
  EXPECT_EQ(buffer.words[1], 1U);
}

TEST_F(AdoptedVulkan, OnlyTheFeaturesThatTheCallerEnabledCount) {
  Shader shader = Shader::fold(ctx);
  shader.shader.features = SG_FEATURE_FLOAT64 | SG_FEATURE_STORAGE_8BIT | SG_FEATURE_IMAGES;
  EXPECT_TRUE(refused(ctx, shader.prepare(ctx), SG_ERR_LIMIT, {"feature float64, storage_8bit"}));
  EXPECT_EQ(shader.prepare(sg::Context("vulkan")), SG_OK);
}

TEST_F(AdoptedVulkan, ARefusalForSpecialFloatsNamesTheOptionThatDoesWithout) {
  Shader shader = Shader::fold(ctx);
  shader.shader.features = SG_FEATURE_FLOAT64 | SG_FEATURE_FLOAT64_SPECIALS;
  EXPECT_TRUE(refused(ctx, shader.prepare(ctx), SG_ERR_LIMIT,
                      {"--relaxed-floats does without float64_specials"}));
  shader.shader.features = SG_FEATURE_FLOAT32_SPECIALS;
  EXPECT_TRUE(refused(ctx, shader.prepare(ctx), SG_ERR_LIMIT, {"--relaxed-floats"}));
  shader.shader.features = SG_FEATURE_INTEGER_DOT_PRODUCT;
  EXPECT_EQ(shader.prepare(ctx), SG_ERR_LIMIT);
  EXPECT_STREQ(sg_context_error(ctx), "fold: the device lacks the feature integer_dot_product");
}

// The validation layer would report a rounding mode here, since the extension is not enabled.
TEST_F(AdoptedVulkan, FloatShadersRunWithoutFloatControls) {
  const Array y = upload(ctx, {5});
  ctx.check(Shader::round(ctx, 32).run(ctx, {handle(y)}, {2}, {1, 1, 1}));
  EXPECT_EQ(download(y), Words{7});
}

TEST_F(AdoptedVulkan, AShaderReadsTheCallersImage) {
  VkImage picture = own.image(VK_FORMAT_R32G32B32A32_UINT, 2, 1, {.uint32 = {1, 2, 3, 4}});
  const sg_memory_info form{SG_MEMORY_IMAGE_2D, 0, {2, 1, 1}, 4, kDLUInt + 256 * 32};
  DLTensor tensor{};
  ctx.check(sg_tensor_wrap_vulkan_image(ctx, &tensor, reinterpret_cast<uint64_t>(picture), &form));
  const Array y(ctx, {1, 2, 4}, kU32, sg::Form::separated({1}, SG_SCOPE_TEXTURE));
  ctx.check(
      Shader::mirror(ctx, kImageTypes[3], 4, 2)
          .run(ctx, {tensor.data, handle(y), handle(upload(ctx, {0}))}, {2, 1, 1}, {2, 1, 1}));
  EXPECT_EQ(download(y), (Words{4, 3, 2, 1, 4, 3, 2, 1}));
}

// Run only by checked.cmake, to show that the layer and its synchronisation checks are on.
TEST(Canary, DISABLED_validation) {
  OwnVulkan own;
  const OwnVulkan::Buffer buffer = own.buffer(4);
  own.submit([&](VkCommandBuffer commands) {
    vkCmdFillBuffer(commands, buffer.handle, 0, 4, 1);
    vkCmdFillBuffer(commands, buffer.handle, 0, 4, 1);
  });
  own.wait();
  EXPECT_EQ(buffer.words[0], 1U);
}

}  // namespace
}  // namespace stridegen::runtime_test
