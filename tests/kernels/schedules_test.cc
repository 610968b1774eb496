// A schedule changes speed only.
#include "tests/kernels/fixture.h"

namespace stridegen::test {
namespace {

constexpr const char* product = R"(
  kernel @(A: f32[m, d] strided, B: f32[d, n], out C: f32[m, n]) {
    C[i, j] = sum[k < d](A[i, k] * B[k, j])
  })";

constexpr const char* pipeline = R"(
  kernel @(X: i16[m + 2, n + 1], out Y: i16[m, n]) {
    let T[v < m + 2, u < n] = X[v, u] * 3 - X[v, u + 1]
    Y[i, j] = T[i, j] ^ T[i + 2, n - 1 - j]
  })";

constexpr const char* in_place = R"(
  kernel @(inout Y: i32[m, n]) { Y[i, j] = Y[i, j] * 3 + 1 })";

constexpr const char* search = R"(
  kernel @(X: i8[m, n], out Y: i64[m]) { Y[i] = argmax[j < n](X[i, j]) })";

const std::vector<Sizes> sizes = {{{"m", 1}, {"d", 1}, {"n", 1}},
                                  {{"m", 12}, {"d", 8}, {"n", 16}},
                                  {{"m", 3}, {"d", 0}, {"n", 4}},
                                  {{"m", 7}, {"d", 2}, {"n", 0}},
                                  {{"m", 17}, {"d", 21}, {"n", 39}}};

std::string scheduled(const char* kernel, const std::string& schedule,
                      const std::string& name = "f") {
  return replaced(kernel, "@", name) + "\nschedule " + name +
         (on_cpu() ? " on cpu { " : " on gpu { ") + schedule + " }\n";
}

void expect_right_under(const char* kernel, const std::vector<std::string>& schedules,
                        Location location = Location::current()) {
  std::string source;
  for (size_t at = 0; at < schedules.size(); ++at)
    source += scheduled(kernel, schedules[at], "schedule" + std::to_string(at));
  expect_all_right(source, sizes, Data::small, 3, location);
}

TEST(SchedulesOnCpu, LoopsOfAReductionGoInAnyOrder) {
  expect_right_under(
      product,
      {R"(C.split(i, io, ii, 3).split(j, jo, ji, 8).reorder(jo, io, k, ii, ji).parallel(jo)
          .unroll(ii).vectorize(ji))",
       "C.reorder(k, j, i)", "C.split(k, ko, ki, 4).vectorize(ki).parallel(j)",
       R"(C.split(k, ko, ki, 3).split(i, io, ii, 4).reorder(ko, io, j, ki, ii).vectorize(ii)
          .unroll(ki))",
       "C.fuse(i, j, f).split(f, fo, fi, 16).reorder(fo, k, fi).vectorize(fi).parallel(fo)",
       "C.split(j, jo, ji, 3).split(ji, a, b, 5).split(jo, c, e, 2).reorder(b, e, i, a, c)",
       "C.split(j, jo, ji, 5).vectorize(ji)",
       "C.split(k, ko, ki, 1).split(i, io, ii, 100).fuse(ko, ki, kk)"});
}

TEST(SchedulesOnCpu, ACalleeKeepsItsScheduleAtEachCall) {
  expect_all_right(R"(
    kernel rows(X: f32[m, n], out Y: f32[m]) { Y[i] = sum[j < n](X[i, j]) }
    schedule rows on cpu { Y.split(j, jo, ji, 8).vectorize(ji) }
    kernel two(A: f32[m, n], B: f32[m, n], out P: f32[m], out Q: f32[m]) {
      call rows(A, P)
      call rows(B, Q)
    })",
                   {{{"m", 3}, {"n", 21}}});
}

