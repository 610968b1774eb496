// Fusion on devices: attention, long rows, chains of stencils, and compute_at.
#include "tests/kernels/fixture.h"

namespace stridegen::test {
namespace {

constexpr uint64_t small_tensors_fuse = 1;  // a seed for `compiled`

constexpr const char* attention = R"(
  kernel f(Q: f32[h, n, d] align(16), K: f32[h, t, d] align(16), V: f32[h, t, e] align(16), out Y: f32[h, n, e]) {
    let S[a < h, i < n, j < t] = SCORE
    let Peak[a < h, i < n] = max[j < KEYS](S[a, i, j])
    let E[a < h, i < n, j < t] = exp(S[a, i, j] - Peak[a, i])
    let Sum[a < h, i < n] = sum[j < KEYS](E[a, i, j])
    Y[a, i, c] = sum[j < KEYS](E[a, i, j] * V[a, j, c]) / Sum[a, i]
  })";

LoadedKernel attention_with(const std::string& score, const std::string& keys) {
  const std::string source = replaced(replaced(attention, "SCORE", score), "KEYS", keys);
  return compiled(replaced(source, "DOT", "sum[p < d](Q[a, i, p] * K[a, j, p])"))["f"];
}

struct AttentionSizes {
  int64_t h, n, t, d, e;

  [[nodiscard]] Arguments arguments() const {
    return {random(f32, {h, n, d}, Form::compact, Data::fine),
            random(f32, {h, t, d}, Form::compact, Data::fine),
            random(f32, {h, t, e}, Form::compact, Data::fine), random(f32, {h, n, e})};
  }
};

TEST(DeviceFusionOnDevices, AttentionTakesTwoLaunchesAtAnySize) {
  const LoadedKernel kernel = attention_with("DOT * 0.25", "t");
  for (const AttentionSizes& sizes : std::initializer_list<AttentionSizes>{{2, 1, 130, 16, 8},
                                                                           {1, 9, 64, 20, 132},
                                                                           {1, 35, 70, 8, 68},
                                                                           {1, 20, 90, 36, 12},
                                                                           {2, 17, 3, 5, 7}})
    expect_launches(expect_right(kernel, sizes.arguments()), 2);
  expect_right(kernel, AttentionSizes{2, 3, 5, 0, 4}.arguments());
}

TEST(DeviceFusionOnDevices, LargeAttentionRescalesItsSumsAndStoresNoScores) {
  // So many heads leave the keys in one chunk of three tiles.
  const AttentionSizes sizes = {800, 1, 150, 4, 4};
  const Outcome outcome =
      expect_right(attention_with("DOT * 4 + f32(j) / 16", "t"), sizes.arguments());
  expect_scratch_under(outcome, sizes.h * sizes.n * sizes.t);
}

TEST(DeviceFusionOnDevices, MaskedAttentionKeepsNanAndInfinities) {
  const auto with_one = [](const View& tensor, int64_t row, long double number) {
    const View element = tensor.slice(1, row, 1).slice(2, 0, 1);
    element.assign(uniform(f32, element.shape, number).elements());
    return tensor;
  };
  // A range leaves a masked value out, a mask multiplies it by 0, and the first rows have no keys.
  for (const LoadedKernel& kernel :
       {attention_with("DOT", "min(i - 1, t)"),
        attention_with("select(j < i - 1 && i - j < 30, DOT, -inf)", "t")}) {
    const auto tensor = [] { return random(f32, {1, 100, 4}, Form::compact, Data::fine); };
    expect_launches(expect_right(kernel, {tensor(), tensor(), tensor(), tensor()}), 2);
    expect_right(kernel,
                 {tensor(), with_one(tensor(), 97, NAN), with_one(tensor(), 70, NAN), tensor()});
    expect_right(kernel, {with_one(tensor(), 50, INFINITY), tensor(), tensor(), tensor()});
  }
}

TEST(DeviceFusionOnDevices, AttentionWithTheNormaliserInsideOrBesideTheSum) {
  const std::string source = R"(
    kernel f(Q: f32[n, 12], K: f32[n, 12], V: f32[n, 3], G: f32[n], out Y: f32[n, 3]) {
      let S[i < n, j < n] = sum[p < 12](Q[i, p] * K[j, p])
      let Peak[i < n] = max[j < i](S[i, j])
      let E[i < n, j < n] = exp(S[i, j] - Peak[i])
      RESULT
    })";
  // The first row has no keys, so its sum is 0 in the first form, and is not divided.
  for (const char* result : {"let Sum[i < n] = sum[j < i](E[i, j])\n Y[i, c] = sum[j < i](E[i, j] "
                             "/ Sum[i] * V[j, c] * G[j])",
                             "Y[i, c] = sum[j < i](E[i, j] * V[j, c]) / sum[j < i](E[i, j])"}) {
    expect_launches(expect_right(compiled(replaced(source, "RESULT", result))["f"],
                                 {random(f32, {9, 12}), random(f32, {9, 12}), random(f32, {9, 3}),
                                  random(f32, {9}), random(f32, {9, 3})}),
                    2);
  }
}

