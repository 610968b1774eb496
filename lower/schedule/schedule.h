// A stage's schedule as typed data. The user's directives are resolved into it (directives.h), the
// automatic scheduler builds it (writer.h), and `explain` prints it.
//
// A schedule refers to a loop by its identity, and to an operand by its expression. Names are only
// for people. Attachments link the schedules of a group's stages into a tree.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "tir/stmt.h"

namespace stridegen::lower {

using namespace tir;  // NOLINT(google-build-using-namespace): lowering is written in its terms

// Identifies one of a stage's loops. A default one stands for a loop that the stage does not have.
class LoopId {
 public:
  LoopId() = default;
  LoopId(Var var) : var_(std::move(var)) {}  // the loop over one of the stage's own ranges

  [[nodiscard]] bool exists() const { return var_.defined(); }
  [[nodiscard]] const std::string& name() const { return var_->name; }
  bool operator==(const LoopId&) const = default;

 private:
  Var var_;
};

struct LoopList : std::vector<LoopId> {
  using vector::vector;
};
LoopList operator+(LoopList first, const LoopList& second);
LoopList operator+(LoopList first, const LoopId& last);  // unless it does not exist
LoopList ids_of(const Ranges& ranges);

// ---- Transformations of a stage's loops. docs/schedules.md describes them. ----

struct Split {
  LoopId loop;
  LoopId outer;
  LoopId inner;
  Expr factor;        // may be chosen at run time
  int64_t usual = 1;  // the factor as it is printed
};
struct Fuse {
  LoopId outer;
  LoopId inner;
  LoopId fused;
};
struct Reorder {
  LoopList loops;
};
struct SetKind {
  LoopId loop;
  LoopKind kind = LoopKind::serial;
};
struct Accumulate {
  LoopId loop;
};
struct Overlap {
  LoopId loop;
};
struct Transform {
  std::variant<Split, Fuse, Reorder, SetKind, Accumulate, Overlap> action;
  Span span;  // of the user's directive
};

// ---- Work that is placed at a loop ----

// Copies each operand into a dense tile, at the start of each iteration of `loop`.
struct Pack {
  Exprs operands;     // parts of the innermost loop's expression
  std::string label;  // as a directive names them: a tensor, `left` or `right`
  LoopId loop;
  LoopList first_axes;           // of the tile
  bool only_if_strided = false;  // densify
  bool hoists = false;           // the operands are whatever hoistable_parts finds
  Span span;
};

struct Prefetch {
  Expr element;      // a load, whose predicate says in which calls to prefetch it
  int64_t rows = 0;  // as in the directive; 0 for a prefetch into L1 that no directive expresses
};

// The stage is computed in each iteration of a loop of its consumer.
struct Attachment {
  std::string consumer;
  LoopId loop;
  Span span;
  bool slides = false;  // an iteration computes only what the one before did not
};

struct WorkgroupAlgorithm;  // lower/workgroup/algorithms.h

struct Schedule {
  // The loops that the stage starts with, one for each of its ranges. They keep their identity when
  // the ranges get new variables.
  LoopList roots;
  // The splits and fusions that normalization has already made in the stage's ranges. They are only
  // printed, so that the schedule applies to the stage as the source has it.
  std::vector<Transform> applied;
  std::vector<Transform> transforms;
  std::vector<Pack> packs;
  std::vector<Prefetch> prefetches;
  Expr streams = make_bool(false);  // in which calls the stores are non-temporal
  std::optional<Attachment> attachment;
  // On a GPU, in place of the transformations: an algorithm in which a workgroup cooperates.
  std::shared_ptr<const WorkgroupAlgorithm> algorithm;

  [[nodiscard]] bool is_empty() const { return transforms.empty() && !attachment; }
};

// As directives: ".split(i, io, ii, 8).vectorize(ii)". Source text cannot put a prefetch or a
// non-temporal store under a condition, so `as_source` leaves those out.
std::string to_string(const Schedule& schedule, bool as_source = false);

}  // namespace stridegen::lower
