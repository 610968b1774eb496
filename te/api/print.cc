// The pretty-printer for syntax trees. It adds only the parentheses that precedence requires.
#include "te/api/print.h"

#include <algorithm>
#include <map>
#include <string_view>

namespace stridegen::te::syntax {
namespace {

constexpr size_t line_width = 100;

// Precedence levels, from the lowest.
enum Level : uint8_t {
  loosest,
  either,
  both,
  comparison,
  bit_or,
  bit_xor,
  bit_and,
  shift,
  additive,
  multiplicative,
  prefix,
  atom
};

Level level_of(const Node& node) {
  static const std::map<std::string_view, Level> binary = {
      {"||", either},  {"&&", both},          {"|", bit_or},         {"^", bit_xor},
      {"&", bit_and},  {"<<", shift},         {">>", shift},         {"+", additive},
      {"-", additive}, {"*", multiplicative}, {"/", multiplicative}, {"%", multiplicative}};
  switch (node.kind) {
    case Kind::binary: return binary.at(node.text);
    case Kind::chain: return comparison;
    case Kind::unary: return prefix;
    case Kind::local: return loosest;
    default: return atom;
  }
}

template <class List, class Print>
std::string join(const List& list, std::string_view separator, Print print) {
  std::string text;
  for (const auto& element : list) {
    if (&element != &*std::begin(list)) text += separator;
    text += print(element);
  }
  return text;
}

std::string above(int level, const Expr& expr) {
  return level_of(*expr) > level ? to_source(expr) : "(" + to_source(expr) + ")";
}

std::string print(const std::vector<Expr>& exprs) {
  return join(exprs, ", ", [](const Expr& expr) { return to_source(expr); });
}

std::string print(const std::vector<Name>& names) {
  return join(names, ", ", [](const Name& name) { return name.text; });
}

std::string print(const std::vector<Range>& ranges) {
  return join(ranges, ", ", [](const Range& range) { return to_source(range.chain); });
}

std::string print(const KernelName& kernel) {
  const auto argument = [](const Expr& expr) { return above(comparison, expr); };
  return kernel.name.text +
         (kernel.arguments.empty() ? "" : "<" + join(kernel.arguments, ", ", argument) + ">");
}

std::string print(const Attribute& attribute) {
  if (attribute.name.text != "layout") {
    return attribute.name.text +
           (attribute.arguments.empty() ? "" : "(" + print(attribute.arguments) + ")");
  }
  std::string text = "layout(" + print(attribute.indices) + " -> ";
  for (size_t axis = 0; axis < attribute.arguments.size(); ++axis) {
    if (axis > 0) text += std::ranges::count(attribute.separators, axis) > 0 ? " | " : ", ";
    text += above(bit_or, attribute.arguments[axis]);
  }
  return text + ")";
}

// With a space before each.
std::string print(const Attributes& attributes) {
  return join(attributes, "", [](const Attribute& attribute) { return " " + print(attribute); });
}

std::string print(const Param& param) {
  const char* access = param.access == Access::out     ? "out "
                       : param.access == Access::inout ? "inout "
                                                       : "";
  return access + param.name.text + ": " + param.type.text +
         (param.shape ? "[" + print(*param.shape) + "]" : "") + print(param.attributes);
}

std::string print(const Require& require) { return "require " + to_source(require.condition); }
std::string print(const Define& define) {
  return define.target.text + "[" + print(define.indices) + "] = " + to_source(define.value);
}
std::string print(const LetTensor& let) {
  return "let " + let.name.text + "[" + print(let.ranges) + "]" + print(let.attributes) + " = " +
         to_source(let.value);
}
std::string print(const LetValue& let) {
  return "let " + let.name.text + " = " + to_source(let.value);
}
std::string print(const Declare& let) {
  return "let " + let.name.text + ": " + let.type.text + "[" + print(let.shape) + "]" +
         print(let.attributes);
}
std::string print(const Call& call) {
  return "call " + print(call.callee) + "(" + print(call.arguments) + ")";
}
std::string print(const Update& update) {
  return "update" + (update.ranges.empty() ? "" : "[" + print(update.ranges) + "]") + " " +
         update.target.text + "[" + print(update.indices) + "]" + " " + update.sign + " " +
         to_source(update.value);
}

std::string print(const Kernel& kernel) {
  const std::string head =
      (kernel.linkage == Linkage::defined         ? "kernel "
       : kernel.linkage == Linkage::extern_kernel ? "extern kernel "
                                                  : "extern function ") +
      kernel.name.text +
      (kernel.template_params.empty() ? "" : "<" + print(kernel.template_params) + ">") + "(";
  const auto print_param = [](const Param& param) { return print(param); };
  std::string text = head + join(kernel.params, ", ", print_param) + ")";
  if (text.size() + 2 > line_width) {
    text = head + join(kernel.params, ",\n" + std::string(head.size(), ' '), print_param) + ")";
  }
  if (kernel.linkage != Linkage::defined) return text;
  text += " {\n";
  for (const Statement& statement : kernel.body) {
    text += "  " + std::visit([](const auto& kind) { return print(kind); }, statement) + "\n";
  }
  return text + "}";
}

std::string print(const Export& item) {
  return "export " + item.name.text + " = " + print(item.kernel);
}
std::string print(const Import& item) { return "import \"" + item.path.text + "\""; }
std::string print(const Const& item) {
  return "const " + item.name.text + " = " + to_source(item.value);
}
std::string print(const TypeAlias& item) {
  return "type " + item.name.text + " = " + item.type.text;
}
std::string print(const Def& item) {
  return "def " + item.name.text + "(" + print(item.params) + ") = " + to_source(item.body);
}
std::string print(const NamedAttributes& item) {
  return "attributes " + item.name.text + " = (" +
         join(item.attributes, " ", [](const Attribute& attribute) { return print(attribute); }) +
         ")";
}
std::string print(const Table& item) {
  return "const " + item.name.text + ": " + item.type.text + "[" + print(item.shape) + "] = [" +
         print(item.values) + "]";
}

std::string print(const Schedule& schedule) {
  std::string text = "schedule " + schedule.kernel.text + " on " + schedule.device.text + " {";
  std::string stage;
  size_t line_start = 0;
  for (const Directive& directive : schedule.directives) {
    const std::string call =
        "." + directive.primitive.text + "(" + print(directive.arguments) + ")";
    if (directive.stage.text != stage || text.size() - line_start + call.size() > line_width) {
      stage = directive.stage.text;
      line_start = text.size() + 1;
      text += "\n  " + stage;
    }
    text += call;
  }
  return text + "\n}";
}

}  // namespace

std::string to_source(const Expr& expr) {
  const Node& node = *expr;
  const std::vector<Expr>& operands = node.operands;
  switch (node.kind) {
    case Kind::integer:
    case Kind::real:
    case Kind::name: return node.text;
    case Kind::unary: return node.text + above(prefix, operands[0]);
    case Kind::binary: {
      std::string text = above(level_of(node) - 1, operands[0]);
      text += " " + node.text + " " + above(level_of(node), operands[1]);
      return text;
    }
    case Kind::chain: {
      std::string text = above(comparison, operands[0]);
      for (size_t at = 1; at < operands.size(); ++at) {
        text += " " + node.names[at - 1].text + " " + above(comparison, operands[at]);
      }
      return text;
    }
    case Kind::call: return node.text + "(" + print(operands) + ")";
    case Kind::subscript: return node.text + "[" + print(operands) + "]";
    case Kind::reduction:
      return node.text + "[" + print(std::vector(operands.begin(), operands.end() - 1)) + "](" +
             to_source(operands.back()) + ")";
    case Kind::local:
      return "let " + node.names[0].text + " = " + to_source(operands[0]) + " in " +
             to_source(operands[1]);
    case Kind::list: return "[" + print(operands) + "]";
    case Kind::pick: return to_source(operands[0]) + "[" + to_source(operands[1]) + "]";
    case Kind::slice: {
      const auto part = [&](size_t at) { return operands[at] ? to_source(operands[at]) : ""; };
      return part(0) + ":" + part(1) + (operands[2] ? ":" + part(2) : "");
    }
  }
  throw InternalError("a syntax node of no known kind");
}

std::string to_source(const File& file) {
  std::string text;
  bool after_block = false;
  for (const Item& item : file.items) {
    const bool is_block =
        std::holds_alternative<Kernel>(item) || std::holds_alternative<Schedule>(item);
    if (!text.empty() && (is_block || after_block)) text += "\n";
    text += std::visit([](const auto& kind) { return print(kind); }, item) + "\n";
    after_block = is_block;
  }
  return text;
}

}  // namespace stridegen::te::syntax
