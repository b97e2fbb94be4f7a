// The costs behind box_kernels.h, for each norm, with and without periods.
#pragma once

#include <math.h>

#include "simd/box_kernels.h"
#include "simd/vector.h"

namespace briskfit::simd {
namespace {

using V = Vec<double>;
constexpr size_t kStep = kLanes<double>, kChildVectors = kFanOut / kStep;
constexpr size_t kBlockVectors = 4, kBlock = kBlockVectors * kStep;

// Pairs of a cost and a row go in order of cost, and then of row.
BRISKFIT_INLINE Mask<double> comes_before(V cost, V row, V other_cost, V other_row) {
  return (cost < other_cost) | ((cost == other_cost) & (row < other_row));
}

template <Norm kNorm, bool kPeriodic>
struct Geometry {
  // Vector powers are approximate, so they only rule points out, and with this margin.
  static constexpr bool kRough = kNorm == Norm::minkowski;
  static constexpr double kSlack = 1e-11;

  static BRISKFIT_INLINE V extend(const Space& space, V cost, V gap) {
    if constexpr (kNorm == Norm::euclidean) return cost + gap * gap;
    if constexpr (kNorm == Norm::manhattan) return cost + abs(gap);
    if constexpr (kNorm == Norm::chebyshev) return max(cost, abs(gap));
    return cost + rough_power(abs(gap), space.p);
  }

  static V rough_power(V base, double p) {
    if (p > 8 || p != static_cast<int>(p)) return select(base > 0, exp(log(base) * p), V(0));
    V power = base;
    for (int factors = 1; factors < p; ++factors) power *= base;
    return power;
  }

  static BRISKFIT_INLINE V wrap(const Space& space, size_t c, V gap) {
    if constexpr (kPeriodic) return min(abs(gap), space.periods[c] - abs(gap));
    return gap;
  }

  // The least and the greatest gap in one column between the points of two boxes.
  struct Gaps {
    V least, greatest;
  };
  static BRISKFIT_INLINE Gaps gaps(const Space& space, size_t c, V low, V high, V other_low,
                                   V other_high) {
    const V least = max(max(other_low - high, low - other_high), V(0));
    const V greatest = max(other_high - low, high - other_low);
    if constexpr (!kPeriodic) return {least, greatest};
    const V period(space.periods[c]);
    return {min(least, period - greatest), min(min(greatest, period - least), period * 0.5)};
  }

  static BRISKFIT_INLINE V at_least(V cost) { return kRough ? cost * (1 - kSlack) : cost; }

  template <size_t N>
  static BRISKFIT_INLINE uint32_t mask_within(const V (&costs)[N], double limit) {
    uint32_t mask = 0;
    unroll<N>([&](auto v)
                  BRISKFIT_LAMBDA { mask |= uint32_t((costs[v] <= limit).mask()) << (v * kStep); });
    return mask;
  }

  template <class Gap>
  static BRISKFIT_INLINE void measure_block(const Space& space, const double* column,
                                            V (&costs)[kBlockVectors], Gap gap) {
    unroll<kBlockVectors>([&](auto v) BRISKFIT_LAMBDA { costs[v] = V(0); });
    for (size_t c = 0; c < space.cols; ++c, column += space.stride) {
      unroll<kBlockVectors>([&](auto v) BRISKFIT_LAMBDA {
        costs[v] = extend(space, costs[v], gap(c, load(column + v * kStep)));
      });
    }
  }

  // The mask of a leaf's points whose cost, built from gap(c, coordinates), is within the limit.
  template <class Gap>
  static BRISKFIT_INLINE uint32_t measure_leaf(const Space& space, Run leaf, double limit,
                                               double* out, Gap gap) {
    uint32_t mask = 0;
    for (size_t at = 0; at < (kBlock == kLeafSize ? 1 : leaf.count); at += kBlock) {
      V costs[kBlockVectors];
      measure_block(space, leaf.first + at, costs, gap);
      unroll<kBlockVectors>([&](auto v) BRISKFIT_LAMBDA {
        costs[v] = at_least(costs[v]);
        if (out) store(out + at + v * kStep, costs[v]);
      });
      mask |= mask_within(costs, limit) << at;
    }
    return mask & static_cast<uint32_t>((uint64_t{1} << leaf.count) - 1);
  }

