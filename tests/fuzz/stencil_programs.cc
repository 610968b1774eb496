// Each random choice has its own statement, since C++ does not specify the order of arguments.
#include "tests/fuzz/stencil_programs.h"

#include <fmt/format.h>

#include "tests/fuzz/draft.h"

namespace stridegen::fuzz {
namespace {

using fmt::format;

struct Picture {
  std::string name;
  std::string height = "h";
  std::string width = "w";
};

// The pictures have h rows (y) and w columns (x), or a size that follows from those. They may have
// planes (b) and channels (c). The caller gives a radius, r.
class StencilProgram {
 public:
  StencilProgram(Choices& choices, bool may_schedule)
      : choices_(choices),
        type_(pick({"i32", "f32", "i32", "i16"})),
        planes_(pick({"", "", "n"})),
        channels_(pick({"", "", "", "3", "k"})),
        is_scheduled_(may_schedule && choices.chance(20)) {}

  std::string generate() {
    declare("", pictures_[0]);
    for (int count = choices_.between(1, 4); count > 0; --count) add_stage(false);
    add_stage(true);
    return format("kernel generated({}) {{\n  require 0 <= r <= 40 && h > 0 && w > 0\n{}}}\n{}",
                  join(params_), body_, is_scheduled_ ? schedule() : "");
  }

 private:
  std::string pick(const Texts& texts) { return choices_.one_of(texts); }

  // A list with an entry for each axis.
  [[nodiscard]] std::string per_axis(const std::string& plane, const std::string& row,
                                     const std::string& column, const std::string& channel) const {
    return (planes_.empty() ? "" : plane + ", ") + row + ", " + column +
           (channels_.empty() ? "" : ", " + channel);
  }

  void declare(const std::string& role, const Picture& picture) {
    const bool is_strided = choices_.chance(20);
    params_.push_back(format("{}{}: {}[{}]{}", role, picture.name, type_,
                             per_axis(planes_, picture.height, picture.width, channels_),
                             is_strided ? " strided" : ""));
  }

  // Keeps a subscript within its extent, or adds a condition to `guards`.
  std::string bounded(const std::string& index, const std::string& extent, Texts& guards) {
    switch (choices_.weighted({6, 3, 2, 1})) {
      case 0: return format("clamp({}, 0, {} - 1)", index, extent);
      case 1: guards.push_back(format("0 <= {} < {}", index, extent)); return index;
      case 2:
        return format(
            "clamp(select({0} < 0, -({0}), select({0} >= {1}, 2 * ({1}) - 2 - ({0}), {0})), 0, {1} "
            "- 1)",
            index, extent);
      default: return format("({}) % ({})", index, extent);
    }
  }

  // The reader's own index, resampled to the producer's extent and moved by `offset`.
  std::string subscript(const std::string& index, const std::string& own, const std::string& theirs,
                        const std::string& offset, Texts& guards) {
    if (own == theirs && offset == "0")
      return choices_.chance(5) ? format("{} - 1 - {}", own, index) : index;
    const bool shrinks = own.ends_with("/ 2") && !theirs.ends_with("/ 2");
    const bool grows = !own.ends_with("/ 2") && theirs.ends_with("/ 2");
    const std::string moved = format("{}{} + {}", shrinks ? "2 * " : "", index, offset);
    return bounded(grows ? format("({}) / 2", moved) : moved, theirs, guards);
  }

  std::string element(const Picture& source, const Picture& reader, const std::string& down,
                      const std::string& across) {
    const Choices::Part part(choices_, "element");
    Texts guards;
    const std::string row = subscript("y", reader.height, source.height, down, guards);
    const std::string column = subscript("x", reader.width, source.width, across, guards);
    const std::string load = format("{}[{}]", source.name, per_axis("b", row, column, "c"));
    return guards.empty() ? load : format("select({}, {}, 0)", fmt::join(guards, " && "), load);
  }

  std::string term(const Picture& source, const Picture& reader, bool may_reduce) {
    const Choices::Part part(choices_, "term");
    const Texts offsets = {"0", "0", "1", "-1", "2", "-3"};
    const std::string down = pick(offsets);
    const std::string across = pick(offsets);
    const int kind = choices_.weighted({3, 5, may_reduce ? 3 : 0, may_reduce ? 2 : 0});
    if (kind < 2) return element(source, reader, kind == 0 ? "0" : down, kind == 0 ? "0" : across);
    const std::string reducer = pick({"sum", "sum", "max"});
    const std::string taps = kind == 2 ? pick({"3", "5", "19"}) : pick({"2 * r + 1", "r"});
    const std::string tap = kind == 2 ? "t - 1" : "t - r";
    const bool is_vertical = choices_.chance(50);
    return format("{}[t < {}]({})", taps == "r" ? "sum" : reducer, taps,
                  element(source, reader, is_vertical ? tap : down, is_vertical ? across : tap));
  }

