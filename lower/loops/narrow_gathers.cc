// A fast path for the gathers whose addresses are computed from data, as in resampling a picture.
// It is speculative: each vector tests what the fast path assumes, and falls back on the code as it
// was. So the analysis only has to guess well, and proves nothing about the data.
#include <algorithm>
#include <bit>

#include "lower/loops/group_loads.h"
#include "lower/loops/index_narrower.h"
#include "lower/loops/passes.h"
#include "tir/arith/simplify.h"
#include "tir/arith/value_range.h"
#include "tir/instruction_selection.h"

namespace stridegen::lower {
namespace {

// A word is a run of adjacent elements that one scalar load takes.
constexpr int max_word_bytes = 8;

bool is_gather(const Expr& node) {
  return node.op() == Op::load && node->operands.size() == 2 && is_wide_vector(node[0]) &&
         node[0].op() != Op::ramp && !is_uniform(node[0]) && node->buffer->scope != Scope::local;
}

// Whether a lane of the index is rounded from a float.
bool has_coordinate(const Expr& index) {
  bool found = false;
  walk(index, [&](const Expr& node) {
    found = found || (is_wide_vector(node) && node.op() == Op::cast && is_float(node[0].scalar()));
    return is_wide_vector(node) && node.op() != Op::load;
  });
  return found;
}

// Writes vector indices as scalar ones, with a variable for each part that is not linear, so that
// their differences can be found.
class LinearForms {
 public:
  // Without `keeps_clamps`, each clamp is taken to have no effect, as in a picture's interior.
  Displaced of(const Expr& index, bool keeps_clamps) {
    Rewriter linear([&](const Expr& node, Rewriter& self) -> Expr {
      const Op op = node.op();
      if (is_uniform(node)) return cast(Scalar::index, as_scalar(node));
      if (op == Op::cast && is_wide_vector(node[0])) return self(node[0]);
      if (op == Op::add || op == Op::sub || op == Op::mul)
        return apply(op, {self(node[0]), self(node[1])});
      if ((op == Op::min || op == Op::max) && !keeps_clamps &&
          (is_uniform(node[0]) || is_uniform(node[1])))
        return self(node[is_uniform(node[0]) ? 1 : 0]);
      Var& name = names_[node];
      if (!name.defined()) name = make_var("lanes");
      return name;
    });
    return split_displacement(linear(index));
  }

  // How many of the variables in such a form stand for vectors.
  [[nodiscard]] size_t varying_parts(const Expr& form) const {
    return std::ranges::count_if(names_,
                                 [&](const auto& entry) { return contains(form, entry.second); });
  }

 private:
  Substitution names_;
};

// A gather whose address is a scalar plus a vector of i32.
struct Gather {
  Expr access;
  Expr base;
  Narrowed offsets;
  Displaced exact;     // the address
  Displaced interior;  // the same where no clamp has an effect

  [[nodiscard]] Expr address() const { return base + cast(Scalar::index, offsets.value); }
};

class FastPath {
 public:
  // With `permutes`, the capabilities of a processor that is to look the lanes up in registers.
  explicit FastPath(const Capabilities* permutes = nullptr) : permutes_(permutes) {}

  // A branch between the fast store and `otherwise`. Nothing if there is no gather to speed up.
  std::optional<Stmt> around(const Store& store, const Stmt& otherwise) {
    const Expr value = with_narrow_conversions(store.value);
    std::vector<Gather> gathers;
    walk(value, [&](const Expr& node) {
      if (!node->reads_memory) return false;
      if (!is_gather(node)) return true;
      if (const auto gather = analyzed(node)) gathers.push_back(*gather);
      return false;
    });
    std::ranges::stable_sort(gathers, {}, [](const Gather& each) { return each.interior.offset; });
    for (const Gather& gather : gathers) {
      if (replaced_.contains(gather.access)) continue;
      const std::vector<Gather> group = neighbours_of(gather, gathers);
      permutes_ != nullptr ? look_up_in_window(group) : load_in_words(group);
    }
    if (permutes_ != nullptr && (gathers.empty() || replaced_.size() < gathers.size()))
      return std::nullopt;
    if (replaced_.empty() && std::ranges::none_of(gathers, [](const Gather& each) {
          return has_coordinate(each.access[0]);
        }))
      return std::nullopt;
    Rewriter fast([&](const Expr& node, Rewriter& self) {
      if (const auto found = replaced_.find(node); found != replaced_.end()) return found->second;
      const auto own = std::ranges::find(gathers, node, &Gather::access);
      if (own != gathers.end())
        return load(node->buffer, {own->address()}, self(predicate_of(node)));
      const bool compares = is_comparison(node.op()) && is_wide_vector(node[0]) &&
                            (has_coordinate(node[0]) || has_coordinate(node[1]));
      return compares ? narrow_.comparison(node) : self.children(node);
    });
    Store faster = store;
    faster.value = fast(value);
    return branch(narrow_.assumptions(), faster, otherwise);
  }

