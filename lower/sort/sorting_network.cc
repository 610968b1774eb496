// Batcher's odd-even merge sort. The result is a DAG, so the comparators that one rank does not
// depend on are never part of it. For a constant rank, sorting the rows and columns of a grid first
// often takes fewer: 30 minima and maxima for the median of nine.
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

const Expr& result_of(const Item& item) { return item.index.defined() ? item.index : item.key; }

// Sorts the `count` items that lie `step` apart.
void sort_line(std::vector<Item>& items, size_t first, size_t count, size_t step) {
  std::vector<Item> line;
  for (size_t i = 0; i < count; ++i) line.push_back(items[first + i * step]);
  sort_items(line);
  for (size_t i = 0; i < count; ++i) items[first + i * step] = line[i];
}

// In a grid with sorted rows and columns, an item is above all those to its upper left, and below
// all those to its lower right. That rules out most items for a given rank.
Item select_in_grid(std::vector<Item> items, size_t rank, size_t columns) {
  const size_t rows = items.size() / columns;
  for (size_t row = 0; row < rows; ++row) sort_line(items, row * columns, columns, 1);
  for (size_t column = 0; column < columns; ++column) sort_line(items, column, rows, columns);
  std::vector<Item> candidates;
  size_t smaller = 0;
  for (size_t at = 0; at < items.size(); ++at) {
    const size_t row = at / columns;
    const size_t column = at % columns;
    if ((rows - row) * (columns - column) > items.size() - rank) {
      ++smaller;
    } else if ((row + 1) * (column + 1) <= rank + 1) {
      candidates.push_back(items[at]);
    }
  }
  sort_items(candidates);
  return candidates[rank - smaller];
}

// A grid of one row is the plain network.
Expr cheapest_selection(const std::vector<Item>& items, size_t rank) {
  Expr best;
  for (size_t columns = 2; columns <= items.size(); ++columns) {
    if (items.size() % columns != 0) continue;
    const Expr own = result_of(select_in_grid(items, rank, columns));
    if (!best.defined() || cost_of(own) < cost_of(best)) best = own;
  }
  return best.defined() ? best : result_of(items[0]);
}

Expr select_rank(std::vector<Item> items, const Expr& rank) {
  if (const auto constant = as_integer(rank))
    return cheapest_selection(items, std::min<size_t>(*constant, items.size() - 1));
  sort_items(items);
  Expr chosen = result_of(items[0]);
  for (int r = 1; r < std::ssize(items); ++r)
    chosen = select(lt(rank, r), chosen, result_of(items[r]));
  return chosen;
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
  const Expr chosen = select_rank(items, rank);
  if (wants_index) return cast(Scalar::i64, chosen);
  return is_float(type) ? from_key(chosen, type) : chosen;
}

}  // namespace stridegen::lower
