// The base class of the OpenCL and Vulkan devices. It holds what they have in common: the table of
// allocations, the pool of scratch memory, and the checks against a device's limits. All work runs
// in the order of the calls.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "runtime/refusal.h"
#include "runtime/shader_cache.h"
#include "stridegen/runtime.h"

namespace stridegen::runtime {

struct DeviceSummary {
  std::string description;
  uint32_t features = 0;
};

DLDataType image_dtype(const sg_memory_info& image);
// Of a buffer, or of an image's elements.
int64_t content_bytes(const sg_memory_info& memory);
bool same_image_form(const sg_memory_info& a, const sg_memory_info& b);
// Of a buffer that the caller made.
inline int64_t partial_word_flag(int64_t bytes) {
  return bytes % 4 != 0 ? SG_MEMORY_FLAG_PARTIAL_WORD : 0;
}
// For a type that no image can hold, and for a format that this device lacks.
[[noreturn]] void refuse_image_type(const sg_memory_info& image);
[[noreturn]] void refuse_image_format(const sg_memory_info& image);
inline int64_t group_invocations(const sg_shader& shader) {
  return int64_t{shader.group_size[0]} * shader.group_size[1] * shader.group_size[2];
}

// A 2-D transfer: rows of equal length in a buffer, and their offsets in host memory or in a second
// buffer. If there are several rows, both pitches are at least `bytes`.
struct Rows {
  int64_t bytes;
  int64_t count;
  int64_t offset;
  int64_t pitch;
  int64_t other_offset;
  int64_t other_pitch;
};

// A buffer or an image. Its destructor lets go of the driver's objects.
struct Memory {
  Memory() = default;
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  virtual ~Memory() = default;

  void* handle = nullptr;  // The `data` of its tensors.
  sg_memory_info info{};   // As it was asked for, which may be less than there is.
};

class Device {
 public:
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  [[nodiscard]] DLDevice id() const { return id_; }
  [[nodiscard]] uint32_t features() const { return limits_.features; }
  [[nodiscard]] virtual int64_t builds() const = 0;
  [[nodiscard]] int64_t scratch_allocations() const { return scratch_allocations_; }
  [[nodiscard]] int64_t scratch_bytes() const;

  void* allocate(const sg_memory_info& wanted);
  // For allocated and wrapped memory alike. Work that uses it may still be in flight.
  void free(void* handle) noexcept { memories_.erase(handle); }
  // `name` is the tensor's in a message.
  sg_memory_info describe(void* handle, const char* name);
  // The same, but refuses memory that a shader cannot be given.
  sg_memory_info describe_bindable(void* handle, const char* name);
  // For a view in the bytes [first, end). Refuses only a view that is itself too long to bind.
  sg_memory_view describe_view(void* handle, const char* name, int64_t first, int64_t end);
  // Refuses what the flags of the memory rule out for one call.
  void check_uses(std::span<const sg_memory_use> uses);
  // Whether two different handles name some of the same bytes, as far as the driver tells.
  virtual bool share_memory(void* /*first*/, void* /*second*/) { return false; }

  void* acquire_scratch(const sg_memory_info& wanted);
  // Scratch memory or a window. Any other handle is ignored.
  void release(void* handle) noexcept;
  // Uploaded the first time that `id` is seen, and kept as long as the device.
  void* constant_buffer(const CodeId& id, const std::byte* data, int64_t bytes);

  [[nodiscard]] Refusal prepare(const sg_shader& shader, int64_t loop_iterations);
  virtual void launch(const sg_shader& shader, void* const* handles, const std::byte* scalars,
                      const std::array<int64_t, 3>& groups) = 0;
  virtual void flush() = 0;
  virtual void finish() = 0;

  // The payload of a shader cache is used only by a device of the same identity.
  [[nodiscard]] virtual std::string cache_identity() const = 0;
  virtual std::string export_cache() = 0;
  // False, with nothing taken, for a payload that is malformed.
  virtual bool import_cache(std::string_view payload) = 0;

  // These are complete when they return, and touch no byte between the rows.
  virtual void write(void* buffer, std::span<const Rows> rows, const std::byte* host) = 0;
  virtual void read(void* buffer, std::span<const Rows> rows, std::byte* host) = 0;
  virtual void copy(void* to_buffer, std::span<const Rows> rows, void* from_buffer) = 0;
  virtual void write_image(void* image, const sg_memory_info& form, const std::byte* host) = 0;
  virtual void read_image(void* image, const sg_memory_info& form, std::byte* host) = 0;

 protected:
  struct Limits {
    uint32_t features = 0;
    int64_t allocation_bytes = 0;
    int64_t binding_bytes = INT64_MAX;
    // A view that ends past this needs a window. At most `binding_bytes`.
    int64_t windowless_bytes = INT64_MAX;
    std::array<int64_t, 3> image_2d{};
    std::array<int64_t, 3> image_3d{};
    int64_t shared_bytes = 0;
    int64_t group_invocations = 0;
    std::array<int64_t, 3> group_size{};
    std::array<int64_t, 3> bindings{};  // By SG_BINDING_*.
    int64_t loop_iterations = INT64_MAX;
  };

  Device() = default;

  // `form` is within the limits and has no size of 0.
  virtual std::unique_ptr<Memory> create(const sg_memory_info& form) = 0;
  // For a handle that is not in the table of allocations.
  virtual sg_memory_info describe_foreign(void* handle, const char* name) = 0;
  // Builds nothing the second time, even if what it built is refused.
  virtual Refusal build(const sg_shader& shader) = 0;
  // A handle for as much of the buffer from `start` on as a shader can reach. Only a device that
  // sets `windowless_bytes` is asked for one.
  virtual void* acquire_window(void* /*buffer*/, int64_t /*start*/) { return nullptr; }
  virtual void release_window(void* /*any_handle*/) noexcept {}

  void* add(std::unique_ptr<Memory> memory);
  void check_image(const sg_memory_info& image) const;
  // Refuses a shader whose sizes are past the limits.
  [[nodiscard]] Refusal check_sizes(const sg_shader& shader) const;
  // A small image for a binding whose tensor has no elements.
  void* placeholder_image(int64_t kind, int64_t dtype, int64_t channels);

  DLDevice id_{};
  Limits limits_;
  int64_t additions_ = 0;  // To `memories_`.
  // A derived destructor clears this while its driver objects still live.
  std::unordered_map<void*, std::unique_ptr<Memory>> memories_;

 private:
  struct Scratch {
    void* handle;
    sg_memory_info capacity;
    bool in_use;
  };

  Scratch* find_idle_scratch(const sg_memory_info& wanted);
  void make_room_for_scratch(const sg_memory_info& wanted);

  std::vector<Scratch> scratch_;  // Oldest first.
  int64_t scratch_allocations_ = 0;
  std::vector<void*> placeholders_;
  std::map<CodeId, void*> constants_;
};

}  // namespace stridegen::runtime
