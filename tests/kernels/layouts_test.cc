// Layouts, separators, images and page tables.
#include <algorithm>

#include "tests/kernels/fixture.h"

namespace stridegen::test {
namespace {

TEST(Layouts, PackedFormIsAsWritten) {
  const Library& library = compiled(R"(
    kernel tiles(X: i32[m, n], out Y: i32[m, n] layout(i, j -> (j + 1) / 2, i, (j + 1) % 2) pad_value(-1)) { Y[i, j] = X[i, j] }
    kernel backwards(X: i32[m, n], out Y: i32[m, n] layout(i, j -> (n - 1 - j) * m + i)) { Y[i, j] = X[i, j] })");
  const View x = filled(i32, {2, 2}, {1, 2, 3, 4});
  const View tiles = random(i32, {2, 2, 2});
  expect_right(library["tiles"], {x, tiles});
  expect_numbers(tiles, {-1, 1, -1, 3, 2, -1, 4, -1});
  const View line = random(i32, {4});
  expect_right(library["backwards"], {x, line});
  expect_numbers(line, {2, 4, 1, 3});
}

constexpr const char* blocked = R"(
  attributes blocked = (layout(b, k, y, x -> b, k / 4, y | x, k % 4) scope(@))
  kernel pack(X: f32[2, c, h, w] strided, out Y: f32[2, c, h, w] blocked pad_value(7)) { Y[b, k, y, x] = X[b, k, y, x] }
  kernel unpack(X: f32[2, c, h, w] blocked, out Y: f32[2, c, h, w] strided) { Y[b, k, y, x] = X[b, k, y, x] }
  kernel brightest(c: i64, X: f32[2, c, h, w] blocked, out Y: f32[2, h, w]) { Y[b, y, x] = max[k < c](X[b, k, y, x]) }
  kernel shade(c: i64, X: f32[2, c, h, w] blocked, out Y: f32[2, c, h, w] blocked) {
    Y[b, k, y, x] = X[b, c - 1 - k, y, x] * 3 + X[b, k, y, x] + 1
  })";

// An input's padding is random, so a result that it reached would be wrong.
TEST(Layouts, BlockedChannelsWorkInBuffersAndInImages) {
  for (const char* scope : {"global", "texture"}) {
    const std::string source = replaced(blocked, "@", scope);
    for (const int64_t channels : {0, 1, 4, 6, 13}) {
      expect_all_right(source, {{{"c", channels}, {"h", 3}, {"w", 11}}}, Data::edges, 6);
    }
    expect_refusal(compiled(source)["brightest"], "SHAPE", "X",
                   {9, random(f32, {2, 2, 3, 5, 4}), random(f32, {2, 3, 5})});
  }
}

TEST(Layouts, IntermediatesTakeLayoutsToo) {
  expect_all_right(R"(
    kernel through(X: f32[m, n], out Y: f32[m, n] layout(i, j -> i * n + j)) {
      let Image[i < m, j < n] layout(i, j -> i / 4 | j, i % 4) scope(texture) = X[i, j] + 1
      let Tiled[i < m, j < n] layout(i, j -> j / 3, i + 2, j % 3) = Image[i, j] * Image[m - 1 - i, n - 1 - j]
      Y[i, j] = Tiled[i, j] - Tiled[i, n - 1 - j]
    })",
                   {{{"m", 6}, {"n", 7}}, {{"m", 1}, {"n", 1}}, {{"m", 0}, {"n", 3}}});
}

TEST(Layouts, CompactCopyOfRowsThatAreOneBlockWideIsWhole) {
  expect_all_right(R"(
    kernel f(X: f32[m, 4] layout(i, j -> i / 2, j / 4, i % 2, j % 4), out Y: f32[m, m, 4],
             out Z: f32[m, 4]) {
      let V = ensure_compact(X)
      Y[i, p, j] = V[i, j]
      Z[i, j] = V[i, j]
    })",
                   {{{"m", 2}}, {{"m", 13}}});
}

