#include "simd/smo_kernels.h"

#include "simd/vector.h"

namespace briskfit::simd {
namespace {

// The least value in each lane, and the first vector that had it.
template <class Real>
struct Least {
  Vec<Real> value{kInf<Real>}, at{0}, next{0};

  BRISKFIT_INLINE void take(Vec<Real> offered) {
    at = select(offered < value, next, at);
    value = min(value, offered);
    next += Real(kLanes<Real>);
  }
  BRISKFIT_INLINE size_t position_of(Real least) const {
    const uint64_t lanes = (value == least).mask();
    const unsigned lane = lanes ? lowest_bit(lanes) : 0;
    Real starts[kLanes<Real>];
    store(starts, at);
    return static_cast<size_t>(static_cast<int32_t>(starts[lane])) + lane;
  }
};

template <class Real>
Extremes update(const SmoArrays<Real>& arrays, const Real* risen_row, const Real* fallen_row,
                Real step) {
  const auto [gradients, rise_block, fall_block, diagonal, count] = arrays;
  Least<Real> least;
  Vec<Real> greatest(-kInf<Real>);
  for (size_t at = 0; at < count; at += kLanes<Real>) {
    const Vec<Real> gradient =
        fma(load(risen_row + at) - load(fallen_row + at), Vec<Real>(step), load(gradients + at));
    store(gradients + at, gradient);
    least.take(gradient + load(rise_block + at));
    greatest = max(greatest, gradient - load(fall_block + at));
  }
  const Real value = reduce_min(least.value);
  return {value, reduce_max(greatest), least.position_of(value)};
}

template <class Real>
size_t partner(const SmoArrays<Real>& arrays, const Real* row, Real own_diagonal, Real own_gradient,
               Real least_curvature) {
  const auto [gradients, rise_block, fall_block, diagonal, count] = arrays;
  Least<Real> least;
  for (size_t at = 0; at < count; at += kLanes<Real>) {
    const Vec<Real> slope = load(gradients + at) - load(fall_block + at) - own_gradient;
    const Vec<Real> curvature =
        max(fnma(Vec<Real>(2), load(row + at), load(diagonal + at) + own_diagonal),
            Vec<Real>(least_curvature));
    least.take(select(slope > Real(0), -(slope * slope) / curvature, Vec<Real>(kInf<Real>)));
  }
  return least.position_of(reduce_min(least.value));
}

}  // namespace

namespace BRISKFIT_ISA {
extern constinit const SmoKernels smo{{update<float>, partner<float>},
                                      {update<double>, partner<double>}};
}

}  // namespace briskfit::simd
