#include "runtime/failure.h"

#include <array>
#include <cstdio>
#include <cstring>

namespace stridegen::runtime {

void append(std::string& to, DLDataType part) {
  const int bits = part.bits;
  switch (part.code) {
    case kDLInt: to += text("i", bits); break;
    case kDLUInt: to += text("u", bits); break;
    case kDLFloat: to += text("f", bits); break;
    case kDLBfloat: to += text("bf", bits); break;
    case SG_DL_BOOL: to += bits == 8 ? "bool" : text("bool", bits); break;
    default: to += text("(code ", int{part.code}, ", ", bits, " bits)"); break;
  }
  if (part.lanes != 1) to += text("x", part.lanes);
}

sg_status report(sg_context* ctx, const char* who, sg_status status, const char* message) noexcept {
  if (ctx == nullptr) return status;
  std::array<char, SG_ERROR_BYTES> whole{};
  static_cast<void>(std::snprintf(whole.data(), whole.size(), "%s: %s", who, message));
  if (ctx->services != nullptr && ctx->services->version >= 2) {
    ctx->services->set_error(ctx, whole.data());
  } else {
    std::memcpy(ctx->error, whole.data(), whole.size());
  }
  return status;
}

}  // namespace stridegen::runtime