TEST(SchedulesOnCpu, ARangeFromDataMayLieOutsideAnAxisWithATail) {
  expect_right_under(
      R"(
    kernel @(X: i32[m, n, d], Rows: u8[m], out C: i32[m, n]) {
      C[i, j] = sum[k < min(i64(Rows[i]), d)](X[i, j, k])
    })",
      {"C.vectorize(j)", "C.split(j, jo, ji, 5).reorder(k, ji)",
       "C.split(i, io, ii, 4).split(j, jo, ji, 8).reorder(io, jo, ii, k, ji)",
       "C.split(j, jo, ji, 8).split(k, ko, ki, 3).reorder(ko, ji, ki).unroll(ji)",
       "C.split(j, jo, ji, 8).split(k, ko, ki, 3).accumulate(ki).reorder(ko, jo, ki, ji)",
       "C.split(i, io, ii, 4).reorder(io, j, k, ii).vectorize(ii)",
       "C.split(j, jo, ji, 8).split(k, ko, ki, 4).vectorize(ji).pack(X, ko)",
       "C.fuse(i, j, f).split(f, fo, fi, 16).vectorize(fi)"});
}

TEST(SchedulesOnCpu, UnrolledRowsPastATriangleReadNothing) {
  expect_all_right(R"(
    kernel f(X: i32[m, m], out Y: i32[m]) { Y[i] = sum[j < i](X[i, j]) }
    schedule f on cpu { Y.split(i, io, ii, 8).unroll(ii) })",
                   {{{"m", 1}}, {{"m", 2}}, {{"m", 9}}});
}

TEST(SchedulesOnCpu, TilesViewsAndPrefetchesChangeNoResult) {
  const std::string tiled =
      "C.split(i, io, ii, 6).split(j, jo, ji, 16).split(k, ko, ki, 8).reorder(io, jo, ko, ki, ii, "
      "ji).unroll(ii).vectorize(ji)";
  const std::vector<std::string> more = {".pack(A, ko, ii).pack(right, ko)", ".densify(A, ko, ii)",
                                         ".densify(left, ko).densify(B, jo)",
                                         ".specialize(A, -1).specialize(A, 2).specialize(A, 0)",
                                         ".prefetch(A, 9).prefetch(B, -1).stream()"};
  for (const std::string& each : more)
    expect_all_right(scheduled(product, tiled + each), sizes, Data::small);
}

TEST(SchedulesOnCpu, SoftwarePipeliningChangesNoResult) {
  const std::string passes = R"(
    Top.compute_at(Y, step) Sum.compute_at(Y, step) Y.overlap(step).split(j, a, b, 8).vectorize(b)
    E.compute_at(Y, step).split(j, a, b, 8).vectorize(b))";
  for (const std::string value :
       {"E[i, j] * Sum[i]", "E[i, j] * Sum[i] + Top[i]", "E[i, n - 1 - j] * Sum[i]",
        "E[i, j] - E[i, 0] * Sum[i]", "X[i, j] + Sum[i]"}) {
    const std::string kernel = R"(
      kernel @(X: i32[m, n], out Y: i32[m, n]) {
        let Top[i < m] = max[j < n](X[i, j])
        let E[i < m, j < n] = X[i, j] - Top[i]
        let Sum[i < m] = sum[j < n](E[i, j])
        Y[i, j] = )" + value + "}";
    expect_right_under(kernel.c_str(),
                       {"Y.split(i, step, row, 1)" + passes, "Y.split(i, step, row, 5)" + passes,
                        "Y.split(i, task, ii, 7).split(ii, step, row, 2).parallel(task)" + passes});
  }
  expect_right_under(product, {"C.overlap(i).split(j, a, b, 8).reorder(a, k, b).vectorize(b)",
                               "C.split(j, a, b, 8).reorder(a, k, b).vectorize(b).overlap(a)"});
}

TEST(SchedulesOnCpu, ReductionLeavesATensorItsName) {
  expect_right_under(R"(
    kernel @(X: i32[m, n], out Y: i32[m]) {
      let Y_sum[i < m] = i32(i) * 3
      Y[i] = sum[j < n](X[i, j]) * sum[j < n](X[i, j] * X[i, j]) + Y_sum[i]
    })",
                     {"Y_sum.inline() Y_part_sum.split(j, jo, ji, 4)",
                      "Y_sum.split(i, io, ii, 4) Y_part_sum.split(j, jo, ji, 4)"});
}

