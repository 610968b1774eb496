// Any view in, the right answer out.
#include <sys/mman.h>

#include <algorithm>

#include "tests/kernels/fixture.h"

namespace stridegen::test {
namespace {

const std::vector<Sizes> matrices = {
    {{"m", 1}, {"n", 1}},  {{"m", 1}, {"n", 43}},  {{"m", 29}, {"n", 1}}, {{"m", 0}, {"n", 5}},
    {{"m", 5}, {"n", 11}}, {{"m", 32}, {"n", 16}}, {{"m", 35}, {"n", 69}}};

constexpr const char* difference = R"(
  kernel difference(A: f32[m, n] strided, B: f32[m, n] strided, out C: f32[m, n] strided) {
    C[i, j] = A[i, j] - 2 * B[i, j]
  })";

constexpr const char* reductions = R"(
  kernel along(X: f32[m, n] strided, out Y: f32[m] strided) { Y[i] = sum[j < n](X[i, j]) }
  kernel down(X: f32[m, n] strided, out Y: f32[n] strided) { Y[j] = sum[i < m](X[i, j]) }
  kernel least(X: f32[m, n] strided, out Y: f32[]) { Y[] = min[i < m, j < n](X[i, j]) })";

TEST(Strides, ElementwiseWorkTakesAnyViews) { expect_all_right(difference, matrices, Data::fine); }

TEST(Strides, LargeSetOfPairsOfFormsAgrees) {
  for (int from = 0; from < form_count; ++from) {
    for (int to = 0; to < writable_form_count; ++to) {
      expect_right(compiled(difference)["difference"],
                   {random(f32, {19, 41}, static_cast<Form>(from)), random(f32, {19, 41}),
                    random(f32, {19, 41}, static_cast<Form>(to), Data::fine)});
    }
  }
}

TEST(Strides, LargeViewsAreSharedAmongThreads) {
  expect_all_right(difference, {{{"m", 389}, {"n", 1283}}}, Data::coarse, 6);
}

// Calls whose tensors are all in one other order run a second version of these kernels.
constexpr const char* order_dependent = R"(
  kernel depthwise(X: f32[b, c, h, w] strided, W: f32[c, 5, 5], out Y: f32[b, c, h, w] strided) {
    Y[n, k, y, x] = sum[r < 5, s < 5](W[k, r, s] *
        select(0 <= y + r - 2 < h && 0 <= x + s - 2 < w, X[n, k, y + r - 2, x + s - 2], 0))
  }
  kernel blur(X: i32[c, h, w] strided, out Y: i32[c, h, w] strided) {
    let T[k < c, y < h, x < w] = X[k, y, max(x - 1, 0)] + 2 * X[k, y, x] + X[k, y, min(x + 1, w - 1)]
    Y[k, y, x] = T[k, max(y - 1, 0), x] - T[k, y, x] + T[k, min(y + 1, h - 1), x]
  }
  kernel centred(X: f32[h, w] strided, G: f32[w] strided, out Y: f32[h, w] strided, out M: f32[h]) {
    M[i] = max[j < w](X[i, j])
    let S[i < h] = sum[j < w](X[i, j] - M[i])
    Y[i, j] = X[i, j] * G[j] - S[i]
  })";

TEST(StridesOnCpu, TensorsInOneOtherOrderOfAxes) {
  const Library& library = compiled(order_dependent);
  for (const Form form : {Form::channels_last, Form::rotated, Form::transposed_pitched}) {
    for (const int64_t channels : {1, 3, 37}) {
      expect_right(library["depthwise"],
                   {random(f32, {2, channels, 6, 9}, form), random(f32, {channels, 5, 5}),
                    random(f32, {2, channels, 6, 9}, form)});
      const View picture = random(i32, {channels, 11, 23}, form);
      expect_right(library["blur"], {picture, random(i32, picture.shape, form)});
      expect_right(library["blur"], {picture, random(i32, picture.shape)});
    }
    const View x = random(f32, {45, 19}, form);
    for (const View& gains : {random(f32, {19}), random(f32, {19}, Form::every_second)}) {
      expect_right(library["centred"], {x, gains, random(f32, x.shape, form), random(f32, {45})});
      expect_right(library["centred"], {x, gains, x, random(f32, {45})});
    }
  }
}

