#include <fmt/format.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <regex>
#include <set>
#include <span>
#include <sstream>

#include "tests/fuzz/chain_programs.h"
#include "tests/fuzz/modes.h"
#include "tests/fuzz/network_programs.h"
#include "tests/fuzz/programs.h"
#include "tests/fuzz/scan_programs.h"
#include "tests/fuzz/sort_programs.h"
#include "tests/fuzz/stencil_programs.h"
#include "tests/fuzz/vector_programs.h"
#include "tests/support/call.h"

namespace stridegen::fuzz {
namespace {

struct Verdict {
  std::string failure;  // empty for none; its first line is the summary
  int64_t compared = 0;
  int64_t unknown = 0;

  // Equal for failures that probably have one cause.
  [[nodiscard]] std::string kind() const {
    std::string kind;
    const bool has_cause = failure.starts_with("compile error") || failure.starts_with("exception");
    for (const char c : failure.substr(0, has_cause ? failure.find('\n') : failure.find(':'))) {
      if (c == ' ' || (c >= 'a' && c <= 'z')) kind += c;
    }
    return kind.substr(0, 44);
  }
};

bool can_stand_in(const te::TensorInfo& input, const te::TensorInfo& output) {
  const auto is_simple = [](const te::TensorInfo& tensor) {
    return !tensor.layout && tensor.strides.empty() && tensor.buffer->separators.empty();
  };
  return is_simple(input) && is_simple(output) && input.align_bytes <= output.align_bytes &&
         input.offset_factor == 1 && (input.strided || !output.strided);
}

test::Arguments arguments_for(const te::Kernel& kernel, const Call& call) {
  test::Random random(call.data_seed);
  test::Arguments arguments = make_arguments(kernel, call.sizes, call.forms, call.data, random);
  if (!call.in_place) return arguments;
  // Any pair will do: the kernel must be right, or refuse.
  std::vector<std::pair<size_t, size_t>> pairs;
  for (size_t input = 0; input < arguments.size(); ++input) {
    for (size_t output = 0; output < arguments.size(); ++output) {
      if (te::may_be_one_view(kernel.params[input], kernel.params[output]) &&
          can_stand_in(*kernel.params[input].tensor, *kernel.params[output].tensor) &&
          arguments[input].view()->shape == arguments[output].view()->shape)
        pairs.emplace_back(input, output);
    }
  }
  if (pairs.empty()) return arguments;
  const auto [input, output] = pairs[call.data_seed % pairs.size()];
  arguments[input] = arguments[output];
  return arguments;
}

// Random sizes take no account of a device.
bool speaks_of_image_limit(const std::string& message) {
  return std::regex_search(message, std::regex("an image of .* is past the device's limit"));
}

bool may_refuse(const Case& generated, const Call& call, const test::LoadedKernel& kernel,
                const test::Arguments& arguments, const test::Outcome& outcome) {
  const sg_status status = outcome.status;
  // A device may refuse the long loops of a user's own schedule.
  if (status == SG_ERR_LIMIT && generated.has_schedule && kernel.device != tir::Device::cpu)
    return true;
  if (status == SG_ERR_OVERLAP) return call.in_place;
  // A size that f16 cannot hold is refused even where data keeps it from being used.
  if (status == SG_ERR_LIMIT && outcome.message.find("does not fit in f16") != std::string::npos)
    return true;
  const bool is_risky =
      generated.risk == Risk::affine_subscripts || generated.risk == Risk::any_subscripts;
  if (!is_risky || (status != SG_ERR_BOUNDS && status != SG_ERR_LIMIT)) return false;
  // The conditions are exact, where no guard or ragged range may keep a read from happening.
  const auto has = [&](const char* text) {
    return generated.source.find(text) != std::string::npos;
  };
  return std::ranges::any_of(
             std::array{"select(", "&&", "||", " <= ", "< min(", ", -1) < ", "][", "let v"}, has) ||
         generated.may_refuse_needlessly || test::evaluate(*kernel.definition, arguments).refusal;
}

// A schedule may name the loop of a reduction that folds away, as in `all[...](...) && false`.
bool names_a_dead_loop(const CompileError& error, const Case& generated,
                       const std::string& target) {
  std::cmatch loop;
  if (!std::regex_search(error.what(), loop, std::regex(R"(has no loop named (r\d+))")))
    return false;
  driver::Options options = test::options_for(target);
  options.emit = {driver::Emit::tir};
  options.tir_after = "infer_contract";
  const std::string unscheduled = generated.source.substr(0, generated.source.rfind("schedule "));
  return generated.has_schedule && driver::compile(unscheduled, options)[0].bytes.find(
                                       loop.str(1) + " <") == std::string::npos;
}

// A guard may hold only where another axis is empty, so that its read is wrong whenever it happens.
// The random sizes never get there, but the compiler is right to refuse until it is told so.
bool needs_its_requirements(const CompileError& error, const Case& generated,
                            const std::string& target) try {
  if (std::strstr(error.what(), "out of range") == nullptr) return false;
  driver::Options options = test::options_for(target);
  options.emit = {driver::Emit::tir};
  driver::compile(
      std::regex_replace(generated.source, std::regex(R"(\) \{\n)"), "$&" + generated.requirements),
      options);
  return true;
} catch (const CompileError&) {
  return false;
}

// `progress` hears what is about to be done, in case that crashes.
Verdict run_here(const Case& generated, const std::string& target,
                 const std::function<void(const std::string&)>& progress) {
  Verdict verdict;
  try {
    progress("while compiling");
    driver::Options options = test::options_for(target);
    options.tiling_seed = generated.tiling_seed;
    options.only_portable = generated.tiling_seed % 5 == 2;
    const test::Library library(generated.source, options);
    const test::LoadedKernel kernel = library.kernels().back();
    for (const Call& call : generated.calls) {
      const test::Arguments arguments = arguments_for(*kernel.definition, call);
      const std::string described = test::describe(*kernel.definition, arguments);
      progress("in a call:\n" + described);
      const test::Outcome outcome = test::call(kernel, arguments);
      verdict.compared += outcome.compared;
      verdict.unknown += outcome.unknown;
      if (!outcome.failure.empty()) {
        verdict.failure = fmt::format("wrong: {}\n{}", outcome.failure, described);
      } else if (outcome.status != SG_OK && !speaks_of_image_limit(outcome.message) &&
                 !may_refuse(generated, call, kernel, arguments, outcome)) {
        verdict.failure = fmt::format("refused with {}: {}\n{}", test::status_name(outcome.status),
                                      outcome.message, described);
      }
      if (!verdict.failure.empty()) break;
    }
  } catch (const CompileError& error) {
    if (generated.risk != Risk::none || names_a_dead_loop(error, generated, target) ||
        needs_its_requirements(error, generated, target))
      return verdict;
    const Span span = error.diagnostics[0].span;
    verdict.failure = fmt::format("compile error: {}\n  at {}\n", error.what(),
                                  generated.source.substr(span.offset, span.length));
  } catch (const std::exception& error) {
    if (speaks_of_image_limit(error.what())) return verdict;
    verdict.failure = fmt::format("exception: {}\n", error.what());
  }
  return verdict;
}

struct Job {
  Case generated;
  std::string target;
};

// Appends a verdict for each job, and keeps what it is about to do after the last of them.
[[noreturn]] void work_in_child(std::span<const Job> jobs, FILE* report) {
  // An endless loop is caught by processor time, so that a busy machine causes no false failures.
  // A deadlock uses none, and is caught by the clock.
  constexpr itimerval processor_time = {.it_value = {.tv_sec = 120}};
  constexpr unsigned clock_seconds = 1200;
  std::string finished;
  const auto write_report = [&](const std::string& progress) {
    const std::string text = finished + progress;
    if (ftruncate(fileno(report), 0) != 0 ||
        pwrite(fileno(report), text.data(), text.size(), 0) < 0)
      _exit(1);
  };
  for (const Job& job : jobs) {
    setitimer(ITIMER_PROF, &processor_time, nullptr);
    alarm(clock_seconds);
    const Verdict verdict = run_here(job.generated, job.target, write_report);
    finished += fmt::format("{} {}\n{}", verdict.compared, verdict.unknown, verdict.failure) + '\0';
    write_report("");
    // It may have left a device or the heap in any state.
    if (!verdict.failure.empty()) break;
  }
  _exit(0);
}

// In a child process, so that a crash or a hang is one more failure. Several jobs share one, since
// a driver is slow to start. The verdicts end at the first failure.
std::vector<Verdict> run(std::span<const Job> jobs) {
  const std::unique_ptr<FILE, int (*)(FILE*)> report(std::tmpfile(), std::fclose);
  if (!report) throw std::runtime_error("cannot make a temporary file");
  std::fflush(stdout);
  const pid_t child = fork();
  if (child == 0) work_in_child(jobs, report.get());
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) != child) throw std::runtime_error("cannot fork");
  std::vector<Verdict> verdicts;
  std::string text;
  for (int c = std::fgetc(report.get()); c != EOF; c = std::fgetc(report.get())) {
    if (c != 0) {
      text += static_cast<char>(c);
      continue;
    }
    Verdict& verdict = verdicts.emplace_back(Verdict{text.substr(text.find('\n') + 1)});
    std::istringstream(std::exchange(text, "")) >> verdict.compared >> verdict.unknown;
  }
  if (status != 0) {
    verdicts.resize(std::min(verdicts.size(), jobs.size() - 1));
    verdicts.push_back(
        {fmt::format("{} {}\n", WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "exit", text)});
  }
  return verdicts;
}

