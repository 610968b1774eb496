// Each random choice has its own statement, since C++ does not specify the order of arguments.
#include "tests/fuzz/vector_programs.h"

#include <fmt/format.h>

#include <algorithm>

namespace stridegen::fuzz {
namespace {

using enum Scalar;
using fmt::format;

class VectorProgram {
 public:
  explicit VectorProgram(Choices& choices) : choices_(choices) {}

  // The parameters m, n and k are the sizes, and z is a zero point.
  std::string generate() {
    switch (choices_.weighted({6, 3, 2, 2, 1, 2, 1, 2})) {
      case 0: picture(); break;
      case 1: product(); break;
      case 2: resampling(); break;
      case 3: running_sums(); break;
      case 4: scaled_sums(); break;
      case 5: sibling_reductions(); break;
      case 6: records(); break;
      default: block_sums();
    }
    return format(
        "{}kernel generated({}) {{\n{}}}\n{}", tables_, join(params_), body_,
        schedule_.empty() ? "" : format("schedule generated on cpu {{ Y{} }}\n", schedule_));
  }

 private:
  std::string pick(const Texts& texts) { return choices_.one_of(texts); }
  Scalar narrow_type() { return choices_.one_of<Scalar>({u8, i8, u8, i16, u16}); }

  void add_param(const std::string& name, Scalar type, const std::string& shape,
                 int strided_percent) {
    const bool is_strided = choices_.chance(strided_percent);
    params_.push_back(
        format("{}: {}[{}]{}", name, to_string(type), shape, is_strided ? " strided" : ""));
  }

  // ---- Fixed-point arithmetic, in i32 ----

  std::string table_entry(const std::string& position) {
    const Scalar type = choices_.one_of<Scalar>({u8, i16, i32, i8});
    const int size = choices_.one_of<int>({16, 4, 7, 32, 64, 100});
    const std::string name = format("Table{}", params_.size() + tables_.size());
    if (choices_.chance(50)) {
      add_param(name, type, std::to_string(size), 10);
    } else {
      Texts values;
      for (int at = 0; at < size; ++at) values.push_back(std::to_string((at * 37 + size) % 128));
      tables_ += format("const {}: {}[{}] = [{}]\n", name, to_string(type), size, join(values));
    }
    return format("i32({}[{} % {}])", name, position, size);
  }

  std::string saturated(const std::string& value, Scalar type) {
    const std::string form =
        pick({"clamp({0}, {1}, {2})", "max(min({0}, {2}), {1})", "clamp({0}, 3, 100)"});
    return format("{}({})", to_string(type),
                  format(fmt::runtime(form), value, tir::to_string(tir::lowest(type)),
                         tir::to_string(tir::highest(type))));
  }

  // A trip through f32. The scales are powers of two, so that ties are common and exact.
  std::string requantized(const std::string& value) {
    const std::string scaled = format("f32({}) * {}", value, pick({"0.5", "0.125", "-0.25", "4"}));
    const std::string whole =
        format(fmt::runtime(pick({"{}", "round({})", "round({}) + 128", "round({}) - 7"})), scaled);
    const Scalar type = choices_.chance(80) ? narrow_type() : i32;
    return format("i32({})", type != i32 && choices_.chance(50)
                                 ? saturated(whole, type)
                                 : format("{}({})", to_string(type), whole));
  }

  std::string arithmetic(int depth, const std::function<std::string()>& leaf) {
    const Choices::Part part(choices_, "arithmetic");
    if (depth == 0) return leaf();
    const auto operand = [&] { return arithmetic(choices_.below(depth), leaf); };
    const int kind = choices_.weighted({14, 3, 1, 1, 2});
    if (kind == 1) {
      const std::string sum =
          fill_in(pick({"A + A", "A - A", "3 * A"}), [&](char) { return operand(); });
      return format("i32({})", saturated(sum, choices_.chance(70) ? usual_type_ : narrow_type()));
    }
    if (kind == 2) return table_entry(operand());
    if (kind == 3) {
      const std::string wrapped = operand();
      return format("i32({}({}))", to_string(narrow_type()), wrapped);
    }
    if (kind == 4) return requantized(operand());
    const std::string pattern = pick({"(A + A)",
                                      "(A - A)",
                                      "(C * A)",
                                      "(A * A)",
                                      "((A + A) >> 1)",
                                      "((A + A + 1) / 2)",
                                      "((A + 8) >> 4)",
                                      "((A * A) >> 16)",
                                      "((A * A) >> 17)",
                                      "abs(A - A)",
                                      "max(A, A)",
                                      "min(A, C)",
                                      "(A & C)",
                                      "(A ^ A)",
                                      "(A << 3)",
                                      "(A / C)",
                                      "(A % C)",
                                      "select(A < A, A, C)",
                                      "-A",
                                      "((A * A + 70000) / C)"});
    return fill_in(pattern, [&](char c) {
      return c == 'C' ? pick({"3", "1", "7", "15", "77", "255", "256", "-5", "40000"}) : operand();
    });
  }

