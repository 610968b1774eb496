// Operand packing, as in a BLAS library's matrix product. pack(tensor, loop) copies what the loops
// inside `loop` read into a dense tile, which those same loops index. The copy absorbs strides,
// casts, padding and tails, so the inner loop sees none of them.
//
//   for po { for i { for pi < 128 { vectorized j < 16 { ... B[128 * po + pi, j] ... } } } }
//   ->  for po { for pi < 128, j < 16 { C_B[pi, j] = B[128 * po + pi, j] }
//                for i { for pi < 128 { vectorized j < 16 { ... C_B[pi, j] ... } } } }
//
// densify is the same, but a call in which the tensor is contiguous skips the copy, and points the
// inner loops at the tensor itself. hoist is the same for the parts of the expression that the
// inner loops would compute repeatedly.
#include <algorithm>

#include "lower/dot_products.h"
#include "lower/hoistable_parts.h"
#include "lower/loops/build_stage.h"
#include "lower/loops/copy_tile.h"
#include "lower/schedule/writer.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// Coalesces adjacent tile axes that the operand uses only as `outer * extent + inner`, since a
// longer axis fills more vectors. `indices` are the reader's subscripts of the tile.
void coalesce_axes(TileCopy& copy, Exprs& indices) {
  Exprs& shape = copy.shape;
  for (size_t inner = shape.size(); inner-- > 1;) {
    const size_t outer = inner - 1;
    const Var& high = copy.axes[outer].var;
    const Var& low = copy.axes[inner].var;
    if (!as_integer(shape[inner]) || copy.axes[inner].extent != shape[inner] ||
        simplify(copy.value) !=
            simplify(substitute(copy.value, {{high, 0}, {low, high * shape[inner] + low}}))) {
      continue;
    }
    copy.value = substitute(copy.value, {{high, 0}});
    copy.axes[outer] = {low, copy.axes[outer].extent * shape[inner]};
    indices[outer] = indices[outer] * shape[inner] + indices[inner];
    shape[outer] = shape[outer] * shape[inner];
    const auto at = static_cast<ptrdiff_t>(inner);
    copy.axes.erase(copy.axes.begin() + at);
    indices.erase(indices.begin() + at);
    shape.erase(shape.begin() + at);
  }
}

// For densify: the operand's own memory, described as if it were the tile.
struct InPlace {
  Buffer tensor;
  Expr first;  // a handle
  Exprs strides;
  Expr is_dense = make_bool(false);
};

InPlace in_place(const TileCopy& copy, bool is_plain_load, const Exprs& loops) {
  const Expr& source = copy.value;
  if (!is_plain_load || source.op() != Op::load || source->buffer->scope != Scope::global ||
      copy.axes.empty())
    return {};
  const Expr address = simplify(address_of(source->buffer, indices_of(source)));
  InPlace found = {.tensor = source->buffer};
  for (const Range& axis : copy.axes) {
    const auto stride = stride_along(address, axis.var);
    if (!stride || contains_any(*stride, loops) || address->reads_memory) return {};
    found.strides.push_back(*stride);
  }
  const Expr start =
      substitute(address, pair_up(variables_of(copy.axes), Exprs(copy.axes.size(), 0)));
  found.first = apply(Op::advance, {source->buffer->handle, start * bytes(source.scalar())});
  found.is_dense = eq(found.strides.back(), 1);
  return found;
}

class Packer {
 public:
  Packer(const Stage& stage, const LoopNest& nest, const Pack& pack,
         const Capabilities& capabilities)
      : stage_(stage), nest_(nest), pack_(pack), capabilities_(capabilities) {
    depth_ = nest.depth_inside(nest.position_of(pack.loop));
    while (depth_ < nest.loops.size() && nest.loops[depth_].is_on_grid()) ++depth_;
  }

