// These work on the syntax of the failed statement, and print the corrected code from it. The range
// of an undeclared index is inferred from the axis that it subscripts: in `A[i, p]`, with
// `A: f32[m, k]`, it is `p < k`. Code between backquotes in a message must compile.
#include "te/check/advice.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "te/api/print.h"
#include "tir/print.h"

namespace stridegen::te {
namespace {

using syntax::Kind;
using Names = std::set<std::string>;

// The nodes that satisfy `test`, in source order.
template <class Test>
std::vector<syntax::Expr> find_nodes(const syntax::Expr& root, const Test& test) {
  std::vector<syntax::Expr> found;
  std::vector<syntax::Expr> pending = {root};
  while (!pending.empty()) {
    const syntax::Expr node = pending.back();
    pending.pop_back();
    if (!node) continue;
    if (test(*node)) found.push_back(node);
    pending.insert(pending.end(), node->operands.rbegin(), node->operands.rend());
  }
  return found;
}

std::vector<syntax::Expr> reads_of(const std::string& tensor, const syntax::Expr& value) {
  return find_nodes(value, [&](const syntax::Node& node) {
    return node.kind == Kind::subscript && node.text == tensor;
  });
}

// ---- Undeclared indices ----

struct FreeIndices {
  Names names;
  std::vector<std::string> in_order;
  std::vector<std::string> ranges;  // "p < k"

