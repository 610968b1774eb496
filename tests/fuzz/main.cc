#include <fmt/core.h>
#include <getopt.h>

#include "tests/fuzz/modes.h"
#include "tests/support/library.h"

namespace {

using namespace stridegen;

constexpr const char* usage =
    R"(usage: stridegen_fuzz [--vectors | --chains | --stencils | --networks | --scans | --sorts |
                       --reach | --checks | --sums | --sweep | --f64] [OPTION]...

Compares generated programs with the reference evaluator, and shrinks those that fail.
  --vectors     generate pixels, borders, fixed-point arithmetic and quantised products
  --chains      generate stages around contractions, as in attention
  --stencils    generate pipelines of stencils, resampling, windows and scans
  --networks    generate the layers of convolutional networks
  --scans       generate scans that read any earlier element, along up to three axes
  --sorts       generate sorts and selections of long rows
  --reach       instead, count the programs of --vectors that use each vector operation
  --checks      instead, compare the entry checks with brute force, on generated tensors
  --sums        instead, check the accuracy of long sums, on generated ranges, types and views
  --sweep       instead, measure the f32 functions' worst errors on the CPU
  --f64         instead, measure those of the f64 functions, on random arguments
  --target T    a CPU level such as x86-64-v3 or generic+dotprod, cpu, aarch64, wasm, opencl or
                vulkan; or mingw or msvc, with any level as in msvc:x86-64. It may be repeated
                (default: each CPU level that this processor runs)
  --seed N      the first seed (default 0)
  --count N     how many programs (default 1000), calls (100000), sums (200) or inputs
                (every f32, or ten million for --f64)
  --seconds N   stop generating programs or calls after this long
  --shrink N    compile at most this many smaller programs for a failure (default 400)
  --out FOLDER  also save each failure there, as a .te file
  --show        print the programs without running them
)";

std::vector<std::string> cpu_levels() {
  std::vector<std::string> levels;
  for (const char* level :
       {"x86-64", "x86-64-v3", "x86-64-v3+avxvnni", "x86-64-v4", "x86-64-v4+avx512vnni"}) {
    if (test::host_can_run(level)) levels.emplace_back(level);
  }
  return levels.empty() ? std::vector<std::string>{"cpu"} : levels;
}

int run(int count, char** words) {
  const option options[] = {
      {"checks", no_argument, nullptr, 'c'},        {"sums", no_argument, nullptr, 'u'},
      {"sweep", no_argument, nullptr, 'w'},         {"target", required_argument, nullptr, 't'},
      {"seed", required_argument, nullptr, 's'},    {"count", required_argument, nullptr, 'n'},
      {"seconds", required_argument, nullptr, 'd'}, {"shrink", required_argument, nullptr, 'k'},
      {"out", required_argument, nullptr, 'o'},     {"show", no_argument, nullptr, 'p'},
      {"vectors", no_argument, nullptr, 'v'},       {"chains", no_argument, nullptr, 'a'},
      {"reach", no_argument, nullptr, 'r'},         {"f64", no_argument, nullptr, 'f'},
      {"stencils", no_argument, nullptr, 'e'},      {"networks", no_argument, nullptr, 'l'},
      {"scans", no_argument, nullptr, 'g'},         {"sorts", no_argument, nullptr, 'b'},
      {"help", no_argument, nullptr, 'h'},          {}};
  fuzz::Settings settings;
  auto* mode = fuzz::fuzz_programs;
  uint64_t usual_count = 1000;
  bool has_deadline = false;
  for (int key = 0; (key = getopt_long(count, words, "", options, nullptr)) != -1;) {
    switch (key) {
      case 'c': std::tie(mode, usual_count) = std::pair(&fuzz::fuzz_entry_checks, 100'000); break;
      case 'u': std::tie(mode, usual_count) = std::pair(&fuzz::fuzz_accumulations, 200); break;
      case 'w':
        std::tie(mode, usual_count) = std::pair(&fuzz::sweep_functions, uint64_t{1} << 32);
        break;
      case 'v': mode = fuzz::fuzz_vector_programs; break;
      case 'a': mode = fuzz::fuzz_chain_programs; break;
      case 'e': mode = fuzz::fuzz_stencil_programs; break;
      case 'l': mode = fuzz::fuzz_network_programs; break;
      case 'g': mode = fuzz::fuzz_scan_programs; break;
      case 'b': mode = fuzz::fuzz_sort_programs; break;
      case 'r': mode = fuzz::count_vector_operations; break;
      case 'f':
        std::tie(mode, usual_count) = std::pair(&fuzz::sample_f64_functions, 10'000'000);
        break;
      case 't': settings.targets.emplace_back(optarg); break;
      case 's': settings.first_seed = std::stoull(optarg); break;
      case 'n': settings.count = std::stoull(optarg); break;
      case 'k': settings.shrink_tries = std::stoi(optarg); break;
      case 'o': settings.folder = optarg; break;
      case 'p': settings.only_show = true; break;
      case 'd':
        settings.deadline =
            std::chrono::steady_clock::now() + std::chrono::seconds(std::stoi(optarg));
        has_deadline = true;
        break;
      default: fmt::print(key == 'h' ? stdout : stderr, "{}", usage); return key == 'h' ? 0 : 2;
    }
  }
  if (optind != count) throw std::invalid_argument(std::string("unexpected ") + words[optind]);
  if (settings.count == 0) settings.count = has_deadline ? UINT64_MAX : usual_count;
  if (settings.targets.empty()) settings.targets = cpu_levels();
  return mode(settings) == 0 ? 0 : 1;
}

}  // namespace

int main(int count, char** words) {
  std::setvbuf(stdout, nullptr, _IOLBF, BUFSIZ);
  try {
    return run(count, words);
  } catch (const std::exception& error) {
    fmt::print(stderr, "stridegen_fuzz: {}\n", error.what());
    return 2;
  }
}
