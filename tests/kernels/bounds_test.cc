// Programs and calls that stay in range for reasons other than affine arithmetic, and calls in
// place.
#include "tests/kernels/fixture.h"

namespace stridegen::test {
namespace {

constexpr const char* bits = R"(
  kernel fixed(X: f32[m, 8], Six: f32[6], out Y: f32[m, 8]) {
    Y[r, i] = X[r, i ^ 4] + X[r, i | 1] + X[r, (i & 1) << 2 | i & 2 | i >> 2] + Six[i & 4 | 1]
  }
  kernel pairs(X: f32[n], out Y: f32[n]) { Y[i] = X[i ^ 1] }
  kernel butterfly(s: i64, X: f32[n], out Y: f32[n]) { Y[i] = X[i] + X[i ^ s] }
  kernel shrink(s: i64, X: f32[m], out Y: f32[n]) { Y[i] = X[i << s] }
  kernel grow(s: i32, X: f32[m], out Y: f32[n]) { Y[i] = X[i >> i64(s)] }
  kernel hashed(Key: i64[n], Table: f32[m], out Y: f32[n]) { Y[i] = Table[Key[i] & (m - 1)] })";

TEST(Bounds, BitOperationsHaveARange) {
  const Library& library = compiled(bits);
  const auto data = [](int64_t length) { return random(f32, {length}); };
  expect_right(library["fixed"], {random(f32, {3, 8}), data(6), random(f32, {3, 8})});
  expect_right(library["pairs"], {data(22), data(22)});
  expect_refusal(library["pairs"], "BOUNDS", "X", {data(21), data(21)});
  expect_right(library["butterfly"], {8, data(48), data(48)});
  for (const int step : {16, -1})
    expect_refusal(library["butterfly"], "BOUNDS", "X", {step, data(48), data(48)});
  expect_right(library["shrink"], {2, data(37), data(10)});
  expect_refusal(library["shrink"], "BOUNDS", "X", {2, data(36), data(10)});
  expect_right(library["grow"], {2, data(10), data(40)});
  expect_right(library["grow"], {-1, data(1), data(40)});
  expect_refusal(library["grow"], "BOUNDS", "X", {2, data(10), data(41)});
  expect_right(library["hashed"], {random(i64, {30}), data(16), data(30)});
  expect_refusal(library["hashed"], "BOUNDS", "Table", {random(i64, {30}), data(0), data(30)});
}

constexpr const char* gathers = R"(
  const ORDER: i32[2, 3] = [2, 1, 0, 7, 8, 9]
  kernel nearest(D: i16[m, n], Label: i32[n], out Y: i32[m], out Z: i32[m]) {
    Y[i] = Label[argmin[j < n](D[i, j])]
    let Best[i < m] = i32(argmax[j < n](D[i, j]))
    Z[i] = Label[Best[i]] + Label[min[j < n](select(D[i, j] > 0, j, n - 1))]
  }
  kernel swap(X: u8[m, 3], out Y: u8[m, 3]) {
    let Flipped[k < 3] = 2 - k
    Y[i, k] = X[i, ORDER[0, k]] + X[i, Flipped[k]] + X[i, ORDER[1, k] - 7]
  }
  kernel look_up(X: f32[m], Lut: i32[n], Fixed: i32[256], out Y: i32[m]) {
    let Position[i < m] = floor(clamp(X[i], 0, f32(n - 1)))
    Y[i] = Lut[i32(Position[i])] + Fixed[i32(clamp(X[i], 0, 1) * 255 + 0.5)]
           + Fixed[i32(sqrt(clamp(floor(X[i]), 0, 1)) * 254 + 0.5)]
  }
  kernel rotate(X: f32[2 * n], out Y: f32[2 * n]) { Y[p] = select(p % 2 == 0, -X[p + 1], X[p - 1]) })";

TEST(Bounds, ReductionsTablesLetsAndClampedFloatsHaveARange) {
  expect_all_right(gathers, {{{"m", 0}, {"n", 0}}, {{"m", 9}, {"n", 1}}, {{"m", 35}, {"n", 21}}});
  const Library& library = compiled(gathers);
  expect_right(library["look_up"], {vector_of(f32, {NAN, -INFINITY, INFINITY, 1e30L}),
                                    random(i32, {5}), random(i32, {256}), random(i32, {4})});
  expect_refusal(library["nearest"], "BOUNDS", "Label",
                 {random(i16, {2, 0}), random(i32, {0}), random(i32, {2}), random(i32, {2})});
}