  [[nodiscard]] bool occur_in(const syntax::Expr& expr) const {
    return !find_nodes(expr, [&](const syntax::Node& node) {
              return node.kind == Kind::name && names.contains(node.text);
            }).empty();
  }
  [[nodiscard]] bool cause(const Diagnostic& error) const {
    return std::ranges::any_of(names, [&](const std::string& name) {
      return error.message.starts_with(name + " is not declared");
    });
  }
};

// The undeclared names that are a whole subscript in `value`, apart from those in `bound`.
FreeIndices free_indices(const syntax::Expr& value, Names bound, const Scope& scope) {
  FreeIndices free;
  for (const syntax::Expr& node : find_nodes(value, [](const syntax::Node&) { return true; })) {
    if (node->kind == Kind::reduction || node->kind == Kind::local) {
      for (const syntax::Name& index : node->names) bound.insert(index.text);
    }
    const Value* read = node->kind == Kind::subscript ? scope.find_local(node->text) : nullptr;
    const auto* table = node->kind == Kind::subscript
                            ? scope.globals().find<syntax::Table>({node->text, node->span})
                            : nullptr;
    std::vector<std::string> extents;
    if (read != nullptr && read->tensor) {
      for (const tir::Expr& each : read->tensor->buffer->shape) extents.push_back(to_string(each));
    } else if (table != nullptr) {
      for (const syntax::Expr& each : table->shape) extents.push_back(to_source(each));
    }
    for (size_t axis = 0; axis < std::min(extents.size(), node->operands.size()); ++axis) {
      const syntax::Node& index = *node->operands[axis];
      if (index.kind != Kind::name || scope.knows(index.text) || bound.contains(index.text) ||
          !free.names.insert(index.text).second)
        continue;
      free.in_order.push_back(index.text);
      free.ranges.push_back(index.text + " < " + extents[axis]);
    }
  }
  return free;
}

// The part of `value` that the missing sum should enclose. As in Einstein notation, that is the
// product that holds every use of the indices. Without one, it is their term of the outermost sum.
syntax::Expr summed_term(const syntax::Expr& value, const FreeIndices& free) {
  syntax::Expr term = value;
  for (syntax::Expr node = value;;) {
    const auto uses = [&](const syntax::Expr& operand) { return free.occur_in(operand); };
    const bool is_binary = node->kind == Kind::binary;
    if (node->kind == Kind::subscript || std::ranges::count_if(node->operands, uses) != 1)
      return is_binary && node->text == "*" ? node : term;
    const bool is_outer_sum = node == term && is_binary && (node->text == "+" || node->text == "-");
    node = *std::ranges::find_if(node->operands, uses);
    if (is_outer_sum) term = node;
  }
}

void append(Diagnostic& error, const std::string& advice) {
  error.message += (error.message.ends_with('?') ? " Or, " : "; ") + advice;
}

void advise_sum(Diagnostic& error, const syntax::Expr& value, Names bound, const Scope& scope) {
  const FreeIndices free = free_indices(value, std::move(bound), scope);
  if (!free.cause(error)) return;
  append(error,
         fmt::format("to sum over {}, write `sum[{}]({})`", fmt::join(free.in_order, " and "),
                     fmt::join(free.ranges, ", "), to_source(summed_term(value, free))));
}

// For a loop's body as C or Halide has it, such as `Y[i] = max(Y[i], X[i, j])`. Returns whether the
// statement has that form, with another operation than a sum.
bool advise_reducer(Diagnostic& error, const syntax::Define& define, const Names& bound,
                    const Scope& scope) {
  const syntax::Node& step = *define.value;
  const bool is_product = step.kind == Kind::binary && step.text == "*";
  const bool is_extreme = step.kind == Kind::call && (step.text == "min" || step.text == "max");
  const FreeIndices free = free_indices(define.value, bound, scope);
  if (!(is_product || is_extreme) || step.operands.size() != 2 || !free.cause(error)) return false;
  for (size_t side = 0; side < 2; ++side) {
    const syntax::Expr& old = step.operands[side];
    if (old->kind != Kind::subscript || old->text != define.target.text || free.occur_in(old))
      continue;
    append(error, fmt::format("to reduce over {}, write `{}[{}]({})`",
                              fmt::join(free.in_order, " and "), is_product ? "prod" : step.text,
                              fmt::join(free.ranges, ", "), to_source(step.operands[1 - side])));
    return true;
  }
  return false;
}

Names variables_of(const std::vector<syntax::Range>& ranges) {
  Names names;
  for (const syntax::Range& range : ranges) names.insert(range.var().text);
  return names;
}

// ---- Recurrences ----

// The axis along which `read` looks back, if its subscripts are `indices` but for one `i - c`.
std::optional<size_t> recurrence_axis(const syntax::Node& read,
                                      const std::vector<syntax::Name>& indices) {
  if (read.operands.size() != indices.size()) return std::nullopt;
  std::optional<size_t> found;
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    const syntax::Node& index = *read.operands[axis];
    if (index.kind == Kind::name && index.text == indices[axis].text) continue;
    const bool looks_back = index.kind == Kind::binary && index.text == "-" &&
                            to_source(index.operands[0]) == indices[axis].text &&
                            index.operands[1]->kind == Kind::integer;
    if (!looks_back || found) return std::nullopt;
    found = axis;
  }
  return found;
}

// What a recurrence takes for the element before its first: a value that `parent` ignores.
syntax::Expr start_value(const syntax::Node& parent, size_t operand) {
  if (parent.kind == Kind::binary && parent.text == "*") return make(Kind::integer, "1");
  const bool is_extreme = parent.kind == Kind::call && parent.operands.size() == 2 &&
                          (parent.text == "min" || parent.text == "max");
  return is_extreme ? parent.operands[1 - operand] : make(Kind::integer, "0");
}

// Redirects the reads of `target` to `scan`. Each read that is not yet under a select gets a guard,
// which gives `start` at the start of the axis.
syntax::Expr redirect_reads(const syntax::Expr& node, const std::string& target,
                            const std::string& scan, size_t axis, bool is_guarded,
                            const syntax::Expr& start) {
  if (!node) return node;
  syntax::Node copy = *node;
  is_guarded = is_guarded || (node->kind == Kind::call && node->text == "select");
  for (size_t i = 0; i < copy.operands.size(); ++i) {
    const syntax::Expr own_start = start_value(*node, i);
    copy.operands[i] = redirect_reads(node->operands[i], target, scan, axis, is_guarded,
                                      reads_of(target, own_start).empty() ? own_start : start);
  }
  const bool is_read = node->kind == Kind::subscript && node->text == target;
  if (is_read) copy.text = scan;
  syntax::Expr result = std::make_shared<const syntax::Node>(std::move(copy));
  if (!is_read || is_guarded) return result;
  const syntax::Expr guard = make(Kind::chain, "", node->operands[axis]->operands, {{">="}});
  return make(Kind::call, "select", {guard, result, start});
}

bool looks_back_diagonally(const syntax::Node& read) {
  return std::ranges::count_if(read.operands, [](const syntax::Expr& index) {
           return index->kind == Kind::binary && index->text == "-";
         }) > 1;
}

// Returns whether the error is a definition's read of its own earlier elements.
bool advise_scan(Diagnostic& error, const syntax::Define& define, const TensorInfo& target) {
  const std::vector<syntax::Expr> reads = reads_of(target.name(), define.value);
  if (reads.empty() || reads[0]->span.offset != error.span.offset ||
      define.indices.size() != target.buffer->rank() || !target.is_written())
    return false;
  if (looks_back_diagonally(*reads[0])) {
    error.message +=
        ". Either way it reads old values: a recurrence must be a scan, such as "
        "let D[i < m, j < n] scan(i, j, f32) = ...";
    return true;
  }
  const std::optional<size_t> axis = recurrence_axis(*reads[0], define.indices);
  if (!axis || !std::ranges::all_of(reads, [&](const syntax::Expr& read) {
        return recurrence_axis(*read, define.indices) == axis;
      }))
    return false;
  std::vector<std::string> indices;
  std::vector<std::string> ranges;
  for (const syntax::Name& index : define.indices) {
    ranges.push_back(index.text + " < " + to_string(target.buffer->shape[indices.size()]));
    indices.push_back(index.text);
  }
  const std::string scan = target.name() + "_scan";
  error.message = fmt::format(
      "{0} reads its own earlier elements, which only a scan may do; write "
      "`let {1}[{2}] scan({3}, {4}) = {5}; {0}[{6}] = {1}[{6}]`{7}",
      target.name(), scan, fmt::join(ranges, ", "), indices[*axis],
      to_string(target.buffer->element),
      to_source(redirect_reads(define.value, target.name(), scan, *axis, false,
                               make(Kind::integer, "0"))),
      fmt::join(indices, ", "),
      target.role == Role::inout ? ". To read the caller's values instead, copy them with a let"
                                 : "");
  return true;
}

}  // namespace

