// A module as its author wrote it. The parser and the C++ API both build this; the checker turns
// it into a te::Module.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "tir/diagnostic.h"

namespace stridegen::te::syntax {

struct Name {
  std::string text;
  Span span;
};

struct Node;
using Expr = std::shared_ptr<const Node>;

enum class Kind : uint8_t {
  integer,    // `text`, as in C, without a sign
  real,       // `text`, as in C, without a sign
  name,       // `text`; also true, false, inf and nan
  unary,      // `text` operands[0]
  binary,     // operands[0] `text` operands[1]
  chain,      // operands[0] names[0] operands[1] names[1] ...: one comparison or more
  call,       // `text`(operands): also casts, bitcast(type, x), view(X, type[shape], bytes)
  subscript,  // `text`[operands]
  reduction,  // `text`[operands[0], ...](operands.back()); each of `names` has a chain as its range
  local,      // let names[0] = operands[0] in operands[1]
  list,       // [operands]; only as the first operand of a pick
  pick,       // operands[0][operands[1]]: one item of a list, or of a sort
  slice,      // operands[0]:operands[1]:operands[2], each perhaps null; only as a subscript
};

struct Node {
  Kind kind = Kind::name;
  std::string text;
  std::vector<Expr> operands;
  std::vector<Name> names;
  Span span;
  int depth = 1;
};

// Throws a CompileError past the nesting limit.
Expr make(Kind kind, std::string text, std::vector<Expr> operands = {},
          std::vector<Name> names = {}, Span span = {});

// `i < n`, `i <= n`, `lo <= i < hi` and so on, as the chain of comparisons that it is written as.
struct Range {
  Expr chain;

  [[nodiscard]] Name var() const {
    const Node& name = *chain->operands[chain->operands.size() - 2];
    return {name.text, name.span};
  }
  // Null for a range that counts from 0.
  [[nodiscard]] Expr start() const {
    return chain->names.size() == 2 ? chain->operands[0] : nullptr;
  }
  [[nodiscard]] const Expr& end() const { return chain->operands.back(); }
  [[nodiscard]] bool includes_start() const { return chain->names.front().text == "<="; }
  [[nodiscard]] bool includes_end() const { return chain->names.back().text == "<="; }
};

// name, name(arguments), or layout(indices -> arguments) with `|` before each of `separators`.
struct Attribute {
  Name name;
  std::vector<Expr> arguments;
  std::vector<Name> indices;
  std::vector<int> separators;
};
using Attributes = std::vector<Attribute>;

enum class Access : uint8_t { in, out, inout };

struct Param {
  Name name;
  Access access = Access::in;
  Name type;
  std::optional<std::vector<Expr>> shape;  // none for a scalar
  Attributes attributes;
};

struct Require {
  Expr condition;
};
struct Define {  // Y[i, j] = value
  Name target;
  std::vector<Name> indices;
  Expr value;
};
struct LetTensor {  // let T[i < m] attributes = value
  Name name;
  std::vector<Range> ranges;
  Attributes attributes;
  Expr value;
};
struct LetValue {  // let s = value: a scalar, a slice, view(...) or ensure_*(...)
  Name name;
  Expr value;
};
struct Declare {  // let T: type[shape] attributes
  Name name;
  Name type;
  std::vector<Expr> shape;
  Attributes attributes;
};
// A kernel's name, or for an instance of a template, name<arguments>.
struct KernelName {
  Name name;
  std::vector<Expr> arguments;
};
struct Call {
  KernelName callee;
  std::vector<Expr> arguments;
};
struct Update {  // update[ranges] target[indices] sign value
  std::vector<Range> ranges;
  Name target;
  std::vector<Expr> indices;
  std::string sign = "=";  // or +=, max= or min=
  Expr value;
};
using Statement = std::variant<Require, Define, LetTensor, LetValue, Declare, Call, Update>;

enum class Linkage : uint8_t { defined, extern_kernel, extern_function };

struct Kernel {
  Name name;
  Linkage linkage = Linkage::defined;
  std::vector<Param> params;
  std::vector<Statement> body;
  std::vector<Name> template_params;
};

struct Export {  // export name = kernel
  Name name;
  KernelName kernel;
};
struct Import {
  Name path;  // without the quotes
};

struct Const {
  Name name;
  Expr value;
};
struct TypeAlias {
  Name name;
  Name type;
};
struct Def {
  Name name;
  std::vector<Name> params;
  Expr body;
};
struct NamedAttributes {
  Name name;
  Attributes attributes;
};
struct Table {
  Name name;
  Name type;
  std::vector<Expr> shape;
  std::vector<Expr> values;
};

struct Directive {  // stage.primitive(arguments)
  Name stage;
  Name primitive;
  std::vector<Expr> arguments;
};
struct Schedule {
  Name kernel;
  Name device;  // cpu or gpu
  std::vector<Directive> directives;
};

using Item =
    std::variant<Const, TypeAlias, Def, NamedAttributes, Table, Kernel, Schedule, Export, Import>;

struct File {
  std::vector<Item> items;
};

}  // namespace stridegen::te::syntax
