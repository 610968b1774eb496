// A kernel as a Python callable. A call converts its arguments, allocates the outputs that are left
// out, and runs the object's packed entry point, which checks them.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <memory>
#include <span>

#include "driver/library.h"
#include "python/native/arrays.h"
#include "python/native/contexts.h"
#include "python/native/shape_inference.h"

namespace stridegen::python {
namespace {

// One kernel of a library.
struct EntryPoint {
  driver::Library library;  // keeps the code loaded
  const sg_signature* signature;
};

class Kernel {
 public:
  // `array_class` is stridegen.Array, and `choose_allocator` is in python/stridegen/_outputs.py.
  Kernel(EntryPoint entry, nb::object array_class, nb::object choose_allocator)
      : entry_(std::move(entry)),
        array_class_(std::move(array_class)),
        choose_allocator_(std::move(choose_allocator)),
        allocators_(params().size()) {
    for (const sg_param& param : params()) {
      if (param.kind == SG_PARAM_OUT) outputs_.push_back(static_cast<int>(names_.size()));
      names_.push_back(python_name(param.name));
    }
  }

  nb::object call(PyObject* positional, PyObject* named) {
    Arguments arguments(signature());
    arguments.take(positional, named, names_);
    const sg::Context context = context_for(arguments);
    std::vector<NewOutput> made;
    if (arguments.lacks_outputs() || !arguments.keywords().empty())
      made = allocate_outputs(arguments, context);
    run(arguments, context);

    for (NewOutput& output : made) {
      if (output.adopt.is_valid()) output.array = output.adopt(output.array);
    }
    const auto result = [&](int position) {
      const auto own = std::ranges::find(made, position, &NewOutput::position);
      return own != made.end() ? own->array : nb::borrow(arguments.object(position));
    };
    if (outputs_.size() < 2) return outputs_.empty() ? nb::none() : result(outputs_[0]);
    nb::list results;
    for (const int position : outputs_) results.append(result(position));
    return nb::tuple(results);
  }

  [[nodiscard]] const sg_signature& signature() const { return *entry_.signature; }
  [[nodiscard]] std::string target() const {
    const int32_t type = signature().device_type;
    return type == kDLCPU ? "cpu" : type == kDLOpenCL ? "opencl" : "vulkan";
  }

  [[nodiscard]] nb::list parameters() const {
    constexpr std::array kinds = {"scalar", "in", "out", "inout"};
    nb::list all;
    for (const sg_param& param : params()) {
      all.append(nb::make_tuple(names_[all.size()], kinds.at(param.kind), type_name(param.dtype),
                                param.rank, param.declaration));
    }
    return all;
  }

  [[nodiscard]] sg::Array copy_for(size_t position, nb::handle source,
                                   const std::string& device) const {
    const sg_param& param = signature().params[position];
    return copy_to_device(source, {signature().name, names_.at(position).c_str()}, device,
                          sg::Form::for_use_as(param));
  }

  // Made when it is first needed, since a call that passes its outputs does without.
  ShapeInference& inference() {
    if (!inference_) {
      auto made = std::make_unique<ShapeInference>(signature());
      if (!inference_) inference_ = std::move(made);  // another thread may have run meanwhile
    }
    return *inference_;
  }

 private:
  // How to make one parameter's output, in calls whose first array is of the type `kind`.
  struct Allocator {
    nb::object kind;
    nb::object empty;  // (shape, dtype) -> array; None if such arrays cannot be written
    nb::object dtype;
    nb::object adopt;  // a finished stridegen.Array -> such an array, without a copy
  };
  struct NewOutput {
    int position;
    nb::object array;
    nb::object adopt;  // invalid if `array` is already the result
  };

  [[nodiscard]] std::span<const sg_param> params() const {
    return {signature().params, static_cast<size_t>(signature().param_count)};
  }

  [[nodiscard]] sg::Context context_for(const Arguments& arguments) const {
    if (signature().device_type == kDLCPU) return thread_pool();
    return arguments.device() != nullptr ? *arguments.device() : context_named(target());
  }

  Allocator allocator_for(int position, nb::handle example) {
    if (!allocators_[position].kind.is(example.type())) {
      const sg_param& param = params()[position];
      const nb::object chosen = choose_allocator_(example, type_name(param.dtype),
                                                  Subject{signature().name, param.name}.text());
      Allocator allocator = {nb::borrow(example.type()), chosen.attr("empty"), chosen.attr("dtype"),
                             chosen.attr("adopt")};
      std::swap(allocators_[position], allocator);
    }
    return allocators_[position];
  }

  NewOutput allocate(const OutputShape& shape, nb::handle example, const sg::Context& context) {
    nb::object adopt;
    if (context.is_cpu() && shape.form.scope != SG_SCOPE_PAGED) {
      const Allocator allocator = allocator_for(shape.position, example);
      if (shape.is_plain && !allocator.empty.is_none())
        return {shape.position, allocator.empty(shape.tuple, allocator.dtype)};
      adopt = allocator.adopt;
    }
    // An array keeps its context alive, so it must not hold on to a pool of threads.
    const sg::Array array(context.is_cpu() ? context_named("cpu") : context, shape.extents,
                          shape.form.dtype, sg::Form::for_use_as(shape.form));
    const nb::object own = array_class_(array);
    // A library may refuse the array, and must do so before the kernel writes. The result is not
    // kept, since an immutable array may be a copy.
    if (adopt.is_valid()) adopt(own);
    return {shape.position, own, adopt};
  }

