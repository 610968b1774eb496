// The OpenCL device: buffers, images, transfers and launches on one in-order command queue, which
// is either the runtime's own or adopted from the caller.
#include <algorithm>
#include <cstring>
#include <utility>

#include "runtime/drivers.h"
#include "runtime/failure.h"
#include "runtime/opencl/loader.h"
#include "runtime/opencl/programs.h"
#include "runtime/shader_cache.h"

namespace stridegen::runtime {
namespace opencl {
namespace {

// The host may run up to twice this many launches ahead, which bounds the driver's queue.
constexpr int kLaunchesPerMark = 1024;

struct ImageFormat {
  int64_t dtype;
  cl_channel_type one_channel;
  cl_channel_type rgba;
};

// PoCL 3.1 gives wrong values for CL_R with CL_HALF_FLOAT, so kernels convert those themselves.
constexpr std::array<ImageFormat, 6> kImageFormats = {{
    {kDLFloat + 256 * 32, CL_FLOAT, CL_FLOAT},
    {kDLFloat + 256 * 16, CL_UNSIGNED_INT16, CL_HALF_FLOAT},
    {kDLInt + 256 * 32, CL_SIGNED_INT32, CL_SIGNED_INT32},
    {kDLUInt + 256 * 32, CL_UNSIGNED_INT32, CL_UNSIGNED_INT32},
    {kDLInt + 256 * 8, CL_SIGNED_INT8, CL_SIGNED_INT8},
    {kDLUInt + 256 * 8, CL_UNSIGNED_INT8, CL_UNSIGNED_INT8},
}};

using Size3 = std::array<size_t, 3>;

Size3 size3(int64_t x, int64_t y, int64_t z) {
  return {static_cast<size_t>(x), static_cast<size_t>(y), static_cast<size_t>(z)};
}

int64_t clamped(uint64_t limit) {
  return static_cast<int64_t>(std::min<uint64_t>(limit, INT64_MAX));
}

sg_memory_info describe_image(cl_mem image, cl_mem_object_type type, const char* name) {
  const auto extent = [&](cl_image_info key) {
    return clamped(query<size_t>(cl().clGetImageInfo, "clGetImageInfo", image, key));
  };
  const bool is_3d = type == CL_MEM_OBJECT_IMAGE3D;
  const auto format =
      query<cl_image_format>(cl().clGetImageInfo, "clGetImageInfo", image, CL_IMAGE_FORMAT);
  const bool rgba = format.image_channel_order == CL_RGBA;
  const auto* known = std::ranges::find(kImageFormats, format.image_channel_data_type,
                                        rgba ? &ImageFormat::rgba : &ImageFormat::one_channel);
  if (known == kImageFormats.end() || (!rgba && format.image_channel_order != CL_R)) {
    fail(SG_ERR_DTYPE, name, " must be a CL_R or CL_RGBA image of f32, f16, i32, u32, i8 or u8 ",
         "(one f16 channel as CL_UNSIGNED_INT16), but has the channel order ",
         format.image_channel_order, " and type ", format.image_channel_data_type);
  }
  return {is_3d ? SG_MEMORY_IMAGE_3D : SG_MEMORY_IMAGE_2D,
          0,
          {extent(CL_IMAGE_WIDTH), extent(CL_IMAGE_HEIGHT), is_3d ? extent(CL_IMAGE_DEPTH) : 1},
          rgba ? 4 : 1,
          known->dtype,
          0};
}

template <class Value>
Value memory_info(cl_mem object, cl_mem_info key) {
  return query<Value>(cl().clGetMemObjectInfo, "clGetMemObjectInfo", object, key);
}

// Where a memory object's bytes are. A sub-buffer, or an image that was made from a buffer, lies in
// its parent. An object that was made with CL_MEM_USE_HOST_PTR lies in the host's memory.
struct Storage {
  explicit Storage(cl_mem object) : owner(object) {
    while (auto* parent = memory_info<cl_mem>(owner, CL_MEM_ASSOCIATED_MEMOBJECT)) {
      begin += memory_info<size_t>(owner, CL_MEM_OFFSET);
      owner = parent;
    }
    if ((memory_info<cl_mem_flags>(owner, CL_MEM_FLAGS) & CL_MEM_USE_HOST_PTR) != 0) {
      begin += reinterpret_cast<uintptr_t>(memory_info<void*>(owner, CL_MEM_HOST_PTR));
      owner = nullptr;
    }
    end = begin + memory_info<size_t>(object, CL_MEM_SIZE);
  }