TEST(Layouts, FusedExtentsMayBeSums) {
  expect_all_right(R"(
    kernel f(X: f32[m, n, k + 2], out Y: f32[m, n, k + 2] layout(a, b, c -> (a * n + b) * (k + 2) + c)) {
      Y[a, b, c] = X[a, b, c]
    })",
                   {{{"m", 2}, {"n", 3}, {"k", -1}}, {{"m", 3}, {"n", 5}, {"k", 9}}});
}

TEST(Layouts, SymbolComesThroughASplit) {
  expect_all_right(R"(
    kernel channels(X: i32[n, 8 * c] layout(i, k -> k / 8, i, k % 8), out Y: i32[n]) {
      Y[i] = sum[k < 8 * c](X[i, k] * i32(k))
    })",
                   {{{"n", 5}, {"c", 3}}, {{"n", 5}, {"c", 0}}});
}

TEST(Layouts, PitchMayDifferOnlyAtASeparator) {
  const LoadedKernel copy = compiled(R"(
    kernel copy(X: u8[a, b, c, d] axis_separators(1, 3), out Y: u8[a, b, c, d] axis_separators(2)) {
      Y[i, j, k, l] = X[i, j, k, l]
    })")["copy"];
  expect_right_on_views(copy, {{{"a", 2}, {"b", 3}, {"c", 4}, {"d", 19}},
                               {{"a", 3}, {"b", 1}, {"c", 1}, {"d", 2}},
                               {{"a", 1}, {"b", 3}, {"c", 1}, {"d", 1}}});
  const Shape shape = {2, 3, 4, 5};
  expect_right(copy, {random(u8, shape, Form::first_reversed), random(u8, shape)});
  expect_refusal(copy, "STRIDE", "X", {random(u8, {2, 3, 5, 5}).slice(2, 0, 4), random(u8, shape)});
  expect_refusal(copy, "STRIDE", "Y", {random(u8, shape), random(u8, {2, 3, 4, 6}).slice(3, 0, 5)});
}

TEST(Layouts, ImagesHoldEachTypeInTwoAndThreeDimensions) {
  const std::string forms = R"(
    kernel rgba_@(X: @[a, b, 4] axis_separators(1) scope(texture), out Y: @[a, b, 4] axis_separators(1) scope(texture)) {
      Y[i, j, k] = X[i, b - 1 - j, (k + 1) % 4]
    }
    kernel single_@(X: @[a, b, c] axis_separators(2) scope(texture), out Y: @[c, b, a] axis_separators(1, 2) scope(texture)) {
      Y[k, j, i] = X[i, j, k]
    }
    kernel deep_@(X: @[a, b, c, 4] axis_separators(1, 2) scope(texture), out Y: @[a, c, b, 4] axis_separators(1, 2) scope(texture)) {
      Y[i, k, j, l] = X[i, j, k, l]
    })";
  std::string source;
  for (const char* type : {"f32", "f16", "i32", "u32", "i8", "u8"})
    source += replaced(forms, "@", type);
  expect_all_right(source, {{{"a", 3}, {"b", 7}, {"c", 5}}, {{"a", 1}, {"b", 1}, {"c", 4}}},
                   Data::coarse, 1);
}

constexpr const char* red =
    "kernel red(X: u8[h, w, 4] axis_separators(1) scope(texture), out Y: u8[h, w]) { Y[y, x] = "
    "X[y, x, 0] }";

TEST(LayoutsOnDevices, BufferIsNoImage) {
  const View buffer = random(u8, {2, 3, 4}).tweaked([](DLTensor&) {});
  expect_refusal(compiled(red)["red"], "DEVICE", "X", {buffer, random(u8, {2, 3})});
}

