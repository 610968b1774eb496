#include "lower/contract/entry.h"

#include "lower/contract/bind.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// DLPack's device types.
constexpr int dl_cpu = 1;
constexpr int dl_opencl = 4;
constexpr int dl_vulkan = 7;
constexpr int dl_extension = 12;

int device_type_of(Device device) {
  return device == Device::cpu ? dl_cpu : device == Device::opencl ? dl_opencl : dl_vulkan;
}

Expr is_set(const Expr& handle) { return ne(convert(Op::address, Scalar::index, handle), 0); }

class EntryBuilder {
 public:
  // An extern must be given the caller's own handles.
  EntryBuilder(const Target& target, bool calls_externs, Contract& contract, StageGraph& graph)
      : target_(target),
        binds_windows_(target.device == Device::vulkan && !calls_externs),
        contract_(contract),
        graph_(graph) {}

  Frame run(const te::Kernel& kernel) {
    check_context();
    std::vector<Argument> arguments;
    std::vector<size_t> positions;
    for (const te::Operand& param : kernel.params) {
      if (!param.tensor) {
        add_scalar(param.scalar);
        continue;
      }
      positions.push_back(graph_.params.size());
      graph_.params.push_back(make_var(param.tensor->name() + "_tensor", Scalar::handle));
      arguments.push_back({param.tensor, read_tensor(*param.tensor, graph_.params.back())});
    }
    bind_symbols(kernel, arguments, true, frame_, contract_);

    std::vector<TensorBinding> bindings;
    std::vector<Exprs> stored_shapes(arguments.size());
    for (const Argument& argument : arguments) {
      bindings.push_back(check_shape(argument, frame_, contract_, stored_shapes[bindings.size()]));
    }
    std::vector<Footprint> footprints(kernel.params.size());
    for (size_t i = 0; i < arguments.size(); ++i) {
      footprints[positions[i]] =
          add_buffer(arguments[i], graph_.params[positions[i]], stored_shapes[i], bindings[i]);
    }
    graph_.in_place_candidates = check_overlap(kernel, footprints, target_, contract_);
    for (const Var& param : graph_.params) {
      const bool is_size = param.type() == Scalar::index && contract_.facts().proves(le(0, param));
      if (!is_size) frame_.free_scalars.push_back(param);
    }
    contract_.close_entry_values();
    return frame_;
  }

 private:
  void check_context() {
    const Expr given = field(Field::context_device_type);
    const int wanted = device_type_of(target_.device);
    contract_.check(eq(given, wanted), Status::device,
                    {fmt::format("the context must be on {} (DLPack device type {}), but it is on "
                                 "device type {{}}",
                                 to_string(target_.device), wanted),
                     {given}});
  }

  void add_scalar(const Var& source) {
    const bool is_size = source.scalar() == Scalar::i64;
    graph_.params.push_back(make_var(source->name, is_size ? Scalar::index : source.scalar()));
    frame_.scalars[source] = cast(source.scalar(), graph_.params.back());
  }

  void check_device(const te::TensorInfo& param, const Var& tensor) {
    const bool is_paged = scope_on(target_, param) == Scope::paged;
    const int wanted = is_paged ? dl_extension : device_type_of(target_.device);
    const Expr type = field(Field::device_type, tensor);
    Expr is_reachable = eq(type, wanted);
    if (wanted == dl_cpu) {
      constexpr int dl_cuda_host = 3;
      constexpr int dl_rocm_host = 11;
      constexpr int dl_cuda_managed = 13;
      // The processor can address pinned and managed memory too. Marking that as rare leaves one
      // branch in the usual call.
      const Expr is_pinned_or_managed =
          eq(type, dl_cuda_host) || eq(type, dl_rocm_host) || eq(type, dl_cuda_managed);
      is_reachable = apply(Op::select_rare, {!is_reachable, is_pinned_or_managed, make_bool(true)});
    }
    contract_.check(is_reachable, Status::device,
                    {fmt::format("{} must be {} {} (DLPack device type {}), but it is on device "
                                 "type {{}}",
                                 param.name(), is_paged ? "a table of" : "on",
                                 is_paged ? "row pointers" : to_string(target_.device), wanted),
                     {type}});
    if (!target_.is_gpu()) return;
    const Expr id = field(Field::device_id, tensor);
    const Expr own = field(Field::context_device_id);
    contract_.check(
        eq(id, own), Status::device,
        {param.name() + " must be on the context's device {}, but it is on device {}", {own, id}});
  }

