// Generates sorts inside expressions. Each random choice has its own statement, since C++ does not
// specify the order of arguments.
#include <fmt/format.h>

#include <algorithm>

#include "tests/fuzz/expressions.h"

namespace stridegen::fuzz {

using enum Scalar;
using fmt::format;

// A sort without its rank.
std::string Expressions::sort_over(const std::string& reducer, const Index& index, Scalar key,
                                   int depth) {
  // The keys may not depend on an index whose range varies, nor on a name that may stand for one.
  const Indices outer = indices_;
  const auto outer_locals = locals_;
  if (std::erase_if(indices_, [](const Index& each) { return each.is_ragged; }) > 0)
    locals_.clear();
  enter({index});
  ++open_sorts_;
  const std::string keys = value(key, depth);
  --open_sorts_;
  indices_ = outer;
  locals_ = outer_locals;
  // The keys become a stage of their own, so a schedule can name neither their loop nor their
  // reads.
  reductions_.emplace_back();
  kernel_.is_pure = false;
  return format("{}[{}]({})", reducer, ranges_of({index}), keys);
}

std::string Expressions::sorted_item(Scalar type, int depth) {
  const Choices::Part part(choices_, "sort");
  const bool gives_index = type == boolean || choices_.chance(35);
  const Scalar key = gives_index ? generate_number_type(program_) : type;
  const Dim extent = choices_.chance(45) ? Dim{.offset = choices_.one_of<int>({3, 1, 2, 5, 9, 10})}
                                         : generate_dim(kernel_);
  Index index;
  std::string rank;
  std::string guard;
  switch (choices_.weighted({6, 2, indices_.empty() ? 0 : 2, 2})) {
    case 0:
      index = generate_index(program_, "r", extent);
      rank = subscript(extent);
      break;
    case 1:
      index = generate_index(program_, "r", extent);
      rank = wild_index();
      guard = format("0 <= {} < {}", rank, extent.text());
      break;
    case 2: {
      const Index row = choices_.one_of(indices_);
      index = {program_.fresh("r"), row.extent, true};
      index.range = format("{} <= {}", index.name, row.name);
      rank = choices_.one_of<std::string>({"0", row.name, row.name + " / 2"});
      break;
    }
    default: {
      const std::string length = format("clamp({}, 0, {})", wild_index(), extent.text());
      index = {program_.fresh("r"), extent, true};
      index.range = format("{} < {}", index.name, length);
      rank = choices_.one_of<std::string>({"0", length + " - 1", length + " / 2"});
      guard = length + " > 0";
    }
  }
  const std::string sort =
      sort_over(gives_index ? "argsort" : "sort", index, key, std::min(depth - 1, 1));
  const std::string item = as_type(format("{}[{}]", sort, rank), gives_index ? i64 : type, type);
  return guard.empty() ? item : format("select({}, {}, {})", guard, item, literal(type));
}

}  // namespace stridegen::fuzz
