// Kernels of the KD-tree: costs from a point or a box to the points of a leaf, or to the boxes of a
// node's children.
//
// Each lane sums its own columns in order, in float64 and without fused multiply-adds, so point
// costs have the bits of Metric::cost. Rounding is monotonic, so box costs bound them exactly.
#pragma once

#include "simd/kernels.h"

namespace briskfit::simd {

inline constexpr size_t kFanOut = 8;     // Children of a node.
inline constexpr size_t kLeafSize = 32;  // A leaf's points fit in the bits of a mask.

// A node's boxes are stored column by column: kFanOut lows, then kFanOut highs.
inline constexpr size_t kBoxStride = 2 * kFanOut;

struct TreeNode {
  int32_t child[kFanOut];      // A node, which comes after this one, or -1 for a leaf.
  int32_t begin[kFanOut + 1];  // Child c holds the positions from begin[c] to begin[c + 1].
  int32_t least_row[kFanOut];  // Lets a search skip a tied box that cannot hold a lower row.
  uint32_t used;               // Mask of the children that exist.
};

struct Space {
  size_t cols;
  size_t stride;  // From one column of the tree's points to the next.
  double p;
  const double* periods;  // Null, or each column's period; infinity where there is none.
};

// Consecutive points of the tree.
struct Run {
  const double* first;
  size_t count;
};

struct ChildMasks {
  uint32_t touched;  // Some point of the box may be within the limit.
  uint32_t covered;  // Every point of it is.
};

inline constexpr uint64_t kNoChild = ~uint64_t{0};

// The least (cost, row) pairs so far, in order. Rows are doubles so that both fill a vector alike.
struct SortedList {
  static constexpr size_t kCapacity = 24;
  alignas(64) double costs[kCapacity];
  alignas(64) double rows[kCapacity];
};

struct NormKernels {
  // May write kLeafSize costs, and returns the mask of those within the limit. Only those are
  // exact.
  uint32_t (*leaf_costs)(const Space& space, const double* point, Run leaf, double limit,
                         double* costs);
  // Writes the least cost from a point to each child, and a key that orders them: the cost's bits,
  // with the lowest three replaced by the child's number. Children not in `used` get kNoChild.
  void (*child_costs)(const Space& space, const double* point, const double* boxes, uint32_t used,
                      double limit, double* costs, uint64_t* keys);
  // For the box from low[c * stride] to high[c * stride], which may be a point.
  ChildMasks (*child_masks)(const Space& space, const double* low, const double* high,
                            size_t stride, const double* boxes, double limit);
  // The mask of a leaf's points that are within the limit of one child's box.
  uint32_t (*near_box)(const Space& space, Run leaf, const double* box, double limit);
  // For each point i of `leaf` in `chosen`, masks[i] = the points of `other` within the limit.
  void (*leaf_pairs)(const Space& space, Run leaf, uint32_t chosen, Run other, double limit,
                     uint32_t* masks);

  // These two take the rows ids[0], ids[1], ... of `centers`, and are null for Minkowski costs and
  // for periods.
  //
  // Lists at kept + child * stride, in order, the centres that may be nearest to a point of the
  // child's box. `costs` is scratch space for kFanOut values a centre.
  void (*filter_centers)(const Space& space, const double* boxes, const double* centers,
                         const int32_t* ids, size_t count, double* costs, int32_t* kept,
                         size_t stride, size_t* kept_counts);
  // May write kLeafSize ids: each point's first nearest. Returns the mask of those not as `before`.
  uint32_t (*nearest_centers)(const Space& space, Run leaf, const double* centers,
                              const int32_t* ids, size_t count, const int32_t* before,
                              int32_t* nearest);
};

struct BoxKernels {
  NormKernels by_norm[2][4];  // [periodic][norm]

  // Inserts (costs[i], rows[i]) for each i in `chosen`, keeping the first k entries right. Unless
  // `chosen` is 1, `costs` has kLeafSize values.
  void (*insert_sorted)(SortedList& list, size_t k, const double* costs, const int32_t* rows,
                        uint32_t chosen);

  // The least and the greatest of count >= 1 values.
  void (*extent)(const double* values, size_t count, double* low, double* high);
  size_t (*count_below)(const double* values, size_t count, double split);
  // Lists the i below count for which (values[i] < split) == below.
  size_t (*list_side)(const double* values, size_t count, double split, bool below, int32_t* ids);
  // How many of up to 64 distinct keys are below each. Both arrays have room for 64.
  void (*rank_few)(const int32_t* keys, size_t count, int32_t* ranks);
};

}  // namespace briskfit::simd