  // The same where no clamp of a coordinate has an effect. Nothing if there is no such clamp.
  std::optional<Stmt> around_interior(Store store, const Stmt& otherwise) {
    const Expr clamped = with_narrow_conversions(store.value);
    store.value = narrow_.without_clamps(clamped);
    auto fast = store.value != clamped ? around(store, otherwise) : std::nullopt;
    // The test itself runs outside the interior too, so its own loads must have kept their clamps.
    const Exprs safe = find_all(clamped, Op::load);
    const auto is_safe = [&](const Expr& access) { return is_among(access, safe); };
    return std::ranges::all_of(find_all(narrow_.assumptions(), Op::load), is_safe) ? fast
                                                                                   : std::nullopt;
  }

 private:
  Expr with_narrow_conversions(const Expr& value) {
    return rewrite_up(value, [&](const Expr& node) { return narrow_.conversion(node); });
  }

  std::optional<Gather> analyzed(const Expr& access) {
    Expr base = 0;
    Expr varying;
    const std::function<void(const Expr&)> add_terms = [&](const Expr& term) {
      if (is_uniform(term)) {
        base = base + as_scalar(term);
      } else if (term.op() == Op::add && term->depth < max_term_depth) {
        for (const Expr& operand : term->operands) add_terms(operand);
      } else {
        varying = varying.defined() ? varying + term : term;
      }
    };
    add_terms(access[0]);
    if (!varying.defined()) return std::nullopt;
    const Buffer& buffer = access->buffer;
    const auto offsets = buffer->has_gaps ? narrow_(varying) : within(buffer, base, varying);
    if (!offsets) return std::nullopt;
    return Gather{access, base, *offsets, forms_.of(access[0], true), forms_.of(access[0], false)};
  }

  // Every lane that is read lies inside a compact buffer, which bounds its offset from `base`.
  std::optional<Narrowed> within(const Buffer& buffer, const Expr& base, const Expr& varying) {
    constexpr int limit = 1 << 30;
    const Expr offsets = narrow_.low_bits(varying);
    if (!offsets.defined()) return std::nullopt;
    narrow_.assume(le(buffer->shape[0], limit) && le(-limit / 2, base) && le(base, limit));
    return Narrowed{offsets, -base, buffer->shape[0] - base};
  }

  // The gathers that are likely to read the word that starts at `first`, which leads the list.
  [[nodiscard]] std::vector<Gather> neighbours_of(const Gather& first,
                                                  const std::vector<Gather>& gathers) const {
    const Buffer& buffer = first.access->buffer;
    const auto span_to = [&](const Gather& last) {
      return last.interior.offset - first.interior.offset + 1;
    };
    std::vector<Gather> found;
    for (const Gather& each : std::span(&first, gathers.data() + gathers.size())) {
      // A lane that its predicate excludes may have any address, so no distance can be tested.
      const bool is_guarded = !is_true(predicate_of(first.access) && predicate_of(each.access));
      if (each.access->buffer == buffer && each.interior.base == first.interior.base &&
          each.access.lanes() == first.access.lanes() && buffer->element != Scalar::boolean &&
          (!is_guarded || (!buffer->has_gaps && each.exact.base == first.exact.base)) &&
          span_to(each) * bytes(buffer->element) <= max_word_bytes &&
          !replaced_.contains(each.access))
        found.push_back(each);
    }
    // A view's memory may end at any element, so there a word must end in one that is read.
    while (buffer->has_gaps && !found.empty() &&
           !std::has_single_bit(static_cast<uint64_t>(span_to(found.back()))))
      found.pop_back();
    return found.size() > 1 && span_to(found.back()) > 1 ? found : std::vector<Gather>();
  }

