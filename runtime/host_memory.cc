#include "runtime/host_memory.h"

#include <algorithm>
#include <bit>

#include "runtime/failure.h"
#include "runtime/os/os.h"

namespace stridegen::runtime {
namespace {

constexpr int64_t kHugePageBytes = int64_t{2} << 20;

}  // namespace

HostBlock::HostBlock(int64_t bytes, int64_t align_bytes) : bytes_(bytes) {
  // Strided walks over a large block miss the TLB on every row, unless its pages are huge.
  const bool large = bytes >= 2 * kHugePageBytes;
  const std::align_val_t alignment{
      static_cast<size_t>(std::max(align_bytes, large ? kHugePageBytes : kCacheLineBytes))};
  const auto size = static_cast<size_t>(std::max<int64_t>(bytes, 1));
  const bool is_addressable =
      bytes >= 0 && static_cast<uint64_t>(bytes) <= SIZE_MAX - static_cast<size_t>(alignment);
  void* data = is_addressable ? ::operator new(size, alignment, std::nothrow) : nullptr;
  if (data == nullptr) fail(SG_ERR_MEMORY, "cannot allocate ", bytes, " bytes of host memory");
  data_ = {static_cast<std::byte*>(data), Delete{alignment}};
  if (large) os::prefer_huge_pages(data, size / kHugePageBytes * kHugePageBytes);
}

int64_t with_room_to_grow(int64_t bytes) {
  if (bytes < 8) return bytes;
  return round_up(bytes, static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes)) / 8));
}

}  // namespace stridegen::runtime
