#include "lower/autoschedule/tiler/sample_calls.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

constexpr size_t wanted_samples = 160;
constexpr int max_attempts = 4000;
// The least and the most terms in all of a sample call, and the most elements in one of its
// tensors.
constexpr double min_work = 1 << 15;
constexpr double max_work = 1e10;
constexpr double max_elements = 1 << 27;
// The value of whatever the evaluator does not follow.
constexpr double unknown_value = 16;

// Most extents of a real call are of a moderate size. About one in each call is not, and these are
// the shares of its classes, in percent. A class spans some doublings from its lowest size.
struct SizeClass {
  int percent;
  int64_t low;
  int doublings;
};
constexpr SizeClass unusual_sizes[] = {{28, 1, 0}, {24, 2, 2}, {36, 8, 4}, {12, 4096, 10}};
constexpr int unusual_percent = 90;
// The first call stands for this many.
constexpr size_t ordinary_weight = 12;

class Sampler {
 public:
  Sampler(const Stage& stage, const Exprs& extents, const Facts& facts, const Exprs& free_strides)
      : extents_(extents), free_strides_(free_strides), taps_(symbolic_taps(stage)) {
    Exprs sizes = extents;
    for (const Expr& access : accesses_of(stage)) {
      const Buffer& buffer = access->buffer;
      if (std::ranges::count(buffers_, buffer) != 0) continue;
      buffers_.push_back(buffer);
      sizes.insert(sizes.end(), buffer->shape.begin(), buffer->shape.end());
    }
    if (stage.axes.size() >= 4) batch_ = stage.axes[0].extent;
    constexpr int64_t max_bound = 1 << 12;
    for (const Expr& size : sizes) {
      for (const Var& var : find_all(size, Op::variable)) {
        if (is_among(var, symbols_) || !(var.scalar() == Scalar::index || is_integer(var.scalar())))
          continue;
        symbols_.push_back(var);
        bounds_.push_back(
            constant_upper_bound(cast(Scalar::index, var), facts, max_bound).value_or(INT32_MAX));
      }
    }
    const Exprs loops = loops_of(stage);
    for (const Expr& access : loads_of(stage)) {
      for (const Expr& scaled : find_all(access, Op::mul)) {
        for (const Var& var :
             contains_any(scaled, loops) ? find_all(scaled, Op::variable) : Exprs()) {
          if (var.scalar() != Scalar::index && is_integer(var.scalar()) &&
              !is_among(var, symbols_) && !is_among(var, steps_))
            steps_.push_back(var);
        }
      }
    }
  }

  // All symbols are equal, and as large as keeps the work moderate.
  SampleCall ordinary(const Substitution& estimates) {
    constexpr double moderate_work = 1 << 28;
    SampleCall call;
    for (int64_t size = 1024; size >= 4; size /= 2) {
      for (size_t i = 0; i < symbols_.size(); ++i)
        call.set(symbols_[i],
                 symbols_[i] == batch_ ? 1 : static_cast<double>(std::min(size, bounds_[i])));
      for (const Var& taps : taps_) call.set(taps, 3);
      ordinary_size_ = size;
      if (work_of(call) <= moderate_work) break;
    }
    for (const Var& step : steps_) call.set(step, 1);
    for (const auto& [var, value] : estimates) call.set(var, static_cast<double>(value->integer));
    for (const Buffer& buffer : buffers_) lay_out(buffer, View::compact, call);
    return call;
  }

  std::optional<SampleCall> random() {
    SampleCall call;
    for (size_t i = 0; i < symbols_.size(); ++i) {
      const int64_t size = symbols_[i] == batch_ ? 1 + below(2) * below(16) : random_size();
      call.set(symbols_[i], static_cast<double>(std::min(size, bounds_[i])));
    }
    constexpr int filter_sides[] = {1, 3, 3, 3, 3, 5, 7, 11};
    const int side = taps_.empty() ? 0 : filter_sides[below(std::ssize(filter_sides))];
    for (const Var& taps : taps_) call.set(taps, side);
    for (const Var& step : steps_) call.set(step, below(4) == 0 ? 2 : 1);
    const double work = work_of(call);
    if ((work < min_work && !symbols_.empty()) || work > max_work) return std::nullopt;
    for (const Buffer& buffer : buffers_) {
      double elements = 1;
      for (const Expr& extent : buffer->shape) elements *= call(extent);
      if (elements > max_elements) return std::nullopt;
      lay_out(buffer, random_view(), call);
    }
    return call;
  }

  [[nodiscard]] bool is_constant() const { return symbols_.empty() && free_strides_.empty(); }

 private:
  enum class View : uint8_t {
    compact,
    crop,
    transposed,
    one_channel,
    transposed_channel,
    reversed,
    broadcast
  };

  View random_view() {
    constexpr std::pair<View, int> percent[] = {
        {View::crop, 20},       {View::transposed, 16},
        {View::one_channel, 7}, {View::transposed_channel, 3},
        {View::reversed, 2},    {View::broadcast, 2}};
    int64_t roll = below(100);
    for (const auto& [view, share] : percent) {
      if (roll < share) return view;
      roll -= share;
    }
    return View::compact;
  }

  // The engine's own output is the same in every standard library, and a distribution's is not.
  int64_t below(int64_t end) {
    return static_cast<int64_t>(random_() % static_cast<uint64_t>(end));
  }

