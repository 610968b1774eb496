#include "lower/plan_memory.h"

#include <algorithm>
#include <span>

#include "lower/contract/tensor_binding.h"
#include "tir/arith/interval.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

bool is_scratch(const Stmt& stmt) {
  const auto* allocate = stmt.as<Allocate>();
  return allocate != nullptr &&
         (allocate->buffer->scope == Scope::global || allocate->buffer->scope == Scope::texture);
}

// A buffer's size, rounded up to whole cache lines. It saturates at a size that no allocator can
// meet, but that can be summed without overflow.
Expr bytes_of(const Buffer& buffer, const Facts& facts) {
  constexpr int64_t saturated = int64_t{1} << 48;
  const Expr size =
      simplify(product(map_each(buffer->shape, [](const Expr& e) { return max(e, 0); })) *
                   bytes(buffer->element),
               facts);
  const Expr capped =
      simplify(select(stays_in_range(size), min(size, saturated), saturated), facts);
  return ceil_div(select(all_positive(buffer->shape), capped, 0), cache_line) * cache_line;
}

// An allocation, and its live range as positions among the entry point's statements.
struct Allocation {
  Buffer buffer;
  Var handle;
  Expr bytes;
  size_t first = SIZE_MAX;
  size_t last = 0;
};

class MemoryPlanner {
 public:
  MemoryPlanner(std::vector<Function>& functions, const Facts& facts, const Target& target)
      : functions_(functions), facts_(facts), target_(target) {}

  Stmt run(const Stmt& body) {
    Stmts stmts = statements_of(body);
    for (position_ = 0; position_ < stmts.size(); ++position_) {
      stmts[position_] = gather(stmts[position_], make_bool(true));
    }
    std::erase_if(allocations_,
                  [](const Allocation& allocation) { return allocation.first == SIZE_MAX; });
    return block({target_.is_gpu() ? obtain_on_device() : obtain_on_host(), block(stmts)});
  }

 private:
  // Extends the live range of a buffer, or of those that a view points into, to the current
  // statement.
  void use(const Var& handle) {
    for (Allocation& allocation : allocations_) {
      if (allocation.handle != handle) continue;
      allocation.first = std::min(allocation.first, position_);
      allocation.last = position_;
    }
    if (const auto found = parents_.find(handle); found != parents_.end()) {
      for (const Var& parent : found->second) use(parent);
    }
  }

  // Records an allocation whose size is 0 unless `path`, its path condition, holds. The size is
  // hoisted above the entry point's Lets, so their values are substituted into it.
  void add_allocation(const Buffer& buffer, const Var& handle, const Expr& bytes,
                      const Expr& path) {
    allocations_.push_back({buffer, handle, substitute(select(path, bytes, 0), lets_)});
  }

  // Memory is obtained before any data is read, and before the entry point's loops. So a count that
  // either decides, such as the terms that a mask leaves, gets its largest value.
  [[nodiscard]] Expr at_most(const Expr& count) const {
    const Expr on_entry = substitute(count, lets_);
    const bool varies = on_entry->reads_memory || contains_any(on_entry, variables_of(loops_));
    const Expr largest = varies ? interval_of(on_entry, intervals_of(loops_)).high : count;
    expect(largest.defined(), "a tile of scratch memory has no largest size");
    return largest;
  }

  [[nodiscard]] Expr most_bytes_of(const Buffer& buffer) const {
    BufferInfo largest = *buffer;
    for (Expr& extent : largest.shape) extent = at_most(extent);
    return bytes_of(make_buffer(largest), facts_);
  }

