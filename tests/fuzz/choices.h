// The random choices behind one program, kept as a tree so that they can be replayed and shrunk.
// Any tree gives a valid program: a missing choice is 0, and 0 is always the simplest.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <random>
#include <string_view>
#include <vector>

namespace stridegen::fuzz {

struct Tree {
  std::string_view label;
  std::vector<int> numbers;
  std::vector<Tree> parts;
};

class Choices {
 public:
  explicit Choices(uint64_t seed);
  explicit Choices(const Tree& replayed);

  // From 0 to count - 1.
  int below(size_t count);
  int between(int low, int high) { return low + below(high - low + 1); }
  // A position in `weights`. One with weight 0 is never chosen.
  int weighted(const std::vector<int>& weights);
  bool chance(int percent) { return weighted({100 - percent, percent}) == 1; }
  template <class Item>
  Item one_of(const std::vector<Item>& items) {
    return items[below(items.size())];
  }

  // While it lives, choices go into a subtree, which shrinks without disturbing the others.
  class Part {
   public:
    Part(Choices& choices, std::string_view label);
    Part(const Part&) = delete;
    ~Part();

   private:
    Choices& choices_;
  };

  [[nodiscard]] const Tree& made() const { return levels_.front().made; }

 private:
  struct Level {
    Tree made;
    const Tree* replayed = nullptr;
  };
  int record(int fresh, const std::function<bool(int)>& is_allowed);

  std::optional<std::mt19937_64> random_;
  std::vector<Level> levels_;
};

// Tries smaller trees until `accept` takes none. It gives the tree that was really used, or
// nothing.
Tree shrink(Tree tree, const std::function<std::optional<Tree>(const Tree&)>& accept);

}  // namespace stridegen::fuzz
