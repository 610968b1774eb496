// The assertions of the kernel tests. One program runs them all on the target that `--target=`
// names. Suites named ...OnCpu and ...OnDevices run there alone, and tests named ...Large... are
// left out under the slow checkers. Those named ...Directly call a kernel themselves, so they
// cannot be emulated. A test is skipped if the device refuses a kernel for lack of a 64-bit type
// that its source needs.
#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <source_location>
#include <string>
#include <vector>

#include "tests/support/call.h"

namespace stridegen::test {

using enum tir::Scalar;
using Location = std::source_location;

driver::Options target_options();
bool on_cpu();

// Each source is compiled once for each seed, which is as tir::Capabilities describes it.
const Library& compiled(const std::string& source, uint64_t tiling_seed = 0);

// The call is accepted, and its outputs are the evaluator's.
Outcome expect_right(const LoadedKernel& kernel, const Arguments& arguments,
                     Location location = Location::current());

// These two hold for the tuned shaders, so --low-limits turns them off.
void expect_launches(const Outcome& outcome, int64_t count,
                     Location location = Location::current());
void expect_scratch_under(const Outcome& outcome, int64_t bytes,
                          Location location = Location::current());

// The same as expect_right for generated arguments, once for each set of sizes and for up to
// `combinations` of the views that the parameters allow.
void expect_right_on_views(const LoadedKernel& kernel, const std::vector<Sizes>& sizes,
                           Data data = Data::coarse, int combinations = 2 * form_count,
                           Location location = Location::current());
// For each kernel of the source.
void expect_all_right(const std::string& source, const std::vector<Sizes>& sizes,
                      Data data = Data::coarse, int combinations = 2 * form_count,
                      Location location = Location::current());

// The status is among `statuses` ("ALIGN OFFSET"), nothing is written, and the message holds the
// kernel's name and each of `words`.
void expect_refusal(const LoadedKernel& kernel, const std::string& statuses,
                    const std::string& words, const Arguments& arguments,
                    Location location = Location::current());

// Compiling fails on that line (from 1; 0 for any), with each of `words` in the message or its
// notes.
void expect_error(const std::string& source, int line, const std::string& words,
                  Location location = Location::current());

// For the few results that are given as literals. NaN equals NaN.
void expect_numbers(const View& view, const std::vector<double>& numbers,
                    Location location = Location::current());

// `text` with each `from` replaced.
std::string replaced(std::string text, const std::string& from, const std::string& to);

}  // namespace stridegen::test
