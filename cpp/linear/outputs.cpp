#include "linear/outputs.h"

#include "simd/row_kernels.h"
#include "spatial/gram.h"

namespace briskfit {
namespace {

constexpr size_t kMostBlockRows = 512;

// Each takes the rows from `begin` to `end`, writes out[target][row], and returns their magnitude.
template <class T>
double by_rows(const Dense<T>& x, size_t begin, size_t end, Dense<double> coefficients, double* out) {
  const T* rows[kMostBlockRows];
  for (size_t i = begin; i < end; ++i) rows[i - begin] = x.row(i);
  const double magnitude = simd::typed<T>(simd::kernels().row).max_abs(rows[0], (end - begin) * x.cols);
  for (size_t t = 0; t < coefficients.rows; ++t, out += kMostBlockRows)
    gram_kernels<T>().dot_rows(rows, end - begin, coefficients.row(t), x.cols, out);
  return magnitude;
}

double by_rows(const Csr& x, size_t begin, size_t end, Dense<double> coefficients, double* out) {
  for (size_t t = 0; t < coefficients.rows; ++t, out += kMostBlockRows) {
    for (size_t i = begin; i < end; ++i) out[i - begin] = x.row(i).dot(coefficients.row(t));
  }
  return simd::kernels().row.f64.max_abs(x.row(begin).values, x.slice(begin, end).stored());
}

template <class T>
double by_columns(const Dense<T>& x, size_t begin, size_t end, Dense<double> coefficients,
                  double* out) {
  constexpr size_t kBatch = 8;
  double magnitude = 0;
  for (size_t t = 0; t < coefficients.rows; ++t) std::fill_n(out + t * kMostBlockRows, end - begin, 0.0);
  for (size_t first = 0; first < x.rows; first += kBatch) {
    const size_t count = std::min(kBatch, x.rows - first);
    const T* columns[kBatch];
    for (size_t c = 0; c < count; ++c) columns[c] = x.row(first + c) + begin;
    for (size_t t = 0; t < coefficients.rows; ++t) {
      gram_kernels<T>().add_rows(columns, coefficients.row(t) + first, count, end - begin,
                                 out + t * kMostBlockRows);
    }
    for (const T* column : std::span(columns, count))
      magnitude = larger(magnitude, simd::typed<T>(simd::kernels().row).max_abs(column, end - begin));
  }
  return magnitude;
}

}  // namespace

LinearOutputs linear_outputs(const Rows& x, bool transposed, Dense<double> coefficients,
                             const double* intercepts, const Team& team) {
  const size_t rows = transposed ? column_count(x) : row_count(x), targets = coefficients.rows;
  const size_t work = transposed ? row_count(x) : row_work(x);
  // A block stays in the L1 cache between its check and its products.
  const size_t block = transposed ? kMostBlockRows : std::min(round_up(2048 / work + 1, 8), kMostBlockRows);
  LinearOutputs result{Buffer<double>(rows * targets), 0};
  const auto predict = [&](size_t begin, size_t end, size_t) {
    Buffer<double> sums(targets * kMostBlockRows);
    double magnitude = 0;
    for (size_t first = begin; first < end; first += block) {
      const size_t last = std::min(end, first + block);
      const auto pass = [&]<class Matrix>(const Matrix& matrix) {
        if constexpr (!kIsSparse<Matrix>) {
          if (transposed) return by_columns(matrix, first, last, coefficients, sums.data());
        }
        return by_rows(matrix, first, last, coefficients, sums.data());
      };
      magnitude = larger(magnitude, std::visit(pass, x));
      for (size_t t = 0; t < targets; ++t) {
        for (size_t i = first; i < last; ++i)
          result.values[i * targets + t] = sums[t * kMostBlockRows + i - first] + intercepts[t];
      }
    }
    return magnitude;
  };
  const size_t steps = work * targets / (std::holds_alternative<Csr>(x) ? 1 : 2) + 2;
  for (double part : team.map_chunks(rows, chunk_for(steps, block), predict))
    result.magnitude = larger(result.magnitude, part);
  return result;
}

}  // namespace briskfit
