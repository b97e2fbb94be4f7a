// The sums of products behind least squares. Z is the matrix [x - shift, y - shift, 1], with each
// row multiplied by the root of its weight. It is never formed whole.
#pragma once

#include "base/matrix.h"
#include "base/team.h"

namespace briskfit {

struct Design {
  Rows x;
  Dense<double> y;
  Weights weights;
  const double* shift;  // For the columns of x, and then of y.

  size_t cols() const { return column_count(x) + y.cols + 1; }
};

struct Scatter {
  Buffer<double> sums;    // Z'Z, but a product of two targets may be left out.
  Buffer<double> ranges;  // Of x, as from column_ranges.
};
Scatter scatter_matrix(const Design& design, const Team& team);

// (Z p)'Z for each row p of `probes`. Where Z p is a small residual, this keeps the digits that
// multiplying by Z'Z would lose.
Buffer<double> scatter_times(const Design& design, Dense<double> probes, const Team& team);

}  // namespace briskfit
