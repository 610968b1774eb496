#include "lower/autoschedule/tiler/select_variants.h"

#include <algorithm>
#include <cmath>

#include "tir/diagnostic.h"

namespace stridegen::lower {
namespace {

// Each of a variant's instructions must make the geometric mean of the sample calls this much
// faster.
constexpr double price_of_instruction = 0.00001;

class Selection {
 public:
  Selection(const std::vector<PricedCandidate>& candidates, double share_of_calls)
      : candidates_(candidates), share_of_calls_(share_of_calls) {}

  // The loss is the mean logarithm of the time, plus the price of the code.
  struct Choice {
    size_t candidate = 0;
    double loss = INFINITY;
  };

  // The best candidate to add to `kept`. The kept set must include a general one.
  [[nodiscard]] Choice best_addition(const std::vector<size_t>& kept) const {
    const std::vector<double> times = best_times(kept);
    const bool needs_general = !has_general(kept);
    Choice best;
    for (size_t i = 0; i < candidates_.size(); ++i) {
      if (needs_general && !candidates_[i].is_general) continue;
      double sum = 0;
      for (size_t call = 0; call < times.size(); ++call)
        sum += std::min(times[call], candidates_[i].log_cycles[call]);
      const double loss = sum / static_cast<double>(times.size()) + price_of(kept) + price_of({i});
      if (loss < best.loss) best = {i, loss};
    }
    return best;
  }

  [[nodiscard]] double loss_of(const std::vector<size_t>& kept) const {
    if (!has_general(kept)) return INFINITY;
    const std::vector<double> times = best_times(kept);
    double sum = 0;
    for (const double time : times) sum += time;
    return sum / static_cast<double>(times.size()) + price_of(kept);
  }

  // Exchanges each kept candidate for the best one in its place, or drops it.
  void improve(std::vector<size_t>& kept) const {
    for (size_t i = 0; i < kept.size();) {
      std::vector<size_t> others = kept;
      others.erase(others.begin() + static_cast<ptrdiff_t>(i));
      const Choice other = best_addition(others);
      if (loss_of(others) <= other.loss) {
        kept = others;
      } else {
        kept[i++] = other.candidate;
      }
    }
  }

 private:
  [[nodiscard]] bool has_general(const std::vector<size_t>& kept) const {
    return std::ranges::any_of(kept, [&](size_t i) { return candidates_[i].is_general; });
  }

  [[nodiscard]] std::vector<double> best_times(const std::vector<size_t>& kept) const {
    std::vector<double> times(candidates_[0].log_cycles.size(), INFINITY);
    for (const size_t i : kept) {
      for (size_t call = 0; call < times.size(); ++call)
        times[call] = std::min(times[call], candidates_[i].log_cycles[call]);
    }
    return times;
  }

  [[nodiscard]] double price_of(const std::vector<size_t>& kept) const {
    double price = 0;
    for (const size_t i : kept) price += price_of_instruction * candidates_[i].code_size;
    return price / share_of_calls_;
  }

  const std::vector<PricedCandidate>& candidates_;
  double share_of_calls_;
};

}  // namespace

std::vector<size_t> select_variants(const std::vector<PricedCandidate>& candidates,
                                    size_t max_variants, double share_of_calls) {
  const Selection selection(candidates, share_of_calls);
  std::vector<size_t> kept;
  for (size_t round = 0; round < 2 * max_variants && kept.size() < max_variants; ++round) {
    const Selection::Choice next = selection.best_addition(kept);
    if (next.loss >= selection.loss_of(kept)) break;
    kept.push_back(next.candidate);
    selection.improve(kept);
  }
  const auto general =
      std::ranges::find_if(kept, [&](size_t i) { return candidates[i].is_general; });
  expect(general != kept.end(), "no tiling can run in every call");
  std::rotate(general, general + 1, kept.end());
  return kept;
}

}  // namespace stridegen::lower
