// Attention over a cache whose pages are scattered through a pool, as a serving engine keeps them.
#include <stridegen/array.h>

#include "paged_attention.h"
#include "sample.h"

using namespace sample;

namespace {

constexpr int64_t kHeads = 4, kSize = 64, kPageTokens = 16, kPoolPages = 12, kTokens = 55;
constexpr int64_t kPageFloats = kPageTokens * kSize;

class PagedCache {
 public:
  PagedCache(Floats& pool, const std::vector<int64_t>& pages) {
    for (const int64_t page : pages) table_.push_back(&pool[page * kPageFloats]);
    shape_[0] = std::ssize(table_);
  }

  // The device type says that `data` is a table of pages, not the elements.
  DLTensor tensor() { return {table_.data(), {kDLExtDev, 0}, 3, sg::dtype_of<float>(), shape_}; }

  Floats gathered() const {
    Floats all;
    for (const float* page : table_) all.insert(all.end(), page, page + kPageFloats);
    return all;
  }

 private:
  std::vector<float*> table_;
  int64_t shape_[3] = {0, kPageTokens, kSize};
};

}  // namespace

int main() try {
  const sg::Context ctx;
  Floats pool = random_values(kPoolPages * kPageFloats);
  PagedCache keys(pool, {7, 2, 11, 4});
  PagedCache values(pool, {0, 9, 3, 8});
  const Floats queries = random_values(kHeads * kSize);
  Floats result(kHeads * kSize);

  const sg::TensorView q(queries.data(), {kHeads, kSize});
  const sg::TensorView y(result.data(), {kHeads, kSize});
  const DLTensor k = keys.tensor();
  const DLTensor v = values.tensor();
  ctx.check(paged_attention(ctx.get(), kTokens, &q.tensor(), &k, &v, &y.tensor()));

  Floats expected;
  for (int64_t head = 0; head < kHeads; ++head) {
    const Floats mixed = attention(&queries[head * kSize], keys.gathered().data(),
                                   values.gathered().data(), kSize, kTokens, kSize);
    expected.insert(expected.end(), mixed.begin(), mixed.end());
  }
  expect_close("Y", result, expected, 1e-5);
  std::puts("Attention over pages matches plain loops over a gathered cache.");
} catch (const std::exception& failure) {
  return report(failure);
}
