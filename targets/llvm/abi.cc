// Emits the constant structs of abi.h that describe a kernel (sg_signature, sg_param, sg_shader),
// and the entry points that take their arguments as an array: the packed one and tvm-ffi's.
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/BLAKE3.h>
#include <stridegen/abi.h>

#include <cstring>

#include "targets/llvm/module.h"
#include "tir/limits.h"

namespace stridegen::targets {
namespace {

using namespace tir;

// These enumerations reach the caller as plain numbers.
static_assert(int{SG_ERR_DRIVER} == static_cast<int>(Status::driver));
static_assert(int{SG_PARAM_INOUT} == static_cast<int>(ParamKind::inout));
static_assert(int{SG_SCOPE_PAGED} == static_cast<int>(Scope::paged));
static_assert(SG_ERROR_BYTES == 1024, "support.ll spells this out");

// One of abi.h's structs, filled in at the offsets of its layout.
class Record {
 public:
  Record(ModuleBuilder& builder, size_t size) : builder_(builder), size_(size) {}

  Record& put(size_t offset, llvm::Constant* value) {
    pad_to(offset);
    fields_.push_back(value);
    at_ += builder_.module.getDataLayout().getTypeAllocSize(value->getType());
    return *this;
  }
  Record& put32(size_t offset, uint64_t value) {
    return put(offset, llvm::ConstantInt::get(builder_.integer(32), value));
  }
  Record& put64(size_t offset, uint64_t value) {
    return put(offset, llvm::ConstantInt::get(builder_.integer(64), value));
  }
  template <class Element>
  Record& put_array(size_t offset, const std::vector<Element>& values) {
    if (values.empty()) return put(offset, llvm::ConstantPointerNull::get(builder_.pointer()));
    return put(offset, builder_.constant_data(
                           llvm::ConstantDataArray::get(builder_.context, values), "array"));
  }

  llvm::Constant* finish() {
    pad_to(size_);
    return llvm::ConstantStruct::getAnon(fields_);
  }

 private:
  void pad_to(size_t offset) {
    expect(offset >= at_, "a record's fields are out of order");
    if (offset > at_)
      fields_.push_back(
          llvm::Constant::getNullValue(llvm::ArrayType::get(builder_.integer(8), offset - at_)));
    at_ = offset;
  }

  ModuleBuilder& builder_;
  size_t size_;
  size_t at_ = 0;
  std::vector<llvm::Constant*> fields_;
};

int64_t constant_or_not(const Expr& expr) {
  return static_cast<int64_t>(expr.defined() ? as_integer(expr).value_or(SG_NOT_CONSTANT)
                                             : SG_NOT_CONSTANT);
}

llvm::Constant* param_record(ModuleBuilder& builder, const Param& param) {
  std::vector<int64_t> strides(param.strided ? param.stored_shape.size() : 0, SG_NOT_CONSTANT);
  for (const Expr& stride : param.strides) strides.push_back(constant_or_not(stride));
  return Record(builder, builder.abi.param.size())
      .put(builder.abi.param.name, builder.text(param.name))
      .put32(builder.abi.param.kind, static_cast<uint64_t>(param.kind))
      .put32(builder.abi.param.dtype, packed_type(param.type))
      .put32(builder.abi.param.rank, param.stored_shape.size())
      .put32(builder.abi.param.scope, static_cast<uint64_t>(param.scope))
      .put32(builder.abi.param.channels, param.channels)
      .put32(builder.abi.param.separator_count, param.separators.size())
      .put_array(builder.abi.param.separators, param.separators)
      .put_array(builder.abi.param.strides, strides)
      .put64(builder.abi.param.elem_offset, constant_or_not(param.elem_offset))
      .put64(builder.abi.param.offset_factor, param.offset_factor)
      .put64(builder.abi.param.align_bytes, param.align_bytes)
      .put(builder.abi.param.declaration, builder.text(param.declaration))
      .finish();
}

class PackedEntry {
 public:
  PackedEntry(ModuleBuilder& builder, const Signature& signature, llvm::Function* entry)
      : builder_(builder), signature_(signature), entry_(entry), ir_(builder.context) {}