  static BRISKFIT_INLINE uint32_t point_to_leaf(const Space& space, const double* point,
                                                size_t stride, Run leaf, double limit,
                                                double* out) {
    uint32_t mask = measure_leaf(space, leaf, limit, out, [&](size_t c, V column) BRISKFIT_LAMBDA {
      return wrap(space, c, column - point[c * stride]);
    });
    if constexpr (kRough) {
      for (uint32_t bits = mask; bits; bits &= bits - 1) {
        const unsigned i = lowest_bit(bits);
        double cost = 0;
        for (size_t c = 0; c < space.cols; ++c) {
          const V gap(leaf.first[c * space.stride + i] - point[c * stride]);
          cost += ::pow(abs(wrap(space, c, gap)).first(), space.p);
        }
        if (out) out[i] = cost;
        if (!(cost <= limit)) mask ^= 1u << i;
      }
    }
    return mask;
  }

  static uint32_t leaf_costs(const Space& space, const double* point, Run leaf, double limit,
                             double* costs) {
    return point_to_leaf(space, point, 1, leaf, limit, costs);
  }

  static void leaf_pairs(const Space& space, Run leaf, uint32_t chosen, Run other, double limit,
                         uint32_t* masks) {
    for (; chosen; chosen &= chosen - 1) {
      const unsigned i = lowest_bit(chosen);
      masks[i] = point_to_leaf(space, leaf.first + i, space.stride, other, limit, nullptr);
    }
  }

  static uint32_t near_box(const Space& space, Run leaf, const double* box, double limit) {
    return measure_leaf(space, leaf, limit, nullptr, [&](size_t c, V column) BRISKFIT_LAMBDA {
      const double* sides = box + c * kBoxStride;
      return gaps(space, c, column, column, V(sides[0]), V(sides[kFanOut])).least;
    });
  }

  template <bool kGreatest>
  static BRISKFIT_INLINE void measure_children(const Space& space, const double* low,
                                               const double* high, size_t stride,
                                               const double* boxes, V (&least)[kChildVectors],
                                               V (&greatest)[kChildVectors]) {
    unroll<kChildVectors>([&](auto v) BRISKFIT_LAMBDA { least[v] = greatest[v] = V(0); });
    for (size_t c = 0; c < space.cols; ++c, boxes += kBoxStride) {
      unroll<kChildVectors>([&](auto v) BRISKFIT_LAMBDA {
        const Gaps gap = gaps(space, c, V(low[c * stride]), V(high[c * stride]),
                              load(boxes + v * kStep), load(boxes + kFanOut + v * kStep));
        least[v] = extend(space, least[v], gap.least);
        if constexpr (kGreatest) greatest[v] = extend(space, greatest[v], gap.greatest);
      });
    }
    unroll<kChildVectors>([&](auto v) BRISKFIT_LAMBDA {
      least[v] = at_least(least[v]);
      if constexpr (kRough) greatest[v] *= 1 + kSlack;
    });
  }

  static void child_costs(const Space& space, const double* point, const double* boxes,
                          uint32_t used, double limit, double* costs, uint64_t* keys) {
    V least[kChildVectors], greatest[kChildVectors];
    measure_children<false>(space, point, point, 1, boxes, least, greatest);
    unroll<kChildVectors>([&](auto v) BRISKFIT_LAMBDA {
      using Keys = Vec<uint64_t>;
      const Keys key = (xsimd::bitwise_cast<uint64_t>(least[v]) & Keys(~uint64_t{7})) |
                       (lane_numbers<uint64_t>() + v * kStep);
      store(costs + v * kStep, least[v]);
      store(keys + v * kStep,
            select(mask_from_bits<uint64_t>(used >> v * kStep), key, Keys(kNoChild)));
    });
    // A box of copies that ties with the limit can be skipped only if its cost is exact.
    for (size_t child = 0; kRough && child < kFanOut; ++child) {
      if (costs[child] > limit || costs[child] < limit * (1 - 3 * kSlack)) continue;
      costs[child] = 0;
      for (size_t c = 0; c < space.cols; ++c) {
        const double* sides = boxes + c * kBoxStride + child;
        const V x(point[c]);
        costs[child] +=
            ::pow(gaps(space, c, x, x, V(sides[0]), V(sides[kFanOut])).least.first(), space.p);
      }
    }
  }

  static ChildMasks child_masks(const Space& space, const double* low, const double* high,
                                size_t stride, const double* boxes, double limit) {
    V least[kChildVectors], greatest[kChildVectors];
    measure_children<true>(space, low, high, stride, boxes, least, greatest);
    return {mask_within(least, limit), mask_within(greatest, limit)};
  }

