// Keeps one State for each tensor while it walks the statements. A view refers to its root, the
// tensor that owns the memory, and is stale once the root's count of writes has changed.
#include "te/check/order.h"

#include <algorithm>

#include "tir/rewrite.h"

namespace stridegen::te {
namespace {

using namespace tir;

bool same_layout(const TensorInfo& a, const TensorInfo& b) {
  if (a.buffer->scope != b.buffer->scope || a.buffer->separators != b.buffer->separators) {
    return false;
  }
  if (!a.layout || !b.layout) return !a.layout && !b.layout;
  return a.buffer->shape == b.buffer->shape &&
         substitute(a.layout->stored, pair_up(a.layout->indices, b.layout->indices)) ==
             b.layout->stored;
}

}  // namespace

bool may_be_one_view(const Operand& input, const Operand& output) {
  if (!input.tensor || !output.tensor || input.tensor->role != Role::input ||
      !output.tensor->is_written())
    return false;
  const Buffer& from = input.tensor->buffer;
  const Buffer& to = output.tensor->buffer;
  return from->element == to->element && from->rank() == to->rank() &&
         same_layout(*input.tensor, *output.tensor);
}

void OrderChecker::declare(const Tensor& tensor, const Tensor& source) {
  ++statement_;
  State fresh = {.tensor = tensor, .root = tensor->buffer->id};
  if (source && source->role != Role::table) {
    read(source->buffer, tensor->span);
    fresh.root = state(source->buffer).root;
    fresh.writes = states_.at(fresh.root).writes;
  }
  states_.emplace(tensor->buffer->id, fresh);
}

void OrderChecker::assume_defined(const Tensor& tensor) {
  if (tensor->role != Role::table) state(tensor->buffer).is_defined = true;
}

void OrderChecker::read(const Buffer& buffer, Span span, std::vector<uint64_t> elementwise_for) {
  if (buffer->scope == Scope::table) return;
  const State& own = state(buffer);
  State& root = states_.at(own.root);
  const Role role = own.tensor->role;
  if ((role == Role::output || role == Role::intermediate) && !own.is_defined) {
    fail(span, "{} is read before it is defined{}", buffer->name,
         role == Role::output ? "; declare it inout to read the caller's values" : "");
  }
  if (role == Role::view && own.writes != root.writes) {
    fail(span, "{} is a view of {}, which has been overwritten since", buffer->name,
         root.tensor->name());
  }
  if (role == Role::view) elementwise_for.clear();
  root.reads.push_back({statement_, std::move(elementwise_for)});
}

void OrderChecker::read_all(const Expr& expr, const Tensor& written, const char* reason) {
  for (const Expr& each : find_all(expr, Op::load)) {
    if (each->buffer->scope == Scope::table) continue;
    if (written && state(each->buffer).root == written->buffer->id) {
      fail(each->span, "{} {}", written->name(), reason);
    }
    read(each->buffer, each->span);
  }
}

void OrderChecker::check_writable(const Tensor& tensor, Span span) {
  switch (tensor->role) {
    case Role::input:
      fail(span, "{} is an input; declare it out or inout to write it", tensor->name());
    case Role::view: fail(span, "{} is a view, and views are read-only", tensor->name());
    case Role::table: fail(span, "{} is a constant table and cannot be written", tensor->name());
    case Role::output:
    case Role::inout:
    case Role::intermediate: break;
  }
}

void OrderChecker::note_write(const Tensor& tensor) {
  State& own = state(tensor->buffer);
  if (own.writes++ == 0) own.first_write = statement_;
}

void OrderChecker::define(const Tensor& tensor, Span span) {
  check_writable(tensor, span);
  note_write(tensor);
  if (std::exchange(state(tensor->buffer).is_defined, true)) {
    fail(span, "{} is already defined; to change some of its elements, use update", tensor->name());
  }
}

void OrderChecker::check(const Define& definition) {
  ++statement_;
  const Buffer& target = definition.target->buffer;
  for (const Expr& each : find_all(definition.value, Op::load)) {
    const Buffer& source = each->buffer;
    if (source->scope == Scope::table) continue;
    // The bounds proof shows that a scan reads only its earlier elements.
    if (source == target && !definition.scan_axes.empty()) continue;
    const bool is_elementwise = indices_of(each) == variables_of(definition.ranges);
    read(source, each->span, is_elementwise ? std::vector{target->id} : std::vector<uint64_t>());
    if (state(source).root != target->id || (source == target && is_elementwise)) continue;
    if (source != target) {
      fail(each->span, "{} is a view of {}, which is being overwritten here", source->name,
           target->name);
    }
    fail(each->span,
         "in its own definition {} may be read only at the element being written; copy it first, "
         "with a let",
         target->name);
  }
  define(definition.target, definition.span);
}

void OrderChecker::check(const Update& update) {
  ++statement_;
  const Tensor& target = update.target;
  for (const Expr& index : update.indices) read_all(index, target, "may not be read by its update");
  read_all(update.value, target,
           "may not be read by its update; +=, max= and min= combine with it, and a recurrence "
           "needs a scan");
  check_updatable(target, update.span);
  note_write(target);
  state(target->buffer).is_updated = true;
}

void OrderChecker::check_updatable(const Tensor& target, Span span) {
  check_writable(target, span);
  if (target->buffer->scope == Scope::texture) {
    fail(span, "{} is a texture, which cannot be updated", target->name());
  }
  if (target->role != Role::inout && !state(target->buffer).is_defined) {
    fail(span, "{} is updated before it is defined; define all of it first, or declare it inout",
         target->name());
  }
}

void OrderChecker::check(const Call& call) {
  ++statement_;
  const Kernel& callee = *call.callee;
  const auto is_written = [&](size_t i) {
    return callee.params[i].tensor && callee.params[i].tensor->is_written();
  };
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    const Operand& argument = call.arguments[i];
    if (!argument.tensor) read_all(argument.scalar, nullptr, "");
    if (!argument.tensor || argument.tensor->role == Role::table) continue;
    std::vector<uint64_t> elementwise_for;
    for (size_t other = 0; other < call.arguments.size(); ++other) {
      if (other == i || !is_written(other)) continue;
      const Tensor& written = call.arguments[other].tensor;
      const bool may_run_in_place =
          std::ranges::find(callee.in_place, std::pair(i, other)) != callee.in_place.end();
      if (may_run_in_place) elementwise_for.push_back(written->buffer->id);
      if (state(argument.tensor->buffer).root == written->buffer->id &&
          !(may_run_in_place && argument.tensor == written)) {
        fail(argument.span, "{} writes {}, so it cannot also take {} as {}", callee.name,
             written->name(), argument.tensor->name(), callee.params[i].tensor->name());
      }
    }
    if (callee.params[i].tensor->role != Role::output) {
      read(argument.tensor->buffer, argument.span, elementwise_for);
    }
  }
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    if (!is_written(i)) continue;
    const Operand& argument = call.arguments[i];
    if (callee.params[i].tensor->role == Role::output) {
      define(argument.tensor, argument.span);
    } else {
      check_writable(argument.tensor, argument.span);
      note_write(argument.tensor);
      state(argument.tensor->buffer).is_updated = true;
    }
  }
}

