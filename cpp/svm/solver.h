// Solves a DualProblem in rounds: choose a working set of the worst violators, optimise it, then
// update every other gradient in one batch.
//
// Kernel values are float32 while that is accurate enough for `tol`; variables and gradients are
// always float64. Variables that look settled at a bound are left out of the updates, and checked
// again before the solver stops.
#pragma once

#include "svm/dual_problem.h"
#include "svm/training_set.h"

namespace briskfit {

struct SolverOptions {
  double tol = 1e-3;
  std::int64_t max_iter = -1;  // Negative: iteration_bound(rows).
  bool shrinking = true;
};

inline std::int64_t iteration_bound(size_t rows) {
  return std::max<std::int64_t>(10'000'000, 1000 * static_cast<std::int64_t>(rows));
}

// Improves problem.beta, which must be feasible.
DualSolution solve(TrainingSet& set, DualProblem& problem, const SolverOptions& options,
                   const Team& team);

}  // namespace briskfit
