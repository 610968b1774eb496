// There are three ways to an array's memory, tried from the fastest to the slowest: the fields of
// NumPy's own arrays, the buffer protocol, and __dlpack__.
#include "python/native/borrowed_array.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <string_view>
#include <vector>

namespace stridegen::python {
namespace {

static_assert(std::endian::native == std::endian::little && std::is_same_v<Py_ssize_t, int64_t>);

// DLManagedTensorVersioned of DLPack 1, which older headers lack.
struct VersionedTensor {
  static constexpr uint64_t read_only = 1;
  static constexpr uint64_t copied = 2;

  uint32_t major_version;
  uint32_t minor_version;
  void* manager;
  void (*deleter)(VersionedTensor*);
  uint64_t flags;
  DLTensor tensor;
};

// Invalid unless the program has imported it.
nb::handle imported_module(const char* name) {
  return PyDict_GetItemString(PyImport_GetModuleDict(), name);
}

// The start of PyArrayObject, which is part of NumPy's ABI, and the same in versions 1 and 2.
struct NumpyArray {
  static constexpr uint32_t writable = 0x400;
  static constexpr uint32_t warns_on_write = 1U << 31;  // a result of broadcast_arrays

  PyObject head;
  void* data;
  int rank;
  const int64_t* shape;
  const int64_t* strides;
  PyObject* base;
  PyObject* dtype;
  uint32_t flags;
};

// What the buffer protocol has said about NumPy's arrays, so that it need not be asked again:
// NumPy formats and compares a string for each request, which takes as long as the rest of a call.
class KnownDtypes {
 public:
  [[nodiscard]] const DLDataType* find(nb::handle object) const {
    if (Py_TYPE(object.ptr()) != ndarray_) return nullptr;
    const auto found = std::ranges::find(known_, fields_of(object).dtype, &Entry::numpy);
    return found != known_.end() ? &found->dlpack : nullptr;
  }

  void learn(nb::handle object, DLDataType dtype) {
    if (ndarray_ == nullptr) {
      const nb::handle numpy = imported_module("numpy");
      if (!numpy.is_valid() || !nb::getattr(numpy, "ndarray", nb::none()).is(object.type())) return;
      ndarray_ = Py_TYPE(object.ptr());
    }
    if (Py_TYPE(object.ptr()) == ndarray_ && known_.size() < max_entries)
      known_.push_back({Py_NewRef(fields_of(object).dtype), dtype});
  }

  static const NumpyArray& fields_of(nb::handle array) {
    return *reinterpret_cast<const NumpyArray*>(array.ptr());
  }

 private:
  struct Entry {
    PyObject* numpy;  // never released, so that no other dtype gets its address
    DLDataType dlpack;
  };
  static constexpr size_t max_entries = 64;

