#include "lower/workgroup/threads.h"

namespace stridegen::lower {

Substitution unflatten(const Ranges& ranges, const Expr& position, int lanes, const Expr& lane) {
  Substitution values;
  Expr rest = position;
  for (size_t i = ranges.size(); i-- > 0;) {
    const bool has_lanes = lanes > 1 && i + 1 == ranges.size();
    const Expr extent = has_lanes ? known_positive(ranges[i].extent / lanes) : ranges[i].extent;
    const Expr own = i == 0 ? rest : rest % extent;
    values[ranges[i].var] = has_lanes ? own * lanes + lane : own;
    rest = rest / extent;
  }
  return values;
}

Buffer make_registers(const std::string& name, Scalar element, const Exprs& shape) {
  return make_buffer({.name = name, .element = element, .shape = shape, .scope = Scope::local});
}

Buffer make_shared(const std::string& name, Scalar element, const Exprs& shape) {
  return make_buffer({.name = name, .element = element, .shape = shape, .scope = Scope::shared});
}

Stmt for_each_lane(const Var& lane, int lanes, const Stmt& body) {
  return lanes == 1 ? substitute(body, {{lane, 0}}) : loop(lane, lanes, LoopKind::vectorized, body);
}

RowGrid::RowGrid(const RowThreads& threads, const Ranges& rows)
    : group_threads(threads.group_threads),
      threads_per_row(known_positive(threads.threads_per_row)) {
  const Expr rows_per_group = known_positive(threads.rows_per_group);
  // The two counts multiply to group_threads. So a division by one of them is a multiplication by
  // the other, and a shift.
  const Expr& inner = threads.interleaves_rows ? rows_per_group : threads_per_row;
  const Expr& outer = threads.interleaves_rows ? threads_per_row : rows_per_group;
  const Expr quotient = thread * outer / group_threads;
  const Expr remainder = thread * outer % group_threads * inner / group_threads;
  const Expr slot = threads.interleaves_rows ? remainder : quotient;
  const Expr count = count_of(rows) / threads.lanes_across();
  groups = ceil_div(count, rows_per_group);
  rank = threads.interleaves_rows ? quotient : remainder;
  row = group * rows_per_group + slot;
  row_exists = lt(row, count);
  first_thread_ = threads.interleaves_rows ? slot : slot * threads_per_row;
  thread_step_ = threads.interleaves_rows ? rows_per_group : Expr(1);
}

Stmt RowGrid::launch(const Stmt& body) const {
  return loop(group, groups, LoopKind::block_x,
              loop(thread, group_threads, LoopKind::thread_x, body));
}

Expr RowGrid::thread_at(const Expr& other_rank) const {
  return first_thread_ + other_rank * thread_step_;
}

}  // namespace stridegen::lower
