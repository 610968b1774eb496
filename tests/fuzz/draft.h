// A program while it is being generated.
#pragma once

#include <array>
#include <deque>
#include <string>
#include <vector>

#include <functional>
#include <optional>
#include "tests/fuzz/choices.h"
#include "tir/target.h"
#include "tir/type.h"

namespace stridegen::fuzz {

using tir::Scalar;
using Texts = std::vector<std::string>;

inline constexpr std::array<const char*, 3> symbol_names = {"m", "n", "k"};
using SymbolValues = std::array<int64_t, 3>;

// An extent: (symbol + offset) / step, rounded up, or the constant `offset`.
struct Dim {
  int symbol = -1;
  int offset = 0;
  int step = 1;

  bool operator==(const Dim&) const = default;
  [[nodiscard]] bool is_constant() const { return symbol < 0; }
  [[nodiscard]] std::string text() const;
  [[nodiscard]] int64_t value(const SymbolValues& symbols) const;
  // How much larger than `other` this always is; negative if it is not, or if that is not plain.
  [[nodiscard]] int excess_over(const Dim& other) const;
};
using Dims = std::vector<Dim>;

struct Index {
  std::string name;  // an expression that counts from 0
  Dim extent;
  bool is_ragged = false;  // its range may stop short of the extent
  // These three are empty if the range is `name < extent`.
  std::string variable;
  std::string start;  // also empty for 0
  std::string range;

  [[nodiscard]] const std::string& declared() const { return variable.empty() ? name : variable; }
};
using Indices = std::vector<Index>;

enum class Role : uint8_t { input, output, inout, intermediate, view, table };

struct Tensor {
  std::string name;
  Scalar type = Scalar::f32;
  Dims shape;
  Role role = Role::input;
  std::string attributes;
  bool is_compact = true;  // and has no layout
  bool has_layout = false;
  bool is_texture = false;
  bool is_readable = true;
  const Tensor* root = nullptr;            // whose memory a view shows
  std::optional<Dim> holds_subscripts_of;  // by its definition, all its values are below this
  int reads = 0;
  Texts origin;  // each axis's first subscript; empty, or an empty text, for 0

  // The subscripts count from 0, whatever the origin.
  [[nodiscard]] std::string subscript(size_t axis, const std::string& position) const;
  [[nodiscard]] std::string element(Texts positions) const;
  [[nodiscard]] std::string element(const Indices& indices) const;
};

// A definition, as a schedule sees it.
struct Stage {
  const Tensor* tensor = nullptr;
  Indices loops;
  Indices reduction_loops;  // none unless the value has exactly one, plain reduction
  std::vector<const Tensor*> sources;
};

// What a program may get wrong on purpose. It must then be refused, or else be right.
enum class Risk : uint8_t { none, affine_subscripts, any_subscripts, any_schedule };

// What the kernels of one program share.
struct Program {
  Choices& choices;
  tir::Device device = tir::Device::cpu;
  bool is_everyday = false;  // few types and operations, so that the tuned rules match
  Scalar usual_type = Scalar::f32;
  Risk risk = Risk::none;
  bool may_refuse_needlessly = false;  // a risky subscript comes from data
  std::string text;                    // the finished items
  int names = 0;
  std::array<bool, 3> must_be_positive = {};
  std::vector<Dims> loop_nests;  // to keep the evaluator's work bounded

  // Never a type's name, such as i32, which as_template would replace along with the type.
  std::string fresh(const std::string& prefix) {
    const int number = names++;
    const bool is_type =
        prefix == "i" && (number == 8 || number == 16 || number == 32 || number == 64);
    return prefix + std::to_string(number) + (is_type ? "x" : "");
  }
};

struct Kernel {
  Program& program;
  std::string name;
  bool is_callee = false;
  std::deque<Tensor> tensors;
  std::vector<std::pair<std::string, Scalar>> scalar_params;
  std::vector<std::pair<std::string, Scalar>> scalar_lets;
  std::string body;
  std::vector<Stage> stages;
  std::vector<Stage> scans;
  bool is_pure = true;  // only definitions of new tensors, so any may be inlined

  // Generates the attributes, unless `plain`.
  Tensor& add_tensor(Role role, Scalar type, const Dims& shape, bool plain = false);
  // An intermediate over these ranges. It is plain if one does not start at 0.
  Tensor& add_intermediate(Scalar type, const Indices& indices, bool plain);
};

Scalar generate_type(Program& program);
Scalar generate_number_type(Program& program);
Dim generate_dim(Kernel& kernel);
Dims generate_shape(Kernel& kernel);
// A new index with `extent` values. Its range may have either end open or closed, and start at a
// constant, at a symbol or at one of `outer`.
Index generate_index(Program& program, const std::string& prefix, const Dim& extent,
                     const Indices& outer = {});
Indices generate_indices(Program& program, const Dims& shape);
Indices plain_indices(Program& program, const Dims& shape);

bool is_param(const Tensor& tensor);
// The symbols that no parameter's shape binds, which are passed as scalars.
Texts unbound_symbols(const Kernel& kernel);
// The parameters are the unbound symbols, the scalars, then the tensors.
std::string text_of(const Kernel& kernel);

std::string as_type(const std::string& text, Scalar from, Scalar to);
// Puts the operands in place of A, B and C.
std::string fill_in(const std::string& pattern, const std::function<std::string(char)>& operand);
std::string join(const Texts& texts, const std::string& separator = ", ");
std::string text_of(const Dims& shape);
std::string names_of(const Indices& indices);
std::string ranges_of(const Indices& indices);

}  // namespace stridegen::fuzz
