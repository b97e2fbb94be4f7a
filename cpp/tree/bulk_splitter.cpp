#include "tree/bulk_splitter.h"

#include <bit>

#include "tree/gains.h"

namespace briskfit {
namespace {
// Up to here, comparing every pair of rows takes less time than bins do.
constexpr size_t kFewRows = 24;
constexpr size_t kMostClasses = 128;
}  // namespace

bool BulkSplitter::serves(const RankedColumns& columns, const NodeTargets& node) {
  const Criterion criterion = node.targets->criterion;
  // With many classes for each row, totals by class would cost more than a sort.
  const size_t slots = node.totals.size(), rows = node.rows.size();
  return !columns.is_sparse() && node.targets->outputs == 1 &&
         (criterion == Criterion::gini || criterion == Criterion::squared_error) &&
         (rows <= kFewRows || slots <= std::min(rows / 2, kMostClasses)) &&
         !node.has_extreme_weights;
}

class BulkSplitter::Search {
 public:
  Search(BulkSplitter& memory, const RankedColumns& columns, const NodeTargets& node,
         LeafLimits limits, double known_gain)
      : memory_(memory),
        columns_(columns),
        node_(node),
        count_(node.rows.size()),
        limits_(limits),
        margin_(tie_margin(node)),
        known_gain_(known_gain),
        ranks_(room_for(memory.ranks_, kColumns * count_)) {
    const size_t slots = node.totals.size();
    const bool by_class = node.targets->are_classes();
    double* means = room_for(memory.means_, slots);
    for (size_t slot = 0; slot < slots; ++slot) means[slot] = node.totals[slot] / node.weight;
    const double widest =
        by_class ? std::numbers::sqrt2 : std::sqrt(node.most_square) + std::abs(means[0]);
    summary_ = {count_,        slots,   node.weight, means, widest, double(limits.rows),
                limits.weight, by_class};
  }

  void run(std::span<const Index> cols, Split* out) {
    for (size_t c = 0; c < cols.size(); ++c) {
      out[c] = {};
      Lane& lane = lanes_[used_] = {size_t(cols[c]), &out[c]};
      if (count_ > kFewRows || columns_.has_missing(lane.col)) {
        columns_.gather(lane.col, node_.rows, ranks_of(used_));
        kernels_.extent(signed_ranks(used_), count_, &lane.low, &lane.high);
        if (lane.low == lane.high) continue;
        if (size_t(lane.high) == columns_.levels(lane.col).size()) {
          out[c] = memory_.single_.find(columns_, lane.col, node_, limits_, std::nullopt);
          continue;
        }
      }
      ++used_;
    }
    if (used_ > 0) count_ <= kFewRows ? by_pairs() : by_bins();
  }

 private:
  struct Lane {
    size_t col;
    Split* split;
    Index low = 0, high = 0;
  };

  Rank* ranks_of(size_t lane) const { return ranks_ + lane * count_; }
  const Index* signed_ranks(size_t lane) const {
    return reinterpret_cast<const Index*>(ranks_of(lane));
  }

  // Far more than rounding can explain lies between this and the best gain.
  double bar_for(const double* gains) const {
    double most = known_gain_;
    for (size_t lane = 0; lane < used_; ++lane) most = std::max(most, gains[lane]);
    return std::max(most - 1000 * margin_, std::numeric_limits<double>::lowest());
  }

