#include "lower/contract/scan_order.h"

#include <algorithm>

namespace stridegen::lower {

bool ScanOrder::is_downward(size_t axis) const { return std::ranges::count(downward, axis) != 0; }

Expr ScanOrder::lag(size_t axis, const Exprs& read, const Ranges& loops) const {
  return is_downward(axis) ? read[axis] - loops[axis].var : loops[axis].var - read[axis];
}

Expr ScanOrder::prove_earlier(const Exprs& read, const Ranges& loops, const Prover& prover,
                              Span span) const {
  const auto is_at_least = [&](size_t position, int least) {
    return prover.is_at_least(lag(axes[position], read, loops), axes[position], least);
  };
  // From `first` on, the position of the axis at which the proof is stuck, if there is one.
  const auto stuck_from = [&](size_t first) -> std::optional<size_t> {
    for (; !is_at_least(first, 1); ++first) {
      if (first + 1 == axes.size() || !is_at_least(first, 0)) return first;
    }
    return std::nullopt;
  };
  const std::optional<size_t> stuck = stuck_from(0);
  if (!stuck) return {};
  const size_t axis = axes[*stuck];
  if (const Expr known = prover.at_entry(lag(axis, read, loops)); known.defined()) {
    const bool later_axes_decide = *stuck + 1 < axes.size() && !stuck_from(*stuck + 1);
    return later_axes_decide ? known : known - 1;
  }
  fail(span,
       "the scan {0} may read only its earlier elements, and this one may not come before the "
       "current {1}; use an earlier subscript such as {1} {2} 1, limit it with a range, a guard or "
       "a clamp, or reverse the scan with scan({3}{1}, ...)",
       tensor->name, loops[axis].var->name, is_downward(axis) ? '+' : '-',
       is_downward(axis) ? "" : "-");
}

}  // namespace stridegen::lower
