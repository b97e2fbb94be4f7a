// The register tile behind every all-pairs kernel: a few rows, read one value at a time, against
// a few vectors of a panel.
#pragma once

#include "simd/vector.h"

namespace briskfit::simd {
namespace {

// What a pair of values adds to a running sum. kRows is how many rows fit in the registers.
template <class T>
struct Product {
  using Value = T;
  static constexpr size_t kRows = kRegisters == 32 ? 8 : 6;
  static BRISKFIT_INLINE Vec<T> add(Vec<T> sum, Vec<T> a, Vec<T> b) { return fma(a, b, sum); }
};

struct PairProduct {
  using Value = int32_t;
  static constexpr size_t kRows = kRegisters == 32 ? 8 : 4;
  static BRISKFIT_INLINE Vec<int32_t> add(Vec<int32_t> sum, Vec<int32_t> a, Vec<int32_t> b) {
    return add_pair_products(sum, a, b);
  }
};

template <class T, Norm kNorm>
struct Difference {
  using Value = T;
  static constexpr size_t kRows = kRegisters == 32 ? 8 : 4;
  static BRISKFIT_INLINE Vec<T> add(Vec<T> sum, Vec<T> a, Vec<T> b) {
    const Vec<T> gap = a - b;
    if constexpr (kNorm == Norm::euclidean) return fma(gap, gap, sum);
    if constexpr (kNorm == Norm::manhattan) return sum + abs(gap);
    return max(sum, abs(gap));
  }
};

// sums[r][v] takes in `depth` columns of rows[r] and of the vector that starts at lanes[v].
// Storage is the type in memory, whose bits Op reads as its own Value.
template <class Op, size_t R, size_t V, class Storage>
BRISKFIT_INLINE void accumulate_tile(const Storage* const (&rows)[R],
                                     const Storage* const (&lanes)[V], size_t depth,
                                     Vec<typename Op::Value> (&sums)[R][V]) {
  using Value = typename Op::Value;
  for (size_t column = 0; column < depth; ++column) {
    Vec<Value> panel[V];
    unroll<V>([&](auto v) BRISKFIT_LAMBDA {
      panel[v] = xsimd::bitwise_cast<Value>(load(lanes[v] + column * kPanelLanes<Storage>));
    });
    unroll<R>([&](auto r) BRISKFIT_LAMBDA {
      Value bits;
      std::memcpy(&bits, rows[r] + column, sizeof bits);
      const Vec<Value> value(bits);
      unroll<V>([&](auto v) BRISKFIT_LAMBDA { sums[r][v] = Op::add(sums[r][v], panel[v], value); });
    });
  }
}

// Where lane number `lane` starts, in consecutive panels of rows that have `stride` values.
template <class T>
BRISKFIT_INLINE const T* lane_start(const T* panels, size_t stride, size_t lane) {
  return panels + (lane - lane % kPanelLanes<T>)*stride + lane % kPanelLanes<T>;
}

// Covers [at, count) by calls of block(size, first), with a constant size: kLargest while that
// fits, then powers of two.
template <size_t kLargest, class Block>
BRISKFIT_INLINE void for_blocks(size_t count, Block block, size_t at = 0) {
  for (; at + kLargest <= count; at += kLargest) {
    block(Size<kLargest>{}, at);
  }
  if constexpr (kLargest > 1) for_blocks<(kLargest > 4 ? 4 : kLargest / 2)>(count, block, at);
}

}  // namespace
}  // namespace briskfit::simd
