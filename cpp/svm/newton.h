// Moves all the free variables of a DualProblem at once, towards their joint optimum.
//
// Pairs crawl along a narrow valley, as with a large C or badly scaled columns. Newton's direction
// follows it. Where a variable meets a bound it stays there, and the rest carry on.
#pragma once

#include "base/matrix.h"
#include "base/team.h"

namespace briskfit {

struct FreeVariables {
  std::vector<double> kernel;  // Square, by rows.
  std::vector<double> beta, low, high, gradient;
  std::vector<size_t> group;
  double kernel_error;  // Relative.
};

// Updates beta and gradient. The objective never rises.
void newton_descent(FreeVariables& variables, const Team& team);

// Roughly the CPU cycles that it takes.
inline double newton_cycles(size_t count) { return (0.08 * count + 30) * count * count + 2000; }

}  // namespace briskfit
