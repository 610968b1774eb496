// The algorithms in which a GPU's workgroup cooperates, and their parameters. The automatic rules
// (autoschedule/gpu_*.cc) choose one for a stage, and build_loops has its statements built here.
//
// Parameters that depend on a call's sizes are run-time values, which the host computes. One shader
// then serves rows of any length and products of any depth.
#pragma once

#include <optional>
#include <span>
#include <variant>

#include "lower/stage.h"
#include "tir/arith/interval.h"

namespace stridegen::lower {

// How a workgroup's threads are divided among rows. A row is the work for one element of a
// reduction's result, or one line of a scan.
struct RowThreads {
  int group_threads = 0;
  Expr threads_per_row;  // a power of two
  Expr rows_per_group;   // group_threads / threads_per_row
  // Adjacent threads take adjacent rows. Otherwise they take adjacent elements of one row.
  bool interleaves_rows = false;
  // Elements in one vector access. They lie along a row, and divide its length; or if rows are
  // interleaved, they are of adjacent rows, and divide the last axis.
  int lanes = 1;

  [[nodiscard]] int lanes_along() const { return interleaves_rows ? 1 : lanes; }
  [[nodiscard]] int lanes_across() const { return interleaves_rows ? lanes : 1; }
};

// Reductions along rows, and stages that map each row, as in a softmax. The stages share their
// first `row_axes` axes, and none reads the result of a map.
struct RowReduction {
  RowThreads threads;
  size_t row_axes = 0;
  Expr max_length;  // of any row, in any of the stages
  // If this is not 0, no thread has more vectors of a row. It then keeps in registers the values
  // that several stages need.
  int vectors_in_registers = 0;
};

// One factor of a matrix product, and how a workgroup loads it.
struct ProductOperand {
  Expr factor;
  Ranges axes;            // that only this factor has
  int tile = 0;           // how many elements of those a workgroup computes
  int in_thread = 0;      // and each of its threads
  Expr runs_along_terms;  // in memory. Adjacent threads then load adjacent terms
  int lanes = 1;          // elements in one vector access
  // A vector may run from one row of the last axis into the next, which follows it in memory.
  // Otherwise the lanes divide the last axis.
  bool lanes_cross_axes = false;
};

// A sum of products as a matrix product, over the flattened axes of each kind. With a convolution's
// subscripts in the factors, this is known as implicit GEMM. The term may also be another function
// of the two factors, and the reducer any other.
struct TiledProduct {
  ProductOperand left;   // its axes are the rows
  ProductOperand right;  // its axes are the columns
  Ranges batch;
  int depth = 0;  // the terms that are in shared memory at a time
  bool stores_vectors = false;
  // Split-K: with several chunks, each has workgroups of its own, which store their sums in
  // `partial` at the chunk and the stage's axes. A later stage adds those.
  Expr chunks;
  Expr chunk_terms;  // a multiple of `depth`
  Buffer partial;

  [[nodiscard]] int group_threads() const {
    return left.tile / left.in_thread * (right.tile / right.in_thread);
  }
};

// A sum that is weighted by a softmax of scores, as in attention:
//
//   sum[key](exp(score - the largest score) * value),  where score = f(sum[term](query * key))
//
// A workgroup takes a tile of rows through one chunk of the keys, by the online softmax, so no
// score is stored (FlashAttention). A later stage combines the chunks.
struct SoftmaxProduct {
  Ranges batch;
  ProductOperand queries;  // its one axis is the row
  ProductOperand keys;     // its one axis has the length of a row, which may grow with the row
  ProductOperand values;   // its axes are the columns
  Expr product;            // the reduction of the queries and the keys
  Expr score;              // in terms of `product`
  // Bounds the keys, for the rows from `first_row` on, outside which the score ignores `product`.
  Var first_row;
  Interval needed_keys;
  Expr chunks;
  Expr chunk_keys;  // a multiple of keys.tile
  // For each chunk, batch and row: the largest score, and the sum of the weights. The stage's
  // target gets the weighted sums, at those subscripts and the columns.
  Buffer peaks;
  Buffer totals;
  bool keeps_nan_peaks = true;  // otherwise a NaN score shows only in the sums
};

// A scan whose step is associative: each element combines `start` and all terms up to its own. The
// stage's predicate may cut off the end of a line.
struct ParallelScan {
  static constexpr int thread_elements = 8;  // adjacent ones, that a thread scans in registers
  RowThreads threads;
  Reducer reducer = Reducer::sum;
  Expr term;
  Expr start;  // the same for a whole line
};

// A `+=` into a small target. Each workgroup adds its points into a private copy in shared memory,
// and then adds that copy to the target.
struct PrivatizedUpdate {
  int group_threads = 0;
  int64_t capacity = 0;  // the most elements that the target may have
  Expr points_per_thread;
};

// One pass of a merge sort, which merges each pair of adjacent runs. The stage's axes are the rows
// and the position in one. Its target is indexed by [side, part, rows..., position], where part 0
// has the keys, and part 1, if there is one, their indices.
struct MergePass {
  int group_threads = 0;
  Expr pass;    // it reads the side pass % 2, and writes the other
  Expr run;     // the length of a run, which is 2^pass
  Expr wanted;  // only this many keys at the start of each run matter
};

struct WorkgroupAlgorithm {
  std::variant<RowReduction, TiledProduct, SoftmaxProduct, ParallelScan, PrivatizedUpdate,
               MergePass>
      parameters;
};

// The shader for a stage that has an algorithm. `stages` are its variant's, in which the
// producers that are attached to it come just before it.
Stmt build_workgroup_algorithm(const Stage& stage, std::span<const Stage> stages);
// One sentence, for `explain`.
std::string describe(const WorkgroupAlgorithm& algorithm);

Stmt build_row_reduction(const RowReduction& parameters, std::span<const Stage> stages);
Stmt build_tiled_product(const TiledProduct& parameters, const Stage& stage);
Stmt build_softmax_product(const SoftmaxProduct& parameters, const Stage& stage);
Stmt build_parallel_scan(const ParallelScan& parameters, const Stage& stage);
Stmt build_merge_pass(const MergePass& parameters, const Stage& stage);
Stmt build_privatized_update(const PrivatizedUpdate& parameters, const Stage& stage);

}  // namespace stridegen::lower
