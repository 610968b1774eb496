// The module stridegen._core, and the translation of C++ exceptions. python/stridegen/_core.pyi
// lists what it defines.
#include <stridegen/runtime.h>

#include <new>
#include <string>

#include "driver/failure.h"
#include "python/native/interpreter.h"

namespace stridegen::python {
namespace {

void set_error(PyObject* type, const std::string& message) {
  // A path need not be UTF-8, and a long message may have been cut inside a character.
  const auto text = nb::steal(PyUnicode_DecodeUTF8(message.data(), std::ssize(message), "replace"));
  if (text.is_valid()) PyErr_SetObject(type, text.ptr());
}

}  // namespace

PyObject* exception_for(sg_status status) {
  if (status == SG_ERR_DTYPE) return PyExc_TypeError;
  return status == SG_ERR_MEMORY ? PyExc_MemoryError : PyExc_ValueError;
}

void set_python_error() {
  try {
    throw;
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const Error& error) {
    set_error(error.type, error.what());
  } catch (const sg::Error& error) {
    set_error(exception_for(error.status()), error.what());
  } catch (const driver::UsageError& error) {
    set_error(PyExc_ValueError, error.what());
  } catch (const driver::Failure& error) {
    set_error(PyExc_ValueError, error.what());
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const InternalError& error) {
    set_error(PyExc_RuntimeError,
              fmt::format("internal error: {}\nThis is a bug in stridegen, not in your input. "
                          "Please report it, with the source.",
                          error.what()));
  } catch (const std::exception& error) {
    set_error(PyExc_RuntimeError, error.what());
  }
}

std::string class_name_of(nb::handle object) {
  return nb::str(object.type().attr("__name__")).c_str();
}

}  // namespace stridegen::python

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param): nanobind's signature
  using namespace stridegen::python;
  // A daemon thread, or a library that keeps a kernel until exit, is no leak.
  nb::set_leak_warnings(false);
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const std::exception&) {
      set_python_error();
    }
  });
  module.attr("VERSION") = STRIDEGEN_VERSION;
  bind_contexts(module);
  bind_arrays(module);
  bind_kernels(module);
  bind_compiler(module);
}
