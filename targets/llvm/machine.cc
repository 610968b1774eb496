// The processors that LLVM knows, and what each can do.
#include "targets/llvm/machine.h"

#include <llvm-c/Core.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/TargetParser/Host.h>

#include <algorithm>

#include "targets/llvm/instructions.h"

namespace stridegen::targets {
namespace {

const Machine::Processor generic = {"generic", "generic"};
// WebAssembly 2.0, which every current engine has. A module cannot ask for more at run time.
const Machine::Processor wasm_2 = {
    "generic", "mvp", "+simd128,+bulk-memory,+mutable-globals,+nontrapping-fptoint,+sign-ext"};

bool is_x86(const std::string& triple) { return find_platform(triple).is_x86(); }

// The end of the message for a --cpu name that is an instruction set, or a processor of the other
// architecture; "" for any other name.
std::string processor_advice(const std::string& triple, const std::string& name) {
  // The first row whose prefix matches gives the oldest processor that has the instructions.
  constexpr std::pair<const char*, const char*> instruction_sets[] = {
      {"avx512vnni", "cascadelake"},
      {"avx512bf16", "cooperlake"},
      {"avx512fp16", "sapphirerapids"},
      {"avx512vbmi", "icelake-server"},
      {"avx512", "x86-64-v4"},
      {"avxvnni", "alderlake"},
      {"avx2", "x86-64-v3"},
      {"fma", "x86-64-v3"},
      {"avx", "sandybridge"},
      {"sse4", "x86-64-v2"},
      {"sse3", "x86-64-v2"},
      {"ssse3", "x86-64-v2"},
      {"sse", "x86-64"},
      {"amd64", "x86-64"},
      {"neon", "generic"},
      {"arm64", "generic"},
      {"aarch64", "generic"},
      {"sve2", "neoverse-n2"},
      {"sve", "neoverse-v1"}};
  std::string plain = llvm::StringRef(name).lower();
  std::erase_if(plain, [](char c) { return !llvm::isAlnum(c); });
  const auto* row = std::ranges::find_if(
      instruction_sets, [&](const auto& each) { return plain.starts_with(each.first); });
  const std::string processor = row != std::end(instruction_sets) ? row->second : name;
  // LLVM has a `generic` for x86 too, but only AArch64's is usable.
  const bool for_x86 =
      processor != "generic" && subtarget("x86_64-linux-gnu", generic)->isCPUStringValid(processor);
  const std::string needed = for_x86 ? "x86_64-linux-gnu" : "aarch64-linux-gnu";
  if (!subtarget(needed, generic)->isCPUStringValid(processor)) return "";
  return "; write `" + (for_x86 == is_x86(triple) ? "" : "--triple " + needed + " ") + "--cpu " +
         processor + "`";
}

Machine::Processor find_processor(const std::string& triple, const std::string& name) {
  if (find_platform(triple).is_wasm()) {
    if (name == wasm_2.level) return wasm_2;
    throw std::invalid_argument("WebAssembly has one level, generic; leave out --cpu " + name);
  }
  if (name == "native") {
    if (llvm::Triple(triple).getArch() != llvm::Triple(llvm::sys::getProcessTriple()).getArch()) {
      throw std::invalid_argument("--cpu native cannot describe a processor for " + triple);
    }
    std::vector<std::string> all;
    for (const auto& entry : llvm::sys::getHostCPUFeatures())
      all.push_back((entry.second ? "+" : "-") + entry.first().str());
    std::ranges::sort(all);
    const std::string host = llvm::sys::getHostCPUName().str();
    return {host, host, llvm::join(all, ",")};
  }
  const auto any = subtarget(triple, generic);
  if (!any->isCPUStringValid(name)) {
    std::vector<std::string> known = {"native"};
    for (const auto& each : any->getAllProcessorDescriptions()) known.emplace_back(each.Key);
    const std::string advice = processor_advice(triple, name);
    throw std::invalid_argument(name + " is not a processor for " + triple +
                                (advice.empty() ? suggest(name, known) : advice));
  }
  if (is_x86(triple) && !subtarget(triple, {name, name})->checkFeatures("+64bit")) {
    throw std::invalid_argument(name + " is not a 64-bit processor; the least is x86-64");
  }
  return {name, name};
}

// A level is a processor's name, and then any features to add to it: "generic+dotprod+i8mm".
Machine::Processor find_level(const std::string& triple, const std::string& level) {
  llvm::SmallVector<llvm::StringRef> words;
  llvm::StringRef(level).split(words, '+');
  if (words[0].empty()) {
    throw std::invalid_argument(
        fmt::format("the level `{}` must start with a processor's name, such as {}", level,
                    baseline_processor(find_platform(triple)).level));
  }
  const Machine::Processor first = find_processor(triple, words[0].str());
  Machine::Processor processor = first;
  const std::vector<std::string> known = detectable_features(find_platform(triple));
  for (const llvm::StringRef feature : llvm::drop_begin(words)) {
    if (std::ranges::count(known, feature) == 0) {
      throw std::invalid_argument(fmt::format("in {}, `{}` is not a feature for {}{}", level,
                                              feature.str(), triple,
                                              suggest(feature.str(), known)));
    }
    processor.level += "+" + feature.str();
    processor.features += (processor.features.empty() ? "+" : ",+") + feature.str();
  }
  // LLVM cannot generate code for a part of AVX-512 that is added to an older processor.
  if (is_x86(triple) && !subtarget(triple, first)->checkFeatures("+avx512f") &&
      subtarget(triple, processor)->checkFeatures("+avx512f")) {
    throw std::invalid_argument(
        fmt::format("{} adds an AVX-512 feature to a processor without AVX-512; start from "
                    "x86-64-v4. VNNI for AVX2 is `avxvnni`",
                    level));
  }
  return processor;
}

std::vector<std::string> default_levels(const Platform& platform) {
  if (platform.is_x86())
    return {"x86-64", "x86-64-v3", "x86-64-v3+avxvnni", "x86-64-v4", "x86-64-v4+avx512vnni"};
  if (platform.feature_query == FeatureQuery::none) return {"generic"};
  return {"generic", "generic+dotprod", "generic+dotprod+i8mm"};
}

// Whether a level is another one with further features, all of which are dot products.
bool adds_only_dot_products(const Machine::Processor& level, const Machine::Processor& lower) {
  llvm::StringRef added = level.level;
  if (!added.consume_front(lower.level + "+")) return false;
  return llvm::all_of(llvm::split(added, '+'), [](llvm::StringRef feature) {
    return llvm::is_contained({"avxvnni", "avx512vnni", "dotprod", "i8mm"}, feature);
  });
}

// What depends on a processor's design, and not on its instruction set. A name for a family of
// designs, such as x86-64-v3, has the smallest caches that are common in it.
struct Design {
  std::string_view prefix;  // of LLVM's name. The first row that matches applies.
  int l1_kib = 32;
  int l2_kib = 512;
};
constexpr Design designs[] = {{"x86-64-v4", 32, 1024},     {"skylake-avx512", 32, 1024},
                              {"skx", 32, 1024},           {"cascadelake", 32, 1024},
                              {"cooperlake", 32, 1024},    {"icelake-server", 48, 1280},
                              {"icelake", 48, 512},        {"rocketlake", 48, 512},
                              {"tigerlake", 48, 1280},     {"sapphirerapids", 48, 2048},
                              {"emeraldrapids", 48, 2048}, {"graniterapids", 48, 2048},
                              {"znver4", 32, 1024},        {"znver5", 48, 1024},
                              {"alderlake", 48, 1280},     {"raptorlake", 48, 2048},
                              {"meteorlake", 48, 2048},    {"haswell", 32, 256},
                              {"broadwell", 32, 256},      {"skylake", 32, 256},
                              {"neoverse-", 64, 1024},     {""}};

tir::Capabilities capabilities_of(const Machine& machine, const Machine::Processor& processor) {
  const Platform& platform = *machine.platform;
  const auto info = subtarget(machine.triple, processor);
  const auto has = [&](const char* features) { return info->checkFeatures(features); };
  const Design& design = *std::ranges::find_if(
      designs, [&](const Design& each) { return processor.name.starts_with(each.prefix); });
  tir::Capabilities found = {.name = processor.level,
                             .caches = {design.l1_kib << 10, design.l2_kib << 10},
                             .instructions = instructions_of(platform, has)};
  if (platform.is_aarch64()) {
    found.vector_registers = 32;
    found.has_fma = found.converts_f16 = found.rounds_floats = found.interleaves_accesses = true;
    return found;
  }
  if (platform.is_wasm()) {
    // The engine allocates the registers. On x86-64, V8 has 16 and keeps two for itself.
    found.vector_registers = 14;
    found.rounds_floats = true;
    return found;
  }
  const bool has_avx512 = has("+avx512f,+avx512bw,+avx512dq,+avx512vl");
  found.vector_bytes = has_avx512 ? 64 : has("+avx") ? 32 : 16;
  found.vector_registers = has_avx512 ? 32 : 16;
  found.has_fma = has("+fma");
  found.converts_f16 = has("+f16c");
  found.rounds_floats = has("+sse4.1");
  found.min_masked_bytes = has_avx512 ? 1 : has("+avx") ? 4 : 16;
  found.has_non_temporal_stores = true;
  found.scales_floats = has_avx512;
  return found;
}

}  // namespace

Machine::Processor baseline_processor(const Platform& platform) {
  if (platform.is_x86()) return {"x86-64", "x86-64"};
  return platform.is_wasm() ? wasm_2 : generic;
}

const llvm::Target& find_target(const std::string& triple) {
  [[maybe_unused]] static const bool is_ready = [] {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeX86AsmParser();
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
    LLVMInitializeWebAssemblyTargetInfo();
    LLVMInitializeWebAssemblyTarget();
    LLVMInitializeWebAssemblyTargetMC();
    LLVMInitializeWebAssemblyAsmPrinter();
    // Disables loop strength reduction. It would double the compile time, and it gives a nest of
    // short loops more induction variables than there are registers.
    llvm::cl::getRegisteredOptions().at("disable-lsr")->addOccurrence(0, "", "true");
    // Keeps conditional moves. In a kernel they mostly depend on data, as a maximum of pixels does,
    // and a branch would often be mispredicted.
    llvm::cl::getRegisteredOptions().at("x86-cmov-converter")->addOccurrence(0, "", "false");
    return true;
  }();
  std::string error;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple, error);
  if (target == nullptr) throw InternalError(error);
  return *target;
}

