// The index algebra against brute force, on seeded random cases. Answering "unknown" is always
// sound, so each test also counts the cases in which the algebra had something to say.
#include <gtest/gtest.h>

#include <algorithm>
#include "tests/tir/plain.h"
#include "tir/arith/interval.h"
#include "tir/arith/simplify.h"
#include "tir/index_map.h"

namespace stridegen::tir {
namespace {

// Two symbols and two loop variables under random facts.
struct World {
  explicit World(Random& random) {
    points = spread(spread({Point()}, m, -2, 6), n, -2, 6);
    for (const Var& symbol : {m, n}) {
      if (!random.one_in(3)) assume(le(random.between(0, 2), symbol));
      if (random.one_in(5)) assume(has_remainder(symbol, random));
    }
    const Ranges loops = {{i, random.pick<Expr>({m, m, 4, 8, (m + 3) / 4, m + n})},
                          {j, random.pick<Expr>({n, n, 2, 4, i + 1, min(n, 4), n - i})}};
    facts = facts.with(loops);
    points = spread(points, loops);
    for (const Range& range : loops)
      text += range.var->name + " < " + to_string(range.extent) + "; ";
    for (int count = random.between(0, 2); count > 0; --count) {
      assume(random.one_in(5) ? has_remainder(random.index(vars, 1), random)
                              : random.condition(vars, random.between(0, 2)));
    }
    // Time is better spent on more expressions than on more points.
    for (size_t kept = 0; kept < std::min(points.size(), max_points); ++kept) {
      std::swap(points[kept], points[random.between(kept, points.size() - 1)]);
    }
    points.resize(std::min(points.size(), max_points));
  }

  static Expr has_remainder(const Expr& value, Random& random) {
    const int modulus = random.between(2, 4);
    return eq(value % modulus, random.between(0, modulus - 1));
  }

  void assume(const Expr& condition) {
    facts = facts.with(condition);
    text += to_string(condition) + "; ";
    std::erase_if(points, [&](const Point& point) { return point(condition) == 0; });
  }