// Smaller is simpler, and equal means the same case.
using Complexity = std::tuple<size_t, size_t, int64_t, std::string>;

Complexity complexity_of(const Case& generated) {
  int64_t weight = 0;
  std::string identity = generated.source;
  for (const Call& call : generated.calls) {
    std::vector<int64_t> numbers = {static_cast<int64_t>(call.data), call.in_place ? 1 : 0};
    for (const auto& size : call.sizes) numbers.push_back(size.second);
    for (const test::Form form : call.forms) numbers.push_back(1 + static_cast<int64_t>(form));
    for (const int64_t number : numbers) weight += number;
    identity += fmt::format("{};", fmt::join(numbers, " "));
  }
  return {generated.source.size(), generated.calls.size(), weight, identity};
}

struct Failure {
  Case generated;
  Verdict verdict;
};

using Generator = Case (*)(Choices&, tir::Device);

Failure shrunk(Failure failure, Generator generate, const Tree& tree, const std::string& target,
               int tries) {
  std::set<Complexity> tried;
  shrink(tree, [&](const Tree& candidate) -> std::optional<Tree> {
    if (tries <= 0) return std::nullopt;
    Choices replay(candidate);
    Case generated = generate(replay, test::options_for(target).device);
    generated.tiling_seed = failure.generated.tiling_seed;
    const Complexity complexity = complexity_of(generated);
    if (complexity >= complexity_of(failure.generated) || !tried.insert(complexity).second)
      return std::nullopt;
    --tries;
    const Verdict verdict = run(std::array{Job{generated, target}})[0];
    if (verdict.kind() != failure.verdict.kind()) return std::nullopt;
    failure = {generated, verdict};
    return replay.made();
  });
  return failure;
}

