// The printer that OpenCL C and GLSL share. Three things need care:
//
// - Integers of under 32 bits are computed in 32, and wrapped to their own range afterwards.
// - Where a language leaves an operation undefined, such as signed overflow in C, it is printed in
//   a form that is defined, usually on unsigned values.
// - Expressions are DAGs, so common subexpressions are printed once, into temporaries.
#include "targets/shader/c_like.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "targets/c_names.h"
#include "targets/shader/shader.h"

namespace stridegen::targets {
namespace {

using namespace tir;

template <class... Args>
std::string fill(const char* pattern, const Args&... args) {
  return fmt::vformat(pattern, fmt::make_format_args(args...));
}

// A short innermost loop is left for the driver to unroll, which keeps the shader's code small.
bool is_worth_unrolling(const For& loop) {
  constexpr Wide max_iterations = 16;
  bool is_innermost = true;
  walk(loop.body,
       [&](const Stmt& stmt) { is_innermost = is_innermost && stmt.as<For>() == nullptr; });
  return is_innermost && as_integer(loop.begin) &&
         as_integer(loop.end).value_or(max_iterations + 1) <= max_iterations;
}

void add_once(std::vector<Buffer>& buffers, const Buffer& buffer) {
  const auto is_same = [&](const Buffer& each) {
    return each->handle == buffer->handle && each->element == buffer->element;
  };
  if (std::ranges::none_of(buffers, is_same)) buffers.push_back(buffer);
}

}  // namespace

CLikePrinter::CLikePrinter(const Dialect& dialect, std::string shader)
    : dialect_(dialect), shader_(std::move(shader)) {}

std::string CLikePrinter::body(const Stmt& stmt) {
  statement(stmt);
  return std::exchange(text_, "");
}

// ---- Names and types ----

std::string CLikePrinter::fresh(const std::string& wanted) {
  const std::string plain = shader_identifier(wanted);
  std::string name = shader_variable_name(plain);
  for (int count = 2; !taken_.insert(name).second; ++count)
    name = shader_variable_name(plain + std::to_string(count));
  return name;
}

std::string CLikePrinter::name_of(const Var& var) {
  std::string& name = variables_[var];
  if (name.empty()) name = fresh(var->name);
  return name;
}

std::string CLikePrinter::name_of(const Buffer& buffer, bool as_vectors) {
  std::string& name = buffers_[{buffer->handle->id, buffer->element, as_vectors}];
  if (!name.empty()) return name;
  return name = fresh(buffer->scope == Scope::table ? shader_ + "_" + buffer->name
                                                    : buffer->name + (as_vectors ? "_x4" : ""));
}

std::string CLikePrinter::stored_type(Scalar type) const {
  return dialect_.types.at(type == Scalar::boolean ? Scalar::u8 : type);
}

std::string CLikePrinter::value_type(Type type) const {
  if (type.is_vector()) return dialect_.vector_type(held_type(type.scalar));
  return type.scalar == Scalar::boolean ? "bool" : stored_type(held_type(type.scalar));
}

std::string CLikePrinter::cast_to(Scalar type, const std::string& value) const {
  return fill(dialect_.cast, stored_type(type), value);
}

// Wraps a 32-bit result to the range of an 8- or 16-bit type.
std::string CLikePrinter::wrapped(Scalar type, const std::string& value) const {
  if (bits(type) >= 32) return value;
  const int64_t mask = (int64_t{1} << bits(type)) - 1;
  if (is_unsigned(type)) return fmt::format("({} & {}u)", value, mask);
  return fmt::format("((({0} & {1}) ^ {2}) - {2})", value, mask, (mask + 1) / 2);
}

// ---- Expressions ----

std::string CLikePrinter::constant(const Expr& expr) {
  const Scalar type = held_type(expr.scalar());
  if (expr.scalar() == Scalar::boolean) return is_true(expr) ? "true" : "false";
  if (is_float(type) &&
      !std::isnormal(type == Scalar::f32 ? static_cast<float>(expr->real) : 1.0F) &&
      expr->real != 0) {
    return dialect_.bitcast(type, Scalar::u32,
                            fmt::format("0x{:X}u", float_bits(expr->real, type)));
  }
  if (type == Scalar::f64 && !std::isfinite(expr->real))
    return cast_to(type, constant(make_float(expr->real, Scalar::f32)));
  std::string text;
  if (is_float(type)) {
    text = float_text(expr->real, type) +
           (type == Scalar::f32 ? dialect_.float_suffix : dialect_.double_suffix);
  } else {
    const std::string suffix =
        std::string(is_signed(type) ? "" : "u") + (bits(type) == 64 ? dialect_.long_suffix : "");
    // The most negative value has no literal, as its magnitude does not fit the type.
    const bool is_lowest = is_signed(type) && expr->integer == lowest(type);
    text = tir::to_string(expr->integer + (is_lowest ? 1 : 0)) + suffix + (is_lowest ? " - 1" : "");
  }
  return text[0] == '-' ? "(" + text + ")" : text;
}

std::string CLikePrinter::constants_of(const Buffer& table) {
  const auto listed = [&](const Expr& value) -> std::string {
    if (dialect_.has_constant_bitcasts || !is_float(value.scalar())) return bare(value);
    // A driver's NAN and INFINITY may be bitcasts, as NVIDIA's are.
    if (std::isnan(value->real)) return "0.0f / 0.0f";
    if (std::isinf(value->real)) return value->real < 0 ? "-1.0f / 0.0f" : "1.0f / 0.0f";
    return float_text(value->real, value.scalar()) +
           (value.scalar() == Scalar::f32 ? dialect_.float_suffix : dialect_.double_suffix);
  };
  std::string text;
  for (const Expr& value : table->constants) text += (text.empty() ? "" : ", ") + listed(value);
  return text.empty() ? constant(make_int(0, table->element)) : text;
}

std::string CLikePrinter::subscript(const Expr& index) {
  const bool narrows = !dialect_.has_pointers && index.scalar() == Scalar::i64;
  return narrows ? cast_to(Scalar::u32, expression(index)) : bare(index);
}

std::string CLikePrinter::texel_coordinates(const Buffer& image, const Exprs& indices) {
  std::vector<std::string> parts;
  for (const Expr& index : indices) {
    const Expr& first = index.op() == Op::ramp ? index[0] : index;
    parts.push_back(first.scalar() == Scalar::index ? expression(first)
                                                    : cast_to(Scalar::i32, expression(first)));
  }
  if (image->channels > 1) parts.back() += " >> 2";
  return parts.size() == 2 ? fill(dialect_.coordinates_2d, parts[1], parts[0])
                           : fill(dialect_.coordinates_3d, parts[2], parts[1], parts[0]);
}

std::string CLikePrinter::vector_buffer(const Buffer& buffer) {
  add_once(read_as_vectors, buffer);
  return name_of(buffer, !dialect_.has_pointers && buffer->scope != Scope::shared);
}

std::string CLikePrinter::shared_declaration(const Buffer& buffer) {
  const bool holds_vectors = std::ranges::any_of(
      read_as_vectors, [&](const Buffer& each) { return each->handle == buffer->handle; });
  const int lanes = holds_vectors ? 4 : 1;
  return fmt::format("{} {}[{}]", value_type({buffer->element, lanes}), name_of(buffer),
                     to_string(ceil_div(buffer->shape[0], lanes)));
}

// A pointer moves by elements, which spares a shift; an array of vectors is indexed by vectors.
std::string CLikePrinter::vector_subscript(const Buffer& buffer, const Expr& first) {
  const bool is_pointer = dialect_.has_pointers && buffer->scope != Scope::shared;
  return subscript(is_pointer ? first : apply(Op::shr_in_range, {first, 2}));
}

std::string CLikePrinter::read(const Expr& load) {
  const Buffer& buffer = load->buffer;
  std::string text;
  if (buffer->scope == Scope::table) add_once(tables, buffer);
  if (buffer->scope == Scope::texture) {
    text =
        dialect_.read_texel(buffer, name_of(buffer), texel_coordinates(buffer, indices_of(load)));
    if (load.lanes() == 1) text += ".x";
  } else if (load.lanes() > 1) {
    text =
        fill(buffer->scope == Scope::shared ? load_element : dialect_.load_vector,
             vector_buffer(buffer), vector_subscript(buffer, load[0][0]), value_type(load.type()));
  } else {
    text = name_of(buffer) + "[" + subscript(load[0]) + "]";
    if (is_bound(buffer) && bits(buffer->element) < 32)
      text = cast_to(held_type(buffer->element), text);
    if (is_bound(buffer) && buffer->element == Scalar::boolean) text = "(" + text + " != 0u)";
  }
  if (is_true(predicate_of(load))) return text;
  // workgroup/tiled_product.cc relies on the 0.
  std::string zero = constant(make_int(0, load.scalar()));
  if (load.lanes() > 1) zero = fill(dialect_.make_vector, value_type(load.type()), zero);
  return fmt::format("({} ? {} : {})", expression(predicate_of(load)), text, zero);
}

std::string CLikePrinter::conversion(const Expr& expr) {
  const Scalar to = expr.scalar();
  const Scalar from = expr[0].scalar();
  std::string value = expression(expr[0]);
  if (expr.op() == Op::bitcast) return dialect_.bitcast(to, from, value);
  if (from == Scalar::boolean) {
    return fmt::format("({} ? {} : {})", value, constant(make_int(1, to)),
                       constant(make_int(0, to)));
  }
  if (held_type(to) != held_type(from)) value = cast_to(held_type(to), value);
  const bool keeps_value = is_float(to) || is_float(from) ||
                           (lowest(to) <= lowest(from) && highest(from) <= highest(to));
  return keeps_value ? value : wrapped(to, value);
}

// Prints the integer operations whose result may overflow its type.
std::string CLikePrinter::integer_arithmetic(const Expr& expr) {
  const Scalar type = expr.scalar();
  const Scalar held = held_type(type);
  const Scalar natural = integer_type(bits(held), false);
  const Op op = expr.op();
  const bool divides = op == Op::quotient || op == Op::remainder;
  // Vulkan leaves signed division undefined for negatives, and C signed overflow.
  const bool as_unsigned =
      is_signed(type) && (divides || (!dialect_.signed_overflow_wraps && type != Scalar::index &&
                                      (bits(type) >= 32 || op == Op::shl_in_range)));
  const auto operand = [&](size_t i) {
    return as_unsigned ? cast_to(natural, expression(expr[i])) : expression(expr[i]);
  };
  std::string text;
  if (expr->operands.size() == 1) {
    const std::string value = operand(0);
    text = op == Op::abs ? fmt::format("({0} < 0 ? -{1} : {1})", expression(expr[0]), value)
                         : "(" + to_string(op) + value + ")";
  } else {
    const std::string sign = op == Op::quotient       ? "/"
                             : op == Op::remainder    ? "%"
                             : op == Op::shl_in_range ? "<<"
                                                      : to_string(op);
    const std::string left = operand(0);
    text = "(" + left + " " + sign + " " + operand(1) + ")";
  }
  if (as_unsigned) text = cast_to(held, text);
  return divides ? text : wrapped(type, text);
}

std::string CLikePrinter::operation(const Expr& expr) {
  const Op op = expr.op();
  std::vector<std::string> parts;
  for (const Expr& operand : expr->operands) parts.push_back(expression(operand));
  const auto infix = [&](const std::string& sign) {
    return "(" + parts[0] + " " + sign + " " + parts[1] + ")";
  };
  const Scalar operand_type = expr[0].scalar();
  switch (op) {
    case Op::select: return fill(dialect_.select, parts[0], parts[1], parts[2]);
    case Op::logical_not: return "(!" + parts[0] + ")";
    case Op::shr_in_range: return infix(">>");
    case Op::shuffle:
      if (expr.lanes() == 1) return parts[0] + "." + "xyzw"[expr->immediates[0]];
      return fill(dialect_.make_vector, value_type(expr.type()),
                  fmt::format("{}", fmt::join(parts, ", ")));
    // These three use integer operations on the bits, which a driver's fast-math cannot change.
    case Op::is_nan:
    case Op::neg:
    case Op::abs: {
      const Scalar word = integer_type(bits(operand_type), false);
      if (operand_type == Scalar::f64 && op != Op::is_nan)
        return op == Op::neg ? "(-" + parts[0] + ")" : fill(dialect_.functions.at(op), parts[0]);
      const Wide sign = Wide{1} << (bits(word) - 1);
      const std::string changed = fmt::format(
          "({} {} {})", dialect_.bitcast(word, operand_type, parts[0]), op == Op::neg ? "^" : "&",
          constant(make_int(op == Op::neg ? sign : sign - 1, word)));
      if (op != Op::is_nan) return dialect_.bitcast(operand_type, word, changed);
      return fmt::format("({} > {})", changed,
                         constant(make_int(float_bits(HUGE_VAL, operand_type), word)));
    }
    case Op::ne:
      // GLSL's != may be the ordered one, which is false for NaN.
      return is_float(operand_type) ? "(!" + infix("==") + ")" : infix("!=");
    default: break;
  }
  if (const auto found = dialect_.functions.find(op); found != dialect_.functions.end()) {
    return fill(found->second, fmt::format("{}", fmt::join(parts, ", ")));
  }
  const std::string name = to_string(op);
  return is_identifier(name) ? fmt::format("{}({})", name, fmt::join(parts, ", ")) : infix(name);
}

std::string CLikePrinter::expression(const Expr& expr) {
  if (const auto found = temporaries_.find(expr); found != temporaries_.end()) return found->second;
  switch (expr.op()) {
    case Op::constant: return constant(expr);
    case Op::variable:
      return expr.scalar() == Scalar::boolean ? "(" + name_of(expr) + " != 0u)" : name_of(expr);
    case Op::load: return read(expr);
    case Op::cast:
    case Op::truncate:
    case Op::bitcast: return conversion(expr);
    case Op::add:
    case Op::sub:
    case Op::mul:
    case Op::neg:
    case Op::abs:
    case Op::bit_not:
    case Op::quotient:
    case Op::remainder:
    case Op::shl_in_range:
      return is_float(expr.scalar()) ? operation(expr) : integer_arithmetic(expr);
    default: return operation(expr);
  }
}

// Prints an expression without its outermost parentheses.
std::string CLikePrinter::bare(const Expr& expr) {
  std::string text = expression(expr);
  int open = 0;
  for (size_t at = 0; at + 1 < text.size(); ++at) {
    open += text[at] == '(' ? 1 : text[at] == ')' ? -1 : 0;
    if (open == 0) return text;
  }
  return text.size() > 2 ? text.substr(1, text.size() - 2) : text;
}

// ---- Statements ----

void CLikePrinter::line(const std::string& text) {
  text_ += std::string(2 * depth_, ' ') + text + "\n";
}

// Declares temporaries for common subexpressions, and for enough others to keep lines short.
void CLikePrinter::name_temporaries(const Exprs& roots) {
  constexpr int max_nodes_in_a_line = 12;
  ExprMap<int> uses;
  ExprMap<int> sizes;
  ExprSet results(roots.begin(), roots.end());  // where float arithmetic ends
  Exprs order;
  const std::function<void(const Expr&)> count = [&](const Expr& expr) {
    if (expr->operands.empty() || temporaries_.contains(expr) || ++uses[expr] > 1) return;
    if (expr.op() == Op::select_rare) {
      count(expr[0]);
      count(expr[2]);
    } else {
      std::ranges::for_each(expr->operands, count);
    }
    if (expr.op() == Op::abs && !is_float(expr.scalar())) count(expr[0]);  // printed more than once
    if (!is_float(expr.scalar())) results.insert(expr->operands.begin(), expr->operands.end());
    order.push_back(expr);
  };
  std::ranges::for_each(roots, count);
  for (const Expr& expr : order) {
    if (expr.op() == Op::select_rare) {
      const std::string name = print_rare_select(expr);
      temporaries_[expr] = name;
      continue;
    }
    int size = 1;
    for (const Expr& operand : expr->operands) size += sizes[operand];
    // In GLSL only what flows into a `precise` variable is computed as written.
    const bool rounds = is_float(expr.scalar()) && *dialect_.temporary != '\0' &&
                        expr.op() != Op::load && results.contains(expr);
    if (expr.op() == Op::ramp || (uses[expr] == 1 && size < max_nodes_in_a_line && !rounds)) {
      sizes[expr] = size;
      continue;
    }
    const std::string name = fmt::format("t_{}", ++temporary_count_);
    line(fmt::format("{}{} {} = {};", is_float(expr.scalar()) ? dialect_.temporary : "",
                     value_type(expr.type()), name, bare(expr)));
    temporaries_[expr] = name;
  }
}

// Computes the costly side behind a branch. Returns the name of the result.
std::string CLikePrinter::print_rare_select(const Expr& expr) {
  std::string name = fmt::format("t_{}", ++temporary_count_);
  line(fmt::format("{}{} {} = {};", is_float(expr.scalar()) ? dialect_.temporary : "",
                   value_type(expr.type()), name, bare(expr[2])));
  line("if (" + bare(expr[0]) + ") {");
  ++depth_;
  ExprMap<std::string> outside = temporaries_;
  name_temporaries({expr[1]});
  line(name + " = " + bare(expr[1]) + ";");
  temporaries_ = std::move(outside);
  --depth_;
  line("}");
  return name;
}

void CLikePrinter::nested(const std::string& head, const Stmt& stmt) {
  line(head + (head.empty() ? "{" : " {"));
  ++depth_;
  statement(stmt);
  --depth_;
}

void CLikePrinter::print_loop(const For& loop) {
  const std::string type = value_type(loop.var.type());
  const std::string name = variables_[loop.var] = fresh(loop.var->name);
  if (loop.kind == LoopKind::serial) {
    const std::string begin = bare(loop.begin);
    if (is_worth_unrolling(loop)) line(dialect_.unroll_hint);
    nested(fmt::format("for ({0} {1} = {2}; {1} < {3}; ++{1})", type, name, begin,
                       expression(loop.end)),
           loop.body);
    line("}");
    return;
  }
  const int axis = grid_axis(loop.kind);
  const std::string grid_index =
      fill(is_block(loop.kind) ? dialect_.block_index : dialect_.thread_index, axis, "xyz"[axis]);
  line(fmt::format("{} {} = {};", type, name, cast_to(held_type(loop.var.scalar()), grid_index)));
  statement(loop.body);
}

void CLikePrinter::print_compare_exchange_loop(const Store& store) {
  const std::string element = name_of(store.buffer) + "[" + subscript(store.indices[0]) + "]";
  const std::string seen = fresh("seen");
  const std::string found = fresh("found");
  // Even the first read is atomic, so that it does not race with another thread's write.
  line(fmt::format("for (uint {} = {};;) {{", seen,
                   fill(dialect_.compare_exchange, element, "0u", "0u")));
  ++depth_;
  for (const Expr& each : find_all(store.value, Op::load)) {
    if (each->buffer->handle == store.buffer->handle) temporaries_[each] = seen;
  }
  name_temporaries({store.value});
  line(fmt::format("uint {} = {};", found,
                   fill(dialect_.compare_exchange, element, seen, bare(store.value))));
  line(fmt::format("if ({} == {}) break;", found, seen));
  line(fmt::format("{} = {};", seen, found));
  --depth_;
  line("}");
}

void CLikePrinter::print_store(const Store& store) {
  const Buffer& buffer = store.buffer;
  const Expr& index = store.indices.back();
  std::string value = bare(store.value);
  if (buffer->scope == Scope::texture) {
    if (store.value.lanes() == 1)
      value = fill(dialect_.make_vector, value_type({buffer->element, 4}), value);
    line(dialect_.write_texel(buffer, name_of(buffer), texel_coordinates(buffer, store.indices),
                              value) +
         ";");
    return;
  }
  if (store.value.lanes() > 1) {
    line(fill(buffer->scope == Scope::shared ? store_element : dialect_.store_vector,
              vector_buffer(buffer), vector_subscript(buffer, index[0]), value,
              value_type(store.value.type())) +
         ";");
    return;
  }
  if (is_bound(buffer) && buffer->element == Scalar::boolean)
    value = expression(store.value) + " ? 1u : 0u";
  if (is_bound(buffer) && bits(buffer->element) < 32)
    value = cast_to(buffer->element, "(" + value + ")");
  const std::string element = name_of(buffer) + "[" + subscript(index) + "]";
  const auto atomic = dialect_.atomics.find(store.mode);
  line((atomic != dialect_.atomics.end() ? fill(atomic->second, element, value)
                                         : element + " = " + value) +
       ";");
}

void CLikePrinter::statement(const Stmt& stmt) {
  const auto* store = stmt.as<Store>();
  if (store != nullptr && !is_true(store->predicate)) {
    Store always = *store;
    always.predicate = make_bool(true);
    statement(If{store->predicate, always, {}});
    return;
  }
  temporaries_.clear();
  const bool is_retried = store != nullptr && store->mode == StoreMode::compare_exchange;
  const auto* loop = stmt.as<For>();
  if (loop == nullptr || loop->kind == LoopKind::serial)
    name_temporaries(is_retried ? store->indices : own_exprs(stmt));

  if (const auto* list = stmt.as<Block>()) {
    for (const Stmt& each : list->stmts) statement(each);
  } else if (const auto* let = stmt.as<Let>()) {
    const std::string value = bare(let->value);
    variables_[let->var] = fresh(let->var->name);
    line(fmt::format("{} {} = {};", value_type(let->var.type()), name_of(let->var), value));
  } else if (loop != nullptr) {
    print_loop(*loop);
  } else if (const auto* choice = stmt.as<If>()) {
    nested("if (" + bare(choice->condition) + ")", choice->then_case);
    if (!choice->else_case.is_empty()) nested("} else", choice->else_case);
    line("}");
  } else if (store != nullptr) {
    is_retried ? print_compare_exchange_loop(*store) : print_store(*store);
  } else if (const auto* allocate = stmt.as<Allocate>()) {
    const Buffer& buffer = allocate->buffer;
    if (buffer->scope == Scope::shared) return add_once(shared, buffer);
    buffers_.erase({buffer->handle->id, buffer->element, false});
    line(fmt::format("{} {}[{}];", value_type(buffer->element), name_of(buffer),
                     bare(max(buffer->shape[0], 1))));
  } else {
    expect(stmt.as<Barrier>() != nullptr, "a shader holds a statement of the host's");
    line(dialect_.barrier);
  }
}

}  // namespace stridegen::targets
