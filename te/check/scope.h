// Lexical scopes: name resolution, and the typing of the expressions that use the names.
#pragma once

#include <map>
#include <set>
#include <string>

#include "te/check/value.h"

namespace stridegen::te {

// Thrown at a use of a name whose declaration failed, to avoid a second error for one mistake.
struct AlreadyReported : std::exception {};

// The file-level names. Each is evaluated on first use, so their order does not matter.
struct Globals {
  std::map<std::string, const syntax::Item*> items;  // all but kernels and schedules
  std::map<std::string, Value> values;               // consts and tables
  std::set<std::string> in_progress;
  std::map<uint64_t, std::optional<NarrowSum>> narrow_sums;  // in the tensors, by buffer id
  int64_t expansion = 0;                                     // nodes made since it was last reset
  int depth = 0;

  template <class Kind>
  [[nodiscard]] const Kind* find(const std::string& name) const {
    const auto found = items.find(name);
    return found == items.end() ? nullptr : std::get_if<Kind>(found->second);
  }
};

class Scope {
 public:
  explicit Scope(Globals& globals) : globals_(globals) {}
  [[nodiscard]] Scope nested();

  // Throws if this very scope has the name already.
  void declare(const syntax::Name& name, Value value);
  void declare_failed(const std::string& name) { names_.emplace(name, Value()); }
  [[nodiscard]] const Value* find_local(const std::string& name) const;
  [[nodiscard]] bool knows(const std::string& name) const {
    return find_local(name) != nullptr || globals_.items.contains(name);
  }
  // Reports an undeclared name, with the likeliest replacement.
  [[noreturn]] void unknown(const syntax::Name& name) const;
  [[nodiscard]] Globals& globals() const { return globals_; }

  // While set, a name that nothing declares becomes a symbol of this scope and is added here.
  void collect_symbols(std::vector<Value>* symbols) { new_symbols_ = symbols; }

  Value value_of(const syntax::Expr& expr);
  Value value_of(const syntax::Name& name);
  Tensor tensor_named(const syntax::Name& name);
  tir::Scalar type_named(const syntax::Name& name);
  int64_t constant_of(const syntax::Expr& expr, std::string_view what);
  // An i64 that depends on no data.
  tir::Expr size_of(const syntax::Expr& expr, std::string_view what);
  tir::Exprs subscripts_of(const Tensor& tensor, const std::vector<syntax::Expr>& subscripts,
                           Span span);
  tir::Var declare_index(const syntax::Name& name);

 private:
  Value evaluate_node(const syntax::Node& node);
  Value global_value(const syntax::Name& name, const syntax::Item& item);
  Value table_value(const syntax::Table& table);
  Value chain(const syntax::Node& node);
  Value call(const syntax::Node& node);
  Value built_in_call(const syntax::Node& node);
  Value expand(const syntax::Def& def, const syntax::Node& node);
  Value reduction(const syntax::Node& node);
  std::optional<tir::Scalar> find_type(const std::string& name);

  Globals& globals_;
  Scope* outer_ = nullptr;
  Scope* use_site_ = nullptr;  // of a def: where its otherwise unknown names are looked up
  std::map<std::string, Value> names_;
  std::vector<Value>* new_symbols_ = nullptr;
};

}  // namespace stridegen::te
