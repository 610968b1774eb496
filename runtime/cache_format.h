// The bytes of an exported shader cache. Drivers crash on damaged or foreign binaries, so nothing
// reaches one before its checksum and identity are verified.
//
//   "SGSHADER", version, identity, payload, checksum
//
// A number has 8 bytes, least significant first. The identity and the payload are each a length and
// that many bytes. The checksum is the CRC-64/XZ of all before it. Every version keeps the magic,
// the version and the checksum in their places.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "stridegen/runtime.h"

namespace stridegen::runtime {

void append_number(std::string& to, uint64_t number);
void append_field(std::string& to, std::string_view bytes);
// These remove from the front what the two above appended, and give nothing if it is cut short.
std::optional<uint64_t> take_number(std::string_view& from);
std::optional<std::string_view> take_field(std::string_view& from);

// `identity` names the device and driver that can use the payload.
std::string seal_cache(std::string_view identity, std::string_view payload);

struct OpenedCache {
  sg_cache_outcome outcome;
  std::string_view payload;  // Only if it is accepted.
};
OpenedCache open_cache(std::string_view bytes, std::string_view identity);

}  // namespace stridegen::runtime
