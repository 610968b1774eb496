// Counts how many of the generated vector programs use each operation of the vector layer.
#include <fmt/format.h>

#include <map>

#include "tests/fuzz/modes.h"
#include "tests/fuzz/vector_programs.h"
#include "tests/support/library.h"

namespace stridegen::fuzz {

int count_vector_operations(const Settings& settings) {
  std::map<std::string, int> counts;  // by the text that shows the operation
  for (const tir::OpInfo& row : tir::operations) {
    const bool is_in_layer =
        tir::has_class(row.op, tir::OpClass::vector, tir::OpClass::fixed_point);
    if (is_in_layer && row.op != tir::Op::broadcast)
      counts[row.op == tir::Op::fold_lanes ? "_of_lanes" : std::string(row.spelling)] = 0;
  }
  for (uint64_t done = 0; settings.goes_on(done); ++done) {
    const uint64_t seed = settings.first_seed + done;
    driver::Options options = test::options_for(settings.targets[seed % settings.targets.size()]);
    options.emit = {driver::Emit::tir};
    Choices choices(seed);
    const std::string source = generate_vector_case(choices, options.device).source;
    std::string text;
    for (const char* pass : {"group_accesses", "select_instructions"}) {
      options.tir_after = pass;
      text += driver::compile(source, options)[0].bytes;
    }
    for (auto& [name, count] : counts) {
      // The name of one operation may end in that of another.
      const auto is_used_after = [&](const char* before) {
        return text.find(before + name + "(") != std::string::npos;
      };
      count += is_used_after(" ") || is_used_after("(") || is_used_after("sum") ? 1 : 0;
    }
  }
  int unreached = 0;
  for (const auto& [name, count] : counts) {
    fmt::print("{:6} {}\n", count, name);
    unreached += count == 0 ? 1 : 0;
  }
  return unreached;
}

}  // namespace stridegen::fuzz