  llvm::Function* emit() {
    auto* type = llvm::FunctionType::get(ir_.getInt32Ty(),
                                         {ir_.getPtrTy(), ir_.getPtrTy(), ir_.getInt32Ty()}, false);
    function_ = builder_.add_function(type, entry_->getName().str() + ".packed", false);
    ir_.SetInsertPoint(llvm::BasicBlock::Create(builder_.context, "", function_));
    const size_t count = signature_.params.size();
    llvm::Value* given = ir_.CreateSelect(ir_.CreateIsNull(function_->getArg(1)), ir_.getInt32(0),
                                          function_->getArg(2));
    require(ir_.CreateICmpEQ(given, ir_.getInt32(static_cast<uint32_t>(count))),
            fmt::format("{} {}, but it is %lld", wrong_count_message, count), given);
    std::vector<llvm::Value*> arguments = {function_->getArg(0)};
    for (size_t i = 0; i < count; ++i) arguments.push_back(unpack(signature_.params[i], i));
    ir_.CreateRet(ir_.CreateCall(entry_, arguments));
    return function_;
  }

 private:
  void require(llvm::Value* condition, const std::string& message, llvm::Value* shown) {
    auto* passed = llvm::BasicBlock::Create(builder_.context, "", function_);
    auto* failed = llvm::BasicBlock::Create(builder_.context, "refuse", function_);
    ir_.CreateCondBr(condition, passed, failed);
    ir_.SetInsertPoint(failed);
    llvm::Value* unused = llvm::PoisonValue::get(ir_.getInt64Ty());
    ir_.CreateCall(builder_.module.getFunction("sg.report"),
                   {function_->getArg(0), builder_.text(signature_.name + ": " + message),
                    ir_.CreateSExt(shown, ir_.getInt64Ty()), unused, unused, unused});
    ir_.CreateRet(ir_.getInt32(SG_ERR_ARGS));
    ir_.SetInsertPoint(passed);
  }

  llvm::Value* unpack(const Param& param, size_t position) {
    const auto read = [&](llvm::Type* type, size_t offset) {
      return ir_.CreateLoad(type,
                            ir_.CreateConstGEP1_64(ir_.getInt8Ty(), function_->getArg(1),
                                                   position * builder_.abi.value.size() + offset));
    };
    llvm::Value* kind = read(ir_.getInt32Ty(), builder_.abi.value.kind);
    const auto is = [&](uint32_t wanted) { return ir_.CreateICmpEQ(kind, ir_.getInt32(wanted)); };
    const auto require_kind = [&](llvm::Value* condition, const std::string& wanted) {
      require(condition, fmt::format("{} must be {}, but its kind is %lld", param.name, wanted),
              kind);
    };
    if (param.kind != ParamKind::scalar) {
      require_kind(is(SG_VALUE_TENSOR), "a tensor");
      return read(ir_.getPtrTy(), builder_.abi.value.as);
    }
    llvm::Type* type = builder_.type_of(param.type);
    llvm::Value* word = read(ir_.getInt64Ty(), builder_.abi.value.as);
    if (param.type == Scalar::boolean) {
      require_kind(is(SG_VALUE_BOOL), "a bool");
      return ir_.CreateIsNotNull(word);
    }
    if (is_float(param.type)) {
      require_kind(ir_.CreateOr(is(SG_VALUE_FLOAT), is(SG_VALUE_INT)), "a number");
      return ir_.CreateSelect(is(SG_VALUE_INT), ir_.CreateSIToFP(word, type),
                              ir_.CreateFPCast(ir_.CreateBitCast(word, ir_.getDoubleTy()), type));
    }
    require_kind(is(SG_VALUE_INT), "an integer");
    llvm::Value* value = ir_.CreateTrunc(word, type);
    require(
        ir_.CreateICmpEQ(ir_.CreateIntCast(value, ir_.getInt64Ty(), is_signed(param.type)), word),
        fmt::format("{} must fit in {}, but it is %lld", param.name, to_string(param.type)), word);
    return value;
  }

