// The checks are exact: what is wrong with a call is worked out here by listing its bytes.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "te/evaluate/frame.h"
#include "tests/fuzz/modes.h"
#include "tests/support/call.h"

namespace stridegen::fuzz {
namespace {

using namespace test;
using tir::Wide;
using Statuses = std::set<sg_status>;

constexpr const char* source = R"(
  kernel strided_add(In: i32[m, n] strided, out Out: i32[m, n] strided) { Out[i, j] = In[i, j] + 1 }
  kernel flipped(In: i32[m, n] strided, out Out: i32[m, n] strided) { Out[i, j] = In[m - 1 - i, j] }
  kernel narrowed(In: i32[m, n] strided, inout Out: i16[m, n] strided) { Out[i, j] = Out[i, j] ^ i16(In[i, j]) }
  kernel widened(In: u8[m, n] strided, out Out: i64[m, n] strided) { Out[i, j] = i64(In[i, j]) }
  kernel dense(In: i32[m, n] offset_factor(2), out Out: i32[m, n]) { Out[i, j] = -In[i, j] }
  kernel pitched(In: i16[m, n] strides(p, 1), out Out: i16[m, n] strides(q, 1) align(8)) { Out[i, j] = In[i, j] * 3 }
  kernel deep(In: i16[l, m, n] strided, out Out: i16[l, m, n] strided) { Out[h, i, j] = ~In[h, i, j] })";

constexpr int64_t arena_bytes = 4096;

struct RandomCall {
  std::array<View, 2> views;
  // Each is a slice, reversal or transpose of a compact array.
  bool are_cuts = false;
  // They are disjoint blocks, or interleaved rows or columns, of one parent, with equal strides.
  bool are_neighbours = false;
};

// The first byte of the view and the one after its last, which may lie outside the arena.
std::pair<Wide, Wide> span_of(const View& view) {
  Wide low = 0;
  Wide high = 1;
  for (size_t axis = 0; axis < view.shape.size(); ++axis) {
    Wide& end = view.strides[axis] < 0 ? low : high;
    // Held well short of what a Wide can take, and well past 64 bits.
    end += std::clamp(Wide{view.shape[axis] - 1} * view.strides[axis], -(Wide{1} << 100),
                      Wide{1} << 100);
  }
  const Wide offset = static_cast<uint64_t>(view.byte_offset);
  return {offset + low * tir::bytes(view.type), offset + high * tir::bytes(view.type)};
}

bool is_empty(const View& view) { return std::ranges::count(view.shape, 0) > 0; }
bool is_inside(const View& view) {
  return is_empty(view) || (span_of(view).first >= 0 && span_of(view).second <= arena_bytes);
}

RandomCall generate_cuts(Random& random, const te::Kernel& kernel, const View& arena) {
  const size_t rank = kernel.params[0].tensor->buffer->rank();
  Shape whole(rank);
  for (int64_t& extent : whole) extent = random_int(random, 1, rank == 2 ? 12 : 7);
  RandomCall call = {.are_cuts = true};
  for (size_t at = 0; at < 2; ++at)
    call.views[at] = arena.recast(kernel.params[at].tensor->buffer->element, whole, 64);
  for (size_t axis = 0; axis < rank; ++axis) {
    const int64_t step = random_int(random, 0, 2) == 0 ? random_int(random, 2, 3) : 1;
    const int64_t count = random_int(random, 1, (whole[axis] + step - 1) / step);
    const int64_t reach = (count - 1) * step;
    const bool is_reversed = random_int(random, 0, 5) == 0;
    std::array<int64_t, 2> starts;
    for (size_t at = 0; at < 2; ++at) {
      starts[at] = random_int(random, 0, whole[axis] - 1 - reach);
      call.views[at] = call.views[at].slice(axis, starts[at], count, step);
      if (is_reversed) call.views[at] = call.views[at].reversed(axis);
    }
    const int64_t distance = std::abs(starts[0] - starts[1]);
    call.are_neighbours |= rank == 2 && call.views[0].type == call.views[1].type &&
                           (distance > reach || distance % step != 0);
  }
  if (random_int(random, 0, 3) == 0)
    call.views = {call.views[0].transposed(), call.views[1].transposed()};
  return call;
}

RandomCall generate_anything(Random& random, const te::Kernel& kernel, const View& arena) {
  Shape shape(kernel.params[0].tensor->buffer->rank());
  for (int64_t& extent : shape)
    extent = random_int(random, 0, 19) == 0 ? 0 : random_int(random, 1, 4);
  RandomCall call;
  for (size_t at = 0; at < 2; ++at) {
    const te::TensorInfo& param = *kernel.params[at].tensor;
    Shape strides = te::reference::row_major_strides(shape);
    for (int64_t& stride : strides) {
      if (random_int(random, 0, 9) < (param.strided ? 7 : 1)) stride = random_int(random, -9, 12);
    }
    const int64_t unit = random_int(random, 0, 15) == 0 ? 1 : tir::bytes(param.buffer->element);
    call.views[at] = arena.recast(param.buffer->element, shape,
                                  1024 + unit * random_int(random, 0, 160 / unit), strides);
  }
  if (random_int(random, 0, 7) == 0) {
    call.views[0].strides = call.views[1].strides;
    call.views[0].byte_offset = call.views[1].byte_offset;
  }
  return call;
}

// The arena is one page, so a guard page lies at each of its ends.
void move_to_an_end(Random& random, RandomCall& call) {
  auto& [input, output] = call.views;
  if (is_empty(input)) return;
  const auto low = static_cast<int64_t>(std::min(span_of(input).first, span_of(output).first));
  const auto high = static_cast<int64_t>(std::max(span_of(input).second, span_of(output).second));
  const int64_t shift = (random() % 2 == 0 ? -low : arena_bytes - high) / 8 * 8;
  input.byte_offset += shift;
  output.byte_offset += shift;
}

void make_extreme(Random& random, RandomCall& call) {
  const auto extreme = [&] {
    const int64_t power = int64_t{1} << std::array{31, 32, 60, 61, 62}[random() % 5];
    return std::array{
        power, -power, power + 1, power - 1, INT64_MAX, INT64_MIN, int64_t{-1}}[random() % 7];
  };
  View& view = call.views[random() % 2];
  const size_t axis = random() % view.shape.size();
  switch (random() % 4) {
    case 0: view.strides[axis] = extreme(); break;
    case 1: view.byte_offset = extreme(); break;
    case 2: view.shape[axis] = extreme(); break;
    default: call.views[0].shape[axis] = call.views[1].shape[axis] = extreme();
  }
  call.are_cuts = call.are_neighbours = false;
}

void add_own_violations(const te::TensorInfo& param, const View& view, Statuses& violations) {
  const int64_t size = tir::bytes(view.type);
  const auto offset = static_cast<uint64_t>(view.byte_offset);
  if (offset % (size * param.offset_factor) != 0) violations.insert(SG_ERR_OFFSET);
  if (offset % param.align_bytes != 0) violations.insert(SG_ERR_ALIGN);
  const size_t last = view.shape.size() - 1;
  if (!param.strided && view.shape[last] != 1 && view.strides[last] != 1)
    violations.insert(SG_ERR_STRIDE);
  if (!param.strided && param.strides.empty() && view.shape[0] != 1 &&
      view.strides[0] != view.shape[1])
    violations.insert(SG_ERR_STRIDE);
}

std::multiset<int64_t> bytes_of(const View& view) {
  std::multiset<int64_t> bytes;
  for (const int64_t position : view.byte_positions()) {
    for (int part = 0; part < tir::bytes(view.type); ++part) bytes.insert(position + part);
  }
  return bytes;
}

struct Expectation {
  Statuses violations;           // with any of these, the call must be refused
  bool may_be_cautious = false;  // it may be refused for overlap all the same
  bool can_be_tried = true;
};

void rule_on_overlap(const te::Kernel& kernel, const RandomCall& call, Expectation& expected) {
  const auto& [input, output] = call.views;
  const std::multiset<int64_t> written = bytes_of(output);
  const bool meets_itself = std::ranges::adjacent_find(written) != written.end();
  const bool is_same_view = input.type == output.type && input.shape == output.shape &&
                            input.byte_positions() == output.byte_positions();
  const bool runs_in_place = is_same_view && kernel.name != "flipped";
  const bool meets_input =
      std::ranges::any_of(bytes_of(input), [&](int64_t byte) { return written.contains(byte); });
  if (meets_itself || (meets_input && !runs_in_place)) expected.violations.insert(SG_ERR_OVERLAP);

  const bool is_compact = output.strides == te::reference::row_major_strides(output.shape);
  const bool is_apart = span_of(input).second <= span_of(output).first ||
                        span_of(output).second <= span_of(input).first;
  expected.may_be_cautious =
      !(call.are_cuts || is_compact) || !(is_apart || runs_in_place || call.are_neighbours);
}

Expectation rule_on(const LoadedKernel& kernel, const RandomCall& call) {
  Expectation expected;
  const auto& [input, output] = call.views;
  const auto is_negative = [](int64_t extent) { return extent < 0; };
  if (input.shape != output.shape || std::ranges::any_of(input.shape, is_negative)) {
    // Nothing else about such a tensor means much.
    return {{SG_ERR_SHAPE, SG_ERR_STRIDE, SG_ERR_OFFSET, SG_ERR_ALIGN, SG_ERR_OVERLAP,
             SG_ERR_BOUNDS, SG_ERR_LIMIT}};
  }
  if (is_empty(input)) return expected;
  for (size_t at = 0; at < 2; ++at)
    add_own_violations(*kernel.definition->params[at].tensor, call.views[at], expected.violations);
  const bool is_vast =
      std::ranges::any_of(input.shape, [](int64_t extent) { return extent > arena_bytes; });
  if (is_inside(input) && is_inside(output) && !is_vast) {
    rule_on_overlap(*kernel.definition, call, expected);
    return expected;
  }
  // The CPU must believe a view that could exist, so only those that could not are tried there.
  const auto overflows = [](const View& view) {
    return span_of(view).second - span_of(view).first > UINT64_MAX;
  };
  expected.can_be_tried = kernel.device != tir::Device::cpu || !expected.violations.empty() ||
                          overflows(input) || overflows(output);
  expected.violations.insert({SG_ERR_BOUNDS, SG_ERR_LIMIT, SG_ERR_OVERLAP});
  return expected;
}

std::string failure_in(const Outcome& outcome, const Expectation& expected) {
  if (!outcome.failure.empty()) return outcome.failure;
  if (outcome.status == SG_OK)
    return expected.violations.empty()
               ? ""
               : "accepted, but should give " + status_name(*expected.violations.begin());
  const bool is_fair = expected.violations.contains(outcome.status) ||
                       (outcome.status == SG_ERR_OVERLAP && expected.may_be_cautious);
  return is_fair ? ""
                 : fmt::format("wrongly refused with {}: {}", status_name(outcome.status),
                               outcome.message);
}

}  // namespace

