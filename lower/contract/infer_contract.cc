#include "lower/contract/infer_contract.h"

#include <algorithm>

#include "lower/contract/bind.h"
#include "lower/contract/entry.h"
#include "lower/contract/prove_bounds.h"
#include "lower/contract/signature.h"
#include "lower/contract/views.h"
#include "tir/arith/simplify.h"
#include "tir/limits.h"
#include "tir/print.h"

namespace stridegen::lower {
namespace {

// What a kernel and its callees require of the kernel's intermediates.
struct Demands {
  bool calls_externs = false;
  int64_t align_bytes = 1;
  std::vector<const te::Kernel*> seen;

  void add(const te::Kernel& kernel) {
    for (const te::Statement& statement : kernel.body) {
      if (const auto* ensure = std::get_if<te::Ensure>(&statement)) {
        align_bytes = std::max(align_bytes, ensure->target->align_bytes);
      }
      const auto* call = std::get_if<te::Call>(&statement);
      if (call == nullptr || std::ranges::count(seen, call->callee.get()) != 0) continue;
      seen.push_back(call->callee.get());
      calls_externs = calls_externs || call->callee->linkage != te::Linkage::defined;
      for (const te::Operand& param : call->callee->params) {
        if (param.tensor) align_bytes = std::max(align_bytes, param.tensor->align_bytes);
      }
      add(*call->callee);
    }
  }
};

// The axes along which two points of an update may write one element.
std::vector<Var> colliding_axes(const Assignment& update) {
  Exprs stored;
  for (size_t i = 0; i < update.indices.size(); ++i) stored.push_back(make_var("s"));
  if (invert({update.axes, update.indices}, stored)) return {};
  std::vector<Var> colliding;
  for (const Range& axis : update.axes) {
    const auto tells_apart = [&](const Expr& index) {
      const auto stride = stride_along(index, axis.var);
      return stride && as_integer(*stride).value_or(0) != 0 &&
             !contains_any(substitute(index, {{axis.var, 0}}), variables_of(update.axes));
    };
    if (std::ranges::none_of(update.indices, tells_apart)) colliding.push_back(axis.var);
  }
  return colliding;
}

// Translates the statements of one kernel: the entry kernel, or a callee at one call site.
class KernelTranslator {
 public:
  KernelTranslator(const te::Kernel& kernel, Frame frame, GraphBuilder& builder)
      : kernel_(kernel), frame_(std::move(frame)), builder_(builder), contract_(builder.contract) {}

  void run() {
    ErrorList errors;
    // Any `require` holds for the whole body, wherever it stands.
    for (const bool requirements : {true, false}) {
      for (const te::Statement& statement : kernel_.body) {
        if (std::holds_alternative<te::Require>(statement) != requirements) continue;
        const bool done =
            errors.attempt([&] { std::visit([&](const auto& each) { add(each); }, statement); });
        const bool others_can_follow = requirements ||
                                       std::holds_alternative<te::Update>(statement) ||
                                       (std::holds_alternative<te::Define>(statement) && is_bound_);
        if (!done && !others_can_follow) errors.throw_if_any();
      }
    }
    errors.throw_if_any();
    attach_schedule();
  }

 private:
  [[nodiscard]] bool is_temporary(const Buffer& buffer) const {
    return std::ranges::count(builder_.graph.temporaries, buffer) != 0;
  }

  void append(Stage stage) {
    if (builder_.graph.steps.size() >= limits::stages) {
      fail(stage.span, "with its calls joined, the kernel has more than {} stages", limits::stages);
    }
    stage.is_temporary = is_temporary(stage.target);
    const Facts inside = contract_.facts().with(stage.axes);
    if (inside.is_contradictory()) stage.condition = make_bool(false);
    if (!inside.is_contradictory()) {
      stage = map_expressions(stage, [&](const Expr& expr) { return simplify(expr, inside); });
      // A unit axis simplifies to 0, but passes expect a definition to name its axes.
      if (stage.kind == Stage::Kind::define) stage.indices = variables_of(stage.axes);
    }
    own_stages_.push_back(builder_.graph.steps.size());
    builder_.graph.steps.emplace_back(std::move(stage));
  }

