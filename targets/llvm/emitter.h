// Translates the body of one tir function to LLVM IR. The methods are spread over several files,
// which the headings in the class name.
#pragma once

#include <functional>

#include "targets/llvm/module.h"

namespace stridegen::targets {

class FunctionEmitter {
 public:
  // The function's first argument is the context. An entry point returns a status.
  FunctionEmitter(ModuleBuilder& builder, const KernelParts& parts, llvm::Function* function,
                  tir::Capabilities capabilities);

  void bind(const tir::Var& var, llvm::Value* value) { variables_[var] = value; }
  void emit_body(const tir::Function& source);

 private:
  using Value = llvm::Value;
  using Maker = std::function<Value*()>;

  // ---- expressions.cc ----
  Value* value_of(const tir::Expr& expr);
  Value* compute(const tir::Expr& expr);
  Value* arithmetic(const tir::Expr& expr);
  Value* comparison(const tir::Expr& expr);
  Value* conversion(const tir::Expr& expr);
  Value* chosen_side(const tir::Expr& expr, bool is_first);
  Value* any_lane(Value* mask);
  // Emits an if-else, and a phi of the two values. Both sides may return null, for no value.
  Value* either(Value* condition, const Maker& if_true, const Maker& if_false,
                bool true_is_rare = false);
  // Emits a counted loop, and returns its back edge.
  llvm::Instruction* repeat(Value* begin, Value* end, const std::string& name,
                            const std::function<void(Value*)>& body);
  Value* stack_slot(llvm::Type* type, const std::string& name = "");

  // ---- library_calls.cc ----
  Value* library_call(const tir::Expr& expr);
  Value* emulated_fma(const tir::Expr& expr);
  Value* call_for_each_lane(llvm::FunctionCallee callee, std::vector<Value*> arguments);

  // ---- memory.cc ----
  // A strided vector access: lane i is at first[i * stride].
  struct Run {
    Value* first;
    Value* stride;  // in elements
    tir::Type type;
    Value* mask;      // null for all lanes
    tir::Expr count;  // if defined, the mask is a prefix mask of this many lanes
  };
  Value* load(const tir::Expr& expr);
  Value* load_dense(const Run& run);
  Value* gather(const Run& run);
  Value* gather_words(const tir::Buffer& buffer, const tir::Expr& starts, int count);
  void store(const tir::Store& store);
  void store_dense(const Run& run, Value* value, bool streams);
  void store_masked(const Run& run, Value* value, bool streams);
  void scatter(const Run& run, Value* value);
  void copy_lanes(const Run& run, Value* lanes_in_memory, bool stores);
  Value* base_of(const tir::Buffer& buffer, const tir::Exprs& indices, int lane, Value* is_needed);
  Value* address_in_row(const tir::Buffer& buffer, const tir::Exprs& indices, const tir::Expr& at,
                        Value* mask);
  Value* lane_address(const tir::Buffer& buffer, const tir::Exprs& indices, int lane, Value* mask);
  Value* element_address(Value* base, Value* index, tir::Scalar element);
  Value* lane_of(const tir::Expr& expr, int lane);
  Value* spill_slot(llvm::Type* type);
  Value* dummy_slot();

  // ---- vectors.cc ----
  Value* vector_operation(const tir::Expr& expr);
  Value* shuffled(const tir::Expr& expr);
  Value* by_instruction(const tir::Expr& expr);

  // ---- prefix_masks.cc ----
  Value* prefix_mask_value(const tir::Expr& expr);
  Value* load_prefix(const Run& run);
  Value* load_in_pieces(Value* first, Value* count, tir::Type type);
  void store_prefix(const Run& run, Value* value, bool streams);

  // ---- loops.cc ----
  void emit_node(const tir::For& loop);
  // The element's address, if an induction variable of the current loop gives it. Otherwise null.
  Value* advancing_address(const tir::Buffer& buffer, const tir::Expr& index);

  // ---- statements.cc ----
  // Refuses the call on a processor below the lowest level.
  void test_processor();
  // Refuses the call if too little stack is left, where nothing else would notice an overflow.
  void test_stack();
  void emit(const tir::Stmt& stmt);
  void emit_node(const tir::Block& block);
  void emit_node(const tir::Let& let);
  void emit_node(const tir::If& choice);
  void emit_node(const tir::Store& node) { store(node); }
  void emit_node(const tir::Allocate& allocate);
  void emit_node(const tir::Barrier& barrier);
  void emit_node(const tir::Check& check);
  void emit_node(const tir::Invoke& invoke);
  void call_function(const tir::Invoke& invoke);
  void emit_node(const tir::CallExtern& call);
  void report(const std::string& message, const tir::Exprs& values);
  // Returns `status` from the entry point where `failed` holds, after `before`.
  void leave_if(Value* failed, Value* status, const std::function<void()>& before = nullptr);

  // ---- services.cc ----
  void emit_node(const tir::Request& request);
  Value* read_field(const tir::Expr& expr);
  Value* may_overlap(const tir::Expr& expr);
  Value* at_offset(Value* base, size_t bytes);
  Value* context_field(llvm::Type* type, size_t offset);
  Value* call_service(size_t offset, llvm::Type* result, std::vector<Value*> arguments);
  Value* allocate_from_libc(Value* bytes);
  Value* acquire_scratch(Value* bytes);
  void confirm_threads(Value* scratch);
  Value* cleared_slot(const std::string& name);
  Value* tensor_for(const tir::CallExtern::Argument& argument);
  Value* array_of(const std::vector<Value*>& values, llvm::Type* element);
  void release_all();

  // ---- device_services.cc ----
  void test_runtime();
  Value* describe_view(const tir::Request& request, const std::vector<Value*>& operands);
  void note_memory_use(const tir::Request& request, Value* handle, Value* info);
  void check_memory_uses();
  void check_words();
  Value* try_prepare(const tir::Request& request, Value* iterations);
  Value* constant_memory(const tir::Request& request);
  void emit_device_request(const tir::Request& request, std::vector<Value*> operands);
  Value* launch(const tir::Request& request, Value* groups);

  ModuleBuilder& builder_;
  const AbiLayout& abi_ = builder_.abi;
  const KernelParts& parts_;
  llvm::Function* function_;
  const tir::Function* source_ = nullptr;  // from emit_body on
  tir::Capabilities capabilities_;
  llvm::IRBuilder<> ir_;
  llvm::BasicBlock* prologue_;  // holds the stack slots

  tir::ExprMap<Value*> variables_;
  tir::ExprMap<Value*> computed_;  // common subexpressions of the current statement
  tir::Exprs computed_order_;
  // In an innermost loop, by a scalar load of the element: a pointer, and a displacement from it.
  tir::ExprMap<std::pair<Value*, int64_t>> advancing_;
  std::map<llvm::Type*, Value*> spill_slots_;
  Value* dummy_slot_ = nullptr;
  llvm::BasicBlock* exit_ = nullptr;
  llvm::PHINode* status_ = nullptr;
  // Stack slots for the memory to release on return. Each holds null until its memory is acquired.
  Value* scratch_slot_ = nullptr;
  std::vector<Value*> device_slots_;
  // Stack slots: an sg_memory_use for each parameter, and all the flags of their memory so far.
  Value* memory_uses_ = nullptr;
  Value* memory_flags_ = nullptr;
  Value* shaders_fit_ = nullptr;  // a stack slot for that field
  bool has_streamed_ = false;
};

}  // namespace stridegen::targets
