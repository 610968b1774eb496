// A Python array, seen as a DLTensor without a copy.
#pragma once

#include <stridegen/array.h>

#include <array>

#include "python/native/interpreter.h"

namespace stridegen::python {

// What an error message starts with: "scale: X".
struct Subject {
  const char* function;
  const char* parameter;

  [[nodiscard]] std::string text() const { return fmt::format("{}: {}", function, parameter); }
};

// Keeps the array's memory alive for as long as this lives.
class BorrowedArray {
 public:
  // Takes a stridegen.Array, or host memory through the buffer protocol or DLPack. It raises only
  // for what a DLTensor cannot say; all else is for the kernel to check.
  BorrowedArray(nb::handle object, const Subject& subject, bool is_written);
  BorrowedArray(const BorrowedArray&) = delete;
  BorrowedArray& operator=(const BorrowedArray&) = delete;
  ~BorrowedArray() = default;

  [[nodiscard]] const DLTensor& tensor() const { return tensor_; }
  // Null unless it is a stridegen.Array.
  [[nodiscard]] const sg::Array* own_array() const { return own_array_; }
  // An address on the host can be split into `data` and `byte_offset` in any way. This picks the
  // split that a parameter with a constant elem_offset demands.
  void set_host_offset(int64_t elements);

 private:
  struct Buffer : Py_buffer {
    Buffer() { obj = nullptr; }
    Buffer(const Buffer&) = delete;
    Buffer& operator=(const Buffer&) = delete;
    ~Buffer() {
      if (obj != nullptr) PyBuffer_Release(this);
    }
  };

  // Each of these returns whether the memory may be written.
  bool borrow(nb::handle object, const Subject& subject, bool is_written);
  bool describe_buffer(nb::handle object, DLDataType dtype, const Subject& subject);
  bool borrow_dlpack(nb::handle object, const Subject& subject, bool is_written);

  void describe(void* data, DLDataType dtype, int rank, const int64_t* extents,
                const int64_t* byte_strides, const Subject& subject);
  void set_shape(int rank, const int64_t* extents, const Subject& subject);

  Buffer buffer_;
  nb::object owner_;  // the array, or its DLPack capsule
  const sg::Array* own_array_ = nullptr;
  DLTensor tensor_;
  std::array<int64_t, SG_MAX_RANK> shape_;
  std::array<int64_t, SG_MAX_RANK> strides_;
};

}  // namespace stridegen::python
