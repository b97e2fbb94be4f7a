#include "svm/newton.h"

#include <array>
#include <numeric>

#include "linear/cholesky.h"
#include "spatial/gram.h"

namespace briskfit {
namespace {

double dot(const double* a, const double* b, size_t count) {
  double sum;
  gram_kernels<double>().dot_rows(&a, 1, b, count, &sum);
  return sum;
}

void add_scaled(const double* from, double factor, size_t count, double* to) {
  gram_kernels<double>().add_rows(&from, &factor, 1, count, to);
}

// The factor U of A = U'U, from which variables can be taken out. A variable that is out has the
// row and column of the identity.
class Cholesky {
 public:
  // False if A is not positive definite.
  bool factor(std::vector<double> matrix, size_t size, const Team& team) {
    size_ = size;
    upper_ = std::move(matrix);
    return factor_in_place(upper_.data(), size, 0, team) == size;
  }

  void solve(std::vector<double>& x) {
    for (size_t i = 0; i < size_; ++i) {
      if (x[i] != 0)
        add_scaled(row(i) + i + 1, -(x[i] /= row(i)[i]), size_ - i - 1, x.data() + i + 1);
    }
    for (size_t i = size_; i-- > 0;)
      x[i] = (x[i] - dot(row(i) + i + 1, x.data() + i + 1, size_ - i - 1)) / row(i)[i];
  }

  // Rotates the variable's row into the rows below it.
  void take_out(size_t out) {
    double* spare = row(out);
    for (size_t i = 0; i < out; ++i) row(i)[out] = 0;
    for (size_t i = out + 1; i < size_; ++i) {
      if (spare[i] == 0) continue;
      double* own = row(i);
      const double length = std::sqrt(own[i] * own[i] + spare[i] * spare[i]);
      const double cosine = own[i] / length, sine = spare[i] / length;
      for (size_t j = i; j < size_; ++j) {
        const double rotated = cosine * own[j] + sine * spare[j];
        spare[j] = cosine * spare[j] - sine * own[j];
        own[j] = rotated;
      }
      spare[i] = 0;
    }
    spare[out] = 1;
  }

 private:
  double* row(size_t i) { return &upper_[i * size_]; }
  size_t size_ = 0;
  std::vector<double> upper_;
};

class Descent {
 public:
  Descent(FreeVariables& variables, const Team& team)
      : v_(variables), team_(team), size_(variables.beta.size()), moving_(size_, true) {}

  void run() {
    if (!factor()) return;
    // The ridge shortens full steps, so a few are taken; a step that a bound cuts short is not one.
    for (size_t full_steps = 0, steps = 0; full_steps < 2 && steps < size_ + 2; ++steps) {
      team_.poll();
      const std::vector<double> direction = newton_direction();
      const Outcome outcome = move_along(direction);
      if (outcome == Outcome::stuck) return;
      full_steps += outcome == Outcome::full;
    }
  }

 private:
  enum class Outcome { stuck, blocked, full };

  // The kernel may be singular. With a ridge, flat directions come out very long, and end at a
  // bound. The constant added within a group changes nothing on steps that keep the group's sum.
  bool factor() {
    std::vector<double> diagonal(size_);
    for (size_t i = 0; i < size_; ++i) diagonal[i] = std::abs(v_.kernel[i * size_ + i]);
    std::nth_element(diagonal.begin(), diagonal.begin() + size_ / 2, diagonal.end());
    const double scale = diagonal[size_ / 2];
    for (double ridge = v_.kernel_error * (4 + std::sqrt(size_)); ridge < 1e-2; ridge *= 100) {
      std::vector<double> matrix = v_.kernel;
      for (size_t i = 0; i < size_; ++i) {
        for (size_t j = i; j < size_; ++j)
          matrix[i * size_ + j] += v_.group[i] == v_.group[j] ? scale / size_ : 0;
        matrix[i * size_ + i] += ridge * (std::abs(v_.kernel[i * size_ + i]) + scale / size_);
      }
      if (cholesky_.factor(std::move(matrix), size_, team_)) return true;
    }
    return false;
  }