  PyTypeObject* ndarray_ = nullptr;
  std::vector<Entry> known_;
};

KnownDtypes known_dtypes;

// DLPack's code for a format of Python's struct module, without its byte order.
std::optional<uint8_t> type_code_of(std::string_view format) {
  if (format == "Zf" || format == "Zd") return kDLComplex;
  switch (format.size() == 1 ? format[0] : '\0') {
    case 'e':
    case 'f':
    case 'd': return kDLFloat;
    case 'b':
    case 'h':
    case 'i':
    case 'l':
    case 'q':
    case 'n': return kDLInt;
    case 'B':
    case 'H':
    case 'I':
    case 'L':
    case 'Q':
    case 'N': return kDLUInt;
    case '?': return SG_DL_BOOL;
    default: return std::nullopt;
  }
}

[[noreturn]] void refuse_byte_order(const Subject& subject) {
  raise(PyExc_TypeError,
        "{} must be in this machine's byte order, but it is big-endian; NumPy converts it with "
        "x.astype(x.dtype.newbyteorder('='))",
        subject.text());
}

DLDataType dtype_of(const Py_buffer& buffer, nb::handle object, const Subject& subject) {
  std::string_view format = buffer.format != nullptr ? buffer.format : "B";
  const bool is_big_endian = format.starts_with('>') || format.starts_with('!');
  if (is_big_endian || format.starts_with('@') || format.starts_with('=') ||
      format.starts_with('<'))
    format.remove_prefix(1);
  const std::optional<uint8_t> code = type_code_of(format);
  if (!code) {
    const nb::str shown(nb::getattr(object, "dtype", nb::str(buffer.format)));
    raise(PyExc_TypeError, "{} must hold integers, floats or bools, but its elements are {}",
          subject.text(), shown.c_str());
  }
  if (is_big_endian && buffer.itemsize > 1) refuse_byte_order(subject);
  return {*code, static_cast<uint8_t>(8 * buffer.itemsize), 1};
}

// ml_dtypes' bfloat16, which NumPy and JAX use, has no format in the buffer protocol.
bool holds_bfloat16(nb::handle object, const Subject& subject) {
  const nb::object dtype = nb::getattr(object, "dtype", nb::none());
  if (!nb::getattr(dtype, "name", nb::none()).equal(nb::str("bfloat16"))) return false;
  if (nb::getattr(dtype, "isnative", nb::none()).is(Py_False)) refuse_byte_order(subject);
  return true;
}

// Passes an exporter's refusal on under the parameter's name, unless it is such as an interrupt.
[[noreturn]] void cannot_borrow(nb::python_error& error, nb::handle object,
                                const Subject& subject) {
  if (!error.matches(PyExc_Exception) || error.matches(PyExc_MemoryError)) throw std::move(error);
  raise(PyExc_TypeError, "{} is a {} that does not share its memory: {}", subject.text(),
        class_name_of(object), nb::str(error.value()).c_str());
}

// PyTorch keeps two facts about a tensor that DLPack does not carry.
void mind_pytorch(nb::handle object, const Subject& subject, bool is_written) {
  const nb::handle torch = imported_module("torch");
  if (!torch.is_valid() || !nb::isinstance(object, torch.attr("Tensor"))) return;
  if (object.attr("is_neg")().is(Py_True))
    raise(PyExc_ValueError, "{} is negated lazily; pass x.resolve_neg()", subject.text());
  // By this counter, autograd notices that a tensor that it has saved is changed.
  if (is_written) torch.attr("autograd").attr("graph").attr("increment_version")(object);
}

nb::object dlpack_capsule(nb::handle object, const Subject& subject, bool is_written) try {
  mind_pytorch(object, subject, is_written);
  const nb::object method = object.attr("__dlpack__");
  try {
    return method(nb::arg("max_version") = nb::make_tuple(1, 0), nb::arg("copy") = false);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
  }
  return method();  // an exporter from before DLPack 1
} catch (nb::python_error& error) {
  cannot_borrow(error, object, subject);
}

void check_is_on_host(DLDevice device, const Subject& subject) {
  if (sg::is_host_memory(device)) return;
  const std::string name = device.device_type == kDLCUDA   ? "CUDA"
                           : device.device_type == kDLROCM ? "ROCm"
                           : device.device_type == kDLMetal
                               ? "Metal"
                               : fmt::format("DLPack's type {}", int{device.device_type});
  raise(PyExc_ValueError,
        "{} must be in host memory or a stridegen.Array, but it is on another library's device "
        "({}, number {})",
        subject.text(), name, device.device_id);
}

}  // namespace

BorrowedArray::BorrowedArray(nb::handle object, const Subject& subject, bool is_written) {
  if (!borrow(object, subject, is_written) && is_written)
    raise(PyExc_ValueError, "{} is written to, but the array is read-only", subject.text());
}

void BorrowedArray::set_host_offset(int64_t elements) {
  if (!sg::is_host_memory(tensor_.device) || tensor_.data == nullptr) return;
  const uint64_t offset = static_cast<uint64_t>(elements) * (tensor_.dtype.bits / 8);
  tensor_.data = reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(tensor_.data) +
                                         tensor_.byte_offset - offset);
  tensor_.byte_offset = offset;
}

bool BorrowedArray::borrow(nb::handle object, const Subject& subject, bool is_written) {
  if (const DLDataType* dtype = known_dtypes.find(object)) {
    const NumpyArray& array = KnownDtypes::fields_of(object);
    owner_ = nb::borrow(object);
    describe(array.data, *dtype, array.rank, array.shape, array.strides, subject);
    return (array.flags & (NumpyArray::writable | NumpyArray::warns_on_write)) ==
           NumpyArray::writable;
  }
  if (PyObject_CheckBuffer(object.ptr()) != 0) {
    if (PyObject_GetBuffer(object.ptr(), &buffer_, PyBUF_RECORDS_RO) == 0)
      return describe_buffer(object, dtype_of(buffer_, object, subject), subject);
    nb::python_error refusal;
    if (holds_bfloat16(object, subject)) {
      if (PyObject_GetBuffer(object.ptr(), &buffer_, PyBUF_STRIDES) == 0)
        return describe_buffer(object, {kDLBfloat, 16, 1}, subject);
      PyErr_Clear();
    }
    if (!nb::hasattr(object, "__dlpack__")) cannot_borrow(refusal, object, subject);
  } else if (sg::Array* array = nullptr;
             !object.is_none() && nb::try_cast(object, array, /*convert=*/false)) {
    owner_ = nb::borrow(object);
    own_array_ = array;
    tensor_ = array->tensor();
    return true;
  } else if (!nb::hasattr(object, "__dlpack__")) {
    raise(PyExc_TypeError,
          "{} must be an array, with the buffer protocol or __dlpack__, but it is of type {}",
          subject.text(), class_name_of(object));
  }
  return borrow_dlpack(object, subject, is_written);
}

