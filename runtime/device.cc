// The driver-independent part of a device: validation of handles, aliasing checks, the pool of
// scratch memory, and checks of shaders against the limits.
#include "runtime/device.h"

#include <algorithm>
#include <utility>

#include "runtime/failure.h"
#include "runtime/host_memory.h"
#include "runtime/view.h"

namespace stridegen::runtime {
namespace {

// Images are reused only at their exact size, so several are kept.
constexpr int kIdleScratchImages = 16;

bool is_buffer(const sg_memory_info& memory) { return memory.kind == SG_MEMORY_BUFFER; }

std::string size_text(const int64_t* extent, int64_t dimensions) {
  const std::string plane = text(extent[0], " x ", extent[1]);
  return dimensions == 3 ? text(plane, " x ", extent[2]) : plane;
}

}  // namespace

DLDataType image_dtype(const sg_memory_info& image) {
  return {static_cast<uint8_t>(image.dtype % 256), static_cast<uint8_t>(image.dtype / 256), 1};
}

int64_t content_bytes(const sg_memory_info& memory) {
  if (is_buffer(memory)) return memory.bytes;
  return checked_mul(element_count(memory.extent), memory.channels * image_dtype(memory).bits / 8);
}

bool same_image_form(const sg_memory_info& a, const sg_memory_info& b) {
  return a.kind == b.kind && std::ranges::equal(a.extent, b.extent) && a.channels == b.channels &&
         a.dtype == b.dtype;
}

void refuse_image_type(const sg_memory_info& image) {
  fail(SG_ERR_DTYPE, "an image must hold f32, f16, i32, u32, i8 or u8, but the type is ",
       image_dtype(image));
}

void refuse_image_format(const sg_memory_info& image) {
  fail(SG_ERR_LIMIT, "the device lacks ", image.kind, "-D images of ", image_dtype(image), " with ",
       image.channels == 4 ? "4 channels" : "1 channel");
}

void* Device::allocate(const sg_memory_info& wanted) {
  sg_memory_info form = wanted;
  if (is_buffer(wanted)) {
    if (wanted.bytes < 0 || wanted.bytes > limits_.allocation_bytes) {
      fail(SG_ERR_LIMIT, "a buffer of ", wanted.bytes, " bytes is past the device's limit of ",
           limits_.allocation_bytes);
    }
    // Atomics on 8- and 16-bit elements access whole 32-bit words.
    form.bytes = round_up(std::max<int64_t>(wanted.bytes, 1), 4);
  } else {
    if (std::ranges::count(form.extent, 0) > 0) std::ranges::fill(form.extent, 1);
    check_image(form);
  }
  std::unique_ptr<Memory> memory = create(form);
  memory->info = wanted;
  return add(std::move(memory));
}

void* Device::add(std::unique_ptr<Memory> memory) {
  void* handle = memory->handle;
  memories_.emplace(handle, std::move(memory));
  ++additions_;
  return handle;
}

void Device::check_image(const sg_memory_info& image) const {
  Refusal refusal;
  refusal.require_features(SG_FEATURE_IMAGES, limits_.features);
  refusal.check();
  if (image.kind != SG_MEMORY_IMAGE_2D && image.kind != SG_MEMORY_IMAGE_3D) {
    fail(SG_ERR_ARGS, "an image must have 2 or 3 dimensions, but has ", image.kind);
  }
  if (image.channels != 1 && image.channels != 4) {
    fail(SG_ERR_ARGS, "an image must have 1 or 4 channels, but has ", image.channels);
  }
  const auto& limit = image.kind == SG_MEMORY_IMAGE_2D ? limits_.image_2d : limits_.image_3d;
  for (size_t axis = 0; axis < 3; ++axis) {
    if (image.extent[axis] < 1 || image.extent[axis] > limit[axis]) {
      fail(SG_ERR_LIMIT, "an image of ", size_text(image.extent, image.kind),
           " texels is past the device's limit of ", size_text(limit.data(), image.kind));
    }
  }
  if (content_bytes(image) > limits_.allocation_bytes) {
    fail(SG_ERR_LIMIT, "an image of ", content_bytes(image),
         " bytes is past the device's limit of ", limits_.allocation_bytes);
  }
}

sg_memory_info Device::describe(void* handle, const char* name) {
  if (handle == nullptr) fail(SG_ERR_NULL, name, " has elements, but its data is NULL");
  const auto found = memories_.find(handle);
  return found != memories_.end() ? found->second->info : describe_foreign(handle, name);
}

sg_memory_info Device::describe_bindable(void* handle, const char* name) {
  const sg_memory_info info = describe(handle, name);
  if (is_buffer(info) && info.bytes > limits_.binding_bytes) {
    fail(SG_ERR_LIMIT, name, " needs a buffer of ", info.bytes,
         " bytes, but the device lets a shader reach only ", limits_.binding_bytes);
  }
  return info;
}

sg_memory_view Device::describe_view(void* handle, const char* name, int64_t first, int64_t end) {
  const sg_memory_info info = describe(handle, name);
  const bool is_inside = is_buffer(info) && 0 <= first && first < end && end <= info.bytes;
  if (!is_inside || end <= limits_.windowless_bytes) return {info, nullptr, 0};
  const int64_t start = first / SG_WINDOW_ALIGN_BYTES * SG_WINDOW_ALIGN_BYTES;
  if (end - start > limits_.binding_bytes) {
    fail(SG_ERR_LIMIT, name, " spans ", end - start,
         " bytes of its buffer, but the device lets a shader reach only ", limits_.binding_bytes);
  }
  return {info, start > 0 ? acquire_window(handle, start) : nullptr, start};
}

void Device::check_uses(std::span<const sg_memory_use> uses) {
  for (const sg_memory_use& use : uses) {
    if (use.handle == nullptr) continue;
    const sg_memory_info info = describe(use.handle, use.name);
    if (use.updates_words != 0 && (info.flags & SG_MEMORY_FLAG_PARTIAL_WORD) != 0) {
      fail(SG_ERR_BOUNDS, use.name, " is accessed in 32-bit words, so the size of its buffer must ",
           "be a multiple of 4 bytes, but it is ", info.bytes);
    }
    if ((info.flags & SG_MEMORY_FLAG_SHARED) == 0) continue;
    for (const sg_memory_use& other : uses) {
      // The kernel itself compares the views of one handle.
      if (other.handle == nullptr || other.handle == use.handle) continue;
      if ((use.writes != 0 || other.writes != 0) && share_memory(use.handle, other.handle)) {
        fail(SG_ERR_OVERLAP, "the memory objects of ", use.name, " and ", other.name,
             " overlap, and ", use.writes != 0 ? use.name : other.name,
             " is written; pass views of one object instead");
      }
    }
  }
}

void* Device::placeholder_image(int64_t kind, int64_t dtype, int64_t channels) {
  const sg_memory_info form{kind, 0, {1, 1, 1}, channels, dtype, 0};
  for (void* handle : placeholders_) {
    if (same_image_form(memories_.at(handle)->info, form)) return handle;
  }
  placeholders_.reserve(placeholders_.size() + 1);
  return placeholders_.emplace_back(allocate(form));
}

// Work runs in order, so memory that one call released can serve the next at once.
void* Device::acquire_scratch(const sg_memory_info& wanted) {
  sg_memory_info form = wanted;
  if (form.kind == SG_MEMORY_IMAGE_2D) form.extent[2] = 1;
  Scratch* scratch = find_idle_scratch(form);
  if (scratch == nullptr) {
    sg_memory_info capacity = form;
    if (is_buffer(form)) {
      const int64_t limit = std::min(limits_.binding_bytes, limits_.allocation_bytes);
      if (form.bytes > limit) {
        fail(SG_ERR_LIMIT, "a scratch buffer of ", form.bytes,
             " bytes is past the device's limit of ", limit);
      }
      capacity.bytes = std::min(with_room_to_grow(form.bytes), limit);
    }
    make_room_for_scratch(form);
    scratch_.reserve(scratch_.size() + 1);
    scratch = &scratch_.emplace_back(Scratch{allocate(capacity), capacity, false});
    ++scratch_allocations_;
  }
  scratch->in_use = true;
  memories_.at(scratch->handle)->info = form;
  return scratch->handle;
}

Device::Scratch* Device::find_idle_scratch(const sg_memory_info& wanted) {
  Scratch* best = nullptr;
  for (Scratch& scratch : scratch_) {
    const sg_memory_info& has = scratch.capacity;
    const bool fits = is_buffer(wanted)
                          ? is_buffer(has) && wanted.bytes >= 0 && has.bytes >= wanted.bytes
                          : same_image_form(has, wanted);
    if (fits && !scratch.in_use && (best == nullptr || has.bytes < best->capacity.bytes)) {
      best = &scratch;
    }
  }
  return best;
}

// A new buffer replaces an idle one, so there are never more than were once in use together.
void Device::make_room_for_scratch(const sg_memory_info& wanted) {
  const auto is_rival = [&](const Scratch& scratch) {
    return !scratch.in_use && is_buffer(scratch.capacity) == is_buffer(wanted);
  };
  if (std::ranges::count_if(scratch_, is_rival) < (is_buffer(wanted) ? 1 : kIdleScratchImages)) {
    return;
  }
  const auto oldest = std::ranges::find_if(scratch_, is_rival);
  free(oldest->handle);
  scratch_.erase(oldest);
}

void Device::release(void* handle) noexcept {
  const auto found = std::ranges::find(scratch_, handle, &Scratch::handle);
  if (found != scratch_.end()) {
    found->in_use = false;
  } else {
    release_window(handle);
  }
}

int64_t Device::scratch_bytes() const {
  int64_t total = 0;
  for (const Scratch& scratch : scratch_) total += content_bytes(scratch.capacity);
  return total;
}

void* Device::constant_buffer(const CodeId& id, const std::byte* data, int64_t bytes) {
  if (const auto found = constants_.find(id); found != constants_.end()) return found->second;
  if (bytes > limits_.binding_bytes) {
    fail(SG_ERR_LIMIT, "a table needs a buffer of ", bytes,
         " bytes, but the device lets a shader reach only ", limits_.binding_bytes);
  }
  void* handle = allocate({SG_MEMORY_BUFFER, bytes});
  try {
    const Rows whole{.bytes = bytes, .count = 1};
    if (bytes > 0) write(handle, {&whole, 1}, data);
    constants_.emplace(id, handle);
  } catch (...) {
    free(handle);
    throw;
  }
  return handle;
}

Refusal Device::prepare(const sg_shader& shader, int64_t loop_iterations) {
  Refusal refusal;
  refusal.require_features(shader.features, limits_.features);
  refusal.require_loop_iterations(loop_iterations, limits_.loop_iterations);
  return refusal ? refusal : build(shader);
}

Refusal Device::check_sizes(const sg_shader& shader) const {
  Refusal refusal;
  refusal.require(shader.shared_bytes, limits_.shared_bytes, "bytes of shared memory");
  for (size_t axis = 0; axis < 3; ++axis) {
    refusal.require(shader.group_size[axis], limits_.group_size[axis],
                    "invocations along a workgroup axis");
  }
  if (refusal) return refusal;  // The product of the axes may overflow.
  refusal.require(group_invocations(shader), limits_.group_invocations,
                  "invocations in a workgroup");
  static constexpr std::array kBindingNames = {"buffers", "images to read", "images to write"};
  for (size_t kind = 0; kind < kBindingNames.size(); ++kind) {
    refusal.require(std::count(shader.bindings, shader.bindings + shader.binding_count, kind),
                    limits_.bindings[kind], kBindingNames[kind]);
  }
  return refusal;
}

}  // namespace stridegen::runtime
