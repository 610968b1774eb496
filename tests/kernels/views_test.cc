// Views, slices, calls and relaxed offsets: right, and with no copy where none is promised.
#include "tests/kernels/fixture.h"

namespace stridegen::test {
namespace {

// The call is right, needs no scratch memory, and on a device is one launch.
void expect_no_copy(const LoadedKernel& kernel, const Arguments& arguments,
                    Location location = Location::current()) {
  const Outcome outcome = expect_right(kernel, arguments, location);
  EXPECT_EQ(outcome.scratch_bytes, 0) << "line " << location.line();
  EXPECT_LE(outcome.launches, 1) << "line " << location.line();
}

constexpr const char* reinterpreting = R"(
  kernel record(Blob: u8[size], at: i64, out Y: i32[m, n]) {
    let Words = view(Blob, i32[m, n], at)
    Y[i, j] = Words[i, j] - 1
  }
  kernel halves(X: u32[n], out Y: u16[n]) {
    let Mixed[i < n] = X[i] * 40503
    let Parts = view(Mixed, u16[n, 2])
    let Bytes = view(Parts, i8[4 * n - 1], 1)
    Y[i] = Parts[i, 0] + Parts[i, 1] + u16(Bytes[4 * i])
  })";

TEST(Views, ViewReadsOtherTypesAtAnyAlignedOffset) {
  const LoadedKernel record = compiled(reinterpreting)["record"];
  const View blob = random(u8, {600});
  expect_no_copy(record, {blob, 600 - 4 * 57, random(i32, {3, 19})});
  expect_no_copy(record, {blob.slice(0, 3, 500), 5, random(i32, {3, 19})});
  expect_right_on_views(compiled(reinterpreting)["halves"], {{{"n", 1}}, {{"n", 45}}});
}

TEST(Views, ViewMustFitAndBeAligned) {
  const LoadedKernel record = compiled(reinterpreting)["record"];
  const View blob = random(u8, {100});
  const View y = random(i32, {2, 5});
  expect_refusal(record, "BOUNDS", "Words", {blob, 64, y});
  expect_refusal(record, "BOUNDS", "Words", {blob.slice(0, 16, 80), -8, y});
  expect_refusal(record, "BOUNDS LIMIT", "Words", {blob, INT64_MAX - 7, y});
  expect_refusal(record, "ALIGN", "Words", {blob, 2, y});
  expect_refusal(record, "ALIGN", "Words", {blob.slice(0, 1, 99), 4, y});
}

constexpr const char* slicing = R"(
  kernel parts(X: f32[m, n] strided, out Y: f32[m - 1, (n + 2) / 3]) {
    let Lower = X[1:, ::3]
    let Upper = X[:m - 1, 0:n:3]
    let Column = Lower[:, 0]
    let Transposed[j < (n + 2) / 3, i < m - 1] = Upper[i, j]
    Y[i, j] = Lower[i, j] * Transposed[j, i] + Column[i]
  }
  kernel split_product(X: f32[m, 7], W: f32[7, 3 * n], out Q: f32[m, n], out Mixed: f32[m, n]) {
    let All[i < m, j < 3 * n] = sum[p < 7](X[i, p] * W[p, j])
    let First = All[:, :n]
    let Second = All[:, n:2 * n]
    let Thirds = All[m - 1, 2::3]
    Q[i, j] = First[i, j]
    Mixed[i, j] = Second[i, j] * Thirds[j]
  }
  kernel from_second(X: i32[n], out Y: i32[n]) {
    let Rest = X[1:]
    Y[i] = select(i + 1 < n, Rest[i], X[i])
  })";

TEST(Views, AStageIsNotFusedWithOneThatReadsItThroughAView) {
  expect_all_right(R"(
    kernel spread(X: f32[m], out Y: f32[n], out Z: f32[n]) {
      let total = sum[j < m](X[j])
      let T[i < n] = total + f32(i)
      let V = view(T, f32[n])
      Y[i] = V[n - 1 - i]
      Z[i] = V[i] * total
    })",
                   {{{"m", 5}, {"n", 700}}}, Data::coarse, 2);
}

TEST(Views, SlicesFoldIntoTheirReaders) {
  expect_all_right(slicing, {{{"m", 1}, {"n", 1}}, {{"m", 6}, {"n", 23}}});
  expect_no_copy(compiled(slicing)["parts"], {random(f32, {70, 300}), random(f32, {69, 100})});
}

TEST(Views, SliceMustLieInsideAndNeverRunsInPlace) {
  expect_refusal(
      compiled(slicing)["split_product"], "BOUNDS", "Thirds",
      {random(f32, {0, 7}), random(f32, {7, 6}), random(f32, {0, 2}), random(f32, {0, 2})});
  const View x = random(i32, {20});
  expect_refusal(compiled(slicing)["from_second"], "OVERLAP", "X Y", {x, x});
}