  std::vector<NewOutput> allocate_outputs(Arguments& arguments, const sg::Context& context) {
    const nb::handle example =
        arguments.first_array().is_valid() ? arguments.first_array() : nb::handle(Py_None);
    const std::shared_ptr<const OutputShapes> shapes = inference().for_call(arguments);
    std::vector<NewOutput> made;
    for (const OutputShape& shape : *shapes) {
      const Subject subject = {signature().name, shape.form.name};
      try {
        made.push_back(allocate(shape, example, context));
      } catch (const sg::Error& error) {
        raise(error.status() == SG_ERR_LIMIT ? PyExc_MemoryError : exception_for(error.status()),
              "{} cannot be allocated: {}", subject.text(), error.what());
      } catch (const nb::python_error& error) {
        // PyTorch reports a lack of memory as a RuntimeError.
        if (!error.matches(PyExc_MemoryError) && !error.matches(PyExc_RuntimeError)) throw;
        raise(PyExc_MemoryError, "{} cannot be allocated: {}", subject.text(),
              nb::str(error.value()).c_str());
      }
      arguments.set(shape.position, made.back().array);
    }
    return made;
  }

  // Every call releases the GIL, since data may decide how long even a small one takes.
  void run(const Arguments& arguments, const sg::Context& context) const {
    sg_status status = SG_OK;
    {
      const WithoutGil unlocked;
      status = signature().packed(context, arguments.values(), signature().param_count);
    }
    if (status != SG_OK)
      raise(exception_for(status), "{}{}", sg_context_error(context), advice_for(status));
  }

  [[nodiscard]] std::string advice_for(sg_status status) const {
    if (status == SG_ERR_STRIDE) return "; a parameter that is declared `strided` takes any view";
    if (status != SG_ERR_DEVICE && status != SG_ERR_ALIGN) return "";
    return fmt::format("; {}.asarray(name, x) copies an array to memory that suits a parameter",
                       signature().name);
  }

  EntryPoint entry_;
  nb::object array_class_;
  nb::object choose_allocator_;
  std::vector<Allocator> allocators_;  // for each parameter, the last one used
  std::vector<std::string> names_;
  std::vector<int> outputs_;
  std::unique_ptr<ShapeInference> inference_;
};

// A type's slot, since a method that nanobind dispatches would make a short call much slower.
PyObject* call_slot(PyObject* self, PyObject* positional, PyObject* named) {
  try {
    if (!nb::inst_ready(self)) raise(PyExc_TypeError, "the kernel is not initialised");
    return nb::inst_ptr<Kernel>(self)->call(positional, named).release().ptr();
  } catch (const std::exception&) {
    set_python_error();
    return nullptr;
  }
}

std::vector<EntryPoint> entry_points(const driver::Library& library) {
  std::vector<EntryPoint> all;
  for (const sg_signature* signature : library.kernels()) {
    if (signature->version > SG_ABI_VERSION) {
      raise(PyExc_ValueError, "the library has version {} of the ABI, and needs a newer stridegen",
            signature->version);
    }
    all.push_back({library, signature});
  }
  return all;
}

template <class Load>
std::vector<EntryPoint> load_kernels(const Load& load) try {
  return entry_points(load());
} catch (const driver::MissingExtern& error) {
  raise(PyExc_ValueError,
        "{}; first load the library that defines this extern, with "
        "ctypes.CDLL(path, ctypes.RTLD_GLOBAL)",
        error.what());
}

}  // namespace

void bind_kernels(nb::module_& module) {
  const nb::class_<EntryPoint> opaque(module, "EntryPoint");
  module.def("load_object", [](const nb::bytes& object) {
    return load_kernels(
        [&] { return driver::Library::from_object({object.c_str(), object.size()}); });
  });
  module.def("load_shared", [](const nb::bytes& path) {
    return load_kernels([&] { return driver::Library::from_shared(path.c_str()); });
  });

  static const std::array<PyType_Slot, 2> slots = {
      {{Py_tp_call, reinterpret_cast<void*>(call_slot)}, {0, nullptr}}};
  nb::class_<Kernel>(module, "Kernel", nb::type_slots(slots.data()))
      .def(nb::init<EntryPoint, nb::object, nb::object>())
      .def("_name", [](const Kernel& kernel) { return kernel.signature().name; })
      .def("_target", &Kernel::target)
      .def("_parameters", &Kernel::parameters)
      .def("_copy_for", &Kernel::copy_for, nb::arg(), nb::arg().none(), nb::arg())
      .def("_formulas", [](Kernel& kernel) { return kernel.inference().formulas(); })
      .def("_draw",
           [](Kernel& kernel, const nb::dict& sizes) { return kernel.inference().draw(sizes); });
}

}  // namespace stridegen::python
