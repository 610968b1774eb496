#include "lower/workgroup/algorithms.h"

#include <fmt/format.h>

namespace stridegen::lower {

Stmt build_workgroup_algorithm(const Stage& stage, std::span<const Stage> stages) {
  const Stage* first = &stage;
  while (first != stages.data() && std::prev(first)->schedule.attachment) --first;
  const std::span<const Stage> fused(first, &stage + 1);
  return std::visit(
      Overloaded{
          [&](const RowReduction& each) { return build_row_reduction(each, fused); },
          [&](const TiledProduct& each) { return build_tiled_product(each, stage); },
          [&](const SoftmaxProduct& each) { return build_softmax_product(each, stage); },
          [&](const ParallelScan& each) { return build_parallel_scan(each, stage); },
          [&](const MergePass& each) { return build_merge_pass(each, stage); },
          [&](const PrivatizedUpdate& each) { return build_privatized_update(each, stage); }},
      stage.schedule.algorithm->parameters);
}

std::string describe(const WorkgroupAlgorithm& algorithm) {
  return std::visit(
      Overloaded{
          [](const RowReduction& each) {
            return fmt::format("up to {} threads share each row{}", each.threads.group_threads,
                               each.vectors_in_registers > 0 ? ", and keep it in registers" : "");
          },
          [](const TiledProduct& each) {
            return fmt::format(
                "each workgroup computes {} x {} sums from tiles in shared memory, and each of its "
                "threads {} x {}",
                each.left.tile, each.right.tile, each.left.in_thread, each.right.in_thread);
          },
          [](const SoftmaxProduct& each) {
            return fmt::format(
                "each workgroup takes {} rows through their scores, {} at a time, by the online "
                "softmax",
                each.queries.tile, each.keys.tile);
          },
          [](const ParallelScan& each) {
            return fmt::format("up to {} threads scan each line together",
                               each.threads.group_threads);
          },
          [](const MergePass&) {
            return std::string(
                "in each pass of a merge sort, a thread places one key by a binary search");
          },
          [](const PrivatizedUpdate&) {
            return std::string("each workgroup adds into a copy of the target in shared memory");
          }},
      algorithm.parameters);
}

}  // namespace stridegen::lower