  cl_mem owner;  // Null for the host.
  uintptr_t begin = 0;
  uintptr_t end = 0;
};

class OpenClDevice final : public Device {
 public:
  OpenClDevice(Owned<cl_context> context, Owned<cl_command_queue> queue, cl_device_id device,
               int index)
      : context_(std::move(context)),
        queue_(std::move(queue)),
        device_(device),
        programs_(context_.get(), device) {
    id_ = {kDLOpenCL, index};
    read_limits();
  }
  OpenClDevice(const OpenClDevice&) = delete;
  OpenClDevice& operator=(const OpenClDevice&) = delete;

  ~OpenClDevice() override {
    cl().clFinish(queue_.get());
    memories_.clear();
  }

  void* wrap(void* handle) {
    const sg_memory_info info = describe(handle, "the memory object");
    if (memories_.contains(handle)) return handle;
    auto memory = std::make_unique<ClMemory>();
    check(cl().clRetainMemObject(static_cast<cl_mem>(handle)), "clRetainMemObject");
    memory->object.reset(static_cast<cl_mem>(handle));
    memory->handle = handle;
    memory->info = info;
    return add(std::move(memory));
  }

  bool share_memory(void* first, void* second) override {
    const Storage a(static_cast<cl_mem>(first));
    const Storage b(static_cast<cl_mem>(second));
    return a.owner == b.owner && a.begin < b.end && b.begin < a.end;
  }

  void launch(const sg_shader& shader, void* const* handles, const std::byte* scalars,
              const std::array<int64_t, 3>& groups) override {
    Kernel& kernel = kernels_.prepared(shader);
    set_arguments(kernel, shader, handles, scalars);
    const auto* size = shader.group_size;
    const Size3 local = size3(size[0], size[1], size[2]);
    const Size3 global = size3(checked_mul(groups[0], size[0]), checked_mul(groups[1], size[1]),
                               checked_mul(groups[2], size[2]));
    const bool marked = ++launches_since_mark_ >= kLaunchesPerMark;
    cl_event event = nullptr;
    check(cl().clEnqueueNDRangeKernel(queue_.get(), kernel.object.get(), 3, nullptr, global.data(),
                                      local.data(), 0, nullptr, marked ? &event : nullptr),
          "clEnqueueNDRangeKernel");
    if (marked) pass_mark(Owned<cl_event>(event));
  }

  void flush() override { check(cl().clFlush(queue_.get()), "clFlush"); }

  void finish() override {
    check(cl().clFinish(queue_.get()), "clFinish");
    mark_.reset();
    launches_since_mark_ = 0;
  }

  [[nodiscard]] int64_t builds() const override { return programs_.builds(); }
  [[nodiscard]] std::string cache_identity() const override { return programs_.cache_identity(); }
  std::string export_cache() override { return programs_.export_cache(); }
  bool import_cache(std::string_view payload) override { return programs_.import_cache(payload); }

  void write(void* buffer, std::span<const Rows> rows, const std::byte* host) override {
    transfer(cl().clEnqueueWriteBuffer, cl().clEnqueueWriteBufferRect, "clEnqueueWriteBuffer",
             buffer, rows, host);
  }

  void read(void* buffer, std::span<const Rows> rows, std::byte* host) override {
    transfer(cl().clEnqueueReadBuffer, cl().clEnqueueReadBufferRect, "clEnqueueReadBuffer", buffer,
             rows, host);
  }