  static constexpr size_t max_points = 48;
  Var m = make_var("m");
  Var n = make_var("n");
  Var i = make_var("i");
  Var j = make_var("j");
  Exprs vars = {m, n, i, j};
  Facts facts;
  Points points;  // at each of which the facts hold
  std::string text;
};

testing::AssertionResult holds_at(const Points& points, const Expr& condition) {
  for (const Point& point : points) {
    if (point(condition) != 0) continue;
    return testing::AssertionFailure() << to_string(condition) << " is false at" << point.text();
  }
  return testing::AssertionSuccess();
}

// Not folded, so that nothing but the evaluator decides it.
Expr raw(Op op, Type type, Exprs operands) {
  return Expr({.op = op, .type = type, .operands = std::move(operands)});
}
Expr same(const Expr& a, const Expr& b) { return raw(Op::eq, Scalar::boolean, {a, b}); }

// Runs `check` 20 times in each world that has points. Returns how often it returned true.
template <class Check>
int in_random_worlds(unsigned seed, int worlds, const Check& check) {
  Random random(seed);
  int count = 0;
  for (; worlds > 0 && !testing::Test::HasFailure(); --worlds) {
    const World world(random);
    SCOPED_TRACE("given " + world.text);
    for (int trial = 0; trial < 20 && !world.points.empty(); ++trial) count += check(world, random);
  }
  return count;
}

TEST(Simplify, KeepsTheValueOfAnIndex) {
  const int changed = in_random_worlds(1, 100, [](const World& world, Random& random) {
    const Expr expr = random.index(world.vars, 3);
    const Expr simple = simplify(expr, world.facts);
    EXPECT_TRUE(holds_at(world.points, same(expr, simple)));
    return simple != simplify(expr);
  });
  EXPECT_GT(changed, 250);
}

TEST(Simplify, KeepsTheValueOfACondition) {
  const int decided = in_random_worlds(2, 50, [](const World& world, Random& random) {
    const Expr condition = random.condition(world.vars, 2);
    const Expr simple = simplify(condition, world.facts);
    EXPECT_TRUE(holds_at(world.points, same(condition, simple)));
    return !as_integer(condition) && as_integer(simple);
  });
  EXPECT_GT(decided, 100);
}

TEST(Polynomial, NormalFormKeepsTheValue) {
  const int changed = in_random_worlds(3, 15, [](const World& world, Random& random) {
    const Expr expr = apply(Op::mul, {random.index(world.vars, 2), random.affine(world.vars)});
    const Polynomial p = Polynomial::of(expr);
    EXPECT_TRUE(holds_at(world.points, same(expr, p.to_expr())));
    EXPECT_TRUE(holds_at(world.points, same(le(0, expr), nonnegative_condition(p.tightened()))));
    EXPECT_TRUE(Polynomial::of(p.to_expr()) == p) << to_string(expr);
    return p.to_expr() != expr;
  });
  EXPECT_GT(changed, 70);
}

TEST(Polynomial, StrideIsTheStepFromOneIterationToTheNext) {
  const int found = in_random_worlds(4, 40, [](const World& world, Random& random) {
    const Expr expr = random.index(world.vars, 2);
    const auto stride = stride_along(expr, world.j);
    if (!stride) return false;
    const Expr next = substitute(expr, {{world.j, world.j + 1}});
    EXPECT_FALSE(contains(*stride, world.j));
    EXPECT_TRUE(holds_at(world.points, same(next - expr, *stride)));
    return !is_integer(*stride, 0);
  });
  EXPECT_GT(found, 30);
}

TEST(Facts, ProveOnlyTrueConditions) {
  const int proved = in_random_worlds(5, 100, [](const World& world, Random& random) {
    const Expr condition = random.condition(world.vars, 2);
    const bool is_proved = world.facts.proves(condition);
    if (is_proved) {
      EXPECT_TRUE(holds_at(world.points, condition));
    }
    return is_proved && !is_true(condition);
  });
  EXPECT_GT(proved, 150);
}

// Random conditions are seldom near the edge, where a prover that is off by one goes wrong.
TEST(Facts, ProveNoBoundThatSomePointBreaks) {
  const int tight = in_random_worlds(6, 100, [](const World& world, Random& random) {
    const Expr expr = random.index(world.vars, 2);
    const Expr other = random.one_in(2) ? Expr(0) : random.index(world.vars, 1);
    const Expr gap = random.one_in(2) ? expr - other : other - expr;
    Wide least = INT64_MAX;
    for (const Point& point : world.points) least = std::min(least, point(gap));
    const Expr edge = static_cast<int64_t>(least);
    EXPECT_FALSE(world.facts.proves(lt(edge, gap))) << to_string(lt(edge, gap));
    EXPECT_FALSE(world.facts.proves(ne(edge, gap))) << to_string(ne(edge, gap));
    return world.facts.proves(le(edge, gap));
  });
  EXPECT_GT(tight, 250);
}

TEST(Facts, CongruencesAndAlignmentsHold) {
  const int known = in_random_worlds(7, 80, [](const World& world, Random& random) {
    const Expr expr = random.index(world.vars, 3);
    const auto [modulus, remainder] = world.facts.congruence(expr);
    const Expr rest = modulus == 0 ? expr : expr % static_cast<int64_t>(modulus);
    EXPECT_TRUE(holds_at(world.points, same(rest, static_cast<int64_t>(remainder))));
    EXPECT_TRUE(holds_at(world.points, same(expr % world.facts.alignment(expr, 16), 0)));
    return modulus != 1 && !as_integer(expr);
  });
  EXPECT_GT(known, 70);
}

TEST(Facts, ConstantUpperBoundIsABound) {
  const int found = in_random_worlds(8, 50, [](const World& world, Random& random) {
    const Expr expr = random.index(world.vars, 2);
    const auto bound = constant_upper_bound(expr, world.facts, 64);
    if (bound) {
      EXPECT_TRUE(holds_at(world.points, le(expr, *bound)));
    }
    return bound.has_value();
  });
  EXPECT_GT(found, 150);
}

// A loop nest under two symbols, which are the entry values.
struct Nest {
  Var m = make_var("m");
  Var n = make_var("n");
  Var i = make_var("i");
  Var j = make_var("j");
  Exprs vars = {m, n, i, j};
  Facts entry = Facts().with(le(0, m) && le(0, n));
  Points calls = spread(spread({Point()}, m, 0, 6), n, 0, 6);