  // How far each lane of `to` lies after that of `from`, assuming that it is at most `most`.
  Expr distance(const Gather& from, const Gather& to, int64_t most) {
    const Expr apart = simplify(to.base - from.base);
    // A difference that wraps in 32 bits could look small.
    narrow_.assume(le(INT32_MIN, apart + to.offsets.low - from.offsets.high) &&
                   le(apart + to.offsets.high - from.offsets.low, INT32_MAX));
    const Expr lanes =
        cast(Scalar::u32, to.offsets.value - from.offsets.value + cast(Scalar::i32, apart));
    narrow_.assume(le(lanes, most));
    return lanes;
  }

  // In upsampling along a row, all the lanes of a register read from a short window of it. That is
  // loaded whole, and each gather becomes a permutation.
  void look_up_in_window(const std::vector<Gather>& group) {
    if (group.empty()) return;
    const Gather& first = group[0];
    const Buffer& buffer = first.access->buffer;
    const int lanes = permutes_->lanes_of(buffer->element);
    const int window = 2 * lanes;
    const bool is_one_row = find_all(first.interior.base, Op::variable).size() > 1 &&
                            forms_.varying_parts(first.interior.base) == 1;
    if (bytes(buffer->element) != 4 || buffer->has_gaps || !is_one_row ||
        first.access.lanes() % lanes != 0 ||
        instruction_for_table(buffer->element, window, *permutes_) == nullptr ||
        std::ranges::any_of(group,
                            [](const Gather& each) { return !is_true(predicate_of(each.access)); }))
      return;
    narrow_.assume(le(window, buffer->shape[0]));
    for (const Gather& each : group) {
      Exprs registers;
      for (int lane = 0; lane < first.access.lanes(); lane += lanes) {
        const Expr lowest = first.base + cast(Scalar::index, slice(first.offsets.value, lane, 1));
        const Expr start = min(lowest, buffer->shape[0] - window);
        const Expr positions = cast(Scalar::u32, slice(each.offsets.value, lane, lanes) +
                                                     cast(Scalar::i32, each.base - start));
        narrow_.assume(lt(positions, window));
        registers.push_back(lookup(load(buffer, {ramp(start, 1, window)}), positions));
      }
      replaced_[each.access] = concat(registers);
    }
  }

  // Where the group's words of `count` elements start. Assumes that those can be read whole.
  Expr readable_offsets(const std::vector<Gather>& group, int count) {
    const Gather& first = group[0];
    const Buffer& buffer = first.access->buffer;
    const Expr& offsets = first.offsets.value;
    const bool is_all_read = is_true(predicate_of(first.access)) &&
                             group.back().exact.base == first.exact.base &&
                             is_true(predicate_of(group.back().access)) &&
                             group.back().exact.offset - first.exact.offset == count - 1;
    if (buffer->has_gaps || is_all_read) {
      if (group.back().exact.base != first.exact.base)
        narrow_.assume(eq(distance(first, group.back(), count - 1), count - 1));
      return offsets;
    }
    const auto offset_of = [&](const Expr& address) {
      return cast(Scalar::i32, clamp(address - first.base, INT32_MIN, INT32_MAX));
    };
    const Expr last_start = buffer->shape[0] - count;
    narrow_.assume(le(0, last_start) && le(INT32_MIN, last_start - first.base));
    if (is_true(predicate_of(first.access))) {
      narrow_.assume(le(offsets, offset_of(last_start)));
      return offsets;
    }
    // The assumptions are evaluated before any is known to hold, so the loads in them keep their
    // own guards.
    Rewriter narrowed([&](const Expr& node, Rewriter& self) {
      return node.op() == Op::load ? node : narrow_.comparison(self.children(node));
    });
    Expr is_needed = make_bool(false);
    for (const Gather& each : group) is_needed = is_needed || narrowed(predicate_of(each.access));
    // The lanes that are not needed read somewhere inside the buffer.
    narrow_.assume(le(-first.base, INT32_MAX));
    Expr inside = clamp(offsets, offset_of(0), offset_of(last_start));
    narrow_.assume(!is_needed || eq(inside, offsets));
    return inside;
  }

