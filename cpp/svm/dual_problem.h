// The quadratic programme behind every kind of SVM, in signed variables:
//     minimise  b'Kb / 2 + linear'b   subject to  low <= b <= high,
// with the sum of b fixed at its starting value within each of one or two groups of variables.
//
// With gradient g = Kb + linear, b is optimal when in each group no variable that can rise has a
// lower gradient than one that can fall. The KKT gap is the worst such difference.
#pragma once

#include <array>

#include "base/matrix.h"

namespace briskfit {

struct DualProblem {
  std::vector<size_t> classes;  // One or two classes of the TrainingSet.
  Buffer<Index> rows;           // Their rows, in order.
  // Variable v belongs to rows[v % rows.size()]; regression has two for each row.
  Buffer<double> beta, low, high, linear;
  size_t second_group;  // The first variable of the second group, or the number of variables.

  size_t size() const { return beta.size(); }
  size_t row_of(size_t v) const {
    return std::min(v, v - rows.size());  // Wraps round below the size.
  }
  size_t group_of(size_t v) const { return v >= second_group; }
  bool can_rise(size_t v) const { return beta[v] < high[v]; }
  bool can_fall(size_t v) const { return beta[v] > low[v]; }
  bool is_free(size_t v) const { return can_rise(v) && can_fall(v); }

  // Each row's summed variables.
  Buffer<double> coefficients() const {
    Buffer<double> sums(rows.size(), 0.0);
    for (size_t v = 0; v < size(); ++v) sums[row_of(v)] += beta[v];
    return sums;
  }
};

enum class SolverStatus { converged, iteration_limit, precision_limit };

struct DualSolution {
  Buffer<double> outputs;        // Kb, for each row.
  std::array<double, 2> levels;  // The gradient of each group's free variables.
  double objective = 0, gap = 0;
  std::int64_t iterations = 0;
  SolverStatus status = SolverStatus::converged;
};

}  // namespace briskfit
