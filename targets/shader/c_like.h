// Prints a shader's body. OpenCL C and GLSL differ only in what a Dialect says.
#pragma once

#include <map>
#include <set>
#include <string>

#include "tir/print.h"
#include "tir/program.h"

namespace stridegen::targets {

// For a buffer that is declared as vectors. Unlike vload4, these tell a driver that it is aligned.
constexpr const char* load_element = "{0}[{1}]";
constexpr const char* store_element = "{0}[{1}] = {2}";

// In each pattern, {0}, {1} and so on stand for what its comment lists.
struct Dialect {
  std::map<tir::Scalar, const char*> types;  // as held, and as stored
  const char* (*vector_type)(tir::Scalar held);
  const char* cast;         // type, value
  const char* select;       // condition, if true, if false
  const char* make_vector;  // type, lanes
  const char* temporary;    // the qualifier of a float's declaration
  const char* long_suffix;  // of a 64-bit literal
  const char* double_suffix;
  const char* float_suffix;
  bool signed_overflow_wraps;
  bool has_pointers;  // else an index has 32 bits, and vectors need a declaration of their own
  bool has_constant_bitcasts;  // else a table spells out its NaNs and infinities
  const char* block_index;     // axis number, axis letter
  const char* thread_index;    // the same
  const char* barrier;
  const char* unroll_hint;                        // the line before a loop
  const char* compare_exchange;                   // element, expected, new
  std::map<tir::StoreMode, const char*> atomics;  // element, value
  const char* load_vector;                        // global buffer, vector_subscript, type
  const char* store_vector;                       // the same, with the value before the type
  std::map<tir::Op, const char*> functions;       // where the language's own name will not do
  std::string (*bitcast)(tir::Scalar to, tir::Scalar from, const std::string& value);
  std::string (*read_texel)(const tir::Buffer& image, const std::string& name,
                            const std::string& coordinates);
  std::string (*write_texel)(const tir::Buffer& image, const std::string& name,
                             const std::string& coordinates, const std::string& texel);
  const char* coordinates_2d;  // x, y
  const char* coordinates_3d;  // x, y, z
};

class CLikePrinter {
 public:
  // Tables are named after `shader`, since several shaders may share a file.
  CLikePrinter(const Dialect& dialect, std::string shader);

  std::string body(const tir::Stmt& stmt);
  std::string name_of(const tir::Var& var);
  std::string name_of(const tir::Buffer& buffer, bool as_vectors = false);
  [[nodiscard]] std::string stored_type(tir::Scalar type) const;
  [[nodiscard]] std::string value_type(tir::Type type) const;
  // A table's values, separated by commas.
  std::string constants_of(const tir::Buffer& table);
  // Its type, name and size. One that is accessed as vectors is accessed in no other way.
  std::string shared_declaration(const tir::Buffer& buffer);

  // The buffers that the printed body uses, which the caller must declare.
  std::vector<tir::Buffer> shared;
  std::vector<tir::Buffer> tables;
  std::vector<tir::Buffer> read_as_vectors;

 private:
  void statement(const tir::Stmt& stmt);
  void nested(const std::string& head, const tir::Stmt& stmt);
  void print_loop(const tir::For& loop);
  void print_store(const tir::Store& store);
  void print_compare_exchange_loop(const tir::Store& store);
  void line(const std::string& text);
  void name_temporaries(const tir::Exprs& roots);
  std::string print_rare_select(const tir::Expr& expr);
  std::string fresh(const std::string& wanted);

  std::string expression(const tir::Expr& expr);
  std::string bare(const tir::Expr& expr);
  std::string operation(const tir::Expr& expr);
  std::string integer_arithmetic(const tir::Expr& expr);
  std::string constant(const tir::Expr& expr);
  std::string conversion(const tir::Expr& expr);
  std::string read(const tir::Expr& load);
  std::string subscript(const tir::Expr& index);
  std::string vector_subscript(const tir::Buffer& buffer, const tir::Expr& first);
  std::string texel_coordinates(const tir::Buffer& image, const tir::Exprs& indices);
  std::string vector_buffer(const tir::Buffer& buffer);
  [[nodiscard]] std::string cast_to(tir::Scalar type, const std::string& value) const;
  [[nodiscard]] std::string wrapped(tir::Scalar type, const std::string& value) const;

  const Dialect& dialect_;
  std::string shader_;
  std::set<std::string> taken_;
  int temporary_count_ = 0;
  tir::ExprMap<std::string> variables_;
  tir::ExprMap<std::string> temporaries_;  // of the statement being printed
  std::map<std::tuple<uint64_t, tir::Scalar, bool>, std::string> buffers_;
  std::string text_;
  size_t depth_ = 1;
};

}  // namespace stridegen::targets
