#include "tests/fuzz/schedules.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace stridegen::fuzz {
namespace {

struct Loop {
  std::string name;
  int constant_extent = 0;  // 0 if it has none
  bool reduces = false;
};

// The directives of one stage.
class Nest {
 public:
  Nest(Program& program, const Stage& stage) : program_(program), choices_(program.choices) {
    for (const Indices* indices : {&stage.loops, &stage.reduction_loops}) {
      for (const Index& index : *indices) {
        loops_.push_back({index.declared(), index.extent.is_constant() ? index.extent.offset : 0,
                          indices != &stage.loops});
      }
    }
    for (int steps = loops_.empty() ? 0 : choices_.below(5); steps > 0; --steps) reshape();
  }

  // Gives the loops that a producer may be computed at.
  Texts mark_for_cpu(bool may_be_parallel) {
    Texts outer;
    if (loops_.empty()) return outer;
    const Loop last = loops_.back();
    const bool is_vector =
        last.constant_extent > 1 && last.constant_extent <= 16 && choices_.chance(60);
    if (is_vector) add(fmt::format("vectorize({})", last.name));
    const bool is_parallel = may_be_parallel && loops_.size() > (is_vector ? 1 : 0) &&
                             !loops_[0].reduces && choices_.chance(40);
    if (is_parallel) add(fmt::format("parallel({})", loops_[0].name));
    const size_t first_serial = is_parallel ? 1 : 0;
    unroll_one(first_serial, loops_.size() - (is_vector ? 1 : 0));
    if (is_vector && first_serial + 1 < loops_.size() &&
        loops_[first_serial].constant_extent == 0 && choices_.chance(30))
      add(fmt::format("overlap({})", loops_[first_serial].name));
    for (size_t at = 0; at + (is_vector ? 1 : 0) < loops_.size() && !loops_[at].reduces; ++at)
      outer.push_back(loops_[at].name);
    return outer;
  }

  // Blocks outside, then threads, then the rest.
  void mark_for_gpu() {
    size_t at = 0;
    const auto is_pure = [&] { return at < loops_.size() && !loops_[at].reduces; };
    for (const char axis : {'z', 'y', 'x'}) {
      if (is_pure() && choices_.chance(60))
        add(fmt::format("bind({}, block_{})", loops_[at++].name, axis));
    }
    for (const char axis : {'y', 'x'}) {
      if (is_pure() && loops_[at].constant_extent > 0 && loops_[at].constant_extent <= 16 &&
          choices_.chance(80)) {
        add(fmt::format("bind({}, thread_{})", loops_[at++].name, axis));
      }
    }
    unroll_one(at, loops_.size());
  }

  // Any primitives on any loops, legal or not. Gives all the loops.
  Texts mark_at_will(const Stage& stage) {
    static const Texts on_cpu = {
        "vectorize({0})",     "parallel({0})",     "unroll({0})",        "accumulate({0})",
        "factor(16)",         "stream()",          "pack({1}, {0})",     "pack(right, {0})",
        "transpose({0})",     "densify({1}, {0})", "densify(left, {0})", "specialize({1}, -1)",
        "specialize({1}, 2)", "prefetch({1}, 3)",  "overlap({0})",       "hoist({0})"};
    static const Texts on_gpu = {"bind({0}, block_x)", "bind({0}, thread_x)", "bind({0}, thread_y)",
                                 "vectorize({0})",     "unroll({0})",         "accumulate({0})",
                                 "factor(16)",         "pack({1}, {0})",      "pack(left, {0})"};
    Texts names;
    for (const Loop& loop : loops_) names.push_back(loop.name);
    for (int count = names.empty() ? 0 : choices_.below(3); count > 0; --count) {
      const std::string form =
          choices_.one_of(program_.device == tir::Device::cpu ? on_cpu : on_gpu);
      const std::string source =
          stage.sources.empty() ? "left" : choices_.one_of(stage.sources)->name;
      add(fmt::format(fmt::runtime(form), choices_.one_of(names), source));
    }
    return names;
  }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  void add(const std::string& directive) { text_ += "." + directive; }