// U lies along the rows for one reader and along the columns for another.
TEST(StridesOnCpu, AnIntermediateThatIsReadAlongTwoAxesInAnotherOrder) {
  const Library& library = compiled(R"(
    kernel f(X: f32[h, w] strided, V: f32[h + w], G: f32[h], out Y: f32[h, w] strided) {
      let U[i < h + w] = V[i] * 2
      let S[a < h, b < w] = U[a] - U[b]
      let T[a < h, b < w] = G[a] - U[b]
      Y[y, x] = X[y, max(x - 1, 0)] + S[y, x] + T[y, x] + U[y]
    })");
  expect_right(library["f"], {random(f32, {5, 21}, Form::transposed_pitched), random(f32, {26}),
                              random(f32, {5}), random(f32, {5, 21}, Form::transposed_pitched)});
}

TEST(StridesOnCpu, LargeOutputsAreStreamedAtAnyAlignment) {
  const Library& library = compiled(R"(
    kernel transpose(X: i64[m, n] strided, out Y: i64[m, n] strided) { Y[i, j] = ~X[i, j] }
    kernel mix(A: i64[m, n] strided, B: i64[m, n] strided, out Y: i64[m, n] strided) { Y[i, j] = A[i, j] - B[i, j] })");
  const View dense = random(i64, {1531, 1029});
  const View transposed = random(i64, {1029, 1531}).transposed();
  const View y = random(i64, {1531, 1040}).slice(1, 3, 1029);
  expect_right(library["transpose"], {transposed, y});
  expect_right(library["transpose"], {dense, y});
  expect_right(library["mix"], {dense, transposed, y});
}

TEST(StridesOnCpu, LargeTransposesOfNarrowTypesAreStreamed) {
  const Library& library = compiled(
      "kernel transpose(X: u16[m, n] strided, out Y: u16[n, m] strided) { Y[j, i] = X[i, j] }");
  expect_right(library["transpose"],
               {random(u16, {2061, 2039}), random(u16, {2039, 2080}).slice(1, 3, 2061)});
}

TEST(StridesOnCpu, LargeTransposesOfFloatsAreStreamedAtAnyPitch) {
  const Library& library = compiled(
      "kernel transpose(X: f32[m, n] strided, out Y: f32[n, m] strided) { Y[j, i] = X[i, j] }");
  const View y = random(f32, {1021, 2080}).slice(1, 3, 2061);
  expect_right(library["transpose"], {random(f32, {2061, 1021}), y});
  expect_right(library["transpose"], {random(f32, {2061, 1024}).slice(1, 2, 1021), y});
  expect_right(library["transpose"], {random(f32, {233024, 9}), random(f32, {9, 233024})});
}

TEST(StridesOnCpu, LastTilesOfATransposedInputMayBeThinnerThanABlock) {
  const LoadedKernel kernel = compiled(difference)["difference"];
  for (const auto& [m, n] : {std::pair(17, 129), {8, 8}, {16, 17}, {39, 135}, {33, 261}}) {
    const View transposed = random(f32, {n, m}).transposed();
    expect_right(kernel, {random(f32, {m, n}), transposed, random(f32, {m, n})});
    expect_right(kernel, {transposed, random(f32, {n, m}).transposed(), random(f32, {m, n})});
  }
}

TEST(Strides, TransposesIntoFewColumnsAreWhole) {
  expect_all_right("kernel transpose(X: f32[m, n] strided, out Y: f32[n, m]) { Y[j, i] = X[i, j] }",
                   {{{"m", 15}, {"n", 40}},
                    {{"m", 16}, {"n", 16}},
                    {{"m", 41}, {"n", 75}},
                    {{"m", 64}, {"n", 15}}},
                   Data::coarse, 2);
}

