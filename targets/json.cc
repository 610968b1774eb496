// Writes the JSON description of a compiled file: each kernel's parameters, its shaders, and its
// entry point as a list of steps that a caller's own host code can follow.
#include "targets/json.h"

#include <stridegen/abi.h>

#include <array>
#include <nlohmann/json.hpp>

#include "tir/print.h"

namespace stridegen::targets {
namespace {

using namespace tir;
using Json = nlohmann::ordered_json;

Json texts(const Exprs& exprs) {
  Json list = Json::array();
  for (const Expr& expr : exprs) list.push_back(to_string(expr));
  return list;
}

std::string hexadecimal(const std::string& data) {
  std::string text;
  for (const char byte : data) text += fmt::format("{:02x}", static_cast<uint8_t>(byte));
  return text;
}

Json describe(const Param& param) {
  constexpr std::array kinds = {"scalar", "in", "out", "inout"};
  Json entry = {{"name", param.name},
                {"kind", kinds.at(static_cast<size_t>(param.kind))},
                {"type", to_string(param.type)}};
  if (param.kind == ParamKind::scalar) return entry;
  entry.update({{"declaration", param.declaration},
                {"logical_shape", texts(param.logical_shape)},
                {"stored_shape", texts(param.stored_shape)},
                {"physical_shape", texts(param.physical_shape)},
                {"axis_separators", param.separators},
                {"scope", to_string(param.scope)},
                {"channels", param.channels},
                {"strides", param.strided           ? Json("any")
                            : param.strides.empty() ? Json("compact")
                                                    : texts(param.strides)},
                {"elem_offset", param.elem_offset.defined() ? to_string(param.elem_offset) : "any"},
                {"offset_factor", param.offset_factor},
                {"align_bytes", param.align_bytes}});
  return entry;
}

// The entry point for a caller who has no runtime, and so binds whole allocations and uses no
// optional instructions.
Stmt without_runtime(const Stmt& body) {
  Substitution fields = {{field(Field::context_has_dot_products), 0}};
  const Stmt plain = rewrite_up(body, [&](const Stmt& stmt) -> Stmt {
    const auto* request = stmt.as<Request>();
    if (request != nullptr && request->service == Service::check_words) return {};
    if (request == nullptr || request->service != Service::describe_view) return stmt;
    const Expr& handle = request->operands[0];
    fields[field(Field::window_handle, request->result)] = handle;
    fields[field(Field::window_start, request->result)] = 0;
    return branch(request->operands[3],
                  Request{Service::describe_memory, request->result, {handle}});
  });
  return substitute(plain, fields);
}

// The entry point as a list of steps, over one set of names.
class HostWriter {
 public:
  HostWriter(const Kernel& kernel, const Shaders& shaders) : kernel_(kernel), shaders_(shaders) {
    // Parameters are named first, so that they never get a suffix.
    for (const bool tensors : {false, true}) {
      for (const Var& param : kernel.entry.params) {
        if ((param.type() == Scalar::handle) == tensors) text_.of(param);
      }
    }
  }

  Json all_steps() {
    Json list = steps(without_runtime(kernel_.entry.body));
    if (!shaders_.empty())
      list.insert(list.begin(), Json::object({{"let", fits_}, {"value", "1"}}));
    return list;
  }

  Json steps(const Stmt& body) {
    Json list = Json::array();
    for (const Stmt& stmt : statements_of(body)) {
      for (const auto& [name, value] : text_.name_shared_parts(own_exprs(stmt))) {
        list.push_back({{"let", name}, {"value", value}});
      }
      list.push_back(std::visit([&](const auto& node) { return step(node); }, stmt.node()));
    }
    return list;
  }

  Json shaders() {
    constexpr std::array kinds = {"buffer", "read_image", "write_image"};
    Json list = Json::array();
    for (size_t i = 0; i < shaders_.size(); ++i) {
      const Shader& shader = shaders_[i];
      const Function& function = kernel_.functions[i];
      Json bindings = Json::array();
      for (const auto& [buffer, writes] : function.bindings) {
        bindings.push_back({{"binding", bindings.size()},
                            {"kind", kinds.at(shader.bindings[bindings.size()])},
                            {"writes", writes},
                            {"value", text_.of(buffer->handle)}});
      }
      Json scalars = Json::array();
      for (const Var& param : function.params) {
        const Shader::Slot& slot = shader.scalars[scalars.size()];
        scalars.push_back(
            {{"offset", slot.offset}, {"type", to_string(slot.type)}, {"value", text_.of(param)}});
      }
      list.push_back({{"name", shader.name},
                      {"entry", shader.entry},
                      {"features", feature_names(shader.features)},
                      {"group_size", function.group_size},
                      {"shared_bytes", shader.shared_bytes},
                      {"bindings", bindings},
                      {"scalar_bytes", shader.scalar_bytes},
                      {"scalars", scalars}});
    }
    return list;
  }

