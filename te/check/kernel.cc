// Checks one kernel, and builds its te::Kernel.
//
// Parameters come first, since their shapes declare the symbols. Each statement then has its
// expressions typed by a Scope, and its reads and writes checked by the OrderChecker. A statement
// that fails is skipped, so that one run reports every independent error.
#include "te/check/kernel.h"

#include <algorithm>

#include "te/api/print.h"
#include "te/check/advice.h"
#include "te/check/attributes.h"
#include "te/check/order.h"
#include "te/check/scans.h"
#include "te/check/views.h"
#include "tir/limits.h"
#include "tir/print.h"
#include "tir/rewrite.h"

namespace stridegen::te {
namespace {

using syntax::Kind;
using tir::Op;
using tir::Scalar;

class KernelChecker {
 public:
  KernelChecker(Scope scope, const FindCallee& find_callee)
      : scope_(std::move(scope)), find_callee_(find_callee) {}

  std::shared_ptr<Kernel> run(const syntax::Kernel& source, const std::string& name) {
    kernel_ = {.name = name, .span = source.name.span, .linkage = source.linkage};
    attempt([&] { add_params(source.params); });
    errors_.throw_if_any();
    for (const syntax::Statement& statement : source.body) {
      std::visit([&](const auto& each) { add_or_recover(each); }, statement);
      if (scope_.state().expansion > limits::expansion) break;
    }
    if (!failed_ && source.linkage == Linkage::defined) {
      order_.check_complete();
      kernel_.in_place = order_.in_place_pairs(kernel_.params);
      warn_of_unused_names(source);
    }
    errors_.throw_if_any();
    return failed_ ? nullptr : std::make_shared<Kernel>(std::move(kernel_));
  }

 private:
  template <class Work>
  bool attempt(const Work& work) {
    bool succeeded = false;
    try {
      succeeded = errors_.attempt(work);
    } catch (const AlreadyReported&) {
      succeeded = false;
    }
    failed_ = failed_ || !succeeded;
    return succeeded;
  }

  template <class Source>
  void add_or_advise(const Source& source) try {
    add(source);
  } catch (CompileError& error) {
    if constexpr (requires { source.value; }) add_advice(error.diagnostics[0], source, scope_);
    throw;
  }

  // Error recovery: after a statement fails, what it would have declared or written counts as
  // present, so that later statements report only their own errors.
  template <class Source>
  void add_or_recover(const Source& source) {
    if (attempt([&] { add_or_advise(source); })) return;
    if constexpr (requires { source.name; }) scope_.declare_failed(source.name.text);
    if constexpr (requires { source.target; }) {
      if (!scope_.knows(source.target.text)) scope_.declare_failed(source.target.text);
    }
    const auto assume_defined = [&](const std::string& name) {
      const Value* value = scope_.find_local(name);
      if (value != nullptr && value->tensor) order_.assume_defined(value->tensor);
    };
    if constexpr (requires { source.name; }) assume_defined(source.name.text);
    if constexpr (requires { source.target; }) assume_defined(source.target.text);
    if constexpr (requires { source.arguments; }) {
      for (const syntax::Expr& argument : source.arguments) assume_defined(argument->text);
    }
  }

  void warn_of_unused_names(const syntax::Kernel& source) const {
    for (const syntax::Param& param : source.params)
      scope_.warn_if_unused(param.name, "the parameter");
    for (const syntax::Statement& statement : source.body) {
      std::visit(
          [&](const auto& each) {
            if constexpr (requires { each.name; }) scope_.warn_if_unused(each.name, "the let");
          },
          statement);
    }
  }

  void declare(const syntax::Name& name, const Tensor& tensor) {
    order_.declare(tensor);
    scope_.declare(name, {.tensor = tensor});
  }

  Tensor tensor_with(const syntax::Name& name, Role role, Scalar element, tir::Exprs shape,
                     const syntax::Attributes& attributes = {}) {
    return make_tensor(name, role, element, std::move(shape),
                       expand_attributes(attributes, scope_.globals()), scope_);
  }

