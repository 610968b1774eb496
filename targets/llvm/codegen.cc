// Runs LLVM's optimisation and code generation passes, to make an object or assembly from a module.
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/IPO/AlwaysInliner.h>
#include <llvm/Transforms/IPO/GlobalDCE.h>
#include <llvm/Transforms/InstCombine/InstCombine.h>
#include <llvm/Transforms/Scalar/ADCE.h>
#include <llvm/Transforms/Scalar/DeadStoreElimination.h>
#include <llvm/Transforms/Scalar/EarlyCSE.h>
#include <llvm/Transforms/Scalar/LICM.h>
#include <llvm/Transforms/Scalar/LoopRotation.h>
#include <llvm/Transforms/Scalar/SROA.h>
#include <llvm/Transforms/Scalar/SimplifyCFG.h>
#include <llvm/Transforms/Scalar/Sink.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "targets/llvm/live_vectors.h"
#include "targets/llvm/machine.h"
#include "targets/llvm/module.h"
#include "targets/llvm/wasm_selection.h"
#include "targets/llvm/wasm_stack.h"

namespace stridegen::targets {
namespace {

std::unique_ptr<llvm::TargetMachine> target_machine(const Machine& machine) {
  // For the routines of support.ll and tvm_ffi.ll. Every other function names its processor.
  const Machine::Processor baseline = baseline_processor(*machine.platform);
  llvm::TargetOptions options;
  // In COFF such a section is a COMDAT, which GNU ld merges with any other object's of that name.
  options.FunctionSections = machine.platform->format != ObjectFormat::coff;
  options.MCOptions.AsmVerbose = true;
  return std::unique_ptr<llvm::TargetMachine>(
      find_target(machine.triple)
          .createTargetMachine(
              machine.triple, baseline.name, baseline.features, options,
              machine.platform->is_wasm() ? llvm::Reloc::Static : llvm::Reloc::PIC_));
}

// Lowering has already vectorised and unrolled the loops, so only scalar clean-up passes run. They
// are not given as text, because the parser of pipelines would link in every pass that LLVM has.
llvm::FunctionPassManager function_passes() {
  llvm::LoopPassManager loop_passes;
  loop_passes.addPass(llvm::LoopRotatePass());
  loop_passes.addPass(llvm::LICMPass(llvm::LICMOptions()));

  llvm::FunctionPassManager passes;
  passes.addPass(llvm::SROAPass(llvm::SROAOptions::ModifyCFG));
  passes.addPass(llvm::EarlyCSEPass(/*UseMemorySSA=*/true));
  passes.addPass(llvm::SimplifyCFGPass());
  passes.addPass(llvm::InstCombinePass());
  passes.addPass(
      llvm::createFunctionToLoopPassAdaptor(std::move(loop_passes), /*UseMemorySSA=*/true));
  passes.addPass(llvm::EarlyCSEPass(/*UseMemorySSA=*/true));
  passes.addPass(llvm::DSEPass());
  passes.addPass(llvm::SimplifyCFGPass());
  passes.addPass(llvm::ADCEPass());
  passes.addPass(llvm::SinkingPass());
  return passes;
}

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
  passes.addPass(llvm::AlwaysInlinerPass());
  passes.addPass(llvm::GlobalDCEPass());
  passes.addPass(llvm::createModuleToFunctionPassAdaptor(function_passes()));
  passes.addPass(llvm::GlobalDCEPass());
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

void set_target(llvm::Module& module, const Machine& machine) {
  module.setModuleIdentifier("stridegen");
  module.setSourceFileName("stridegen");
  module.setTargetTriple(machine.triple);
  module.setDataLayout(target_machine(machine)->createDataLayout());
  if (!machine.platform->is_wasm()) module.setPICLevel(llvm::PICLevel::BigPIC);
}

void optimize_and_emit(llvm::Module& module, const Machine& machine, const HostOptions& options,
                       HostCode& code) {
  const auto emitter = target_machine(machine);
  optimize(module, *emitter);
  pad_live_vectors(module);
  if (machine.platform->is_wasm()) {
    prepare_wasm_selection(module);
    resolve_stack_needs(module);
  }
  if (options.llvm) llvm::raw_string_ostream(code.llvm) << module;
  // Emitting changes the module, and must not change the object.
  const auto copy = options.assembly ? llvm::CloneModule(module) : nullptr;
  if (options.object) code.object = emit_file(module, *emitter, llvm::CodeGenFileType::ObjectFile);
  if (options.assembly)
    code.assembly = emit_file(*copy, *target_machine(machine), llvm::CodeGenFileType::AssemblyFile);
}

}  // namespace stridegen::targets