  // ---- Pictures: Y[y, x] or Y[y, x, c] ----

  // A load near (y, x) with a boundary condition along x.
  std::string tap(const std::string& name, const std::string& channel, const std::string& offset) {
    const std::string row = pick({"y", "y", "clamp(y - 1, 0, m - 1)", "min(y + 1, m - 1)",
                                  "clamp(y - 1 + x % 2, 0, m - 1)", "clamp(y + x / 4, 0, m - 1)"});
    const std::string column =
        choices_.chance(90) ? format("(x + {})", offset) : format("(x / 2 + {})", offset);
    const auto at = [&](const std::string& x) {
      return format("i32({}[{}, {}{}])", name, row, x, channel);
    };
    if (border_.empty())
      return format("select(0 <= {} < n, {}, {})", column, at(column), pick({"0", "9"}));
    return at(fill_in(border_, [&](char) { return std::string(column); }));
  }

  std::string pixel_input() {
    const Choices::Part part(choices_, "input");
    const bool has_channels = channels_ > 0;
    const std::string last = std::to_string(channels_ - 1);
    const std::string channel =
        has_channels ? ", " + pick({"c", "c", "c", "0", last, last + " - c"}) : "";
    const std::string name = pick(pictures_);
    switch (choices_.weighted(
        {5, has_borders_ ? 8 : 0, has_channels ? 1 : 0, has_channels ? 1 : 0, 1})) {
      case 0: return format("i32({}[y, x{}])", name, channel);
      case 1: return tap(name, channel, std::to_string(choices_.between(-3, 3)));
      case 2: return "i32(Planes[c, y, x])";
      case 3:
        return format("select(c == {}, i32({}[y, x, 0]), i32(Planes[0, y, x]))",
                      choices_.below(channels_), name);
      default:
        return format("select({}, i32({}[y, x{}]), 5)",
                      pick({"x % 2 == y % 2", "y + x % 2 >= 2", "x + y < n"}), name, channel);
    }
  }

  static std::string with_rows_moved(std::string term) {
    const size_t at = term.find("[y, ");
    return at == std::string::npos ? term : term.replace(at, 2, "[min(y + u, m - 1)");
  }

  std::string picture_value() {
    if (!has_borders_ || !choices_.chance(25))
      return arithmetic(choices_.below(4), [&] { return pixel_input(); });
    // A window, whose radius may be known only at run time.
    const std::string radius = pick({"1", "2", "k"});
    const std::string name = pick(pictures_);
    const std::string term = tap(name, channels_ > 0 ? ", c" : "", "t - " + radius);
    const std::string rows = pick({"", "", "u < 5, ", "u < k, "});
    const std::string moved = rows.empty() ? term : with_rows_moved(term);
    return format("{}[{}t < 2 * {} + 1]({})", pick({"sum", "max"}), rows, radius, moved);
  }

