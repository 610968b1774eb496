#include "driver/compile.h"

#include <fmt/format.h>
#include <pthread.h>

#include <algorithm>
#include <exception>
#include <functional>
#include <map>

#include "lower/pipeline.h"
#include "lower/relax_offsets.h"
#include "targets/c_names.h"
#include "targets/header.h"
#include "targets/json.h"
#include "targets/llvm/emit.h"
#include "targets/opencl/opencl.h"
#include "targets/vulkan/vulkan.h"
#include "te/check/check.h"
#include "te/parse/parser.h"
#include "tir/print.h"

namespace stridegen::driver {
namespace {

// Passes recurse as deep as expressions nest, which is more than a default stack holds.
void on_deep_stack(const std::function<void()>& work) {
  constexpr size_t stack_bytes = size_t{256} << 20;
  struct Job {
    const std::function<void()>& work;
    std::exception_ptr failure;
  } job = {work, nullptr};
  const auto run = [](void* given) -> void* {
    try {
      static_cast<Job*>(given)->work();
    } catch (...) {
      static_cast<Job*>(given)->failure = std::current_exception();
    }
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack_bytes);
  pthread_t thread = {};
  if (pthread_create(&thread, &attributes, run, &job) == 0) {
    pthread_join(thread, nullptr);
  } else {
    run(&job);
  }
  pthread_attr_destroy(&attributes);
  if (job.failure) std::rethrow_exception(job.failure);
}

void check_options(const Options& options) {
  const auto needs = [&](Emit kind, const char* name, tir::Device device) {
    if (!options.emit.contains(kind) || options.device == device) return;
    throw UsageError(fmt::format("--emit {} needs --target {}", name, to_string(device)));
  };
  needs(Emit::opencl, "opencl", tir::Device::opencl);
  needs(Emit::glsl, "glsl", tir::Device::vulkan);
  needs(Emit::spirv, "spirv", tir::Device::vulkan);
  needs(Emit::spvasm, "spvasm", tir::Device::vulkan);
  if (options.tvm_ffi && options.device != tir::Device::cpu) {
    throw UsageError("--tvm-ffi needs --target cpu");
  }
  if (!targets::is_identifier(options.prefix + "a")) {
    throw UsageError(fmt::format("the prefix {} cannot start a C name", options.prefix));
  }
  if (options.tir_after.empty()) return;
  const std::vector<std::string> passes = lower::pass_names(options.device);
  if (std::ranges::count(passes, options.tir_after) == 0) {
    throw UsageError(fmt::format("{} is not a pass for {}; they are {}", options.tir_after,
                                 to_string(options.device), fmt::join(passes, ", ")));
  }
}

targets::Machine machine_for(const Options& options) try {
  return targets::find_machine(options.device, options.triple, options.cpus);
} catch (const std::invalid_argument& error) {
  throw UsageError(error.what());
}

te::Module checked_module(std::string_view source, const Options& options) {
  te::syntax::File file = te::parse_file(source);
  for (const auto& [name, value] : options.defines) {
    if (te::override_definition(file, name, value)) continue;
    throw UsageError(fmt::format("-D {0}: the file has no const or type named {0}{1}", name,
                                 suggest(name, te::overridable_names(file))));
  }
  const te::Module module = te::check(file);
  return options.relax_offsets ? lower::relax_offsets(module) : module;
}

void check_c_names(const te::Module& module, const std::string& prefix) {
  ErrorList errors;
  std::map<std::string, std::string> owners;
  for (const auto& kernel : module.kernels) {
    errors.attempt([&] {
      const bool is_defined = kernel->linkage == te::Linkage::defined;
      const std::string name = is_defined ? prefix + kernel->name : kernel->name;
      const char* owner = targets::owner_of_c_name(name);
      if (owner == nullptr && is_defined && targets::is_in_c_library(name)) owner = "the C library";
      if (owner != nullptr) {
        fail(kernel->span, "the C name {} belongs to {}{}", name, owner,
             is_defined ? "; rename the kernel, or pass --prefix" : "");
      }
      for (const std::string& symbol : {name, name + "_signature"}) {
        const auto [first, is_new] = owners.emplace(symbol, kernel->name);
        if (!is_new) fail(kernel->span, "the C name {} is taken by {}", symbol, first->second);
        if (!is_defined) break;
      }
    });
  }
  errors.throw_if_any();
}

std::vector<targets::Shaders> build_shaders(const tir::Program& program,
                                            const std::string& prefix) {
  std::vector<targets::Shaders> all;
  tir::Names names;
  for (const tir::Kernel& kernel : program.kernels) {
    targets::Shaders& shaders = all.emplace_back();
    for (size_t i = 0; program.target.is_gpu() && i < kernel.functions.size(); ++i) {
      const tir::Function& function = kernel.functions[i];
      const std::string name = names.fresh(targets::shader_identifier(prefix + function.name));
      shaders.push_back(program.target.device == tir::Device::opencl
                            ? targets::opencl_shader(function, name)
                            : targets::vulkan_shader(function, name));
    }
  }
  return all;
}

void add_shader_files(const std::vector<targets::Shaders>& all, const Options& options,
                      std::vector<File>& files) {
  std::string opencl;
  for (const targets::Shaders& shaders : all) {
    for (const targets::Shader& shader : shaders) {
      const std::string stem = options.stem + "." + shader.name;
      opencl += (opencl.empty() ? "" : "\n") + shader.source;
      if (options.emit.contains(Emit::glsl)) files.push_back({stem + ".comp", shader.source});
      if (options.emit.contains(Emit::spirv)) files.push_back({stem + ".spv", shader.code});
      if (options.emit.contains(Emit::spvasm))
        files.push_back({stem + ".spvasm", targets::disassemble(shader)});
    }
  }
  if (options.emit.contains(Emit::opencl)) files.push_back({options.stem + ".cl", opencl});
}

std::vector<File> compile_here(std::string_view source, const Options& options) {
  check_options(options);
  const targets::Machine machine = machine_for(options);
  const te::Module module = checked_module(source, options);
  check_c_names(module, options.prefix);
  const lower::Result lowered =
      lower::lower(module, machine.target, {options.verify_each_pass, options.tir_after});
  const tir::Program& program = lowered.program;
  const auto wants = [&](Emit kind) { return options.emit.contains(kind); };

  std::vector<File> files;
  if (wants(Emit::tir)) {
    std::string text = lowered.shown;
    for (size_t i = 0; options.tir_after.empty() && i < program.kernels.size(); ++i) {
      text += (i == 0 ? "" : "\n") + to_string(program.kernels[i]);
    }
    files.push_back({options.stem + ".tir", text});
  }
  if (wants(Emit::header)) {
    files.push_back({options.stem + ".h", targets::c_header(program, options.prefix)});
    for (const auto& [path, text] : targets::included_headers()) files.push_back({path, text});
  }
  const auto shaders = build_shaders(program, options.prefix);
  add_shader_files(shaders, options, files);
  if (wants(Emit::json))
    files.push_back({options.stem + ".json", targets::json(program, shaders, options.prefix)});
  if (wants(Emit::obj) || wants(Emit::llvm) || wants(Emit::assembly)) {
    targets::HostCode code =
        targets::emit_host_code(program, shaders, machine,
                                {options.prefix, wants(Emit::obj), wants(Emit::llvm),
                                 wants(Emit::assembly), options.tvm_ffi});
    if (wants(Emit::obj)) files.push_back({options.stem + ".o", std::move(code.object)});
    if (wants(Emit::llvm)) files.push_back({options.stem + ".ll", std::move(code.llvm)});
    if (wants(Emit::assembly)) files.push_back({options.stem + ".s", std::move(code.assembly)});
  }
  return files;
}

}  // namespace

te::Module load_module(std::string_view source, const Options& options) {
  te::Module module;
  on_deep_stack([&] { module = checked_module(source, options); });
  return module;
}

std::vector<File> compile(std::string_view source, const Options& options) {
  std::vector<File> files;
  on_deep_stack([&] { files = compile_here(source, options); });
  return files;
}

std::string explain(std::string_view source, const Options& options) {
  std::string text;
  on_deep_stack([&] {
    const targets::Machine machine = machine_for(options);
    text = lower::lower(checked_module(source, options), machine.target,
                        {.verify_each_pass = options.verify_each_pass, .explain = true})
               .explanation;
  });
  return text;
}

}  // namespace stridegen::driver
