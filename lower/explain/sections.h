// The sections of `stridegen explain`, each of which adds its lines to a report.
#pragma once

#include "lower/explain/explain.h"

namespace stridegen::lower {

// Indented text in lines that fit a screen.
class Report {
 public:
  // Breaks a long line at a space, or between two directives, and indents the continuation.
  void line(size_t depth, const std::string& text);

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_;
};

// ---- Shared by the sections ----

// A variant that some call can reach, with its condition simplified.
struct Choice {
  const Variant* variant = nullptr;
  Expr condition;
};
std::vector<Choice> choices_of(const Group& group, const Facts& facts);

// The variant that runs for dense tensors of ordinary size. Null if the group has no variants,
// or is a fallback.
const Variant* typical_variant(const Group& group, const StageGraph& graph);

// ---- The sections ----

// In storage.cc.
void add_storage(Report& report, const StageGraph& graph, const Plan& plan, const Stmt& entry_body,
                 bool lists_variants);
// In loops.cc.
void add_loops(Report& report, const StageGraph& graph, const Plan& plan, const Lowered& lowered);
// In schedules.cc.
void add_variants(Report& report, const StageGraph& graph, const Plan& plan);
void add_candidates(Report& report, const Plan& plan);
void add_schedule_source(Report& report, const StageGraph& graph, const Plan& plan,
                         const Capabilities& capabilities);

}  // namespace stridegen::lower
