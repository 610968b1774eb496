// Bytes that are widened, computed with and narrowed again. Vectors of over 16 bytes do that with
// shuffles across their halves, one in a cycle. Here each byte stays in its own word instead: the
// work is done once for each place in the word, and masks and shifts take the bytes out and put
// them back.
#include "targets/llvm/emitter.h"
#include "tir/arith/simplify.h"

namespace stridegen::targets {

using namespace tir;
using llvm::Value;

namespace {

bool is_byte(const Expr& expr) { return is_integer(expr.scalar()) && bits(expr.scalar()) == 8; }

bool widens_bytes(const Expr& node) {
  return node.op() == Op::cast && node.lanes() > 1 && is_byte(node[0]);
}

bool works_lane_by_lane(Op op) {
  using enum OpClass;
  return op != Op::select_rare && op != Op::scale &&
         has_class(op, conversion, select, arithmetic, shift, bitwise, comparison, logical,
                   basic_float, machine);
}

// The vectors of bytes that `words` comes from. Empty unless all else is of its width.
Exprs sources_of(const Expr& words) {
  Exprs sources;
  bool fits = true;
  bool multiplies = false;
  walk(words, [&](const Expr& node) {
    fits =
        fits && (node.scalar() == Scalar::boolean || bits(node.scalar()) == bits(words.scalar()));
    if (widens_bytes(node)) sources.push_back(node[0]);
    if (widens_bytes(node) || node.op() == Op::broadcast) return false;
    multiplies = multiplies || node.op() == Op::mul;
    fits = fits && works_lane_by_lane(node.op());
    return fits;
  });
  // The mean or the saturated sum of two may be one instruction, if LLVM sees it whole.
  return fits && (multiplies || sources.size() != 2) ? sources : Exprs();
}

// A filter's taps overlap: the odd bytes of one are the even bytes of the next.
std::pair<Expr, int> simplest_source(const Expr& source, int place, const Exprs& sources) {
  const auto is_dense = [](const Expr& each) {
    return each.op() == Op::load && each->operands.size() == 2 && is_true(predicate_of(each)) &&
           each[0].op() == Op::ramp && is_integer(each[0][1], 1);
  };
  for (int moved = place; moved > 0 && is_dense(source); --moved) {
    for (const Expr& other : sources) {
      if (is_dense(other) && other->buffer == source->buffer &&
          is_integer(simplify(other[0][0] - source[0][0]), moved))
        return {other, place - moved};
    }
  }
  return {source, place};
}

}  // namespace

Value* FunctionEmitter::bytes_in_words(const Expr& value) {
  if (value.op() != Op::cast || !is_byte(value) || !is_integer(value[0].scalar()) ||
      value.lanes() % capabilities_.vector_bytes != 0 || capabilities_.vector_bytes < 32)
    return nullptr;
  const int places = bytes(value[0].scalar());
  const Exprs sources = places == 2 || places == 4 ? sources_of(value[0]) : Exprs();
  if (sources.empty()) return nullptr;
  const int lanes = value.lanes() / places;
  const int word_bits = 8 * places;
  llvm::Type* words = builder_.type_of({value[0].scalar(), lanes});

  const auto taken_out = [&](const Expr& wanted, int wanted_place) {
    const auto [source, place] = simplest_source(wanted, wanted_place, sources);
    Value* all = ir_.CreateBitCast(value_of(source), words);
    const bool has_sign = is_signed(source.scalar());
    Var byte = make_var("byte", Type{integer_type(word_bits, true), lanes});
    bind(byte, has_sign
                   ? ir_.CreateAShr(ir_.CreateShl(all, word_bits - 8 - 8 * place), word_bits - 8)
                   : ir_.CreateAnd(ir_.CreateLShr(all, 8 * place), 0xFF));
    return byte;
  };
  Value* result = llvm::Constant::getNullValue(words);
  for (int place = 0; place < places; ++place) {
    const Expr own = Rewriter([&](const Expr& node, Rewriter& self) {
      if (widens_bytes(node)) return cast(node.scalar(), taken_out(node[0], place));
      return node.op() == Op::broadcast ? broadcast(node[0], lanes) : self.children(node);
    })(value[0]);
    result = ir_.CreateOr(result, ir_.CreateShl(ir_.CreateAnd(value_of(own), 0xFF), 8 * place));
  }
  return ir_.CreateBitCast(result, builder_.type_of(value.type()));
}

}  // namespace stridegen::targets
