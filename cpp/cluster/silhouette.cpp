// Rows are sorted by cluster, and each pair is measured once: a strip of rows meets itself and all
// later rows. The strip's row sums give its own means; its column sums build up the later rows'.
#include "cluster/silhouette.h"

#include <array>
#include <numeric>

#include "spatial/gram.h"
#include "spatial/inverted_index.h"

namespace briskfit {
namespace {

// Each writes the costs between rows [begin, end) and columns [first, last) of the sorted rows.
template <class T>
class DenseCosts {
 public:
  using Real = T;
  static constexpr size_t kStrip = 96, kTile = 128;

  DenseCosts(const DenseRows& x, const Frame& frame, std::span<const Index> order, Metric metric,
             const Team& team)
      : pairing_(metric.norm == Norm::manhattan ? Pairing::manhattan : Pairing::squared_distance) {
    rows_.assign(x, frame, order.data(), 0, order.size(), team);
    panels_.assign(rows_, nullptr, order.size(), team);
  }

  void operator()(size_t begin, size_t end, size_t first, size_t last, Real* out) const {
    const Real* pointers[kStrip];
    for (size_t i = begin; i < end; ++i) pointers[i - begin] = rows_.row(i);
    panels_.pair_with(pointers, end - begin, pairing_, kDistanceCut<Real>, first, last, out, kTile);
  }

  // Rounding to float32 moves a row by under 2^-24 of its length. Below this mean distance, that
  // could show in the seventh digit of its silhouette.
  double least_distance(size_t i) const {
    return std::is_same_v<Real, float> ? std::max(std::sqrt(rows_.squared_length(i)) / 8.0, 0x1p-40)
                                       : 0;
  }

 private:
  Pairing pairing_;
  FramedRows<Real> rows_;
  Panels<Real> panels_;
};

class SparseTileCosts {
 public:
  using Real = double;
  static constexpr size_t kStrip = 32, kTile = 4096;

  SparseTileCosts(const Csr& x, std::span<const Index> order, Metric metric) {
    sorted_.cols = x.cols;
    for (Index i : order) sorted_.append_row(x, i);
    index_.emplace(sorted_.view(), metric);
  }

  void operator()(size_t begin, size_t end, size_t first, size_t last, double* out) const {
    for (size_t i = begin; i < end; ++i) {
      index_->costs(index_->rows().row(i), first, last, out + (i - begin) * kTile);
    }
  }

  double least_distance(size_t) const { return 0; }

 private:
  CsrMatrix sorted_;
  std::optional<InvertedIndex> index_;
};

template <class Costs>
class Sweep {
 public:
  Sweep(const Costs& costs, std::span<const size_t> cluster_begin, Finish finish, size_t work,
        const Team& team)
      : costs_(costs),
        cluster_begin_(cluster_begin),
        finish_(finish),
        team_(team),
        rows_(cluster_begin.back()),
        chunk_(round_up(
            std::max({chunk_for(kStrip * work / 16), rows_ / 64, std::min(kTile, rows_ / 4)}),
            kLanes)),
        within_(rows_, 0.0),
        nearest_(rows_, kInfinity),
        column_sums_(rows_, 0.0),
        ones_(std::max(kTile, kStrip), 1.0),
        tiles_(team) {}

  // Empty if the costs turn out too coarse.
  Buffer<double> run(std::span<const Index> order) {
    Buffer<double> scores(rows_);
    for (size_t cluster = 0; cluster + 1 < cluster_begin_.size(); ++cluster) {
      const size_t begin = cluster_begin_[cluster], end = cluster_begin_[cluster + 1];
      for (size_t first = begin; first < end; first += kStrip) {
        sweep_strip(cluster, first, std::min(end, first + kStrip));
      }
      for (size_t i = begin; i < end; ++i) {
        const double own = (within_[i] + column_sums_[i]) / std::max<size_t>(end - begin - 1, 1);
        const double larger = std::max(own, nearest_[i]);
        if (larger < costs_.least_distance(i)) return {};
        scores[order[i]] = end - begin > 1 && larger > 0 ? (nearest_[i] - own) / larger : 0;
      }
      for (size_t i = end; i < rows_; ++i) {
        nearest_[i] = std::min(nearest_[i], std::exchange(column_sums_[i], 0) / (end - begin));
      }
    }
    return scores;
  }

 private:
  using Real = typename Costs::Real;
  static constexpr size_t kStrip = Costs::kStrip, kTile = Costs::kTile,
                          kLanes = Panels<Real>::kLanes;

  // A strip's summed distances to consecutive clusters, kStrip values for each.
  struct RowSums {
    size_t first_cluster;
    std::vector<double> sums;
  };

