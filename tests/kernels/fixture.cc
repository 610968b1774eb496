#include "tests/kernels/fixture.h"

#include <algorithm>
#include <fstream>
#include <iostream>
#include <map>
#include <set>
#include <sstream>

#include "tests/support/wide_types.h"

namespace stridegen::test {
namespace {

std::string target_name = "cpu";
int max_combinations = INT32_MAX;
std::string variants_file;  // where to record the variants' call counts; empty for nowhere
bool has_low_limits = false;

// By source text. Never destroyed, as a driver may be unloaded first at exit.
std::map<std::string, Library>& libraries() {
  static auto& all = *new std::map<std::string, Library>;
  return all;
}

// Writes a line with the label and the call count of each variant of each library, for
// check_variants.py.
void record_variants() {
  if (variants_file.empty()) return;
  std::ofstream file(variants_file);
  for (const auto& [source, library] : libraries()) {
    for (const auto& [variant, calls] : library.call_counts())
      file << variant << " " << calls << "\n";
  }
}

void fail_at(Location location, const std::string& message) {
  ADD_FAILURE_AT(location.file_name(), static_cast<int>(location.line())) << message;
}

std::vector<std::string> split(const std::string& text) {
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

bool has_word(const std::string& text, const std::string& word) {
  const auto joins = [&](size_t inside, size_t outside) {
    return outside < text.size() && std::isalnum(text[inside]) != 0 &&
           std::isalnum(text[outside]) != 0;
  };
  for (size_t at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) {
    const size_t last = at + word.size() - 1;
    if (!joins(at, at - 1) && !joins(last, last + 1)) return true;
  }
  return false;
}

void expect_words(const std::string& message, const std::string& words, const std::string& context,
                  Location location) {
  for (const std::string& word : split(words)) {
    if (!has_word(message, word))
      fail_at(location, "no '" + word + "' in: " + message + "\n" + context);
  }
}

int line_of(const std::string& source, Span span) {
  return te::file_of(span) == 0 ? static_cast<int>(driver::line_at(source, span.offset)) : 0;
}

std::string describe_call(const LoadedKernel& kernel, const Arguments& arguments) {
  return "in " + kernel.definition->name + " on " + target_name + ", with\n" +
         describe(*kernel.definition, arguments);
}

// An even combination gives all parameters the same form, and an odd one mixes forms.
std::vector<Form> forms_of(int combination, size_t params) {
  std::vector<Form> forms;
  for (size_t at = 0; at < params; ++at) {
    const int stride = combination % 2 == 0 ? 0 : 1 + combination / 2 % 4;
    forms.push_back(static_cast<Form>(
        (combination / 2 * 5 + (at + 1) * stride * 3 + combination % 2) % form_count));
  }
  return forms;
}

// Ends a test. GoogleTest takes its base class for a result that is already recorded.
struct Skipped : testing::AssertionException {
  Skipped() : AssertionException({testing::TestPartResult::kSkip, nullptr, -1, ""}) {}
};

void skip_for_wide_types(const LoadedKernel& kernel, const Outcome& outcome) {
  if (outcome.status != SG_ERR_LIMIT) return;
  const uint32_t named = (has_word(outcome.message, "int64") ? SG_FEATURE_INT64 : 0) |
                         (has_word(outcome.message, "float64") ? SG_FEATURE_FLOAT64 : 0);
  if ((named & wide_features(*kernel.definition)) == 0) return;
  [&] { GTEST_SKIP() << outcome.message; }();
  throw Skipped();
}

// So that a test gets the same data alone as among the others.
class RestartRandom : public testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo& /*test*/) override { shared_random().seed(); }
};

}  // namespace

driver::Options target_options() { return options_for(target_name); }
bool on_cpu() { return target_options().device == tir::Device::cpu; }

const Library& compiled(const std::string& source, uint64_t tiling_seed) {
  driver::Options options = target_options();
  options.tiling_seed = tiling_seed;
  options.count_calls = !variants_file.empty();
  try {
    return libraries()
        .try_emplace(source + std::to_string(tiling_seed), source, options)
        .first->second;
  } catch (const CompileError& error) {
    throw std::runtime_error("line " + std::to_string(line_of(source, error.diagnostics[0].span)) +
                             ": " + error.what() + "\n" + source);
  }
}

Outcome expect_right(const LoadedKernel& kernel, const Arguments& arguments, Location location) {
  Outcome outcome = call(kernel, arguments);
  std::string failure = outcome.failure;
  if (outcome.status != SG_OK)
    failure = "refused with " + status_name(outcome.status) + ": " + outcome.message;
  if (failure.empty() && outcome.compared >= 16 && outcome.unknown > outcome.compared * 3 / 4) {
    failure = "the evaluator allows any result for most elements, so the test shows little";
  }
  if (!failure.empty()) fail_at(location, failure + "\n" + describe_call(kernel, arguments));
  return outcome;
}

void expect_launches(const Outcome& outcome, int64_t count, Location location) {
  if (has_low_limits) return;
  EXPECT_EQ(outcome.launches, count) << "line " << location.line();
}

