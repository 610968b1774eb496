// Processors, how a running one is recognised, and LLVM's passes.
#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <algorithm>
#include <array>

#include "targets/llvm/module.h"

namespace stridegen::targets {
namespace {

// The words of CPUID that matter: leaf, subleaf, and register (eax is 0).
struct Word {
  uint32_t leaf;
  uint32_t subleaf;
  unsigned reg;
};
constexpr std::array<Word, 6> words = {
    {{1, 0, 2}, {7, 0, 1}, {7, 0, 2}, {7, 0, 3}, {7, 1, 0}, {0x80000001, 0, 2}}};

// The features whose instructions LLVM may select by itself.
struct Feature {
  const char* name;
  size_t word;
  int bit;
};
constexpr std::array<Feature, 34> features = {
    {{"sse3", 0, 0},        {"ssse3", 0, 9},         {"fma", 0, 12},
     {"sse4.1", 0, 19},     {"sse4.2", 0, 20},       {"movbe", 0, 22},
     {"popcnt", 0, 23},     {"avx", 0, 28},          {"f16c", 0, 29},
     {"bmi", 1, 3},         {"avx2", 1, 5},          {"bmi2", 1, 8},
     {"avx512f", 1, 16},    {"avx512dq", 1, 17},     {"avx512ifma", 1, 21},
     {"avx512cd", 1, 28},   {"avx512bw", 1, 30},     {"avx512vl", 1, 31},
     {"avx512vbmi", 2, 1},  {"avx512vbmi2", 2, 6},   {"gfni", 2, 8},
     {"avx512vnni", 2, 11}, {"avx512bitalg", 2, 12}, {"avx512vpopcntdq", 2, 14},
     {"avx512fp16", 3, 23}, {"avxvnni", 4, 4},       {"avx512bf16", 4, 5},
     {"avxifma", 4, 23},    {"sahf", 5, 0},          {"lzcnt", 5, 5},
     {"sse4a", 5, 6},       {"xop", 5, 11},          {"fma4", 5, 16},
     {"tbm", 5, 21}}};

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
    // Strength reduction would double the time to compile, and gives a nest of short loops more
    // counters than there are registers.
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

bool is_x86(const std::string& triple) { return llvm::Triple(triple).isX86(); }

std::vector<Feature> features_of(const std::string& triple, const Machine::Processor& processor) {
  const auto info = subtarget(triple, processor);
  std::vector<Feature> found;
  std::ranges::copy_if(features, std::back_inserter(found), [&](const Feature& each) {
    return info->checkFeatures(std::string("+") + each.name);
  });
  return found;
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
    throw std::invalid_argument(name + " is not a processor for " + triple + suggest(name, known));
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
  const bool is_wide = info->checkFeatures("+avx512f,+avx512bw,+avx512dq,+avx512vl");
  const bool has_avx = info->checkFeatures("+avx");
  return {.name = processor.name,
          .vector_bytes = is_wide   ? 64
                          : has_avx ? 32
                                    : 16,
          .vector_registers = is_wide ? 32 : 16,
          .has_fma = info->checkFeatures("+fma"),
          .converts_f16 = info->checkFeatures("+f16c"),
          .rounds_floats = info->checkFeatures("+sse4.1"),
          .least_masked_bytes = is_wide   ? 1
                                : has_avx ? 4
                                          : 16,
          .has_streaming_stores = true,
          .scales_floats = is_wide};
}

std::unique_ptr<llvm::TargetMachine> target_machine(const Machine& machine) {
  const Machine::Processor& least = machine.processors[0];
  llvm::TargetOptions options;
  options.FunctionSections = true;
  options.MCOptions.AsmVerbose = true;
  return std::unique_ptr<llvm::TargetMachine>(find_target(machine.triple)
                                                  .createTargetMachine(machine.triple, least.name,
                                                                       least.features, options,
                                                                       llvm::Reloc::PIC_));
}

// The loops arrive vectorised and unrolled, so this only tidies up.
void optimize(llvm::Module& module, llvm::TargetMachine& machine) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager calls;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(calls);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, calls, modules);
  llvm::ModulePassManager passes;
  llvm::cantFail(builder.parsePassPipeline(passes,
                                           "always-inline,globaldce,function(sroa,early-cse<memssa>"
                                           ",simplifycfg,instcombine<no-verify-fixpoint>,"
                                           "loop-mssa(loop-rotate,licm<allowspeculation>),early-"
                                           "cse<memssa>,dse,simplifycfg,adce,sink),globaldce"));
  passes.run(module, modules);
}

std::string emit_file(llvm::Module& module, llvm::TargetMachine& machine,
                      llvm::CodeGenFileType kind) {
  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  llvm::legacy::PassManager passes;
  expect(!machine.addPassesToEmitFile(passes, stream, nullptr, kind),
         "LLVM cannot emit for this target");
  passes.run(module);
  return bytes.str().str();
}

}  // namespace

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
    return is_x86(machine.triple) ? features_of(machine.triple, each).size() : 0;
  };
  for (const std::string& name : names) {
    const Machine::Processor processor = find_processor(machine.triple, name);
    machine.processors.insert(
        std::ranges::upper_bound(machine.processors, demands(processor), {}, demands), processor);
  }
  if (machine.target.is_gpu()) {
    machine.processors.resize(1);
    machine.target.levels = {
        {.name = to_string(device), .device = device, .has_fma = true, .rounds_floats = true}};
    return machine;
  }
  for (const auto& processor : machine.processors)
    machine.target.levels.push_back(capabilities_of(machine.triple, processor));
  return machine;
}