std::string as_file(const Failure& failure, Generator generate, uint64_t seed,
                    const std::string& target) {
  const char* mode = generate == generate_vector_case    ? " --vectors"
                     : generate == generate_chain_case   ? " --chains"
                     : generate == generate_stencil_case ? " --stencils"
                     : generate == generate_network_case ? " --networks"
                     : generate == generate_scan_case    ? " --scans"
                     : generate == generate_sort_case    ? " --sorts"
                                                         : "";
  std::string text =
      fmt::format("# stridegen_fuzz{} --target {} --seed {} --count 1\n", mode, target, seed);
  std::istringstream lines(failure.verdict.failure);
  for (std::string line; std::getline(lines, line);) text += "# " + line + "\n";
  return text + failure.generated.source;
}

class Campaign {
 public:
  Campaign(const Settings& settings, Generator generate)
      : settings_(settings), generate_(generate) {}

  int run_all() {
    constexpr uint64_t batch = 25;
    while (settings_.goes_on(done_)) {
      std::vector<Job> jobs;
      for (uint64_t at = done_; at < std::min(done_ + batch, settings_.count); ++at) {
        Choices choices(seed_of(at));
        jobs.push_back(job_for(choices, seed_of(at)));
      }
      const std::vector<Verdict> verdicts =
          settings_.only_show ? std::vector<Verdict>(jobs.size()) : run(jobs);
      for (size_t at = 0; at < verdicts.size(); ++at) record(jobs[at], verdicts[at]);
    }
    if (settings_.only_show) return 0;
    for (const auto& [kind, count] : kinds_) fmt::print("{:6} {}\n", count, kind);
    fmt::print(
        "{} programs, {} failed; {} elements compared, of which the language leaves {} open\n",
        done_, failures_, summary_.compared, summary_.unknown);
    return failures_;
  }