 private:
  Json values(const Exprs& exprs) {
    Json list = Json::array();
    for (const Expr& expr : exprs) list.push_back(text_.of(expr));
    return list;
  }

  Json step(const Let& let) { return {{"let", text_.of(let.var)}, {"value", text_.of(let.value)}}; }
  Json step(const Check& check) {
    return {{"check", text_.of(check.condition)},
            {"status", to_string(check.status)},
            {"message", check.message},
            {"values", values(check.values)}};
  }
  Json step(const If& choice) {
    return {{"if", text_.of(choice.condition)},
            {"then", steps(choice.then_case)},
            {"else", steps(choice.else_case)}};
  }
  Json step(const For& loop) {
    return {{"for", text_.of(loop.var)}, {"below", text_.of(loop.end)}, {"do", steps(loop.body)}};
  }
  Json step(const Request& request) {
    const Json operands = values(request.operands);
    switch (request.service) {
      case Service::prepare:
        return {{"prepare", shaders_[request.function].name}, {"loop_turns", operands[0]}};
      case Service::try_prepare:
        return {{"prepare", shaders_[request.function].name},
                {"loop_turns", operands[0]},
                {"or_clear", fits_}};
      case Service::decline: return {{"let", fits_}, {"value", "0"}};
      case Service::constant_memory:
        return {{"constants", text_.of(request.result)},
                {"hex", hexadecimal(constant_bytes(request.table))}};
      case Service::describe_view:
      case Service::check_words: throw InternalError("a step needs the runtime");
      case Service::launch:
        return {{"launch", shaders_[request.function].name}, {"groups", operands}};
      case Service::describe_memory:
        return {{"describe", text_.of(request.result)}, {"handle", operands[0]}};
      case Service::scratch:
        return {{"allocate", text_.of(request.result)}, {"bytes", operands[0]}};
      case Service::device_memory: break;
    }
    if (is_integer(request.operands[0], SG_MEMORY_BUFFER)) {
      return {{"allocate", text_.of(request.result)}, {"bytes", operands[1]}};
    }
    return {{"allocate_image", text_.of(request.result)},
            {"dimensions", operands[0]},
            {"extent", {operands[2], operands[3], operands[4]}},
            {"channels", operands[5]},
            {"dtype", operands[6]}};
  }
  static Json step(const CallExtern& call) { return {{"call", call.name}}; }
  Json step(const Invoke& invoke) { return {{"run", kernel_.functions[invoke.function].name}}; }
  template <class Node>
  static Json step(const Node& /*unused*/) {
    throw InternalError("an entry point holds a statement of a function's");
  }

  const Kernel& kernel_;
  const Shaders& shaders_;
  ExprText text_;
  std::string fits_ = to_string(field(Field::shaders_fit));
};

}  // namespace

std::string json(const Program& program, const std::vector<Shaders>& shaders,
                 const std::string& prefix) {
  Json kernels = Json::array();
  for (const Kernel& kernel : program.kernels) {
    const Signature& signature = kernel.signature;
    Json params = Json::array();
    for (const Param& param : signature.params) params.push_back(describe(param));
    Json in_place = Json::array();
    for (const auto& [input, output] : signature.in_place) {
      in_place.push_back(
          {{"input", signature.params[input].name}, {"output", signature.params[output].name}});
    }
    HostWriter writer(kernel, shaders[kernels.size()]);
    const Json steps = writer.all_steps();
    kernels.push_back({{"name", signature.name},
                       {"symbol", prefix + signature.name},
                       {"params", params},
                       {"in_place", in_place},
                       {"shaders", writer.shaders()},
                       {"steps", steps}});
  }
  const Json all = {{"format", 1},
                    {"abi_version", SG_ABI_VERSION},
                    {"target", to_string(program.target.device)},
                    {"kernels", kernels}};
  return all.dump(2) + "\n";
}

}  // namespace stridegen::targets
