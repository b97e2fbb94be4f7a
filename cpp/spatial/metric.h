// The exact costs that settle every near-tie: float64 sums of differences, in column order.
//
// A cost is a distance before its root is taken: the squared Euclidean distance, the sum of p-th
// powers for Minkowski, and the distance itself for Manhattan and Chebyshev.
#pragma once

#include <algorithm>
#include <cmath>

#include "base/matrix.h"
#include "simd/kernels.h"

namespace briskfit {

using simd::Norm;

struct Metric {
  Norm norm = Norm::euclidean;
  double p = 2;

  static Metric of_order(double p) {
    require(p > 0, "p must be positive.");
    if (p == 1) return {Norm::manhattan, p};
    if (p == 2) return {Norm::euclidean, p};
    return {std::isinf(p) ? Norm::chebyshev : Norm::minkowski, p};
  }

  double cost_of(double distance) const {
    if (norm == Norm::euclidean) return distance * distance;
    return norm == Norm::minkowski ? std::pow(distance, p) : distance;
  }

  double distance_of(double cost) const {
    if (norm == Norm::euclidean) return std::sqrt(cost);
    return norm == Norm::minkowski ? std::pow(cost, 1 / p) : cost;
  }

  // The cost after one more column, in which the rows differ by `gap`.
  double extend(double cost, double gap) const {
    const double part = cost_of(std::abs(gap));
    return norm == Norm::chebyshev ? std::max(cost, part) : cost + part;
  }

  template <class A, class B>
  double cost(const A* a, const B* b, size_t cols) const {
    double total = 0;
    for (size_t c = 0; c < cols; ++c) total = extend(total, double(a[c]) - double(b[c]));
    return total;
  }

  // Columns that are zero in both rows add nothing, so this has the bits of the dense cost.
  double cost(SparseRow a, SparseRow b) const { return finish_cost(Merge(), a, b); }

  // How far a merge of two sparse rows has come.
  struct Merge {
    size_t i, j;
    double total;
  };
  // Both rows must have a value left. Multiplying leaves no branch to mispredict.
  void merge_column(Merge& merge, SparseRow a, SparseRow b) const {
    constexpr double kShares[] = {0, 1};
    auto& [i, j, total] = merge;
    const bool in_a = a.columns[i] <= b.columns[j], in_b = b.columns[j] <= a.columns[i];
    total = extend(total, a.values[i] * kShares[in_a] - b.values[j] * kShares[in_b]);
    i += in_a;
    j += in_b;
  }
  double finish_cost(Merge merge, SparseRow a, SparseRow b) const {
    auto& [i, j, total] = merge;
    while (i < a.size && j < b.size) merge_column(merge, a, b);
    for (; i < a.size; ++i) total = extend(total, a.values[i]);
    for (; j < b.size; ++j) total = extend(total, b.values[j]);
    return total;
  }

  double cost(SparseRow a, const double* b, size_t cols) const {
    double total = 0;
    for (size_t c = 0, i = 0; c < cols; ++c) {
      const bool in_a = i < a.size && size_t(a.columns[i]) == c;
      total = extend(total, (in_a ? a.values[i++] : 0) - b[c]);
    }
    return total;
  }

  double cost_from_zero(SparseRow a) const { return cost(a, SparseRow{nullptr, nullptr, 0}); }
};

// Two orders of summing this many non-negative float64 terms differ by less than this share.
inline double summing_error(size_t terms) { return static_cast<double>(terms + 4) * 0x1p-52; }

// A float64 cost formed as |a|^2 + |b|^2 - 2 a.b, or its Manhattan equivalent, has lost too many
// digits when it is below this share of |a|^2 + |b|^2.
inline constexpr double kCancellationCut = 0x1p-12;

}  // namespace briskfit
