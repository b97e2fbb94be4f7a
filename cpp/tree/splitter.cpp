#include "tree/splitter.h"

#include <bit>

#include "simd/box_kernels.h"
#include "tree/gains.h"

namespace briskfit {
namespace {

// Absolute error has no running total, and extreme weights spoil one. Their gains are worked out
// ahead of the sweep.
struct ListedGain {
  const double* gains = nullptr;
  size_t added = 0, outputs;
  ListedGain(const NodeTargets& node, double*) : outputs(node.targets->outputs) {}
  void add(size_t, double) { ++added; }
  double gain(double, double) const { return gains[added / outputs]; }
};

}  // namespace

Item* ItemSorter::sort(Item* items, size_t count, Rank low, Rank high) {
  Item* sorted = room_for(spare_, count);
  if (constexpr size_t kFew = 64; count <= kFew && high - low < (1u << 25)) {
    Index keys[kFew], places[kFew];
    for (size_t i = 0; i < count; ++i) keys[i] = Index(rank_of(items[i]) << 6 | i);
    simd::kernels().box.rank_few(keys, count, places);
    for (size_t i = 0; i < count; ++i) sorted[places[i]] = items[i] + item_of(low, 0);
    return sorted;
  }
  sorted = radix_sort(items, sorted, count, 32, std::bit_width(high - low));
  for (size_t i = 0; i < count; ++i) sorted[i] += item_of(low, 0);
  return sorted;
}

// A sweep moves rows to the near side from one end of the column. Rows that it never reaches stay
// on the far side: that is how missing values, and a sparse column's zeros, cost nothing.
template <class Gain>
class Splitter::Search {
 public:
  Search(Splitter& memory, const RankedColumns& columns, size_t col, const NodeTargets& node,
         LeafLimits limits)
      : memory_(memory),
        columns_(columns),
        col_(col),
        levels_(columns.levels(col)),
        missing_(static_cast<Rank>(levels_.size())),
        node_(node),
        count_(node.rows.size()),
        limits_(limits),
        margin_(tie_margin(node)) {}

  Split run(std::optional<double> share) {
    share_ = share;
    if (columns_.is_sparse() && !kListed) return search_sparse();
    Rank* ranks = room_for(memory_.ranks_, count_);
    columns_.gather(col_, node_.rows, ranks);
    // Signed, because the baseline instruction set compares those in bulk.
    Index low = std::numeric_limits<Index>::max(), high = 0;
    for (size_t i = 0; i < count_; ++i) {
      low = std::min(low, Index(ranks[i]));
      high = std::max(high, Index(ranks[i]));
    }
    if (low == high) return best_;
    best_.is_constant = false;
    best_.has_missing = Rank(high) == missing_;
    const size_t range = high - low + 1;
    const bool can_count = !kListed && !best_.has_missing && node_.targets->outputs == 1;
    if (can_count && share) {
      // A single threshold leaves two levels.
      place_threshold(low, high);
      for (size_t i = 0; i < count_; ++i)
        ranks[i] = only_after_ + (Index(ranks[i]) > Index(only_after_));
      count_levels(ranks, only_after_, 2);
      return finished();
    }
    if (can_count && range * node_.totals.size() <= 2 * count_) {
      count_levels(ranks, low, range);
      return finished();
    }
    Item* items = room_for(memory_.items_, count_);
    for (size_t i = 0; i < count_; ++i) items[i] = item_of(ranks[i] - low, i);
    const std::span all(memory_.sorter_.sort(items, count_, low, high), count_);
    const auto present =
        !best_.has_missing
            ? all
            : all.first(std::ranges::partition_point(
                            all, [&](Item item) { return rank_of(item) < missing_; }) -
                        all.begin());
    place_threshold(rank_of(present.front()), rank_of(present.back()));
    sweep<false>(all, present.size(), missing_);
    if (best_.has_missing) {
      std::ranges::reverse(present);
      sweep<true>(all, present.size(), kNoRank);
    }
    return finished();
  }

 private:
  static constexpr bool kListed = std::is_same_v<Gain, ListedGain>;
  static constexpr Rank kNoRank = ~Rank{0};