TEST(DeviceFusionOnDevices, AttentionOfOneQueryOnAPagedCacheOfHalves) {
  const LoadedKernel kernel = compiled(R"(
    kernel f(Q: f32[2 * g, 8], K: f16[5, g, 16, 8], V: f16[5, g, 16, 8], Pages: i32[m], out Y: f16[2 * g, 8]) {
      let S[h < 2 * g, j < 16 * m] = sum[p < 8](Q[h, p] * f32(K[clamp(Pages[j / 16], 0, 4), h / 2, j % 16, p]))
      let Peak[h < 2 * g] = max[j < 16 * m](S[h, j])
      let Sum[h < 2 * g] = sum[j < 16 * m](exp(S[h, j] - Peak[h])) + exp(-Peak[h])
      let P[h < 2 * g, j < 16 * m] = exp(S[h, j] - Peak[h]) / Sum[h]
      Y[h, p] = f16(sum[j < 16 * m](P[h, j] * f32(V[clamp(Pages[j / 16], 0, 4), h / 2, j % 16, p])))
    })")["f"];
  const auto cache = [] { return random(f16, {5, 2, 16, 8}, Form::compact, Data::fine); };
  expect_launches(expect_right(kernel, {random(f32, {4, 8}), cache(), cache(),
                                        vector_of(i32, {3, 0, 4, 1, 1}), random(f16, {4, 8})}),
                  2);
}

TEST(DeviceFusionOnDevices, AttentionOnAnyViewAndInPlace) {
  const LoadedKernel kernel = compiled(R"(
    kernel f(Q: f32[n, 12] strided, K: f32[t, 12] strided, V: f32[t, 12] strided, out Y: f32[n, 12] strided) {
      let S[i < n, j < t] = -sum[p < 12]((Q[i, p] - K[j, p]) * (Q[i, p] - K[j, p]))
      let Peak[i < n] = max[j < t](S[i, j])
      let Sum[i < n] = sum[j < t](exp(S[i, j] - Peak[i]))
      Y[i, p] = sum[j < t](V[j, p] * exp(S[i, j] - Peak[i])) / Sum[i] + Q[i, p]
    })")["f"];
  expect_right_on_views(kernel, {{{"n", 5}, {"t", 9}}}, Data::fine, 8);
  const View both = random(f32, {40, 12}, Form::compact, Data::fine);
  expect_launches(expect_right(kernel, {both, random(f32, {70, 12}), random(f32, {70, 12}), both}),
                  2);
}

TEST(DeviceFusionOnDevices, LargeRowsTakeALaunchForEachReductionAndOneMore) {
  const char* norm = R"(
    kernel f(X: T[m, n] align(16), out Mean: f32[m], out Y: T[m, n] align(16)) {
      Mean[i] = sum[j < n](f32(X[i, j])) / f32(n)
      let Spread[i < m] = max[j < n](abs(f32(X[i, j]) - Mean[i]))
      Y[i, j] = T((f32(X[i, j]) - Mean[i]) / Spread[i])
    })";
  for (const auto& [type, length] : {std::pair(f32, 9001), {f16, 9008}}) {
    const LoadedKernel kernel = compiled(replaced(norm, "T", to_string(type)))["f"];
    const View both = random(type, {2, length});
    expect_launches(expect_right(kernel, {both, random(f32, {2}), both}), 3);
  }
  const LoadedKernel whole = compiled(R"(
    kernel f(X: f32[n], out Y: f32[n]) {
      require n > 0
      let Peak[] = max[j < n](X[j]) - X[0]
      Y[j] = X[j] - Peak[]
    })")["f"];
  const View line = random(f32, {9000});
  expect_launches(expect_right(whole, {line, random(f32, {9000})}), 2);
  expect_right(whole, {line, line});
}

