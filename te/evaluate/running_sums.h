// The elements of a float scan that only adds, with an error bound for any order of the terms. A
// device may compute such a scan in parallel.
#pragma once

#include <map>
#include <optional>

#include "te/evaluate/arithmetic.h"
#include "te/evaluate/frame.h"
#include "tir/rewrite.h"

namespace stridegen::te::reference {

class RunningSums {
 public:
  RunningSums(Frame& frame, tir::Buffer scan) : frame_(frame), scan_(std::move(scan)) {}

  // The value of `element` at the frame's current point, in the compute type. Nothing unless it is
  // the sum of terms that do not read the scan, and of at most one earlier such element.
  std::optional<Estimate> define(const Estimate& element, const tir::Expr& value);

 private:
  struct Parts {
    const Accumulator* earlier = nullptr;
    std::vector<Estimate> terms;
  };
  bool collect(const tir::Expr& expr, Parts& parts);
  bool reads_scan(const tir::Expr& expr);

  Frame& frame_;
  tir::Buffer scan_;
  tir::ExprMap<bool> reads_scan_;
  std::map<const Estimate*, Accumulator> sums_;
};

}  // namespace stridegen::te::reference
