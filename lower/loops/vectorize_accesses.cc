// Vectorization for GPUs: scalar arithmetic between 128-bit loads and stores.
#include <optional>

#include "lower/legalize/passes.h"
#include "lower/loops/passes.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

constexpr int texel = 4;  // channels, and the lanes of a vec4

// The indices of the whole aligned group of four that holds an element.
Exprs texel_of(Exprs indices, const Facts& facts) {
  indices.back() = ramp(simplify(indices.back() / texel * texel, facts), 1, texel);
  return indices;
}

// Adjacent elements, one for each lane, as the pieces in which they move: vec4s if they are aligned
// for that, and otherwise 32-bit words. Elements of 8 or 16 bits are packed in words.
class AlignedRun {
 public:
  // Nothing unless the lanes are adjacent, share their predicate, and gain by moving together.
  static std::optional<AlignedRun> find(const Buffer& buffer, const Exprs& indices,
                                        const Expr& predicate, const For& nest,
                                        const Facts& facts) {
    const auto stride = stride_along(indices.back(), nest.var);
    const int size = bytes(buffer->element);
    const bool may_move =
        buffer->scope == Scope::global ||
        (buffer->scope == Scope::shared && size == word_bytes && is_true(predicate));
    if (!may_move || size > word_bytes || buffer->element == Scalar::boolean || !stride ||
        !is_integer(*stride, 1) || contains(predicate, nest.var))
      return std::nullopt;
    const Expr first = simplify(substitute(indices.back(), {{nest.var, 0}}), facts);
    const int in_word = word_bytes / size;
    for (const int words : {texel, 1}) {
      const int elements = words * in_word;
      if (elements > 1 && extent_of(nest) % elements == 0 &&
          facts.alignment(first, elements) == elements)
        return AlignedRun(buffer, simplify(first / in_word, facts), words, extent_of(nest));
    }
    return std::nullopt;
  }

  // The lanes' values. `named` binds a load to a variable.
  [[nodiscard]] Exprs read(const Expr& predicate, const ExprFunction& named) const {
    Exprs lanes;
    for (int piece = 0; piece < pieces_; ++piece) {
      const Expr whole = named(load(memory_, {index_of(piece)}, predicate));
      for (int word = 0; word < words_in_piece_; ++word)
        unpack(words_in_piece_ == 1 ? whole : shuffle({whole}, {word}), lanes);
    }
    return lanes;
  }

  [[nodiscard]] Stmt write(const Exprs& lanes, const Expr& predicate) const {
    Stmts stmts;
    auto lane = lanes.begin();
    for (int piece = 0; piece < pieces_; ++piece) {
      Exprs words;
      for (int word = 0; word < words_in_piece_; ++word, lane += in_word_)
        words.push_back(packed({lane, lane + in_word_}));
      stmts.emplace_back(Store{memory_, {index_of(piece)}, concat(words), predicate});
    }
    return block(stmts);
  }

 private:
  static constexpr int word_bytes = 4;

  AlignedRun(const Buffer& buffer, Expr first_word, int words_in_piece, int lanes)
      : memory_(bytes(buffer->element) < word_bytes ? view_as(buffer, Scalar::u32) : buffer),
        element_(buffer->element),
        first_word_(std::move(first_word)),
        in_word_(word_bytes / bytes(element_)),
        words_in_piece_(words_in_piece),
        pieces_(lanes / in_word_ / words_in_piece) {}

  [[nodiscard]] Expr index_of(int piece) const {
    const Expr first = first_word_ + piece * words_in_piece_;
    return words_in_piece_ == 1 ? first : ramp(first, 1, words_in_piece_);
  }

  void unpack(const Expr& word, Exprs& lanes) const {
    for (int i = 0; i < in_word_; ++i)
      lanes.push_back(cast(element_, i == 0 ? word : shift_right(word, i * bits(element_))));
  }

  [[nodiscard]] Expr packed(const Exprs& elements) const {
    if (in_word_ == 1) return elements[0];
    Expr word;
    for (int i = 0; i < in_word_; ++i) {
      const Expr own = cast(Scalar::u32, cast(integer_type(bits(element_), false), elements[i]));
      word = i == 0 ? own : word | shift_left(own, i * bits(element_));
    }
    return word;
  }

  Buffer memory_;  // the buffer itself, or a view of it as words
  Scalar element_;
  Expr first_word_;
  int in_word_;  // elements
  int words_in_piece_;
  int pieces_;
};

