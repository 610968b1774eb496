// Proves that a general scan reads only its earlier elements, in the lexicographic order of its
// axes.
#pragma once

#include <functional>

#include "lower/stage.h"

namespace stridegen::lower {

struct ScanOrder {
  Buffer tensor;  // of the source; null if the statement is no general scan
  std::vector<size_t> axes;
  std::vector<size_t> downward;

  // How many steps along `axis` a read is behind the element that the loops are at.
  [[nodiscard]] Expr lag(size_t axis, const Exprs& read, const Ranges& loops) const;

  // What the place of a read tells about a lag.
  struct Prover {
    std::function<bool(const Expr& lag, size_t axis, int least)> is_at_least;
    std::function<Expr(const Expr& lag)> at_entry;  // the lag, if it is a variable known then
  };
  // A value that an entry check must find not negative, as for a lag that is a scalar; undefined if
  // none is needed. Throws CompileError if the read may not be earlier.
  [[nodiscard]] Expr prove_earlier(const Exprs& read, const Ranges& loops, const Prover& prover,
                                   Span span) const;

 private:
  [[nodiscard]] bool is_downward(size_t axis) const;
};

}  // namespace stridegen::lower
