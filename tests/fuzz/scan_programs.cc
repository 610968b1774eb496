// Each random choice has its own statement, since C++ does not specify the order of arguments.
#include "tests/fuzz/scan_programs.h"

#include <fmt/format.h>

#include <algorithm>

#include "tests/fuzz/expressions.h"

namespace stridegen::fuzz {
namespace {

using enum Scalar;
using fmt::format;

// A scan's read of its own tensor, while its subscripts are being chosen.
struct SelfRead {
  Texts positions;
  Texts guards;
  Indices ranges;      // of the reduction around it
  Texts inner_guards;  // those that depend on the ranges
};

// One scan, with the stages before and after it.
class Scan {
 public:
  explicit Scan(Kernel& kernel)
      : kernel_(kernel),
        program_(kernel.program),
        choices_(kernel.program.choices),
        type_(kernel.program.usual_type) {}

  void generate() {
    const Choices::Part part(choices_, "scan");
    choose_axes();
    if (choices_.chance(30)) add_producer();
    tensor_ = &kernel_.add_intermediate(type_, indices_, !choices_.chance(30));
    tensor_->is_readable = false;
    Texts order;
    for (const size_t axis : order_)
      order.push_back((is_downward_[axis] ? "-" : "") + indices_[axis].declared());
    const std::string value = step();
    add(format("let {}[{}]{} scan({}, {}) = {}", tensor_->name, ranges_of(indices_),
               tensor_->attributes, join(order), to_string(type_), value));
    // Storage is folded only if every reader keeps to the last steps, so nothing else may read it.
    tensor_->is_readable = !choices_.chance(40);
    for (int count = choices_.chance(20) ? 2 : 1; count > 0; --count) add_reader();
  }

 private:
  std::string pick(const Texts& texts) { return choices_.one_of(texts); }
  void add(const std::string& statement) { kernel_.body += "  " + statement + "\n"; }

  void choose_axes() {
    const Choices::Part part(choices_, "axes");
    const int ordered = choices_.weighted({0, 12, 5, 1});
    const int rank = std::min(ordered + choices_.weighted({4, 8, 3}), 4);
    for (int axis = 0; axis < rank; ++axis) {
      const Dim extent =
          choices_.chance(20)
              ? Dim{.offset = choices_.one_of<int>({2, 3, 1, 4, 8, 16, 50})}
              : Dim{(axis + choices_.weighted({6, 1})) % 3, choices_.weighted({6, 1})};
      shape_.push_back(extent);
      is_downward_.push_back(choices_.chance(30));
      is_coupled_.push_back(choices_.chance(55));
    }
    indices_ = generate_indices(program_, shape_);
    std::vector<size_t> left;
    for (size_t axis = 0; axis < shape_.size(); ++axis) left.push_back(axis);
    while (std::ssize(order_) < ordered) {
      const auto next = left.begin() + choices_.below(left.size());
      order_.push_back(*next);
      left.erase(next);
    }
  }

  void add_producer() {
    const Indices indices = generate_indices(program_, shape_);
    const std::string value = Expressions(kernel_, indices).definition(type_);
    const Tensor& tensor = kernel_.add_intermediate(type_, indices, false);
    add(format("let {}[{}]{} = {}", tensor.name, ranges_of(indices), tensor.attributes, value));
  }

  std::string new_input(Scalar type, const Indices& along) {
    Dims shape;
    for (const Index& index : along) shape.push_back(index.extent);
    Tensor& input = kernel_.add_tensor(Role::input, type, shape);
    ++input.reads;
    return input.element(along);
  }

  // Turns a position into the number of steps before it, or the other way round.
  [[nodiscard]] std::string in_order(size_t axis, const std::string& number) const {
    return is_downward_[axis] ? format("({} - 1 - {})", shape_[axis].text(), number) : number;
  }

