// Each random choice has its own statement, since C++ does not specify the order of arguments.
#include "tests/fuzz/network_programs.h"

#include <fmt/format.h>

#include <algorithm>

namespace stridegen::fuzz {
namespace {

using fmt::format;

// A batch of n pictures of h by w has k or 2 * g channels. A filter's side may be the symbol a, and
// its stride or dilation the scalar s.
class NetworkProgram {
 public:
  explicit NetworkProgram(Choices& choices)
      : choices_(choices),
        type_(pick({"f32", "f32", "f32", "i32"})),
        has_batch_(choices.chance(50)),
        has_channels_last_(choices.chance(50)) {}

  std::string generate() {
    last_ = {"X", pick({"k", "k", "3", "2 * g"})};
    declare("X", shape_of(last_));
    const Tensor input = last_;
    for (int count = choices_.one_of<int>({2, 1, 2, 3}); count > 0; --count) add_layer();
    std::string value = element(last_, "o", "y", "x");
    if (shape_of(last_) == shape_of(input) && choices_.chance(40))
      value += " + " + element(input, "o", "y", "x");
    last_.name = "Y";
    declare("out Y", shape_of(last_));
    return format("kernel generated({}) {{\n  require h > 0 && w > 0 && g > 0\n{}  {} = {}\n}}\n",
                  join(params_), body_, element(last_, "o", "y", "x"), value);
  }

 private:
  struct Tensor {
    std::string name;
    std::string channels;
    std::string height = "h";
    std::string width = "w";
  };

  std::string pick(const Texts& texts) { return choices_.one_of(texts); }

  [[nodiscard]] Texts in_layout(const std::string& batch, const std::string& channel,
                                const std::string& row, const std::string& column) const {
    Texts all = has_channels_last_ ? Texts{row, column, channel} : Texts{channel, row, column};
    if (has_batch_) all.insert(all.begin(), batch);
    return all;
  }

  [[nodiscard]] Texts shape_of(const Tensor& tensor) const {
    return in_layout("n", tensor.channels, tensor.height, tensor.width);
  }

  [[nodiscard]] std::string element(const Tensor& tensor, const std::string& channel,
                                    const std::string& row, const std::string& column) const {
    return format("{}[{}]", tensor.name, join(in_layout("b", channel, row, column)));
  }

  void declare(const std::string& name, const Texts& shape) {
    const bool is_strided = choices_.chance(8);
    params_.push_back(
        format("{}: {}[{}]{}", name, type_, join(shape), is_strided ? " strided" : ""));
  }

  // Declares weights with these axes, in this order or the opposite. Returns their element.
  std::string add_weights(Texts indices, Texts shape) {
    if (choices_.chance(40)) {
      std::ranges::reverse(indices);
      std::ranges::reverse(shape);
    }
    const std::string name = format("W{}", params_.size());
    declare(name, shape);
    return format("{}[{}]", name, join(indices));
  }

  // The tap (i, j) of the latest tensor, with a border. `next` gets the size of the result.
  std::string tap(const std::string& channel, Tensor& next) {
    const std::string form =
        pick({"{0} + {1} - 1", "{0} + {1} - 1", "{0} + {1}", "2 * {0} + {1} - 1",
              "{0} + ({1} - 1) * s", "{0} * s + {1} - 1"});
    if (form.starts_with("2")) {
      next.height = format("({} + 1) / 2", next.height);
      next.width = format("({} + 1) / 2", next.width);
    }
    const std::string row = format(fmt::runtime(form), "y", "i");
    const std::string column = format(fmt::runtime(form), "x", "j");
    if (choices_.chance(25)) {
      return element(last_, channel, format("clamp({}, 0, {} - 1)", row, last_.height),
                     format("clamp({}, 0, {} - 1)", column, last_.width));
    }
    return format("select(0 <= {} < {} && 0 <= {} < {}, {}, 0)", row, last_.height, column,
                  last_.width, element(last_, channel, row, column));
  }

