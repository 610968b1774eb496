// A vector load is rewritten by the form of its index:
//
//   a constant stride       a contiguous load that its neighbours share, and a deinterleave
//   a negative stride       the same from the other end, reversed
//   a run-time stride       a test for each common stride, and a gather for the rest
//   constant lane offsets   contiguous loads that cover them, and a shuffle
//   any, in a small table   a load of the whole table, and a lookup
//
// What is left is a gather, which the back end does lane by lane.
#include "lower/loops/group_loads.h"

#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "tir/arith/polynomial.h"
#include "tir/instruction_selection.h"

namespace stridegen::lower {
namespace {

// A kernel may read the gap between two elements of a view if it is shorter than this.
constexpr int64_t max_gap_bytes = 64;
// Up to this stride, shuffling beats a gather even if only one element of each record is used.
constexpr int max_lone_stride = 4;
// Up to this stride it does if half of them are.
constexpr int max_group_stride = 16;

bool is_readable_gap(int64_t low, int64_t high, Scalar element) {
  return (Wide{high} - low - 1) * bytes(element) < max_gap_bytes;
}

const Expr& address_in(const Expr& access) { return access[access->operands.size() - 2]; }

// Whether this is a vector load from one block of memory: all lanes are in the same page or row.
bool is_vector_from_one_row(const Expr& node) {
  return node.op() == Op::load && node.lanes() > 1 &&
         (node->operands.size() == 2 || is_uniform(node[0]));
}

// A load from the same buffer and row, at another address.
Expr load_beside(const Expr& access, const Expr& address, const Expr& predicate) {
  Exprs indices = indices_of(access);
  indices[0] = as_scalar(indices[0]);
  indices.back() = address;
  return load(access->buffer, indices, as_scalar(predicate));
}

// Loads contiguous vectors that cover the offsets, and shuffles the lanes out of them. The last
// load overlaps the one before it, so that it reads nothing past the highest offset.
Expr load_offsets(const Expr& access, const Expr& base, const std::vector<int64_t>& offsets) {
  const auto [low, high] = std::ranges::minmax(offsets);
  const auto span = static_cast<int>(high - low + 1);
  // LLVM would take a vector of an odd length apart into its elements.
  const int width = span < access.lanes()
                        ? static_cast<int>(std::bit_floor(static_cast<unsigned>(span)))
                        : access.lanes();
  Exprs parts;
  std::vector<int> starts;
  for (int start = 0; start < span; start += width) {
    starts.push_back(std::min(start, span - width));
    parts.push_back(
        load_beside(access, ramp(base + (low + starts.back()), 1, width), predicate_of(access)));
  }
  std::vector<int> lanes;
  for (const int64_t offset : offsets) {
    const auto at = static_cast<int>(offset - low);
    lanes.push_back(at / width * width + at - starts[at / width]);
  }
  return shuffle(parts, lanes);
}

// The same for only the first `count` lanes. An element is loaded if the first lane that reads it
// is among those.
Expr load_offsets_of_prefix(const Expr& access, const Expr& base,
                            const std::vector<int64_t>& offsets, const Expr& count) {
  const auto [low, high] = std::ranges::minmax(offsets);
  const int lanes = access.lanes();
  const auto width =
      static_cast<int>(std::bit_ceil(static_cast<uint64_t>(std::max<int64_t>(high - low + 1, 2))));
  Exprs first_readers(width, make_int(lanes, Scalar::i32));
  std::vector<int> sources(lanes);
  for (int lane = lanes; lane-- > 0;) {
    sources[lane] = static_cast<int>(offsets[lane] - low);
    first_readers[sources[lane]] = make_int(lane, Scalar::i32);
  }
  const Expr mask = lt(concat(first_readers), cast(Scalar::i32, clamp(count, 0, lanes)));
  return shuffle({load_beside(access, ramp(base + low, 1, width), mask)}, sources);
}

// For an index of the form broadcast(base) + constants, the constants. They are left out unless
// loading their whole span is both allowed and cheaper than a gather.
std::vector<int64_t> close_offsets_of(const Expr& index, Scalar element) {
  if (index.op() != Op::add || index[0].op() != Op::broadcast || index[1].op() != Op::shuffle)
    return {};
  std::vector<int64_t> offsets;
  for (const int lane : index[1]->immediates) {
    const auto offset = index[1][0].lanes() == 1 ? as_integer(index[1][lane]) : std::nullopt;
    if (!offset) return {};
    offsets.push_back(static_cast<int64_t>(*offset));
  }
  const std::set<int64_t> sorted(offsets.begin(), offsets.end());
  const auto is_far = [&](int64_t a, int64_t b) { return !is_readable_gap(a, b, element); };
  const bool is_close = std::ranges::adjacent_find(sorted, is_far) == sorted.end() &&
                        *sorted.rbegin() - *sorted.begin() < max_lone_stride * std::ssize(offsets);
  return is_close ? offsets : std::vector<int64_t>();
}

// The stride of a load, if it is a constant of moderate size. Otherwise 0.
int short_stride_of(const Expr& access) {
  const Expr& index = address_in(access);
  const Wide stride = index.op() == Op::ramp ? as_integer(index[1]).value_or(0) : 0;
  return stride >= -max_group_stride && stride <= max_group_stride ? static_cast<int>(stride) : 0;
}

// The load of the same elements in ascending order of address.
Expr ascending(const Expr& access) {
  const int stride = short_stride_of(access);
  if (stride >= 0) return access;
  const int lanes = access.lanes();
  const Expr& predicate = predicate_of(access);
  return load_beside(access, ramp(address_in(access)[0] + stride * (lanes - 1), -stride, lanes),
                     is_uniform(predicate) ? predicate : reverse(predicate));
}

// Slices of a tensor are different buffers with one handle. Once flattened, any of them serves for
// all their strided loads, which can then be compared.
Stmts with_one_buffer_for_each_handle(Stmts stmts) {
  std::map<std::pair<uint64_t, Scalar>, Buffer> chosen;
  Rewriter rewriter([&](const Expr& expr, Rewriter& self) {
    if (!expr->reads_memory) return expr;
    Expr node = self.children(expr);
    if (!is_vector_from_one_row(node) || node->buffer->scope != Scope::global ||
        short_stride_of(node) == 0)
      return node;
    const auto entry = chosen.try_emplace({node->buffer->handle->id, node.scalar()}, node->buffer);
    return load(entry.first->second, indices_of(node), predicate_of(node));
  });
  for (Stmt& stmt : stmts) stmt = map_own_exprs(stmt, std::ref(rewriter));
  return stmts;
}

class LoadGrouper {
 public:
  explicit LoadGrouper(const Capabilities& capabilities) : capabilities_(capabilities) {}

