// A kernel between its contract and its loops: a list of stages over stored indices.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "te/schedule.h"
#include "tir/arith/facts.h"
#include "tir/program.h"

namespace stridegen::lower {

using namespace tir;  // NOLINT(google-build-using-namespace): lowering is written in its terms

// A device moves this many 32-bit elements as one.
constexpr int quad = 4;

// The most f32 terms that are added one after another into one total. Each costs up to 2e-8 of it
// where they are all equal, and totals of such totals keep 10^8 terms within 0.1%.
constexpr int64_t longest_chain = 1 << 15;
// A longer range is added in blocks of this many terms.
constexpr int64_t chain_block = 1 << 13;

// For each point of `axes`: target[indices] = value.
struct Stage {
  enum class Kind : uint8_t {
    define,      // every element once; `indices` are the axes
    scan,        // the same, but `value` reads earlier elements along the one ordered axis
    assign,      // some elements; where several points meet, the last wins
    accumulate,  // some elements, with +=
  };

  std::string name;
  Kind kind = Kind::define;
  Buffer target;
  Ranges axes;
  Exprs indices;
  Expr value;
  Expr predicate = make_bool(true);  // of each store
  Expr condition = make_bool(true);  // of the whole stage; known at entry
  // The axes along which points may depend on each other, or write one element.
  std::vector<Var> ordered;
  StoreMode mode = StoreMode::plain;

  bool is_temporary = false;  // the target is ours to allocate, or to do without
  bool is_pinned = false;     // but something needs it whole, in memory
  Span span;

  te::Schedule schedule;
  bool is_user_scheduled = false;
  bool is_nameable = false;  // by the entry kernel's schedule
  // With compute_at: this many leading axes are the other stage's own, and the rest are computed
  // whole. 0 computes what the readers need.
  size_t shared_axes = 0;
};

// A statement here is run by the entry point itself: an extern's call, or the Let of a handle.
using Step = std::variant<Stage, Stmt>;

// The call in which every tensor has elements, and the `strided` ones are compact.
struct CompactCall {
  Expr has_elements = make_bool(true);
  Expr has_strides = make_bool(true);  // in terms of the tensors' own fields
  Substitution strides;                // what the free ones then are
};

// An input and an output that a caller could pass as the very same view.
struct InPlaceCandidate {
  std::pair<size_t, size_t> params;
  Buffer input;
  Buffer output;
  size_t check = 0;  // where in the contract their overlap is refused
  Stmt lenient;      // what stands there instead if the same view is safe
};

struct Flow {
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
  std::vector<std::string> notes;    // for `explain`: what is stored, copied or folded away
  std::vector<std::string> inlined;  // for `explain`: the nameable stages that are gone
};

// A stage that defines a new temporary over fresh variables.
Stage make_temporary_stage(const std::string& name, const Ranges& axes, const Expr& value,
                           Span span);
Ranges fresh_ranges(const Ranges& ranges);
// So that a copy shares no variable with its original, and inner variables are the newer ones.
Expr with_fresh_reductions(const Expr& expr);

// The value, the indices and the predicate.
Exprs expressions_of(const Stage& stage);
Stage map_expressions(Stage stage, const ExprFunction& change);
Exprs loads_of(const Stage& stage);
bool reads(const Step& step, const Buffer& buffer);
bool writes(const Step& step, const Buffer& buffer);

// The reductions that no other reduction encloses.
Exprs outer_reductions(const Expr& expr);
// The one whose variables are loops of the stage; undefined if there is none.
Expr main_reduction(const Stage& stage);
// The axes, then the main reduction's ranges.
Ranges all_ranges(const Stage& stage);
Exprs loops_of(const Stage& stage);  // their variables
// The loads, and the store as if it were one.
Exprs accesses_of(const Stage& stage);
// What prefetch(tensor, rows) asks for. Undefined where that has no meaning.
Expr element_ahead(const Stage& stage, const Buffer& tensor, int64_t rows);
// The stage's directives name one of the reduction's loops, or need it for another reason.
bool is_scheduled(const Expr& reduction, const Stage& stage);
// The stage's compute_at, or null.
const te::Directive* attachment_of(const Stage& stage);
// The producer's compute_at names one of the loops of this reduction of the consumer.
bool is_computed_at(const Stage& producer, const Expr& reduction, const Stage& consumer);
// No extent depends on data or on these variables.
bool is_rectangular(const Ranges& ranges, const std::vector<Var>& variables);

// A sum of products in which each factor is reused along an axis that only the other has. The
// right factor is the one with the stage's last axis.
struct Contraction {
  bool right_is_first = false;
  Ranges rows;    // the axes of the left factor alone
  Ranges others;  // all the rest but the last
};
std::optional<Contraction> as_contraction(const Ranges& axes, const Expr& reduction);

// `combine`, with a float sum's product fused into it.
Expr accumulated(Reducer reducer, const Expr& total, const Expr& term);
// How many points of an update may write one element.
Expr colliding_points(const Stage& update);

// Roughly, in vector instructions.
int64_t cost_of(const Expr& expr);

// In elements from the handle; for a texture or a page table, as if it were compact.
Expr address_of(const Buffer& buffer, const Exprs& indices);
// Of an access as `var` goes up by one. Where `var` is cut into blocks, the stride within one.
std::optional<Expr> stride_of(const Expr& access, const Var& var, const Facts& facts,
                              int64_t block = 1);
// So that it can be worked out, or tested, before these loops start.
bool is_known_before(const Expr& value, const Exprs& loops);

}  // namespace stridegen::lower
