// Emits all code that depends on the layout of abi.h's structs: reads of DLTensor and sg_context
// fields, and calls through the context's table of services, for memory and for shader launches.
#include <stridegen/abi.h>

#include <algorithm>

#include "targets/llvm/emitter.h"

namespace stridegen::targets {

using namespace tir;
using llvm::Value;

namespace {

// Whether a shader has a compare-and-swap on the memory of `handle`, or of a view of it.
bool swaps_words_in(const Kernel& kernel, const Expr& handle) {
  Exprs aliases = {handle};
  const auto is_alias = [&](const Expr& expr) {
    return std::ranges::any_of(aliases, [&](const Expr& alias) { return contains(expr, alias); });
  };
  walk(kernel.entry.body, [&](const Stmt& stmt) {
    const auto* let = stmt.as<Let>();
    if (let != nullptr && let->var.type() == Scalar::handle && is_alias(let->value))
      aliases.push_back(let->var);
  });
  bool found = false;
  for (const Function& function : kernel.functions) {
    walk(function.body, [&](const Stmt& stmt) {
      const auto* store = stmt.as<Store>();
      found = found || (store != nullptr && store->mode == StoreMode::compare_exchange &&
                        is_alias(store->buffer->handle));
    });
  }
  return found;
}

}  // namespace

Value* FunctionEmitter::at_offset(Value* base, size_t bytes) {
  return ir_.CreateConstGEP1_64(ir_.getInt8Ty(), base, bytes);
}

Value* FunctionEmitter::array_of(const std::vector<Value*>& values, llvm::Type* element) {
  Value* array = stack_slot(llvm::ArrayType::get(element, values.size()));
  for (size_t i = 0; i < values.size(); ++i)
    ir_.CreateStore(values[i], ir_.CreateConstGEP1_64(element, array, i));
  return array;
}

// A NULL context reads as a zeroed one.
Value* FunctionEmitter::context_field(llvm::Type* type, size_t offset) {
  Value* context = function_->getArg(0);
  return either(
      ir_.CreateIsNull(context), [&] { return llvm::Constant::getNullValue(type); },
      [&] { return ir_.CreateLoad(type, at_offset(context, offset)); });
}

Value* FunctionEmitter::call_service(size_t offset, llvm::Type* result,
                                     std::vector<Value*> arguments) {
  arguments.insert(arguments.begin(), function_->getArg(0));
  std::vector<llvm::Type*> types;
  for (const Value* argument : arguments) types.push_back(argument->getType());
  Value* services =
      ir_.CreateLoad(ir_.getPtrTy(), at_offset(arguments[0], offsetof(sg_context, services)));
  Value* service = ir_.CreateLoad(ir_.getPtrTy(), at_offset(services, offset));
  return ir_.CreateCall(llvm::FunctionType::get(result, types, false), service, arguments);
}

Value* FunctionEmitter::read_field(const Expr& expr) {
  const auto which = static_cast<Field>(expr->immediates[0]);
  const size_t axis_offset = expr->immediates[1] * sizeof(int64_t);
  llvm::Type* word = ir_.getInt64Ty();
  const auto read = [&](llvm::Type* type, size_t offset) {
    return ir_.CreateLoad(type, at_offset(value_of(expr[0]), offset));
  };
  const auto read_int = [&](size_t offset) {
    return ir_.CreateSExt(read(ir_.getInt32Ty(), offset), word);
  };
  const auto of_context = [&](size_t offset) {
    return ir_.CreateSExt(context_field(ir_.getInt32Ty(), offset), word);
  };
  // Without services a context can offer neither threads nor a device.
  const auto if_served = [&](size_t offset) {
    Value* context = function_->getArg(0);
    const auto one = [&] { return ir_.getInt64(1); };
    const auto given = [&] {
      llvm::LoadInst* value = ir_.CreateLoad(ir_.getInt32Ty(), at_offset(context, offset));
      // Another thread may be setting it.
      if (which == Field::context_threads) value->setAtomic(llvm::AtomicOrdering::Unordered);
      return ir_.CreateBinaryIntrinsic(llvm::Intrinsic::smax, ir_.CreateSExt(value, word), one());
    };
    return either(ir_.CreateIsNull(context), one, [&] {
      Value* services =
          ir_.CreateLoad(ir_.getPtrTy(), at_offset(context, offsetof(sg_context, services)));
      return either(ir_.CreateIsNull(services), one, given);
    });
  };
  switch (which) {
    case Field::data: return read(ir_.getPtrTy(), offsetof(DLTensor, data));
    case Field::device_type:
      return read_int(offsetof(DLTensor, device) + offsetof(DLDevice, device_type));
    case Field::device_id:
      return read_int(offsetof(DLTensor, device) + offsetof(DLDevice, device_id));
    case Field::rank: return read_int(offsetof(DLTensor, ndim));
    case Field::dtype:
      return ir_.CreateZExt(read(ir_.getInt32Ty(), offsetof(DLTensor, dtype)), word);
    case Field::shape_pointer: return read(ir_.getPtrTy(), offsetof(DLTensor, shape));
    case Field::strides_pointer: return read(ir_.getPtrTy(), offsetof(DLTensor, strides));
    case Field::byte_offset: return read(word, offsetof(DLTensor, byte_offset));
    case Field::extent:
      return ir_.CreateLoad(
          word, at_offset(read(ir_.getPtrTy(), offsetof(DLTensor, shape)), axis_offset));
    case Field::stride: {
      Value* strides = read(ir_.getPtrTy(), offsetof(DLTensor, strides));
      Value* shape = read(ir_.getPtrTy(), offsetof(DLTensor, shape));
      return ir_.CreateLoad(
          word,
          at_offset(ir_.CreateSelect(ir_.CreateIsNull(strides), shape, strides), axis_offset));
    }
    case Field::memory_kind: return read(word, offsetof(sg_memory_info, kind));
    case Field::memory_bytes: return read(word, offsetof(sg_memory_info, bytes));
    case Field::image_extent: return read(word, offsetof(sg_memory_info, extent) + axis_offset);
    case Field::image_channels: return read(word, offsetof(sg_memory_info, channels));
    case Field::image_dtype: return read(word, offsetof(sg_memory_info, dtype));
    case Field::context_device_type: return if_served(offsetof(sg_context, device_type));
    case Field::context_device_id: return of_context(offsetof(sg_context, device_id));
    case Field::context_threads: return if_served(offsetof(sg_context, threads));
    case Field::cpu_level: return builder_.emit_cpu_level(ir_);
    case Field::cpu_prefetches_short_streams:
    case Field::cpu_has_slow_l3: return builder_.emit_cpu_trait(ir_, which);
  }
  throw InternalError("an unknown field");
}

Value* FunctionEmitter::may_overlap(const Expr& expr) {
  constexpr int64_t max_tries = 1 << 16;
  std::vector<Value*> operands;
  for (const Expr& operand : expr->operands) operands.push_back(value_of(operand));
  Value* axes = array_of({operands.begin() + 2, operands.end()}, ir_.getInt64Ty());
  Value* budget = array_of({ir_.getInt64(max_tries)}, ir_.getInt64Ty());
  return ir_.CreateCall(builder_.module.getFunction("sg.can_reach"),
                        {axes, ir_.getInt64(operands.size() / 2 - 1), ir_.getInt64(INT64_MAX),
                         operands[0], operands[1], budget});
}

Value* FunctionEmitter::tensor_for(const CallExtern::Argument& argument) {
  const Buffer& buffer = argument.buffer;
  const auto array = [&](const Exprs& exprs) {
    std::vector<Value*> values;
    for (const Expr& expr : exprs) values.push_back(value_of(expr));
    return array_of(values, ir_.getInt64Ty());
  };
  Value* tensor = stack_slot(
      llvm::ArrayType::get(ir_.getInt64Ty(), sizeof(DLTensor) / sizeof(int64_t)), buffer->name);
  const auto put = [&](size_t offset, Value* value) {
    ir_.CreateStore(value, at_offset(tensor, offset));
  };
  const auto as_int = [&](const Expr& expr) {
    return ir_.CreateTrunc(value_of(expr), ir_.getInt32Ty());
  };
  put(offsetof(DLTensor, data), value_of(argument.value));
  put(offsetof(DLTensor, device),
      as_int(buffer->scope == Scope::paged ? Expr(int{kDLExtDev})
                                           : field(Field::context_device_type)));
  put(offsetof(DLTensor, device) + offsetof(DLDevice, device_id),
      as_int(field(Field::context_device_id)));
  put(offsetof(DLTensor, ndim), as_int(std::ssize(argument.shape)));
  put(offsetof(DLTensor, dtype), as_int(packed_type(buffer->element)));
  put(offsetof(DLTensor, shape), array(argument.shape));
  put(offsetof(DLTensor, strides), array(argument.strides));
  put(offsetof(DLTensor, byte_offset), value_of(argument.byte_offset));
  return tensor;
}

Value* FunctionEmitter::acquire_scratch(Value* bytes) {
  if (scratch_slot_ == nullptr) scratch_slot_ = cleared_slot("scratch");
  Value* is_needed = ir_.CreateIsNotNull(bytes);
  const auto from_libc = [&] {
    const auto allocate = builder_.external_function(
        "aligned_alloc",
        llvm::FunctionType::get(ir_.getPtrTy(), {ir_.getInt64Ty(), ir_.getInt64Ty()}, false));
    return ir_.CreateCall(allocate, {ir_.getInt64(cache_line), bytes});
  };
  const auto acquire = [&] {
    return either(ir_.CreateIsNull(context_field(ir_.getPtrTy(), offsetof(sg_context, services))),
                  from_libc, [&] {
                    return call_service(offsetof(sg_services, acquire_scratch), ir_.getPtrTy(),
                                        {bytes});
                  });
  };
  Value* scratch =
      either(is_needed, acquire, [&] { return llvm::ConstantPointerNull::get(ir_.getPtrTy()); });
  ir_.CreateStore(scratch, scratch_slot_);
  const Var wanted = make_var("bytes");
  bind(wanted, bytes);
  leave_if(ir_.CreateAnd(is_needed, ir_.CreateIsNull(scratch)), ir_.getInt32(SG_ERR_MEMORY), [&] {
    report(parts_.kernel.signature.name + ": could not allocate {} bytes of scratch memory",
           {wanted});
  });
  confirm_threads(scratch);
  return scratch;
}

// Scratch memory has a part for each worker. The runtime keeps the number of threads fixed while
// the memory is held, but another thread may have changed it since the entry point read it.
void FunctionEmitter::confirm_threads(Value* scratch) {
  const Expr threads = field(Field::context_threads);
  Value* has_changed = either(
      ir_.CreateIsNull(scratch), [&] { return ir_.getFalse(); },
      [&] { return ir_.CreateICmpNE(read_field(threads), value_of(threads)); });
  leave_if(has_changed, ir_.getInt32(SG_ERR_BUSY), [&] {
    report(parts_.kernel.signature.name +
               ": the context is in use: its number of threads was set as the call began",
           {});
  });
}

Value* FunctionEmitter::cleared_slot(const std::string& name) {
  Value* slot = stack_slot(ir_.getPtrTy(), name);
  llvm::IRBuilder<>(prologue_->getTerminator())
      .CreateStore(llvm::ConstantPointerNull::get(ir_.getPtrTy()), slot);
  return slot;
}

void FunctionEmitter::release_all() {
  const auto if_held = [&](Value* slot, const std::function<Value*(Value*)>& release) {
    Value* held = ir_.CreateLoad(ir_.getPtrTy(), slot);
    either(ir_.CreateIsNull(held), [] { return nullptr; }, [&] { return release(held); });
  };
  for (Value* slot : device_slots_) {
    if_held(slot, [&](Value* held) {
      return call_service(offsetof(sg_services, release_memory), ir_.getVoidTy(), {held});
    });
  }
  if (scratch_slot_ == nullptr) return;
  if_held(scratch_slot_, [&](Value* held) {
    const auto to_libc = [&] {
      ir_.CreateCall(builder_.module.getOrInsertFunction("free", ir_.getVoidTy(), ir_.getPtrTy()),
                     {held});
      return nullptr;
    };
    return either(ir_.CreateIsNull(context_field(ir_.getPtrTy(), offsetof(sg_context, services))),
                  to_libc, [&] {
                    return call_service(offsetof(sg_services, release_scratch), ir_.getVoidTy(),
                                        {held});
                  });
  });
}

// Only the driver knows whether two handles share memory, or where a buffer really ends. Once one
// tensor's memory is flagged for that, the runtime is shown all the tensors described so far.
void FunctionEmitter::check_memory(const Request& request, Value* info) {
  const Kernel& kernel = parts_.kernel;
  const std::vector<Param>& params = kernel.signature.params;
  const auto param = std::ranges::find(params, request.subject, &Param::name);
  expect(param != params.end(), "the memory of an unknown parameter is described");
  llvm::Type* word = ir_.getInt64Ty();
  if (memory_uses_ == nullptr) {
    const size_t size = params.size() * sizeof(sg_memory_use);
    memory_uses_ = stack_slot(llvm::ArrayType::get(word, size / sizeof(int64_t)), "memory_uses");
    memory_flags_ = stack_slot(word, "memory_flags");
    llvm::IRBuilder<> at_start(prologue_->getTerminator());
    at_start.CreateMemSet(memory_uses_, ir_.getInt8(0), size, llvm::Align(alignof(sg_memory_use)));
    at_start.CreateStore(ir_.getInt64(0), memory_flags_);
  }
  const auto put = [&](size_t offset, Value* value) {
    const auto position = static_cast<size_t>(param - params.begin());
    ir_.CreateStore(value, at_offset(memory_uses_, position * sizeof(sg_memory_use) + offset));
  };
  const Expr& handle = request.operands[0];
  const bool updates_words = bytes(param->type) < 4 && swaps_words_in(kernel, handle);
  put(offsetof(sg_memory_use, name), builder_.text(param->name));
  put(offsetof(sg_memory_use, handle), value_of(handle));
  put(offsetof(sg_memory_use, writes), ir_.getInt32(param->kind != ParamKind::in ? 1 : 0));
  put(offsetof(sg_memory_use, updates_words), ir_.getInt32(updates_words ? 1 : 0));
  Value* flags =
      ir_.CreateOr(ir_.CreateLoad(word, memory_flags_),
                   ir_.CreateLoad(word, at_offset(info, offsetof(sg_memory_info, flags))));
  ir_.CreateStore(flags, memory_flags_);

  const auto fine = [&] { return ir_.getInt32(SG_OK); };
  const auto ask = [&] {
    return call_service(
        offsetof(sg_services, check_memory), ir_.getInt32Ty(),
        {builder_.text(kernel.signature.name), memory_uses_, ir_.getInt64(params.size())});
  };
  const auto ask_if_offered = [&] {
    Value* services = context_field(ir_.getPtrTy(), offsetof(sg_context, services));
    Value* version = ir_.CreateLoad(word, at_offset(services, offsetof(sg_services, version)));
    return either(ir_.CreateICmpUGE(version, ir_.getInt64(2)), ask, fine);
  };
  Value* status = either(ir_.CreateIsNotNull(flags), ask_if_offered, fine, true);
  leave_if(ir_.CreateIsNotNull(status), status);
}

Value* FunctionEmitter::launch(const Request& request, Value* groups) {
  const Function& function = parts_.kernel.functions[request.function];
  const Shader& shader = parts_.shaders[request.function];
  builder_.instrumentation.count_call(ir_, function);
  std::vector<Value*> handles;
  for (const Access& binding : function.bindings)
    handles.push_back(value_of(binding.buffer->handle));
  Value* scalars =
      spill_slot(llvm::ArrayType::get(ir_.getInt64Ty(), shader.scalar_bytes / sizeof(int64_t) + 1));
  for (size_t i = 0; i < function.params.size(); ++i) {
    const Var& param = function.params[i];
    llvm::Type* type = builder_.type_of(shader.scalars[i].type);
    Value* value = is_float(param.scalar())
                       ? value_of(param)
                       : ir_.CreateIntCast(value_of(param), type, is_signed(param.scalar()));
    ir_.CreateStore(value, at_offset(scalars, shader.scalars[i].offset));
  }
  return call_service(offsetof(sg_services, launch), ir_.getInt32Ty(),
                      {parts_.shader_records[request.function], array_of(handles, ir_.getPtrTy()),
                       scalars, groups});
}

void FunctionEmitter::emit_node(const Request& request) {
  std::vector<Value*> operands;
  for (const Expr& operand : request.operands) operands.push_back(value_of(operand));
  constexpr size_t info_words = sizeof(sg_memory_info) / sizeof(int64_t);
  const std::string& kernel = parts_.kernel.signature.name;
  Value* status = nullptr;
  switch (request.service) {
    case Service::scratch: bind(request.result, acquire_scratch(operands[0])); return;
    case Service::device_memory: {
      operands.resize(info_words, ir_.getInt64(0));
      Value* slot = device_slots_.emplace_back(cleared_slot(request.subject));
      status = call_service(offsetof(sg_services, acquire_memory), ir_.getInt32Ty(),
                            {builder_.text(kernel), array_of(operands, ir_.getInt64Ty()), slot});
      bind(request.result, ir_.CreateLoad(ir_.getPtrTy(), slot));
      break;
    }
    case Service::describe_memory: {
      Value* info = spill_slot(llvm::ArrayType::get(ir_.getInt64Ty(), info_words));
      status =
          call_service(offsetof(sg_services, describe_memory), ir_.getInt32Ty(),
                       {builder_.text(kernel), builder_.text(request.subject), operands[0], info});
      bind(request.result, info);
      leave_if(ir_.CreateIsNotNull(status), status);
      check_memory(request, info);
      return;
    }
    case Service::prepare:
      status = call_service(offsetof(sg_services, prepare), ir_.getInt32Ty(),
                            {parts_.shader_records[request.function], operands[0]});
      break;
    case Service::launch: status = launch(request, array_of(operands, ir_.getInt64Ty())); break;
  }
  leave_if(ir_.CreateIsNotNull(status), status);
}

}  // namespace stridegen::targets
