// The tiler for definitions on the CPU. It brings the stage into normal form, analyses
// its accesses, lists the tilings, prices each at a sample of calls, and keeps the best few as
// variants. The entry point evaluates the same cost model to choose among those. A stage without a
// reduction gets one tiling for each view that cpu_elementwise.cc asks for.
#include <algorithm>
#include <cmath>
#include <deque>
#include <numeric>
#include <random>

#include "lower/autoschedule/cpu_loops.h"
#include "lower/autoschedule/normal_form.h"
#include "lower/autoschedule/tiler/cost_model.h"
#include "lower/autoschedule/tiler/select_variants.h"
#include "lower/dot_products.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

constexpr size_t max_variants = 8;
constexpr size_t max_chunked_variants = 3;

// A long reduction with few results is cut into chunks for threads to share. Their size depends on
// the extents alone, so the result is the same on any number of threads. Some tests use tiny
// chunks, so that small calls have several.
int64_t chunk_terms(const Capabilities& capabilities) {
  return capabilities.tiling_seed % 4 == 3 ? 12 : 1 << 15;
}
constexpr int64_t min_chunks = 4;
constexpr int64_t max_chunked_results = 1024;

// One form of the stage, for the calls that meet a condition.
struct Version {
  Stage stage;
  Expr condition = make_bool(true);
  std::optional<Stage> combines_chunks;  // a stage that runs after it
};

// The stage in normal form: for any strides, and for compact pixels or planes if that makes a
// difference. Splitting an axis shows reuse but shortens a vector, so it is tried both ways.
std::vector<Version> normal_forms(const Stage& stage, const RuleContext& context) {
  std::vector<Version> versions;
  const bool has_pixels = context.views.has_strided_pixels({&stage, 1});
  for (const Expr& view : {make_bool(true), has_pixels ? context.views.dense({&stage, 1})
                                                       : context.views.compact_planes(stage)}) {
    if (!versions.empty() && is_true(view)) break;
    const Facts facts = context.graph.facts.with(view);
    const Stage merged = merge_axes(merge_reduction_ranges(stage, facts), facts);
    if (!versions.empty() && !has_pixels &&
        loops_of(merged).size() == loops_of(versions[0].stage).size())
      break;
    versions.push_back({merged, view});
    const Stage split = split_divided_axes(merged, facts);
    if (split.axes.size() > merged.axes.size()) versions.push_back({split, view});
    if (const auto groups = split_divided_range(merged, facts)) {
      const Expr divides = view && groups->condition;
      versions.push_back({merge_reduction_ranges(groups->stage, facts.with(divides)), divides});
    }
  }
  return versions;
}

// Versions for a last axis of symbolic extent that turns out to hold the channels of a pixel or the
// coordinates of a point. A matrix product has tilings for few columns without them.
void add_channel_counts(std::vector<Version>& versions, const Stage& stage,
                        const RuleContext& context) {
  const Expr reduction = main_reduction(stage);
  if (stage.axes.empty() || stage.axes.back().extent.op() != Op::variable ||
      (has_operand_reuse(stage.axes, reduction) &&
       !is_among(stage.axes.back().extent, extents_of(ranges_of(reduction)))))
    return;
  for (const Expr& view : context.views.channel_counts({&stage, 1})) {
    const Facts facts = context.graph.facts.with(view);
    if (facts.is_contradictory()) continue;
    versions.push_back(
        {merge_axes(merge_reduction_ranges(with_known_extents(stage, facts), facts), facts), view});
  }
}

Version in_chunks(const Version& whole, const RuleContext& context) {
  const Facts facts = context.graph.facts.with(whole.condition);
  const Ranges ranges = ranges_of(main_reduction(whole.stage));
  const Expr inner = product(extents_of({ranges.begin() + 1, ranges.end()}));
  const Expr size = simplify(max(chunk_terms(context.capabilities) / max(inner, 1), 1), facts);
  std::vector<Stage> stages =
      factor_reduction(whole.stage, ceil_div(ranges[0].extent, size), size, true);
  return {stages[0], whole.condition, stages[1]};
}

