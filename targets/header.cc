// Writes the C header for a compiled file: a prototype for each kernel with its contract in a
// comment, and for C++ an overload that takes sg::Array.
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

// Any name may be a macro of a header that came earlier, as B0 is of <termios.h>. So a parameter's
// name is only a comment here, and gets a prefix where the code needs one.
std::string prototype(const std::string& name, const Signature& signature) {
  std::string params = "sg_context* /*ctx*/";
  for (const Param& param : signature.params) {
    const bool is_scalar = param.kind == ParamKind::scalar;
    params +=
        fmt::format(", {} /*{}*/", is_scalar ? c_type(param.type) : "const DLTensor*", param.name);
  }
  return fmt::format("sg_status {}({});\n", name, params);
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
  Names names;
  std::string params;
  std::string arguments;
  for (const Param& param : signature.params) {
    const std::string own = names.fresh(shader_identifier("arg_" + param.name));
    const bool is_scalar = param.kind == ParamKind::scalar;
    params += fmt::format(", {} {}",
                          is_scalar ? c_type(param.type) : "const typename Context::Array&", own);
    arguments += ", " + own;
  }
  return fmt::format(
      "template <class Context>\nvoid {0}(Context& ctx{1}) {{\n  "
      "ctx.call(::{0}_signature(){2});\n}}\n",
      name, params, arguments);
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
  // The include guard is named after a symbol, since two headers may have the same file name.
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
