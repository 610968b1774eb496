#include "tests/fuzz/choices.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace stridegen::fuzz {
namespace {

// Parents first.
void list_nodes(Tree& tree, std::vector<Tree*>& nodes) {
  nodes.push_back(&tree);
  for (Tree& part : tree.parts) list_nodes(part, nodes);
}

std::vector<Tree*> nodes_of(Tree& tree) {
  std::vector<Tree*> nodes;
  list_nodes(tree, nodes);
  return nodes;
}

// The boldest first.
std::vector<Tree> simpler_than(Tree node) {
  std::vector<Tree> simpler = {{node.label}};
  for (size_t at = 0; at < node.parts.size(); ++at) {
    if (node.parts[at].label == node.label) simpler.push_back(node.parts[at]);
    Tree& without = simpler.emplace_back(node);
    without.parts.erase(without.parts.begin() + static_cast<ptrdiff_t>(at));
  }
  for (size_t at = 0; at < node.numbers.size(); ++at) {
    const int number = node.numbers[at];
    for (const int smaller : {0, number / 2, number - 1}) {
      if (number > 0) simpler.emplace_back(node).numbers[at] = smaller;
    }
  }
  return simpler;
}

}  // namespace

Choices::Choices(uint64_t seed) : random_(seed), levels_(1) {}
Choices::Choices(const Tree& replayed) : levels_{{{}, &replayed}} {}

int Choices::record(int fresh, const std::function<bool(int)>& is_allowed) {
  Level& level = levels_.back();
  const size_t at = level.made.numbers.size();
  int number = fresh;
  if (level.replayed != nullptr && at < level.replayed->numbers.size() &&
      is_allowed(level.replayed->numbers[at])) {
    number = level.replayed->numbers[at];
  }
  level.made.numbers.push_back(number);
  return number;
}

int Choices::below(size_t count) {
  return record(random_ ? static_cast<int>((*random_)() % count) : 0,
                [&](int number) { return static_cast<size_t>(number) < count; });
}

int Choices::weighted(const std::vector<int>& weights) {
  const int total = std::accumulate(weights.begin(), weights.end(), 0);
  int left = random_ ? static_cast<int>((*random_)() % total) : 0;
  int fresh = 0;
  while (left >= weights[fresh]) left -= weights[fresh++];
  return record(fresh,
                [&](int number) { return number < std::ssize(weights) && weights[number] > 0; });
}

Choices::Part::Part(Choices& choices, std::string_view label) : choices_(choices) {
  const Level& outer = choices.levels_.back();
  // The n-th part with a label replays the n-th with that label.
  const auto has_label = [&](const Tree& part) { return part.label == label; };
  const Tree* replayed = nullptr;
  if (outer.replayed != nullptr) {
    auto earlier = std::ranges::count_if(outer.made.parts, has_label);
    for (const Tree& part : outer.replayed->parts) {
      if (has_label(part) && earlier-- == 0) replayed = &part;
    }
  }
  choices.levels_.push_back({{label}, replayed});
}

Choices::Part::~Part() {
  Tree made = std::move(choices_.levels_.back().made);
  choices_.levels_.pop_back();
  choices_.levels_.back().made.parts.push_back(std::move(made));
}

Tree shrink(Tree tree, const std::function<std::optional<Tree>(const Tree&)>& accept) {
  const auto improve_node = [&](size_t at) {
    for (Tree& replacement : simpler_than(*nodes_of(tree)[at])) {
      Tree candidate = tree;
      *nodes_of(candidate)[at] = std::move(replacement);
      if (std::optional<Tree> used = accept(candidate)) {
        tree = std::move(*used);
        return true;
      }
    }
    return false;
  };
  for (bool improved = true; std::exchange(improved, false);) {
    for (size_t at = 0; at < nodes_of(tree).size(); ++at) {
      while (at < nodes_of(tree).size() && improve_node(at)) improved = true;
    }
  }
  return tree;
}

}  // namespace stridegen::fuzz