  // Chooses a subscript that the scan has already passed along this axis.
  std::string earlier(size_t axis, SelfRead& read) {
    const Choices::Part part(choices_, "earlier");
    const std::string& here = indices_[axis].name;
    const std::string extent = shape_[axis].text();
    const std::string done = in_order(axis, here);
    const auto behind = [&](const std::string& lag) {
      return format("{} {} {}", here, is_downward_[axis] ? '+' : '-', lag);
    };
    const auto back = [&](const std::string& lag, Texts& guards) {
      guards.push_back(is_downward_[axis] ? format("{} + {} < {}", here, lag, extent)
                                          : format("{} >= {}", here, lag));
      return behind(lag);
    };
    const auto data = [&] {
      return format("i64({})", new_input(choices_.chance(50) ? u8 : i32, {indices_[axis]}));
    };
    switch (choices_.weighted({14, 4, 2, 2, 2, 3, 2, 2})) {
      case 0: return back("1", read.guards);
      case 1: return back(pick({"2", "3", "4", "7", "63", "64"}), read.guards);
      case 2: return back(pick({"(k + 1)", "(n % 3 + 1)", "max(m / 2, 1)"}), read.guards);
      case 3: {
        // The proof takes it that an index plus data may wrap, so the guard has no such sum.
        const std::string lag = format("({} % 4 + 1)", data());
        read.guards.push_back(format("{} <= {}", lag, done));
        return behind(lag);
      }
      case 4: {
        read.guards.push_back(done + " > 0");
        const int kind = choices_.below(3);
        return in_order(axis, kind == 0   ? "0"
                              : kind == 1 ? done + " / 2"
                                          : format("clamp({}, 0, {} - 1)", data(), done));
      }
      case 5: {
        Index& all = read.ranges.emplace_back(Index{program_.fresh("r"), shape_[axis], true});
        all.range = is_downward_[axis] ? format("{} < {} < {}", here, all.name, extent)
                                       : format("{} < {}", all.name, here);
        return all.name;
      }
      case 6: {
        const std::string lag = program_.fresh("r");
        const Dim taps = generate_dim(kernel_);
        read.ranges.push_back({.name = format("({} - 1)", lag),
                               .extent = taps,
                               .is_ragged = true,
                               .range = format("1 <= {} <= min({}, {})", lag, done, taps.text())});
        return behind(lag);
      }
      default:
        read.ranges.push_back(generate_index(program_, "r", {.offset = choices_.between(2, 4)}));
        return back(format("({} + 1)", read.ranges.back().name), read.inner_guards);
    }
  }

  // Chooses any subscript along this axis.
  std::string anywhere(size_t axis, SelfRead& read) {
    const Choices::Part part(choices_, "anywhere");
    const std::string& here = indices_[axis].name;
    const std::string extent = shape_[axis].text();
    const int may_reduce = read.ranges.size() < 2 ? 1 : 0;
    switch (choices_.weighted({4, 2, 2, 1, 1, 1, 4 * may_reduce, 2 * may_reduce, may_reduce})) {
      case 0: return here;
      case 1: return format("clamp({} {}, 0, {} - 1)", here, pick({"- 1", "+ 1", "+ 5"}), extent);
      case 2: {
        std::string beside = format("{} {}", here, pick({"- 1", "+ 1", "- 2"}));
        read.guards.push_back(format("0 <= {} < {}", beside, extent));
        return beside;
      }
      case 3: return format("{} - 1 - {}", extent, here);
      case 4: return pick({"0", here + " / 2", format("({} + 1) % ({})", here, extent)});
      case 5: return format("i64({}) % ({})", new_input(i32, {indices_[axis]}), extent);
      case 6: return read.ranges.emplace_back(generate_index(program_, "r", shape_[axis])).name;
      case 7:
        read.ranges.push_back(generate_index(program_, "r", {.offset = 3}));
        return format("clamp({} + {} - 1, 0, {} - 1)", here, read.ranges.back().name, extent);
      default: {
        Index& some = read.ranges.emplace_back(Index{program_.fresh("r"), shape_[axis], true});
        some.range = format("{} <= {}", some.name, here);
        return some.name;
      }
    }
  }