// How many terms of a 64-bit integer sum, such as a count or a picture's squared error, always fit
// in 32 bits. 0 for another reduction.
Wide terms_that_fit_32_bits(const Expr& sum) {
  if (sum->reducer != Reducer::sum || !is_integer(sum.scalar()) || bits(sum.scalar()) != 64)
    return 0;
  const ValueRange range = value_range(sum[0]);
  return INT32_MAX / std::max<Wide>({-range.low, range.high, 1});
}

// Versions that add in 32 bits, and so in twice the lanes, for the calls with few enough terms.
void add_narrow_sums(std::vector<Version>& versions, const RuleContext& context) {
  for (Version version : std::vector(versions)) {
    const Expr sum = main_reduction(version.stage);
    const Ranges ranges = ranges_of(sum);
    const Wide terms = terms_that_fit_32_bits(sum);
    if (terms < chunk_terms(context.capabilities) ||
        !is_rectangular(ranges, variables_of(version.stage.axes)))
      continue;
    const Expr narrow = reduce(Reducer::sum, ranges, term_in_type(Scalar::i32, sum[0]));
    version.stage.value = substitute(version.stage.value, {{sum, cast(sum.scalar(), narrow)}});
    version.condition =
        version.condition && le(product(extents_of(ranges)), static_cast<int64_t>(terms));
    versions.push_back(version);
  }
}

// The same for the chunks of a longer sum. Nothing if a chunk's terms may not fit.
std::optional<Version> in_narrow_chunks(Version whole, const RuleContext& context) {
  const Expr sum = main_reduction(whole.stage);
  const int64_t terms = chunk_terms(context.capabilities);
  if (terms_that_fit_32_bits(sum) < terms) return std::nullopt;
  const Ranges ranges = ranges_of(sum);
  const Expr narrow = reduce(Reducer::sum, ranges, term_in_type(Scalar::i32, sum[0]));
  const Expr value = std::exchange(whole.stage.value, narrow);
  whole.condition =
      whole.condition && le(product(extents_of({ranges.begin() + 1, ranges.end()})), terms);
  Version chunked = in_chunks(whole, context);
  Stage& last = *chunked.combines_chunks;
  const Expr of_chunks = main_reduction(last);
  const Expr wide = reduce(Reducer::sum, ranges_of(of_chunks), cast(sum.scalar(), of_chunks[0]));
  last.value = substitute(value, {{sum, wide}});
  return chunked;
}

// Memory delivers a few long streams faster than many short ones: by half on Zen 3, for rows of
// 2 KiB. So in a large operand, each row of a tile of dot products runs through a block of adjacent
// rows. Their number is odd, to keep the streams in different cache sets.
constexpr int spread_of_rows = 15;

// In which calls that pays.
Expr suits_spread_rows(const IterationSpace& space, const Tiling& tiling,
                       const Capabilities& capabilities) {
  constexpr int min_terms = 128;
  constexpr int max_terms = 2048;
  constexpr int min_blocks = 8;
  if (tiling.form != Tiling::Form::dots || tiling.rows.count < 2 || tiling.inner.loops != 0 ||
      tiling.has_short_sums || space.bounding != 0 || space.loops.size() != space.rank() + 1)
    return make_bool(false);
  const Expr& terms = space.loops.back().extent;
  const Expr rows = product(extents_of(space.ranges_in(tiling.rows.loops)));
  if (capabilities.has_test_sizes()) return le(spread_of_rows, rows);
  return simplify(le(min_terms, terms) && le(terms, max_terms) &&
                      le(min_blocks * spread_of_rows * tiling.rows.count, rows) &&
                      le(capabilities.caches.l2 / 4, rows * terms),
                  space.facts);
}

// The candidates for some versions of a stage, priced at the same sample calls.
class Pool {
 public:
  Pool(std::vector<Version> versions, std::vector<SampleCall> calls, const Facts& facts,
       const Exprs& free_strides, const Capabilities& capabilities,
       Placement placement = Placement::alone, size_t fused_axes = 0)
      : versions_(std::move(versions)),
        calls_(std::move(calls)),
        capabilities_(capabilities),
        placement_(placement) {
    for (size_t version = 0; version < versions_.size(); ++version) {
      const IterationSpace& space = spaces_.emplace_back(analyze_accesses(
          versions_[version].stage, facts.with(versions_[version].condition), fused_axes));
      models_.emplace_back(space, calls_, capabilities);
      for (const Tiling& tiling : candidate_tilings(space, free_strides, capabilities, placement_))
        add(version, tiling);
    }
  }

