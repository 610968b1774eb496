// General scans: those that read any earlier element, run downward, or have several axes.
#include "tests/kernels/fixture.h"

namespace stridegen::test {
namespace {

constexpr const char* networks = R"(
  kernel last_state(X: f32[steps, d] strided, W: f32[d, d] strided, out Y: f32[d]) {
    require steps > 0
    let H[t < steps, j < d] scan(t, f32) =
        tanh(X[t, j] + select(t > 0, sum[p < d](W[j, p] * H[t - 1, p]) / 64, 0))
    Y[j] = H[steps - 1, j]
  }
  kernel all_states(X: i32[b, steps, d], W: i32[d, d], out Y: i32[b, steps, d] strided) {
    let H[s < b, t < steps, j < d] scan(-t, i32) =
        X[s, t, j] + select(t + 1 < steps, sum[p < d](W[p, j] * H[s, t + 1, p]), 0)
    Y[s, t, j] = H[s, t, j]
  }
  kernel two_parts(X: f16[steps, d], W: f16[2, d, d], out Y: f16[steps, d]) {
    let S[t < steps, part < 2, j < d] scan(t, f16) =
        let first = select(t > 0, max[p < d](W[0, j, p] * S[t - 1, 0, p]), 0) in
        let second = select(t > 0, min[p < d](W[1, j, p] + S[t - 1, 1, p]), 0) in
        [clamp(first + X[t, j], -1, 1), second / 2][part]
    Y[t, j] = S[t, 0, j] - S[t, 1, j]
  })";

TEST(Recurrences, AStepMayReduceOverTheOneBefore) {
  expect_all_right(networks,
                   {{{"b", 1}, {"steps", 1}, {"d", 0}},
                    {{"b", 5}, {"steps", 6}, {"d", 3}},
                    {{"b", 3}, {"steps", 4}, {"d", 37}}},
                   Data::coarse, 4);
}

constexpr const char* lags = R"(
  kernel solve(U: i32[n, n] strided, B: i32[n], out Y: i32[n]) {
    let S[i < n] scan(-i, i32) = B[i] - sum[i < j < n](U[i, j] * S[j])
    Y[i] = S[i]
  }
  kernel filter(A: i32[order], X: i32[m, n] strided, out Y: i32[m, n]) {
    let S[c < m, t < n] scan(t, i32) = X[c, t] + sum[1 <= k <= min(t, order)](A[k - 1] * S[c, t - k])
    Y[c, t] = S[c, t]
  }
  kernel echo(lag: i64, X: i32[n], out Y: i32[n]) {
    require lag >= 0
    let S[t < n] scan(t, i32) = X[t] + select(t >= lag, S[t - lag], 0)
    Y[t] = S[t]
  }
  kernel depth(Parent: i32[n], out Y: i32[n]) {
    let D[i < n] scan(i, i32) = select(i > 0, D[clamp(i64(Parent[i]), 0, i - 1)] + 1, 0)
    Y[i] = D[i]
  }
  kernel hops(Skip: u8[n], out Y: i32[n]) {
    let D[i < n] scan(-i, i32) = let next = i + i64(Skip[i]) + 1 in select(next < n, D[next] + 1, 0)
    Y[i] = D[i]
  }
  kernel suffix_sums(X: u8[m, n] strided, out Y: u32[m, n]) {
    let S[y < m, 1 <= x <= n] scan(-x, u32) = u32(X[y, x - 1]) + select(x < n, S[y, x + 1], 0)
    Y[y, x] = S[y, x + 1]
  })";

TEST(Recurrences, TheLagMayVary) {
  expect_all_right(lags,
                   {{{"m", 1}, {"n", 1}, {"order", 0}, {"lag", 1}},
                    {{"m", 9}, {"n", 20}, {"order", 3}, {"lag", 4}},
                    {{"m", 2}, {"n", 300}, {"order", 280}, {"lag", 400}}},
                   Data::small, 3);
  const View y = random(i32, {3});
  expect_right(compiled(lags)["solve"],
               {filled(i32, {3, 3}, {9, 2, 3, 9, 9, 4, 9, 9, 9}), vector_of(i32, {50, 10, 1}), y});
  expect_numbers(y, {35, 6, 1});
  expect_refusal(compiled(lags)["echo"], "BOUNDS", "earlier", {0, random(i32, {3}), y});
}

