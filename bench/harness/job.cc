#include "bench/harness/job.h"

#include <algorithm>
#include <fstream>
#include <map>
#include <sstream>
#include <stdexcept>

namespace stridegen::bench {
namespace {

std::string rest_of(std::istream& line) {
  std::string text;
  std::getline(line >> std::ws, text);
  return text;
}

// ELEMENT PAGED OFFSET {EXTENT STRIDE}
View read_view(std::istream& line) {
  static const std::map<std::string, Element> elements = {
      {"f32", Element::f32}, {"u8", Element::u8}, {"u32", Element::u32}};
  View view;
  std::string element;
  line >> element >> view.paged >> view.offset;
  view.element = elements.at(element);
  for (int64_t extent = 0, stride = 0; line >> extent >> stride;) {
    view.shape.push_back(extent);
    view.strides.push_back(stride);
  }
  return view;
}

// KIND LABEL NAME [PATH]
Entrant read_entrant(std::istream& line) {
  static const std::map<std::string, EntrantKind> kinds = {{"kernel", EntrantKind::kernel},
                                                           {"built_in", EntrantKind::built_in},
                                                           {"library", EntrantKind::library}};
  Entrant entrant;
  std::string kind;
  line >> kind >> entrant.label >> entrant.name;
  entrant.kind = kinds.at(kind);
  entrant.path = rest_of(line);
  return entrant;
}

void read_field(const std::string& field, std::istream& line, Job& job) {
  if (field == "device") {
    line >> job.device;
  } else if (field == "runtime") {
    job.runtime_path = rest_of(line);
  } else if (field == "threads") {
    line >> job.threads;
  } else if (field == "calls_per_sync") {
    line >> job.calls_per_sync;
  } else if (field == "min_rounds") {
    line >> job.min_rounds;
  } else if (field == "seconds") {
    line >> job.seconds;
  } else if (field == "problem") {
    line >> job.problems.emplace_back().operation;
  } else if (field == "view" && !job.problems.empty()) {
    job.problems.back().views.push_back(read_view(line));
  } else if (field == "entrant" && !job.problems.empty()) {
    job.problems.back().entrants.push_back(read_entrant(line));
  } else {
    throw std::runtime_error("unexpected field in the job: " + field);
  }
}

}  // namespace

int64_t View::element_count() const {
  int64_t count = 1;
  for (const int64_t extent : shape) count *= extent;
  return count;
}

int64_t View::storage_bytes() const {
  int64_t last = offset;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    last += std::max<int64_t>(0, (shape[axis] - 1) * strides[axis]);
  }
  return (last + 1) * element_bytes();
}

Job read_job(const std::string& path) {
  std::ifstream file(path);
  if (!file) throw std::runtime_error("cannot read " + path);
  Job job;
  for (std::string text; std::getline(file, text);) {
    std::istringstream line(text);
    if (std::string field; line >> field) read_field(field, line, job);
  }
  return job;
}

}  // namespace stridegen::bench