  void copy(void* to_buffer, std::span<const Rows> rows, void* from_buffer) override {
    auto* to = static_cast<cl_mem>(to_buffer);
    auto* from = static_cast<cl_mem>(from_buffer);
    enqueue_all(rows, "clEnqueueCopyBuffer", [&](const Rows& each, bool /*is_last*/) {
      if (each.count == 1) {
        return cl().clEnqueueCopyBuffer(queue_.get(), from, to, each.other_offset, each.offset,
                                        each.bytes, 0, nullptr, nullptr);
      }
      return cl().clEnqueueCopyBufferRect(
          queue_.get(), from, to, size3(each.other_offset, 0, 0).data(),
          size3(each.offset, 0, 0).data(), size3(each.bytes, each.count, 1).data(),
          each.other_pitch, 0, each.pitch, 0, 0, nullptr, nullptr);
    });
  }

  void write_image(void* image, const sg_memory_info& form, const std::byte* host) override {
    transfer_image(cl().clEnqueueWriteImage, "clEnqueueWriteImage", image, form, host);
  }

  void read_image(void* image, const sg_memory_info& form, std::byte* host) override {
    transfer_image(cl().clEnqueueReadImage, "clEnqueueReadImage", image, form, host);
  }

 private:
  struct ClMemory : Memory {
    Owned<cl_mem> object;
  };

  struct Kernel {
    Owned<cl_kernel> object;
    int64_t max_invocations = 0;  // Register pressure can make it less than the device's limit.
    int64_t local_bytes = 0;      // The driver may add to what the shader declares.
    // The kernel arguments of the last launch, and the value of `additions_` then; -1 if unknown.
    std::vector<uint64_t> arguments;
    int64_t additions = -1;
    std::vector<void*> placeholders;  // By binding, once one is needed.
  };

  // Sets only the arguments that changed, since setting all is much of a small launch's cost.
  void set_arguments(Kernel& kernel, const sg_shader& shader, void* const* handles,
                     const std::byte* scalars) {
    // A new memory object may have the address of a freed one.
    const bool known = std::exchange(kernel.additions, -1) == additions_;
    cl_uint index = 0;
    const auto set = [&](const void* value, size_t bytes, bool may_skip) {
      uint64_t bits = 0;
      std::memcpy(&bits, value, bytes);
      if (std::exchange(kernel.arguments[index], bits) != bits || !may_skip) {
        check(cl().clSetKernelArg(kernel.object.get(), index, bytes, value), "clSetKernelArg");
      }
      ++index;
    };
    while (index < shader.binding_count) {
      void* handle = handles[index];
      if (handle == nullptr && shader.bindings[index] != SG_BINDING_BUFFER) {
        handle = placeholder_for(kernel, shader, index);
      }
      set(&handle, sizeof handle, known && memories_.contains(handles[index]));
    }
    size_t offset = 0;
    for (const uint8_t size : std::span(shader.scalar_sizes, shader.scalar_count)) {
      const size_t bytes = size == 8 ? 8 : 4;
      offset = (offset + bytes - 1) & ~(bytes - 1);
      set(scalars + offset, bytes, known);
      offset += bytes;
    }
    kernel.additions = additions_;
  }