TEST(StridesOnCpu, LongTransposesIntoFewColumnsTakeAnyAlignment) {
  const Library& library = compiled(
      "kernel transpose(X: f32[m, n] strided, out Y: f32[n, m] strided) { Y[j, i] = X[i, j] }");
  for (const int64_t columns : {9, 32, 41, 64}) {
    for (const int64_t first : {0, 3}) {
      expect_right(library["transpose"], {random(f32, {columns, 4133}),
                                          random(f32, {4133, 80}).slice(1, first, columns)});
    }
  }
}

TEST(StridesOnCpu, TransposesIntoFewColumnsOfScratchMemoryAreWhole) {
  expect_all_right(R"(
    kernel transpose(X: f32[m, n] strided, out Y: f32[n, m] strided) { Y[j, i] = X[i, j] }
    kernel transposed_sums(X: f32[m, n], out Y: f32[n, m], out Z: f32[m]) {
      let T: f32[n, m]
      call transpose(X, T)
      let V = view(T, f32[n, m])
      Y[j, i] = V[j, i] + 1
      Z[i] = sum[j < n](V[j, i])
    })",
                   {{{"m", 32}, {"n", 75}}, {{"m", 41}, {"n", 16}}}, Data::coarse, 2);
}

TEST(Strides, CopiesKeepEveryBitOfEachType) {
  std::string source;
  for (const char* type : {"bool", "i8", "u16", "f16", "bf16", "u32", "f32", "i64", "f64"}) {
    source += replaced(
        "kernel copy_@(X: @[m, n] strided, out Y: @[m, n] strided) { Y[i, j] = X[i, j] }\n", "@",
        type);
  }
  expect_all_right(source, {{{"m", 37}, {"n", 70}}}, Data::edges);
}

TEST(Strides, EveryOrderOfFourAxesWorks) {
  const LoadedKernel invert = compiled(R"(
    kernel invert(X: u16[a, b, c, d] strided, out Y: u16[a, b, c, d] strided) {
      Y[i, j, k, l] = ~X[i, j, k, l]
    })")["invert"];
  std::vector<size_t> order = {0, 1, 2, 3};
  do {
    const View x = random(u16, {2, 9, 3, 18}).permuted(order);
    expect_right(invert, {x, random(u16, x.shape)});
    expect_right(invert, {random(u16, x.shape), x});
  } while (std::ranges::next_permutation(order).found);
}

TEST(Strides, ManyStridesOutgrowPushConstants) {
  expect_all_right(R"(
    kernel mix(A: i32[a, b, c, d, e, f] strided, B: i32[f, e, d, c, b, a] strided,
               C: i32[a, c, e] strided, out D: i32[a, b, c, d, e, f] strided) {
      D[i, j, k, l, p, q] = A[i, j, k, l, p, q] * B[q, p, l, k, j, i] + C[i, k, p]
    })",
                   {{{"a", 2}, {"b", 3}, {"c", 1}, {"d", 2}, {"e", 3}, {"f", 5}}});
}

TEST(Strides, ReductionsTakeAnyViews) { expect_all_right(reductions, matrices); }

TEST(Strides, LargeReductionsTakeAnyViews) {
  expect_all_right(reductions,
                   {{{"m", 259}, {"n", 1031}}, {{"m", 2}, {"n", 70003}}, {{"m", 70003}, {"n", 3}}},
                   Data::coarse, 5);
}