  static void filter_centers(const Space& space, const double* boxes, const double* centers,
                             const int32_t* ids, size_t count, double* costs, int32_t* kept,
                             size_t stride, size_t* kept_counts) {
    V least[kChildVectors], greatest[kChildVectors], bar[kChildVectors];
    unroll<kChildVectors>([&](auto v) BRISKFIT_LAMBDA { bar[v] = V(kInf<double>); });
    for (size_t j = 0; j < count; ++j) {
      const double* center = centers + size_t(ids[j]) * space.cols;
      measure_children<true>(space, center, center, 1, boxes, least, greatest);
      unroll<kChildVectors>([&](auto v) BRISKFIT_LAMBDA {
        store(costs + j * kFanOut + v * kStep, least[v]);
        bar[v] = min(bar[v], greatest[v]);
      });
    }
    // Each centre's mask of children goes in a lane, so that a child's list is one selection.
    constexpr size_t kCenters = kLanes<int32_t>;
    unroll<kFanOut>([&](auto c) BRISKFIT_LAMBDA { kept_counts[c] = 0; });
    for (size_t first = 0; first < count; first += kCenters) {
      const size_t batch = lesser(kCenters, count - first);
      Vec<int32_t> masks(0), own(0);
      for (size_t j = 0; j < batch; ++j) {
        int32_t mask = 0;
        unroll<kChildVectors>([&](auto v) BRISKFIT_LAMBDA {
          mask |= int32_t((load(costs + (first + j) * kFanOut + v * kStep) <= bar[v]).mask())
                  << v * kStep;
        });
        const auto lane = lane_numbers<int32_t>() == int32_t(j);
        masks = select(lane, Vec<int32_t>(mask), masks);
        own = select(lane, Vec<int32_t>(ids[first + j]), own);
      }
      unroll<kFanOut>([&](auto c) BRISKFIT_LAMBDA {
        kept_counts[c] += store_selected(kept + c * stride + kept_counts[c], own,
                                         ((masks & (1 << c)) != 0).mask());
      });
    }
  }

  static uint32_t nearest_centers(const Space& space, Run leaf, const double* centers,
                                  const int32_t* ids, size_t count, const int32_t* before,
                                  int32_t* nearest) {
    uint32_t changed = 0;
    for (size_t at = 0; at < (kBlock == kLeafSize ? 1 : leaf.count); at += kBlock) {
      V best[kBlockVectors], chosen[kBlockVectors];
      unroll<kBlockVectors>([&](auto v) BRISKFIT_LAMBDA {
        best[v] = V(kInf<double>);
        chosen[v] = V(ids[0]);
      });
      for (size_t j = 0; j < count; ++j) {
        const double* center = centers + size_t(ids[j]) * space.cols;
        V costs[kBlockVectors];
        measure_block(space, leaf.first + at, costs,
                      [&](size_t c, V column) BRISKFIT_LAMBDA { return column - center[c]; });
        unroll<kBlockVectors>([&](auto v) BRISKFIT_LAMBDA {
          chosen[v] = select(costs[v] < best[v], V(ids[j]), chosen[v]);
          best[v] = min(best[v], costs[v]);
        });
      }
      double numbers[kBlock];
      unroll<kBlockVectors>([&](auto v) BRISKFIT_LAMBDA { store(numbers + v * kStep, chosen[v]); });
      for (size_t i = 0; i < kBlock; ++i) nearest[at + i] = static_cast<int32_t>(numbers[i]);
    }
    // Another thread may be writing the labels that follow the leaf's.
    for (size_t at = 0; at < leaf.count; at += kLanes<int32_t>) {
      const auto old = load_first<int32_t>(before + at, lesser(kLanes<int32_t>, leaf.count - at));
      changed |= uint32_t((load(nearest + at) != old).mask()) << at;
    }
    return changed & static_cast<uint32_t>((uint64_t{1} << leaf.count) - 1);
  }

  static constexpr NormKernels table() {
    NormKernels kernels{leaf_costs, child_costs, child_masks, near_box,
                        leaf_pairs, nullptr,     nullptr};
    if constexpr (!kRough && !kPeriodic) {
      kernels.filter_centers = filter_centers;
      kernels.nearest_centers = nearest_centers;
    }
    return kernels;
  }
};

}  // namespace
}  // namespace briskfit::simd