constexpr const char* tables = R"(
  kernel distance(A: u8[m] strided, B: u8[n], out Y: i32[]) {
    let D[i <= m, j <= n] scan(i, j, i32) = select(i == 0, i32(j), select(j == 0, i32(i),
        min(min(D[i - 1, j], D[i, j - 1]) + 1, D[i - 1, j - 1] + i32(A[i - 1] != B[j - 1]))))
    Y[] = D[m, n]
  }
  kernel distances(A: u8[b, m], B: u8[b, n] strided, out Y: i32[b]) {
    let D[s < b, i <= m, j <= n] scan(i, j, i32) = select(i == 0 || j == 0, i32(i + j),
        min(min(D[s, i - 1, j], D[s, i, j - 1]) + 1, D[s, i - 1, j - 1] + i32(A[s, i - 1] != B[s, j - 1])))
    Y[s] = D[s, m, n]
  }
  kernel warping(A: f32[m], B: f32[n], out Y: f32[]) {
    let D[i <= m, j <= n] scan(j, i, f32) = select(i == 0 || j == 0, select(i == j, 0, inf),
        abs(A[i - 1] - B[j - 1]) + min(min(D[i - 1, j], D[i, j - 1]), D[i - 1, j - 1]))
    Y[] = D[m, n]
  }
  kernel by_columns(X: i32[m, n, 3], out Y: i32[m, n, 3]) {
    let D[i < m, j < n, c < 3] scan(j, -i, i32) =
        X[i, j, c] + select(j > 0, D[m - 1 - i, j - 1, c], 0) + select(i + 1 < m, D[i + 1, j, c], 0)
    Y[i, j, c] = D[i, j, c]
  }
  kernel seam(Energy: f32[m, n] strided, out Y: f32[n]) {
    require m > 0
    let Cost[y < m, x < n] scan(y, f32) =
        Energy[y, x] + select(y > 0, min[-1 <= d <= 1](Cost[y - 1, clamp(x + d, 0, n - 1)]), 0)
    Y[x] = Cost[m - 1, x]
  }
  kernel butterflies(X: i32[m, 64], out Y: i32[m, 64]) {
    let S[pass <= 6, b < m, i < 64] scan(pass, i32) = select(pass == 0, X[b, i],
        let partner = i64(i32(i) ^ 1 << i32(pass) - 1) & 63 in
        S[pass - 1, b, partner] + S[pass - 1, b, i] * select(partner < i, -1, 1))
    Y[b, i] = S[6, b, i]
  })";

TEST(Recurrences, AxesRunInTheOrderThatIsListed) {
  expect_all_right(tables,
                   {{{"b", 1}, {"m", 1}, {"n", 0}},
                    {{"b", 19}, {"m", 7}, {"n", 5}},
                    {{"b", 2}, {"m", 6}, {"n", 290}},
                    {{"b", 2}, {"m", 70}, {"n", 41}}},
                   Data::small, 3);
  const View y = random(i32, {});
  expect_right(compiled(tables)["distance"],
               {vector_of(u8, {'k', 'i', 't', 't', 'e', 'n'}),
                vector_of(u8, {'s', 'i', 't', 't', 'i', 'n', 'g'}), y});
  expect_numbers(y, {3});
}

TEST(Recurrences, OnlyTheStepsThatAreStillReadAreStored) {
  const Library& library = compiled(tables);
  expect_scratch_under(
      expect_right(library["distance"], {random(u8, {100}), random(u8, {100}), random(i32, {})}),
      4000);
  expect_scratch_under(expect_right(library["seam"], {random(f32, {50, 300}), random(f32, {300})}),
                       5000);
}

TEST(Recurrences, ACarriedValueIsTheLatestInItsRing) {
  expect_all_right(R"(
    kernel first_order(X: i32[n], out Y: i32[]) {
      require n > 0
      let D[t < n] scan(t, i32) = X[t] + select(t < 1, 0, 3 * sum[k < 1](D[t - 1 - k]))
      Y[] = D[n - 1]
    }
    kernel along_rows(X: i32[n], out Y: i32[]) {
      require n > 0
      let D[i < 40, j < n] scan(i, j, i32) = select(j == 0, i32(i), D[i, j - 1] * 3 + X[j])
      Y[] = D[39, n - 1]
    })",
                   {{{"n", 1}}, {{"n", 50}}}, Data::small, 1);
}

TEST(Recurrences, LanesPastTheLastLineReadNothingOutOfBounds) {
  expect_all_right(R"(
    kernel weighted(W: i32[b], X: i32[b, 32], out Y: i32[b, 32]) {
      let S[s < 4, l < b, i < 32] scan(s, i32) = select(s == 0, X[l, i], S[s - 1, l, i ^ 5] * W[l % 16])
      Y[l, i] = S[3, l, i]
    })",
                   {{{"b", 5}}, {{"b", 21}}}, Data::small, 1);
}

TEST(Recurrences, ALaterAxisOrAListMayDecideTheOrder) {
  const std::string source = R"(
    kernel states(X: i32[n], out Y: i32[n, 2]) {
      let S[t < n, c < 2] scan(t, c, i32) = [X[t], S[t, 0] * 2][c]
      Y[t, c] = [[S[t, 1], X[t + 100]][c], 0][c]
    }
    kernel above(p: i64, X: i32[n, n], out Y: i32[n, n]) {
      require p >= 0
      let D[i < n, j < n] scan(i, j, i32) = X[i, j] + select(i >= p && j > 0, D[i - p, j - 1], 0)
      Y[i, j] = D[i, j]
    })";
  expect_all_right(source, {{{"n", 9}, {"p", 0}}, {{"n", 9}, {"p", 2}}}, Data::small, 1);
}

TEST(Recurrences, ReadingALaterElementIsAnError) {
  const std::string source = R"(kernel f(X: f32[n, n], out Y: f32[n, n]) {
    let S[i < n, j < n] scan(AXES, f32) = X[i, j] + READ
    Y[i, j] = S[i, j]
  })";
  for (const auto& [axes, read] : std::vector<std::pair<std::string, std::string>>{
           {"i", "S[i, j]"},
           {"i", "select(i + 1 < n, S[i + 1, j], 0)"},
           {"i", "select(j > 0, S[i, j - 1], 0)"},
           {"i", "sum[k <= i](S[k, j])"},
           {"i", "S[0, j]"},
           {"-i", "select(i > 0, S[i - 1, j], 0)"},
           {"i, j", "S[j, i]"},
           {"j, i", "select(i > 0 && j + 1 < n, S[i - 1, j + 1], 0)"}}) {
    SCOPED_TRACE(read);
    expect_error(replaced(replaced(source, "AXES", axes), "READ", read), 2, "scan earlier");
  }
}

}  // namespace
}  // namespace stridegen::test
