#include <numeric>

#include "check.h"
#include "simd/split_kernels.h"

namespace briskfit::checks {
namespace {

void check_rank_lists(Inputs& inputs, size_t count, int least, int spread) {
  Case test("split.extent, around, list_between and partition",
            {{"count", count}, {"least", least}, {"spread", spread}});
  const SplitKernels& split = kernels().split;
  Ids ranks = inputs.wholes<int32_t>(count, least, least + spread), sorted = ranks;
  std::sort(sorted.begin(), sorted.end());
  const auto any_rank = [&] { return sorted[inputs.below(count)]; };
  for (size_t turn = 0; turn < count; ++turn) {
    std::rotate(ranks.begin(), ranks.begin() + 1, ranks.end());
    int32_t low, high;
    split.extent(ranks.data(), count, &low, &high);
    test.equal("the least", low, sorted.front());
    test.equal("the greatest", high, sorted.back());

    const int32_t bound = any_rank() - int32_t(turn % 2);
    if (sorted.front() <= bound && bound < sorted.back()) {
      const auto next = std::upper_bound(sorted.begin(), sorted.end(), bound);
      split.around(ranks.data(), count, bound, &low, &high);
      test.equal("the rank below", low, next[-1]);
      test.equal("the rank above", high, next[0]);
    }

    const int32_t other = turn % 3 == 0 ? -1 : any_rank();
    Ids ids(count + kPadding), between;
    for (size_t i = 0; i < count; ++i) {
      if (bound <= ranks[i] && ranks[i] <= other) between.push_back(int32_t(i));
    }
    test.lists(ids, split.list_between(ranks.data(), count, bound, other, ids.data()), between);

    Ids rows = inputs.ids(count, 1 << 30), spare(count + kPadding), sides[2];
    for (size_t i = 0; i < count; ++i)
      sides[ranks[i] > bound && ranks[i] != other].push_back(rows[i]);
    test.equal("the size of the left side",
               split.partition(rows.data(), ranks.data(), count, bound, other, spare.data()),
               sides[0].size());
    sides[0].insert(sides[0].end(), sides[1].begin(), sides[1].end());
    test.expect("both sides keep their order", rows == sides[0]);
  }
}

struct Recipe {
  size_t rows, lanes;
  size_t classes;  // None for regression.
  bool uneven, limited;
};

Case case_of(const char* kernel, const Recipe& recipe) {
  return Case(kernel, {{"rows", recipe.rows},
                       {"lanes", recipe.lanes},
                       {"classes", recipe.classes},
                       {"uneven", recipe.uneven},
                       {"limited", recipe.limited}});
}

// The rows on the left of a split.
struct Side {
  double rows = 0, weight = 0;
  double gap = 0;  // |D|
};

// A node's rows, in order of slot. Weights and amounts have few bits, so their sums are exact.
struct Node {
  Ids slots, ends, ranks;  // Ranks are by lane, and then by row.
  Doubles weights, amounts, totals, means;
  SplitNode summary;
  double steepest;  // No row adds more to the bound on |D|, for a unit of weight.
  double rounding;  // The most that it can change |D| by.

  Node(Inputs& inputs, const Recipe& recipe) : weights(recipe.rows, 1), amounts(recipe.rows) {
    const size_t rows = recipe.rows, slot_count = std::max<size_t>(recipe.classes, 1);
    const bool by_class = recipe.classes > 0;
    slots = inputs.ids(rows, slot_count);
    std::sort(slots.begin(), slots.end());
    for (int32_t slot = 0; slot < int32_t(slot_count); ++slot)
      ends.push_back(int32_t(std::upper_bound(slots.begin(), slots.end(), slot) - slots.begin()));

    // A mean of either sign, and far from zero, takes part in the bounds.
    const int center = 40 * (int(inputs.below(3)) - 1);
    Doubles values = by_class ? Doubles(rows, 1) : inputs.wholes(rows, center - 50, center + 50);
    std::sort(values.begin(), values.end());
    totals.resize(slot_count);
    double mass = 0;
    for (size_t i = 0; i < rows; ++i) {
      if (recipe.uneven) weights[i] = std::ldexp(1.0 + i % 7, -int(inputs.below(20)));
      totals[slots[i]] += amounts[i] = weights[i] * values[i];
      mass += std::abs(amounts[i]);
    }
    const double weight = std::accumulate(weights.begin(), weights.end(), 0.0);
    for (double total : totals) means.push_back(total / weight);
    const double widest =
        by_class ? std::sqrt(2.0) : std::max({values.back() - means[0], means[0] - values[0], 1.0});
    steepest = by_class ? widest : std::max(values.back(), -values[0]) + std::abs(means[0]);
    rounding = (rows + 8) * kEpsilon<double> * mass;
    summary = {rows, slot_count, weight, means.data(), widest, 1, 0, by_class};
    for (size_t lane = 0; lane < recipe.lanes; ++lane) add_column(inputs);
    if (recipe.limited) {
      // Some split of the first lane meets the limit on weight exactly.
      const double left = left_of(0, rank(0, inputs.below(rows))).weight;
      summary.least_weight = inputs.below(2) * std::min(left, weight - left);
      summary.least_rows = double(1 + inputs.below(4));
    }
  }
  Node(const Node&) = delete;

