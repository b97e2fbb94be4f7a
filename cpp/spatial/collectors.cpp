#include "spatial/collectors.h"

namespace briskfit {

// Costs near a point are spread smoothly, so one pass into buckets all but sorts them.
void NearestK::tighten() {
  if (pile_.empty()) return;
  const size_t count = pile_.size(), buckets = 2 * count;
  double low = kInfinity, high = -kInfinity;
  for (const Neighbor& neighbor : pile_) {
    low = std::min(low, neighbor.cost);
    high = std::max(high, neighbor.cost);
  }
  const double scale = static_cast<double>(buckets - 1) / (high - low);
  bool is_smooth = std::isnormal(scale);
  if (is_smooth) {
    const auto bucket_of = [&](const Neighbor& neighbor) {
      return static_cast<size_t>(static_cast<std::int64_t>((neighbor.cost - low) * scale));
    };
    buckets_.assign(buckets + 1, 0);
    std::uint32_t fullest = 0;
    for (const Neighbor& neighbor : pile_)
      fullest = std::max(fullest, ++buckets_[bucket_of(neighbor) + 1]);
    is_smooth = fullest <= 32;
    std::partial_sum(buckets_.begin(), buckets_.end(), buckets_.begin());
    spare_.resize(count);
    for (const Neighbor& neighbor : pile_) spare_[buckets_[bucket_of(neighbor)]++] = neighbor;
    pile_.swap(spare_);
    // Whatever lies beyond the k-th one's bucket is beaten.
    if (count > k_) pile_.resize(buckets_[bucket_of(pile_[k_ - 1])]);
  }
  if (is_smooth) {
    for (size_t i = 1; i < pile_.size(); ++i) {
      for (size_t at = i; at > 0 && pile_[at] < pile_[at - 1]; --at)
        std::swap(pile_[at], pile_[at - 1]);
    }
  } else {
    std::sort(pile_.begin(), pile_.end());
  }
  if (pile_.size() < k_) return;
  pile_.resize(k_);
  worst_ = pile_.back();
  room_ = 2 * k_;
}

}  // namespace briskfit
