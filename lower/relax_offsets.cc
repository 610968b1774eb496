#include "lower/relax_offsets.h"

#include <map>

namespace stridegen::lower {
namespace {

using KernelPtr = std::shared_ptr<const te::Kernel>;

KernelPtr relaxed(const KernelPtr& original, std::map<KernelPtr, KernelPtr>& done) {
  if (const auto found = done.find(original); found != done.end()) return found->second;
  te::Kernel kernel = *original;
  for (te::Operand& param : kernel.params) {
    const bool is_fixed = param.tensor && param.tensor->elem_offset.defined() &&
                          is_integer(param.tensor->elem_offset, 0);
    if (!is_fixed || kernel.linkage != te::Linkage::defined) continue;
    te::TensorInfo tensor = *param.tensor;
    tensor.elem_offset = {};
    tensor.is_relaxed = true;
    tensor.offset_factor = tensor.align_bytes / bytes(tensor.buffer->element);
    param.tensor = std::make_shared<const te::TensorInfo>(std::move(tensor));
  }
  for (te::Statement& statement : kernel.body) {
    if (auto* call = std::get_if<te::Call>(&statement)) call->callee = relaxed(call->callee, done);
  }
  return done[original] = std::make_shared<const te::Kernel>(std::move(kernel));
}

}  // namespace

te::Module relax_offsets(const te::Module& module) {
  te::Module result = module;
  std::map<KernelPtr, KernelPtr> done;
  for (KernelPtr& kernel : result.kernels) kernel = relaxed(kernel, done);
  return result;
}

}  // namespace stridegen::lower
