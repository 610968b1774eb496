// The stage graph: the IR between infer_contract and build_loops. A kernel is a list of stages in
// execution order, each of which is one perfect loop nest around one store. Reductions are still
// expressions, and buffers still have one index for each stored axis.
//
//   let S[i < m] = sum[j < n](X[i, j])     [i < m] S[i] = sum[j < n](X[i, j])
//   Y[i, j] = X[i, j] / S[i]               [i < m, j < n] Y[i, j] = X[i, j] / S[i]
#pragma once

#include <set>
#include <string>
#include <variant>
#include <vector>

#include "lower/schedule/schedule.h"
#include "te/schedule.h"
#include "tir/arith/facts.h"
#include "tir/program.h"

namespace stridegen::lower {

// A GPU loads or stores this many 32-bit elements with one 128-bit access.
constexpr int vec4_lanes = 4;

// A last axis of at most this many elements is treated as the channels of a pixel.
constexpr int max_channels = 4;
inline bool has_channels(const Expr& extent) {
  return as_integer(extent).value_or(max_channels + 1) <= max_channels;
}

// Blocked summation. An f32 accumulator may add at most this many terms in sequence: where they are
// all equal, each addition loses up to 2e-8 of the sum. With a second level of accumulators, 10^8
// terms stay within 0.1%.
constexpr int64_t max_sequential_terms = 1 << 15;
// A longer sum is split into blocks of this many terms.
constexpr int64_t summation_block = 1 << 13;

// For each point of `axes`: target[indices] = value.
struct Stage {
  enum class Kind : uint8_t {
    define,      // every element once, or once for each point of the ordered axes
    scan,        // the same, but `value` reads at constant lags along the one ordered axis
    recurrence,  // a general scan: it reads any elements that are earlier in the ordered axes
    assign,      // some elements; of several writes to one, the last wins
    accumulate,  // some elements, combined with their old values by `reducer`
    // Sorts along the last axis the unsigned keys that `value` loads, and stores as many of the
    // smallest, or of their indices, as the target has room for.
    sort,
    argsort,
  };

  std::string name;
  Kind kind = Kind::define;
  Buffer target;
  Ranges axes;
  Exprs indices;
  Expr value;
  Expr predicate = make_bool(true);  // of each store
  Expr condition = make_bool(true);  // of the whole stage; known at entry
  // The axes that carry a dependence: their iterations read each other's results, or may write the
  // same element. Those of a recurrence are listed from the outermost.
  std::vector<Var> ordered;
  Reducer reducer = Reducer::sum;
  StoreMode mode = StoreMode::plain;
  // The stage is a prefix sum, `term + select(x > 0, S[x - 1], 0)`, of which only differences are
  // read. So a tile may start it anew.
  bool may_restart = false;
  // The stage is a recurrence whose last axis is one vector of independent lines.
  bool has_lines_in_lanes = false;

  bool is_temporary = false;     // the target is an intermediate, which may be optimised away
  bool is_materialized = false;  // but a layout, view, extern or later group needs all of it
  Span span;

  te::Schedule directives;  // the user's
  Schedule schedule;        // from choose_schedules on
  bool is_user_scheduled = false;
  bool is_nameable = false;  // the entry kernel's schedule can refer to it
  // With compute_at: this many leading axes are fused with the consumer's, and the rest are
  // computed whole. With 0, bounds inference finds the region that the consumer reads.
  size_t fused_axes = 0;
  // The stage has the same schedule as the one before it, and they run in one loop nest.
  bool joins_previous = false;
  // For the tiler: how many such stages this one stands for. Each has its own accumulators.
  int joint_reductions = 1;

