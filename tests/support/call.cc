#include "tests/support/call.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <deque>
#include <map>
#include <span>
#include <utility>

#include "te/evaluate/frame.h"
#include "tests/support/serial_workers.h"

namespace stridegen::test {
namespace {

// Where the host's mirror of a parent lies.
enum class Side : uint8_t {
  front,  // at the start of a page
  back,   // as near the end of one as alignment allows, with the offsets folded into `data`
};

void must(sg_context* ctx, sg_status status) {
  if (status != SG_OK) throw std::runtime_error(status_name(status) + ": " + sg_context_error(ctx));
}

// A tensor that the runtime allocated, holding a view's elements.
class RuntimeCopy {
 public:
  RuntimeCopy(sg_context* ctx, View view, const sg_param* param)
      : ctx_(ctx), view_(std::move(view)), tensor_(view_.on_host()) {
    const DLTensor host = tensor_;
    must(ctx_, sg_tensor_alloc(ctx_, &tensor_, param));
    must(ctx_, sg_tensor_copy(ctx_, &host, &tensor_));
  }
  RuntimeCopy(const RuntimeCopy&) = delete;
  ~RuntimeCopy() { sg_tensor_free(ctx_, &tensor_); }

  [[nodiscard]] const DLTensor& tensor() const { return tensor_; }
  [[nodiscard]] const View& view() const { return view_; }

  void read_into(const std::shared_ptr<Bytes>& parent) const {
    DLTensor host = view_.on_host();
    host.data = parent->data();
    must(ctx_, sg_tensor_copy(ctx_, &tensor_, &host));
  }

 private:
  sg_context* ctx_;
  View view_;
  DLTensor tensor_;
};

class GuardedCopy {
 public:
  GuardedCopy(const Bytes& bytes, Side side, size_t align_bytes) : size_(bytes.size()) {
    const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
    const size_t room = (size_ + page - 1) / page * page;
    mapped_bytes_ = room + 2 * page;
    void* mapped = mmap(nullptr, mapped_bytes_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mapped_ = static_cast<uint8_t*>(mapped);
    if (mapped == MAP_FAILED || mprotect(mapped_ + page, room, PROT_READ | PROT_WRITE) != 0) {
      throw std::runtime_error("cannot map guarded memory");
    }
    room_ = {mapped_ + page, room};
    data_ = room_.data() + (side == Side::front ? 0 : (room - size_) / align_bytes * align_bytes);
    std::ranges::fill(room_, padding_byte);
    std::ranges::copy(bytes, data_);
  }
  GuardedCopy(const GuardedCopy&) = delete;
  ~GuardedCopy() { munmap(mapped_, mapped_bytes_); }

  [[nodiscard]] uint8_t* data() const { return data_; }
  [[nodiscard]] std::span<std::byte> pages() const { return std::as_writable_bytes(room_); }

  [[nodiscard]] bool has_clean_padding() const {
    const auto is_clean = [](uint8_t byte) { return byte == padding_byte; };
    return std::all_of(room_.data(), data_, is_clean) &&
           std::all_of(data_ + size_, room_.data() + room_.size(), is_clean);
  }

 private:
  static constexpr uint8_t padding_byte = 0xA5;
  size_t size_;
  size_t mapped_bytes_ = 0;
  uint8_t* mapped_ = nullptr;
  std::span<uint8_t> room_;
  uint8_t* data_ = nullptr;
};

// While it lives, the context's services count what kernels ask of them.
class ServiceCounter {
 public:
  ServiceCounter(sg_context* ctx, Outcome& outcome)
      : ctx_(ctx), table_{*ctx->services, ctx->services, &outcome} {
    table_.counting.acquire_scratch = [](sg_context* ctx, int64_t bytes) {
      of(ctx).outcome->scratch_bytes += bytes;
      return of(ctx).real->acquire_scratch(ctx, bytes);
    };
    table_.counting.acquire_memory = [](sg_context* ctx, const char* kernel,
                                        const sg_memory_info* wanted, void** handle) {
      of(ctx).outcome->scratch_bytes += wanted->kind == SG_MEMORY_BUFFER ? wanted->bytes : 1;
      return of(ctx).real->acquire_memory(ctx, kernel, wanted, handle);
    };
    table_.counting.launch = [](sg_context* ctx, const sg_shader* shader, void* const* handles,
                                const void* scalars, const int64_t* groups) {
      of(ctx).outcome->launches += groups[0] > 0 && groups[1] > 0 && groups[2] > 0;
      return of(ctx).real->launch(ctx, shader, handles, scalars, groups);
    };
    ctx->services = &table_.counting;
  }
  ServiceCounter(const ServiceCounter&) = delete;
  ~ServiceCounter() { ctx_->services = table_.real; }

