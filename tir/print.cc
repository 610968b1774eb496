// The printer for expressions, statements and kernels. Subexpressions that are shared in the DAG
// can be given names, so that the text does not grow exponentially.
#include "tir/print.h"

#include <fmt/format.h>

#include <array>
#include <cmath>

namespace stridegen::tir {
namespace {

template <class Enum, size_t count>
std::string name_in(const std::array<const char*, count>& names, Enum value) {
  return names.at(static_cast<size_t>(value));
}

// Higher binds tighter; 0 for what is not an infix operator.
int precedence(Op op) {
  switch (op) {
    case Op::logical_or: return 1;
    case Op::logical_and: return 2;
    case Op::bit_or: return 4;
    case Op::bit_xor: return 5;
    case Op::bit_and: return 6;
    case Op::shl:
    case Op::shr: return 7;
    case Op::add:
    case Op::sub: return 8;
    case Op::mul:
    case Op::div:
    case Op::mod: return 9;
    default: return is_comparison(op) ? 3 : 0;
  }
}
constexpr int unary_precedence = 10;

constexpr std::array field_names = {
    "data",           "device_type",  "device_id",
    "ndim",           "dtype",        "shape",
    "strides",        "shape",        "strides",
    "byte_offset",    "kind",         "bytes",
    "extent",         "channels",     "dtype",
    "window",         "window_start", "ctx.device_type",
    "ctx.device_id",  "ctx.threads",  "ctx.has_dot_products",
    "shaders_fit",    "cpu_level",    "cpu_prefetches_short_streams",
    "cpu_has_slow_l3"};

std::string constant(const Expr& expr) {
  if (expr.scalar() == Scalar::boolean) return is_true(expr) ? "true" : "false";
  return is_float(expr.scalar()) ? float_text(expr->real, expr.scalar()) : to_string(expr->integer);
}

class Printer {
 public:
  void statement(const Stmt& stmt) {
    for (const auto& [name, value] : exprs_.name_shared_parts(own_exprs(stmt))) {
      line(fmt::format("let {} = {}", name, value));
    }
    std::visit([&](const auto& node) { print(node); }, stmt.node());
  }

  void function(const char* keyword, const Function& printed) {
    std::vector<std::string> params;
    for (const Access& binding : printed.bindings)
      params.push_back(exprs_.of(binding.buffer->handle));
    for (const Var& param : printed.params) params.push_back(exprs_.of(param));
    std::string head = fmt::format("{} {}({})", keyword, printed.name, fmt::join(params, ", "));
    if (!printed.bindings.empty()) {
      head += fmt::format(" group_size({})", fmt::join(printed.group_size, ", "));
    }
    nested(head, printed.body);
    line("}");
  }

  void kernel(const Kernel& printed) {
    functions_ = &printed.functions;
    function("kernel", printed.entry);
    for (const Function& each : printed.functions) {
      text += "\n";
      function(each.task ? "task" : "function", each);
    }
  }

  std::string text;

 private:
  void line(const std::string& content) { text += std::string(2 * depth_, ' ') + content + "\n"; }

  void nested(const std::string& head, const Stmt& body) {
    line(head + " {");
    ++depth_;
    statement(body);
    --depth_;
  }

  std::string function_name(size_t function) {
    return functions_ != nullptr ? functions_->at(function).name : std::to_string(function);
  }