TEST(Bounds, NanAtOneEndOfARangeDoesNotHideTheOther) {
  const Library& library = compiled(R"(
    kernel steps(s: f32, X: f32[m], Lut: i32[n], out Y: i32[m]) { Y[i] = Lut[i32(clamp(X[i], 0, 1) / s)] }
    kernel either(s: f32, X: f32[m], Lut: i32[n], out Y: i32[m]) {
      Y[i] = Lut[i32(select(X[i] > 0.5, f32(i), s))]
    }
    kernel limited(s: f32, X: f32[m], Lut: i32[n], out Y: i32[m]) {
      Y[i] = Lut[i32(clamp(clamp(X[i], 0, 1) / s, 0, 2))]
    })");
  const auto with = [](double s) -> Arguments {
    return {s, vector_of(f32, {0, 0.3, 0.6, 1, 1}), random(i32, {3}), random(i32, {5})};
  };
  expect_right(library["steps"], with(0.5));
  expect_refusal(library["steps"], "BOUNDS", "Lut", with(0));
  expect_refusal(library["either"], "BOUNDS", "Lut", with(NAN));
  expect_right(library["limited"], with(0));
}

TEST(BoundsOnCpu, KnowledgeEndsWhereItIsNoLongerTrue) {
  const auto rejects = [](const std::string& body) {
    expect_error("kernel f(X: f32[8], At: i32[8], out Y: f32[8]) { " + body + " }", 1, "range");
  };
  rejects("let T[i < 8] = i32(i)  update T[0] = At[0]  Y[i] = X[T[i]]");
  rejects("Y[i] = X[i32(clamp(X[i], 1, 7)) - 1]");  // NaN becomes 0
  rejects("Y[i] = X[i32(clamp(X[i], 0, 8))]");
  rejects("Y[i] = X[i ^ 8]");
  rejects("Y[i] = X[At[i] | 1]");
  rejects("Y[i] = select(i % 2 == 1, X[i + 1], 0)");
}

TEST(Bounds, EntryChecksRefuseOnlyCallsThatLeaveTheBuffer) {
  const Library& library = compiled(R"(
    kernel grouped(X: f32[c], W: f32[o, per], out Y: f32[o]) {
      Y[f] = sum[p < per](X[f / 5 * 3 + p] * W[f, p])
    }
    kernel pitched(X: f32[c], out Y: f32[o]) { Y[f] = X[f / 5 * 7 + f % 5] }
    kernel none(X: f32[4], out Y: f32[n]) { let V = X[2:2]  Y[i] = V[i] }
    def at(i, j, p) = (i * b + j) * 12 + p
    kernel regroup(X: f32[a, b, c, c, b] strided, out Y: f32[a, b, 12]) {
      Y[i, j, p] = X[at(i, j, p) / (b * c * c * b) % a, at(i, j, p) / (c * c * b) % b,
                     at(i, j, p) / (c * b) % c, at(i, j, p) / b % c, at(i, j, p) % b]
    })");
  expect_right(library["grouped"], {random(f32, {6}), random(f32, {10, 3}), random(f32, {10})});
  expect_refusal(library["grouped"], "BOUNDS", "X",
                 {random(f32, {6}), random(f32, {11, 3}), random(f32, {11})});
  expect_right(library["pitched"], {random(f32, {16}), random(f32, {12})});
  expect_refusal(library["pitched"], "BOUNDS", "X", {random(f32, {15}), random(f32, {12})});
  expect_right(library["none"], {random(f32, {4}), random(f32, {0})});
  expect_refusal(library["none"], "BOUNDS", "V", {random(f32, {4}), random(f32, {1})});
  expect_right(library["regroup"], {random(f32, {4, 3, 2, 2, 3}), random(f32, {4, 3, 12})});
}

