// What lies behind the handles of <stridegen/te.h>.
#pragma once

#include <stridegen/te.h>

#include <string>
#include <vector>

#include "te/syntax.h"

namespace stridegen::te {
inline namespace v1 {

struct Expr::Node {
  syntax::Expr syntax;
  int64_t printed_nodes = 1;  // a shared operand counts each time that it is used
};

struct Attribute::Node {
  syntax::Attribute syntax;
};

struct Kernel::State {
  syntax::Kernel syntax;
  std::vector<syntax::Directive> on_cpu;
  std::vector<syntax::Directive> on_gpu;
  bool is_imported = false;
};

struct Stage::State {
  std::shared_ptr<std::vector<syntax::Directive>> directives;
  syntax::Name stage;
};

struct Internals {
  // Throws an Error unless the text is a name in the language.
  static syntax::Name name(const std::string& text);
  static Expr expr(syntax::Kind kind, std::string text, const Exprs& operands = {},
                   std::vector<syntax::Name> names = {});
  // Stands for a part of a slice that is left out.
  static Expr absent();
  static Expr slice(const Tensor& source, const std::vector<Cut>& axes);
  static Attribute attribute(syntax::Attribute syntax);

  static const syntax::Expr& syntax_of(const Expr& expr) { return expr.node_->syntax; }
  static const syntax::Expr& syntax_of(const CallArgument& given) { return syntax_of(given.form_); }
  static syntax::Name syntax_of(const Var& var) { return {var.node_->syntax->text}; }
  static syntax::Name syntax_of(const Type& type) { return {type.name_}; }
  static syntax::Name syntax_of(const Tensor& tensor) { return {tensor.name_}; }
  static const syntax::Attribute& syntax_of(const Attribute& given) { return given.node_->syntax; }
  static const syntax::Expr& syntax_of(const TemplateArgument& given) {
    return syntax_of(given.form_);
  }
  static syntax::Range syntax_of(const Range& range) { return {range.node_->syntax}; }
  template <class Handle>
  static auto syntax_of(const std::vector<Handle>& handles) {
    std::vector<std::remove_cvref_t<decltype(syntax_of(handles[0]))>> list;
    for (const Handle& handle : handles) list.push_back(syntax_of(handle));
    return list;
  }

  // A Tensor or a Function.
  template <class Handle>
  static Handle named(const std::string& text) {
    Handle handle;
    handle.name_ = name(text).text;
    return handle;
  }

  // A Kernel or a Stage.
  template <class Handle>
  static Handle with_state(typename Handle::State state) {
    Handle handle;
    handle.state_ = std::make_shared<typename Handle::State>(std::move(state));
    return handle;
  }
  template <class Handle>
  static auto& state_of(const Handle& handle) {
    return *handle.state_;
  }
};

}  // namespace v1
}  // namespace stridegen::te
