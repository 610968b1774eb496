// Hands any view to BLAS, through a kernel that copies only what BLAS could not take as it is.
#include <stridegen/array.h>

#include "blas.h"
#include "sample.h"

using namespace sample;

namespace {

void multiply(const char* title, const sg::Array& a, const sg::Array& b) {
  const int64_t rows = a.shape()[0], depth = a.shape()[1], columns = b.shape()[1];
  const sg::Array c(a.context(), {rows, columns}, sg::dtype_of<float>());
  blas_matmul(a.context(), a, b, c);

  const Floats left = a.to_vector<float>();
  const Floats right = b.to_vector<float>();
  Floats expected(rows * columns);
  for (int64_t i = 0; i < rows * columns; ++i) {
    expected[i] = dot(&left[i / columns * depth], &right[i % columns], depth, columns);
  }
  expect_close(title, c.to_vector<float>(), expected, 1e-4);
  std::printf("%s: matches plain loops\n", title);
}

}  // namespace

int main() try {
  const sg::Context ctx;
  const Floats values = random_values(48 * 48);
  const sg::Array square = sg::Array::upload(ctx, {values.data(), {48, 48}});
  multiply("whole arrays", square, square);
  multiply("a block of rows, which moves the pointer", square.slice(0, 8, 40), square);
  multiply("a transpose and a block of columns, which are copied", square.permute({1, 0}),
           square.slice(1, 1, 30));
} catch (const std::exception& failure) {
  return report(failure);
}
