#include "runtime/failure.h"

#include <cstdio>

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
  if (ctx != nullptr) {
    static_cast<void>(std::snprintf(ctx->error, sizeof ctx->error, "%s: %s", who, message));
  }
  return status;
}

}  // namespace stridegen::runtime