  void print(const Block& list) {
    for (const Stmt& stmt : list.stmts) statement(stmt);
  }
  void print(const Let& let) {
    const std::string value = exprs_.of(let.value);
    line(fmt::format("let {} = {}", exprs_.of(let.var), value));
  }
  void print(const For& nest) {
    const std::string kind = nest.kind == LoopKind::serial ? "for" : to_string(nest.kind);
    const std::string begin = is_integer(nest.begin, 0) ? "" : exprs_.of(nest.begin) + " <= ";
    const std::string end = exprs_.of(nest.end);
    nested(fmt::format("{} {}{} < {}", kind, begin, exprs_.of(nest.var), end), nest.body);
    line("}");
  }
  void print(const If& choice) {
    nested("if " + exprs_.of(choice.condition), choice.then_case);
    if (!choice.else_case.is_empty()) nested("} else", choice.else_case);
    line("}");
  }
  void print(const Store& store) {
    constexpr std::array signs = {"=",         "streams",     "prefetch L1", "prefetch L2",
                                  "atomic +=", "atomic min=", "atomic max=", "atomic &=",
                                  "atomic |=", "atomic ="};
    const std::string element = exprs_.access(store.buffer, store.indices, store.predicate);
    if (is_prefetch(store.mode)) return line(name_in(signs, store.mode) + " " + element);
    line(fmt::format("{} {} {}", element, name_in(signs, store.mode), exprs_.of(store.value)));
  }
  void print(const Allocate& allocate) {
    const Buffer& buffer = allocate.buffer;
    const std::string shape = exprs_.list(buffer->shape);
    line(fmt::format("{} {}: {}[{}]", to_string(buffer->scope), exprs_.of(buffer->handle),
                     to_string(buffer->element), shape));
  }
  void print(const Barrier& /*unused*/) { line("barrier"); }
  void print(const Check& check) {
    const std::string condition = exprs_.of(check.condition);
    line(fmt::format("check {} else {} \"{}\"", condition, to_string(check.status), check.message));
  }
  void print(const Request& request) {
    constexpr std::array services = {
        "scratch",     "device_memory", "constant_memory", "describe_memory", "describe_view",
        "check_words", "prepare",       "try_prepare",     "decline",         "launch"};
    std::string call = name_in(services, request.service);
    if (request.names_shader()) call += " " + function_name(request.function);
    call += "(" + exprs_.list(request.operands) + ")";
    line(request.result.defined() ? "let " + exprs_.of(request.result) + " = " + call : call);
  }
  void print(const Invoke& invoke) {
    std::string call = "run " + function_name(invoke.function);
    if (!is_integer(invoke.count, 1)) call += " over " + exprs_.of(invoke.count);
    if (!is_false(invoke.in_parallel)) call += ", on threads if " + exprs_.of(invoke.in_parallel);
    line(call);
  }
  void print(const CallExtern& call) {
    Exprs arguments;
    for (const auto& argument : call.arguments) arguments.push_back(argument.value);
    line(fmt::format("call {}({})", call.name, exprs_.list(arguments)));
  }

