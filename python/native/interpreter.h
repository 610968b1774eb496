// What all of the extension module needs from the interpreter: exceptions and the GIL.
#pragma once

#include <fmt/format.h>
#include <nanobind/nanobind.h>
#include <stridegen/abi.h>
#include <unistd.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace stridegen::python {

namespace nb = nanobind;

// Becomes a Python exception of that type.
class Error : public std::runtime_error {
 public:
  Error(PyObject* python_type, const std::string& message)
      : std::runtime_error(message), type(python_type) {}

  PyObject* type;
};

template <class... Args>
[[noreturn]] void raise(PyObject* type, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(type, fmt::format(format, std::forward<Args>(args)...));
}

// The type of exception for a kernel's or the runtime's refusal.
PyObject* exception_for(sg_status status);
// Inside a handler: makes the C++ exception the pending Python one.
void set_python_error();
// "list", "float32"
std::string class_name_of(nb::handle object);

// Lets other Python threads run while it lives.
class WithoutGil {
 public:
  WithoutGil() = default;
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      // At exit, Python before 3.14 ends a daemon thread here by unwinding its stack, which would
      // release objects without the GIL. So the thread sleeps instead, as it does from 3.14 on.
      for (;;) pause();
    }
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

// Each adds its part to the module.
void bind_arrays(nb::module_& module);
void bind_compiler(nb::module_& module);
void bind_contexts(nb::module_& module);
void bind_kernels(nb::module_& module);

}  // namespace stridegen::python
