// The accesses that a GPU can make only through the 32-bit word that holds an element. See
// passes.h.
#include "lower/legalize/passes.h"

namespace stridegen::lower {
namespace {

// Where an element of up to 32 bits lies among its buffer's words.
struct BitField {
  BitField(const Buffer& buffer, const Expr& index)
      : element(buffer->element),
        pattern(integer_type(8 * bytes(element), false)),
        words(view_as(buffer, Scalar::u32)),
        word(cast(Scalar::index, index / (4 / bytes(element)))),
        shift(cast(Scalar::u32, index % (4 / bytes(element)) * bits(pattern))) {}

  [[nodiscard]] Expr read(const Expr& predicate = make_bool(true)) const {
    const Expr own =
        cast(pattern, apply(Op::shr_in_range, {load(words, {word}, predicate), shift}));
    return element == Scalar::boolean ? ne(own, 0) : bitcast(element, own);
  }

  // A word that has `value` in the element's place, and zeros elsewhere.
  [[nodiscard]] Expr placed(const Expr& value) const {
    const Expr own = is_float(value.scalar()) ? bitcast(pattern, value) : cast(pattern, value);
    return apply(Op::shl_in_range, {cast(Scalar::u32, own), shift});
  }

  [[nodiscard]] Expr other_bits() const {
    return apply(Op::bit_not, {placed(make_int(-1, pattern))});
  }

  Scalar element;
  Scalar pattern;  // the unsigned type of its size
  Buffer words;
  Expr word;
  Expr shift;
};

bool is_narrow(const Buffer& buffer) {
  return buffer->scope == Scope::global && bytes(buffer->element) < 4;
}

}  // namespace

Stmt expand_atomics(const Stmt& body) {
  return rewrite_up(body, [](const Stmt& stmt) -> Stmt {
    const auto* store = stmt.as<Store>();
    const std::optional<Reducer> reducer =
        store != nullptr ? atomic_reducer(store->mode) : std::nullopt;
    if (!reducer) return stmt;
    const Scalar element = store->buffer->element;
    if (is_integer(element) && bits(element) == 32) return stmt;
    const BitField field(store->buffer, store->indices[0]);
    const Scalar held = is_half(element) ? Scalar::f32 : element;
    const Expr combined = combine(*reducer, cast(held, field.read()), cast(held, store->value));
    Expr word = field.placed(is_half(element) ? cast(element, combined) : combined);
    if (bits(element) < 32) word = word | (load(field.words, {field.word}) & field.other_bits());
    return Store{field.words, {field.word}, word, store->predicate, StoreMode::compare_exchange};
  });
}

Stmt access_narrow_elements_in_words(const Stmt& body, const Capabilities& capabilities) {
  if (capabilities.shaders.has_narrow_storage) return body;
  // Such a device binds at most 2^32 bytes, so a subscript needs only its low 32 bits.
  Rewriter loads([](const Expr& expr, Rewriter& self) {
    if (!expr->reads_memory) return expr;
    Expr node = self.children(expr);
    if (node.op() != Op::load || !is_narrow(node->buffer)) return node;
    return BitField(node->buffer, cast(Scalar::u32, node[0])).read(predicate_of(node));
  });
  return rewrite_up(map_exprs(body, std::ref(loads)), [](const Stmt& stmt) {
    const auto* store = stmt.as<Store>();
    if (store == nullptr || !is_narrow(store->buffer)) return stmt;
    // The value and the index may read the element, so they are computed before it is cleared.
    const Var index = make_var("element", Scalar::u32);
    const Var bits = make_var("bits", Scalar::u32);
    const BitField field(store->buffer, index);
    const auto merge = [&](const Expr& value, StoreMode mode) {
      return Store{field.words, {field.word}, value, make_bool(true), mode};
    };
    return branch(store->predicate, block({Let{index, cast(Scalar::u32, store->indices[0])},
                                           Let{bits, field.placed(store->value)},
                                           merge(field.other_bits(), StoreMode::atomic_and),
                                           merge(bits, StoreMode::atomic_or)}));
  });
}

}  // namespace stridegen::lower
