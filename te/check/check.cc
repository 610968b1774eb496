// Checks each file after those that it imports: first the file-level declarations, and then the
// kernels in source order, each with its schedules. A template is checked once for each instance.
// A schedule's loops are resolved later, in lower/.
#include "te/check/check.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "te/check/advice.h"
#include "te/check/kernel.h"
#include "te/check/warnings.h"
#include "te/foreign_names.h"
#include "te/parse/parser.h"
#include "tir/limits.h"

namespace stridegen::te {
namespace {

// Null for a schedule or an import, which declare nothing.
const syntax::Name* name_of(const syntax::Item& item) {
  return std::visit(
      [](const auto& each) -> const syntax::Name* {
        if constexpr (requires { each.name; }) return &each.name;
        return nullptr;
      },
      item);
}

Directive check_directive(const syntax::Directive& source, Scope& scope) {
  const auto& forms = primitive_forms();
  const auto form = std::ranges::find(forms, source.primitive.text, &PrimitiveForm::name);
  const Span span = source.primitive.span;
  if (form == forms.end()) {
    std::vector<std::string> known;
    for (const PrimitiveForm& each : forms) known.emplace_back(each.name);
    const std::string advice = advice_for_primitive(source.primitive.text);
    fail(span, "{} is not a schedule primitive{}", source.primitive.text,
         advice.empty() ? suggest(source.primitive.text, known) : advice);
  }
  Directive directive = {.primitive = form->primitive, .stage = source.stage.text, .span = span};
  std::vector<syntax::Expr> arguments = source.arguments;
  const size_t numbers = form->takes_number ? 1 : 0;
  if (arguments.size() < form->min_names + numbers ||
      arguments.size() > form->max_names + numbers) {
    fail(span, "write {}{}", form->usage, advice_for_arguments(source));
  }
  if (form->takes_number) {
    directive.number = scope.constant_of(arguments.back(), "a factor");
    arguments.pop_back();
  }
  for (const syntax::Expr& argument : arguments) {
    if (argument->kind != syntax::Kind::name) fail(argument->span, "write {}", form->usage);
    directive.names.push_back(argument->text);
  }
  return directive;
}

// A template's argument: a type, or an integer.
using TemplateArgument = std::variant<tir::Scalar, int64_t>;
using TemplateArguments = std::vector<TemplateArgument>;

TemplateArgument template_argument(const syntax::Expr& source, Scope& scope) {
  if (source->kind == syntax::Kind::name) {
    if (const auto type = scope.find_type(source->text)) return *type;
    if (const std::string advice = advice_for_type(source->text);
        !advice.empty() && !scope.knows(source->text))
      fail(source->span, "{} is not a type{}", source->text, advice);
  }
  return scope.constant_of(source, "a template's argument that is no type");
}

std::string instance_name(const std::string& kernel, const TemplateArguments& arguments) {
  std::vector<std::string> texts;
  for (const TemplateArgument& argument : arguments) {
    const auto* type = std::get_if<tir::Scalar>(&argument);
    texts.push_back(type != nullptr ? to_string(*type)
                                    : std::to_string(std::get<int64_t>(argument)));
  }
  return arguments.empty() ? kernel : fmt::format("{}<{}>", kernel, fmt::join(texts, ", "));
}

class ModuleChecker {
 public:
  explicit ModuleChecker(const std::vector<ParsedFile>& files) : sources_(files) {
    for (const ParsedFile& file : files) files_.push_back({file, Globals(state_)});
  }

  Module run() {
    check_file(0);
    errors_.throw_if_any();
    std::erase_if(state_.warnings,
                  [&](const Diagnostic& each) { return sources_[file_of(each.span)].is_standard; });
    module_.warnings = without_repeats(std::move(state_.warnings));
    return std::move(module_);
  }

 private:
  struct File;
  // A kernel, an extern, a template or an export. Each instance is null if it had errors.
  struct Callable {
    const syntax::Item* item;
    File* home;
    std::map<TemplateArguments, std::shared_ptr<const Kernel>> instances;
  };
  struct File {
    const ParsedFile& source;
    Globals globals;
    std::map<std::string, Callable> callables;
    bool is_checked = false;
  };