  // ---- Parameters ----

  tir::Var scalar_param(const syntax::Param& param) {
    const Scalar type = scope_.type_named(param.type);
    const std::string& name = param.name.text;
    if (param.access != syntax::Access::in || !param.attributes.empty()) {
      fail(param.name.span,
           "{} is a scalar, which is only read and has no attributes; a buffer of "
           "one element is {}[]",
           name, param.type.text);
    }
    if (is_half(type)) {
      fail(param.type.span, "the scalar {} cannot be {}, which C lacks; pass an f32", name,
           to_string(type));
    }
    tir::Var var = tir::make_var(name, type);
    scope_.declare(param.name, typed_value(var, param.name.span));
    return var;
  }

  // Declares the scalars, then the symbols of all shapes, then the tensors: any parameter may use
  // any scalar, and a layout any symbol.
  void add_params(const std::vector<syntax::Param>& params) {
    if (params.size() > limits::parameters) {
      fail(kernel_.span, "{} has {} parameters, and the limit is {}", kernel_.name, params.size(),
           limits::parameters);
    }
    for (const syntax::Param& param : params) {
      kernel_.params.push_back({.span = param.name.span});
      if (!param.shape) attempt([&] { kernel_.params.back().scalar = scalar_param(param); });
    }
    std::vector<Value> symbols;
    std::vector<tir::Exprs> shapes(params.size());
    scope_.collect_symbols(&symbols);
    for (size_t i = 0; i < params.size(); ++i) {
      if (params[i].shape) attempt([&] { shapes[i] = shape_of(*params[i].shape, scope_); });
    }
    for (size_t i = 0; i < params.size() && !failed_; ++i) {
      const syntax::Param& param = params[i];
      if (!param.shape) continue;
      const Role role = param.access == syntax::Access::in    ? Role::input
                        : param.access == syntax::Access::out ? Role::output
                                                              : Role::inout;
      const Scalar element = scope_.type_named(param.type);
      kernel_.params[i].tensor =
          tensor_with(param.name, role, element, shapes[i], param.attributes);
      declare(param.name, kernel_.params[i].tensor);
    }
    scope_.collect_symbols(nullptr);
    for (const Value& symbol : symbols) kernel_.symbols.push_back(symbol.typed);
  }

  // ---- Statements ----

  void add(const syntax::Require& source) {
    const Span span = source.condition->span;
    const tir::Expr condition = as_condition(scope_.value_of(source.condition), "a require");
    if (condition->reads_memory || condition->has_reduction) {
      fail(span, "a require may use only constants, symbols and scalar parameters, not data");
    }
    kernel_.body.emplace_back(Require{condition, span});
  }

  tir::Expr element_value(const syntax::Expr& source, Scope& inside, const Tensor& target) {
    const Scalar element = target->buffer->element;
    const Value given = inside.value_of(source);
    tir::Expr value = settle(given, element);
    if (value.scalar() != element) {
      fail(source->span, "{} holds {}, but this value is {}; {}", target->name(),
           to_string(element), to_string(value.scalar()), cast_advice(given, element));
    }
    if (given.narrow_sum) narrow_sum_in(target) = given.narrow_sum;
    return value;
  }

  std::optional<NarrowSum>& narrow_sum_in(const Tensor& tensor) {
    return scope_.state().narrow_sums[tensor->buffer->id];
  }

  void reject_own_indices(const syntax::Expr& end, const Scope& inside) const {
    if (!end || end->kind == Kind::reduction) return;
    if (end->kind == Kind::name && inside.knows(end->text) && !scope_.knows(end->text)) {
      fail(end->span,
           "only a reduction's range may depend on the index {}; use the whole range, and a select",
           end->text);
    }
    for (const syntax::Expr& operand : end->operands) reject_own_indices(operand, inside);
  }

