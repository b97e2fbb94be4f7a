// Nearest-neighbour searches of a KdTree from a few nearby points at once.
#pragma once

#include "base/routes.h"
#include "spatial/collectors.h"
#include "spatial/kd_tree.h"

namespace briskfit {

using simd::kGroupSize;

class GroupSearch {
 public:
  // Sharing a walk pays if the queries lie about as densely as the rows, and their lists are short
  // beside the width of a vector.
  static bool suits(const KdTree& tree, Metric metric, const double* periods, size_t queries,
                    size_t k) {
    enum class Walk { by_cost, alone, together };
    const size_t lanes = simd::kernels().group.lanes;
    const bool pays = 2 * queries >= tree.size() &&
                      (lanes == 8 ? k <= 20 : lanes == 4 && k <= 10 && tree.cols() <= 4);
    return metric.norm != Norm::minkowski && !periods &&
           choose(Choice::tree_walk, pays ? Walk::together : Walk::alone) == Walk::together;
  }

  GroupSearch(const KdTree& tree, Metric metric, size_t k, double limit)
      : tree_(tree),
        metric_(metric),
        k_(k),
        limit_(limit),
        values_((tree.cols() + 2 * k) * kGroupSize) {}

  // For up to kGroupSize rows of x. Returns the nodes and leaves that it measured.
  size_t run(const DenseRows& x, std::span<const Index> queries) {
    double *costs = values_.data(), *rows = costs + k_ * kGroupSize,
           *points = rows + k_ * kGroupSize;
    std::fill(costs, rows, limit_);
    std::fill(rows, points, NearestK::kNobody);
    std::visit(
        [&](const auto& matrix) {
          for (size_t q = 0; q < kGroupSize; ++q) {
            const auto* row = matrix.row(queries[std::min(q, queries.size() - 1)]);
            for (size_t c = 0; c < matrix.cols; ++c) points[c * kGroupSize + q] = row[c];
          }
        },
        x);
    return simd::kernels().group.find_nearest[static_cast<int>(metric_.norm)](
        tree_.space(metric_, nullptr), tree_.arrays(), {points, costs, rows, k_});
  }

  Neighbor found(size_t query, size_t place) const {
    const double* cost = &values_[place * kGroupSize + query];
    return {*cost, static_cast<Index>(cost[k_ * kGroupSize])};
  }

 private:
  const KdTree& tree_;
  const Metric metric_;
  const size_t k_;
  const double limit_;
  Buffer<double> values_;
};

}  // namespace briskfit
