// DBSCAN (Ester, Kriegel, Sander and Xu). A row is core if the rows within its reach, itself
// included, weigh at least min_weight. Core rows within reach of each other share a cluster, and
// clusters are numbered by their first core row. Any other row takes the smallest label in reach,
// or -1. Memory is linear in the rows, however many neighbours they have.
#pragma once

#include <functional>

#include "spatial/neighbor_index.h"

namespace briskfit {

struct Density {
  Weights weights;
  double min_weight;
  // Without negative weights, a count can stop as soon as it reaches min_weight.
  bool counts_only_grow;

  Density(Weights weights, size_t rows, double min_weight)
      : weights(weights),
        min_weight(min_weight),
        counts_only_grow(!weights.values ||
                         std::none_of(weights.values, weights.values + rows,
                                      [](double weight) { return weight < 0; })) {}
};

// Finds the clusters that new rows fall in. Only core rows have labels here.
struct CoreIndex {
  NeighborIndex index;
  RowLabels labels;
};

struct DbscanResult {
  Buffer<std::int64_t> labels;
  Buffer<std::uint8_t> is_core;
  std::optional<CoreIndex> cores{};  // If the route had one to hand.
};

// A row reaches those whose cost is at most `limit`.
DbscanResult dbscan(const DenseRows& x, Metric metric, double limit, const Density& density,
                    const Team& team);

// The rows that each of some rows reaches, as in a CSR matrix.
struct Neighborhoods {
  Buffer<std::int64_t> offsets;
  Buffer<Index> rows;
};
using FetchNeighborhoods = std::function<Neighborhoods(std::span<const Index> rows)>;

// For any source of neighbourhoods, asked for `batch` rows at a time. Reach need not be mutual:
// a cluster is then what its first core row leads to.
DbscanResult dbscan(size_t rows, const FetchNeighborhoods& fetch, size_t batch,
                    const Density& density, const Team& team);

}  // namespace briskfit