  // Checks the pointer, rank, type and device, which make the other fields safe to read, and binds
  // those to variables.
  Descriptor read_tensor(const te::TensorInfo& param, const Var& tensor) {
    const std::string& name = param.name();
    const auto rank = static_cast<int>(param.stored_rank());
    contract_.check(is_set(tensor), Status::null, {name + " is NULL"});
    const Expr given_rank = field(Field::rank, tensor);
    contract_.check(
        eq(given_rank, rank), Status::rank,
        {fmt::format("{} must have rank {}, but it has rank {{}}", name, rank), {given_rank}});
    const Expr type = field(Field::dtype, tensor);
    contract_.check(eq(type, packed_type(param.buffer->element)), Status::dtype,
                    {fmt::format("{} must hold {}, but it holds {{type}}", name,
                                 to_string(param.buffer->element)),
                     {type}});
    check_device(param, tensor);
    if (rank > 0) {
      contract_.check(is_set(field(Field::shape_pointer, tensor)), Status::null,
                      {"the shape of " + name + " is NULL"});
    }

    Descriptor given;
    for (int axis = 0; axis < rank; ++axis) {
      given.shape.push_back(contract_.let(fmt::format("{}_extent{}", name, axis),
                                          field(Field::extent, tensor, axis)));
    }
    const Expr has_strides = is_set(field(Field::strides_pointer, tensor));
    const Exprs compact = compact_strides(given.shape);
    for (int axis = 0; axis < rank; ++axis) {
      Expr stride = select(has_strides, field(Field::stride, tensor, axis), compact[axis]);
      // The stride of a unit axis means nothing, so it becomes the one that picks the best code.
      if (param.strided)
        stride = select(eq(given.shape[axis], 1), axis + 1 == rank ? 1 : 0, stride);
      given.strides.push_back(contract_.let(fmt::format("{}_stride{}", name, axis), stride));
      if (param.strided) graph_.free_strides.push_back(given.strides.back());
    }
    given.byte_offset = field(Field::byte_offset, tensor);
    return given;
  }

