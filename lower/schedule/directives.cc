#include "lower/schedule/directives.h"

#include <algorithm>

#include "lower/schedule/writer.h"
#include "tir/limits.h"
#include "tir/print.h"

namespace stridegen::lower {
namespace {

using te::Directive;
using te::Primitive;

// The stage's loops after the transformations that its schedule has, outermost first.
LoopList current_loops(const Stage& stage) {
  LoopList loops = ids_of(all_ranges(stage));
  const auto position = [&](const LoopId& loop) { return std::ranges::find(loops, loop); };
  for (const Transform& each : stage.schedule.transforms) {
    if (const auto* split = std::get_if<Split>(&each.action)) {
      loops.insert(loops.erase(position(split->loop)), {split->outer, split->inner});
    } else if (const auto* fuse = std::get_if<Fuse>(&each.action)) {
      *position(fuse->outer) = fuse->fused;
      std::erase(loops, fuse->inner);
    } else if (const auto* reorder = std::get_if<Reorder>(&each.action)) {
      auto next = reorder->loops.begin();
      for (LoopId& loop : loops) {
        if (std::ranges::count(reorder->loops, loop) != 0) loop = *next++;
      }
    }
  }
  return loops;
}

class Resolver {
 public:
  Resolver(Stage& stage, const Capabilities& capabilities, const Directive& directive)
      : stage_(stage),
        capabilities_(capabilities),
        directive_(directive),
        names_(directive.names),
        span_(directive.span) {}

  void add_transform() {
    switch (directive_.primitive) {
      case Primitive::split: return split();
      case Primitive::fuse: {
        const LoopList parts = {loop(0), loop(1)};
        return add({Fuse{parts[0], parts[1], new_loop(2, parts)}});
      }
      case Primitive::reorder: return reorder();
      case Primitive::vectorize: return add({SetKind{loop(0), LoopKind::vectorized}});
      case Primitive::unroll: return add({SetKind{loop(0), LoopKind::unrolled}});
      case Primitive::transpose: return add({SetKind{loop(0), LoopKind::transposed}});
      case Primitive::bind: return bind();
      case Primitive::parallel:
        if (capabilities_.is_gpu())
          fail(span_, "parallel is for a cpu schedule; on the gpu use bind");
        return add({SetKind{loop(0), LoopKind::parallel}});
      case Primitive::accumulate: return add({Accumulate{loop(0)}});
      case Primitive::overlap:
        if (capabilities_.is_gpu()) fail(span_, "overlap is for a cpu schedule");
        return add({Overlap{loop(0)}});
      case Primitive::stream: stage_.schedule.streams = make_bool(true); return;
      case Primitive::pack:
      case Primitive::densify:
      case Primitive::hoist:
      case Primitive::prefetch:  // these refer to the final loops
      case Primitive::specialize:
      case Primitive::inline_stage:
      case Primitive::compute_root:
      case Primitive::compute_at:
      case Primitive::slide_at:
      case Primitive::factor: return;  // and these transform stages
    }
  }

  void add_pack() {
    if (innermost_value(stage_)->has_reduction)
      fail(span_, "{} has a nested reduction, so it cannot pack", stage_.name);
    Pack pack = {.label = names_[0],
                 .loop = loop(1),
                 .only_if_strided = directive_.primitive == Primitive::densify,
                 .span = span_};
    pack.operands = operands();
    for (size_t i = 2; i < names_.size(); ++i) pack.first_axes.push_back(loop(i));
    stage_.schedule.packs.push_back(pack);
  }

  void add_hoist() {
    if (capabilities_.is_gpu()) fail(span_, "hoist is for a cpu schedule");
    ScheduleWriter(stage_).hoist(loop(0));
    stage_.schedule.packs.back().span = span_;
  }

  void add_prefetch(const Buffer& tensor) {
    const Expr element = element_ahead(stage_, tensor, directive_.number);
    if (!element.defined()) {
      fail(span_,
           "to prefetch {0}, {1} needs two loops, and {0} must be in global memory, with "
           "subscripts that no data decides or an axis for each loop",
           names_[0], stage_.name);
    }
    stage_.schedule.prefetches.push_back({element, directive_.number});
  }