  // Gives each directive of the kernel's schedule to the stage that it names.
  void attach_schedule() {
    std::vector<Stage*> nameable;
    std::vector<std::string> known;
    for (const size_t position : own_stages_) {
      Stage& stage = std::get<Stage>(builder_.graph.steps[position]);
      if (std::ranges::count(known, stage.name) != 0) continue;
      stage.is_nameable = frame_.context.empty() && stage.kind != Stage::Kind::recurrence;
      known.push_back(stage.name);
      nameable.push_back(&stage);
    }
    for (const te::Directive& directive :
         builder_.target.is_gpu() ? kernel_.on_gpu : kernel_.on_cpu) {
      // A directive for Y_sum goes to Y, until separate_reductions makes that stage.
      Stage* named = nullptr;
      for (Stage* stage : nameable) {
        const bool is_part = directive.stage.starts_with(stage->name + "_");
        if ((stage->name == directive.stage || is_part) &&
            (named == nullptr || named->name.size() < stage->name.size()))
          named = stage;
      }
      if (named == nullptr) {
        fail(directive.span, "{} has no stage named {}{}", kernel_.name, directive.stage,
             suggest(directive.stage, known));
      }
      if (named->name != directive.stage && directive.primitive == te::Primitive::inline_stage) {
        fail(directive.span, "{} is no tensor of the source, so it cannot be inlined",
             directive.stage);
      }
      const bool is_param = std::ranges::any_of(kernel_.params, [&](const te::Operand& param) {
        return param.tensor && param.tensor->name() == named->name;
      });
      if (is_param && directive.primitive == te::Primitive::inline_stage) {
        fail(directive.span, "{} is an output, so it cannot be inlined", named->name);
      }
      named->directives.push_back(directive);
      named->is_user_scheduled = true;
    }
  }

  void add(const te::Require& require) {
    const Expr condition = as_exact(substitute(require.condition, frame_.scalars));
    // A condition on constants has been folded, but the error shows its line.
    const std::string text =
        frame_.context +
        (is_false(require.condition) ? "this require" : "require " + to_string(require.condition));
    contract_.require_in_range(condition, text, require.span);
    Message message = with_values({text + " is false"}, {require.condition});
    message.values = substitute(message.values, frame_.scalars);
    contract_.require(condition, Status::require, message, require.span);
  }

  void declare(const te::TensorInfo& tensor, bool is_scan) {
    Exprs shape;
    for (const Expr& extent : tensor.buffer->shape) {
      shape.push_back(size_in(frame_, extent, contract_, tensor.span));
    }
    const StoredForm form = stored_form(tensor, shape, frame_.scalars);
    check_split_sizes(form, tensor, contract_);
    const Exprs stored = form.shape();
    for (const Expr& extent : stored) {
      contract_.require_in_range(extent, "the stored shape of " + tensor.name(), tensor.span);
    }
    // A scan reads what it writes, which an image does not allow.
    const Scope scope = is_scan ? Scope::global : scope_on(builder_.target, tensor);
    BufferInfo info = {.name = tensor.name(),
                       .element = tensor.buffer->element,
                       .shape = simplify(stored, contract_.facts()),
                       .scope = scope,
                       .separators = tensor.buffer->separators,
                       .align_bytes = tensor.align_bytes};
    for (const Expr& stride : tensor.strides)
      info.strides.push_back(size_in(frame_, stride, contract_, tensor.span));
    TensorBinding binding = info.strides.empty()
                                ? builder_.add_temporary(info, tensor.span)
                                : builder_.add_strided_temporary(info, tensor.span);
    binding.shape = shape;
    binding.layout = form.layout;
    if (tensor.layout || !tensor.buffer->separators.empty()) {
      builder_.materialized.push_back(binding.buffer->handle);
    }
    frame_.bindings.emplace(tensor.buffer->id, binding);
  }

  void add(const te::Declare& declaration) { declare(*declaration.target, false); }
  void add(const te::View& view) {
    frame_.bindings.emplace(view.target->buffer->id, bind_view(view, frame_, builder_));
  }
  void add(const te::Slice& slice) {
    frame_.bindings.emplace(slice.target->buffer->id, bind_slice(slice, frame_, builder_));
  }
  void add(const te::Ensure& ensure) {
    frame_.bindings.emplace(ensure.target->buffer->id, bind_ensure(ensure, frame_, builder_));
  }

