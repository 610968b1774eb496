#include "lower/shaders/launch_shaders.h"

#include <algorithm>

#include "lower/loops/passes.h"
#include "lower/shaders/bindings.h"
#include "lower/shaders/index_width.h"
#include "tir/arith/interval.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

struct LoopCounts {
  // An upper bound on the total trip count of one thread's loops. Some drivers cut long loops
  // short, so the runtime refuses such a call.
  Expr iterations = 0;
  int64_t loops = 0;
};

LoopCounts count_loops(const Stmt& stmt, const Intervals& outer) {
  const auto* nest = stmt.as<For>();
  const bool is_branch = stmt.as<If>() != nullptr;
  Intervals inside = nest != nullptr ? intervals_of({{nest->var, nest->end}}, outer) : outer;
  LoopCounts all;
  map_children(stmt, [&](const Stmt& child) {
    if (const auto* let = child.as<Let>())
      inside[let->var] =
          let->var.type() == Scalar::index ? interval_of(let->value, inside) : Interval();
    const LoopCounts own = count_loops(child, inside);
    all.iterations =
        is_branch ? max(all.iterations, own.iterations) : all.iterations + own.iterations;
    all.loops += own.loops;
    return child;
  });
  // lavapipe runs code that no lane needs under an empty mask, and counts one iteration for each
  // loop in it. That happens on the side of a branch that is not taken, and in the pass that ends a
  // loop.
  if (is_branch) return {all.iterations + all.loops, all.loops};
  if (nest == nullptr || nest->kind != LoopKind::serial) return all;
  constexpr int64_t unbounded = INT32_MAX;
  const Expr& last = inside.at(nest->var).high;
  const Expr trips = last.defined() ? clamp(last + 1, 0, unbounded) : Expr(unbounded);
  return {min(trips * (all.iterations + 1) + (all.loops + 1), unbounded), all.loops + 1};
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

class Launcher {
 public:
  explicit Launcher(const Target& target) : target_(target) {}

  // Adds the shaders for a function, and returns the statements that build and launch the right
  // one.
  Stmt launch(Function function, const Facts& facts) {
    if (function.body.is_empty()) return {};
    const ShaderLimits& limits = target_.levels[function.level].shaders;
    Exprs groups(3, 1);
    walk(function.body, [&](const Stmt& stmt) {
      const auto* nest = stmt.as<For>();
      if (nest != nullptr && is_block(nest->kind))
        groups[grid_axis(nest->kind)] = simplify(max(nest->end, 0), facts);
      if (nest != nullptr && is_thread(nest->kind))
        function.group_size.at(grid_axis(nest->kind)) =
            static_cast<int>(as_integer(nest->end).value());
    });
    const Expr iterations = simplify(count_loops(function.body, {}).iterations, facts);
    const auto run = [&](const SizedBody& sized, const char* suffix) {
      const size_t shader = add_shader(function, sized.body, suffix);
      return block({block(sized.lets), prepare_and_launch(shader, iterations, groups)});
    };

    Stmts lets;
    const Stmt body =
        hoist_divisions(with_uniform_values_from_host(tables_.in_buffers(function.body), lets));
    const Gathered gathered = gather_inputs(body, limits.max_buffers);
    const SizedBody narrow = with_32_bit_indices(gathered.body, limits.is_portable);
    const Stmt with_32_bits = block({copy(gathered, function), run(narrow, "")});
    if (is_true(narrow.is_safe)) return block({block(lets), gathered.lets, with_32_bits});
    const Stmt otherwise =
        limits.is_portable ? run(with_64_bit_indices(body), "_index64") : Request{Service::decline};
    return block({block(lets), gathered.lets, branch(narrow.is_safe, with_32_bits, otherwise)});
  }

  [[nodiscard]] const std::vector<Function>& shaders() const { return shaders_; }
  [[nodiscard]] Stmt table_requests() const { return tables_.requests(); }

 private:
  size_t add_shader(Function shader, const Stmt& body, const char* suffix) {
    shader.name += suffix;
    shader.body = body;
    shader.bindings = bindings_of(body, target_.device);
    shader.params = free_variables(body);
    std::erase_if(shader.params, [](const Var& var) { return var.type() == Scalar::handle; });
    shaders_.push_back(shader);
    return shaders_.size() - 1;
  }

  [[nodiscard]] Stmt prepare_and_launch(size_t shader, const Expr& iterations,
                                        const Exprs& groups) const {
    const bool must_fit = target_.levels[shaders_[shader].level].shaders.is_portable;
    return block({Request{.service = must_fit ? Service::prepare : Service::try_prepare,
                          .operands = {iterations},
                          .function = shader},
                  Request{.service = Service::launch, .operands = groups, .function = shader}});
  }

  // Fills the buffer that the reader's inputs are gathered in. One shader makes all such copies.
  Stmt copy(const Gathered& gathered, const Function& reader) {
    if (gathered.copies.empty()) return {};
    const int threads = target_.levels[reader.level].shaders.group_threads;
    if (!copier_) {
      Function copier = reader;
      copier.group_size = {threads, 1, 1};
      copier_ = add_shader(copier, word_copy_.shader_body(threads), "_gather");
    }
    Stmts stmts = {Allocate{gathered.memory}};
    for (const WordCopy& each : gathered.copies) {
      stmts.push_back(word_copy_.set_to(each));
      stmts.push_back(prepare_and_launch(*copier_, 0, {ceil_div(each.count, threads), 1, 1}));
    }
    return block(stmts);
  }

  const Target& target_;
  std::vector<Function> shaders_;
  LargeTables tables_;
  WordCopy word_copy_ = WordCopy::of_variables();
  std::optional<size_t> copier_;
};

bool can_fail(const Stmt& stmt) {
  const auto* request = stmt.as<Request>();
  return request != nullptr ? request->service != Service::launch : stmt.as<Check>() != nullptr;
}

// The control flow of a body is run twice. The first time only checks, and builds shaders.
Stmt preparation_in(const Stmt& body) {
  return rewrite_up(body, [](const Stmt& stmt) {
    const auto* let = stmt.as<Let>();
    const bool is_needed =
        can_fail(stmt) || (let != nullptr && let->var.type() != Scalar::handle) ||
        stmt.as<Block>() != nullptr || stmt.as<If>() != nullptr || stmt.as<For>() != nullptr;
    return is_needed ? stmt : Stmt();
  });
}

Stmt launches_in(const Stmt& body) {
  return rewrite_up(body, [](const Stmt& stmt) { return can_fail(stmt) ? Stmt() : stmt; });
}

}  // namespace

Lowered launch_shaders(Lowered lowered, const Target& target) {
  Launcher launcher(target);
  Stmt trial;
  for (size_t level = 0; level < lowered.bodies.size(); ++level) {
    const Stmt body = rewrite_up(lowered.bodies[level], [&](const Stmt& stmt) {
      const auto* invoke = stmt.as<Invoke>();
      return invoke == nullptr ? stmt
                               : launcher.launch(lowered.kernel.functions[invoke->function],
                                                 lowered.facts[invoke->function]);
    });
    const ShaderLimits& limits = target.levels[level].shaders;
    const Stmt preparation = block(
        {limits.has_narrow_storage ? Stmt() : Request{Service::check_words}, preparation_in(body)});
    if (!limits.is_portable) trial = preparation;
    lowered.bodies[level] = block({limits.is_portable ? preparation : Stmt(), launches_in(body)});
  }
  lowered.kernel.entry.body = block({lowered.kernel.entry.body, launcher.table_requests(), trial});
  lowered.kernel.functions = launcher.shaders();
  lowered.facts.clear();  // they were of the functions before the split
  return lowered;
}

}  // namespace stridegen::lower
