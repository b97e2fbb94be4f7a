// The best split of one node among several dense columns, without sorting most of them.
//
// A small node tries every row's rank as a threshold. A larger one totals its rows in bins of
// ranks, which gives the exact gains between bins and a bound within each. Only the bins whose
// bound reaches the best gain are sorted and swept, so no better threshold is missed.
#pragma once

#include "simd/split_kernels.h"
#include "tree/splitter.h"

namespace briskfit {

class BulkSplitter {
 public:
  static constexpr size_t kColumns = simd::kSplitLanes;
  static bool serves(const RankedColumns& columns, const NodeTargets& node);

  // Gives out[c] as Splitter does, for up to kColumns columns, but may leave it without a gain if
  // that would not beat `known_gain` or the other columns.
  void find(const RankedColumns& columns, std::span<const Index> cols, const NodeTargets& node,
            LeafLimits limits, double known_gain, Split* out);

 private:
  class Search;
  struct Candidate {
    double gain;
    Rank bound;  // Rows go left if their rank is at most this.
  };

  Splitter single_;
  ItemSorter sorter_;
  Buffer<Rank> ranks_;
  Buffer<Index> ids_;
  Buffer<Item> items_;
  Buffer<double> means_, cells_, gains_, near_;
  Buffer<std::uint8_t> is_open_;
  std::vector<Candidate> candidates_;
};

}  // namespace briskfit
