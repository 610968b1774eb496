// What the runtime's tests share: small tensors, and hand-written shaders launched through the
// services as a generated kernel would.
#pragma once

#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <string>
#include <vector>

#include "stridegen/array.h"

namespace stridegen::runtime_test {

using Words = std::vector<uint32_t>;
using Grid = std::array<int64_t, 3>;

inline constexpr DLDataType kU32 = sg::dtype_of<uint32_t>();

// first, first + 1, ...
Words count_from(uint32_t first, size_t count);

// A compact input of this type and rank, with default attributes.
sg_param param_of(DLDataType dtype, int32_t rank);

// The status and the context's message, which must hold all the words.
testing::AssertionResult refused(const sg_context* ctx, sg_status status, sg_status expected,
                                 std::initializer_list<std::string> words = {});

template <class Action>
testing::AssertionResult throws(const Action& action, sg_status expected,
                                std::initializer_list<std::string> words = {}) {
  sg_context caught{};
  try {
    action();
  } catch (const sg::Error& error) {
    std::strncpy(caught.error, error.what(), sizeof caught.error - 1);
    return refused(&caught, error.status(), expected, words);
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

// Its parameter is the name of a device.
class OnDevice : public testing::TestWithParam<std::string> {
 public:
  static std::string name(const testing::TestParamInfo<std::string>& info) { return info.param; }

 protected:
  sg::Context ctx{GetParam()};
};

struct ImageType {
  const char* name;  // As in GLSL, without the channels: "32f".
  DLDataType dtype;
};
inline constexpr std::array<ImageType, 6> kImageTypes = {{{"32f", sg::dtype_of<float>()},
                                                          {"16f", sg::kF16},
                                                          {"32i", sg::dtype_of<int32_t>()},
                                                          {"32ui", kU32},
                                                          {"8i", sg::dtype_of<int8_t>()},
                                                          {"8ui", sg::dtype_of<uint8_t>()}}};

// One of the kernels in shaders/.
class Shader {
 public:
  // Y[i] = Y[i] * factor + X[i], for i < n, in groups of 64. Scalars: n, factor.
  static Shader fold(const sg_context* ctx);
  // Y[i] += i, for the row-major number i of each group. Scalars: the grid's width and height.
  static Shader number(const sg_context* ctx);
  // Y[i] += scalar i % 40, for each group i: more scalars than push constants hold.
  static Shader pick(const sg_context* ctx);
  // Y[0] = Y[0] * 3 + 1, as often as its scalar says.
  static Shader spin(const sg_context* ctx);
  // Vulkan only. Y[i] += its scalar, for each group i, in 32 or 64 bits, and rounded to an f32.
  static Shader round(const sg_context* ctx, int bits);
  // Vulkan only. Y[0] = the dot product of its four bytes and its scalar's.
  static Shader dot(const sg_context* ctx);
  // Reverses an image's axes and channels, and sets Ran[0]. Scalars: width, height, depth.
  static Shader mirror(const sg_context* ctx, const ImageType& type, int channels, int dimensions);

  void set_code(std::string code);

  sg_status prepare(sg_context* ctx, int64_t loop_iterations = 0);
  // What try_prepare says. Throws if that fails.
  bool fits(const sg::Context& ctx, int64_t loop_iterations = 0);
  // Prepares, then launches. An 8-byte scalar gets its value in its upper half.
  sg_status run(sg_context* ctx, std::initializer_list<void*> handles, const Words& scalars,
                const Grid& groups);

  sg_shader shader{};

 private:
  Shader(const sg_context* ctx, const char* name, std::vector<uint8_t> bindings,
         std::vector<uint8_t> scalar_sizes, const std::string& variant = "",
         const std::string& macros = "");

  const sg_shader* linked();

  std::string code_;
  std::vector<uint8_t> bindings_;
  std::vector<uint8_t> scalar_sizes_;
  std::vector<size_t> scalar_offsets_;
};

inline void* handle(const sg::Array& array) { return array.tensor().data; }

// What describe_view gives for the bytes [first, end), until the window is released with it.
class BoundView : public sg_memory_view {
 public:
  BoundView(const sg::Context& ctx, void* memory, int64_t first, int64_t end)
      : sg_memory_view{}, ctx_(ctx) {
    ctx.check(ctx_->services->describe_view(ctx_, "k", "X", memory, first, end, this));
  }
  BoundView(const BoundView&) = delete;
  BoundView& operator=(const BoundView&) = delete;
  ~BoundView() { ctx_->services->release_memory(ctx_, window); }

 private:
  sg_context* ctx_;
};

inline sg::Array upload(const sg::Context& ctx, const Words& values) {
  return sg::Array::upload(ctx, {values.data(), {static_cast<int64_t>(values.size())}});
}

inline Words download(const sg::Array& array) { return array.to_vector<uint32_t>(); }

}  // namespace stridegen::runtime_test