  std::string guarded(const Texts& guards, const std::string& value) {
    if (guards.empty()) return value;
    return format("select({}, {}, {})", join(guards, " && "), value, pick({"0", "0", "1"}));
  }

  std::string reduced(const Indices& ranges, std::string term) {
    Dims& nest = program_.loop_nests.emplace_back(shape_);
    for (const Index& index : ranges) nest.push_back(index.extent);
    if (choices_.chance(65)) {
      Indices along = ranges;
      if (choices_.chance(65)) {
        const Index own = choices_.one_of(indices_);
        along.insert(choices_.chance(50) ? along.end() : along.begin(), own);
      }
      term += pick({" * ", " * ", " + "});
      term += new_input(type_, along);
    }
    const Index& first = ranges[0];
    const int single = ranges.size() == 1 ? 1 : 0;
    // A scan may sort its own elements only with a network.
    const bool is_short = !first.is_ragged && first.extent.is_constant() && first.extent.offset < 9;
    const std::string over = format("[{}]({})", ranges_of(ranges), term);
    switch (choices_.weighted({8, 4, single, is_short ? 2 * single : 0})) {
      case 0:
        return format(fmt::runtime(tir::is_float(type_) ? "(sum{0} / 16)" : "{1}(sum{0})"), over,
                      to_string(type_));
      case 1: return pick({"max", "min"}) + over;
      case 2: return format("{}(argmax{})", to_string(type_), over);
      default: return format("sort{}[{}]", over, choices_.below(first.extent.offset));
    }
  }

  // One ordered axis is behind, and those before it in the order are level.
  std::string self_read() {
    const Choices::Part part(choices_, "self");
    const auto deciding = order_.begin() + choices_.below(order_.size());
    SelfRead read;
    for (size_t axis = 0; axis < shape_.size(); ++axis) {
      const bool is_level =
          !is_coupled_[axis] || std::find(order_.begin(), deciding, axis) != deciding;
      read.positions.push_back(axis == *deciding ? earlier(axis, read)
                               : is_level        ? indices_[axis].name
                                                 : anywhere(axis, read));
    }
    const std::string element = guarded(read.inner_guards, tensor_->element(read.positions));
    return guarded(read.guards, read.ranges.empty() ? element : reduced(read.ranges, element));
  }

  // A stands for a read of the scan, and B for a term that has none.
  std::string recurrence() {
    const Choices::Part part(choices_, "recurrence");
    static const Texts for_integers = {"B + A",
                                       "B - A * 3",
                                       "(A ^ B) + A",
                                       "min(A, A) + B",
                                       "A * B + 1",
                                       "B + A + A - A",
                                       "select(B > 3, A, A + 1)",
                                       "(A >> 1) + B"};
    // These keep values, and the errors that the evaluator allows, from growing fast.
    static const Texts for_floats = {
        "B + A",         "max(A, B)",           "B - A * 0.5",
        "min(A, A) + B", "clamp(A + B, -2, 2)", "select(B > 0, A, A + 1)"};
    return fill_in(pick(tir::is_float(type_) ? for_floats : for_integers), [&](char c) {
      if (c == 'A') return self_read();
      return choices_.chance(50) ? Expressions(kernel_, indices_).value(type_, 1)
                                 : new_input(type_, indices_);
    });
  }

  // Along a short axis, each position may have a recurrence of its own.
  std::string step() {
    const auto part = std::ranges::find_if(indices_, [](const Index& index) {
      return index.extent.is_constant() && index.extent.offset <= 3;
    });
    if (part == indices_.end() || !choices_.chance(70)) return recurrence();
    const std::string name = program_.fresh("v");
    const std::string shared = self_read();
    Texts items;
    while (std::ssize(items) < part->extent.offset)
      items.push_back(choices_.chance(50) ? format("max({}, {})", name, recurrence())
                                          : recurrence());
    return format("let {} = {} in [{}][{}]", name, shared, join(items), part->name);
  }

