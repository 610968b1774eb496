#include "targets/llvm/wasm_selection.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicsWebAssembly.h>

#include <array>

#include "targets/llvm/instructions.h"

namespace stridegen::targets {
namespace {

using llvm::Value;

constexpr int register_bytes = 16;
constexpr unsigned register_bits = 8 * register_bytes;

// Extends integers by doubling their width, one register at a time. LLVM would otherwise shuffle a
// register's high half down first, and engines are slow at general shuffles.
Value* extended(llvm::IRBuilder<>& ir, Value* value, unsigned bits, bool has_sign) {
  const unsigned own_bits = value->getType()->getScalarSizeInBits();
  const unsigned lanes = lanes_of(value);
  if (own_bits == bits || own_bits * lanes % register_bits != 0)
    return ir.CreateIntCast(value, value->getType()->getWithNewBitWidth(bits), has_sign);
  const unsigned half = register_bits / own_bits / 2;
  std::vector<Value*> parts;
  for (unsigned first = 0; first < lanes; first += 2 * half) {
    Value* whole = ir.CreateShuffleVector(value, llvm::createSequentialMask(first, 2 * half, 0));
    for (const unsigned start : {0U, half}) {
      Value* part = ir.CreateShuffleVector(whole, llvm::createSequentialMask(start, half, 0));
      Value* doubled = ir.CreateIntCast(part, part->getType()->getExtendedType(), has_sign);
      parts.push_back(extended(ir, doubled, bits, has_sign));
    }
  }
  return llvm::concatenateVectors(ir, parts);
}

// Null where LLVM does well. It would convert narrow integers to floats lane by lane.
Value* better_cast(llvm::CastInst& cast) {
  Value* source = cast.getOperand(0);
  const unsigned bits = source->getType()->getScalarSizeInBits();
  if (!source->getType()->isVectorTy() || bits < 8) return nullptr;
  llvm::IRBuilder<> ir(&cast);
  const bool has_sign = llvm::isa<llvm::SExtInst, llvm::SIToFPInst>(cast);
  if (llvm::isa<llvm::SExtInst, llvm::ZExtInst>(cast))
    return extended(ir, source, cast.getType()->getScalarSizeInBits(), has_sign);
  if (llvm::isa<llvm::SIToFPInst, llvm::UIToFPInst>(cast) && bits < 32)
    return ir.CreateSIToFP(extended(ir, source, 32, has_sign), cast.getType());
  return nullptr;
}

// Whether one register's lanes repeat a lane, zip two runs, are one run, or take every second lane.
// Processors have instructions for those, and engines recognise them.
bool is_regular(llvm::ArrayRef<int> picks) {
  return llvm::any_of(std::array{0, 1, 2, 4}, [&](int step) {
    for (size_t lane = 2; lane < picks.size(); ++lane) {
      if (picks[lane] >= 0 && picks[lane - 2] >= 0 && picks[lane] != picks[lane - 2] + step)
        return false;
    }
    return true;
  });
}

// One register of a shuffle's result, as the `or` of a swizzle of each register that it draws on.
Value* swizzled(llvm::IRBuilder<>& ir, llvm::ShuffleVectorInst& shuffle,
                llvm::ArrayRef<int> picks) {
  constexpr uint8_t zero_byte = 0x80;
  const auto width = static_cast<int>(picks.size());
  const int size = register_bytes / width;
  const int given = lanes_of(shuffle.getOperand(0));
  auto* bytes = llvm::FixedVectorType::get(ir.getInt8Ty(), register_bytes);
  Value* result = nullptr;
  for (int first = 0; first < 2 * given; first += width) {
    const auto is_here = [&](int pick) { return first <= pick && pick < first + width; };
    if (llvm::none_of(picks, is_here)) continue;
    std::vector<uint8_t> positions;
    for (int byte = 0; byte < register_bytes; ++byte) {
      const int pick = picks[byte / size];
      positions.push_back(is_here(pick) ? (pick - first) * size + byte % size : zero_byte);
    }
    Value* source = ir.CreateShuffleVector(shuffle.getOperand(first / given),
                                           llvm::createSequentialMask(first % given, width, 0));
    Value* part = ir.CreateIntrinsic(llvm::Intrinsic::wasm_swizzle, {},
                                     {ir.CreateBitCast(source, bytes),
                                      llvm::ConstantDataVector::get(ir.getContext(), positions)});
    result = result != nullptr ? ir.CreateOr(result, part) : part;
  }
  return ir.CreateBitCast(result,
                          llvm::FixedVectorType::get(shuffle.getType()->getScalarType(), width));
}

// Null where LLVM does well. V8 builds the mask of an irregular i8x16.shuffle on the stack each
// time that it runs, but keeps that of a swizzle in a register. Swizzles make RGB to grey three
// times as fast.
Value* better_shuffle(llvm::ShuffleVectorInst& shuffle) {
  const unsigned bits = shuffle.getType()->getScalarSizeInBits();
  if (bits != 8 && bits != 16) return nullptr;
  const auto width = static_cast<int>(register_bits / bits);
  if (lanes_of(&shuffle) % width != 0 || lanes_of(shuffle.getOperand(0)) % width != 0)
    return nullptr;
  std::vector<llvm::ArrayRef<int>> registers;
  for (int first = 0; first < lanes_of(&shuffle); first += width)
    registers.push_back(shuffle.getShuffleMask().slice(first, width));
  if (llvm::all_of(registers, is_regular)) return nullptr;
  llvm::IRBuilder<> ir(&shuffle);
  std::vector<Value*> parts;
  for (const llvm::ArrayRef<int> picks : registers) {
    parts.push_back(is_regular(picks) ? ir.CreateShuffleVector(shuffle.getOperand(0),
                                                               shuffle.getOperand(1), picks)
                                      : swizzled(ir, shuffle, picks));
  }
  return concatenated(ir, parts);
}

}  // namespace

void prepare_wasm_selection(llvm::Module& module) {
  for (llvm::Function& function : module) {
    for (llvm::Instruction& each : llvm::make_early_inc_range(llvm::instructions(function))) {
      Value* better = nullptr;
      if (auto* cast = llvm::dyn_cast<llvm::CastInst>(&each)) better = better_cast(*cast);
      if (auto* shuffle = llvm::dyn_cast<llvm::ShuffleVectorInst>(&each))
        better = better_shuffle(*shuffle);
      if (better == nullptr) continue;
      each.replaceAllUsesWith(better);
      each.eraseFromParent();
    }
  }
}

}  // namespace stridegen::targets
