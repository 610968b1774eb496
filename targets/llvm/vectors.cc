// Translates the operations that move values between lanes, and those that have a row in the
// target's table of instructions.
#include <llvm/Analysis/VectorUtils.h>

#include "targets/llvm/emitter.h"
#include "targets/llvm/instructions.h"
#include "tir/instruction_selection.h"
#include "tir/print.h"

namespace stridegen::targets {

using namespace tir;
using llvm::Value;

namespace {

// One shuffle of two operands. That is the form from which LLVM selects st2, st3 and st4.
Value* interleaved(llvm::IRBuilder<>& ir, const std::vector<Value*>& parts, int lanes) {
  const auto count = static_cast<int>(parts.size());
  const int half = (count + 1) / 2;
  Value* first = concatenated(ir, {parts.begin(), parts.begin() + half});
  Value* second = concatenated(ir, {parts.begin() + half, parts.end()});
  return ir.CreateShuffleVector(first, part_of(ir, second, (count - half) * lanes, 0, half * lanes),
                                llvm::createInterleaveMask(lanes, count));
}

}  // namespace

Value* FunctionEmitter::shuffled(const Expr& expr) {
  std::vector<Value*> parts;
  for (const Expr& operand : expr->operands) parts.push_back(value_of(operand));
  if (expr.op() == Op::interleave) return interleaved(ir_, parts, expr[0].lanes());
  const std::vector<int>& lanes = expr->immediates;
  if (expr[0].lanes() == 1) {
    if (expr.lanes() == 1) return parts[lanes[0]];
    Value* vector = llvm::PoisonValue::get(builder_.type_of(expr.type()));
    for (size_t lane = 0; lane < lanes.size(); ++lane)
      vector = ir_.CreateInsertElement(vector, parts[lanes[lane]], lane);
    return vector;
  }
  if (parts.size() == 2 && expr.lanes() > 1)
    return ir_.CreateShuffleVector(parts[0], parts[1], lanes);
  Value* all = concatenated(ir_, parts);
  return expr.lanes() == 1 ? ir_.CreateExtractElement(all, lanes[0])
                           : ir_.CreateShuffleVector(all, lanes);
}

// Applies the instruction to one register of the operands after another.
Value* FunctionEmitter::by_instruction(const Expr& expr) {
  const Instruction* instruction = instruction_for(expr, capabilities_);
  if (instruction == nullptr)
    throw InternalError("the operation " + to_string(expr.op()) + " was not legalized");
  const int width = instruction->lanes;
  std::vector<Value*> results;
  for (int first = 0; first < expr.lanes(); first += width) {
    std::vector<Value*> operands;
    for (const Expr& operand : expr->operands) {
      const bool is_table = expr.op() == Op::lookup && operands.empty();
      const int ratio = operand.lanes() / expr.lanes();
      operands.push_back(is_table ? value_of(operand)
                                  : part_of(ir_, value_of(operand), operand.lanes(), first * ratio,
                                            width * ratio));
    }
    results.push_back(emit_instruction(ir_, builder_.platform, *instruction,
                                       builder_.type_of({expr.scalar(), width}), operands));
  }
  return part_of(ir_, concatenated(ir_, results), expr.lanes(), 0, expr.lanes());
}

Value* FunctionEmitter::vector_operation(const Expr& expr) {
  switch (expr.op()) {
    case Op::broadcast: return ir_.CreateVectorSplat(expr.lanes(), value_of(expr[0]));
    case Op::ramp: {
      Value* base = ir_.CreateVectorSplat(expr.lanes(), value_of(expr[0]));
      Value* stride = ir_.CreateVectorSplat(expr.lanes(), value_of(expr[1]));
      return ir_.CreateAdd(
          base, ir_.CreateMul(stride, ir_.CreateStepVector(builder_.type_of(expr.type()))));
    }
    case Op::shuffle:
    case Op::interleave: return shuffled(expr);
    case Op::deinterleave:
      return ir_.CreateShuffleVector(
          value_of(expr[0]),
          llvm::createStrideMask(expr->immediates[0], expr->immediates[1], expr.lanes()));
    case Op::reinterpret:
      return ir_.CreateBitCast(value_of(expr[0]), builder_.type_of(expr.type()));
    case Op::fold_lanes: return ir_.CreateAndReduce(value_of(expr[0]));  // others are expanded
    case Op::prefix_mask: return prefix_mask_value(expr);
    case Op::if_else: return chosen_side(expr, true);
    default: return by_instruction(expr);
  }
}

}  // namespace stridegen::targets
