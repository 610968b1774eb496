// Translates statements, and emits a kernel's functions. The body of a parallel loop is already a
// function of its own; here it gets a closure, and an sg_task wrapper that parallel_for can call.
#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/MDBuilder.h>
#include <stridegen/abi.h>

#include "targets/llvm/emitter.h"
#include "targets/llvm/wasm_stack.h"

namespace stridegen::targets {
namespace {

using namespace tir;
using llvm::Value;

// Whether the two statements allocate and initialise accumulators that need nearly all the
// registers.
bool starts_large_tile(const Stmt& first, const Stmt& second, const Capabilities& capabilities) {
  const auto* allocate = first.as<Allocate>();
  const auto* store = second.as<Store>();
  if (allocate == nullptr || store == nullptr || store->buffer != allocate->buffer ||
      store->value->reads_memory)
    return false;
  const Wide registers = as_integer(store->buffer->shape[0]).value_or(0) /
                         capabilities.lanes_of(store->buffer->element);
  return 4 * registers >= Wide{3} * capabilities.vector_registers &&
         registers < capabilities.vector_registers;
}

// Ends the live ranges of the vectors in registers, before such a tile. LLVM would otherwise keep
// hoisted constants there, and spill accumulators in the inner loop.
void clobber_vector_registers(llvm::IRBuilder<>& ir, int count) {
  std::string clobbers = "~{xmm0}";
  for (int i = 1; i < count; ++i) clobbers += fmt::format(",~{{xmm{}}}", i);
  llvm::CallInst* call = ir.CreateCall(
      llvm::InlineAsm::get(llvm::FunctionType::get(ir.getVoidTy(), false), "", clobbers, true));
  call->setOnlyAccessesInaccessibleMemory();
  call->setDoesNotThrow();
  call->addFnAttr(llvm::Attribute::WillReturn);
}

// Whether the function divides its work by the number of threads, itself or in one that it calls.
bool uses_threads(const Kernel& kernel, const Function& function) {
  bool found = uses(function.body, field(Field::context_threads));
  walk(function.body, [&](const Stmt& stmt) {
    if (const auto* invoke = stmt.as<Invoke>())
      found = found || uses_threads(kernel, kernel.functions[invoke->function]);
  });
  return found;
}

// The number of threads comes from the entry point, which reads it once. So all parts of a call
// agree on it, even if another thread sets it meanwhile.
std::vector<Var> passed_values(const Kernel& kernel, const Function& function) {
  std::vector<Var> values = function.params;
  if (&function != &kernel.entry && uses_threads(kernel, function))
    values.push_back(field(Field::context_threads));
  return values;
}

// A function takes the context, a task's range and worker, and then the values that it is passed.
std::vector<Var> all_params(const Kernel& kernel, const Function& function) {
  std::vector<Var> params = passed_values(kernel, function);
  if (function.task)
    params.insert(params.begin(),
                  {function.task->begin, function.task->end, function.task->worker});
  return params;
}

llvm::StructType* closure_type(const ModuleBuilder& builder, const std::vector<Var>& passed) {
  std::vector<llvm::Type*> fields = {builder.pointer()};
  for (const Var& value : passed) fields.push_back(builder.type_of(value.type()));
  return llvm::StructType::get(builder.context, fields);
}

// Marks pointer parameters noalias and aligned. The entry checks have established the alignment,
// and that no written buffer overlaps another, except for those that may be used in place.
void describe_handles(llvm::Function* declared, const Function& function,
                      const std::vector<Var>& params) {
  const std::vector<Access> accesses = accesses_of(function.body);
  for (unsigned i = 0; i < params.size(); ++i) {
    declared->getArg(i + 1)->setName(params[i]->name);
    if (params[i].type() != Scalar::handle) continue;
    if (!is_among(params[i], function.may_alias))
      declared->addParamAttr(i + 1, llvm::Attribute::NoAlias);
    int64_t align = 1;
    for (const auto& [buffer, writes] : accesses) {
      if (buffer->handle == params[i] && buffer->scope == Scope::global)
        align = std::max(align, buffer->align_bytes);
    }
    if (align > 1)
      declared->addParamAttr(
          i + 1, llvm::Attribute::getWithAlignment(declared->getContext(), llvm::Align(align)));
  }
}

llvm::Function* declare(ModuleBuilder& builder, const Kernel& kernel, const Function& function,
                        const Capabilities& capabilities, const std::string& name) {
  std::vector<llvm::Type*> types = {builder.pointer()};
  const std::vector<Var> params = all_params(kernel, function);
  for (const Var& param : params) types.push_back(builder.type_of(param.type()));
  auto* type = llvm::FunctionType::get(llvm::Type::getVoidTy(builder.context), types, false);
  llvm::Function* declared = builder.add_function(type, name, false, function.level);
  declared->addFnAttr(llvm::Attribute::NoUnwind);
  // Dispatch on a run-time stride is faster as a few direct branches than as a jump table.
  declared->addFnAttr("no-jump-tables", "true");
  if (capabilities.vector_bytes == 64) {
    declared->addFnAttr("prefer-vector-width", "512");
    declared->addFnAttr("min-legal-vector-width", "512");
  }
  // LLVM would spill wide vectors to a 16-byte aligned stack. Where one of them straddles two
  // pages, a transpose takes three times as long on Zen 3.
  if (capabilities.vector_bytes > 16) {
    declared->addFnAttr(llvm::Attribute::getWithStackAlignment(
        builder.context, llvm::Align(capabilities.vector_bytes)));
  }
  describe_handles(declared, function, params);
  return declared;
}

// The sg_task that unpacks a closure and calls the function.
llvm::Function* emit_task(ModuleBuilder& builder, const std::vector<Var>& passed,
                          llvm::Function* body) {
  llvm::IRBuilder<> ir(builder.context);
  auto* type = llvm::FunctionType::get(
      ir.getVoidTy(), {ir.getPtrTy(), ir.getInt64Ty(), ir.getInt64Ty(), ir.getInt64Ty()}, false);
  llvm::Function* task = builder.add_function(type, body->getName().str() + ".task", false);
  ir.SetInsertPoint(llvm::BasicBlock::Create(builder.context, "", task));
  llvm::StructType* closure = closure_type(builder, passed);
  std::vector<Value*> arguments;
  for (unsigned i = 0; i < closure->getNumElements(); ++i) {
    arguments.push_back(
        ir.CreateLoad(closure->getElementType(i), ir.CreateStructGEP(closure, task->getArg(0), i)));
  }
  arguments.insert(arguments.begin() + 1, {task->getArg(1), task->getArg(2), task->getArg(3)});
  ir.CreateCall(body, arguments);
  ir.CreateRetVoid();
  return task;
}

}  // namespace

FunctionEmitter::FunctionEmitter(ModuleBuilder& builder, const KernelParts& parts,
                                 llvm::Function* function, Capabilities capabilities)
    : builder_(builder),
      parts_(parts),
      function_(function),
      capabilities_(std::move(capabilities)),
      ir_(builder.context),
      prologue_(llvm::BasicBlock::Create(builder.context, "entry", function)) {
  function->getArg(0)->setName("ctx");
  auto* start = llvm::BasicBlock::Create(builder.context, "", function);
  llvm::IRBuilder<>(prologue_).CreateBr(start);
  ir_.SetInsertPoint(start);
}

void FunctionEmitter::emit_body(const Function& source) {
  const Stmt& body = source.body;
  source_ = &source;
  if (builder_.lines) {
    builder_.lines->describe(function_, source);
    ir_.SetCurrentDebugLocation(builder_.lines->locate({}, source, function_));
  }
  const bool is_entry = !function_->getReturnType()->isVoidTy();
  if (!is_entry) {
    emit(body);
    if (has_streamed_) ir_.CreateIntrinsic(llvm::Intrinsic::x86_sse_sfence, {}, {});
    ir_.CreateRetVoid();
    return;
  }
  exit_ = llvm::BasicBlock::Create(builder_.context, "exit");
  status_ = llvm::IRBuilder<>(exit_).CreatePHI(ir_.getInt32Ty(), 0, "status");
  test_processor();
  if (builder_.platform.is_wasm()) test_stack();
  if (capabilities_.is_gpu()) test_runtime();
  const Expr threads = field(Field::context_threads);
  bind(threads, value_of(threads));
  emit(body);
  status_->addIncoming(ir_.getInt32(SG_OK), ir_.GetInsertBlock());
  ir_.CreateBr(exit_);
  exit_->insertInto(function_);
  ir_.SetInsertPoint(exit_);
  release_all();
  ir_.CreateRet(status_);
}

void FunctionEmitter::test_processor() {
  const std::vector<std::string> features = min_features(builder_.machine);
  if (features.empty()) return;
  const std::string message = fmt::format(
      "{}: this processor lacks a feature of {}, the lowest level that the kernel was compiled "
      "for. That needs {}",
      parts_.kernel.signature.name, builder_.machine.processors[0].level,
      llvm::join(features, ", "));
  builder_.emit_cpu_test(ir_, [&](Value* is_too_old) {
    leave_if(is_too_old, ir_.getInt32(SG_ERR_LIMIT), [&] { report(message, {}); });
  });
}

void FunctionEmitter::test_stack() {
  const Var needed = make_var("needed");
  const Var left = make_var("left");
  bind(needed, emit_stack_needed(ir_));
  bind(left, emit_stack_left(ir_));
  const std::string& kernel = parts_.kernel.signature.name;
  const std::string advice = "; link with -Wl,-z,stack-size=1048576";
  // Formatting a message takes stack too, so with this little it is only copied.
  constexpr int formatting_bytes = 4 << 10;
  leave_if(value_of(lt(left, formatting_bytes)), ir_.getInt32(SG_ERR_MEMORY), [&] {
    const std::string message =
        (kernel + ": the stack is full" + advice).substr(0, SG_ERROR_BYTES - 1);
    const auto copy = [&] {
      ir_.CreateMemCpy(function_->getArg(0), {}, builder_.text(message), {}, message.size() + 1);
      return nullptr;
    };
    either(ir_.CreateIsNotNull(function_->getArg(0)), copy, [] { return nullptr; });
  });
  leave_if(value_of(lt(left, needed)), ir_.getInt32(SG_ERR_MEMORY), [&] {
    report(kernel + ": needs {} bytes of stack, but {} are left" + advice, {needed, left});
  });
}

void FunctionEmitter::emit(const Stmt& stmt) {
  computed_.clear();
  computed_order_.clear();
  const llvm::DebugLoc outside = ir_.getCurrentDebugLocation();
  if (builder_.lines && stmt.as<Let>() == nullptr)
    ir_.SetCurrentDebugLocation(builder_.lines->locate(stmt, *source_, function_));
  std::visit([&](const auto& node) { emit_node(node); }, stmt.node());
  ir_.SetCurrentDebugLocation(outside);
}

void FunctionEmitter::emit_node(const Block& block) {
  for (size_t i = 0; i < block.stmts.size(); ++i) {
    if (i > 0 && builder_.platform.is_x86() &&
        starts_large_tile(block.stmts[i - 1], block.stmts[i], capabilities_))
      clobber_vector_registers(ir_, capabilities_.vector_registers);
    emit(block.stmts[i]);
  }
}

void FunctionEmitter::emit_node(const Let& let) {
  Value* value = value_of(let.value);
  if (llvm::isa<llvm::Instruction>(value) && !value->hasName()) value->setName(let.var->name);
  bind(let.var, value);
}

void FunctionEmitter::emit_node(const If& choice) {
  const auto side = [&](const Stmt& stmt) {
    return [&] {
      emit(stmt);
      return nullptr;
    };
  };
  // The entry point's conditions are long and run once, so they are evaluated with short circuits.
  const Exprs parts = exit_ != nullptr ? conjuncts(choice.condition) : Exprs{choice.condition};
  const std::function<Value*(size_t)> all_from = [&](size_t i) -> Value* {
    if (i + 1 >= parts.size()) return i < parts.size() ? value_of(parts[i]) : ir_.getTrue();
    return either(
        value_of(parts[i]), [&] { return all_from(i + 1); }, [&] { return ir_.getFalse(); });
  };
  either(all_from(0), side(choice.then_case), side(choice.else_case));
}

void FunctionEmitter::emit_node(const Allocate& allocate) {
  const Buffer& buffer = allocate.buffer;
  expect(buffer->scope == Scope::local, "memory was not planned");
  const auto count = static_cast<uint64_t>(as_integer(buffer->shape[0]).value());
  Value* slot = stack_slot(llvm::ArrayType::get(builder_.stored_type_of(buffer->element), count),
                           buffer->name);
  llvm::cast<llvm::AllocaInst>(slot)->setAlignment(
      llvm::Align(std::max<int64_t>(buffer->align_bytes, 8)));
  bind(buffer->handle, slot);
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): one of an overload set
void FunctionEmitter::emit_node(const Barrier& /*barrier*/) {
  throw InternalError("a barrier reached the CPU's back end");
}

void FunctionEmitter::leave_if(Value* failed, Value* status, const std::function<void()>& before) {
  auto* refuse = llvm::BasicBlock::Create(builder_.context, "refuse", function_);
  auto* go_on = llvm::BasicBlock::Create(builder_.context, "", function_);
  ir_.CreateCondBr(failed, refuse, go_on,
                   llvm::MDBuilder(builder_.context).createUnlikelyBranchWeights());
  ir_.SetInsertPoint(refuse);
  if (before) before();
  status_->addIncoming(status, ir_.GetInsertBlock());
  ir_.CreateBr(exit_);
  ir_.SetInsertPoint(go_on);
  computed_.clear();
}

void FunctionEmitter::report(const std::string& message, const Exprs& values) {
  constexpr size_t shared_arguments = 4;
  std::string format;
  std::vector<Value*> arguments;
  bool is_plain = values.size() <= shared_arguments;
  for (size_t at = 0; at < message.size(); ++at) {
    if (message[at] != '{') {
      format += message[at] == '%' ? "%%" : message.substr(at, 1);
      continue;
    }
    const Expr& shown = values.at(arguments.size());
    Value* value = value_of(shown);
    if (message[at + 1] != '}') {
      Value* text = stack_slot(llvm::ArrayType::get(ir_.getInt8Ty(), 64), "type_name");
      value = ir_.CreateCall(builder_.module.getFunction("sg.type_name"), {text, value});
      // sg.report takes 64-bit integers, as which only a pointer of that size can pass.
      if (abi_.pointer_bytes == 8) {
        value = ir_.CreatePtrToInt(value, ir_.getInt64Ty());
      } else {
        is_plain = false;
      }
      format += "%s";
    } else if (is_float(shown.scalar())) {
      value = ir_.CreateFPExt(value, ir_.getDoubleTy());
      format += "%g";
      is_plain = false;
    } else {
      value = ir_.CreateIntCast(value, ir_.getInt64Ty(), is_signed(shown.scalar()));
      format += shown.scalar() == Scalar::u64 ? "%llu" : "%lld";
    }
    arguments.push_back(value);
    at = message.find('}', at);
  }
  Value* context = function_->getArg(0);
  if (is_plain) {
    arguments.resize(shared_arguments, llvm::UndefValue::get(ir_.getInt64Ty()));
    arguments.insert(arguments.begin(), {context, builder_.text(format)});
    ir_.CreateCall(builder_.module.getFunction("sg.report"), arguments);
    return;
  }
  Value* text = spill_slot(llvm::ArrayType::get(ir_.getInt8Ty(), SG_ERROR_BYTES));
  arguments.insert(
      arguments.begin(),
      {text, llvm::ConstantInt::get(builder_.size_type(), SG_ERROR_BYTES), builder_.text(format)});
  ir_.CreateCall(builder_.module.getFunction(builder_.platform.snprintf), arguments);
  ir_.CreateCall(builder_.module.getFunction("sg.set_error"), {context, text});
}

void FunctionEmitter::emit_node(const Check& check) {
  leave_if(ir_.CreateNot(value_of(check.condition)),
           ir_.getInt32(static_cast<uint32_t>(check.status)),
           [&] { report(check.message, check.values); });
}

void FunctionEmitter::emit_node(const Invoke& invoke) {
  const Function& callee = parts_.kernel.functions[invoke.function];
  builder_.instrumentation.count_call(ir_, callee);
  if (exit_ == nullptr) return call_function(invoke);
  builder_.instrumentation.time_call(ir_, callee, [&] { call_function(invoke); });
}

void FunctionEmitter::call_function(const Invoke& invoke) {
  const Function& callee = parts_.kernel.functions[invoke.function];
  std::vector<Value*> arguments = {function_->getArg(0)};
  const std::vector<Var> passed = passed_values(parts_.kernel, callee);
  for (const Var& value : passed) arguments.push_back(value_of(value));
  if (!callee.task) {
    ir_.CreateCall(parts_.functions[invoke.function], arguments);
    return;
  }
  Value* count = value_of(invoke.count);
  Value* is_shared = either(
      value_of(invoke.in_parallel),
      [&] { return value_of(lt(1, invoke.count) && lt(1, field(Field::context_threads))); },
      [&] { return ir_.getFalse(); });
  const auto on_threads = [&] {
    llvm::StructType* type = closure_type(builder_, passed);
    Value* closure = spill_slot(type);
    for (unsigned i = 0; i < arguments.size(); ++i)
      ir_.CreateStore(arguments[i], ir_.CreateStructGEP(type, closure, i));
    call_service(abi_.services.parallel_for, ir_.getVoidTy(),
                 {count, parts_.tasks[invoke.function], closure});
    return nullptr;
  };
  either(is_shared, on_threads, [&] {
    arguments.insert(arguments.begin() + 1, {ir_.getInt64(0), count, ir_.getInt64(0)});
    ir_.CreateCall(parts_.functions[invoke.function], arguments);
    return nullptr;
  });
}

void FunctionEmitter::emit_node(const CallExtern& call) {
  std::vector<Value*> arguments;
  if (call.is_kernel) arguments.push_back(function_->getArg(0));
  const size_t first = arguments.size();
  for (const CallExtern::Argument& argument : call.arguments) {
    arguments.push_back(argument.buffer && call.is_kernel ? tensor_for(argument)
                                                          : value_of(argument.value));
  }
  std::vector<llvm::Type*> types;
  for (const Value* argument : arguments) types.push_back(argument->getType());
  auto* type =
      llvm::FunctionType::get(call.is_kernel ? ir_.getInt32Ty() : ir_.getVoidTy(), types, false);
  llvm::CallInst* result = ir_.CreateCall(builder_.external_function(call.name, type), arguments);
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    const CallExtern::Argument& argument = call.arguments[i];
    if (!argument.buffer)
      result->addParamAttr(static_cast<unsigned>(first + i), extension_of(argument.value.scalar()));
  }
  if (call.is_kernel) leave_if(ir_.CreateIsNotNull(result), result);
}