 private:
  void add(Transform transform) {
    transform.span = span_;
    stage_.schedule.transforms.push_back(std::move(transform));
  }

  [[nodiscard]] LoopId loop(size_t argument) const {
    return loop_named(stage_, names_[argument], span_);
  }

  // It may take the name of a loop that it replaces.
  [[nodiscard]] LoopId new_loop(size_t argument, const LoopList& replaced) const {
    const std::string& name = names_[argument];
    for (const LoopId& other : current_loops(stage_)) {
      if (other.name() == name && std::ranges::count(replaced, other) == 0) refuse_name(name);
    }
    return make_var(name);
  }

  [[noreturn]] void refuse_name(const std::string& name) const {
    fail(span_, "{} already has a loop named {}", stage_.name, name);
  }

  void split() {
    const int64_t factor = directive_.number;
    if (factor < 1 || factor > limits::split_factor) {
      fail(span_, "the factor of a split must be from 1 to {}, but it is {}", limits::split_factor,
           factor);
    }
    const LoopId whole = loop(0);
    if (names_[1] == names_[2]) refuse_name(names_[1]);
    add({Split{whole, new_loop(1, {whole}), new_loop(2, {whole}), factor, factor}});
  }

  void reorder() {
    LoopList loops;
    for (size_t i = 0; i < names_.size(); ++i) {
      if (std::ranges::count(names_, names_[i]) > 1)
        fail(span_, "reorder names the loop {} twice", names_[i]);
      loops.push_back(loop(i));
    }
    add({Reorder{loops}});
  }

  void bind() {
    if (!capabilities_.is_gpu()) fail(span_, "bind is for a gpu schedule; on the cpu use parallel");
    for (const auto& kinds : {block_kinds, thread_kinds}) {
      for (const LoopKind kind : kinds) {
        if (tir::to_string(kind) == names_[1]) return add({SetKind{loop(0), kind}});
      }
    }
    fail(span_, "{} is none of block_x, block_y, block_z, thread_x, thread_y and thread_z",
         names_[1]);
  }

  // The loads of the tensor that a pack names. Without such a tensor, `left` and `right` are the
  // factors of a product.
  [[nodiscard]] Exprs operands() const {
    const std::string& name = names_[0];
    const Expr value = innermost_value(stage_);
    Exprs found = find_all(value, Op::load);
    std::erase_if(found, [&](const Expr& each) { return each->buffer->name != name; });
    if (found.empty() && value.op() == Op::mul && (name == "left" || name == "right"))
      found = {value[name == "left" ? 0 : 1]};
    if (found.empty()) fail(span_, "the innermost loop of {} does not read {}", stage_.name, name);
    for (const Expr& operand : stage_.kind == Stage::Kind::scan ? found : Exprs()) {
      for (const Expr& each : find_all(operand, Op::load)) {
        if (each->buffer == stage_.target)
          fail(span_, "the scan {} cannot pack itself", stage_.name);
      }
    }
    return found;
  }

  Stage& stage_;
  const Capabilities& capabilities_;
  const Directive& directive_;
  const std::vector<std::string>& names_;
  Span span_;
};

}  // namespace

LoopId loop_named(const Stage& stage, const std::string& name, Span span) {
  std::string names;
  for (const LoopId& each : current_loops(stage)) {
    if (each.name() == name) return each;
    names += (names.empty() ? "; its loops are " : ", ") + each.name();
  }
  fail(span, "{} has no loop named {}{}", stage.name, name, names);
}

void resolve_directives(Stage& stage, const Capabilities& capabilities,
                        const ParameterLookup& parameter_named) {
  stage.schedule.roots = ids_of(all_ranges(stage));
  for (const Directive& each : stage.directives)
    Resolver(stage, capabilities, each).add_transform();
  for (const Directive& each : stage.directives) {
    Resolver resolver(stage, capabilities, each);
    if (each.primitive == Primitive::pack || each.primitive == Primitive::densify)
      resolver.add_pack();
    if (each.primitive == Primitive::hoist) resolver.add_hoist();
    if (each.primitive == Primitive::prefetch) resolver.add_prefetch(parameter_named(each));
  }
}

}  // namespace stridegen::lower
