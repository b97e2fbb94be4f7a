// What a search keeps of the rows that it meets. Ties go to the lower row.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

#include "base/matrix.h"
#include "simd/box_kernels.h"

namespace briskfit {

struct Neighbor {
  double cost;
  Index row;
  bool operator<(const Neighbor& other) const {
    return cost < other.cost || (cost == other.cost && row < other.row);
  }
};

// The k least of the neighbours offered, none with a cost above `limit`.
//
// A short list is kept in order with vector instructions. A long one is sorted and cut back only
// now and then, so its worst() lags behind until tighten().
class NearestK {
 public:
  static constexpr Index kNobody = std::numeric_limits<Index>::max();
  static bool is_long(size_t k) { return k > simd::SortedList::kCapacity; }

  void reset(size_t k, double limit) {
    k_ = k;
    worst_ = {limit, kNobody};
    pile_.clear();
    std::ranges::fill(list_.costs, limit);
    std::ranges::fill(list_.rows, kNobody);
    room_ = limit == kInfinity ? k : 3 * k;
  }

  // An offer must be below this to matter.
  Neighbor worst() const { return worst_; }

  // Offers (costs[i], rows[i]) for each bit i of `chosen`.
  void offer(const double* costs, const Index* rows, std::uint32_t chosen) {
    if (!is_long(k_)) {
      kernels_->insert_sorted(list_, k_, costs, rows, chosen);
      worst_ = {list_.costs[k_ - 1], static_cast<Index>(list_.rows[k_ - 1])};
      return;
    }
    for (; chosen; chosen &= chosen - 1) {
      const Neighbor next{costs[std::countr_zero(chosen)], rows[std::countr_zero(chosen)]};
      if (next < worst_) pile_.push_back(next);
    }
    if (pile_.size() >= room_) tighten();
  }
  void offer(Neighbor next) {
    if (next < worst_) offer(&next.cost, &next.row, 1);
  }

  // Puts the neighbours in order, and makes worst() the k-th if there are k.
  void tighten();

  // After tighten(), for j below k. The row is kNobody if there are too few.
  Neighbor operator[](size_t j) const {
    if (!is_long(k_)) return {list_.costs[j], static_cast<Index>(list_.rows[j])};
    return j < pile_.size() ? pile_[j] : Neighbor{kInfinity, kNobody};
  }

 private:
  simd::SortedList list_;
  const simd::BoxKernels* kernels_ = &simd::kernels().box;
  size_t k_ = 0, room_ = 0;
  Neighbor worst_{};
  Buffer<Neighbor> pile_, spare_;
  Buffer<std::uint32_t> buckets_;
};

// The rows that may be among the k nearest, when their costs are known only between bounds.
class Shortlist {
 public:
  void reset(size_t k, double limit) {
    highs_.reset(k, limit);
    lows_.clear();
    room_ = 4 * k + 64;
  }

  double limit() const { return highs_.worst().cost; }

  void offer(Index row, double low, double high) {
    if (low > limit()) return;
    highs_.offer({high, row});
    lows_.push_back({low, row});
    if (lows_.size() < room_) return;
    drop_beaten();
    room_ = std::max(room_, 2 * lows_.size());
  }

  void list_rows(std::vector<Index>& rows) {
    drop_beaten();
    rows.clear();
    for (const Neighbor& candidate : lows_) rows.push_back(candidate.row);
  }

 private:
  void drop_beaten() {
    highs_.tighten();
    std::erase_if(lows_,
                  [bar = limit()](const Neighbor& candidate) { return candidate.cost > bar; });
  }

  NearestK highs_;
  std::vector<Neighbor> lows_;
  size_t room_ = 0;
};

}  // namespace briskfit
