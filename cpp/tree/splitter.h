// The best split of one node on one column: every threshold between two of its values is tried.
// Missing values go to whichever side gains more, or form a side of their own.
#pragma once

#include <optional>

#include "tree/node_targets.h"
#include "tree/ranked_columns.h"

namespace briskfit {

// A side so light that the subtraction loses it counts as the lightest that would show.
inline double far_weight(const NodeTargets& node, double near_weight) {
  return std::max(node.weight - near_weight, node.weight * 0x1p-53);
}

// A value between two adjacent floats can round up to the higher, which must go right.
inline double held_between(double threshold, double low, double high) {
  return threshold >= low && threshold < high ? threshold : low;
}

// A row's rank, and its number within the node.
using Item = std::uint64_t;
inline Item item_of(Rank rank, size_t i) { return Item{rank} << 32 | i; }
inline Rank rank_of(Item item) { return static_cast<Rank>(item >> 32); }
inline size_t number_of(Item item) { return static_cast<std::uint32_t>(item); }

class ItemSorter {
 public:
  // Takes items whose ranks are counted from `low`, and returns them sorted, with their own ranks.
  Item* sort(Item* items, size_t count, Rank low, Rank high);

 private:
  Buffer<Item> spare_;
};

struct LeafLimits {
  size_t rows = 1;
  double weight = 0;

  // Whether a near side with these rows and this weight leaves both sides large enough.
  bool allow(const NodeTargets& node, size_t near_rows, double near_weight) const {
    return (near_rows >= rows) & (node.rows.size() - near_rows >= rows) & (near_weight >= weight) &
           (far_weight(node, near_weight) >= weight);
  }
};

struct Split {
  double gain = -kInfinity;    // -infinity if no split is allowed.
  double drawn_threshold = 0;  // If thresholds are random.
  Rank last_left = 0, first_right = 0;
  bool is_constant = true;  // The column has one value in this node.
  bool has_missing = false, missing_left = false;
};

// Gains closer than this are tied. The lower threshold then wins, and the column drawn first.
inline double tie_margin(const NodeTargets& node) {
  const double scale = node.targets->are_classes() ? 1 : node.impurity;
  return 1e-11 * node.weight * node.targets->outputs * scale;
}

class Splitter {
 public:
  // With `share`, the only threshold tried lies that far along the node's range of values.
  Split find(const RankedColumns& columns, size_t col, const NodeTargets& node, LeafLimits limits,
             std::optional<double> share);

 private:
  template <class Gain>
  class Search;

  Buffer<Rank> ranks_;
  ItemSorter sorter_;
  Buffer<Item> items_;
  Buffer<double> scratch_, cells_, listed_gains_;
};

}  // namespace briskfit