  void read_limits() {
    const auto size = [&](cl_device_info key) {
      return clamped(device_info<size_t>(device_, key));
    };
    limits_.features = features_of(device_);
    limits_.allocation_bytes =
        clamped(device_info<cl_ulong>(device_, CL_DEVICE_MAX_MEM_ALLOC_SIZE)) / 4 * 4;
    limits_.shared_bytes = clamped(device_info<cl_ulong>(device_, CL_DEVICE_LOCAL_MEM_SIZE));
    limits_.group_invocations = size(CL_DEVICE_MAX_WORK_GROUP_SIZE);
    const auto axes = device_info<std::array<size_t, 16>>(device_, CL_DEVICE_MAX_WORK_ITEM_SIZES);
    limits_.group_size = {clamped(axes[0]), clamped(axes[1]), clamped(axes[2])};
    limits_.image_2d = {size(CL_DEVICE_IMAGE2D_MAX_WIDTH), size(CL_DEVICE_IMAGE2D_MAX_HEIGHT), 1};
    limits_.image_3d = {size(CL_DEVICE_IMAGE3D_MAX_WIDTH), size(CL_DEVICE_IMAGE3D_MAX_HEIGHT),
                        size(CL_DEVICE_IMAGE3D_MAX_DEPTH)};
    limits_.bindings = {INT64_MAX, device_info<cl_uint>(device_, CL_DEVICE_MAX_READ_IMAGE_ARGS),
                        device_info<cl_uint>(device_, CL_DEVICE_MAX_WRITE_IMAGE_ARGS)};
    argument_bytes_ = size(CL_DEVICE_MAX_PARAMETER_SIZE);
  }

  std::unique_ptr<Memory> create(const sg_memory_info& form) override {
    auto memory = std::make_unique<ClMemory>();
    if (form.kind == SG_MEMORY_BUFFER) {
      cl_int error = CL_SUCCESS;
      memory->object.reset(
          cl().clCreateBuffer(context_.get(), CL_MEM_READ_WRITE, form.bytes, nullptr, &error));
      check_allocation(error, "clCreateBuffer", form.bytes);
    } else {
      memory->object = create_image(form);
    }
    memory->handle = memory->object.get();
    return memory;
  }

  Owned<cl_mem> create_image(const sg_memory_info& form) {
    const auto* known = std::ranges::find(kImageFormats, form.dtype, &ImageFormat::dtype);
    if (known == kImageFormats.end()) refuse_image_type(form);
    const cl_image_format format = form.channels == 4 ? cl_image_format{CL_RGBA, known->rgba}
                                                      : cl_image_format{CL_R, known->one_channel};
    cl_image_desc description{};
    description.image_type =
        form.kind == SG_MEMORY_IMAGE_3D ? CL_MEM_OBJECT_IMAGE3D : CL_MEM_OBJECT_IMAGE2D;
    description.image_width = form.extent[0];
    description.image_height = form.extent[1];
    description.image_depth = form.extent[2];
    cl_int error = CL_SUCCESS;
    Owned<cl_mem> image(cl().clCreateImage(context_.get(), CL_MEM_READ_WRITE, &format, &description,
                                           nullptr, &error));
    if (error == CL_IMAGE_FORMAT_NOT_SUPPORTED) refuse_image_format(form);
    check_allocation(error, "clCreateImage", content_bytes(form));
    return image;
  }

  // As DLPack has it, any cl_mem of this context is a tensor's `data`, wrapped or not.
  sg_memory_info describe_foreign(void* handle, const char* name) override {
    auto* object = static_cast<cl_mem>(handle);
    if (memory_info<cl_context>(object, CL_MEM_CONTEXT) != context_.get()) {
      fail(SG_ERR_DEVICE, name, " belongs to another OpenCL context");
    }
    const int64_t shared = Storage(object).owner != object ? SG_MEMORY_FLAG_SHARED : 0;
    const auto type = memory_info<cl_mem_object_type>(object, CL_MEM_TYPE);
    if (type == CL_MEM_OBJECT_BUFFER) {
      const int64_t bytes = clamped(memory_info<size_t>(object, CL_MEM_SIZE));
      return {SG_MEMORY_BUFFER, bytes, {}, 0, 0, shared | partial_word_flag(bytes)};
    }
    if (type != CL_MEM_OBJECT_IMAGE2D && type != CL_MEM_OBJECT_IMAGE3D) {
      fail(SG_ERR_DEVICE, name, " must be a buffer or a 2-D or 3-D image, but has the type ", type);
    }
    sg_memory_info image = describe_image(object, type, name);
    image.flags = shared;
    return image;
  }

