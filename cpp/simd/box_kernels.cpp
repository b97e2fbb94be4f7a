#include "simd/box_kernels.h"

#include "simd/geometry.h"

namespace briskfit::simd {
namespace {

// Without a branch: every entry stays, takes the new pair, or takes the entry before it.
template <size_t N>
void insert_in(SortedList& list, const double* costs, const int32_t* rows, uint32_t chosen) {
  V own_costs[N], own_rows[N];
  unroll<N>([&](auto v) BRISKFIT_LAMBDA {
    own_costs[v] = load(list.costs + v * kStep);
    own_rows[v] = load(list.rows + v * kStep);
  });
  for (; chosen; chosen &= chosen - 1) {
    const V cost(costs[lowest_bit(chosen)]), row(static_cast<double>(rows[lowest_bit(chosen)]));
    V last_costs(-kInf<double>), last_rows(0);
    unroll<N>([&](auto v) BRISKFIT_LAMBDA {
      const V earlier_costs = shift_in(last_costs, own_costs[v]),
              earlier_rows = shift_in(last_rows, own_rows[v]);
      last_costs = own_costs[v];
      last_rows = own_rows[v];
      own_rows[v] = select(comes_before(cost, row, earlier_costs, earlier_rows), earlier_rows,
                           select(comes_before(cost, row, last_costs, last_rows), row, last_rows));
      own_costs[v] = min(max(earlier_costs, cost), last_costs);
    });
  }
  unroll<N>([&](auto v) BRISKFIT_LAMBDA {
    store(list.costs + v * kStep, own_costs[v]);
    store(list.rows + v * kStep, own_rows[v]);
  });
}

template <size_t N = 1>
void insert_sorted(SortedList& list, size_t k, const double* costs, const int32_t* rows,
                   uint32_t chosen) {
  if constexpr (N * kStep < SortedList::kCapacity) {
    if (k > N * kStep) return insert_sorted<N + 1>(list, k, costs, rows, chosen);
  }
  // While the list is loose, a leaf offers far more than will stay. A few tighten it for the rest.
  if (const uint32_t head = (8u << k) - 1; k <= 8 && (chosen & head) == head) {
    insert_in<N>(list, costs, rows, chosen & head);
    uint32_t near = 0;
    unroll<kLeafSize / kStep>([&](auto v) BRISKFIT_LAMBDA {
      near |= uint32_t((load(costs + v * kStep) <= list.costs[k - 1]).mask()) << v * kStep;
    });
    chosen &= near & ~head;
  }
  insert_in<N>(list, costs, rows, chosen);
}

// The lanes of the last vector, without the values after them: another thread may be moving those.
BRISKFIT_INLINE V load_rest(const double* values, size_t at, size_t count) {
  return load_first<double>(values + lesser(at, count), lesser(kStep, count - lesser(at, count)));
}

void extent(const double* values, size_t count, double* low, double* high) {
  V least[2] = {V(values[0]), V(values[0])}, greatest[2] = {least[0], least[0]};
  const auto take = [&](size_t i, V value) BRISKFIT_LAMBDA {
    least[i] = min(least[i], value);
    greatest[i] = max(greatest[i], value);
  };
  size_t at = 0;
  for (; at + 2 * kStep <= count; at += 2 * kStep) {
    unroll<2>([&](auto i) BRISKFIT_LAMBDA { take(i, load(values + at + i * kStep)); });
  }
  unroll<2>([&](auto i) BRISKFIT_LAMBDA {
    const auto inside = lane_numbers<double>() + double(at + i * kStep) < double(count);
    take(i, select(inside, load_rest(values, at + i * kStep, count), least[i]));
  });
  *low = reduce_min(min(least[0], least[1]));
  *high = reduce_max(max(greatest[0], greatest[1]));
}

size_t count_below(const double* values, size_t count, double split) {
  Vec<int64_t> below(0);
  size_t at = 0;
  const auto take = [&](Mask<double> mask) BRISKFIT_LAMBDA {
    below = incr_if(below, xsimd::batch_bool_cast<int64_t>(mask));
  };
  for (; at + kStep <= count; at += kStep) take(load(values + at) < split);
  take((load_rest(values, at, count) < split) & (lane_numbers<double>() < double(count - at)));
  return static_cast<size_t>(reduce_add(below));
}

size_t list_side(const double* values, size_t count, double split, bool below, int32_t* ids) {
  size_t found = 0, at = 0;
  const auto take = [&](V first, V second, size_t lanes) BRISKFIT_LAMBDA {
    const uint64_t bits = (first < split).mask() | (second < split).mask() << kStep;
    found += store_selected(ids + found, lane_numbers<int32_t>() + int32_t(at),
                            (below ? bits : ~bits) & ((uint64_t{1} << lanes) - 1));
  };
  for (; at + 2 * kStep <= count; at += 2 * kStep)
    take(load(values + at), load(values + at + kStep), 2 * kStep);
  if (at < count)
    take(load_rest(values, at, count), load_rest(values, at + kStep, count), count - at);
  return found;
}

template <size_t N = 1>
void rank_few(const int32_t* keys, size_t count, int32_t* ranks) {
  using Ints = Vec<int32_t>;
  if constexpr (N * Ints::size < 64) {
    if (count > N * Ints::size) return rank_few<2 * N>(keys, count, ranks);
  }
  Ints own[N], below[N];
  unroll<N>([&](auto v) BRISKFIT_LAMBDA {
    own[v] = load(keys + v * Ints::size);
    below[v] = Ints(0);
  });
  for (size_t j = 0; j < count; ++j) {
    unroll<N>([&](auto v) BRISKFIT_LAMBDA { below[v] = incr_if(below[v], own[v] > keys[j]); });
  }
  unroll<N>([&](auto v) BRISKFIT_LAMBDA { store(ranks + v * Ints::size, below[v]); });
}

template <Norm kNorm, bool kPeriodic>
constexpr NormKernels kFor = Geometry<kNorm, kPeriodic>::table();

}  // namespace

namespace BRISKFIT_ISA {
using enum Norm;
extern constinit const BoxKernels box{
    {{kFor<euclidean, false>, kFor<manhattan, false>, kFor<chebyshev, false>,
      kFor<minkowski, false>},
     {kFor<euclidean, true>, kFor<manhattan, true>, kFor<chebyshev, true>, kFor<minkowski, true>}},
    insert_sorted<>,
    extent,
    count_below,
    list_side,
    rank_few<>};
}  // namespace BRISKFIT_ISA

}  // namespace briskfit::simd