  int64_t random_size() {
    const SizeClass moderate = {0, std::max<int64_t>(ordinary_size_ / 8, 6), 5};
    const SizeClass* found = &moderate;
    if (below(100 * std::max<int64_t>(std::ssize(symbols_), 2)) < unusual_percent) {
      found = unusual_sizes;
      for (int64_t roll = below(100); roll >= found->percent; ++found) roll -= found->percent;
    }
    if (found->doublings == 0) return found->low;
    const int64_t low = found->low << below(found->doublings);
    const int64_t size = low + below(low);
    // Half of the larger extents are multiples of a vector's length.
    return size >= 32 && below(2) == 0 ? size / 32 * 32 : size;
  }

  [[nodiscard]] double work_of(const SampleCall& call) const {
    double work = 1;
    for (const Expr& extent : extents_) work *= std::max(call(extent), 0.0);
    return work;
  }

  void lay_out(const Buffer& buffer, View view, SampleCall& call) {
    const size_t rank = buffer->rank();
    const int64_t channels =
        view == View::one_channel || view == View::transposed_channel ? 2 + below(5) / 2 : 1;
    auto stride = static_cast<double>(channels);
    std::vector<size_t> order(rank);  // of the axes in memory, from the innermost
    std::iota(order.rbegin(), order.rend(), 0);
    if ((view == View::transposed || view == View::transposed_channel) && rank >= 2) {
      const bool has_choice = rank > 2 && is_among(buffer->strides.back(), free_strides_);
      const auto innermost = order.begin() + 1 + (has_choice ? below(std::ssize(order) - 1) : 0);
      std::rotate(order.begin(), innermost, innermost + 1);
    }
    for (const size_t axis : order) {
      if (is_among(buffer->strides[axis], free_strides_)) call.set(buffer->strides[axis], stride);
      if (axis == order[0] && (view == View::reversed || view == View::broadcast) &&
          is_among(buffer->strides[axis], free_strides_))
        call.set(buffer->strides[axis], view == View::reversed ? -1 : 0);
      const double extent = call(buffer->shape[axis]);
      stride *= view == View::crop && extent > max_channels ? extent + 16 : extent;
    }
  }

  const Exprs& extents_;
  const Exprs& free_strides_;
  Exprs taps_;
  Exprs steps_;  // scalars that scale a subscript, such as a convolution's stride
  std::vector<Buffer> buffers_;
  Exprs symbols_;
  Expr batch_;  // the first of four or more axes is usually a short one
  int64_t ordinary_size_ = 0;
  std::vector<int64_t> bounds_;  // of each symbol, as the kernel requires it
  std::mt19937_64 random_;       // NOLINT(cert-msc32-c,cert-msc51-cpp): it must repeat
};

}  // namespace

SampleCall SampleCall::capped(double limit) const {
  SampleCall smaller = *this;
  for (auto& [var, value] : smaller.values_) value = std::min(value, limit);
  return smaller;
}

double SampleCall::evaluate(const Expr& expr, int depth) const {
  // An expression is a DAG, so this walk of it as a tree must stay shallow.
  constexpr int max_depth = 14;
  if (expr.op() == Op::constant) return static_cast<double>(expr->integer) + expr->real;
  if (expr.op() == Op::variable) {
    const auto found = values_.find(expr);
    return found != values_.end() ? found->second : unknown_value;
  }
  if (depth == max_depth) return unknown_value;
  const auto at = [&](size_t operand) { return evaluate(expr[operand], depth + 1); };
  const auto truth = [](bool holds) { return holds ? 1.0 : 0.0; };
  switch (expr.op()) {
    case Op::cast: return at(0);
    case Op::neg: return -at(0);
    case Op::abs: return std::abs(at(0));
    case Op::add: return at(0) + at(1);
    case Op::sub: return at(0) - at(1);
    case Op::mul: return at(0) * at(1);
    case Op::div: return std::floor(at(0) / std::max(at(1), 1.0));
    case Op::mod: return std::fmod(at(0), std::max(at(1), 1.0));
    case Op::min: return std::min(at(0), at(1));
    case Op::max: return std::max(at(0), at(1));
    case Op::eq: return truth(at(0) == at(1));
    case Op::ne: return truth(at(0) != at(1));
    case Op::lt: return truth(at(0) < at(1));
    case Op::le: return truth(at(0) <= at(1));
    case Op::logical_and: return truth(at(0) != 0 && at(1) != 0);
    case Op::logical_or: return truth(at(0) != 0 || at(1) != 0);
    case Op::logical_not: return truth(at(0) == 0);
    case Op::select: return at(at(0) != 0 ? 1 : 2);
    default: return unknown_value;
  }
}

std::vector<SampleCall> sample_calls(const Stage& stage, const Exprs& extents, const Facts& facts,
                                     const Exprs& free_strides, const Expr& wanted,
                                     const Substitution& estimates) {
  Sampler sampler(stage, extents, facts, free_strides);
  std::vector<SampleCall> calls(ordinary_weight, sampler.ordinary(estimates));
  if (sampler.is_constant()) calls.resize(1);
  if (calls[0](wanted) == 0) calls.clear();
  for (int i = 0; i < max_attempts && calls.size() < wanted_samples && !sampler.is_constant();
       ++i) {
    auto call = sampler.random();
    if (call && (*call)(wanted) != 0) calls.push_back(std::move(*call));
  }
  return calls;
}

}  // namespace stridegen::lower