  // In terms of the stage's own ranges.
  [[nodiscard]] Exprs operands(const Facts& facts) const {
    if (!pack_.hoists) return pack_.operands;
    Exprs repeated;
    Var vector_axis;
    for (const Var& axis : loops_of(stage_)) {
      for (const Loop& loop : std::span(nest_.loops).subspan(depth_)) {
        if (!contains(substitute(axis, nest_.values), loop.var)) continue;
        if (loop.kind == LoopKind::vectorized && !vector_axis.defined()) vector_axis = axis;
        if (loop.kind != LoopKind::vectorized && !is_among(axis, repeated))
          repeated.push_back(axis);
      }
    }
    return hoistable_parts(stage_, repeated, vector_axis, facts);
  }

  // Makes a tile for the operand, adds the copy that fills it, and redirects the reads to it.
  void add(const Expr& given, Packing& packing) const {
    const Expr operand = without_exact_divisions(
        nest_.folds_last_loop() ? in_operand_type(given, packing.value) : given);
    const std::vector<Loop> loops = tile_loops(operand);
    TileCopy copy = {.has_cells = nest_.folds_last_loop(), .span = pack_.span};
    Exprs own;
    for (const Loop& loop : loops) {
      if (capabilities_.is_gpu() ? !as_integer(loop.extent)
                                 : !is_known_before(loop.extent, all_loops())) {
        fail(pack_.span, "to pack {}, the loop {} needs a constant extent; split it first",
             pack_.label, loop.name());
      }
      own.push_back(loop.var);
      copy.shape.push_back(loop.extent);
    }
    const Exprs guards = guards_for(own);
    for (const Loop& loop : loops) {
      Exprs others = own;
      std::erase(others, loop.var);
      const bool is_padded = loop.is_unrolled_or_vectorized() || capabilities_.is_gpu();
      copy.axes.push_back(
          {loop.var, is_padded ? loop.extent : clipped_extent(loop, guards, others)});
    }
    const Expr exists = all_of(guards);
    copy.value = guard_loads(operand, exists);
    Exprs indices = own;
    coalesce_axes(copy, indices);
    const bool may_stay = pack_.only_if_strided && !capabilities_.is_gpu() &&
                          operand.op() == Op::load && is_true(predicate_of(operand));
    const InPlace source = in_place(copy, may_stay, all_loops());
    Buffer memory = copy.tile = make_tile(operand.scalar(), copy.shape, !source.is_dense);
    if (!is_false(source.is_dense)) {
      trim_padding(copy);
      memory = add_leading_padding(copy, !source.is_dense);
    }
    for (const LoopKind kind : {LoopKind::thread_z, LoopKind::thread_y, LoopKind::thread_x}) {
      const auto loop = std::ranges::find(nest_.loops, kind, &Loop::kind);
      if (loop != nest_.loops.end()) copy.threads.push_back({loop->var, loop->extent});
    }

    // The copy gets variables of its own, since on a GPU the reader's thread variables are in
    // scope.
    const Ranges fresh = fresh_ranges(copy.axes);
    copy.value = substitute(copy.value, pair_up(variables_of(copy.axes), variables_of(fresh)));
    copy.axes = fresh;
    Stmts lets;
    const Buffer read =
        is_false(source.is_dense) ? copy.tile : tensor_or_tile(source, copy.tile, lets);
    packing.fills.push_back({depth_, [=, capabilities = capabilities_](const Facts& facts) {
                               const Expr copies = simplify(!source.is_dense, facts);
                               const Stmt fill =
                                   is_false(copies)
                                       ? Stmt()
                                       : copy_tile(copy, facts.with(copies), capabilities);
                               return block({Allocate{memory}, branch(copies, fill), block(lets)});
                             }});
    if (read == copy.tile) packing.padded_tiles.push_back(read);
    packing.value = substitute(
        packing.value, {{given, operand == given ? load(read, indices)
                                                 : cast(given.scalar(), load(read, indices))}});
  }

