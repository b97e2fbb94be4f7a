// Exact neighbour search over fixed rows. Each call takes the cheapest route that the index has:
// a KD-tree, tiles of sketches, or for sparse rows an inverted index. All give the same answer.
#pragma once

#include <optional>

#include "base/routes.h"
#include "spatial/inverted_index.h"
#include "spatial/kd_tree.h"
#include "spatial/tile_index.h"

namespace briskfit {

// Up to here a tree always wins. Beyond the second, it is built only if tiles do badly.
inline constexpr size_t kTreeOnlyColumns = 4, kTreeFirstColumns = 24;

// k entries for each query, nearest first. Missing ones have an infinite cost, and the row count
// as their row.
struct NearestRows {
  Buffer<double> distances;
  Buffer<std::int64_t> rows;
};

// Query i has the ascending rows from offsets[i] to offsets[i + 1].
struct RowsWithin {
  Buffer<std::int64_t> offsets, rows;
  Buffer<double> distances;
};

// Puts each query's rows in order of distance, and keeps equal ones as they stand.
void sort_by_distance(RowsWithin& found, const Team& team);

struct WithinOptions {
  bool distances = false;
  bool later_rows_only = false;  // Query i keeps only the rows above i.
};

// A limit on cost for each query, or one for all.
struct Limits {
  std::span<const double> values;
  double operator[](size_t i) const { return values[values.size() == 1 ? 0 : i]; }
};

// A label for each row, or -1; and the least one under each slot of the index's tree, if it has
// one.
struct RowLabels {
  Buffer<Index> by_row, by_slot;
};

// -1, for no label, counts as the greatest.
inline Index lesser_label(Index a, Index b) {
  return static_cast<Index>(std::min<std::uint32_t>(a, b));
}

class NeighborIndex {
 public:
  // Watches x. With `any_metric`, dense searches may use other metrics than this one. `periods` is
  // empty, or has each column's period: infinity where there is none.
  NeighborIndex(const Rows& x, Metric metric, bool any_metric, std::vector<double> periods,
                const Team& team);

  // A tree holds its own copy of the rows. This index cannot give distances with within().
  NeighborIndex(KdTree tree, Metric metric)
      : x_(Dense<double>{nullptr, tree.size(), tree.cols()}),
        metric_(metric),
        tree_(std::move(tree)) {}

  size_t size() const { return row_count(x_); }
  size_t cols() const { return column_count(x_); }

  // Queries are sparse if and only if the rows are.
  NearestRows nearest(const Rows& queries, size_t k, Metric metric, double limit,
                      const Team& team) const;
  RowsWithin within(const Rows& queries, Limits limits, Metric metric, WithinOptions options,
                    const Team& team) const;
  // The summed weight of the rows within each query's limit.
  Buffer<double> weight_within(const Rows& queries, Limits limits, Metric metric, Weights weights,
                               const Team& team) const;

  RowLabels label_rows(std::span<const Index> labels) const;
  // The least label within each query's limit, or -1.
  Buffer<std::int64_t> least_label(const Rows& queries, double limit, const RowLabels& labels,
                                   const Team& team) const;

 private:
  template <class Task>
  friend class Search;

  const double* periods() const { return periods_.empty() ? nullptr : periods_.data(); }

  Rows x_;
  Metric metric_;
  std::vector<double> periods_;
  std::optional<KdTree> tree_;
  std::optional<TileIndex> tiles_;
  std::optional<InvertedIndex> inverted_;
};

}  // namespace briskfit