void emit_kernel(ModuleBuilder& builder, KernelParts& parts, llvm::Function* entry,
                 const Target& target) {
  const Kernel& kernel = parts.kernel;
  for (size_t i = 0; i < kernel.functions.size() && !target.is_gpu(); ++i) {
    const Function& function = kernel.functions[i];
    const Capabilities& capabilities = target.levels[function.level];
    parts.functions.push_back(
        declare(builder, kernel, function, capabilities, function.name + "." + capabilities.name));
    parts.tasks.push_back(
        function.task ? emit_task(builder, passed_values(kernel, function), parts.functions.back())
                      : nullptr);
  }
  const auto emit_function = [&](llvm::Function* declared, const Function& function,
                                 const Capabilities& capabilities) {
    FunctionEmitter emitter(builder, parts, declared, capabilities);
    const std::vector<Var> params = all_params(kernel, function);
    for (unsigned i = 0; i < params.size(); ++i) emitter.bind(params[i], declared->getArg(i + 1));
    emitter.emit_body(function);
  };
  for (unsigned i = 0; i < kernel.entry.params.size(); ++i) {
    const Var& param = kernel.entry.params[i];
    entry->getArg(i + 1)->setName(param->name);
  }
  entry->addFnAttr(llvm::Attribute::OptimizeForSize);
  emit_function(entry, kernel.entry, {.device = target.device});
  for (size_t i = 0; i < parts.functions.size(); ++i) {
    emit_function(parts.functions[i], kernel.functions[i],
                  target.levels[kernel.functions[i].level]);
  }
}

}  // namespace stridegen::targets