  void picture() {
    usual_type_ = narrow_type();
    channels_ = choices_.one_of<int>({0, 3, 2, 4, 0, 5});
    has_borders_ = choices_.chance(60);
    border_ = pick({"clamp(A, 0, n - 1)", "", "A % n", "(A + n) % n",
                    "clamp(n - 1 - abs(n - 1 - abs(A)), 0, n - 1)",
                    "clamp(select(A < 0, -A, select(A >= n, 2 * n - 2 - A, A)), 0, n - 1)"});
    const std::string shape = channels_ > 0 ? format("m, n, {}", channels_) : "m, n";
    const std::string indices = channels_ > 0 ? "y, x, c" : "y, x";
    params_ = {"k: i64"};
    body_ = choices_.chance(70) ? "  require 0 <= k <= 100\n" : "";
    add_param("P", usual_type_, shape, 15);
    add_param("Q", usual_type_, shape, 5);
    if (channels_ > 0) add_param("Planes", usual_type_, format("{}, m, n", channels_), 5);
    pictures_ = {"P", "Q"};
    if (choices_.chance(35)) {
      const std::string value = picture_value();
      body_ += format("  let T[y < m, x < n{}] = {}\n",
                      channels_ > 0 ? format(", c < {}", channels_) : "", value);
      pictures_ = {"T", "T", "P"};
    }
    const Scalar type = choices_.one_of<Scalar>({usual_type_, usual_type_, u8, i32, f32});
    const std::string value = picture_value();
    const bool saturates = tir::bits(type) < 32 && choices_.chance(40);
    body_ += format("  Y[{}] = {}\n", indices,
                    saturates ? saturated(value, type) : as_type(value, i32, type));
    add_param("out Y", type, shape, 10);
    if (!choices_.chance(20)) return;
    schedule_ = format(".split(x, xo, xi, {}).vectorize(xi)", pick({"16", "8", "32", "5"}));
    if (channels_ > 0)
      schedule_ += pick({".vectorize(c)", ".unroll(c)", ".reorder(c, xi).vectorize(c)"});
  }

  // Gathers around a coordinate that comes from data.
  void resampling() {
    const Scalar type = choices_.one_of<Scalar>({u8, u8, i16, i32, i8});
    const int channels = choices_.one_of<int>({1, 3, 2, 4});
    params_ = {"k: i64", "S: f32[n]"};
    add_param("P", type, format("m, n, {}", channels), 25);
    const std::string column = pick(
        {"i64(floor(5 * S[x]))", "i64(S[x] + f32(x))", "i64(0.5 * f32(x))", "(i64(i8(S[x])) + x)"});
    const std::string row = pick({"y", "clamp(i64(S[x]) + y, 0, m - 1)"});
    const std::string border =
        pick({"P[{0}, clamp({1}, 0, n - 1), {2}]", "select(0 <= {1} < n, P[{0}, {1}, {2}], 3)",
              "P[{0}, clamp(abs({1}), 0, n - 1), {2}]"});
    const std::string value = arithmetic(1 + choices_.below(2), [&] {
      const std::string at = format("({} + {})", column, choices_.between(-1, 2));
      const std::string channel = pick({"c", "c", "0"});
      return "i32(" + format(fmt::runtime(border), row, at, channel) + ")";
    });
    body_ = format("  Y[y, x, c] = {}\n", value);
    add_param("out Y", i32, format("m, n, {}", channels), 10);
  }

  // A scan down columns, between stages that read nearby rows.
  void running_sums() {
    params_ = {"k: i64"};
    add_param("P", i32, "m, n", 20);
    const std::string input = pick({"P[y, x]", "P[max(y - 1, 0), x]", "i32(u8(P[y, n - 1 - x]))"});
    body_ =
        format("  let A[y < m, x < n] scan(x, i32) = {} + select(x > 0, A[y, x - 1], 0)\n", input);
    const auto above = [&](const char* name, bool is_own) {
      const int lag = choices_.between(is_own ? 1 : 0, 4);
      const std::string column = is_own ? "x" : pick({"x", "x / 2", "n - 1"});
      return format("select(y >= {1}, {0}[y - {1}, {2}], 1)", name, lag, column);
    };
    const std::string earlier = above("A", false);
    body_ += format("  let B[y < m, x < n] scan(y, i32) = {} + {}\n", earlier, above("B", true));
    if (choices_.chance(35)) return exclusive_copy();
    const std::string scanned = above("B", false);
    const std::string other = pick({"0", "A[y, x]", "B[m - 1, x]", "P[y, x]"});
    body_ += format("  Y[y, x] = {} - {}\n", scanned, other);
    add_param("out Y", i32, "m, n", 10);
  }

