// The processors that LLVM knows, and what each can do.
#include "targets/llvm/machine.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/TargetParser/Host.h>

#include <algorithm>

namespace stridegen::targets {
namespace {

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
  const bool for_x86 = processor != "generic" &&
                       subtarget("x86_64-linux-gnu", {"generic", ""})->isCPUStringValid(processor);
  const std::string needed = for_x86 ? "x86_64-linux-gnu" : "aarch64-linux-gnu";
  if (!subtarget(needed, {"generic", ""})->isCPUStringValid(processor)) return "";
  return "; write `" + (for_x86 == is_x86(triple) ? "" : "--triple " + needed + " ") + "--cpu " +
         processor + "`";
}

Machine::Processor find_processor(const std::string& triple, const std::string& name) {
  if (name == "native") {
    if (llvm::Triple(triple).getArch() != llvm::Triple(llvm::sys::getProcessTriple()).getArch()) {
      throw std::invalid_argument("--cpu native cannot describe a processor for " + triple);
    }
    std::vector<std::string> all;
    for (const auto& entry : llvm::sys::getHostCPUFeatures())
      all.push_back((entry.second ? "+" : "-") + entry.first().str());
    std::ranges::sort(all);
    return {llvm::sys::getHostCPUName().str(), llvm::join(all, ",")};
  }
  const auto generic = subtarget(triple, {"generic", ""});
  if (!generic->isCPUStringValid(name)) {
    std::vector<std::string> known = {"native"};
    for (const auto& each : generic->getAllProcessorDescriptions()) known.emplace_back(each.Key);
    const std::string advice = processor_advice(triple, name);
    throw std::invalid_argument(name + " is not a processor for " + triple +
                                (advice.empty() ? suggest(name, known) : advice));
  }
  if (is_x86(triple) && !subtarget(triple, {name, ""})->checkFeatures("+64bit")) {
    throw std::invalid_argument(name + " is not a 64-bit processor; the least is x86-64");
  }
  return {name, ""};
}

tir::Capabilities capabilities_of(const std::string& triple, const Machine::Processor& processor) {
  if (!is_x86(triple)) {
    return {.name = processor.name,
            .vector_registers = 32,
            .has_fma = true,
            .converts_f16 = true,
            .rounds_floats = true};
  }
  const auto info = subtarget(triple, processor);
  const bool has_avx512 = info->checkFeatures("+avx512f,+avx512bw,+avx512dq,+avx512vl");
  const bool has_avx = info->checkFeatures("+avx");
  return {.name = processor.name,
          .vector_bytes = has_avx512 ? 64
                          : has_avx  ? 32
                                     : 16,
          .vector_registers = has_avx512 ? 32 : 16,
          .has_fma = info->checkFeatures("+fma"),
          .converts_f16 = info->checkFeatures("+f16c"),
          .rounds_floats = info->checkFeatures("+sse4.1"),
          .min_masked_bytes = has_avx512 ? 1
                              : has_avx  ? 4
                                         : 16,
          .has_non_temporal_stores = true,
          .scales_floats = has_avx512};
}

}  // namespace

bool is_x86(const std::string& triple) { return llvm::Triple(triple).isX86(); }

Machine::Processor baseline_processor(const std::string& triple) {
  return {is_x86(triple) ? "x86-64" : "generic", ""};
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
    // Disables loop strength reduction. It would double the compile time, and it gives a nest of
    // short loops more induction variables than there are registers.
    llvm::cl::getRegisteredOptions().at("disable-lsr")->addOccurrence(0, "", "true");
    return true;
  }();
  std::string error;
  const llvm::Triple parsed(triple);
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple, error);
  const bool is_supported = (parsed.getArch() == llvm::Triple::x86_64 && !parsed.isX32()) ||
                            parsed.getArch() == llvm::Triple::aarch64;
  if (target == nullptr || !is_supported || !parsed.isOSBinFormatELF()) {
    throw std::invalid_argument("the triple " + triple +
                                " is not supported; use an x86_64 or aarch64 one with ELF objects");
  }
  return *target;
}

std::unique_ptr<llvm::MCSubtargetInfo> subtarget(const std::string& triple,
                                                 const Machine::Processor& processor) {
  return std::unique_ptr<llvm::MCSubtargetInfo>(
      find_target(triple).createMCSubtargetInfo(triple, processor.name, processor.features));
}

Machine find_machine(tir::Device device, const std::string& triple,
                     const std::vector<std::string>& cpus) {
  Machine machine = {
      .triple = llvm::Triple::normalize(triple.empty() ? llvm::sys::getProcessTriple() : triple),
      .target = {device}};
  find_target(machine.triple);
  std::vector<std::string> names = cpus;
  if (names.empty())
    names = is_x86(machine.triple) ? std::vector<std::string>{"x86-64", "x86-64-v3", "x86-64-v4"}
                                   : std::vector<std::string>{"generic"};
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  if (names.size() > 1 && !is_x86(machine.triple)) {
    throw std::invalid_argument("only x86-64 can choose among several processors at run time");
  }
  const auto demands = [&](const Machine::Processor& each) {
    return is_x86(machine.triple) ? count_features(machine.triple, each) : 0;
  };
  for (const std::string& name : names) {
    const Machine::Processor processor = find_processor(machine.triple, name);
    machine.processors.insert(
        std::ranges::upper_bound(machine.processors, demands(processor), {}, demands), processor);
  }
  if (machine.target.is_gpu()) {
    // The host only checks arguments and enqueues work, which any processor can do.
    machine.processors = {baseline_processor(machine.triple)};
    machine.target.levels = {
        {.name = to_string(device), .device = device, .has_fma = true, .rounds_floats = true}};
    return machine;
  }
  for (const auto& processor : machine.processors)
    machine.target.levels.push_back(capabilities_of(machine.triple, processor));
  return machine;
}

}  // namespace stridegen::targets
