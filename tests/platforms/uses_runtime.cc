// Uses the runtime through <stridegen/array.h> on another platform, and prints what happened. The
// arguments name further devices to open.
#include <stridegen/array.h>

#include <cstdio>
#include <cstring>
#include <vector>

#include "calls.h"

namespace {

template <class Action>
void show_refusal(const Action& action) {
  try {
    action();
  } catch (const std::runtime_error& error) {
    std::printf("%s.\n", error.what());
  }
}

void multiply(sg::Context& ctx) {
  constexpr int64_t side = 300;
  std::vector<float> values(side * side);
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i % 3);
  const sg::Array a = sg::Array::deferred(ctx, {values.data(), {side, side}});
  const sg::Array c(ctx, {side, side}, sg::dtype_of<float>());
  double total = 0;
  for (int call = 0; call < 20; ++call) {
    product(ctx, a, a, c);
    for (const float each : c.to_vector<float>()) total += each;
  }
  std::printf("total=%.0f.\n", total);
  show_refusal([&] { product(ctx, a, a.slice(0, 0, 2), c); });
}

}  // namespace

int main(int count, char** words) {
  sg::Context ctx;
  ctx.set_threads(3);
  multiply(ctx);
  show_refusal([&] { sg::Array(ctx, {int64_t{1} << 50}, sg::dtype_of<float>()); });
  show_refusal([&] { ctx.set_threads(-1); });
  show_refusal([] { sg::Context("abacus"); });
  for (int i = 1; i < count; ++i) {
    show_refusal([&] {
      const std::vector<float> values = {4, 2};
      const sg::Array copy = sg::Array::upload(sg::Context(words[i]), {values.data(), {2}});
      std::printf("%s gave %g.\n", words[i], copy.to_vector<float>()[1]);
    });
  }
}
