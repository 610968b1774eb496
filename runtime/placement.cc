// Chooses the memory for a new tensor from its parameter's declaration: an image's extents, or a
// buffer's size, strides, row padding and offset.
#include "runtime/placement.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "runtime/failure.h"
#include "runtime/host_memory.h"

namespace stridegen::runtime {
namespace {

// Shorter rows stay unpadded: starting each on a cache line would waste over a quarter.
constexpr int64_t kPaddedRowBytes = 256;

std::span<const int32_t> separators_of(const sg_param& param) {
  return {param.separators, static_cast<size_t>(param.separator_count)};
}

void check_param(const Shape& shape, const sg_param& param, bool on_host) {
  const char* name = param.name != nullptr ? param.name : "the parameter";
  if (param.kind == SG_PARAM_SCALAR) fail(SG_ERR_ARGS, name, " is a scalar, not a buffer");
  if (param.rank != static_cast<int>(shape.rank)) {
    fail(SG_ERR_RANK, name, " must have the stored rank ", param.rank, ", but has ", shape.rank);
  }
  if (!(param.dtype == shape.dtype)) {
    fail(SG_ERR_DTYPE, name, " must have the type ", param.dtype, ", but has ", shape.dtype);
  }
  if (param.align_bytes <= 0 || !std::has_single_bit(static_cast<uint64_t>(param.align_bytes))) {
    fail(SG_ERR_ARGS, "the alignment of ", name, " must be a power of two, but is ",
         param.align_bytes);
  }
  int32_t previous = 0;
  for (const int32_t separator : separators_of(param)) {
    if (separator <= previous || separator >= param.rank) {
      fail(SG_ERR_ARGS, "the separators of ", name, " must rise strictly and lie between 1 and ",
           param.rank - 1, ", but one is ", separator);
    }
    previous = separator;
  }
  const int count = param.separator_count;
  if (param.scope < SG_SCOPE_GLOBAL || param.scope > SG_SCOPE_PAGED) {
    fail(SG_ERR_ARGS, name, " has the unknown scope ", param.scope);
  }
  if (param.scope == SG_SCOPE_TEXTURE && count != 1 && count != 2) {
    fail(SG_ERR_ARGS, name, " is a texture, which takes 1 or 2 separators, but has ", count);
  }
  if (param.scope == SG_SCOPE_PAGED && count != 1) {
    fail(SG_ERR_ARGS, name, " is paged, which takes 1 separator, but has ", count);
  }
  if (param.scope == SG_SCOPE_PAGED && !on_host) {
    fail(SG_ERR_DEVICE, name, " is paged, which needs a CPU context");
  }
  if (param.scope == SG_SCOPE_TEXTURE && param.channels == 4 && shape.extents().back() != 4) {
    fail(SG_ERR_SHAPE, name, " holds RGBA texels, so its last extent must be 4, but is ",
         shape.extents().back());
  }
}

sg_memory_info image_for(const Shape& shape, const sg_param& param) {
  if (shape.dtype.lanes != 1) fail(SG_ERR_DTYPE, "an image cannot hold ", shape.dtype);
  sg_memory_info image{};
  image.kind = param.separator_count == 1 ? SG_MEMORY_IMAGE_2D : SG_MEMORY_IMAGE_3D;
  image.channels = param.channels == 4 ? 4 : 1;
  image.dtype = shape.dtype.code + 256 * shape.dtype.bits;
  image.extent[2] = 1;
  size_t end = shape.rank;
  for (int group = param.separator_count; group >= 0; --group) {
    const auto begin = static_cast<size_t>(group > 0 ? param.separators[group - 1] : 0);
    image.extent[param.separator_count - group] =
        element_count(shape.extents().subspan(begin, end - begin));
    end = begin;
  }
  image.extent[0] /= image.channels;
  return image;
}

Extents pitched_strides(const Shape& shape, const sg_param& param) {
  Extents strides{};
  int64_t stride = shape.element_bytes;
  for (size_t axis = shape.rank; axis-- > 0;) {
    strides[axis] = stride;
    stride = checked_mul(stride, shape.extent[axis]);
    if (static_cast<int>(axis) == separators_of(param).back() && stride >= kPaddedRowBytes) {
      stride = round_up(stride, std::lcm(kCacheLineBytes, shape.element_bytes));
    }
  }
  return strides;
}

// A signature records only the constant strides of strides(...). Each symbolic stride gets the
// smallest value that steps over the axes inside it. That is a valid choice for strides(lda, 1),
// and the intended one for strides(1, m).
Extents declared_strides(const Shape& shape, const sg_param& param) {
  const auto is_constant = [&](size_t axis) { return param.strides[axis] != SG_NOT_CONSTANT; };
  const bool column_major = shape.rank > 0 && is_constant(0) && !is_constant(shape.rank - 1);
  Extents strides{};
  const auto fill = [&](int64_t covered) {
    for (size_t i = 0; i < shape.rank; ++i) {
      const size_t axis = column_major ? i : shape.rank - 1 - i;
      if (!is_constant(axis)) strides[axis] = covered;
      covered = std::max(covered, checked_mul(checked_abs(strides[axis]), shape.extent[axis]));
    }
  };

  int64_t covered_by_constants = shape.element_bytes;
  for (size_t axis = 0; axis < shape.rank; ++axis) {
    if (!is_constant(axis)) continue;
    strides[axis] = checked_mul(param.strides[axis], shape.element_bytes);
    covered_by_constants =
        std::max(covered_by_constants, checked_mul(checked_abs(strides[axis]), shape.extent[axis]));
  }
  fill(shape.element_bytes);
  if (!strides_nest(shape, strides)) fill(covered_by_constants);
  return strides;
}

// Sets the offsets for elements that reach `before` bytes below the first, which must be aligned.
// Returns where the first element lies in the memory.
int64_t set_offsets(Placement& placement, const Shape& shape, const sg_param& param, int64_t before,
                    bool on_host) {
  const bool constant = param.elem_offset != SG_NOT_CONSTANT;
  if (constant) placement.byte_offset = checked_mul(param.elem_offset, shape.element_bytes);
  if (placement.byte_offset < 0) {
    fail(SG_ERR_OFFSET, "elem_offset must not be negative, but is ", param.elem_offset);
  }
  if (on_host) {
    const int64_t first = round_up(std::max(before, placement.byte_offset), placement.align_bytes);
    placement.data_offset = first - placement.byte_offset;
    return first;
  }
  if (!constant && before > 0) {
    const int64_t factor =
        checked_mul(std::max<int64_t>(param.offset_factor, 1), shape.element_bytes);
    const int64_t missing = param.align_bytes / std::gcd(factor, param.align_bytes);
    placement.byte_offset = round_up(before, checked_mul(factor, missing));
  }
  if (placement.byte_offset < before) {
    fail(SG_ERR_BOUNDS, "the declared strides reach ", before, " bytes below the first element, ",
         "but elem_offset leaves ", placement.byte_offset);
  }
  return placement.byte_offset;
}

}  // namespace

sg_param param_for(const Shape& shape, int scope, std::span<const int32_t> separators) {
  sg_param param{};
  param.name = "the tensor";
  param.kind = SG_PARAM_IN;
  param.dtype = shape.dtype;
  param.rank = static_cast<int32_t>(shape.rank);
  param.scope = scope;
  param.channels = shape.rank > 0 && shape.extents().back() == 4 ? 4 : 1;
  param.separator_count = static_cast<int32_t>(separators.size());
  param.separators = separators.data();
  param.elem_offset = SG_NOT_CONSTANT;
  param.offset_factor = 1;
  param.align_bytes = scope == SG_SCOPE_PAGED ? kCacheLineBytes : 1;
  return param;
}

Placement choose_placement(const Shape& shape, const sg_param& param, bool on_host) {
  check_param(shape, param, on_host);
  Placement placement;
  placement.align_bytes = std::max(param.align_bytes, kCacheLineBytes);
  placement.strides = shape.compact_strides();

  if (param.scope == SG_SCOPE_TEXTURE && !on_host) {
    placement.memory = image_for(shape, param);
  } else if (param.scope == SG_SCOPE_PAGED) {
    placement.paged = true;
    if (shape.empty()) return placement;
    placement.rows = element_count(shape.extents().first(static_cast<size_t>(*param.separators)));
    const int64_t first = set_offsets(placement, shape, param, 0, on_host);
    placement.row_pitch =
        round_up(checked_add(first, shape.bytes / placement.rows), placement.align_bytes);
    placement.memory.bytes = checked_mul(placement.rows, placement.row_pitch);
  } else if (!shape.empty()) {
    if (param.strides != nullptr) {
      placement.strides = declared_strides(shape, param);
    } else if (param.separator_count > 0) {
      placement.strides = pitched_strides(shape, param);
    }
    const Reach reach(shape, placement.strides);
    placement.memory.bytes =
        checked_add(set_offsets(placement, shape, param, -reach.low, on_host), reach.high);
  }
  return placement;
}

bool strides_suit(const View& view, const sg_param& param, const Placement& placement) {
  const Shape& shape = view.shape;
  if (param.strides != nullptr && std::all_of(param.strides, param.strides + shape.rank,
                                              [](int64_t s) { return s == SG_NOT_CONSTANT; })) {
    return true;
  }
  const bool pitched =
      !placement.paged && placement.memory.kind == SG_MEMORY_BUFFER && param.separator_count > 0;
  const auto separators = separators_of(param);
  bool any_stride = false;  // For the innermost axis of a group that is not the last.
  int64_t expected = shape.element_bytes;
  for (size_t axis = shape.rank; axis-- > 0;) {
    if (shape.extent[axis] > 1) {
      if (!any_stride && view.strides[axis] != (pitched ? expected : placement.strides[axis])) {
        return false;
      }
      any_stride = false;
      expected = checked_mul(view.strides[axis], shape.extent[axis]);
    }
    if (pitched && std::ranges::count(separators, static_cast<int32_t>(axis)) > 0) {
      any_stride = true;
    }
  }
  return true;
}

}  // namespace stridegen::runtime
