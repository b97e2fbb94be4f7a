#include "simd/split_kernels.h"

#include "simd/tile.h"

namespace briskfit::simd {
namespace {

using V = Vec<double>;
constexpr size_t kStep = kLanes<double>;

void extent(const int32_t* ranks, size_t count, int32_t* low, int32_t* high) {
  int32_t least = ranks[0], greatest = ranks[0];
  for (size_t i = 0; i < count; ++i) {
    least = lesser(least, ranks[i]);
    greatest = greater(greatest, ranks[i]);
  }
  *low = least;
  *high = greatest;
}

void around(const int32_t* ranks, size_t count, int32_t bound, int32_t* below, int32_t* above) {
  // Counted from just above the bound, the ranks below it wrap round to the greatest numbers.
  uint32_t least = ~uint32_t{0}, greatest = 0;
  const uint32_t origin = static_cast<uint32_t>(bound) + 1;
  for (size_t i = 0; i < count; ++i) {
    least = lesser(least, static_cast<uint32_t>(ranks[i]) - origin);
    greatest = greater(greatest, static_cast<uint32_t>(ranks[i]) - origin);
  }
  *below = static_cast<int32_t>(greatest + origin);
  *above = static_cast<int32_t>(least + origin);
}

size_t list_between(const int32_t* ranks, size_t count, int32_t low, int32_t high, int32_t* ids) {
  size_t found = 0, at = 0;
  for (; at + kLanes<int32_t> <= count; at += kLanes<int32_t>) {
    const Vec<int32_t> rank = load(ranks + at);
    found += store_selected(ids + found, lane_numbers<int32_t>() + int32_t(at),
                            ((rank >= low) & (rank <= high)).mask());
  }
  for (; at < count; ++at) {
    ids[found] = int32_t(at);
    found += (ranks[at] >= low) & (ranks[at] <= high);
  }
  return found;
}

size_t partition(int32_t* rows, const int32_t* ranks, size_t count, int32_t bound, int32_t also,
                 int32_t* spare) {
  constexpr uint64_t kAll = (uint64_t{1} << kLanes<int32_t>)-1;
  size_t left = 0, at = 0;
  for (; at + kLanes<int32_t> <= count; at += kLanes<int32_t>) {
    const Vec<int32_t> rank = load(ranks + at), own = load(rows + at);
    const uint64_t goes_left = ((rank <= bound) | (rank == also)).mask();
    store_selected(spare + (at - left), own, goes_left ^ kAll);
    left += store_selected(rows + left, own, goes_left);
  }
  for (; at < count; ++at) {
    rows[left] = spare[at - left] = rows[at];
    left += (ranks[at] <= bound) | (ranks[at] == also);
  }
  std::memcpy(rows + left, spare, (count - left) * sizeof(int32_t));
  return left;
}

// A side so light that the subtraction loses it counts as the lightest that would show.
BRISKFIT_INLINE V right_of(const SplitNode& node, V left) {
  return max(node.weight - left, V(node.weight * 0x1p-53));
}

BRISKFIT_INLINE V gain_of(const SplitNode& node, V squares, V left, V rows, Mask<double> splits) {
  const V right = right_of(node, left);
  splits = splits & (min(left, right) >= node.least_weight);
  if (node.least_rows > 1)
    splits = splits & (min(rows, double(node.rows) - rows) >= node.least_rows);
  return select(splits, squares * node.weight / (left * right), V(-kInf<double>));
}

unsigned few_gains(const SplitNode& given, size_t lanes, const double* ranks, const double* weights,
                   const double* amounts, const int32_t* ends, double* gains, double* best) {
  const SplitNode node = given;
  unsigned varied = 0;
  for (size_t lane = 0; lane < lanes; lane += kStep) {
    const auto rank = [&](size_t i)
                          BRISKFIT_LAMBDA { return load(ranks + i * kSplitLanes + lane); };
    V lowest = rank(0), highest = lowest, most(-kInf<double>);
    for (size_t i = 1; i < node.rows; ++i) {
      lowest = min(lowest, rank(i));
      highest = max(highest, rank(i));
    }
    varied |= unsigned((lowest < highest).mask()) << lane;
    // Spare candidates repeat the last, which is quicker than a branch for each remainder.
    constexpr size_t R = 4;
    for (size_t first = 0; first < node.rows; first += R) {
      V own[R], left[R], rows[R], squares[R], gap[R];
      const auto add = [&](V(&sums)[R], size_t begin, size_t end, auto value) BRISKFIT_LAMBDA {
        for (size_t j = begin; j < end; ++j) {
          unroll<R>([&](auto r) BRISKFIT_LAMBDA {
            sums[r] = add_where(rank(j) <= own[r], sums[r], V(value(j)));
          });
        }
      };
      unroll<R>([&](auto r) BRISKFIT_LAMBDA {
        own[r] = rank(lesser(first + r, node.rows - 1));
        left[r] = rows[r] = squares[r] = V(0);
      });
      add(left, 0, node.rows, [&](size_t j) BRISKFIT_LAMBDA { return weights[j]; });
      if (node.least_rows > 1) add(rows, 0, node.rows, [](size_t) BRISKFIT_LAMBDA { return 1.0; });
      for (size_t slot = 0, begin = 0; slot < node.slots; begin = ends[slot++]) {
        unroll<R>([&](auto r) BRISKFIT_LAMBDA { gap[r] = left[r] * -node.means[slot]; });
        add(gap, begin, ends[slot], [&](size_t j) BRISKFIT_LAMBDA { return amounts[j]; });
        unroll<R>([&](auto r) BRISKFIT_LAMBDA { squares[r] += gap[r] * gap[r]; });
      }
      unroll<R>([&](auto r) BRISKFIT_LAMBDA {
        const V gain = gain_of(node, squares[r], left[r], rows[r], own[r] < highest);
        store(gains + lesser(first + r, node.rows - 1) * kSplitLanes + lane, gain);
        most = max(most, gain);
      });
    }
    store(best + lane, most);
  }
  return varied;
}

template <bool kByClass, bool kCounts>
void fill_cells(size_t rows, size_t lanes, const int32_t* ranks, const int32_t* slots,
                const double* weights, const double* amounts, const Bins& bins) {
  const size_t stride = bins.width * kSplitLanes;
  // Taking the lanes in turn keeps successive additions to one cell apart.
  for_blocks<4>(lanes, [&]<size_t N>(Size<N>, size_t first) BRISKFIT_LAMBDA {
    constexpr size_t kBlock = 128;
    for (size_t begin = 0; begin < rows; begin += kBlock) {
      const size_t count = lesser(kBlock, rows - begin);
      uint32_t places[N][kBlock];
      unroll<N>([&](auto n) BRISKFIT_LAMBDA {
        const size_t lane = first + n;
        const uint32_t offset = bins.offsets[lane], shift = bins.shifts[lane];
        for (size_t i = 0; i < count; ++i) {
          places[n][i] =
              ((uint32_t(ranks[lane * rows + begin + i]) + offset) >> shift) * uint32_t(stride) +
              uint32_t(lane);
        }
      });
      double* const cells = bins.cells;
      for (size_t i = 0; i < count; ++i) {
        const double amount = amounts[begin + i], weight = weights[begin + i];
        double* const own = cells + (kByClass ? slots[begin + i] : amount < 0) * kSplitLanes;
        unroll<N>([&](auto n) BRISKFIT_LAMBDA {
          const size_t place = places[n][i];
          own[place] += amount;
          if constexpr (!kByClass) cells[place + 2 * kSplitLanes] += weight;
          if constexpr (kCounts) cells[place + stride - kSplitLanes] += 1;
        });
      }
    }
  });
}

void fill_bins(const SplitNode& node, size_t lanes, const int32_t* ranks, const int32_t* slots,
               const double* weights, const double* amounts, const Bins& bins) {
  std::memset(bins.cells, 0, bins.count * bins.width * kSplitLanes * sizeof(double));
  constexpr decltype(&fill_cells<true, true>) kFillers[2][2] = {
      {fill_cells<false, false>, fill_cells<false, true>},
      {fill_cells<true, false>, fill_cells<true, true>}};
  kFillers[node.by_class][node.least_rows > 1](node.rows, lanes, ranks, slots, weights, amounts,
                                               bins);
}

// Within a bin, each part of D stays between its value before the bin plus all of the bin's rises,
// and that value plus all of its falls. That bounds |D| by `reach`. A side also weighs at least
// |D| / widest, so its term is at most reach^2 / max(its least weight, reach / widest).
void bin_gains(const SplitNode& given, size_t lanes, const Bins& bins, double* gains,
               double* bounds, double* best) {
  const SplitNode node = given;
  const size_t stride = bins.width * kSplitLanes;
  const double per_reach = 1 / node.widest;
  for (size_t lane = 0; lane < lanes; lane += kStep) {
    const V last = load(bins.last + lane);
    V left(0), rows(0), number(0), most_gain(-kInf<double>), most_bound(-kInf<double>);
    double* cells = bins.cells + lane;
    for (size_t b = 0; b < bins.count; ++b, cells += stride, number += 1) {
      const auto own = [&](size_t cell)
                           BRISKFIT_LAMBDA { return load(cells + cell * kSplitLanes); };
      // Returns the total of the bins before.
      const auto accumulate = [&](size_t cell) BRISKFIT_LAMBDA {
        const V before = b > 0 ? load(cells - stride + cell * kSplitLanes) : V(0);
        store(cells + cell * kSplitLanes, before + own(cell));
        return before;
      };
      V weight(0), squares(0), reach_squares(0);
      const auto take = [&](V gap_before, V rise, V fall) BRISKFIT_LAMBDA {
        const V gap = gap_before + (rise + fall),
                reach = max(gap_before + rise, -(gap_before + fall));
        squares += gap * gap;
        reach_squares += reach * reach;
      };
      if (node.by_class) {
        for (size_t slot = 0; slot < node.slots; ++slot) weight += own(slot);
        for (size_t slot = 0; slot < node.slots; ++slot) {
          const V amount = own(slot), mean(node.means[slot]);
          take(accumulate(slot) - left * mean, amount - amount * mean, (amount - weight) * mean);
        }
      } else {
        const V rise = own(0), fall = own(1), drift = (weight = own(2)) * -node.means[0];
        take(accumulate(0) + accumulate(1) - left * node.means[0], rise + max(drift, V(0)),
             fall + min(drift, V(0)));
        accumulate(2);
      }
      if (node.least_rows > 1) {
        rows += own(bins.width - 1);
        accumulate(bins.width - 1);
      }
      const V lightest = max(sqrt(reach_squares) * per_reach, V(node.weight * 0x1p-80));
      const V least_left = max(left, lightest);
      left += weight;
      const V least_right = max(node.weight - left, lightest);
      // The first bin holds a single rank, and an empty one none.
      const V bound =
          select((number > 0) & (weight > 0),
                 reach_squares * (least_left + least_right) / (least_left * least_right),
                 V(-kInf<double>));
      const V gain = gain_of(node, squares, left, rows, number < last);
      store(gains + b * kSplitLanes + lane, gain);
      store(bounds + b * kSplitLanes + lane, bound);
      most_gain = max(most_gain, gain);
      most_bound = max(most_bound, bound);
    }
    store(best + lane, most_gain);
    store(best + kSplitLanes + lane, most_bound);
  }
}

}  // namespace

namespace BRISKFIT_ISA {
extern constinit const SplitKernels split{extent,    around,    list_between, partition,
                                          few_gains, fill_bins, bin_gains};
}

}  // namespace briskfit::simd
