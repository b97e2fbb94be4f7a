#include "linear/lsqr.h"

#include <bit>
#include <cmath>

#include "simd/gram_kernels.h"

namespace briskfit {
namespace {

double dot(const double* a, const double* b, size_t count) {
  double sum;
  simd::kernels().gram.f64.dot_rows(&a, 1, b, count, &sum);
  return sum;
}

// The steps of Golub and Kahan: beta u = A v - alpha u, and then alpha v = A'u - beta v. One pass
// over the rows serves both products, because u's length can be divided out afterwards.
class Bidiagonalization {
 public:
  Bidiagonalization(const CenteredCsr& matrix, const double* target, const Team& team)
      : a_(matrix),
        team_(team),
        cols_(matrix.x.cols),
        // Each stripe of rows has sums of its own for every column, which must cost little to add.
        stripe_rows_(ceil_div(matrix.x.rows,
                              std::bit_floor(std::clamp<size_t>(
                                  matrix.x.stored() / std::max<size_t>(4 * cols_, 8192), 1, 32)))),
        u_(target, target + matrix.x.rows),
        v_(cols_, 0.0),
        scaled_(cols_),
        sums_(ceil_div(matrix.x.rows, stripe_rows_) * cols_) {
    advance(1);
  }

  void step() { advance(-alpha / beta); }
  const Buffer<double>& v() const { return v_; }

  double alpha = 0, beta = 0;

 private:
  void advance(double kept) {
    for (size_t c = 0; c < cols_; ++c) scaled_[c] = v_[c] * a_.factors[c];
    const double at_mean = dot(a_.means, scaled_.data(), cols_);
    const auto totals =
        team_.map_chunks(u_.size(), stripe_rows_, [&](size_t begin, size_t end, size_t) {
          double* __restrict sums = &sums_[begin / stripe_rows_ * cols_];
          const double* __restrict scaled = scaled_.data();
          std::fill_n(sums, cols_, 0.0);
          double total = 0;
          for (size_t i = begin; i < end; ++i) {
            if (i % 16384 == 0) team_.poll();
            const SparseRow row = a_.x.row(i);
            // On a matrix beyond the cache, this saves a quarter of the time.
            const SparseRow ahead = a_.x.row(std::min(i + 8, end - 1));
            for (size_t at = 0; at < ahead.size; at += 8) {
              prefetch(ahead.values + at);
              prefetch(ahead.columns + at);
            }
            u_[i] = a_.roots[i] * (row.dot(scaled) - at_mean) + kept * u_[i];
            const double amount = a_.roots[i] * u_[i];
            for (size_t at = 0; at < row.size; ++at)
              sums[row.columns[at]] += amount * row.values[at];
            total += amount;
          }
          return std::pair{total, dot(&u_[begin], &u_[begin], end - begin)};
        });
    double total = 0, squares = 0;
    std::vector<const double*> stripes;
    for (const auto& [own_total, own_squares] : totals) {
      total += own_total;
      squares += own_squares;
      stripes.push_back(&sums_[stripes.size() * cols_]);
    }
    alpha = 0;
    if (!((beta = std::sqrt(squares)) > 0)) return;
    const std::vector<double> ones(stripes.size(), 1.0);
    simd::kernels().gram.f64.add_rows(stripes.data() + 1, ones.data(), stripes.size() - 1, cols_,
                                      sums_.data());
    const double per_beta = 1 / beta;
    for (size_t c = 0; c < cols_; ++c)
      v_[c] = (sums_[c] - a_.means[c] * total) * per_beta * a_.factors[c] - beta * v_[c];
    alpha = std::sqrt(dot(v_.data(), v_.data(), cols_));
    const double per_alpha = alpha > 0 ? 1 / alpha : 0;
    for (double& value : v_) value *= per_alpha;
  }

  const CenteredCsr& a_;
  const Team& team_;
  const size_t cols_, stripe_rows_;
  Buffer<double> u_, v_, scaled_, sums_;  // u_ has the length beta.
};

}  // namespace

LsqrResult lsqr(const CenteredCsr& matrix, const double* target, double tol, size_t most_steps,
                const Team& team) {
  Bidiagonalization basis(matrix, target, team);
  const size_t cols = matrix.x.cols;
  Buffer<double> solution(cols, 0.0), direction = basis.v();
  const double target_length = basis.beta;
  double residual = basis.beta, diagonal = basis.alpha, matrix_length = 0;
  tol = std::max(tol, 0x1p-53);
  bool converged = basis.alpha == 0;
  for (size_t steps = 0; !converged && steps < most_steps; ++steps) {
    const double alpha = basis.alpha;
    basis.step();
    matrix_length = std::hypot(matrix_length, alpha, basis.beta);
    // A rotation takes beta out of the bidiagonal matrix.
    const double rho = std::hypot(diagonal, basis.beta), cosine = diagonal / rho,
                 sine = basis.beta / rho;
    const double along = cosine * residual / rho, back = sine * basis.alpha / rho;
    for (size_t c = 0; c < cols; ++c) {
      solution[c] += along * direction[c];
      direction[c] = basis.v()[c] - back * direction[c];
    }
    diagonal = -cosine * basis.alpha;
    residual *= sine;
    const double length = std::sqrt(dot(solution.data(), solution.data(), cols));
    // The slope's length is |diagonal| times the residual's.
    converged = std::abs(diagonal) <= tol * matrix_length ||
                residual <= tol * (target_length + matrix_length * length);
  }
  return {std::move(solution), converged};
}

}  // namespace briskfit
