// Compiled kernels on memory that the caller made.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <gtest/gtest.h>
#include <stridegen/array.h>

#include "tests/support/library.h"

namespace stridegen::test {
namespace {

using sg::Array;
using Numbers = std::vector<int32_t>;

constexpr const char* source = R"(
  kernel flip(X: i32[n], out Y: i32[n]) { Y[i] = X[n - 1 - i] }
  kernel add(X: i32[n], Z: i32[n], out Y: i32[n]) { Y[i] = X[i] + Z[i] }
  kernel tally(X: i32[n], inout Y: u8[3]) { update[i < n] Y[X[i] % 3] += 1 }
  kernel fill(out Y: u8[3]) { Y[i] = 7 }
)";

template <class Action>
testing::AssertionResult is_refused(const Action& action, sg_status status,
                                    const std::string& words) {
  try {
    action();
  } catch (const sg::Error& error) {
    const bool is_right =
        error.status() == status && std::string(error.what()).find(words) != std::string::npos;
    return testing::AssertionResult(is_right) << error.status() << ": " << error.what();
  }
  return testing::AssertionFailure() << "the call was accepted";
}

TEST(HostMemory, MayBePinnedOrManaged) {
  const Library library(source, options_for("cpu"));
  const sg_signature* flip = library["flip"].signature;
  sg_context ctx{};
  for (int type = 0; type < 16; ++type) {
    Numbers x = {1, 2, 3};
    Numbers y(3);
    int64_t extent = 3;
    const DLDevice device = {static_cast<DLDeviceType>(type), 2};
    const DLTensor from = {x.data(), device, 1, sg::dtype_of<int32_t>(), &extent};
    const DLTensor to = {y.data(), device, 1, sg::dtype_of<int32_t>(), &extent};
    const sg_value arguments[] = {{SG_VALUE_TENSOR, 0, {.tensor = &from}},
                                  {SG_VALUE_TENSOR, 0, {.tensor = &to}}};
    const bool is_on_host =
        type == kDLCPU || type == kDLCUDAHost || type == kDLROCMHost || type == kDLCUDAManaged;
    EXPECT_EQ(flip->packed(&ctx, arguments, 2), is_on_host ? SG_OK : SG_ERR_DEVICE) << type;
    EXPECT_EQ(y, is_on_host ? (Numbers{3, 2, 1}) : Numbers(3)) << type;
  }
}

TEST(HostMemory, ThatIsConstIsAnInputOnly) {
  const Library library(source, options_for("cpu"));
  const sg::Context ctx;
  const Numbers fixed = {1, 2, 3};
  Numbers open(3);
  const Array x = Array::borrow(ctx, {fixed.data(), {3}});
  const Array y = Array::borrow(ctx, {open.data(), {3}});
  ctx.call(library["flip"].signature, x, y);
  EXPECT_EQ(open, (Numbers{3, 2, 1}));
  EXPECT_TRUE(is_refused([&] { ctx.call(library["flip"].signature, y, x); }, SG_ERR_ARGS,
                         "flip: Y is written, but its array is read-only"));
  EXPECT_EQ(fixed, (Numbers{1, 2, 3}));
}

class OpenClMemory : public testing::Test {
 protected:
  static constexpr int64_t block = 1024;  // elements; any device lets a sub-buffer start there

  void SetUp() override {
    cl_platform_id platform = nullptr;
    cl_device_id device = nullptr;
    ASSERT_EQ(clGetPlatformIDs(1, &platform, nullptr), CL_SUCCESS);
    ASSERT_EQ(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr), CL_SUCCESS);
    context_ = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    cl_command_queue queue = clCreateCommandQueue(context_, device, 0, nullptr);
    ctx = sg::Context::from_opencl(queue);
    clReleaseCommandQueue(queue);
    clReleaseContext(context_);
  }

  Array adopt(cl_mem memory, DLDataType dtype, int64_t extent) {
    const DLTensor tensor = {memory, {kDLOpenCL, ctx.get()->device_id}, 1, dtype, &extent};
    return Array::borrow(ctx, tensor, std::shared_ptr<_cl_mem>(memory, clReleaseMemObject));
  }