void expect_scratch_under(const Outcome& outcome, int64_t bytes, Location location) {
  if (has_low_limits) return;
  EXPECT_LT(outcome.scratch_bytes, bytes) << "line " << location.line();
}

void expect_right_on_views(const LoadedKernel& kernel, const std::vector<Sizes>& sizes, Data data,
                           int combinations, Location location) {
  const te::Kernel& definition = *kernel.definition;
  for (const Sizes& size : sizes) {
    std::set<std::string> tried;
    for (int combination = 0; combination < std::min(combinations, max_combinations);
         ++combination) {
      const Arguments arguments = make_arguments(
          definition, size, forms_of(combination, definition.params.size()), data, shared_random());
      std::string views;
      for (const Argument& argument : arguments)
        views += argument.view() != nullptr ? argument.view()->describe() : "";
      if (!tried.insert(views).second) continue;
      try {
        const Outcome outcome = expect_right(kernel, arguments, location);
        if (outcome.status != SG_OK || !outcome.failure.empty()) return;
      } catch (const Skipped&) {
        return;  // Nothing depends on these results, so the test can go on to its other kernels.
      }
    }
  }
}

void expect_all_right(const std::string& source, const std::vector<Sizes>& sizes, Data data,
                      int combinations, Location location) {
  for (const LoadedKernel& kernel : compiled(source).kernels())
    expect_right_on_views(kernel, sizes, data, combinations, location);
}

void expect_refusal(const LoadedKernel& kernel, const std::string& statuses,
                    const std::string& words, const Arguments& arguments, Location location) {
  const Outcome outcome = call(kernel, arguments);
  const std::string context = describe_call(kernel, arguments);
  if (!has_word(statuses, status_name(outcome.status))) {
    fail_at(location, "wanted " + statuses + ", got " + status_name(outcome.status) + " " +
                          outcome.message + "\n" + context);
  } else if (!outcome.failure.empty()) {
    fail_at(location, outcome.failure + "\n" + context);
  } else {
    expect_words(outcome.message, kernel.definition->name + " " + words, context, location);
  }
}

void expect_error(const std::string& source, int line, const std::string& words,
                  Location location) {
  try {
    driver::compile(source, target_options());
    fail_at(location, "no error for\n" + source);
  } catch (const CompileError& error) {
    const Diagnostic& first = error.diagnostics.front();
    std::string text = first.message;
    for (const Diagnostic::Note& note : first.notes) text += "\n" + note.message;
    if (first.span.length == 0 || (line != 0 && line_of(source, first.span) != line)) {
      fail_at(location, "not on line " + std::to_string(line) + ": " + text + "\n" + source);
    }
    expect_words(text, words, source, location);
  } catch (const InternalError& error) {
    fail_at(location, error.what() + ("\n" + source));
  }
}

void expect_numbers(const View& view, const std::vector<double>& numbers, Location location) {
  const std::vector<double> found = view.numbers();
  const auto same = [](double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); };
  if (!std::ranges::equal(found, numbers, same)) {
    fail_at(location,
            "wanted " + testing::PrintToString(numbers) + ", got " + testing::PrintToString(found));
  }
}

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

}  // namespace stridegen::test

int main(int count, char** words) {
  using namespace stridegen::test;
  constexpr int skipped = 77;
  testing::InitGoogleTest(&count, words);
  std::string left_out;
  for (const std::string& word : std::vector<std::string>(words + 1, words + count)) {
    if (word.starts_with("--target=")) {
      target_name = word.substr(word.find('=') + 1);
    } else if (word.starts_with("--record-variants=")) {
      variants_file = word.substr(word.find('=') + 1);
    } else if (word == "--low-limits") {
      has_low_limits = true;
    } else if (word == "--small") {
      max_combinations = 2;
      left_out = ":*Large*";
    } else {
      std::cerr << "usage: kernels_test [--target=cpu|LEVEL|aarch64|mingw|msvc|wasm|opencl|vulkan] "
                   "[--small] [--low-limits] [--record-variants=FILE] [--gtest_...]\n";
      return 2;
    }
  }
  if (!host_can_run(target_name)) {
    std::cout << "This processor cannot run " << target_name << ".\n";
    record_variants();
    return skipped;
  }
  const std::string filter = GTEST_FLAG_GET(filter);
  GTEST_FLAG_SET(filter, filter + (filter.find('-') == std::string::npos ? "-" : ":") +
                             (on_cpu() ? "*OnDevices.*" : "*OnCpu.*") + left_out +
                             (is_emulated(target_options()) ? ":*Directly" : ""));
  testing::UnitTest::GetInstance()->listeners().Append(new RestartRandom);
  on_refusal = skip_for_wide_types;
  const int status = RUN_ALL_TESTS();
  record_variants();
  return testing::UnitTest::GetInstance()->test_to_run_count() == 0 && !GTEST_FLAG_GET(list_tests)
             ? 1
             : status;
}
