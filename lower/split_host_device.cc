#include "lower/split_host_device.h"

#include <algorithm>

#include "lower/index_width.h"
#include "lower/loops/passes.h"
#include "tir/arith/interval.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// ---- CPU ----

Stmt without_threads(const Stmt& body) {
  return rewrite_up(body, [](const Stmt& stmt) -> Stmt {
    const auto* nest = stmt.as<For>();
    if (nest == nullptr || nest->kind != LoopKind::parallel) return stmt;
    return For{nest->var, nest->begin, nest->end, LoopKind::serial, nest->body};
  });
}

Function task_for(const For& nest, Function function) {
  function.task = {make_var("begin"), make_var("end"), make_var("worker")};
  function.body = For{nest.var, function.task->begin, function.task->end, LoopKind::serial,
                      without_threads(nest.body)};
  return function;
}

Stmt outline_tasks(const Invoke& invoke, std::vector<Function>& functions) {
  const Function whole = functions[invoke.function];
  if (const auto* nest = whole.body.as<For>();
      nest != nullptr && nest->kind == LoopKind::parallel) {
    functions[invoke.function] = task_for(*nest, whole);
    return Invoke{invoke.function, nest->end, invoke.in_parallel};
  }
  const StmtFunction outline = [&](const Stmt& stmt) -> Stmt {
    const auto* nest = stmt.as<For>();
    if (nest == nullptr || nest->kind != LoopKind::parallel) return map_children(stmt, outline);
    functions.push_back(task_for(*nest, whole));
    return Invoke{functions.size() - 1, nest->end, invoke.in_parallel};
  };
  const Stmt body = outline(whole.body);
  functions[invoke.function].body = body;
  return Invoke{invoke.function};
}

// ---- GPUs ----

// An upper bound on the total trip count of one thread's loops. Some drivers cut long loops short,
// so the runtime refuses such a call.
Expr max_iterations(const Stmt& stmt, const Intervals& outer) {
  const auto* nest = stmt.as<For>();
  const Intervals inside = nest != nullptr ? intervals_of({{nest->var, nest->end}}, outer) : outer;
  Expr iterations = 0;
  map_children(stmt, [&](const Stmt& child) {
    const Expr own = max_iterations(child, inside);
    iterations = stmt.as<If>() != nullptr ? max(iterations, own) : iterations + own;
    return child;
  });
  // lavapipe runs code that no lane needs under an empty mask, and counts one iteration for each
  // loop in it. That happens on the side of a branch that is not taken, and in the pass that ends a
  // loop.
  int64_t idle = 0;
  walk(stmt, [&](const Stmt& part) {
    idle += part.as<For>() != nullptr && part.as<For>()->kind == LoopKind::serial ? 1 : 0;
  });
  if (stmt.as<If>() != nullptr) return iterations + idle;
  if (nest == nullptr || nest->kind != LoopKind::serial) return iterations;
  constexpr int64_t unbounded = INT32_MAX;
  const Expr& last = inside.at(nest->var).high;
  return min(
      (last.defined() ? clamp(last + 1, 0, unbounded) : Expr(unbounded)) * (iterations + 1) + idle,
      unbounded);
}

std::vector<Access> bindings_of(const Stmt& body) {
  std::vector<Access> bindings;
  for (const Access& access : accesses_of(body)) {
    if (access.buffer->scope != Scope::global && access.buffer->scope != Scope::texture) continue;
    const auto same = std::ranges::find_if(bindings, [&](const Access& each) {
      return each.buffer->handle == access.buffer->handle &&
             each.buffer->element == access.buffer->element;
    });
    if (same == bindings.end()) {
      bindings.push_back(access);
    } else {
      same->writes = same->writes || access.writes;
    }
  }
  return bindings;
}

