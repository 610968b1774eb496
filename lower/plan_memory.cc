#include "lower/plan_memory.h"

#include <algorithm>
#include <span>

#include "lower/contract/place.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

bool is_scratch(const Stmt& stmt) {
  const auto* allocate = stmt.as<Allocate>();
  return allocate != nullptr &&
         (allocate->buffer->scope == Scope::global || allocate->buffer->scope == Scope::texture);
}

// In whole cache lines. An absurd size becomes one that adds up safely, and that no allocator
// meets.
Expr bytes_of(const Buffer& buffer, const Facts& facts) {
  constexpr int64_t absurd = int64_t{1} << 48;
  const Expr size =
      simplify(product(map_each(buffer->shape, [](const Expr& e) { return max(e, 0); })) *
                   bytes(buffer->element),
               facts);
  const Expr capped = simplify(select(stays_in_range(size), min(size, absurd), absurd), facts);
  return ceil_div(select(all_positive(buffer->shape), capped, 0), cache_line) * cache_line;
}

// Memory that lives from one of the entry point's statements to another.
struct Need {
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
    std::erase_if(needs_, [](const Need& need) { return need.first == SIZE_MAX; });
    return block({target_.is_gpu() ? obtain_on_device() : obtain_on_host(), block(stmts)});
  }

 private:
  void use(const Var& handle) {
    for (Need& need : needs_) {
      if (need.handle != handle) continue;
      need.first = std::min(need.first, position_);
      need.last = position_;
    }
    if (const auto found = parents_.find(handle); found != parents_.end()) {
      for (const Var& parent : found->second) use(parent);
    }
  }

  // Sizes are worked out before the Lets that the branches around them use.
  void add_need(const Buffer& buffer, const Var& handle, const Expr& bytes, const Expr& path) {
    needs_.push_back({buffer, handle, substitute(select(path, bytes, 0), lets_)});
  }

  Stmt gather(const Stmt& stmt, const Expr& path) {
    if (is_scratch(stmt)) {
      const Buffer& buffer = stmt.as<Allocate>()->buffer;
      add_need(buffer, buffer->handle, bytes_of(buffer, facts_), path);
      return {};
    }
    if (const auto* choice = stmt.as<If>()) {
      const Stmt then_case = gather(choice->then_case, path && choice->condition);
      return branch(choice->condition, then_case,
                    gather(choice->else_case, path && !choice->condition));
    }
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

  // Lifts a function's scratch memory out to the entry point, and gives it its parameters. No
  // worker's number reaches `most_tasks`.
  const std::vector<Var>& gather(const Invoke& call, const Expr& most_tasks, const Expr& path) {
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
      const Expr each = bytes_of(buffer, facts_);
      const Var all = make_var(buffer->name + "_scratch", Scalar::handle);
      const Expr workers =
          function.task
              ? select(call.in_parallel, min(field(Field::context_threads), max(most_tasks, 1)), 1)
              : Expr(1);
      add_need(buffer, all, each * workers, path);
      return Let{buffer->handle,
                 apply(Op::advance, {all, function.task ? each * function.task->worker : Expr(0)})};
    });
    function.params = free_variables(block({function.body, block(inner_uses)}));
    if (function.task) {
      for (const Var& own : {function.task->begin, function.task->end, function.task->worker}) {
        std::erase(function.params, own);
      }
    }
    return function.params;
  }

  // Each slot is a list of needs that never live at once.
  std::vector<std::vector<const Need*>> slots() {
    std::vector<const Need*> by_start;
    for (const Need& need : needs_) {
      by_start.insert(std::ranges::upper_bound(by_start, need.first, {}, &Need::first), &need);
    }
    std::vector<std::vector<const Need*>> found;
    for (const Need* need : by_start) {
      const auto free = std::ranges::find_if(found, [&](const auto& slot) {
        return slot.back()->last < need->first && slot.back()->buffer->scope == Scope::global &&
               need->buffer->scope == Scope::global;
      });
      (free != found.end() ? *free : found.emplace_back()).push_back(need);
    }
    return found;
  }

  static Expr size_of(const std::vector<const Need*>& slot) {
    Expr size = slot[0]->bytes;
    for (const Need* need : slot) size = max(size, need->bytes);
    return size;
  }

  Stmt obtain_on_host() {
    if (needs_.empty()) return {};
    int64_t align = cache_line;
    for (const Need& need : needs_) align = std::max(align, need.buffer->align_bytes);
    const Var scratch = make_var("scratch", Scalar::handle);
    const Expr skipped =
        align > cache_line ? -convert(Op::address, Scalar::index, scratch) % align : Expr(0);
    Stmts sizes;
    Stmts handles;
    Expr offset = 0;
    for (const auto& slot : slots()) {
      for (const Need* need : slot) {
        handles.emplace_back(Let{need->handle, apply(Op::advance, {scratch, skipped + offset})});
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
  std::vector<Need> needs_;
  Substitution lets_;
  ExprMap<std::vector<Var>> parents_;  // of the handles of views
  size_t position_ = 0;
};

// Where nothing runs before a last branch, each of its sides obtains just its own memory, and a
// call works out no sizes for the paths that it does not take.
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