  void check_file(size_t number) {
    File& file = files_[number];
    if (std::exchange(file.is_checked, true)) return;
    for (const size_t imported : file.source.imports) {
      check_file(imported);
      file.globals.imports.push_back(&files_[imported].globals);
    }
    const std::vector<syntax::Item>& items = file.source.syntax.items;
    for (const syntax::Item& item : items) errors_.attempt([&] { declare(item, file); });
    for (const auto& entry : file.globals.items)
      errors_.attempt([&] { check_global(*entry.second, file.globals); });
    errors_.throw_if_any();

    std::set<std::pair<std::string, std::string>> scheduled;
    for (const syntax::Item& item : items) {
      if (const auto* schedule = std::get_if<syntax::Schedule>(&item))
        errors_.attempt([&] { check_subject(*schedule, file, scheduled); });
      const auto* kernel = std::get_if<syntax::Kernel>(&item);
      const bool is_plain = kernel != nullptr && kernel->template_params.empty();
      if (!is_plain && !std::holds_alternative<syntax::Export>(item)) continue;
      state_.expansion = 0;
      const auto checked = instance(file.callables.at(name_of(item)->text), {}, {});
      if (checked && number == 0) module_.kernels.push_back(checked);
      // Each further kernel that uses the same def would take as long to fail.
      if (state_.expansion > limits::expansion) errors_.throw_if_any();
    }
  }

  // Kernels have names of their own.
  static void declare(const syntax::Item& item, File& file) {
    const syntax::Name* name = name_of(item);
    if (name == nullptr) return;
    const bool is_callable = std::holds_alternative<syntax::Kernel>(item) ||
                             std::holds_alternative<syntax::Export>(item);
    const syntax::Item* first =
        is_callable ? file.callables.emplace(name->text, Callable{&item, &file}).first->second.item
                    : file.globals.items.emplace(name->text, &item).first->second;
    if (first == &item) return;
    throw CompileError({{name->span,
                         name->text + " is already declared",
                         {{name_of(*first)->span, "the first declaration is here"}}}});
  }

  // Defs and named attributes only have a meaning where they are used.
  void check_global(const syntax::Item& item, Globals& globals) try {
    state_.expansion = 0;
    Scope file(globals);
    if (std::holds_alternative<syntax::TypeAlias>(item)) file.type_named(*name_of(item));
    if (std::holds_alternative<syntax::Const>(item) ||
        std::holds_alternative<syntax::Table>(item)) {
      file.value_of(*name_of(item));
    }
  } catch (CompileError& error) {
    Diagnostic& first = error.diagnostics[0];
    const auto* constant = std::get_if<syntax::Const>(&item);
    if (first.span.length == 0 && constant != nullptr && constant->value->span.length == 0) {
      first.message =
          fmt::format("in the value given for {}: {}", constant->name.text, first.message);
    }
    throw;
  }

  // ---- Kernels and their instances ----

  // What a name in the item `user` refers to: an item above that one, or else an imported one.
  Callable& find_callable(const syntax::Name& name, const Callable& user) {
    File& file = *user.home;
    const auto own = file.callables.find(name.text);
    if (own != file.callables.end() && own->second.item < user.item) return own->second;
    // Only an export may name the imported kernel that it hides.
    const bool is_hidden =
        own != file.callables.end() &&
        (&own->second != &user || !std::holds_alternative<syntax::Export>(*user.item));
    Callable* found = nullptr;
    std::vector<std::string> known;
    for (const size_t imported : file.source.imports) {
      for (auto& [text, callable] : files_[imported].callables) {
        known.push_back(text);
        if (text != name.text || is_hidden) continue;
        if (found != nullptr && found != &callable)
          fail_as_ambiguous(name, name_of(*found->item)->span, name_of(*callable.item)->span);
        found = &callable;
      }
    }
    if (found != nullptr) return *found;
    for (const auto& [text, callable] : file.callables) {
      if (callable.item < user.item) known.push_back(text);
    }
    fail(name.span, "{} is not an earlier kernel or extern{}", name.text,
         suggest(name.text, known));
  }