  [[nodiscard]] std::vector<size_t> select(size_t count, double share_of_calls = 1) const {
    if (capabilities_.is_for_tests()) return select_at_random(count);
    return select_variants(prices_, count, share_of_calls);
  }

  [[nodiscard]] const Expr& condition_of(size_t position) const {
    return candidates_[position].condition;
  }

  [[nodiscard]] TiledStage scheduled(size_t position, int spread = 1) const {
    Tiling tiling = candidates_[position].tiling;
    tiling.spread = spread;
    return schedule_tiling(spaces_[candidates_[position].version], tiling, capabilities_,
                           placement_);
  }

  // Adds the best candidates to the group, for the calls that meet `condition`. Returns the
  // position of the variant that the first sample call runs.
  size_t add_variants(Group& group, size_t count, const Expr& condition,
                      double share_of_calls) const {
    const std::vector<size_t> kept = select(count, share_of_calls);
    const Var choice = make_var("cheapest");
    if (kept.size() > 1) group.prologue = block({group.prologue, Let{choice, choice_among(kept)}});
    const auto at_first_call = [&](size_t position) { return prices_[position].log_cycles[0]; };
    const size_t best = *std::ranges::min_element(kept, {}, at_first_call);
    size_t typical = 0;
    for (size_t i = 0; i < kept.size(); ++i) {
      const Candidate& candidate = candidates_[kept[i]];
      const Expr is_chosen =
          i + 1 == kept.size()
              ? condition
              : condition && eq(choice, static_cast<int64_t>(i)) && candidate.condition;
      const Expr spreads =
          versions_[candidate.version].combines_chunks
              ? make_bool(false)
              : suits_spread_rows(spaces_[candidate.version], candidate.tiling, capabilities_);
      if (kept[i] == best) typical = group.variants.size() + (as_integer(spreads) ? 0 : 1);
      if (!is_false(spreads))
        group.variants.emplace_back(variant_of(kept[i], spread_of_rows)).condition =
            is_chosen && spreads;
      if (!is_true(spreads)) group.variants.emplace_back(variant_of(kept[i])).condition = is_chosen;
    }
    return typical;
  }

