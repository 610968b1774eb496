// Binds sg::Array. python/stridegen/_arrays.py gives it NumPy's indexing.
#include "python/native/arrays.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "python/native/contexts.h"

namespace stridegen::python {
namespace {

// Copies in whichever direction and between whichever devices.
void copy_into(const sg::Array& destination, const BorrowedArray& source) {
  const WithoutGil unlocked;
  if (source.own_array() != nullptr) {
    destination.copy_from(*source.own_array());
  } else {
    destination.copy_from(source.tensor());
  }
}

void copy_from(const sg::Array& array, nb::handle source) {
  copy_into(array, BorrowedArray(source, {"Array", "the source"}, false));
}

void copy_to(const sg::Array& array, nb::handle destination) {
  const BorrowedArray target(destination, {"Array", "the destination"}, true);
  const WithoutGil unlocked;
  array.copy_to(target.tensor());
}

// An object with __dlpack__ and the buffer protocol that shares the array's memory. The buffer
// protocol has no bfloat16, so `bfloat_as_bits` makes it a u16.
nb::ndarray<nb::array_api> share(const sg::Array& array, bool bfloat_as_bits) {
  const DLTensor& tensor = array.tensor();
  if (tensor.device.device_type != kDLCPU) {
    raise(PyExc_BufferError, "the array is {}, so it cannot be shared; .numpy() copies it",
          array.context().is_cpu() ? "paged" : "on " + name_of(array.context()));
  }
  const nb::capsule owner(new sg::Array(array),
                          [](void* kept) noexcept { delete static_cast<sg::Array*>(kept); });
  const std::vector<size_t> shape(array.shape().begin(), array.shape().end());
  const bool is_bits = bfloat_as_bits && tensor.dtype.code == kDLBfloat;
  const nb::dlpack::dtype dtype = {is_bits ? uint8_t{kDLUInt} : tensor.dtype.code,
                                   tensor.dtype.bits, 1};
  return {static_cast<char*>(tensor.data) + tensor.byte_offset,
          shape.size(),
          shape.data(),
          owner,
          tensor.strides,
          dtype};
}

}  // namespace

sg::Array copy_to_device(nb::handle source, const Subject& subject, const std::string& device,
                         const sg::Form& form) {
  const BorrowedArray borrowed(source, subject, false);
  const DLTensor& tensor = borrowed.tensor();
  if (type_name(tensor.dtype).empty()) {
    raise(PyExc_TypeError, "{} must hold integers, floats or bools of the language's types",
          subject.text());
  }
  sg::Array array(context_named(device), {tensor.shape, tensor.shape + tensor.ndim}, tensor.dtype,
                  form);
  copy_into(array, borrowed);
  return array;
}

std::string type_name(DLDataType dtype) {
  if (dtype.lanes != 1) return "";
  switch (dtype.code) {
    case kDLInt: return fmt::format("i{}", dtype.bits);
    case kDLUInt: return fmt::format("u{}", dtype.bits);
    case kDLFloat: return fmt::format("f{}", dtype.bits);
    case kDLBfloat: return "bf16";
    case SG_DL_BOOL: return "bool";
    default: return "";
  }
}

void bind_arrays(nb::module_& module) {
  using sg::Array;
  nb::class_<Array>(module, "Array")
      .def(nb::init<const Array&>())
      .def("_shape", [](const Array& array) { return array.shape(); })
      .def("_strides",
           [](const Array& array) {
             const DLTensor& tensor = array.tensor();
             return sg::Shape(tensor.strides, tensor.strides + tensor.ndim);
           })
      .def("_type", [](const Array& array) { return type_name(array.dtype()); })
      .def("_device", [](const Array& array) { return name_of(array.context()); })
      .def("_slice", &Array::slice)
      .def("_at", &Array::at)
      .def("_reverse", &Array::reverse)
      .def("_permute", &Array::permute)
      .def("_reshape", &Array::reshape)
      .def("_copy_from", copy_from, nb::arg().none())
      .def("_copy_to", copy_to)
      .def("_share", share);
  module.def(
      "copy_to_device",
      [](nb::handle source, const std::string& device) {
        return copy_to_device(source, {"asarray", "x"}, device, {});
      },
      nb::arg().none(), nb::arg());
  module.def("device_name", [](const std::string& name) { return name_of(context_named(name)); });
}

}  // namespace stridegen::python
