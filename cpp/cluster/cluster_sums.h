// Each cluster's weighted sum of rows, kept up to date by moving only the rows that changed.
//
// The rows are cut into stripes that do not depend on the thread count. Each has float64 sums of
// its own, updated in row order, and the stripes are added in order.
#pragma once

#include "base/matrix.h"
#include "base/team.h"
#include "simd/row_kernels.h"

namespace briskfit {

class ClusterSums {
 public:
  ClusterSums(const Rows& x, Weights weights, size_t clusters);

  // Makes the sums follow `labels`. Returns how many rows of positive weight changed cluster.
  size_t accumulate(const Index* labels, const Team& team);

  // Rows of positive weight.
  size_t size_of(size_t cluster) const;
  // Whether the cluster has gained or lost a row since the last call for it.
  bool take_change(size_t cluster);
  // The weighted mean of a cluster that is not empty.
  void mean_of(size_t cluster, double* mean) const;
  // The labels that the sums follow.
  const Index* members() const { return members_.data(); }

 private:
  double* record(size_t stripe, size_t cluster) {
    return &records_[(stripe * clusters_ + cluster) * width_];
  }
  const double* record(size_t stripe, size_t cluster) const {
    return &records_[(stripe * clusters_ + cluster) * width_];
  }
  simd::RecordTail& tail(size_t stripe, size_t cluster);
  const simd::RecordTail& tail(size_t stripe, size_t cluster) const;
  size_t move_rows(size_t stripe, const Index* labels);
  void rebuild_spoilt(size_t stripe, const Index* labels);

  Rows x_;
  Weights weights_;
  size_t clusters_, cols_, width_, stripe_rows_, stripes_;
  std::vector<double> origin_;
  Buffer<double> records_;
  Buffer<Index> members_;
  bool started_ = false;
};

}  // namespace briskfit
