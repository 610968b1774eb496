// Checks a whole file: first the file-level declarations, then the kernels in source order, and
// then the schedules. A schedule's loops are resolved later, in lower/.
#include "te/check/check.h"

#include <algorithm>

#include "te/check/advice.h"
#include "te/check/kernel.h"
#include "te/foreign_names.h"
#include "te/parse/parser.h"
#include "tir/limits.h"

namespace stridegen::te {
namespace {

// Null for a schedule, which declares nothing.
const syntax::Name* name_of(const syntax::Item& item) {
  return std::visit(
      [](const auto& each) -> const syntax::Name* {
        if constexpr (requires { each.name; }) return &each.name;
        return nullptr;
      },
      item);
}

Directive check_directive(const syntax::Directive& source, Globals& globals) {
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
    directive.number = Scope(globals).constant_of(arguments.back(), "a factor");
    arguments.pop_back();
  }
  for (const syntax::Expr& argument : arguments) {
    if (argument->kind != syntax::Kind::name) fail(argument->span, "write {}", form->usage);
    directive.names.push_back(argument->text);
  }
  return directive;
}

class FileChecker {
 public:
  Module run(const syntax::File& file) {
    for (const syntax::Item& item : file.items) errors_.attempt([&] { declare(item); });
    for (const auto& entry : globals_.items) errors_.attempt([&] { check_global(*entry.second); });
    errors_.throw_if_any();

    Module module;
    for (const syntax::Item& item : file.items) {
      const auto* source = std::get_if<syntax::Kernel>(&item);
      if (source == nullptr) continue;
      const auto kernel = check_kernel(*source, globals_, kernels_, errors_);
      kernels_.emplace(source->name.text, kernel);
      module.kernels.push_back(kernel);
      // Each further kernel that uses the same def would take as long to fail.
      if (globals_.expansion > limits::expansion) errors_.throw_if_any();
    }
    for (const syntax::Item& item : file.items) {
      const auto* schedule = std::get_if<syntax::Schedule>(&item);
      if (schedule != nullptr) errors_.attempt([&] { add_schedule(*schedule); });
    }
    errors_.throw_if_any();
    return module;
  }

 private:
  void declare(const syntax::Item& item) {
    const syntax::Name* name = name_of(item);
    if (name == nullptr) return;
    const bool is_kernel = std::holds_alternative<syntax::Kernel>(item);
    const auto [first, is_new] = declared_.emplace(std::pair(is_kernel, name->text), name->span);
    if (!is_new) {
      throw CompileError({{name->span,
                           name->text + " is already declared",
                           {{first->second, "the first declaration is here"}}}});
    }
    if (!is_kernel) globals_.items.emplace(name->text, &item);
  }

  // Defs and named attributes only have a meaning where they are used.
  void check_global(const syntax::Item& item) try {
    globals_.expansion = 0;
    Scope file(globals_);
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

  void add_schedule(const syntax::Schedule& source) {
    const syntax::Name& name = source.kernel;
    const auto found = kernels_.find(name.text);
    if (found == kernels_.end() || (found->second && found->second->linkage != Linkage::defined)) {
      std::vector<std::string> known;
      for (const auto& entry : kernels_) known.push_back(entry.first);
      fail(name.span, "{} is not a kernel of this file{}", name.text, suggest(name.text, known));
    }
    if (!scheduled_.emplace(name.text, source.device.text).second) {
      fail(name.span, "{} already has a schedule on {}", name.text, source.device.text);
    }
    if (!found->second) return;
    Schedule& schedule =
        source.device.text == "cpu" ? found->second->on_cpu : found->second->on_gpu;
    globals_.expansion = 0;
    for (const syntax::Directive& directive : source.directives) {
      schedule.push_back(check_directive(directive, globals_));
    }
  }

  Globals globals_;
  KernelsByName kernels_;
  std::map<std::pair<bool, std::string>, Span> declared_;  // kernels have names of their own
  std::set<std::pair<std::string, std::string>> scheduled_;
  ErrorList errors_;
};

}  // namespace

Module check(const syntax::File& file) { return FileChecker().run(file); }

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