std::unique_ptr<llvm::MCSubtargetInfo> subtarget(const std::string& triple,
                                                 const Machine::Processor& processor) {
  return std::unique_ptr<llvm::MCSubtargetInfo>(
      find_target(triple).createMCSubtargetInfo(triple, processor.name, processor.features));
}

std::string llvm_version() {
  unsigned major = 0;
  unsigned minor = 0;
  unsigned patch = 0;
  LLVMGetVersion(&major, &minor, &patch);
  return fmt::format("{}.{}.{}", major, minor, patch);
}

Machine find_machine(tir::Device device, const std::string& triple,
                     const std::vector<std::string>& cpus) {
  const Platform& platform = find_platform(triple);
  if (platform.is_wasm() && device != tir::Device::cpu) {
    throw std::invalid_argument(
        fmt::format("WebAssembly cannot call {}; use --target cpu", to_string(device)));
  }
  Machine machine = {.triple = normalized_triple(triple),
                     .platform = &platform,
                     .target = {.device = device, .pointer_bytes = platform.pointer_bytes}};
  std::vector<std::string> names = cpus.empty() ? default_levels(platform) : cpus;
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  if (names.size() > 1 && platform.feature_query == FeatureQuery::none) {
    throw std::invalid_argument(
        "an object for " + triple +
        " cannot choose among processors at run time; give --cpu one level");
  }
  const auto demands = [&](const Machine::Processor& each) {
    return count_features(machine, each);
  };
  for (const std::string& name : names) {
    const Machine::Processor processor = find_level(machine.triple, name);
    machine.processors.insert(
        std::ranges::upper_bound(machine.processors, demands(processor), {}, demands), processor);
  }
  if (machine.target.is_gpu()) {
    // The host only checks arguments and enqueues work, which any processor can do.
    machine.processors = {baseline_processor(platform)};
    const tir::Capabilities tuned = {.name = to_string(device),
                                     .device = device,
                                     .has_fma = true,
                                     .converts_f16 = true,
                                     .rounds_floats = true};
    tir::Capabilities portable = tuned;
    portable.shaders = {.group_threads = 32, .is_portable = true};
    if (device == tir::Device::vulkan) {
      portable.shaders.max_buffers = 4;
      portable.shaders.has_narrow_storage = false;
    }
    machine.target.levels = {portable, tuned};
    return machine;
  }
  std::vector<tir::Capabilities>& levels = machine.target.levels;
  for (const auto& processor : machine.processors) {
    tir::Capabilities own = capabilities_of(machine, processor);
    for (size_t lower = 0; lower < levels.size(); ++lower) {
      if (adds_only_dot_products(processor, machine.processors[lower]) &&
          levels[lower].vector_bytes == own.vector_bytes)
        own.extends = lower;
    }
    levels.push_back(own);
  }
  return machine;
}

}  // namespace stridegen::targets