  // Removes the allocations from a statement of the entry point, and records them and their uses.
  Stmt gather(const Stmt& stmt, const Expr& path) {
    if (is_scratch(stmt)) {
      const Buffer& buffer = stmt.as<Allocate>()->buffer;
      add_allocation(buffer, buffer->handle, most_bytes_of(buffer), path);
      return {};
    }
    if (const auto* choice = stmt.as<If>()) {
      // A side that only some iterations of a loop take counts as taken.
      const Expr varies =
          make_bool(!loops_.empty() &&
                    contains_any(substitute(choice->condition, lets_), variables_of(loops_)));
      const Stmt then_case = gather(choice->then_case, path && (varies || choice->condition));
      return branch(choice->condition, then_case,
                    gather(choice->else_case, path && (varies || !choice->condition)));
    }
    if (const auto* nest = stmt.as<For>())
      loops_.push_back({nest->var, substitute(nest->end, lets_)});
    if (const auto* let = stmt.as<Let>()) {
      lets_[let->var] = substitute(let->value, lets_);
      if (let->var.type() == Scalar::handle) parents_[let->var] = free_variables(stmt);
    }
    if (const auto* invoke = stmt.as<Invoke>()) {
      for (const Var& var : gather(*invoke, invoke->count, path)) use(var);
    } else if (const auto* request = stmt.as<Request>();
               request != nullptr && request->service == Service::launch) {
      for (const Access& binding : functions_[request->function].bindings)
        use(binding.buffer->handle);
    } else if (stmt.as<Let>() != nullptr || stmt.as<CallExtern>() != nullptr) {
      for (const Var& var : free_variables(stmt)) use(var);
    }
    return map_children(stmt, [&](const Stmt& child) { return gather(child, path); });
  }

  // The same for a function that it calls. A task's scratch memory has a copy for each thread, or
  // for each of its at most `max_tasks` iterations if those are fewer. Returns the function's
  // parameters, which it also sets.
  const std::vector<Var>& gather(const Invoke& call, const Expr& max_tasks, const Expr& path) {
    Function& function = functions_[call.function];
    const std::vector<Var> from_entry = free_variables(function.body);
    Stmts inner_uses;
    function.body = rewrite_up(function.body, [&](const Stmt& stmt) -> Stmt {
      if (const auto* invoke = stmt.as<Invoke>()) {
        const bool is_known =
            !invoke->count->reads_memory &&
            std::ranges::all_of(find_all(invoke->count, Op::variable),
                                [&](const Var& var) { return is_among(var, from_entry); });
        for (const Var& var : gather(*invoke, is_known ? invoke->count : INT32_MAX, path)) {
          inner_uses.emplace_back(Let{make_var(""), var});
        }
      }
      if (!is_scratch(stmt)) return stmt;
      const Buffer& buffer = stmt.as<Allocate>()->buffer;
      const Expr each = most_bytes_of(buffer);
      const Var all = make_var(buffer->name + "_scratch", Scalar::handle);
      Expr copies = 1;
      Expr own_copy = 0;
      if (function.task) {
        const Expr threads = field(Field::context_threads);
        copies = at_most(select(call.in_parallel, min(threads, max(max_tasks, 1)), 1));
        // Index the copies by worker. With fewer iterations than threads there is only one copy for
        // each iteration, and a worker's number could exceed that, so index by the range's first
        // iteration.
        own_copy = select(lt(max_tasks, threads), function.task->begin, function.task->worker);
      }
      add_allocation(buffer, all, each * copies, path);
      return Let{buffer->handle, apply(Op::advance, {all, each * own_copy})};
    });
    function.params = free_variables(block({function.body, block(inner_uses)}));
    if (function.task) {
      for (const Var& own : {function.task->begin, function.task->end, function.task->worker}) {
        std::erase(function.params, own);
      }
    }
    return function.params;
  }

  // Linear-scan allocation: each slot is a list of allocations whose live ranges are disjoint.
  std::vector<std::vector<const Allocation*>> slots() {
    std::vector<const Allocation*> by_start;
    for (const Allocation& allocation : allocations_) {
      by_start.insert(std::ranges::upper_bound(by_start, allocation.first, {}, &Allocation::first),
                      &allocation);
    }
    std::vector<std::vector<const Allocation*>> found;
    for (const Allocation* allocation : by_start) {
      const auto free = std::ranges::find_if(found, [&](const auto& slot) {
        return slot.back()->last < allocation->first &&
               slot.back()->buffer->scope == Scope::global &&
               allocation->buffer->scope == Scope::global;
      });
      (free != found.end() ? *free : found.emplace_back()).push_back(allocation);
    }
    return found;
  }

