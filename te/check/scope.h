// Lexical scopes: name resolution, and the typing of the expressions that use the names.
#pragma once

#include <map>
#include <set>
#include <string>

#include "te/check/value.h"
#include "te/check/warnings.h"

namespace stridegen::te {

// Thrown at a use of a name whose declaration failed, to avoid a second error for one mistake.
struct AlreadyReported : std::exception {};

// What the checks of all files share.
struct CheckState {
  std::map<uint64_t, std::optional<NarrowSum>> narrow_sums;  // in the tensors, by buffer id
  std::map<size_t, tir::Buffer>
      list_positions;  // one table for each length, so equal lists are equal
  TensorRanges tensor_ranges;
  std::vector<Diagnostic> warnings;
  int64_t expansion = 0;  // nodes made since it was last reset
  int depth = 0;
};

[[noreturn]] void fail_as_ambiguous(const syntax::Name& use, Span first, Span second);

// One file's names. Each is evaluated on first use, so their order does not matter.
struct Globals {
  explicit Globals(CheckState& shared) : state(shared) {}

  CheckState& state;
  std::map<std::string, const syntax::Item*> items;  // all but kernels and schedules
  std::vector<Globals*> imports;
  std::map<std::string, Value> values;  // consts and tables
  std::set<std::string> in_progress;

  // The file that declares the name: this one, or else one that it imports. Null if there is none.
  // Throws if two imported files do.
  [[nodiscard]] Globals* home_of(const syntax::Name& name);
  [[nodiscard]] bool knows(const std::string& name) const;
  [[nodiscard]] std::vector<std::string> names() const;
  // The end of the message for a name that only an import's own import declares, or "".
  [[nodiscard]] std::string advice_for_import(const std::string& name) const;

  template <class Kind>
  [[nodiscard]] const Kind* find(const syntax::Name& name) {
    const Globals* home = home_of(name);
    return home == nullptr ? nullptr : std::get_if<Kind>(home->items.at(name.text));
  }
};

// A range whose variable counts from 0, and the value at which the source's index starts.
struct ShiftedRange {
  tir::Range range;
  tir::Expr start;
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
    return find_local(name) != nullptr || globals_.knows(name);
  }
  // Reports an undeclared name, with the likeliest replacement.
  [[noreturn]] void unknown(const syntax::Name& name) const;
  [[nodiscard]] Globals& globals() const { return globals_; }
  [[nodiscard]] CheckState& state() const { return globals_.state; }
  // Warns unless this very scope's `name` has been used. `what` is "the parameter", say.
  void warn_if_unused(const syntax::Name& name, std::string_view what) const;

  // While set, a name that nothing declares becomes a symbol of this scope and is added here.
  void collect_symbols(std::vector<Value>* symbols) { new_symbols_ = symbols; }

  Value value_of(const syntax::Expr& expr);
  Value value_of(const syntax::Name& name);
  Tensor tensor_named(const syntax::Name& name);
  tir::Scalar type_named(const syntax::Name& name);
  std::optional<tir::Scalar> find_type(const std::string& name, Span span = {});
  int64_t constant_of(const syntax::Expr& expr, std::string_view what);
  // An i64 that depends on no data.
  tir::Expr size_of(const syntax::Expr& expr, std::string_view what);
  tir::Exprs subscripts_of(const Tensor& tensor, const std::vector<syntax::Expr>& subscripts,
                           Span span);
  tir::Var declare_index(const syntax::Name& name);
  // Declares the range's index, whose ends are the i64s `start`, which may be undefined, and `end`.
  ShiftedRange declare_range(const syntax::Range& source, tir::Expr start, tir::Expr end);

 private:
  Value evaluate_node(const syntax::Node& node);
  Value operation(tir::Op op, const std::vector<Value>& operands, Span span);
  Value global_value(const syntax::Name& name);
  Value table_value(const syntax::Table& table);
  Value chain(const syntax::Node& node);
  Value call(const syntax::Node& node);
  Value built_in_call(const syntax::Node& node);
  Value expand(const syntax::Def& def, const syntax::Node& node);
  Value local(const syntax::Node& node);
  // These are in reductions.cc.
  Value list_item(const syntax::Node& list, const syntax::Expr& subscript, Span span);
  Value reduction(const syntax::Node& node);
  Value sorted_item(const syntax::Node& sort, const syntax::Expr& rank, Span span);
  std::vector<ShiftedRange> declare_ranges(const syntax::Node& reduction, size_t max_ranges);

  Globals& globals_;
  Scope* outer_ = nullptr;
  Scope* use_site_ = nullptr;  // of a def: where its otherwise unknown names are looked up
  std::map<std::string, Value> names_;
  std::set<std::string> used_;
  std::vector<Value>* new_symbols_ = nullptr;
};

}  // namespace stridegen::te
