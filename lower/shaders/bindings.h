// The buffers that a shader binds.
#pragma once

#include <optional>

#include "lower/stage.h"

namespace stridegen::lower {

// In order of appearance. On Vulkan each handle is one binding, and on OpenCL each type of it.
std::vector<Access> bindings_of(const Stmt& body, Device device);

// Moves large tables out of the shaders' code and into buffers. OpenCL has little constant memory,
// and a Vulkan driver may give each thread its own copy of an array.
class LargeTables {
 public:
  [[nodiscard]] Stmt in_buffers(const Stmt& body);
  // Obtains the buffers, for all the bodies so far.
  [[nodiscard]] Stmt requests() const { return block(requests_); }

 private:
  Buffer buffer_for(const Buffer& table);

  ExprMap<Buffer> buffers_;  // by the table's handle
  Stmts requests_;
};

// A copy of 32-bit words from one buffer to another.
struct WordCopy {
  Expr from;  // a handle
  Expr from_first;
  Expr to;
  Expr to_first;
  Expr count;

  // One whose fields are the parameters of a shader, which these two define and set.
  static WordCopy of_variables();
  [[nodiscard]] Stmt shader_body(int threads) const;
  [[nodiscard]] Stmt set_to(const WordCopy& values) const;
};

// A shader that reads some of its inputs from copies, which share one buffer.
struct Gathered {
  Stmt body;
  Stmt lets;  // for the host: they define what the other fields use
  Buffer memory;
  std::vector<WordCopy> copies;
};
// Gathers as many inputs as it takes to bind at most `max_buffers`, which is usually none.
Gathered gather_inputs(const Stmt& body, std::optional<int> max_buffers);

}  // namespace stridegen::lower
