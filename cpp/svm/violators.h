// Finds the variables whose gradients lie farthest on the wrong side, for the next working set.
#pragma once

#include <algorithm>
#include <vector>

#include "base/matrix.h"

namespace briskfit {

// Keeps the most urgent of the variables offered: those with the least values.
class Violators {
 public:
  void reset(size_t wanted) {
    wanted_ = wanted;
    bar_ = std::numeric_limits<double>::max();
    entries_.clear();
  }

  // An offer above this is of no use.
  double bar() const { return bar_; }

  void offer(double urgency, Index variable) {
    if (!(urgency <= bar_)) return;
    // Ties, as in the first round, are broken in an order that spreads over the rows.
    entries_.push_back({urgency, std::uint32_t(variable) * 2654435769u, variable});
    if (entries_.size() < 3 * wanted_ + 1) return;
    cut_to(wanted_ + 1);
    bar_ = entries_.back().urgency;
  }

  // At most as many as are wanted.
  size_t size() const { return std::min(entries_.size(), wanted_); }

  void append_first(size_t count, std::vector<Index>& variables) {
    cut_to(count);
    for (const Entry& entry : entries_) variables.push_back(entry.variable);
  }

 private:
  struct Entry {
    double urgency;
    std::uint32_t tie_breaker;
    Index variable;
    bool operator<(const Entry& other) const {
      return urgency < other.urgency ||
             (urgency == other.urgency && tie_breaker < other.tie_breaker);
    }
  };

  // Leaves the least urgent of those that stay at the end.
  void cut_to(size_t count) {
    if (count > 0)
      std::nth_element(entries_.begin(), entries_.begin() + (count - 1), entries_.end());
    entries_.resize(count);
  }

  std::vector<Entry> entries_;
  size_t wanted_ = 0;
  double bar_ = 0;
};

}  // namespace briskfit
