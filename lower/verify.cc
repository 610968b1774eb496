#include "lower/verify.h"

#include <algorithm>

#include "tir/print.h"
#include "tir/verify.h"

namespace stridegen::lower {
namespace {

bool is_loop(const Stmt& stmt, LoopKind kind) {
  return stmt.as<For>() != nullptr && stmt.as<For>()->kind == kind;
}

bool are_indices(const Exprs& subscripts) {
  return std::ranges::all_of(subscripts,
                             [](const Expr& each) { return each.scalar() == Scalar::index; });
}

bool is_unflattened(const Buffer& buffer) {
  return buffer->rank() != 1 && buffer->scope != Scope::texture && buffer->scope != Scope::paged;
}

bool is_illegal_arithmetic(const Expr& expr) {
  const bool gives_float = is_float(expr.scalar());
  switch (expr.op()) {
    case Op::div:
    case Op::mod: return !gives_float;
    case Op::min:
    case Op::max: return gives_float;
    case Op::cast:
      return expr.scalar() == Scalar::boolean || (!gives_float && is_float(expr[0].scalar()));
    case Op::shl:
    case Op::shr:
    case Op::rsqrt:
    case Op::copy_sign:
    case Op::mul_add: return true;
    case Op::fold_lanes: return expr->reducer != Reducer::all || expr.lanes() > 1;
    default: return false;
  }
}

[[noreturn]] void report(std::string_view pass, const char* what, const std::string& where) {
  throw InternalError(fmt::format("after {}: {}: {:.300}", pass, what, where));
}

void check_absent(const Stmt& body, std::span<const Forbidden* const> forbidden,
                  std::string_view pass) {
  ExprSet seen;
  const auto check_expr = [&](const Expr& expr) {
    if (!seen.insert(expr).second) return false;
    for (const Forbidden* each : forbidden) {
      if (each->in_expr != nullptr && each->in_expr(expr))
        report(pass, each->description, to_string(expr));
    }
    return true;
  };
  walk(body, [&](const Stmt& stmt) {
    for (const Forbidden* each : forbidden) {
      if (each->in_stmt != nullptr && each->in_stmt(stmt))
        report(pass, each->description, to_string(stmt));
    }
    for (const Expr& expr : own_exprs(stmt)) walk(expr, check_expr);
  });
}

// Checks types and scopes, and then that nothing forbidden is left.
void check_code(const Stmt& body, const std::vector<Var>& given,
                std::span<const Forbidden* const> forbidden, std::string_view pass) {
  tir::verify(body, given, pass);
  check_absent(body, forbidden, pass);
}

// The stage as plain loops around one store, which is a form that tir::verify can check.
Stmt as_loops(const Stage& stage) {
  const Store store = {stage.target, stage.indices, stage.value, stage.predicate};
  return If{stage.condition, wrap_in_loops(stage.axes, store), {}};
}

void check_stage(const Stage& stage, std::span<const Forbidden* const> forbidden,
                 std::string_view pass) {
  const Exprs axes = variables_of(stage.axes);
  if (stage.kind == Stage::Kind::define && stage.ordered.empty() && stage.indices != axes)
    report(pass, "a definition is not indexed by its axes", stage.name);
  if (!std::ranges::all_of(stage.ordered, [&](const Var& var) { return is_among(var, axes); }))
    report(pass, "an ordered axis is not one of the stage's", stage.name);
  for (const Forbidden* each : forbidden) {
    if (each->in_stage != nullptr && each->in_stage(stage))
      report(pass, each->description, stage.name);
  }
}

// The entry checks, and the memory of the intermediates.
Stmts preamble_of(const StageGraph& graph) {
  Stmts stmts = graph.contract;
  for (const Buffer& temporary : graph.temporaries) stmts.emplace_back(Allocate{temporary});
  return stmts;
}

Stmt as_loops(const Variant& variant) {
  Stmts stmts = {variant.prologue};
  for (const Buffer& temporary : variant.temporaries) stmts.emplace_back(Allocate{temporary});
  // A stage that is computed inside another gets its memory from build_loops.
  for (const Stage& stage : variant.stages) {
    if (stage.schedule.attachment) stmts.emplace_back(Allocate{stage.target});
  }
  Stmts stages;
  for (const Buffer& tile : variant.tiles) stages.emplace_back(Allocate{tile});
  stages.insert(stages.end(), variant.tile_bounds.begin(), variant.tile_bounds.end());
  for (const Stage& stage : variant.stages) stages.push_back(as_loops(stage));
  stmts.push_back(
      wrap_in_loops(variant.host_loops, wrap_in_loops(variant.shared_loops, block(stages))));
  return If{variant.condition, block(stmts), {}};
}

// The variables that the entry point defines anywhere.
std::vector<Var> entry_variables(const Function& entry) {
  std::vector<Var> defined = entry.params;
  walk(entry.body, [&](const Stmt& stmt) {
    if (const auto* let = stmt.as<Let>()) defined.push_back(let->var);
    if (const auto* nest = stmt.as<For>()) defined.push_back(nest->var);
    if (const auto* allocate = stmt.as<Allocate>()) defined.push_back(allocate->buffer->handle);
    const auto* request = stmt.as<Request>();
    if (request != nullptr && request->result.defined()) defined.push_back(request->result);
  });
  return defined;
}

}  // namespace

const Forbidden subscripts_of_other_types = {
    .description = "a subscript is not of type index",
    .in_expr =
        [](const Expr& expr) { return expr.op() == Op::load && !are_indices(indices_of(expr)); },
    .in_stage = [](const Stage& stage) { return !are_indices(stage.indices); }};

const Forbidden half_arithmetic = {
    .description = "arithmetic is done in f16 or bf16", .in_expr = [](const Expr& expr) {
      using enum OpClass;
      return has_class(expr.op(), arithmetic, comparison, basic_float, math_function, reduction) &&
             is_half(expr[0].scalar());
    }};

const Forbidden inline_directives = {.description = "a stage that was to be inlined is still there",
                                     .in_stage = [](const Stage& stage) {
                                       return std::ranges::count(stage.directives,
                                                                 te::Primitive::inline_stage,
                                                                 &te::Directive::primitive) != 0;
                                     }};

const Forbidden index_reductions = {.description = "an argmax or argmin is left",
                                    .in_expr = [](const Expr& expr) {
                                      return expr.op() == Op::reduce && gives_index(expr->reducer);
                                    }};

const Forbidden sorts_in_expressions = {
    .description = "a sort is left in an expression",
    .in_expr = [](const Expr& expr) { return expr.op() == Op::reduce && sorts(expr->reducer); }};

const Forbidden reductions = {.description = "a reduction was not made a loop",
                              .in_expr = [](const Expr& expr) { return expr.op() == Op::reduce; }};

const Forbidden unflattened_accesses = {
    .description = "an access does not have a single address",
    .in_expr =
        [](const Expr& expr) { return expr.op() == Op::load && is_unflattened(expr->buffer); },
    .in_stmt =
        [](const Stmt& stmt) {
          return stmt.as<Store>() != nullptr && is_unflattened(stmt.as<Store>()->buffer);
        }};

const Forbidden unrolled_loops = {
    .description = "a loop was not unrolled",
    .in_stmt = [](const Stmt& stmt) { return is_loop(stmt, LoopKind::unrolled); }};

const Forbidden missing_atomics = {
    .description = "an atomic update is not of 32-bit integers", .in_stmt = [](const Stmt& stmt) {
      const auto* store = stmt.as<Store>();
      return store != nullptr && atomic_reducer(store->mode) &&
             !(is_integer(store->buffer->element) && bits(store->buffer->element) == 32);
    }};

const Forbidden half_types = {.description = "a value is of type f16 or bf16",
                              .in_expr = [](const Expr& expr) { return is_half(expr.scalar()); }};

const Forbidden vectorized_loops = {
    .description = "a loop was not vectorized", .in_stmt = [](const Stmt& stmt) {
      return is_loop(stmt, LoopKind::vectorized) || is_loop(stmt, LoopKind::transposed);
    }};

const Forbidden parallel_loops = {
    .description = "a parallel loop was not outlined",
    .in_stmt = [](const Stmt& stmt) { return is_loop(stmt, LoopKind::parallel); }};

const Forbidden unplanned_scratch = {
    .description = "scratch memory was not planned", .in_stmt = [](const Stmt& stmt) {
      const auto* allocate = stmt.as<Allocate>();
      return allocate != nullptr && (allocate->buffer->scope == Scope::global ||
                                     allocate->buffer->scope == Scope::texture);
    }};

const Forbidden unexpanded_functions = {
    .description = "a function that no back end has was not expanded",
    .in_expr = [](const Expr& expr) {
      return is_math_function(expr.op()) && !info_of(expr.op()).is_function;
    }};

const Forbidden illegal_arithmetic = {.description = "an operation was not legalized",
                                      .in_expr = is_illegal_arithmetic};

void verify(const StageGraph& graph, std::span<const Forbidden* const> forbidden,
            std::string_view pass) {
  Stmts stmts = preamble_of(graph);
  for (const Step& step : graph.steps) {
    const auto* stage = std::get_if<Stage>(&step);
    if (stage != nullptr) check_stage(*stage, forbidden, pass);
    stmts.push_back(stage != nullptr ? as_loops(*stage) : std::get<Stmt>(step));
  }
  check_code(block(stmts), graph.params, forbidden, pass);
}

void verify(const StageGraph& graph, const Plan& plan, std::span<const Forbidden* const> forbidden,
            std::string_view pass) {
  Stmts stmts = preamble_of(graph);
  for (const Group& group : plan) {
    for (const Buffer& temporary : group.temporaries) stmts.emplace_back(Allocate{temporary});
    Stmts own = {group.prologue};
    for (const Variant& variant : group.variants) own.push_back(as_loops(variant));
    if (!group.steps.empty()) own = {wrap_in_loops(group.steps, block(own))};
    stmts.insert(stmts.end(), own.begin(), own.end());
  }
  check_code(block(stmts), graph.params, forbidden, pass);
}

void verify(const Kernel& kernel, std::span<const Forbidden* const> forbidden,
            std::string_view pass) {
  check_code(kernel.entry.body, kernel.entry.params, forbidden, pass);
  const std::vector<Var> from_entry = entry_variables(kernel.entry);
  for (const Function& function : kernel.functions) {
    // Until plan_memory gives it parameters, a function sees all of its caller's variables.
    std::vector<Var> given = function.params.empty() ? from_entry : function.params;
    for (const Access& binding : function.bindings) given.push_back(binding.buffer->handle);
    if (function.task && function.params.empty()) given = free_variables(function.body);
    if (function.task)
      given.insert(given.end(), {function.task->begin, function.task->end, function.task->worker});
    check_code(function.body, given, forbidden, pass);
  }
}

}  // namespace stridegen::lower
