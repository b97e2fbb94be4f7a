#include "cluster/dbscan.h"

#include <numeric>

#include "base/routes.h"
#include "cluster/tile_dbscan.h"
#include "cluster/tree_dbscan.h"
#include "spatial/neighbor_index.h"

namespace briskfit {

DbscanResult dbscan(const DenseRows& x, Metric metric, double limit, const Density& density,
                    const Team& team) {
  const size_t rows = row_count(x), cols = column_count(x);
  require(rows > 0, "X has no rows.");
  std::optional<TreeDbscan> tree;
  std::optional<TileDbscan> tiles;
  const auto try_tree = [&] {
    return tree.emplace(x, metric, limit, density, team).cycles_per_row();
  };
  const auto try_tiles = [&] {
    return tiles.emplace(x, metric, limit, density, team).cycles_per_row();
  };

  const bool tree_only = cols <= kTreeOnlyColumns || (rows <= 256 && cols <= 32);
  const SearchRoute route =
      choose(Choice::neighbor_search, tree_only ? SearchRoute::tree : SearchRoute::by_cost);
  if (route == SearchRoute::tree || metric.norm == Norm::minkowski) {
    return TreeDbscan(x, metric, limit, density, team).run();
  }
  // The second route is set up only if the first looks several times dearer than doing so.
  bool use_tree = false;
  if (route == SearchRoute::tiles) {
    try_tiles();
  } else if (cols <= kTreeFirstColumns) {
    const double cycles = try_tree();
    use_tree = cycles < 3000 || cycles < try_tiles();
  } else {
    const double cycles = try_tiles();
    use_tree = cycles > 200.0 * cols && try_tree() < cycles;
  }
  use_tree ? tiles.reset() : tree.reset();
  return use_tree ? tree->run() : tiles->run();
}

DbscanResult dbscan(size_t rows, const FetchNeighborhoods& fetch, size_t batch,
                    const Density& density, const Team& team) {
  // Calls visit(row, its neighbours) for the listed rows.
  const auto fetch_all = [&](std::span<const Index> listed, auto visit) {
    for (size_t at = 0; at < listed.size(); at += batch) {
      team.poll();
      const auto part = listed.subspan(at, std::min(batch, listed.size() - at));
      const Neighborhoods found = fetch(part);
      require(found.offsets.size() == part.size() + 1 && found.offsets[0] == 0 &&
                  std::ranges::is_sorted(found.offsets) &&
                  size_t(found.offsets.back()) == found.rows.size() &&
                  std::ranges::all_of(found.rows, [&](Index row) { return size_t(row) < rows; }),
              "The neighbourhoods do not fit the rows.");
      for (size_t i = 0; i < part.size(); ++i) {
        visit(part[i], std::span(found.rows)
                           .subspan(found.offsets[i], found.offsets[i + 1] - found.offsets[i]));
      }
    }
  };

  // Core rows keep their neighbourhoods while those fit in a linear budget; the rest are fetched
  // a second time.
  const size_t budget = std::max(size_t{1} << 24, 16 * rows);
  DbscanResult result{Buffer<std::int64_t>(rows, -1), Buffer<std::uint8_t>(rows)};
  Neighborhoods kept{{0}, {}};
  fetch_all(all_rows(rows), [&](Index row, std::span<const Index> reached) {
    double sum = 0;
    for (Index other : reached) sum += density.weights[other];
    result.is_core[row] = sum >= density.min_weight;
    if (result.is_core[row] && kept.rows.size() + reached.size() <= budget) {
      kept.rows.insert(kept.rows.end(), reached.begin(), reached.end());
    }
    kept.offsets.push_back(static_cast<std::int64_t>(kept.rows.size()));
  });

  std::int64_t cluster = 0;
  size_t unlabelled = rows;
  std::vector<Index> ready, to_fetch;
  const auto label = [&](Index row) {
    if (result.labels[row] >= 0) return;
    result.labels[row] = cluster;
    --unlabelled;
    if (result.is_core[row])
      (kept.offsets[row + 1] > kept.offsets[row] ? ready : to_fetch).push_back(row);
  };
  for (size_t seed = 0; seed < rows; ++seed) {
    if (!result.is_core[seed] || result.labels[seed] >= 0) continue;
    label(static_cast<Index>(seed));
    while (unlabelled > 0 && !(ready.empty() && to_fetch.empty())) {
      if (ready.empty()) {
        const std::vector<Index> part(to_fetch.end() - std::min(batch, to_fetch.size()),
                                      to_fetch.end());
        to_fetch.resize(to_fetch.size() - part.size());
        fetch_all(part, [&](Index, std::span<const Index> reached) {
          std::ranges::for_each(reached, label);
        });
      } else {
        const Index row = ready.back();
        ready.pop_back();
        std::for_each(kept.rows.begin() + kept.offsets[row],
                      kept.rows.begin() + kept.offsets[row + 1], label);
      }
    }
    ++cluster;
  }
  return result;
}

}  // namespace briskfit