  void sweep_strip(size_t own_cluster, size_t begin, size_t end) {
    const size_t start = begin / kLanes * kLanes;
    const auto parts =
        team_.map_chunks(rows_ - start, chunk_, [&](size_t from, size_t to, size_t slot) {
          return sweep_columns(begin, end, start + from, start + to, slot);
        });
    std::vector<double> sums(kStrip);
    size_t cluster = own_cluster;
    const auto close_cluster = [&] {
      const size_t size = cluster_begin_[cluster + 1] - cluster_begin_[cluster];
      for (size_t i = begin; i < end; ++i) {
        const double sum = std::exchange(sums[i - begin], 0);
        if (cluster == own_cluster) within_[i] = sum;
        if (cluster != own_cluster) nearest_[i] = std::min(nearest_[i], sum / size);
      }
      ++cluster;
    };
    for (const RowSums& part : parts) {
      for (size_t at = 0; at < part.sums.size(); at += kStrip) {
        if (part.first_cluster + at / kStrip > cluster) close_cluster();
        for (size_t r = 0; r < end - begin; ++r) sums[r] += part.sums[at + r];
      }
    }
    close_cluster();
    team_.monitor().advance(static_cast<std::int64_t>(end - begin), 0);
  }

  RowSums sweep_columns(size_t begin, size_t end, size_t from, size_t to, size_t slot) {
    const auto& kernels = gram_kernels<Real>();
    Real* tile = room_for(tiles_[slot], kStrip * kTile + simd::kPadding);
    const size_t count = end - begin;
    const auto rows_from = [&](size_t offset) {
      std::array<const Real*, kStrip> rows;
      for (size_t r = 0; r < count; ++r) rows[r] = tile + r * kTile + offset;
      return rows;
    };
    size_t cluster = std::ranges::upper_bound(cluster_begin_, std::max(from, begin)) -
                     cluster_begin_.begin() - 1;
    RowSums result{cluster, {}};
    for (size_t first = from; first < to; first += kTile) {
      team_.poll();
      const size_t last = std::min(to, first + kTile);
      costs_(begin, end, first, last, tile);
      if (finish_.shape != Shape::identity) {
        for (size_t r = 0; r < count; ++r)
          kernels.finish(finish_, tile + r * kTile, last - first, tile + r * kTile);
      }
      if (const size_t later = std::max(first, end); later < last) {
        kernels.add_rows(rows_from(later - first).data(), ones_.data(), count, last - later,
                         &column_sums_[later]);
      }
      for (size_t at = std::max(first, begin); at < last;) {
        if (at == cluster_begin_[cluster + 1]) ++cluster;
        const size_t stop = std::min(last, cluster_begin_[cluster + 1]);
        double sums[kStrip];
        kernels.dot_rows(rows_from(at - first).data(), count, ones_.data(), stop - at, sums);
        const size_t place = (cluster - result.first_cluster) * kStrip;
        result.sums.resize(place + kStrip);
        for (size_t r = 0; r < count; ++r) result.sums[place + r] += sums[r];
        at = stop;
      }
    }
    return result;
  }

  const Costs& costs_;
  const std::span<const size_t> cluster_begin_;
  const Finish finish_;
  const Team& team_;
  const size_t rows_, chunk_;
  Buffer<double> within_, nearest_, column_sums_, ones_;
  PerThread<Buffer<Real>> tiles_;
};

}  // namespace

Buffer<double> silhouettes(const Rows& x, const Index* labels, size_t clusters, Objective objective,
                           const Team& team) {
  const size_t rows = row_count(x);
  std::vector<size_t> cluster_begin(clusters + 1);
  for (size_t i = 0; i < rows; ++i) {
    require(size_t(labels[i]) < clusters, "A label is out of range.");
    ++cluster_begin[labels[i] + 1];
  }
  require(std::ranges::count(cluster_begin, 0) == 1, "A cluster has no rows.");
  std::partial_sum(cluster_begin.begin(), cluster_begin.end(), cluster_begin.begin());
  std::vector<size_t> next = cluster_begin;
  Buffer<Index> order(rows);
  for (size_t i = 0; i < rows; ++i) order[next[labels[i]]++] = static_cast<Index>(i);

  // A common factor cancels from the silhouette, so the cosine needs no halving.
  const Finish finish{objective == Objective::euclidean ? Shape::root : Shape::identity};
  const auto sweep = [&](const auto& costs) {
    return Sweep(costs, cluster_begin, finish, row_work(x) + 16, team).run(order);
  };
  const Metric metric = metric_of(objective);
  if (const Csr* sparse = std::get_if<Csr>(&x))
    return sweep(SparseTileCosts(*sparse, order, metric));
  const DenseRows dense = as_dense(x);
  // With many wide rows, products take nearly all the time, and their errors average out.
  if (objective == Objective::euclidean && column_count(x) >= 128 && rows >= 2048) {
    const Frame frame{typical_row(dense), scale_for(max_abs(x, team))};
    if (auto scores = sweep(DenseCosts<float>(dense, frame, order, metric, team)); !scores.empty())
      return scores;
  }
  return sweep(DenseCosts<double>(dense, {column_offsets(dense), 1}, order, metric, team));
}

}  // namespace briskfit
