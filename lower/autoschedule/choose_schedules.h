#pragma once

#include "lower/schedule/plan.h"

namespace stridegen::lower {

// Gives each stage the user's schedule, or an automatic one. The scheduler sees the stages'
// structure and the machine's description, never a name. It may also rewrite a stage, such as by
// merging its axes.
//
//   [i < m, j < n] Y[i, j] = 2 * X[i, j]
//   ->  variant dense, if X's last stride is 1: Y.split(j, jo, ji, 32).parallel(i).vectorize(ji)
//       variant any, otherwise: ...
//
// Returns a plan for each of the target's levels. A level that extends another has that one's
// groups, except where it has a better dot product. With `lists_candidates`, the groups keep the
// tilings that were not chosen.
//
// Without `attaches_on_gpu`, a GPU stores each producer whole, whatever its compute_at says.
[[nodiscard]] std::vector<Plan> choose_schedules(const StageGraph& graph, const Target& target,
                                                 bool lists_candidates,
                                                 bool attaches_on_gpu = false);

}  // namespace stridegen::lower
