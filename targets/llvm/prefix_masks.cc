// Prefix masks, and contiguous loads and stores under them, as in the tail of a vectorised loop.
//
// The accesses are split into unmasked ones whose sizes are powers of two, one for each bit of the
// lane count: 7 of 8 lanes are accessed as 4 + 2 + 1. That is several times as fast as a masked
// store on AMD's processors before AVX-512, and as a scalar loop on processors without masked
// accesses.
#include <llvm/Analysis/VectorUtils.h>

#include <bit>

#include "targets/llvm/emitter.h"
#include "targets/llvm/instructions.h"

namespace stridegen::targets {

using namespace tir;
using llvm::Value;

namespace {

// Lanes past the vector's end are zero.
Value* zero_padded_part_of(llvm::IRBuilder<>& ir, Value* vector, int first, int count) {
  auto lanes = llvm::createSequentialMask(first, count, 0);
  for (int& lane : lanes) lane = std::min(lane, lanes_of(vector));
  return ir.CreateShuffleVector(vector, llvm::Constant::getNullValue(vector->getType()), lanes);
}

}  // namespace

// A comparison of the lanes' numbers, or for a long mask in mask registers a shift for each 64
// lanes.
Value* FunctionEmitter::prefix_mask_value(const Expr& expr) {
  constexpr int word_lanes = 64;
  const int lanes = expr.lanes();
  if (!capabilities_.can_mask(Scalar::u8) || lanes <= capabilities_.lanes_of(Scalar::i32)) {
    // So long a mask is mostly for bytes.
    const bool is_long = lanes >= 2 * capabilities_.vector_bytes && lanes <= INT8_MAX;
    const Scalar type = is_long ? Scalar::i8 : Scalar::i32;
    const Expr numbers = ramp(make_int(0, type), make_int(1, type), lanes);
    return value_of(lt(numbers, cast(type, is_long ? clamp(expr[0], 0, lanes) : expr[0])));
  }
  std::vector<Value*> words;
  for (int first = 0; first < lanes; first += word_lanes) {
    const Expr count = clamp(expr[0], first, first + word_lanes) - first;
    const Expr below = apply(Op::shl_in_range, {1, count & (word_lanes - 1)}) - 1;
    words.push_back(ir_.CreateBitCast(value_of(select(lt(count, word_lanes), below, -1)),
                                      builder_.type_of({Scalar::boolean, word_lanes})));
  }
  return zero_padded_part_of(ir_, concatenated(ir_, words), 0, lanes);
}

void FunctionEmitter::store_prefix(const Run& run, Value* value, bool streams) {
  const int lanes = run.type.lanes;
  const auto write = [&](Value* address, Value* part) {
    store_dense({address, nullptr, {run.type.scalar, lanes_of(part)}, nullptr}, part, streams);
    return nullptr;
  };
  const auto whole = [&] { return write(run.first, value); };
  Value* count = value_of(max(run.count, 0));
  either(ir_.CreateICmpSGE(count, ir_.getInt64(lanes)), whole, [&] {
    Value* rest = value;
    Value* address = run.first;
    for (auto piece = static_cast<int>(std::bit_floor(lanes - 1U)); piece > 0; piece /= 2) {
      Value* low = zero_padded_part_of(ir_, rest, 0, piece);
      Value* stored = ir_.CreateAnd(count, piece);
      rest = either(
          ir_.CreateIsNotNull(stored),
          [&] {
            write(address, low);
            return zero_padded_part_of(ir_, rest, piece, piece);
          },
          [&] { return low; });
      address = element_address(address, stored, run.type.scalar);
    }
    return nullptr;
  });
}

// Loads `count` elements, which are fewer than the type has lanes.
Value* FunctionEmitter::load_in_pieces(Value* first, Value* count, Type type) {
  llvm::Type* element = builder_.stored_type_of(type.scalar);
  Value* later = llvm::Constant::getNullValue(llvm::FixedVectorType::get(element, 1));
  for (int piece = 1; piece < type.lanes; piece *= 2) {
    later = either(
        ir_.CreateIsNotNull(ir_.CreateAnd(count, piece)),
        [&] {
          Value* before = ir_.CreateAnd(count, ir_.getInt64(-2 * piece));
          Value* own = ir_.CreateAlignedLoad(llvm::FixedVectorType::get(element, piece),
                                             element_address(first, before, type.scalar),
                                             llvm::Align(bytes(type.scalar)));
          return llvm::concatenateVectors(ir_, {own, later});
        },
        [&] { return zero_padded_part_of(ir_, later, 0, 2 * piece); });
  }
  return zero_padded_part_of(ir_, later, 0, type.lanes);
}

Value* FunctionEmitter::load_prefix(const Run& run) {
  const Scalar element = run.type.scalar;
  const int lanes = run.type.lanes;
  const int width = capabilities_.lanes_of(element);
  const auto read = [&](Value* address, int count) {
    return ir_.CreateAlignedLoad(
        llvm::FixedVectorType::get(builder_.stored_type_of(element), count), address,
        llvm::Align(bytes(element)));
  };
  const Expr count = clamp(run.count, 0, lanes);
  if (lanes <= width) {
    return either(
        value_of(eq(count, lanes)), [&] { return read(run.first, lanes); },
        [&] { return load_in_pieces(run.first, value_of(count), run.type); });
  }
  // Of several registers, at most one is partly filled. It goes through a stack slot, from which
  // the empty registers load too, so that only this one needs branches.
  const Expr in_full_registers = count & -width;
  Value* partial = load_in_pieces(element_address(run.first, value_of(in_full_registers), element),
                                  value_of(count & (width - 1)), {element, width});
  Value* slot = spill_slot(partial->getType());
  ir_.CreateStore(partial, slot);
  std::vector<Value*> registers;
  for (int first = 0; first < lanes; first += width) {
    Value* own = element_address(run.first, ir_.getInt64(first), element);
    registers.push_back(
        read(ir_.CreateSelect(value_of(lt(first, in_full_registers)), own, slot), width));
  }
  return zero_padded_part_of(ir_, llvm::concatenateVectors(ir_, registers), 0, lanes);
}

}  // namespace stridegen::targets