  // A column that follows the targets, up or down, brings gains close to their bounds.
  void add_column(Inputs& inputs) {
    const size_t rows = slots.size(), kind = inputs.below(6), least = inputs.below(1000);
    for (size_t i = 0; i < rows; ++i) {
      const size_t choices[] = {0, inputs.below(4), inputs.below(3 * rows),
                                i, rows - i,        i + inputs.below(9)};
      ranks.push_back(int32_t(least + choices[kind]));
    }
  }

  int32_t rank(size_t lane, size_t i) const { return ranks[lane * summary.rows + i]; }

  Side left_of(size_t lane, int32_t bound) const {
    Side left;
    for (size_t i = 0; i < summary.rows; ++i) {
      if (rank(lane, i) > bound) continue;
      left.rows += 1;
      left.weight += weights[i];
    }
    for (size_t slot = 0, i = 0; slot < summary.slots; ++slot) {
      double total = 0;
      for (; i < size_t(ends[slot]); ++i) total += rank(lane, i) <= bound ? amounts[i] : 0;
      const double gap = total - left.weight * means[slot];
      left.gap += gap * gap;
    }
    left.gap = std::sqrt(left.gap);
    return left;
  }

  static double gain(double gap, double left, double right) {
    return gap > 0 ? gap * gap / left + gap * gap / right : 0;
  }
  double least_gain(Side left) const {
    return gain(left.gap - rounding, left.weight, summary.weight - left.weight);
  }