TEST(StridesOnCpu, EmptyPartOfAWideMaskReadsNothing) {
  expect_all_right(R"(
    kernel one_lane(X: i64[1, m, 1], out Y: i32[1, m, 1] layout(a, b, c -> a / 4, b, c / 8, a % 4, c % 8)) {
      Y[a, b, c] = i32(X[a, b, c])
    }
    kernel one_column(A: f32[m, m], B: f32[m, m], out C: f32[m, m]) {
      let T[i < m, j < m] = sum[p < m](A[p, j] * B[p, i])
      C[i, j] = T[i, j]
    }
    schedule one_column on cpu { T.compute_at(C, j) })",
                   {{{"m", 1}}, {{"m", 5}}});
}

TEST(Strides, EveryTailIsWhole) {
  std::vector<Sizes> lengths = {{{"n", 127}}, {{"n", 130}}, {{"n", 255}}, {{"n", 513}}};
  for (int n = 0; n <= 67; ++n) lengths.push_back({{"n", n}});
  expect_all_right(R"(
    kernel bytes(X: i8[n], out Y: i8[n], out Sum: i32[]) {
      Y[i] = X[i] * 3
      Sum[] = sum[i < n](i32(X[i]))
    }
    kernel halves(X: u16[n], W: f64[n], out Y: f32[n]) { Y[i] = f32(X[i]) + f32(W[i]) })",
                   lengths, Data::coarse, 1);
}

TEST(StridesOnCpu, EveryTailOfEachWidthIsWholeStreamedOrNot) {
  std::string source;
  for (const char* type : {"u8", "i16", "f32", "i64"}) {
    source += replaced(R"(
      kernel plain_@(X: @[2, n], Row: @[n], out Y: @[2, n]) { Y[i, j] = X[i, j] - Row[j] }
      kernel streamed_@(X: @[2, n], out Y: @[2, n]) { Y[i, j] = X[i, j] + 1 }
      schedule streamed_@ on cpu { Y.split(j, jo, ji, 24).vectorize(ji).stream() })",
                       "@", type);
  }
  std::vector<Sizes> lengths;
  for (int64_t n = 1; n <= 67; ++n) lengths.push_back({{"n", n}});
  expect_all_right(source, lengths, Data::coarse, 1);
}

TEST(StridesOnCpu, StreamedRowsMayStartAnywhereInACacheLine) {
  expect_all_right(R"(
    kernel pixels(X: u8[3, h, w], out Y: u8[h, w, 3] strided) { Y[y, x, c] = X[c, y, x] }
    schedule pixels on cpu { Y.split(x, xo, xi, 32).vectorize(xi).vectorize(c).stream() }
    kernel pairs(X: f32[h, w], out Y: f32[h, w, 2]) { Y[y, x, c] = X[y, x] + f32(c) }
    schedule pairs on cpu { Y.split(x, xo, xi, 4).vectorize(xi).vectorize(c).stream() }
    kernel rows(X: i16[h + 1, w], out Y: i16[h, w] strided) { Y[y, x] = X[y, x] - X[y + 1, x] }
    schedule rows on cpu {
      Y.split(y, yo, yi, 4).split(x, xo, xi, 16).reorder(yo, xo, yi, xi).unroll(yi).vectorize(xi)
       .stream()
    })",
                   {{{"h", 7}, {"w", 1}}, {{"h", 66}, {"w", 71}}, {{"h", 3}, {"w", 333}}});
}

TEST(StridesOnCpu, LargeOutputsOfShortRowsAreStreamedToTheirEnds) {
  const Library& library = compiled(R"(
    kernel shift(X: i64[m, n], Row: i64[n], out Y: i64[m, n]) { Y[i, j] = X[i, j] - Row[j] }
    kernel level(X: i64[m, n], Row: i64[n], out Y: i64[m, n]) {
      Y[i, j] = X[i, j] - max[p < n](X[i, p]) + Row[j]
    })");
  const View x = random(i64, {72001, 22});
  for (const char* name : {"shift", "level"})
    expect_right(library[name], {x, random(i64, {22}), random(i64, {72001, 22})});
}