  // The ranges, counting from 0, and where each starts in the source.
  std::pair<tir::Ranges, tir::Exprs> ranges_in(const std::vector<syntax::Range>& sources,
                                               Scope& inside) {
    const auto end_of = [&](const syntax::Expr& end) {
      reject_own_indices(end, inside);
      return end ? scope_.size_of(end, "a range") : tir::Expr();
    };
    tir::Ranges ranges;
    tir::Exprs starts;
    for (const syntax::Range& source : sources) {
      if (ranges.size() == limits::rank)
        fail(source.var().span, "the highest rank is {}", limits::rank);
      const tir::Expr first = end_of(source.start());
      const auto [range, start] = inside.declare_range(source, first, end_of(source.end()));
      ranges.push_back(range);
      starts.push_back(start);
    }
    return {ranges, starts};
  }

  template <class Checked>
  void append(Checked statement) {
    order_.check(statement);
    TensorRanges& ranges = scope_.state().tensor_ranges;
    if constexpr (std::is_same_v<Checked, Define>) note_range(statement, ranges);
    if constexpr (std::is_same_v<Checked, Update>) ranges.erase(statement.target->buffer->id);
    kernel_.body.emplace_back(std::move(statement));
  }

  void add(const syntax::Define& source) {
    const Tensor target = scope_.tensor_named(source.target);
    const tir::Buffer& buffer = target->buffer;
    if (source.indices.size() != buffer->rank()) {
      fail(source.target.span, "{} has rank {}, but the number of indices is {}", buffer->name,
           buffer->rank(), source.indices.size());
    }
    Scope inside = scope_.nested();
    Define define = {.target = target, .span = source.target.span};
    for (const syntax::Name& index : source.indices) {
      const Value* outer = scope_.find_local(index.text);
      if ((outer != nullptr && !outer->tensor) ||
          scope_.globals().find<syntax::Const>(index) != nullptr) {
        fail(index.span,
             "{0} is already a scalar, but a definition covers all of {1}; use another name, or "
             "update to write only at {0}",
             index.text, buffer->name);
      }
      define.ranges.push_back({inside.declare_index(index), buffer->shape[define.ranges.size()]});
    }
    define.value = element_value(source.value, inside, target);
    append(define);
  }

  void add(const syntax::LetTensor& source) {
    Scope inside = scope_.nested();
    const auto [ranges, origin] = ranges_in(source.ranges, inside);
    Define define = {.ranges = ranges, .span = source.name.span};
    syntax::Attributes attributes = expand_attributes(source.attributes, scope_.globals());
    const auto scan = std::ranges::find(
        attributes, "scan", [](const syntax::Attribute& each) { return each.name.text; });
    const bool is_scan = scan != attributes.end();
    Scalar element = Scalar::f32;
    Value value;
    if (is_scan) {
      element = read_scan_attribute(*scan, source, define, scope_);
      attributes.erase(scan);
    } else {
      value = inside.value_of(source.value);
      define.value = settle(value);
      element = define.value.scalar();
    }
    define.target = with_origin(
        tensor_with(source.name, Role::intermediate, element, extents_of(ranges), attributes),
        origin);
    declare(source.name, define.target);
    narrow_sum_in(define.target) = value.narrow_sum;
    if (is_scan) {
      define.value = element_value(source.value, inside, define.target);
      define.has_constant_lags = has_constant_lags(define);
    }
    append(define);
  }

  static Tensor with_origin(const Tensor& tensor, const tir::Exprs& origin) {
    if (std::ranges::all_of(origin, [](const tir::Expr& each) { return is_integer(each, 0); }))
      return tensor;
    if (tensor->layout) {
      fail(tensor->span, "{} has a layout, so its ranges must start at 0", tensor->name());
    }
    TensorInfo shifted = *tensor;
    shifted.origin = origin;
    return std::make_shared<const TensorInfo>(std::move(shifted));
  }

  void add(const syntax::Declare& source) {
    const Tensor tensor =
        tensor_with(source.name, Role::intermediate, scope_.type_named(source.type),
                    shape_of(source.shape, scope_), source.attributes);
    declare(source.name, tensor);
    kernel_.body.emplace_back(Declare{tensor});
  }

