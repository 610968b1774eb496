// oneDNN's primitives, made once and then run, with the reorders that they need.
#include <dnnl.hpp>

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>
#include <vector>

#include "bench/peers/peers.h"

namespace stridegen::bench {
namespace {

using Memory = dnnl::memory;
using Tag = Memory::format_tag;
constexpr auto f32 = Memory::data_type::f32;
constexpr auto inference = dnnl::prop_kind::forward_inference;

// Primitives that run in a row.
class Plan {
 public:
  [[nodiscard]] const dnnl::engine& engine() const { return engine_; }

  void append(const dnnl::primitive& primitive, const std::unordered_map<int, Memory>& arguments) {
    Step& step = steps_.emplace_back(Step{primitive, {}});
    for (const auto& [role, memory] : arguments) {
      step.arguments.push_back({role, memory.get()});
      memories_.push_back(memory);
    }
  }

  void append_reorder(const Memory& from, const Memory& to) {
    append(dnnl::reorder(from, to), {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}});
  }

  Memory converted(const Memory& memory, const Memory::desc& wanted) {
    if (memory.get_desc() == wanted) return memory;
    Memory copy(wanted, engine_);
    append_reorder(memory, copy);
    return copy;
  }

  Memory compacted(const Tensor& matrix) {
    return converted(view(matrix), {matrix.shape(), f32, Tag::ab});
  }

  [[nodiscard]] Memory view(const Tensor& tensor) const {
    return {{tensor.shape(), f32, tensor.strides()}, engine_, tensor.first()};
  }

  [[nodiscard]] Memory view(const Tensor& tensor, const Memory::dims& shape, Tag tag) const {
    return {{shape, f32, tag}, engine_, tensor.first()};
  }

  // Through the C API, which spares the C++ wrapper's allocation on each call.
  void operator()() {
    for (const Step& step : steps_) {
      dnnl::error::wrap_c_api(dnnl_primitive_execute(step.primitive.get(), stream_.get(),
                                                     step.arguments.size(), step.arguments.data()),
                              "a primitive failed");
    }
    stream_.wait();
  }

