// Chooses the few candidates that together serve the sample calls best, within a budget for code.
#pragma once

#include <cstddef>
#include <vector>

namespace stridegen::lower {

struct PricedCandidate {
  // For each sample call, the logarithm of the time. It is infinite where the candidate may not
  // run.
  std::vector<double> log_cycles;
  double code_size = 0;     // in instructions
  bool is_general = false;  // it may run in every call
};

// Returns positions in `candidates`, of which the last is a general one. This is the facility
// location problem, solved by greedy selection and then local search. The sample calls stand for
// `share_of_calls` of all calls, and the smaller that is, the more a variant must gain.
std::vector<size_t> select_variants(const std::vector<PricedCandidate>& candidates,
                                    size_t max_variants, double share_of_calls);

}  // namespace stridegen::lower
