// Calls a kernel and checks all of its effects. Each argument's whole parent is mirrored between
// two guard pages, or on the device; afterwards the outputs must be the evaluator's, and no other
// byte may have changed.
#pragma once

#include <string>

#include "tests/support/arguments.h"
#include "tests/support/library.h"

namespace stridegen::test {

struct Outcome {
  sg_status status = SG_OK;
  std::string message;
  std::string failure;  // what the call did wrong; empty if nothing

  int64_t compared = 0;       // elements of the outputs
  int64_t unknown = 0;        // those for which any result would do
  int64_t scratch_bytes = 0;  // in all; an image counts as 1
  int64_t launches = 0;
};

// Leaves the results in the arguments' parents. A view goes into an image or behind a table of row
// pointers where its parameter needs that, unless it is tweaked. On the CPU a call that is accepted
// runs twice: with each parent against the first guard page, and then against the second with its
// workers run serially.
Outcome call(const LoadedKernel& kernel, const Arguments& arguments);

// The same once, without the evaluator, for calls too large for it. The caller checks the results.
Outcome call_without_reference(const LoadedKernel& kernel, const Arguments& arguments);

// If set, both call it with each refusal that wrote nothing. It may throw.
extern void (*on_refusal)(const LoadedKernel& kernel, const Outcome& outcome);

std::string status_name(sg_status status);

}  // namespace stridegen::test