// With CPUID and XGETBV written out, since __builtin_cpu_supports would need libgcc.
llvm::Function* emit_cpu_detection(ModuleBuilder& builder) {
  const char* name = "sg.detect_cpu_level";
  if (llvm::Function* known = builder.module.getFunction(name)) return known;
  llvm::IntegerType* word_type = builder.integer(32);
  llvm::Function* function =
      builder.add_function(llvm::FunctionType::get(word_type, false), name, false);
  function->addFnAttr(llvm::Attribute::Cold);
  auto* start = llvm::BasicBlock::Create(builder.context, "", function);
  auto* ask_system = llvm::BasicBlock::Create(builder.context, "ask_system", function);
  auto* choose = llvm::BasicBlock::Create(builder.context, "choose", function);
  llvm::IRBuilder<> ir(start);

  const auto cpuid = [&](uint32_t leaf, uint32_t subleaf, unsigned reg) {
    auto* type =
        llvm::FunctionType::get(llvm::StructType::get(word_type, word_type, word_type, word_type),
                                {word_type, word_type}, false);
    auto* instruction =
        llvm::InlineAsm::get(type, "cpuid", "={ax},={bx},={cx},={dx},{ax},{cx}", true);
    return ir.CreateExtractValue(
        ir.CreateCall(instruction, {ir.getInt32(leaf), ir.getInt32(subleaf)}), reg);
  };
  const auto has_all = [&](llvm::Value* word, uint32_t mask) {
    return ir.CreateICmpEQ(ir.CreateAnd(word, mask), ir.getInt32(mask));
  };
  llvm::Value* last_leaf = cpuid(0, 0, 0);
  std::vector<llvm::Value*> found;
  for (const Word& word : words) {
    llvm::Value* exists =
        word.leaf == 7 ? ir.CreateICmpUGE(last_leaf, ir.getInt32(7)) : ir.getTrue();
    found.push_back(
        ir.CreateSelect(exists, cpuid(word.leaf, word.subleaf, word.reg), ir.getInt32(0)));
  }
  constexpr uint32_t has_xgetbv = 1 << 27;
  ir.CreateCondBr(has_all(found[0], has_xgetbv), ask_system, choose);
  ir.SetInsertPoint(ask_system);
  auto* type =
      llvm::FunctionType::get(llvm::StructType::get(word_type, word_type), {word_type}, false);
  llvm::Value* asked = ir.CreateExtractValue(
      ir.CreateCall(llvm::InlineAsm::get(type, "xgetbv", "={ax},={dx},{cx}", true),
                    {ir.getInt32(0)}),
      0);
  ir.CreateBr(choose);
  ir.SetInsertPoint(choose);
  llvm::PHINode* saved_registers = ir.CreatePHI(word_type, 2);
  saved_registers->addIncoming(ir.getInt32(0), start);
  saved_registers->addIncoming(asked, ask_system);

  llvm::Value* level = ir.getInt32(0);
  for (size_t i = 1; i < builder.machine.processors.size(); ++i) {
    std::array<uint32_t, words.size()> needed = {};
    uint32_t registers = 0;  // that the operating system must save
    for (const Feature& feature :
         features_of(builder.machine.triple, builder.machine.processors[i])) {
      needed.at(feature.word) |= 1U << feature.bit;
      if (feature.name == std::string_view("avx")) registers |= 0x06;
      if (feature.name == std::string_view("avx512f")) registers |= 0xE6;
    }
    llvm::Value* is_supported = has_all(saved_registers, registers);
    for (size_t word = 0; word < words.size(); ++word) {
      is_supported = ir.CreateAnd(is_supported, has_all(found[word], needed.at(word)));
    }
    level = ir.CreateSelect(is_supported, ir.getInt32(static_cast<uint32_t>(i)), level);
  }
  ir.CreateRet(level);
  return function;
}

void set_target(llvm::Module& module, const Machine& machine) {
  module.setModuleIdentifier("stridegen");
  module.setSourceFileName("stridegen");
  module.setTargetTriple(machine.triple);
  module.setDataLayout(target_machine(machine)->createDataLayout());
  module.setPICLevel(llvm::PICLevel::BigPIC);
}

void optimize_and_emit(llvm::Module& module, const Machine& machine, const HostOptions& options,
                       HostCode& code) {
  const auto emitter = target_machine(machine);
  optimize(module, *emitter);
  if (options.llvm) llvm::raw_string_ostream(code.llvm) << module;
  // Emitting changes the module, and must not change the object.
  const auto copy = options.assembly ? llvm::CloneModule(module) : nullptr;
  if (options.object) code.object = emit_file(module, *emitter, llvm::CodeGenFileType::ObjectFile);
  if (options.assembly)
    code.assembly = emit_file(*copy, *target_machine(machine), llvm::CodeGenFileType::AssemblyFile);
}

}  // namespace stridegen::targets
