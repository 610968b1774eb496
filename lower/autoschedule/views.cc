#include "lower/autoschedule/views.h"

#include <algorithm>

namespace stridegen::lower {
namespace {

std::vector<Buffer> buffers_of(std::span<const Stage> stages) {
  std::vector<Buffer> buffers;
  for (const Stage& stage : stages) {
    for (const Expr& access : accesses_of(stage)) {
      if (access->buffer->rank() > 0 && std::ranges::count(buffers, access->buffer) == 0)
        buffers.push_back(access->buffer);
    }
  }
  return buffers;
}

void add_once(Exprs& conditions, const Expr& condition) {
  if (!is_among(condition, conditions)) conditions.push_back(condition);
}

}  // namespace

Expr Views::unit_strides(std::span<const Stage> stages, size_t from_last) const {
  Exprs conditions;
  for (const Buffer& buffer : buffers_of(stages)) {
    const Expr& stride =
        buffer->strides[buffer->rank() - 1 - std::min(from_last, buffer->rank() - 1)];
    if (is_free(stride)) add_once(conditions, eq(stride, 1));
  }
  return all_of(conditions);
}

Expr Views::pixels(std::span<const Stage> stages, int channel_step, int pixel_step,
                   const Expr& symbol, int channels) const {
  Exprs conditions;
  for (const Buffer& buffer : buffers_of(stages)) {
    const size_t rank = buffer->rank();
    const Expr last = buffer->shape.back() == symbol ? Expr(channels) : buffer->shape.back();
    const bool is_pixel = rank >= 2 && has_channels(last) && is_free(buffer->strides[rank - 2]);
    const bool is_input = std::ranges::count(stages, buffer, &Stage::target) == 0;
    if (is_free(buffer->strides.back()))
      add_once(conditions, eq(buffer->strides.back(), is_pixel && is_input ? channel_step : 1));
    if (is_pixel)
      add_once(conditions, eq(buffer->strides[rank - 2], last * (is_input ? pixel_step : 1)));
  }
  return all_of(conditions);
}

Expr Views::dense(std::span<const Stage> stages) const { return pixels(stages, 1, 1); }

Expr Views::reversed_pixels(std::span<const Stage> stages) const { return pixels(stages, 1, -1); }

Expr Views::reversed_channels(std::span<const Stage> stages) const { return pixels(stages, -1, 1); }

bool Views::has_strided_pixels(std::span<const Stage> stages) const {
  return dense(stages) != unit_strides(stages, 0);
}

Exprs Views::usual_channel_counts(std::span<const Stage> stages) const {
  // A picture has rows, columns and channels. With a batch axis too it is a layer of a network,
  // which has many channels.
  const Ranges& axes = stages.back().axes;
  if (axes.size() != 3 || axes.back().extent.op() != Op::variable ||
      !std::ranges::all_of(stages, ends_in_channels))
    return {};
  return channel_counts(stages);
}

Exprs Views::channel_counts(std::span<const Stage> stages) const {
  const Expr& symbol = stages.back().axes.back().extent;
  return {with_channels(stages, symbol, 3), with_channels(stages, symbol, 4)};
}

Expr Views::with_channels(std::span<const Stage> stages, const Var& symbol, int count) const {
  return eq(symbol, count) && pixels(stages, 1, 1, symbol, count);
}

Expr Views::compact_planes(const Stage& stage) const {
  Exprs conditions;
  for (const Expr& access : find_all(innermost_value(stage), Op::load)) {
    const Buffer& buffer = access->buffer;
    const size_t rank = buffer->rank();
    if (rank > 0 && is_free(buffer->strides.back()))
      add_once(conditions, eq(buffer->strides.back(), 1));
    if (rank > 1 && is_free(buffer->strides[rank - 2]))
      add_once(conditions, eq(buffer->strides[rank - 2], buffer->shape.back()));
  }
  return all_of(conditions);
}

bool ends_in_channels(const Stage& stage) {
  return stage.axes.size() > 2 && std::ranges::all_of(accesses_of(stage), [&](const Expr& each) {
           const Var& last = stage.axes.back().var;
           return !contains(each, last) || each->buffer->rank() < 3 ||
                  (indices_of(each).back() == last && !contains(predicate_of(each), last));
         });
}

}  // namespace stridegen::lower
