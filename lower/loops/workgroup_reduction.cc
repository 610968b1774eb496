#include "lower/loops/workgroup_reduction.h"

#include <algorithm>
#include <cmath>

namespace stridegen::lower {
namespace {

// More partial results than this are combined in two levels of about equal length.
constexpr int64_t max_in_one_level = 16;

}  // namespace

Stmt reduce_across_threads(const std::string& name, Reducer reducer, const Expr& own,
                           const std::vector<Loop>& loops,
                           const std::function<Stmt(const Expr&)>& finish) {
  // A workgroup may compute several output elements. `element` numbers those, and `thread` numbers
  // the threads that share one of them.
  Expr thread = 0;
  Expr element = 0;
  int64_t threads = 1;
  Expr elements = 1;
  for (const Loop& loop : loops) {
    if (!is_thread(loop.kind)) continue;
    Expr& index = loop.reduces ? thread : element;
    index = index * loop.extent + loop.var;
    if (loop.reduces) threads *= static_cast<int64_t>(*as_integer(loop.extent));
    if (!loop.reduces) elements = elements * loop.extent;
  }
  const Buffer partial = make_buffer({.name = name + "_partial",
                                      .element = own.scalar(),
                                      .shape = {threads, elements},
                                      .scope = Scope::shared});
  // One level of the tree: each of the first `width` threads combines every `width`th of the
  // `count` partial results that are left.
  const auto combine_level = [&](int64_t width, int64_t count) {
    const Expr first = width == 1 ? Expr(0) : thread;
    Expr value = load(partial, {first, element});
    for (int64_t step = width; step < count; step += width) {
      const Expr exists = lt(first, std::min(width, count - step));
      const Expr more = combine(reducer, value, load(partial, {first + step, element}, exists));
      value = count - step >= width ? more : select(exists, more, value);
    }
    return value;
  };
  Stmts stmts = {Allocate{partial}, Store{partial, {thread, element}, own}, Barrier{}};
  if (threads > max_in_one_level) {
    const auto width = static_cast<int64_t>(std::ceil(std::sqrt(threads)));
    stmts.push_back(branch(lt(thread, width),
                           Store{partial, {thread, element}, combine_level(width, threads)}));
    stmts.emplace_back(Barrier{});
    threads = width;
  }
  stmts.push_back(branch(lt(thread, 1), finish(combine_level(1, threads))));
  return block(stmts);
}

}  // namespace stridegen::lower