  Array buffer(DLDataType dtype, int64_t extent, void* host = nullptr) {
    const cl_mem_flags flags = host != nullptr ? CL_MEM_USE_HOST_PTR : 0;
    return adopt(clCreateBuffer(context_, flags, extent * dtype.bits / 8, host, nullptr), dtype,
                 extent);
  }

  // Two blocks of the parent.
  Array sub_buffer(const Array& parent, int64_t first_block) {
    const cl_buffer_region region = {static_cast<size_t>(4 * block * first_block), 8 * block};
    return adopt(clCreateSubBuffer(static_cast<cl_mem>(parent.tensor().data), 0,
                                   CL_BUFFER_CREATE_TYPE_REGION, &region, nullptr),
                 parent.dtype(), 2 * block);
  }

  template <class... Arrays>
  void call(const char* kernel, const Arrays&... arrays) {
    ctx.call(library_[kernel].signature, arrays...);
  }

  sg::Context ctx;

 private:
  Library library_{source, options_for("opencl")};
  cl_context context_ = nullptr;
};

TEST_F(OpenClMemory, SubBuffersMayOverlapOnlyAsInputs) {
  const Array parent = buffer(sg::dtype_of<int32_t>(), 5 * block);
  parent.copy_from({Numbers(5 * block, 4).data(), {5 * block}});
  const Array first = sub_buffer(parent, 0);
  const Array second = sub_buffer(parent, 1);
  const Array apart = sub_buffer(parent, 3);
  const Array view = parent.slice(0, 0, 2 * block);
  EXPECT_TRUE(is_refused([&] { call("flip", first, second); }, SG_ERR_OVERLAP, "Y is written"));
  EXPECT_TRUE(is_refused([&] { call("flip", first, view); }, SG_ERR_OVERLAP, "Y is written"));
  EXPECT_TRUE(is_refused([&] { call("flip", view, first); }, SG_ERR_OVERLAP, "Y is written"));
  call("add", first, second, apart);
  EXPECT_EQ(apart.to_vector<int32_t>(), Numbers(2 * block, 8));
}

TEST_F(OpenClMemory, BuffersOverTheSameHostMemoryOverlap) {
  Numbers host(3 * block);
  const Array first = buffer(sg::dtype_of<int32_t>(), 2 * block, host.data());
  const Array second = buffer(sg::dtype_of<int32_t>(), 2 * block, &host[block]);
  EXPECT_TRUE(is_refused([&] { call("flip", first, second); }, SG_ERR_OVERLAP, "flip: "));
}

TEST_F(OpenClMemory, ACopyBetweenOverlappingSubBuffersReadsAllFirst) {
  const Array parent = buffer(sg::dtype_of<int32_t>(), 3 * block);
  Numbers values(3 * block);
  for (int32_t i = 0; i < 3 * block; ++i) values[i] = i;
  parent.copy_from({values.data(), {3 * block}});
  const Array second = sub_buffer(parent, 1);
  second.copy_from(sub_buffer(parent, 0));
  values.resize(2 * block);
  EXPECT_EQ(second.to_vector<int32_t>(), values);
}

TEST_F(OpenClMemory, AtomicsOnBytesNeedWholeWords) {
  const Array x = Array::upload(ctx, {Numbers{0, 2, 2, 5}.data(), {4}});
  const Array odd = buffer(sg::dtype_of<uint8_t>(), 3);
  call("fill", odd);
  EXPECT_TRUE(is_refused([&] { call("tally", x, odd); }, SG_ERR_BOUNDS, "multiple of 4 bytes"));
  EXPECT_EQ(odd.to_vector<uint8_t>(), std::vector<uint8_t>(3, 7));

  // The runtime pads its own buffers.
  for (const Array& padded : {buffer(odd.dtype(), 4).slice(0, 0, 3), odd.detach()}) {
    call("fill", padded);
    call("tally", x, padded);
    EXPECT_EQ(padded.to_vector<uint8_t>(), (std::vector<uint8_t>{8, 7, 10}));
  }
}

}  // namespace
}  // namespace stridegen::test
