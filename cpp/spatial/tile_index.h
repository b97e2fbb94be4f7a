// Tiled brute-force search on sketches, for data on which a tree cannot prune.
//
// Rows are sorted into cells around sampled pivots. A panel of queries meets the nearest cells
// first, and skips a cell whose ball none of its queries can reach.
#pragma once

#include "spatial/sketch.h"

namespace briskfit {

// Sketches of some rows, in order of their nearest pivot.
struct SortedSketch {
  Buffer<Index> rows;  // The row at each position.
  Buffer<float> values;
  float residual = 0;
  std::vector<size_t> cell_begin;
};

class TileIndex {
 public:
  // Consecutive positions within one cell.
  struct Block {
    size_t begin, end;
  };

  // Indexes the rows listed in `subset`, which must not be empty.
  TileIndex(const DenseRows& x, Buffer<Index> subset, Metric metric, Coding coding,
            const Team& team);

  const Sketcher& sketcher() const { return sketcher_; }
  Metric metric() const { return metric_; }
  const SortedSketch& stored() const { return stored_; }
  const std::vector<Block>& blocks() const { return blocks_; }

  // Prepares the listed rows of x as queries.
  SortedSketch sort(const DenseRows& x, Buffer<Index> subset, const Team& team) const;

 private:
  friend class TileScan;
  size_t cells() const { return pivot_count_; }
  SortedSketch sort(const DenseRows& x, Buffer<Index> subset, std::vector<float>* radii,
                    const Team& team) const;

  Metric metric_;
  Sketcher sketcher_;
  size_t pivot_count_;
  Buffer<float> pivots_;
  float pivot_residual_;
  std::vector<float> radii_;  // No row of a cell is farther than this from its pivot.
  SortedSketch stored_;
  std::vector<Block> blocks_;
  std::vector<size_t> first_block_;
};

// One panel of queries on its way through a TileIndex.
class TileScan {
 public:
  TileScan(const TileIndex& index, const SortedSketch& queries);

  // Takes the queries at these positions, at most kSketchLanes. All lanes start closed.
  void load(size_t begin, size_t end);
  size_t lanes() const { return lanes_; }
  size_t position(size_t lane) const { return positions_[lane]; }
  Index row(size_t lane) const { return queries_.rows[positions_[lane]]; }

  // From now on the lane wants the rows whose cost may be within `limit`, or none.
  void open(size_t lane, double limit);
  void close(size_t lane) {
    thresholds_[lane] = reach_[lane] = -std::numeric_limits<float>::infinity();
    open_ &= ~(1u << lane);
  }

  // For each block that an open lane may reach and that wanted(block number) accepts, calls
  // hit(lane, position, least cost, greatest cost) for its candidates, and then done(block number)
  // if there were any.
  template <class Wanted, class Hit, class Done>
  void run(const Team& team, Wanted wanted, Hit hit, Done done) {
    const Sketcher& sketcher = index_.sketcher_;
    for (const auto& [nearness, cell] : cell_order_) {
      if (!open_) return;
      if (!reaches(cell)) continue;
      team.poll();
      for (size_t b = index_.first_block_[cell]; b < index_.first_block_[cell + 1] && open_; ++b) {
        if (!wanted(b)) continue;
        const auto [begin, end] = index_.blocks_[b];
        const float* targets = &index_.stored_.values[begin * sketcher.stride()];
        const size_t found = sketcher.within(panel_.data(), lanes_, thresholds_,
                                             {targets, end - begin, bounds_.margin},
                                             hits_.room(kSketchLanes, end - begin));
        for (size_t h = 0; h < found; ++h) {
          const size_t lane = hits_.lane(h), target = hits_.target(h);
          const float key = hits_.key(h);
          if (key > thresholds_[lane] || !(open_ >> lane & 1)) continue;
          if (!(lengths_[lane] < kLongestSketch)) {
            hit(lane, begin + target, 0.0, kInfinity);
          } else {
            hit(lane, begin + target, bounds_.least_cost(key, lengths_[lane]),
                bounds_.greatest_cost(key, lengths_[lane], sketcher.length(targets, target)));
          }
        }
        cycles_ += kSketchLanes * (end - begin) * sketcher.key_cycles() + 20.0 * found + 40;
        if (found > 0) done(b);
      }
    }
  }

  template <class Hit>
  void run(const Team& team, Hit hit) {
    run(team, [](size_t) { return true; }, hit, [](size_t) {});
  }

  // Roughly the CPU cycles spent so far.
  double cycles() const { return cycles_; }

 private:
  bool reaches(size_t cell);

  const TileIndex& index_;
  const SortedSketch& queries_;
  const SketchBounds bounds_, pivot_bounds_;
  size_t lanes_ = 0;
  std::uint32_t open_ = 0;
  Index positions_[kSketchLanes];
  float lengths_[kSketchLanes] = {}, thresholds_[kSketchLanes], reach_[kSketchLanes];
  Buffer<float> panel_, pivot_keys_;
  std::vector<std::pair<float, size_t>> cell_order_;
  HitList hits_;
  double cycles_ = 0;
};

}  // namespace briskfit
