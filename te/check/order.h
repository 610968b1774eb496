// Def-use checking of a kernel's statements: a tensor is defined once and before it is read, inputs
// and views are read-only, and a view is not read after its source has been overwritten.
#pragma once

#include <map>
#include <vector>

#include "te/module.h"

namespace stridegen::te {

// Follows a kernel's statements in order. Everything throws CompileError.
class OrderChecker {
 public:
  // A parameter, an intermediate or a view of `source`.
  void declare(const Tensor& tensor, const Tensor& source = nullptr);
  void check(const Define& define);
  void check(const Update& update);
  void check(const Call& call);
  void check_updatable(const Tensor& target, Span span);
  void check_complete() const;
  // For error recovery: marks the tensor as defined, after its definition failed to check.
  void assume_defined(const Tensor& tensor);

  // Whether it reads only inputs and tables, so that its value is the same at every statement.
  [[nodiscard]] bool reads_only_inputs(const tir::Expr& expr) const;
  // The (input, output) pairs that may be the same memory. Every read of the input must come before
  // the output's first write, or be that write's read of the very element that it stores.
  [[nodiscard]] std::vector<std::pair<size_t, size_t>> in_place_pairs(
      const std::vector<Operand>& params) const;

 private:
  struct Read {
    int statement = 0;
    std::vector<uint64_t> elementwise_for;  // the buffers being defined at the element that is read
  };
  struct State {
    Tensor tensor;
    uint64_t root = 0;  // the buffer whose memory this is
    bool is_defined = false;
    bool is_updated = false;
    int writes = 0;               // of a root so far; of a view, its root's when the view was made
    int first_write = INT32_MAX;  // a statement's number
    std::vector<Read> reads;
  };

  State& state(const tir::Buffer& buffer) { return states_.at(buffer->id); }
  void read(const tir::Buffer& buffer, Span span, std::vector<uint64_t> elementwise_for = {});
  void read_all(const tir::Expr& expr, const Tensor& written, const char* reason);
  static void check_writable(const Tensor& tensor, Span span);
  void note_write(const Tensor& tensor);
  void define(const Tensor& tensor, Span span);

  int statement_ = 0;
  std::map<uint64_t, State> states_;  // by buffer id
};

}  // namespace stridegen::te
