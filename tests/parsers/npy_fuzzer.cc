// Any bytes get an array or a message. An array is the same after it is saved and read again.
#include <cstdint>
#include <optional>

#include "driver/cli/npy.h"
#include "driver/failure.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace stridegen;
  namespace cli = driver::cli;
  std::optional<cli::HostArray> array;
  try {
    array = cli::parse_npy({reinterpret_cast<const char*>(data), size});
  } catch (const driver::Failure&) {
    return 0;
  }
  const cli::HostArray again = cli::parse_npy(format_npy(*array));
  expect(again.type() == array->type() && again.shape() == array->shape() &&
             again.strides() == array->strides() && again.bytes() == array->bytes(),
         "a saved array reads back as another");
  expect(!to_text(*array).empty(), "an array prints as nothing");
  return 0;
}
