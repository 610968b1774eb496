// Emits the reads of DLTensor and sg_context fields, and the calls through the context's table of
// services for the CPU's scratch memory. Those for a device are in device_services.cc.
#include <stridegen/abi.h>

#include "targets/llvm/emitter.h"

namespace stridegen::targets {

using namespace tir;
using llvm::Value;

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
  Value* services = ir_.CreateLoad(ir_.getPtrTy(), at_offset(arguments[0], abi_.context.services));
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
      // Another thread may be setting it. In WebAssembly an atomic load would keep the object out
      // of programs that have threads, unless it needed them itself.
      if (which == Field::context_threads && !builder_.platform.is_wasm())
        value->setAtomic(llvm::AtomicOrdering::Unordered);
      return ir_.CreateBinaryIntrinsic(llvm::Intrinsic::smax, ir_.CreateSExt(value, word), one());
    };
    return either(ir_.CreateIsNull(context), one, [&] {
      Value* services = ir_.CreateLoad(ir_.getPtrTy(), at_offset(context, abi_.context.services));
      return either(ir_.CreateIsNull(services), one, given);
    });
  };
  switch (which) {
    case Field::data: return read(ir_.getPtrTy(), abi_.tensor.data);
    case Field::device_type: return read_int(abi_.tensor.device_type);
    case Field::device_id: return read_int(abi_.tensor.device_id);
    case Field::rank: return read_int(abi_.tensor.ndim);
    case Field::dtype: return ir_.CreateZExt(read(ir_.getInt32Ty(), abi_.tensor.dtype), word);
    case Field::shape_pointer: return read(ir_.getPtrTy(), abi_.tensor.shape);
    case Field::strides_pointer: return read(ir_.getPtrTy(), abi_.tensor.strides);
    case Field::byte_offset: return read(word, abi_.tensor.byte_offset);
    case Field::extent:
      return ir_.CreateLoad(word, at_offset(read(ir_.getPtrTy(), abi_.tensor.shape), axis_offset));
    case Field::stride: {
      Value* strides = read(ir_.getPtrTy(), abi_.tensor.strides);
      Value* shape = read(ir_.getPtrTy(), abi_.tensor.shape);
      return ir_.CreateLoad(
          word,
          at_offset(ir_.CreateSelect(ir_.CreateIsNull(strides), shape, strides), axis_offset));
    }
    case Field::memory_kind: return read(word, abi_.memory_info.kind);
    case Field::memory_bytes: return read(word, abi_.memory_info.bytes);
    case Field::image_extent: return read(word, abi_.memory_info.extent + axis_offset);
    case Field::image_channels: return read(word, abi_.memory_info.channels);
    case Field::image_dtype: return read(word, abi_.memory_info.dtype);
    case Field::window_handle: return read(ir_.getPtrTy(), abi_.memory_view.window);
    case Field::window_start: return read(word, abi_.memory_view.start);
    case Field::context_has_dot_products:
      return ir_.CreateZExt(
          ir_.CreateIsNotNull(ir_.CreateAnd(of_context(abi_.context.device_features),
                                            SG_FEATURE_INTEGER_DOT_PRODUCT)),
          word);
    case Field::shaders_fit:
      return ir_.CreateZExt(ir_.CreateLoad(ir_.getInt32Ty(), shaders_fit_), word);
    case Field::context_device_type: return if_served(abi_.context.device_type);
    case Field::context_device_id: return of_context(abi_.context.device_id);
    case Field::context_threads: return if_served(abi_.context.threads);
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
      llvm::ArrayType::get(ir_.getInt64Ty(), abi_.tensor.size() / sizeof(int64_t)), buffer->name);
  const auto put = [&](size_t offset, Value* value) {
    ir_.CreateStore(value, at_offset(tensor, offset));
  };
  const auto as_int = [&](const Expr& expr) {
    return ir_.CreateTrunc(value_of(expr), ir_.getInt32Ty());
  };
  put(abi_.tensor.data, value_of(argument.value));
  put(abi_.tensor.device_type,
      as_int(buffer->scope == Scope::paged ? Expr(int{kDLExtDev})
                                           : field(Field::context_device_type)));
  put(abi_.tensor.device_id, as_int(field(Field::context_device_id)));
  put(abi_.tensor.ndim, as_int(std::ssize(argument.shape)));
  put(abi_.tensor.dtype, as_int(packed_type(buffer->element)));
  put(abi_.tensor.shape, array(argument.shape));
  put(abi_.tensor.strides, array(argument.strides));
  put(abi_.tensor.byte_offset, value_of(argument.byte_offset));
  return tensor;
}

