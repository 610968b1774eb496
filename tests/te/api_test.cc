// The C++ API, through its installed header alone.
#include <gtest/gtest.h>
#include <stridegen/te.h>

#include <cmath>

namespace {

using namespace stridegen::te;

class Api : public testing::Test {
 protected:
  // The text of the last line of a kernel that gives `value` a name.
  [[nodiscard]] std::string text_of(const Expr& value) const {
    Module scratch;
    Kernel kernel = scratch.kernel("f");
    kernel.placeholder("X", f32, {n});
    kernel.scalar("a", f32);
    kernel.compute("T", {i < n}, value);
    const std::string source = scratch.source();
    const size_t start = source.find("] = ") + 4;
    return source.substr(start, source.find('\n', start) - start);
  }

  static std::string error_of(const std::function<void()>& work) {
    try {
      work();
      return "";
    } catch (const Error& error) {
      return error.what();
    }
  }

  const Var m{"m"}, n{"n"}, i{"i"}, j{"j"}, k{"k"}, a{"a"};
  Module module;
};

TEST_F(Api, OperatorsKeepTheirCppGrouping) {
  EXPECT_EQ(text_of((i + 1) * n - (n - i) / 2 % 3), "(i + 1) * n - (n - i) / 2 % 3");
  EXPECT_EQ(text_of(((i << 1) | (~n & 3)) ^ (i >> 2)), "(i << 1 | ~n & 3) ^ i >> 2");
  EXPECT_EQ(text_of(!(i < 3) || (0 <= i && i != n)), "!(i < 3) || 0 <= i && i != n");
  EXPECT_EQ(text_of((i > 1) == (a >= 0)), "(i > 1) == (a >= 0)");
  EXPECT_EQ(text_of(- -a - -1), "-(-a) - -1");
}

TEST_F(Api, LiteralsKeepTheirValueAndKind) {
  EXPECT_EQ(text_of(f64(a) * 0.1F + 2.0 - 1e300), "f64(a) * 0.1 + 2.0 - 1e+300");
  EXPECT_EQ(text_of(select(true, -0.0, max(-INFINITY, NAN))), "select(true, -0.0, max(-inf, nan))");
  EXPECT_EQ(text_of(u64(i + INT64_MIN) & UINT64_MAX),
            "u64(i + -9223372036854775808) & 18446744073709551615");
}

TEST_F(Api, EveryFunctionAndReducerHasItsName) {
  EXPECT_EQ(text_of(abs(floor(ceil(round(sqrt(rsqrt(exp(log(tanh(erf(sin(cos(a))))))))))))),
            "abs(floor(ceil(round(sqrt(rsqrt(exp(log(tanh(erf(sin(cos(a))))))))))))");
  EXPECT_EQ(text_of(exp2(expm1(log2(log1p(sinh(cosh(tan(asin(acos(atan(trunc(a)))))))))))),
            "exp2(expm1(log2(log1p(sinh(cosh(tan(asin(acos(atan(trunc(a)))))))))))");
  EXPECT_EQ(text_of(isinf(atan2(hypot(a, 1), copysign(2, a))) || popcount(i) < clz(i)),
            "isinf(atan2(hypot(a, 1), copysign(2, a))) || popcount(i) < clz(i)");
  EXPECT_EQ(text_of(isnan(fma(pow(a, 2), clamp(a, 0, 1), min(a, bitcast(f32, u32(i)))))),
            "isnan(fma(pow(a, 2), clamp(a, 0, 1), min(a, bitcast(f32, u32(i)))))");
  EXPECT_EQ(text_of(sum({j < n, k < j + 1}, prod({m < 2}, a))),
            "sum[j < n, k < j + 1](prod[m < 2](a))");
  EXPECT_EQ(text_of(max({j < n}, min({k < n}, j - k))), "max[j < n](min[k < n](j - k))");
  EXPECT_EQ(text_of(any({j < n}, all({k < j}, k < i))), "any[j < n](all[k < j](k < i))");
  EXPECT_EQ(text_of(argmax(j < n, argmin(k < j, k))), "argmax[j < n](argmin[k < j](k))");
}

TEST_F(Api, DeclarationsAndStatementsPrintAsTheLanguageHasThem) {
  const Var lanes = module.constant("LANES", 4);
  const Type real = module.type("Real", f32);
  Kernel outside = module.extern_function("outside");
  outside.placeholder("A", real, {k}, {align(64), offset_factor(2)});
  outside.scalar("flag", boolean);
  outside.output("B", real, {k});
  module.extern_kernel("unused").inout("A", u8, {}, {elem_offset(0)});

  Kernel kernel = module.kernel("all_kinds");
  const Attribute blocked =
      module.attributes("blocked", {layout({i, j}, {i, j / lanes, j % lanes}, {1}), pad_value(-1)});
  const Tensor x = kernel.placeholder("X", real, {m, n}, {strided()});
  const Tensor y = kernel.output("Y", real, {m, n}, {blocked, scope(Scope::texture)});
  const Tensor z = kernel.inout("Z", real, {m, n}, {strides({Var("ld"), 1})});
  const Function twice = module.def("twice", {a}, a + a);
  const Tensor taps = module.table("TAPS", real, {2}, {0.5, -1});
  kernel.require(m > 2);
  const Var half = kernel.let("half", n / 2);
  const Tensor corner = kernel.slice("Corner", x, {{1, m}, {{}, half, 2}});
  const Tensor row = kernel.slice("Row", kernel.ensure_compact("Dense", x), {0, {}});
  const Tensor ready = kernel.ensure_aligned("Ready", row, 64);
  const Tensor bytes = kernel.view("Bytes", ready, u8, {3}, 1);
  const Tensor filled = kernel.declare("Filled", real, {n});
  kernel.call(outside, {ready, false, filled});
  const Tensor sums = kernel.scan("Sums", {j < n}, j, real, [&](const Tensor& self) {
    return filled(j) + select(j > 0, self(j - 1), 0);
  });
  const Tensor table =
      kernel.compute("Table", {i < m, j < n}, twice(sums(j)) * taps(i % 2), {axis_separators({1})});
  kernel.define(y, {i, j}, table(i, j) + real(bytes(0)));
  kernel.update({}, z, {0, 0}, corner(0, 0));
  kernel.update_add({j < n}, z, {1, j}, 1);

  EXPECT_EQ(module.source(), R"(const LANES = 4
type Real = f32
attributes blocked = (layout(i, j -> i | j / LANES, j % LANES) pad_value(-1))
def twice(a) = a + a
const TAPS: Real[2] = [0.5, -1]

extern function outside(A: Real[k] align(64) offset_factor(2), flag: bool, out B: Real[k])

extern kernel unused(inout A: u8[] elem_offset(0))

kernel all_kinds(X: Real[m, n] strided,
                 out Y: Real[m, n] blocked scope(texture),
                 inout Z: Real[m, n] strides(ld, 1)) {
  require m > 2
  let half = n / 2
  let Corner = X[1:m, :half:2]
  let Dense = ensure_compact(X)
  let Row = Dense[0, :]
  let Ready = ensure_aligned(Row, 64)
  let Bytes = view(Ready, u8[3], 1)
  let Filled: Real[n]
  call outside(Ready, false, Filled)
  let Sums[j < n] scan(j, Real) = Filled[j] + select(j > 0, Sums[j - 1], 0)
  let Table[i < m, j < n] axis_separators(1) = twice(Sums[j]) * TAPS[i % 2]
  Y[i, j] = Table[i, j] + Real(Bytes[0])
  update Z[0, 0] = Corner[0, 0]
  update[j < n] Z[1, j] += 1
}
)");
}

TEST_F(Api, EveryPrimitiveJoinsItsDevicesSchedule) {
  const Var outer("outer"), inner("inner");
  Kernel kernel = module.kernel("f");
  const Tensor x = kernel.placeholder("X", f32, {m, n});
  const Tensor y = kernel.output("Y", f32, {m});
  const Tensor t = kernel.compute("T", {i < m, j < n}, x(i, j));
  kernel.define(y, {i}, sum({j < n}, t(i, j)));
  kernel.on_cpu(y)
      .split(i, outer, inner, 8)
      .reorder({outer, j, inner})
      .parallel(outer)
      .vectorize(inner);
  kernel.on_cpu(t)
      .compute_at(y, outer)
      .unroll(i)
      .transpose(j)
      .stream()
      .overlap(i)
      .compute_root()
      .compute_inline();
  kernel.on_gpu(y)
      .fuse(i, j, k)
      .bind(k, GpuAxis::thread_y)
      .accumulate(j)
      .pack(x, i, {j})
      .factor(256);
  const std::string source = module.source();
  EXPECT_EQ(source.substr(source.find("schedule")), R"(schedule f on cpu {
  Y.split(i, outer, inner, 8).reorder(outer, j, inner).parallel(outer).vectorize(inner)
  T.compute_at(Y, outer).unroll(i).transpose(j).stream().overlap(i).compute_root().inline()
}

schedule f on gpu {
  Y.fuse(i, j, k).bind(k, thread_y).accumulate(j).pack(X, i, j).factor(256)
}
)");
}

