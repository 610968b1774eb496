#include "tir/diagnostic.h"

#include <algorithm>
#include <cctype>
#include <numeric>

#include "tir/limits.h"

namespace stridegen {
namespace {

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char from : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const bool same = std::tolower(from) == std::tolower(b[j - 1]);
      const size_t best = std::min({row[j] + 1, row[j - 1] + 1, diagonal + (same ? 0 : 1)});
      diagonal = std::exchange(row[j], best);
    }
  }
  return row.back();
}

}  // namespace

void ErrorList::add(const CompileError& error) {
  for (const Diagnostic& diagnostic : error.diagnostics) {
    const bool repeats = std::ranges::any_of(found_, [&](const Diagnostic& earlier) {
      return earlier.span.offset == diagnostic.span.offset && earlier.message == diagnostic.message;
    });
    if (!repeats) found_.push_back(diagnostic);
    if (found_.size() >= limits::errors) throw_if_any();
  }
}

void ErrorList::throw_if_any() const {
  if (found_.empty()) return;
  std::vector<Diagnostic> sorted = found_;
  std::ranges::sort(sorted, {}, [](const Diagnostic& each) {
    return std::pair<uint32_t, std::string_view>(each.span.offset, each.message);
  });
  throw CompileError(std::move(sorted));
}

std::string suggest(std::string_view name, const std::vector<std::string>& candidates) {
  constexpr size_t max_compared_length = 64;
  if (name.size() > max_compared_length) return "";
  std::string_view best;
  size_t best_distance = (name.size() + 1) / 3 + 1;
  for (const std::string& candidate : candidates) {
    if (candidate == name || candidate.size() > max_compared_length) continue;
    const size_t distance = edit_distance(name, candidate);
    if (distance < best_distance) {
      best_distance = distance;
      best = candidate;
    }
  }
  return best.empty() ? "" : fmt::format("; did you mean {}?", best);
}

}  // namespace stridegen
