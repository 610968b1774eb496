// Generates whole programs, with calls that their contracts allow.
#pragma once

#include <string>
#include <vector>

#include "tests/fuzz/draft.h"
#include "tests/support/arguments.h"

namespace stridegen::fuzz {

struct Call {
  test::Sizes sizes;
  std::vector<test::Form> forms;  // for the parameters, in order
  test::Data data = test::Data::coarse;
  int data_seed = 0;
  bool in_place = false;  // where the kernel allows it
};

struct Case {
  std::string source;  // its last kernel is the one to call
  Risk risk = Risk::none;
  bool has_schedule = false;
  bool may_refuse_needlessly = false;
  std::vector<Call> calls;
  std::string requirements;  // what the calls' sizes keep to, as statements
  uint64_t tiling_seed = 0;  // see tir::Capabilities
};

// The values, made positive where the program needs that, and then small enough that its loops have
// at most `max_work` iterations in all.
test::Sizes sizes_within(const Program& program, SymbolValues values, double max_work);
// For Case::requirements.
std::string requirements_of(const Program& program);

// A call at these sizes, with random data and views for this many parameters. `edges_percent` of
// such calls have extreme values.
Call call_with(Choices& choices, test::Sizes sizes, int edges_percent, int parameters);

Case generate_case(Choices& choices, tir::Device device);

}  // namespace stridegen::fuzz
