// A row's keys are copied to a work area, and sorted there by a least-significant-digit radix sort,
// or if they are few, by counting the keys that come before each. Both are stable.
//
// Where only the k smallest are wanted, most keys are never copied. The row is cut into blocks, and
// the k-th smallest of the blocks' minima is an upper bound on the k-th smallest key. Only the keys
// up to that bound, which lie in about k blocks, are sorted.
#include "lower/sort/radix_sort.h"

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

class RadixSort {
 public:
  RadixSort(const Stage& stage, const Capabilities& capabilities)
      : stage_(stage),
        source_(loads_of(stage)[0]->buffer),
        rows_(stage.axes.begin(), stage.axes.end() - 1),
        length_(stage.axes.back().extent),
        wanted_(stage.target->shape.back()),
        wants_indices_(stage.kind == Stage::Kind::argsort),
        lanes_(2 * capabilities.lanes_of(Scalar::i32)),
        keys_(work_area("_keys", source_->element, {2, length_ + lanes_})),
        indices_(work_area("_indices", Scalar::i32, {2, length_ + lanes_})),
        minima_(work_area("_minima", source_->element, {length_ / block_keys})) {}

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
        block({Allocate{keys_}, Allocate{indices_}, Allocate{minima_}, Allocate{kept_},
               branch(selects, copy_candidates(), copy_all()),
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
    const Expr is_few = le(count, max_counted_keys);
    const Expr is_wide = make_bool(key_bits >= 32) && le(min_keys_for_wide_digits, count);
    const Expr passes =
        select(is_wide, ceil_div(key_bits, wide_digit_bits), key_bits / narrow_digit_bits);
    const Var pass = make_var("pass");
    const Expr digit_bits = select(is_wide, wide_digit_bits, narrow_digit_bits);
    const Expr digits = select(is_wide, 1 << wide_digit_bits, 1 << narrow_digit_bits);
    return block(
        {branch(is_few, place_by_counting(count, moves_indices),
                serial(pass, passes, distribute(count, pass, digit_bits, digits, moves_indices))),
         Let{side, select(is_few, 1, passes % 2)}});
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

  // One pass of the radix sort: a counting sort by one digit, from one side to the other.
  [[nodiscard]] Stmt distribute(const Expr& count, const Var& pass, const Expr& digit_bits,
                                const Expr& digits, bool moves_indices) const {
    const Scalar type = source_->element;
    const Buffer starts =
        make_registers(stage_.name + "_starts", Scalar::i32, {1 << wide_digit_bits});
    const Buffer total = make_registers(stage_.name + "_total", Scalar::i32, {1});
    const Var side = make_var("side");
    const Var shift = make_var("shift", type);
    const Var mask = make_var("mask", type);
    const auto for_each_key =
        [&](const std::function<Stmt(const Var&, const Var&, const Var&)>& body) {
          const Var at = make_var("at");
          const Var key = make_var("key", type);
          const Var digit = make_var("digit");
          const Var start = make_var("start", Scalar::i32);
          return serial(at, count,
                        block({Let{key, load(keys_, {side, at})},
                               Let{digit, as_index(apply(Op::shr_in_range, {key, shift}) & mask)},
                               Let{start, load(starts, {digit})}, Store{starts, {digit}, start + 1},
                               body(at, key, start)}));
        };
    const Var digit = make_var("digit");
    const Var size = make_var("size", Scalar::i32);
    const Stmt prefix_sums =
        serial(digit, digits,
               block({Let{size, load(starts, {digit})}, Store{starts, {digit}, load(total, {0})},
                      Store{total, {0}, load(total, {0}) + size}}));
    return block({Allocate{starts}, Allocate{total}, Let{side, pass % 2},
                  Let{shift, cast(type, pass * digit_bits)}, Let{mask, cast(type, digits - 1)},
                  for_vectors(digits,
                              [&](const Expr& at, const Expr& /*exists*/) {
                                return Store{starts, {at}, as_i32(0)};
                              }),
                  for_each_key([](const Var&, const Var&, const Var&) { return Stmt(); }),
                  Store{total, {0}, as_i32(0)}, prefix_sums,
                  for_each_key([&](const Var& at, const Var& key, const Var& start) {
                    return move(side, at, key, start, moves_indices);
                  })});
  }

  const Stage& stage_;
  Buffer source_;
  Ranges rows_;
  Expr length_;
  Expr wanted_;
  bool wants_indices_;
  int lanes_;
  // The work area has two sides, which the passes alternate between.
  Buffer keys_;
  Buffer indices_;
  Buffer minima_;
  Buffer kept_ = make_registers(stage_.name + "_kept", Scalar::i32, {1});  // how many keys it has
};

}  // namespace

Stmt build_radix_sort(const Stage& stage, const Capabilities& capabilities) {
  return RadixSort(stage, capabilities).build();
}

}  // namespace stridegen::lower