  [[nodiscard]] Expr derive(const Expr& value, const Facts& inside) const {
    return derive_condition(Polynomial::of(value), inside, entry, n->id);
  }
};

TEST(DeriveCondition, IsSufficient) {
  Random random(9);
  const Nest nest;
  const auto& [m, n, i, j, vars, entry, calls] = nest;
  int conditional = 0;
  for (int trial = 0; trial < 500; ++trial) {
    const Ranges loops = {{i, random.pick<Expr>({m, m - 2, 4, (m + 1) / 2})},
                          {j, random.pick<Expr>({n, 3, i + 1, n - i})}};
    const Expr guard = random.one_in(2) ? make_bool(true) : random.condition(vars, 1);
    const Expr value = apply(Op::sub, {random.index(vars, 1), random.index(vars, 2)});
    const Expr condition = nest.derive(value, entry.with(loops).with(guard));
    SCOPED_TRACE("i < " + to_string(loops[0].extent) + ", j < " + to_string(loops[1].extent) +
                 ", derived " + to_string(condition));
    ASSERT_FALSE(contains_any(condition, {i, j}));
    Points accepted = calls;
    std::erase_if(accepted, [&](const Point& call) { return call(condition) == 0; });
    ASSERT_TRUE(holds_at(spread(accepted, loops), !guard || le(0, value)));
    conditional += !accepted.empty() && accepted.size() < calls.size();
  }
  EXPECT_GT(conditional, 100);
}

TEST(DeriveCondition, IsExactForAnAffineValue) {
  Random random(10);
  const Nest nest;
  const auto& [m, n, i, j, vars, entry, calls] = nest;
  int conditional = 0;
  for (int trial = 0; trial < 200; ++trial) {
    const Ranges loops = {{i, random.pick<Expr>({m, m - 2, 2 * m + 1, 4})},
                          {j, random.pick<Expr>({n, n - m, 3, i + 1})}};
    const Expr value = random.affine(vars);
    const Expr condition = nest.derive(value, entry.with(loops));
    conditional += !as_integer(condition);
    for (const Point& call : calls) {
      const Points iterations = spread({call}, loops);
      // What fails whenever there is work to do is a compile error, not a condition.
      if (iterations.empty() && is_false(condition)) continue;
      ASSERT_EQ(call(condition) != 0, static_cast<bool>(holds_at(iterations, le(0, value))))
          << "0 <= " << to_string(value) << " for i < " << to_string(loops[0].extent) << ", j < "
          << to_string(loops[1].extent) << " gives " << to_string(condition) << " at"
          << call.text();
    }
  }
  EXPECT_GT(conditional, 50);
}

TEST(IntervalOf, HoldsEveryValue) {
  Random random(11);
  const Nest nest;
  const auto& [m, n, i, j, vars, entry, calls] = nest;
  const Points signed_calls = spread(spread({Point()}, m, -1, 4), n, -2, 4);
  int bounded = 0;
  for (int trial = 0; trial < 500; ++trial) {
    const Ranges loops = {{i, random.pick<Expr>({m, m + 2, 4})},
                          {j, random.pick<Expr>({n, 3, i + 1, 4 - i})}};
    const Expr expr = random.index(vars, 3);
    const auto [low, high] = interval_of(expr, intervals_of(loops));
    const Points points = spread(signed_calls, loops);
    for (const Expr& end : {low, high}) ASSERT_FALSE(end.defined() && contains_any(end, {i, j}));
    ASSERT_TRUE(holds_at(points, low.defined() ? le(low, expr) : make_bool(true)));
    ASSERT_TRUE(holds_at(points, high.defined() ? le(expr, high) : make_bool(true)));
    bounded += low.defined() && high.defined() && low != high;
  }
  EXPECT_GT(bounded, 230);
}

// Data of three types, at their extremes and between.
struct Data {
  Exprs vars = {make_var("a", Scalar::u8), make_var("b", Scalar::i8), make_var("c", Scalar::i32)};
  Points points;