  std::shared_ptr<const Kernel> resolve(const syntax::KernelName& written, Scope& scope,
                                        const Callable& user) {
    Callable& callable = find_callable(written.name, user);
    const auto* source = std::get_if<syntax::Kernel>(callable.item);
    std::vector<std::string> params;
    for (const syntax::Name& param : source ? source->template_params : std::vector<syntax::Name>())
      params.push_back(param.text);
    const Span span = written.name.span;
    if (params.empty() && !written.arguments.empty())
      fail(span, "{} is not a template, so it takes no <...>", written.name.text);
    if (params.size() != written.arguments.size()) {
      fail(span, "the template {}<{}> takes {} argument{} between < and >, but it is given {}",
           written.name.text, fmt::join(params, ", "), params.size(), params.size() == 1 ? "" : "s",
           written.arguments.size());
    }
    TemplateArguments arguments;
    for (const syntax::Expr& each : written.arguments)
      arguments.push_back(template_argument(each, scope));
    auto kernel = instance(callable, arguments, span);
    if (!kernel) throw AlreadyReported();
    const bool is_imported_extern =
        kernel->linkage != Linkage::defined && file_of(kernel->span) != 0;
    if (is_imported_extern && std::ranges::count(module_.kernels, kernel) == 0)
      module_.kernels.push_back(kernel);
    return kernel;
  }

  // Null if it has errors, which are added to the list. A plain kernel has one instance.
  std::shared_ptr<const Kernel> instance(Callable& callable, const TemplateArguments& arguments,
                                         Span use) {
    if (const auto found = callable.instances.find(arguments); found != callable.instances.end())
      return found->second;
    std::shared_ptr<const Kernel> kernel;
    errors_.attempt([&] {
      if (std::holds_alternative<syntax::Export>(*callable.item)) {
        kernel = exported(callable);
      } else {
        kernel = arguments.empty() ? checked_kernel(callable, {})
                                   : instantiate(callable, arguments, use);
      }
    });
    return callable.instances[arguments] = kernel;
  }

  std::shared_ptr<const Kernel> exported(const Callable& callable) try {
    const auto& source = std::get<syntax::Export>(*callable.item);
    Scope scope(callable.home->globals);
    Kernel kernel = *resolve(source.kernel, scope, callable);
    if (kernel.linkage != Linkage::defined)
      fail(source.kernel.name.span, "{} is an extern, so it has its symbol already", kernel.name);
    if (!source.kernel.arguments.empty()) kernel.instance = kernel.name;
    kernel.name = source.name.text;
    kernel.span = source.name.span;
    return std::make_shared<const Kernel>(std::move(kernel));
  } catch (const AlreadyReported&) {
    return nullptr;
  }

  std::shared_ptr<const Kernel> instantiate(const Callable& callable,
                                            const TemplateArguments& arguments, Span use) {
    if (++instances_ > limits::instances || instance_nodes_ > 4 * limits::expansion) {
      fail(use, "the templates have more than {} instances, or more than {} operations in all",
           limits::instances, 4 * limits::expansion);
    }
    if (depth_ == limits::instance_depth)
      fail(use, "templates call each other more than {} deep", limits::instance_depth);
    const int64_t callers_nodes = std::exchange(state_.expansion, 0);
    ++depth_;
    const auto leave = [&] {
      --depth_;
      instance_nodes_ += std::exchange(state_.expansion, callers_nodes);
    };
    try {
      auto kernel = checked_kernel(callable, arguments);
      leave();
      return kernel;
    } catch (CompileError& error) {
      leave();
      const std::string name = instance_name(name_of(*callable.item)->text, arguments);
      for (Diagnostic& each : error.diagnostics) {
        each.message = fmt::format("in {}: {}", name, each.message);
        each.notes.push_back({use, name + " is first used here"});
      }
      throw;
    }
  }