  void add_output(const Indices& indices, std::string value) {
    if (choices_.chance(30)) value = Expressions(kernel_, indices).combined_with(value, type_);
    Dims shape;
    for (const Index& index : indices) shape.push_back(index.extent);
    add(format("{} = {}", kernel_.add_tensor(Role::output, type_, shape).element(indices), value));
  }

  void add_reader() {
    const Choices::Part part(choices_, "reader");
    ++tensor_->reads;
    Indices at = plain_indices(program_, shape_);
    const int kind = tensor_->is_readable ? choices_.weighted({6, 1, 2}) : 1;
    if (kind == 0) return add_output(at, tensor_->element(at));
    const size_t axis = kind == 1 ? order_[0] : choices_.below(at.size());
    Indices others = at;
    others.erase(others.begin() + static_cast<ptrdiff_t>(axis));
    if (kind == 2) {
      const std::string reducer = pick({"sum", "max"});
      return add_output(others, format("{}({}[{}]({}))", to_string(type_), reducer,
                                       ranges_of({at[axis]}), tensor_->element(at)));
    }
    const Dim& steps = shape_[axis];
    Texts last_steps;
    for (int count = choices_.chance(30) ? 2 : 1; count > 0; --count) {
      const int back = choices_.one_of<int>({1, 1, 1, 2, 3, 5});
      const int within = steps.is_constant() ? std::min(back, steps.offset) : back;
      at[axis].name = in_order(axis, format("({} - {})", steps.text(), within));
      last_steps.push_back(
          format("select({} >= {}, {}, 0)", steps.text(), within, tensor_->element(at)));
    }
    add_output(others, "(" + join(last_steps, " - ") + ")");
  }

  Kernel& kernel_;
  Program& program_;
  Choices& choices_;
  Scalar type_;
  Dims shape_;
  Indices indices_;
  std::vector<size_t> order_;      // the scan's axes, from the slowest
  std::vector<bool> is_downward_;  // for each axis; it matters for the scan's own
  std::vector<bool> is_coupled_;   // whether an element may read other positions along it
  Tensor* tensor_ = nullptr;
};

// A step of up to 48 terms runs serially on the CPU, and one of up to 256 on a device. The sizes
// lie on both sides of those numbers, of their thirds and of their square roots.
Call generate_call(Program& program) {
  Choices& choices = program.choices;
  const Choices::Part part(choices, "call");
  SymbolValues values;
  for (int64_t& value : values) {
    value = choices.chance(35) ? choices.one_of<int>({48, 49, 70, 85, 86, 256, 257, 300})
                               : choices.one_of<int>({1, 0, 2, 3, 5, 6, 7, 9, 16, 17});
  }
  // On a device, each step may be a launch.
  const double max_work = program.device == tir::Device::cpu ? 300'000 : 40'000;
  Call call = call_with(choices, sizes_within(program, values, max_work), 10, 7);
  if (choices.chance(35)) call.data = test::Data::small;
  return call;
}

}  // namespace

Case generate_scan_case(Choices& choices, tir::Device device) {
  Program program = {choices, device};
  program.is_everyday = true;
  program.usual_type = std::array{
      i32, f32, u8, i16, u32, i64, f16, bf16, f64}[choices.weighted({12, 5, 2, 1, 1, 1, 2, 1, 1})];
  Kernel kernel = {program, "generated"};
  // A lag of k + 1 must not wrap, and k may be a scalar parameter.
  kernel.body = "  require k >= 0\n";
  for (int count = choices.chance(15) ? 2 : 1; count > 0; --count) Scan(kernel).generate();
  Case generated = {program.text + text_of(kernel)};
  generated.requirements = requirements_of(program);
  for (int count = 0; count < 4; ++count) generated.calls.push_back(generate_call(program));
  return generated;
}

}  // namespace stridegen::fuzz
