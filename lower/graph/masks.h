// Constant propagation under a mask: what a reduction's term is in the iterations that a comparison
// of indices excludes, as in the upper triangle of causal attention.
#pragma once

#include <map>

#include "lower/stage.h"

namespace stridegen::lower {

// What a value is in all the iterations of one loop for which a mask is false. The later ones make
// more reductions indifferent to those iterations, so they are compared by their order.
enum class Masked : uint8_t {
  varying,
  uniform,  // the same in all of them
  minus_infinity_or_nan,
  zero_or_nan,
  zero,
};

// A mask that holds up to `bound`, or from it on.
struct Mask {
  Expr bound;
  bool is_upper = true;
  Masked outside = Masked::varying;
  // Each load slides with the bound, as a convolution's window does over its padding. Such a mask
  // is valid too, but excludes few terms.
  bool is_border = false;
};

class MaskAnalysis {
 public:
  explicit MaskAnalysis(const StageGraph& graph);

  // The masks along `loop` outside which the value is not `varying`. They may be in the value, or
  // in the definitions of the temporaries that it reads. Adds the positions of those to `sources`.
  [[nodiscard]] std::vector<Mask> masks_of(const Expr& value, const Range& loop,
                                           const Facts& inside, std::set<size_t>& sources) const;

 private:
  [[nodiscard]] Expr expanded(const Expr& value, const Var& loop, int depth,
                              std::set<size_t>& sources) const;

  // The temporaries that one stage defines whole, by buffer id, with its position.
  std::map<uint64_t, std::pair<size_t, Stage>> definitions_;
};

}  // namespace stridegen::lower
