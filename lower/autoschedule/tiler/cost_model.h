// An analytic model of a tiling's time, in cycles on one core. It counts the instructions of the
// inner loop, with the padding of partial tiles, and the bytes that come from each level of the
// cache. Those two overlap. Packing and the work at the end of each tile do not.
#pragma once

#include "lower/autoschedule/tiler/sample_calls.h"
#include "lower/autoschedule/tiler/tiling.h"

namespace stridegen::lower {

// What the model needs to know of a call.
template <class Number>
struct CallSizes {
  struct Operand {
    std::vector<Number> strides;  // along each loop, without their signs
    Number footprint;             // in bytes
  };
  std::vector<Number> extents;
  std::vector<Operand> reads;
  Operand output;
};

class CostModel {
 public:
  CostModel(const IterationSpace& space, const std::vector<SampleCall>& calls,
            const Capabilities& capabilities);

  // For each sample call, whether or not it meets the tiling's condition.
  [[nodiscard]] std::vector<double> cycles_of(const Tiling& tiling) const;
  // The same as an f32 expression, for the entry point to evaluate. Only for a reduction.
  [[nodiscard]] Expr formula_for(const Tiling& tiling) const;
  // An estimate of the tiling's code, in instructions.
  [[nodiscard]] double code_size_of(const Tiling& tiling) const;

 private:
  const IterationSpace& space_;
  const Capabilities& capabilities_;
  std::vector<CallSizes<double>> calls_;
};

}  // namespace stridegen::lower
