// Kernel values of one row against one class, shared by all the class pairs of a fit. The least
// recently used go first; a reader keeps what it holds alive.
#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "base/buffer.h"

namespace briskfit {

class RowCache {
 public:
  using Key = std::uint64_t;
  using Values = std::shared_ptr<void>;

  explicit RowCache(double bytes) : budget_(bytes) {}
  double budget() const { return budget_; }

  static Key key(size_t row, size_t class_number, size_t value_size) {
    return Key{row} << 32 | Key{class_number} << 1 | (value_size == sizeof(double));
  }
  static Values allocate(size_t bytes) { return {allocate_aligned(bytes), free_aligned}; }

  // Null if absent.
  Values find(Key key) {
    const std::lock_guard lock(mutex_);
    const auto found = places_.find(key);
    if (found == places_.end()) return nullptr;
    entries_.splice(entries_.end(), entries_, found->second);
    return found->second->values;
  }

  void insert(Key key, Values values, size_t bytes) {
    const std::lock_guard lock(mutex_);
    if (places_.contains(key)) return;
    entries_.push_back({key, std::move(values), bytes + kBookkeeping});
    places_[key] = std::prev(entries_.end());
    used_ += entries_.back().bytes;
    while (used_ > budget_) drop(entries_.front().key);
  }

  void erase(Key key) {
    const std::lock_guard lock(mutex_);
    if (places_.contains(key)) drop(key);
  }

 private:
  static constexpr size_t kBookkeeping = 256;
  struct Entry {
    Key key;
    Values values;
    size_t bytes;
  };

  void drop(Key key) {
    const auto place = places_.extract(key).mapped();
    used_ -= place->bytes;
    entries_.erase(place);
  }

  const double budget_;
  size_t used_ = 0;
  std::mutex mutex_;
  std::list<Entry> entries_;
  std::unordered_map<Key, std::list<Entry>::iterator> places_;
};

}  // namespace briskfit
