// Translates expressions to LLVM instructions. None gets nsw, inbounds or a fast-math flag, so LLVM
// assumes nothing that the entry checks did not establish.
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/MDBuilder.h>

#include <array>

#include "targets/llvm/emitter.h"
#include "targets/llvm/instructions.h"
#include "tir/print.h"

namespace stridegen::targets {

using namespace tir;
using llvm::Value;
namespace Intrinsic = llvm::Intrinsic;

namespace {

// values * 2^powers, by AVX-512's vscalef. LLVM 19 would scalarise llvm.ldexp into library calls.
Value* scaled(llvm::IRBuilder<>& ir, Value* values, Value* powers, Type type) {
  const int width = 64 / bytes(type.scalar);
  const Intrinsic::ID intrinsic = type.scalar == Scalar::f32
                                      ? Intrinsic::x86_avx512_mask_scalef_ps_512
                                      : Intrinsic::x86_avx512_mask_scalef_pd_512;
  Value* all_lanes = llvm::Constant::getAllOnesValue(ir.getIntNTy(width));
  std::vector<Value*> parts;
  for (int first = 0; first < type.lanes; first += width) {
    const auto picked = llvm::createSequentialMask(first, width, 0);
    Value* part = ir.CreateShuffleVector(values, picked);
    parts.push_back(ir.CreateIntrinsic(intrinsic, {},
                                       {part, ir.CreateShuffleVector(powers, picked), part,
                                        all_lanes, ir.getInt32(x86_current_rounding)}));
  }
  return concatenated(ir, parts);
}

// Puts a splat constant in memory as a whole vector, which an AVX2 instruction can take as a memory
// operand. LLVM 19 would store one element, and broadcast it at each use once registers run out.
Value* constant_from_memory(llvm::IRBuilder<>& ir, Value* value, const Capabilities& capabilities) {
  auto* constant = llvm::dyn_cast<llvm::ConstantDataVector>(value);
  constexpr int register_bytes = 32;
  if (capabilities.vector_bytes != register_bytes || constant == nullptr || !constant->isSplat())
    return value;
  const auto width = static_cast<unsigned>(register_bytes / constant->getElementByteSize());
  const unsigned lanes = constant->getNumElements();
  if (lanes % width != 0) return value;
  llvm::Constant* element = constant->getSplatValue();
  llvm::Constant* whole = llvm::ConstantDataVector::getSplat(width, element);
  const std::string name = fmt::format(
      "repeated.{}.{:x}", width, constant->getElementAsAPFloat(0).bitcastToAPInt().getZExtValue());
  llvm::Module& module = *ir.GetInsertBlock()->getModule();
  auto* table = llvm::cast<llvm::GlobalVariable>(module.getOrInsertGlobal(name, whole->getType()));
  table->setInitializer(whole);
  table->setConstant(true);
  table->setLinkage(llvm::GlobalValue::PrivateLinkage);
  table->setAlignment(llvm::Align(register_bytes));
  table->setExternallyInitialized(true);  // or the load would be folded into the constant again
  llvm::LoadInst* loaded = ir.CreateAlignedLoad(whole->getType(), table, table->getAlign());
  loaded->setMetadata(llvm::LLVMContext::MD_invariant_load, llvm::MDNode::get(ir.getContext(), {}));
  return lanes == width ? loaded
                        : llvm::concatenateVectors(ir, std::vector<Value*>(lanes / width, loaded));
}

Value* integer_to_float(llvm::IRBuilder<>& ir, Value* value, llvm::Type* type, bool has_sign,
                        const Platform& platform) {
  // On AArch64, LLVM 19 takes a vector of 64-bit integers to f32 by way of f64, which rounds twice.
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(type);
  if (vector == nullptr || value->getType()->getScalarSizeInBits() <= type->getScalarSizeInBits() ||
      !platform.is_aarch64()) {
    return has_sign ? ir.CreateSIToFP(value, type) : ir.CreateUIToFP(value, type);
  }
  Value* lanes = llvm::PoisonValue::get(type);
  for (unsigned lane = 0; lane < vector->getNumElements(); ++lane) {
    lanes = ir.CreateInsertElement(lanes,
                                   integer_to_float(ir, ir.CreateExtractElement(value, lane),
                                                    type->getScalarType(), has_sign, platform),
                                   lane);
  }
  return lanes;
}

}  // namespace

Value* FunctionEmitter::stack_slot(llvm::Type* type, const std::string& name) {
  return llvm::IRBuilder<>(prologue_, prologue_->begin()).CreateAlloca(type, nullptr, name);
}

Value* FunctionEmitter::either(Value* condition, const Maker& if_true, const Maker& if_false,
                               bool true_is_rare) {
  if (const auto* known = llvm::dyn_cast<llvm::ConstantInt>(condition))
    return known->isOne() ? if_true() : if_false();
  auto* first = llvm::BasicBlock::Create(builder_.context, "", function_);
  auto* second = llvm::BasicBlock::Create(builder_.context);
  auto* after = llvm::BasicBlock::Create(builder_.context);
  ir_.CreateCondBr(
      condition, first, second,
      true_is_rare ? llvm::MDBuilder(builder_.context).createUnlikelyBranchWeights() : nullptr);
  const auto run = [&](const Maker& side) {
    const size_t mark = computed_order_.size();
    Value* result = side();
    for (; computed_order_.size() > mark; computed_order_.pop_back())
      computed_.erase(computed_order_.back());
    ir_.CreateBr(after);
    return std::pair(result, ir_.GetInsertBlock());
  };
  ir_.SetInsertPoint(first);
  const auto [true_value, true_end] = run(if_true);
  second->insertInto(function_);
  ir_.SetInsertPoint(second);
  const auto [false_value, false_end] = run(if_false);
  after->insertInto(function_);
  ir_.SetInsertPoint(after);
  if (true_value == nullptr) return nullptr;
  llvm::PHINode* result = ir_.CreatePHI(true_value->getType(), 2);
  result->addIncoming(true_value, true_end);
  result->addIncoming(false_value, false_end);
  return result;
}

llvm::Instruction* FunctionEmitter::repeat(Value* begin, Value* end, const std::string& name,
                                           const std::function<void(Value*)>& body) {
  llvm::BasicBlock* before = ir_.GetInsertBlock();
  auto* start = llvm::BasicBlock::Create(builder_.context, "for_" + name, function_);
  auto* after = llvm::BasicBlock::Create(builder_.context, "end_" + name);
  ir_.CreateCondBr(ir_.CreateICmpSLT(begin, end), start, after);
  ir_.SetInsertPoint(start);
  llvm::PHINode* counter = ir_.CreatePHI(ir_.getInt64Ty(), 2, name);
  counter->addIncoming(begin, before);
  body(counter);
  Value* next = ir_.CreateNSWAdd(counter, ir_.getInt64(1));  // the counter is below `end`
  counter->addIncoming(next, ir_.GetInsertBlock());
  llvm::Instruction* latch = ir_.CreateCondBr(ir_.CreateICmpNE(next, end), start, after);
  after->insertInto(function_);
  ir_.SetInsertPoint(after);
  return latch;
}

Value* FunctionEmitter::any_lane(Value* mask) {
  return mask->getType()->isVectorTy() ? ir_.CreateOrReduce(mask) : mask;
}

Value* FunctionEmitter::value_of(const Expr& expr) {
  if (expr.op() == Op::variable || (expr.op() == Op::field && variables_.contains(expr)))
    return variables_.at(expr);
  if (const auto found = computed_.find(expr); found != computed_.end()) return found->second;
  Value* value = compute(expr);
  computed_order_.push_back(expr);
  return computed_[expr] = value;
}

// Within each side the condition is a constant, which removes it from the loads' predicates there.
// In a chain, only the first test gets a branch weight, or LLVM would treat the later ones as cold.
Value* FunctionEmitter::chosen_side(const Expr& expr, bool is_first) {
  const auto side = [&](bool is_true) {
    return [&, is_true] {
      Value* condition = std::exchange(computed_[expr[0]], ir_.getInt1(is_true));
      const Expr& own = expr[is_true ? 1 : 2];
      Value* value = own.op() == Op::if_else ? chosen_side(own, false) : value_of(own);
      computed_[expr[0]] = condition;
      return value;
    };
  };
  return either(ir_.CreateNot(value_of(expr[0])), side(false), side(true), is_first);
}

Value* FunctionEmitter::conversion(const Expr& expr) {
  Value* value = value_of(expr[0]);
  const Scalar from = expr[0].scalar();
  llvm::Type* type = builder_.type_of(expr.type());
  llvm::Type* half = type->getWithNewType(ir_.getHalfTy());
  switch (expr.op()) {
    case Op::bitcast: return ir_.CreateBitCast(value, type);
    case Op::address: return ir_.CreatePtrToInt(value, type);
    case Op::half_to_float: {
      // Without the fence, LLVM narrows a comparison or a rounding of these floats to one of
      // halves, which it then does lane by lane.
      Value* floats = ir_.CreateFPExt(ir_.CreateBitCast(value, half), type);
      return type->isVectorTy() ? ir_.CreateArithmeticFence(floats, type) : floats;
    }
    case Op::float_to_half: return ir_.CreateBitCast(ir_.CreateFPTrunc(value, half), type);
    case Op::truncate:
      return is_signed(expr.scalar()) ? ir_.CreateFPToSI(value, type)
                                      : ir_.CreateFPToUI(value, type);
    case Op::cast:
      if (is_float(from)) return ir_.CreateFPCast(value, type);
      if (!is_float(expr.scalar())) return ir_.CreateIntCast(value, type, is_signed(from));
      return integer_to_float(ir_, value, type, is_signed(from), builder_.platform);
    default: throw InternalError("this operation is not a conversion");
  }
}

Value* FunctionEmitter::comparison(const Expr& expr) {
  using Compare = llvm::CmpInst;
  Value* a = value_of(expr[0]);
  Value* b = value_of(expr[1]);
  const Scalar type = expr[0].scalar();
  const auto pick = [&](Compare::Predicate real, Compare::Predicate integer) {
    const bool is_ordering = Compare::isRelational(integer);
    return ir_.CreateCmp(is_float(type)                   ? real
                         : is_signed(type) && is_ordering ? Compare::getSignedPredicate(integer)
                                                          : integer,
                         a, b);
  };
  switch (expr.op()) {
    case Op::eq: return pick(Compare::FCMP_OEQ, Compare::ICMP_EQ);
    case Op::ne: return pick(Compare::FCMP_UNE, Compare::ICMP_NE);
    case Op::lt: return pick(Compare::FCMP_OLT, Compare::ICMP_ULT);
    case Op::le: return pick(Compare::FCMP_OLE, Compare::ICMP_ULE);
    default: throw InternalError("this operation is not a comparison");
  }
}

Value* FunctionEmitter::arithmetic(const Expr& expr) {
  Value* a = value_of(expr[0]);
  Value* b = expr->operands.size() > 1 ? value_of(expr[1]) : nullptr;
  const bool is_real = is_float(expr[0].scalar());
  const bool has_sign = is_signed(expr[0].scalar());
  const auto overflows = [&](Intrinsic::ID id) {
    return ir_.CreateExtractValue(ir_.CreateBinaryIntrinsic(id, a, b), 1);
  };
  switch (expr.op()) {
    case Op::add: return is_real ? ir_.CreateFAdd(a, b) : ir_.CreateAdd(a, b);
    case Op::sub: return is_real ? ir_.CreateFSub(a, b) : ir_.CreateSub(a, b);
    case Op::mul: return is_real ? ir_.CreateFMul(a, b) : ir_.CreateMul(a, b);
    case Op::div: return ir_.CreateFDiv(a, b);
    case Op::neg: return is_real ? ir_.CreateFNeg(a) : ir_.CreateNeg(a);
    case Op::quotient: return ir_.CreateUDiv(a, b);
    case Op::remainder: return ir_.CreateURem(a, b);
    case Op::min:
      return ir_.CreateBinaryIntrinsic(has_sign ? Intrinsic::smin : Intrinsic::umin, a, b);
    case Op::max:
      return ir_.CreateBinaryIntrinsic(has_sign ? Intrinsic::smax : Intrinsic::umax, a, b);
    case Op::abs:
      return is_real ? ir_.CreateUnaryIntrinsic(Intrinsic::fabs, a)
                     : ir_.CreateBinaryIntrinsic(Intrinsic::abs, a, ir_.getFalse());
    case Op::shl_in_range: return ir_.CreateShl(a, b);
    case Op::shr_in_range: return has_sign ? ir_.CreateAShr(a, b) : ir_.CreateLShr(a, b);
    case Op::bit_and:
    case Op::logical_and: return ir_.CreateAnd(a, b);
    case Op::bit_or:
    case Op::logical_or: return ir_.CreateOr(a, b);
    case Op::bit_xor: return ir_.CreateXor(a, b);
    case Op::bit_not:
    case Op::logical_not: return ir_.CreateNot(a);
    case Op::popcount: return ir_.CreateUnaryIntrinsic(Intrinsic::ctpop, a);
    case Op::clz: return ir_.CreateBinaryIntrinsic(Intrinsic::ctlz, a, ir_.getFalse());
    case Op::trunc: return ir_.CreateUnaryIntrinsic(Intrinsic::trunc, a);
    case Op::floor: return ir_.CreateUnaryIntrinsic(Intrinsic::floor, a);
    case Op::ceil: return ir_.CreateUnaryIntrinsic(Intrinsic::ceil, a);
    case Op::round: return ir_.CreateUnaryIntrinsic(Intrinsic::roundeven, a);
    case Op::sqrt: return ir_.CreateUnaryIntrinsic(Intrinsic::sqrt, a);
    case Op::scale: return scaled(ir_, a, b, expr.type());
    case Op::is_nan: return ir_.CreateFCmpUNO(a, a);
    case Op::fma: {
      if (!capabilities_.has_fma && !builder_.platform.has_exact_fma) return emulated_fma(expr);
      std::array operands = {a, b, value_of(expr[2])};
      for (Value*& operand : operands) operand = constant_from_memory(ir_, operand, capabilities_);
      return ir_.CreateIntrinsic(Intrinsic::fma, {a->getType()}, operands);
    }
    case Op::add_overflows: return overflows(Intrinsic::sadd_with_overflow);
    case Op::sub_overflows: return overflows(Intrinsic::ssub_with_overflow);
    case Op::mul_overflows: return overflows(Intrinsic::smul_with_overflow);
    case Op::advance: return ir_.CreateGEP(ir_.getInt8Ty(), a, b);
    default: throw InternalError("the operation " + to_string(expr.op()) + " was not legalized");
  }
}

Value* FunctionEmitter::compute(const Expr& expr) {
  const Op op = expr.op();
  if (is_comparison(op)) return comparison(expr);
  if (is_math_function(op)) return library_call(expr);
  if (has_class(op, OpClass::vector)) return vector_operation(expr);
  if (has_class(op, OpClass::fixed_point)) return by_instruction(expr);
  switch (op) {
    case Op::rsqrt_estimate:
    case Op::truncate_or_lowest:
    case Op::round_or_lowest: return by_instruction(expr);
    case Op::constant:
      return is_float(expr.scalar())
                 ? llvm::ConstantFP::get(builder_.type_of(expr.type()), expr->real)
                 : llvm::ConstantInt::get(builder_.type_of(expr.type()),
                                          static_cast<uint64_t>(expr->integer));
    case Op::load: return load(expr);
    case Op::cast:
    case Op::bitcast:
    case Op::address:
    case Op::truncate:
    case Op::half_to_float:
    case Op::float_to_half: return conversion(expr);
    case Op::select: {
      Value* condition = value_of(expr[0].op() == Op::broadcast ? expr[0][0] : expr[0]);
      Value* if_true = value_of(expr[1]);
      return ir_.CreateSelect(condition, if_true, value_of(expr[2]));
    }
    case Op::select_rare: {
      Value* condition = value_of(expr[0]);
      Value* usual = value_of(expr[2]);
      return either(
          any_lane(condition),
          [&] { return ir_.CreateSelect(condition, value_of(expr[1]), usual); },
          [&] { return usual; }, true);
    }
    case Op::field: return read_field(expr);
    case Op::may_overlap: return may_overlap(expr);
    default: return arithmetic(expr);
  }
}

}  // namespace stridegen::targets
