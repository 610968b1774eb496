// Runs the compiler's driver without the GIL, and reports what each run has read, from which
// python/stridegen/_source.py makes the key of the disk cache.
#include <dlfcn.h>
#include <link.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <pthread.h>

#include <map>
#include <memory>
#include <shared_mutex>
#include <span>

#include "driver/compile.h"
#include "driver/report.h"
#include "python/native/interpreter.h"
#include "tir/limits.h"
#include "tir/print.h"

namespace stridegen::python {
namespace {

PyObject* compile_error = nullptr;

// Each run of the compiler holds this shared. A fork and the interpreter's exit wait for those
// runs: a child would inherit LLVM's locks held, and exit would destroy LLVM's globals under them.
std::shared_mutex compiler_runs;

void wait_for_compiler() { compiler_runs.lock(); }

nb::bytes to_bytes(std::string_view text) { return nb::bytes(text.data(), text.size()); }
std::string to_string(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

// The notes of the compiler's shared library. Among them is the build ID, the linker's hash of all
// its code. They are read from memory, since an upgrade may have replaced the file.
std::string compiler_notes() {
  struct Search {
    Dl_info library;
    std::string notes;
  } search = {};
  dladdr(reinterpret_cast<void*>(&driver::compile), &search.library);
  const auto visit = [](dl_phdr_info* loaded, size_t, void* data) {
    auto& [library, notes] = *static_cast<Search*>(data);
    if (reinterpret_cast<void*>(loaded->dlpi_addr) != library.dli_fbase) return 0;
    for (const ElfW(Phdr) & segment : std::span(loaded->dlpi_phdr, loaded->dlpi_phnum)) {
      const auto* start = reinterpret_cast<const char*>(loaded->dlpi_addr + segment.p_vaddr);
      if (segment.p_type == PT_NOTE) notes.append(start, segment.p_memsz);
    }
    return 1;
  };
  dl_iterate_phdr(visit, &search);
  expect(!search.notes.empty(), "the compiler's library has no build ID");
  return search.notes;
}

tir::Device device_named(const std::string& target) {
  for (const tir::Device device : {tir::Device::cpu, tir::Device::opencl, tir::Device::vulkan}) {
    if (tir::to_string(device) == target) return device;
  }
  raise(PyExc_ValueError, "target must be 'cpu', 'opencl' or 'vulkan', but it is '{}'", target);
}

// A source with its options. Each method returns the texts of the imports, and then its result.
class Compiler {
 public:
  Compiler(const nb::bytes& text, const nb::bytes& path, const std::vector<nb::bytes>& import_dirs,
           std::vector<std::pair<std::string, std::string>> defines, const std::string& target,
           std::vector<std::string> cpus, bool relaxed_floats)
      : source_{to_string(path), to_string(text)} {
    options_.device = device_named(target);
    options_.emit = {driver::Emit::obj};
    options_.defines = std::move(defines);
    options_.imports.source_path = source_.path;
    for (const nb::bytes& folder : import_dirs)
      options_.imports.folders.push_back(to_string(folder));
    // Python sees no C names, so a kernel may share one with the C library: `gamma`, `remove`.
    options_.prefix = "py_";
    options_.cpus = std::move(cpus);
    options_.relaxed_floats = relaxed_floats;
  }

  // What decides an object's bytes, besides the constructor's arguments and the imports.
  [[nodiscard]] nb::bytes identity() const {
    return to_bytes(compiler_notes() + driver::describe_machine(options_));
  }

  // The result is the warnings, and each kernel's `require`s.
  [[nodiscard]] nb::tuple check() const {
    std::vector<std::string> warnings;
    std::map<std::string, std::vector<std::string>> requirements;
    const nb::list imports = run([&](const driver::Options& options, const driver::Sources& read) {
      const te::Module module = driver::load_module(source_.text, options);
      for (const Diagnostic& warning : module.warnings) {
        if (warnings.size() < limits::errors)
          warnings.push_back(driver::render(warning, driver::Severity::warning, read, false));
      }
      for (const auto& kernel : module.kernels) {
        for (const te::Statement& statement : kernel->body) {
          if (const auto* require = std::get_if<te::Require>(&statement))
            requirements[kernel->name].push_back(tir::to_string(require->condition));
        }
      }
    });
    return nb::make_tuple(imports, warnings, requirements);
  }

  [[nodiscard]] nb::tuple compile() const {
    std::string object;
    const nb::list imports = run([&](const driver::Options& options, const driver::Sources&) {
      object = driver::compile(source_.text, options).at(0).bytes;
    });
    return nb::make_tuple(imports, to_bytes(object));
  }

  [[nodiscard]] nb::tuple explain(const std::string& kernel) const {
    std::string text;
    const nb::list imports = run([&](driver::Options options, const driver::Sources&) {
      options.only_kernel = kernel;
      text = driver::explain(source_.text, options);
    });
    return nb::make_tuple(imports, text);
  }

 private:
  template <class Work>
  nb::list run(const Work& work) const {
    driver::Sources sources = {source_};
    driver::Options options = options_;
    options.imports.on_import = [&](size_t, const te::SourceFile& file) {
      sources.push_back(file);
    };
    try {
      const WithoutGil unlocked;
      const std::shared_lock running(compiler_runs);
      work(options, sources);
    } catch (const CompileError& error) {
      std::string text = driver::render(error, sources, false);
      text.pop_back();  // the end of the last line
      throw Error(compile_error, text);
    }
    nb::list imports;
    for (const te::SourceFile& file : std::span(sources).subspan(1))
      imports.append(to_bytes(file.text));
    return imports;
  }

  te::SourceFile source_;
  driver::Options options_;
};

}  // namespace

void bind_compiler(nb::module_& module) {
  compile_error = PyErr_NewExceptionWithDoc(
      "stridegen.CompileError",
      "An error in a kernel's source. Its text has the place, the line and a caret.", nullptr,
      nullptr);
  module.attr("CompileError") = nb::handle(compile_error);
  module.attr("MAX_SOURCE_BYTES") = limits::file_bytes;
  nb::class_<Compiler>(module, "Compiler")
      .def(nb::init<nb::bytes, nb::bytes, std::vector<nb::bytes>,
                    std::vector<std::pair<std::string, std::string>>, std::string,
                    std::vector<std::string>, bool>())
      .def("identity", &Compiler::identity)
      .def("check", &Compiler::check)
      .def("compile", &Compiler::compile)
      .def("explain", &Compiler::explain);
  pthread_atfork(
      wait_for_compiler, [] { compiler_runs.unlock(); }, [] { std::construct_at(&compiler_runs); });
  Py_AtExit(wait_for_compiler);
}

}  // namespace stridegen::python
