#include "lower/shaders/bindings.h"

#include <algorithm>

#include "lower/legalize/passes.h"

namespace stridegen::lower {
namespace {

constexpr int word_bytes = 4;
// A copy starts at a multiple of this many words, so that its elements and vectors stay aligned.
constexpr int aligned_words = 4;

// Whether the scalars may be too many for Vulkan's push constants, and so take a binding. Gathering
// adds up to one for each buffer.
bool may_bind_scalars(const Stmt& body) {
  constexpr int room = 112;  // SG_PUSH_CONSTANT_BYTES - SG_GROUP_BASE_BYTES
  int size = 0;
  for (const Var& var : free_variables(body)) {
    const bool is_wide =
        var.scalar() != Scalar::index && var.scalar() != Scalar::handle && bits(var.scalar()) == 64;
    size += is_wide ? 12 : 4;  // with padding
  }
  walk(body, [&](const Stmt& stmt) {
    for (const Expr& expr : own_exprs(stmt)) {
      for (const Expr& each : find_all(expr, Op::cast))
        size += each[0].op() == Op::variable && bits(each.scalar()) == 64
                    ? 12
                    : 0;  // see index_width.cc
    }
  });
  return size > room;
}

// The words that hold the elements of the body's views of one handle: the first, and their number.
std::pair<Expr, Expr> words_reached(const Stmt& body, const Var& handle) {
  constexpr int64_t nowhere = int64_t{1} << 60;
  Expr first = nowhere;
  Expr end = 0;
  for (const Access& access : accesses_of(body)) {
    if (access.buffer->handle != handle) continue;
    const Buffer& view = access.buffer->unflattened;
    Expr low = view->elem_offset;
    Expr high = view->elem_offset + 1;
    for (size_t axis = 0; axis < view->rank(); ++axis) {
      const Expr reach = (view->shape[axis] - 1) * view->strides[axis];
      low = low + min(reach, 0);
      high = high + max(reach, 0);
    }
    const Expr has_elements = all_positive(view->shape);
    first = min(first, select(has_elements, low * bytes(view->element), nowhere));
    end = max(end, select(has_elements, high * bytes(view->element), 0));
  }
  first = min(first, end) / (aligned_words * word_bytes) * aligned_words;
  return {first, ceil_div(end, word_bytes) - first};
}

// The inputs to gather. Those of low rank, which are usually small, come first.
std::vector<Var> excess_inputs(const Stmt& body, int max_buffers) {
  std::vector<Access> buffers = bindings_of(body, Device::vulkan);
  std::erase_if(buffers, [](const Access& each) { return each.buffer->scope != Scope::global; });
  const auto excess = std::ssize(buffers) + (may_bind_scalars(body) ? 1 : 0) - max_buffers;
  std::vector<Buffer> inputs;
  for (const Access& access : buffers) {
    const auto overwrites = [&](const Access& other) {
      return other.writes && may_share_memory(other.buffer, access.buffer);
    };
    if (excess > 0 && std::ranges::none_of(buffers, overwrites)) inputs.push_back(access.buffer);
  }
  std::ranges::stable_sort(inputs, {},
                           [](const Buffer& each) { return each->unflattened->rank(); });
  std::vector<Var> handles;
  // The gathered inputs take one binding themselves.
  for (ptrdiff_t i = 0; i < std::min(excess + 1, std::ssize(inputs)); ++i)
    handles.push_back(inputs[i]->handle);
  return handles;
}

Stmt map_loads(const Stmt& body, const ExprFunction& change) {
  Rewriter rewriter([&](const Expr& expr, Rewriter& self) {
    if (!expr->reads_memory) return expr;
    const Expr node = self.children(expr);
    return node.op() == Op::load ? change(node) : node;
  });
  return map_exprs(body, std::ref(rewriter));
}

}  // namespace

std::vector<Access> bindings_of(const Stmt& body, Device device) {
  std::vector<Access> bindings;
  for (const Access& access : accesses_of(body)) {
    if (!is_bound(access.buffer)) continue;
    const auto same = std::ranges::find_if(bindings, [&](const Access& each) {
      return each.buffer->handle == access.buffer->handle &&
             (device == Device::vulkan || each.buffer->element == access.buffer->element);
    });
    if (same == bindings.end()) {
      bindings.push_back(access);
    } else {
      same->writes = same->writes || access.writes;
    }
  }
  return bindings;
}

Buffer LargeTables::buffer_for(const Buffer& table) {
  Buffer& buffer = buffers_[table->handle];
  if (buffer) return buffer;
  // Narrow elements are widened, since a device may be unable to load them.
  const Scalar element = bits(table->element) < 32 ? Scalar::u32 : table->element;
  BufferInfo info = {
      .name = table->name, .element = element, .shape = {std::ssize(table->constants)}};
  info.unflattened = make_buffer(info);
  buffer = make_buffer(info);
  info.constants =
      map_each(table->constants, [&](const Expr& each) { return cast(element, each); });
  requests_.emplace_back(Request{
      .service = Service::constant_memory, .result = buffer->handle, .table = make_buffer(info)});
  return buffer;
}

Stmt LargeTables::in_buffers(const Stmt& body) {
  constexpr size_t max_constants_in_code = 64;
  return map_loads(body, [&](const Expr& access) {
    const Buffer& table = access->buffer;
    if (table->scope != Scope::table || table->constants.size() <= max_constants_in_code)
      return access;
    const Expr value = load(buffer_for(table), indices_of(access), predicate_of(access));
    return table->element == Scalar::boolean ? ne(value, 0) : cast(table->element, value);
  });
}

WordCopy WordCopy::of_variables() {
  return {make_var("from", Scalar::handle), make_var("from_first"), make_var("to", Scalar::handle),
          make_var("to_first"), make_var("count")};
}

Stmt WordCopy::shader_body(int threads) const {
  const auto words = [&](const Var& handle) {
    return make_buffer(
        {.name = handle->name, .element = Scalar::u32, .shape = {count}, .handle = handle});
  };
  const Var group = make_var("group");
  const Var thread = make_var("thread");
  const Expr word = group * threads + thread;
  const Store store = {
      words(to), {to_first + word}, load(words(from), {from_first + word}), lt(word, count)};
  return loop(group, ceil_div(count, threads), LoopKind::block_x,
              loop(thread, threads, LoopKind::thread_x, store));
}

Stmt WordCopy::set_to(const WordCopy& values) const {
  return block({Let{from, values.from}, Let{from_first, values.from_first}, Let{to, values.to},
                Let{to_first, values.to_first}, Let{count, values.count}});
}

Gathered gather_inputs(const Stmt& body, std::optional<int> max_buffers) {
  const std::vector<Var> inputs = max_buffers ? excess_inputs(body, *max_buffers) : Exprs();
  if (inputs.empty()) return {body};
  Gathered gathered;
  Stmts lets;
  const auto named = [&](const std::string& name, const Expr& value) {
    Var var = make_var(name);
    lets.emplace_back(Let{var, value});
    return var;
  };
  const Var handle = make_var("gathered", Scalar::handle);
  Expr words = 0;
  Substitution moves;  // by the input's handle: how many words further on its copy lies
  for (const Var& input : inputs) {
    const auto [first, count] = words_reached(body, input);
    const WordCopy copy = {input, named(input->name + "_first", first), handle, words,
                           named(input->name + "_words", count)};
    gathered.copies.push_back(copy);
    moves[input] = named(input->name + "_move", words - copy.from_first);
    words = named("gathered_words", words + ceil_div(copy.count, aligned_words) * aligned_words);
  }
  BufferInfo info = {
      .name = "gathered", .element = Scalar::u32, .shape = {words}, .handle = handle};
  info.unflattened = make_buffer(info);
  gathered.memory = make_buffer(info);
  gathered.body = map_loads(body, [&](const Expr& access) {
    const auto found = moves.find(access->buffer->handle);
    if (found == moves.end()) return access;
    const Scalar element = access.scalar();
    const Expr move =
        bits(element) == 64 ? found->second / 2 : found->second;  // none is narrower than a word
    const Expr& index = access[0];
    return load(
        view_as(gathered.memory, element),
        {index.op() == Op::ramp ? ramp(index[0] + move, index[1], index.lanes()) : index + move},
        predicate_of(access));
  });
  // An extent may be computed from a scalar of type f16.
  gathered.lets = store_halves_as_bits(block(lets), {});
  return gathered;
}

}  // namespace stridegen::lower
