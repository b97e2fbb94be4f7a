// What splitting a tree's node gains under the Gini impurity or the squared error, on several
// columns at once: each has a lane. No multiply-add is fused, so every instruction set agrees.
//
// Let the left side weigh L of the node's W, and let D hold, for each slot, the left side's total
// less L times the node's mean. The gain is |D|^2 / L + |D|^2 / (W - L).
#pragma once

#include "simd/kernels.h"

namespace briskfit::simd {

inline constexpr size_t kSplitLanes = 8;

struct SplitNode {
  size_t rows, slots;
  double weight;
  const double* means;              // Each slot's total, over the weight.
  double widest;                    // No row adds more to |D|, for a unit of weight.
  double least_rows, least_weight;  // Of each side.
  bool by_class;                    // If not, there is one slot.
};

// A bin has a cell for each class, or for the positive amounts, the negative ones and the weight.
// One more counts the rows, if least_rows is above 1. A cell has kSplitLanes values.
struct Bins {
  double* cells;
  size_t count, width;
  // A lane's bin is (rank + offset) >> shift, and its first bin must hold a single rank.
  int32_t offsets[kSplitLanes], shifts[kSplitLanes];
  double last[kSplitLanes];  // Each lane's last bin that has rows.
};

struct SplitKernels {
  // The least and the greatest of count >= 1 ranks.
  void (*extent)(const int32_t* ranks, size_t count, int32_t* low, int32_t* high);
  // The greatest rank that is at most `bound`, and the least that is not. Both must exist.
  void (*around)(const int32_t* ranks, size_t count, int32_t bound, int32_t* below, int32_t* above);
  // Lists the i whose ranks lie from `low` to `high`.
  size_t (*list_between)(const int32_t* ranks, size_t count, int32_t low, int32_t high,
                         int32_t* ids);
  // Moves to the front the rows whose rank is at most `bound` or is `also`, and returns how many.
  // Both parts keep their order. `spare` has room for `count` rows and kPadding.
  size_t (*partition)(int32_t* rows, const int32_t* ranks, size_t count, int32_t bound,
                      int32_t also, int32_t* spare);

  // gains[i][lane] is for a left side of the rows whose rank is at most ranks[i][lane], or is
  // -infinity if that is not allowed. Rows are in order of slot, and slot k's end at ends[k].
  // `best` gets each lane's greatest. Returns the mask of the lanes whose ranks are not all equal;
  // the bits of spare lanes mean nothing.
  unsigned (*few_gains)(const SplitNode& node, size_t lanes, const double* ranks,
                        const double* weights, const double* amounts, const int32_t* ends,
                        double* gains, double* best);

  // Fills the bins from ranks[lane * node.rows + i]. Row i adds amounts[i] to cell slots[i].
  void (*fill_bins)(const SplitNode& node, size_t lanes, const int32_t* ranks, const int32_t* slots,
                    const double* weights, const double* amounts, const Bins& bins);

  // Adds to each bin all the bins before it. gains[b][lane] is for a split after bin b, and no
  // split within bin b gains more than bounds[b][lane]. `best` has the greatest gain of each lane,
  // and then the greatest bound.
  void (*bin_gains)(const SplitNode& node, size_t lanes, const Bins& bins, double* gains,
                    double* bounds, double* best);
};

}  // namespace briskfit::simd
