// Builds the LLVM module for a program. It starts from the support routines (support.ll, and
// libm.ll and tvm_ffi.ll where needed), adds each kernel's functions and records, and hands the
// result to codegen.cc.
#include "targets/llvm/module.h"

#include <llvm/AsmParser/Parser.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Linker/Linker.h>
#include <llvm/Support/SourceMgr.h>

#include "targets/llvm/machine.h"

namespace stridegen::targets {

using tir::Scalar;

namespace {

constexpr const char* support_ir =
#include "embedded/support.ll.inc"
    ;
constexpr const char* libm_ir =
#include "embedded/libm.ll.inc"
    ;
constexpr const char* tvm_ffi_ir =
#include "embedded/tvm_ffi.ll.inc"
    ;

// The embedded IR names no target, so it is given the machine's.
std::unique_ptr<llvm::Module> parse_ir(const std::string& file, const std::string& text,
                                       llvm::LLVMContext& context, const Machine& machine) {
  llvm::SMDiagnostic error;
  std::unique_ptr<llvm::Module> module = llvm::parseAssemblyString(text, error, context);
  if (!module) throw InternalError(file + ": " + error.getMessage().str());
  set_target(*module, machine);
  return module;
}

std::unique_ptr<llvm::Module> load_support(llvm::LLVMContext& context, const Machine& machine) {
  const Platform& platform = *machine.platform;
  std::string text = fmt::format("%size_t = type i{}\n{}", 8 * platform.pointer_bytes, support_ir);
  if (!platform.has_exact_fma || !platform.has_accurate_trig) text += libm_ir;
  std::unique_ptr<llvm::Module> module = parse_ir("support.ll", text, context, machine);
  module->getFunction("snprintf")->setName(platform.snprintf);
  return module;
}

void follow_conventions(llvm::Module& module, const Platform& platform) {
  for (llvm::GlobalValue& each : module.global_values()) {
    if (platform.format == ObjectFormat::coff && !each.isDeclaration() && each.hasExternalLinkage())
      each.setDLLStorageClass(llvm::GlobalValue::DLLExportStorageClass);
  }
  for (llvm::Function& function : module) {
    if (platform.needs_frame_pointer && !function.isDeclaration())
      function.addFnAttr("frame-pointer", "non-leaf");
  }
}

// Links in the code of tvm_ffi.c. Its entry point then becomes internal, so that several objects
// can each carry a copy and still link together.
void link_tvm_ffi_support(llvm::Module& module, const Machine& machine) {
  const bool failed = llvm::Linker::linkModules(
      module, parse_ir("tvm_ffi.ll", tvm_ffi_ir, module.getContext(), machine));
  expect(!failed, "tvm_ffi.ll does not link with support.ll");
  module.getFunction("sg_tvm_ffi_call")->setLinkage(llvm::GlobalValue::InternalLinkage);
}

// A C function with a kernel's parameters, after the context.
llvm::FunctionType* kernel_type(const ModuleBuilder& builder, const tir::Signature& signature) {
  std::vector<llvm::Type*> params = {builder.pointer()};
  for (const tir::Param& param : signature.params) {
    params.push_back(
        builder.type_of(param.kind == tir::ParamKind::scalar ? param.type : Scalar::handle));
  }
  return llvm::FunctionType::get(builder.integer(32), params, false);
}

}  // namespace

llvm::Type* ModuleBuilder::type_of(tir::Type type) const {
  llvm::Type* element = type.scalar == Scalar::handle    ? static_cast<llvm::Type*>(pointer())
                        : type.scalar == Scalar::f32     ? llvm::Type::getFloatTy(context)
                        : type.scalar == Scalar::f64     ? llvm::Type::getDoubleTy(context)
                        : type.scalar == Scalar::boolean ? integer(1)
                                                         : integer(bits(type.scalar));
  return type.is_vector() ? llvm::FixedVectorType::get(element, type.lanes) : element;
}

llvm::Type* ModuleBuilder::stored_type_of(tir::Type type) const {
  return type_of(type.scalar == Scalar::boolean ? type.with(Scalar::u8) : type);
}

llvm::Constant* ModuleBuilder::constant_data(llvm::Constant* value, const std::string& name) {
  auto* global = new llvm::GlobalVariable(module, value->getType(), true,
                                          llvm::GlobalValue::PrivateLinkage, value, "sg." + name);
  global->setUnnamedAddr(llvm::GlobalValue::UnnamedAddr::Global);
  return global;
}

llvm::Constant* ModuleBuilder::text(const std::string& content) {
  llvm::Constant*& known = texts_[content];
  if (known == nullptr) {
    known = constant_data(llvm::ConstantDataArray::getString(context, content), "text");
    llvm::cast<llvm::GlobalVariable>(known)->setAlignment(llvm::Align(1));
  }
  return known;
}

// LLVM would add a suffix to whichever of two equal names comes second, or resolve a call to the
// internal function. So the internal one is renamed.
void ModuleBuilder::free_name(const std::string& name) {
  llvm::GlobalValue* holder = module.getNamedValue(name);
  if (holder != nullptr && holder->hasLocalLinkage()) holder->setName(name + ".local");
}

llvm::FunctionCallee ModuleBuilder::external_function(const std::string& name,
                                                      llvm::FunctionType* type) {
  free_name(name);
  return module.getOrInsertFunction(name, type);
}

llvm::Function* ModuleBuilder::add_function(llvm::FunctionType* type, const std::string& name,
                                            bool is_exported, std::optional<size_t> processor) {
  if (is_exported) free_name(name);
  llvm::Function* function = llvm::Function::Create(
      type, is_exported ? llvm::GlobalValue::ExternalLinkage : llvm::GlobalValue::InternalLinkage,
      name, module);
  const Machine::Processor chosen =
      processor ? machine.processors.at(*processor) : baseline_processor(platform);
  function->addFnAttr("target-cpu", chosen.name);
  if (!chosen.features.empty()) function->addFnAttr("target-features", chosen.features);
  function->setUWTableKind(llvm::UWTableKind::Default);
  function->setDSOLocal(true);
  return function;
}

llvm::Function* ModuleBuilder::lane_copier(int element_bytes) {
  const std::string name = "sg.copy_lanes." + std::to_string(element_bytes);
  if (llvm::Function* known = module.getFunction(name)) return known;
  llvm::IRBuilder<> builder(context);
  auto* type = llvm::FunctionType::get(
      builder.getVoidTy(), {pointer(), integer(64), pointer(), integer(64), integer(64)}, false);
  // All levels call it, and their features need not be nested, so it is compiled for the baseline.
  llvm::Function* copier = machine.processors.size() == 1 ? add_function(type, name, false, 0)
                                                          : add_function(type, name, false);
  copier->addFnAttr(llvm::Attribute::NoInline);
  builder.SetInsertPoint(llvm::BasicBlock::Create(context, "", copier));
  std::vector<llvm::Value*> arguments;
  for (llvm::Argument& argument : copier->args()) arguments.push_back(&argument);
  arguments.push_back(builder.getInt64(element_bytes));
  builder.CreateCall(module.getFunction("sg.copy_lanes"), arguments);
  builder.CreateRetVoid();
  return copier;
}

// Emits a call of `detect` whose result is cached in a global, since CPUID takes microseconds in a
// virtual machine. Threads may race to store the result, but they all store the same. `on_answer`
// is emitted between the call and the store, so if it refuses the call, nothing is cached and the
// next call is refused too.
llvm::Value* ModuleBuilder::emit_cached_call(llvm::IRBuilder<>& builder, llvm::Function* detect,
                                             const std::function<void(llvm::Value*)>& on_answer) {
  const std::string name = detect->getName().str() + ".plus_one";
  llvm::GlobalVariable* kept = module.getNamedGlobal(name);
  if (kept == nullptr) {
    kept = new llvm::GlobalVariable(module, integer(32), false, llvm::GlobalValue::InternalLinkage,
                                    builder.getInt32(0), name);
  }
  llvm::LoadInst* known = builder.CreateAlignedLoad(integer(32), kept, llvm::Align(4));
  known->setAtomic(llvm::AtomicOrdering::Monotonic);
  llvm::BasicBlock* before = builder.GetInsertBlock();
  auto* ask = llvm::BasicBlock::Create(context, "detect_cpu", before->getParent());
  auto* after = llvm::BasicBlock::Create(context, "", before->getParent());
  builder.CreateCondBr(builder.CreateIsNull(known), ask, after,
                       llvm::MDBuilder(context).createUnlikelyBranchWeights());
  builder.SetInsertPoint(ask);
  llvm::Value* given = builder.CreateCall(detect);
  if (on_answer) on_answer(given);
  llvm::Value* found = builder.CreateAdd(given, builder.getInt32(1));
  builder.CreateAlignedStore(found, kept, llvm::Align(4))
      ->setAtomic(llvm::AtomicOrdering::Monotonic);
  llvm::BasicBlock* asked = builder.GetInsertBlock();
  builder.CreateBr(after);
  builder.SetInsertPoint(after);
  llvm::PHINode* answer = builder.CreatePHI(integer(32), 2);
  answer->addIncoming(known, before);
  answer->addIncoming(found, asked);
  return builder.CreateZExt(builder.CreateSub(answer, builder.getInt32(1)), integer(64));
}

llvm::Value* ModuleBuilder::emit_cpu_level(llvm::IRBuilder<>& builder) {
  return emit_cached_call(builder, emit_cpu_detection(*this));
}

void ModuleBuilder::emit_cpu_test(llvm::IRBuilder<>& builder,
                                  const std::function<void(llvm::Value*)>& refuse_if) {
  emit_cached_call(builder, emit_cpu_detection(*this),
                   [&](llvm::Value* level) { refuse_if(builder.CreateIsNeg(level)); });
}

llvm::Value* ModuleBuilder::emit_cpu_trait(llvm::IRBuilder<>& builder, tir::Field trait) {
  return platform.is_x86() ? emit_cached_call(builder, emit_trait_detection(*this, trait))
                           : builder.getInt64(0);
}

llvm::Attribute::AttrKind extension_of(Scalar type) {
  if (is_float(type) || bits(type) >= 32) return llvm::Attribute::NoUndef;
  return is_signed(type) ? llvm::Attribute::SExt : llvm::Attribute::ZExt;
}

HostCode emit_host_code(const tir::Program& program, const std::vector<Shaders>& shaders,
                        const Machine& machine, const HostOptions& options) {
  llvm::LLVMContext context;
  const std::unique_ptr<llvm::Module> module = load_support(context, machine);
  if (options.tvm_ffi) link_tvm_ffi_support(*module, machine);
  ModuleBuilder builder(*module, machine, options);

  for (size_t i = 0; i < program.kernels.size(); ++i) {
    const tir::Kernel& kernel = program.kernels[i];
    const tir::Signature& signature = kernel.signature;
    llvm::Function* entry = builder.add_function(kernel_type(builder, signature),
                                                 options.prefix + signature.name, true);
    KernelParts parts = {kernel, shaders[i]};
    for (size_t shader = 0; shader < shaders[i].size(); ++shader) {
      parts.shader_records.push_back(emit_shader_record(builder, shaders[i][shader],
                                                        kernel.functions[shader], signature.name));
    }
    emit_kernel(builder, parts, entry, program.target);
    llvm::Function* packed = emit_packed_entry(builder, signature, entry);
    emit_signature(builder, parts, entry, packed, program.target.device);
    if (options.tvm_ffi) emit_tvm_ffi_entry(builder, entry->getName().str(), packed);
  }
  builder.instrumentation.export_counters();
  follow_conventions(*module, builder.platform);
  if (builder.lines) builder.lines->finish();
  std::string log;
  llvm::raw_string_ostream stream(log);
  if (llvm::verifyModule(*module, &stream)) throw InternalError("invalid LLVM IR: " + log);

  HostCode code;
  optimize_and_emit(*module, machine, options, code);
  return code;
}

}  // namespace stridegen::targets
