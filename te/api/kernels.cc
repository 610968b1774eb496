// The modules, kernels and schedules of <stridegen/te.h>. They append items and statements to a
// syntax::File, which Module::source() prints and checks.
#include <array>

#include "te/api/describe_errors.h"
#include "te/api/internals.h"
#include "te/api/print.h"

namespace stridegen::te {
inline namespace v1 {
namespace {

using syntax::Kind;

template <class Handle>
auto syntax_of(const Handle& handle) {
  return Internals::syntax_of(handle);
}

syntax::Name name_of(const std::string& text) { return Internals::name(text); }
Var word(const Tensor& tensor) { return Var(syntax_of(tensor).text); }
Tensor tensor_named(const std::string& name) { return Internals::named<Tensor>(name); }

Stage add_directive(const Stage& stage, const char* primitive, const Exprs& arguments = {}) {
  auto& state = Internals::state_of(stage);
  state.directives->push_back({state.stage, {primitive}, syntax_of(arguments)});
  return stage;
}

void add_statement(const Kernel& kernel, syntax::Statement statement) {
  syntax::Kernel& target = Internals::state_of(kernel).syntax;
  if (target.linkage != syntax::Linkage::defined) {
    throw Error(target.name.text + " is an extern, so it cannot have statements");
  }
  if (Internals::state_of(kernel).is_imported)
    throw Error(target.name.text + " is imported, so it cannot get statements");
  target.body.push_back(std::move(statement));
}

Tensor add_buffer(const Kernel& kernel, syntax::Access access, const std::string& name,
                  const Type& type, const Exprs& shape, const Attributes& attributes) {
  Internals::state_of(kernel).syntax.params.push_back(
      {name_of(name), access, syntax_of(type), syntax_of(shape), syntax_of(attributes)});
  return tensor_named(name);
}

Tensor add_view(const Kernel& kernel, const std::string& name, const Expr& form) {
  add_statement(kernel, syntax::LetValue{name_of(name), syntax_of(form)});
  return tensor_named(name);
}

void add_update(const Kernel& kernel, const Ranges& ranges, const Tensor& target,
                const Exprs& subscripts, const char* sign, const Expr& value) {
  add_statement(kernel, syntax::Update{syntax_of(ranges), syntax_of(target), syntax_of(subscripts),
                                       sign, syntax_of(value)});
}

Exprs tile_arguments(const Tensor& source, const Var& loop, const Vars& tile_loops) {
  Exprs arguments = {word(source), loop};
  arguments.insert(arguments.end(), tile_loops.begin(), tile_loops.end());
  return arguments;
}

}  // namespace

Stage Stage::split(const Var& loop, const Var& outer, const Var& inner, const Expr& factor) {
  return add_directive(*this, "split", {loop, outer, inner, factor});
}
Stage Stage::fuse(const Var& outer, const Var& inner, const Var& fused) {
  return add_directive(*this, "fuse", {outer, inner, fused});
}
Stage Stage::reorder(const Vars& loops) {
  return add_directive(*this, "reorder", Exprs(loops.begin(), loops.end()));
}
Stage Stage::vectorize(const Var& loop) { return add_directive(*this, "vectorize", {loop}); }
Stage Stage::unroll(const Var& loop) { return add_directive(*this, "unroll", {loop}); }
Stage Stage::parallel(const Var& loop) { return add_directive(*this, "parallel", {loop}); }
Stage Stage::bind(const Var& loop, GpuAxis axis) {
  constexpr std::array names = {"block_x",  "block_y",  "block_z",
                                "thread_x", "thread_y", "thread_z"};
  return add_directive(*this, "bind", {loop, Var(names.at(static_cast<size_t>(axis)))});
}
Stage Stage::compute_inline() { return add_directive(*this, "inline"); }
Stage Stage::compute_root() { return add_directive(*this, "compute_root"); }
Stage Stage::slide_at(const Tensor& reader, const Var& loop) {
  return add_directive(*this, "slide_at", {word(reader), loop});
}
Stage Stage::compute_at(const Tensor& reader, const Var& loop) {
  return add_directive(*this, "compute_at", {word(reader), loop});
}
Stage Stage::accumulate(const Var& loop) { return add_directive(*this, "accumulate", {loop}); }
Stage Stage::pack(const Tensor& source, const Var& loop, const Vars& tile_loops) {
  return add_directive(*this, "pack", tile_arguments(source, loop, tile_loops));
}
Stage Stage::densify(const Tensor& source, const Var& loop, const Vars& tile_loops) {
  return add_directive(*this, "densify", tile_arguments(source, loop, tile_loops));
}
Stage Stage::specialize(const Tensor& tensor, const Expr& stride) {
  return add_directive(*this, "specialize", {word(tensor), stride});
}
Stage Stage::prefetch(const Tensor& tensor, const Expr& rows) {
  return add_directive(*this, "prefetch", {word(tensor), rows});
}
Stage Stage::overlap(const Var& loop) { return add_directive(*this, "overlap", {loop}); }
Stage Stage::hoist(const Var& loop) { return add_directive(*this, "hoist", {loop}); }
Stage Stage::transpose(const Var& loop) { return add_directive(*this, "transpose", {loop}); }
Stage Stage::factor(const Expr& terms) { return add_directive(*this, "factor", {terms}); }
Stage Stage::stream() { return add_directive(*this, "stream"); }

Var Kernel::scalar(const std::string& name, const Type& type) {
  state_->syntax.params.push_back({name_of(name), syntax::Access::in, syntax_of(type)});
  return Var(name);
}

Tensor Kernel::placeholder(const std::string& name, const Type& type, const Exprs& shape,
                           const Attributes& attributes) {
  return add_buffer(*this, syntax::Access::in, name, type, shape, attributes);
}

Tensor Kernel::output(const std::string& name, const Type& type, const Exprs& shape,
                      const Attributes& attributes) {
  return add_buffer(*this, syntax::Access::out, name, type, shape, attributes);
}

Tensor Kernel::inout(const std::string& name, const Type& type, const Exprs& shape,
                     const Attributes& attributes) {
  return add_buffer(*this, syntax::Access::inout, name, type, shape, attributes);
}

void Kernel::require(const Expr& condition) {
  add_statement(*this, syntax::Require{syntax_of(condition)});
}

void Kernel::define(const Tensor& target, const Vars& indices, const Expr& value) {
  add_statement(*this, syntax::Define{syntax_of(target), syntax_of(indices), syntax_of(value)});
}

Tensor Kernel::compute(const std::string& name, const Ranges& ranges, const Expr& value,
                       const Attributes& attributes) {
  add_statement(*this, syntax::LetTensor{name_of(name), syntax_of(ranges), syntax_of(attributes),
                                         syntax_of(value)});
  return tensor_named(name);
}

Tensor Kernel::scan(const std::string& name, const Ranges& ranges, const Var& axis,
                    const Type& type, const std::function<Expr(const Tensor&)>& value,
                    const Attributes& attributes) {
  return scan(name, ranges, Exprs{axis}, type, value, attributes);
}

Tensor Kernel::scan(const std::string& name, const Ranges& ranges, const Exprs& axes,
                    const Type& type, const std::function<Expr(const Tensor&)>& value,
                    const Attributes& attributes) {
  Exprs arguments = axes;
  arguments.push_back(Var(syntax_of(type).text));
  Attributes with_scan = attributes;
  with_scan.push_back(Internals::attribute({{"scan"}, syntax_of(arguments)}));
  return compute(name, ranges, value(tensor_named(name)), with_scan);
}

Var Kernel::let(const std::string& name, const Expr& value) {
  add_statement(*this, syntax::LetValue{name_of(name), syntax_of(value)});
  return Var(name);
}

void Kernel::update(const Ranges& ranges, const Tensor& target, const Exprs& subscripts,
                    const Expr& value) {
  add_update(*this, ranges, target, subscripts, "=", value);
}

void Kernel::update_add(const Ranges& ranges, const Tensor& target, const Exprs& subscripts,
                        const Expr& value) {
  add_update(*this, ranges, target, subscripts, "+=", value);
}

void Kernel::update_max(const Ranges& ranges, const Tensor& target, const Exprs& subscripts,
                        const Expr& value) {
  add_update(*this, ranges, target, subscripts, "max=", value);
}

void Kernel::update_min(const Ranges& ranges, const Tensor& target, const Exprs& subscripts,
                        const Expr& value) {
  add_update(*this, ranges, target, subscripts, "min=", value);
}

Tensor Kernel::view(const std::string& name, const Tensor& source, const Type& type,
                    const Exprs& shape, const std::optional<Expr>& byte_offset) {
  Exprs arguments = {word(source), Internals::expr(Kind::subscript, syntax_of(type).text, shape)};
  if (byte_offset) arguments.push_back(*byte_offset);
  return add_view(*this, name, Internals::expr(Kind::call, "view", arguments));
}

Tensor Kernel::slice(const std::string& name, const Tensor& source, const std::vector<Cut>& axes) {
  return add_view(*this, name, Internals::slice(source, axes));
}

Tensor Kernel::ensure_compact(const std::string& name, const Tensor& source) {
  return add_view(*this, name, Internals::expr(Kind::call, "ensure_compact", {word(source)}));
}

Tensor Kernel::ensure_aligned(const std::string& name, const Tensor& source, const Expr& bytes) {
  return add_view(*this, name,
                  Internals::expr(Kind::call, "ensure_aligned", {word(source), bytes}));
}

Tensor Kernel::declare(const std::string& name, const Type& type, const Exprs& shape,
                       const Attributes& attributes) {
  add_statement(*this, syntax::Declare{name_of(name), syntax_of(type), syntax_of(shape),
                                       syntax_of(attributes)});
  return tensor_named(name);
}

void Kernel::call(const Kernel& callee, const std::vector<CallArgument>& arguments) {
  call(callee, {}, arguments);
}

void Kernel::call(const Kernel& callee, const TemplateArguments& instance,
                  const std::vector<CallArgument>& arguments) {
  add_statement(
      *this, syntax::Call{{callee.state_->syntax.name, syntax_of(instance)}, syntax_of(arguments)});
}

Stage Kernel::on_cpu(const Tensor& stage) {
  return Internals::with_state<Stage>({{state_, &state_->on_cpu}, syntax_of(stage)});
}

Stage Kernel::on_gpu(const Tensor& stage) {
  return Internals::with_state<Stage>({{state_, &state_->on_gpu}, syntax_of(stage)});
}

// Kernels print after the definitions, so that those can be made as a kernel comes to need them.
struct Module::State {
  syntax::File definitions;
  std::vector<Kernel> kernels;
  std::vector<syntax::Export> exports;

  Kernel add_kernel(const std::string& name, syntax::Linkage linkage) {
    return kernels.emplace_back(Internals::with_state<Kernel>({{name_of(name), linkage}}));
  }
};

Module::Module() : state_(std::make_shared<State>()) {}

Var Module::constant(const std::string& name, const Expr& value) {
  state_->definitions.items.emplace_back(syntax::Const{name_of(name), syntax_of(value)});
  return Var(name);
}

Type Module::type(const std::string& name, const Type& type) {
  state_->definitions.items.emplace_back(syntax::TypeAlias{name_of(name), syntax_of(type)});
  return Type(name);
}

Function Module::def(const std::string& name, const Vars& params, const Expr& body) {
  state_->definitions.items.emplace_back(
      syntax::Def{name_of(name), syntax_of(params), syntax_of(body)});
  return Internals::named<Function>(name);
}

Attribute Module::attributes(const std::string& name, const Attributes& attributes) {
  state_->definitions.items.emplace_back(
      syntax::NamedAttributes{name_of(name), syntax_of(attributes)});
  return Internals::attribute({{name}});
}

Tensor Module::table(const std::string& name, const Type& type, const Exprs& shape,
                     const Exprs& values) {
  state_->definitions.items.emplace_back(
      syntax::Table{name_of(name), syntax_of(type), syntax_of(shape), syntax_of(values)});
  return tensor_named(name);
}

Kernel Module::kernel(const std::string& name) {
  return state_->add_kernel(name, syntax::Linkage::defined);
}
Kernel Module::extern_kernel(const std::string& name) {
  return state_->add_kernel(name, syntax::Linkage::extern_kernel);
}
Kernel Module::extern_function(const std::string& name) {
  return state_->add_kernel(name, syntax::Linkage::extern_function);
}

Kernel Module::kernel_template(const std::string& name, const std::vector<std::string>& params) {
  Kernel added = kernel(name);
  for (const std::string& param : params)
    Internals::state_of(added).syntax.template_params.push_back(name_of(param));
  return added;
}

void Module::export_as(const std::string& name, const Kernel& kernel,
                       const TemplateArguments& instance) {
  state_->exports.push_back(
      {name_of(name), {Internals::state_of(kernel).syntax.name, syntax_of(instance)}});
}

void Module::import_file(const std::string& path) {
  if (path.find_first_of("\"\r\n") != std::string::npos)
    throw Error("an imported path cannot have a quote or a line end in it: " + path);
  state_->definitions.items.emplace_back(syntax::Import{{path}});
}
Function Module::imported_def(const std::string& name) { return Internals::named<Function>(name); }
Tensor Module::imported_table(const std::string& name) { return tensor_named(name); }
Kernel Module::imported_kernel(const std::string& name) {
  return Internals::with_state<Kernel>({.syntax = {name_of(name)}, .is_imported = true});
}

std::string Module::source() const {
  syntax::File file = state_->definitions;
  for (const Kernel& kernel : state_->kernels) {
    const auto& [definition, on_cpu, on_gpu, is_imported] = Internals::state_of(kernel);
    file.items.emplace_back(definition);
    if (!on_cpu.empty())
      file.items.emplace_back(syntax::Schedule{definition.name, {"cpu"}, on_cpu});
    if (!on_gpu.empty())
      file.items.emplace_back(syntax::Schedule{definition.name, {"gpu"}, on_gpu});
  }
  file.items.insert(file.items.end(), state_->exports.begin(), state_->exports.end());
  // Checking the text, not the syntax, gives each error a line to quote.
  std::string text = syntax::to_source(file);
  if (const std::string errors = describe_errors(text); !errors.empty()) throw Error(errors);
  return text;
}

}  // namespace v1
}  // namespace stridegen::te