TEST(SchedulesOnCpu, PrefetchLooksPastANestedReduction) {
  expect_right_under(
      "kernel @(X: i32[m, n], out Y: i32[m]) { Y[i] = sum[j < i + 1](max[p < n](X[j, p])) }",
      {"Y.prefetch(X, 1)"});
}

TEST(SchedulesOnCpu, ProducerAtALoopMayBePacked) {
  expect_right_under(R"(
    kernel @(X: i32[m + 2, n + 1], out Y: i32[m, n]) {
      let Row[y < m + 2, x < n] = X[y, x] + X[y, x + 1]
      Y[y, x] = Row[y, x] + Row[y + 2, x]
    })",
                     {"Y.split(y, yo, yi, 8).split(x, xo, xi, 16).reorder(yo, xo, yi, "
                      "xi).vectorize(xi).pack(Row, xo) "
                      "Row.compute_at(Y, yo)"});
}

TEST(SchedulesOnCpu, ReductionThatBecomesAStageHasASchedule) {
  constexpr const char* shares = R"(
    kernel @(X: i32[m, n], out Y: i32[m, n]) { Y[i, j] = X[i, j] * sum[j < n](X[i, j]) })";
  expect_right_under(shares,
                     {"Y_sum.vectorize(j).compute_at(Y, i) Y.vectorize(j)", "Y_sum.parallel(i)"});
  expect_error(scheduled(shares, "Y_sun.parallel(i)"), 3, "Y_sun Y_sum");
  expect_error(scheduled(shares, "Y_sum.inline()"), 3, "Y_sum");
}

TEST(SchedulesOnCpu, ReductionsStayBesideAProducerThatIsComputedInside) {
  expect_right_under(R"(
    kernel @(X: i32[m, n], out Y: i32[m, n]) {
      let T[u < m, v < n] = X[u, v] * 3
      Y[i, j] = T[i, j] + sum[r < n](T[i, r]) + max[s < n](T[i, s] - i32(j))
    })",
                     {"T.compute_at(Y, i)", "Y.vectorize(j) T.compute_at(Y, i)"});
}

// The sum is the same for each y, but reads a tensor that exists only inside Y's loop.
TEST(SchedulesOnCpu, AnInvariantReductionStaysInAProducerThatIsComputedInside) {
  expect_all_right(R"(
    kernel f(X: i32[m, n], out Y: i32[m, n]) {
      let A[y < m, x < n] = X[y, x] + 1
      let B[y < m, x < n] = sum[t < m](A[t, x])
      Y[y, x] = B[y, x]
    }
    schedule f on cpu {
      A.compute_at(Y, y)
      B.compute_at(Y, y)
    })",
                   {{{"m", 3}, {"n", 5}}});
}

TEST(SchedulesOnCpu, ProducerOfAProducerMayNameAnyOfItsLoops) {
  expect_right_under(R"(
    kernel @(X: i32[m, n], out Y: i32[m, n]) {
      let S[a < m, b < n] = X[a, b] + 1
      let T[u < m, v < n] = S[u, v] * 3
      Y[i, j] = T[i, j] - 2
    })",
                     {"T.compute_at(Y, i) S.compute_at(T, v)"});
}

TEST(SchedulesOnCpu, ProducerMayKeepAccumulatorsForFusedLoopsOfAChangingSize) {
  expect_right_under(
      R"(
    kernel @(X: i32[m, n, 5], out Y: i32[m, n]) {
      let T[u < m, v < n] = max[r < 5](X[u, v, r])
      Y[i, j] = T[i, j] + 1
    })",
      {"Y.split(i, a, b, 2).split(a, c, d, 1) T.compute_at(Y, d).fuse(u, v, f).reorder(r, f)",
       "Y.split(i, a, b, 1).split(a, c, d, 2) T.compute_at(Y, c).fuse(u, v, f).reorder(r, f)",
       "Y.split(i, a, b, 1).split(a, c, d, 2) T.compute_at(Y, c).fuse(u, v, f).split(f, g, h, "
       "4).reorder(r, g, h)"});
}

