// What the parts of the LLVM back end share.
#pragma once

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include <functional>
#include <map>
#include <optional>

#include "targets/llvm/abi_layout.h"
#include "targets/llvm/instrumentation.h"
#include "targets/llvm/line_table.h"

namespace stridegen::targets {

class ModuleBuilder {
 public:
  ModuleBuilder(llvm::Module& built, const Machine& target_machine, const HostOptions& options)
      : module(built),
        context(built.getContext()),
        machine(target_machine),
        instrumentation(*this, options) {
    if (options.line_table) lines.emplace(built, options.source, platform);
  }

  llvm::Module& module;
  llvm::LLVMContext& context;
  const Machine& machine;
  const Platform& platform = *machine.platform;
  const AbiLayout abi = {static_cast<size_t>(platform.pointer_bytes)};
  Instrumentation instrumentation;
  std::optional<LineTable> lines;

  [[nodiscard]] llvm::Type* type_of(tir::Type type) const;
  // In memory, where a bool is a byte.
  [[nodiscard]] llvm::Type* stored_type_of(tir::Type type) const;
  [[nodiscard]] llvm::PointerType* pointer() const { return llvm::PointerType::get(context, 0); }
  [[nodiscard]] llvm::IntegerType* integer(unsigned bits) const {
    return llvm::Type::getIntNTy(context, bits);
  }
  [[nodiscard]] llvm::IntegerType* size_type() const { return integer(8 * platform.pointer_bytes); }

  llvm::Constant* constant_data(llvm::Constant* value, const std::string& name);
  llvm::Constant* text(const std::string& content);
  // Adds a function that is compiled for the given one of the machine's processors. Without one it
  // is compiled for the architecture's baseline, as all code must be that runs before CPU
  // detection.
  llvm::Function* add_function(llvm::FunctionType* type, const std::string& name, bool is_exported,
                               std::optional<size_t> processor = std::nullopt);
  // Declares a function that the linker supplies.
  llvm::FunctionCallee external_function(const std::string& name, llvm::FunctionType* type);
  // sg.copy_lanes for one size of element.
  llvm::Function* lane_copier(int element_bytes);
  // Returns the index of the highest of the machine's levels that the running processor supports.
  llvm::Value* emit_cpu_level(llvm::IRBuilder<>& builder);
  // Returns 1 if the running processor has the trait, and otherwise 0.
  llvm::Value* emit_cpu_trait(llvm::IRBuilder<>& builder, tir::Field trait);
  // Calls `refuse_if` to emit an early return, with the condition that the running processor
  // supports none of the machine's levels. After its first success, the test costs a load and a
  // branch.
  void emit_cpu_test(llvm::IRBuilder<>& builder,
                     const std::function<void(llvm::Value*)>& refuse_if);

  std::map<uint64_t, llvm::Constant*> tables;  // by handle

 private:
  void free_name(const std::string& name);
  llvm::Value* emit_cached_call(llvm::IRBuilder<>& builder, llvm::Function* detect,
                                const std::function<void(llvm::Value*)>& on_answer = nullptr);

  std::map<std::string, llvm::Constant*> texts_;
};

// One kernel's functions and shaders, as the entry point refers to them.
struct KernelParts {
  const tir::Kernel& kernel;
  const Shaders& shaders;
  std::vector<llvm::Function*> functions;
  std::vector<llvm::Function*> tasks;  // for a task: its sg_task
  std::vector<llvm::Constant*> shader_records;
};

// Small integers are extended by the caller, as C's convention has it.
llvm::Attribute::AttrKind extension_of(tir::Scalar type);

// statements.cc
void emit_kernel(ModuleBuilder& builder, KernelParts& parts, llvm::Function* entry,
                 const tir::Target& target);
// abi.cc
llvm::Constant* emit_shader_record(ModuleBuilder& builder, const Shader& shader,
                                   const tir::Function& function, const std::string& kernel);
llvm::Function* emit_packed_entry(ModuleBuilder& builder, const tir::Signature& signature,
                                  llvm::Function* entry);
void emit_signature(ModuleBuilder& builder, const KernelParts& parts, llvm::Function* entry,
                    llvm::Function* packed, tir::Device device);
void emit_tvm_ffi_entry(ModuleBuilder& builder, const std::string& name, llvm::Function* packed);
// cpu_detection.cc: functions that ask the processor for its level, and about its traits.
// The level is -1 where it is below all of the machine's.
llvm::Function* emit_cpu_detection(ModuleBuilder& builder);
llvm::Function* emit_trait_detection(ModuleBuilder& builder, tir::Field trait);
// The features beyond the baseline that the lowest level requires and that generated code can
// detect.
std::vector<std::string> min_features(const Machine& machine);
// codegen.cc
void optimize_and_emit(llvm::Module& module, const Machine& machine, const HostOptions& options,
                       HostCode& code);
void set_target(llvm::Module& module, const Machine& machine);

}  // namespace stridegen::targets
