#include "linear/outputs.h"

#include "simd/row_kernels.h"
#include "spatial/gram.h"

namespace briskfit {
namespace {

constexpr size_t kMostBlockRows = 512;

// Each takes the rows from `begin` to `end`, writes out[target][row], and returns their magnitude.
template <class T>
double by_rows(const Dense<T>& x, size_t begin, size_t end, Dense<double> coefficients,
               double* out) {
  const T* rows[kMostBlockRows];
  for (size_t i = begin; i < end; ++i) rows[i - begin] = x.row(i);
  const double magnitude =
      simd::typed<T>(simd::kernels().row).max_abs(rows[0], (end - begin) * x.cols);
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

// The block is laid out as rows first, so that any layout gives the same bits.
template <class T>
double by_columns(const Dense<T>& x, size_t begin, size_t end, Dense<double> coefficients,
                  double* out, Buffer<double>& scratch) {
  const size_t cols = x.rows, count = end - begin;
  double* rows = room_for(scratch, count * cols);
  for (size_t c = 0; c < cols; ++c) {
    const T* column = x.row(c) + begin;
    for (size_t i = 0; i < count && end + i < x.cols; i += 64 / sizeof(T))
      prefetch(column + count + i);
    for (size_t i = 0; i < count; ++i) rows[i * cols + c] = column[i];
  }
  return by_rows(Dense<double>{rows, count, cols}, 0, count, coefficients, out);
}

}  // namespace

LinearOutputs linear_outputs(const Rows& x, bool transposed, Dense<double> coefficients,
                             const double* intercepts, const Team& team) {
  const size_t rows = transposed ? column_count(x) : row_count(x), targets = coefficients.rows;
  const size_t work = transposed ? row_count(x) : row_work(x);
  // A block stays in the L1 cache between its check and its products.
  const size_t block = std::min(round_up(2048 / work + 1, transposed ? 32 : 8), kMostBlockRows);
  LinearOutputs result{Buffer<double>(rows * targets), 0};
  const auto predict = [&](size_t begin, size_t end, size_t) {
    Buffer<double> sums(targets * kMostBlockRows), scratch;
    double magnitude = 0;
    for (size_t first = begin; first < end; first += block) {
      const size_t last = std::min(end, first + block);
      const auto pass = [&]<class Matrix>(const Matrix& matrix) {
        if constexpr (!kIsSparse<Matrix>) {
          if (transposed)
            return by_columns(matrix, first, last, coefficients, sums.data(), scratch);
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
