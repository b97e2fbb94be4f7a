// Sparse least squares by LSQR (Paige and Saunders), which finds the shortest best solution.
#pragma once

#include "base/matrix.h"
#include "base/team.h"

namespace briskfit {

// The matrix whose entries are roots[i] * (x[i][c] - means[c]) * factors[c]. It is never formed.
struct CenteredCsr {
  Csr x;
  const double *roots, *means, *factors;
};

struct LsqrResult {
  Buffer<double> solution;
  bool converged;
};

// Stops once the residual, or its slope, is within `tol` of what rounding the data by that share
// could cause.
LsqrResult lsqr(const CenteredCsr& matrix, const double* target, double tol, size_t most_steps,
                const Team& team);

}  // namespace briskfit