  void reshape() {
    const Choices::Part part(choices_, "directive");
    const size_t at = choices_.below(loops_.size());
    const Loop loop = loops_[at];
    const bool may_fuse = at + 1 < loops_.size() && loops_[at + 1].reduces == loop.reduces;
    const int kind = choices_.weighted({6, 4, may_fuse ? 2 : 0});
    if (kind == 0) {
      const int factor = choices_.one_of<int>({2, 4, 3, 8, 16, 1, 5});
      loops_[at] = {program_.fresh("o"), 0, loop.reduces};
      loops_.insert(loops_.begin() + static_cast<ptrdiff_t>(at) + 1,
                    {program_.fresh("s"), factor, loop.reduces});
      add(fmt::format("split({}, {}, {}, {})", loop.name, loops_[at].name, loops_[at + 1].name,
                      factor));
    } else if (kind == 1) {
      const size_t other = choices_.below(loops_.size());
      // A device's thread has no room for the accumulators of a loop that is moved inside a
      // reduction.
      const bool is_limited =
          program_.device != tir::Device::cpu && program_.risk != Risk::any_schedule;
      if (other == at || (is_limited && loops_[other].reduces != loop.reduces)) return;
      add(fmt::format("reorder({}, {})", loops_[std::max(at, other)].name,
                      loops_[std::min(at, other)].name));
      std::swap(loops_[at], loops_[other]);
    } else {
      loops_[at] = {program_.fresh("f"), 0, loop.reduces};
      add(fmt::format("fuse({}, {}, {})", loop.name, loops_[at + 1].name, loops_[at].name));
      loops_.erase(loops_.begin() + static_cast<ptrdiff_t>(at) + 1);
    }
  }

  void unroll_one(size_t from, size_t to) {
    for (size_t at = from; at < to; ++at) {
      if (loops_[at].constant_extent > 0 && loops_[at].constant_extent <= 8 &&
          choices_.chance(35)) {
        return add(fmt::format("unroll({})", loops_[at].name));
      }
    }
  }

  Program& program_;
  Choices& choices_;
  std::vector<Loop> loops_;
  std::string text_;
};

// Null if no stage reads it or, with `must_be_alone`, if several do.
const Stage* reader_of(const std::vector<Stage>& stages, const Tensor* tensor, bool must_be_alone) {
  const auto reads_it = [&](const Stage& stage) {
    return std::ranges::count(stage.sources, tensor) > 0;
  };
  const auto count = std::ranges::count_if(stages, reads_it);
  return count == 0 || (must_be_alone && count > 1) ? nullptr
                                                    : &*std::ranges::find_if(stages, reads_it);
}

}  // namespace

std::string generate_schedule(const Kernel& kernel) {
  Choices& choices = kernel.program.choices;
  const bool on_cpu = kernel.program.device == tir::Device::cpu;
  const bool is_careful = kernel.program.risk != Risk::any_schedule;
  std::vector<Stage> stages = is_careful ? std::vector<Stage>() : kernel.scans;
  stages.insert(stages.end(), kernel.stages.begin(), kernel.stages.end());
  std::string text;
  std::map<const Stage*, Texts> attach_points;
  // Readers first, as their loops are where producers go.
  for (auto stage = stages.rbegin(); stage != stages.rend(); ++stage) {
    const Choices::Part part(choices, "stage schedule");
    const Tensor& tensor = *stage->tensor;
    if (tensor.has_layout || (is_careful && tensor.is_texture)) continue;
    if (tensor.role == Role::intermediate && tensor.reads == 0) continue;
    const bool may_move =
        !is_careful || (kernel.is_pure && tensor.role == Role::intermediate && tensor.is_compact);
    const Stage* reader = may_move ? reader_of(stages, &tensor, is_careful) : nullptr;
    const bool may_inline = may_move && tensor.role == Role::intermediate;
    const int kind = choices.weighted(
        {2, 6, may_inline ? 2 : 0, reader != nullptr && !attach_points[reader].empty() ? 10 : 0});
    if (kind == 0) continue;
    std::string directives = kind == 2 ? ".inline()" : "";
    if (kind == 1 && tensor.role == Role::intermediate) directives = ".compute_root()";
    if (kind == 3)
      directives = fmt::format(".compute_at({}, {})", reader->tensor->name,
                               choices.one_of(attach_points[reader]));
    if (kind != 2) {
      Nest nest(kernel.program, *stage);
      if (!is_careful) {
        attach_points[&*stage] = nest.mark_at_will(*stage);
      } else if (on_cpu) {
        attach_points[&*stage] = nest.mark_for_cpu(kind == 1);
      } else {
        nest.mark_for_gpu();
      }
      directives += nest.text();
    }
    if (!directives.empty()) text += "  " + tensor.name + directives + "\n";
  }
  return text.empty() ? ""
                      : fmt::format("schedule {} on {} {{\n{}}}\n", kernel.name,
                                    on_cpu ? "cpu" : "gpu", text);
}

}  // namespace stridegen::fuzz
