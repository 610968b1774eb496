// Elementwise stages whose last axis turns out, in a call, to be as short as a pixel's channels.
//
// A vector along that axis would be nearly empty. So a run of pixels is computed one channel at a
// time, with vectors along the pixels, into planes in L1. A second loop interleaves the planes into
// the output. Only that loop has a version for each number of channels, so the stage's own code is
// not repeated, and it reads its inputs with whatever strides they have.
//
// If the only inputs whose pixels are not contiguous are broadcast, it is faster to expand those
// into L1, and then to take the run as one row.
#include <algorithm>

#include "lower/autoschedule/cpu_loops.h"
#include "tir/limits.h"

namespace stridegen::lower {
namespace {

// Of one plane, so that all of them take a small part of L1.
constexpr int64_t plane_bytes = 2048;

// The buffer, with these strides for its last two axes.
Buffer with_strides(const Buffer& buffer, int pixel_step, int channel_step) {
  BufferInfo info = *buffer;
  info.strides.rbegin()[1] = pixel_step;
  info.strides.back() = channel_step;
  return make_buffer(info);
}

Expr has_strides(const Buffer& buffer, const Expr& pixel_step, int channel_step) {
  return eq(buffer->strides.rbegin()[1], pixel_step) && eq(buffer->strides.back(), channel_step);
}

// Builds the variants that work on one run of pixels at a time.
class PixelRuns {
 public:
  // `channel_bytes` is what the tiles take for one channel of one pixel.
  PixelRuns(const Stage& stage, int channel_bytes, const Capabilities& capabilities)
      : stage_(stage),
        capabilities_(capabilities),
        pixel_(stage.axes[stage.axes.size() - 2]),
        channel_(stage.axes.back()),
        lanes_(std::min<int64_t>({capabilities.lanes_of(stage.target->element),
                                  2 * int64_t{natural_lanes(stage, capabilities)},
                                  limits::vector_lanes / max_channels})),
        run_(std::max<int64_t>(plane_bytes / channel_bytes / lanes_, 1) * lanes_),
        outer_(stage.axes.begin(), stage.axes.end() - 2) {
    // A remainder that is shorter than a vector joins the last run.
    const Range runs = {make_var("run"), (pixel_.extent - lanes_) / run_ + 1};
    outer_.push_back(runs);
    start_ = runs.var * run_;
    length_ = select(lt(runs.var + 1, runs.extent), run_, pixel_.extent - start_);
  }

  Variant with_broadcasts_expanded(const std::vector<Buffer>& inputs) {
    const Expr& channels = channel_.extent;
    Variant variant = {.name = "broadcast_pixels",
                       .condition = le(3, channels) && le(channels, max_channels) &&
                                    le(lanes_, pixel_.extent) &&
                                    has_strides(stage_.target, channels, 1),
                       .shared_loops = outer_,
                       .parallel_loops = outer_.size()};
    const Range element = {make_var("element"), length_ * channels};
    Stage row = stage_;
    row.target = with_strides(stage_.target, 0, 1);
    for (const Buffer& input : inputs) {
      const Buffer tile =
          variant.tiles.emplace_back(make_buffer({.name = input->name + "_run",
                                                  .element = input->element,
                                                  .shape = {(run_ + lanes_) * max_channels},
                                                  .scope = Scope::local,
                                                  .align_bytes = cache_line}));
      const Expr is_dense = has_strides(input, channels, 1);
      variant.condition =
          variant.condition && (is_dense || has_strides(input, 1, 0) || has_strides(input, 0, 1));
      for (int count = 3; count <= max_channels; ++count) {
        for (const int pixel_step : {0, 1})
          variant.stages.push_back(expand(input, tile, count, pixel_step));
      }
      const Expr own = select(is_dense, load(with_strides(input, 0, 1), stage_.indices, is_dense),
                              load(tile, {element.var}));
      row.value = substitute(row.value, {{load(input, stage_.indices), own}});
    }
    row =
        with_substitution(row, {{pixel_.var, 0}, {channel_.var, start_ * channels + element.var}});
    row.axes = {element};
    row.schedule = {};
    ScheduleWriter write(row);
    write.vectorize(write.split(element.var, elementwise_lanes(row, capabilities_)).inner);
    variant.stages.push_back(row);
    return variant;
  }

  Variant through_planes() {
    planes_ = make_buffer({.name = stage_.name + "_planes",
                           .element = stage_.target->element,
                           .shape = {max_channels, run_ + lanes_},
                           .scope = Scope::local,
                           .align_bytes = cache_line});
    Variant variant = {.name = "channels",
                       .condition = le(channel_.extent, max_channels) && le(lanes_, pixel_.extent),
                       .stages = {compute_planes()},
                       .shared_loops = outer_,
                       .parallel_loops = outer_.size(),
                       .tiles = {planes_}};
    Expr is_interleaved = make_bool(false);
    for (int channels = 2; channels <= max_channels; ++channels) {
      variant.stages.push_back(interleave_planes(channels));
      is_interleaved = is_interleaved || variant.stages.back().condition;
    }
    variant.stages.push_back(scatter_planes(!is_interleaved));
    return variant;
  }

