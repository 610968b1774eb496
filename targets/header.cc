#include "targets/header.h"

#include <fmt/format.h>

#include <algorithm>

#include "targets/c_names.h"
#include "tir/print.h"

namespace stridegen::targets {
namespace {

using namespace tir;

std::string c_type(Scalar type) {
  if (type == Scalar::boolean) return "bool";
  if (is_float(type))
    return type == Scalar::f64 ? "double" : type == Scalar::f32 ? "float" : "uint16_t";
  return fmt::format("{}int{}_t", is_signed(type) ? "" : "u", bits(type));
}

std::vector<std::string> parameter_names(const Signature& signature) {
  Names names;
  std::vector<std::string> all;
  for (const Param& param : signature.params)
    all.push_back(names.fresh(c_parameter_name(param.name)));
  return all;
}

// `buffer_type` gives the C type of a buffer.
template <class BufferType>
std::vector<std::string> declarations(const Signature& signature, const BufferType& buffer_type) {
  std::vector<std::string> all = parameter_names(signature);
  for (size_t i = 0; i < all.size(); ++i) {
    const Param& param = signature.params[i];
    all[i] =
        (param.kind == ParamKind::scalar ? c_type(param.type) : buffer_type(param)) + " " + all[i];
  }
  return all;
}

std::string prototype(const std::string& name, const Signature& signature) {
  auto params =
      declarations(signature, [](const Param&) -> std::string { return "const DLTensor*"; });
  params.insert(params.begin(), "sg_context* ctx");
  return fmt::format("sg_status {}({});\n", name, fmt::join(params, ", "));
}

std::string storage_of(const Param& param) {
  if (param.scope == Scope::texture) {
    return fmt::format("a {}-D image with {} in a texel", param.separators.size() + 1,
                       param.channels == 1 ? "one element" : "four elements");
  }
  if (param.scope == Scope::paged) return "a table of row pointers";
  if (!param.separators.empty()) return "any pitch between physical rows";
  return param.strided ? "any strides" : param.strides.empty() ? "compact" : "strides as declared";
}

std::string contract_comment(const Kernel& kernel) {
  const Signature& signature = kernel.signature;
  std::string text = "/* " + signature.name + "\n";
  for (const Param& param : signature.params) {
    text += " *   " + param.declaration + "\n";
    if (param.kind == ParamKind::scalar) continue;
    text += fmt::format(" *     logical [{}], stored [{}], physical [{}]\n *     {}",
                        to_string(param.logical_shape), to_string(param.stored_shape),
                        to_string(param.physical_shape), storage_of(param));
    text += param.scope == Scope::texture
                ? "\n"
                : fmt::format(", aligned to {} bytes\n", param.align_bytes);
  }
  for (const auto& [input, output] : signature.in_place) {
    if (signature.params[input].scope == Scope::texture) continue;
    text += fmt::format(" *   {} may be the very same view as {}\n", signature.params[output].name,
                        signature.params[input].name);
  }
  walk(kernel.entry.body, [&](const Stmt& stmt) {
    const auto* check = stmt.as<Check>();
    if (check == nullptr || (check->status != Status::require && check->status != Status::bounds))
      return;
    const bool is_on_symbols = find_all(check->condition, Op::field).empty();
    if (!is_on_symbols) return;
    const Expr plain = rewrite_up(check->condition, [](const Expr& node) {
      return tests_overflow(node.op()) ? make_bool(false) : node;
    });
    text += fmt::format(" *   needs {}, else {}\n", to_string(plain), to_string(check->status));
  });
  return text + " */\n";
}

std::string array_overload(const std::string& name, const Signature& signature) {
  const auto params = declarations(
      signature, [](const Param&) -> std::string { return "const typename Context::Array&"; });
  const char* comma = params.empty() ? "" : ", ";
  return fmt::format(
      "template <class Context>\nvoid {0}(Context& ctx{1}{2}) {{\n  "
      "ctx.call(::{0}_signature(){1}{3});\n}}\n",
      name, comma, fmt::join(params, ", "), fmt::join(parameter_names(signature), ", "));
}

bool has_buffers(const Signature& signature) {
  return std::ranges::any_of(signature.params,
                             [](const Param& each) { return each.kind != ParamKind::scalar; });
}

}  // namespace

std::string c_header(const Program& program, const std::string& prefix) {
  std::string functions;
  std::string overloads;
  for (const Extern& each : program.externs) {
    // A plain function's own header may declare it with enums or const, so it is not repeated.
    if (each.is_kernel)
      functions += "\n/* To be linked in. */\n" + prototype(each.signature.name, each.signature);
  }
  for (const Kernel& kernel : program.kernels) {
    const std::string name = prefix + kernel.signature.name;
    functions += "\n" + contract_comment(kernel) + prototype(name, kernel.signature);
    functions += fmt::format("const sg_signature* {}_signature(void);\n", name);
    if (has_buffers(kernel.signature)) overloads += "\n" + array_overload(name, kernel.signature);
  }
  // Named after a symbol, since headers of one file name may meet in a program.
  const std::string guard =
      "STRIDEGEN_KERNELS_" +
      (program.kernels.empty() ? "" : prefix + program.kernels[0].signature.name);
  return fmt::format(R"(/* Generated by stridegen for {0}. */
#ifndef {1}
#define {1}

#include <stdbool.h>
#include <stdint.h>

#include "stridegen/abi.h"

#ifdef __cplusplus
extern "C" {{
#endif
{2}
#ifdef __cplusplus
}}

/* For sg::Context and sg::Array, of <stridegen/array.h>. A refusal throws its message. */
{3}#endif

#endif
)",
                     to_string(program.target.device), guard, functions, overloads);
}

std::vector<std::pair<std::string, std::string>> included_headers() {
  return {
      {
          "stridegen/abi.h",
#include "embedded/abi.h.inc"
      },
      {
          "stridegen/dlpack.h",
#include "embedded/dlpack.h.inc"
      },
  };
}

}  // namespace stridegen::targets