  void compare_gain(Case& test, double got, Side left) const {
    const double right = summary.weight - left.weight;
    if (std::min(left.rows, summary.rows - left.rows) < summary.least_rows ||
        std::min(left.weight, right) < summary.least_weight)
      return test.equal("the gain of a split that is not allowed", got, -kInf);
    test.between("a gain", got, least_gain(left), gain(left.gap + rounding, left.weight, right));
  }
};

// Adds a lane's values to `seen`, and returns their greatest.
double note_lane(const Doubles& values, size_t lane, Doubles& seen) {
  double greatest = -kInf;
  for (size_t at = lane; at < values.size(); at += kSplitLanes) {
    seen.push_back(values[at]);
    greatest = std::max(greatest, values[at]);
  }
  return greatest;
}

void check_few_gains(Inputs& inputs, const Recipe& recipe, Doubles& seen) {
  Case test = case_of("split.few_gains", recipe);
  const Node node(inputs, recipe);
  Doubles ranks(recipe.rows * kSplitLanes), gains(ranks.size()), best(kSplitLanes);
  for (size_t at = 0; at < ranks.size(); ++at)
    ranks[at] = node.rank(std::min(at % kSplitLanes, recipe.lanes - 1), at / kSplitLanes);
  const unsigned varied =
      kernels().split.few_gains(node.summary, recipe.lanes, ranks.data(), node.weights.data(),
                                node.amounts.data(), node.ends.data(), gains.data(), best.data());
  for (size_t lane = 0; lane < recipe.lanes; ++lane) {
    bool varies = false;
    for (size_t i = 0; i < recipe.rows; ++i) {
      node.compare_gain(test, gains[i * kSplitLanes + lane],
                        node.left_of(lane, node.rank(lane, i)));
      varies |= node.rank(lane, i) != node.rank(lane, 0);
    }
    test.equal("a bit of the varied lanes", varied >> lane & 1, varies);
    test.equal("the best gain", best[lane], note_lane(gains, lane, seen));
  }
}

size_t bin_of(const Bins& bins, size_t lane, int32_t rank) {
  return size_t(rank + bins.offsets[lane]) >> bins.shifts[lane];
}
int32_t last_rank_in(const Bins& bins, size_t lane, size_t bin) {
  return int32_t((bin + 1) << bins.shifts[lane]) - 1 - bins.offsets[lane];
}

// As bin_gains needs, the least rank has the first bin to itself.
Bins choose_bins(Inputs& inputs, const Node& node, size_t lanes) {
  const SplitNode& summary = node.summary;
  Bins bins{nullptr, 0,  (summary.by_class ? summary.slots : 3) + (summary.least_rows > 1),
            {},      {}, {}};
  for (size_t lane = 0; lane < lanes; ++lane) {
    const auto first = node.ranks.begin() + lane * summary.rows;
    const auto [low, high] = std::minmax_element(first, first + summary.rows);
    bins.shifts[lane] = int32_t(inputs.below(7));
    bins.offsets[lane] = (1 << bins.shifts[lane]) - 1 - *low;
    bins.last[lane] = double(bin_of(bins, lane, *high));
    bins.count = std::max(bins.count, bin_of(bins, lane, *high) + 1);
  }
  return bins;
}

Doubles expected_cells(const Node& node, size_t lanes, const Bins& bins) {
  Doubles cells(bins.count * bins.width * kSplitLanes);
  for (size_t lane = 0; lane < lanes; ++lane) {
    for (size_t i = 0; i < node.summary.rows; ++i) {
      const size_t bin = bin_of(bins, lane, node.rank(lane, i));
      const auto cell = [&](size_t which) -> double& {
        return cells[(bin * bins.width + which) * kSplitLanes + lane];
      };
      cell(node.summary.by_class ? node.slots[i] : node.amounts[i] < 0) += node.amounts[i];
      if (!node.summary.by_class) cell(2) += node.weights[i];
      if (node.summary.least_rows > 1) cell(bins.width - 1) += 1;
    }
  }
  return cells;
}

void compare_lane_of_bins(Case& test, const Node& node, const Bins& bins, size_t lane,
                          const Doubles& gains, const Doubles& bounds) {
  std::vector<Side> after(bins.count);
  Side before;
  for (size_t b = 0; b < bins.count; before = after[b++]) {
    after[b] = node.left_of(lane, last_rank_in(bins, lane, b));
    node.compare_gain(test, gains[b * kSplitLanes + lane], after[b]);
    // A bound of infinity would be true as well, but of no use.
    const double bound = bounds[b * kSplitLanes + lane], own = after[b].weight - before.weight;
    const double reach = before.gap + node.steepest * own + node.rounding;
    if (b == 0 || own == 0) {
      test.equal("the bound of a bin with no split", bound, -kInf);
    } else if (const double right = node.summary.weight - after[b].weight; right > 0) {
      test.between("a bound", bound, 0, Node::gain(reach, before.weight, right));
    } else {
      test.expect("the last bin's bound is finite", std::isfinite(bound));
    }
  }
  for (size_t i = 0; i < node.summary.rows; ++i) {
    const size_t b = bin_of(bins, lane, node.rank(lane, i));
    const Side left = node.left_of(lane, node.rank(lane, i));
    if (left.rows == after[b].rows) continue;
    test.between("the bound on a split within a bin", bounds[b * kSplitLanes + lane],
                 node.least_gain(left), kInf);
  }
}

void check_bins(Inputs& inputs, const Recipe& recipe, Doubles& seen) {
  Case test = case_of("split.fill_bins and bin_gains", recipe);
  const Node node(inputs, recipe);
  Bins bins = choose_bins(inputs, node, recipe.lanes);
  Doubles expected = expected_cells(node, recipe.lanes, bins), cells(expected.size(), std::nan(""));
  bins.cells = cells.data();
  kernels().split.fill_bins(node.summary, recipe.lanes, node.ranks.data(), node.slots.data(),
                            node.weights.data(), node.amounts.data(), bins);
  test.expect("the cells have the totals of their bins", cells == expected);

  Doubles gains(bins.count * kSplitLanes), bounds(gains.size()), best(2 * kSplitLanes);
  kernels().split.bin_gains(node.summary, recipe.lanes, bins, gains.data(), bounds.data(),
                            best.data());
  const size_t stride = bins.width * kSplitLanes;
  for (size_t at = stride; at < expected.size(); ++at) expected[at] += expected[at - stride];
  test.expect("the cells have running totals", cells == expected);
  for (size_t lane = 0; lane < recipe.lanes; ++lane) {
    compare_lane_of_bins(test, node, bins, lane, gains, bounds);
    test.equal("the best gain", best[lane], note_lane(gains, lane, seen));
    test.equal("the best bound", best[kSplitLanes + lane], note_lane(bounds, lane, seen));
  }
}

// Gains that differed in their last bit could give another tree on another CPU.
void check_agreement(const Doubles& seen) {
  static Doubles first;
  if (first.empty()) {
    first = seen;
    return;
  }
  Case test("split.few_gains and bin_gains", {});
  test.expect("the values are those of the first instruction set", seen == first);
}

}  // namespace

void check_split_kernels() {
  Inputs inputs;
  for (size_t count : kLengths) {
    constexpr int kTop = std::numeric_limits<int32_t>::max();
    check_rank_lists(inputs, count, 0, 3);
    check_rank_lists(inputs, count, 0, kTop - 1);
    check_rank_lists(inputs, count, kTop - 200, 200);
  }
  Doubles seen;
  for (size_t classes : {0, 2, 5}) {
    for (bool uneven : {false, true}) {
      for (bool limited : {false, true}) {
        for (size_t lanes = 1; lanes <= kSplitLanes; ++lanes) {
          for (size_t rows : {1, 2, 3, 4, 5, 7, 8, 9, 24})
            check_few_gains(inputs, {rows, lanes, classes, uneven, limited}, seen);
          // Rows fill the bins 128 at a time.
          for (size_t rows : {size_t{2}, size_t{9}, size_t{40}, 127 + lanes % 3})
            check_bins(inputs, {rows, lanes, classes, uneven, limited}, seen);
        }
        check_bins(inputs, {300, 5, classes, uneven, limited}, seen);
      }
    }
  }
  check_agreement(seen);
}

}  // namespace briskfit::checks
