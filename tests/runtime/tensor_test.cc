// Allocation and copies, on every device.
#include <algorithm>

#include "tests/runtime/support.h"
#include "tests/runtime/views.h"

namespace stridegen::runtime_test {
namespace {

using sg::Array;
using sg::Form;
using sg::Shape;
using sg::TensorView;

constexpr int64_t kFree = SG_NOT_CONSTANT;

class Tensors : public OnDevice {
 protected:
  static Shape strides_of(const Array& array) {
    const DLTensor& tensor = array.tensor();
    return {tensor.strides, tensor.strides + tensor.ndim};
  }

  static void expect_round_trip(const Array& array) {
    const Words values = count_from(7, array.size());
    array.copy_from({values.data(), array.shape()});
    EXPECT_EQ(download(array), values);
  }

  Array for_param(const Shape& shape, const sg_param& param) {
    Array array(ctx, shape, kU32, Form::for_use_as(param));
    EXPECT_TRUE(sg_tensor_suits(ctx, &array.tensor(), &param));
    expect_round_trip(array);
    return array;
  }

  sg_status copy(const TensorView& from, const TensorView& to) {
    return sg_tensor_copy(ctx, &from.tensor(), &to.tensor());
  }
};

INSTANTIATE_TEST_SUITE_P(On, Tensors, testing::Values("cpu", "opencl", "vulkan"), OnDevice::name);

TEST_P(Tensors, AreCompactAndAlignedByDefault) {
  Shape shape = {2, 3, 5};
  DLTensor tensor{.ndim = 3, .dtype = kU32, .shape = shape.data(), .byte_offset = 9};
  ASSERT_EQ(sg_tensor_alloc(ctx, &tensor, nullptr), SG_OK);
  EXPECT_EQ(Shape(tensor.strides, tensor.strides + 3), (Shape{15, 5, 1}));
  EXPECT_EQ(tensor.byte_offset, 0U);
  EXPECT_EQ(tensor.device.device_type, ctx.get()->device_type);
  EXPECT_TRUE(Array::borrow(ctx, tensor).is_aligned(64));
  EXPECT_EQ(ctx.count(SG_COUNT_TENSOR_BYTES), 120);
  for (int twice = 0; twice < 2; ++twice) {
    sg_tensor_free(ctx, &tensor);
    EXPECT_EQ(tensor.data, nullptr);
    EXPECT_EQ(ctx.count(SG_COUNT_TENSOR_BYTES), 0);
  }
}

TEST_P(Tensors, MayHaveNoAxesOrNoElements) {
  expect_round_trip(Array(ctx, {}, kU32));
  const Shape empty = {0, int64_t{1} << 40, int64_t{1} << 40};
  expect_round_trip(Array(ctx, empty, kU32));
  expect_round_trip(Array(ctx, empty, kU32, Form::separated({1})));
  expect_round_trip(Array(ctx, {3, 0, 4}, kU32, Form::separated({1}, SG_SCOPE_TEXTURE)));
}

TEST_P(Tensors, FollowDeclaredStrides) {
  struct Case {
    Shape declared;
    Shape expected;
  };
  for (const Case& each : std::vector<Case>{{{kFree, kFree, kFree}, {15, 5, 1}},
                                            {{kFree, kFree, 1}, {15, 5, 1}},
                                            {{1, kFree, kFree}, {1, 2, 6}},
                                            {{kFree, 1, kFree}, {15, 1, 3}},
                                            {{kFree, 8, 1}, {24, 8, 1}},
                                            {{64, kFree, 2}, {64, 10, 2}},
                                            {{5, kFree, 1}, {5, 10, 1}},
                                            {{kFree, -5, 1}, {15, -5, 1}}}) {
    sg_param param = param_of(kU32, 3);
    param.strides = each.declared.data();
    EXPECT_EQ(strides_of(for_param({2, 3, 5}, param)), each.expected);
  }
}

TEST_P(Tensors, FollowDeclaredOffsetsAndAlignment) {
  sg_param param = param_of(kU32, 1);
  param.align_bytes = 4096;
  EXPECT_TRUE(for_param({5}, param).is_aligned(4096));

  param.align_bytes = ctx.is_cpu() ? 256 : 4;
  param.elem_offset = 3;
  const Array shifted = for_param({5}, param);
  EXPECT_EQ(shifted.tensor().byte_offset, 12U);
  EXPECT_TRUE(shifted.is_aligned(param.align_bytes));

  const int64_t backward = -1;
  param.strides = &backward;
  param.elem_offset = kFree;
  param.offset_factor = 3;
  param.align_bytes = 16;
  const Array reversed = for_param({20}, param);
  EXPECT_TRUE(reversed.is_aligned(16));
  EXPECT_EQ(reversed.tensor().byte_offset % 12, 0U);
}

TEST_P(Tensors, PitchLongRowsToACacheLine) {
  const Array pitched(ctx, {2, 3, 7, 10}, kU32, Form::separated({2}));
  EXPECT_EQ(strides_of(pitched), (Shape{240, 80, 10, 1}));
  expect_round_trip(pitched);
  EXPECT_EQ(strides_of(Array(ctx, {3, 5}, kU32, Form::separated({1}))), (Shape{5, 1}));

  sg_param param = param_of(kU32, 4);
  EXPECT_FALSE(sg_tensor_suits(ctx, &pitched.tensor(), &param));
  int32_t separator = 2;
  param.separator_count = 1;
  param.separators = &separator;
  EXPECT_TRUE(sg_tensor_suits(ctx, &pitched.tensor(), &param));
  separator = 3;
  EXPECT_FALSE(sg_tensor_suits(ctx, &pitched.tensor(), &param));
}

TEST_P(Tensors, BadRequestsAreRefusedWithTheirCause) {
  const auto alloc = [&](const Shape& shape, DLDataType dtype, const sg_param* param = nullptr) {
    return [=, this] { const sg::Tensor tensor(ctx, shape, dtype, param); };
  };
  const sg_param matrix = param_of(kU32, 2);
  EXPECT_TRUE(throws(alloc({-2}, kU32), SG_ERR_SHAPE, {"-2"}));
  EXPECT_TRUE(throws(alloc(Shape(13, 1), kU32), SG_ERR_RANK, {"13"}));
  EXPECT_TRUE(throws(alloc({2}, {kDLInt, 4, 1}), SG_ERR_DTYPE, {"i4"}));
  EXPECT_TRUE(throws(alloc({int64_t{1} << 40, int64_t{1} << 40}, kU32), SG_ERR_LIMIT));
  EXPECT_TRUE(throws(alloc({int64_t{1} << 58}, kU32), ctx.is_cpu() ? SG_ERR_MEMORY : SG_ERR_LIMIT,
                     {"1152921504606846976"}));
  EXPECT_TRUE(throws(alloc({2}, kU32, &matrix), SG_ERR_RANK, {"X", "2", "1"}));
  EXPECT_TRUE(throws(alloc({2, 2}, sg::kF16, &matrix), SG_ERR_DTYPE, {"X", "u32", "f16"}));
  for (const std::vector<int32_t>& separators : {std::vector{0}, {3}, {2, 1}}) {
    EXPECT_TRUE(
        throws([&] { const Array array(ctx, {2, 2, 2}, kU32, Form::separated(separators)); },
               SG_ERR_ARGS, {"separators"}));
  }
  EXPECT_EQ(ctx.count(SG_COUNT_ALLOCATIONS), 0);
}

TEST_P(Tensors, PagedRowsAreAlignedAndReachedThroughTheTable) {
  const int32_t separator = 2;
  sg_param param = param_of(kU32, 3);
  param.scope = SG_SCOPE_PAGED;
  param.separator_count = 1;
  param.separators = &separator;
  param.elem_offset = 1;
  param.align_bytes = 128;
  if (!ctx.is_cpu()) {
    EXPECT_TRUE(throws([&] { for_param({2, 2, 3}, param); }, SG_ERR_DEVICE, {"paged"}));
    return;
  }
  const Array paged = for_param({2, 2, 3}, param);
  EXPECT_EQ(paged.tensor().device.device_type, kDLExtDev);
  auto** table = static_cast<uint32_t**>(paged.tensor().data);
  for (int row = 0; row < 4; ++row) {
    EXPECT_EQ(reinterpret_cast<uintptr_t>(table[row] + 1) % 128, 0U);
    EXPECT_EQ(table[row][1], 7U + 3 * row);
  }
  std::swap(table[0], table[3]);
  EXPECT_EQ(download(paged), (Words{16, 17, 18, 10, 11, 12, 13, 14, 15, 7, 8, 9}));

  std::array<uint32_t*, 4> own_table{};
  DLTensor foreign = paged.tensor();
  foreign.data = static_cast<void*>(own_table.data());
  EXPECT_TRUE(refused(ctx, copy(foreign, paged.tensor()), SG_ERR_DEVICE, {"paged"}));
}

TEST_P(Tensors, CopyBetweenRandomViewsAndTouchNothingElse) {
  const Array first(ctx, {kParentBytes}, sg::dtype_of<uint8_t>());
  const Array second(ctx, {kParentBytes}, sg::dtype_of<uint8_t>());
  check_random_copies(ctx, first.tensor(), second.tensor(), 400);
}

TEST_P(Tensors, CopyLargeTransposesOnSeveralThreads) {
  ctx.set_threads(3);
  const int64_t rows = 701;
  const int64_t columns = 523;
  const Words values = count_from(0, rows * columns);
  const Array transposed = Array::upload(ctx, {values.data(), {columns, rows}, {1, columns}});
  const Words got = download(transposed);
  for (int64_t i = 0; i < rows * columns; ++i) ASSERT_EQ(got[i], i % rows * columns + i / rows);
  EXPECT_EQ(download(transposed.permute({1, 0})), values);
}

TEST_P(Tensors, CopyIntoInterleavedStridesUnlessElementsCoincide) {
  const Words values = count_from(1, 12);
  const Array parent = upload(ctx, Words(13));
  DLTensor view = parent.tensor();
  Shape shape = {3, 2};
  Shape strides = {2, 3};
  view.ndim = 2;
  view.shape = shape.data();
  view.strides = strides.data();
  const Words expected = {1, 0, 3, 2, 5, 4, 0, 6, 0, 0, 0, 0, 0};
  ASSERT_EQ(copy({values.data(), shape}, view), SG_OK);
  EXPECT_EQ(download(parent), expected);

  for (const Shape& repeating : {Shape{0, 1}, Shape{2, 4}, Shape{1, 1}}) {
    std::ranges::copy(repeating, strides.begin());
    EXPECT_TRUE(refused(ctx, copy({values.data(), shape}, view), SG_ERR_OVERLAP, {"destination"}));
  }
  EXPECT_EQ(download(parent), expected);

  strides[0] = 0;
  ASSERT_EQ(copy({&values[8], shape, {0, 1}}, view), SG_OK);
  EXPECT_EQ(download(parent.slice(0, 0, 3)), (Words{9, 10, 3}));
}

TEST_P(Tensors, CopyRefusesWhatDoesNotMatchAndWritesNothing) {
  const Words values = count_from(1, 8);
  const Array array = upload(ctx, Words(6));
  const DLTensor& to = array.tensor();
  EXPECT_TRUE(refused(ctx, copy({values.data(), {8}}, to), SG_ERR_SHAPE, {"[8]", "[6]"}));
  EXPECT_TRUE(refused(ctx, copy({values.data(), {2, 3}}, to), SG_ERR_RANK, {"[2, 3]", "[6]"}));
  EXPECT_TRUE(
      refused(ctx, copy({values.data(), sg::kBF16, {6}}, to), SG_ERR_DTYPE, {"bf16", "u32"}));
  EXPECT_TRUE(refused(ctx, copy({nullptr, kU32, {6}}, to), SG_ERR_NULL, {"source"}));
  EXPECT_TRUE(refused(ctx, sg_tensor_copy(ctx, &to, nullptr), SG_ERR_NULL, {"destination"}));
  EXPECT_TRUE(refused(ctx, copy({values.data(), {6}, {INT64_MAX / 8}}, to), SG_ERR_LIMIT));

  DLTensor changed = to;
  changed.device.device_type = kDLCUDA;
  EXPECT_TRUE(refused(ctx, copy({values.data(), {6}}, changed), SG_ERR_DEVICE));
  if (!ctx.is_cpu()) {
    changed = to;
    changed.byte_offset = 4;
    EXPECT_TRUE(refused(ctx, copy({values.data(), {6}}, changed), SG_ERR_BOUNDS, {"28", "24"}));
    const Array elsewhere = upload(sg::Context(GetParam()), Words(6));
    EXPECT_TRUE(refused(ctx, copy(elsewhere.tensor(), to), SG_ERR_DEVICE, {"context"}));
  }
  EXPECT_EQ(download(array), Words(6));
}

TEST(Params, AreFoundByName) {
  std::array params = {param_of(kU32, 1), param_of(kU32, 2)};
  params[1].name = "Y";
  const sg_signature kernel{.param_count = 2, .params = params.data()};
  EXPECT_EQ(sg_find_param(&kernel, "Y"), &params[1]);
  EXPECT_EQ(sg_find_param(&kernel, "Z"), nullptr);
}

}  // namespace
}  // namespace stridegen::runtime_test
