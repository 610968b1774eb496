// sg::Array. This file is C++17, as the header promises to be.
#include <thread>

#include "tests/runtime/support.h"

namespace stridegen::runtime_test {
namespace {

using sg::Array;
using sg::Form;
using sg::Shape;

// Stands in for a generated kernel: it refuses what does not suit it, and notes what it got.
class Probe {
 public:
  Probe(const sg::Context& ctx, std::vector<sg_param> params) : params_(std::move(params)) {
    signature.device_type = ctx.get()->device_type;
    signature.name = "probe";
    signature.param_count = static_cast<int32_t>(params_.size());
    signature.params = params_.data();
    signature.packed = entry;
  }

  // As a generated header has it.
  template <class Context>
  void operator()(Context& ctx, const typename Context::Array& x) {
    active = this;
    ctx.call(&signature, x);
  }

  sg_signature signature{};
  std::vector<sg_value> values;
  std::vector<void*> data;
  static inline Probe* active = nullptr;

 private:
  static sg_status entry(sg_context* ctx, const sg_value* args, int32_t count) {
    active->values.assign(args, args + count);
    active->data.clear();
    for (int32_t i = 0; i < count; ++i) {
      if (args[i].kind != SG_VALUE_TENSOR) continue;
      active->data.push_back(args[i].as.tensor->data);
      if (sg_tensor_suits(ctx, args[i].as.tensor, &active->params_.at(i)) == 0) {
        std::strcpy(ctx->error, "probe: X has another form");
        return SG_ERR_STRIDE;
      }
    }
    return SG_OK;
  }

  std::vector<sg_param> params_;
};

class Arrays : public OnDevice {
 protected:
  // The allocations and copies since the last call.
  std::pair<int64_t, int64_t> spent() {
    const std::pair now = {ctx.count(SG_COUNT_ALLOCATIONS), ctx.count(SG_COUNT_COPIES)};
    const auto before = std::exchange(last_, now);
    return {now.first - before.first, now.second - before.second};
  }
  static constexpr std::pair<int64_t, int64_t> kNothing = {0, 0};
  static constexpr std::pair<int64_t, int64_t> kOneCopy = {1, 1};

  // Of rank 2: paged on the CPU, and an image on a device.
  sg_param exotic(int32_t kind = SG_PARAM_IN) const {
    static constexpr int32_t kSeparator = 1;
    sg_param param = param_of(kU32, 2);
    param.kind = kind;
    param.scope = ctx.is_cpu() ? SG_SCOPE_PAGED : SG_SCOPE_TEXTURE;
    param.separator_count = 1;
    param.separators = &kSeparator;
    return param;
  }

  Words values = count_from(0, 24);
  sg::TensorView source{values.data(), {4, 6}};