  // The few best of each form, at the first sample call, and the very best first.
  [[nodiscard]] std::vector<PricedSchedule> best_candidates() const {
    constexpr int of_each_form = 3;
    std::vector<size_t> order(candidates_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](size_t i) { return prices_[i].log_cycles[0]; });
    std::map<Tiling::Form, int> listed;
    std::vector<PricedSchedule> best;
    for (const size_t i : order) {
      const double cycles = std::exp(prices_[i].log_cycles[0]);
      if (std::isfinite(cycles) && ++listed[candidates_[i].tiling.form] <= of_each_form)
        best.push_back({variant_of(i).full_name(), cycles, scheduled(i).stage});
    }
    return best;
  }

 private:
  struct Candidate {
    size_t version = 0;
    Tiling tiling;
    Expr condition;
  };

  void add(size_t version, const Tiling& tiling) {
    const Expr condition = versions_[version].condition && tiling.condition;
    auto [known, is_new] = meets_.try_emplace(condition);
    for (size_t call = 0; is_new && call < calls_.size(); ++call)
      known->second.push_back(calls_[call](condition) != 0);
    PricedCandidate price = {models_[version].cycles_of(tiling),
                             models_[version].code_size_of(tiling),
                             is_true(condition) || placement_ == Placement::in_block ||
                                 placement_ == Placement::in_tile};
    for (size_t call = 0; call < calls_.size(); ++call) {
      double& cycles = price.log_cycles[call];
      cycles = known->second[call] ? std::log(std::max(cycles, 1.0)) : INFINITY;
    }
    candidates_.push_back({version, tiling, condition});
    prices_.push_back(std::move(price));
  }

  // Any candidate, with each form equally likely, and scalar code for the calls that it cannot
  // take.
  [[nodiscard]] std::vector<size_t> select_at_random(size_t count) const {
    std::map<Tiling::Form, std::vector<size_t>> by_form;
    for (size_t i = 0; i < candidates_.size(); ++i) {
      if (count > 1 || prices_[i].is_general) by_form[candidates_[i].tiling.form].push_back(i);
    }
    std::mt19937_64 random(capabilities_.tiling_seed + candidates_.size());
    const std::vector<size_t>& some =
        std::next(by_form.begin(), static_cast<ptrdiff_t>(random() % by_form.size()))->second;
    const size_t chosen = some[random() % some.size()];
    return prices_[chosen].is_general ? std::vector{chosen} : std::vector{chosen, size_t{0}};
  }

  // The position among `kept` of the cheapest one that may run. The last always may.
  [[nodiscard]] Expr cheapest_of(const std::vector<size_t>& kept) const {
    const auto cycles_of = [&](size_t i) {
      const Candidate& candidate = candidates_[kept[i]];
      return models_[candidate.version].formula_for(candidate.tiling);
    };
    Expr position = static_cast<int64_t>(kept.size() - 1);
    Expr least = cycles_of(kept.size() - 1);
    for (size_t i = 0; i + 1 < kept.size(); ++i) {
      const Expr cycles = cycles_of(i);
      const Expr is_better = candidates_[kept[i]].condition && lt(cycles, least);
      position = tir::select(is_better, static_cast<int64_t>(i), position);
      least = tir::select(is_better, cycles, least);
    }
    return position;
  }

  // Evaluating the model takes longer than a tiny call does. So if every extent is small, the call
  // takes the first variant that it may, in the order of their cost for one such size.
  [[nodiscard]] Expr choice_among(const std::vector<size_t>& kept) const {
    if (capabilities_.is_for_tests()) return 0;
    constexpr int max_tiny_extent = 32;
    Expr is_tiny = make_bool(true);
    Expr constants = 1;
    for (const Expr& extent : spaces_[0].typical_extents) {
      if (as_integer(extent)) {
        constants = constants * extent;
      } else {
        is_tiny = is_tiny && le(extent, max_tiny_extent);
      }
    }
    if (as_integer(constants) > max_tiny_extent * max_tiny_extent) return cheapest_of(kept);
    const std::vector<SampleCall> tiny = {calls_[0].capped(max_tiny_extent / 2.0)};
    std::vector<double> cycles;
    for (const size_t i : kept) {
      const CostModel model(spaces_[candidates_[i].version], tiny, capabilities_);
      cycles.push_back(model.cycles_of(candidates_[i].tiling)[0]);
    }
    std::vector<size_t> order(kept.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::ranges::greater(), [&](size_t i) { return cycles[i]; });
    Expr position = static_cast<int64_t>(kept.size() - 1);
    for (const size_t i : order)
      position = tir::select(candidates_[kept[i]].condition, static_cast<int64_t>(i), position);
    return is_true(is_tiny) ? cheapest_of(kept) : if_else(is_tiny, position, cheapest_of(kept));
  }

  [[nodiscard]] Variant variant_of(size_t position, int spread = 1) const {
    const auto& [version, tiling, condition] = candidates_[position];
    const auto [stage, prologue] = scheduled(position, spread);
    Variant variant = {.name = to_string(tiling.form),
                       .condition = condition,
                       .stages = {stage},
                       .prologue = prologue};
    if (tiling.form != Tiling::Form::scalar) {
      variant.detail = fmt::format(
          "{}{}x{}", tiling.rows.count,
          tiling.inner.loops != 0 ? fmt::format("x{}", tiling.inner.count) : "", tiling.width());
    }
    if (spread > 1) variant.detail += "_spread";
    if (const auto& last = versions_[version].combines_chunks) {
      variant.detail = variant.full_name();
      variant.name = "long";
      variant.stages.push_back(*last);
      variant.temporaries = {renew_first_target(variant.stages)};
      // It has a tiny part of the work, so scalar code will do.
      ScheduleWriter write(variant.stages.back());
      in_summation_blocks(write, *last, ranges_of(main_reduction(*last)));
    }
    return variant;
  }

  std::vector<Version> versions_;
  std::vector<SampleCall> calls_;
  const Capabilities& capabilities_;
  Placement placement_;
  std::deque<IterationSpace> spaces_;
  std::deque<CostModel> models_;
  std::vector<Candidate> candidates_;
  std::vector<PricedCandidate> prices_;
  ExprMap<std::vector<bool>> meets_;  // for a condition, whether each sample call meets it
};

