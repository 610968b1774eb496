// Times contestants in turns.
#pragma once

#include <functional>
#include <limits>
#include <string>
#include <vector>

#include "bench/harness/job.h"

namespace stridegen::bench {

using Call = std::function<void()>;

struct Contestant {
  std::string label;
  bool is_peer = true;
  Call call;
  double seconds = std::numeric_limits<double>::infinity();  // the least for one call
};

// Gives each contestant a turn in each round, until the job's rounds and time are both spent.
void race(const Job& job, std::vector<Contestant>& contestants);

[[nodiscard]] double seconds_for(const Call& call, int64_t repeats);

}  // namespace stridegen::bench