  void add_stage(bool is_last) {
    const Choices::Part part(choices_, "stage");
    Picture own = {is_last ? "Y" : format("T{}", pictures_.size())};
    own.height = pick({"h", "h", "h", "h + 2", "(h + 1) / 2"});
    own.width = pick({"w", "w", "w", "w + 3", "(w + 1) / 2"});
    std::string value = term(pictures_.back(), own, true);
    for (int count = choices_.below(3); count > 0; --count) {
      const Picture source = choices_.one_of(pictures_);
      const std::string sign = pick({" + ", " - ", " + 2 * "});
      // A second reduction would be a stage of its own, which the schedule does not place.
      value += sign + term(source, own, !is_scheduled_);
    }
    const std::string indices = per_axis("b", "y", "x", "c");
    const std::string ranges =
        per_axis("b < " + planes_, "y < " + own.height, "x < " + own.width, "c < " + channels_);
    const int kind = is_last ? 1 : is_scheduled_ ? 0 : choices_.weighted({6, 2, 2});
    if (kind == 1) {
      const bool is_inout = choices_.chance(10);
      declare(is_inout ? "inout " : "out ", own);
      body_ += format("  {0}[{1}] = {2}{3}\n", own.name, indices, value,
                      is_inout ? format(" - {}[{}]", own.name, indices) : "");
    } else if (kind == 0) {
      body_ += format("  let {}[{}] = {}\n", own.name, ranges, value);
    } else {
      const std::string along = pick({"y", "x"});
      const int lag = choices_.one_of<int>({1, 1, 2});
      const std::string earlier = format("{} - {}", along, lag);
      body_ +=
          format("  let {0}[{1}] scan({2}, {3}) = {4} + select({2} >= {5}, {0}[{6}], 0)\n",
                 own.name, ranges, along, type_, value, lag,
                 per_axis("b", along == "y" ? earlier : "y", along == "x" ? earlier : "x", "c"));
    }
    pictures_.push_back(own);
  }

  std::string schedule() {
    const Choices::Part part(choices_, "schedule");
    const int rows = choices_.one_of<int>({1, 2, 5});
    const std::string tasks = pick({"", ".parallel(task)"});
    std::string text = format("  Y.split(y, task, y, 7).split(y, step, y, {}){}\n", rows, tasks);
    bool slides = false;  // once a stage is in the inner loop, its readers must be there too
    for (size_t i = 1; i + 1 < pictures_.size(); ++i) {
      slides = slides || choices_.chance(75);
      const std::string inner =
          pick({"slide_at(Y, step)", "slide_at(Y, step)", "compute_at(Y, step)"});
      text += format("  {}.{}\n", pictures_[i].name, slides ? inner : "compute_root()");
    }
    return format("schedule generated on cpu {{\n{}}}\n", text);
  }

  Choices& choices_;
  std::string type_;
  std::string planes_;  // their number; empty for no such axis
  std::string channels_;
  bool is_scheduled_;
  Texts params_ = {"r: i64"};
  std::string body_;
  std::vector<Picture> pictures_ = {{"X"}};
};

Call generate_call(Choices& choices) {
  const Choices::Part part(choices, "call");
  const int rows = choices.one_of<int>({1, 2, 9, 23, 38});
  const int columns = choices.one_of<int>({1, 5, 21, 44, 83});
  const int radius = choices.one_of<int>({1, 0, 2, 6});
  const int channels = choices.one_of<int>({1, 3, 4, 9});
  Call call = call_with(
      choices, {{"h", rows}, {"w", columns}, {"r", radius}, {"n", 2}, {"k", channels}}, 10, 8);
  call.in_place = choices.chance(25);
  return call;
}

}  // namespace

Case generate_stencil_case(Choices& choices, tir::Device device) {
  Case generated = {StencilProgram(choices, device == tir::Device::cpu).generate()};
  for (int count = 0; count < 3; ++count) generated.calls.push_back(generate_call(choices));
  // The height or the width may be a constant.
  for (const size_t axis : {0, 1}) {
    if (!choices.chance(15)) continue;
    const auto [name, value] = generated.calls[0].sizes[axis];
    generated.source = format("const {} = {}\n{}", name, value, generated.source);
    for (Call& call : generated.calls) call.sizes[axis].second = value;
  }
  return generated;
}

}  // namespace stridegen::fuzz