  // Rewrites a definition to iterate over the stored axes of its layout, padding included, by
  // inverting the index map.
  Stage over_stored_axes(Stage stage, const TensorBinding& binding, const te::TensorInfo& tensor) {
    Ranges stored;
    for (const Expr& extent : binding.descriptor->shape) {
      stored.push_back({make_var(fmt::format("s{}", stored.size())), extent});
    }
    const auto inverse = invert(*binding.layout, variables_of(stored));
    expect(inverse.has_value(), "a layout lost its inverse");
    const Expr is_element = simplify(inverse->is_element, contract_.facts().with(stored));
    const Expr value = substitute(stage.value, pair_up(variables_of(stage.axes), inverse->logical));
    stage.value = guard_loads(value, is_element);
    if (tensor.role == te::Role::inout) {
      stage.predicate = is_element;
    } else {
      stage.value = select(is_element, stage.value, substitute(tensor.pad_value, frame_.scalars));
    }
    stage.axes = stored;
    stage.indices = variables_of(stored);
    return stage;
  }

  // The definition as a stage over its logical axes, with its bounds proved.
  Stage stage_for(const te::Define& define) {
    const te::TensorInfo& tensor = *define.target;
    Assignment source = {define.ranges, {}, define.value};
    if (!define.scan_axes.empty() && !define.has_constant_lags)
      source.scan = {tensor.buffer, define.scan_axes, define.downward_axes};
    const Assignment checked = prove_bounds(source, nullptr, define.span, frame_, builder_);
    Stage stage = {.name = tensor.name(),
                   .kind = define.scan_axes.empty()   ? Stage::Kind::define
                           : define.has_constant_lags ? Stage::Kind::scan
                                                      : Stage::Kind::recurrence,
                   .target = frame_.bindings.at(tensor.buffer->id).buffer,
                   .axes = checked.axes,
                   .indices = variables_of(checked.axes),
                   .value = checked.value,
                   .span = define.span};
    for (const size_t axis : define.scan_axes) stage.ordered.push_back(checked.axes[axis].var);
    return stage;
  }

  // A downward scan is an upward one that is stored in reverse, so it gets the same fast paths. Its
  // own tensor is a reversed copy, which inline_stages removes.
  void add_downward_scan(const te::Define& define) {
    const te::TensorInfo& tensor = *define.target;
    BufferInfo plain = *tensor.buffer;
    plain.separators.clear();
    declare({.buffer = std::make_shared<const BufferInfo>(plain),
             .role = tensor.role,
             .span = tensor.span},
            true);
    is_bound_ = true;
    Stage scan = stage_for(define);
    const auto reversed = [&](Exprs indices) {
      for (const size_t axis : define.downward_axes)
        indices[axis] = scan.axes[axis].extent - 1 - indices[axis];
      return indices;
    };
    const Ranges axes = fresh_ranges(scan.axes);
    Stage copy = {.name = tensor.name(),
                  .axes = axes,
                  .indices = variables_of(axes),
                  .value = load(scan.target, reversed(variables_of(axes))),
                  .span = define.span};
    scan.value =
        redirect_loads(substitute(scan.value, pair_up(scan.indices, reversed(scan.indices))),
                       scan.target, scan.target, reversed);
    append(scan);

    frame_.bindings.erase(tensor.buffer->id);
    declare(tensor, false);
    const TensorBinding& binding = frame_.bindings.at(tensor.buffer->id);
    copy.target = binding.buffer;
    append(binding.layout ? over_stored_axes(copy, binding, tensor) : copy);
  }

  void add(const te::Define& define) {
    const te::TensorInfo& tensor = *define.target;
    is_bound_ = false;
    if (!define.downward_axes.empty()) return add_downward_scan(define);
    if (!frame_.bindings.contains(tensor.buffer->id)) declare(tensor, !define.scan_axes.empty());
    is_bound_ = true;
    Stage stage = stage_for(define);
    const TensorBinding& binding = frame_.bindings.at(tensor.buffer->id);
    if (define.scan_axes.empty()) {
      append(binding.layout ? over_stored_axes(stage, binding, tensor) : stage);
      return;
    }
    if (binding.layout) {
      const Stage padding = {.name = stage.name + "_padding",
                             .target = stage.target,
                             .axes = stage.axes,
                             .value = substitute(tensor.pad_value, frame_.scalars),
                             .span = stage.span};
      append(over_stored_axes(padding, binding, tensor));
    }
    stage.indices = binding.buffer_indices(stage.indices);
    append(stage);
  }

