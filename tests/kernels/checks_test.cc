// The entry checks. The harness also sees to it that a refusal writes nothing.
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <thread>

#include "tests/kernels/fixture.h"

namespace stridegen::test {
namespace {

LoadedKernel kernel(const std::string& name) {
  return compiled(R"(
    kernel dense(In: i32[m, n], out Out: i32[m, n]) { Out[i, j] = In[i, j] + 5 }
    kernel free_form(In: i32[m, n] strided, out Out: i32[m, n] strided) { Out[i, j] = In[i, j] + 5 }
    kernel pitched(In: i32[m, n] strides(pitch, 1), out Out: i32[m, n]) {
      require m <= 3 * n
      Out[i, j] = In[i, j] + 5
    }
    kernel aligned(In: i32[n] align(32), out Out: i32[n]) { Out[i] = In[i] + 5 }
    kernel threes(In: i32[n] offset_factor(3), out Out: i32[n]) { Out[i] = In[i] + 5 }
    kernel at_two(In: i32[n] elem_offset(2), out Out: i32[n]) { Out[i] = In[i] + 5 }
    kernel rotate(In: i32[n], out Out: i32[n]) { Out[i] = In[(i + 1) % n] }
    kernel fan(In: i32[n], out One: i32[n], out Two: i32[n]) { One[i] = In[i]  Two[i] = -In[i] }
    kernel narrow(In: i32[n], out Out: i16[n]) { Out[i] = i16(In[i]) }
    kernel gain(In: i32[n], by: u8, inout Out: i32[n]) { Out[i] = Out[i] * i32(by) + In[i] }
    kernel triples(In: i32[3 * n - 2], out Out: i32[]) { Out[] = sum[i < n](In[3 * i]) }
  )")[name];
}

View ints(const Shape& shape, Form form = Form::compact) { return random(i32, shape, form); }

View with_shape(const View& view, const Shape& shape) {
  return view.tweaked([shape](DLTensor& tensor) { std::ranges::copy(shape, tensor.shape); });
}

View with_strides(const View& view, const Shape& strides) {
  return view.tweaked([strides](DLTensor& tensor) { std::ranges::copy(strides, tensor.strides); });
}

View without_strides(const View& view) {
  return view.tweaked([](DLTensor& tensor) { tensor.strides = nullptr; });
}

sg_value packed(const DLTensor* tensor) { return {SG_VALUE_TENSOR, 0, {.tensor = tensor}}; }

TEST(Checks, PackedCallNeedsTheRightArguments) {
  expect_refusal(kernel("gain"), "ARGS", "", {ints({4}), 1});
  expect_refusal(kernel("gain"), "ARGS", "", {ints({4}), 1, ints({4}), 1});
  expect_refusal(kernel("gain"), "ARGS", "In", {7, 1, ints({4})});
  expect_refusal(kernel("gain"), "ARGS", "by", {ints({4}), 0.5, ints({4})});
  expect_refusal(kernel("gain"), "ARGS", "by", {ints({4}), 256, ints({4})});
  expect_right(kernel("gain"), {ints({4}), 255, ints({4})});
}

TEST(Checks, NullIsNamed) {
  const View x = ints({3, 2});
  expect_refusal(kernel("dense"), "NULL", "In",
                 {x.tweaked([](DLTensor& t) {
                    t.data = nullptr;
                    t.byte_offset = 0;
                  }),
                  ints({3, 2})});
  expect_refusal(kernel("dense"), "NULL", "Out",
                 {ints({3, 2}), x.tweaked([](DLTensor& t) { t.shape = nullptr; })});
}

TEST(Checks, NullTensorIsRefusedDirectly) {
  const LoadedKernel dense = kernel("dense");
  const sg_value arguments[] = {packed(nullptr), packed(nullptr)};
  EXPECT_EQ(dense.signature->packed(context_for(dense.device), arguments, 2), SG_ERR_NULL);
}

TEST(Checks, RankZeroNeedsNoShape) {
  const auto bare = [](DLTensor& tensor) { tensor.shape = tensor.strides = nullptr; };
  expect_right(kernel("triples"), {ints({10}), ints({}).tweaked(bare)});
}

TEST(Checks, RankAndTypeAreGivenAsExpectedAndFound) {
  expect_refusal(kernel("dense"), "RANK", "In 2 4", {ints({1, 1, 5, 6}), ints({5, 6})});
  expect_refusal(kernel("dense"), "RANK", "Out 2 0", {ints({1, 1}), ints({})});
  expect_refusal(kernel("dense"), "DTYPE", "In i32 u32", {random(u32, {2, 2}), ints({2, 2})});
  expect_refusal(kernel("dense"), "DTYPE", "Out i32 i64", {ints({2, 2}), random(i64, {2, 2})});
  expect_refusal(kernel("dense"), "DTYPE", "In i32",
                 {ints({2, 2}).tweaked([](DLTensor& t) { t.dtype.lanes = 2; }), ints({2, 2})});
}

TEST(Checks, TensorMustBeOnTheKernelsDevice) {
  const auto elsewhere = [](DLTensor& tensor) { tensor.device.device_type = kDLROCM; };
  expect_refusal(kernel("dense"), "DEVICE", "Out", {ints({2, 2}), ints({2, 2}).tweaked(elsewhere)});
}

TEST(ChecksOnDevices, HostMemoryAnotherDeviceAndAHostContextAreRefused) {
  const View x = ints({2, 2});
  const LoadedKernel dense = kernel("dense");
  expect_refusal(dense, "DEVICE", "In",
                 {x.tweaked([&](DLTensor& t) { t = x.on_host(); }), ints({2, 2})});
  expect_refusal(dense, "DEVICE", "In",
                 {x.tweaked([](DLTensor& t) { t.device.device_id += 3; }), ints({2, 2})});
  const DLTensor host = x.on_host();
  const sg_value arguments[] = {packed(&host), packed(&host)};
  EXPECT_EQ(dense.signature->packed(context_for(tir::Device::cpu), arguments, 2), SG_ERR_DEVICE);
}

TEST(Checks, ShapesMustAgree) {
  expect_refusal(kernel("dense"), "SHAPE", "Out 13 14", {ints({13, 2}), ints({14, 2})});
  expect_refusal(kernel("dense"), "SHAPE", "-5",
                 {with_shape(ints({2, 2}), {2, -5}), with_shape(ints({2, 2}), {2, -5})});
  expect_refusal(kernel("dense"), "SHAPE LIMIT BOUNDS OVERLAP", "",
                 {ints({3, 2}), with_shape(ints({3, 2}), {3 + (int64_t{1} << 32), 2})});
  expect_refusal(kernel("triples"), "SHAPE", "In 11", {ints({11}), ints({})});
}

TEST(Checks, StridesMustBeAsDeclared) {
  expect_refusal(kernel("dense"), "STRIDE", "In 11 14",
                 {ints({5, 11}, Form::pitched), ints({5, 11})});
  expect_refusal(kernel("dense"), "STRIDE", "Out", {ints({5, 5}), ints({5, 5}, Form::transposed)});
  expect_refusal(kernel("pitched"), "STRIDE", "In -1",
                 {ints({5, 6}, Form::last_reversed), ints({5, 6})});
}

TEST(Checks, SizesThatOverflowAreRefused) {
  const int64_t huge = int64_t{1} << 61;
  expect_refusal(kernel("free_form"), "LIMIT BOUNDS OVERLAP", "In",
                 {with_strides(ints({3, 3}), {1, huge}), ints({3, 3})});
  expect_refusal(kernel("free_form"), "LIMIT BOUNDS OVERLAP", "Out",
                 {ints({3, 3}), with_strides(ints({3, 3}), {INT64_MIN, 1})});
  const auto vast = [](DLTensor& tensor) {
    tensor.shape[0] = tensor.shape[1] = int64_t{1} << 32;
    tensor.strides = nullptr;
  };
  expect_refusal(kernel("dense"), "LIMIT BOUNDS OVERLAP", "",
                 {ints({2, 2}).tweaked(vast), ints({2, 2}).tweaked(vast)});
}

TEST(Checks, WhatCannotMatterIsNotChecked) {
  for (const char* name : {"dense", "free_form", "pitched"}) {
    expect_right(kernel(name), {without_strides(ints({4, 7})), without_strides(ints({4, 7}))});
    for (const int64_t any : {int64_t{0}, int64_t{-3}, int64_t{12345}, INT64_MAX, INT64_MIN}) {
      expect_right(kernel(name),
                   {with_strides(ints({1, 9}), {any, 1}), with_strides(ints({1, 9}), {any, 1})});
      expect_right(kernel(name),
                   {with_strides(ints({3, 1}), {1, any}), with_strides(ints({3, 1}), {1, any})});
    }
    const View empty = ints({0, 4}).tweaked([](DLTensor& tensor) {
      tensor.data = nullptr;
      tensor.strides[0] = tensor.strides[1] = -77;
      tensor.byte_offset = 1;
    });
    expect_right(kernel(name), {empty, empty});
  }
}

TEST(Checks, OffsetsAndAlignmentAreAsDeclared) {
  const View pool = ints({64});
  expect_refusal(kernel("rotate"), "OFFSET ALIGN", "In", {pool.recast(i32, {8}, 1), ints({8})});
  for (int64_t start = 0; start < 18; ++start) {
    const Arguments arguments = {pool.slice(0, start, 21), ints({21})};
    const auto expect = [&](bool fits, const char* name, const char* statuses, const char* words) {
      if (fits) {
        expect_right(kernel(name), arguments);
      } else {
        expect_refusal(kernel(name), statuses, words, arguments);
      }
    };
    expect(start % 8 == 0, "aligned", "ALIGN", "In 32");
    expect(start % 3 == 0, "threes", "OFFSET", "In 3");
    expect(start == 2, "at_two", "OFFSET", "In");
  }
}

TEST(ChecksOnCpu, AlignmentCountsThePointerToo) {
  const auto moved = [](int bytes) {
    return ints({20}).slice(0, 0, 10).tweaked(
        [bytes](DLTensor& tensor) { tensor.data = static_cast<char*>(tensor.data) + bytes; });
  };
  expect_refusal(kernel("rotate"), "ALIGN", "In 4", {moved(3), ints({10})});
  expect_refusal(kernel("aligned"), "ALIGN", "In 32 16", {moved(16), ints({10})});
}

TEST(Checks, FalseRequireGivesItsSymbols) {
  expect_refusal(kernel("pitched"), "REQUIRE", "m 13 n 4", {ints({13, 4}), ints({13, 4})});
  expect_right(kernel("pitched"), {ints({12, 4}), ints({12, 4})});
}

TEST(Checks, SameViewRunsInPlace) {
  const View x = ints({6, 45});
  expect_right(kernel("dense"), {x, x});
  for (int form = 0; form < writable_form_count; ++form) {
    const View view = ints({19, 37}, static_cast<Form>(form));
    expect_right(kernel("free_form"), {view, view});
  }
  const View row = ints({45});
  expect_right(kernel("gain"), {row, 3, row});
}

TEST(Checks, HazardousOverlapNamesBothSides) {
  const View row = ints({30});
  const View square = ints({7, 7});
  expect_refusal(kernel("rotate"), "OVERLAP", "In Out", {row, row});
  expect_refusal(kernel("rotate"), "OVERLAP", "In Out",
                 {row.slice(0, 14, 15), row.slice(0, 0, 15)});
  expect_refusal(kernel("gain"), "OVERLAP", "In Out",
                 {row.slice(0, 1, 29), 1, row.slice(0, 0, 29)});
  expect_refusal(kernel("free_form"), "OVERLAP", "In Out", {square, square.transposed()});
  expect_refusal(kernel("free_form"), "OVERLAP", "In Out", {square.reversed(1), square});
  expect_refusal(kernel("free_form"), "OVERLAP", "In Out",
                 {square.slice(1, 3, 4), square.slice(1, 0, 4)});
  expect_refusal(kernel("fan"), "OVERLAP", "One Two", {ints({30}), row, row});
  expect_refusal(kernel("fan"), "OVERLAP", "In One", {row, row, ints({30})});
  expect_refusal(kernel("narrow"), "OVERLAP", "In Out", {row, row.recast(i16, {30})});
  expect_refusal(kernel("narrow"), "OVERLAP", "In Out",
                 {row.slice(0, 0, 8), row.recast(i16, {8}, 30)});
}

TEST(Checks, OutputMayNotOverlapItself) {
  const View pool = ints({100});
  for (const Shape& strides : {Shape{0, 1}, {5, 0}, {1, -1}, {4, 1}, {2, 3}, {-2, 2}}) {
    expect_refusal(kernel("free_form"), "OVERLAP", "Out",
                   {ints({5, 5}), pool.recast(i32, {5, 5}, 160, strides)});
  }
}

TEST(Checks, NeighboursInOneParentAreAccepted) {
  const View grid = ints({12, 18});
  for (const size_t axis : {0, 1}) {
    const std::pair<View, View> pairs[] = {{grid.slice(axis, 0, 6), grid.slice(axis, 6, 6)},
                                           {grid.slice(axis, 7, 3), grid.slice(axis, 4, 3)},
                                           {grid.slice(axis, 0, 6, 2), grid.slice(axis, 1, 6, 2)},
                                           {grid.slice(axis, 2, 4, 3), grid.slice(axis, 0, 4, 3)}};
    for (const auto& [from, to] : pairs) {
      expect_right(kernel("free_form"), {from, to});
      expect_right(kernel("free_form"), {from.transposed(), to.transposed()});
    }
  }
  const View row = ints({12});
  expect_right(kernel("narrow"), {row.slice(0, 0, 8), row.recast(i16, {8}, 32)});
}

TEST(ChecksOnDevices, ViewMustLieInItsAllocation) {
  expect_refusal(kernel("free_form"), "BOUNDS", "In",
                 {with_strides(ints({3, 3}), {1, 5000}), ints({3, 3})});
  expect_refusal(kernel("free_form"), "BOUNDS", "Out",
                 {ints({3, 3}), with_strides(ints({3, 3}), {3, -1})});
  expect_refusal(kernel("rotate"), "BOUNDS", "Out",
                 {ints({16}), ints({16}).tweaked([](DLTensor& t) { t.byte_offset += 4; })});
}

TEST(ChecksOnCpu, ContextMayBeNullOrZeroedDirectly) {
  const View x = vector_of(i32, {1, 2, 3});
  const View y = ints({3});
  const View shorter = ints({2});
  const DLTensor tensors[] = {x.on_host(), y.on_host(), shorter.on_host()};
  const sg_value right[] = {packed(&tensors[0]), packed(&tensors[1])};
  const sg_value wrong[] = {packed(&tensors[0]), packed(&tensors[2])};
  const auto rotate = kernel("rotate").signature->packed;
  EXPECT_EQ(rotate(nullptr, right, 2), SG_OK);
  expect_numbers(y, {2, 3, 1});
  EXPECT_EQ(rotate(nullptr, wrong, 2), SG_ERR_SHAPE);
  sg_context zeroed = {};
  EXPECT_EQ(rotate(&zeroed, right, 2), SG_OK);
  EXPECT_EQ(rotate(&zeroed, wrong, 2), SG_ERR_SHAPE);
  EXPECT_NE(std::strstr(zeroed.error, "rotate: Out"), nullptr) << zeroed.error;
}

TEST(ChecksOnCpu, ContextStillWorksInAForkedChildDirectly) {
  const LoadedKernel dense = kernel("dense");
  const Arguments arguments = {ints({700, 1000}), ints({700, 1000})};
  expect_right(dense, arguments);
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    const Outcome outcome = call(dense, arguments);
    _exit(outcome.status == SG_OK && outcome.failure.empty() ? 0 : 1);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

TEST(Checks, LargeFirstCallsMayComeFromManyThreadsDirectly) {
  const Library fresh(
      "kernel step(by: i32, inout Y: i32[n]) { let Old[i < n] = Y[(i + 1) % n]  Y[i] = Old[i] + by "
      "}",
      target_options());
  const LoadedKernel step = fresh["step"];
  constexpr int64_t count = 100000;
  constexpr int calls = 12;
  const auto work = [&](int by) {
    const sg::Context ctx(to_string(step.device));
    const View host = {std::make_shared<Bytes>(4 * count), i32, {count}, {1}};
    const sg::Tensor y(ctx, {count}, host.on_host().dtype);
    ctx.copy(host.on_host(), *y);
    const sg_value arguments[] = {{SG_VALUE_INT, 0, {.integer = by}}, packed(y.get())};
    for (int trial = 0; trial < calls; ++trial)
      EXPECT_EQ(step.signature->packed(ctx, arguments, 2), SG_OK);
    ctx.copy(*y, host.on_host());
    expect_numbers(host, std::vector<double>(count, by * calls));
  };
  std::vector<std::jthread> threads;
  for (int by = 1; by <= 4; ++by) threads.emplace_back(work, by);
}

}  // namespace
}  // namespace stridegen::test
