// Compiles and calls a kernel. With --verify, it compares the outputs with the reference evaluator.
#include "driver/cli/run.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <utility>

#include "driver/cli/files.h"
#include "driver/cli/npy.h"
#include "driver/cli/outputs.h"
#include "driver/failure.h"
#include "te/evaluate/evaluate.h"

namespace stridegen::driver::cli {
namespace {

bool is_written(const te::Operand& param) { return param.tensor && param.tensor->is_written(); }

size_t find_output(const te::Kernel& kernel, const std::string& name) {
  std::vector<std::string> names;
  for (size_t at = 0; at < kernel.params.size(); ++at) {
    if (!is_written(kernel.params[at])) continue;
    names.push_back(kernel.params[at].tensor->name());
    if (names.back() == name) return at;
  }
  wrong_usage("{} has no output {} (it has {}){}", kernel.name, name, fmt::join(names, ", "),
              suggest(name, names));
}

// An array may be saved over the file that it came from, and over no other input.
void check_files_to_save(const Invocation& invocation, const te::Kernel& kernel,
                         const Inputs& inputs) {
  std::vector<InputFile> files = input_files(invocation);
  for (size_t at = 0; at < kernel.params.size(); ++at) {
    const std::string& file = inputs.params[at].file;
    if (!file.empty()) files.push_back({file, kernel.params[at].tensor->name() + "'s input file"});
  }
  std::vector<Output> outputs;
  for (const auto& [name, path] : invocation.call.outputs) {
    outputs.push_back({path, FileKind::npy, inputs.params[find_output(kernel, name)].file});
  }
  check_outputs(outputs, files);
}

te::Evaluation evaluate(te::Kernel kernel, Inputs& inputs, tir::Device device) {
  std::deque<DLTensor> tensors;
  std::vector<te::Argument> arguments;
  for (Input& input : inputs.params) {
    if (auto* array = std::get_if<HostArray>(&input.value)) {
      arguments.emplace_back(&tensors.emplace_back(array->tensor()));
    } else if (const auto* real = std::get_if<double>(&input.value)) {
      arguments.emplace_back(*real);
    } else {
      arguments.emplace_back(std::get<int64_t>(input.value));
    }
  }
  // As scalars, since these arrays are dense and would bind a stride's symbol to another value.
  for (const tir::Var& symbol : std::exchange(kernel.symbols, {})) {
    kernel.params.push_back({.scalar = symbol});
    arguments.emplace_back(inputs.symbols.value_of(symbol).value());
  }
  return te::evaluate(kernel, arguments, device);
}

void verify(const te::Evaluation& expected, const LoadedCall& loaded, std::FILE* remarks) {
  if (expected.refusal) {
    if (expected.refusal->cause == te::Refusal::Cause::unsupported) {
      give_up("cannot verify: {}", expected.refusal->message);
    }
    throw InternalError("the kernel accepted a call that the reference evaluator refuses: " +
                        expected.refusal->message);
  }
  for (const te::Output& output : expected.outputs) {
    HostArray got = loaded.download(output.param);
    if (const std::optional<std::string> mismatch = te::compare(output, got.tensor())) {
      throw InternalError("the kernel differs from the reference evaluator: " + *mismatch);
    }
    const auto open = std::ranges::count(output.elements, false, &te::Estimate::is_known);
    fmt::print(remarks, "{} agrees with the reference evaluator{}\n", output.name,
               open == 0 ? ""
                         : fmt::format(", but rounding leaves {} of its {} elements free to differ",
                                       open, output.elements.size()));
  }
}

void save(const te::Kernel& kernel, const Assignments& outputs, const LoadedCall& loaded) {
  std::vector<File> files;
  for (const auto& [name, path] : outputs) {
    files.push_back({path, format_npy(loaded.download(find_output(kernel, name)))});
  }
  if (!files.empty()) write_files(".", files);
}

void print_unsaved(const te::Kernel& kernel, const Assignments& outputs, const LoadedCall& loaded) {
  for (size_t at = 0; at < kernel.params.size(); ++at) {
    if (!is_written(kernel.params[at])) continue;
    const std::string& name = kernel.params[at].tensor->name();
    if (std::ranges::count(outputs, name, &Assignments::value_type::first) > 0) continue;
    const HostArray array = loaded.download(at);
    fmt::print("{}: {} ={}{}\n", name, describe(array.type(), array.shape()),
               array.shape().size() > 1 ? '\n' : ' ', to_text(array));
  }
}

// Say which inputs are random, so that a forgotten file is noticed.
void say_what_is_random(const te::Kernel& kernel, const Inputs& inputs, std::FILE* remarks) {
  std::vector<std::string> names;
  for (size_t at = 0; at < kernel.params.size(); ++at) {
    const te::Tensor& param = kernel.params[at].tensor;
    if (param && param->role != te::Role::output && inputs.params[at].file.empty()) {
      names.push_back(param->name());
    }
  }
  if (!names.empty()) fmt::print(remarks, "random data for {}\n", fmt::join(names, ", "));
}

}  // namespace

void run(const Invocation& invocation, std::string_view source, const AfterFirstCall& then) {
  const CallOptions& options = invocation.call;
  const te::Module module = load_module(source, invocation.options);
  const te::Kernel& kernel = choose_kernel(module, options.kernel);
  // A wrong name is reported before any array is read.
  for (const auto& [name, path] : options.outputs) find_output(kernel, name);
  Inputs inputs = gather_inputs(kernel, options);
  check_files_to_save(invocation, kernel, inputs);

  // The other kernels need no code, unless the user's own files may call them.
  Invocation compiled = invocation;
  if (invocation.link_arguments.empty()) compiled.options.only_kernel = kernel.name;
  const LoadedCall loaded(compiled, source, kernel, inputs);
  loaded.call();
  loaded.context().sync();
  // What `tune` prints can be appended to the source.
  std::FILE* remarks = invocation.command == Command::tune ? stderr : stdout;
  say_what_is_random(kernel, inputs, remarks);
  if (options.verify) verify(evaluate(kernel, inputs, invocation.options.device), loaded, remarks);
  save(kernel, options.outputs, loaded);
  then(kernel, inputs, loaded);
}

void run(const Invocation& invocation, std::string_view source) {
  run(invocation, source, [&](const te::Kernel& kernel, const Inputs&, const LoadedCall& loaded) {
    print_unsaved(kernel, invocation.call.outputs, loaded);
  });
}

}  // namespace stridegen::driver::cli
