// Generates tokens from a small language model, and checks each step against plain loops. The
// weights, the cache and the state stay on the device.
#include <stridegen/array.h>

#include "decoder.h"
#include "model.h"

using namespace sample;

namespace {

constexpr int64_t kCapacity = 24;
constexpr DLDataType kF32 = sg::dtype_of<float>();

template <class T>
sg::Array upload(const sg::Context& ctx, const std::vector<T>& values, int64_t rows) {
  return sg::Array::upload(ctx, {values.data(), {rows, std::ssize(values) / rows}});
}

sg::Array upload(const sg::Context& ctx, const Floats& values) {
  return sg::Array::upload(ctx, {values.data(), {std::ssize(values)}});
}

class DeviceLayer {
 public:
  DeviceLayer(const sg::Context& ctx, const Layer& layer)
      : attention_gain_(upload(ctx, layer.attention_gain)),
        qkv_(upload(ctx, layer.qkv.values, layer.qkv.rows)),
        attention_out_(upload(ctx, layer.attention_out.values, kWidth)),
        cache_(ctx, {2, kCapacity, kKvHeads, kHeadSize}, kF32),
        forward_gain_(upload(ctx, layer.forward_gain)),
        in_(upload(ctx, layer.forward_in.packed, 2 * kHidden)),
        in_scales_(upload(ctx, layer.forward_in.scales, 2 * kHidden)),
        out_(upload(ctx, layer.forward_out.packed, kWidth)),
        out_scales_(upload(ctx, layer.forward_out.scales, kWidth)) {}

  void apply(int64_t position, const sg::Array& x) const {
    const sg::Context& ctx = x.context();
    attend(ctx, position, x, attention_gain_, qkv_, attention_out_, cache_.at(0, 0),
           cache_.at(0, 1));
    feed_forward(ctx, x, forward_gain_, in_, in_scales_, out_, out_scales_);
  }

 private:
  sg::Array attention_gain_, qkv_, attention_out_, cache_;
  sg::Array forward_gain_, in_, in_scales_, out_, out_scales_;
};

}  // namespace

int main() try {
  const Model model;
  PlainDecoder plain(model);

  const sg::Context ctx(SAMPLE_DEVICE);
  std::vector<DeviceLayer> layers;
  for (const Layer& layer : model.layers) layers.emplace_back(ctx, layer);
  const sg::Array words = upload(ctx, model.words.values, kVocabulary);
  const sg::Array final_gain = upload(ctx, model.final_gain);
  const sg::Array x(ctx, {kWidth}, kF32);
  const sg::Array picked(ctx, {}, sg::dtype_of<int32_t>());

  // Vulkan promises sin and cos only to 1e-3.
  constexpr double kTolerance = 0.01;
  const std::vector<int32_t> prompt = random_values<int32_t>(8, 0, kVocabulary);
  int32_t token = 0;
  for (int64_t position = 0; position < kCapacity; ++position) {
    if (position < std::ssize(prompt)) token = prompt[position];
    x.copy_from(words.at(0, token));
    for (const DeviceLayer& layer : layers) layer.apply(position, x);
    pick_token(ctx, x, final_gain, words, picked);

    const Floats state = plain.step(token);
    expect_close("the state", x.to_vector<float>(), state, kTolerance);
    token = picked.to_vector<int32_t>()[0];
    const Floats logits = plain.logits(state);
    expect(logits.at(token) >= *std::max_element(logits.begin(), logits.end()) - kTolerance,
           "the likeliest token is picked");
    std::printf("%d ", token);
  }
  std::puts("\nEvery step matches plain loops.");
} catch (const std::exception& failure) {
  return report(failure);
}