  void by_pairs() {
    alignas(64) double ranks[kFewRows][kColumns], gains[kFewRows][kColumns], best[kColumns];
    double weights[kFewRows], amounts[kFewRows];
    // Spare lanes repeat the last, so that the loop over them has no end to predict.
    PackedRanks sources[kColumns];
    for (size_t lane = 0; lane < kColumns; ++lane)
      sources[lane] = columns_.packed(lanes_[std::min(lane, used_ - 1)].col);
    Index next[kFewRows + 1] = {};
    for (size_t i = 0; summary_.slots > 1 && i < count_; ++i) ++next[node_.slots[i] + 1];
    std::partial_sum(next, next + summary_.slots, next);
    for (size_t i = 0; i < count_; ++i) {
      const size_t place = next[node_.slots[i]]++, row = node_.rows[i];
      weights[place] = node_.weights[i];
      amounts[place] = node_.amounts[i];
      for (size_t lane = 0; lane < kColumns; ++lane) ranks[place][lane] = Index(sources[lane][row]);
    }
    const unsigned varied =
        kernels_.few_gains(summary_, used_, ranks[0], weights, amounts, next, gains[0], best);
    const double bar = bar_for(best);
    size_t winner = used_;
    for (size_t lane = 0; lane < used_; ++lane) {
      lanes_[lane].split->is_constant = !(varied >> lane & 1);
      const bool wins = (best[lane] >= bar) & (best[lane] > known_gain_ + margin_);
      winner = wins ? lane : winner;
      known_gain_ = wins ? best[lane] : known_gain_;
    }
    if (winner == used_) return;
    constexpr double kBarred[] = {kInfinity, 0};
    double below = kInfinity, above = kInfinity;
    for (size_t i = 0; i < count_; ++i)
      below =
          std::min(below, ranks[i][winner] + kBarred[gains[i][winner] >= known_gain_ - margin_]);
    for (size_t i = 0; i < count_; ++i)
      above = std::min(above, ranks[i][winner] + kBarred[ranks[i][winner] > below]);
    adopt(winner, known_gain_, Index(below), Index(above));
  }

  void by_bins() {
    const size_t width = (summary_.by_class ? summary_.slots : 3) + (limits_.rows > 1);
    // A bound is tight once a bin has fewer rows than about the root of the node's. Beyond that,
    // bins are as many as stay in the L1 cache and cost little beside the rows.
    const size_t affordable = std::max<size_t>(std::min(count_ / 3, 2 * count_ / width), 8);
    const size_t coarse =
        std::min(affordable, std::max(512 / width, size_t(2 * std::sqrt(double(count_)))));
    const size_t exact = std::max(coarse, std::min(4 * count_, size_t{4096}) / width);
    bins_ = {nullptr, 0, width, {}, {}, {}};
    for (size_t lane = 0; lane < used_; ++lane) {
      const size_t range = lanes_[lane].high - lanes_[lane].low;
      const int shift = range < exact ? 0 : int(std::bit_width(range / coarse));
      // The lowest rank has a bin to itself: it is often zero, and most of the rows.
      bins_.shifts[lane] = shift;
      bins_.offsets[lane] = (Index{1} << shift) - 1 - lanes_[lane].low;
      bins_.last[lane] = double(bin_of(lane, lanes_[lane].high));
      bins_.count = std::max(bins_.count, bin_of(lane, lanes_[lane].high) + 1);
      lanes_[lane].split->is_constant = false;
    }
    bins_.cells = room_for(memory_.cells_, bins_.count * width * kColumns);
    double *gains = room_for(memory_.gains_, 2 * bins_.count * kColumns),
           *bounds = gains + bins_.count * kColumns, best[2 * kColumns];
    kernels_.fill_bins(summary_, used_, signed_ranks(0), node_.slots.data(), node_.weights.data(),
                       node_.amounts.data(), bins_);
    kernels_.bin_gains(summary_, used_, bins_, gains, bounds, best);
    for (size_t lane = 0; lane < used_; ++lane) {
      const double bar = bar_for(best);
      const bool looks_within = bins_.shifts[lane] > 0 && best[kColumns + lane] >= bar;
      if (!looks_within && !(best[lane] >= bar)) continue;
      auto& candidates = memory_.candidates_;
      candidates.clear();
      std::uint8_t* is_open = room_for(memory_.is_open_, bins_.count);
      for (size_t b = 0; b < bins_.count; ++b) {
        const size_t at = b * kColumns + lane;
        is_open[b] = bounds[at] >= bar;
        if (gains[at] >= bar) candidates.push_back({gains[at], last_rank_in(lane, b)});
      }
      if (looks_within) {
        summary_.by_class ? sweep_open_bins<SquareGain>(lane, bar)
                          : sweep_open_bins<MeanGain>(lane, bar);
      }
      Candidate chosen{-kInfinity, ~Rank{0}};
      for (const Candidate& one : candidates) chosen.gain = std::max(chosen.gain, one.gain);
      for (const Candidate& one : candidates) {
        if (one.gain >= chosen.gain - margin_) chosen.bound = std::min(chosen.bound, one.bound);
      }
      if (!(chosen.gain > known_gain_ + margin_)) continue;
      Index below, above;
      kernels_.around(signed_ranks(lane), count_, Index(chosen.bound), &below, &above);
      adopt(lane, chosen.gain, below, above);
    }
  }

