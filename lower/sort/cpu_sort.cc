// A row's keys are copied to a work area, and sorted there by a least-significant-digit radix sort,
// or if they are few, by counting the keys that come before each. Both are stable. Wide keys
// without indices take a bitonic sort instead, while they fit in the cache.
//
// Where only the k smallest are wanted, most keys are never copied. The row is cut into blocks, and
// the k-th smallest of the blocks' minima is an upper bound on the k-th smallest key. Only the keys
// up to that bound, which lie in about k blocks, are sorted.
#include "lower/sort/cpu_sort.h"

#include "lower/sort/bitonic_sort.h"
#include "lower/workgroup/threads.h"

namespace stridegen::lower {
namespace {

// These three were measured on Zen 3, in keys.
constexpr int max_counted_keys = 96;
constexpr int min_keys_for_wide_digits = 1 << 12;
constexpr int block_keys = 64;

constexpr int narrow_digit_bits = 8;
constexpr int wide_digit_bits = 11;

Stmt serial(const Var& var, const Expr& extent, const Stmt& body) {
  return loop(var, extent, LoopKind::serial, body);
}

Expr as_i32(const Expr& value) { return cast(Scalar::i32, value); }
Expr as_index(const Expr& value) { return cast(Scalar::index, value); }

class RowSort {
 public:
  RowSort(const Stage& stage, const Capabilities& capabilities)
      : stage_(stage),
        source_(loads_of(stage)[0]->buffer),
        rows_(stage.axes.begin(), stage.axes.end() - 1),
        length_(stage.axes.back().extent),
        wanted_(stage.target->shape.back()),
        wants_indices_(stage.kind == Stage::Kind::argsort),
        lanes_(2 * capabilities.lanes_of(Scalar::i32)),
        key_lanes_(capabilities.lanes_of(source_->element)),
        keys_(work_area("_keys", source_->element, {2, length_ + lanes_})),
        indices_(work_area("_indices", Scalar::i32, {2, length_ + lanes_})),
        minima_(work_area("_minima", source_->element, {length_ / block_keys})),
        starts_(work_area(
            "_starts", Scalar::i32,
            {ceil_div(bits(source_->element), wide_digit_bits) * (1 << wide_digit_bits)})) {}

  [[nodiscard]] Stmt build() const {
    const Var row = make_var("row");
    const Var count = make_var("count");
    const Var side = make_var("side");
    const Expr selects = le(2 * wanted_, length_ / block_keys);
    const Buffer& result = wants_indices_ ? indices_ : keys_;
    const Stmt write = for_vectors(wanted_, [&](const Expr& rank, const Expr& exists) {
      return Store{stage_.target, in_row(rank), load(result, {side, rank}, exists), exists};
    });
    const Stmt body =
        block({Allocate{keys_}, Allocate{indices_}, Allocate{minima_}, Allocate{starts_},
               Allocate{kept_}, branch(selects, copy_candidates(), copy_all()),
               Let{count, as_index(load(kept_, {0}))}, sort(count, side, wants_indices_), write});
    return loop(row, count_of(rows_), rows_.empty() ? LoopKind::serial : LoopKind::parallel,
                substitute(body, unflatten(rows_, row)));
  }

 private:
  [[nodiscard]] Buffer work_area(const char* suffix, Scalar element, const Exprs& shape) const {
    return make_buffer({.name = stage_.name + suffix,
                        .element = element,
                        .shape = shape,
                        .align_bytes = cache_line});
  }

  [[nodiscard]] Exprs in_row(const Expr& position) const {
    Exprs indices = variables_of(rows_);
    indices.push_back(position);
    return indices;
  }

  // `body` gets a position, and the condition that it is below `count`.
  [[nodiscard]] Stmt for_vectors(const Expr& count,
                                 const std::function<Stmt(const Expr&, const Expr&)>& body) const {
    const Var vector = make_var("vector");
    const Var lane = make_var("lane");
    const Expr position = vector * lanes_ + lane;
    return serial(vector, ceil_div(count, lanes_),
                  loop(lane, lanes_, LoopKind::vectorized, body(position, lt(position, count))));
  }

  // ---- Filling the work area ----

