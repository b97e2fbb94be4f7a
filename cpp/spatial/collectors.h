// What a search keeps of the rows that it meets. Ties go to the lower row.
#pragma once

#include <algorithm>
#include <vector>

#include "base/matrix.h"

namespace briskfit {

struct Neighbor {
  double cost;
  Index row;
  bool operator<(const Neighbor& other) const {
    return cost < other.cost || (cost == other.cost && row < other.row);
  }
};

// The k least of the neighbours offered, none with a cost above `limit`.
class NearestK {
 public:
  static constexpr Index kNobody = std::numeric_limits<Index>::max();

  void reset(size_t k, double limit) {
    k_ = k;
    best_.clear();
    worst_ = {limit, kNobody};
  }

  // An offer must be below this to matter.
  Neighbor worst() const { return worst_; }

  void offer(Neighbor next) {
    if (!(next < worst_)) return;
    if (k_ > kMostSorted) {
      // A long list is cut back now and then, which costs less than keeping it in order.
      best_.push_back(next);
      if (best_.size() == (worst_.row == kNobody ? k_ : k_ + k_ / 2)) cut_back();
      return;
    }
    if (best_.size() < k_) best_.push_back(next);
    Neighbor* place = &best_.back();
    for (; place != best_.data() && next < place[-1]; --place) *place = place[-1];
    *place = next;
    if (best_.size() == k_) worst_ = best_.back();
  }

  // Makes worst() the k-th least so far.
  void tighten() {
    if (best_.size() > k_) cut_back();
  }

  std::span<const Neighbor> sorted() {
    tighten();
    if (k_ > kMostSorted) std::sort(best_.begin(), best_.end());
    return best_;
  }

 private:
  static constexpr size_t kMostSorted = 64;

  void cut_back() {
    std::nth_element(best_.begin(), best_.begin() + (k_ - 1), best_.end());
    best_.resize(k_);
    worst_ = best_.back();
  }

  size_t k_ = 0;
  Buffer<Neighbor> best_;
  Neighbor worst_{};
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
