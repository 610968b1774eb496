#include "te/check/scans.h"

#include <algorithm>

#include "tir/arith/simplify.h"
#include "tir/rewrite.h"

namespace stridegen::te {
namespace {

using namespace tir;

// How far the subscript is behind the variable, if that is a constant.
std::optional<Wide> lag_of(const Expr& subscript, const Var& var) {
  if (subscript.scalar() != Scalar::i64) return std::nullopt;
  Rewriter as_index([](const Expr& node, Rewriter& self) {
    const Op op = node.op();
    const bool is_ring_operation = op == Op::add || op == Op::sub || op == Op::mul || op == Op::neg;
    return is_ring_operation ? self.children(node) : cast(Scalar::index, node);
  });
  return as_integer(simplify(as_index(var - subscript)));
}

}  // namespace

bool has_constant_lags(const Define& scan) {
  const auto looks_back = [&](const Expr& read) {
    for (size_t axis = 0; read->buffer == scan.target->buffer && axis < scan.ranges.size();
         ++axis) {
      const std::optional<Wide> lag = lag_of(read[axis], scan.ranges[axis].var);
      if (!lag) return false;
      const bool is_earlier = scan.downward_axes.empty() ? *lag > 0 : *lag < 0;
      if (axis == scan.scan_axes[0] ? !is_earlier : *lag != 0) return false;
    }
    return true;
  };
  return scan.scan_axes.size() == 1 &&
         std::ranges::all_of(find_all(scan.value, Op::load), looks_back);
}

Scalar read_scan_attribute(const syntax::Attribute& scan, const syntax::LetTensor& let,
                           Define& definition, Scope& scope) {
  if (scan.arguments.size() < 2)
    fail(scan.name.span, "write scan(index, type), scan(-index, type) or scan(i, j, type)");
  for (size_t i = 0; i + 1 < scan.arguments.size(); ++i) {
    const syntax::Node& written = *scan.arguments[i];
    const bool is_downward = written.kind == syntax::Kind::unary && written.text == "-";
    const syntax::Node& index = is_downward ? *written.operands[0] : written;
    const auto range = std::ranges::find(let.ranges, index.text,
                                         [](const syntax::Range& each) { return each.var().text; });
    if (index.kind != syntax::Kind::name || range == let.ranges.end())
      fail(index.span, "{} is not an index variable of {}", index.text, let.name.text);
    const auto axis = static_cast<size_t>(range - let.ranges.begin());
    if (std::ranges::count(definition.scan_axes, axis) != 0)
      fail(index.span, "this scan names {} twice", index.text);
    definition.scan_axes.push_back(axis);
    if (is_downward) definition.downward_axes.push_back(axis);
  }
  const syntax::Node& type = *scan.arguments.back();
  const auto names_index = [&](const syntax::Range& each) { return each.var().text == type.text; };
  if (!scope.find_type(type.text) && std::ranges::any_of(let.ranges, names_index))
    fail(type.span, "a scan ends with the type of its elements, as in scan(i, j, f32)");
  return scope.type_named({type.text, type.span});
}

}  // namespace stridegen::te
