// Checks one kernel, and builds its te::Kernel.
//
// Parameters come first, since their shapes declare the symbols. Each statement then has its
// expressions typed by a Scope, and its reads and writes checked by the OrderChecker. A statement
// that fails is skipped, so that one run reports every independent error.
#include "te/check/kernel.h"

#include <algorithm>

#include "te/check/advice.h"
#include "te/check/attributes.h"
#include "te/check/order.h"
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
  KernelChecker(Globals& globals, const KernelsByName& earlier, ErrorList& errors)
      : scope_(globals), earlier_(earlier), errors_(errors) {}

  std::shared_ptr<Kernel> run(const syntax::Kernel& source) {
    kernel_ = {.name = source.name.text, .span = source.name.span, .linkage = source.linkage};
    attempt([&] { add_params(source.params); });
    if (failed_) return nullptr;
    for (const syntax::Statement& statement : source.body) {
      std::visit([&](const auto& each) { add_or_recover(each); }, statement);
      if (scope_.globals().expansion > limits::expansion) return nullptr;
    }
    if (!failed_ && source.linkage == Linkage::defined) {
      attempt([&] { order_.check_complete(); });
      kernel_.in_place = order_.in_place_pairs(kernel_.params);
    }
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

  void declare(const syntax::Name& name, const Tensor& tensor, const Tensor& source = nullptr) {
    order_.declare(tensor, source);
    scope_.declare(name, {.tensor = tensor});
    if (source && source->buffer->element == tensor->buffer->element)
      narrow_sum_in(tensor) = narrow_sum_in(source);
  }

  Tensor tensor_with(const syntax::Name& name, Role role, Scalar element, tir::Exprs shape,
                     const syntax::Attributes& attributes = {}) {
    return make_tensor(name, role, element, std::move(shape),
                       expand_attributes(attributes, scope_.globals()), scope_);
  }

  tir::Exprs shape_of(const std::vector<syntax::Expr>& extents) {
    tir::Exprs shape;
    for (const syntax::Expr& extent : extents) {
      if (shape.size() == limits::rank) fail(extent->span, "the highest rank is {}", limits::rank);
      shape.push_back(scope_.size_of(extent, "a shape"));
    }
    return shape;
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
      if (params[i].shape) attempt([&] { shapes[i] = shape_of(*params[i].shape); });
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
    return scope_.globals().narrow_sums[tensor->buffer->id];
  }

  void reject_own_indices(const syntax::Expr& extent, const Scope& inside) const {
    if (!extent || extent->kind == Kind::reduction) return;
    if (extent->kind == Kind::name && inside.knows(extent->text) && !scope_.knows(extent->text)) {
      fail(extent->span,
           "only a reduction's range may depend on the index {}; use the whole range, and a select",
           extent->text);
    }
    for (const syntax::Expr& operand : extent->operands) reject_own_indices(operand, inside);
  }

  tir::Ranges ranges_in(const std::vector<syntax::Range>& sources, Scope& inside) {
    tir::Ranges ranges;
    for (const syntax::Range& range : sources) {
      if (ranges.size() == limits::rank)
        fail(range.var.span, "the highest rank is {}", limits::rank);
      reject_own_indices(range.extent, inside);
      ranges.push_back({inside.declare_index(range.var), scope_.size_of(range.extent, "a range")});
    }
    return ranges;
  }

  template <class Checked>
  void append(Checked statement) {
    order_.check(statement);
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
          scope_.globals().find<syntax::Const>(index.text) != nullptr) {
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
    Define define = {.ranges = ranges_in(source.ranges, inside), .span = source.name.span};
    syntax::Attributes attributes = expand_attributes(source.attributes, scope_.globals());
    const auto scan = std::ranges::find(
        attributes, "scan", [](const syntax::Attribute& each) { return each.name.text; });
    Scalar element = Scalar::f32;
    Value value;
    if (scan != attributes.end()) {
      if (scan->arguments.size() != 2) fail(scan->name.span, "write scan(index, type)");
      const syntax::Node& index = *scan->arguments[0];
      const auto axis = std::ranges::find(source.ranges, index.text,
                                          [](const syntax::Range& each) { return each.var.text; });
      if (index.kind != Kind::name || axis == source.ranges.end()) {
        fail(index.span, "{} is not an index variable of {}", index.text, source.name.text);
      }
      define.scan_axis = axis - source.ranges.begin();
      element = scope_.type_named({scan->arguments[1]->text, scan->arguments[1]->span});
      attributes.erase(scan);
    } else {
      value = inside.value_of(source.value);
      define.value = settle(value);
      element = define.value.scalar();
    }
    define.target = tensor_with(source.name, Role::intermediate, element, extents_of(define.ranges),
                                attributes);
    declare(source.name, define.target);
    narrow_sum_in(define.target) = value.narrow_sum;
    if (define.scan_axis) {
      define.value = element_value(source.value, inside, define.target);
    }
    append(define);
  }

  void add(const syntax::Declare& source) {
    const Tensor tensor =
        tensor_with(source.name, Role::intermediate, scope_.type_named(source.type),
                    shape_of(source.shape), source.attributes);
    declare(source.name, tensor);
    kernel_.body.emplace_back(Declare{tensor});
  }

  void add(const syntax::Update& source) {
    Scope inside = scope_.nested();
    Update update = {.target = scope_.tensor_named(source.target),
                     .ranges = ranges_in(source.ranges, inside),
                     .accumulates = source.accumulates,
                     .span = source.target.span};
    const Scalar element = update.target->buffer->element;
    update.indices = inside.subscripts_of(update.target, source.indices, update.span);
    update.value = element_value(source.value, inside, update.target);
    if (update.accumulates && element == Scalar::boolean) {
      fail(update.span, "+= is for numbers only, but {} holds bool", source.target.text);
    }
    append(update);
  }

  void add(const syntax::Call& source) {
    const auto found = earlier_.find(source.callee.text);
    if (found == earlier_.end()) {
      std::vector<std::string> known;
      for (const auto& entry : earlier_) known.push_back(entry.first);
      fail(source.callee.span, "{} is not an earlier kernel or extern{}", source.callee.text,
           suggest(source.callee.text, known));
    }
    if (!found->second) throw AlreadyReported();
    Call call = {.callee = found->second, .span = source.callee.span};
    const std::vector<Operand>& params = call.callee->params;
    if (source.arguments.size() != params.size()) {
      fail(call.span, "{} has {} parameters, but the number of arguments is {}", call.callee->name,
           params.size(), source.arguments.size());
    }
    for (size_t i = 0; i < params.size(); ++i) {
      call.arguments.push_back(argument_for(params[i], source.arguments[i], *call.callee));
    }
    append(call);
  }

  Operand argument_for(const Operand& param, const syntax::Expr& source, const Kernel& callee) {
    Value value = scope_.value_of(source);
    const Span span = source->span;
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
    const auto is_slice = [](const syntax::Expr& each) { return each->kind == Kind::slice; };
    if (node.kind == Kind::subscript && std::ranges::any_of(node.operands, is_slice)) {
      add_slice(source.name, scope_.tensor_named({node.text, node.span}), node.operands, node.span);
      return;
    }
    if (node.kind == Kind::call && !scope_.globals().items.contains(node.text)) {
      if (node.text == "view") return add_view(source.name, node);
      if (node.text == "ensure_compact" || node.text == "ensure_aligned") {
        return add_ensure(source.name, node);
      }
    }
    Value value = scope_.value_of(source.value);
    if (value.tensor) {
      const syntax::Expr all = make(Kind::slice, "", {nullptr, nullptr, nullptr});
      add_slice(source.name, value.tensor, std::vector(value.tensor->buffer->rank(), all),
                node.span);
      return;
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

  // ---- Views ----

  Tensor tensor_argument(const syntax::Node& call, size_t min_arguments, size_t max_arguments,
                         const char* usage) {
    if (call.operands.size() < min_arguments || call.operands.size() > max_arguments ||
        call.operands[0]->kind != Kind::name) {
      fail(call.span, "write {}", usage);
    }
    return scope_.tensor_named({call.operands[0]->text, call.operands[0]->span});
  }

  void add_view(const syntax::Name& name, const syntax::Node& call) {
    const char* usage = "view(tensor, type[shape]) or view(tensor, type[shape], bytes)";
    View view = {.source = tensor_argument(call, 2, 3, usage)};
    const syntax::Node& form = *call.operands[1];
    if (form.kind != Kind::subscript) fail(form.span, "write {}", usage);
    view.target = tensor_with(name, Role::view, scope_.type_named({form.text, form.span}),
                              shape_of(form.operands));
    view.byte_offset = call.operands.size() == 3
                           ? scope_.size_of(call.operands[2], "a view's offset")
                           : tir::make_int(0, Scalar::i64);
    if (view.source->strided || !view.source->strides.empty()) {
      fail(call.span, "{0} may not be compact, so it has no view; view ensure_compact({0}) instead",
           view.source->name());
    }
    declare(name, view.target, view.source);
    kernel_.body.emplace_back(view);
  }

  void add_ensure(const syntax::Name& name, const syntax::Node& call) {
    const bool aligns = call.text == "ensure_aligned";
    const Tensor source = aligns ? tensor_argument(call, 2, 2, "ensure_aligned(tensor, bytes)")
                                 : tensor_argument(call, 1, 1, "ensure_compact(tensor)");
    TensorInfo target =
        *tensor_with(name, Role::view, source->buffer->element, source->buffer->shape);
    if (aligns) {
      target.align_bytes =
          std::max(target.align_bytes, alignment_of(call.operands[1], name.text, scope_));
    }
    const Ensure ensure = {std::make_shared<const TensorInfo>(target), source};
    declare(name, ensure.target, source);
    kernel_.body.emplace_back(ensure);
  }

  void add_slice(const syntax::Name& name, const Tensor& source,
                 const std::vector<syntax::Expr>& subscripts, Span span) {
    const tir::Exprs& whole = source->buffer->shape;
    if (subscripts.size() != whole.size()) {
      fail(span, "{} has rank {}, but the number of subscripts is {}", source->name(), whole.size(),
           subscripts.size());
    }
    Slice slice = {.source = source};
    tir::Exprs shape;
    const tir::Expr zero = tir::make_int(0, Scalar::i64);
    for (const syntax::Expr& subscript : subscripts) {
      if (subscript->kind != Kind::slice) {
        slice.axes.push_back({.start = scope_.size_of(subscript, "a slice's index")});
        continue;
      }
      const auto& parts = subscript->operands;
      // The range of an intermediate may be negative, and is then empty.
      const tir::Expr& extent = whole[slice.axes.size()];
      const tir::Expr end = source->role == Role::intermediate ? max(extent, zero) : extent;
      const Slice::Axis axis = {parts[0] ? scope_.size_of(parts[0], "a slice's start") : zero,
                                parts[1] ? scope_.size_of(parts[1], "a slice's stop") : end,
                                parts[2] ? scope_.constant_of(parts[2], "a slice's step") : 1};
      if (axis.step < 1) {
        fail(parts[2]->span, "a slice's step must be positive, but it is {}{}", axis.step,
             axis.step < 0 ? "; to reverse, index a let, as in `let V[i < n] = X[n - 1 - i]`" : "");
      }
      const tir::Expr length = axis.stop - axis.start;
      shape.push_back(axis.step == 1 ? length : (length - 1) / axis.step + 1);
      if (as_integer(length).value_or(0) < 0) {
        fail(subscript->span, "this slice of {} stops before it starts{}", source->name(),
             as_integer(axis.stop).value_or(0) < 0
                 ? fmt::format("; a negative stop does not count from the end, so write `{} - {}`",
                               to_string(extent), tir::to_string(-*as_integer(axis.stop)))
                 : "");
      }
      slice.axes.push_back(axis);
    }
    slice.target = tensor_with(name, Role::view, source->buffer->element, shape);
    declare(name, slice.target, source);
    kernel_.body.emplace_back(slice);
  }

  Scope scope_;
  const KernelsByName& earlier_;
  ErrorList& errors_;
  OrderChecker order_;
  Kernel kernel_;
  bool failed_ = false;
};

}  // namespace

std::shared_ptr<Kernel> check_kernel(const syntax::Kernel& source, Globals& globals,
                                     const KernelsByName& earlier, ErrorList& errors) {
  globals.expansion = 0;
  return KernelChecker(globals, earlier, errors).run(source);
}

}  // namespace stridegen::te
