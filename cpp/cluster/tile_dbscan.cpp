#include "cluster/tile_dbscan.h"

#include "cluster/union_find.h"
#include "spatial/exact_costs.h"

namespace briskfit {

TileDbscan::TileDbscan(const DenseRows& x, Metric metric, double limit, const Density& density,
                       const Team& team)
    : x_(x), metric_(metric), limit_(limit), density_(density), team_(team) {
  const size_t rows = row_count(x), panels = std::clamp<size_t>(rows / 4096, 1, 8);
  // Returns the share of the time that exact costs took.
  const auto try_coding = [&](Coding coding) {
    const TileIndex& index = index_.emplace(x, all_rows(rows), metric, coding, team);
    const auto trials = team.map_chunks(panels, 1, [&](size_t p, size_t, size_t) {
      const size_t begin = (2 * p + 1) * (rows - std::min(rows, kSketchLanes)) / (2 * panels);
      TileScan scan(index, index.stored());
      scan.load(begin, std::min(rows, begin + kSketchLanes));
      Kind kinds[kSketchLanes];
      const double exact = classify(scan, kinds) * index.sketcher().exact_cycles();
      return std::pair{exact, exact + scan.cycles()};
    });
    double exact = 0, total = 0;
    for (const auto& trial : trials) exact += trial.first, total += trial.second;
    cycles_per_row_ = total / (panels * kSketchLanes);
    return exact / total;
  };
  const Coding coding = best_coding(metric.norm, column_count(x));
  if (try_coding(coding) > 0.6 && coding == Coding::int16) try_coding(Coding::euclidean);
}

template <class Visit>
void TileDbscan::for_each_panel(const TileIndex& index, const SortedSketch& queries,
                                Visit visit) const {
  PerThread<std::optional<TileScan>> scans(team_);
  team_.for_chunks(queries.rows.size(), kSketchLanes, [&](size_t begin, size_t end, size_t slot) {
    if (!scans[slot]) scans[slot].emplace(index, queries);
    scans[slot]->load(begin, end);
    visit(*scans[slot]);
  });
}

size_t TileDbscan::classify(TileScan& scan, Kind* kinds) const {
  double sums[kSketchLanes] = {};
  size_t exact_costs = 0;
  for (size_t lane = 0; lane < scan.lanes(); ++lane) {
    kinds[lane] = kAlone;
    scan.open(lane, limit_);
  }
  const Index* rows = index_->stored().rows.data();
  scan.run(team_, [&](size_t lane, size_t position, double, double high) {
    const Index row = rows[position], own = scan.row(lane);
    if (!(high <= limit_) && row != own) {
      ++exact_costs;
      if (!is_within(x_, own, x_, row, metric_, limit_)) return;
    }
    if (row != own) kinds[lane] = kAccompanied;
    sums[lane] += density_.weights[row];
    if (density_.counts_only_grow && sums[lane] >= density_.min_weight) scan.close(lane);
  });
  for (size_t lane = 0; lane < scan.lanes(); ++lane) {
    if (sums[lane] >= density_.min_weight) kinds[lane] = kCore;
  }
  return exact_costs;
}

// Each panel meets the earlier positions. Returns the cluster at each position.
Buffer<Index> TileDbscan::join(const TileIndex& cores) const {
  const Buffer<Index>& rows = cores.stored().rows;
  const auto& blocks = cores.blocks();
  UnionFind sets(rows.size());
  // Once a block's rows share a cluster, a panel of that cluster skips it whole.
  std::vector<std::atomic<bool>> joined(blocks.size());
  const auto is_in_one_set = [&](size_t begin, size_t end) {
    const Index root = sets.find(begin);
    while (begin < end && sets.find(begin) == root) ++begin;
    return begin == end;
  };
  for_each_panel(cores, cores.stored(), [&](TileScan& scan) {
    const size_t begin = scan.position(0), end = begin + scan.lanes();
    for (size_t lane = 0; lane < scan.lanes(); ++lane) scan.open(lane, limit_);
    bool panel_joined = false;
    const auto wanted = [&](size_t b) {
      if (blocks[b].begin >= end) return false;
      return !(panel_joined && joined[b].load(std::memory_order_relaxed) &&
               sets.find(blocks[b].begin) == sets.find(begin));
    };
    const auto hit = [&](size_t lane, size_t position, double, double high) {
      if (sets.find(position) == sets.find(begin + lane)) return;
      if (high <= limit_ || is_within(x_, scan.row(lane), x_, rows[position], metric_, limit_)) {
        sets.unite(position, begin + lane);
      }
    };
    scan.run(team_, wanted, hit, [&](size_t b) {
      panel_joined = panel_joined || is_in_one_set(begin, end);
      if (!joined[b].load(std::memory_order_relaxed) &&
          is_in_one_set(blocks[b].begin, blocks[b].end)) {
        joined[b].store(true, std::memory_order_relaxed);
      }
    });
  });
  return sets.number_sets(rows, [](size_t) { return true; });
}

DbscanResult TileDbscan::run() {
  const size_t count = row_count(x_);
  Buffer<Kind> kinds(count);
  for_each_panel(*index_, index_->stored(), [&](TileScan& scan) {
    Kind found[kSketchLanes];
    classify(scan, found);
    for (size_t lane = 0; lane < scan.lanes(); ++lane) kinds[scan.row(lane)] = found[lane];
  });

  DbscanResult result{Buffer<std::int64_t>(count, -1), Buffer<std::uint8_t>(count)};
  Buffer<Index> core_rows, accompanied;
  for (size_t i = 0; i < count; ++i) {
    result.is_core[i] = kinds[i] == kCore;
    if (kinds[i] != kAlone)
      (kinds[i] == kCore ? core_rows : accompanied).push_back(static_cast<Index>(i));
  }
  if (core_rows.empty()) return result;
  if (core_rows.size() < count) {
    const Coding coding = index_->sketcher().coding();
    index_.emplace(x_, std::move(core_rows), metric_, coding, team_);
  }
  const TileIndex& cores = *index_;
  const Buffer<Index> labels = join(cores);
  const Buffer<Index>& rows = cores.stored().rows;
  for (size_t at = 0; at < rows.size(); ++at) result.labels[rows[at]] = labels[at];

  for_each_panel(cores, cores.sort(x_, std::move(accompanied), team_), [&](TileScan& scan) {
    for (size_t lane = 0; lane < scan.lanes(); ++lane) scan.open(lane, limit_);
    scan.run(team_, [&](size_t lane, size_t position, double, double high) {
      std::int64_t& label = result.labels[scan.row(lane)];
      if (label >= 0 && label <= labels[position]) return;
      if (high <= limit_ || is_within(x_, scan.row(lane), x_, rows[position], metric_, limit_))
        label = labels[position];
      if (label == 0) scan.close(lane);
    });
  });
  return result;
}

}  // namespace briskfit
