// Emits the entry point's calls to a device's services: for its memory, and to build and launch
// shaders.
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/BLAKE3.h>
#include <stridegen/abi.h>

#include <algorithm>
#include <cstring>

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

// Refuses a context whose table lacks the services that this file calls.
void FunctionEmitter::test_runtime() {
  Value* services = context_field(ir_.getPtrTy(), abi_.context.services);
  Value* is_old = either(
      ir_.CreateIsNull(services), [&] { return ir_.getFalse(); },
      [&] {
        Value* version =
            ir_.CreateLoad(ir_.getInt64Ty(), at_offset(services, abi_.services.version));
        return ir_.CreateICmpULT(version, ir_.getInt64(SG_SERVICES_VERSION));
      });
  leave_if(is_old, ir_.getInt32(SG_ERR_LIMIT), [&] {
    report(parts_.kernel.signature.name + ": the runtime is older than the compiler of this kernel",
           {});
  });
  shaders_fit_ = stack_slot(ir_.getInt32Ty(), "shaders_fit");
  ir_.CreateStore(ir_.getInt32(1), shaders_fit_);
}

// Returns an sg_memory_view whose `window` is the tensor's own handle if it needs none.
Value* FunctionEmitter::describe_view(const Request& request, const std::vector<Value*>& operands) {
  Value* view =
      stack_slot(llvm::ArrayType::get(ir_.getInt64Ty(), abi_.memory_view.size() / sizeof(int64_t)));
  ir_.CreateMemSet(view, ir_.getInt8(0), abi_.memory_view.size(), llvm::Align(8));
  const auto ask = [&] {
    return call_service(
        abi_.services.describe_view, ir_.getInt32Ty(),
        {builder_.text(parts_.kernel.signature.name), builder_.text(request.subject), operands[0],
         operands[1], operands[2], view});
  };
  Value* status = either(operands[3], ask, [&] { return ir_.getInt32(SG_OK); });
  leave_if(ir_.CreateIsNotNull(status), status);
  Value* place = at_offset(view, abi_.memory_view.window);
  Value* window = ir_.CreateLoad(ir_.getPtrTy(), place);
  ir_.CreateStore(window, device_slots_.emplace_back(cleared_slot(request.subject)));
  ir_.CreateStore(ir_.CreateSelect(ir_.CreateIsNull(window), operands[0], window), place);
  note_memory_use(
      request,
      ir_.CreateSelect(operands[3], operands[0], llvm::ConstantPointerNull::get(ir_.getPtrTy())),
      view);
  return view;
}

// Only the driver knows whether two handles share memory, or where a buffer really ends. Once one
// tensor's memory is flagged for that, the runtime is shown all the tensors described so far.
void FunctionEmitter::note_memory_use(const Request& request, Value* handle, Value* info) {
  const Kernel& kernel = parts_.kernel;
  const std::vector<Param>& params = kernel.signature.params;
  const auto param = std::ranges::find(params, request.subject, &Param::name);
  expect(param != params.end(), "the memory of an unknown parameter is described");
  llvm::Type* word = ir_.getInt64Ty();
  if (memory_uses_ == nullptr) {
    const size_t size = params.size() * abi_.memory_use.size();
    memory_uses_ = stack_slot(llvm::ArrayType::get(word, size / sizeof(int64_t)), "memory_uses");
    memory_flags_ = stack_slot(word, "memory_flags");
    llvm::IRBuilder<> at_start(prologue_->getTerminator());
    at_start.CreateMemSet(memory_uses_, ir_.getInt8(0), size, llvm::Align(8));
    at_start.CreateStore(ir_.getInt64(0), memory_flags_);
  }
  const auto put = [&](size_t offset, Value* value) {
    const auto position = static_cast<size_t>(param - params.begin());
    ir_.CreateStore(value, at_offset(memory_uses_, position * abi_.memory_use.size() + offset));
  };
  const Expr& own =
      request.service == Service::describe_view ? request.result : request.operands[0];
  const bool updates_words = bytes(param->type) < 4 && swaps_words_in(kernel, own);
  put(abi_.memory_use.name, builder_.text(param->name));
  put(abi_.memory_use.handle, handle);
  put(abi_.memory_use.writes, ir_.getInt32(param->kind != ParamKind::in ? 1 : 0));
  put(abi_.memory_use.updates_words, ir_.getInt32(updates_words ? 1 : 0));
  ir_.CreateStore(ir_.CreateOr(ir_.CreateLoad(word, memory_flags_),
                               ir_.CreateLoad(word, at_offset(info, abi_.memory_info.flags))),
                  memory_flags_);
  check_memory_uses();
}