  static Expr size_of(const std::vector<const Allocation*>& slot) {
    Expr size = slot[0]->bytes;
    for (const Allocation* allocation : slot) size = max(size, allocation->bytes);
    return size;
  }

  Stmt obtain_on_host() {
    if (allocations_.empty()) return {};
    int64_t align = cache_line;
    for (const Allocation& allocation : allocations_)
      align = std::max(align, allocation.buffer->align_bytes);
    const Var scratch = make_var("scratch", Scalar::handle);
    const Expr skipped =
        align > cache_line ? -convert(Op::address, Scalar::index, scratch) % align : Expr(0);
    Stmts sizes;
    Stmts handles;
    Expr offset = 0;
    for (const auto& slot : slots()) {
      for (const Allocation* allocation : slot) {
        handles.emplace_back(
            Let{allocation->handle, apply(Op::advance, {scratch, skipped + offset})});
      }
      const Var end = make_var("scratch_bytes");
      sizes.emplace_back(Let{
          end,
          offset + (align > cache_line ? ceil_div(size_of(slot), align) * align : size_of(slot))});
      offset = end;
    }
    return block({block(sizes), Request{Service::scratch, scratch, {offset + (align - cache_line)}},
                  block(handles)});
  }

  Stmt obtain_on_device() {
    Stmts stmts;
    for (const auto& slot : slots()) {
      const Buffer& buffer = slot[0]->buffer;
      Exprs wanted = {0, size_of(slot), 0, 0, 0, 0, 0};
      if (buffer->scope == Scope::texture) {
        const Exprs sides = image_extents(buffer);
        wanted = {static_cast<int>(buffer->separators.size()) + 1,
                  0,
                  sides[0],
                  sides[1],
                  sides[2],
                  buffer->channels,
                  packed_type(buffer->element, 0)};
      }
      stmts.emplace_back(Request{Service::device_memory, slot[0]->handle, wanted, buffer->name});
      for (size_t i = 1; i < slot.size(); ++i)
        stmts.emplace_back(Let{slot[i]->handle, slot[0]->handle});
    }
    return block(stmts);
  }

  std::vector<Function>& functions_;
  const Facts& facts_;
  const Target& target_;
  std::vector<Allocation> allocations_;
  Substitution lets_;
  Ranges loops_;                       // the entry point's
  ExprMap<std::vector<Var>> parents_;  // for a view's handle, the handles that it points into
  size_t position_ = 0;
};

// Where the body is a single branch between variants, plans each side separately. A call then
// computes sizes only for the variant that it runs.
Stmt plan_each_side(const Stmt& body, Stmts allocations,
                    const std::function<Stmt(const Stmt&)>& plan) {
  const Stmts stmts = statements_of(body);
  const auto* choice = stmts.empty() ? nullptr : stmts.back().as<If>();
  const auto does_nothing = [](const Stmt& stmt) {
    return is_scratch(stmt) ||
           (stmt.as<Let>() != nullptr && stmt.as<Let>()->var.type() != Scalar::handle);
  };
  const auto rest = std::ranges::find_if_not(stmts, does_nothing);
  Stmts kept;
  for (const Stmt& stmt : std::span(stmts.begin(), rest))
    (is_scratch(stmt) ? allocations : kept).push_back(stmt);
  if (choice == nullptr || rest + 1 != stmts.end())
    return block({block(kept), plan(block({block(allocations), block({rest, stmts.end()})}))});
  const Stmt then_case = plan_each_side(choice->then_case, allocations, plan);
  kept.push_back(
      branch(choice->condition, then_case, plan_each_side(choice->else_case, allocations, plan)));
  return block(kept);
}

}  // namespace

Lowered plan_memory(Lowered lowered, const Target& target) {
  const auto plan = [&](const Stmt& body) {
    return MemoryPlanner(lowered.kernel.functions, lowered.entry_facts, target).run(body);
  };
  for (Stmt& body : lowered.bodies)
    body = target.is_gpu() ? plan(body) : plan_each_side(body, {}, plan);
  return lowered;
}

}  // namespace stridegen::lower
