// The tables behind foreign_names.h. Code between backquotes must compile and mean the same as the
// foreign name: tests/driver/advice_test.cc checks the definitions against NumPy.
#include "te/foreign_names.h"

#include <fmt/core.h>

#include <span>

#include "tir/op.h"

namespace stridegen::te {
namespace {

struct Row {
  std::string_view names;  // separated by spaces
  std::string_view text;
};

// The text of the row that lists the name, or "".
std::string_view look_up(std::span<const Row> table, std::string_view name) {
  const std::string word = fmt::format(" {} ", name);
  for (const Row& row : table) {
    if (fmt::format(" {} ", row.names).find(word) != std::string::npos) return row.text;
  }
  return "";
}

std::string as_advice(std::string_view text) {
  return text.empty() ? "" : "; " + std::string(text);
}

std::string as_replacement(std::string_view name) {
  return name.empty() ? "" : fmt::format("; write `{}`", name);
}

constexpr Row function_synonyms[] = {
    {"where if_then_else ifelse", "select"},
    {"maximum fmax", "max"},
    {"minimum fmin", "min"},
    {"fabs absolute", "abs"},
    {"clip", "clamp"},
    {"power", "pow"},
    {"ln", "log"},
    {"rint nearbyint", "round"},
    {"inversesqrt", "rsqrt"},
    {"is_nan", "isnan"},
    {"is_inf", "isinf"},
    {"arcsin", "asin"},
    {"arccos", "acos"},
    {"arctan", "atan"},
    {"arctan2", "atan2"},
    {"fix", "trunc"},
    {"bitwise_count bit_count bitCount count_ones popcnt ctpop __builtin_popcount", "popcount"},
    {"countl_zero leading_zeros count_leading_zeros lzcnt ctlz __builtin_clz", "clz"},
    {"reinterpret", "bitcast"},
};

// What follows `def name`.
constexpr Row definitions[] = {
    {"log10", "(x) = log(x) / log(10.0)"},
    {"exp10", "(x) = pow(10, x)"},
    {"cbrt", "(x) = select(x < 0, -1, 1) * pow(abs(x), 1.0 / 3)"},
    {"signbit", "(x) = copysign(1, x) < 0"},
    {"isfinite", "(x) = abs(x) < inf"},
};

constexpr Row library_items[] = {
    {"PI square lerp sign sigmoid relu silu gelu softplus", "std/math.te"},
    {"edge reflect wrap", "std/border.te"},
    {"uniform normal", "std/random.te"},
};

constexpr Row library_synonyms[] = {
    {"pi M_PI", "PI"},
    {"mix", "lerp"},
    {"expit", "sigmoid"},
    {"swish", "silu"},
};

std::string advice_for_library(std::string_view name) {
  const std::string_view synonym = look_up(library_synonyms, name);
  const std::string_view file = look_up(library_items, synonym.empty() ? name : synonym);
  if (file.empty()) return "";
  return fmt::format("; add `import \"{}\"` to the file{}", file,
                     synonym.empty() ? "" : fmt::format(", and write `{}`", synonym));
}

constexpr std::string_view use_a_scan =
    "a running sum is a scan, as in "
    "`let S[i < n] scan(i, f32) = X[i] + select(i > 0, S[i - 1], 0)`";
constexpr std::string_view use_a_cast =
    "a cast is written with the name of the type, as in `f32(X[i])`";

// Operations on whole arrays, which are written with reductions or scans.
constexpr Row array_operations[] = {
    {"avg average", "write `mean[j < n](X[j])`"},
    {"median", "take the middle rank of a sort, as in `sort[j < n](X[j])[n / 2]`"},
    {"topk top_k", "sort the negated values, as in `-sort[j < n](-X[j])[i]`"},
    {"cumsum cumprod scan", use_a_scan},
    {"dot matmul einsum", "write the sum of products, as in `sum[p < k](A[i, p] * B[p, j])`"},
};

constexpr Row other_functions[] = {
    {"len size shape", "an extent is named in the tensor's declaration, as n is in X: f32[n]"},
    {"cast astype static_cast", use_a_cast},
    {"transpose", "swap the subscripts, as in `X[j, i]`"},
    {"asinh acosh atanh arcsinh arccosh arctanh erfc erfinv fmod",
     "approximate it in a def, or call an extern function that computes it"},
};

constexpr Row reducer_synonyms[] = {
    {"product reduce_prod", "prod"},
    {"add reduce_sum", "sum"},
    {"maximum amax reduce_max", "max"},
    {"minimum amin reduce_min", "min"},
};

constexpr Row type_synonyms[] = {
    {"float float32 float32_t fp32 single", "f32"},
    {"double float64 float64_t fp64", "f64"},
    {"half float16 float16_t fp16", "f16"},
    {"bfloat16 bfloat", "bf16"},
    {"int8 int8_t", "i8"},
    {"short int16 int16_t", "i16"},
    {"int int32 int32_t", "i32"},
    {"long int64 int64_t", "i64"},
    {"uchar byte uint8 uint8_t", "u8"},
    {"ushort uint16 uint16_t", "u16"},
    {"uint unsigned uint32 uint32_t", "u32"},
    {"ulong uint64 uint64_t size_t", "u64"},
    {"boolean", "bool"},
};

constexpr Row value_synonyms[] = {
    {"True TRUE", "true"},
    {"False FALSE", "false"},
    {"Inf INF INFINITY infinity", "inf"},
    {"NaN NAN", "nan"},
};

constexpr Row primitives[] = {
    {"tile",
     "split each loop and reorder them, outermost first, as in "
     "`split(i, io, ii, 8).split(j, jo, ji, 8).reorder(io, jo, ii, ji)`"},
    {"gpu_tile gpu_blocks gpu_threads",
     "split a loop and bind its parts, as in "
     "`split(i, io, ii, 64).bind(io, block_x).bind(ii, thread_x)`"},
    {"compute_inline", "write `inline`"},
    {"rfactor", "write factor(terms), with the number of terms in each partial result"},
    {"cache_read in", "write pack(tensor, loop, loops...)"},
    {"cache_write", "accumulate(loop) gives a reduction a local accumulator"},
    {"store_at store_root fold_storage",
     "compute_at(stage, loop) decides where a stage is stored too, and slide_at(stage, loop) gives "
     "it a sliding window"},
};

}  // namespace

std::string advice_for_function(std::string_view name) {
  if (const auto synonym = look_up(function_synonyms, name); !synonym.empty())
    return as_replacement(synonym);
  if (const auto definition = look_up(definitions, name); !definition.empty())
    return fmt::format("; add `def {}{}` to the file", name, definition);
  for (const std::string& advice :
       {advice_for_library(name), as_advice(look_up(array_operations, name)),
        as_advice(look_up(other_functions, name)), advice_for_type(name)}) {
    if (!advice.empty()) return advice;
  }
  // C's single-precision functions: expf, fmaxf.
  if (!name.ends_with('f')) return "";
  name.remove_suffix(1);
  if (tir::function_named(name)) return as_replacement(name);
  if (const auto definition = look_up(definitions, name); !definition.empty())
    return fmt::format("; add `def {}f{}` to the file", name, definition);
  return as_replacement(look_up(function_synonyms, name));
}

std::string advice_for_reducer(std::string_view name) {
  const std::string_view synonym = look_up(reducer_synonyms, name);
  return synonym.empty() ? as_advice(look_up(array_operations, name)) : as_replacement(synonym);
}

std::string advice_for_type(std::string_view name) {
  return as_replacement(look_up(type_synonyms, name));
}

std::string advice_for_value(std::string_view name) {
  if (name == "pi" || name == "PI" || name == "M_PI") return advice_for_library(name);
  // `cast<float>(x)` parses as a chain of comparisons.
  if (name == "cast" || name == "static_cast") return as_advice(use_a_cast);
  return as_replacement(look_up(value_synonyms, name));
}

std::string advice_for_primitive(std::string_view name) {
  return as_advice(look_up(primitives, name));
}

}  // namespace stridegen::te