TEST(LayoutsOnDevices, ImagePastTheLimitGivesItsSize) {
  const LoadedKernel kernel = compiled(red)["red"];
  sg_context* ctx = context_for(kernel.device);
  const View wide = random(u8, {1}).recast(u8, {1, 3000000, 4});
  DLTensor tensor = wide.on_host();
  EXPECT_EQ(sg_tensor_alloc(ctx, &tensor, sg_find_param(kernel.signature, "X")), SG_ERR_LIMIT);
  EXPECT_NE(std::string(ctx->error).find("3000000"), std::string::npos) << ctx->error;
}

TEST(LayoutsOnDevices, TexturesAreRealImages) {
  driver::Options options = target_options();
  const bool is_opencl = options.device == tir::Device::opencl;
  options.emit = {is_opencl ? driver::Emit::opencl : driver::Emit::spvasm};
  EXPECT_NE(driver::compile(red, options).at(0).bytes.find(is_opencl ? "image2d_t" : "OpTypeImage"),
            std::string::npos);
}

constexpr const char* paged = R"(
  kernel scores(K: f32[a, b, n] axis_separators(2) scope(paged) align(32), Q: f32[n], out Y: f32[a, b]) {
    Y[i, j] = sum[p < n](K[i, j, p] * Q[p])
  }
  kernel spread(X: i16[a, b, n] strided, out Y: i16[a, b, n] axis_separators(1) scope(paged)) { Y[i, j, p] = X[i, j, p] }
  kernel append(X: f32[n], inout K: f32[a, n] axis_separators(1) scope(paged)) { update[p < n] K[a - 1, p] = X[p] })";

TEST(LayoutsOnCpu, PagedRowsComeFromATable) {
  expect_all_right(paged, {{{"a", 3}, {"b", 2}, {"n", 27}}, {{"a", 1}, {"b", 1}, {"n", 1}}});
  const LoadedKernel scores = compiled(paged)["scores"];
  expect_right(scores, {random(f32, {2, 3, 8}).reversed(1), random(f32, {8}), random(f32, {2, 3})});
  const View second_row_misaligned = random(f32, {2, 1, 9});
  expect_refusal(scores, "ALIGN", "K 32",
                 {second_row_misaligned, random(f32, {9}), random(f32, {2, 1})});
  const View ordinary = random(f32, {2, 1, 8}).tweaked([](DLTensor&) {});
  expect_refusal(scores, "DEVICE", "K", {ordinary, random(f32, {8}), random(f32, {2, 1})});
}

TEST(LayoutsOnDevices, PagedIsForTheCpu) { expect_error(paged, 0, "paged"); }

TEST(LayoutsOnCpu, AttributesThatCannotHoldAreErrors) {
  for (const char* attributes :
       {"axis_separators(1, 1)", "axis_separators(-1)", "axis_separators(1, 3)",
        "strides(12, 3, 1) axis_separators(2)", "scope(texture)", "scope(paged)",
        "scope(paged) axis_separators(1, 2)", "layout(i, j, k -> i, j + k)",
        "layout(i, j, k -> i % 4, j, k)", "layout(i, j, k -> i * 3 + j, k)",
        "layout(i, j, k -> i - 1, j, k)", "layout(i, j, k, l -> i, j, k, l)",
        "axis_separators(1) scope(texture) elem_offset(4)"}) {
    expect_error(
        replaced("kernel f(out Y: f32[],\nTable: f32[5, 4, 3] @\n) { Y[] = Table[0, 0, 0] }", "@",
                 attributes),
        2, "Table");
  }
  expect_error(
      "kernel f(X: f64[2, 2] axis_separators(1) scope(texture), out Y: f64[]) { Y[] = X[0, 0] }", 1,
      "X f64");
  expect_error("kernel f(inout X: f32[2, 2] axis_separators(1) scope(texture)) { X[i, j] = 0 }", 1,
               "X");
}

TEST(LayoutsOnCpu, RemainderInsideAResultCountsAtItsLargestValue) {
  expect_all_right(R"(
    kernel dealt(X: i32[n], out Y: i32[n] layout(i -> i % 4 * ((n + 3) / 4) + i / 4)) { Y[i] = X[i] }
    kernel flat(X: i32[n, 3], out Y: i32[n, 3] layout(c, x -> (c / 4 * 3 + x) * 4 + c % 4)) {
      Y[c, x] = X[c, x]
    })",
                   {{{"n", 8}}, {{"n", 5}}, {{"n", 1}}});
}