constexpr const char* calling = R"(
  kernel picky(X: i32[n] elem_offset(0) align(32), by: i32, out Y: i32[n]) {
    require n != 13
    Y[i] = X[i] * by
  }
  kernel trusting(X: i32[size], at: i64, out Mark: i32[], out Y: i32[n]) {
    Mark[] = 1
    let Part = view(X, i32[n], 4 * at)
    call picky(Part, 3, Y)
  }
  kernel wary(X: i32[size] strided, at: i64, out Y: i32[n]) {
    let Part = X[at:at + n]
    let Ready = ensure_aligned(Part, 32)
    let Scaled: i32[n]
    call picky(Ready, i32(n), Scaled)
    Y[i] = Scaled[n - 1 - i] + Ready[i]
  }
  kernel flat(X: i32[m, n] strided, out Y: i32[m * n]) {
    let Dense = ensure_compact(X)
    let Line = view(Dense, i32[m * n])
    Y[i] = Line[i]
  }
  kernel already(X: i32[n] align(64), out Y: i32[n]) {
    let Ready = ensure_aligned(X, 16)
    Y[i] = Ready[i]
  }
  kernel bump(inout X: i32[m, n] strided) { X[i, j] = X[i, j] + i32(j) }
  kernel twice(inout X: i32[m, n], out Y: i32[m, n]) {
    call bump(X)
    Y[i, j] = X[m - 1 - i, j]
    update[j < n] Y[0, j] += 1
  })";

TEST(Views, CalleeIsCheckedBeforeTheCallersFirstWrite) {
  const LoadedKernel trusting = compiled(calling)["trusting"];
  const View x = random(i32, {60});
  expect_right(trusting, {x, 0, random(i32, {}), random(i32, {21})});
  expect_refusal(trusting, "OFFSET ALIGN", "picky ensure",
                 {x, 3, random(i32, {}), random(i32, {21})});
  expect_refusal(trusting, "REQUIRE", "picky 13", {x, 0, random(i32, {}), random(i32, {13})});
}

TEST(Views, EnsureMakesAnyViewFit) {
  const Library& library = compiled(calling);
  for (const int64_t at : {0, 1, 8})
    expect_right_on_views(library["wary"], {{{"size", 50}, {"at", at}, {"n", 27}}});
  expect_refusal(library["wary"], "BOUNDS", "Part", {random(i32, {30}), 4, random(i32, {27})});
  expect_right_on_views(library["flat"],
                        {{{"m", 6}, {"n", 9}}, {{"m", 1}, {"n", 5}}, {{"m", 0}, {"n", 5}}});
  expect_right_on_views(library["twice"], {{{"m", 4}, {"n", 19}}});
}

TEST(Views, EnsureCopiesNothingThatAlreadyFits) {
  expect_no_copy(compiled(calling)["already"], {random(i32, {30000}), random(i32, {30000})});
  expect_no_copy(compiled(calling)["flat"], {random(i32, {100, 300}), random(i32, {30000})});
}

TEST(Views, RelaxedOffsetsKeepTheAlignment) {
  driver::Options options = target_options();
  options.relax_offsets = true;
  const Library relaxed(calling, options);
  const View pool = random(i32, {80});
  const Arguments further = {pool.slice(0, 24, 21), 5, random(i32, {21})};
  expect_refusal(compiled(calling)["picky"], "OFFSET", "X", further);
  expect_no_copy(relaxed["picky"], further);
  expect_refusal(relaxed["picky"], "OFFSET ALIGN", "X",
                 {pool.slice(0, 4, 21), 5, random(i32, {21})});
  expect_right(relaxed["trusting"], {pool, 16, random(i32, {}), random(i32, {21})});
}

TEST(ViewsOnCpu, PlainFunctionGetsACopyOnlyWhenItNeedsOneDirectly) {
  driver::Options options = target_options();
  options.relax_offsets = true;
  const Library library(R"(
    extern function halve(X: f64[n] align(32), n: i64, plus: f32, out Y: f64[n])
    kernel any_view(X: f64[n] strided, out Y: f64[n]) {
      let Ready = ensure_aligned(X, 32)
      call halve(Ready, n, 1.5, Y)
    }
    kernel old_style(X: f64[n] elem_offset(0) align(32), out Y: f64[n]) { call halve(X, n, 1.5, Y) })",
                        options, R"(
    #include <stdint.h>
    uintptr_t last_input;
    void halve(const double* x, int64_t n, float plus, double* y) {
      last_input = (uintptr_t)x;
      while (n-- > 0) y[n] = x[n] / 2 + plus;
    })");
  const auto& last_input = *static_cast<const uintptr_t*>(library.symbol("last_input"));
  const View pool = random(f64, {9000});
  const auto expect_call = [&](const char* name, int64_t start, int64_t step, bool copies) {
    SCOPED_TRACE(std::string(name) + " from " + std::to_string(start));
    uintptr_t first_element = 0;
    const View x = pool.slice(0, start, 4000, step).tweaked([&](DLTensor& tensor) {
      first_element = reinterpret_cast<uintptr_t>(tensor.data) + tensor.byte_offset;
    });
    const View y = random(f64, {4000});
    const Outcome outcome = expect_right(library[name], {x, y});
    std::vector<double> halved = x.numbers();
    for (double& number : halved) number = number / 2 + 1.5;
    expect_numbers(y, halved);
    EXPECT_EQ(last_input % 32, 0);
    EXPECT_EQ(last_input != first_element, copies);
    EXPECT_EQ(outcome.scratch_bytes > 0, copies);
  };
  expect_call("any_view", 12, 1, false);
  expect_call("any_view", 5, 1, true);
  expect_call("any_view", 0, 2, true);
  expect_call("old_style", 8, 1, false);
}