  std::string convolution(const std::string& side, Tensor& next) {
    const bool has_groups = last_.channels == "2 * g" && choices_.chance(60);
    const std::string depth = has_groups ? "g" : last_.channels;
    if (!has_groups) next.channels = pick({"k", "2 * g", "5"});
    const std::string data = tap(has_groups ? "o / g * g + c" : "c", next);
    const std::string weight =
        add_weights({"o", "c", "i", "j"}, {next.channels, depth, side, side});
    const std::string ranges = pick({"c < {0}, i < {1}, j < {1}", "i < {1}, j < {1}, c < {0}"});
    return format("sum[{}]({} * {})", format(fmt::runtime(ranges), depth, side), data, weight);
  }

  std::string layer(Tensor& next) {
    const std::string side = pick({"3", "3", "2", "4", "a"});
    const std::string own = element(last_, "o", "y", "x");
    switch (choices_.weighted({5, 2, 2, 1, 2})) {
      case 0: return convolution(side, next);
      case 1: {
        next.channels = pick({"k", "2 * g"});
        const std::string weight = add_weights({"o", "c"}, {next.channels, last_.channels});
        return format("sum[c < {}]({} * {})", last_.channels, element(last_, "c", "y", "x"),
                      weight);
      }
      case 2: {
        const std::string data = tap("o", next);
        const std::string weight = add_weights({"o", "i", "j"}, {last_.channels, side, side});
        return format("sum[i < {0}, j < {0}]({1} * {2})", side, data, weight);
      }
      case 3: {
        const std::string reducer = pick({"max", "sum"});
        return format("{0}[i < {1}, j < {1}]({2})", reducer, side, tap("o", next));
      }
      default: {
        // The factor is invariant along some axes, and costly enough to hoist.
        const std::string axis = pick({"o", "o / g", "x", "y"});
        const std::string extent = axis == "x"   ? last_.width
                                   : axis == "y" ? last_.height
                                                 : last_.channels;
        return format("{} * (8 / (abs({}) + 1))", own, add_weights({axis}, {extent}));
      }
    }
  }

  void add_layer() {
    const Choices::Part part(choices_, "layer");
    Tensor next = last_;
    next.name = format("T{}", params_.size() + body_.size());
    std::string value = layer(next);
    if (choices_.chance(40)) value = format("clamp({}, 0, 6)", value);
    if (choices_.chance(8)) {
      declare("out " + next.name, shape_of(next));
      body_ += format("  {} = {}\n", element(next, "o", "y", "x"), value);
    } else {
      const Texts ranges =
          in_layout("b < n", "o < " + next.channels, "y < " + next.height, "x < " + next.width);
      body_ += format("  let {}[{}] = {}\n", next.name, join(ranges), value);
    }
    last_ = next;
  }

  Choices& choices_;
  std::string type_;
  bool has_batch_;
  bool has_channels_last_;
  // The first tensor gives every symbol its value, whichever of them the layers use.
  Texts params_ = {"s: i64", "Sizes: u8[n, k, g, a, h, w]"};
  std::string body_;
  Tensor last_;
};

Call generate_call(Choices& choices) {
  const Choices::Part part(choices, "call");
  const int batch = choices.one_of<int>({1, 1, 2});
  const int rows = choices.one_of<int>({1, 4, 9});
  const int columns = choices.one_of<int>({1, 5, 11, 27});
  const int channels = choices.one_of<int>({1, 0, 3, 9});
  const int group = choices.one_of<int>({1, 2, 5});
  const int side = choices.one_of<int>({1, 2, 3});
  const auto step = choices.one_of<int64_t>({1, 1, 2, -3, int64_t{1} << 31});
  Call call = call_with(choices,
                        {{"n", batch},
                         {"h", rows},
                         {"w", columns},
                         {"k", channels},
                         {"g", group},
                         {"a", side},
                         {"s", step}},
                        10, 12);
  call.in_place = choices.chance(15);
  return call;
}

}  // namespace

Case generate_network_case(Choices& choices, tir::Device /*device*/) {
  Case generated = {NetworkProgram(choices).generate()};
  for (int count = 0; count < 3; ++count) generated.calls.push_back(generate_call(choices));
  return generated;
}

}  // namespace stridegen::fuzz
