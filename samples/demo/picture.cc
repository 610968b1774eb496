#include "picture.h"

#include <png.h>

#include <cmath>

namespace sample {
namespace {

sg::Array allocate_pitched(int64_t height, int64_t width) {
  const int64_t padded_width = (width + 63) / 64 * 64;
  return sg::Array(sg::Context(), {height, padded_width, 4}, sg::dtype_of<uint8_t>())
      .slice(1, 0, width);
}

uint8_t* pixels(const sg::Array& picture) {
  return static_cast<uint8_t*>(picture.tensor().data) + picture.tensor().byte_offset;
}

int pitch(const sg::Array& picture) { return static_cast<int>(picture.tensor().strides[0]); }

void check(int succeeded, const std::string& path, const png_image& png) {
  if (succeeded == 0) throw std::runtime_error(path + ": " + png.message);
}

}  // namespace

sg::Array read_png(const std::string& path) {
  png_image png{.version = PNG_IMAGE_VERSION};
  check(png_image_begin_read_from_file(&png, path.c_str()), path, png);
  png.format = PNG_FORMAT_RGBA;
  sg::Array picture = allocate_pitched(png.height, png.width);
  check(png_image_finish_read(&png, nullptr, pixels(picture), pitch(picture), nullptr), path, png);
  return picture;
}

sg::Array make_test_card() {
  constexpr int kHeight = 200;
  constexpr int kWidth = 300;
  sg::Array picture = allocate_pitched(kHeight, kWidth);
  for (int y = 0; y < kHeight; ++y) {
    for (int x = 0; x < kWidth; ++x) {
      const bool on_ring = std::fmod(std::hypot(x - kWidth / 2.0, y - kHeight / 2.0), 12) < 2;
      const bool on_square = (x / 5 + y / 5) % 2 == 0;
      uint8_t* pixel = pixels(picture) + y * pitch(picture) + 4 * x;
      pixel[0] = on_ring ? 255 : x * 200 / kWidth;
      pixel[1] = on_ring ? 255 : (on_square ? 140 : 30);
      pixel[2] = on_ring ? 255 : y * 255 / kHeight;
      pixel[3] = 255;
    }
  }
  return picture;
}

void write_png(const std::string& path, const sg::Array& picture) {
  png_image png{.version = PNG_IMAGE_VERSION,
                .width = static_cast<png_uint_32>(picture.shape()[1]),
                .height = static_cast<png_uint_32>(picture.shape()[0]),
                .format = PNG_FORMAT_RGBA};
  check(png_image_write_to_file(&png, path.c_str(), 0, pixels(picture), pitch(picture), nullptr),
        path, png);
}

}  // namespace sample
