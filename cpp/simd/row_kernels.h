// Kernels that read the user's rows. They never touch memory past the end of an array.
#pragma once

#include "simd/kernels.h"

namespace briskfit::simd {

// Running totals of the rows that have joined a cluster, or of those that have left it.
struct Traffic {
  double mass[8];  // These add up to the sum of weight * |value - origin|, which bounds rounding.
  double weight, count;
};

// A cluster's record is its column sums, padded to a multiple of 8, and then this.
struct RecordTail {
  Traffic joined, left;
  double count_seen;  // joined.count + left.count when the centre was last placed.
  double unused[3];
};

template <class T>
struct TypedRowKernels {
  // The largest magnitude, or NaN if a value is not finite.
  double (*max_abs)(const T* values, size_t count);

  // out[i] = cost from row rows[i] to centre centers[labels[i]], in float64 and in no fixed order.
  // Null `rows` stands for 0, 1, 2, ...; null `labels` for the first centre.
  void (*costs)(Norm norm, const T* x, size_t cols, const int32_t* rows, const double* centers,
                const int32_t* labels, size_t count, double* out);

  // The same for one pair of rows.
  double (*pair_cost)(Norm norm, const T* a, const T* b, size_t cols);

  // out[i] = the Euclidean or Manhattan cost from `point` to row rows[i], with Metric::cost's bits.
  void (*ordered_costs)(Norm norm, const T* x, size_t cols, const int32_t* rows,
                        const double* point, size_t count, double* out);

  // Moves each row whose label differs from its old one between the clusters' records, in row
  // order, and makes the old label the new. An old label of -1 is no cluster. Returns how many
  // rows of positive weight moved.
  size_t (*move_rows)(const T* x, size_t cols, size_t count, const double* origin,
                      const double* weights, const int32_t* labels, int32_t* old_labels,
                      double* records);

  // Adds value - origin, and its square, to the sums of each column.
  void (*moments)(const T* x, size_t cols, size_t count, const double* origin, double* sums,
                  double* squares);

  // Widens each column's range to its values. Its high end turns NaN if one is not finite.
  void (*ranges)(const T* x, size_t cols, size_t count, double* lows, double* highs);

  // Writes x - origin as rows that start `stride` apart, and may spoil each up to a multiple of 8.
  void (*shift)(const T* x, size_t cols, size_t count, const double* origin, size_t stride,
                double* out);

  // Writes (x - origin) * scale as rows of cols + 1 values; the last is the row's squared length.
  void (*center_float)(const T* x, size_t cols, size_t count, const double* origin, double scale,
                       float* out);
  void (*center_double)(const T* x, size_t cols, size_t count, const double* origin, double scale,
                        double* out);
  // The same as panels, but with the length itself last: a sketch with Euclidean float coding.
  void (*center_panels)(const T* x, size_t cols, size_t count, const double* origin, double scale,
                        float* panels);
};

struct RowKernels {
  TypedRowKernels<float> f32;
  TypedRowKernels<double> f64;
};

}  // namespace briskfit::simd