 private:
  struct Step {
    dnnl::primitive primitive;
    std::vector<dnnl_exec_arg_t> arguments;
  };

  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream_{engine_};
  std::vector<Step> steps_;
  std::vector<Memory> memories_;
};

// oneDNN has no negative strides.
bool runs_forwards(const Tensor& tensor) { return std::ranges::min(tensor.strides()) >= 0; }

dnnl::primitive_attr followed_by(dnnl::algorithm activation) {
  dnnl::post_ops after;
  after.append_eltwise(1, activation, 0, 0);
  dnnl::primitive_attr attributes;
  attributes.set_post_ops(after);
  return attributes;
}

void add(const Tensors& t, Plan& plan) {
  const Tensor& input = t[1];
  const Memory a = plan.view(t[0]);
  const Memory c = plan.view(t[2]);
  const Memory b = input.stride(0) == 0   ? plan.view(input, {1, input.extent(1)}, Tag::ab)
                   : input.stride(1) == 0 ? plan.view(input, {input.extent(0), 1}, Tag::ab)
                                          : plan.converted(plan.view(input), c.get_desc());
  const dnnl::binary::desc sum(dnnl::algorithm::binary_add, a.get_desc(), b.get_desc(),
                               c.get_desc());
  plan.append(dnnl::binary({sum, plan.engine()}),
              {{DNNL_ARG_SRC_0, a}, {DNNL_ARG_SRC_1, b}, {DNNL_ARG_DST, c}});
}

void row_sum(const Tensors& t, Plan& plan) {
  const Memory x = plan.view(t[0]);
  const Memory y = plan.view(t[1], {t[0].extent(0), 1}, Tag::ab);
  const dnnl::reduction::desc sum(dnnl::algorithm::reduction_sum, x.get_desc(), y.get_desc(), 0, 0);
  plan.append(dnnl::reduction({sum, plan.engine()}), {{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, y}});
}

void softmax(const Tensors& t, Plan& plan) {
  const Memory y = plan.view(t[1]);
  Memory x = plan.view(t[0]);
  if (x.get_desc() != y.get_desc()) plan.append_reorder(std::exchange(x, y), y);
  const dnnl::softmax_forward::desc description(inference, y.get_desc(), 1);
  plan.append(dnnl::softmax_forward({description, plan.engine()}),
              {{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, y}});
}

void layernorm(const Tensors& t, Plan& plan) {
  using Flags = dnnl::normalization_flags;
  const Memory x = plan.view(t[0]);
  const dnnl::layer_normalization_forward::desc description(inference, x.get_desc(), 1e-5F,
                                                            Flags::use_scale | Flags::use_shift);
  plan.append(dnnl::layer_normalization_forward({description, plan.engine()}),
              {{DNNL_ARG_SRC, x},
               {DNNL_ARG_SCALE, plan.view(t[1])},
               {DNNL_ARG_SHIFT, plan.view(t[2])},
               {DNNL_ARG_DST, plan.view(t[3])}});
}

Memory matmul_operand(const Tensor& matrix, Plan& plan) {
  return matrix.stride(0) == 1 || matrix.stride(1) == 1 ? plan.view(matrix)
                                                        : plan.compacted(matrix);
}

void append_product(const Memory& a, const Memory& b, const Memory& c, Plan& plan) {
  plan.append(dnnl::matmul({{a.get_desc(), b.get_desc(), c.get_desc()}, plan.engine()}),
              {{DNNL_ARG_SRC, a}, {DNNL_ARG_WEIGHTS, b}, {DNNL_ARG_DST, c}});
}

void matmul(const Tensors& t, Plan& plan) {
  append_product(matmul_operand(t[0], plan), matmul_operand(t[1], plan), plan.view(t[2]), plan);
}

void gemv(const Tensors& t, Plan& plan) {
  append_product(plan.view(t[0]), plan.view(t[1], {t[1].extent(0), 1}, Tag::ab),
                 plan.view(t[2], {t[2].extent(0), 1}, Tag::ab), plan);
}

void matmul_gelu(const Tensors& t, Plan& plan) {
  const Memory a = matmul_operand(t[0], plan);
  const Memory b = matmul_operand(t[1], plan);
  const Memory bias = plan.view(t[2], {1, t[2].extent(0)}, Tag::ab);
  const Memory c = plan.view(t[3]);
  const dnnl::matmul::desc product(a.get_desc(), b.get_desc(), bias.get_desc(), c.get_desc());
  plan.append(
      dnnl::matmul({product, followed_by(dnnl::algorithm::eltwise_gelu_erf), plan.engine()}),
      {{DNNL_ARG_SRC, a}, {DNNL_ARG_WEIGHTS, b}, {DNNL_ARG_BIAS, bias}, {DNNL_ARG_DST, c}});
}

// oneDNN lists an image's extents in NCHW order, whatever its layout.
Memory nhwc_view(const Tensor& image, const Plan& plan) {
  return plan.view(image, {image.extent(0), image.extent(3), image.extent(1), image.extent(2)},
                   Tag::nhwc);
}

void conv(const Tensors& t, Plan& plan) {
  const Memory::dims weight_shape = {t[1].extent(3), t[1].extent(2), 3, 3};
  const Memory x = nhwc_view(t[0], plan);
  const Memory bias = plan.view(t[2]);
  const Memory y = nhwc_view(t[3], plan);
  const dnnl::convolution_forward::primitive_desc chosen(
      {inference, dnnl::algorithm::convolution_direct, x.get_desc(),
       Memory::desc(weight_shape, f32, Tag::any), bias.get_desc(), y.get_desc(),
       /*strides=*/{1, 1}, /*padding_l=*/{1, 1}, /*padding_r=*/{1, 1}},
      followed_by(dnnl::algorithm::eltwise_relu), plan.engine());
  const Memory weights =
      plan.converted(plan.view(t[1], weight_shape, Tag::hwio), chosen.weights_desc());
  plan.append(
      dnnl::convolution_forward(chosen),
      {{DNNL_ARG_SRC, x}, {DNNL_ARG_WEIGHTS, weights}, {DNNL_ARG_BIAS, bias}, {DNNL_ARG_DST, y}});
}

void transpose(const Tensors& t, Plan& plan) {
  plan.append_reorder(plan.view(t[0]), plan.view(t[1], t[0].shape(), Tag::ba));
}

void to_nhwc(const Tensors& t, Plan& plan) {
  plan.append_reorder(plan.view(t[0]), nhwc_view(t[1], plan));
}

void to_blocked(const Tensors& t, Plan& plan) {
  plan.append_reorder(plan.view(t[0]), plan.view(t[1], t[0].shape(), Tag::nChw16c));
}

void from_blocked(const Tensors& t, Plan& plan) {
  plan.append_reorder(plan.view(t[0], t[1].shape(), Tag::nChw16c), plan.view(t[1]));
}

}  // namespace

Call onednn_peer(const std::string& operation, const Tensors& tensors) {
  static const std::map<std::string, void (*)(const Tensors&, Plan&)> planners = {
      {"add", add},
      {"row_sum", row_sum},
      {"softmax", softmax},
      {"layernorm", layernorm},
      {"matmul", matmul},
      {"matmul_gelu", matmul_gelu},
      {"gemv", gemv},
      {"conv", conv},
      {"transpose", transpose},
      {"to_nhwc", to_nhwc},
      {"to_blocked", to_blocked},
      {"from_blocked", from_blocked},
  };
  const auto found = planners.find(operation);
  if (found == planners.end() || !std::ranges::all_of(tensors, runs_forwards)) return {};
  Plan plan;
  found->second(tensors, plan);
  return plan;
}

std::string onednn_version() {
  return "oneDNN " + std::to_string(dnnl::version()->major) + "." +
         std::to_string(dnnl::version()->minor);
}

}  // namespace stridegen::bench