  Refusal build(const sg_shader& shader) override {
    Refusal refusal;
    const Kernel* kernel = kernels_.find(shader);
    if (kernel == nullptr) {
      refusal = check_sizes(shader);
      refusal.require(int64_t{8} * shader.binding_count + shader.scalar_bytes, argument_bytes_,
                      "bytes of arguments");
      if (refusal) return refusal;
      kernel = &kernels_.add(shader, make_kernel(shader));
    }
    refusal.require(group_invocations(shader), kernel->max_invocations,
                    "invocations in a workgroup");
    refusal.require(kernel->local_bytes, limits_.shared_bytes, "bytes of shared memory");
    return refusal;
  }

  Kernel make_kernel(const sg_shader& shader) {
    Kernel kernel;
    kernel.object = programs_.make_kernel(shader);
    const auto get = cl().clGetKernelWorkGroupInfo;
    const char* call = "clGetKernelWorkGroupInfo";
    kernel.max_invocations =
        clamped(query<size_t>(get, call, kernel.object.get(), device_, CL_KERNEL_WORK_GROUP_SIZE));
    kernel.local_bytes =
        clamped(query<cl_ulong>(get, call, kernel.object.get(), device_, CL_KERNEL_LOCAL_MEM_SIZE));
    kernel.arguments.resize(shader.binding_count + shader.scalar_count);
    return kernel;
  }

  // A buffer argument may be NULL, but an image argument needs an image of its dimensions.
  void* placeholder_for(Kernel& kernel, const sg_shader& shader, cl_uint index) {
    kernel.placeholders.resize(shader.binding_count);
    void*& placeholder = kernel.placeholders[index];
    if (placeholder == nullptr) {
      const bool is_3d =
          programs_.argument_type(shader, index).find("image3d") != std::string::npos;
      placeholder = placeholder_image(is_3d ? SG_MEMORY_IMAGE_3D : SG_MEMORY_IMAGE_2D,
                                      kImageFormats[0].dtype, 4);
    }
    return placeholder;
  }

  void pass_mark(Owned<cl_event> mark) {
    launches_since_mark_ = 0;
    std::swap(mark, mark_);
    flush();
    cl_event earlier = mark.get();
    if (earlier != nullptr) check(cl().clWaitForEvents(1, &earlier), "clWaitForEvents");
  }

  // Waits even after a failure, since the earlier commands still use the caller's memory. `enqueue`
  // is also told whether its command is the last.
  template <class Enqueue>
  void enqueue_all(std::span<const Rows> rows, const char* call, const Enqueue& enqueue) {
    cl_int error = CL_SUCCESS;
    for (size_t i = 0; i < rows.size() && error == CL_SUCCESS; ++i) {
      // NVIDIA refuses a rectangle unless the buffer also holds the gap after its last row. So
      // that row gets a command of its own.
      Rows leading = rows[i];
      Rows last = rows[i];
      leading.count -= 1;
      last.count = 1;
      last.offset += leading.count * last.pitch;
      last.other_offset += leading.count * last.other_pitch;
      if (leading.count > 0) error = enqueue(leading, false);
      if (error == CL_SUCCESS) error = enqueue(last, i + 1 == rows.size());
      if (error == CL_SUCCESS && (i + 1) % kLaunchesPerMark == 0) finish();
    }
    finish();
    if (error != CL_SUCCESS) check(error, text(call, rows[0].count > 2 ? "Rect" : "").c_str());
  }

  template <class Plain, class Rectangle, class Byte>
  void transfer(Plain plain, Rectangle rectangle, const char* call, void* handle,
                std::span<const Rows> rows, Byte* host) {
    auto* buffer = static_cast<cl_mem>(handle);
    enqueue_all(rows, call, [&](const Rows& each, bool is_last) {
      // Blocking on the last one means that nothing uses `host` even if clFinish then fails.
      const cl_bool blocking = is_last ? CL_TRUE : CL_FALSE;
      if (each.count == 1) {
        return plain(queue_.get(), buffer, blocking, each.offset, each.bytes,
                     host + each.other_offset, 0, nullptr, nullptr);
      }
      return rectangle(queue_.get(), buffer, blocking, size3(each.offset, 0, 0).data(),
                       Size3{}.data(), size3(each.bytes, each.count, 1).data(), each.pitch, 0,
                       each.other_pitch, 0, host + each.other_offset, 0, nullptr, nullptr);
    });
  }

