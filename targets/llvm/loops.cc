// Translates loops. An innermost one gets strength reduction: the addresses that advance by a fixed
// step come from induction variables, and not from arithmetic on the counter.
//
//   for p { ...A[i * k + p]...A[(i + 1) * k + p]...B[16 * p]... }
//   ->  a0 = &A[i * k];  a1 = &A[(i + 1) * k];  b = B;  for p { ...a0[p]...a1[p]...*b...  b += 16 }
#include <algorithm>

#include "targets/llvm/address_streams.h"
#include "targets/llvm/emitter.h"

namespace stridegen::targets {
namespace {

using namespace tir;
using llvm::Value;

// A tight loop is fetched faster from an aligned start.
void align_if_tight(const For& loop, llvm::Instruction* latch) {
  const auto* store = loop.body.as<Store>();
  if (store == nullptr || store->value.lanes() == 1 || !is_true(store->predicate)) return;
  llvm::LLVMContext& context = latch->getContext();
  llvm::Constant* bytes = llvm::ConstantInt::get(llvm::Type::getInt32Ty(context), cache_line / 2);
  llvm::Metadata* align = llvm::MDNode::get(
      context,
      {llvm::MDString::get(context, "llvm.loop.align"), llvm::ConstantAsMetadata::get(bytes)});
  llvm::MDNode* properties = llvm::MDNode::getDistinct(context, {nullptr, align});
  properties->replaceOperandWith(0, properties);
  latch->setMetadata(llvm::LLVMContext::MD_loop, properties);
}

Value* advanced(llvm::IRBuilder<>& ir, Value* pointer_or_offset, Value* bytes) {
  return pointer_or_offset->getType()->isPointerTy() ? ir.CreatePtrAdd(pointer_or_offset, bytes)
                                                     : ir.CreateAdd(pointer_or_offset, bytes);
}

// An access adds an index register, times such a step, to its address at no cost.
bool is_index_scale(const Expr& step_bytes) {
  const Wide step = as_integer(step_bytes).value_or(0);
  return step == 1 || step == 2 || step == 4 || step == 8;
}

// Whether the stream gets a pointer of its own to advance. The others share one offset for each
// step, which saves additions, and leaves their pointers invariant in case they must be spilled.
bool advances_own_pointer(const AddressStream& stream, const std::vector<AddressStream>& all,
                          bool is_for_x86) {
  if (stream.buffer->scope != Scope::global || is_index_scale(stream.step_bytes())) return false;
  // AArch64 cannot add both an index and a displacement, but its accesses can advance a pointer.
  constexpr size_t max_post_incremented = 16;
  if (!is_for_x86) return all.size() <= max_post_incremented;
  return std::ranges::count(all, stream.step_bytes(), &AddressStream::step_bytes) == 1;
}

}  // namespace

Value* FunctionEmitter::advancing_address(const Buffer& buffer, const Expr& index) {
  const auto found = advancing_.find(tir::load(buffer, {index}));
  if (found == advancing_.end()) return nullptr;
  const auto [pointer, displacement] = found->second;
  return element_address(pointer, ir_.getInt64(displacement), buffer->element);
}

void FunctionEmitter::emit_node(const For& loop) {
  expect(loop.kind == LoopKind::serial, "a loop of a special kind reached the back end");
  Value* begin = value_of(loop.begin);
  Value* end = value_of(loop.end);
  const std::vector<AddressStream> streams = address_streams_of(loop);
  const bool is_for_x86 = builder_.platform.is_x86();

  struct Induction {
    Value* first = nullptr;  // a pointer, or an offset in bytes
    Value* step = nullptr;   // in bytes
    llvm::PHINode* current = nullptr;
    Value* next = nullptr;
  };
  std::vector<Induction> inductions;
  ExprMap<size_t> shared_offsets;  // by their step
  struct Source {
    Value* base = nullptr;  // null if the induction variable is the pointer itself
    std::optional<size_t> induction;
  };
  std::vector<Source> sources;

  const auto prepare = [&](const AddressStream& stream) -> Source {
    Value* base = element_address(base_of(stream.buffer, {stream.start}, 0, nullptr),
                                  value_of(stream.hoistable_start), stream.buffer->element);
    Value* step = value_of(stream.step_bytes());
    if (advances_own_pointer(stream, streams, is_for_x86)) {
      inductions.push_back({ir_.CreatePtrAdd(base, ir_.CreateMul(begin, step)), step});
      return {nullptr, inductions.size() - 1};
    }
    if (is_index_scale(stream.step_bytes())) return {base};
    const auto [entry, is_new] = shared_offsets.try_emplace(stream.step_bytes(), inductions.size());
    if (is_new) inductions.push_back({ir_.CreateMul(begin, step), step});
    return {base, entry->second};
  };
  const auto iterate = [&](Value* counter) {
    for (Induction& each : inductions) {
      each.current = ir_.CreatePHI(each.first->getType(), 2);
      each.current->addIncoming(each.first,
                                llvm::cast<llvm::PHINode>(counter)->getIncomingBlock(0));
    }
    for (size_t i = 0; i < streams.size(); ++i) {
      const auto& [base, induction] = sources[i];
      Value* moving = induction ? inductions[*induction].current
                                : ir_.CreateMul(counter, value_of(streams[i].step_bytes()));
      Value* pointer = base != nullptr ? ir_.CreatePtrAdd(base, moving) : moving;
      for (const auto& [buffer, index, displacement] : streams[i].members)
        advancing_[tir::load(buffer, {index})] = {pointer, displacement};
    }
    bind(loop.var, counter);
    emit(loop.body);
    advancing_.clear();
    for (Induction& each : inductions) {
      each.next = advanced(ir_, each.current, each.step);
      each.current->addIncoming(each.next, ir_.GetInsertBlock());
    }
  };
  const auto run = [&] {
    for (const AddressStream& stream : streams) sources.push_back(prepare(stream));
    // Linear-function test replacement: unless the addresses need the counter, it can then go.
    const auto tested = std::ranges::find_if(
        inductions, [](const Induction& each) { return llvm::isa<llvm::ConstantInt>(each.step); });
    const bool replaces_test =
        tested != inductions.end() &&
        std::ranges::all_of(sources, [](const Source& each) { return each.induction.has_value(); });
    Value* last = replaces_test ? advanced(ir_, tested->first,
                                           ir_.CreateMul(ir_.CreateSub(end, begin), tested->step))
                                : nullptr;
    llvm::Instruction* latch = repeat(begin, end, loop.var->name, iterate);
    if (replaces_test) {
      llvm::cast<llvm::BranchInst>(latch)->setCondition(
          llvm::IRBuilder<>(latch).CreateICmpNE(tested->next, last));
    }
    align_if_tight(loop, latch);
    computed_.clear();
    computed_order_.clear();
    return nullptr;
  };
  // A loop that does not run, as for a row shorter than a vector, skips the set-up too.
  either(streams.empty() ? ir_.getTrue() : ir_.CreateICmpSLT(begin, end), run,
         [] { return nullptr; });
}

}  // namespace stridegen::targets