  void add(const syntax::Update& source) {
    Scope inside = scope_.nested();
    Update update = {.target = scope_.tensor_named(source.target),
                     .ranges = ranges_in(source.ranges, inside).first,
                     .span = source.target.span};
    if (source.sign != "=") {
      update.reducer = source.sign == "+="     ? tir::Reducer::sum
                       : source.sign == "max=" ? tir::Reducer::max
                                               : tir::Reducer::min;
    }
    update.indices = inside.subscripts_of(update.target, source.indices, update.span);
    update.value = element_value(source.value, inside, update.target);
    if (update.reducer && update.target->buffer->element == Scalar::boolean) {
      fail(update.span, "{} is for numbers only, but {} holds bool", source.sign,
           source.target.text);
    }
    append(update);
  }

  void add(const syntax::Call& source) {
    Call call = {.callee = find_callee_(source.callee, scope_), .span = source.callee.name.span};
    const std::vector<Operand>& params = call.callee->params;
    if (source.arguments.size() != params.size()) {
      fail(call.span, "{} has {} parameters, but the number of arguments is {}", call.callee->name,
           params.size(), source.arguments.size());
    }
    std::vector<Update> copies_back;
    for (size_t i = 0; i < params.size(); ++i) {
      const syntax::Expr& argument = source.arguments[i];
      const Value value = is_slice(*argument) && params[i].tensor
                              ? slice_argument(argument, params[i].tensor->role, copies_back)
                              : scope_.value_of(argument);
      call.arguments.push_back(argument_for(params[i], value, argument->span, *call.callee));
    }
    append(call);
    for (const Update& update : copies_back) append(update);
  }

  // A slice that the callee writes is a temporary, which an update then copies into its tensor.
  // Lowering inlines the temporary where it can.
  Value slice_argument(const syntax::Expr& source, Role role, std::vector<Update>& copies_back) {
    const Tensor whole = scope_.tensor_named({source->text, source->span});
    if (role != Role::input) order_.check_updatable(whole, source->span);
    const Slice slice = check_slice({to_source(source), source->span}, whole, source->operands,
                                    source->span, scope_);
    add_view_statement(slice);
    if (role == Role::input) return {.tensor = slice.target};

    const tir::Buffer& part = slice.target->buffer;
    const Tensor held = tensor_with({whole->name() + "_slice", source->span}, Role::intermediate,
                                    part->element, part->shape);
    order_.declare(held);
    kernel_.body.emplace_back(Declare{held});
    tir::Ranges ranges;
    for (const tir::Expr& extent : part->shape)
      ranges.push_back({tir::make_var(fmt::format("i{}", ranges.size()), Scalar::i64), extent});
    const tir::Exprs at = variables_of(ranges);
    if (role == Role::inout)
      append(
          Define{.target = held, .ranges = ranges, .value = load(part, at), .span = source->span});
    copies_back.push_back({.target = whole,
                           .ranges = ranges,
                           .indices = source_indices(slice, at),
                           .value = load(held->buffer, at),
                           .span = source->span});
    return {.tensor = held};
  }

  Operand argument_for(const Operand& param, const Value& value, Span span, const Kernel& callee) {
    if (!param.tensor) {
      const tir::Expr scalar = settle(value, param.scalar.scalar());
      if (scalar.type() != param.scalar.type()) {
        fail(span, "{} takes {} as {}, but this is {}", callee.name, param.scalar->name,
             to_string(param.scalar.type()), to_string(scalar.type()));
      }
      return {.scalar = materialise_scalar(param.scalar->name, scalar, span, true), .span = span};
    }
    const tir::Buffer& wanted = param.tensor->buffer;
    if (!value.tensor) fail(span, "{} takes a tensor as {}", callee.name, wanted->name);
    if (value.tensor->buffer->element != wanted->element ||
        value.tensor->stored_rank() != param.tensor->stored_rank()) {
      fail(span, "{} takes {} as {} of rank {}, but {} is {} of rank {}", callee.name, wanted->name,
           to_string(wanted->element), param.tensor->stored_rank(), value.tensor->name(),
           to_string(value.tensor->buffer->element), value.tensor->stored_rank());
    }
    if (param.tensor->is_written()) scope_.state().tensor_ranges.erase(value.tensor->buffer->id);
    return {.tensor = value.tensor, .span = span};
  }