TEST(SchedulesOnCpu, ProducerThatDataIndexesIsNoLargerThanItsTensor) {
  expect_right_under(R"(
    kernel @(X: i32[m, n], out Y: i32[m, n]) {
      let T[u < m, v < 3] = i32(u * v)
      Y[i, j] = select(0 <= i64(X[i, j]) < 3, T[i, i64(X[i, j])], 7)
    })",
                     {"T.compute_at(Y, i).unroll(v)"});
}

TEST(SchedulesOnCpu, ProducerMayUnrollAConstantAxisOfWhichAnIterationReadsAPart) {
  expect_right_under(
      R"(
    kernel @(X: i32[3, n], out Y: i32[3, n], out Z: i32[m]) {
      let T[u < 3, v < n] = X[u, v] * 5
      Y[i, j] = T[i, j] + 1
      Z[i] = 0
    })",
      {"Y.split(i, a, b, 5).split(b, c, d, 3).parallel(a) T.compute_at(Y, a).unroll(u)"});
}

TEST(SchedulesOnCpu, ProducerMayBeComputedAnywhere) {
  expect_right_under(
      pipeline,
      {"T.inline()", "T.compute_root().parallel(v)", "T.compute_at(Y, i)", "T.compute_at(Y, j)",
       R"(Y.split(i, io, ii, 4).split(j, jo, ji, 8).reorder(io, jo, ii, ji).parallel(io)
          .vectorize(ji)
          T.compute_at(Y, jo))",
       "Y.split(i, io, ii, 5).parallel(io) T.compute_at(Y, io).split(u, uo, ui, 16).vectorize(ui)",
       "Y.fuse(i, j, f).split(f, fo, fi, 7) T.compute_at(Y, fo)",
       "Y.fuse(i, j, f).split(f, fo, fi, 50) T.compute_at(Y, fo)"});
}

TEST(SchedulesOnCpu, TailsAreStoredOnceInPlace) {
  expect_right_under(in_place, {"Y.split(j, jo, ji, 8).vectorize(ji)",
                                "Y.split(i, io, ii, 4).reorder(j, ii).vectorize(ii)",
                                "Y.split(j, jo, ji, 3).unroll(ji).parallel(i)"});
}

TEST(SchedulesOnCpu, SearchStillFindsTheFirstOfEquals) {
  expect_right_under(search, {"Y.split(j, jo, ji, 4).unroll(ji)",
                              "Y.split(i, io, ii, 8).reorder(j, ii).vectorize(ii)"});
}

TEST(SchedulesOnCpu, LaidOutStageNamesItsStoredAxes) {
  expect_right_under(
      "kernel @(X: i32[m, n], out Y: i32[m, n] layout(i, j -> j / 8, i, j % 8) pad_value(3)) { "
      "Y[i, j] = X[i, j] }",
      {"Y.split(s1, a, b, 3).unroll(b).vectorize(s2).parallel(s0)", "Y.reorder(s2, s0)"});
}

TEST(SchedulesOnDevices, LoopsBindToBlocksAndThreads) {
  expect_right_under(product,
                     {R"(C.split(i, io, ii, 4).split(j, jo, ji, 8).reorder(io, jo, ii, ji)
          .bind(io, block_x).bind(jo, block_z).bind(ii, thread_z).bind(ji, thread_x))",
                      R"(C.fuse(i, j, f).split(f, fo, fi, 32).split(k, ko, ki, 3).bind(fo, block_x)
          .bind(fi, thread_x).unroll(ki))",
                      "C.bind(i, block_y)"});
  expect_right_under(
      pipeline,
      {"T.inline() Y.split(j, jo, ji, 8).bind(i, block_y).bind(jo, block_x).bind(ji, thread_x)",
       "T.compute_root().bind(v, block_x) Y.bind(j, block_x)"});
}

