// A kernel's contract: the checks that it makes on entry, and the facts that they establish. The
// only way to add a fact is to add a check, so nothing is assumed that was not tested.
#pragma once

#include <string>

#include "lower/stage.h"

namespace stridegen::lower {

// In `text`, each {} stands for one of `values`.
struct Message {
  std::string text;
  Exprs values;
};

class Contract {
 public:
  explicit Contract(std::string kernel) : kernel_(std::move(kernel)) {}

  // Binds a value that is known at entry to a variable.
  Var let(const std::string& name, const Expr& value);
  void add(const Stmt& stmt) { stmts_.push_back(stmt); }

  // Refuses the call where `when` holds and `condition` is false or overflows. If the facts prove
  // the condition, no check is added. If they disprove it, that is a compile error at `span`.
  void require(const Expr& condition, Status status, const Message& message, Span span,
               const Expr& when = make_bool(true));
  // A check that adds no facts: for a condition on handles, or one whose arithmetic may wrap.
  void check(const Expr& condition, Status status, const Message& message);
  // Refuses the call if the value's arithmetic overflows.
  void require_in_range(const Expr& value, const std::string& what, Span span,
                        const Expr& when = make_bool(true));
  // Whether require_in_range has been called for this value, as it is for each extent, such as m
  // + 1.
  [[nodiscard]] bool refuses_overflow_of(const Expr& value) const;
  [[nodiscard]] Check make_check(const Expr& condition, Status status,
                                 const Message& message) const;

  // Variables made from now on are not known at entry.
  void close_entry_values() { last_entry_id_ = make_var("")->id; }
  [[nodiscard]] uint64_t last_entry_id() const { return last_entry_id_; }

  [[nodiscard]] const Facts& facts() const { return facts_; }
  [[nodiscard]] const Stmts& stmts() const { return stmts_; }

 private:
  std::string kernel_;
  Stmts stmts_;
  Facts facts_;
  ExprSet checked_;
  uint64_t last_entry_id_ = 0;
};

// `message`, then "(n is {}, m is {})" for the variables in the expressions.
Message with_values(Message message, const Exprs& exprs);

}  // namespace stridegen::lower
