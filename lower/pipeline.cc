// Every pass, in order.
#include "lower/pipeline.h"

#include "lower/contract/infer_contract.h"
#include "lower/contract/signature.h"
#include "lower/explain.h"
#include "lower/in_place.h"
#include "lower/legalize/passes.h"
#include "lower/loops/passes.h"
#include "lower/plan/passes.h"
#include "lower/plan_memory.h"
#include "lower/shorten_compact_calls.h"
#include "lower/split_host_device.h"
#include "tir/arith/simplify.h"
#include "tir/print.h"
#include "tir/verify.h"

namespace stridegen::lower {
namespace {

Kernel make_packed_api(const Lowered& lowered) {
  Kernel kernel = lowered.kernel;
  kernel.entry.body = block({kernel.entry.body, by_level(lowered.bodies)});
  return kernel;
}

class Pipeline {
 public:
  Pipeline(const Target& target, const Options& options, Result& result)
      : target_(target), options_(options), result_(result) {}

  Kernel run(const te::Kernel& source) {
    plan("infer_contract", infer_contract(source, target_));
    plan("widen_halves", widen_halves(std::move(flow_)));
    plan("fuse_multiply_adds", fuse_multiply_adds(std::move(flow_)));
    plan("share_equal_sums", share_equal_sums(std::move(flow_)));
    plan("regroup_factors", regroup_factors(std::move(flow_)));
    plan("unroll_short_reductions", unroll_short_reductions(std::move(flow_)));
    plan("inline_stages", inline_stages(std::move(flow_), target_));
    plan("separate_reductions", separate_reductions(std::move(flow_)));
    plan("widen_accumulators", widen_accumulators(std::move(flow_), target_));
    if (target_.is_gpu()) {
      plan("compare_floats_as_integers", compare_floats_as_integers(std::move(flow_)));
    } else {
      plan("narrow_integers", narrow_integers(std::move(flow_)));
      plan("mark_nonpositive_exponents", mark_nonpositive_exponents(std::move(flow_)));
    }

    std::vector<Plan> plans;
    for (const Capabilities& level : target_.levels) plans.push_back(schedule(flow_, level));
    allow_in_place(flow_, plans);
    whole("build_loops", build_loops(flow_, plans, target_));

    const bool on_gpu = target_.is_gpu();
    everywhere("flatten_buffers", [](const Stmt& body, auto&) { return flatten_buffers(body); });
    if (on_gpu)
      each("branch_on_guards", [](const Stmt& body, auto&) { return branch_on_guards(body); });
    each("simplify", [](const Stmt& body, const Facts& facts) { return simplify(body, facts); });
    each("partition_loops", on_gpu ? partition_vector_loops : partition_loops);
    if (!on_gpu) everywhere("narrow_tails", narrow_tails);
    each("unroll_loops",
         [](const Stmt& body, const Facts& facts) { return simplify(unroll_loops(body), facts); });
    if (on_gpu)
      each("expand_atomics", [](const Stmt& body, auto&) { return expand_atomics(body); });
    // On scalars, so that a device's vectors hold nothing but loads and stores.
    everywhere("store_halves_as_bits", store_halves_as_bits);
    if (on_gpu) {
      each("vectorize", [&](const Stmt& body, const Facts& facts) {
        return vectorize_accesses(body, facts, target_.device);
      });
      each("share_quads", [](const Stmt& body, auto&) { return share_quads(body); });
      each("drop_idle_barriers", [](const Stmt& body, auto&) { return drop_idle_barriers(body); });
      each("share_totals", [](const Stmt& body, auto&) { return share_totals(body); });
    }
    each("use_machine_division", use_machine_division);
    if (!on_gpu) {
      each("vectorize", [](const Stmt& body, auto&) { return vectorize(body); });
      each("hoist_divisions", [](const Stmt& body, auto&) { return hoist_divisions(body); });
    }

    whole("split_host_device", split_host_device(std::move(lowered_), target_));
    whole("plan_memory", plan_memory(std::move(lowered_), target_));
    if (options_.explain) {
      result_.explanation +=
          explain(flow_, plans.back(), target_.levels.back(), lowered_.bodies.back());
    }
    if (!on_gpu)
      whole("shorten_compact_calls",
            shorten_compact_calls(std::move(lowered_), flow_.compact_call));
    // Last, since no facts can be drawn from what they leave.
    everywhere("expand_functions", [&](const Stmt& body, const Capabilities& capabilities) {
      return expand_functions(body, capabilities, source.span);
    });
    everywhere("legalize_arithmetic", legalize_arithmetic);
    verify_all("lowering");
    return make_packed_api(lowered_);
  }