 private:
  [[nodiscard]] uint64_t seed_of(uint64_t position) const {
    return settings_.first_seed + position;
  }

  Job job_for(Choices& choices, uint64_t seed) const {
    const std::string& target = settings_.targets[seed % settings_.targets.size()];
    Job job = {generate_(choices, test::options_for(target).device), target};
    // The cost model would choose few of the tilings for calls as small as these.
    job.generated.tiling_seed = seed % 5 < 3 ? seed : 0;
    return job;
  }

  void record(const Job& job, const Verdict& verdict) {
    constexpr int max_shrunk_of_a_kind = 3;
    const uint64_t seed = seed_of(done_++);
    Failure failure = {job.generated, verdict};
    summary_.compared += verdict.compared;
    summary_.unknown += verdict.unknown;
    if (settings_.only_show) fmt::print("{}\n", as_file(failure, generate_, seed, job.target));
    if (verdict.failure.empty()) return;
    ++failures_;
    if (++kinds_[verdict.kind()] <= max_shrunk_of_a_kind) {
      Choices choices(seed);
      job_for(choices, seed);
      failure = shrunk(failure, generate_, choices.made(), job.target, settings_.shrink_tries);
    }
    const std::string text = as_file(failure, generate_, seed, job.target);
    fmt::print("{}\n", text);
    if (settings_.folder.empty()) return;
    std::filesystem::create_directories(settings_.folder);
    std::ofstream(fmt::format("{}/{}-{}.te", settings_.folder, job.target, seed)) << text;
  }

  const Settings& settings_;
  Generator generate_;
  uint64_t done_ = 0;
  int failures_ = 0;
  std::map<std::string, int> kinds_;
  Verdict summary_;
};

}  // namespace

int fuzz_programs(const Settings& settings) { return Campaign(settings, generate_case).run_all(); }

int fuzz_vector_programs(const Settings& settings) {
  return Campaign(settings, generate_vector_case).run_all();
}

int fuzz_stencil_programs(const Settings& settings) {
  return Campaign(settings, generate_stencil_case).run_all();
}

int fuzz_network_programs(const Settings& settings) {
  return Campaign(settings, generate_network_case).run_all();
}

int fuzz_scan_programs(const Settings& settings) {
  return Campaign(settings, generate_scan_case).run_all();
}

int fuzz_sort_programs(const Settings& settings) {
  return Campaign(settings, generate_sort_case).run_all();
}

int fuzz_chain_programs(const Settings& settings) {
  return Campaign(settings, generate_chain_case).run_all();
}

}  // namespace stridegen::fuzz
