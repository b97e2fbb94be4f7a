// Lloyd's assignment step: labels rows with their exactly nearest centre, the lowest on a tie.
#pragma once

#include <memory>

#include "base/team.h"
#include "spatial/metric.h"

namespace briskfit {

class Assigner {
 public:
  virtual ~Assigner() = default;
  // Centre j has moved by the cost moves[j] since the last call; empty on the first. `labels`
  // keeps its values between calls.
  virtual void assign(std::span<const double> moves, Index* labels, const Team& team) = 0;
};

// These watch the values behind `centers`, and keep what lets the next call skip work.
std::unique_ptr<Assigner> dense_assigner(const DenseRows& x, Dense<double> centers, Metric metric,
                                         const Team& team);
std::unique_ptr<Assigner> tree_assigner(const DenseRows& x, Dense<double> centers, Metric metric,
                                        const Team& team);
std::unique_ptr<Assigner> sparse_assigner(const Csr& x, Dense<double> centers, Metric metric);

// Keeps nothing between calls.
std::unique_ptr<Assigner> streaming_assigner(const DenseRows& x, Dense<double> centers,
                                             Metric metric);

// A single assignment, in memory that does not grow with the rows. `limit` is as for
// nearest_centers.
void assign_once(const DenseRows& x, const DenseRows& centers, Metric metric, double limit,
                 Index* labels, const Team& team);

}  // namespace briskfit