// Sample calls that all have the estimated values.
std::vector<SampleCall> calls_with(const Substitution& estimates, const Stage& stage,
                                   const Facts& facts, const Exprs& free_strides) {
  std::vector<SampleCall> calls =
      sample_calls(stage, typical_extents_of(stage), facts, free_strides);
  for (SampleCall& call : calls) {
    for (const auto& [var, value] : estimates) call.set(var, static_cast<double>(value->integer));
  }
  return calls;
}

// Sample calls that meet `wanted`, with a few for each version, however rare its condition is.
std::vector<SampleCall> calls_for(const Stage& stage, const std::vector<Version>& versions,
                                  const RuleContext& context, const Expr& wanted) {
  constexpr size_t calls_of_each_version = 8;
  const Facts& facts = context.graph.facts;
  const Exprs extents = typical_extents_of(stage);
  std::vector<SampleCall> calls = sample_calls(stage, extents, facts, context.graph.free_strides,
                                               wanted, context.graph.estimates);
  for (const Version& version : versions) {
    if (is_true(version.condition) || calls.empty()) continue;
    const std::vector<SampleCall> own = sample_calls(
        stage, extents, facts, context.graph.free_strides, wanted && version.condition);
    calls.insert(calls.end(),
                 own.end() - static_cast<ptrdiff_t>(std::min(own.size(), calls_of_each_version)),
                 own.end());
  }
  return calls;
}

// The symbols that are small in a reduction over the channels of pixels or the coordinates of
// points, or in a batch of products of small matrices. None for other reductions.
Exprs symbols_that_may_be_small(const Stage& stage) {
  const Expr reduction = main_reduction(stage);
  const Ranges ranges = ranges_of(reduction);
  if (stage.axes.empty() || ranges.size() > 1) return {};
  const bool is_product = has_operand_reuse(stage.axes, reduction);
  const auto has_short_rows = [&](const Expr& access) {
    return access->buffer->rank() > 1 && indices_of(access).back() == ranges[0].var &&
           (is_product || contains(access, stage.axes.back().var));
  };
  const Exprs loads = find_all(reduction[0], Op::load);
  if (std::ranges::none_of(loads, has_short_rows)) return {};
  Exprs symbols = {ranges[0].extent};
  if (is_product) {
    const auto is_batched = [&](const Expr& each) { return contains(each, stage.axes[0].var); };
    if (stage.axes.size() != 3 || !std::ranges::all_of(loads, is_batched)) return {};
    symbols.insert(symbols.end(), {stage.axes[1].extent, stage.axes[2].extent});
  }
  const auto is_symbol = [&](const Expr& each) {
    return each.op() == Op::variable && each != stage.axes[0].extent &&
           is_known_before(each, loops_of(stage));
  };
  return std::ranges::all_of(symbols, is_symbol) ? symbols : Exprs();
}

// One variant for each small value of those, as if the kernel had declared it.
void add_small_variants(Group& group, const Stage& stage, const RuleContext& context) {
  const Exprs symbols = symbols_that_may_be_small(stage);
  for (int count = 2; count <= max_channels && !symbols.empty(); ++count) {
    const Expr is_small = all_of(map_each(symbols, [&](const Expr& symbol) {
      return context.views.with_channels({&stage, 1}, symbol, count);
    }));
    const Facts facts = context.graph.facts.with(is_small);
    if (facts.is_contradictory()) continue;
    const Stage known = merge_axes(with_known_extents(stage, facts), facts);
    Pool({{known}}, sample_calls(known, typical_extents_of(known), facts, {}), facts, {},
         context.capabilities)
        .add_variants(group, 1, is_small, 1);
    Variant& variant = group.variants.back();
    variant.detail = fmt::format("{}_{}", variant.full_name(), count);
    variant.name = "small";
  }
}

