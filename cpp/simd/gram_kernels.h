// Bulk values for all pairs of two sets of rows: distances, dot products and kernel functions.
// Rows and panels are in the format of RowKernels::center_float: the squared length comes last.
#pragma once

#include "simd/kernels.h"

namespace briskfit::simd {

enum class Pairing { dot, squared_distance, manhattan };

enum class Shape { identity, root, rbf, polynomial, sigmoid };

// identity: gain * v.  root: gain * sqrt(v).  rbf: exp(-gain * v).
// polynomial: (gain * v + offset)^degree.  sigmoid: tanh(gain * v + offset).
// rbf gives 0 unless gain * v is below 60 in float32, or 600 in float64.
struct Finish {
  Shape shape = Shape::identity;
  double gain = 1, offset = 0;
  int degree = 1;
};

template <class Real>
struct TypedGramKernels {
  // out[r * out_stride + lane] for rows[r] and each lane; whole vectors are written. A value does
  // not depend on which other rows and lanes take part.
  //
  // A squared distance over many columns comes from a dot product. Where it is below `cut` times
  // the two squared lengths, cancellation has spoilt it, and it is summed from differences.
  void (*pair_values)(Pairing pairing, Real cut, size_t cols, const Real* const* rows,
                      size_t row_count, const Real* panels, size_t lanes, Real* out,
                      size_t out_stride);

  void (*finish)(const Finish& finish, const Real* values, size_t count, Real* out);

  // sums[i] += the sum over r of factors[r] * rows[r][i], in float64 and in order of r.
  void (*add_rows)(const Real* const* rows, const double* factors, size_t row_count, size_t count,
                   double* sums);

  // out[r] = the dot product of rows[r] and factors, in float64.
  void (*dot_rows)(const Real* const* rows, size_t row_count, const double* factors, size_t count,
                   double* out);

  // For a sparse row and a table with one line of `lanes` values per column: out[lane] is the sum
  // of x * t, or for Manhattan of |x - t| - |t|, with x = value * scale. A line has 16 or 32 bytes,
  // or a multiple of 64.
  void (*sparse_values)(Pairing pairing, const int32_t* columns, const double* values,
                        size_t stored, double scale, const Real* table, size_t lanes, Real* out);
};

struct LeastTwo {
  double least, second;
  size_t least_at;
};

struct GramKernels {
  TypedGramKernels<float> f32;
  TypedGramKernels<double> f64;
  // Of kept * bases[j] + factor * values[j]. Both arrays are padded, `bases` with infinity and
  // `values` with finite numbers.
  LeastTwo (*least_two)(const double* bases, double kept, const float* values, double factor,
                        size_t count);
};

}  // namespace briskfit::simd