  explicit Data(Random& random) : points(60) {
    for (Point& point : points) {
      point = point.with(vars[0], random.pick<int>({0, 1, 7, 127, 128, 200, 255}));
      point = point.with(vars[1], random.pick<int>({-128, -5, -1, 0, 2, 31, 127}));
      point = point.with(vars[2], random.pick<int>({INT32_MIN, -70000, -1, 0, 9, 256, INT32_MAX}));
    }
  }
};

TEST(ValueRange, HoldsEveryValueThoughArithmeticWraps) {
  Random random(12);
  const Data data(random);
  int narrowed = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    const Scalar type = random.narrow_type();
    const Expr expr = random.wrapping(type, data.vars, 3);
    const auto [low, high] = value_range(expr);
    ASSERT_TRUE(holds_at(data.points, le(make_int(low, type), expr)));
    ASSERT_TRUE(holds_at(data.points, le(expr, make_int(high, type))));
    narrowed += low != high && high - low < highest(type) - lowest(type);
  }
  EXPECT_GT(narrowed, 200);
}

TEST(Operations, ConstantsFoldToWhatTheyEvaluateTo) {
  Random random(13);
  const Data data(random);
  for (int trial = 0; trial < 2000; ++trial) {
    const Expr expr = random.wrapping(random.narrow_type(), data.vars, 3);
    const Point point = random.pick(data.points);
    Substitution constants;
    for (const auto& [var, value] : point.values) constants[var] = make_int(value, var.type());
    ASSERT_TRUE(as_integer(substitute(expr, constants)) == point(expr))
        << to_string(expr) << " at" << point.text();
  }
}

TEST(Operations, CastsOfCastsKeepTheirValue) {
  Random random(14);
  const Data data(random);
  for (int trial = 0; trial < 500; ++trial) {
    Expr folded = random.pick(data.vars);
    Expr written = folded;
    for (int step = 0; step < 3; ++step) {
      const Scalar type = random.narrow_type();
      folded = cast(type, folded);
      written = raw(Op::cast, type, {written});
    }
    ASSERT_TRUE(holds_at(data.points, same(folded, written)));
  }
}

TEST(StaysInRange, IsFalseJustWhereAnOperationOverflows) {
  const Var a = make_var("a");
  const Var b = make_var("b");
  const std::vector<Wide> edges = {INT64_MIN, -(Wide{1} << 32), -1, 0, 1, Wide{1} << 31, INT64_MAX};
  for (const Expr& expr : {a + b, a - b, a * b, a / b, a % b, -a, abs(a)}) {
    for (const Wide first : edges) {
      for (const Wide second : edges) {
        const Point point = Point().with(a, first).with(b, second);
        const bool fits = INT64_MIN <= point(expr) && point(expr) <= INT64_MAX;
        EXPECT_EQ(point(stays_in_range(expr)) != 0, fits) << to_string(expr) << point.text();
        EXPECT_EQ(point(holds_without_overflow(le(0, expr))) != 0, fits && point(expr) >= 0)
            << to_string(expr) << point.text();
      }
    }
  }
}

// A permutation, after a few splits, fusions, shifts and reversals.
IndexMap random_layout(const Ranges& logical, Random& random) {
  Ranges axes = logical;  // each `var` is a stored index here
  const auto take = [&] {
    std::swap(axes[random.between(0, axes.size() - 1)], axes.back());
    const Range axis = axes.back();
    axes.pop_back();
    return axis;
  };
  for (int steps = random.between(1, 3); steps > 0; --steps) {
    const auto [index, extent] = take();
    const int number = random.between(2, 4);
    const int step = random.between(0, axes.empty() ? 3 : 4);
    if (step <= 1) {
      axes.push_back({index / number, ceil_div(extent, number)});
      axes.push_back({index % number, number});
    } else if (step == 2) {
      axes.push_back({index + number, extent + number});
    } else if (step == 3) {
      axes.push_back({extent - 1 - index, extent});
    } else {
      const Range inner = take();
      axes.push_back({index * inner.extent + inner.var, extent * inner.extent});
    }
  }
  IndexMap map = {logical, {}};
  while (!axes.empty()) map.stored.push_back(take().var);
  return map;
}

// The contract refuses any other call.
bool splits_by_positive_sizes(const IndexMap& map, const Point& call) {
  for (const Expr& result : map.stored) {
    for (const Op op : {Op::div, Op::mod}) {
      for (const Expr& split : find_all(result, op)) {
        if (!contains_any(split[1], variables_of(map.logical)) && call(split[1]) <= 0) return false;
      }
    }
  }
  return true;
}

// Returns false if the map was refused.
bool check_inverse(const IndexMap& map, const Points& calls) {
  SCOPED_TRACE("i, j -> " + to_string(map.stored));
  const auto shape = stored_shape(map);
  if (!shape) return false;
  Ranges stored;
  for (const StoredExtent& extent : *shape) stored.push_back({make_var("s"), extent.value()});
  const auto inverse = invert(map, variables_of(stored));
  if (!inverse) return false;
  EXPECT_FALSE(find_collision(map));
  for (const Point& call : calls) {
    if (!splits_by_positive_sizes(map, call)) continue;
    const Points elements = spread({call}, map.logical);
    for (const Point& element : elements) {
      Point position = call;
      for (size_t axis = 0; axis < stored.size(); ++axis) {
        const Wide index = element(map.stored[axis]);
        EXPECT_TRUE(0 <= index && index < call(stored[axis].extent)) << element.text();
        position = position.with(stored[axis].var, index);
      }
      EXPECT_TRUE(position(inverse->is_element) != 0) << element.text();
      for (size_t axis = 0; axis < map.logical.size(); ++axis) {
        EXPECT_TRUE(position(inverse->logical[axis]) == element(map.logical[axis].var))
            << element.text();
      }
    }
    // So all the rest is padding.
    EXPECT_EQ(std::ranges::count_if(spread({call}, stored),
                                    [&](const Point& at) { return at(inverse->is_element) != 0; }),
              std::ssize(elements))
        << call.text();
  }
  return true;
}

class Invert : public testing::Test {
 protected:
  const Nest nest_;
  const Points calls_ = {
      Point().with(nest_.m, 0).with(nest_.n, 2), Point().with(nest_.m, 1).with(nest_.n, 1),
      Point().with(nest_.m, 5).with(nest_.n, 3), Point().with(nest_.m, 2).with(nest_.n, 8)};
};

TEST_F(Invert, UndoesALayoutAndTellsItsPadding) {
  Random random(15);
  constexpr int layouts = 50;
  int inverted = 0;
  for (int trial = 0; trial < layouts && !HasFailure(); ++trial) {
    const Ranges logical = {{nest_.i, random.pick<Expr>({nest_.m, 6})},
                            {nest_.j, random.pick<Expr>({nest_.n, 4})}};
    inverted += check_inverse(random_layout(logical, random), calls_);
  }
  EXPECT_GT(inverted, layouts * 3 / 4);
}

TEST_F(Invert, AcceptsAnArbitraryMapOnlyIfItIsOneToOne) {
  Random random(16);
  const auto& [m, n, i, j, vars, entry, calls] = nest_;
  int inverted = 0;
  for (int trial = 0; trial < 600 && !HasFailure(); ++trial) {
    const IndexMap map = {{{i, random.pick<Expr>({m, 4})}, {j, random.pick<Expr>({n, 2, 3})}},
                          {random.pick<Expr>({i, j, i / 2, i % 2, i + j, 2 * i + j}),
                           random.index({i, j, i, j, n}, 2)}};
    inverted += check_inverse(map, calls_);
  }
  EXPECT_GT(inverted, 15);
}

TEST_F(Invert, RefusesAMapWithACollisionAndFindsIt) {
  const auto& [m, n, i, j, vars, entry, calls] = nest_;
  for (const Exprs& stored : {Exprs{i + j}, {i / 2, j}, {i % 4, j}, {i * 3 + j}, {i, i}}) {
    const IndexMap map = {{{i, m}, {j, 4}}, stored};
    EXPECT_FALSE(invert(map, map_each(stored, [](const Expr&) { return make_var("s"); })));
    const auto collision = find_collision(map);
    ASSERT_TRUE(collision) << to_string(stored);
    const auto& [first, second] = *collision;
    EXPECT_NE(first, second);
    EXPECT_TRUE(map.apply({first[0], first[1]}) == map.apply({second[0], second[1]}));
  }
}

}  // namespace
}  // namespace stridegen::tir