// Some drivers silently end an invocation's loops after 65,535 iterations.
TEST(SchedulesOnDevices, LargeSerialLoopIsRightOrRefused) {
  const LoadedKernel serial = compiled(scheduled(product, "C.bind(i, block_x)"))["f"];
  const Arguments arguments = {random(f32, {2, 66000}), random(f32, {66000, 2}),
                               random(f32, {2, 2})};
  const Outcome outcome = call(serial, arguments);
  EXPECT_EQ(outcome.failure, "");
  EXPECT_TRUE(outcome.status == SG_OK || outcome.status == SG_ERR_LIMIT) << outcome.message;
  expect_right(compiled(replaced(product, "@", "automatic"))["automatic"], arguments);
}

TEST(SchedulesOnCpu, InvalidDirectiveIsAnErrorThatNamesItsPart) {
  const std::pair<const char*, const char*> mistakes[] = {
      {"C.split(q, a, b, 2)", "q"},
      {"C.split(j, a, b, -1)", "-1"},
      {"C.split(j, a, i, 2)", "i"},
      {"C.split(j, a, b, 2).unroll(j)", "j"},
      {"Z.parallel(i)", "Z"},
      {"A.parallel(i)", "A"},
      {"C.reorder(j, k, j)", "j"},
      {"C.unroll(k)", "k"},
      {"C.inline()", "C"},
      {"C.bind(j, block_x)", "bind"},
      {"C.split(j, a, b, 500000).unroll(b)", "b"},
      {"C.fuse(i, k, f)", "k"},
      {"C.compute_at(C, i)", "C"},
      {"C.tile(i, j)", "tile"},
      {"C.specialize(B, 2)", "B strided"},
      {"C.prefetch(Z, 1)", "Z"},
      {"C.densify(C, i)", "C"},
      {"C.parallel(i).overlap(i)", "i parallel"},
      {"C.overlap(i).parallel(i)", "i overlapped"},
      {"C.split(i, 4)", "split"}};
  for (const auto& [schedule, words] : mistakes)
    expect_error(scheduled(product, schedule), 5, words);
}

TEST(SchedulesOnCpu, ScheduleThatCouldChangeTheResultIsAnError) {
  expect_error(scheduled("kernel @(X: i32[n], out Y: i32[n]) { let S[i < n] scan(i, i32) = X[i] + "
                         "select(i > 0, S[i - 1], 0)  Y[i] = S[i] }",
                         "S.parallel(i)"),
               2, "i");
  expect_error(scheduled("kernel @(inout Y: i32[n]) { let T[i < n] = Y[n - 1 - i]  Y[i] = T[i] }",
                         "T.inline()"),
               2, "T");
  expect_error(scheduled("kernel @(inout Y: i32[n]) { let T[i < n] = Y[n - 1 - i]  Y[i] = T[i] }",
                         "T.compute_at(Y, i)"),
               2, "T");
}

TEST(SchedulesOnCpu, AProducerThatIsDelayedPastAnOutputCannotRunInPlace) {
  const LoadedKernel& kernel = compiled(R"(
    kernel f(X: i32[m, n], out Y: i32[m, n], out Z: i32[m]) {
      let T[i < m] = sum[j < n](X[i, j])
      Y[i, j] = X[i, j] + 1
      Z[i] = 2 * T[i]
    }
    schedule f on cpu { T.compute_at(Z, i) })")["f"];
  const View x = random(i32, {3, 5});
  expect_right(kernel, {x, random(i32, {3, 5}), random(i32, {3})});
  expect_refusal(kernel, "OVERLAP", "X Y", {x, x, random(i32, {3})});
}

}  // namespace
}  // namespace stridegen::test