  std::array<double, 2> group_sums(const std::vector<double>& x) const {
    std::array<double, 2> sums{};
    for (size_t i = 0; i < size_; ++i) sums[v_.group[i]] += moving_[i] ? x[i] : 0;
    return sums;
  }

  std::vector<double> without_group_means(std::vector<double> x) const {
    const auto sums = group_sums(x), counts = group_sums(std::vector<double>(size_, 1));
    for (size_t i = 0; i < size_; ++i)
      x[i] = moving_[i] ? x[i] - sums[v_.group[i]] / counts[v_.group[i]] : 0;
    return x;
  }

  // Solves A d = -(gradient + a multiplier for each group), with d summing to zero in each group.
  std::vector<double> newton_direction() {
    std::vector<double> direction = without_group_means(v_.gradient);
    cholesky_.solve(direction);
    std::array<std::vector<double>, 2> responses;
    std::array<std::array<double, 2>, 2> couplings;
    for (size_t g = 0; g < 2; ++g) {
      responses[g].resize(size_);
      for (size_t i = 0; i < size_; ++i) responses[g][i] = moving_[i] && v_.group[i] == g;
      const bool used = std::ranges::count(responses[g], 1.0) > 0;
      if (used) cholesky_.solve(responses[g]);
      couplings[g] = group_sums(responses[g]);
      if (!used) couplings[g][g] = 1;
    }
    const auto excess = group_sums(direction);
    const double determinant =
        couplings[0][0] * couplings[1][1] - couplings[0][1] * couplings[1][0];
    const double first = (excess[0] * couplings[1][1] - excess[1] * couplings[1][0]) / determinant;
    const double second = (excess[1] * couplings[0][0] - excess[0] * couplings[0][1]) / determinant;
    for (size_t i = 0; i < size_; ++i)
      direction[i] = first * responses[0][i] + second * responses[1][i] - direction[i];
    return without_group_means(std::move(direction));
  }

  Outcome move_along(const std::vector<double>& direction) {
    std::vector<const double*> rows(size_);
    for (size_t i = 0; i < size_; ++i) rows[i] = &v_.kernel[i * size_];
    std::vector<double> bend(size_);
    gram_kernels<double>().dot_rows(rows.data(), size_, direction.data(), size_, bend.data());
    const double slope = dot(without_group_means(v_.gradient).data(), direction.data(), size_);
    const double curvature = dot(bend.data(), direction.data(), size_);
    if (!(slope < 0)) return Outcome::stuck;

    double step = curvature > 0 ? -slope / curvature : kInfinity;
    size_t blocker = size_;
    const auto bound_of = [&](size_t i) { return direction[i] > 0 ? v_.high[i] : v_.low[i]; };
    for (size_t i = 0; i < size_; ++i) {
      if (direction[i] == 0) continue;
      if (const double room = (bound_of(i) - v_.beta[i]) / direction[i]; room < step) {
        step = room;
        blocker = i;
      }
    }
    if (!std::isfinite(step)) return Outcome::stuck;
    for (size_t i = 0; i < size_; ++i) {
      v_.beta[i] = i == blocker
                       ? bound_of(i)
                       : std::clamp(v_.beta[i] + step * direction[i], v_.low[i], v_.high[i]);
      v_.gradient[i] += step * bend[i];
    }
    if (blocker == size_) return Outcome::full;
    moving_[blocker] = false;
    cholesky_.take_out(blocker);
    return Outcome::blocked;
  }

  FreeVariables& v_;
  const Team& team_;
  const size_t size_;
  std::vector<char> moving_;
  Cholesky cholesky_;
};

}  // namespace

void newton_descent(FreeVariables& variables, const Team& team) { Descent(variables, team).run(); }

}  // namespace briskfit