TEST(Strides, SymbolsComeFromStridesAndOffsets) {
  const LoadedKernel report = compiled(R"(
    kernel report(X: i16[m, n] strides(2, 3 * step + 1) elem_offset(first), out Y: i16[m, n],
                  out Seen: i64[]) {
      Y[i, j] = X[i, j]
      Seen[] = 100 * step + first
    })")["report"];
  const View seen = random(i64, {});
  expect_right(report,
               {random(i16, {200}).recast(i16, {6, 9}, 10, {2, 13}), random(i16, {6, 9}), seen});
  expect_numbers(seen, {405});
}

TEST(Strides, AlignedFirstRowSaysNothingOfTheOthers) {
  expect_all_right(R"(
    kernel twice(X: f32[m, 32] strides(p, 1) align(64), out Y: f32[m, 32] strides(q, 1) align(64)) {
      Y[i, j] = X[i, j] + X[i, j]
    })",
                   {{{"m", 7}, {"p", 33}, {"q", 35}},
                    {{"m", 7}, {"p", -37}, {"q", 48}},
                    {{"m", 3}, {"p", 0}, {"q", -32}}});
}

TEST(Strides, LargeGridPassesTheWorkgroupLimitDirectly) {
  constexpr int64_t count = 65536 * 257 + 3;
  const LoadedKernel fill = compiled("kernel fill(out Y: u8[n]) { Y[i] = u8(i / 7) }")["fill"];
  sg_context* ctx = context_for(fill.device);
  const View host = {std::make_shared<Bytes>(count, 1), u8, {count}, {1}};
  const DLTensor on_host = host.on_host();
  DLTensor tensor = on_host;
  ASSERT_EQ(sg_tensor_alloc(ctx, &tensor, nullptr), SG_OK);
  const sg_value argument = {SG_VALUE_TENSOR, 0, {.tensor = &tensor}};
  EXPECT_EQ(fill.signature->packed(ctx, &argument, 1), SG_OK) << ctx->error;
  EXPECT_EQ(sg_tensor_copy(ctx, &tensor, &on_host), SG_OK);
  sg_tensor_free(ctx, &tensor);
  const uint8_t* bytes = host.parent->data();
  int64_t right = 0;
  while (right < count && bytes[right] == static_cast<uint8_t>(right / 7)) ++right;
  EXPECT_EQ(right, count);
}

TEST(StridesOnCpu, ViewMaySpanMoreThan32BitsDirectly) {
  constexpr int64_t pitch = (int64_t{1} << 30) + 5;
  constexpr size_t bytes = 7 * pitch;
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ASSERT_NE(memory, MAP_FAILED);
  const LoadedKernel copy = compiled(
      "kernel copy(X: u8[m, n] strided, out Y: u8[m, n] strided) { Y[i, j] = X[i, j] }")["copy"];
  const auto run = [&](const DLTensor& from, const DLTensor& to) {
    const sg_value arguments[] = {{SG_VALUE_TENSOR, 0, {.tensor = &from}},
                                  {SG_VALUE_TENSOR, 0, {.tensor = &to}}};
    EXPECT_EQ(copy.signature->packed(nullptr, arguments, 2), SG_OK);
  };
  const View near = random(u8, {7, 45});
  const View far = near.recast(u8, {7, 45}, 0, {pitch, 1});
  for (const bool is_transposed : {false, true}) {
    const auto seen = [&](const View& view) {
      return is_transposed ? view.reversed(0).transposed() : view;
    };
    const View from = seen(near);
    const View through = seen(far);
    const View back = random(u8, from.shape);
    DLTensor wide = through.on_host();
    wide.data = memory;
    run(from.on_host(), wide);
    EXPECT_EQ(static_cast<uint8_t*>(memory)[6 * pitch + 44], near.parent->back());
    run(wide, back.on_host());
    expect_numbers(back, from.numbers());
  }
  munmap(memory, bytes);
}

}  // namespace
}  // namespace stridegen::test