void add_advice(Diagnostic& error, const syntax::Define& statement, const Scope& scope) {
  const std::string& name = statement.target.text;
  if (!scope.knows(name)) {
    const FreeIndices free = free_indices(statement.value, {}, scope);
    std::vector<std::string> ranges;
    for (const syntax::Name& index : statement.indices) {
      const auto found = std::ranges::find(free.in_order, index.text);
      ranges.push_back(found == free.in_order.end() ? index.text + " < ..."
                                                    : free.ranges[found - free.in_order.begin()]);
    }
    append(error, fmt::format("make it an out parameter, or write `let {}[{}]` for an intermediate "
                              "tensor",
                              name, fmt::join(ranges, ", ")));
    return;
  }
  const Value* target = scope.find_local(name);
  if (target != nullptr && target->tensor && advise_scan(error, statement, *target->tensor)) return;
  Names bound;
  for (const syntax::Name& index : statement.indices) bound.insert(index.text);
  if (!advise_reducer(error, statement, bound, scope))
    advise_sum(error, statement.value, bound, scope);
}

void add_advice(Diagnostic& error, const syntax::LetTensor& statement, const Scope& scope) {
  const std::vector<syntax::Expr> reads = reads_of(statement.name.text, statement.value);
  if (reads.empty() || !error.message.starts_with(statement.name.text + " is not declared"))
    return advise_sum(error, statement.value, variables_of(statement.ranges), scope);
  std::vector<syntax::Name> indices;
  for (const syntax::Range& range : statement.ranges) indices.push_back(range.var());
  if (const std::optional<size_t> axis = recurrence_axis(*reads[0], indices)) {
    error.message = fmt::format(
        "{} reads its own earlier elements, which only a scan may do; put `scan({}, f32)` before "
        "the =, with the type of its elements",
        statement.name.text, indices[*axis].text);
  }
}

void add_advice(Diagnostic& error, const syntax::LetValue& statement, const Scope& scope) {
  const FreeIndices free = free_indices(statement.value, {}, scope);
  if (!free.cause(error)) return;
  append(error,
         fmt::format("this let makes one scalar. For a value at each index, write `let {0}[{1}]` "
                     "and read it as `{0}[{2}]`; to add the values up, use sum[{1}](...)",
                     statement.name.text, fmt::join(free.ranges, ", "),
                     fmt::join(free.in_order, ", ")));
}

void add_advice(Diagnostic& error, const syntax::Update& statement, const Scope& scope) {
  std::vector<syntax::Expr> parts = {std::make_shared<const syntax::Node>(
      syntax::Node{Kind::subscript, statement.target.text, statement.indices})};
  parts.push_back(statement.value);
  const FreeIndices free =
      free_indices(std::make_shared<const syntax::Node>(syntax::Node{Kind::call, "", parts}),
                   variables_of(statement.ranges), scope);
  if (!free.cause(error)) return;
  std::vector<std::string> ranges;
  for (const syntax::Range& range : statement.ranges) ranges.push_back(to_source(range.chain));
  ranges.insert(ranges.end(), free.ranges.begin(), free.ranges.end());
  append(error, fmt::format("an update lists the range of each index, so write `update[{}]`",
                            fmt::join(ranges, ", ")));
}

std::string advice_for_arity(const syntax::Node& call) {
  if ((call.text != "min" && call.text != "max") || call.operands.empty()) return "";
  if (call.operands.size() == 1)
    return fmt::format("; a reduction names its range, as in `{}[j < n](X[j])`", call.text);
  std::string nested;
  for (size_t i = 1; i < call.operands.size(); ++i) nested += call.text + "(";
  nested += to_source(call.operands[0]);
  for (size_t i = 1; i < call.operands.size(); ++i)
    nested += ", " + to_source(call.operands[i]) + ")";
  return "; write `" + nested + "`";
}

std::string advice_for_arguments(const syntax::Directive& directive) {
  const std::string& primitive = directive.primitive.text;
  const bool marks_a_loop =
      primitive == "vectorize" || primitive == "unroll" || primitive == "parallel";
  if (!marks_a_loop || directive.arguments.size() != 2) return "";
  return fmt::format("; for a fixed size, split first: `split({0}, {0}o, {0}i, {1}).{2}({0}{3})`",
                     to_source(directive.arguments[0]), to_source(directive.arguments[1]),
                     primitive, primitive == "parallel" ? 'o' : 'i');
}

}  // namespace stridegen::te