void OrderChecker::check_complete() const {
  for (const auto& [id, each] : states_) {
    const Role role = each.tensor->role;
    if (role == Role::input || role == Role::view || each.is_defined || each.is_updated) continue;
    fail(each.tensor->span, "{} is never defined", each.tensor->name());
  }
}

bool OrderChecker::reads_only_inputs(const Expr& expr) const {
  return std::ranges::all_of(find_all(expr, Op::load), [&](const Expr& each) {
    return each->buffer->scope == Scope::table ||
           states_.at(states_.at(each->buffer->id).root).tensor->role == Role::input;
  });
}

std::vector<std::pair<size_t, size_t>> OrderChecker::in_place_pairs(
    const std::vector<Operand>& params) const {
  std::vector<std::pair<size_t, size_t>> pairs;
  for (size_t i = 0; i < params.size(); ++i) {
    for (size_t o = 0; o < params.size(); ++o) {
      const Tensor& input = params[i].tensor;
      const Tensor& output = params[o].tensor;
      if (!may_be_one_view(params[i], params[o])) continue;
      const State& written = states_.at(output->buffer->id);
      const auto sees_old_values = [&](const Read& read) {
        return read.statement < written.first_write ||
               (read.statement == written.first_write &&
                std::ranges::count(read.elementwise_for, written.root) != 0);
      };
      if (std::ranges::all_of(states_.at(input->buffer->id).reads, sees_old_values)) {
        pairs.emplace_back(i, o);
      }
    }
  }
  return pairs;
}

}  // namespace stridegen::te