  void note_loads_of(const Expr& expr) {
    for (const Expr& access : find_all(expr, Op::load)) {
      if (!is_vector_from_one_row(access) || std::abs(short_stride_of(access)) < 2) continue;
      const Expr own = ascending(access);
      offsets_[group_of(own)].insert(split_displacement(address_in(own)[0]).offset);
    }
  }

  // `given` is the load as it was noted, and `access` has its operands rewritten.
  Expr rewrite(const Expr& given, const Expr& access) {
    if (!is_vector_from_one_row(access)) return access;
    const Expr& index = address_in(access);
    const bool has_mask = !is_uniform(predicate_of(access));
    if (short_stride_of(access) != 0) return with_short_stride(access, neighbours_of(given));
    if (index.op() == Op::ramp && !as_integer(index[1]) && !has_mask) return by_stride(access);
    if (index.op() == Op::ramp || is_uniform(index)) return access;
    const std::vector<int64_t> offsets = close_offsets_of(index, access.scalar());
    if (!offsets.empty() && !has_mask) return load_offsets(access, index[0][0], offsets);
    if (const Expr count = offsets.empty() ? Expr() : prefix_length(predicate_of(access));
        count.defined() && capabilities_.can_mask(access.scalar()))
      return load_offsets_of_prefix(access, index[0][0], offsets, count);
    return from_small_table(access);
  }

