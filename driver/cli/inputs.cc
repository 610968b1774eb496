// Makes the arguments of a call: parses scalars, reads .npy files, infers symbols from their
// shapes, and fills the remaining buffers with random data.
#include "driver/cli/inputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <map>
#include <optional>
#include <random>
#include <string_view>

#include "driver/cli/files.h"
#include "driver/cli/npy.h"
#include "driver/failure.h"
#include "tir/print.h"

namespace stridegen::driver::cli {
namespace {

using tir::Scalar;
using Words = std::map<std::string, std::string>;

std::string name_of(const te::Operand& param) {
  return param.tensor ? param.tensor->name() : param.scalar->name;
}

int64_t parse_integer(const tir::Var& var, const std::string& word) {
  const Scalar type = var.scalar();
  if (type == Scalar::boolean) {
    if (word == "true" || word == "1") return 1;
    if (word == "false" || word == "0") return 0;
    wrong_usage("{} is true or false, but '{}' came", var->name, word);
  }
  std::string_view digits = word;
  const bool negative = digits.starts_with('-');
  if (negative) digits.remove_prefix(1);
  const bool hexadecimal = digits.starts_with("0x");
  if (hexadecimal) digits.remove_prefix(2);
  uint64_t magnitude = 0;
  const auto [end, error] =
      std::from_chars(digits.begin(), digits.end(), magnitude, hexadecimal ? 16 : 10);
  const tir::Wide value = negative ? -tir::Wide{magnitude} : tir::Wide{magnitude};
  if (error != std::errc() || end != digits.end() || value < lowest(type) ||
      value > highest(type)) {
    wrong_usage("{} is an integer that fits {}, but '{}' came", var->name, to_string(type), word);
  }
  return static_cast<int64_t>(value);
}

double parse_real(const tir::Var& var, const std::string& word) {
  char* end = nullptr;
  const double value = std::strtod(word.c_str(), &end);
  if (*end != '\0') wrong_usage("{} is a number such as 0.5, but '{}' came", var->name, word);
  return value;
}

Words words_by_name(const te::Kernel& kernel, const Assignments& assignments) {
  std::vector<std::string> names;
  for (const te::Operand& param : kernel.params) names.push_back(name_of(param));
  for (const tir::Var& symbol : kernel.symbols) names.push_back(symbol->name);
  Words words;
  for (const auto& [name, word] : assignments) {
    if (std::ranges::count(names, name) == 0) {
      wrong_usage("{} has no parameter or symbol {} (it has {}){}", kernel.name, name,
                  fmt::join(names, ", "), suggest(name, names));
    }
    if (!words.emplace(name, word).second) wrong_usage("{} is given twice", name);
  }
  return words;
}

HostArray parse_file(const std::string& path) {
  const std::string bytes = read_file(path);
  try {
    return parse_npy(bytes);
  } catch (const Failure& failure) {
    give_up("cannot read {}: {}", path, failure.what());
  }
}

HostArray load_array(const te::TensorInfo& param, const std::string& path) {
  if (param.role == te::Role::output) {
    wrong_usage("{0} is an output; to save it, write -o {0}={1}", param.name(), path);
  }
  HostArray array = parse_file(path);
  const std::string found = describe(array.type(), array.shape());
  if (array.type() != param.buffer->element) {
    give_up("{} must have the type {}, but {} holds {}; convert it with NumPy's astype",
            param.name(), to_string(param.buffer->element), path, found);
  }
  if (array.shape().size() != param.stored_rank()) {
    give_up("{} must have {}rank {}, but {} holds {}", param.name(),
            param.layout ? "the stored " : "", param.stored_rank(), path, found);
  }
  return array;
}

// The parameters that the user names.
std::vector<std::optional<Input>> read_given(const te::Kernel& kernel, const Words& words,
                                             Symbols& symbols) {
  const std::string source = "the command line";
  for (const tir::Var& symbol : kernel.symbols) {
    const auto word = words.find(symbol->name);
    if (word != words.end()) symbols.set(symbol, parse_integer(symbol, word->second), source);
  }
  std::vector<std::optional<Input>> given;
  for (const te::Operand& param : kernel.params) {
    const auto word = words.find(name_of(param));
    if (word == words.end()) {
      given.emplace_back();
    } else if (param.tensor) {
      given.emplace_back(Input{load_array(*param.tensor, word->second), word->second});
    } else if (is_float(param.scalar.scalar())) {
      const double value = parse_real(param.scalar, word->second);
      symbols.set(param.scalar, tir::make_float(value, tir::Scalar::f64), source);
      given.emplace_back(Input{value});
    } else {
      const int64_t value = parse_integer(param.scalar, word->second);
      symbols.set(param.scalar, value, source);
      given.emplace_back(Input{value});
    }
  }
  return given;
}

void bind_from_files(const te::Kernel& kernel, const std::vector<std::optional<Input>>& given,
                     Symbols& symbols) {
  std::vector<GivenShape> shapes;
  for (size_t at = 0; at < given.size(); ++at) {
    if (!kernel.params[at].tensor || !given[at]) continue;
    const Shape& shape = std::get<HostArray>(given[at]->value).shape();
    shapes.push_back({kernel.params[at].tensor, {shape.begin(), shape.end()}, given[at]->file});
  }
  symbols.bind_from_shapes(shapes);
}

void check_shape(const te::Tensor& param, const Shape& wanted, const Input& given,
                 const Symbols& symbols) {
  const auto& array = std::get<HostArray>(given.value);
  if (array.shape() == wanted) return;
  give_up("{} is declared [{}], so it must be {}{}{}, but {} holds {}", param->name(),
          tir::to_string(param->buffer->shape), param->layout ? "stored as " : "",
          describe(array.type(), wanted), symbols.sources_of_shape(param), given.file,
          describe(array.type(), array.shape()));
}

Input make_up(const te::Operand& param, const Symbols& symbols, std::mt19937_64& random) {
  if (param.tensor) {
    HostArray array(param.tensor->buffer->element, symbols.stored_shape(param.tensor));
    fill_randomly(array, random);
    return {std::move(array)};
  }
  if (const std::optional<int64_t> value = symbols.value_of(param.scalar)) return {*value};
  wrong_usage("the {1} scalar {0} needs a value; add {0}=VALUE", param.scalar->name,
              to_string(param.scalar.scalar()));
}

}  // namespace

const te::Kernel& choose_kernel(const te::Module& module, const std::string& name) {
  std::vector<const te::Kernel*> kernels;
  std::vector<std::string> names;
  for (const auto& kernel : module.kernels) {
    if (kernel->linkage != te::Linkage::defined) continue;
    if (kernel->name == name) return *kernel;
    kernels.push_back(kernel.get());
    names.push_back(kernel->name);
  }
  if (kernels.empty())
    give_up("the file defines no kernel; a template or an imported one needs an export");
  if (!name.empty()) {
    wrong_usage("the file has no kernel {} (it has {}){}", name, fmt::join(names, ", "),
                suggest(name, names));
  }
  if (kernels.size() > 1) {
    wrong_usage("choose one of the file's kernels with --kernel: {}", fmt::join(names, ", "));
  }
  return *kernels.front();
}

Symbols example_symbols(const te::Kernel& kernel, const CallOptions& options) {
  Symbols symbols(kernel);
  bind_from_files(kernel, read_given(kernel, words_by_name(kernel, options.values), symbols),
                  symbols);
  symbols.choose_example_sizes();
  symbols.choose_strides_and_offsets();
  return symbols;
}

Inputs gather_inputs(const te::Kernel& kernel, const CallOptions& options) {
  Inputs inputs{Symbols(kernel), {}};
  std::vector<std::optional<Input>> given =
      read_given(kernel, words_by_name(kernel, options.values), inputs.symbols);
  bind_from_files(kernel, given, inputs.symbols);
  for (size_t at = 0; at < given.size(); ++at) {
    const te::Tensor& param = kernel.params[at].tensor;
    if (!param) continue;
    const Shape wanted = inputs.symbols.stored_shape(param);
    if (given[at]) check_shape(param, wanted, *given[at], inputs.symbols);
  }
  inputs.symbols.choose_strides_and_offsets();

  std::mt19937_64 random(options.seed);
  for (size_t at = 0; at < given.size(); ++at) {
    inputs.params.push_back(given[at] ? std::move(*given[at])
                                      : make_up(kernel.params[at], inputs.symbols, random));
  }
  return inputs;
}

}  // namespace stridegen::driver::cli
