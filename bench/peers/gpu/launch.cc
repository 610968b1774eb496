#include "bench/peers/gpu/launch.h"

#include <fstream>
#include <sstream>
#include <stdexcept>

namespace stridegen::bench {

Launch handwritten_launch(const std::string& operation, const Tensors& tensors) {
  const auto rows = static_cast<uint32_t>(tensors[0].extent(0));
  const auto columns = static_cast<uint32_t>(tensors[0].extent(1));
  if (operation == "add") {
    const uint32_t vec4s = rows * columns / 4;
    const uint32_t group_size = vec4s <= 64 ? 64 : 256;
    return {{(vec4s + group_size - 1) / group_size, 1}, {group_size, 1}, {vec4s}};
  }
  if (operation == "transpose") return {{columns / 32, rows / 32}, {32, 8}, {rows, columns}};
  if (operation == "row_sum" || operation == "softmax") return {{rows, 1}, {64, 1}, {columns / 4}};
  if (operation == "matmul") {
    const auto n = static_cast<uint32_t>(tensors[1].extent(1));
    return {{n / 64, rows / 64}, {16, 16}, {columns / 4, n / 4}};
  }
  throw std::runtime_error("no hand-written kernel for " + operation);
}

std::string read_device_code(const std::string& file_name) {
  const std::string path = DEVICE_CODE_FOLDER "/" + file_name;
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path);
  return (std::ostringstream() << file.rdbuf()).str();
}

}  // namespace stridegen::bench