  void add(const te::Update& update) {
    Assignment checked = prove_bounds({update.ranges, update.indices, update.value},
                                      update.target->buffer, update.span, frame_, builder_);
    checked.indices = simplify(checked.indices, contract_.facts().with(checked.axes));
    const TensorBinding& binding = frame_.bindings.at(update.target->buffer->id);
    contract_.require_in_range(product(extents_of(checked.axes)), "the size of an update's ranges",
                               update.span, all_positive(extents_of(checked.axes)));
    append({.name = update.target->name(),
            .kind = update.reducer ? Stage::Kind::accumulate : Stage::Kind::assign,
            .target = binding.buffer,
            .axes = checked.axes,
            .indices = binding.buffer_indices(checked.indices),
            .value = checked.value,
            .ordered = colliding_axes(checked),
            .reducer = update.reducer.value_or(Reducer::sum),
            .span = update.span});
  }

  // ---- Calls ----

  TensorBinding bind_argument(const te::Operand& argument, const te::TensorInfo& param,
                              const te::Call& call) {
    TensorBinding binding = binding_of(argument.tensor->buffer, frame_);
    if (binding.buffer->scope == Scope::table) {
      binding = builder_.add_copy(binding, binding.buffer->name, 1, make_bool(true), argument.span);
    }
    const Scope wanted = scope_on(builder_.target, param);
    if (!binding.descriptor || binding.buffer->scope != wanted ||
        (wanted != Scope::global && binding.buffer->separators != param.buffer->separators)) {
      fail(argument.span, "{} takes {} as {} memory{}, which {} is not{}", call.callee->name,
           param.name(), to_string(wanted),
           wanted == Scope::global ? " with plain strides" : " with the same axis separators",
           argument.tensor->name(), wanted == Scope::global ? "; pass ensure_compact(...)" : "");
    }
    if (call.callee->linkage == te::Linkage::extern_kernel && builder_.target.is_gpu()) {
      binding.descriptor->byte_offset = GraphBuilder::first_byte(binding);
    }
    return binding;
  }

  void add(const te::Call& call) {
    const te::Kernel& callee = *call.callee;
    Frame inner = {.free_scalars = frame_.free_scalars,
                   .context = fmt::format("{}in the call of {}, ", frame_.context, callee.name)};
    std::vector<Argument> arguments;
    std::vector<TensorBinding> bindings;
    for (size_t i = 0; i < callee.params.size(); ++i) {
      const te::Operand& param = callee.params[i];
      const te::Operand& argument = call.arguments[i];
      if (!param.tensor) {
        inner.scalars[param.scalar] =
            prove_bounds({{}, {}, argument.scalar}, nullptr, argument.span, frame_, builder_).value;
        continue;
      }
      bindings.push_back(bind_argument(argument, *param.tensor, call));
      te::TensorInfo here = *param.tensor;
      here.span = argument.span;  // a mismatch is reported at the call
      arguments.push_back(
          {std::make_shared<const te::TensorInfo>(here), *bindings.back().descriptor});
    }
    bind_symbols(callee, arguments, false, inner, contract_);
    for (size_t i = 0; i < arguments.size(); ++i) {
      Exprs stored;
      TensorBinding binding = check_shape(arguments[i], inner, contract_, stored);
      check_strides(arguments[i], stored, bindings[i].buffer->scope, inner, contract_);
      check_offset(arguments[i], all_positive(stored), inner, contract_);
      binding.buffer = bindings[i].buffer;
      binding.window = bindings[i].window;
      binding.descriptor = bindings[i].descriptor;
      if (arguments[i].param->is_relaxed) binding.descriptor->byte_offset = 0;
      inner.bindings.emplace(arguments[i].param->buffer->id, binding);
    }
    if (callee.linkage == te::Linkage::defined) {
      KernelTranslator(callee, inner, builder_).run();
    } else {
      add_extern_call(call, inner);
    }
  }