  ModuleBuilder& builder_;
  const Signature& signature_;
  llvm::Function* entry_;
  llvm::Function* function_ = nullptr;
  llvm::IRBuilder<> ir_;
};

}  // namespace

llvm::Constant* emit_shader_record(ModuleBuilder& builder, const Shader& shader,
                                   const Function& function, const std::string& kernel) {
  std::array<uint64_t, 2> id = {};
  const auto digest = llvm::BLAKE3::hash<sizeof(id)>(llvm::arrayRefFromStringRef(shader.code));
  std::memcpy(id.data(), digest.data(), sizeof(id));
  llvm::Constant* code = builder.constant_data(
      llvm::ConstantDataArray::getString(builder.context, shader.code), shader.name + ".code");
  llvm::cast<llvm::GlobalVariable>(code)->setAlignment(llvm::Align(4));
  std::vector<uint8_t> sizes;
  for (const Shader::Slot& slot : shader.scalars)
    sizes.push_back(static_cast<uint8_t>(bytes(slot.type)));

  Record record(builder, builder.abi.shader.size());
  record.put(builder.abi.shader.code_id, llvm::ConstantDataArray::get(builder.context, id))
      .put(builder.abi.shader.code, code)
      .put64(builder.abi.shader.code_bytes, shader.code.size())
      .put(builder.abi.shader.entry, builder.text(shader.entry))
      .put(builder.abi.shader.kernel, builder.text(kernel))
      .put32(builder.abi.shader.features, shader.features)
      .put32(builder.abi.shader.shared_bytes, shader.shared_bytes)
      .put(builder.abi.shader.group_size,
           llvm::ConstantDataArray::get(builder.context, function.group_size))
      .put32(builder.abi.shader.binding_count, shader.bindings.size())
      .put_array(builder.abi.shader.bindings, shader.bindings)
      .put32(builder.abi.shader.scalar_count, sizes.size())
      .put32(builder.abi.shader.scalar_bytes, shader.scalar_bytes)
      .put_array(builder.abi.shader.scalar_sizes, sizes);
  return builder.constant_data(record.finish(), shader.name + ".shader");
}

llvm::Function* emit_packed_entry(ModuleBuilder& builder, const Signature& signature,
                                  llvm::Function* entry) {
  return PackedEntry(builder, signature, entry).emit();
}

void emit_tvm_ffi_entry(ModuleBuilder& builder, const std::string& name, llvm::Function* packed) {
  static_assert(limits::parameters == 64, "tvm_ffi.c repeats this as SG_MAX_PARAMETERS");
  llvm::Function* call = builder.module.getFunction("sg_tvm_ffi_call");
  llvm::Function* exported =
      builder.add_function(call->getFunctionType(), "__tvm_ffi_" + name, true);
  llvm::IRBuilder<> ir(llvm::BasicBlock::Create(builder.context, "", exported));
  ir.CreateRet(
      ir.CreateCall(call, {packed, exported->getArg(1), exported->getArg(2), exported->getArg(3)}));
}

void emit_signature(ModuleBuilder& builder, const KernelParts& parts, llvm::Function* entry,
                    llvm::Function* packed, Device device) {
  const Signature& signature = parts.kernel.signature;
  const std::string name = entry->getName().str();
  std::vector<llvm::Constant*> params;
  for (const Param& param : signature.params) params.push_back(param_record(builder, param));
  uint32_t features = 0;
  for (const Shader& shader : parts.shaders) features |= shader.features;

  Record record(builder, builder.abi.signature.size());
  record.put32(builder.abi.signature.version, SG_ABI_VERSION)
      .put32(builder.abi.signature.device_type, device == Device::cpu      ? kDLCPU
                                                : device == Device::opencl ? kDLOpenCL
                                                                           : kDLVulkan)
      .put(builder.abi.signature.name, builder.text(signature.name))
      .put32(builder.abi.signature.features, features)
      .put32(builder.abi.signature.param_count, params.size())
      .put(builder.abi.signature.params,
           builder.constant_data(llvm::ConstantStruct::getAnon(builder.context, params),
                                 name + ".params"))
      .put(builder.abi.signature.packed, packed);
  llvm::Function* getter = builder.add_function(llvm::FunctionType::get(builder.pointer(), false),
                                                name + "_signature", true);
  llvm::IRBuilder<>(llvm::BasicBlock::Create(builder.context, "", getter))
      .CreateRet(builder.constant_data(record.finish(), name + ".signature"));
}

}  // namespace stridegen::targets