  [[nodiscard]] Stmt copy_all() const {
    const Stmt keys = for_vectors(length_, [&](const Expr& at, const Expr& exists) {
      return Store{keys_, {0, at}, load(source_, in_row(at), exists), exists};
    });
    const Stmt indices = for_vectors(length_, [&](const Expr& at, const Expr& /*exists*/) {
      return Store{indices_, {0, at}, as_i32(at)};
    });
    return block({keys, wants_indices_ ? indices : Stmt(), Store{kept_, {0}, as_i32(length_)}});
  }

  // Each key is stored, and the count then moves past it only if it is kept. That needs no branch.
  [[nodiscard]] Stmt keep_up_to(const Expr& bound, const Expr& first, const Expr& count) const {
    const Var offset = make_var("offset");
    const Var key = make_var("key", source_->element);
    const Var place = make_var("place", Scalar::i32);
    return serial(
        offset, count,
        block({Let{key, load(source_, in_row(first + offset))}, Let{place, load(kept_, {0})},
               Store{keys_, {0, as_index(place)}, key},
               wants_indices_ ? Store{indices_, {0, as_index(place)}, as_i32(first + offset)}
                              : Stmt(),
               Store{kept_, {0}, place + as_i32(le(key, bound))}}));
  }

  [[nodiscard]] Stmt copy_candidates() const {
    const Expr blocks = length_ / block_keys;
    const Var each = make_var("block");
    const Var least = make_var("least", source_->element);
    const int lanes = std::min(lanes_ / 2, block_keys);
    Expr vector;
    for (int first = 0; first < block_keys; first += lanes) {
      const Expr keys = load(source_, in_row(ramp(each * block_keys + first, 1, lanes)));
      vector = first == 0 ? keys : min(vector, keys);
    }
    const Stmt find_minima =
        serial(each, blocks,
               block({Let{least, fold_lanes(Reducer::min, vector, lanes)},
                      Store{minima_, {each}, least}, Store{keys_, {0, each}, least}}));
    const Var side = make_var("side");
    const Var bound = make_var("bound", source_->element);
    const Var other = make_var("block");
    return block({find_minima, sort(blocks, side, false),
                  Let{bound, load(keys_, {side, wanted_ - 1})}, Store{kept_, {0}, as_i32(0)},
                  serial(other, blocks,
                         branch(le(load(minima_, {other}), bound),
                                keep_up_to(bound, other * block_keys, block_keys))),
                  keep_up_to(bound, blocks * block_keys, length_ % block_keys)});
  }

  // ---- Sorting it ----

  // Sorts the first `count` keys of side 0, and defines `side` as the one that has the result.
  [[nodiscard]] Stmt sort(const Expr& count, const Var& side, bool moves_indices) const {
    const int key_bits = bits(source_->element);
    const auto side_after = [&](int digit_bits) { return ceil_div(key_bits, digit_bits) % 2; };
    if (key_bits >= 32 && !moves_indices) {
      const Expr fits = le(count, max_bitonic_keys);
      return block({branch(fits, bitonic_sort(keys_, count, key_lanes_),
                           by_digits(count, wide_digit_bits, false)),
                    Let{side, select(fits, 0, side_after(wide_digit_bits))}});
    }
    const Expr is_few = le(count, max_counted_keys);
    const Expr is_wide = make_bool(key_bits >= 32) && le(min_keys_for_wide_digits, count);
    return block({branch(is_few, place_by_counting(count, moves_indices),
                         branch(is_wide, by_digits(count, wide_digit_bits, moves_indices),
                                by_digits(count, narrow_digit_bits, moves_indices))),
                  Let{side, select(is_few, 1,
                                   select(is_wide, side_after(wide_digit_bits),
                                          side_after(narrow_digit_bits)))}});
  }

  [[nodiscard]] Stmt move(const Expr& side, const Expr& from, const Expr& key, const Expr& to,
                          bool moves_indices) const {
    const Exprs place = {1 - side, as_index(to)};
    return block({Store{keys_, place, key},
                  moves_indices ? Store{indices_, place, load(indices_, {side, from})} : Stmt()});
  }

