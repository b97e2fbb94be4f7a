// Where rows lie and how large they are, and the shift and scale that bring them near the origin.
#pragma once

#include "base/matrix.h"
#include "base/team.h"
#include "simd/row_kernels.h"
#include "simd/typed.h"

namespace briskfit {

// Maps a row x to (x - origin) * scale. The scale is a power of two, so it adds no rounding.
struct Frame {
  std::vector<double> origin;
  double scale = 1;

  // Writes rows of cols + 1 values; the last is the squared length.
  template <class Real>
  void apply(const DenseRows& x, size_t begin, size_t end, Real* out) const;
  // Writes float panels, whose last column is the length.
  void apply_to_panels(const DenseRows& x, float* panels) const;
};

// The largest magnitude, or NaN if a value is not finite.
double max_abs(const Rows& x, const Team& team);

inline void require_within(const Rows& x, double limit, const Team& team) {
  if (!(max_abs(x, team) <= limit)) throw std::overflow_error("X is out of range.");
}

// Keeps a NaN.
inline double larger(double a, double b) { return a > b || a != a ? a : b; }

// Takes `magnitude` to about 2^20, which leaves float32 room for sums of squares both ways.
double scale_for(double magnitude);

// The mean of a sample of the rows, without its far outliers.
std::vector<double> typical_row(const DenseRows& x);

// A value of each column whose sampled values share one sign and are within a factor of two of
// each other; zero for the rest. Subtracting it removes a large offset without any rounding.
std::vector<double> column_offsets(const DenseRows& x, size_t samples = 64);

struct ColumnMoments {
  std::vector<double> mean, variance;
};
ColumnMoments column_moments(const Rows& x, const Team& team);

// Each column's least value, and then each one's greatest, which is NaN if one is not finite.
class ColumnRanges {
 public:
  explicit ColumnRanges(size_t cols = 0) : bounds_(2 * cols, kInfinity) {
    std::fill_n(bounds_.begin() + cols, cols, -kInfinity);
  }
  void take(const DenseRows& x, size_t begin, size_t end);
  void take(const ColumnRanges& other);
  Buffer<double>& bounds() { return bounds_; }

 private:
  Buffer<double> bounds_;
};
Buffer<double> column_ranges(const Rows& x, const Team& team);

inline Rows as_rows(const DenseRows& x) {
  return std::visit([](const auto& rows) { return Rows(rows); }, x);
}

inline DenseRows slice(const DenseRows& x, size_t begin, size_t end) {
  return std::visit([&](const auto& rows) { return DenseRows(rows.slice(begin, end)); }, x);
}

template <class Matrix>
const auto& row_kernels(const Matrix&) {
  return simd::typed<typename Matrix::Value>(simd::kernels().row);
}

// x in float64, which `storage` holds if that takes a copy.
inline Dense<double> widen(const DenseRows& x, Buffer<double>& storage) {
  if (const auto* wide = std::get_if<Dense<double>>(&x)) return *wide;
  const auto& narrow = std::get<Dense<float>>(x);
  storage.assign(narrow.values, narrow.values + narrow.stored());
  return {storage.data(), narrow.rows, narrow.cols};
}

// The dense alternative of x, which must hold one.
inline DenseRows as_dense(const Rows& x) {
  if (const auto* single = std::get_if<Dense<float>>(&x)) return *single;
  return std::get<Dense<double>>(x);
}

}  // namespace briskfit