  void describe_compact_call(const Argument& argument, const Var& tensor, const Exprs& shape) {
    CompactCall& call = graph_.compact_call;
    call.has_elements = call.has_elements && all_positive(shape);
    if (!argument.param->strided) return;
    const Exprs compact = compact_strides(shape);
    Expr are_given = make_bool(true);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      call.strides[argument.given.strides[axis]] = compact[axis];
      are_given =
          are_given && eq(field(Field::stride, tensor, static_cast<int>(axis)), compact[axis]);
    }
    call.has_strides =
        call.has_strides && (are_given || !is_set(field(Field::strides_pointer, tensor)));
  }

  // Checks the strides, offset and alignment, and binds the parameter to its memory.
  Footprint add_buffer(Argument argument, const Var& tensor, const Exprs& shape,
                       TensorBinding& binding) {
    const te::TensorInfo& param = *argument.param;
    const std::string& name = param.name();
    const Scope scope = scope_on(target_, param);
    const bool has_window = binds_windows_ && scope == Scope::global;
    const int size = bytes(param.buffer->element);
    const Expr has_elements = simplify(all_positive(shape), contract_.facts());
    contract_.require_in_range(product(shape) * size, "the size of " + name, param.span,
                               has_elements);
    const Exprs strides = check_strides(argument, shape, scope, frame_, contract_);

    describe_compact_call(argument, tensor, shape);

    const Expr data = field(Field::data, tensor);
    contract_.check(!has_elements || is_set(data), Status::null,
                    {"the data of " + name + " is NULL"});
    Descriptor& given = argument.given;
    given.byte_offset =
        contract_.let(name + "_byte_offset", select(has_elements, given.byte_offset, 0));
    BufferInfo info = {.name = name,
                       .element = param.buffer->element,
                       .shape = shape,
                       .scope = scope,
                       .separators = param.buffer->separators,
                       .strides = strides,
                       .align_bytes = param.align_bytes,
                       .channels = channels_of(scope, shape)};
    if (target_.is_gpu() || scope == Scope::paged) {
      info.handle = contract_.let(has_window ? name + "_data" : name, data);
      if (scope != Scope::texture) info.elem_offset = given.byte_offset / size;
      if (scope != Scope::paged) given.address = given.byte_offset;
    } else {
      info.handle = contract_.let(name, apply(Op::advance, {data, given.byte_offset}));
      const Expr first = convert(Op::address, Scalar::index, info.handle);
      given.address = contract_.let(name + "_address", select(has_elements, first, 0));
    }
    check_offset(argument, has_elements, frame_, contract_);

    binding.buffer = make_buffer(info);
    binding.descriptor = {shape, strides, param.is_relaxed ? Expr(0) : given.byte_offset,
                          given.address};
    Footprint footprint = check_footprint(argument.param, binding, data, contract_);
    if (scope == Scope::paged) check_rows(footprint, given.byte_offset);
    if (target_.pointer_bytes < 8) check_address_space(footprint, given.byte_offset);
    if (has_window) {
      binding.buffer = footprint.buffer = in_window(footprint);
    } else if (target_.is_gpu()) {
      const Var memory = make_var(name + "_memory", Scalar::handle);
      contract_.add(branch(footprint.has_elements,
                           block({Request{Service::describe_memory, memory, {info.handle}, name},
                                  allocation_checks(footprint, memory)})));
    }
    frame_.bindings.emplace(param.buffer->id, binding);
    return footprint;
  }

  // A Vulkan shader reaches only so many bytes of a buffer. For a view beyond those, the runtime
  // gives a window that starts just before it. Returns the buffer as shaders address it.
  Buffer in_window(const Footprint& footprint) {
    constexpr int64_t window_align = 256;  // SG_WINDOW_ALIGN_BYTES
    BufferInfo info = *footprint.buffer;
    const Expr& offset = footprint.address;
    const Var memory = make_var(info.name + "_memory", Scalar::handle);
    const Expr tame = clamp(offset, -1, int64_t{1} << 60);  // so that the sums cannot overflow
    contract_.add(
        Request{Service::describe_view,
                memory,
                {info.handle, tame + footprint.low, tame + footprint.high, footprint.has_elements},
                info.name});
    contract_.add(branch(footprint.has_elements, allocation_checks(footprint, memory)));
    info.handle = contract_.let(info.name, field(Field::window_handle, memory));
    if (!contract_.facts().proves(lt(offset, window_align))) {
      const Var moved =
          contract_.let(info.name + "_window_offset", offset - field(Field::window_start, memory));
      // This always holds. It gives the prover the same alignment as the offset has.
      contract_.require(eq(moved % contract_.facts().alignment(offset, window_align), 0),
                        Status::align, {"the window on " + info.name + " is not aligned"},
                        footprint.param->span);
      info.elem_offset = moved / bytes(info.element);
    }
    info.align_bytes = std::min(info.align_bytes, window_align);
    return make_buffer(info);
  }

  // An index is cut to the size of a pointer, so a view past the last address would wrap around.
  void check_address_space(const Footprint& footprint, const Expr& byte_offset) {
    const int width = 8 * target_.pointer_bytes;
    const int64_t end = int64_t{1} << width;
    const Expr first = footprint.buffer->scope == Scope::paged ? byte_offset : footprint.address;
    const Expr fits = lt(cast(Scalar::u64, byte_offset), end) && le(-footprint.low, first) &&
                      le(footprint.high, end - first);
    const std::string text =
        fmt::format("{} reaches outside the memory that {}-bit pointers address",
                    footprint.buffer->name, width);
    contract_.add(contract_.make_check(!footprint.has_elements || fits, Status::limit, {text}));
  }

  // Checks each row pointer of a paged buffer.
  void check_rows(const Footprint& footprint, const Expr& byte_offset) {
    const Buffer& buffer = footprint.buffer;
    const Expr rows = physical_shape(buffer->shape, buffer->separators)[0];
    const Buffer table =
        make_buffer({.name = buffer->name,
                     .element = target_.pointer_bytes == 8 ? Scalar::index : Scalar::u32,
                     .shape = {rows},
                     .handle = buffer->handle});
    const Var row = make_var("row");
    const Expr pointer = cast(Scalar::index, load(table, {row}));
    const Expr excess = (pointer + byte_offset) % buffer->align_bytes;
    const Stmt checks = block(
        {contract_.make_check(ne(pointer, 0), Status::null,
                              {"row {} of " + buffer->name + " is NULL", {row}}),
         contract_.make_check(eq(excess, 0), Status::align,
                              {fmt::format("each row of {0} must be aligned to {1} bytes, but the "
                                           "address of row {{}} is {{}} past a multiple of {1}",
                                           buffer->name, buffer->align_bytes),
                               {row, excess}})});
    contract_.add(branch(footprint.has_elements, loop(row, rows, LoopKind::serial, checks)));
  }

  // On a device, checks that the view lies inside its buffer or image.
  [[nodiscard]] Stmt allocation_checks(const Footprint& footprint, const Var& memory) const {
    const Buffer& buffer = footprint.buffer;
    const std::string& name = buffer->name;
    Stmts checks;
    const auto check = [&](const Expr& condition, Status status, const Message& message) {
      checks.emplace_back(contract_.make_check(condition, status, message));
    };
    const Expr kind = field(Field::memory_kind, memory);
    const Expr& offset = footprint.address;
    if (buffer->scope != Scope::texture) {
      const Expr size = field(Field::memory_bytes, memory);
      check(eq(kind, 0), Status::device, {name + " must be a buffer, but it is an image"});
      check(le(-footprint.low, offset) && le(offset, size - footprint.high), Status::bounds,
            {name + " reaches from byte {} to byte {} of an allocation of {} bytes",
             {offset + footprint.low, offset + footprint.high, size}});
    } else {
      const auto dimensions = static_cast<int>(buffer->separators.size()) + 1;
      check(eq(kind, dimensions), Status::device,
            {fmt::format("{} must be a {}-D image, but it is a buffer or another kind of image",
                         name, dimensions)});
      check(eq(offset, 0), Status::offset,
            {name + " is an image, so its byte_offset must be 0, but it is {}", {offset}});
      const Expr type = field(Field::image_dtype, memory);
      const Expr channels = field(Field::image_channels, memory);
      check(eq(type, packed_type(buffer->element, 0)) && eq(channels, buffer->channels),
            Status::dtype,
            {fmt::format("the texels of {} must hold {} of {}, but they hold {{}} of {{type}}",
                         name, buffer->channels, to_string(buffer->element)),
             {channels, type + (1 << 16)}});
      const Exprs wanted = image_extents(buffer);
      constexpr std::array sides = {"width", "height", "depth"};
      for (int axis = 0; axis < dimensions; ++axis) {
        const Expr extent = field(Field::image_extent, memory, axis);
        check(le(wanted[axis], extent), Status::bounds,
              {fmt::format("{} needs an image of {} {{}}, but it has {{}}", name, sides.at(axis)),
               {wanted[axis], extent}});
      }
    }
    return block(checks);
  }

  const Target& target_;
  bool binds_windows_;
  Contract& contract_;
  StageGraph& graph_;
  Frame frame_;
};

}  // namespace

Frame enter_kernel(const te::Kernel& kernel, const Target& target, bool calls_externs,
                   Contract& contract, StageGraph& graph) {
  return EntryBuilder(target, calls_externs, contract, graph).run(kernel);
}

}  // namespace stridegen::lower
