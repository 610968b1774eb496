// Expands the atomic additions that GPUs lack into compare-and-swap loops. See passes.h.
#include "lower/legalize/passes.h"

namespace stridegen::lower {

Stmt expand_atomics(const Stmt& body) {
  return rewrite_up(body, [](const Stmt& stmt) -> Stmt {
    const auto* store = stmt.as<Store>();
    if (store == nullptr || store->mode != StoreMode::atomic_add) return stmt;
    const Scalar element = store->buffer->element;
    if (is_integer(element) && bits(element) == 32) return stmt;

    // View the buffer as 32-bit words, and replace the element's bits within its word.
    BufferInfo info = *store->buffer;
    info.element = Scalar::u32;
    const Buffer words = make_buffer(info);
    const int in_word = 4 / bytes(element);
    const Scalar pattern = integer_type(bits(element), false);
    const Expr word = store->indices[0] / in_word;
    const Expr shift = cast(Scalar::u32, store->indices[0] % in_word * bits(element));
    const Expr old_word = load(words, {word});
    const Expr old_bits = cast(pattern, apply(Op::shr_in_range, {old_word, shift}));
    const Expr sum = bitcast(element, old_bits) + store->value;
    const Expr change = cast(Scalar::u32, old_bits ^ bitcast(pattern, sum));
    const Expr new_word =
        in_word == 1 ? bitcast(pattern, sum) : old_word ^ apply(Op::shl_in_range, {change, shift});
    return Store{words, {word}, new_word, store->predicate, StoreMode::compare_exchange};
  });
}

}  // namespace stridegen::lower