 private:
  // A factor of a dot product is packed in the type that the instruction takes it in.
  [[nodiscard]] Expr in_operand_type(const Expr& factor, const Expr& term) const {
    const auto terms = static_cast<int>(as_integer(nest_.loops.back().extent).value());
    const Instruction* dot = best_dot_product(term, capabilities_, terms);
    if (dot == nullptr || term.op() != Op::mul || !is_among(factor, term->operands)) return factor;
    const Product operands = operands_for(*dot, {term[0], term[1]}).value();
    const bool is_exchanged = operands.left != cast(dot->left, term[0]);
    return (factor == term[0]) != is_exchanged ? operands.left : operands.right;
  }

  // After a split by 2, X[x / 2] no longer depends on the inner loop, so its tile needs no axis for
  // that.
  [[nodiscard]] Expr without_exact_divisions(const Expr& operand) const {
    Ranges loops;
    for (const Loop& loop : nest_.loops) {
      if (as_integer(loop.extent)) loops.push_back({loop.var, loop.extent});
    }
    const Facts inside = Facts().with(loops);
    return rewrite_up(operand, [&](const Expr& node) {
      const bool divides = node.op() == Op::div && node.type() == Scalar::index;
      return divides && as_integer(node[1]) ? simplify(node, inside) : node;
    });
  }

  [[nodiscard]] bool is_inner(size_t position) const {
    return position >= depth_ || is_thread(nest_.loops[position].kind);
  }

  [[nodiscard]] Exprs all_loops() const { return nest_.variables(0, nest_.loops.size()); }

  // A reader that may be pointed at the tensor itself keeps its predicates, so only the vectors
  // that hold an element need to be filled.
  void trim_padding(TileCopy& copy) const {
    Range& last = copy.axes.back();
    const int lanes = transpose_side(copy.value.scalar(), capabilities_);
    if (Facts().alignment(last.extent, lanes) != lanes) return;
    Exprs others = variables_of(copy.axes);
    others.pop_back();
    const Expr used =
        clipped_extent({last.var, last.extent}, conjuncts(predicate_of(copy.value)), others);
    last.extent = ceil_div(used, lanes) * lanes;
  }

  // Adds padding before the tile's first row. Each row's trailing padding already serves as the
  // next row's leading padding. Returns the buffer to allocate.
  Buffer add_leading_padding(TileCopy& copy, const Expr& is_used) const {
    const Scalar element = copy.tile->element;
    const int side = transpose_side(element, capabilities_);
    if (copy.shape.size() != 2 ||
        as_integer(copy.tile->shape[1] - copy.shape[1]).value_or(0) < side)
      return copy.tile;
    Buffer memory = make_tile(element, {copy.shape[0] + side, copy.shape[1]}, is_used);
    BufferInfo inside = *memory;
    inside.elem_offset = side * memory->strides[0];
    copy.tile = make_buffer(inside);
    copy.has_leading_padding = true;
    return memory;
  }

  // A buffer whose address and strides are the tensor's where that is contiguous, and else the
  // tile's.
  static Buffer tensor_or_tile(const InPlace& source, const Buffer& tile, Stmts& lets) {
    const auto chosen = [&](const char* suffix, const Expr& there, const Expr& here) {
      Var var = make_var(tile->name + suffix, there.type());
      lets.emplace_back(Let{var, select(source.is_dense, there, here)});
      return var;
    };
    const Expr copied =
        apply(Op::advance, {tile->handle, tile->elem_offset * bytes(tile->element)});
    BufferInfo info = {.name = tile->name,
                       .element = tile->element,
                       .shape = tile->shape,
                       .handle = chosen("_first", source.first, copied),
                       .strides = tile->strides,
                       .align_bytes = bytes(tile->element)};
    info.aliases = source.tensor->aliases;
    info.aliases.insert(info.aliases.end(), {source.tensor->handle, tile->handle});
    for (size_t axis = 0; axis + 1 < tile->rank(); ++axis)
      info.strides[axis] = chosen("_stride", source.strides[axis], tile->strides[axis]);
    return make_buffer(info);
  }

