// The views that loops are versioned for, as conditions on the strides and sizes of a call.
#pragma once

#include <span>

#include "lower/stage.h"

namespace stridegen::lower {

class Views {
 public:
  explicit Views(const Exprs& free_strides) : free_strides_(free_strides) {}

  [[nodiscard]] bool is_free(const Expr& stride) const { return is_among(stride, free_strides_); }

  // Each `strided` parameter of these stages has unit stride on one axis: the last for 0, the one
  // before it for 1, and so on.
  [[nodiscard]] Expr unit_strides(std::span<const Stage> stages, size_t from_last) const;

  // Each `strided` parameter has unit stride on its last axis. If that axis holds a constant number
  // of channels, its pixels are contiguous too, as they are in a crop of a picture.
  [[nodiscard]] Expr dense(std::span<const Stage> stages) const;
  [[nodiscard]] bool has_strided_pixels(std::span<const Stage> stages) const;
  // The same, with the channels of the inputs in reverse order, as in a BGR view of RGB.
  [[nodiscard]] Expr reversed_channels(std::span<const Stage> stages) const;

  // The same with the inputs' pixels in reverse order, as in a picture that is flipped sideways.
  [[nodiscard]] Expr reversed_pixels(std::span<const Stage> stages) const;

  // The symbol has this value, and where it is a last extent the pixels are contiguous.
  [[nodiscard]] Expr with_channels(std::span<const Stage> stages, const Var& symbol,
                                   int count) const;
  // Two conditions: the last stage's last extent is 3, or it is 4, each with contiguous pixels.
  [[nodiscard]] Exprs channel_counts(std::span<const Stage> stages) const;
  // The same if the stages are filters over pictures, and otherwise none.
  [[nodiscard]] Exprs usual_channel_counts(std::span<const Stage> stages) const;

  // The last two axes of each `strided` parameter that the innermost loop reads are compact.
  [[nodiscard]] Expr compact_planes(const Stage& stage) const;

 private:
  // `symbol`, if it is defined, counts as the constant `channels`.
  [[nodiscard]] Expr pixels(std::span<const Stage> stages, int channel_step, int pixel_step,
                            const Expr& symbol = {}, int channels = 0) const;

  const Exprs& free_strides_;
};

// Whether the stage's last axis is a whole last subscript, as a picture's channel is, wherever it
// indexes a tensor of rank 3 or more.
bool ends_in_channels(const Stage& stage);

}  // namespace stridegen::lower