TEST_F(Api, ErrorIsQuotedWithItsLine) {
  Kernel kernel = module.kernel("f");
  kernel.define(kernel.output("Y", f32, {n}), {i}, i);
  EXPECT_EQ(error_of([&] { static_cast<void>(module.source()); }),
            "Y holds f32, but this value is i64; write f32(...)\n"
            "    Y[i] = i\n"
            "           ^");
}

TEST_F(Api, WhatTheTextCouldNotShowIsRefusedAtOnce) {
  for (const char* name : {"", "2x", "a b", "x) { }", "let"})
    EXPECT_THROW(Var{name}, Error) << name;
  EXPECT_THROW(layout({i, j}, {i, j}, {2}), Error);
  EXPECT_THROW(module.extern_kernel("g").require(true), Error);
  Kernel kernel = module.kernel("f");
  EXPECT_THROW(kernel.slice("V", kernel.placeholder("X", f32, {n}), {0}), Error);
}

TEST_F(Api, RunawayExpressionsHitALimit) {
  const auto grow = [&](const std::function<Expr(const Expr&)>& step) {
    return error_of([&] {
      Expr value = a;
      for (int iteration = 0; iteration < 10000; ++iteration) value = step(value);
    });
  };
  EXPECT_NE(grow([](const Expr& x) { return x * x; }).find("compute()"), std::string::npos);
  EXPECT_NE(grow([](const Expr& x) { return x + 1; }).find("deep"), std::string::npos);
}

