// Resolves names and types expressions, from syntax::Expr to Value.
//
// A name is looked up in the local scopes, then among the file's items and those that it imports,
// and then among the built-in names. A def is expanded at each use, like a macro. The typing rules
// themselves are in value.cc.
#include "te/check/scope.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "te/check/advice.h"
#include "te/check/constant.h"
#include "te/foreign_names.h"
#include "tir/limits.h"
#include "tir/print.h"

namespace stridegen::te {
namespace {

using syntax::Kind;
using tir::Op;
using tir::Scalar;

// Marks a def or a const as being evaluated, to detect recursive definitions.
class InProgress {
 public:
  InProgress(Globals& globals, const syntax::Name& name) : globals_(globals), name_(name.text) {
    if (!globals.in_progress.insert(name_).second) {
      fail(name.span, "{} is defined in terms of itself, and recursion is not allowed", name_);
    }
  }
  InProgress(const InProgress&) = delete;
  InProgress& operator=(const InProgress&) = delete;
  ~InProgress() { globals_.in_progress.erase(name_); }

 private:
  Globals& globals_;
  std::string name_;
};

// Besides those of the table of operations: `clamp` is shorthand, and `bitcast` takes a type.
std::vector<std::string> function_names() {
  std::vector<std::string> names = {"clamp", "bitcast"};
  for (const tir::OpInfo& row : tir::operations) {
    if (row.is_function) names.emplace_back(row.spelling);
  }
  return names;
}

void check_arity(const syntax::Node& call, size_t wanted) {
  if (call.operands.size() == wanted) return;
  fail(call.span, "{} takes {} argument{}, but it is given {}{}", call.text, wanted,
       wanted == 1 ? "" : "s", call.operands.size(), wanted == 2 ? advice_for_arity(call) : "");
}

}  // namespace

void fail_as_ambiguous(const syntax::Name& use, Span first, Span second) {
  throw CompileError(
      {{use.span,
        fmt::format("two imported files declare {}; rename one, or declare your own", use.text),
        {{first, "one is here"}, {second, "the other is here"}}}});
}

Globals* Globals::home_of(const syntax::Name& name) {
  if (items.contains(name.text)) return this;
  const auto declaration = [&](const Globals* file) {
    return std::visit(
        [](const auto& item) {
          if constexpr (requires { item.name; }) return item.name.span;
          return Span();
        },
        *file->items.at(name.text));
  };
  Globals* home = nullptr;
  for (Globals* imported : imports) {
    if (imported == home || !imported->items.contains(name.text)) continue;
    if (home != nullptr) fail_as_ambiguous(name, declaration(home), declaration(imported));
    home = imported;
  }
  return home;
}

bool Globals::knows(const std::string& name) const {
  const auto declares = [&](const Globals* file) { return file->items.contains(name); };
  return declares(this) || std::ranges::any_of(imports, declares);
}

std::vector<std::string> Globals::names() const {
  std::vector<std::string> all;
  for (const auto& entry : items) all.push_back(entry.first);
  for (const Globals* imported : imports) {
    for (const auto& entry : imported->items) all.push_back(entry.first);
  }
  return all;
}

std::string Globals::advice_for_import(const std::string& name) const {
  const auto sees = [&](const Globals* imported) { return imported->knows(name); };
  return std::ranges::any_of(imports, sees)
             ? "; it comes from an import of an imported file, so import that file too"
             : "";
}

Scope Scope::nested() {
  Scope inner(globals_);
  inner.outer_ = this;
  inner.use_site_ = use_site_;
  return inner;
}

void Scope::declare(const syntax::Name& name, Value value) {
  value.span = name.span;
  const auto [entry, is_new] = names_.emplace(name.text, std::move(value));
  if (is_new) return;
  throw CompileError({{name.span,
                       fmt::format("{} is already declared", name.text),
                       {{entry->second.span, "the first declaration is here"}}}});
}

tir::Var Scope::declare_index(const syntax::Name& name) {
  tir::Var var = tir::make_var(name.text, Scalar::i64);
  declare(name, typed_value(var, name.span));
  return var;
}

ShiftedRange Scope::declare_range(const syntax::Range& source, tir::Expr start, tir::Expr end) {
  if (source.includes_end()) end = end + 1;
  if (!start.defined()) return {{declare_index(source.var()), end}, tir::make_int(0, Scalar::i64)};
  if (!source.includes_start()) start = start + 1;
  const tir::Var var = tir::make_var(source.var().text, Scalar::i64);
  declare(source.var(), typed_value(var + start, source.var().span));
  return {{var, end - start}, start};
}

void Scope::warn_if_unused(const syntax::Name& name, std::string_view what) const {
  if (used_.contains(name.text) || name.text.starts_with('_')) return;
  state().warnings.push_back(
      {name.span, fmt::format("nothing uses {0} {1}; delete it, or if that is meant, name it _{1}",
                              what, name.text)});
}

const Value* Scope::find_local(const std::string& name) const {
  if (const auto found = names_.find(name); found != names_.end()) return &found->second;
  return outer_ != nullptr ? outer_->find_local(name) : nullptr;
}

void Scope::unknown(const syntax::Name& name) const {
  std::vector<std::string> known = globals_.names();
  for (const Scope* scope = this; scope != nullptr; scope = scope->outer_) {
    for (const auto& entry : scope->names_) known.push_back(entry.first);
  }
  std::string advice = advice_for_value(name.text);
  if (advice.empty()) advice = globals_.advice_for_import(name.text);
  fail(name.span, "{} is not declared{}", name.text,
       advice.empty() ? suggest(name.text, known) : advice);
}

Value Scope::value_of(const syntax::Name& name) {
  const auto here = [&](Value value) {
    if (value.type)
      fail(name.span, "{} is the type {}, not a value", name.text, to_string(*value.type));
    if (!value.is_typed() && !value.untyped && !value.tensor) throw AlreadyReported();
    value.span = name.span;
    return value;
  };
  if (name.text == "true" || name.text == "false") {
    return typed_value(tir::make_bool(name.text == "true"), name.span);
  }
  for (Scope* scope = this; scope != nullptr; scope = scope->outer_) {
    const auto found = scope->names_.find(name.text);
    if (found == scope->names_.end()) continue;
    scope->used_.insert(name.text);
    return here(found->second);
  }
  if (Globals* home = globals_.home_of(name)) return here(Scope(*home).global_value(name));
  if (name.text == "inf") return special_float(HUGE_VAL, name.span);
  if (name.text == "nan") return special_float(NAN, name.span);
  if (use_site_ != nullptr) return use_site_->value_of(name);
  if (new_symbols_ == nullptr) unknown(name);
  return new_symbols_->emplace_back(typed_value(declare_index(name), name.span));
}

// In a scope of the file that declares it.
Value Scope::global_value(const syntax::Name& name) {
  const syntax::Item& item = *globals_.items.at(name.text);
  if (const auto found = globals_.values.find(name.text); found != globals_.values.end()) {
    return found->second;
  }
  const auto* constant = std::get_if<syntax::Const>(&item);
  const auto* table = std::get_if<syntax::Table>(&item);
  if (constant == nullptr && table == nullptr) fail(name.span, "{} is not a value", name.text);
  const InProgress mark(globals_, name);
  Value value = table != nullptr ? table_value(*table) : value_of(constant->value);
  // A value from the command line has no source position, so its errors point to the name.
  if (value.untyped && value.untyped->span.length == 0) {
    Untyped located = *value.untyped;
    located.span = name.span;
    value.untyped = std::make_shared<const Untyped>(std::move(located));
  }
  return globals_.values[name.text] = value;
}

Value Scope::table_value(const syntax::Table& table) {
  tir::BufferInfo info = {
      .name = table.name.text, .element = type_named(table.type), .scope = tir::Scope::table};
  tir::Wide count = 1;
  for (const syntax::Expr& extent : table.shape) {
    const int64_t size = constant_of(extent, "a table's extent");
    count *= size;
    if (size < 0 || count > limits::table_elements || info.shape.size() >= limits::rank) {
      fail(extent->span, "a table holds from 0 to {} values, on at most {} axes",
           limits::table_elements, limits::rank);
    }
    info.shape.push_back(tir::make_int(size, Scalar::i64));
  }
  if (count != static_cast<tir::Wide>(table.values.size())) {
    fail(table.name.span, "the shape of {} holds {} values, but {} are listed", info.name,
         tir::to_string(count), table.values.size());
  }
  for (const syntax::Expr& listed : table.values) {
    const tir::Expr value = fold_floats(settle(value_of(listed), info.element));
    if (value.scalar() != info.element || value.op() != Op::constant) {
      fail(listed->span, "a value of {} must be a constant of type {}", info.name,
           to_string(info.element));
    }
    info.constants.push_back(value);
  }
  const TensorInfo tensor = {.buffer = tir::make_buffer(info),
                             .role = Role::table,
                             .span = table.name.span,
                             .align_bytes = bytes(info.element)};
  return {.tensor = std::make_shared<const TensorInfo>(tensor), .span = table.name.span};
}

Tensor Scope::tensor_named(const syntax::Name& name) {
  std::vector<Value>* const collecting = std::exchange(new_symbols_, nullptr);
  const Value value = value_of(name);
  new_symbols_ = collecting;
  if (!value.tensor) fail(name.span, "{} is a scalar, not a tensor", name.text);
  return value.tensor;
}

std::optional<Scalar> Scope::find_type(const std::string& name, Span span) {
  if (const Value* local = find_local(name); local != nullptr && local->type) return local->type;
  const auto* alias = globals_.find<syntax::TypeAlias>({name, span});
  if (alias == nullptr) {
    // As with values, a def finds a template's types where it is used.
    const Value* given = use_site_ != nullptr ? use_site_->find_local(name) : nullptr;
    return given != nullptr && given->type ? given->type : tir::scalar_named(name);
  }
  Globals& home = *globals_.home_of({name, span});
  if (home.in_progress.contains(name)) return tir::scalar_named(name);
  const InProgress mark(home, alias->name);
  return Scope(home).type_named(alias->type);
}

Scalar Scope::type_named(const syntax::Name& name) {
  if (const auto type = find_type(name.text, name.span)) return *type;
  if (const Value* local = find_local(name.text); local != nullptr && local->untyped)
    fail(name.span, "{} is a number here, but a type such as f32 is needed", name.text);
  if (globals_.find<syntax::TypeAlias>(name) != nullptr) {
    fail(name.span, "the type {} is defined in terms of itself", name.text);
  }
  if (const std::string advice = advice_for_type(name.text); !advice.empty())
    fail(name.span, "{} is not a type{}", name.text, advice);
  fail(name.span,
       "{} is not a type; the types are bool, i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32 "
       "and f64",
       name.text);
}

int64_t Scope::constant_of(const syntax::Expr& expr, std::string_view what) {
  const auto constant = as_integer(as_integer_expr(value_of(expr), what));
  if (!constant || *constant > INT64_MAX) fail(expr->span, "{} must be a constant", what);
  return static_cast<int64_t>(*constant);
}

tir::Expr Scope::size_of(const syntax::Expr& expr, std::string_view what) {
  const tir::Expr size = as_integer_expr(value_of(expr), what);
  if (size->reads_memory || size->has_reduction) {
    fail(expr->span, "{} may use only constants, symbols and scalar parameters, not data", what);
  }
  return cast(Scalar::i64, size);
}

tir::Exprs Scope::subscripts_of(const Tensor& tensor, const std::vector<syntax::Expr>& subscripts,
                                Span span) {
  if (subscripts.size() != tensor->buffer->rank()) {
    throw CompileError({{span,
                         fmt::format("{} has rank {}, but the number of subscripts is {}",
                                     tensor->name(), tensor->buffer->rank(), subscripts.size()),
                         {{tensor->span, tensor->name() + " is declared here"}}}});
  }
  tir::Exprs indices;
  for (const syntax::Expr& subscript : subscripts) {
    const tir::Expr index = as_integer_expr(value_of(subscript), "a subscript");
    const bool is_shifted =
        !tensor->origin.empty() && !is_integer(tensor->origin[indices.size()], 0);
    indices.push_back(is_shifted ? cast(Scalar::i64, index) - tensor->origin[indices.size()]
                                 : index);
  }
  return indices;
}

Value Scope::value_of(const syntax::Expr& expr) {
  if (++state().expansion > limits::expansion) {
    fail(expr->span, "with its defs expanded, this has more than {} operations", limits::expansion);
  }
  if (state().depth > 2 * limits::nesting) {
    fail(expr->span, "defs and consts nest more than {} operations deep", 2 * limits::nesting);
  }
  const int depth = state().depth++;
  try {
    Value value = evaluate_node(*expr);
    state().depth = depth;
    return value;
  } catch (...) {
    state().depth = depth;
    throw;
  }
}

Value Scope::evaluate_node(const syntax::Node& node) {
  const auto& operands = node.operands;
  switch (node.kind) {
    case Kind::integer:
    case Kind::real: return literal_value(node, false, node.span);
    case Kind::name: return value_of(syntax::Name{node.text, node.span});
    case Kind::unary: {
      const bool is_literal = operands[0]->kind == Kind::integer || operands[0]->kind == Kind::real;
      if (node.text == "-" && is_literal) return literal_value(*operands[0], true, node.span);
      return operation(tir::operator_named(node.text, 1).value(), {value_of(operands[0])},
                       node.span);
    }
    case Kind::binary:
      return operation(tir::operator_named(node.text, 2).value(),
                       {value_of(operands[0]), value_of(operands[1])}, node.span);
    case Kind::chain: return chain(node);
    case Kind::call: return call(node);
    case Kind::subscript: {
      const Tensor tensor = tensor_named({node.text, node.span});
      const tir::Exprs indices = subscripts_of(tensor, operands, node.span);
      Value element =
          typed_value(load(tensor->buffer, indices, tir::make_bool(true), node.span), node.span);
      element.narrow_sum = state().narrow_sums[tensor->buffer->id];
      return element;
    }
    case Kind::reduction: return reduction(node);
    case Kind::local: return local(node);
    case Kind::pick:
      return operands[0]->kind == Kind::list ? list_item(*operands[0], operands[1], node.span)
                                             : sorted_item(*operands[0], operands[1], node.span);
    case Kind::list:
    case Kind::slice: break;
  }
  fail(node.span, "a slice needs a name of its own: let V = X[start:stop]");
}

Value Scope::operation(Op op, const std::vector<Value>& operands, Span span) {
  Value result = apply_operation(op, operands, span);
  follow_wrapping(op, operands, result, state().tensor_ranges, state().warnings);
  return result;
}

Value Scope::chain(const syntax::Node& node) {
  std::vector<Value> operands;
  for (const syntax::Expr& operand : node.operands) operands.push_back(value_of(operand));
  tir::Expr all = tir::make_bool(true);
  for (size_t i = 0; i < node.names.size(); ++i) {
    std::string sign = node.names[i].text;
    std::vector<Value> sides = {operands[i], operands[i + 1]};
    if (sign[0] == '>') {
      sign[0] = '<';
      std::swap(sides[0], sides[1]);
    }
    const Op op = tir::operator_named(sign, 2).value();
    all = typed_value(all && operation(op, sides, node.span).typed, node.span).typed;
  }
  return typed_value(all, node.span);
}

Value Scope::call(const syntax::Node& node) {
  const Value* local = find_local(node.text);
  const bool is_template_type = local != nullptr && local->type;
  if (const auto* def =
          is_template_type ? nullptr : globals_.find<syntax::Def>({node.text, node.span}))
    return expand(*def, node);
  if (const auto type = find_type(node.text, node.span)) {
    check_arity(node, 1);
    const Value operand = value_of(node.operands[0]);
    Value result = apply_cast(*type, operand, node.span);
    follow_wrapping(Op::cast, {operand}, result, state().tensor_ranges, state().warnings);
    return result;
  }
  if (local != nullptr && local->tensor) {
    fail(node.span, "{0} is a tensor here, so it is read as {0}[...]", node.text);
  }
  std::vector<std::string> known = function_names();
  if (std::ranges::find(known, node.text) != known.end()) return built_in_call(node);
  if (node.text == "view" || node.text == "ensure_compact" || node.text == "ensure_aligned") {
    fail(node.span, "{0}(...) needs a name of its own: let V = {0}(...)", node.text);
  }
  if (node.text == "sum" || node.text == "prod" || node.text == "any" || node.text == "all" ||
      node.text == "argmax" || node.text == "argmin" || node.text == "mean") {
    fail(node.span, "a reduction names its range, as in `{}[j < n](X[j])`", node.text);
  }
  if (node.text == "sort" || node.text == "argsort")
    fail(node.span, "a sort names its range and a rank, as in `{}[j < n](X[j])[i]`", node.text);
  for (std::string& name : globals_.names()) known.push_back(std::move(name));
  std::string advice = advice_for_function(node.text);
  if (advice.empty()) advice = globals_.advice_for_import(node.text);
  if (advice.empty()) advice = suggest(node.text, known);
  if (advice.empty())
    advice = fmt::format("; define it in this file with def {}(...) = ...", node.text);
  fail(node.span, "{} is not a function{}", node.text, advice);
}

Value Scope::built_in_call(const syntax::Node& node) {
  const std::string& name = node.text;
  const std::optional<Op> op = tir::function_named(name);
  check_arity(node, op ? info_of(*op).arity : name == "clamp" ? 3 : 2);
  if (name == "bitcast") {
    const Scalar to = type_named({node.operands[0]->text, node.operands[0]->span});
    const Value given = value_of(node.operands[1]);
    const bool is_bits = given.untyped && !given.untyped->holds_float;
    const tir::Expr value =
        is_bits ? settle(given, tir::integer_type(bits(to), given.untyped->range.low < 0))
                : settle(given, bits(to) == 64 ? Scalar::f64 : Scalar::f32);
    if (bits(to) != bits(value.scalar()) || to == Scalar::boolean ||
        value.scalar() == Scalar::boolean) {
      fail(node.span, "bitcast needs two number types of one size, but they are {} and {}",
           to_string(to), to_string(value.scalar()));
    }
    return typed_value(bitcast(to, value), node.span);
  }
  std::vector<Value> given;
  size_t warnings_of_condition = 0;
  for (const syntax::Expr& operand : node.operands) {
    given.push_back(value_of(operand));
    if (given.size() == 1) warnings_of_condition = state().warnings.size();
  }
  if (name == "select" && may_rule_out_wrapping(given[0]))
    state().warnings.resize(warnings_of_condition);
  if (name == "select") return apply_select(given[0], given[1], given[2], node.span);
  if (name == "clamp") {
    common_type(given, name, node.span);
    const Value raised = operation(Op::max, {given[0], given[1]}, node.span);
    return apply_operation(Op::min, {raised, given[2]}, node.span);
  }
  return operation(op.value(), given, node.span);
}

Value Scope::expand(const syntax::Def& def, const syntax::Node& node) {
  check_arity(node, def.params.size());
  Globals& home = *globals_.home_of({node.text, node.span});
  Scope body(home);
  body.use_site_ = use_site_ != nullptr ? use_site_ : this;
  for (size_t i = 0; i < def.params.size(); ++i) {
    body.declare(def.params[i], value_of(node.operands[i]));
  }
  const InProgress mark(home, {node.text, node.span});
  try {
    Value value = body.value_of(def.body);
    value.span = node.span;
    return value;
  } catch (CompileError& error) {
    auto& notes = error.diagnostics[0].notes;
    if (notes.size() < 3) notes.push_back({node.span, node.text + " is expanded here"});
    throw;
  }
}

Value Scope::local(const syntax::Node& node) {
  Scope body = nested();
  body.declare(node.names[0], value_of(node.operands[0]));
  Value value = body.value_of(node.operands[1]);
  body.warn_if_unused(node.names[0], "the local name");
  return value;
}

}  // namespace stridegen::te