 private:
  // How far the loads that differ from one only by a small displacement extend below and above it,
  // in elements, and how many there are.
  struct Neighbours {
    int64_t below = 0;
    int64_t above = 0;
    int64_t count = 1;
  };

  // A key that is equal for the loads that differ only by a constant offset.
  static Expr group_of(const Expr& access) {
    const Expr& index = address_in(access);
    return load_beside(access, ramp(split_displacement(index[0]).base, index[1], index.lanes()),
                       predicate_of(access));
  }

  [[nodiscard]] Neighbours neighbours_of(const Expr& given) const {
    if (std::abs(short_stride_of(given)) < 2) return {};
    const Expr access = ascending(given);
    const Expr group = group_of(access);
    // A store between two loads could change an address or a predicate that is read from memory.
    if (std::ranges::any_of(group->operands, [](const Expr& e) { return e->reads_memory; }))
      return {};
    const std::set<int64_t>& all = offsets_.at(group);
    const int64_t own = split_displacement(address_in(access)[0]).offset;
    auto low = all.find(own);
    auto high = low;
    while (low != all.begin() && is_readable_gap(*std::prev(low), *low, access.scalar())) --low;
    while (std::next(high) != all.end() &&
           is_readable_gap(*high, *std::next(high), access.scalar()))
      ++high;
    return {own - *low, *high - own, std::distance(low, high) + 1};
  }

  [[nodiscard]] Expr with_short_stride(const Expr& given, const Neighbours& neighbours) const {
    const Expr access = ascending(given);
    const Expr contiguous = with_positive_stride(access, neighbours);
    if (!contiguous.defined()) return given;
    return short_stride_of(given) < 0 ? reverse(contiguous) : contiguous;
  }

  // Undefined where a gather is better.
  [[nodiscard]] Expr with_positive_stride(const Expr& access, const Neighbours& neighbours) const {
    const int stride = short_stride_of(access);
    const int lanes = access.lanes();
    const Expr& first = address_in(access)[0];
    const Expr& predicate = predicate_of(access);
    const Expr count = is_uniform(predicate) ? Expr() : prefix_length(predicate);
    if (!is_uniform(predicate) && !count.defined()) {
      if (stride > 2 || !capabilities_.can_mask(access.scalar())) return {};
      if (stride == 1) return access;
      const Expr mask = interleave({predicate, make_bool(false, lanes)});
      return deinterleave(load_beside(access, ramp(first, 1, 2 * lanes), mask), 0, 2);
    }
    if (stride == 1) return access;
    // Each lane reads from one record of `stride` elements. `unread` of them, at its end, are past
    // the highest neighbour, so those of the last record may not exist.
    const int64_t unread = std::max<int64_t>(stride - 1 - neighbours.below - neighbours.above, 0);
    if (stride > max_lone_stride && (unread > 0 || 2 * neighbours.count < stride)) return {};
    // This load's position in its record, which starts at or after the lowest neighbour.
    const auto field = static_cast<int>(
        std::max(neighbours.below % stride, stride - 1 - unread - neighbours.above));
    const Displaced own = split_displacement(first);
    const Expr records = ramp(own.base + (own.offset - field), 1, stride * lanes);
    if (count.defined()) {
      const Expr mask =
          prefix_mask((unread > 0 ? min(count, lanes) : count) * stride - unread, stride * lanes);
      return deinterleave(load_beside(access, records, mask), field, stride);
    }
    if (unread == 0) return field_of(access, records, field);
    std::vector<int64_t> offsets(lanes);
    for (int lane = 0; lane < lanes; ++lane) offsets[lane] = int64_t{lane} * stride;
    return load_offsets(access, first, offsets);
  }