  [[nodiscard]] bool reads_itself() const { return kind == Kind::scan || kind == Kind::recurrence; }
  [[nodiscard]] bool sorts() const { return kind == Kind::sort || kind == Kind::argsort; }
};

// A stage, or a statement that the entry point runs itself: an extern's call, or a Let.
using Step = std::variant<Stage, Stmt>;

// Describes the commonest call, in which no tensor is empty and the `strided` ones are compact.
struct CompactCall {
  Expr has_elements = make_bool(true);
  Expr has_strides = make_bool(true);  // in terms of the tensors' own fields
  Substitution strides;                // the values of the free strides in such a call
};

// An input and an output that a caller could pass as the very same view.
struct InPlaceCandidate {
  std::pair<size_t, size_t> params;
  Buffer input;
  Buffer output;
  size_t check = 0;  // where in the contract their overlap is refused
  Stmt lenient;      // the check that replaces it if running in place is safe
};

// A kernel as its entry checks and its steps. Dependences are implicit in the buffers that they
// use.
struct StageGraph {
  Signature signature;
  std::vector<Var> params;
  Stmts contract;  // the checks, and the Lets of all that is known at entry
  Facts facts;     // what the checks establish
  std::vector<Step> steps;
  std::vector<Buffer> temporaries;
  std::vector<InPlaceCandidate> in_place_candidates;
  std::vector<Var> may_alias;     // handles of the parameters that can run in place
  std::vector<Var> free_strides;  // of `strided` parameters: any of them may be 1
  CompactCall compact_call;
  Substitution estimates;            // for `tune`: the symbols' values in the call to optimise
  std::vector<std::string> notes;    // for `explain`: what is stored, copied or folded away
  std::vector<std::string> inlined;  // for `explain`: the nameable stages that are gone
};

// A stage that defines a new temporary over fresh variables.
Stage make_temporary_stage(const std::string& name, const Ranges& axes, const Expr& value,
                           Span span);
Ranges fresh_ranges(const Ranges& ranges);
// Wraps `body` in a loop for each range, the first outermost.
Stmt wrap_in_loops(const Ranges& ranges, Stmt body, LoopKind kind = LoopKind::serial);
// Renames the reductions' variables, so that a copy shares none with its original, and so that
// inner variables are newer than outer ones, as the prover expects.
Expr with_fresh_reductions(const Expr& expr);

// The stage's value, indices and predicate.
Exprs expressions_of(const Stage& stage);
Stage map_expressions(Stage stage, const ExprFunction& change);
Stage with_substitution(Stage stage, const Substitution& replacements);
// Makes the loads of `from` read `to`, at the subscripts that `moved` gives for theirs.
Expr redirect_loads(const Expr& expr, const Buffer& from, const Buffer& to,
                    const std::function<Exprs(const Exprs&)>& moved = std::identity());
// Replaces a temporary with one of another shape, and makes all stages load from that. Returns it.
Buffer reshape_temporary(StageGraph& graph, const Buffer& old, const Exprs& shape,
                         const std::function<Exprs(const Exprs&)>& moved);
// Gives the first stage's target new memory, in all of the stages, and returns that buffer.
// Variants that each obtain a temporary must not share its handle.
Buffer renew_first_target(std::vector<Stage>& stages);
Exprs loads_of(const Stage& stage);
bool reads(const Step& step, const Buffer& buffer);
bool writes(const Step& step, const Buffer& buffer);

// The reductions that no other reduction encloses.
Exprs outer_reductions(const Expr& expr);
// The reduction whose ranges are loops that a schedule can arrange; undefined if there is none.
Expr main_reduction(const Stage& stage);
// The axes, then the main reduction's ranges.
Ranges all_ranges(const Stage& stage);
Exprs loops_of(const Stage& stage);  // their variables
// The loads, and the store as if it were one.
Exprs accesses_of(const Stage& stage);
// The element that prefetch(tensor, rows) fetches. Undefined where that has no meaning.
Expr element_ahead(const Stage& stage, const Buffer& tensor, int64_t rows);
// Whether the stage's directives name one of the reduction's loops, pack its operands or factor it.
bool is_scheduled(const Expr& reduction, const Stage& stage);
// The user's compute_at for the stage, or null.
const te::Directive* attachment_of(const Stage& stage);
// The names of the producers and consumers of all compute_at directives.
std::set<std::string> attached_stages(const StageGraph& graph);
// The producer's compute_at names one of the loops of this reduction of the consumer.
bool is_computed_at(const Stage& producer, const Expr& reduction, const Stage& consumer);
// Whether the extents are independent of data, of each other and of `variables`.
bool is_rectangular(const Ranges& ranges, const std::vector<Var>& variables);

// Whether the range of the stage's reduction slides along one of its axes, as a filter's taps do.
bool is_window(const Range& range, const Stage& stage);
// The extents of a convolution's taps, if they are symbols. A convolution is a reduction over
// windows and over something else, such as channels. Its taps are few.
Exprs symbolic_taps(const Stage& stage);

// A generalised matrix product: a sum of products in which each factor is reused along an output
// axis that only the other has. The right factor is the one that has the stage's last axis (N).
struct Contraction {
  bool right_is_first = false;
  Ranges rows;    // the axes that only the left factor has (M)
  Ranges others;  // the batch axes, and the right factor's other ones
};
std::optional<Contraction> as_contraction(const Ranges& axes, const Expr& reduction);

// Whether two of the term's loads are each reused along an axis that the other one has, whatever
// the term and the reducer are. Such a reduction does the work of a matrix product.
bool has_operand_reuse(const Ranges& axes, const Expr& reduction);

inline bool is_contraction(const Stage& stage) {
  return has_operand_reuse(stage.axes, main_reduction(stage));
}

// A reduction's term as `select(guard, term, identity)`, where the guard reads no memory.
struct GuardedTerm {
  Expr guard = make_bool(true);
  Expr term;
};
GuardedTerm split_guard(const Expr& reduction);
// What the stage's innermost loop evaluates: its reduction's term without the guard, or its value.
Expr innermost_value(const Stage& stage);

// One step of a reduction. A float sum of products becomes a multiply-add.
Expr accumulated(Reducer reducer, const Expr& accumulator, const Expr& term);
// How many points of an update may write one element.
Expr colliding_points(const Stage& update);

// An estimate of the cost of one evaluation, in vector instructions.
int64_t cost_of(const Expr& expr);
// An estimate of a stage's work, in operations on single elements, to decide whether to use
// threads.
Expr work_of(const Stage& stage);

// An element's offset from the handle, in elements. A texture or a page table counts as compact.
Expr address_of(const Buffer& buffer, const Exprs& indices);
// The address that the buffer's handle holds, and that of its first element, counted in elements.
Expr handle_in_elements(const Buffer& buffer);
Expr first_element(const Buffer& buffer);
// How far an access moves, in elements, when `var` goes up by one; nothing if that varies. For a
// blocked subscript such as [c / 8, c % 8], `block` asks for the stride within one block.
std::optional<Expr> stride_of(const Expr& access, const Var& var, const Facts& facts,
                              int64_t block = 1);
// Whether the value is invariant in these loops and reads no memory, so it can be hoisted above
// them.
bool is_known_before(const Expr& value, const Exprs& loops);

}  // namespace stridegen::lower