TEST_F(Api, TemplatesImportsAndTheFormsOverSeveralValuesPrint) {
  const Var n("n");
  const Var i("i");
  const Var j("j");
  const Var t("t");
  const Type element("T");
  Module module;
  module.import_file("std/math.te");
  Kernel each = module.kernel_template("each", {"T", "N"});
  const Tensor x = each.placeholder("X", element, {n}, {strided()});
  const Tensor y = each.inout("Y", element, {n}, {strided()});
  const Tensor s =
      each.scan("S", {i < n, Range(-1, j, 1)}, {-i, j}, element,
                [&](const Tensor& own) { return let(t, x(i), pick({t, own(i, -1) + t}, j + 1)); });
  each.update_max({i < n}, y, {i}, Module::imported_def("relu")(s(i, 0)) * Var("N"));
  each.update_min({i < n}, y, {i},
                  sort(j < n, x(j), i) + mean({j < n}, x(argsort(t < n, x(t), j))));
  Kernel user = module.kernel("user");
  const Tensor a = user.placeholder("A", f32, {n});
  const Tensor b = user.inout("B", f32, {n});
  user.call(each, {f32, 3}, {CallArgument(a, {{{}, {}, -1}}), b});
  module.export_as("wide", each, {f64, 1});
  EXPECT_EQ(module.source(), R"(import "std/math.te"

kernel each<T, N>(X: T[n] strided, inout Y: T[n] strided) {
  let S[i < n, -1 <= j < 1] scan(-i, j, T) = let t = X[i] in [t, S[i, -1] + t][j + 1]
  update[i < n] Y[i] max= relu(S[i, 0]) * N
  update[i < n] Y[i] min= sort[j < n](X[j])[i] + mean[j < n](X[argsort[t < n](X[t])[j]])
}

kernel user(A: f32[n], inout B: f32[n]) {
  call each<f32, 3>(A[::-1], B)
}

export wide = each<f64, 1>
)");
  module.export_as("narrow", each, {u8, 1});
  EXPECT_THROW(std::ignore = module.source(), Error);
}

}  // namespace
