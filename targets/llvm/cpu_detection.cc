// Emits run-time CPU feature detection, by CPUID on x86-64 and by asking the operating system on
// AArch64. An entry point uses it to dispatch to the best level, or to refuse the call.
#include <llvm/IR/InlineAsm.h>

#include <algorithm>
#include <array>
#include <map>
#include <span>

#include "targets/llvm/machine.h"
#include "targets/llvm/module.h"

namespace stridegen::targets {
namespace {

// The words of CPUID that matter: leaf, subleaf, and register (eax is 0).
struct Word {
  uint32_t leaf;
  uint32_t subleaf;
  unsigned reg;
};
constexpr std::array<Word, 7> words = {
    {{1, 0, 2}, {7, 0, 1}, {7, 0, 2}, {7, 0, 3}, {7, 1, 0}, {0x80000001, 0, 2}, {7, 1, 3}}};

// The features whose instructions LLVM may select by itself.
struct Feature {
  const char* name;
  size_t word;
  int bit;
  const char* arm_name = nullptr;  // without its FEAT_
};
constexpr std::array<Feature, 38> x86_features = {
    {{"sse3", 0, 0},          {"ssse3", 0, 9},         {"fma", 0, 12},
     {"sse4.1", 0, 19},       {"sse4.2", 0, 20},       {"movbe", 0, 22},
     {"popcnt", 0, 23},       {"avx", 0, 28},          {"f16c", 0, 29},
     {"bmi", 1, 3},           {"avx2", 1, 5},          {"bmi2", 1, 8},
     {"avx512f", 1, 16},      {"avx512dq", 1, 17},     {"avx512ifma", 1, 21},
     {"avx512cd", 1, 28},     {"avx512bw", 1, 30},     {"avx512vl", 1, 31},
     {"avx512vbmi", 2, 1},    {"avx512vbmi2", 2, 6},   {"gfni", 2, 8},
     {"avx512vnni", 2, 11},   {"avx512bitalg", 2, 12}, {"avx512vpopcntdq", 2, 14},
     {"avx512fp16", 3, 23},   {"avxvnni", 4, 4},       {"avx512bf16", 4, 5},
     {"avxifma", 4, 23},      {"sahf", 5, 0},          {"lzcnt", 5, 5},
     {"sse4a", 5, 6},         {"xop", 5, 11},          {"fma4", 5, 16},
     {"tbm", 5, 21},          {"avxvnniint8", 6, 4},   {"avxneconvert", 6, 5},
     {"avxvnniint16", 6, 10}, {"egpr", 6, 21}}};

// On AArch64 the feature registers are privileged. The bits are those of Linux's AT_HWCAP and
// AT_HWCAP2, and Apple's systems go by Arm's names.
constexpr std::array<uint64_t, 2> hwcap_keys = {16, 26};
constexpr std::array<Feature, 18> aarch64_features = {{{"lse", 0, 8, "LSE"},
                                                       {"fullfp16", 0, 10, "FP16"},
                                                       {"rdm", 0, 12, "RDM"},
                                                       {"complxnum", 0, 14, "FCMA"},
                                                       {"rcpc", 0, 15, "LRCPC"},
                                                       {"sha3", 0, 17, "SHA3"},
                                                       {"dotprod", 0, 20, "DotProd"},
                                                       {"sve", 0, 22, "SVE"},
                                                       {"fp16fml", 0, 23, "FHM"},
                                                       {"rcpc-immo", 0, 26, "LRCPC2"},
                                                       {"sve2", 1, 1, "SVE2"},
                                                       {"fptoint", 1, 8, "FRINTTS"},
                                                       {"i8mm", 1, 13, "I8MM"},
                                                       {"bf16", 1, 14, "BF16"},
                                                       {"cssc", 1, 34, "CSSC"},
                                                       {"sve2p1", 1, 36, "SVE2p1"},
                                                       {"mops", 1, 43, "MOPS"},
                                                       {"hbc", 1, 44, "HBC"}}};

std::span<const Feature> testable_features(const Platform& platform) {
  if (platform.feature_query == FeatureQuery::none) return {};
  if (platform.is_x86()) return x86_features;
  return aarch64_features;
}

std::vector<Feature> features_of(const Machine& machine, const Machine::Processor& processor) {
  const auto info = subtarget(machine.triple, processor);
  std::vector<Feature> found;
  std::ranges::copy_if(
      testable_features(*machine.platform), std::back_inserter(found),
      [&](const Feature& each) { return info->checkFeatures(std::string("+") + each.name); });
  return found;
}

llvm::Value* cpuid(llvm::IRBuilder<>& ir, const Word& word) {
  llvm::Type* i32 = ir.getInt32Ty();
  auto* type =
      llvm::FunctionType::get(llvm::StructType::get(i32, i32, i32, i32), {i32, i32}, false);
  auto* instruction =
      llvm::InlineAsm::get(type, "cpuid", "={ax},={bx},={cx},={dx},{ax},{cx}", true);
  return ir.CreateExtractValue(
      ir.CreateCall(instruction, {ir.getInt32(word.leaf), ir.getInt32(word.subleaf)}), word.reg);
}

llvm::Function* add_question(ModuleBuilder& builder, const char* name) {
  llvm::Function* function =
      builder.add_function(llvm::FunctionType::get(builder.integer(32), false), name, false);
  function->addFnAttr(llvm::Attribute::Cold);
  return function;
}

// Uses CPUID and XGETBV directly, since __builtin_cpu_supports would need libgcc.
void emit_x86_detection(ModuleBuilder& builder, llvm::Function* function) {
  llvm::IntegerType* word_type = builder.integer(32);
  auto* start = llvm::BasicBlock::Create(builder.context, "", function);
  auto* ask_system = llvm::BasicBlock::Create(builder.context, "ask_system", function);
  auto* choose = llvm::BasicBlock::Create(builder.context, "choose", function);
  llvm::IRBuilder<> ir(start);

  const auto has_all = [&](llvm::Value* word, uint32_t mask) {
    return ir.CreateICmpEQ(ir.CreateAnd(word, mask), ir.getInt32(mask));
  };
  llvm::Value* last_leaf = cpuid(ir, {0, 0, 0});
  std::vector<llvm::Value*> found;
  for (const Word& word : words) {
    llvm::Value* exists =
        word.leaf == 7 ? ir.CreateICmpUGE(last_leaf, ir.getInt32(7)) : ir.getTrue();
    found.push_back(ir.CreateSelect(exists, cpuid(ir, word), ir.getInt32(0)));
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

  llvm::Value* level = ir.getInt32(-1);
  for (size_t i = 0; i < builder.machine.processors.size(); ++i) {
    std::array<uint32_t, words.size()> needed = {};
    uint32_t registers = 0;  // that the operating system must save
    for (const Feature& feature : features_of(builder.machine, builder.machine.processors[i])) {
      needed.at(feature.word) |= 1U << feature.bit;
      if (feature.name == std::string_view("avx")) registers |= 0x06;
      if (feature.name == std::string_view("avx512f")) registers |= 0xE6;
      if (feature.name == std::string_view("egpr")) registers |= 0x80000;
    }
    llvm::Value* is_supported = has_all(saved_registers, registers);
    for (size_t word = 0; word < words.size(); ++word) {
      is_supported = ir.CreateAnd(is_supported, has_all(found[word], needed.at(word)));
    }
    level = ir.CreateSelect(is_supported, ir.getInt32(static_cast<uint32_t>(i)), level);
  }
  ir.CreateRet(level);
}

// Emits the test of one feature, in straight-line code.
using FeatureTest = std::function<llvm::Value*(const Feature&)>;

FeatureTest test_by_getauxval(ModuleBuilder& builder, llvm::IRBuilder<>& ir) {
  const llvm::FunctionCallee ask =
      builder.module.getOrInsertFunction("getauxval", ir.getInt64Ty(), ir.getInt64Ty());
  std::vector<llvm::Value*> found;
  for (const uint64_t key : hwcap_keys) found.push_back(ir.CreateCall(ask, {ir.getInt64(key)}));
  return [&ir, found](const Feature& feature) {
    return ir.CreateIsNotNull(ir.CreateAnd(found[feature.word], uint64_t{1} << feature.bit));
  };
}

// For a name that the system does not know, the answer stays 0.
FeatureTest test_by_sysctl(ModuleBuilder& builder, llvm::IRBuilder<>& ir) {
  llvm::Type* pointer = ir.getPtrTy();
  const llvm::FunctionCallee ask = builder.module.getOrInsertFunction(
      "sysctlbyname", ir.getInt32Ty(), pointer, pointer, pointer, pointer, ir.getInt64Ty());
  llvm::Value* answer = ir.CreateAlloca(ir.getInt32Ty());
  llvm::Value* size = ir.CreateAlloca(ir.getInt64Ty());
  std::map<std::string, llvm::Value*> known;
  return [=, &builder, &ir](const Feature& feature) mutable {
    llvm::Value*& has = known[feature.name];
    if (has != nullptr) return has;
    ir.CreateStore(ir.getInt32(0), answer);
    ir.CreateStore(ir.getInt64(4), size);
    ir.CreateCall(ask, {builder.text(std::string("hw.optional.arm.FEAT_") + feature.arm_name),
                        answer, size, llvm::Constant::getNullValue(pointer), ir.getInt64(0)});
    return has = ir.CreateIsNotNull(ir.CreateLoad(ir.getInt32Ty(), answer));
  };
}

void emit_aarch64_detection(ModuleBuilder& builder, llvm::Function* function) {
  llvm::IRBuilder<> ir(llvm::BasicBlock::Create(builder.context, "", function));
  const FeatureTest has = builder.platform.feature_query == FeatureQuery::sysctlbyname
                              ? test_by_sysctl(builder, ir)
                              : test_by_getauxval(builder, ir);
  llvm::Value* level = ir.getInt32(-1);
  for (size_t i = 0; i < builder.machine.processors.size(); ++i) {
    llvm::Value* is_supported = ir.getTrue();
    for (const Feature& feature : features_of(builder.machine, builder.machine.processors[i])) {
      is_supported = ir.CreateAnd(has(feature), is_supported);
    }
    level = ir.CreateSelect(is_supported, ir.getInt32(static_cast<uint32_t>(i)), level);
  }
  ir.CreateRet(level);
}

}  // namespace

std::vector<std::string> detectable_features(const Platform& platform) {
  std::vector<std::string> names;
  for (const Feature& feature : testable_features(platform)) names.emplace_back(feature.name);
  return names;
}

size_t count_features(const Machine& machine, const Machine::Processor& processor) {
  return features_of(machine, processor).size();
}

std::vector<std::string> min_features(const Machine& machine) {
  std::vector<std::string> names;
  for (const Feature& feature : features_of(machine, machine.processors[0]))
    names.emplace_back(feature.name);
  return names;
}

llvm::Function* emit_cpu_detection(ModuleBuilder& builder) {
  const char* name = "sg.detect_cpu_level";
  if (llvm::Function* known = builder.module.getFunction(name)) return known;
  llvm::Function* function = add_question(builder, name);
  if (builder.platform.is_x86()) {
    emit_x86_detection(builder, function);
  } else {
    emit_aarch64_detection(builder, function);
  }
  return function;
}

// CPUID describes neither trait. Intel's prefetchers keep up with many short streams, and AMD's do
// not. Intel's server processors, which have AVX-512, reach their L3 over a slow mesh.
llvm::Function* emit_trait_detection(ModuleBuilder& builder, tir::Field trait) {
  const bool is_of_servers = trait == tir::Field::cpu_has_slow_l3;
  const char* name = is_of_servers ? "sg.detect_slow_l3" : "sg.detect_prefetcher";
  if (llvm::Function* known = builder.module.getFunction(name)) return known;
  llvm::Function* function = add_question(builder, name);
  llvm::IRBuilder<> ir(llvm::BasicBlock::Create(builder.context, "", function));
  constexpr uint32_t end_of_genuine_intel = 0x6C65746E;  // "ntel"
  constexpr uint32_t avx512f = 1 << 16;
  llvm::Value* has_trait = ir.CreateICmpEQ(cpuid(ir, {0, 0, 2}), ir.getInt32(end_of_genuine_intel));
  if (is_of_servers)
    has_trait =
        ir.CreateAnd(has_trait, ir.CreateIsNotNull(ir.CreateAnd(cpuid(ir, words[1]), avx512f)));
  ir.CreateRet(ir.CreateZExt(has_trait, ir.getInt32Ty()));
  return function;
}

}  // namespace stridegen::targets
