#pragma once

#include "lower/schedule/plan.h"

namespace stridegen::lower {

// Gives each stage the user's schedule, or that of the first automatic rule that matches. A rule
// sees the stages' structure and the target's capabilities, never a name. It writes the directives
// of docs/schedules.md, and may also rewrite a stage, such as by merging its axes.
//
//   [i < m, j < n] Y[i, j] = 2 * X[i, j]
//   ->  variant dense, if X's last stride is 1: Y.split(j, jo, ji, 32).parallel(i).vectorize(ji)
//       variant any, otherwise: ...
[[nodiscard]] Plan choose_schedules(const StageGraph& graph, const Capabilities& capabilities);

}  // namespace stridegen::lower
