// RGBA pictures in pitched memory, and their PNG files.
#pragma once

#include <stridegen/array.h>

#include <string>

namespace sample {

// The array is on the CPU, has the shape [height, width, 4], and starts each row at a multiple of
// 256 bytes.
sg::Array read_png(const std::string& path);
// The same, with rings and a chequerboard, whose sharp edges show a blur.
sg::Array make_test_card();

void write_png(const std::string& path, const sg::Array& picture);

}  // namespace sample
