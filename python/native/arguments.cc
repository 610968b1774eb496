// Matches arguments to parameters as Python does, and converts scalars.
#include "python/native/arguments.h"

#include <nanobind/stl/string.h>

#include <algorithm>
#include <cmath>
#include <memory>

namespace stridegen::python {
namespace {

// Python's own value for a NumPy scalar or an array of rank 0; anything else as it is.
nb::object as_builtin(nb::handle object) {
  PyObject* raw = object.ptr();
  const bool is_builtin = PyFloat_CheckExact(raw) || PyLong_CheckExact(raw) || PyBool_Check(raw);
  if (is_builtin || !nb::getattr(object, "ndim", nb::none()).equal(nb::int_(0)) ||
      !nb::hasattr(object, "item"))
    return nb::borrow(object);
  // A date's or a duration's item is an integer in some unit.
  const nb::object kind = nb::getattr(nb::getattr(object, "dtype", nb::none()), "kind", nb::none());
  const bool is_time = kind.equal(nb::str("M")) || kind.equal(nb::str("m"));
  return is_time ? nb::borrow(object) : object.attr("item")();
}

bool is_integer(nb::handle value) {
  return PyLong_Check(value.ptr()) && !PyBool_Check(value.ptr());
}

[[noreturn]] void wrong_kind(const Subject& subject, const char* wanted, nb::handle object) {
  raise(PyExc_TypeError, "{} must be {}, but it is of type {}", subject.text(), wanted,
        class_name_of(object));
}

[[noreturn]] void out_of_range(const Subject& subject, nb::handle value) {
  PyErr_Clear();
  const auto bits = is_integer(value) ? nb::cast<int64_t>(value.attr("bit_length")()) : 0;
  raise(PyExc_ValueError, "{} must fit in its type, but it is {}", subject.text(),
        bits <= 128 ? nb::str(value).c_str() : fmt::format("an integer of {} bits", bits));
}

sg_value to_real(nb::handle object, int bits, const Subject& subject) {
  const nb::object value = as_builtin(object);
  if (is_integer(value)) {
    // The kernel converts it, which rounds only once.
    int overflow = 0;
    const int64_t integer = PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
    if (overflow == 0) return {SG_VALUE_INT, 0, {.integer = integer}};
  } else if (!PyFloat_Check(value.ptr())) {
    wrong_kind(subject, "a float or an integer", object);
  }
  const double real = PyFloat_AsDouble(value.ptr());
  const bool overflows = bits == 32 && std::isinf(static_cast<float>(real)) && !std::isinf(real);
  if (overflows || (real == -1 && PyErr_Occurred() != nullptr)) out_of_range(subject, value);
  return {SG_VALUE_FLOAT, 0, {.real = real}};
}

sg_value to_scalar(nb::handle object, DLDataType dtype, const Subject& subject) {
  if (dtype.code == kDLFloat) return to_real(object, dtype.bits, subject);
  if (dtype.code != SG_DL_BOOL) {
    const bool is_u64 = dtype.code == kDLUInt && dtype.bits == 64;
    return {SG_VALUE_INT, 0, {.integer = to_integer(object, subject, is_u64)}};
  }
  const nb::object value = as_builtin(object);
  if (!PyBool_Check(value.ptr())) wrong_kind(subject, "a bool", object);
  return {SG_VALUE_BOOL, 0, {.integer = value.is(Py_True) ? 1 : 0}};
}

}  // namespace

int64_t to_integer(nb::handle object, const Subject& subject, bool is_u64) {
  const nb::object value = as_builtin(object);
  if (!is_integer(value)) wrong_kind(subject, "an integer", object);
  const int64_t bits = is_u64 ? static_cast<int64_t>(PyLong_AsUnsignedLongLong(value.ptr()))
                              : PyLong_AsLongLong(value.ptr());
  if (bits == -1 && PyErr_Occurred() != nullptr) out_of_range(subject, value);
  return bits;
}

std::string python_name(const std::string& name) {
  const bool is_keyword = nb::module_::import_("keyword").attr("iskeyword")(name).is(Py_True);
  return is_keyword ? name + "_" : name;
}

Arguments::Arguments(const sg_signature& signature) : signature_(signature) {}

Arguments::~Arguments() {
  while (slots_used_ > 0) std::destroy_at(&slots_[--slots_used_].array);
}

void Arguments::take(PyObject* positional, PyObject* named, const std::vector<std::string>& names) {
  const int count = signature_.param_count;
  const Py_ssize_t given = PyTuple_Size(positional);
  if (given > count) {
    raise(PyExc_TypeError, "{} takes at most {} arguments by position ({}), but got {}",
          signature_.name, count, fmt::join(names, ", "), given);
  }
  for (int at = 0; at < count; ++at)
    objects_[at] = at < given ? PyTuple_GetItem(positional, at) : nullptr;
  if (named != nullptr) match_names(named, names);

  for (int at = 0; at < count; ++at) {
    if (objects_[at] == nullptr && signature_.params[at].kind != SG_PARAM_OUT) {
      raise(PyExc_TypeError, "{} needs an argument for `{}`", signature_.name,
            signature_.params[at].declaration);
    }
  }
  for (int at = 0; at < count; ++at) {
    if (objects_[at] == Py_None && signature_.params[at].kind == SG_PARAM_OUT)
      objects_[at] = nullptr;
    if (objects_[at] != nullptr) {
      set(at, objects_[at]);
    } else {
      lacks_outputs_ = true;
    }
  }
}

void Arguments::match_names(PyObject* named, const std::vector<std::string>& names) {
  for (const auto [key, value] : nb::borrow<nb::dict>(named)) {
    Py_ssize_t size = 0;
    const char* text = PyUnicode_AsUTF8AndSize(key.ptr(), &size);
    if (text == nullptr) throw nb::python_error();
    const std::string_view name(text, size);
    const auto found = std::ranges::find(names, name);
    if (found == names.end()) {
      keywords_.emplace_back(name, value);
    } else if (std::exchange(objects_[found - names.begin()], value.ptr()) != nullptr) {
      raise(PyExc_TypeError, "{} got {} both by position and by name", signature_.name, name);
    }
  }
}

void Arguments::set(int position, nb::handle object) {
  const sg_param& param = signature_.params[position];
  objects_[position] = object.ptr();
  values_[position] = param.kind == SG_PARAM_SCALAR
                          ? to_scalar(object, param.dtype, {signature_.name, param.name})
                          : sg_value{SG_VALUE_TENSOR, 0, {.tensor = borrow(param, object)}};
}

const DLTensor* Arguments::borrow(const sg_param& param, nb::handle object) {
  const Subject subject = {signature_.name, param.name};
  BorrowedArray& array =
      *std::construct_at(&slots_[slots_used_].array, object, subject, param.kind != SG_PARAM_IN);
  ++slots_used_;
  if (!first_array_.is_valid()) first_array_ = object;
  if (param.elem_offset != SG_NOT_CONSTANT) array.set_host_offset(param.elem_offset);
  const sg::Array* own = array.own_array();
  if (own == nullptr) return &array.tensor();

  const int32_t device_type = array.tensor().device.device_type;
  if (device_ == nullptr && device_type == signature_.device_type) device_ = &own->context();
  // A kernel cannot tell how long a page table is, so it trusts that there is a row for each index.
  if (device_type == kDLExtDev && param.scope == SG_SCOPE_PAGED &&
      sg_tensor_suits(own->context(), &array.tensor(), &param) == 0) {
    raise(PyExc_ValueError, "{} is paged, but not as `{}`; make it with {}.asarray", subject.text(),
          param.declaration, signature_.name);
  }
  return &array.tensor();
}

}  // namespace stridegen::python