TEST(Bounds, LayoutsComposeAndIntermediatesHaveStrides) {
  const std::string source = R"(
    kernel levels(X: i32[n], out Y: i32[n] layout(i -> (i + 3) / 2 % 4, (i + 3) / 8, (i + 3) % 2)) { Y[i] = X[i] }
    kernel shifted(X: i32[n], out Y: i32[n] layout(i -> (i / 2 + 3) % 4, (i + 6) / 8, i % 2)) { Y[i] = X[i] }
    kernel staged(pitch: i64, X: f32[m, n], out Y: f32[n, m]) {
      let Padded[i < m, j < n] strides(pitch, 1) = 2 * X[i, j]
      Y[j, i] = Padded[i, j]
    })";
  expect_all_right(source,
                   {{{"m", 0}, {"n", 0}, {"pitch", 0}}, {{"m", 5}, {"n", 21}, {"pitch", 22}}});
  expect_refusal(compiled(source)["staged"], "OVERLAP", "Padded",
                 {3, random(f32, {2, 4}), random(f32, {4, 2})});
}

constexpr const char* in_place = R"(
  kernel softmax(X: f32[m, n] strided, out Y: f32[m, n] strided) {
    let Peak[i < m] = max[j < n](X[i, j])
    let E[i < m, j < n] = exp(X[i, j] - Peak[i])
    let Sum[i < m] = sum[j < n](E[i, j])
    Y[i, j] = E[i, j] / Sum[i]
  }
  kernel centred(X: f32[m, n] strided, out Y: f32[m, n] strided) {
    Y[i, j] = X[i, j] - sum[p < n](X[i, p]) - max[p < m](X[p, j])
  }
  kernel running(X: f32[m, n] strided, out Y: f32[m, n] strided) {
    let S[i < m, j < n] scan(j, f32) = X[i, j] + select(j > 0, S[i, j - 1], 0)
    Y[i, j] = S[i, j]
  }
  kernel less_first(X: f32[m, n] strided, out Y: f32[m, n] strided) {
    let First[i < m] = X[i, 0]
    Y[i, j] = X[i, j] - First[i]
  })";

TEST(Bounds, InPlaceWhereTheOrderOfStatementsAllows) {
  for (const LoadedKernel& kernel : compiled(in_place).kernels()) {
    for (const Form form : {Form::compact, Form::transposed, Form::every_second}) {
      const View x = random(f32, {35, 69}, form);
      expect_right(kernel, {x, x});
    }
  }
  const View x = random(f32, {7, 45});
  expect_right(compiled(std::string(in_place) + R"(
    kernel caller(inout X: f32[m, n]) { call running(X, X) })")["caller"],
               {x});
}

TEST(Bounds, InPlaceIsRefusedWhereAnOldValueWouldBeGoneOrTheOutputIsUpdated) {
  const Library& library = compiled(R"(
    kernel reversed(X: f32[m, n], out Y: f32[m, n]) { Y[i, j] = X[i, n - 1 - j] }
    kernel updated(X: f32[m, n], out Y: f32[m, n]) { Y[i, j] = X[i, j]  update[i < m] Y[i, 0] += 1 }
    kernel late(X: f32[m, n], out Y: f32[m, n]) { Y[i, j] = 1  update[i < m] Y[i, 0] += X[i, 0] }
    kernel other_row(X: f32[m, n], out Y: f32[m, n]) {
      let Peak[i < m] = max[j < n](X[m - 1 - i, j])
      Y[i, j] = X[i, j] - Peak[i]
    })");
  for (const LoadedKernel& kernel : library.kernels()) {
    const View x = random(f32, {70, 80});
    // A device does not fuse the rows of a call in place, so it reads them all first.
    if (!on_cpu() && kernel.definition->name == "other_row") {
      expect_right(kernel, {x, x});
    } else {
      expect_refusal(kernel, "OVERLAP", "X Y", {x, x});
    }
  }
}

TEST(Bounds, AFactTooLargeToWriteDownDoesNotStopAProof) {
  expect_all_right(R"(
    kernel f(k: i64, X: u32[m, n], out Y: u32[]) {
      require m > 0
      Y[] = select(0 <= (k - 2) / 3 + n < n, X[0, (k - 2) / 3 + n], 4)
    })",
                   {{{"m", 1}, {"n", 5}, {"k", -4}}, {{"m", 1}, {"n", 5}, {"k", 9}}});
}

}  // namespace
}  // namespace stridegen::test
