// Contiguous loads and stores under a prefix mask, as in the tail of a vectorised loop.
//
// They are split into unmasked accesses whose sizes are powers of two, one for each bit of the lane
// count: 7 of 8 lanes are accessed as 4 + 2 + 1. That is several times as fast as a masked store on
// AMD's processors before AVX-512, and as a scalar loop on processors without masked accesses.
#include <llvm/Analysis/VectorUtils.h>

#include <bit>

#include "targets/llvm/emitter.h"

namespace stridegen::targets {

using namespace tir;
using llvm::Value;

namespace {

int lanes_of(const Value* vector) {
  return static_cast<int>(llvm::cast<llvm::FixedVectorType>(vector->getType())->getNumElements());
}

// Lanes past the vector's end are zero.
Value* part_of(llvm::IRBuilder<>& ir, Value* vector, int first, int count) {
  auto lanes = llvm::createSequentialMask(first, count, 0);
  for (int& lane : lanes) lane = std::min(lane, lanes_of(vector));
  return ir.CreateShuffleVector(vector, llvm::Constant::getNullValue(vector->getType()), lanes);
}

}  // namespace

Expr leading_lanes(const Expr& predicate) {
  const int lanes = predicate.lanes();
  if (predicate.op() == Op::broadcast) return select(predicate[0], lanes, 0);
  if (predicate.op() == Op::logical_and) {
    const Expr first = leading_lanes(predicate[0]);
    const Expr second = first.defined() ? leading_lanes(predicate[1]) : first;
    return second.defined() ? min(first, second) : second;
  }
  // Matches the tail mask that the vectoriser emits: ramp(0, 1) < broadcast(bound), or <=.
  if ((predicate.op() != Op::lt && predicate.op() != Op::le) ||
      predicate[0] != ramp(make_int(0, Scalar::i32), make_int(1, Scalar::i32), lanes) ||
      predicate[1].op() != Op::broadcast)
    return {};
  return max(cast(Scalar::index, predicate[1][0]) + (predicate.op() == Op::le ? 1 : 0), 0);
}

void FunctionEmitter::store_leading(const Run& run, Value* value, bool streams) {
  const int lanes = run.type.lanes;
  const auto write = [&](Value* address, Value* part) {
    store_dense({address, nullptr, {run.type.scalar, lanes_of(part)}, nullptr}, part, streams);
    return nullptr;
  };
  const auto whole = [&] { return write(run.first, value); };
  Value* count = value_of(run.count);
  either(ir_.CreateICmpSGE(count, ir_.getInt64(lanes)), whole, [&] {
    Value* rest = value;
    Value* address = run.first;
    for (auto piece = static_cast<int>(std::bit_floor(lanes - 1U)); piece > 0; piece /= 2) {
      Value* low = part_of(ir_, rest, 0, piece);
      Value* stored = ir_.CreateAnd(count, piece);
      rest = either(
          ir_.CreateIsNotNull(stored),
          [&] {
            write(address, low);
            return part_of(ir_, rest, piece, piece);
          },
          [&] { return low; });
      address = element_address(address, stored, run.type.scalar);
    }
    return nullptr;
  });
}

Value* FunctionEmitter::load_leading(const Run& run) {
  const int lanes = run.type.lanes;
  const llvm::Align align(bytes(run.type.scalar));
  llvm::Type* element = builder_.stored_type_of(run.type.scalar);
  const auto read = [&](Value* address, int width) {
    return ir_.CreateAlignedLoad(llvm::FixedVectorType::get(element, width), address, align);
  };
  Value* count = value_of(run.count);
  return either(
      ir_.CreateICmpSGE(count, ir_.getInt64(lanes)), [&] { return read(run.first, lanes); },
      [&] {
        Value* later = llvm::Constant::getNullValue(llvm::FixedVectorType::get(element, 1));
        for (int piece = 1; piece < lanes; piece *= 2) {
          later = either(
              ir_.CreateIsNotNull(ir_.CreateAnd(count, piece)),
              [&] {
                Value* before = ir_.CreateAnd(count, ir_.getInt64(-2 * piece));
                Value* own = read(element_address(run.first, before, run.type.scalar), piece);
                return llvm::concatenateVectors(ir_, {own, later});
              },
              [&] { return part_of(ir_, later, 0, 2 * piece); });
        }
        return part_of(ir_, later, 0, lanes);
      });
}

}  // namespace stridegen::targets
