// Compiled kernels that several threads call in one context.
#include <gtest/gtest.h>
#include <stridegen/array.h>

#include <algorithm>
#include <atomic>
#include <barrier>
#include <thread>

#include "tests/support/library.h"

namespace stridegen::test {
namespace {

using Numbers = std::vector<int32_t>;

// Each worker of a parallel loop has a row of scratch memory.
constexpr const char* rotate_source = R"(
  kernel rotate(by: i32, X: i32[m, n], out Y: i32[m, n]) {
    let Raised[i < m, j < n] = X[i, j] + by
    Y[i, j] = Raised[i, (j + 1) % n]
  }
  schedule rotate on cpu { Y.parallel(i)  Raised.compute_at(Y, i) }
)";

// Calls `rotate` with numbers that no other `by` gives, and checks them.
void rotate_and_check(const sg::Context& ctx, const sg_signature* rotate, int32_t by,
                      int64_t columns) {
  const sg::Shape shape = {16, columns};
  const Numbers given(16 * columns, 1000 * by);
  const sg::Array y(ctx, shape, sg::dtype_of<int32_t>());
  ctx.call(rotate, by, sg::Array::upload(ctx, {given.data(), shape}), y);
  EXPECT_EQ(std::ranges::count(y.to_vector<int32_t>(), 1001 * by), std::ssize(given));
}

class SharedContext : public testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(On, SharedContext, testing::Values("cpu", "opencl", "vulkan"),
                         [](const auto& info) { return info.param; });

TEST_P(SharedContext, EachThreadGetsItsOwnAnswer) {
  const Library library(rotate_source, options_for(GetParam()));
  const sg_signature* rotate = library["rotate"].signature;
  const sg::Context ctx(GetParam());
  ctx.set_threads(2);
  std::vector<std::jthread> threads;
  for (int32_t by = 1; by <= 4; ++by) {
    threads.emplace_back([&, by] {
      for (int call = 0; call < 50; ++call)
        rotate_and_check(ctx, rotate, by, 1024 * by + 64 * call);
    });
  }
}

TEST_P(SharedContext, EachThreadGetsItsOwnMessage) {
  const Library library(R"(
    kernel fill(count: i64, gain: f32, out Y: f32[1]) {
      require count < 0
      require gain < 0
      Y[i] = gain
    })",
                        options_for(GetParam()));
  const sg_signature* fill = library["fill"].signature;
  const sg::Context ctx(GetParam());
  const sg::Tensor y(ctx, {1}, sg::dtype_of<float>());
  std::barrier all_have_failed(4);
  std::vector<std::jthread> threads;
  for (int64_t number = 7001; number <= 7004; ++number) {
    threads.emplace_back([&, number] {
      // Messages with and without a float are formatted by different code.
      const sg_value arguments[] = {{SG_VALUE_INT, 0, {.integer = number % 2 == 0 ? number : -1}},
                                    {SG_VALUE_INT, 0, {.integer = number % 2 == 0 ? -1 : number}},
                                    {SG_VALUE_TENSOR, 0, {.tensor = y.get()}}};
      EXPECT_EQ(fill->packed(ctx, arguments, 3), SG_ERR_REQUIRE);
      all_have_failed.arrive_and_wait();
      const std::string message = sg_context_error(ctx);
      EXPECT_NE(message.find(std::to_string(number)), std::string::npos) << message;
    });
  }
}

TEST(SettingThreads, WhileKernelsRunGivesRightAnswersOrRefusals) {
  const Library library(rotate_source, options_for("cpu"));
  const sg::Context ctx;
  const std::jthread setter([&](const std::stop_token& stop) {
    for (int trial = 0; !stop.stop_requested(); ++trial) {
      const sg_status status = sg_context_set_threads(ctx, trial % 2 == 0 ? 1 : 5);
      EXPECT_TRUE(status == SG_OK || status == SG_ERR_BUSY) << sg_context_error(ctx);
    }
  });
  for (int32_t answers = 0; answers < 200;) {
    try {
      rotate_and_check(ctx, library["rotate"].signature, answers, 4096 + answers);
      ++answers;
    } catch (const sg::Error& error) {
      ASSERT_EQ(error.status(), SG_ERR_BUSY) << error.what();
    }
  }
}

// The moment that the test above seldom hits: the kernel has sized its scratch memory for one
// worker, and has not yet got it.
TEST(SettingThreads, AsACallBeginsRefusesTheCall) {
  const Library library(rotate_source, options_for("cpu"));
  static const sg_services services = {
      .version = 1,
      .acquire_scratch = [](sg_context* ctx, int64_t bytes) -> void* {
        ctx->threads = 4;
        return ctx->reserved[0] = std::aligned_alloc(64, bytes);
      },
      .release_scratch =
          [](sg_context* ctx, void* scratch) {
            std::free(scratch);
            ctx->reserved[0] = nullptr;
          }};
  sg_context ctx = {.services = &services, .threads = 1};
  const Numbers x(16 * 4096, 1);
  Numbers y(x.size());
  const sg::TensorView from(x.data(), {16, 4096});
  const sg::TensorView to(y.data(), {16, 4096});
  const sg_value arguments[] = {{SG_VALUE_INT, 0, {.integer = 1}},
                                {SG_VALUE_TENSOR, 0, {.tensor = &from.tensor()}},
                                {SG_VALUE_TENSOR, 0, {.tensor = &to.tensor()}}};
  EXPECT_EQ(library["rotate"].signature->packed(&ctx, arguments, 3), SG_ERR_BUSY);
  EXPECT_TRUE(std::string_view(ctx.error).starts_with("rotate: the context is in use"));
  EXPECT_EQ(ctx.reserved[0], nullptr);
  EXPECT_EQ(y, Numbers(y.size()));
}

TEST(Scratch, IsNotTakenForThreadsWithoutWork) {
  const Library library(rotate_source, options_for("cpu"));
  static int64_t requested = 0;
  static const sg_services services = {.version = 1,
                                       .acquire_scratch = [](sg_context*, int64_t bytes) -> void* {
                                         requested = bytes;
                                         return nullptr;
                                       }};
  sg_context ctx = {.services = &services, .threads = 128};
  constexpr int64_t rows = 2;
  constexpr int64_t columns = 1 << 18;
  const Numbers x(rows * columns);
  Numbers y(x.size());
  const sg::TensorView from(x.data(), {rows, columns});
  const sg::TensorView to(y.data(), {rows, columns});
  const sg_value arguments[] = {{SG_VALUE_INT, 0, {.integer = 1}},
                                {SG_VALUE_TENSOR, 0, {.tensor = &from.tensor()}},
                                {SG_VALUE_TENSOR, 0, {.tensor = &to.tensor()}}};
  EXPECT_NE(library["rotate"].signature->packed(&ctx, arguments, 3), SG_OK);
  constexpr int64_t row_bytes = columns * sizeof(int32_t);
  EXPECT_GE(requested, row_bytes);
  EXPECT_LT(requested, (rows + 1) * row_bytes);
}

}  // namespace
}  // namespace stridegen::test
