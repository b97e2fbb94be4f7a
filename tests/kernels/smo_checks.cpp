#include "check.h"
#include "simd/smo_kernels.h"

namespace briskfit::checks {
namespace {

// Whole numbers, so that a step is exact with or without fused multiply-adds. About one variable
// in `sparsity` can move each way, and `free` can move both ways.
template <class Real>
struct Problem {
  using Reals = std::vector<Real>;
  Reals gradient, rise_block, fall_block, diagonal;

  Problem(Inputs& inputs, size_t count, size_t sparsity, size_t free)
      : gradient(inputs.wholes<Real>(count, -50, 50)),
        rise_block(count),
        fall_block(count),
        diagonal(inputs.wholes<Real>(count, 1, 9)) {
    for (size_t i = 0; i < count; ++i) {
      if (i != free && inputs.below(sparsity) != 0) rise_block[i] = Real(kInf);
      if (i != free && inputs.below(sparsity) != 0) fall_block[i] = Real(kInf);
    }
  }
  SmoArrays<Real> arrays() {
    return {gradient.data(), rise_block.data(), fall_block.data(), diagonal.data(),
            gradient.size()};
  }
};

template <class Real>
void check_update(Case& test, const TypedSmoKernels<Real>& smo, Inputs& inputs,
                  Problem<Real> problem) {
  constexpr Real kStep = 0.25;
  const size_t count = problem.gradient.size();
  const auto risen = inputs.wholes<Real>(count, -9, 9), fallen = inputs.wholes<Real>(count, -9, 9);
  const auto before = problem.gradient;
  const Extremes got = smo.update(problem.arrays(), risen.data(), fallen.data(), kStep);
  double least = kInf, greatest = -kInf;
  for (size_t i = 0; i < count; ++i) {
    const double gradient = before[i] + kStep * (risen[i] - fallen[i]);
    test.equal("a gradient", problem.gradient[i], gradient);
    if (problem.rise_block[i] == 0) least = std::min(least, gradient);
    if (problem.fall_block[i] == 0) greatest = std::max(greatest, gradient);
  }
  test.equal("the least", got.least, least);
  test.equal("the greatest", got.greatest, greatest);
  test.between("least_at", got.least_at, 0, count - 1);
  if (got.least_at >= count) return;
  test.equal("the gradient at least_at",
             problem.gradient[got.least_at] + problem.rise_block[got.least_at], least);
}

template <class Real>
void check_partner(Case& test, const TypedSmoKernels<Real>& smo, Inputs& inputs,
                   Problem<Real> problem, size_t free) {
  constexpr Real kDiagonal = 4, kLeastCurvature = 0.125;
  const size_t count = problem.gradient.size();
  const auto row = inputs.wholes<Real>(count, -5, 5);  // Some curvatures are not positive.
  const Real gradient = problem.gradient[free] - 1;
  Doubles gains(count);
  for (size_t i = 0; i < count; ++i) {
    const double slope = problem.gradient[i] - gradient;
    const double curvature =
        std::max(kDiagonal + problem.diagonal[i] - 2 * row[i], kLeastCurvature);
    if (problem.fall_block[i] == 0 && slope > 0) gains[i] = slope * slope / curvature;
  }
  const size_t got =
      smo.partner(problem.arrays(), row.data(), kDiagonal, gradient, kLeastCurvature);
  test.between("the partner", got, 0, count - 1);
  if (got >= count) return;
  test.equal("the partner's gain", gains[got], *std::max_element(gains.begin(), gains.end()));
}

template <class Real>
void check_typed(const TypedSmoKernels<Real>& smo) {
  constexpr size_t kHardlyAny = size_t{1} << 30;
  Inputs inputs;
  for (size_t count : {16, 32, 48, 64, 80, 144}) {
    for (size_t sparsity : {size_t{1}, size_t{3}, kHardlyAny}) {
      for (size_t free = 0; free < count; ++free) {
        Case test(
            "smo",
            {{"bits", kBits<Real>}, {"count", count}, {"sparsity", sparsity}, {"free", free}});
        const Problem<Real> problem(inputs, count, sparsity, free);
        check_update(test, smo, inputs, problem);
        check_partner(test, smo, inputs, problem, free);
      }
    }
    Case test("smo.update, all blocked", {{"bits", kBits<Real>}, {"count", count}});
    check_update(test, smo, inputs, Problem<Real>(inputs, count, kHardlyAny, count));
  }
}

}  // namespace

void check_smo_kernels() {
  check_typed(kernels().smo.f32);
  check_typed(kernels().smo.f64);
}

}  // namespace briskfit::checks