TEST(ViewsOnCpu, ExternKernelGetsViewsAndItsStatusIsPassedOn) {
  const Library library(R"(
    extern kernel last_of(X: i32[n] strided, out Y: i32[])
    kernel last_odd(X: i32[n], out Y: i32[]) {
      let Odd = X[1::2]
      call last_of(Odd, Y)
    }
    kernel last_of_row(X: i32[2, n], out Y: i32[]) {
      let Row = X[1, :]
      call last_of(Row, Y)
    })",
                        target_options(), R"(
    #include "kernels.h"
    sg_status last_of(sg_context* ctx, const DLTensor* x, const DLTensor* y) {
      if (x->ndim != 1) return SG_ERR_RANK;
      if (x->shape[0] == 0) return SG_ERR_BOUNDS;
      const int32_t* first = (const int32_t*)((const char*)x->data + x->byte_offset);
      *(int32_t*)((char*)y->data + y->byte_offset) = first[(x->shape[0] - 1) * x->strides[0]];
      return SG_OK;
    })");
  const View y = random(i32, {});
  expect_right(library["last_odd"],
               {vector_of(i32, {9, 10, 11, 12, 13, 14, 15}).slice(0, 2, 5), y});
  expect_numbers(y, {14});
  EXPECT_EQ(call(library["last_odd"], {random(i32, {1}), y}).status, SG_ERR_BOUNDS);
  const View rows = random(i32, {2, 3});
  expect_right(library["last_of_row"], {rows, y});
  expect_numbers(y, {rows.numbers().back()});
}

TEST(ViewsOnCpu, InvalidViewIsAnError) {
  const std::pair<const char*, const char*> mistakes[] = {
      {"let V = view(X, i16[25])", "V"},
      {"let V = view(X, i32[11], 8)", "V"},
      {"let V = view(X, i32[2], -4)", "V"},
      {"let V = view(X, i32[2], 2)", "V"},
      {"let V = view(Strided, i32[2])", "ensure_compact"},
      {"let V = X[3:13]", "X"},
      {"let V = X[::0]", "step"},
      {"let V = X[:, :]", "X"},
      {"let V = ensure_aligned(X, 48)", "48"},
      {"let V = X[2:]  V[i] = 1", "V"},
      {"let V = Z[2:]  Z[i] = V[0]", "V"}};
  for (const auto& [statement, words] : mistakes) {
    expect_error(
        replaced(
            "kernel f(X: i32[12], Strided: i32[12] strided, inout Z: i32[12], out Y: i32[]) {\n@\n"
            "update Z[0] = 0  Y[] = i32(V[0]) }",
            "@", statement),
        2, words);
  }
}

TEST(Views, RowsThatStartWithinACacheLine) {
  expect_all_right(R"(
    kernel scale(X: f32[m, n], S: f32[m], out Y: f32[m, n]) { Y[i, j] = X[i, j] * S[i] }
    kernel twice(inout Y: i16[m, n] strided, S: i16[n]) { Y[i, j] = 2 * Y[i, j] + S[j] })",
                   {{{"m", 17}, {"n", 65}}, {{"m", 33}, {"n", 129}}});
}

TEST(Views, SymbolicSizesThatTurnOutSmall) {
  expect_all_right(R"(
    kernel mix(X: i16[b, k] strided, out Y: f32[b]) { Y[i] = sum[p < k](f32(X[i, p])) }
    kernel products(A: f32[b, m, k], B: f32[b, k, n] strided, out C: f32[b, m, n]) {
      C[t, i, j] = sum[p < k](A[t, i, p] * B[t, p, j])
    })",
                   {{{"b", 37}, {"m", 2}, {"n", 2}, {"k", 2}},
                    {{"b", 37}, {"m", 3}, {"n", 3}, {"k", 3}},
                    {{"b", 5}, {"m", 4}, {"n", 4}, {"k", 4}},
                    {{"b", 5}, {"m", 4}, {"n", 3}, {"k", 4}}});
}

}  // namespace
}  // namespace stridegen::test
