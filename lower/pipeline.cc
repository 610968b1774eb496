// The two pass pipelines, for the CPU and for GPUs, and the loop that runs them.
#include "lower/pipeline.h"

#include <algorithm>

#include "lower/autoschedule/choose_schedules.h"
#include "lower/contract/infer_contract.h"
#include "lower/contract/signature.h"
#include "lower/explain/explain.h"
#include "lower/graph/passes.h"
#include "lower/graph/recurrence_passes.h"
#include "lower/in_place.h"
#include "lower/legalize/passes.h"
#include "lower/loops/passes.h"
#include "lower/pass.h"
#include "lower/plan_memory.h"
#include "lower/shorten_compact_calls.h"
#include "lower/split_host_device.h"
#include "tir/arith/simplify.h"
#include "tir/print.h"

namespace stridegen::lower {
namespace {

// ---- The passes that no adapter of pass.h fits ----

void run_infer_contract(Compilation& unit) {
  unit.graph = infer_contract(unit.source, unit.target);
}

void run_permute_axes(Compilation& unit) {
  unit.permuted = permute_axes(unit.graph);
  if (unit.permuted) {
    unit.graph.notes.push_back("a second version, with permuted axes, runs out of place if " +
                               to_string(unit.permuted->condition));
  }
}

void run_choose_schedules(Compilation& unit) {
  unit.plans = choose_schedules(unit.graph, unit.target, unit.lists_candidates);
  if (unit.permuted)
    unit.permuted_plans = choose_schedules(unit.permuted->graph, unit.target, false);
  if (!unit.target.is_gpu() || attached_stages(unit.graph).empty()) return;
  // A GPU has room only for small tiles of a constant size. Building the loops finds that out.
  try {
    std::vector<Plan> plans = choose_schedules(unit.graph, unit.target, false, true);
    std::ignore = build_loops({{&unit.graph, &plans}}, unit.target);
    unit.plans = std::move(plans);
  } catch (const CompileError& error) {
    unit.graph.notes.push_back(fmt::format("compute_at has no effect, as {}", error.what()));
  }
}

void run_allow_in_place(Compilation& unit) {
  // The tuned level of a GPU leaves to the portable one the calls in place that it cannot run.
  allow_in_place(unit.graph,
                 unit.target.is_gpu() ? std::vector<Plan>(1, unit.plans[0]) : unit.plans);
  if (unit.permuted)
    unit.permuted->condition = unit.permuted->condition && is_out_of_place(unit.graph);
}

void run_build_loops(Compilation& unit) {
  std::vector<KernelVersion> versions = {{&unit.graph, &unit.plans}};
  if (unit.permuted) {
    versions[0].condition = !unit.permuted->condition;
    versions.push_back(
        {&unit.permuted->graph, &unit.permuted_plans, unit.permuted->condition, "_permuted"});
  }
  unit.lowered = build_loops(versions, unit.target);
  unit.lowered.kernel.entry.origins = {{unit.source.name, unit.source.span}};
}

Stmt flatten(const Stmt& body, const Capabilities& /*unused*/) { return flatten_buffers(body); }

Stmt simplify_body(const Stmt& body, const Facts& facts) { return simplify(body, facts); }

void run_partition_loops(Compilation& unit) {
  std::vector<Function>& functions = unit.lowered.kernel.functions;
  for (size_t i = 0; i < functions.size(); ++i) {
    Function& function = functions[i];
    function.body = partition_loops(function.body, unit.lowered.facts[i],
                                    unit.target.levels[function.level], function.may_alias);
  }
}

Stmt unroll_and_simplify(const Stmt& body, const Facts& facts) {
  return simplify(unroll_loops(body), facts);
}

void run_vectorize_accesses(Compilation& unit) {
  map_functions(unit.lowered, [&](const Stmt& body, const Facts& facts) {
    return vectorize_accesses(body, facts, unit.target.device);
  });
}

void run_use_machine_division(Compilation& unit) {
  map_functions(unit.lowered, [&](const Stmt& body, const Facts& facts) {
    return use_machine_division(body, facts, unit.target.device);
  });
}

void run_shorten_compact_calls(Compilation& unit) {
  unit.lowered = shorten_compact_calls(std::move(unit.lowered), unit.graph.compact_call);
}

void run_expand_functions(Compilation& unit) {
  map_all_code(unit.lowered, unit.target, [&](const Stmt& body, const Capabilities& capabilities) {
    return expand_functions(body, capabilities, unit.source.span);
  });
}

// ---- The pipelines ----
//
// The reasons for their order:
// - The passes that decide how floats round come before any that copies an expression.
// - Halves become bits while the code is scalar, so that a GPU's vectors hold only loads and
//   stores.
// - Legalization is last, since the prover cannot reason about the operations that it introduces.

std::vector<Pass> cpu_passes() {
  return {
      {"infer_contract", run_infer_contract, &subscripts_of_other_types},
      {"expand_sorts", on_graph(expand_sorts), &sorts_in_expressions},
      {"permute_axes", run_permute_axes},
      {"widen_halves", on_graph(widen_halves), &half_arithmetic},
      {"fuse_multiply_adds", on_graph(fuse_multiply_adds)},
      {"share_equal_sums", on_graph(share_equal_sums)},
      {"regroup_factors", on_graph(regroup_factors)},
      {"expand_constant_powers", on_graph(expand_constant_powers)},
      {"separate_windows", on_graph(separate_windows)},
      {"sum_windows_by_prefixes", on_graph(sum_windows_by_prefixes)},
      {"unroll_short_reductions", on_graph(unroll_short_reductions)},
      {"inline_stages", on_graph(inline_stages), &inline_directives},
      {"scan_into_views", on_graph(scan_into_views)},
      {"normalize_reductions", on_graph(normalize_reductions)},
      {"separate_reductions", on_graph(separate_reductions), &index_reductions},
      {"transpose_weights", on_graph(transpose_weights)},
      {"pad_windows", on_graph(pad_windows)},
      {"subsample_last", on_graph(subsample_last)},
      {"online_softmax", on_graph(online_softmax)},
      {"share_functions", on_graph(share_functions)},
      {"mark_nonpositive_exponents", on_graph(mark_nonpositive_exponents)},
      {"skip_masked_terms", on_graph(skip_masked_terms)},
      {"widen_accumulators", on_graph(widen_accumulators)},
      {"version_zero_points", on_graph(version_zero_points)},
      {"separate_zero_points", on_graph(separate_zero_points)},
      {"unroll_bit_fields", on_graph(unroll_bit_fields)},
      {"narrow_arithmetic", on_graph(narrow_arithmetic)},
      {"accumulate_nested_reductions", on_graph(accumulate_nested_reductions)},
      {"group_sibling_reductions", on_graph(group_sibling_reductions)},
      {"skew_recurrences", on_graph(skew_recurrences)},
      {"fold_recurrences", on_graph(fold_recurrences)},
      {"put_lines_in_lanes", on_graph(put_lines_in_lanes)},
      {"choose_schedules", run_choose_schedules},
      {"allow_in_place", run_allow_in_place},

      {"build_loops", run_build_loops, &reductions},
      {"flatten_buffers", on_all_code(flatten), &unflattened_accesses},
      {"simplify", on_functions(simplify_body)},
      {"coalesce_loops", on_functions(coalesce_loops)},
      {"partition_loops", run_partition_loops},
      {"narrow_tails", on_all_code(narrow_tails)},
      {"unroll_loops", on_functions(unroll_and_simplify), &unrolled_loops},
      {"store_halves_as_bits", on_all_code(store_halves_as_bits), &half_types},
      {"use_machine_division", run_use_machine_division},
      {"vectorize", on_functions(vectorize), &vectorized_loops},
      {"group_accesses", on_all_code(group_accesses)},
      {"narrow_gathers", on_all_code(narrow_gathers)},
      {"defer_permutations", on_all_code(defer_permutations)},
      {"select_instructions", on_all_code(select_instructions)},
      {"branch_on_clamps", on_functions(branch_on_clamps)},
      {"unroll_tile_loops", on_all_code(unroll_tile_loops)},
      {"collapse_parallel_loops", on_functions(collapse_parallel_loops)},
      {"hoist_divisions", on_functions(hoist_divisions)},
      {"split_host_device", on_kernel(split_host_device), &parallel_loops},
      {"plan_memory", on_kernel(plan_memory), &unplanned_scratch},
      {"shorten_compact_calls", run_shorten_compact_calls},
      {"expand_functions", run_expand_functions, &unexpanded_functions},
      {"legalize_arithmetic", on_all_code(legalize_arithmetic), &illegal_arithmetic},
  };
}

std::vector<Pass> gpu_passes() {
  return {
      {"infer_contract", run_infer_contract, &subscripts_of_other_types},
      {"expand_sorts", on_graph(expand_sorts), &sorts_in_expressions},
      {"widen_halves", on_graph(widen_halves), &half_arithmetic},
      {"fuse_multiply_adds", on_graph(fuse_multiply_adds)},
      {"share_equal_sums", on_graph(share_equal_sums)},
      {"regroup_factors", on_graph(regroup_factors)},
      {"unroll_short_reductions", on_graph(unroll_short_reductions)},
      {"inline_stages", on_graph(inline_stages), &inline_directives},
      {"separate_reductions", on_graph(separate_reductions), &index_reductions},
      {"widen_accumulators", on_graph(widen_accumulators)},
      {"compare_floats_as_integers", on_graph(compare_floats_as_integers)},
      {"skew_recurrences", on_graph(skew_recurrences)},
      {"fold_recurrences", on_graph(fold_recurrences)},
      {"choose_schedules", run_choose_schedules},
      {"allow_in_place", run_allow_in_place},

      {"build_loops", run_build_loops, &reductions},
      {"flatten_buffers", on_all_code(flatten), &unflattened_accesses},
      {"branch_on_guards", on_functions(branch_on_guards)},
      {"simplify", on_functions(simplify_body)},
      {"partition_loops", on_functions(partition_vector_loops)},
      {"unroll_loops", on_functions(unroll_and_simplify), &unrolled_loops},
      {"expand_atomics", on_functions(expand_atomics), &missing_atomics},
      {"store_halves_as_bits", on_all_code(store_halves_as_bits), &half_types},
      {"vectorize", run_vectorize_accesses, &vectorized_loops},
      {"access_narrow_elements_in_words", on_all_code(access_narrow_elements_in_words)},
      {"share_quads", on_functions(share_quads)},
      {"drop_idle_barriers", on_functions(drop_idle_barriers)},
      {"use_machine_division", run_use_machine_division},
      {"split_host_device", on_kernel(split_host_device), &parallel_loops},
      {"plan_memory", on_kernel(plan_memory), &unplanned_scratch},
      {"expand_functions", run_expand_functions, &unexpanded_functions},
      {"legalize_arithmetic", on_all_code(legalize_arithmetic), &illegal_arithmetic},
  };
}

std::vector<Pass> passes_for(Device device) {
  return device == Device::cpu ? cpu_passes() : gpu_passes();
}

// ---- Running them ----

// The passes after which the two reports are taken. The first leaves the loops as they were
// scheduled, and the second has worked out the size of the scratch memory.
constexpr std::string_view listed_pass = "build_loops";
constexpr std::string_view explained_pass = "plan_memory";

// The entry point is the contract, then the body for the processor's level.
Kernel assemble(const Lowered& lowered) {
  Kernel kernel = lowered.kernel;
  kernel.entry.body = block({kernel.entry.body, by_level(lowered)});
  return kernel;
}

void add_reports(const Compilation& unit, std::string_view pass, const Options& options,
                 Result& result) {
  if (pass == options.show_after) {
    result.shown += unit.has_loops()     ? to_string(assemble(unit.lowered))
                    : unit.plans.empty() ? graph_text(unit.graph)
                                         : graph_text(unit.graph, unit.plans.back());
  }
  if (pass == listed_pass && options.list_loops) {
    Lowered listed = unit.lowered;
    map_functions(listed, simplify_body);
    for (const Function& function : listed.kernel.functions) result.loops += to_string(function);
  }
  if (pass == listed_pass && options.tuned_call) {
    result.common_directives = inline_directives_text(unit.graph);
    result.alternatives = alternatives_in(unit.graph, unit.plans.back());
  }
  if (pass == explained_pass && options.explain) {
    result.explanation += explain(unit.graph, unit.plans.back(), unit.target.levels.back(),
                                  unit.lowered, *options.explain);
  }
}

// Finds the variables that have these names, and the sizes that the kernel works out from them.
Substitution estimates_for(const StageGraph& graph, const NamedValues& values) {
  Substitution estimates;
  const auto add = [&](const Var& var, const Expr& definition) {
    const auto given = std::ranges::find(values, var->name, &NamedValues::value_type::first);
    const Expr value = given != values.end() && is_integer(var.scalar())
                           ? make_int(given->second, var.type())
                           : simplify(substitute(definition, estimates));
    if (as_integer(value)) estimates[var] = value;
  };
  for (const Var& param : graph.params) add(param, param);
  for (const Stmt& stmt : graph.contract) {
    if (const auto* let = stmt.as<Let>()) add(let->var, let->value);
  }
  return estimates;
}

Kernel lower_kernel(const te::Kernel& source, const Target& target, const Options& options,
                    Result& result) try {
  Compilation unit = {source, target,
                      (options.explain && options.explain->candidates) || options.tuned_call};
  const std::vector<Pass> passes = passes_for(target.device);
  std::vector<const Forbidden*> forbidden;
  for (const Pass& pass : passes) {
    const bool had_loops = unit.has_loops();
    pass.run(unit);
    if (&pass == passes.data() && options.tuned_call)
      unit.graph.estimates = estimates_for(unit.graph, *options.tuned_call);
    // The loops are another IR than the stage graph, with postconditions of their own.
    if (unit.has_loops() != had_loops) forbidden.clear();
    if (options.verify_each_pass && pass.removes != nullptr) forbidden.push_back(pass.removes);
    if (options.verify_each_pass || &pass == &passes.back()) {
      if (unit.has_loops()) {
        verify(assemble(unit.lowered), forbidden, pass.name);
      } else {
        const auto verify_version = [&](const StageGraph& graph, const std::vector<Plan>& plans) {
          verify(graph, forbidden, pass.name);
          for (const Plan& plan : plans) verify(graph, plan, forbidden, pass.name);
        };
        verify_version(unit.graph, unit.plans);
        if (unit.permuted) verify_version(unit.permuted->graph, unit.permuted_plans);
      }
    }
    add_reports(unit, pass.name, options, result);
  }
  return assemble(unit.lowered);
} catch (CompileError& error) {
  if (source.instance.empty()) throw;
  for (Diagnostic& each : error.diagnostics) {
    each.message = fmt::format("in {}: {}", source.instance, each.message);
    each.notes.push_back({source.span, source.instance + " is exported here"});
  }
  throw;
}

}  // namespace

std::vector<std::string> pass_names(Device device) {
  std::vector<std::string> names;
  for (const Pass& pass : passes_for(device)) names.emplace_back(pass.name);
  return names;
}

Result lower(const te::Module& module, const Target& target, const Options& options) {
  check_call_counts(module);
  Result result = {.program = {.target = target}};
  ErrorList errors;
  for (const auto& kernel : module.kernels) {
    errors.attempt([&] {
      if (kernel->linkage == te::Linkage::defined) {
        if (!options.only_kernel.empty() && kernel->name != options.only_kernel) return;
        result.program.kernels.push_back(lower_kernel(*kernel, target, options, result));
      } else {
        result.program.externs.push_back(
            {signature_of(*kernel, target), kernel->linkage == te::Linkage::extern_kernel});
      }
    });
  }
  errors.throw_if_any();
  return result;
}

}  // namespace stridegen::lower
