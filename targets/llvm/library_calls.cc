// Translates the operations that need the C library, or a replacement where that is inaccurate.
#include "targets/llvm/emitter.h"
#include "targets/llvm/instructions.h"
#include "tir/print.h"

namespace stridegen::targets {

using namespace tir;
using llvm::Value;

// The calls are in a loop, so that the code stays small.
Value* FunctionEmitter::call_for_each_lane(llvm::FunctionCallee callee,
                                           std::vector<Value*> arguments) {
  llvm::Type* type = arguments[0]->getType();
  if (!type->isVectorTy()) return ir_.CreateCall(callee, arguments);
  llvm::Type* element = type->getScalarType();
  std::vector<Value*> slots;
  for (Value* argument : arguments) ir_.CreateStore(argument, slots.emplace_back(stack_slot(type)));
  repeat(ir_.getInt64(0), ir_.getInt64(lanes_of(arguments[0])), "lane", [&](Value* lane) {
    for (size_t i = 0; i < slots.size(); ++i)
      arguments[i] = ir_.CreateLoad(element, ir_.CreateGEP(element, slots[i], lane));
    Value* result = ir_.CreateCall(callee, arguments);
    ir_.CreateStore(result, ir_.CreateGEP(element, slots[0], lane));
  });
  return ir_.CreateLoad(type, slots[0]);
}

// Legalization leaves only sin, cos and tan, for large angles.
Value* FunctionEmitter::library_call(const Expr& expr) {
  const std::string name = to_string(expr.op());
  if (!builder_.platform.has_accurate_trig) {
    Value* angle =
        ir_.CreateFPExt(value_of(expr[0]), builder_.type_of(expr.type().with(Scalar::f64)));
    return ir_.CreateFPTrunc(call_for_each_lane(builder_.module.getFunction("sg." + name), {angle}),
                             builder_.type_of(expr.type()));
  }
  llvm::Type* element = builder_.type_of(expr.scalar());
  const llvm::FunctionCallee callee = builder_.module.getOrInsertFunction(
      name + (expr.scalar() == Scalar::f32 ? "f" : ""), element, element);
  return call_for_each_lane(callee, {value_of(expr[0])});
}

// A product of two f32 is exact in f64. The sum is rounded to odd there, by Boldo and Melquiond's
// method, so that rounding it again to f32 does no harm.
Value* FunctionEmitter::emulated_fma(const Expr& expr) {
  llvm::Type* reals = builder_.type_of(expr.type().with(Scalar::f64));
  std::vector<Value*> operands;
  for (const Expr& each : expr->operands)
    operands.push_back(ir_.CreateFPExt(value_of(each), reals));
  if (expr.scalar() == Scalar::f64)
    return call_for_each_lane(builder_.module.getFunction("sg.fma"), operands);

  // Knuth's two-sum gives the error of the sum, or NaN if that is not finite.
  Value* product = ir_.CreateFMul(operands[0], operands[1]);
  Value* sum = ir_.CreateFAdd(product, operands[2]);
  Value* added = ir_.CreateFSub(sum, product);
  Value* product_error = ir_.CreateFSub(product, ir_.CreateFSub(sum, added));
  Value* error = ir_.CreateFAdd(product_error, ir_.CreateFSub(operands[2], added));

  llvm::Type* words = builder_.type_of(expr.type().with(Scalar::i64));
  Value* bits = ir_.CreateBitCast(sum, words);
  Value* overshoots = ir_.CreateIsNeg(ir_.CreateXor(bits, ir_.CreateBitCast(error, words)));
  Value* odd = ir_.CreateOr(ir_.CreateSub(bits, ir_.CreateZExt(overshoots, words)), 1);
  Value* is_inexact = ir_.CreateFCmpONE(error, llvm::Constant::getNullValue(reals));
  return ir_.CreateFPTrunc(ir_.CreateSelect(is_inexact, ir_.CreateBitCast(odd, reals), sum),
                           builder_.type_of(expr.type()));
}

}  // namespace stridegen::targets