  void exclusive_copy() {
    const int down = choices_.below(3);
    const int right = choices_.below(3);
    body_ +=
        format("  Y[y, x] = select(y >= {0} && x >= {1}, B[y - {0}, x - {1}], 7)\n", down, right);
    add_param("out Y", i32, format("m + {}, n + {}", down, right), 20);
  }

  // Several reductions of one tensor along the same axes.
  void sibling_reductions() {
    const Scalar type = choices_.one_of<Scalar>({f32, f32, f64, i16, u8});
    params_ = {"z: i32"};
    add_param("P", type, "m, n", 30);
    add_param("Q", type, "m, n", 10);
    const int kept = choices_.below(3);
    const std::string axis = Texts{"i", "j", ""}[kept];
    const std::string ranges = Texts{"j < n", "i < m", "i < m, j < n"}[kept];
    const auto reduction = [&] {
      const std::string reducer = pick({"sum", "max", "min"});
      const std::string term = pick({"P[i, j]", "P[i, j] * P[i, j]", "max(P[i, j], Q[i, j])"});
      return format("{}[{}]({})", reducer, ranges, term);
    };
    for (const char* name : {"A", "B"}) {
      const std::string value =
          fill_in(pick({"A", "max(A, A)"}), [&](char) { return reduction(); });
      body_ += format("  {}[{}] = {}\n", name, axis, value);
      add_param(format("out {}", name), type, Texts{"m", "n", ""}[kept], 10);
    }
    if (choices_.chance(50)) return;
    body_ += format("  Y[i, j] = min(P[i, j], B[{}])\n", axis);
    add_param("out Y", type, "m, n", 10);
  }

  // Arithmetic on the fields of records, and pointwise stages that read each other.
  void records() {
    const int fields = choices_.one_of<int>({2, 4, 3});
    params_ = {"z: i32"};
    add_param("P", i32, format("n, {}", fields), 10);
    const auto field = [&] { return format("P[x, {}]", choices_.below(fields)); };
    const std::string first = arithmetic(1 + choices_.below(2), field);
    const std::string second = arithmetic(1, field);
    body_ = format(
        "  A[x] = {0}\n  B[x] = A[x] + 1\n  C[x] = A[x] ^ B[x]\n"
        "  Y[x, c] = select(c == 0, {0}, {1})\n",
        first, second);
    for (const char* name : {"out A", "out B", "out C"}) add_param(name, i32, "n", 0);
    add_param("out Y", i32, format("n, {}", choices_.between(2, 4)), 10);
  }

  // Float sums with a scale for each block, or with a triangular mask on one factor.
  void scaled_sums() {
    params_ = {"z: i32"};
    if (choices_.chance(50)) {
      add_param("A", f32, "m, k", 10);
      add_param("B", f32, "k, n", 10);
      const std::string mask = pick({"select(p <= i, A[i, p], 0)", "select(p < i, 0, A[i, p])"});
      body_ = format("  Y[i, j] = sum[p < k]({} * B[p, j])\n", mask);
      add_param("out Y", f32, "m, n", 10);
      return;
    }
    const std::string size = pick({"32", "16", "64"});
    add_param("W", i8, "m, n, " + size, 15);
    add_param("X", f32, "n, " + size, 10);
    add_param("S", f32, "m, n", 10);
    body_ = format("  Y[i] = sum[j < n](S[i, j] * sum[p < {}](f32(W[i, j, p]) * X[j, p]))\n", size);
    add_param("out Y", f32, "m", 10);
  }

  // ---- Quantised sums ----

  // With a zero point, which may differ along `axis`.
  std::string factor(const std::string& element, const std::string& axis,
                     const std::string& extent) {
    switch (choices_.weighted({6, 3, 2, 1, 1, 1})) {
      case 0: return format("i32({})", element);
      case 1: return format("(i32({}) - i32(z))", element);
      case 2: return format("(i32({}) - {})", element, pick({"128", "8", "1000"}));
      case 3: return format("(i32({} & 15) - 8)", element);
      case 4: return format("select(p % 5 != 2, i32({}) - i32(z), 0)", element);
      default:
        add_param("Zero" + axis, u8, extent, 0);
        return format("(i32({}) - i32(Zero{}[{}]))", element, axis, axis);
    }
  }

