// The best split of one node on one column: every threshold between two of its values is tried.
// Missing values go to whichever side gains more, or form a side of their own.
#pragma once

#include <optional>

#include "tree/node_targets.h"
#include "tree/ranked_columns.h"

namespace briskfit {

struct LeafLimits {
  size_t rows = 1;
  double weight = 0;
};

struct Split {
  double gain = -kInfinity;  // -infinity if no split is allowed.
  double threshold = 0;      // Rows go left if their value is at most this.
  Rank last_left = 0;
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
  Buffer<std::uint64_t> items_, spare_;
  Buffer<double> scratch_, cells_, deviations_;
};

}  // namespace briskfit
