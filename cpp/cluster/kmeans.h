// k-means by Lloyd's method. Given rows x_i with weights w_i, find centres c_j that locally
// minimise
//     sum_i w_i min_j cost(x_i, c_j).
// Ties go to the lower j, and an empty cluster takes the row that is farthest from its centre.
// Expects finite values, weights that are not negative, and at least one centre.
#pragma once

#include <optional>

#include "base/team.h"
#include "spatial/metric.h"

namespace briskfit {

// euclidean: the squared distance; centres are means.
// manhattan: the L1 distance; centres are medians.
// cosine: 1 - cos, which is half the squared distance of unit rows; centres are unit means.
enum class Objective { euclidean, manhattan, cosine };

inline Metric metric_of(Objective objective) {
  return Metric::of_order(objective == Objective::manhattan ? 1 : 2);
}
inline double cost_factor(Objective objective) { return objective == Objective::cosine ? 0.5 : 1; }

enum class StopReason { max_iter, tol, reassign_tol, target_inertia };

struct StopRules {
  std::int64_t max_iter;
  double tol;           // For the summed squared movement of the centres.
  double reassign_tol;  // For the share of the rows that changed cluster.
  std::optional<double> target_inertia;

  // After an iteration that moved `moved` of the `rows`. An inertia that is not known is infinite.
  std::optional<StopReason> first_met(std::int64_t iteration, size_t moved, size_t rows,
                                      double shift, double inertia) const;
};

struct LloydOptions {
  Objective objective;
  StopRules stop;
  bool float32_centers;  // Round each centre, so that the stored model gives the labels.
  bool streaming;        // Keep no sketch of dense rows: slower, in a few bytes a row.
};

struct Clustering {
  Buffer<double> centers;
  Buffer<Index> labels;
  double inertia = 0;
  StopReason stop_reason = StopReason::max_iter;
  Buffer<std::int64_t> rows_moved;  // One entry for each iteration, as in center_shift.
  Buffer<double> center_shift;
};

Clustering lloyd(const Rows& x, Weights weights, Dense<double> start, const LloydOptions& options,
                 const Team& team);

// Turns a mean of unit rows into a centre for the cosine. False, with the mean unchanged, if the
// rows cancel, so that no direction is better than the present one.
bool scale_to_unit_length(std::span<double> mean);

// Greedy k-means++ after the row `first`. Row c of `draws` holds the uniform numbers that pick the
// candidates for centre c + 1. Returns the chosen rows. `streaming` is as in LloydOptions.
Buffer<Index> seed_centers(const Rows& x, Weights weights, Metric metric, Index first,
                           Dense<double> draws, bool streaming, const Team& team);

// Throws std::overflow_error if a value of x is not finite, or has a magnitude above `limit`.
// Finding that out on the way spares a pass over x.
Buffer<Index> nearest_centers(const Rows& x, const DenseRows& centers, Metric metric, double limit,
                              const Team& team);

// The weighted sum of each row's cost to its labelled centre. `costs`, if given, gets every cost.
double total_cost(const Rows& x, Weights weights, Dense<double> centers, const Index* labels,
                  Metric metric, double* costs, const Team& team);

// The distance from every row to every centre: Euclidean, Manhattan, or 1 - cos.
template <class Real>
Buffer<Real> center_distances(const Rows& x, const DenseRows& centers, Objective objective,
                              const Team& team);

}  // namespace briskfit
