// Batcher's odd-even merge sort. The result is a DAG, so the comparators that one rank does not
// depend on are never part of it.
#include "lower/sort/sorting_network.h"

#include <bit>

#include "lower/sort/keys.h"

namespace stridegen::lower {
namespace {

// A rank that varies needs the whole network for each element, so its limit is lower.
constexpr Wide max_keys = 49;
constexpr Wide max_keys_for_any_rank = 9;

struct Item {
  Expr key;
  Expr index;  // undefined where only the keys are wanted
};

void compare_and_exchange(Item& low, Item& high) {
  const Item a = low;
  const Item b = high;
  low.key = min(a.key, b.key);
  high.key = max(a.key, b.key);
  if (!a.index.defined()) return;
  const Expr swaps = lt(b.key, a.key) || (eq(b.key, a.key) && lt(b.index, a.index));
  low.index = select(swaps, b.index, a.index);
  high.index = select(swaps, a.index, b.index);
}

// Merges the two sorted halves of the `count` items that lie `step` apart. An item beyond the end
// counts as infinite, so its comparators are left out.
void merge(std::vector<Item>& items, size_t first, size_t count, size_t step) {
  if (count > 2) {
    merge(items, first, count / 2, 2 * step);
    merge(items, first + step, count / 2, 2 * step);
  }
  for (size_t i = count > 2 ? 1 : 0; i + 1 < count; i += 2) {
    const size_t low = first + i * step;
    if (low + step < items.size()) compare_and_exchange(items[low], items[low + step]);
  }
}

void sort_items(std::vector<Item>& items) {
  for (size_t count = 2; count <= std::bit_ceil(items.size()); count *= 2) {
    for (size_t first = 0; first + count / 2 < items.size(); first += count)
      merge(items, first, count, 1);
  }
}

}  // namespace

Expr as_sorting_network(const Expr& sort) {
  const auto [var, extent] = ranges_of(sort)[0];
  const Expr rank = rank_of(sort);
  const Wide count = as_integer(extent).value_or(0);
  if (count < 1 || count > (as_integer(rank) ? max_keys : max_keys_for_any_rank)) return {};
  const bool wants_index = gives_index(sort->reducer);
  const Scalar type = sort[0].scalar();
  std::vector<Item> items;
  for (int j = 0; j < count; ++j) {
    const Expr term = with_fresh_reductions(substitute(sort[0], {{var, j}}));
    items.push_back({is_float(type) ? to_key(term, wants_index) : term,
                     wants_index ? make_int(j, Scalar::i32) : Expr()});
  }
  sort_items(items);
  Expr chosen;
  for (int r = 0; r < count; ++r) {
    const Expr& own = wants_index ? items[r].index : items[r].key;
    chosen = r == 0 ? own : select(lt(rank, r), chosen, own);
  }
  if (wants_index) return cast(Scalar::i64, chosen);
  return is_float(type) ? from_key(chosen, type) : chosen;
}

}  // namespace stridegen::lower
