// A memoising interpreter for expressions. Each distinct node of the DAG caches its value with a
// timestamp, and is evaluated again only after a variable that it depends on has changed.
#include "te/evaluate/frame.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "te/evaluate/arithmetic.h"
#include "te/evaluate/sorted_keys.h"
#include "tir/limits.h"

namespace stridegen::te::reference {

using tir::Op;
using tir::Scalar;

void refuse(Refusal::Cause cause, std::string message) { throw Refusal{cause, std::move(message)}; }

int64_t element_count(const Shape& shape) {
  constexpr int64_t most = int64_t{1} << 28;
  if (std::ranges::any_of(shape, [](int64_t extent) { return extent <= 0; })) return 0;
  int64_t count = 1;
  for (const int64_t extent : shape) {
    if (extent > most / count) {
      refuse(Refusal::Cause::unsupported,
             fmt::format("the shape {} is too large to evaluate", to_string(shape)));
    }
    count *= extent;
  }
  return count;
}

Shape row_major_strides(const Shape& shape) {
  Shape strides(shape.size());
  uint64_t stride = 1;  // may wrap where an extent is 0
  for (size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) {
    strides[axis] = static_cast<int64_t>(stride);
  }
  return strides;
}

std::string to_string(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

Estimate& Array::at(std::span<const int64_t> index) const {
  int64_t position = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (index[axis] < 0 || index[axis] >= shape[axis]) {
      refuse(Refusal::Cause::bounds,
             fmt::format("{}{} is outside the shape {}", name,
                         to_string(Shape(index.begin(), index.end())), to_string(shape)));
    }
    position = position * shape[axis] + index[axis];
  }
  return storage->elements[offsets.empty() ? position : offsets[position]];
}

// Expressions are DAGs, so each distinct one remembers its last value.
struct Frame::Node {
  tir::Expr expr;
  std::vector<Node*> operands;
  std::vector<Node*> free_variables;
  const Array* array = nullptr;  // of a load
  bool is_carried = false;       // it reads the scan that is being defined
  bool is_index = false;         // a variable that a range binds
  Estimate value;                // in the compute type
  uint64_t time = 0;             // when `value` was computed or assigned; 0 for never
  // Of a sort: its keys, which serve every rank, by the values of the variables that they depend
  // on.
  std::map<std::vector<uint64_t>, SortedKeys> sorted;
  uint64_t sorted_time = 0;
};

namespace {

struct Factor {
  Frame::Node* node;
  bool divides;
};

// The factors of a float sum's term, unless there is only one way to multiply them.
std::vector<Factor> movable_factors(const Frame::Node& sum) {
  constexpr size_t most = 64;
  std::vector<Factor> factors;
  std::vector<Factor> pending = {{sum.operands[0], false}};
  while (!pending.empty()) {
    const auto [node, divides] = pending.back();
    pending.pop_back();
    const Op op = node->expr.op();
    if ((op == Op::mul || op == Op::div) && factors.size() + pending.size() < most) {
      pending.push_back({node->operands[0], divides});
      pending.push_back({node->operands[1], divides != (op == Op::div)});
    } else if (op == Op::cast && node->expr.scalar() == Scalar::f32 &&
               is_half(node->expr[0].scalar())) {
      pending.push_back({node->operands[0], divides});  // the half is held as an f32 already
    } else {
      factors.push_back({node, divides});
    }
  }
  const auto stays = [&](const Factor& factor) {
    for (size_t at = 1; at < sum.operands.size() && !factor.divides; at += 2) {
      if (std::ranges::count(factor.node->free_variables, sum.operands[at]) != 0) return true;
    }
    return false;
  };
  const bool is_fixed =
      factors.size() == 1 || (factors.size() == 2 && std::ranges::all_of(factors, stays));
  return is_fixed || !tir::is_float(sum.expr.scalar()) ? std::vector<Factor>() : factors;
}

}  // namespace

Frame::Frame(tir::Device device) : device_(device) {}
Frame::~Frame() = default;

Frame::Node& Frame::node_for(const tir::Expr& expr) {
  const bool is_variable = expr.op() == Op::variable;
  std::unique_ptr<Node>& entry = is_variable ? variables_[expr->id] : nodes_[&*expr];
  if (entry) return *entry;
  entry = std::make_unique<Node>();
  Node& node = *entry;
  node.expr = expr;
  if (is_variable) node.free_variables = {&node};
  node.is_carried = carried_ && expr->buffer == carried_;
  for (const tir::Expr& operand : expr->operands) {
    node.operands.push_back(&node_for(operand));
    node.is_carried = node.is_carried || node.operands.back()->is_carried;
    for (Node* variable : node.operands.back()->free_variables) {
      if (std::ranges::count(node.free_variables, variable) == 0) {
        node.free_variables.push_back(variable);
      }
    }
  }
  if (expr.op() == Op::reduce) {
    for (size_t at = 1; at < node.operands.size(); at += 2) {
      std::erase(node.free_variables, node.operands[at]);
    }
  }
  return node;
}

void Frame::assign(Node& variable, Estimate value) {
  variable.value = value;
  variable.time = ++clock_;
}

void Frame::set(const tir::Var& variable, Estimate value) { assign(node_for(variable), value); }
void Frame::set_index(const tir::Var& variable, Estimate value) {
  node_for(variable).is_index = true;
  set(variable, value);
}
void Frame::unset(const tir::Var& variable) { node_for(variable).time = 0; }

tir::Exprs Frame::unbound_in(const tir::Expr& expr) {
  tir::Exprs unbound;
  for (const Node* variable : node_for(expr).free_variables) {
    if (variable->time == 0) unbound.push_back(variable->expr);
  }
  return unbound;
}

void Frame::put(const tir::Buffer& buffer, Array array) {
  arrays_[buffer->id] = std::move(array);
  memory_changed_ = ++clock_;
}

const Array& Frame::array(const tir::Buffer& buffer) {
  if (!arrays_.contains(buffer->id)) {
    expect(buffer->scope == tir::Scope::table, "the evaluator met a tensor before its definition");
    auto table = std::make_shared<Storage>(Storage{buffer->element, integers(buffer->shape)});
    for (const tir::Expr& value : buffer->constants) table->elements.push_back(evaluate(value));
    table->strides = row_major_strides(table->shape);
    arrays_[buffer->id] = {buffer->name, table->shape, table};
  }
  return arrays_[buffer->id];
}

Estimate Frame::evaluate(const tir::Expr& expr) {
  return narrowed(evaluate_unrounded(expr), expr.scalar());
}

Estimate Frame::evaluate_unrounded(const tir::Expr& expr) { return value_of(node_for(expr)); }

int64_t Frame::integer(const tir::Expr& expr) {
  return static_cast<int64_t>(to_integer(evaluate(expr), expr.scalar()));
}

Shape Frame::integers(const tir::Exprs& exprs) {
  Shape values;
  for (const tir::Expr& expr : exprs) values.push_back(integer(expr));
  return values;
}

Estimate Frame::value_of(Node& node) {
  if (node.expr.op() == Op::variable) {
    expect(node.time != 0, "the evaluator met a variable without a value");
    return node.value;
  }
  bool is_current = node.time >= memory_changed_;
  for (const Node* variable : node.free_variables) is_current &= node.time >= variable->time;
  if (!is_current) {
    node.value = recompute(node);
    node.time = clock_;
  }
  return node.value;
}

// An f16 or a bf16 that is rounded anywhere in a kernel is rounded everywhere.
Estimate Frame::operand_of(Node& node) {
  const Estimate value = value_of(node);
  const bool stays_held = node.is_carried || node.expr.op() == Op::constant;
  return stays_held ? value : perhaps_rounded(value, node.expr.scalar());
}

Estimate Frame::cast(Node& node) {
  Node& source = *node.operands[0];
  const Scalar to = node.expr.scalar();
  const Scalar from = source.expr.scalar();
  if (node.expr.op() == Op::bitcast) {
    return widened(compute(Op::bitcast, to, from, {narrowed(value_of(source), from)}, device_), to);
  }
  const Estimate value = from == to ? value_of(source) : operand_of(source);
  const Estimate result = compute(Op::cast, to, compute_type(from), {value}, device_);
  const bool is_size = from == Scalar::i64 && !source.expr->reads_memory &&
                       !source.expr->has_reduction &&
                       std::ranges::none_of(source.free_variables, &Node::is_index);
  if (is_size && to == Scalar::f16 && std::isinf(to_real(result, to))) {
    refuse(Refusal::Cause::limit,
           fmt::format("the size {} does not fit in f16", te::to_string(value, from)));
  }
  return widened(result, to);
}

Estimate Frame::recompute(Node& node) {
  const tir::ExprNode& expr = *node.expr;
  const Scalar type = compute_type(expr.type.scalar);
  const auto operand = [&](size_t at) { return value_of(*node.operands[at]); };
  switch (expr.op) {
    case Op::constant:
      return tir::is_float(type) ? from_real(expr.real, type) : from_integer(expr.integer, type);
    case Op::cast:
    case Op::bitcast: return cast(node);
    case Op::load: return load(node);
    case Op::reduce: return tir::sorts(expr.reducer) ? sort(node) : reduce(node);
    case Op::select: {
      const Estimate condition = operand(0);
      return condition.is_known() ? operand(condition.bits != 0 ? 1 : 2) : unknown_value;
    }
    case Op::logical_and:
    case Op::logical_or: {
      const Estimate left = operand(0);
      const bool decides = (left.bits != 0) == (expr.op == Op::logical_or);
      return decides || !left.is_known() ? left : operand(1);
    }
    default: {
      const Scalar from = expr.operands[0].scalar();
      // Rounding is monotonic, so these give the same whether it comes before them or after.
      const bool passes_on =
          expr.op == Op::min || expr.op == Op::max || expr.op == Op::neg || expr.op == Op::abs;
      Operands values;
      for (size_t at = 0; at < node.operands.size(); ++at) {
        const bool is_rounded = is_comparison(expr.op) && expr.operands[at].op() != Op::constant;
        values.at(at) = is_rounded  ? widened(narrowed(operand(at), from), from)
                        : passes_on ? operand(at)
                                    : operand_of(*node.operands[at]);
      }
      return compute(expr.op, type, compute_type(from), values, device_);
    }
  }
}

Estimate Frame::load(Node& node) {
  const size_t rank = node.operands.size() - 1;
  if (value_of(*node.operands[rank]).bits == 0) return unknown_value;
  std::array<int64_t, limits::rank> index;
  // Beside a subscript that is not known, the others must still be in bounds.
  bool is_known = true;
  for (size_t axis = 0; axis < rank; ++axis) {
    const Estimate subscript = value_of(*node.operands[axis]);
    is_known = is_known && subscript.is_known();
    index.at(axis) = subscript.is_known()
                         ? static_cast<int64_t>(to_integer(subscript, node.expr[axis].scalar()))
                         : 0;
  }
  if (node.array == nullptr) node.array = &array(node.expr->buffer);
  const Estimate element = node.array->at({index.data(), rank});
  if (!is_known) return unknown_value;
  if (node.expr.scalar() == Scalar::boolean) return {element.bits != 0, element.error};
  return node.expr->buffer == carried_ ? element : widened(element, node.expr.scalar());
}

Estimate Frame::reduce(Node& node) {
  Node& body = *node.operands[0];
  const Scalar type = body.expr.scalar();
  const tir::Reducer reducer = node.expr->reducer;
  const std::vector<Factor> factors =
      reducer == tir::Reducer::sum ? movable_factors(node) : std::vector<Factor>();
  const auto term = [&] {
    if (reducer == tir::Reducer::argmax || reducer == tir::Reducer::argmin)
      return widened(narrowed(value_of(body), type), type);
    if (reducer != tir::Reducer::sum && reducer != tir::Reducer::prod) return value_of(body);
    std::vector<double> numbers;
    for (const auto& [factor, divides] : factors) {
      const double number = to_real(value_of(*factor), compute_type(type));
      numbers.push_back(divides ? 1 / number : number);
    }
    return numbers.empty() ? operand_of(body)
                           : perhaps_regrouped(operand_of(body), numbers, compute_type(type));
  };
  Accumulator accumulator(reducer, compute_type(type), device_);
  const bool is_known =
      iterate(std::span(node.operands).subspan(1), [&] { accumulator.add(term()); });
  return is_known ? accumulator.result() : unknown_value;
}

Estimate Frame::sort(Node& node) {
  Node& key = *node.operands[0];
  const Scalar type = key.expr.scalar();
  if (node.sorted_time < memory_changed_) node.sorted.clear();
  node.sorted_time = clock_;
  std::vector<uint64_t> row;
  for (const Node* part : {&key, node.operands[2]}) {
    for (const Node* variable : part->free_variables) {
      if (variable != node.operands[1]) row.push_back(variable->value.bits);
    }
  }
  if (!node.sorted.contains(row)) {
    std::vector<Estimate> keys;
    const bool is_known = iterate(std::span(node.operands).subspan(1, 2), [&] {
      keys.push_back(widened(narrowed(value_of(key), type), type));
    });
    if (!is_known) return unknown_value;
    node.sorted.try_emplace(row, std::move(keys), compute_type(type));
  }
  const SortedKeys& sorted = node.sorted.at(row);
  const Estimate count = value_of(*node.operands[4]);
  if (!count.is_known()) return unknown_value;
  const auto rank = static_cast<int64_t>(count.bits - 1);
  if (rank < 0 || rank >= sorted.size()) {
    refuse(Refusal::Cause::bounds,
           fmt::format("a sort of {} keys has no rank {}", sorted.size(), rank));
  }
  return gives_index(node.expr->reducer) ? sorted.index_at(rank) : sorted.key_at(rank);
}

// `ranges` holds a variable, its extent, the next variable, and so on.
bool Frame::iterate(std::span<Node* const> ranges, const std::function<void()>& visit) {
  if (ranges.empty()) {
    visit();
    return true;
  }
  Node& variable = *ranges[0];
  variable.is_index = true;
  const Estimate extent = value_of(*ranges[1]);
  const tir::Wide count = to_integer(extent, ranges[1]->expr.scalar());
  // A shared reduction may stand inside a copy of itself.
  const Estimate outer = variable.value;
  const bool was_bound = variable.time != 0;
  bool is_known = extent.is_known();
  for (int64_t at = 0; at < count && is_known; ++at) {
    assign(variable, {static_cast<uint64_t>(at)});
    is_known = iterate(ranges.subspan(2), visit);
  }
  assign(variable, outer);
  if (!was_bound) variable.time = 0;
  return is_known;
}

bool Frame::for_each_point(const tir::Ranges& ranges, const std::function<void()>& visit) {
  std::vector<Node*> nodes;
  for (const tir::Range& range : ranges) {
    // Other extents may be vast where one is 0.
    if (unbound_in(range.extent).empty() && integer(range.extent) <= 0) return true;
    nodes.push_back(&node_for(range.var));
    nodes.push_back(&node_for(range.extent));
  }
  return iterate(nodes, visit);
}

}  // namespace stridegen::te::reference