  // Materialises the loads and reductions of a scalar as intermediates of rank 0, because they are
  // costly to repeat, and a later statement could overwrite what they read. The integer arithmetic
  // around them stays inline, since a clamp there may be what proves a subscript in bounds.
  tir::Expr materialise_scalar(const std::string& name, const tir::Expr& value, Span span,
                               bool always = false) {
    const bool is_index_like = is_integer(value.scalar()) || value.scalar() == Scalar::boolean;
    if (!always && is_index_like && !value->has_reduction && order_.reads_only_inputs(value))
      return value;
    return tir::Rewriter([&](const tir::Expr& node, tir::Rewriter& self) {
      if (!node->reads_memory && !node->has_reduction) return node;
      using tir::OpClass;
      const bool is_arithmetic =
          node.op() == Op::cast ||
          has_class(node.op(), OpClass::arithmetic, OpClass::shift, OpClass::bitwise);
      if (is_integer(node.scalar()) && is_arithmetic) return self.children(node);
      const Tensor held = tensor_with({name, span}, Role::intermediate, node.scalar(), {});
      order_.declare(held);
      append(Define{.target = held, .value = node, .span = span});
      return load(held->buffer, {}, tir::make_bool(true), span);
    })(value);
  }

  void add(const syntax::LetValue& source) {
    const syntax::Node& node = *source.value;
    if (is_slice(node)) {
      const Tensor whole = scope_.tensor_named({node.text, node.span});
      return add_named_view(source.name,
                            check_slice(source.name, whole, node.operands, node.span, scope_));
    }
    if (node.kind == Kind::call && !scope_.globals().knows(node.text)) {
      if (node.text == "view")
        return add_named_view(source.name, check_view(source.name, node, scope_));
      if (node.text == "ensure_compact" || node.text == "ensure_aligned")
        return add_named_view(source.name, check_ensure(source.name, node, scope_));
    }
    Value value = scope_.value_of(source.value);
    if (value.tensor) {
      const std::vector all(value.tensor->buffer->rank(),
                            make(Kind::slice, "", {nullptr, nullptr, nullptr}));
      Slice alias = check_slice(source.name, value.tensor, all, node.span, scope_);
      alias.target = with_origin(alias.target, value.tensor->origin);
      return add_named_view(source.name, alias);
    }
    const auto once = [&](const tir::Expr& expr) {
      return materialise_scalar(source.name.text, expr, source.name.span);
    };
    if (value.untyped) {
      value.untyped = map_conditions(value.untyped, once);
    } else {
      value.typed = once(value.typed);
    }
    scope_.declare(source.name, value);
  }

  // For a View, a Slice or an Ensure.
  template <class Checked>
  void add_view_statement(const Checked& view) {
    order_.declare(view.target, view.source);
    if (view.source->buffer->element == view.target->buffer->element)
      narrow_sum_in(view.target) = narrow_sum_in(view.source);
    kernel_.body.emplace_back(view);
  }

  template <class Checked>
  void add_named_view(const syntax::Name& name, const Checked& view) {
    add_view_statement(view);
    scope_.declare(name, {.tensor = view.target});
  }

  Scope scope_;
  const FindCallee& find_callee_;
  ErrorList errors_;
  OrderChecker order_;
  Kernel kernel_;
  bool failed_ = false;
};

}  // namespace

std::shared_ptr<Kernel> check_kernel(const syntax::Kernel& source, const std::string& name,
                                     const Scope& outer, const FindCallee& find_callee) {
  return KernelChecker(outer, find_callee).run(source, name);
}

}  // namespace stridegen::te