  template <class Enqueue, class Byte>
  void transfer_image(Enqueue enqueue, const char* call, void* image, const sg_memory_info& form,
                      Byte* host) {
    check(enqueue(queue_.get(), static_cast<cl_mem>(image), CL_TRUE, Size3{}.data(),
                  size3(form.extent[0], form.extent[1], form.extent[2]).data(), 0, 0, host, 0,
                  nullptr, nullptr),
          call);
    finish();
  }

  Owned<cl_context> context_;
  Owned<cl_command_queue> queue_;
  cl_device_id device_;
  int64_t argument_bytes_ = 0;
  Programs programs_;
  ShaderCache<Kernel> kernels_;
  Owned<cl_event> mark_;
  int launches_since_mark_ = 0;
};

}  // namespace
}  // namespace opencl

using opencl::check;
using opencl::cl;
using opencl::Owned;

std::unique_ptr<Device> open_opencl(int index) {
  opencl::start_using_driver();
  const std::vector<cl_device_id> devices = opencl::find_devices();
  if (static_cast<size_t>(index) >= devices.size()) {
    fail(SG_ERR_DRIVER, "there is no device opencl:", index, "; the number of OpenCL devices is ",
         devices.size());
  }
  cl_device_id device = devices[index];
  const std::array<cl_context_properties, 3> properties = {
      CL_CONTEXT_PLATFORM,
      reinterpret_cast<cl_context_properties>(
          opencl::device_info<cl_platform_id>(device, CL_DEVICE_PLATFORM)),
      0};
  cl_int error = CL_SUCCESS;
  Owned<cl_context> context(
      cl().clCreateContext(properties.data(), 1, &device, nullptr, nullptr, &error));
  check(error, "clCreateContext");
  Owned<cl_command_queue> queue(cl().clCreateCommandQueue(context.get(), device, 0, &error));
  check(error, "clCreateCommandQueue");
  return std::make_unique<opencl::OpenClDevice>(std::move(context), std::move(queue), device,
                                                index);
}

std::unique_ptr<Device> adopt_opencl(void* queue) {
  opencl::start_using_driver();
  auto* theirs = static_cast<cl_command_queue>(queue);
  const auto get = cl().clGetCommandQueueInfo;
  const char* call = "clGetCommandQueueInfo";
  if ((opencl::query<cl_command_queue_properties>(get, call, theirs, CL_QUEUE_PROPERTIES) &
       CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0) {
    fail(SG_ERR_ARGS, "the queue must run its commands in order, but is out of order");
  }
  auto* device = opencl::query<cl_device_id>(get, call, theirs, CL_QUEUE_DEVICE);
  auto* their_context = opencl::query<cl_context>(get, call, theirs, CL_QUEUE_CONTEXT);
  const std::vector<cl_device_id> devices = opencl::find_devices();
  const auto listed = std::ranges::find(devices, device);  // A sub-device is not.
  const auto index = listed != devices.end() ? static_cast<int>(listed - devices.begin()) : 0;

  check(cl().clRetainContext(their_context), "clRetainContext");
  Owned<cl_context> context(their_context);
  check(cl().clRetainCommandQueue(theirs), "clRetainCommandQueue");
  Owned<cl_command_queue> retained(theirs);
  return std::make_unique<opencl::OpenClDevice>(std::move(context), std::move(retained), device,
                                                index);
}

void* wrap_opencl(Device& device, void* memory) {
  if (memory == nullptr) fail(SG_ERR_NULL, "the memory object is NULL");
  return static_cast<opencl::OpenClDevice&>(device).wrap(memory);
}

}  // namespace stridegen::runtime