 private:
  // The stage for one run, in which `position` is the pixel and `channel` the channel.
  [[nodiscard]] Stage in_run(const Expr& position, const Var& channel) const {
    Stage stage =
        with_substitution(stage_, {{pixel_.var, start_ + position}, {channel_.var, channel}});
    stage.schedule = {};
    return stage;
  }

  // Loops over a run's vectors and their lanes. The last vector is shifted back, and not masked.
  struct Vectors {
    Range vector;
    Range lane;
    Expr position;
  };
  [[nodiscard]] Vectors vectors() const {
    Vectors loops = {{make_var("vector"), ceil_div(length_, lanes_)}, {make_var("lane"), lanes_}};
    loops.position = min(loops.vector.var * lanes_, length_ - lanes_) + loops.lane.var;
    return loops;
  }

  // Copies a run of an input that is broadcast along its pixels or its channels into a dense tile.
  [[nodiscard]] Stage expand(const Buffer& input, const Buffer& tile, int channels,
                             int pixel_step) const {
    const Range channel = {make_var("channel"), channels};
    const auto [vector, lane, position] = vectors();
    Stage stage = in_run(position, channel.var);
    stage.name = fmt::format("{}_{}_{}", tile->name, channels, pixel_step);
    stage.condition =
        eq(channel_.extent, channels) && has_strides(input, pixel_step, 1 - pixel_step);
    stage.value = load(with_strides(input, pixel_step, 1 - pixel_step), stage.indices);
    stage.target = tile;
    stage.indices = {position * channels + channel.var};
    stage.axes = {vector, lane, channel};
    ScheduleWriter write(stage);
    write.vectorize(lane.var);
    write.vectorize(channel.var);
    return stage;
  }

  [[nodiscard]] Stage compute_planes() const {
    const Range channel = {make_var("channel"), channel_.extent};
    const auto [vector, lane, position] = vectors();
    Stage stage = in_run(position, channel.var);
    stage.name = planes_->name;
    stage.target = planes_;
    stage.axes = {channel, vector, lane};
    stage.indices = {channel.var, position};
    ScheduleWriter(stage).vectorize(lane.var);
    return stage;
  }

  [[nodiscard]] Stage interleave_planes(int channels) const {
    const auto [vector, lane, position] = vectors();
    const Range channel = {make_var("channel"), channels};
    Stage stage = in_run(position, channel.var);
    stage.condition = eq(channel_.extent, channels) && has_strides(stage.target, channels, 1);
    stage.name += "_" + std::to_string(channels);
    stage.target = with_strides(stage.target, channels, 1);
    stage.axes = {vector, lane, channel};
    stage.value = load(planes_, {channel.var, position});
    ScheduleWriter write(stage);
    write.vectorize(lane.var);
    write.vectorize(channel.var);
    return stage;
  }

  [[nodiscard]] Stage scatter_planes(const Expr& condition) const {
    const Range channel = {make_var("channel"), channel_.extent};
    const Range pixel = {make_var("pixel"), length_};
    Stage stage = in_run(pixel.var, channel.var);
    stage.condition = condition;
    stage.axes = {channel, pixel};
    stage.value = load(planes_, {channel.var, pixel.var});
    return stage;
  }

  const Stage& stage_;
  const Capabilities& capabilities_;
  Range pixel_;
  Range channel_;
  int64_t lanes_;
  int64_t run_;   // pixels
  Ranges outer_;  // the loops over the runs
  Expr start_;
  Expr length_;
  Buffer planes_;
};

}  // namespace

Variant broadcast_pixels_variant(const Canonical& canonical, const Capabilities& capabilities) {
  const Stage& stage = canonical.stage;
  std::vector<Buffer> inputs;
  for (const Expr& access : loads_of(stage)) {
    if (contains(access, stage.axes.back().var)) inputs.push_back(access->buffer);
  }
  int channel_bytes = 1;
  for (const Buffer& input : inputs) channel_bytes += bytes(input->element);
  Variant variant = PixelRuns(stage, channel_bytes, capabilities).with_broadcasts_expanded(inputs);
  variant.condition = variant.condition && stage.condition;
  return variant;
}

Variant few_channels_variant(const Stage& stage, const Capabilities& capabilities) {
  Variant variant = PixelRuns(stage, bytes(stage.target->element), capabilities).through_planes();
  variant.condition = variant.condition && stage.condition;
  return variant;
}

}  // namespace stridegen::lower
