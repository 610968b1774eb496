#include "tests/fuzz/slices.h"

#include <fmt/format.h>

#include <algorithm>

namespace stridegen::fuzz {
namespace {

using fmt::format;

// The cut that takes `length` positions from `first` on, upward or from the last of them downward.
std::string cut_of(const Tensor& source, size_t axis, int first, const Dim& length, int step) {
  const auto at = [&](const std::string& position) { return source.subscript(axis, position); };
  const std::string end = first == 0 ? length.text() : format("{} + {}", length.text(), first);
  const bool reaches_end = source.shape[axis].excess_over(length) == first;
  const std::string stride = step == 1 ? "" : format(":{}", step);
  if (step > 0) {
    return format("{}:{}{}", first == 0 ? "" : at(std::to_string(first)),
                  reaches_end ? "" : at(end), stride);
  }
  return format("{}:{}{}", reaches_end ? "" : at(end + " - 1"),
                first == 0 ? "" : at(std::to_string(first - 1)), stride);
}

}  // namespace

Slice generate_slice(Program& program, const Tensor& source) {
  Choices& choices = program.choices;
  Dims shape;
  Texts cuts;
  for (Dim extent : source.shape) {
    const size_t axis = cuts.size();
    const bool may_drop = axis + 1 < source.shape.size() || !shape.empty();
    const int kind = extent.step != 1 ? 0 : choices.weighted({3, 12, may_drop ? 2 : 0});
    if (kind == 0) {
      cuts.emplace_back(choices.chance(20) ? "::-1" : ":");
      shape.push_back(extent);
    } else if (kind == 1) {
      const int spare = choices.below(extent.is_constant() ? extent.offset : extent.offset + 1);
      const int first = choices.below(spare + 1);
      const int step = choices.one_of<int>({1, 1, 1, 2, 3, -1, -1, -2, -3});
      const int distance = std::abs(step);
      extent.offset -= spare;
      cuts.push_back(cut_of(source, axis, first, extent, step));
      shape.push_back(extent.is_constant()
                          ? Dim{.offset = (extent.offset + distance - 1) / distance}
                          : Dim{extent.symbol, extent.offset, distance});
    } else {
      cuts.push_back(source.subscript(axis, extent.text() + " - 1"));
      if (!extent.is_constant()) program.must_be_positive[extent.symbol] = true;
    }
  }
  return {format("{}[{}]", source.name, join(cuts)), shape};
}

bool covers(const Dims& whole, const Dims& part) {
  return std::ranges::equal(whole, part, [](const Dim& outer, const Dim& inner) {
    return outer.symbol == inner.symbol && outer.excess_over(inner) >= 0;
  });
}

Dims generate_cover(Choices& choices, Dims part, bool stays_compact) {
  for (size_t axis = 0; axis < (stays_compact ? 1 : part.size()); ++axis) {
    if (part[axis].step == 1) part[axis].offset += choices.below(3);
  }
  return part;
}

std::string generate_window(Choices& choices, const Tensor& source, const Dims& shape,
                            bool stays_compact) {
  Texts cuts;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int first = choices.below(source.shape[axis].excess_over(shape[axis]) + 1);
    const int step = !stays_compact && choices.chance(25) ? -1 : 1;
    cuts.push_back(cut_of(source, axis, first, shape[axis], step));
  }
  return format("{}[{}]", source.name, join(cuts));
}

}  // namespace stridegen::fuzz