void FunctionEmitter::check_memory_uses() {
  const Signature& signature = parts_.kernel.signature;
  const auto ask = [&] {
    return call_service(
        abi_.services.check_memory, ir_.getInt32Ty(),
        {builder_.text(signature.name), memory_uses_, ir_.getInt64(signature.params.size())});
  };
  Value* status = either(
      ir_.CreateIsNotNull(ir_.CreateLoad(ir_.getInt64Ty(), memory_flags_)), ask,
      [&] { return ir_.getInt32(SG_OK); }, true);
  leave_if(ir_.CreateIsNotNull(status), status);
}

void FunctionEmitter::check_words() {
  if (memory_uses_ == nullptr) return;
  size_t offset = abi_.memory_use.updates_words;
  for (const Param& param : parts_.kernel.signature.params) {
    if (bytes(param.type) < 4) ir_.CreateStore(ir_.getInt32(1), at_offset(memory_uses_, offset));
    offset += abi_.memory_use.size();
  }
  check_memory_uses();
}

// After one shader has failed to fit, the others are not built.
Value* FunctionEmitter::try_prepare(const Request& request, Value* iterations) {
  const auto ask = [&] {
    return call_service(abi_.services.try_prepare, ir_.getInt32Ty(),
                        {parts_.shader_records[request.function], iterations, shaders_fit_});
  };
  return either(ir_.CreateIsNotNull(ir_.CreateLoad(ir_.getInt32Ty(), shaders_fit_)), ask,
                [&] { return ir_.getInt32(SG_OK); });
}

Value* FunctionEmitter::constant_memory(const Request& request) {
  const std::string data = constant_bytes(request.table);
  std::array<uint64_t, 2> id = {};
  const auto digest = llvm::BLAKE3::hash<sizeof(id)>(llvm::arrayRefFromStringRef(data));
  std::memcpy(id.data(), digest.data(), sizeof(id));
  Value* slot = stack_slot(ir_.getPtrTy());
  Value* status =
      call_service(abi_.services.constant_memory, ir_.getInt32Ty(),
                   {builder_.text(parts_.kernel.signature.name),
                    array_of({ir_.getInt64(id[0]), ir_.getInt64(id[1])}, ir_.getInt64Ty()),
                    builder_.text(data), ir_.getInt64(data.size()), slot});
  bind(request.result, ir_.CreateLoad(ir_.getPtrTy(), slot));
  return status;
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
  return call_service(abi_.services.launch, ir_.getInt32Ty(),
                      {parts_.shader_records[request.function], array_of(handles, ir_.getPtrTy()),
                       scalars, groups});
}

void FunctionEmitter::emit_device_request(const Request& request, std::vector<Value*> operands) {
  const size_t info_words = abi_.memory_info.size() / sizeof(int64_t);
  const std::string& kernel = parts_.kernel.signature.name;
  Value* status = nullptr;
  switch (request.service) {
    case Service::scratch: throw InternalError("a device is asked for the host's memory");
    case Service::device_memory: {
      operands.resize(info_words, ir_.getInt64(0));
      Value* slot = device_slots_.emplace_back(cleared_slot(request.subject));
      status = call_service(abi_.services.acquire_memory, ir_.getInt32Ty(),
                            {builder_.text(kernel), array_of(operands, ir_.getInt64Ty()), slot});
      bind(request.result, ir_.CreateLoad(ir_.getPtrTy(), slot));
      break;
    }
    case Service::constant_memory: status = constant_memory(request); break;
    case Service::describe_memory: {
      Value* info = spill_slot(llvm::ArrayType::get(ir_.getInt64Ty(), info_words));
      status =
          call_service(abi_.services.describe_memory, ir_.getInt32Ty(),
                       {builder_.text(kernel), builder_.text(request.subject), operands[0], info});
      bind(request.result, info);
      leave_if(ir_.CreateIsNotNull(status), status);
      note_memory_use(request, operands[0], info);
      return;
    }
    case Service::describe_view: bind(request.result, describe_view(request, operands)); return;
    case Service::check_words: check_words(); return;
    case Service::prepare:
      status = call_service(abi_.services.prepare, ir_.getInt32Ty(),
                            {parts_.shader_records[request.function], operands[0]});
      break;
    case Service::try_prepare: status = try_prepare(request, operands[0]); break;
    case Service::decline: ir_.CreateStore(ir_.getInt32(0), shaders_fit_); return;
    case Service::launch: status = launch(request, array_of(operands, ir_.getInt64Ty())); break;
  }
  leave_if(ir_.CreateIsNotNull(status), status);
}

}  // namespace stridegen::targets