 private:
  struct Table {
    sg_services counting;
    const sg_services* real;
    Outcome* outcome;
  };
  static const Table& of(sg_context* ctx) { return *reinterpret_cast<const Table*>(ctx->services); }

  sg_context* ctx_;
  Table table_;
};

// Whether the contract can depend on more than the parameters' own attributes.
bool has_view_or_call(const te::Kernel& kernel) {
  return std::ranges::any_of(kernel.body, [](const te::Statement& statement) {
    return std::holds_alternative<te::View>(statement) ||
           std::holds_alternative<te::Call>(statement);
  });
}

// One call, on mirrors of the arguments' parents.
class Trial {
 public:
  Trial(const LoadedKernel& kernel, const Arguments& arguments, Side side)
      : kernel_(kernel), arguments_(arguments), side_(side), ctx_(context_for(kernel.device)) {}

  Outcome run() {
    std::vector<sg_value> values;
    for (size_t at = 0; at < arguments_.size(); ++at) values.push_back(pack(at));
    Outcome outcome = kernel_.emulator ? call_emulated(values) : call_here(values);
    must(ctx_, sg_sync(ctx_));
    for (const auto& [parent, mirror] : on_host_) {
      std::copy_n(mirror.data(), parent->size(), after_.at(parent)->data());
      if (!mirror.has_clean_padding()) outcome.failure = "wrote beside an argument's parent";
    }
    for (const auto& [parent, mirror] : on_device_) mirror.read_into(after_.at(parent));
    for (const RuntimeCopy& image : images_) image.read_into(after_.at(image.view().parent));
    if (outcome.failure.empty()) outcome.failure = find_stray_write(outcome.status);
    if (outcome.status != SG_OK && outcome.failure.empty() && on_refusal != nullptr)
      on_refusal(kernel_, outcome);
    return outcome;
  }

  [[nodiscard]] std::string compare(const te::Evaluation& expected) const {
    for (const te::Output& output : expected.outputs) {
      View view = *arguments_[output.param].view();
      view.parent = after_.at(view.parent);
      if (const auto mismatch = te::compare(output, view.on_host())) return *mismatch;
    }
    return "";
  }

  void keep_results() const {
    for (const auto& [parent, bytes] : after_) *parent = *bytes;
  }

 private:
  Outcome call_here(const std::vector<sg_value>& values) {
    Outcome outcome;
    const auto enter = [&] {
      return kernel_.signature->packed(ctx_, values.data(), static_cast<int32_t>(values.size()));
    };
    if (side_ == Side::front) {
      const ServiceCounter counter(ctx_, outcome);
      outcome.status = enter();
    } else {
      const SerialWorkers workers(ctx_);
      outcome.status = enter();
      if (workers.have_collided()) outcome.failure = "two workers wrote the same scratch memory";
    }
    if (outcome.status != SG_OK) outcome.message = sg_context_error(ctx_);
    return outcome;
  }