void add_chunked_variants(Group& group, const Stage& stage, const std::vector<Version>& versions,
                          const RuleContext& context) {
  const Ranges ranges = ranges_of(main_reduction(stage));
  if (!is_rectangular(ranges, variables_of(stage.axes)) || !stage.ordered.empty()) return;
  const Facts& facts = context.graph.facts;
  const Expr is_long =
      all_positive(extents_of(ranges)) &&
      le(min_chunks * chunk_terms(context.capabilities), product(extents_of(ranges))) &&
      le(product(extents_of(stage.axes)), max_chunked_results);
  if (is_false(simplify(is_long, facts))) return;
  std::vector<SampleCall> calls = calls_for(stage, versions, context, is_long);
  if (calls.empty()) return;
  // A reduction to a few results is usually long. Otherwise that is rare.
  const double share_of_long_calls = as_integer(product(extents_of(stage.axes))) ? 1
                                     : stage.axes.size() == 1                    ? 0.3
                                                                                 : 0.02;
  std::vector<Version> chunked;
  for (const Version& version : versions) {
    chunked.push_back(in_chunks(version, context));
    if (const auto narrow = in_narrow_chunks(version, context)) chunked.push_back(*narrow);
  }
  Pool(chunked, std::move(calls), facts, context.graph.free_strides, context.capabilities)
      .add_variants(group, max_chunked_variants, is_long, share_of_long_calls);
}

}  // namespace

void tile_attached(Stage& stage, const Facts& facts, const Capabilities& capabilities,
                   size_t fused_axes, const Substitution& estimates) {
  if (loops_of(stage).empty()) return;
  if (loops_of(stage).size() + 1 >= max_analyzed_loops) {
    ScheduleWriter write(stage);
    if (main_reduction(stage).defined())
      in_summation_blocks(write, stage, ranges_of(main_reduction(stage)));
    return;
  }
  const Pool pool({{stage}}, calls_with(estimates, stage, facts, {}), facts, {}, capabilities,
                  Placement::attached, fused_axes);
  stage = pool.scheduled(pool.select(1)[0]).stage;
}

Stage tile_elementwise(const Stage& given, const Facts& facts, const Capabilities& capabilities,
                       Calls calls) {
  if (given.axes.empty() || given.axes.size() + 1 >= max_analyzed_loops) return given;
  const Stage stage = without_broadcast_subscripts(given, facts);
  const Pool pool({{stage}}, sample_calls(stage, typical_extents_of(stage), facts, {}), facts, {},
                  capabilities, calls == Calls::rare ? Placement::fallback : Placement::alone);
  return pool.scheduled(pool.select(1)[0]).stage;
}

std::vector<PricedSchedule> elementwise_candidates(const Stage& stage, const Facts& facts,
                                                   const RuleContext& context) {
  if (stage.axes.empty() || stage.axes.size() + 1 >= max_analyzed_loops) return {};
  return Pool({{stage}},
              sample_calls(stage, typical_extents_of(stage), facts, {}, make_bool(true),
                           context.graph.estimates),
              facts, {}, context.capabilities)
      .best_candidates();
}

Expr tile_in_block(Stage& stage, const Facts& facts, const Exprs& free_strides,
                   const Capabilities& capabilities, const Substitution& estimates) {
  if (loops_of(stage).size() + 1 >= max_analyzed_loops) return make_bool(false);
  const Pool pool({{stage}}, calls_with(estimates, stage, facts, free_strides), facts, {},
                  capabilities, estimates.empty() ? Placement::in_block : Placement::in_tile);
  const size_t best = pool.select(1)[0];
  stage = pool.scheduled(best).stage;
  return pool.condition_of(best);
}

Group reduction_on_cpu(const Stage& stage, const RuleContext& context) {
  const Facts& facts = context.graph.facts;
  const Exprs& free_strides = context.graph.free_strides;
  Group group = {.rule = has_operand_reuse(stage.axes, main_reduction(stage)) ? Rule::contraction
                                                                              : Rule::reduction};
  if (loops_of(stage).size() + stage.axes.size() + 2 >= max_analyzed_loops) {
    tile_attached(group.variants.emplace_back().stages.emplace_back(stage), facts,
                  context.capabilities, 0);
    return group;
  }
  std::vector<Version> versions = normal_forms(stage, context);
  add_channel_counts(versions, stage, context);
  add_small_variants(group, stage, context);
  add_chunked_variants(group, stage, versions, context);
  add_narrow_sums(versions, context);
  const Pool pool(versions, calls_for(stage, versions, context, make_bool(true)), facts,
                  free_strides, context.capabilities);
  group.typical = pool.add_variants(group, max_variants, make_bool(true), 1);
  if (context.lists_candidates) group.candidates = pool.best_candidates();
  return group;
}

}  // namespace stridegen::lower