Value* FunctionEmitter::allocate_from_libc(Value* bytes) {
  llvm::IntegerType* size = builder_.size_type();
  llvm::PointerType* pointer = ir_.getPtrTy();
  Value* alignment = llvm::ConstantInt::get(size, cache_line);
  const auto allocate = [&]() -> Value* {
    Value* wanted = ir_.CreateTrunc(bytes, size);
    auto* usual = llvm::FunctionType::get(pointer, {size, size}, false);
    if (builder_.platform.allocator == Allocator::aligned_alloc)
      return ir_.CreateCall(builder_.external_function("aligned_alloc", usual),
                            {alignment, wanted});
    if (builder_.platform.allocator == Allocator::aligned_malloc)
      return ir_.CreateCall(builder_.external_function("_aligned_malloc", usual),
                            {wanted, alignment});
    Value* slot = stack_slot(pointer);
    auto* type = llvm::FunctionType::get(ir_.getInt32Ty(), {pointer, size, size}, false);
    Value* error = ir_.CreateCall(builder_.external_function("posix_memalign", type),
                                  {slot, alignment, wanted});
    return ir_.CreateSelect(ir_.CreateIsNull(error), ir_.CreateLoad(pointer, slot),
                            llvm::ConstantPointerNull::get(pointer));
  };
  Value* fits = size == bytes->getType()
                    ? ir_.getTrue()
                    : ir_.CreateICmpULE(bytes, ir_.getInt64(size->getBitMask()));
  return either(fits, allocate, [&] { return llvm::ConstantPointerNull::get(pointer); });
}

Value* FunctionEmitter::acquire_scratch(Value* bytes) {
  if (scratch_slot_ == nullptr) scratch_slot_ = cleared_slot("scratch");
  Value* is_needed = ir_.CreateIsNotNull(bytes);
  const auto from_libc = [&] { return allocate_from_libc(bytes); };
  const auto acquire = [&] {
    return either(
        ir_.CreateIsNull(context_field(ir_.getPtrTy(), abi_.context.services)), from_libc,
        [&] { return call_service(abi_.services.acquire_scratch, ir_.getPtrTy(), {bytes}); });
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
      return call_service(abi_.services.release_memory, ir_.getVoidTy(), {held});
    });
  }
  if (scratch_slot_ == nullptr) return;
  if_held(scratch_slot_, [&](Value* held) {
    const auto to_libc = [&] {
      const char* name =
          builder_.platform.allocator == Allocator::aligned_malloc ? "_aligned_free" : "free";
      ir_.CreateCall(builder_.module.getOrInsertFunction(name, ir_.getVoidTy(), ir_.getPtrTy()),
                     {held});
      return nullptr;
    };
    return either(
        ir_.CreateIsNull(context_field(ir_.getPtrTy(), abi_.context.services)), to_libc,
        [&] { return call_service(abi_.services.release_scratch, ir_.getVoidTy(), {held}); });
  });
}

void FunctionEmitter::emit_node(const Request& request) {
  std::vector<Value*> operands;
  for (const Expr& operand : request.operands) operands.push_back(value_of(operand));
  if (request.service == Service::scratch) {
    bind(request.result, acquire_scratch(operands[0]));
  } else {
    emit_device_request(request, operands);
  }
}

}  // namespace stridegen::targets
