#include "lower/relax_offsets.h"

#include <map>

namespace stridegen::lower {

te::Module relax_offsets(const te::Module& module) {
  te::Module relaxed;
  std::map<std::string, std::shared_ptr<const te::Kernel>> by_name;
  for (const auto& original : module.kernels) {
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
      if (auto* call = std::get_if<te::Call>(&statement))
        call->callee = by_name.at(call->callee->name);
    }
    relaxed.kernels.push_back(std::make_shared<const te::Kernel>(std::move(kernel)));
    by_name.emplace(original->name, relaxed.kernels.back());
  }
  return relaxed;
}

}  // namespace stridegen::lower
