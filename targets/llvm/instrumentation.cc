#include "targets/llvm/instrumentation.h"

#include <ctime>
#include <set>

#include "targets/llvm/module.h"

namespace stridegen::targets {
namespace {

void add_to(llvm::IRBuilder<>& ir, llvm::GlobalVariable* counter, llvm::Value* amount) {
  ir.CreateStore(ir.CreateAdd(ir.CreateLoad(ir.getInt64Ty(), counter), amount), counter);
}

}  // namespace

llvm::GlobalVariable* Instrumentation::new_counter() {
  llvm::IntegerType* type = builder_.integer(64);
  auto* counter = new llvm::GlobalVariable(type, false, llvm::GlobalValue::InternalLinkage,
                                           llvm::ConstantInt::get(type, 0), "sg.counter");
  builder_.module.insertGlobalVariable(counter);
  return counter;
}

void Instrumentation::count_call(llvm::IRBuilder<>& ir, const tir::Function& callee) {
  if (!options_.count_calls) return;
  llvm::GlobalVariable*& count = call_counts_[callee.variant];
  if (count == nullptr) count = new_counter();
  add_to(ir, count, ir.getInt64(1));
}

// A timed object runs only in the process that compiled it, so the host's clock is the right one.
llvm::Value* Instrumentation::nanoseconds(llvm::IRBuilder<>& ir) {
  llvm::BasicBlock& prologue = ir.GetInsertBlock()->getParent()->getEntryBlock();
  llvm::StructType* timespec = llvm::StructType::get(ir.getInt64Ty(), ir.getInt64Ty());
  llvm::Value* now = llvm::IRBuilder<>(&prologue, prologue.begin()).CreateAlloca(timespec);
  auto* type = llvm::FunctionType::get(ir.getInt32Ty(), {ir.getInt32Ty(), ir.getPtrTy()}, false);
  ir.CreateCall(builder_.external_function("clock_gettime", type),
                {ir.getInt32(CLOCK_MONOTONIC), now});
  const auto part = [&](unsigned field) {
    return ir.CreateLoad(ir.getInt64Ty(), ir.CreateStructGEP(timespec, now, field));
  };
  llvm::Value* whole_seconds = ir.CreateMul(part(0), ir.getInt64(1'000'000'000));
  return ir.CreateAdd(whole_seconds, part(1));
}

void Instrumentation::time_call(llvm::IRBuilder<>& ir, const tir::Function& callee,
                                const std::function<void()>& call) {
  if (!options_.time_groups) return call();
  llvm::Value* start = nanoseconds(ir);
  call();
  times_.emplace_back(&callee, new_counter());
  add_to(ir, times_.back().second, ir.CreateSub(nanoseconds(ir), start));
}

void Instrumentation::export_array(const char* name, llvm::StructType* record,
                                   std::vector<llvm::Constant*> records) {
  records.push_back(llvm::Constant::getNullValue(record));
  llvm::ArrayType* type = llvm::ArrayType::get(record, records.size());
  builder_.module.insertGlobalVariable(
      new llvm::GlobalVariable(type, true, llvm::GlobalValue::ExternalLinkage,
                               llvm::ConstantArray::get(type, records), name));
}

void Instrumentation::export_counters() {
  llvm::PointerType* pointer = builder_.pointer();
  if (options_.count_calls) {
    llvm::StructType* record = llvm::StructType::get(pointer, pointer);
    std::vector<llvm::Constant*> records;
    for (const auto& [variant, count] : call_counts_)
      records.push_back(llvm::ConstantStruct::get(record, {builder_.text(variant), count}));
    export_array("sg_call_counts", record, records);
  }
  if (!options_.time_groups) return;
  llvm::StructType* record = llvm::StructType::get(pointer, pointer, builder_.integer(64), pointer);
  std::vector<llvm::Constant*> records;
  for (const auto& [function, total] : times_) {
    std::string stages;
    std::set<std::string> listed;
    for (const tir::Origin& each : function->origins) {
      if (listed.insert(each.name).second) stages += (stages.empty() ? "" : ", ") + each.name;
    }
    const unsigned line = options_.source.line_of(function->origins.back().span);
    records.push_back(llvm::ConstantStruct::get(
        record, {builder_.text(stages), builder_.text(function->variant),
                 llvm::ConstantInt::get(builder_.integer(64), line), total}));
  }
  export_array("sg_group_times", record, records);
}

}  // namespace stridegen::targets
