// Runs a layer straight from a memory-mapped file: no weight is parsed or copied.
#include <stridegen/array.h>
#include <sys/mman.h>

#include "mapped_weights.h"
#include "sample.h"

using namespace sample;

namespace {

template <class T>
void append(std::FILE* file, const std::vector<T>& values) {
  const size_t written = std::fwrite(values.data(), sizeof(T), values.size(), file);
  expect(written == values.size() && std::fflush(file) == 0, "the file can be written");
}

// The mapping lasts as long as the array or any view of it.
sg::Array map_file(const sg::Context& ctx, std::FILE* file, int64_t bytes) {
  void* start = mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE, fileno(file), 0);
  expect(start != MAP_FAILED, "the file can be mapped");
  const std::shared_ptr<void> mapping(start, [bytes](void* address) { munmap(address, bytes); });
  // A pointer to const makes the array read-only, as the pages are.
  return sg::Array::borrow(ctx, {static_cast<const uint8_t*>(start), {bytes}}, mapping);
}

}  // namespace

int main() try {
  constexpr int64_t kBatch = 5, kInputs = 200, kOutputs = 30;
  const Floats biases = random_values(kOutputs);
  const Floats scales = random_values(kOutputs, 0.001, 0.01);
  const std::vector<int8_t> weights = random_values<int8_t>(kOutputs * kInputs, -127, 127);
  std::FILE* file = std::tmpfile();
  expect(file != nullptr, "a temporary file can be made");
  append(file, biases);
  append(file, scales);
  append(file, weights);

  const sg::Context ctx;
  const sg::Array mapped = map_file(ctx, file, std::ftell(file));
  std::fclose(file);
  const Floats inputs = random_values(kBatch * kInputs);
  const sg::Array x = sg::Array::borrow(ctx, {inputs.data(), {kBatch, kInputs}});
  const sg::Array y(ctx, {kBatch, kOutputs}, sg::dtype_of<float>());
  linear(ctx, mapped, x, y);

  const Floats widened(weights.begin(), weights.end());
  Floats expected;
  for (int64_t i = 0; i < kBatch; ++i) {
    for (int64_t j = 0; j < kOutputs; ++j) {
      const float total = dot(&inputs[i * kInputs], &widened[j * kInputs], kInputs);
      expected.push_back(scales[j] * total + biases[j]);
    }
  }
  expect_close("Y", y.to_vector<float>(), expected, 1e-4);

  // The host can view the same bytes.
  const sg::Array mapped_scales = mapped.view({kOutputs}, sg::dtype_of<float>(), 4 * kOutputs);
  expect_close("the scales", mapped_scales.to_vector<float>(), scales);

  const sg::Array truncated = mapped.slice(0, 0, mapped.size() - 1);
  const sg_status status = linear(ctx.get(), &truncated.tensor(), &x.tensor(), &y.tensor());
  expect(status == SG_ERR_BOUNDS, "a truncated file is refused");
  std::printf("The layer matches plain loops, and a truncated file is refused:\n  %s\n",
              sg_context_error(ctx));
} catch (const std::exception& failure) {
  return report(failure);
}