  Split search_sparse() {
    Item* items = room_for(memory_.items_, count_ + 1);
    size_t stored = 0;
    // A short column looks its rows up in the node; a long one is searched for the node's rows.
    if (const auto [rows, ranks] = columns_.stored(col_); rows.size() <= 8 * count_) {
      const Index* places = node_.place_of_row.data();
      for (size_t at = 0; at < rows.size(); ++at) {
        const Index place = places[rows[at]];
        items[stored] = item_of(ranks[at], static_cast<std::uint32_t>(place));
        stored += place >= 0;
      }
    } else {
      columns_.for_each_stored(col_, node_.rows,
                               [&](size_t i, Rank rank) { items[stored++] = item_of(rank, i); });
    }
    if (stored == 0) return best_;
    const std::span all(memory_.sorter_.sort(items, stored, 0, missing_), stored);
    const Rank zero = columns_.zero_rank(col_), first = rank_of(all.front()),
               last = rank_of(all.back());
    best_.is_constant = stored == count_ && first == last;
    if (stored == count_) {
      place_threshold(first, last);
      sweep<false>(all, stored, kNoRank);
      return finished();
    }
    place_threshold(std::min(first, zero), std::max(last, zero));
    const size_t negative =
        std::ranges::partition_point(all, [&](Item item) { return rank_of(item) < zero; }) -
        all.begin();
    sweep<false>(all, negative, zero);
    std::ranges::reverse(all);
    sweep<true>(all, stored - negative, zero);
    return finished();
  }

  void place_threshold(Rank low, Rank high) {
    if (!share_) return;
    best_.drawn_threshold = held_between(levels_[low] * (1 - *share_) + levels_[high] * *share_,
                                         levels_[low], levels_[high]);
    only_after_ = Rank(std::upper_bound(&levels_[low], &levels_[high] + 1, best_.drawn_threshold) -
                       levels_.data() - 1);
  }

  Gain fresh_gain() {
    const size_t slots = node_.totals.size();
    double* scratch = room_for(memory_.scratch_, 2 * slots);
    std::fill_n(scratch, slots, 0.0);
    return Gain(node_, scratch);
  }

  // gains[i], for the first i items on the near side.
  const double* list_gains(std::span<const Item> items) {
    const Criterion criterion = node_.targets->criterion;
    return criterion == Criterion::absolute_error ? list_gains<RunningDeviation>(items)
           : criterion == Criterion::poisson      ? list_gains<RunningDeviance>(items)
                                                  : list_gains<RunningSquares>(items);
  }

  template <class Side>
  const double* list_gains(std::span<const Item> items) {
    const size_t outputs = node_.targets->outputs;
    memory_.listed_gains_.assign(count_ + 1, 0.0);
    double *gains = memory_.listed_gains_.data(), whole = 0;
    for (size_t output = 0; output < outputs; ++output) {
      Side near(node_), far(node_);
      const auto add = [&](Side& side, Item item) {
        const size_t at = number_of(item) * outputs + output;
        return side.add(node_.slots[at], node_.amounts[at], node_.weights[number_of(item)]);
      };
      for (size_t i = 1; i < count_; ++i) {
        gains[i] -= add(near, items[i - 1]);
        gains[count_ - i] -= add(far, items[count_ - i]);
      }
      // An output that is zero throughout allows no split under Poisson's criterion.
      whole += std::min(add(near, items.back()), std::numeric_limits<double>::max() / outputs);
    }
    for (size_t i = 1; i < count_; ++i) gains[i] += whole;
    return gains;
  }

  struct Candidate {
    double gain = -kInfinity;
    Rank below = 0, above = 0;
  };

