// The two passes of an SMO step over the variables of a working set.
#pragma once

#include "simd/kernels.h"

namespace briskfit::simd {

// Arrays of `count` values, a multiple of 16. A block is 0 for a variable that can move that way,
// and infinity for one that cannot.
template <class Real>
struct SmoArrays {
  Real* gradient;
  const Real *rise_block, *fall_block, *diagonal;
  size_t count;
};

// The least gradient among variables that can rise, and the greatest among those that can fall.
struct Extremes {
  double least, greatest;
  size_t least_at;
};

template <class Real>
struct TypedSmoKernels {
  // Adds step * (risen_row - fallen_row) to the gradient, and scans the result.
  Extremes (*update)(const SmoArrays<Real>& arrays, const Real* risen_row, const Real* fallen_row,
                     Real step);
  // The variable whose fall, paired with the rise of the one with this kernel row, diagonal and
  // gradient, lowers the objective most. Some variable that can fall must have a greater gradient.
  size_t (*partner)(const SmoArrays<Real>& arrays, const Real* row, Real diagonal, Real gradient,
                    Real least_curvature);
};

struct SmoKernels {
  TypedSmoKernels<float> f32;
  TypedSmoKernels<double> f64;
};

}  // namespace briskfit::simd