  void product() {
    params_ = {"z: " + pick({"i32", "u8", "i8"})};
    const std::string depth = pick({"k", "k", "k", "64", "7"});
    const bool is_transposed = choices_.chance(50);
    add_param("A", narrow_type(), "m, " + depth, 10);
    add_param("B", narrow_type(), is_transposed ? "n, " + depth : depth + ", n", 10);
    const bool has_rows = !choices_.chance(30);
    if (!has_rows) body_ = "  require m > 0\n";
    const std::string left = factor(has_rows ? "A[i, p]" : "A[0, p]", has_rows ? "i" : "0", "m");
    const std::string right = factor(is_transposed ? "B[j, p]" : "B[p, j]", "j", "n");
    const std::string term = choices_.chance(50) ? left + " * " + right : right + " * " + left;
    body_ += format("  Y[{}] = sum[p < {}]({})\n", has_rows ? "i, j" : "j", depth, term);
    add_param("out Y", i32, has_rows ? "m, n" : "n", 10);
    if (!choices_.chance(25)) return;
    const std::string terms = pick({"4", "2", "8", "3"});
    schedule_ = format(".split(j, jo, ji, {}).split(p, po, pi, {})", pick({"8", "16", "4"}), terms);
    schedule_ += pick({".reorder(jo, po, ji, pi)", ".reorder(jo, po, pi, ji)"}) +
                 ".vectorize(ji).vectorize(pi)";
    if (choices_.chance(50))
      schedule_ += pick({".pack(left, jo)", ".pack(right, jo)", ".densify(B, po)"});
  }

  void block_sums() {
    params_ = {"z: i32"};
    const std::string size = pick({"32", "16", "8", "64", "4", "12"});
    add_param("W", narrow_type(), "m, n, " + size, 10);
    add_param("X", narrow_type(), "n, 2 * " + size, 10);
    const std::string weight = factor("W[i, j, p]", "j", "n");
    const std::string term =
        pick({weight + " * i32(X[j, p])", weight, "abs(i32(u8(W[i, j, p])) - i32(u8(X[j, p])))",
              weight + " * i32(X[j, 2 * p]) + i32(W[i, j, p] >> 4) * i32(X[j, 2 * p + 1])",
              "i32(W[i, j, p / 2]) * (i32(X[j, p]) >> i32(p % 2 * 4) & 15)"});
    const std::string reducer = pick({"sum", "sum", "sum", "max"});
    const std::string dot = format("{}[p < {}]({})", reducer, size, term);
    const bool has_blocks = choices_.chance(50);
    body_ = has_blocks ? format("  Y[i, j] = {}\n", dot)
                       : format("  Y[i] = sum[j < n](3 * {} / 2)\n", dot);
    add_param("out Y", i32, has_blocks ? "m, n" : "m", 10);
  }

  Choices& choices_;
  Texts params_;
  std::string tables_;
  std::string body_;
  std::string schedule_;
  Scalar usual_type_ = u8;
  int channels_ = 0;  // 0 for no such axis
  bool has_borders_ = false;
  std::string border_;  // the subscript for the column A; empty for padding with a constant
  Texts pictures_;
};

Call generate_call(Choices& choices, bool is_picture) {
  const Choices::Part part(choices, "call");
  const int rows = choices.one_of<int>({1, 2, 3, 9, 13});
  const int base = choices.one_of<int>({1, 7, 16, 31, 64, 129});
  const int columns = base + choices.below(4);
  const int depth =
      is_picture ? choices.one_of<int>({1, 0, 5}) : choices.one_of<int>({1, 0, 6, 32, 67, 130});
  return call_with(choices, {{"m", rows}, {"n", columns}, {"k", depth}}, 35, 3);
}

}  // namespace

Case generate_vector_case(Choices& choices, tir::Device /*device*/) {
  Case generated = {VectorProgram(choices).generate()};
  generated.has_schedule = generated.source.find("schedule ") != std::string::npos;
  const bool is_picture = generated.source.find("k: i64") != std::string::npos;
  for (int count = 0; count < 4; ++count)
    generated.calls.push_back(generate_call(choices, is_picture));
  return generated;
}

}  // namespace stridegen::fuzz
