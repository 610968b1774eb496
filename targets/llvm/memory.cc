// Translates loads and stores. group_accesses has already made all it could contiguous, so a vector
// access is either contiguous or done lane by lane. A masked one uses the processor's masked
// instructions where it has them, and else goes by pieces (prefix_masks.cc) or lane by lane.
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/InlineAsm.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "targets/llvm/emitter.h"

namespace stridegen::targets {
namespace {

using namespace tir;
using llvm::Value;

constexpr int max_mask_bits = 64;

// LLVM selects ld3, st3 and its best x86 shuffle sequences for bytes only for one access to all the
// interleaved data. But plain shuffles are better where one instruction permutes a register's
// bytes.
bool keeps_interleaved_whole(Type type, const Capabilities& capabilities) {
  return capabilities.interleaves_accesses ||
         (bytes(type.scalar) == 1 &&
          std::ranges::none_of(capabilities.instructions, [](const Instruction& each) {
            return each.op == Op::lookup && each.lanes > 16 && each.result == Scalar::u8 &&
                   each.terms == each.lanes;
          }));
}

// The vector of i32 in an index that is such a vector, or a scalar plus one. Otherwise undefined.
Expr short_offsets_in(const Expr& index) {
  const Expr& varying = index.op() == Op::add && index[0].op() == Op::broadcast ? index[1] : index;
  return varying.op() == Op::cast && varying[0].scalar() == Scalar::i32 ? varying[0] : Expr();
}

// Whether the indices are a, a + 1 and so on, for elements that make up one scalar word.
bool are_words(const Exprs& indices, Scalar element) {
  for (int i = 1; i < std::ssize(indices); ++i) {
    if (indices[i] != indices[0] + i) return false;
  }
  return std::has_single_bit(indices.size()) && indices.size() * bytes(element) <= 8 &&
         short_offsets_in(indices[0]).defined();
}

void prefetch(llvm::IRBuilder<>& ir, Value* address, Type type, bool is_near) {
  for (int offset = 0; offset < type.lanes * bytes(type.scalar); offset += cache_line) {
    ir.CreateIntrinsic(llvm::Intrinsic::prefetch, {ir.getPtrTy()},
                       {ir.CreateConstGEP1_64(ir.getInt8Ty(), address, offset), ir.getInt32(0),
                        ir.getInt32(is_near ? 3 : 2), ir.getInt32(1)});
  }
}

// Hides a mask from the optimiser, by passing it through empty inline assembly in a vector
// register.
Value* opaque_mask(llvm::IRBuilder<>& ir, Value* mask, llvm::Type* loaded) {
  llvm::Type* signs = llvm::VectorType::getInteger(llvm::cast<llvm::VectorType>(loaded));
  llvm::CallInst* copy = ir.CreateCall(
      llvm::InlineAsm::get(llvm::FunctionType::get(signs, {signs}, false), "", "=x,0", false),
      {ir.CreateSExt(mask, signs)});
  copy->setDoesNotAccessMemory();
  copy->setDoesNotThrow();
  copy->addFnAttr(llvm::Attribute::WillReturn);
  return ir.CreateIsNeg(copy);
}

}  // namespace

Value* FunctionEmitter::element_address(Value* base, Value* index, Scalar element) {
  return ir_.CreateGEP(builder_.stored_type_of(element), base, index);
}

Value* FunctionEmitter::lane_of(const Expr& expr, int lane) {
  if (is_uniform(expr)) return value_of(as_scalar(expr));
  if (expr.op() == Op::ramp) return value_of(expr[0] + expr[1] * lane);
  if (expr.op() == Op::shuffle && expr->operands.size() == 1)
    return lane_of(expr[0], expr->immediates[lane]);
  // Vectors of 64-bit lanes are slow, so an address's sums and products are made lane by lane.
  if (expr.scalar() == Scalar::index && (expr.op() == Op::add || expr.op() == Op::mul) &&
      expr->depth < 24) {
    Value* first = lane_of(expr[0], lane);
    Value* second = lane_of(expr[1], lane);
    return expr.op() == Op::add ? ir_.CreateAdd(first, second) : ir_.CreateMul(first, second);
  }
  if (expr.op() == Op::cast && is_integer(expr.scalar()) && is_integer(expr[0].scalar())) {
    return ir_.CreateIntCast(lane_of(expr[0], lane), builder_.type_of(expr.scalar()),
                             is_signed(expr[0].scalar()));
  }
  return ir_.CreateExtractElement(value_of(expr), lane);
}

// The base address that the last index is added to. For a paged buffer it is loaded from the page
// table, which is not read where `is_needed` is false.
Value* FunctionEmitter::base_of(const Buffer& buffer, const Exprs& indices, int lane,
                                Value* is_needed) {
  if (buffer->scope == Scope::table) {
    llvm::Constant*& table = builder_.tables[buffer->handle->id];
    if (table != nullptr) return table;
    llvm::Type* element = builder_.stored_type_of(buffer->element);
    std::vector<llvm::Constant*> values;
    for (const Expr& each : buffer->constants) {
      values.push_back(
          llvm::cast<llvm::Constant>(ir_.CreateZExtOrBitCast(value_of(each), element)));
    }
    return table = builder_.constant_data(
               llvm::ConstantArray::get(llvm::ArrayType::get(element, values.size()), values),
               "table." + buffer->name);
  }
  Value* handle = value_of(buffer->handle);
  if (buffer->scope != Scope::paged) return handle;
  Value* entry = ir_.CreateGEP(ir_.getPtrTy(), handle, lane_of(indices[0], lane));
  return ir_.CreateLoad(ir_.getPtrTy(), is_needed != nullptr
                                            ? ir_.CreateSelect(is_needed, entry, dummy_slot())
                                            : entry);
}

// The address of the element `at`, for an access whose lanes are all in one row or page.
Value* FunctionEmitter::address_in_row(const Buffer& buffer, const Exprs& indices, const Expr& at,
                                       Value* mask) {
  if (Value* address = indices.size() == 1 ? advancing_address(buffer, at) : nullptr)
    return address;
  Value* base =
      base_of(buffer, indices, 0, mask != nullptr && indices.size() > 1 ? any_lane(mask) : nullptr);
  return element_address(base, value_of(at), buffer->element);
}

// The address of one lane. A masked-off lane gets a dummy stack slot's, which avoids a branch.
Value* FunctionEmitter::lane_address(const Buffer& buffer, const Exprs& indices, int lane,
                                     Value* mask) {
  if (mask == nullptr && std::ranges::all_of(indices, is_uniform))
    return address_in_row(buffer, indices, as_scalar(indices.back()), nullptr);
  Value* is_needed = mask != nullptr ? ir_.CreateExtractElement(mask, lane) : nullptr;
  Value* base = base_of(buffer, indices, lane, is_needed);
  Value* address = element_address(base, lane_of(indices.back(), lane), buffer->element);
  return mask != nullptr ? ir_.CreateSelect(is_needed, address, dummy_slot()) : address;
}

// A stack slot for a vector. One of each type serves the whole function, as no two uses overlap.
Value* FunctionEmitter::spill_slot(llvm::Type* type) {
  Value*& slot = spill_slots_[type];
  if (slot == nullptr) slot = stack_slot(type, "lanes");
  return slot;
}

Value* FunctionEmitter::dummy_slot() {
  if (dummy_slot_ != nullptr) return dummy_slot_;
  dummy_slot_ = stack_slot(ir_.getInt64Ty(), "nowhere");
  llvm::IRBuilder<>(prologue_->getTerminator()).CreateStore(ir_.getInt64(0), dummy_slot_);
  return dummy_slot_;
}

void FunctionEmitter::copy_lanes(const Run& run, Value* lanes_in_memory, bool stores) {
  const int size = bytes(run.type.scalar);
  Value* step = ir_.CreateMul(run.stride, ir_.getInt64(size));
  for (int first = 0; first < run.type.lanes; first += max_mask_bits) {
    const int count = std::min(max_mask_bits, run.type.lanes - first);
    Value* part = ir_.CreateShuffleVector(run.mask, llvm::createSequentialMask(first, count, 0));
    Value* mask_bits =
        ir_.CreateZExt(ir_.CreateBitCast(part, ir_.getIntNTy(count)), ir_.getInt64Ty());
    Value* far =
        element_address(run.first, ir_.CreateMul(run.stride, ir_.getInt64(first)), run.type.scalar);
    Value* near = element_address(lanes_in_memory, ir_.getInt64(first), run.type.scalar);
    Value* dense = ir_.getInt64(size);
    ir_.CreateCall(builder_.lane_copier(size),
                   stores ? std::vector{far, step, near, dense, mask_bits}
                          : std::vector{near, dense, far, step, mask_bits});
  }
}

// ---- Loads ----

Value* FunctionEmitter::gather(const Run& run) {
  llvm::Type* type = builder_.stored_type_of(run.type);
  if (run.mask != nullptr) {
    Value* slot = spill_slot(type);
    ir_.CreateStore(llvm::Constant::getNullValue(type), slot);
    copy_lanes(run, slot, false);
    return ir_.CreateLoad(type, slot);
  }
  // Increments one pointer, so as not to hold each multiple of the stride in a register.
  Value* vector = llvm::PoisonValue::get(type);
  Value* address = run.first;
  for (int lane = 0; lane < run.type.lanes; ++lane) {
    if (lane > 0) address = element_address(address, run.stride, run.type.scalar);
    vector = ir_.CreateInsertElement(vector, ir_.CreateLoad(type->getScalarType(), address), lane);
  }
  return vector;
}

// Loads `count` adjacent elements from each of `starts`, which is a scalar plus 32-bit offsets. The
// offsets go through the stack, since a scalar load is cheaper than extracting a lane.
Value* FunctionEmitter::gather_words(const Buffer& buffer, const Expr& starts, int count) {
  Value* base = base_of(buffer, {starts}, 0, nullptr);
  if (starts.op() == Op::add) base = element_address(base, value_of(starts[0][0]), buffer->element);
  Value* offsets = value_of(short_offsets_in(starts));
  Value* slot = spill_slot(offsets->getType());
  ir_.CreateStore(offsets, slot, true);
  llvm::Type* word = ir_.getIntNTy(count * bytes(buffer->element) * 8);
  Value* words = llvm::PoisonValue::get(llvm::FixedVectorType::get(word, starts.lanes()));
  for (int lane = 0; lane < starts.lanes(); ++lane) {
    Value* offset = ir_.CreateLoad(ir_.getInt32Ty(),
                                   ir_.CreateConstGEP1_32(ir_.getInt32Ty(), slot, lane), true);
    Value* address =
        element_address(base, ir_.CreateSExt(offset, ir_.getInt64Ty()), buffer->element);
    words = ir_.CreateInsertElement(
        words, ir_.CreateAlignedLoad(word, address, llvm::Align(bytes(buffer->element))), lane);
  }
  return ir_.CreateBitCast(words,
                           builder_.stored_type_of(Type{buffer->element, count * starts.lanes()}));
}

Value* FunctionEmitter::load_dense(const Run& run) {
  llvm::Type* type = builder_.stored_type_of(run.type);
  const llvm::Align align(bytes(run.type.scalar));
  const int width = capabilities_.lanes_of(run.type.scalar);
  if (run.mask == nullptr) {
    if (bytes(run.type.scalar) > 1 || keeps_interleaved_whole(run.type, capabilities_) ||
        run.type.lanes <= width || run.type.lanes % width != 0)
      return ir_.CreateAlignedLoad(type, run.first, align);
    std::vector<Value*> registers;
    for (int first = 0; first < run.type.lanes; first += width) {
      registers.push_back(ir_.CreateAlignedLoad(
          builder_.stored_type_of(Type{run.type.scalar, width}),
          element_address(run.first, ir_.getInt64(first), run.type.scalar), align));
    }
    return llvm::concatenateVectors(ir_, registers);
  }
  if (!capabilities_.can_mask(run.type.scalar))
    return run.count.defined() ? load_prefix(run) : gather(run);
  const bool has_mask_registers = capabilities_.min_masked_bytes == 1;
  if (has_mask_registers || run.type.lanes <= width) {
    return ir_.CreateMaskedLoad(type, run.first, align, run.mask,
                                llvm::Constant::getNullValue(type));
  }
  // When LLVM 19 splits an AVX2 masked load into registers and finds one part's mask empty, it may
  // load that part unmasked. So the load is split here, and the masks are hidden from LLVM.
  llvm::Type* part_type = builder_.stored_type_of(Type{run.type.scalar, width});
  Value* none = llvm::Constant::getNullValue(run.mask->getType());
  std::vector<Value*> parts;
  for (int first = 0; first < run.type.lanes; first += width) {
    auto lanes = llvm::createSequentialMask(first, width, 0);
    for (int& lane : lanes) lane = std::min(lane, run.type.lanes);
    // LLVM packs a long mask into bytes, so recomputing a part is cheaper than extracting it.
    const Scalar word = integer_type(bits(run.type.scalar), true);
    Value* mask = run.count.defined()
                      ? value_of(lt(ramp(make_int(first, word), make_int(1, word), width),
                                    cast(word, run.count)))
                      : ir_.CreateShuffleVector(run.mask, none, lanes);
    parts.push_back(ir_.CreateMaskedLoad(
        part_type, element_address(run.first, ir_.getInt64(first), run.type.scalar), align,
        opaque_mask(ir_, mask, part_type), llvm::Constant::getNullValue(part_type)));
  }
  return ir_.CreateShuffleVector(llvm::concatenateVectors(ir_, parts),
                                 llvm::createSequentialMask(0, run.type.lanes, 0));
}

Value* FunctionEmitter::load(const Expr& expr) {
  const Buffer& buffer = expr->buffer;
  const Exprs indices = indices_of(expr);
  const Expr& index = indices.back();
  const Expr& predicate = predicate_of(expr);
  llvm::Type* type = builder_.stored_type_of(expr.type());
  Value* mask = is_uniform(predicate) ? nullptr : value_of(predicate);
  const bool is_one_row = is_uniform(indices[0]) || indices.size() == 1;

  const auto read = [&]() -> Value* {
    if (is_one_row && is_uniform(index)) {
      Value* address = address_in_row(buffer, indices, as_scalar(index), mask);
      if (mask != nullptr) {
        const Expr count = prefix_length(predicate);
        Value* is_needed = count.defined() ? value_of(lt(0, count)) : any_lane(mask);
        address = ir_.CreateSelect(is_needed, address, dummy_slot());
      }
      Value* one = ir_.CreateLoad(type->getScalarType(), address);
      return expr.lanes() == 1 ? one : ir_.CreateVectorSplat(expr.lanes(), one);
    }
    if (is_one_row && index.op() == Op::ramp) {
      const Run run = {address_in_row(buffer, indices, index[0], mask), value_of(index[1]),
                       expr.type(), mask, prefix_length(predicate)};
      return is_integer(index[1], 1) ? load_dense(run) : gather(run);
    }
    if (const Exprs runs = index.op() == Op::interleave ? index->operands : Exprs{index};
        indices.size() == 1 && mask == nullptr && are_words(runs, buffer->element))
      return gather_words(buffer, runs[0], static_cast<int>(runs.size()));
    Value* vector = llvm::PoisonValue::get(type);
    for (int lane = 0; lane < expr.lanes(); ++lane) {
      vector = ir_.CreateInsertElement(
          vector, ir_.CreateLoad(type->getScalarType(), lane_address(buffer, indices, lane, mask)),
          lane);
    }
    return vector;
  };
  Value* value = mask != nullptr ? read() : either(value_of(as_scalar(predicate)), read, [&] {
    return llvm::Constant::getNullValue(type);
  });
  return buffer->element == Scalar::boolean ? ir_.CreateIsNotNull(value) : value;
}

// ---- Stores ----

void FunctionEmitter::scatter(const Run& run, Value* value) {
  if (run.mask != nullptr) {
    Value* slot = spill_slot(value->getType());
    ir_.CreateStore(value, slot);
    copy_lanes(run, slot, true);
    return;
  }
  Value* address = run.first;
  for (int lane = 0; lane < run.type.lanes; ++lane) {
    if (lane > 0) address = element_address(address, run.stride, run.type.scalar);
    ir_.CreateStore(ir_.CreateExtractElement(value, lane), address);
  }
}

void FunctionEmitter::store_masked(const Run& run, Value* value, bool streams) {
  if (run.count.defined() && (streams || !capabilities_.can_mask(Scalar::u8)))
    return store_prefix(run, value, streams);
  if (!capabilities_.can_mask(run.type.scalar)) return scatter(run, value);
  // Skips the registers whose mask is empty: on AMD's processors even such a store is slow.
  const int width = capabilities_.lanes_of(run.type.scalar);
  for (int first = 0; first < run.type.lanes; first += width) {
    const auto lanes =
        llvm::createSequentialMask(first, std::min(width, run.type.lanes - first), 0);
    Value* mask = ir_.CreateShuffleVector(run.mask, lanes);
    const auto store_part = [&] {
      ir_.CreateMaskedStore(ir_.CreateShuffleVector(value, lanes),
                            element_address(run.first, ir_.getInt64(first), run.type.scalar),
                            llvm::Align(bytes(run.type.scalar)), mask);
      return nullptr;
    };
    either(first == 0 ? ir_.getTrue() : any_lane(mask), store_part, [] { return nullptr; });
  }
}

void FunctionEmitter::store_dense(const Run& run, Value* value, bool streams) {
  if (run.mask != nullptr) return store_masked(run, value, streams);
  constexpr int min_streamed = 16;  // bytes
  const int size = bytes(run.type.scalar);
  const int all_bytes = run.type.lanes * size;
  streams = streams && capabilities_.has_non_temporal_stores && all_bytes % min_streamed == 0;
  const bool is_on_stack = llvm::isa<llvm::AllocaInst>(llvm::getUnderlyingObject(run.first));
  if (!streams && (is_on_stack || all_bytes % capabilities_.vector_bytes != 0)) {
    ir_.CreateAlignedStore(value, run.first, llvm::Align(size));
    return;
  }
  // LLVM would store a wide vector's registers in any order, which upsets the processor's
  // prefetching and write combining. It keeps the order of volatile stores.
  const int part_bytes = std::gcd(all_bytes, capabilities_.vector_bytes);
  const int width = part_bytes / size;
  std::vector<Value*> parts;
  for (int first = 0; first < run.type.lanes; first += width)
    parts.push_back(ir_.CreateShuffleVector(value, llvm::createSequentialMask(first, width, 0)));
  const auto store_parts = [&](int alignment, llvm::MDNode* non_temporal) {
    for (int i = 0; i < std::ssize(parts); ++i) {
      Value* address = element_address(run.first, ir_.getInt64(i * width), run.type.scalar);
      ir_.CreateAlignedStore(parts[i], address, llvm::Align(alignment), parts.size() > 1)
          ->setMetadata(llvm::LLVMContext::MD_nontemporal, non_temporal);
    }
    return nullptr;
  };
  // Non-temporal stores need aligned addresses, so test for a register's alignment, then for the 16
  // bytes that malloc gives, and fall back on ordinary stores.
  const std::function<Value*(int)> store_if_aligned = [&](int unit) -> Value* {
    if (!streams || unit == 0) return store_parts(size, nullptr);
    Value* excess = ir_.CreateAnd(ir_.CreatePtrToInt(run.first, ir_.getInt64Ty()), unit - 1);
    llvm::MDNode* mark =
        llvm::MDNode::get(builder_.context, llvm::ConstantAsMetadata::get(ir_.getInt32(1)));
    return either(
        ir_.CreateIsNull(excess), [&] { return store_parts(unit, mark); },
        [&] { return store_if_aligned(unit > min_streamed ? min_streamed : 0); });
  };
  has_streamed_ = has_streamed_ || streams;
  store_if_aligned(part_bytes);
}

void FunctionEmitter::store(const Store& store) {
  const Buffer& buffer = store.buffer;
  const Expr& index = store.indices.back();
  const Type type = store.value.type();
  if (is_prefetch(store.mode)) {
    const auto fetch = [&] {
      prefetch(ir_, lane_address(buffer, store.indices, 0, nullptr), type,
               store.mode == StoreMode::prefetch_l1);
      return nullptr;
    };
    either(lane_of(store.predicate, 0), fetch, [] { return nullptr; });
    return;
  }
  const bool has_mask = !is_uniform(store.predicate);
  const auto write = [&]() -> Value* {
    Value* mask = has_mask ? value_of(store.predicate) : nullptr;
    Value* value = ir_.CreateZExtOrBitCast(value_of(store.value), builder_.stored_type_of(type));
    if (index.op() == Op::ramp && (store.indices.size() == 1 || is_uniform(store.indices[0]))) {
      Value* first = address_in_row(buffer, store.indices, index[0], mask);
      const Run run = {first, value_of(index[1]), type, mask, prefix_length(store.predicate)};
      const bool streams = store.mode == StoreMode::non_temporal;
      if (!is_integer(index[1], 1)) {
        scatter(run, value);
      } else if (store.value.op() == Op::interleave && !has_mask && !streams &&
                 keeps_interleaved_whole(type, capabilities_)) {
        ir_.CreateAlignedStore(value, first, llvm::Align(bytes(type.scalar)));
      } else {
        store_dense(run, value, streams);
      }
      return nullptr;
    }
    for (int lane = 0; lane < type.lanes; ++lane) {
      Value* address = lane_address(buffer, store.indices, lane, mask);
      ir_.CreateStore(type.is_vector() ? ir_.CreateExtractElement(value, lane) : value, address);
    }
    return nullptr;
  };
  either(has_mask ? ir_.getTrue() : value_of(as_scalar(store.predicate)), write,
         [] { return nullptr; });
}

}  // namespace stridegen::targets