  // LLVM has its best shuffles of bytes only for one register of each field at a time.
  [[nodiscard]] Expr field_of(const Expr& access, const Expr& records, int field) const {
    const int stride = records.lanes() / access.lanes();
    const bool is_split =
        bytes(access.scalar()) == 1 && access.lanes() % capabilities_.vector_bytes == 0;
    const int length = stride * (is_split ? capabilities_.vector_bytes : access.lanes());
    Exprs parts;
    for (int first = 0; first < records.lanes(); first += length) {
      const Expr part =
          load_beside(access, ramp(records[0] + first, 1, length), predicate_of(access));
      parts.push_back(deinterleave(part, field, stride));
    }
    return concat(parts);
  }

  // The stride is tested at the access itself. The code thus grows with the number of operands,
  // where versioning the loop would grow with their combinations.
  [[nodiscard]] Expr by_stride(const Expr& access) const {
    const Expr& index = address_in(access);
    const Expr predicate = as_scalar(predicate_of(access));
    const int lanes = access.lanes();
    const Expr& step = index[1];
    // A negative stride loads the same elements in ascending order, and reverses them.
    const Expr lowest = index[0] + min(step, 0) * (lanes - 1);
    Expr value = load_beside(access, ramp(lowest, abs(step), lanes), predicate);
    for (int stride = max_lone_stride; stride > 0; --stride) {
      const Expr matches = eq(abs(step), stride);
      const Expr own = load_beside(access, ramp(lowest, stride, lanes), predicate && matches);
      value = if_else(matches, with_short_stride(own, {}), value);
    }
    value = select(lt(0, step), value, reverse(value));
    const Expr one = load_beside(access, ramp(index[0], 0, 1), predicate && eq(step, 0));
    const Expr dense = load_beside(access, ramp(index[0], 1, lanes), predicate && eq(step, 1));
    return if_else(eq(step, 1), dense, if_else(eq(step, 0), broadcast(one, lanes), value));
  }

  // All of a small table can be read whatever the predicate is.
  [[nodiscard]] Expr from_small_table(const Expr& access) const {
    constexpr Wide max_entries = 256;
    const Buffer& table = access->buffer;
    const Wide entries = as_integer(table->shape[0]).value_or(0);
    const bool is_whole =
        table->scope == Scope::table || (table->scope == Scope::global && !table->has_gaps);
    if (!is_whole || entries < 2 || entries > max_entries || table->element == Scalar::boolean ||
        instruction_for_table(table->element, static_cast<int>(entries), capabilities_) == nullptr)
      return access;
    return lookup(load(table, {ramp(0, 1, static_cast<int>(entries))}),
                  cast(integer_type(bits(table->element), false), access[0]));
  }

  const Capabilities& capabilities_;
  ExprMap<std::set<int64_t>> offsets_;  // the displacements in each group
};

}  // namespace

Displaced split_displacement(const Expr& index) try {
  const Polynomial whole = Polynomial::of(index);
  const Wide offset = whole.constant_term();
  if (offset < INT32_MIN || offset > INT32_MAX) return {index};
  return {(whole - offset).to_expr(), static_cast<int64_t>(offset)};
} catch (const TooComplex&) {
  return {index};
}

Stmts group_loads(const Stmts& given, const Capabilities& capabilities) {
  const Stmts stmts = with_one_buffer_for_each_handle(given);
  LoadGrouper grouper(capabilities);
  for (const Stmt& stmt : stmts) {
    for (const Expr& expr : own_exprs(stmt)) grouper.note_loads_of(expr);
  }
  Rewriter rewriter([&](const Expr& expr, Rewriter& self) {
    if (!expr->reads_memory) return expr;
    const Expr node = self.children(expr);
    return expr.op() == Op::load ? grouper.rewrite(expr, node) : node;
  });
  Stmts rewritten;
  for (const Stmt& stmt : stmts) rewritten.push_back(map_own_exprs(stmt, std::ref(rewriter)));
  return rewritten;
}

}  // namespace stridegen::lower