  // Null if only a kernel that it calls has errors.
  std::shared_ptr<const Kernel> checked_kernel(const Callable& callable,
                                               const TemplateArguments& arguments) {
    const auto& source = std::get<syntax::Kernel>(*callable.item);
    Scope bound(callable.home->globals);
    for (size_t i = 0; i < arguments.size(); ++i) {
      const syntax::Name& param = source.template_params[i];
      const auto* type = std::get_if<tir::Scalar>(&arguments[i]);
      bound.declare(param, type != nullptr
                               ? Value{.type = *type}
                               : Value{.untyped = untyped_integer(std::get<int64_t>(arguments[i]),
                                                                  param.span)});
    }
    const auto kernel = check_kernel(source, instance_name(source.name.text, arguments), bound,
                                     [&](const syntax::KernelName& callee, Scope& scope) {
                                       return resolve(callee, scope, callable);
                                     });
    if (kernel) add_schedules(*kernel, source, *callable.home, bound);
    return kernel;
  }

  // ---- Schedules ----

  static void check_subject(const syntax::Schedule& source, const File& file,
                            std::set<std::pair<std::string, std::string>>& scheduled) {
    const syntax::Name& name = source.kernel;
    const auto found = file.callables.find(name.text);
    const auto* kernel =
        found == file.callables.end() ? nullptr : std::get_if<syntax::Kernel>(found->second.item);
    if (found != file.callables.end() && kernel == nullptr)
      fail(name.span, "{} is an export; a schedule names the kernel or template, in its file",
           name.text);
    if (kernel == nullptr || kernel->linkage != Linkage::defined) {
      std::vector<std::string> known;
      for (const auto& entry : file.callables) known.push_back(entry.first);
      fail(name.span, "{} is not a kernel of this file{}", name.text, suggest(name.text, known));
    }
    if (!scheduled.emplace(name.text, source.device.text).second) {
      fail(name.span, "{} already has a schedule on {}", name.text, source.device.text);
    }
  }

  void add_schedules(Kernel& kernel, const syntax::Kernel& source, const File& file, Scope& scope) {
    ErrorList errors;
    for (const syntax::Item& item : file.source.syntax.items) {
      const auto* written = std::get_if<syntax::Schedule>(&item);
      if (written == nullptr || written->kernel.text != source.name.text) continue;
      Schedule& schedule = written->device.text == "cpu" ? kernel.on_cpu : kernel.on_gpu;
      errors.attempt([&] {
        for (const syntax::Directive& directive : written->directives)
          schedule.push_back(check_directive(directive, scope));
      });
    }
    errors.throw_if_any();
    warn_of_scalar_loops(kernel, state_.warnings);
  }

  const std::vector<ParsedFile>& sources_;
  CheckState state_;
  std::deque<File> files_;
  Module module_;
  ErrorList errors_;
  int instances_ = 0;
  int64_t instance_nodes_ = 0;
  int depth_ = 0;
};

}  // namespace

Module check(const std::vector<ParsedFile>& files) { return ModuleChecker(files).run(); }

Module check(const syntax::File& file) { return check(std::vector<ParsedFile>{{.syntax = file}}); }

std::vector<std::string> overridable_names(const syntax::File& file) {
  std::vector<std::string> names;
  for (const syntax::Item& item : file.items) {
    if (std::holds_alternative<syntax::Const>(item) ||
        std::holds_alternative<syntax::TypeAlias>(item)) {
      names.push_back(name_of(item)->text);
    }
  }
  return names;
}

bool override_definition(syntax::File& file, const std::string& name, const std::string& value) {
  for (syntax::Item& item : file.items) {
    if (auto* alias = std::get_if<syntax::TypeAlias>(&item); alias && alias->name.text == name) {
      alias->type = {value, alias->name.span};
      return true;
    }
    if (auto* constant = std::get_if<syntax::Const>(&item);
        constant && constant->name.text == name) {
      try {
        constant->value = parse_expression(value);
      } catch (const CompileError& error) {
        fail(constant->name.span, "in the value given for {}: {}", name, error.what());
      }
      return true;
    }
  }
  return false;
}

}  // namespace stridegen::te
