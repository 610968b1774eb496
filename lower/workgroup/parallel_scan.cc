// A scan of each line by several threads. They walk along the line one tile at a time. Each thread
// scans a few adjacent elements in registers. It then gets the total of all that comes before them
// from shared memory, in two levels: within its segment of threads, and over the segments.
#include <algorithm>

#include "lower/workgroup/threads.h"

namespace stridegen::lower {
namespace {

constexpr int thread_elements = ParallelScan::thread_elements;
constexpr int segment_threads = 8;

class ScanBuilder {
 public:
  ScanBuilder(const ParallelScan& parameters, const Stage& stage)
      : parameters_(parameters), stage_(stage), lines_(stage.axes) {
    const auto ordered = std::ranges::find(lines_, stage.ordered[0], &Range::var);
    along_ = *ordered;
    lines_.erase(ordered);
  }

  [[nodiscard]] Stmt run() const {
    const RowGrid grid(parameters_.threads, lines_);
    const int lanes = parameters_.threads.lanes;
    const Var tile = make_var("tile");
    const Var step = make_var("step");
    const Var lane = make_var("lane");
    const Expr first = (tile * grid.threads_per_row + grid.rank) * thread_elements + step * lanes;
    Substitution values = unflatten(lines_, grid.row);
    values[along_.var] = first;
    const Expr exists =
        grid.row_exists && lt(first, along_.extent) && substitute(stage_.predicate, values);
    values[along_.var] = first + lane;
    const auto for_each_element = [&](const Store& store) {
      return loop(step, thread_elements / lanes, LoopKind::unrolled,
                  for_each_lane(lane, lanes, store));
    };

    const Expr element = step * lanes + lane;
    const Expr term = guard_loads(substitute(parameters_.term, values), exists);
    Stmts stmts = {Allocate{own_},
                   for_each_element({own_, {element}, select(exists, term, nothing())})};
    for (int i = 1; i < thread_elements; ++i)
      stmts.emplace_back(Store{own_, {i}, combined(load(own_, {i - 1}), load(own_, {i}))});
    stmts.push_back(scan_totals(grid));
    stmts.push_back(
        for_each_element({stage_.target, substitute(stage_.indices, values),
                          combined(load(before_, {0}), load(own_, {element})), exists}));

    const Expr start = guard_loads(substitute(parameters_.start, values), grid.row_exists);
    const Expr tiles = ceil_div(along_.extent, grid.threads_per_row * thread_elements);
    return grid.launch(
        block({Allocate{thread_totals_}, Allocate{segment_totals_}, Allocate{carry_},
               Store{carry_, {0}, start}, loop(tile, tiles, LoopKind::serial, block(stmts))}));
  }

 private:
  [[nodiscard]] Expr nothing() const { return identity(parameters_.reducer, type_); }
  [[nodiscard]] Expr combined(const Expr& a, const Expr& b) const {
    return combine(parameters_.reducer, a, b);
  }
  [[nodiscard]] Stmt add_to(const Buffer& sum, const Expr& term, const Expr& condition) const {
    const Expr so_far = load(sum, {0});
    return Store{sum, {0}, select(condition, combined(so_far, term), so_far)};
  }

  // Sets before_ to the total of all that precedes this thread's elements, and moves carry_ past
  // the tile. The next tile needs no barrier before it: each buffer is read before one of these two
  // barriers, and written again only after it.
  [[nodiscard]] Stmt scan_totals(const RowGrid& grid) const {
    const Expr total = load(own_, {thread_elements - 1});
    const Expr segment_start = grid.rank / segment_threads * segment_threads;
    const Expr place = grid.rank % segment_threads;
    Stmts stmts = {Store{thread_totals_, {grid.thread}, total}, Barrier{}, Allocate{before_},
                   Store{before_, {0}, nothing()}};
    // Every thread loads within the buffers, since a branch around each load costs more.
    const auto shared_at = [&](const Buffer& totals, const Expr& rank) {
      return load(totals, {grid.thread_at(min(rank, grid.threads_per_row - 1))});
    };
    const Var i = make_var("i");
    stmts.push_back(
        loop(i, segment_threads - 1, LoopKind::serial,
             add_to(before_, shared_at(thread_totals_, segment_start + i), lt(i, place))));
    const Expr ends_segment =
        eq(place, segment_threads - 1) || eq(grid.rank + 1, grid.threads_per_row);
    stmts.insert(stmts.end(), {Store{segment_totals_,
                                     {grid.thread_at(segment_start)},
                                     combined(load(before_, {0}), total),
                                     ends_segment},
                               Barrier{}});
    const Var segment = make_var("segment");
    const Expr start = segment * segment_threads;
    stmts.push_back(loop(segment, grid.group_threads / segment_threads, LoopKind::serial,
                         block({add_to(before_, load(carry_, {0}), eq(segment_start, start)),
                                add_to(carry_, shared_at(segment_totals_, start),
                                       lt(start, grid.threads_per_row))})));
    return block(stmts);
  }

  const ParallelScan& parameters_;
  const Stage& stage_;
  Ranges lines_;
  Range along_;
  Scalar type_ = stage_.target->element;
  Buffer own_ = make_registers(stage_.name + "_own", type_, {thread_elements});
  Buffer before_ = make_registers(stage_.name + "_before", type_, {1});
  Buffer carry_ = make_registers(stage_.name + "_carry", type_, {1});
  Buffer thread_totals_ =
      make_shared(stage_.name + "_threads", type_, {parameters_.threads.group_threads});
  Buffer segment_totals_ =
      make_shared(stage_.name + "_segments", type_, {parameters_.threads.group_threads});
};

}  // namespace

Stmt build_parallel_scan(const ParallelScan& parameters, const Stage& stage) {
  return ScanBuilder(parameters, stage).run();
}

}  // namespace stridegen::lower