  // Moves the first `reach` items. After the last comes `next_rank`, unless no row has it.
  template <bool kDescending>
  void sweep(std::span<const Item> items, size_t reach, Rank next_rank) {
    if (reach == 0) return;
    Gain running = fresh_gain();
    if constexpr (kListed) running.gains = list_gains(items);
    const size_t outputs = node_.targets->outputs;
    const double *weights = node_.weights.data(), *amounts = node_.amounts.data();
    const Index* slots = node_.slots.data();
    const bool has_next = reach < count_ && next_rank != kNoRank;
    const size_t end = reach - !has_next;
    const auto ranks_around = [&](size_t at) {
      return std::pair{rank_of(items[at]), at + 1 < reach ? rank_of(items[at + 1]) : next_rank};
    };
    const bool is_limited = limits_.rows > 1 || limits_.weight > 0 || share_;
    // No branch here depends on a gain: the best is found afterwards.
    constexpr double kBarred[] = {-kInfinity, 0};
    double* gains = room_for(memory_.cells_, count_);
    double weight = 0, most = -kInfinity;
    for (size_t at = 0; at < end; ++at) {
      const size_t i = number_of(items[at]);
      weight += weights[i];
      if (outputs == 1) {
        running.add(slots[i], amounts[i]);
      } else {
        for (size_t o = i * outputs; o < (i + 1) * outputs; ++o) running.add(slots[o], amounts[o]);
      }
      const auto [own, next] = ranks_around(at);
      bool counts = own != next;
      if (is_limited)
        counts &=
            int{limits_.allow(node_, at + 1, weight)} &
            (!share_ || (std::min(own, next) <= only_after_ && only_after_ < std::max(own, next)));
      const bool is_dear = std::is_same_v<Gain, LogGain> || std::is_same_v<Gain, PoissonGain>;
      gains[at] = is_dear && !counts
                      ? -kInfinity
                      : running.gain(weight, far_weight(node_, weight)) + kBarred[counts];
      most = gains[at] > most ? gains[at] : most;
    }
    if (!(most > chosen_.gain + margin_)) return;
    size_t at = kDescending ? end - 1 : 0;
    while (!(gains[at] >= most - margin_)) at += kDescending ? -1 : 1;
    const auto [own, next] = ranks_around(at);
    adopt({most, std::min(own, next), std::max(own, next)}, kDescending);
  }

  // With few distinct values, totals for each value take the place of a sort.
  void count_levels(const Rank* ranks, Rank low, size_t range) {
    const size_t slots = node_.totals.size(), width = slots + 2;
    const bool by_class = node_.targets->are_classes(), counts_rows = limits_.rows > 1;
    double* cells = room_for(memory_.cells_, range * width);
    std::fill_n(cells, range * width, 0.0);
    const double *weights = node_.weights.data(), *amounts = node_.amounts.data();
    const Index* slot_of = node_.slots.data();
    for (size_t i = 0; i < count_; ++i) {
      double* level = cells + (ranks[i] - low) * width;
      level[slot_of[i]] += amounts[i];
      if (!by_class) level[slots] += weights[i];
      if (counts_rows) level[slots + 1] += 1;
    }
    Gain running = fresh_gain();
    Candidate found;
    double weight = 0, rows = !counts_rows;
    for (size_t level = 0, previous = 0; level < range; ++level, cells += width) {
      const double own = by_class ? std::accumulate(cells, cells + slots, 0.0) : cells[slots];
      if (own == 0) continue;
      if (level > 0) {
        const double gain = running.gain(weight, far_weight(node_, weight));
        if (gain > found.gain + margin_ && limits_.allow(node_, size_t(rows), weight))
          found = {gain, Rank(low + previous), Rank(low + level)};
      }
      for (size_t slot = 0; slot < slots; ++slot) running.add(slot, cells[slot]);
      weight += own;
      rows += cells[slots + 1];
      previous = level;
    }
    adopt(found, false);
  }

  void adopt(Candidate found, bool missing_left) {
    if (!(found.gain > chosen_.gain + margin_)) return;
    chosen_ = found;
    best_.missing_left = missing_left;
  }

  Split finished() {
    if (chosen_.gain == -kInfinity) return best_;
    best_.gain = chosen_.gain;
    best_.last_left = chosen_.below;
    best_.first_right = chosen_.above;
    return best_;
  }

  Splitter& memory_;
  const RankedColumns& columns_;
  const size_t col_;
  const Buffer<double>& levels_;
  const Rank missing_;
  const NodeTargets& node_;
  const size_t count_;
  const LeafLimits limits_;
  const double margin_;
  std::optional<double> share_;
  Rank only_after_ = 0;
  Candidate chosen_;
  Split best_;
};

Split Splitter::find(const RankedColumns& columns, size_t col, const NodeTargets& node,
                     LeafLimits limits, std::optional<double> share) {
  const auto search = [&]<class Gain>(std::type_identity<Gain>) {
    return Search<Gain>(*this, columns, col, node, limits).run(share);
  };
  if (node.has_extreme_weights || node.targets->criterion == Criterion::absolute_error)
    return search(std::type_identity<ListedGain>{});
  switch (node.targets->criterion) {
    case Criterion::poisson:
      return search(std::type_identity<PoissonGain>{});
    case Criterion::entropy:
      return search(std::type_identity<LogGain>{});
    default:
      return node.totals.size() == 1 ? search(std::type_identity<MeanGain>{})
                                     : search(std::type_identity<SquareGain>{});
  }
}

}  // namespace briskfit