  size_t bin_of(size_t lane, Rank rank) const {
    return (rank + Rank(bins_.offsets[lane])) >> bins_.shifts[lane];
  }
  Rank last_rank_in(size_t lane, size_t bin) const {
    return Rank(lanes_[lane].low + (bin << bins_.shifts[lane]));
  }

  // Each bin starts from the totals before it, so a gain does not depend on which are open.
  template <class Gain>
  void sweep_open_bins(size_t lane, double bar) {
    const Rank *ranks = ranks_of(lane), offset = bins_.offsets[lane], shift = bins_.shifts[lane];
    const std::uint8_t* is_open = memory_.is_open_.data();
    size_t first_bin = 1, last_bin = bins_.count - 1;
    while (!is_open[first_bin]) ++first_bin;
    while (!is_open[last_bin]) --last_bin;
    const Rank low = last_rank_in(lane, first_bin - 1) + 1,
               high = std::min<Rank>(last_rank_in(lane, last_bin), lanes_[lane].high);
    Index* ids = room_for(memory_.ids_, count_ + simd::kPadding);
    const size_t near_enough =
        kernels_.list_between(signed_ranks(lane), count_, Index(low), Index(high), ids);
    Item* items = room_for(memory_.items_, near_enough + 1);
    size_t listed = 0;
    for (Index i : std::span(ids, near_enough)) {
      items[listed] = item_of(ranks[i] - low, i);
      listed += is_open[(ranks[i] + offset) >> shift];
    }
    const Item *next = memory_.sorter_.sort(items, listed, low, high), *end = next + listed;
    double* near = room_for(memory_.near_, summary_.slots);
    while (next != end) {
      const size_t bin = bin_of(lane, rank_of(*next));
      const Rank last = last_rank_in(lane, bin);
      const auto before = [&](size_t cell) {
        return bins_.cells[((bin - 1) * bins_.width + cell) * kColumns + lane];
      };
      std::fill_n(near, summary_.slots, 0.0);
      Gain running(node_, near);
      double weight = summary_.by_class ? 0 : before(2);
      for (size_t cell = 0; cell < (summary_.by_class ? summary_.slots : 2); ++cell) {
        running.add(cell, before(cell));
        if (summary_.by_class) weight += before(cell);
      }
      size_t rows = limits_.rows > 1 ? size_t(before(bins_.width - 1)) : 0;
      for (++next; next != end && rank_of(*next) <= last; ++next) {
        const size_t i = number_of(next[-1]);
        running.add(node_.slots[i], node_.amounts[i]);
        weight += node_.weights[i];
        ++rows;
        const double gain = running.gain(weight, far_weight(node_, weight));
        if (gain >= bar && rank_of(next[-1]) != rank_of(*next) &&
            limits_.allow(node_, rows, weight))
          memory_.candidates_.push_back({gain, rank_of(next[-1])});
      }
    }
  }

  void adopt(size_t lane, double gain, Index below, Index above) {
    Split& split = *lanes_[lane].split;
    split.gain = known_gain_ = gain;
    split.last_left = below;
    split.first_right = above;
  }

  const simd::SplitKernels& kernels_ = simd::kernels().split;
  BulkSplitter& memory_;
  const RankedColumns& columns_;
  const NodeTargets& node_;
  const size_t count_;
  const LeafLimits limits_;
  const double margin_;
  double known_gain_;
  Rank* const ranks_;
  simd::SplitNode summary_;
  simd::Bins bins_;
  Lane lanes_[kColumns];
  size_t used_ = 0;
};

void BulkSplitter::find(const RankedColumns& columns, std::span<const Index> cols,
                        const NodeTargets& node, LeafLimits limits, double known_gain, Split* out) {
  Search(*this, columns, node, limits, known_gain).run(cols, out);
}

}  // namespace briskfit