  ExprText exprs_;
  const std::vector<Function>* functions_ = nullptr;
  size_t depth_ = 0;
};

}  // namespace

std::string ExprText::of(const Expr& expr, int context) {
  if (const auto found = shared_.find(expr); found != shared_.end()) return found->second;
  if (--nodes_left_ < 0) return "...";
  const Op op = expr.op();
  if (const int own = precedence(op); own != 0) {
    const std::string left = of(expr[0], own + (is_comparison(op) ? 1 : 0));
    const std::string text = left + " " + to_string(op) + " " + of(expr[1], own + 1);
    return own < context ? "(" + text + ")" : text;
  }
  switch (op) {
    case Op::constant: return constant(expr);
    case Op::variable: return names_.of(expr);
    case Op::load: return access(expr->buffer, indices_of(expr), predicate_of(expr));
    case Op::reduce: return reduction(expr);
    case Op::field: return field_text(expr);
    case Op::neg:
    case Op::bit_not:
    case Op::logical_not: return to_string(op) + of(expr[0], unary_precedence);
    case Op::cast:
      if (bits(expr.scalar()) == 64 && bits(expr[0].scalar()) == 64 && is_signed(expr.scalar()) &&
          is_signed(expr[0].scalar())) {
        return of(expr[0], context);  // between i64 and index
      }
      return fmt::format("{}({})", to_string(expr.scalar()), of(expr[0]));
    case Op::bitcast:
    case Op::reinterpret:
    case Op::saturating_cast:
    case Op::truncate:
      return fmt::format("{}({}, {})", to_string(op), to_string(expr.scalar()), of(expr[0]));
    case Op::broadcast: return fmt::format("x{}({})", expr.lanes(), of(expr[0]));
    case Op::ramp: return fmt::format("ramp({}, {})", list(expr->operands), expr.lanes());
    case Op::shuffle:
      return fmt::format("shuffle({}; {})", list(expr->operands), fmt::join(expr->immediates, " "));
    case Op::deinterleave:
      return fmt::format("deinterleave({}, {})", of(expr[0]), fmt::join(expr->immediates, " of "));
    case Op::prefix_mask: return fmt::format("prefix_mask({} of {})", of(expr[0]), expr.lanes());
    case Op::fold_lanes:
      return fmt::format("{}_of_lanes({}, {})", to_string(expr->reducer), of(expr[0]),
                         expr[0].lanes() / expr.lanes());
    default: return fmt::format("{}({})", to_string(op), list(expr->operands));
  }
}

std::string ExprText::list(const Exprs& exprs) {
  std::string text;
  for (const Expr& expr : exprs) text += (text.empty() ? "" : ", ") + of(expr);
  return text;
}

std::string ExprText::field_text(const Expr& expr) {
  const auto which = static_cast<Field>(expr->immediates[0]);
  std::string name = name_in(field_names, which);
  if (which == Field::extent || which == Field::stride || which == Field::image_extent) {
    name += fmt::format("[{}]", expr->immediates[1]);
  }
  return expr->operands.empty() ? name : names_.of(expr[0]) + "->" + name;
}

std::string ExprText::reduction(const Expr& expr) {
  if (sorts(expr->reducer)) {
    const Ranges both = ranges_of(expr);
    const std::string name = names_.of(both[0].var);
    return fmt::format("{}[{} < {}]({})[{}]", to_string(expr->reducer), name, of(both[0].extent),
                       of(expr[0]), of(rank_of(expr)));
  }
  std::vector<std::string> ranges;
  for (const Range& range : ranges_of(expr)) {
    const std::string name = names_.of(range.var);
    ranges.push_back(name + " < " + of(range.extent));
  }
  return fmt::format("{}[{}]({})", to_string(expr->reducer), fmt::join(ranges, ", "), of(expr[0]));
}

std::string ExprText::access(const Buffer& buffer, const Exprs& indices, const Expr& predicate) {
  std::string inside = list(indices);
  if (!is_true(predicate)) inside += " if " + of(predicate);
  return names_.of(buffer->handle) + "[" + inside + "]";
}

std::vector<std::pair<std::string, std::string>> ExprText::name_shared_parts(const Exprs& roots) {
  std::vector<std::pair<std::string, std::string>> definitions;
  nodes_left_ = INT64_MAX;
  constexpr int deepest_repeated = 4;
  shared_.clear();
  ExprMap<int> uses;
  Exprs order;
  const std::function<void(const Expr&)> count = [&](const Expr& expr) {
    if (expr->depth <= deepest_repeated || ++uses[expr] > 1) return;
    for (const Expr& operand : expr->operands) count(operand);
    order.push_back(expr);
  };
  for (const Expr& root : roots) count(root);
  for (const Expr& part : order) {
    if (uses[part] < 2) continue;
    const std::string name = names_.fresh("t");
    definitions.emplace_back(name, of(part));
    shared_.emplace(part, name);
  }
  return definitions;
}

std::string Names::of(const Var& var) {
  const auto found = given_.find(var);
  return found != given_.end() ? found->second : given_[var] = fresh(var->name);
}

std::string Names::fresh(const std::string& wanted) {
  std::string name = wanted;
  while (!taken_.emplace(name, 1).second) name = fmt::format("{}_{}", wanted, ++taken_[wanted]);
  return name;
}

std::string to_string(const Expr& expr) { return ExprText().of(expr); }
std::string to_string(const Exprs& exprs) { return ExprText().list(exprs); }

std::string to_string(const Stmt& stmt) {
  Printer printer;
  printer.statement(stmt);
  return printer.text;
}

std::string to_string(const Function& function) {
  Printer printer;
  printer.function("function", function);
  return printer.text;
}

std::string to_string(const Kernel& kernel) {
  Printer printer;
  printer.kernel(kernel);
  return printer.text;
}

std::string to_string(Op op) { return std::string(info_of(op).spelling); }

std::string to_string(Reducer reducer) {
  return name_in(
      std::array{"sum", "prod", "max", "min", "any", "all", "argmax", "argmin", "sort", "argsort"},
      reducer);
}

std::string to_string(Scope scope) {
  return name_in(std::array{"global", "texture", "paged", "table", "local", "shared"}, scope);
}

std::string to_string(LoopKind kind) {
  constexpr std::array names = {"serial",     "parallel", "vectorized", "unrolled",
                                "transposed", "block_x",  "block_y",    "block_z",
                                "thread_x",   "thread_y", "thread_z"};
  return name_in(names, kind);
}

std::string to_string(Status status) {
  constexpr std::array names = {"OK",     "ARGS",   "NULL",   "RANK",  "DTYPE",   "DEVICE",
                                "SHAPE",  "STRIDE", "OFFSET", "ALIGN", "OVERLAP", "REQUIRE",
                                "BOUNDS", "LIMIT",  "MEMORY", "DRIVER"};
  return (status == Status::ok ? "SG_" : "SG_ERR_") + name_in(names, status);
}

std::string float_text(double value, Scalar type) {
  const std::string text =
      type == Scalar::f64 ? fmt::format("{}", value) : fmt::format("{}", static_cast<float>(value));
  return std::isfinite(value) && text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

}  // namespace stridegen::tir
