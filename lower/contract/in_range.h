// Derives the entry conditions under which a value stays in range at every point where it is
// computed.
#pragma once

#include <optional>

#include "lower/contract/contract.h"

namespace stridegen::lower {

// A point inside a statement, with what is known there.
struct ProofSite {
  const Contract& contract;
  Facts facts;
  Ranges loops;  // around it, outermost first
  Expr guard;    // the conditions of the selects around it

  [[nodiscard]] bool is_entry_value(const Expr& value) const {
    return value->newest <= contract.last_entry_id() && !value->reads_memory;
  }
};

// Each of these returns an entry condition: true if none is needed, and false if none is found.

// Eliminates the loop variables one by one, as in Fourier-Motzkin elimination. That is exact for an
// affine value under affine guards.
Expr nonnegative_at(const Expr& value, const ProofSite& site);
// Uses interval arithmetic, which is exact where each variable occurs once, even under a division.
Expr within_by_intervals(const Expr& value, const Expr& low, const Expr& high,
                         const ProofSite& site);
// The condition that some loop around the site is empty.
Expr is_never_reached(const ProofSite& site);

// An exhaustive test of a subscript at every point of its loops, for where the conditions above are
// too conservative.
struct PointTest {
  Ranges loops;
  Expr is_reached;  // no other loop is empty
  Expr holds;

  // The answer, if the points are few and it is the same in every call.
  [[nodiscard]] std::optional<bool> decided() const;
};
// Nothing if the subscript and its guards are affine, or if it depends on data.
std::optional<PointTest> test_of_each_point(const Expr& index, const Expr& extent,
                                            const ProofSite& site);

}  // namespace stridegen::lower