// Moves to the host the costly values that are the same for all threads: divisions, choices and
// conversions of sizes to floats. index_width.h then knows each of them exactly, and f32(n) needs
// no 64-bit integer in the shader. Adds the host's statements to `lets`.
Stmt with_uniform_values_from_host(const Stmt& body, Stmts& lets) {
  const std::vector<Var> free = free_variables(body);
  const auto is_host_value = [&](const Expr& expr) {
    const Op op = expr.op();
    const bool is_costly_index =
        expr.type() == Scalar::index &&
        (op == Op::quotient || op == Op::remainder || op == Op::min || op == Op::max ||
         op == Op::select || ((op == Op::div || op == Op::mod) && !as_integer(expr[1])));
    const bool converts = op == Op::cast && expr.type() == Scalar::f32;
    if (expr->reads_memory || !(is_costly_index || converts)) return false;
    bool is_uniform = true;
    walk(converts ? expr[0] : expr, [&](const Expr& node) {
      is_uniform = is_uniform && !is_float(node.scalar()) &&
                   (node.op() != Op::variable || is_among(node, free));
      return is_uniform;
    });
    return is_uniform;
  };
  // The host computes the value outside any guard, so its divisor may be 0.
  const auto with_total_division = [](const Expr& node) {
    if (node.op() == Op::quotient) return node[0] / node[1];
    return node.op() == Op::remainder ? node[0] % node[1] : node;
  };
  Rewriter rewriter([&](const Expr& expr, Rewriter& self) {
    if (!is_host_value(expr)) return self.children(expr);
    Var value = make_var("uniform", expr.type());
    lets.emplace_back(Let{value, rewrite_up(expr, with_total_division)});
    return value;
  });
  return map_exprs(body, std::ref(rewriter));
}

// Adds the shaders for a function, and returns the statements that build and launch the right one.
Stmt launch(const Function& whole, const Facts& facts, std::vector<Function>& shaders) {
  if (whole.body.is_empty()) return {};
  Function shader = whole;
  Exprs groups(3, 1);
  walk(whole.body, [&](const Stmt& stmt) {
    const auto* nest = stmt.as<For>();
    if (nest != nullptr && is_block(nest->kind)) groups[grid_axis(nest->kind)] = max(nest->end, 0);
    if (nest != nullptr && is_thread(nest->kind)) {
      shader.group_size.at(grid_axis(nest->kind)) = static_cast<int>(as_integer(nest->end).value());
    }
  });
  const Expr iterations = simplify(max_iterations(whole.body, {}), facts);
  const auto add = [&](const SizedBody& sized, const char* suffix) {
    shader.name = whole.name + suffix;
    shader.body = sized.body;
    shader.bindings = bindings_of(sized.body);
    shader.params = free_variables(sized.body);
    std::erase_if(shader.params, [](const Var& var) { return var.type() == Scalar::handle; });
    shaders.push_back(shader);
    const size_t id = shaders.size() - 1;
    return block(
        {block(sized.lets),
         Request{.service = Service::prepare, .operands = {iterations}, .function = id},
         Request{.service = Service::launch, .operands = simplify(groups, facts), .function = id}});
  };
  Stmts stmts;
  const Stmt body = hoist_divisions(with_uniform_values_from_host(whole.body, stmts));
  const SizedBody narrow = with_32_bit_indices(body);
  const Stmt with_32_bits = add(narrow, "");
  stmts.push_back(is_true(narrow.is_safe) ? with_32_bits
                                          : branch(narrow.is_safe, with_32_bits,
                                                   add(with_64_bit_indices(body), "_index64")));
  return block(stmts);
}

bool is_request(const Stmt& stmt, Service service) {
  return stmt.as<Request>() != nullptr && stmt.as<Request>()->service == service;
}

// Duplicates the body's control flow: the first copy only checks and builds shaders, and the
// second only launches them.
Stmt with_preparation_first(const Stmt& body) {
  const auto can_fail = [](const Stmt& stmt) {
    return is_request(stmt, Service::prepare) || stmt.as<Check>() != nullptr;
  };
  const Stmt preparation = rewrite_up(body, [&](const Stmt& stmt) {
    const auto* let = stmt.as<Let>();
    const bool is_needed =
        can_fail(stmt) || (let != nullptr && let->var.type() != Scalar::handle) ||
        stmt.as<Block>() != nullptr || stmt.as<If>() != nullptr || stmt.as<For>() != nullptr;
    return is_needed ? stmt : Stmt();
  });
  return block({preparation, rewrite_up(body, [&](const Stmt& stmt) {
                  return can_fail(stmt) ? Stmt() : stmt;
                })});
}

}  // namespace

Lowered split_host_device(Lowered lowered, const Target& target) {
  std::vector<Function>& functions = lowered.kernel.functions;
  std::vector<Function> shaders;
  for (Stmt& body : lowered.bodies) {
    body = rewrite_up(body, [&](const Stmt& stmt) {
      const auto* invoke = stmt.as<Invoke>();
      if (invoke == nullptr) return stmt;
      if (!target.is_gpu()) return outline_tasks(*invoke, functions);
      return launch(functions[invoke->function], lowered.facts[invoke->function], shaders);
    });
    if (target.is_gpu()) body = with_preparation_first(body);
  }
  if (target.is_gpu()) functions = shaders;
  lowered.facts.clear();  // they were of the functions before the split
  return lowered;
}

}  // namespace stridegen::lower
