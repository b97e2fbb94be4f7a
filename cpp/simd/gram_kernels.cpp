#include "simd/gram_kernels.h"

#include "simd/tile.h"

namespace briskfit::simd {
namespace {

// Up to here, differences cost about what a dot product and its cancellation check do.
constexpr size_t kDifferenceColumns = 16;

// Longer rows are taken in stretches, which stay in the L2 cache while they are used again.
constexpr size_t kStretch = 512;

template <class Real>
BRISKFIT_INLINE Mask<Real> is_spoilt(Vec<Real> distance, Vec<Real> lengths, Real cut) {
  return distance < lengths * cut;
}

// Sums the spoilt distances of one row and one vector of lanes again, from differences.
template <class Real>
void mend(Real cut, size_t cols, const Real* row, const Real* lanes, Real* out) {
  constexpr size_t kPanel = kPanelLanes<Real>;
  const Vec<Real> distance = load(out);
  const auto spoilt = is_spoilt(distance, load(lanes + cols * kPanel) + row[cols], cut);
  if (none(spoilt)) return;
  Vec<Real> sums[4];
  unroll<4>([&](auto i) BRISKFIT_LAMBDA { sums[i] = Vec<Real>(0); });
  for_blocks<4>(cols, [&]<size_t N>(Size<N>, size_t first) BRISKFIT_LAMBDA {
    unroll<N>([&](auto i) BRISKFIT_LAMBDA {
      sums[i] = Difference<Real, Norm::euclidean>::add(sums[i], load(lanes + (first + i) * kPanel),
                                                       Vec<Real>(row[first + i]));
    });
  });
  store(out, select(spoilt, (sums[0] + sums[1]) + (sums[2] + sums[3]), distance));
}

template <class Op, bool kFromDots, class Real>
void pair_values_by(Real cut, size_t cols, const Real* const* rows, size_t row_count,
                    const Real* panels, size_t lane_count, Real* out, size_t out_stride) {
  constexpr size_t kStep = kLanes<Real>;
  size_t begin = 0, end = 0;
  const auto tile = [&]<size_t R, size_t V>(Size<R>, size_t first, Size<V>,
                                            size_t vector) BRISKFIT_LAMBDA {
    const Real *row[R], *lanes[V];
    unroll<R>([&](auto r) BRISKFIT_LAMBDA { row[r] = rows[first + r] + begin; });
    unroll<V>([&](auto v) BRISKFIT_LAMBDA {
      lanes[v] = lane_start(panels, cols + 1, (vector + v) * kStep) + begin * kPanelLanes<Real>;
    });
    Real* corner = out + first * out_stride + vector * kStep;
    Vec<Real> sums[R][V];
    const auto each_sum = [&](auto visit) BRISKFIT_LAMBDA {
      unroll<R * V>([&](auto i) BRISKFIT_LAMBDA {
        visit(sums[i / V][i % V], corner + i / V * out_stride + i % V * kStep);
      });
    };
    each_sum([](auto& sum, Real*) BRISKFIT_LAMBDA { sum = Vec<Real>(0); });
    const size_t depth = end - begin;
    accumulate_tile<Op>(row, lanes, depth, sums);
    if (begin > 0) each_sum([](auto& sum, Real* place) BRISKFIT_LAMBDA { sum += load(place); });
    if (end < cols)
      return each_sum([](auto sum, Real* place) BRISKFIT_LAMBDA { store(place, sum); });
    Mask<Real> spoilt(false);
    unroll<R>([&](auto r) BRISKFIT_LAMBDA {
      unroll<V>([&](auto v) BRISKFIT_LAMBDA {
        if constexpr (kFromDots) {
          const Vec<Real> lengths = load(lanes[v] + depth * kPanelLanes<Real>) + row[r][depth];
          sums[r][v] = max(fnma(Vec<Real>(2), sums[r][v], lengths), Vec<Real>(0));
          spoilt = spoilt | is_spoilt(sums[r][v], lengths, cut);
        }
        store(corner + r * out_stride + v * kStep, sums[r][v]);
      });
    });
    if (!kFromDots || none(spoilt)) return;
    for (size_t r = 0; r < R; ++r) {
      for (size_t v = 0; v < V; ++v) {
        mend(cut, cols, rows[first + r], lane_start(panels, cols + 1, (vector + v) * kStep),
             corner + r * out_stride + v * kStep);
      }
    }
  };

  const size_t vectors = (lane_count + kStep - 1) / kStep;
  do {
    end = lesser(cols, (begin = end) + kStretch);
    if (row_count == 1) {
      // One row needs more vectors at once to keep the arithmetic units busy.
      for_blocks<8>(vectors, [&]<size_t V>(Size<V>, size_t vector)
                                 BRISKFIT_LAMBDA { tile(Size<1>{}, 0, Size<V>{}, vector); });
      continue;
    }
    for_blocks<2>(vectors, [&]<size_t V>(Size<V>, size_t vector) BRISKFIT_LAMBDA {
      for_blocks<Op::kRows>(row_count, [&]<size_t R>(Size<R>, size_t first) BRISKFIT_LAMBDA {
        tile(Size<R>{}, first, Size<V>{}, vector);
      });
    });
  } while (end < cols);
}

template <class Real>
void pair_values(Pairing pairing, Real cut, size_t cols, const Real* const* rows, size_t row_count,
                 const Real* panels, size_t lanes, Real* out, size_t out_stride) {
  const auto kernel = pairing == Pairing::dot ? pair_values_by<Product<Real>, false, Real>
                      : pairing == Pairing::manhattan
                          ? pair_values_by<Difference<Real, Norm::manhattan>, false, Real>
                      : cols <= kDifferenceColumns
                          ? pair_values_by<Difference<Real, Norm::euclidean>, false, Real>
                          : pair_values_by<Product<Real>, true, Real>;
  kernel(cut, cols, rows, row_count, panels, lanes, out, out_stride);
}

// exp(-x) to about a unit in the last place, for an x from 0 to where that would be subnormal.
// Knowing the range spares xsimd's division and special cases, which take most of its time.
template <class Real>
BRISKFIT_INLINE Vec<Real> decay(Vec<Real> x) {
  using V = Vec<Real>;
  using Bits = std::conditional_t<sizeof(Real) == 4, uint32_t, uint64_t>;
  constexpr int kFraction = std::numeric_limits<Real>::digits - 1;
  constexpr size_t kTerms = sizeof(Real) == 4 ? 8 : 14;
  // Adding this rounds to a whole number n, and leaves n in the lowest bits.
  constexpr Real kRounder = Real(1.5) * (Bits{1} << kFraction);
  // log(2) in two parts, of which the first has so few bits that n times it is exact.
  constexpr Real kLogHigh = 0.693359375, kLogLow = Real(-2.121944400546905827679e-4);
  const V rounded = fma(x, V(Real(-1.4426950408889634)), V(kRounder)), n = rounded - kRounder;
  const V rest = fnma(n, V(kLogLow), fms(n, V(-kLogHigh), x)), square = rest * rest;
  // Taylor's series, as 1 + rest + square * (even + rest * odd).
  V halves[2] = {V(0), V(0)};
  unroll<kTerms - 2>([&](auto i) BRISKFIT_LAMBDA {
    constexpr size_t kPower = kTerms - 1 - decltype(i)::value;
    constexpr Real kFactor = [] {
      double factorial = 1;
      for (size_t k = 2; k <= kPower; ++k) factorial *= double(k);
      return Real(1 / factorial);
    }();
    V& half = halves[kPower % 2];
    half = i < 2 ? V(kFactor) : fma(half, square, V(kFactor));
  });
  const V near_one = fma(fma(halves[1], rest, halves[0]), square, rest) + 1;
  return xsimd::bitwise_cast<Real>(xsimd::bitwise_cast<Bits>(near_one) +
                                   (xsimd::bitwise_cast<Bits>(rounded) << kFraction));
}

template <class Real>
void finish(const Finish& how, const Real* values, size_t count, Real* out) {
  using V = Vec<Real>;
  const V gain(Real(how.gain)), offset(Real(how.offset));
  const auto apply = [&](auto function) BRISKFIT_LAMBDA {
    sweep<Real>(count,
                [&](auto get, auto put) BRISKFIT_LAMBDA { put(out, function(get(values))); });
  };
  switch (how.shape) {
    case Shape::identity:
      return apply([&](V v) BRISKFIT_LAMBDA { return gain * v; });
    case Shape::root:
      return apply([&](V v) BRISKFIT_LAMBDA { return gain * sqrt(v); });
    case Shape::rbf: {
      // Results this small become zero: their products would be subnormal, which is slow.
      const V farthest(std::is_same_v<Real, float> ? 60 : 600);
      return apply([&](V v) BRISKFIT_LAMBDA {
        const V exponent = gain * v;
        return select(exponent < farthest, decay(min(exponent, farthest)), V(0));
      });
    }
    case Shape::sigmoid:
      return apply([&](V v) BRISKFIT_LAMBDA { return tanh(fma(gain, v, offset)); });
    case Shape::polynomial:
      return apply([&](V v) BRISKFIT_LAMBDA {
        V power = fma(gain, v, offset), product(1);
        for (int bits = how.degree; bits > 0; bits >>= 1, power *= power) {
          if (bits & 1) product *= power;
        }
        return product;
      });
  }
}

template <class Real>
void add_rows(const Real* const* rows, const double* factors, size_t row_count, size_t count,
              double* sums) {
  for_blocks<8>(row_count, [&]<size_t R>(Size<R>, size_t first) BRISKFIT_LAMBDA {
    const Real* row[R];
    Vec<double> factor[R];
    unroll<R>([&](auto r) BRISKFIT_LAMBDA {
      row[r] = rows[first + r];
      factor[r] = Vec<double>(factors[first + r]);
    });
    sweep<double>(count, [&](auto get, auto put) BRISKFIT_LAMBDA {
      Vec<double> sum = get(sums);
      unroll<R>([&](auto r) BRISKFIT_LAMBDA { sum = fma(get(row[r]), factor[r], sum); });
      put(sums, sum);
    });
  });
}

template <class Real>
void dot_rows(const Real* const* rows, size_t row_count, const double* factors, size_t count,
              double* out) {
  for_blocks<8>(row_count, [&]<size_t R>(Size<R>, size_t first) BRISKFIT_LAMBDA {
    Vec<double> sums[R];
    unroll<R>([&](auto r) BRISKFIT_LAMBDA { sums[r] = Vec<double>(0); });
    sweep<double>(count, [&](auto get, auto) BRISKFIT_LAMBDA {
      const Vec<double> factor = get(factors);
      unroll<R>([&](auto r)
                    BRISKFIT_LAMBDA { sums[r] = fma(get(rows[first + r]), factor, sums[r]); });
    });
    unroll<R>([&](auto r) BRISKFIT_LAMBDA { out[first + r] = reduce_add(sums[r]); });
  });
}

// B is a vector no wider than a line of the table.
template <class B, class Real>
void sparse_values_in(Pairing pairing, const int32_t* columns, const double* values, size_t stored,
                      double scale, const Real* table, size_t lanes, Real* out) {
  const auto run = [&](auto add) BRISKFIT_LAMBDA {
    constexpr size_t kMostVectors = B::size == kLanes<Real> ? 8 : 1;
    for_blocks<kMostVectors>(
        lanes / B::size, [&]<size_t V>(Size<V>, size_t vector) BRISKFIT_LAMBDA {
          // A narrow table leaves too few running sums to hide their latency, so they are split.
          constexpr size_t kSplit = V < 4 ? 4 / V : 1;
          B sums[kSplit][V];
          unroll<kSplit * V>([&](auto i) BRISKFIT_LAMBDA { sums[i / V][i % V] = B(0); });
          for_blocks<kSplit>(stored, [&]<size_t N>(Size<N>, size_t first) BRISKFIT_LAMBDA {
            unroll<N>([&](auto s) BRISKFIT_LAMBDA {
              const Real* line = table + size_t(columns[first + s]) * lanes + vector * B::size;
              const B x(static_cast<Real>(values[first + s] * scale));
              unroll<V>([&](auto v) BRISKFIT_LAMBDA {
                sums[s][v] = add(sums[s][v], x, B::load_unaligned(line + v * B::size));
              });
            });
          });
          unroll<V>([&](auto v) BRISKFIT_LAMBDA {
            unroll<kSplit - 1>([&](auto s) BRISKFIT_LAMBDA { sums[0][v] += sums[s + 1][v]; });
            sums[0][v].store_unaligned(out + (vector + v) * B::size);
          });
        });
  };
  if (pairing == Pairing::manhattan) {
    run([](B sum, B x, B t) BRISKFIT_LAMBDA { return sum + (abs(x - t) - abs(t)); });
  } else {
    run([](B sum, B x, B t) BRISKFIT_LAMBDA { return fma(x, t, sum); });
  }
}

template <class Real>
void sparse_values(Pairing pairing, const int32_t* columns, const double* values, size_t stored,
                   double scale, const Real* table, size_t lanes, Real* out) {
  const auto kernel = lanes >= kLanes<Real>       ? sparse_values_in<Vec<Real>, Real>
                      : lanes * sizeof(Real) > 16 ? sparse_values_in<NarrowVec<Real, 32>, Real>
                                                  : sparse_values_in<NarrowVec<Real, 16>, Real>;
  kernel(pairing, columns, values, stored, scale, table, lanes, out);
}

LeastTwo least_two(const double* bases, double kept, const float* values, double factor,
                   size_t count) {
  using V = Vec<double>;
  V least(kInf<double>), second = least, least_at(0), place = lane_numbers<double>();
  for (size_t at = 0; at < count; at += kLanes<double>, place += double(kLanes<double>)) {
    const V value = fma(load_as<double>(values + at), V(factor), load(bases + at) * kept);
    least_at = select(value < least, place, least_at);
    second = min(second, max(least, value));
    least = min(least, value);
  }
  const double lowest = reduce_min(least);
  const unsigned lane = lowest_bit((least == lowest).mask() | uint64_t{1} << (kLanes<double> - 1));
  double places[kLanes<double>];
  store(places, least_at);
  return {lowest, reduce_min(select(lane_numbers<double>() == double(lane), second, least)),
          static_cast<size_t>(static_cast<int32_t>(places[lane]))};
}

template <class Real>
constexpr TypedGramKernels<Real> kTyped{pair_values<Real>, finish<Real>, add_rows<Real>,
                                        dot_rows<Real>, sparse_values<Real>};

}  // namespace

namespace BRISKFIT_ISA {
extern constinit const GramKernels gram{kTyped<float>, kTyped<double>, least_two};
}

}  // namespace briskfit::simd