// One result of a layout, and an expression for the number of values that it can take.
struct Axis {
  std::string index;
  std::string extent;
};

// Starts from the identity, then shifts, reverses, splits, fuses and permutes. Each remainder stays
// a result of its own.
std::string draw_layout(Random& random, int rank) {
  std::vector<Axis> axes = {{"i", "a"}, {"j", "b"}, {"k", "c"}};
  axes.resize(rank);
  const auto number = [&](int low, int high) {
    return std::to_string(random_int(random, low, high));
  };
  for (Axis& axis : axes) {
    const std::string shift = number(1, 5);
    if (random() % 4 == 0) axis.index = "(" + axis.extent + " - 1 - " + axis.index + ")";
    if (random() % 4 == 0)
      axis = {"(" + axis.index + " + " + shift + ")", "(" + axis.extent + " + " + shift + ")"};
  }
  std::vector<Axis> remainders;
  for (int64_t steps = random_int(random, 1, 3); steps > 0; --steps) {
    std::swap(axes[random() % axes.size()], axes.back());
    const Axis last = axes.back();
    axes.pop_back();
    if (axes.empty() || random() % 3 != 0) {
      const std::string factor = random() % 2 == 0 ? "4" : number(2, 8);
      axes.push_back({"(" + last.index + " / " + factor + ")",
                      "((" + last.extent + " + " + factor + " - 1) / " + factor + ")"});
      remainders.push_back({"(" + last.index + " % " + factor + ")", factor});
    } else {
      axes.back() = {"(" + axes.back().index + " * " + last.extent + " + " + last.index + ")",
                     "(" + axes.back().extent + " * " + last.extent + ")"};
    }
  }
  axes.insert(axes.end(), remainders.begin(), remainders.end());
  std::swap(axes[random() % axes.size()], axes[random() % axes.size()]);
  std::string text =
      "layout(" + std::string("i, j, k").substr(0, 3 * rank - 2) + " -> " + axes[0].index;
  int separators = 0;
  for (size_t at = 1; at < axes.size(); ++at) {
    const bool separates = separators < 2 && random() % 3 == 0;
    separators += separates ? 1 : 0;
    text += (separates ? " | " : ", ") + axes[at].index;
  }
  return text + (separators > 0 && random() % 2 == 0 ? ") scope(texture)" : ")");
}

TEST(Layouts, LargeSetOfRandomMapsPacksAndUnpacks) {
  Random& random = shared_random();
  for (int map = 0; map < (on_cpu() ? 40 : 12); ++map) {
    const int rank = 1 + map % 3;
    const std::string layout = draw_layout(random, rank);
    SCOPED_TRACE(layout);
    std::string source = R"(
      kernel pack(X: i32[SHAPE], out Y: i32[SHAPE] LAYOUT pad_value(-7)) { Y[INDEX] = X[INDEX] }
      kernel unpack(out Y: i32[SHAPE], X: i32[SHAPE] LAYOUT) { Y[INDEX] = X[INDEX] })";
    source = replaced(source, "SHAPE", std::string("a, b, c").substr(0, 3 * rank - 2));
    source = replaced(source, "INDEX", std::string("i, j, k").substr(0, 3 * rank - 2));
    std::vector<Sizes> sizes = {{{"a", 1}, {"b", 1}, {"c", 1}}, {{"a", 0}, {"b", 2}, {"c", 3}}};
    for (int trial = 0; trial < 4; ++trial)
      sizes.push_back({{"a", random_int(random, 1, 19)},
                       {"b", random_int(random, 1, 9)},
                       {"c", random_int(random, 1, 9)}});
    expect_all_right(replaced(source, "LAYOUT", layout), sizes, Data::coarse, 2);
  }
}

}  // namespace
}  // namespace stridegen::test