 private:
  std::pair<int64_t, int64_t> last_;
};

INSTANTIATE_TEST_SUITE_P(On, Arrays, testing::Values("cpu", "opencl", "vulkan"), OnDevice::name);

TEST_P(Arrays, ViewsCostNothingAndSeeTheRightElements) {
  const Array array = Array::upload(ctx, source);
  EXPECT_EQ(spent(), kOneCopy);
  const Array sliced = array.slice(0, 1, 4, 2).slice(1, 2, 5);
  const Array column = array.at(1, 5).reverse(0);
  const Array transposed = array.reshape({2, 2, 6}).permute({2, 0, 1}).at(0, 1);
  const Array halves = array.view({3}, sg::dtype_of<uint16_t>(), 8);
  const Array split = array.slice(1, 0, 4).reshape({2, 2, 1, 2, 2}).at(0, 1);
  const Array none = array.slice(0, 4, 4).reverse(0).reshape({7, 0});
  EXPECT_EQ(spent(), kNothing);

  EXPECT_EQ(sliced.shape(), (Shape{2, 3}));
  EXPECT_EQ(download(sliced), (Words{8, 9, 10, 20, 21, 22}));
  EXPECT_EQ(download(column), (Words{23, 17, 11, 5}));
  EXPECT_EQ(download(transposed), (Words{1, 7, 13, 19}));
  EXPECT_EQ(halves.to_vector<uint16_t>(), (std::vector<uint16_t>{2, 0, 3}));
  EXPECT_EQ(download(split), (Words{12, 13, 14, 15, 18, 19, 20, 21}));
  EXPECT_EQ(download(none), Words{});

  column.copy_from({Words{1, 2, 3, 4}.data(), {4}});
  EXPECT_EQ(download(array.at(0, 0)), (Words{0, 1, 2, 3, 4, 4}));
}

TEST_P(Arrays, AViewThatDoesNotFitIsAnError) {
  const Array array = Array::upload(ctx, source);
  EXPECT_TRUE(
      throws([&] { return array.view({10}, kU32, 60); }, SG_ERR_BOUNDS, {"40", "60", "96"}));
  EXPECT_TRUE(throws([&] { return array.at(0, 1).view({7}, kU32); }, SG_ERR_BOUNDS, {"28", "24"}));
  EXPECT_TRUE(throws([&] { return array.view({1}, kU32, -4); }, SG_ERR_BOUNDS));
  EXPECT_TRUE(throws([&] { return array.view({INT64_MAX, 2}, kU32); }, SG_ERR_LIMIT));
  EXPECT_TRUE(throws([&] { return array.view({2}, kU32, 2); }, SG_ERR_ALIGN));
  EXPECT_TRUE(
      throws([&] { return array.at(1, 0).view({2}, kU32); }, SG_ERR_STRIDE, {"ensure_compact"}));
  EXPECT_TRUE(throws([&] { return array.slice(1, 2, 7); }, SG_ERR_BOUNDS, {"2:7", "6"}));
  EXPECT_TRUE(throws([&] { return array.at(2, 0); }, SG_ERR_RANK));
  EXPECT_TRUE(throws([&] { return array.permute({0, 0}); }, SG_ERR_RANK));
  EXPECT_TRUE(throws([&] { return array.reshape({5, 5}); }, SG_ERR_SHAPE, {"25", "24"}));
  EXPECT_TRUE(throws([&] { return array.permute({1, 0}).reshape({24}); }, SG_ERR_STRIDE));
}

TEST_P(Arrays, AViewOutlivesItsParentAndItsContextsHandle) {
  const Array row = Array::upload(sg::Context(GetParam()), source).at(0, 3);
  EXPECT_EQ(download(row), count_from(18, 6));
}

TEST_P(Arrays, DetachLetsALargeParentGo) {
  Array small = Array::upload(ctx, source).at(0, 2);
  EXPECT_EQ(ctx.count(SG_COUNT_TENSOR_BYTES), 96);
  small = small.detach();
  EXPECT_EQ(ctx.count(SG_COUNT_TENSOR_BYTES), 24);
  EXPECT_EQ(download(small), count_from(12, 6));
}

TEST_P(Arrays, EnsureCopiesOnlyWhenTheValuesNeedIt) {
  const Array array = Array::upload(ctx, source);
  spent();
  EXPECT_EQ(handle(array.ensure_compact()), handle(array));
  EXPECT_EQ(handle(array.ensure_aligned(ctx.is_cpu() ? 64 : 4096)), handle(array));
  EXPECT_EQ(spent(), kNothing);

  const Array tail = array.reshape({24}).slice(0, 4, 24);
  EXPECT_TRUE(tail.is_aligned(16));
  EXPECT_FALSE(tail.is_aligned(32));
  const Array moved = tail.ensure_aligned(16);
  EXPECT_EQ(spent(), ctx.is_cpu() ? kNothing : kOneCopy);
  const Array aligned = tail.ensure_aligned(512);
  EXPECT_EQ(spent(), kOneCopy);
  const Array compact = array.permute({1, 0}).ensure_compact();
  EXPECT_EQ(spent(), kOneCopy);

  EXPECT_TRUE(aligned.is_aligned(512));
  for (const Array& each : {moved, aligned, compact}) {
    EXPECT_TRUE(each.is_compact());
    EXPECT_EQ(each.tensor().byte_offset, 0U);
  }
  EXPECT_EQ(download(moved), count_from(4, 20));
  EXPECT_EQ(download(aligned), count_from(4, 20));
  EXPECT_EQ(download(compact.at(0, 1)), (Words{1, 7, 13, 19}));
}

TEST_P(Arrays, UploadGoesStraightIntoTheFormAskedFor) {
  Probe probe(ctx, {exotic()});
  for (const Form& form :
       {Form::separated({1}, exotic().scope), Form::for_use_as(&probe.signature, "X")}) {
    spent();
    const Array array = Array::upload(ctx, source, form);
    probe(ctx, array);
    EXPECT_EQ(spent(), kOneCopy);
    EXPECT_TRUE(throws([&] { return array.at(0, 0); }, SG_ERR_DEVICE, {"ensure_compact"}));
    EXPECT_EQ(download(array.ensure_compact().at(0, 1)), count_from(6, 6));
  }
  EXPECT_TRUE(
      throws([&] { Form::for_use_as(&probe.signature, "Q"); }, SG_ERR_ARGS, {"probe", "Q"}));
  EXPECT_TRUE(throws([&] { probe(ctx, Array::upload(ctx, source)); }, SG_ERR_STRIDE,
                     {"probe: X has another form"}));
}

TEST_P(Arrays, DeferredKeepsItsValuesIsPlacedOnceAndMovesOnDemand) {
  Probe plain(ctx, {param_of(kU32, 2)});
  Probe special(ctx, {exotic()});
  const Array array = Array::deferred(ctx, source);
  const Array same = array;  // NOLINT(performance-unnecessary-copy-initialization)
  EXPECT_EQ(array.holds_snapshot(), !ctx.is_cpu());
  EXPECT_EQ(spent().first, ctx.is_cpu() ? 1 : 0);
  values[0] = 99;

  plain(ctx, array);
  EXPECT_EQ(spent(), ctx.is_cpu() ? kNothing : kOneCopy);
  EXPECT_FALSE(array.holds_snapshot());
  plain(ctx, same);
  EXPECT_EQ(spent(), kNothing);
  special(ctx, same);
  EXPECT_EQ(spent(), kOneCopy);
  special(ctx, array);
  EXPECT_EQ(spent(), kNothing);
  EXPECT_EQ(download(array), count_from(0, 24));
  plain(ctx, array);
  EXPECT_EQ(ctx.count(SG_COUNT_TENSOR_BYTES), 96);
}

TEST_P(Arrays, DeferredGoesStraightToTheFirstKernelsForm) {
  const Array array = Array::deferred(ctx, source);
  EXPECT_EQ(download(array), values);
  spent();
  Probe(ctx, {exotic()})(ctx, array);
  EXPECT_EQ(spent(), kOneCopy);
  EXPECT_EQ(download(array.at(0, 1)), count_from(6, 6));
}

TEST_P(Arrays, DeferredStaysWithItsViews) {
  const Array array = Array::deferred(ctx, source);
  const Array row = array.at(0, 0);
  Probe reader(ctx, {exotic()});
  reader(ctx, array);
  EXPECT_NE(reader.data.at(0), handle(array));
  EXPECT_EQ(handle(row), handle(array));
  EXPECT_TRUE(throws([&] { Probe(ctx, {exotic(SG_PARAM_OUT)})(ctx, array); }, SG_ERR_STRIDE));
}

TEST_P(Arrays, DeferredServesTwoParametersOfOneCall) {
  const Array array = Array::deferred(ctx, source);
  Probe probe(ctx, {param_of(kU32, 2), exotic(SG_PARAM_OUT)});
  Probe::active = &probe;
  ctx.call(&probe.signature, array, array);
  EXPECT_NE(probe.data.at(0), handle(array));
  EXPECT_EQ(probe.data.at(1), handle(array));
}

TEST_P(Arrays, DlpackExchangeSharesTheStorage) {
  DLManagedTensor* exported = Array::upload(ctx, source).at(1, 2).to_dlpack();
  void* data = exported->dl_tensor.data;
  EXPECT_EQ(exported->dl_tensor.strides[0], 6);
  spent();
  {
    const Array imported = Array::from_dlpack(ctx, exported).slice(0, 1, 3);
    EXPECT_EQ(spent(), kNothing);
    EXPECT_EQ(handle(imported), data);
    EXPECT_EQ(download(imported), (Words{8, 14}));
    EXPECT_EQ(ctx.count(SG_COUNT_TENSOR_BYTES), 96);
  }
  EXPECT_EQ(ctx.count(SG_COUNT_TENSOR_BYTES), 0);
}

TEST_P(Arrays, CopyToAndFromAnyOtherContext) {
  const Array here = Array::upload(ctx, source, Form::separated({1}, exotic().scope));
  for (const std::string& name : {std::string("cpu"), GetParam()}) {
    const Array there = here.copy(sg::Context(name));
    EXPECT_EQ(download(there), values);
    EXPECT_EQ(download(there.reverse(0).copy(ctx).at(0, 0)), count_from(18, 6));
  }
}

TEST_P(Arrays, ReadOnlyPassesToViewsButNotToCopies) {
  const Array array = Array::upload(ctx, source);
  const Array fixed = array.as_read_only();
  EXPECT_FALSE(array.is_read_only());
  for (const Array& view :
       {fixed.view({2}, kU32), fixed.slice(0, 1, 2), fixed.at(0, 1), fixed.reverse(1),
        fixed.permute({1, 0}), fixed.reshape({24}), fixed.ensure_compact()}) {
    EXPECT_TRUE(view.is_read_only());
    EXPECT_EQ(handle(view), handle(array));
  }
  for (const Array& copy : {fixed.detach(), fixed.copy(sg::Context())}) {
    EXPECT_FALSE(copy.is_read_only());
    EXPECT_EQ(download(copy), values);
  }
}

TEST_P(Arrays, ReadOnlyIsAnInputOnly) {
  const Array fixed = Array::upload(ctx, source).as_read_only();
  sg_param param = param_of(kU32, 2);
  Probe(ctx, {param})(ctx, fixed);
  for (const int32_t kind : {SG_PARAM_OUT, SG_PARAM_INOUT}) {
    param.kind = kind;
    EXPECT_TRUE(
        throws([&] { Probe(ctx, {param})(ctx, fixed); }, SG_ERR_ARGS, {"probe: X", "read-only"}));
  }
  const Words zeros(24);
  const sg::TensorView other(zeros.data(), {4, 6});
  for (const Array& from : {Array::upload(ctx, other), Array::deferred(ctx, other),
                            Array::upload(sg::Context(GetParam()), other)}) {
    EXPECT_TRUE(throws([&] { fixed.copy_from(from); }, SG_ERR_ARGS, {"read-only"}));
  }
  EXPECT_TRUE(throws([&] { fixed.copy_from(other); }, SG_ERR_ARGS, {"read-only"}));
  EXPECT_TRUE(throws([&] { fixed.copy_to(other); }, SG_ERR_ARGS, {"read-only"}));
  EXPECT_TRUE(throws([&] { return fixed.to_dlpack(); }, SG_ERR_ARGS, {"read-only", "detach"}));
  EXPECT_EQ(download(fixed), values);
  EXPECT_EQ(zeros, Words(24));
}

TEST_P(Arrays, PinnedAndManagedMemoryIsOnTheHost) {
  for (const DLDeviceType type : {kDLCUDAHost, kDLROCMHost, kDLCUDAManaged}) {
    Words back(24);
    DLTensor from = source.tensor();
    from.device = {type, 1};
    DLTensor to = from;
    to.data = back.data();
    Array::upload(ctx, from).copy_to(to);
    EXPECT_EQ(back, values);
    if (!ctx.is_cpu()) {
      EXPECT_TRUE(throws([&] { Array::borrow(ctx, from); }, SG_ERR_DEVICE));
      continue;
    }
    const Array borrowed = Array::borrow(ctx, from);
    Probe(ctx, {param_of(kU32, 2)})(ctx, borrowed);
    const Array row = borrowed.at(0, 2).ensure_compact();
    EXPECT_EQ(row.tensor().device.device_type, type);
    EXPECT_EQ(handle(row), &values[12]);
  }
}

TEST(Array, BorrowingKeepsConst) {
  const sg::Context ctx;
  std::array<uint16_t, 2> memory{};
  uint16_t* open = memory.data();
  const uint16_t* fixed = open;
  const auto is_read_only = [&](const sg::TensorView& view) {
    sg::TensorView assigned(nullptr, kU32, {0});
    assigned = view;
    return Array::borrow(ctx, assigned).is_read_only();
  };
  EXPECT_TRUE(is_read_only({fixed, {2}}));
  EXPECT_TRUE(is_read_only({fixed, {1, 2}, {2, 1}}));
  EXPECT_TRUE(is_read_only({fixed, sg::kF16, {2}}));
  EXPECT_TRUE(is_read_only({static_cast<const void*>(fixed), sg::kF16, {2}}));
  EXPECT_FALSE(is_read_only({open, {2}}));
  EXPECT_FALSE(is_read_only({open, {1, 2}, {2, 1}}));
  EXPECT_FALSE(is_read_only({open, sg::kF16, {2}}));
  EXPECT_FALSE(is_read_only({static_cast<void*>(open), sg::kF16, {2}}));
  EXPECT_FALSE(is_read_only({nullptr, sg::kF16, {0}}));
}

TEST(Array, ScalarsArePackedByKind) {
  const sg::Context ctx;
  Probe probe(ctx, std::vector<sg_param>(4));
  Probe::active = &probe;
  ctx.call(&probe.signature, 1.5F, int8_t{-3}, true, UINT64_MAX);
  const auto kinds = {SG_VALUE_FLOAT, SG_VALUE_INT, SG_VALUE_BOOL, SG_VALUE_INT};
  for (size_t i = 0; i < 4; ++i) EXPECT_EQ(probe.values.at(i).kind, kinds.begin()[i]);
  EXPECT_EQ(probe.values[0].as.real, 1.5);
  EXPECT_EQ(probe.values[1].as.integer, -3);
  EXPECT_EQ(probe.values[2].as.integer, 1);
  EXPECT_EQ(probe.values[3].as.integer, -1);
}

TEST(Array, BorrowedMemoryKeepsItsOwnerAndMayRunBackward) {
  auto owner = std::make_shared<Words>(count_from(0, 5));
  const std::weak_ptr<Words> alive = owner;
  Array array = Array::borrow(sg::Context(), {&owner->back(), {5}, {-1}}, owner).slice(0, 2, 5);
  owner.reset();
  EXPECT_EQ(download(array), (Words{2, 1, 0}));
  array = array.detach();
  EXPECT_TRUE(alive.expired());
}

TEST(Array, ARefusedImportStillCallsTheDeleter) {
  bool deleted = false;
  DLManagedTensor managed{{nullptr, {kDLCUDA, 0}, 0, kU32}, &deleted, [](DLManagedTensor* self) {
                            *static_cast<bool*>(self->manager_ctx) = true;
                          }};
  EXPECT_TRUE(throws([&] { Array::from_dlpack(sg::Context(), &managed); }, SG_ERR_DEVICE));
  EXPECT_TRUE(deleted);
}

TEST(Array, OnTheCpuAnotherThreadMayCallTheDeleter) {
  const sg::Context ctx;
  for (int round = 0; round < 50; ++round) {
    DLManagedTensor* exported = Array(ctx, {100}, kU32).to_dlpack();
    std::thread other([exported] { exported->deleter(exported); });
    const Array meanwhile(ctx, {100}, kU32);
    other.join();
  }
  EXPECT_EQ(ctx.count(SG_COUNT_TENSOR_BYTES), 0);
}

}  // namespace
}  // namespace stridegen::runtime_test