  // A key's place is the number of keys that are smaller, or equal and earlier. That is counted for
  // a vector of keys at a time. The work area has room for the lanes past the end.
  [[nodiscard]] Stmt place_by_counting(const Expr& count, bool moves_indices) const {
    const Buffer places = make_registers(stage_.name + "_places", Scalar::i32, {lanes_});
    const Var vector = make_var("vector");
    const Var other = make_var("other");
    const Var lane = make_var("lane");
    const Var own_lane = make_var("lane");
    const Expr first = vector * lanes_;
    const Expr key = load(keys_, {0, first + lane});
    const Expr rival = load(keys_, {0, other});
    const auto count_where = [&](const Expr& begin, const Expr& end, const Expr& comes_first) {
      return For{other, begin, end, LoopKind::serial,
                 loop(lane, lanes_, LoopKind::vectorized,
                      Store{places, {lane}, load(places, {lane}) + as_i32(comes_first)})};
    };
    const Expr next = min(first + lanes_, count);
    const Expr is_earlier = lt(as_i32(other - first), as_i32(lane));
    return serial(vector, ceil_div(count, lanes_),
                  block({Allocate{places},
                         loop(lane, lanes_, LoopKind::vectorized, Store{places, {lane}, as_i32(0)}),
                         count_where(0, first, le(rival, key)),
                         count_where(first, next, lt(rival, key) || (eq(rival, key) && is_earlier)),
                         count_where(next, count, lt(rival, key)),
                         serial(own_lane, next - first,
                                move(0, first + own_lane, load(keys_, {0, first + own_lane}),
                                     load(places, {own_lane}), moves_indices))}));
  }

  // One loop counts the keys that have each value of each digit. Then a pass for each digit moves
  // the keys to the other side, in the order of that digit.
  [[nodiscard]] Stmt by_digits(const Expr& count, int digit_bits, bool moves_indices) const {
    const Scalar type = source_->element;
    const int values = 1 << digit_bits;
    const int passes = (bits(type) + digit_bits - 1) / digit_bits;
    const auto slot_of = [&](const Expr& key, const Expr& pass) {
      const Expr shifted = apply(Op::shr_in_range, {key, cast(type, pass * digit_bits)});
      return pass * values + as_index(shifted & make_int(values - 1, type));
    };
    const auto for_each_key = [&](const Expr& side,
                                  const std::function<Stmt(const Var&, const Var&)>& body) {
      const Var at = make_var("at");
      const Var key = make_var("key", type);
      return serial(at, count, block({Let{key, load(keys_, {side, at})}, body(at, key)}));
    };
    const Stmt clear = for_vectors(passes * values, [&](const Expr& at, const Expr& /*exists*/) {
      return Store{starts_, {at}, as_i32(0)};
    });
    const Stmt count_digits = for_each_key(0, [&](const Var& /*at*/, const Var& key) {
      Stmts stmts;
      for (int pass = 0; pass < passes; ++pass)
        stmts.emplace_back(
            Store{starts_, {slot_of(key, pass)}, load(starts_, {slot_of(key, pass)}) + 1});
      return block(stmts);
    });

    const Var pass = make_var("pass");
    const Var value = make_var("value");
    const Var size = make_var("size", Scalar::i32);
    const Buffer total = make_registers(stage_.name + "_total", Scalar::i32, {1});
    const Stmt prefix_sums =
        serial(value, values,
               block({Let{size, load(starts_, {pass * values + value})},
                      Store{starts_, {pass * values + value}, load(total, {0})},
                      Store{total, {0}, load(total, {0}) + size}}));
    const Stmt scatter = for_each_key(pass % 2, [&](const Var& at, const Var& key) {
      const Var start = make_var("start", Scalar::i32);
      return block({Let{start, load(starts_, {slot_of(key, pass)})},
                    Store{starts_, {slot_of(key, pass)}, start + 1},
                    move(pass % 2, at, key, start, moves_indices)});
    });
    return block(
        {clear, count_digits,
         serial(pass, passes,
                block({Allocate{total}, Store{total, {0}, as_i32(0)}, prefix_sums, scatter}))});
  }

  const Stage& stage_;
  Buffer source_;
  Ranges rows_;
  Expr length_;
  Expr wanted_;
  bool wants_indices_;
  int lanes_;
  int key_lanes_;
  // The work area has two sides, which the passes alternate between.
  Buffer keys_;
  Buffer indices_;
  Buffer minima_;
  Buffer starts_;  // for each pass and digit, where its next key goes
  Buffer kept_ = make_registers(stage_.name + "_kept", Scalar::i32, {1});  // how many keys it has
};

}  // namespace

Stmt build_cpu_sort(const Stage& stage, const Capabilities& capabilities) {
  return RowSort(stage, capabilities).build();
}

}  // namespace stridegen::lower
