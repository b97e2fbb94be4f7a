// Finds the nearest rows of a few queries that lie close together, each in a vector lane. They
// share one walk down the KD-tree, and their lists are kept in order without a branch.
#pragma once

#include "simd/box_kernels.h"

namespace briskfit::simd {

inline constexpr size_t kGroupSize = 8;

struct TreeArrays {
  const TreeNode* nodes;
  const double *boxes, *points;
  const int32_t* rows;
};

struct QueryGroup {
  const double* points;  // [column][query]
  // [place][query]: the k least (cost, row) pairs so far, in order. They start as a limit.
  double *costs, *rows;
  size_t k;
};

struct GroupKernels {
  // By norm, but for Minkowski's, and without periods. Returns the nodes and leaves measured.
  size_t (*find_nearest[3])(const Space& space, const TreeArrays& tree, const QueryGroup& group);
  size_t lanes;  // Doubles in a vector.
};

}  // namespace briskfit::simd
