// Runs one case: checks each contestant's result, then times them in turns.
//
//   stridegen_bench JOB      prints lines of the form KIND<tab>LABEL<tab>VALUE
//   stridegen_bench --host   the same, about this machine
#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <deque>
#include <exception>
#include <string_view>

#include "bench/harness/host.h"
#include "bench/harness/job.h"
#include "bench/harness/loaded.h"
#include "bench/harness/platform.h"
#include "bench/harness/race.h"
#include "bench/harness/reference.h"
#include "bench/peers/peers.h"

namespace stridegen::bench {
namespace {

// Flushed at once, so that a crash can be traced to the contestant that was being checked.
template <typename Value>
void report(std::string_view kind, std::string_view label, const Value& value) {
  fmt::print("{}\t{}\t{}\n", kind, label, value);
  std::fflush(stdout);
}

std::vector<Storage> allocate_storage(const Job& job) {
  std::vector<Storage> storage;
  const std::vector<View>& views = job.problems.at(0).views;
  for (size_t argument = 0; argument < views.size(); ++argument) {
    int64_t bytes = 0;
    for (const Problem& problem : job.problems) {
      bytes = std::max(bytes, problem.views.at(argument).storage_bytes());
    }
    storage.emplace_back(bytes).fill_random(views[argument].element, argument);
  }
  return storage;
}

std::unique_ptr<Platform> make_platform(const Job& job, const std::vector<Storage>& storage) {
  if (job.device == "opencl") return make_opencl(job, storage);
  if (job.device == "vulkan") return make_vulkan(job, storage);
  return make_cpu(job);
}

Call enqueue_then_sync(int calls, Call enqueue, Call sync) {
  return [calls, enqueue = std::move(enqueue), sync = std::move(sync)] {
    for (int i = 0; i < calls; ++i) enqueue();
    sync();
  };
}

class CaseRunner {
 public:
  explicit CaseRunner(const Job& job)
      : job_(job), storage_(allocate_storage(job)), platform_(make_platform(job, storage_)) {}

  void run() {
    report("platform", job_.device, platform_->name());
    for (size_t argument = 0; argument < storage_.size(); ++argument) platform_->upload(argument);
    for (const Problem& problem : job_.problems) admit_entrants(problem);
    report("stage", "race", "");
    race(job_, contestants_);
    for (const Contestant& contestant : contestants_) {
      report("seconds", contestant.label, contestant.seconds);
    }
  }

 private:
  void admit_entrants(const Problem& problem) {
    Tensors& tensors = tensors_.emplace_back();
    for (const View& view : problem.views) {
      tensors.emplace_back(view, storage_[tensors.size()].bytes());
    }
    storage_.back().fill_poison();
    Reference reference(problem.operation, tensors);
    for (const Entrant& entrant : problem.entrants) {
      report("stage", entrant.label, "");
      try {
        const Call call = make_call(entrant, problem.operation, tensors);
        if (!call) continue;
        run_on_poisoned_output(call);
        reference.check(tensors.back());
        const bool is_kernel = entrant.kind == EntrantKind::kernel;
        if (is_kernel && job_.device == "cpu") {
          report("scratch", entrant.label,
                 peak_scratch_bytes(entrant, job_.threads, platform_->arguments(tensors)));
        }
        contestants_.push_back({entrant.label, !is_kernel, call});
      } catch (const std::exception& error) {
        report("failure", entrant.label, error.what());
      }
    }
  }

  void run_on_poisoned_output(const Call& call) {
    storage_.back().fill_poison();
    platform_->upload(storage_.size() - 1);
    call();
    platform_->download(storage_.size() - 1);
  }

  Call make_call(const Entrant& entrant, const std::string& operation, const Tensors& tensors) {
    if (entrant.kind == EntrantKind::library) return load_peer(entrant, tensors);
    if (entrant.kind == EntrantKind::built_in) {
      Call call = platform_->built_in_peer(entrant.name, operation, tensors);
      if (!call || job_.device == "cpu") return call;
      return enqueue_then_sync(job_.calls_per_sync, call, [this] { platform_->sync_peers(); });
    }
    const Runtime& runtime = platform_->runtime();
    Call call = load_kernel(entrant, runtime.context(), platform_->arguments(tensors));
    if (job_.device == "cpu") return call;
    return enqueue_then_sync(job_.calls_per_sync, call,
                             [&runtime] { runtime.call(RUNTIME_FUNCTION(sg_sync)); });
  }

  const Job& job_;
  std::vector<Storage> storage_;
  std::unique_ptr<Platform> platform_;
  std::deque<Tensors> tensors_;  // calls point into these, so they must not move
  std::vector<Contestant> contestants_;
};

void report_host() {
  const Bandwidth bandwidth = measure_bandwidth();
  report("host", "read_bytes_per_second", bandwidth.read_bytes_per_second);
  report("host", "copy_bytes_per_second", bandwidth.copy_bytes_per_second);
  report("host", "flops_per_second", measure_fma_peak());
  report("host", "isa", vector_isa());
  report("host", "libraries", openblas_version() + ", " + onednn_version());
}

}  // namespace
}  // namespace stridegen::bench

int main(int argc, char** argv) {
  using namespace stridegen::bench;
  if (argc != 2) {
    fmt::print(stderr, "usage: stridegen_bench JOB | --host\n");
    return 2;
  }
  try {
    if (std::string_view(argv[1]) == "--host") {
      report_host();
    } else {
      const Job job = read_job(argv[1]);
      CaseRunner(job).run();
    }
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
