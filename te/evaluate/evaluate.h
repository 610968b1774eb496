// The reference evaluator: runs a kernel's statements in order, one element at a time.
//
//   const Evaluation expected = evaluate(kernel, arguments);   // before the call: changes nothing
//   ... call the compiled kernel ...
//   for (const Output& output : expected.outputs)
//     if (auto mismatch = compare(output, *std::get<const DLTensor*>(arguments[output.param]))) ...
#pragma once

#include <dlpack/dlpack.h>

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "te/evaluate/value.h"
#include "te/module.h"
#include "tir/target.h"

namespace stridegen::te {

// A bool is 0 or 1, a u64 travels as its bits, and an integer may stand for a float. A tensor is in
// host memory and has the stored shape. Its strides, offset and alignment are not checked.
using Argument = std::variant<int64_t, double, const DLTensor*>;

// Why there is no result. For all but the last, a compiled kernel must refuse the call too.
struct Refusal {
  enum class Cause : uint8_t {
    arguments,   // their number, kinds, types, ranks or shapes
    require,     // a `require` is false
    bounds,      // a subscript, slice or view leaves its buffer
    limit,       // a size is cast to an f16 that cannot hold it
    unsupported  // a call of an extern, or a tensor too large to evaluate
  };
  Cause cause = Cause::arguments;
  std::string message;
};

// What an `out` or `inout` parameter must hold afterwards.
struct Output {
  size_t param = 0;  // its position
  std::string name;
  tir::Scalar type = tir::Scalar::f32;
  std::vector<int64_t> shape;      // the stored one
  std::vector<Estimate> elements;  // row-major, padding included
};

struct Evaluation {
  std::optional<Refusal> refusal;
  std::vector<Output> outputs;  // none after a refusal
};

// `device` only selects the error bounds that go with each result.
Evaluation evaluate(const Kernel& kernel, const std::vector<Argument>& arguments,
                    tir::Device device = tir::Device::cpu);

// Nothing if every element of `got`, in host memory, is within its error bound. Otherwise a
// message with the first wrong element and the number of them.
std::optional<std::string> compare(const Output& expected, const DLTensor& got);

// The stored shape of each parameter (empty for a scalar), for callers that make up arguments.
// `values` names the symbols and integer scalars. Throws std::invalid_argument where a shape needs
// one that it lacks.
std::vector<std::vector<int64_t>> stored_shapes(
    const Kernel& kernel, const std::vector<std::pair<std::string, int64_t>>& values);

}  // namespace stridegen::te
