// Loads the object, allocates each buffer on the device with its declared strides and
// offset, and copies arrays to and from it.
#include "driver/cli/loaded_call.h"

#include <algorithm>

#include "driver/cli/link.h"
#include "driver/failure.h"

namespace stridegen::driver::cli {
namespace {

// sg_tensor_copy refuses a destination whose elements coincide, as those of an input may. So this
// lays them out on the host, and copies the whole span.
void copy_to_any_strides(const sg::Context& context, const HostArray& from, DLTensor to) {
  const Shape& shape = from.shape();
  const int64_t element_bytes = tir::bytes(from.type());
  int64_t lowest = 0;
  int64_t highest = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    (to.strides[axis] < 0 ? lowest : highest) += (shape[axis] - 1) * to.strides[axis];
  }
  HostArray span(from.type(), {highest - lowest + 1});
  for (int64_t at = 0; at < std::ssize(from.bytes()) / element_bytes; ++at) {
    int64_t offset = -lowest;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      offset += at / from.strides()[axis] % shape[axis] * to.strides[axis];
    }
    std::copy_n(&from.bytes()[at * element_bytes], element_bytes,
                &span.bytes()[offset * element_bytes]);
  }

  const DLTensor flat = span.tensor();
  to.ndim = flat.ndim;
  to.shape = flat.shape;
  to.strides = flat.strides;
  if (context.is_cpu()) {
    to.data = static_cast<char*>(to.data) + lowest * element_bytes;
  } else {
    to.byte_offset += lowest * element_bytes;
  }
  context.copy(flat, to);
}

// Only the files and flags of --link need the system's linker.
Library load(const Invocation& invocation, std::string_view source) try {
  Options options = invocation.options;
  options.emit = {Emit::obj};
  const std::string object = compile(source, options).at(0).bytes;
  if (invocation.link_arguments.empty()) return Library::from_object(object);
  const TemporaryFolder scratch;
  return Library::from_shared(link_shared(object, options, invocation.link_arguments, scratch));
} catch (const MissingExtern& error) {
  give_up("{}; supply an extern with --link FILE or --link=-lLIBRARY", error.what());
}

}  // namespace

LoadedCall::LoadedCall(const Invocation& invocation, std::string_view source,
                       const te::Kernel& kernel, Inputs& inputs)
    : kernel_(kernel),
      library_(load(invocation, source)),
      signature_(library_.kernel(invocation.options.prefix + kernel.name)),
      context_(invocation.call.device),
      tensors_(kernel.params.size()),
      arguments_(kernel.params.size()) {
  if (invocation.call.threads > 0) context_.set_threads(invocation.call.threads);
  expect(signature_ != nullptr, "the object lacks the kernel's signature");
  for (size_t at = 0; at < arguments_.size(); ++at) {
    Input& input = inputs.params[at];
    sg_value& argument = arguments_[at];
    if (const auto* integer = std::get_if<int64_t>(&input.value)) {
      const bool is_bool = kernel.params[at].scalar.scalar() == tir::Scalar::boolean;
      argument.kind = is_bool ? SG_VALUE_BOOL : SG_VALUE_INT;
      argument.as.integer = *integer;
    } else if (const auto* real = std::get_if<double>(&input.value)) {
      argument.kind = SG_VALUE_FLOAT;
      argument.as.real = *real;
    } else {
      upload(at, inputs.symbols, input);
      argument.kind = SG_VALUE_TENSOR;
      argument.as.tensor = tensors_[at]->get();
    }
  }
}

void LoadedCall::upload(size_t param, const Symbols& symbols, Input& input) {
  const te::TensorInfo& declared = *kernel_.params[param].tensor;
  auto& array = std::get<HostArray>(input.value);

  Shape strides;
  sg_param form =
      symbols.with_placement(signature_->params[param], kernel_.params[param].tensor, strides);
  if (declared.strided && array.is_column_major()) form.strides = array.strides().data();

  const DLTensor host = array.tensor();
  const DLTensor& tensor = *tensors_[param].emplace(context_, array.shape(), host.dtype, &form);
  if (declared.strides.empty() || array.bytes().empty()) {
    context_.copy(host, tensor);
    return;
  }
  copy_to_any_strides(context_, array, tensor);
  HostArray read_back = download(param, array.is_column_major());
  if (!input.file.empty() && read_back.bytes() != array.bytes()) {
    give_up("the strides of {} make some elements share memory, but their values in {} differ",
            declared.name(), input.file);
  }
  array = std::move(read_back);
}

HostArray LoadedCall::download(size_t param, bool column_major) const {
  const DLTensor& tensor = **tensors_[param];
  HostArray array(kernel_.params[param].tensor->buffer->element,
                  Shape(tensor.shape, tensor.shape + tensor.ndim), column_major);
  context_.copy(tensor, array.tensor());
  return array;
}

}  // namespace stridegen::driver::cli