  [[nodiscard]] const std::vector<std::string>& passes_run() const { return passes_run_; }

 private:
  void plan(const char* pass, Flow flow) {
    passes_run_.emplace_back(pass);
    flow_ = std::move(flow);
    if (options_.show_after == pass) result_.shown += flow_text(flow_);
  }

  void whole(const char* pass, Lowered lowered) {
    lowered_ = std::move(lowered);
    finish(pass);
  }

  // A pass over the functions, under their facts.
  void each(const char* pass, const std::function<Stmt(const Stmt&, const Facts&)>& change) {
    std::vector<Function>& functions = lowered_.kernel.functions;
    for (size_t i = 0; i < functions.size(); ++i)
      functions[i].body = change(functions[i].body, lowered_.facts[i]);
    finish(pass);
  }

  // A pass over the entry point too, which runs on any processor.
  void everywhere(const char* pass,
                  const std::function<Stmt(const Stmt&, const Capabilities&)>& change) {
    const Capabilities host = {.name = "host"};
    lowered_.kernel.entry.body = change(lowered_.kernel.entry.body, host);
    for (Stmt& body : lowered_.bodies) body = change(body, host);
    for (Function& function : lowered_.kernel.functions) {
      function.body = change(function.body, target_.levels[function.level]);
    }
    finish(pass);
  }

  void finish(const char* pass) {
    passes_run_.emplace_back(pass);
    if (options_.verify_each_pass) verify_all(pass);
    if (options_.show_after == pass) result_.shown += to_string(make_packed_api(lowered_));
  }

  void verify_all(const char* pass) const {
    const Kernel kernel = make_packed_api(lowered_);
    verify(kernel.entry.body, kernel.entry.params, pass);
    std::vector<Var> host = kernel.entry.params;
    walk(kernel.entry.body, [&](const Stmt& stmt) {
      if (const auto* let = stmt.as<Let>()) host.push_back(let->var);
      if (const auto* nest = stmt.as<For>()) host.push_back(nest->var);
      if (const auto* allocate = stmt.as<Allocate>()) host.push_back(allocate->buffer->handle);
      if (const auto* request = stmt.as<Request>();
          request != nullptr && request->result.defined()) {
        host.push_back(request->result);
      }
    });
    for (const Function& function : kernel.functions) {
      // Until plan_memory, a function sees all of its caller's variables.
      std::vector<Var> given = function.params.empty() ? host : function.params;
      for (const Access& binding : function.bindings) given.push_back(binding.buffer->handle);
      if (function.task && function.params.empty()) given = free_variables(function.body);
      if (function.task)
        given.insert(given.end(),
                     {function.task->begin, function.task->end, function.task->worker});
      verify(function.body, given, pass);
    }
  }

  const Target& target_;
  const Options& options_;
  Result& result_;
  Flow flow_;
  Lowered lowered_;
  std::vector<std::string> passes_run_;
};

}  // namespace

std::vector<std::string> pass_names(Device device) {
  Result result;
  const Target target = {device, {{.name = "any", .device = device}}};
  const Options options;
  Pipeline pipeline(target, options, result);
  pipeline.run(te::Kernel{.name = "empty"});
  return pipeline.passes_run();
}

Result lower(const te::Module& module, const Target& target, const Options& options) {
  check_call_counts(module);
  Result result = {.program = {.target = target}};
  ErrorList errors;
  for (const auto& kernel : module.kernels) {
    errors.attempt([&] {
      if (kernel->linkage == te::Linkage::defined) {
        result.program.kernels.push_back(Pipeline(target, options, result).run(*kernel));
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