// Unrolls a vectorized loop, and merges the lanes' loads and stores where they are contiguous.
Stmt lane_by_lane(const For& nest, const Facts& facts, Device device) {
  const auto* store = nest.body.as<Store>();
  if (store == nullptr) {
    // The last statement stores; those before it compute its reductions.
    const Stmts stmts = statements_of(nest.body);
    Store last = *stmts.back().as<Store>();
    Stmts all;
    Exprs values;
    for (int lane = 0; lane < extent_of(nest); ++lane) {
      values.push_back(make_var("channel", last.value.type()));
      Stmts own(stmts.begin(), stmts.end() - 1);
      own.emplace_back(Let{values.back(), last.value});
      all.push_back(substitute(block(own), {{nest.var, lane}}));
    }
    const Substitution first = {{nest.var, 0}};
    all.emplace_back(Store{last.buffer, texel_of(substitute(last.indices, first), facts),
                           concat(values), substitute(last.predicate, first)});
    return block(all);
  }
  // Vector loads are bound to variables first, so that all of them precede the stores.
  Stmts stmts;
  Substitution vectors;
  const auto named = [&](const Expr& vector) {
    Var& name = vectors[vector];
    if (!name.defined()) {
      name =
          make_var(vector.op() == Op::load ? vector->buffer->name + "4" : "lanes", vector.type());
      stmts.emplace_back(Let{name, vector});
    }
    return name;
  };
  ExprMap<Exprs> done;
  const std::function<Exprs(const Expr&)> lanes_of = [&](const Expr& expr) {
    if (const auto found = done.find(expr); found != done.end()) return found->second;
    Exprs lanes(extent_of(nest), expr);
    if (!contains(expr, nest.var)) return lanes;
    std::vector<Exprs> operands;
    for (const Expr& operand : expr->operands) operands.push_back(lanes_of(operand));
    if (expr.op() == Op::load && expr->buffer->scope == Scope::global) {
      const Expr& predicate = predicate_of(expr);
      if (const auto run = AlignedRun::find(expr->buffer, indices_of(expr), predicate, nest, facts))
        return done[expr] = run->read(predicate, named);
    }
    const bool calls_on_vectors = device == Device::opencl && opencl_takes_vectors(expr.op()) &&
                                  expr.scalar() == Scalar::f32 && lanes.size() % texel == 0;
    Expr whole;
    for (int lane = 0; lane < extent_of(nest); ++lane) {
      Exprs own;
      for (const Exprs& operand : operands) own.push_back(operand[lane]);
      if (calls_on_vectors && lane % texel == 0) {
        const auto first = operands[0].begin() + lane;
        whole = named(apply(expr.op(), {concat({first, first + texel})}));
      }
      lanes[lane] = whole.defined()    ? shuffle({whole}, {lane % texel})
                    : expr == nest.var ? Expr(lane)
                                       : with_operands(expr, own);
    }
    return done[expr] = lanes;
  };
  const Exprs values = simplify(lanes_of(store->value), facts);
  const Exprs predicates = simplify(lanes_of(store->predicate), facts);
  const auto indices_at = [&](int lane) {
    return simplify(
        map_each(store->indices, [&](const Expr& index) { return lanes_of(index)[lane]; }), facts);
  };
  const auto run = AlignedRun::find(store->buffer, store->indices, store->predicate, nest, facts);
  if (run && store->mode == StoreMode::plain)
    return block({block(stmts), run->write(values, predicates[0])});
  const bool is_whole = store->buffer->channels == texel;
  for (int lane = 0; lane < (is_whole ? std::min(1, extent_of(nest)) : extent_of(nest)); ++lane) {
    const Exprs indices = indices_at(lane);
    stmts.emplace_back(Store{store->buffer, is_whole ? texel_of(indices, facts) : indices,
                             is_whole ? concat(values) : values[lane], predicates[lane],
                             store->mode});
  }
  return block(stmts);
}

// An image is read a whole texel at a time, so a load of one channel selects it from the texel.
Expr channel_of_texel(const Expr& node, const Facts& facts) {
  if (node.op() != Op::load || node->buffer->channels != texel || node.lanes() != 1) return node;
  const Expr whole = load(node->buffer, texel_of(indices_of(node), facts), predicate_of(node));
  const Expr channel = simplify(indices_of(node).back() % texel, facts);
  Expr value = shuffle({whole}, {0});
  for (int lane = 1; lane < texel; ++lane)
    value = select(eq(channel, lane), shuffle({whole}, {lane}), value);
  return value;
}

Stmt with_whole_texels(const Stmt& stmt, const Facts& facts) {
  const Stmt own = map_own_exprs(stmt, [&](const Expr& expr) {
    return rewrite_up(expr, [&](const Expr& node) { return channel_of_texel(node, facts); });
  });
  return map_children(own, facts, with_whole_texels);
}

Stmt without_vector_loops(const Stmt& stmt, const Facts& facts, Device device) {
  const auto* nest = stmt.as<For>();
  if (nest != nullptr && nest->kind == LoopKind::vectorized)
    return lane_by_lane(*nest, facts, device);
  return map_children(stmt, facts, [&](const Stmt& child, const Facts& known) {
    return without_vector_loops(child, known, device);
  });
}

}  // namespace

Stmt vectorize_accesses(const Stmt& body, const Facts& facts, Device device) {
  return with_whole_texels(without_vector_loops(body, facts, device), facts);
}

}  // namespace stridegen::lower