  [[nodiscard]] Buffer make_tile(Scalar element, const Exprs& shape, const Expr& is_used) const {
    const std::string name = stage_.name + "_" + pack_.label;
    Exprs padded = shape;
    if (!capabilities_.is_gpu()) {
      // Pad rows whose length is a large power of two, or a column would map to one cache set.
      if (shape.size() > 1 && as_integer(shape.back()).value_or(1) * bytes(element) % 512 == 0) {
        padded.back() = shape.back() + cache_line / bytes(element);
      }
      return make_private_buffer(name, element, padded, capabilities_, pack_.span, is_used);
    }
    // Pad each row by one element to avoid bank conflicts, unless that would misalign vector loads.
    const bool has_vectors = nest_.loops.back().kind == LoopKind::vectorized;
    if (shape.size() > 1 && !has_vectors && *as_integer(shape.back()) % 16 == 0)
      padded.back() = shape.back() + 1;
    return make_buffer({.name = name, .element = element, .shape = padded, .scope = Scope::shared});
  }

  // The inner loops that the operand depends on: first in the directive's order, then in the
  // nest's.
  [[nodiscard]] std::vector<Loop> tile_loops(const Expr& operand) const {
    std::vector<size_t> order;
    for (const LoopId& axis : pack_.first_axes) order.push_back(nest_.position_of(axis));
    for (size_t position = 0; position < nest_.loops.size(); ++position) order.push_back(position);
    std::vector<Loop> loops;
    for (const size_t position : order) {
      const Loop& loop = nest_.loops[position];
      if (is_inner(position) && contains(operand, loop.var) &&
          std::ranges::count(loops, loop.var, &Loop::var) == 0) {
        loops.push_back(loop);
      }
    }
    return loops;
  }

  // The conditions under which the copy may load an element. They imply that some iteration of the
  // remaining inner loops reads it too, so the bounds proof covers it.
  [[nodiscard]] Exprs guards_for(const Exprs& own) const {
    Exprs guards = nest_.guards;
    for (size_t position = 0; position < nest_.loops.size(); ++position) {
      const Loop& loop = nest_.loops[position];
      if (!is_inner(position) || is_among(loop.var, own)) continue;
      guards.push_back(lt(0, loop.extent));
    }
    for (size_t position = 0; position < nest_.loops.size(); ++position) {
      const Loop& loop = nest_.loops[position];
      if (!is_inner(position) || is_among(loop.var, own)) continue;
      for (Expr& guard : guards) {
        if (!contains(guard, loop.var)) continue;
        const auto step =
            guard.op() == Op::lt ? stride_along(guard[0] - guard[1], loop.var) : std::nullopt;
        if (!step || as_integer(*step).value_or(-1) < 0) {
          fail(pack_.span, "{} cannot be packed here, as a range depends on the loop {}",
               pack_.label, loop.name());
        }
        guard = substitute(guard, {{loop.var, 0}});
      }
    }
    return guards;
  }

  const Stage& stage_;
  const LoopNest& nest_;
  const Pack& pack_;
  const Capabilities& capabilities_;
  size_t depth_ = 0;
};

}  // namespace

Packing apply_packs(const Stage& stage, const LoopNest& nest, const Expr& value, const Facts& facts,
                    const Capabilities& capabilities) {
  Packing packing = {.value = value};
  for (const Pack& pack : stage.schedule.packs) {
    const Packer packer(stage, nest, pack, capabilities);
    Exprs operands = substitute(packer.operands(facts), nest.values);
    // One may be a part of another, which must be found first.
    std::ranges::stable_sort(operands, std::ranges::greater(),
                             [&](const Expr& each) { return pack.hoists ? each->depth : 0; });
    for (const Expr& operand : operands) {
      if (contains(packing.value, operand)) packer.add(operand, packing);
    }
  }
  return packing;
}

}  // namespace stridegen::lower
