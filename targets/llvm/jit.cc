// Links an object in memory with LLVM's ORC and JITLink. Each object has a session of its own,
// which starts no thread and shares no lock.
#include "targets/llvm/jit.h"

#include <dlfcn.h>
#include <llvm/ExecutionEngine/Orc/DebugObjectManagerPlugin.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/ExecutionEngine/Orc/TargetProcess/JITLoaderGDB.h>
#include <llvm/Object/ELFObjectFile.h>
#include <llvm/TargetParser/Host.h>

#include <map>

namespace stridegen::targets {
namespace {

namespace orc = llvm::orc;

void check(llvm::Error error) {
  if (error) throw LinkError(llvm::toString(std::move(error)));
}

template <class T>
T value_of(llvm::Expected<T> result) {
  check(result.takeError());
  return std::move(*result);
}

struct SymbolTable {
  std::vector<std::string> exported;
  std::vector<std::string> imported;
};

SymbolTable read_symbols(std::string_view bytes) {
  using llvm::object::SymbolRef;
  const auto file = value_of(llvm::object::ObjectFile::createObjectFile({bytes, "kernels"}));
  const auto* elf = llvm::dyn_cast<llvm::object::ELFObjectFileBase>(file.get());
  if (elf == nullptr)
    throw LinkError("this machine cannot run code in the format " +
                    file->getFileFormatName().str());
  if (elf->getArch() != llvm::Triple(llvm::sys::getProcessTriple()).getArch()) {
    throw LinkError("this machine cannot run code for " +
                    llvm::Triple::getArchTypeName(elf->getArch()).str());
  }
  SymbolTable table;
  for (const SymbolRef symbol :
       elf->isRelocatableObject() ? elf->symbols() : elf->getDynamicSymbolIterators()) {
    const uint32_t flags = value_of(symbol.getFlags());
    if ((flags & SymbolRef::SF_Global) == 0) continue;
    ((flags & SymbolRef::SF_Undefined) != 0 ? table.imported : table.exported)
        .push_back(value_of(symbol.getName()).str());
  }
  return table;
}

}  // namespace

struct LoadedObject::Session {
  orc::ExecutionSession execution{value_of(orc::SelfExecutorProcessControl::Create())};
  orc::ObjectLinkingLayer linker{execution};
  std::map<std::string, void*> addresses;

  ~Session() { llvm::consumeError(execution.endSession()); }
};

LoadedObject::LoadedObject(std::string_view object) : session_(std::make_unique<Session>()) {
  auto& [execution, linker, addresses] = *session_;
  // Tells a debugger about an object that has a line table.
  linker.addPlugin(std::make_unique<orc::DebugObjectManagerPlugin>(
      execution,
      std::make_unique<orc::EPCDebugObjectRegistrar>(
          execution, orc::ExecutorAddr::fromPtr(&llvm_orc_registerJITLoaderGDBWrapper))));

  const SymbolTable symbols = read_symbols(object);
  orc::SymbolMap imports;
  for (const std::string& name : symbols.imported) {
    if (name == "_GLOBAL_OFFSET_TABLE_") continue;  // the linker makes it
    void* address = dlsym(RTLD_DEFAULT, name.c_str());
    if (address == nullptr) throw LinkError("undefined symbol: " + name);
    imports[execution.intern(name)] = {orc::ExecutorAddr::fromPtr(address),
                                       llvm::JITSymbolFlags::Exported};
  }
  orc::JITDylib& library = execution.createBareJITDylib("kernels");
  if (!imports.empty()) check(library.define(orc::absoluteSymbols(std::move(imports))));
  check(linker.add(library, llvm::MemoryBuffer::getMemBufferCopy(object)));
  for (const std::string& name : symbols.exported)
    addresses[name] = value_of(execution.lookup({&library}, name)).getAddress().toPtr<void*>();
}

LoadedObject::~LoadedObject() = default;

void* LoadedObject::find(const std::string& name) const {
  const auto found = session_->addresses.find(name);
  return found != session_->addresses.end() ? found->second : nullptr;
}

std::vector<std::string> exported_names(std::string_view file) {
  return read_symbols(file).exported;
}

}  // namespace stridegen::targets
