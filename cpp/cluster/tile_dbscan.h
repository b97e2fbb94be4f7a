// DBSCAN on tiles of sketches, for data on which a tree cannot prune.
#pragma once

#include <optional>

#include "cluster/dbscan.h"
#include "spatial/tile_index.h"

namespace briskfit {

class TileDbscan {
 public:
  TileDbscan(const DenseRows& x, Metric metric, double limit, const Density& density,
             const Team& team);

  // Roughly the CPU cycles that a row will take, from a trial on a few panels.
  double cycles_per_row() const { return cycles_per_row_; }
  DbscanResult run();

 private:
  enum Kind : std::uint8_t { kAlone, kAccompanied, kCore };

  // Sets the kinds of a panel's rows, and returns how many exact costs that took.
  size_t classify(TileScan& scan, Kind* kinds) const;
  Buffer<Index> join(const TileIndex& cores) const;
  template <class Visit>
  void for_each_panel(const TileIndex& index, const SortedSketch& queries, Visit visit) const;

  const DenseRows x_;
  const Metric metric_;
  const double limit_;
  const Density& density_;
  const Team& team_;
  std::optional<TileIndex> index_;
  double cycles_per_row_ = 0;
};

}  // namespace briskfit
