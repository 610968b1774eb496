// A job is one case of the benchmark, as bench/run writes it: a text file with one field a line.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace stridegen::bench {

enum class Element { f32, u8, u32 };

// Where a tensor's elements lie in its storage. Strides and the offset count elements.
struct View {
  Element element = Element::f32;
  bool paged = false;  // rows are reached through a table of pointers, in shuffled order
  int64_t offset = 0;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;

  [[nodiscard]] int64_t element_bytes() const { return element == Element::u8 ? 1 : 4; }
  [[nodiscard]] int64_t element_count() const;
  [[nodiscard]] int64_t storage_bytes() const;
};

enum class EntrantKind {
  kernel,    // `path` is a library made by stridegen, `name` a kernel in it
  built_in,  // `name` is one of the peers that are linked into this program
  library,   // `path` is a library that exports peer_bind and peer_run
};

struct Entrant {
  EntrantKind kind = EntrantKind::built_in;
  std::string label;
  std::string name;
  std::string path;
};

// An operation on exact views, the last of which is written.
struct Problem {
  std::string operation;
  std::vector<View> views;
  std::vector<Entrant> entrants;
};

struct Job {
  std::string device = "cpu";
  std::string runtime_path;
  int threads = 1;
  int calls_per_sync = 1;
  int min_rounds = 3;
  double seconds = 0;
  // Several problems share their storage, argument by argument.
  std::vector<Problem> problems;
};

[[nodiscard]] Job read_job(const std::string& path);

}  // namespace stridegen::bench
