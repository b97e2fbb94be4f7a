// Disjoint sets that many threads may join at once. A root is the least member of its set.
#pragma once

#include <atomic>
#include <memory>

#include "base/matrix.h"

namespace briskfit {

class UnionFind {
 public:
  explicit UnionFind(size_t size) : parents_(new std::atomic<Index>[size]) {
    for (size_t i = 0; i < size; ++i) parents_[i].store(static_cast<Index>(i), kRelaxed);
  }

  // Relaxed order is enough: a parent only ever moves to a lesser member of the same set, so a
  // stale read is still an ancestor.
  Index find(size_t member) {
    for (auto at = static_cast<Index>(member);;) {
      const Index parent = parents_[at].load(kRelaxed), above = parents_[parent].load(kRelaxed);
      if (parent == above) return parent;
      parents_[at].store(above, kRelaxed);
      at = above;
    }
  }

  void unite(size_t a, size_t b) {
    for (;;) {
      const auto [low, high] = std::minmax({find(a), find(b)});
      Index expected = high;
      if (low == high || parents_[high].compare_exchange_weak(expected, low, kRelaxed)) return;
    }
  }

  // For a member that no other thread knows of yet.
  void attach(size_t member, size_t lesser) {
    parents_[member].store(static_cast<Index>(lesser), kRelaxed);
  }

  // Each member's set, numbered in order of the sets' least rows; -1 where is_member is false.
  template <class IsMember>
  Buffer<Index> number_sets(std::span<const Index> rows, IsMember is_member) {
    Buffer<Index> numbers(rows.size(), -1);
    std::vector<std::pair<Index, Index>> sets;  // The least row, and the number in root order.
    for (size_t i = 0; i < rows.size(); ++i) {
      if (!is_member(i)) continue;
      const size_t parent = parents_[i].load(kRelaxed);
      if (parent == i) sets.emplace_back(rows[i], static_cast<Index>(sets.size()));
      numbers[i] = parent == i ? sets.back().second : numbers[parent];
      sets[numbers[i]].first = std::min(sets[numbers[i]].first, rows[i]);
    }
    std::ranges::sort(sets);
    std::vector<Index> renumbered(sets.size() + 1, -1);
    for (size_t s = 0; s < sets.size(); ++s) renumbered[sets[s].second + 1] = static_cast<Index>(s);
    for (Index& number : numbers) number = renumbered[number + 1];
    return numbers;
  }

 private:
  static constexpr auto kRelaxed = std::memory_order_relaxed;
  std::unique_ptr<std::atomic<Index>[]> parents_;
};

}  // namespace briskfit
