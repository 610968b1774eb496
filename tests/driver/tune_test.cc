// `tune`, the groups that `bench` times, and -g. No test depends on which schedule is the fastest.
#include <gmock/gmock.h>

#include "driver/compile.h"
#include "tests/driver/shell.h"

namespace stridegen {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr const char* layer = R"(kernel layer(X: f32[m, k], W: f32[n, k], out Y: f32[m]) {
  let Score[i < m, j < n] = sum[p < k](X[i, p] * W[j, p])
  let Total[j < n] = sum[i < m](Score[i, j])
  Y[i] = sum[j < n](Score[i, j] * Total[j])
}
)";

using Tune = Shell;
using Profile = Shell;

TEST_F(Tune, PrintsTextThatCanBeAppendedToTheSource) {
  write("k.te", layer);
  EXPECT_TRUE(succeeds(R"(stridegen tune k.te m=9 n=40 k=33 --seconds 2 --cpu native > found
                          cat found >> k.te; cat found
                          stridegen run k.te m=7 n=21 k=50 --verify --cpu native)",
                       {"# layer m=9", "schedules timed", "Y agrees"}));
  EXPECT_THAT(read("found"), Not(HasSubstr("dropped")));
}

TEST_F(Tune, KeepsTheAutomaticScheduleWithoutTimeToSearch) {
  const Outcome outcome = shell("stridegen tune scale.te gain=2 n=99 --seconds 0 --cpu native");
  EXPECT_THAT(outcome.out, HasSubstr("keep the automatic one"));
  EXPECT_THAT(outcome.out, Not(HasSubstr("on cpu {")));
}

TEST_F(Tune, SaysWhatItCannotTune) {
  write("k.te", std::string(layer) + "schedule layer on cpu { Y.parallel(i) }");
  EXPECT_TRUE(fails(1, "stridegen tune k.te m=2 n=2 k=2 --cpu native", {"k.te:6", "already"}));
  EXPECT_TRUE(fails(2, "stridegen tune scale.te gain=2 n=9 --target vulkan", {"--target cpu"}));
}

TEST(SearchSpace, IsPricedForTheGivenSizes) {
  const driver::Options options = {
      .cpus = {"x86-64-v3"}, .triple = "x86_64-linux-gnu", .only_kernel = "layer"};
  const auto first_for = [&](int64_t rows) {
    const auto space = driver::search_space(layer, options, {{"m", rows}, {"n", 900}, {"k", 900}});
    EXPECT_EQ(space.groups.at(0).stages, "Score");
    return space.groups[0].schedules.at(0);
  };
  EXPECT_THAT(first_for(900), HasSubstr("pack"));
  EXPECT_THAT(first_for(1), Not(HasSubstr("pack")));
}

TEST_F(Profile, BenchListsEachGroupWithItsLine) {
  write("k.te", layer);
  EXPECT_TRUE(
      succeeds("stridegen bench k.te m=9 n=40 k=33 --seconds 0 --cpu native",
               {"  groups ", "line 2: Score (contraction/", "line 3: Total (", "line 4: Y ("}));
}

TEST_F(Profile, ALineTableNamesEachStatementOfAFusedGroup) {
  write("k.te",
        "kernel f(X: f32[h + 4, w + 4], out Y: f32[h, w]) {\r\n\r\n"
        "  let Row[y < h + 4, x < w] = sum[t < 5](X[y, x + t])\r\n\r\n"
        "  Y[y, x] = sum[t < 5](Row[y + t, x])\r\n}\r\n");
  const std::string lines =
      "; objdump --dwarf=decodedline k.o | awk '$1 == \"k.te\" { print \"<\" $2 \">\" }' | sort -u";
  EXPECT_TRUE(succeeds("stridegen compile k.te -g --cpu native" + lines, {"<1>", "<3>", "<5>"}));
  EXPECT_EQ(shell("stridegen compile k.te --cpu native" + lines).out, "");
}

}  // namespace
}  // namespace stridegen
