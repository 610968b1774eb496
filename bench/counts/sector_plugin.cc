// An Oclgrind plugin. After a launch it prints "sectors TOUCHED PACKED": the 32-byte sectors of
// buffers that its warps' requests touch, and the fewest that could hold the same requests' bytes.
// A warp is 32 consecutive threads, and a request is their n-th execution of one instruction.
#include <oclgrind/Context.h>
#include <oclgrind/KernelInvocation.h>
#include <oclgrind/Memory.h>
#include <oclgrind/Plugin.h>
#include <oclgrind/WorkItem.h>

#include <array>
#include <bit>

namespace {

using oclgrind::Memory;
using oclgrind::WorkItem;

constexpr size_t warp_threads = 32;
constexpr size_t sector_bytes = 32;

class SectorCounter : public oclgrind::Plugin {
 public:
  using Plugin::memoryLoad;
  using Plugin::memoryStore;
  using Plugin::Plugin;

  [[nodiscard]] bool isThreadSafe() const override { return false; }

  void kernelBegin(const oclgrind::KernelInvocation* launch) override {
    group_size_ = launch->getLocalSize();
    touched_ = packed_ = 0;
  }
  void kernelEnd(const oclgrind::KernelInvocation* /*launch*/) override {
    std::cout << "sectors " << touched_ << " " << packed_ << "\n";
  }

  // Oclgrind keeps constant tables in global memory too. They are the only buffers that it fills.
  void hostMemoryStore(const Memory* memory, size_t address, size_t /*bytes*/,
                       const uint8_t* /*data*/) override {
    if (memory->getAddressSpace() == oclgrind::AddrSpaceGlobal)
      tables_.insert(memory->extractBuffer(address));
  }

  void memoryLoad(const Memory* memory, const WorkItem* item, size_t address,
                  size_t bytes) override {
    access(*memory, *item, address, bytes);
  }
  void memoryStore(const Memory* memory, const WorkItem* item, size_t address, size_t bytes,
                   const uint8_t* /*data*/) override {
    access(*memory, *item, address, bytes);
  }
  void memoryAtomicLoad(const Memory* memory, const WorkItem* item, oclgrind::AtomicOp /*op*/,
                        size_t address, size_t bytes) override {
    access(*memory, *item, address, bytes);
  }

  void workGroupComplete(const oclgrind::WorkGroup* /*group*/) override {
    for (const auto& [place, site] : sites_) {
      for (const Request& request : site.requests) {
        size_t bytes = 0;
        for (const auto& [sector, mask] : request) bytes += std::popcount(mask);
        touched_ += request.size();
        packed_ += (bytes + sector_bytes - 1) / sector_bytes;
      }
    }
    sites_.clear();
  }

 private:
  using Request = std::map<size_t, uint32_t>;  // for each sector, a bit for each byte

  // One instruction in one warp.
  struct Site {
    std::array<size_t, warp_threads> executions{};
    std::vector<Request> requests;
  };

  void access(const Memory& memory, const WorkItem& item, size_t address, size_t bytes) {
    if (memory.getAddressSpace() != oclgrind::AddrSpaceGlobal) return;
    if (tables_.contains(memory.extractBuffer(address))) return;

    const oclgrind::Size3 id = item.getLocalID();
    const size_t thread = (id.z * group_size_.y + id.y) * group_size_.x + id.x;
    Site& site = sites_[{item.getCurrentInstruction(), thread / warp_threads}];
    const size_t execution = site.executions[thread % warp_threads]++;
    if (execution == site.requests.size()) site.requests.emplace_back();
    for (size_t byte = address; byte < address + bytes; ++byte)
      site.requests[execution][byte / sector_bytes] |= 1U << (byte % sector_bytes);
  }

  std::set<size_t> tables_;
  oclgrind::Size3 group_size_;
  std::map<std::pair<const llvm::Instruction*, size_t>, Site> sites_;
  size_t touched_ = 0;
  size_t packed_ = 0;
};

std::unique_ptr<SectorCounter> counter;

}  // namespace

extern "C" bool initializePlugins(oclgrind::Context* context) {
  counter = std::make_unique<SectorCounter>(context);
  context->registerPlugin(counter.get());
  return true;
}

extern "C" void releasePlugins(oclgrind::Context* context) {
  context->unregisterPlugin(counter.get());
  counter.reset();
}