  Outcome call_emulated(const std::vector<sg_value>& values) {
    std::vector<Emulator::Block> descriptors = {{BLOCK_VALUES, std::as_bytes(std::span(values))}};
    for (const DLTensor& tensor : tensors_)
      descriptors.push_back({BLOCK_TENSOR, std::as_bytes(std::span(&tensor, 1))});
    for (const auto& rows : row_tables_)
      descriptors.push_back({BLOCK_ROWS, std::as_bytes(std::span(rows))});
    for (const View& view : views_) {
      descriptors.push_back({BLOCK_PLAIN, std::as_bytes(std::span(view.shape))});
      descriptors.push_back({BLOCK_PLAIN, std::as_bytes(std::span(view.strides))});
    }
    std::vector<std::span<std::byte>> pages;
    for (const auto& [parent, mirror] : on_host_) pages.push_back(mirror.pages());
    const Emulator::Result result =
        kernel_.emulator->call(kernel_.definition->name, descriptors, pages);
    return {
        .status = result.status, .message = result.message, .scratch_bytes = result.scratch_bytes};
  }

  [[nodiscard]] const te::TensorInfo* declaration(size_t at) const {
    const std::vector<te::Operand>& params = kernel_.definition->params;
    return at < params.size() ? params[at].tensor.get() : nullptr;
  }

  sg_value pack(size_t at) {
    const auto& value = arguments_[at].value;
    if (const auto* real = std::get_if<double>(&value)) return {SG_VALUE_FLOAT, 0, {.real = *real}};
    if (const auto* integer = std::get_if<int64_t>(&value)) {
      const std::vector<te::Operand>& params = kernel_.definition->params;
      const bool is_bool =
          at < params.size() && !params[at].tensor && params[at].scalar.scalar() == Scalar::boolean;
      return {is_bool ? SG_VALUE_BOOL : SG_VALUE_INT, 0, {.integer = *integer}};
    }
    // A copy, as a tweak may change the shape and the strides.
    const View& view = views_.emplace_back(std::get<View>(value));
    if (!after_.contains(view.parent)) after_[view.parent] = std::make_shared<Bytes>(*view.parent);
    DLTensor& tensor = tensors_.emplace_back(mirror_of(view, at));
    if (view.tweak) view.tweak(tensor);
    return {SG_VALUE_TENSOR, 0, {.tensor = &tensor}};
  }

  DLTensor mirror_of(const View& view, size_t at) {
    const te::TensorInfo* param = declaration(at);
    const tir::Scope scope =
        param != nullptr && !view.tweak ? param->buffer->scope : tir::Scope::global;
    DLTensor tensor = view.on_host();
    if (kernel_.device != tir::Device::cpu) {
      if (scope == tir::Scope::texture) {
        return images_.emplace_back(ctx_, view, &kernel_.signature->params[at]).tensor();
      }
      const View whole = {view.parent, Scalar::u8, {std::ssize(*view.parent)}, {1}};
      const DLTensor& mirror =
          on_device_.try_emplace(view.parent, ctx_, whole, nullptr).first->second.tensor();
      tensor.data = mirror.data;
      tensor.device = mirror.device;
      return tensor;
    }
    uint8_t* data = on_host_.try_emplace(view.parent, *view.parent, side_, parent_alignment(view))
                        .first->second.data();
    tensor.data = data;
    if (scope == tir::Scope::paged) {
      tensor.data = make_row_table(view, param->buffer->separators[0], data);
      tensor.device.device_type = kDLExtDev;
      tensor.strides = nullptr;
    } else if (side_ == Side::back && param != nullptr && !param->elem_offset.defined() &&
               !has_view_or_call(*kernel_.definition)) {
      tensor.data = data + std::exchange(tensor.byte_offset, 0);
    }
    return tensor;
  }

  [[nodiscard]] size_t parent_alignment(const View& view) const {
    int64_t bytes = has_view_or_call(*kernel_.definition) ? 64 : 1;
    for (size_t at = 0; at < arguments_.size(); ++at) {
      const View* other = arguments_[at].view();
      if (other != nullptr && other->parent == view.parent && declaration(at) != nullptr) {
        bytes = std::max({bytes, declaration(at)->align_bytes, int64_t{tir::bytes(other->type)}});
      }
    }
    return bytes;
  }