int fuzz_entry_checks(const Settings& settings) {
  constexpr int max_shown = 10;
  int failures = 0;
  for (const std::string& target : settings.targets) {
    const Library library(source, options_for(target));
    const std::vector<LoadedKernel> kernels = library.kernels();
    Random filler;
    const View arena = random_view(filler, Scalar::u8, {arena_bytes}, {1}, 0, Data::coarse);
    uint64_t accepted = 0;
    uint64_t refused = 0;
    for (uint64_t done = 0; settings.goes_on(done); ++done) {
      Random random(settings.first_seed + done);
      const LoadedKernel& kernel = kernels[random() % kernels.size()];
      RandomCall generated = (random() % 2 == 0 ? generate_cuts : generate_anything)(
          random, *kernel.definition, arena);
      move_to_an_end(random, generated);
      if (random() % 4 == 0) make_extreme(random, generated);
      const Expectation expected = rule_on(kernel, generated);
      if (!expected.can_be_tried) continue;
      std::string failure;
      try {
        const Outcome outcome = call(kernel, {generated.views[0], generated.views[1]});
        ++(outcome.status == SG_OK ? accepted : refused);
        failure = failure_in(outcome, expected);
      } catch (const InternalError&) {
        failure = "accepted a view that leaves its memory";
      }
      if (!failure.empty() && ++failures <= max_shown) {
        fmt::print("--checks --target {} --seed {}: {}: {}\n  In: {}\n  Out: {}\n", target,
                   settings.first_seed + done, kernel.definition->name, failure,
                   generated.views[0].describe(), generated.views[1].describe());
      }
    }
    fmt::print("{}: {} calls accepted, {} refused\n", target, accepted, refused);
  }
  fmt::print("{} failed\n", failures);
  return failures;
}

}  // namespace stridegen::fuzz
