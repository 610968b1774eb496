#include "runtime/cache_format.h"

#include <array>

namespace stridegen::runtime {
namespace {

constexpr std::string_view kMagic = "SGSHADER";
// Raise it with any change to this layout or to a device's payload.
constexpr uint64_t kVersion = 1;
constexpr size_t kNumberBytes = 8;

constexpr std::array<uint64_t, 256> kCrcTable = [] {
  constexpr uint64_t kReflectedPolynomial = 0xC96C5795D7870F42;
  std::array<uint64_t, 256> table{};
  for (size_t byte = 0; byte < table.size(); ++byte) {
    uint64_t crc = byte;
    for (int bit = 0; bit < 8; ++bit)
      crc = crc >> 1U ^ ((crc & 1U) != 0 ? kReflectedPolynomial : 0);
    table.at(byte) = crc;
  }
  return table;
}();

uint64_t checksum(std::string_view bytes) {
  uint64_t crc = UINT64_MAX;
  for (const char byte : bytes)
    crc = crc >> 8U ^ kCrcTable[(crc ^ static_cast<uint8_t>(byte)) & 0xFFU];
  return ~crc;
}

}  // namespace

void append_number(std::string& to, uint64_t number) {
  for (size_t i = 0; i < kNumberBytes; ++i) to += static_cast<char>(number >> (8 * i));
}

void append_field(std::string& to, std::string_view bytes) {
  append_number(to, bytes.size());
  to += bytes;
}

std::optional<uint64_t> take_number(std::string_view& from) {
  if (from.size() < kNumberBytes) return std::nullopt;
  uint64_t number = 0;
  for (size_t i = 0; i < kNumberBytes; ++i) {
    number |= uint64_t{static_cast<uint8_t>(from[i])} << (8 * i);
  }
  from.remove_prefix(kNumberBytes);
  return number;
}

std::optional<std::string_view> take_field(std::string_view& from) {
  const std::optional<uint64_t> length = take_number(from);
  if (!length || *length > from.size()) return std::nullopt;
  const std::string_view bytes = from.substr(0, *length);
  from.remove_prefix(*length);
  return bytes;
}

std::string seal_cache(std::string_view identity, std::string_view payload) {
  std::string bytes(kMagic);
  append_number(bytes, kVersion);
  append_field(bytes, identity);
  append_field(bytes, payload);
  append_number(bytes, checksum(bytes));
  return bytes;
}

OpenedCache open_cache(std::string_view bytes, std::string_view identity) {
  if (!bytes.starts_with(kMagic) || bytes.size() < kMagic.size() + 2 * kNumberBytes) {
    return {SG_CACHE_DAMAGED};
  }
  std::string_view body = bytes.substr(0, bytes.size() - kNumberBytes);
  std::string_view trailer = bytes.substr(body.size());
  if (take_number(trailer) != checksum(body)) return {SG_CACHE_DAMAGED};
  body.remove_prefix(kMagic.size());
  if (take_number(body) != kVersion) return {SG_CACHE_FOREIGN};
  const std::optional<std::string_view> maker = take_field(body);
  const std::optional<std::string_view> payload = take_field(body);
  if (!maker || !payload || !body.empty()) return {SG_CACHE_DAMAGED};
  if (*maker != identity) return {SG_CACHE_FOREIGN};
  return {SG_CACHE_ACCEPTED, *payload};
}

}  // namespace stridegen::runtime