TEST(DeviceFusionOnDevices, RowsOfAnyViewTakeOneLaunch) {
  const LoadedKernel kernel = compiled(R"(
    kernel f(X: f32[m, n] strided, out Y: f32[m, n] strided) {
      let Sum[i < m] = sum[j < n](X[i, j])
      Y[i, j] = X[i, j] - Sum[i]
    })")["f"];
  for (const Form form : {Form::transposed, Form::every_second, Form::last_reversed})
    expect_launches(
        expect_right(kernel, {random(f32, {37, 50}, form), random(f32, {37, 50}, form)}), 1);
}

constexpr const char* blur = R"(
  kernel f(X: u8[h, w, 3] strided, out Y: u8[h, w, 3] strided) {
    let Row[y < h, x < w, c < 3] = sum[k < 5](i32(X[y, clamp(x + k - 2, 0, w - 1), c]))
    Y[y, x, c] = u8(sum[k < 5](Row[clamp(y + k - 2, 0, h - 1), x, c]) / 25)
  })";

TEST(DeviceFusionOnDevices, AChainOfStencilsTakesOneLaunchAndNoScratchMemory) {
  const LoadedKernel kernel = compiled(blur)["f"];
  const Outcome outcome =
      expect_right(kernel, {random(u8, {37, 50, 3}), random(u8, {37, 50, 3}, Form::pitched)});
  expect_launches(outcome, 1);
  expect_scratch_under(outcome, 1);
  const View both = random(u8, {37, 50, 3});
  expect_right(kernel, {both, both});
  expect_right_on_views(compiled(blur, small_tensors_fuse)["f"],
                        {{{"h", 1}, {"w", 1}}, {{"h", 5}, {"w", 19}}}, Data::coarse, 4);
}

TEST(DeviceFusionOnDevices, ResamplingWithTwoOutputsInTiles) {
  const LoadedKernel kernel = compiled(R"(
    kernel f(X: f16[2 * h + 2, 2 * w + 2], out Low: f32[h, w], out High: bool[h, w]) {
      let Wide[y < 2 * h + 2, x < w] = sum[k < 24](f32(X[y, min(2 * x + k, 2 * w + 1)]))
      Low[y, x] = Wide[2 * y, x] + Wide[2 * y + 1, x] + Wide[2 * y + 2, x]
      High[y, x] = Wide[2 * y, x] < Wide[2 * y + 3, x]
    })")["f"];
  expect_launches(expect_right(kernel, {random(f16, {72, 84}), random(f32, {35, 41}),
                                        random(boolean, {35, 41})}),
                  1);
}

constexpr const char* scheduled_blur = R"(
  kernel f(X: f32[h, w], out Y: f32[h, w]) {
    let Row[y < h, x < w] = X[y, max(x - 1, 0)] + X[y, min(x + 1, w - 1)]
    Y[y, x] = Row[max(y - 1, 0), x] + Row[ROW, x]
  }
  schedule f on gpu {
    Y.split(y, yo, yi, 4).split(x, xo, xi, 8).reorder(yo, xo, yi, xi)
     .bind(yo, block_y).bind(xo, block_x).bind(yi, thread_y).bind(xi, thread_x)
    Row.compute_at(Y, LOOP)
  })";

TEST(DeviceFusionOnDevices, ComputeAtKeepsATileInSharedMemoryOrInRegisters) {
  for (const char* loop : {"xo", "xi"}) {
    SCOPED_TRACE(loop);
    const LoadedKernel kernel =
        compiled(replaced(replaced(scheduled_blur, "ROW", "min(y + 1, h - 1)"), "LOOP", loop))["f"];
    const View both = random(f32, {13, 21});
    const Outcome outcome = expect_right(kernel, {both, random(f32, {13, 21})});
    expect_launches(outcome, 1);
    expect_scratch_under(outcome, 1);
    expect_right(kernel, {both, both});
  }
}

TEST(DeviceFusionOnDevices, ComputeAtStoresWholeWhatHasNoTileOfAConstantSize) {
  const LoadedKernel kernel =
      compiled(replaced(replaced(scheduled_blur, "ROW", "h - 1"), "LOOP", "xo"))["f"];
  expect_launches(expect_right(kernel, {random(f32, {13, 21}), random(f32, {13, 21})}), 2);
}

}  // namespace
}  // namespace stridegen::test