// The extents are copied, since another thread may reshape the array during the call.
void BorrowedArray::set_shape(int rank, const int64_t* extents, const Subject& subject) {
  if (rank < 0 || rank > SG_MAX_RANK) {
    raise(PyExc_ValueError, "{} has rank {}, and the limit is {}", subject.text(), rank,
          SG_MAX_RANK);
  }
  for (int axis = 0; axis < rank; ++axis) shape_[axis] = extents[axis];
  tensor_.ndim = rank;
  tensor_.shape = shape_.data();
}

void BorrowedArray::describe(void* data, DLDataType dtype, int rank, const int64_t* extents,
                             const int64_t* byte_strides, const Subject& subject) {
  tensor_ = {.data = data, .device = {kDLCPU, 0}, .dtype = dtype};
  set_shape(rank, extents, subject);
  if (byte_strides == nullptr) return;
  tensor_.strides = strides_.data();
  const unsigned element_bytes = dtype.bits / 8;
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t bytes = byte_strides[axis];
    strides_[axis] = bytes >> std::countr_zero(element_bytes);
    if (strides_[axis] * element_bytes == bytes || extents[axis] == 1 ||
        std::count(extents, extents + rank, 0) > 0)
      continue;
    raise(
        PyExc_ValueError,
        "{} must have strides that are whole elements of {} bytes, but on axis {} it has {} bytes",
        subject.text(), element_bytes, axis, bytes);
  }
}

bool BorrowedArray::describe_buffer(nb::handle object, DLDataType dtype, const Subject& subject) {
  describe(buffer_.buf, dtype, buffer_.ndim, buffer_.shape, buffer_.strides, subject);
  known_dtypes.learn(object, dtype);
  return buffer_.readonly == 0;
}

// The capsule is left unconsumed, so it calls the exporter's deleter when it dies.
bool BorrowedArray::borrow_dlpack(nb::handle object, const Subject& subject, bool is_written) {
  owner_ = dlpack_capsule(object, subject, is_written);
  bool is_writable = false;
  if (PyCapsule_IsValid(owner_.ptr(), "dltensor_versioned") != 0) {
    const auto& managed =
        *static_cast<VersionedTensor*>(PyCapsule_GetPointer(owner_.ptr(), "dltensor_versioned"));
    if (managed.major_version != 1) {
      raise(PyExc_TypeError, "{} speaks DLPack {}, but only versions up to 1 are known",
            subject.text(), managed.major_version);
    }
    if ((managed.flags & VersionedTensor::copied) != 0)
      raise(PyExc_TypeError, "{} gives a copy in place of its own memory", subject.text());
    tensor_ = managed.tensor;
    is_writable = (managed.flags & VersionedTensor::read_only) == 0;
  } else if (PyCapsule_IsValid(owner_.ptr(), "dltensor") != 0) {
    tensor_ =
        static_cast<DLManagedTensor*>(PyCapsule_GetPointer(owner_.ptr(), "dltensor"))->dl_tensor;
    // This version has no flag for it. An immutable array, such as JAX's, has the buffer protocol.
    is_writable = PyObject_CheckBuffer(object.ptr()) == 0;
  } else {
    raise(PyExc_TypeError, "{} has a __dlpack__ that returns no DLPack capsule", subject.text());
  }
  check_is_on_host(tensor_.device, subject);
  set_shape(tensor_.ndim, tensor_.shape, subject);
  if (tensor_.strides != nullptr) {
    std::copy_n(tensor_.strides, tensor_.ndim, strides_.begin());
    tensor_.strides = strides_.data();
  }
  set_host_offset(0);
  return is_writable;
}

}  // namespace stridegen::python