  // One scalar load for each lane serves all of the group, which shift their elements out of it.
  void load_in_words(const std::vector<Gather>& group) {
    if (group.empty()) return;
    const Gather& first = group[0];
    const Buffer& buffer = first.access->buffer;
    const int width = bits(buffer->element);
    const auto count = static_cast<int>(std::bit_ceil(
        static_cast<uint64_t>(group.back().interior.offset - first.interior.offset + 1)));
    const Expr start = first.base + cast(Scalar::index, readable_offsets(group, count));
    Exprs addresses;
    for (int i = 0; i < count; ++i) addresses.push_back(start + i);
    Expr word =
        reinterpret(integer_type(count * width, false), load(buffer, {interleave(addresses)}));
    if (bits(word.scalar()) < 32) word = cast(Scalar::u32, word);
    for (const Gather& lead : group) {
      if (replaced_.contains(lead.access)) continue;
      // The gathers at constant distances from `lead`, such as one pixel's channels.
      std::vector<Gather> fields = group;
      std::erase_if(fields, [&](const Gather& each) { return each.exact.base != lead.exact.base; });
      const int64_t span = fields.back().exact.offset - lead.exact.offset + 1;
      Expr own = word;
      if (lead.access != first.access) {
        const Expr skipped = distance(first, lead, count - span) * width;
        own = apply(Op::shr_in_range, {word, cast(word.scalar(), skipped)});
      }
      for (const Gather& field : fields) {
        const auto shift = static_cast<int>(field.exact.offset - lead.exact.offset) * width;
        const Expr half = cast(Scalar::u32, apply(Op::shr_in_range, {own, shift / 32 * 32}));
        const Expr element = apply(Op::shr_in_range, {half, shift % 32});
        replaced_[field.access] =
            bitcast(buffer->element, cast(integer_type(width, false), element));
      }
    }
  }

  static constexpr int max_term_depth = 64;
  const Capabilities* permutes_;
  IndexNarrower narrow_;
  LinearForms forms_;
  Substitution replaced_;
};

// For a store without gathers: a fast path for a comparison or a cast of the loops' indices, as in
// `x % 7 < 3` or `f32(x)`. Before AVX-512, even a plain index becomes a float lane by lane.
Expr with_own_fast_path(const Expr& node, bool has_avx512) {
  if ((node.op() != Op::cast && !is_comparison(node.op())) || node->reads_memory ||
      !is_wide_vector(node[0]))
    return node;
  const bool is_slow = has_slow_wide_arithmetic(node) || (is_float(node.scalar()) && !has_avx512);
  if (!is_slow) return node;
  IndexNarrower narrow;
  const Expr faster = node.op() == Op::cast ? narrow.conversion(node) : narrow.comparison(node);
  return faster == node ? node : if_else(narrow.assumptions(), faster, node);
}

// Scales and clamps a table's subscript before it is widened, and not in 64-bit lanes.
Expr with_narrow_clamp(const Expr& node) {
  const bool clamps = node.op() == Op::min || node.op() == Op::max;
  const bool scales =
      (node.op() == Op::div || node.op() == Op::quotient) && as_integer(node[1]) > 0;
  if (!(clamps || scales) || !is_wide_vector(node) || node[0].op() != Op::cast ||
      !as_integer(node[1]))
    return node;
  const Expr& narrow = node[0][0];
  const Wide bound = *as_integer(node[1]);
  if (!is_integer(narrow.scalar()) || bits(narrow.scalar()) == 64 ||
      !ValueRange{bound, bound}.fits(narrow.scalar()))
    return node;
  return cast(node.scalar(), apply(node.op(), {narrow, make_int(bound, narrow.type())}));
}

}  // namespace

Stmt narrow_gathers(const Stmt& body, const Capabilities& capabilities) {
  return rewrite_up(body, [&](const Stmt& stmt) -> Stmt {
    const auto* given = stmt.as<Store>();
    if (given == nullptr || given->value.lanes() == 1) return stmt;
    if (auto words = FastPath().around(*given, stmt)) {
      words = FastPath().around_interior(*given, *words).value_or(*words);
      return FastPath(&capabilities).around(*given, *words).value_or(*words);
    }
    const bool has_avx512 = capabilities.can_mask(Scalar::u8);  // no other level masks bytes
    Store store = *given;
    store.value = rewrite_up(
        store.value, [&](const Expr& node) { return with_own_fast_path(node, has_avx512); });
    if (!has_avx512) store.value = rewrite_up(store.value, with_narrow_clamp);
    return store;
  });
}

}  // namespace stridegen::lower