  void add_extern_call(const te::Call& call, const Frame& inner) {
    const te::Kernel& callee = *call.callee;
    const bool on_device = builder_.target.is_gpu();
    CallExtern stmt = {callee.name, callee.linkage == te::Linkage::extern_kernel};
    if (on_device && !stmt.is_kernel) {
      fail(call.span, "{} is an extern function, which only the cpu target can call", callee.name);
    }
    for (const te::Operand& param : callee.params) {
      if (!param.tensor) {
        stmt.arguments.push_back({.value = inner.scalars.at(param.scalar)});
        if (on_device && stmt.arguments.back().value->reads_memory) {
          fail(call.span, "on a device, the scalar {} of an extern cannot come from data",
               param.scalar->name);
        }
        continue;
      }
      const TensorBinding& binding = inner.bindings.at(param.tensor->buffer->id);
      const Descriptor& given = *binding.descriptor;
      const BufferInfo& seen = *binding.buffer;
      Expr data = seen.handle;
      const Expr byte_offset = stmt.is_kernel ? given.byte_offset : Expr(0);
      if (seen.scope == Scope::paged && !stmt.is_kernel) {
        fail(call.span, "{} is paged, so a plain C function cannot take it", seen.name);
      }
      if (!on_device && seen.scope != Scope::paged) {
        data =
            apply(Op::advance, {data, simplify(GraphBuilder::first_byte(binding) - byte_offset)});
      }
      builder_.materialized.push_back(seen.handle);
      stmt.arguments.push_back({binding.buffer, data, byte_offset, given.shape, given.strides});
    }
    builder_.graph.steps.emplace_back(Stmt(stmt));
  }

  const te::Kernel& kernel_;
  Frame frame_;
  GraphBuilder& builder_;
  Contract& contract_;
  std::vector<size_t> own_stages_;  // positions among the steps, without the callees'
  bool is_bound_ = false;  // the tensor being defined is bound, so later statements can be checked
};

int64_t count_calls(const te::Kernel& kernel, std::map<const te::Kernel*, int64_t>& counts) {
  if (const auto found = counts.find(&kernel); found != counts.end()) return found->second;
  int64_t count = 0;
  for (const te::Statement& statement : kernel.body) {
    const auto* call = std::get_if<te::Call>(&statement);
    if (call == nullptr) continue;
    count += 1 + count_calls(*call->callee, counts);
    if (count > limits::stages)
      fail(call->span, "with its calls joined, {} makes more than {} calls", kernel.name,
           limits::stages);
  }
  return counts[&kernel] = count;
}

}  // namespace

void check_call_counts(const te::Module& module) {
  std::map<const te::Kernel*, int64_t> counts;
  for (const auto& kernel : module.kernels) count_calls(*kernel, counts);
}

StageGraph infer_contract(const te::Kernel& kernel, const Target& target) {
  Demands demands;
  demands.add(kernel);
  GraphBuilder builder = {.target = target,
                          .contract = Contract(kernel.name),
                          .calls_externs = demands.calls_externs,
                          .temporary_align_bytes = demands.align_bytes};
  builder.graph.signature = signature_of(kernel, target);
  KernelTranslator(
      kernel, enter_kernel(kernel, target, demands.calls_externs, builder.contract, builder.graph),
      builder)
      .run();

  StageGraph graph = std::move(builder.graph);
  graph.contract = builder.contract.stmts();
  graph.facts = builder.contract.facts();
  for (Step& step : graph.steps) {
    auto* stage = std::get_if<Stage>(&step);
    if (stage == nullptr) continue;
    stage->is_materialized = is_among(stage->target->handle, builder.materialized);
    if (stage->kind != Stage::Kind::assign && stage->kind != Stage::Kind::accumulate) continue;
    // The target of an update never runs in place (docs/checks.md).
    std::erase_if(graph.in_place_candidates, [&](const InPlaceCandidate& pair) {
      return may_share_memory(pair.output, stage->target);
    });
  }
  return graph;
}

}  // namespace stridegen::lower
