// Translates loads and stores. A vector access is selected by its stride, in elements:
//
//   stride       load                          store
//   1            one vector load               one vector store, non-temporal if asked
//   0            a scalar load, broadcast      a scalar store for each lane
//   -1           a vector load, reversed       a vector store, reversed
//   up to 4      vector loads and a shuffle    a scalar store for each lane
//   any other    a scalar load for each lane   a scalar store for each lane
//
// A stride that is known only at run time is tested at the access itself. The code thus grows with
// the number of operands, where versioning the loop would grow with their combinations. A masked
// access uses the processor's masked instructions where it has them, and else copies lane by lane.
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/InlineAsm.h>

#include <algorithm>

#include "targets/llvm/emitter.h"

namespace stridegen::targets {
namespace {

using namespace tir;
using llvm::Value;

// A kernel may read the gap between two elements of a view if it is shorter than this.
constexpr int64_t max_gap_bytes = 64;
constexpr int64_t max_shuffled_stride = 4;
constexpr int max_mask_bits = 64;

std::optional<int64_t> constant_of(Value* value) {
  const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(value);
  return constant != nullptr ? std::optional(constant->getSExtValue()) : std::nullopt;
}

bool is_uniform(const Expr& expr) { return expr.lanes() == 1 || expr.op() == Op::broadcast; }
Expr as_scalar(const Expr& uniform) { return uniform.lanes() == 1 ? uniform : uniform[0]; }

// For an index of the form broadcast(base) + constants, the constants. Otherwise empty.
std::vector<int64_t> pattern_of(const Expr& index) {
  if (index.op() != Op::add || index[0].op() != Op::broadcast || index[1].op() != Op::shuffle)
    return {};
  std::vector<int64_t> offsets;
  for (const int lane : index[1]->immediates) {
    const auto offset = index[1][0].lanes() == 1 ? as_integer(index[1][lane]) : std::nullopt;
    if (!offset) return {};
    offsets.push_back(static_cast<int64_t>(*offset));
  }
  return offsets;
}

// Whether loading the whole span of the offsets is both allowed and cheaper than a gather.
bool is_close_together(std::vector<int64_t> offsets, Scalar element) {
  std::ranges::sort(offsets);
  const auto is_far = [&](int64_t a, int64_t b) {
    return (Wide{b} - a - 1) * bytes(element) >= max_gap_bytes;
  };
  return std::ranges::adjacent_find(offsets, is_far) == offsets.end() &&
         offsets.back() - offsets.front() <
             max_shuffled_stride * static_cast<int64_t>(offsets.size());
}

void prefetch(llvm::IRBuilder<>& ir, Value* address, Type type, bool is_near, int bytes_ahead = 0) {
  for (int offset = 0; offset < type.lanes * bytes(type.scalar); offset += cache_line) {
    ir.CreateIntrinsic(llvm::Intrinsic::prefetch, {ir.getPtrTy()},
                       {ir.CreateConstGEP1_64(ir.getInt8Ty(), address, bytes_ahead + offset),
                        ir.getInt32(0), ir.getInt32(is_near ? 3 : 2), ir.getInt32(1)});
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

std::vector<int64_t> multiples(int64_t stride, int lanes) {
  std::vector<int64_t> offsets(lanes);
  for (int lane = 0; lane < lanes; ++lane) offsets[lane] = lane * stride;
  return offsets;
}

}  // namespace

Value* FunctionEmitter::element_address(Value* base, Value* index, Scalar element) {
  return ir_.CreateGEP(builder_.stored_type_of(element), base, index);
}

Value* FunctionEmitter::lane_of(const Expr& expr, int lane) {
  if (is_uniform(expr)) return value_of(as_scalar(expr));
  if (expr.op() == Op::ramp) return value_of(expr[0] + expr[1] * lane);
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

// The address of one lane. A masked-off lane gets a dummy stack slot's, which avoids a branch.
Value* FunctionEmitter::lane_address(const Buffer& buffer, const Exprs& indices, int lane,
                                     Value* mask) {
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

Value* FunctionEmitter::load_dense(const Run& run) {
  llvm::Type* type = builder_.stored_type_of(run.type);
  const llvm::Align align(bytes(run.type.scalar));
  if (run.mask == nullptr) return ir_.CreateAlignedLoad(type, run.first, align);
  const int width = capabilities_.vector_bytes / bytes(run.type.scalar);
  if (bytes(run.type.scalar) < capabilities_.min_masked_bytes) {
    return run.count.defined() && run.type.lanes <= width
               ? load_leading(run)
               : gather({run.first, ir_.getInt64(1), run.type, run.mask});
  }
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
                                    cast(word, min(run.count, run.type.lanes))))
                      : ir_.CreateShuffleVector(run.mask, none, lanes);
    parts.push_back(ir_.CreateMaskedLoad(
        part_type, element_address(run.first, ir_.getInt64(first), run.type.scalar), align,
        opaque_mask(ir_, mask, part_type), llvm::Constant::getNullValue(part_type)));
  }
  return ir_.CreateShuffleVector(llvm::concatenateVectors(ir_, parts),
                                 llvm::createSequentialMask(0, run.type.lanes, 0));
}

// Loads contiguous vectors that cover the offsets, and shuffles the lanes out of them. The last
// load overlaps the one before it, so that it reads nothing past the highest offset.
Value* FunctionEmitter::load_pattern(Value* first, const std::vector<int64_t>& offsets, Type type) {
  const auto [low, high] = std::ranges::minmax(offsets);
  const auto span = static_cast<int>(high - low + 1);
  const int width = std::min(span, type.lanes);
  std::vector<Value*> parts;
  std::vector<int> starts;
  for (int start = 0; start < span; start += width) {
    starts.push_back(std::min(start, span - width));
    Value* address = element_address(first, ir_.getInt64(low + starts.back()), type.scalar);
    parts.push_back(ir_.CreateAlignedLoad(
        llvm::FixedVectorType::get(builder_.stored_type_of(type.scalar), width), address,
        llvm::Align(bytes(type.scalar))));
  }
  std::vector<int> lanes;
  for (const int64_t offset : offsets) {
    const auto at = static_cast<int>(offset - low);
    lanes.push_back(at / width * width + at - starts[at / width]);
  }
  return ir_.CreateShuffleVector(
      parts.size() == 1 ? parts[0] : llvm::concatenateVectors(ir_, parts), lanes);
}

// A masked load with a small stride: one contiguous load that masks off the gaps, then a shuffle.
Value* FunctionEmitter::load_masked_strided(const Run& run, int stride) {
  const int lanes = run.type.lanes;
  const int low = std::min(0, stride * (lanes - 1));
  std::vector<int> positions(lanes);
  std::vector<int> owners(static_cast<size_t>(std::abs(stride)) * lanes, lanes);
  for (int lane = 0; lane < lanes; ++lane) {
    positions[lane] = lane * stride - low;
    owners[positions[lane]] = lane;
  }
  Value* mask =
      ir_.CreateShuffleVector(run.mask, llvm::Constant::getNullValue(run.mask->getType()), owners);
  Value* first = element_address(run.first, ir_.getInt64(low), run.type.scalar);
  return ir_.CreateShuffleVector(
      load_dense({first, nullptr, {run.type.scalar, std::abs(stride) * lanes}, mask}), positions);
}

Value* FunctionEmitter::load_run(const Run& run) {
  const auto with_stride = [&](int64_t stride) {
    if (stride == 1) return load_dense(run);
    if (stride == 0) {
      Value* address = run.mask == nullptr
                           ? run.first
                           : ir_.CreateSelect(any_lane(run.mask), run.first, dummy_slot());
      return ir_.CreateVectorSplat(
          run.type.lanes, ir_.CreateLoad(builder_.stored_type_of(run.type.scalar), address));
    }
    if (stride < -max_shuffled_stride || stride > max_shuffled_stride) return gather(run);
    if (run.mask == nullptr)
      return load_pattern(run.first, multiples(stride, run.type.lanes), run.type);
    const bool has_masks = bytes(run.type.scalar) >= capabilities_.min_masked_bytes;
    return has_masks && (stride == -1 || stride == 2)
               ? load_masked_strided(run, static_cast<int>(stride))
               : gather(run);
  };
  if (const auto stride = constant_of(run.stride)) return with_stride(*stride);
  if (run.mask != nullptr) return gather(run);
  const std::function<Value*(size_t)> try_from = [&](size_t i) {
    constexpr std::array<int64_t, 6> common = {1, 0, -1, 2, 3, 4};
    if (i == common.size()) return gather(run);
    // The branch weight keeps the test for stride 1 first.
    return either(
        ir_.CreateICmpNE(run.stride, ir_.getInt64(common.at(i))), [&] { return try_from(i + 1); },
        [&] { return with_stride(common.at(i)); }, i == 0);
  };
  return try_from(0);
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
    const auto address_of = [&](const Expr& at) {
      Value* base = base_of(buffer, indices, 0,
                            mask != nullptr && indices.size() > 1 ? any_lane(mask) : nullptr);
      return element_address(base, value_of(at), buffer->element);
    };
    if (is_one_row && is_uniform(index)) {
      Value* address = address_of(as_scalar(index));
      if (mask != nullptr) address = ir_.CreateSelect(any_lane(mask), address, dummy_slot());
      Value* one = ir_.CreateLoad(type->getScalarType(), address);
      return expr.lanes() == 1 ? one : ir_.CreateVectorSplat(expr.lanes(), one);
    }
    if (is_one_row && index.op() == Op::ramp) {
      Value* first = address_of(index[0]);
      // The hardware prefetcher restarts on each page, too late to help a short one, so prefetch in
      // software. With AVX-512 the extra instructions cost more than they gain.
      if (buffer->scope == Scope::paged && capabilities_.vector_bytes < cache_line)
        prefetch(ir_, first, expr.type(), true, 8 * cache_line);
      return load_run({first, value_of(index[1]), expr.type(), mask, leading_lanes(predicate)});
    }
    const std::vector<int64_t> pattern = pattern_of(index);
    if (is_one_row && mask == nullptr && !pattern.empty() &&
        is_close_together(pattern, buffer->element)) {
      return load_pattern(address_of(index[0][0]), pattern, expr.type());
    }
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

void FunctionEmitter::store_dense(const Run& run, Value* value, bool streams) {
  const llvm::Align align(bytes(run.type.scalar));
  if (run.mask != nullptr) {
    if (run.count.defined() && (streams || capabilities_.min_masked_bytes > 1))
      return store_leading(run, value, streams);
    if (bytes(run.type.scalar) < capabilities_.min_masked_bytes)
      return scatter({run.first, ir_.getInt64(1), run.type, run.mask}, value);
    // Skips the registers whose mask is empty: on AMD's processors even such a store is slow.
    const int width = capabilities_.vector_bytes / bytes(run.type.scalar);
    for (int first = 0; first < run.type.lanes; first += width) {
      const auto lanes =
          llvm::createSequentialMask(first, std::min(width, run.type.lanes - first), 0);
      Value* mask = ir_.CreateShuffleVector(run.mask, lanes);
      const auto store_part = [&] {
        ir_.CreateMaskedStore(ir_.CreateShuffleVector(value, lanes),
                              element_address(run.first, ir_.getInt64(first), run.type.scalar),
                              align, mask);
        return nullptr;
      };
      either(first == 0 ? ir_.getTrue() : any_lane(mask), store_part, [] { return nullptr; });
    }
    return;
  }
  const auto cached = [&] {
    // LLVM would store a wide vector's registers in any order, which upsets the processor's
    // prefetching and write combining. It keeps the order of volatile stores.
    const int width = capabilities_.vector_bytes / bytes(run.type.scalar);
    if (llvm::isa<llvm::AllocaInst>(llvm::getUnderlyingObject(run.first)) ||
        run.type.lanes <= width || run.type.lanes % width != 0) {
      ir_.CreateAlignedStore(value, run.first, align);
      return nullptr;
    }
    for (int first = 0; first < run.type.lanes; first += width) {
      ir_.CreateAlignedStore(
          ir_.CreateShuffleVector(value, llvm::createSequentialMask(first, width, 0)),
          element_address(run.first, ir_.getInt64(first), run.type.scalar), align, true);
    }
    return nullptr;
  };
  constexpr int min_streamed = 16;
  if (!streams || !capabilities_.has_non_temporal_stores ||
      run.type.lanes * bytes(run.type.scalar) % min_streamed != 0) {
    cached();
    return;
  }
  // Non-temporal stores need aligned addresses, so test for the vector's alignment, then for the 16
  // bytes that malloc gives, and fall back on an ordinary store.
  const std::function<Value*(int)> streamed = [&](int unit) -> Value* {
    Value* excess = ir_.CreateAnd(ir_.CreatePtrToInt(run.first, ir_.getInt64Ty()), unit - 1);
    return either(
        ir_.CreateIsNull(excess),
        [&] {
          ir_.CreateAlignedStore(value, run.first, llvm::Align(unit))
              ->setMetadata(llvm::LLVMContext::MD_nontemporal,
                            llvm::MDNode::get(builder_.context,
                                              llvm::ConstantAsMetadata::get(ir_.getInt32(1))));
          return nullptr;
        },
        [&] { return unit > min_streamed ? streamed(min_streamed) : cached(); });
  };
  has_streamed_ = true;
  streamed(run.type.lanes * bytes(run.type.scalar) == min_streamed ? min_streamed
                                                                   : capabilities_.vector_bytes);
}

void FunctionEmitter::store_run(const Run& run, Value* value, bool streams) {
  const auto has_stride = [&](int64_t stride) {
    return ir_.CreateICmpEQ(run.stride, ir_.getInt64(stride));
  };
  const auto dense = [&] {
    store_dense(run, value, streams);
    return nullptr;
  };
  const auto reversed = [&] {
    Value* last = element_address(run.first, ir_.getInt64(1 - run.type.lanes), run.type.scalar);
    store_dense({last, nullptr, run.type, nullptr}, ir_.CreateVectorReverse(value), false);
    return nullptr;
  };
  const auto scattered = [&] {
    scatter(run, value);
    return nullptr;
  };
  if (run.mask != nullptr) {
    constant_of(run.stride) == 1 ? dense() : scattered();
    return;
  }
  either(has_stride(1), dense, [&] { return either(has_stride(-1), reversed, scattered); });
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
      Value* base = base_of(buffer, store.indices, 0,
                            has_mask && store.indices.size() > 1 ? any_lane(mask) : nullptr);
      Value* first = element_address(base, value_of(index[0]), buffer->element);
      store_run({first, value_of(index[1]), type, mask, leading_lanes(store.predicate)}, value,
                store.mode == StoreMode::non_temporal);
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
