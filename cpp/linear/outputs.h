// A linear model's predictions, from a single pass over the rows.
#pragma once

#include "base/matrix.h"
#include "base/team.h"

namespace briskfit {

struct LinearOutputs {
  Buffer<double> values;  // [row][target]
  double magnitude;       // As from max_abs.
};

// `coefficients` has a row for each target. With `transposed`, x has a column for each row.
LinearOutputs linear_outputs(const Rows& x, bool transposed, Dense<double> coefficients,
                             const double* intercepts, const Team& team);

}  // namespace briskfit