  // The kernel adds the view's byte_offset to each.
  void* make_row_table(const View& view, int row_axes, uint8_t* data) {
    std::vector<uint8_t*>& rows = row_tables_.emplace_back();
    te::reference::for_each_index(
        {view.shape.begin(), view.shape.begin() + row_axes}, [&](const Shape& index) {
          rows.push_back(data);
          for (int axis = 0; axis < row_axes; ++axis) {
            rows.back() += index[axis] * view.strides[axis] * tir::bytes(view.type);
          }
        });
    return rows.data();
  }

  [[nodiscard]] std::string find_stray_write(sg_status status) const {
    for (const auto& [parent, bytes] : after_) {
      if (*bytes == *parent) continue;
      Bytes outside = *bytes;
      std::string owner;
      for (size_t at = 0; at < arguments_.size(); ++at) {
        const View* view = arguments_[at].view();
        if (view == nullptr || view->parent != parent || declaration(at) == nullptr) continue;
        owner = declaration(at)->name();
        if (status != SG_OK || !declaration(at)->is_written()) continue;
        for (const int64_t position : view->byte_positions()) {
          std::copy_n(parent->data() + position, tir::bytes(view->type), outside.data() + position);
        }
      }
      if (outside == *parent) continue;
      return fmt::format("{} changed byte {} of the parent of {}",
                         status == SG_OK ? "outside its outputs, the call" : "a refused call",
                         std::ranges::mismatch(outside, *parent).in1 - outside.begin(), owner);
    }
    return "";
  }

  using Parent = std::shared_ptr<Bytes>;
  const LoadedKernel& kernel_;
  const Arguments& arguments_;
  Side side_;
  sg_context* ctx_;
  std::deque<View> views_;
  std::deque<DLTensor> tensors_;
  std::deque<std::vector<uint8_t*>> row_tables_;
  std::deque<RuntimeCopy> images_;
  std::map<Parent, GuardedCopy> on_host_;
  std::map<Parent, RuntimeCopy> on_device_;
  std::map<Parent, Parent> after_;
};

}  // namespace

void (*on_refusal)(const LoadedKernel&, const Outcome&) = nullptr;

Outcome call(const LoadedKernel& kernel, const Arguments& arguments) {
  Trial first(kernel, arguments, Side::front);
  Outcome outcome = first.run();
  if (outcome.status != SG_OK || !outcome.failure.empty()) return outcome;

  const te::Evaluation expected = evaluate(*kernel.definition, arguments, kernel.device);
  if (expected.refusal && expected.refusal->cause != te::Refusal::Cause::unsupported) {
    outcome.failure = "accepted what the evaluator refuses: " + expected.refusal->message;
    return outcome;
  }
  for (const te::Output& output : expected.outputs) {
    outcome.compared += std::ssize(output.elements);
    outcome.unknown +=
        std::ranges::count(output.elements, te::Estimate::unbounded, &te::Estimate::error);
  }
  outcome.failure = first.compare(expected);

  if (outcome.failure.empty() && kernel.device == tir::Device::cpu && !expected.refusal) {
    Trial second(kernel, arguments, Side::back);
    const Outcome again = second.run();
    outcome.failure = again.status != SG_OK    ? "refused: " + again.message
                      : !again.failure.empty() ? again.failure
                                               : second.compare(expected);
    if (!outcome.failure.empty())
      outcome.failure += " (with the parents at the ends of their pages)";
  }
  if (outcome.failure.empty()) first.keep_results();
  return outcome;
}

Outcome call_without_reference(const LoadedKernel& kernel, const Arguments& arguments) {
  Trial trial(kernel, arguments, Side::front);
  Outcome outcome = trial.run();
  if (outcome.status == SG_OK && outcome.failure.empty()) trial.keep_results();
  return outcome;
}

std::string status_name(sg_status status) {
  constexpr std::array names = {"OK",     "ARGS",   "NULL",   "RANK",   "DTYPE",   "DEVICE",
                                "SHAPE",  "STRIDE", "OFFSET", "ALIGN",  "OVERLAP", "REQUIRE",
                                "BOUNDS", "LIMIT",  "MEMORY", "DRIVER", "BUSY"};
  return static_cast<size_t>(status) < names.size() ? names[status] : std::to_string(status);
}

}  // namespace stridegen::test
