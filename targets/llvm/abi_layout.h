// Where the fields of abi.h's structs lie on the target, whose pointers need not have the size of
// the host's. Each struct here declares the offsets of its original's fields, in their order.
#pragma once

#include <stridegen/abi.h>

#include <algorithm>
#include <cstddef>

namespace stridegen::targets {

// Places fields as C does on every supported platform: each at the next multiple of its size.
class StructLayout {
 public:
  explicit constexpr StructLayout(size_t pointer_bytes) : pointer_bytes_(pointer_bytes) {}

  [[nodiscard]] constexpr size_t size() const { return rounded_end(align_); }

 protected:
  constexpr size_t chars(size_t count) { return place(1, count); }
  constexpr size_t int32(size_t count = 1) { return place(4, count); }
  constexpr size_t int64(size_t count = 1) { return place(8, count); }
  constexpr size_t pointer(size_t count = 1) { return place(pointer_bytes_, count); }

 private:
  [[nodiscard]] constexpr size_t rounded_end(size_t unit) const {
    return (end_ + unit - 1) / unit * unit;
  }
  constexpr size_t place(size_t bytes, size_t count) {
    const size_t offset = rounded_end(bytes);
    end_ = offset + bytes * count;
    align_ = std::max(align_, bytes);
    return offset;
  }

  size_t pointer_bytes_;
  size_t end_ = 0;
  size_t align_ = 1;
};

struct TensorLayout : StructLayout {
  using StructLayout::StructLayout;
  size_t data = pointer(), device_type = int32(), device_id = int32(), ndim = int32(),
         dtype = int32(), shape = pointer(), strides = pointer(), byte_offset = int64();
};

struct ContextLayout : StructLayout {
  using StructLayout::StructLayout;
  size_t error = chars(SG_ERROR_BYTES), services = pointer(), device_type = int32(),
         device_id = int32(), threads = int32(), device_features = int32(), reserved = pointer(5);
};

struct ParamLayout : StructLayout {
  using StructLayout::StructLayout;
  size_t name = pointer(), kind = int32(), dtype = int32(), rank = int32(), scope = int32(),
         channels = int32(), separator_count = int32(), separators = pointer(), strides = pointer(),
         elem_offset = int64(), offset_factor = int64(), align_bytes = int64(),
         declaration = pointer(), reserved = pointer(4);
};

struct ValueLayout : StructLayout {
  using StructLayout::StructLayout;
  size_t kind = int32(), reserved = int32(), as = int64();
};

struct SignatureLayout : StructLayout {
  using StructLayout::StructLayout;
  size_t version = int32(), device_type = int32(), name = pointer(), features = int32(),
         param_count = int32(), params = pointer(), packed = pointer(), reserved = pointer(4);
};

struct MemoryInfoLayout : StructLayout {
  using StructLayout::StructLayout;
  size_t kind = int64(), bytes = int64(), extent = int64(3), channels = int64(), dtype = int64(),
         flags = int64();
};

struct MemoryUseLayout : StructLayout {
  using StructLayout::StructLayout;
  size_t name = pointer(), handle = pointer(), writes = int32(), updates_words = int32();
};

struct MemoryViewLayout : MemoryInfoLayout {
  using MemoryInfoLayout::MemoryInfoLayout;
  size_t window = pointer(), start = int64();
};

struct ShaderLayout : StructLayout {
  using StructLayout::StructLayout;
  size_t code_id = int64(2), code = pointer(), code_bytes = int64(), entry = pointer(),
         kernel = pointer(), features = int32(), shared_bytes = int32(), group_size = int32(3),
         binding_count = int32(), bindings = pointer(), scalar_count = int32(),
         scalar_bytes = int32(), scalar_sizes = pointer();
};

struct ServicesLayout : StructLayout {
  using StructLayout::StructLayout;
  size_t version = int64(), acquire_scratch = pointer(), release_scratch = pointer(),
         parallel_for = pointer(), describe_memory = pointer(), acquire_memory = pointer(),
         release_memory = pointer(), prepare = pointer(), launch = pointer(), set_error = pointer(),
         check_memory = pointer(), describe_view = pointer(), try_prepare = pointer(),
         constant_memory = pointer();
};

struct AbiLayout {
  size_t pointer_bytes;
  TensorLayout tensor{pointer_bytes};
  ContextLayout context{pointer_bytes};
  ParamLayout param{pointer_bytes};
  ValueLayout value{pointer_bytes};
  SignatureLayout signature{pointer_bytes};
  MemoryInfoLayout memory_info{pointer_bytes};
  MemoryUseLayout memory_use{pointer_bytes};
  MemoryViewLayout memory_view{pointer_bytes};
  ShaderLayout shader{pointer_bytes};
  ServicesLayout services{pointer_bytes};
};

// A struct that grows in abi.h must grow here too.
static_assert([] {
  AbiLayout host = {sizeof(void*)};  // GCC 12 cannot evaluate this if it is const
  return host.tensor.size() == sizeof(DLTensor) && host.context.size() == sizeof(sg_context) &&
         host.param.size() == sizeof(sg_param) && host.value.size() == sizeof(sg_value) &&
         host.signature.size() == sizeof(sg_signature) &&
         host.memory_info.size() == sizeof(sg_memory_info) &&
         host.memory_use.size() == sizeof(sg_memory_use) &&
         host.memory_view.size() == sizeof(sg_memory_view) &&
         host.shader.size() == sizeof(sg_shader) && host.services.size() == sizeof(sg_services);
}());

}  // namespace stridegen::targets
