// Finds each dense row's nearest centre, skipping the work that bounds prove needless.
//
// The centres are split into groups. A row keeps an upper bound on the distance to its own centre,
// and for each group a lower bound on the distance to that group's other centres (Ding et al.'s
// Yinyang k-means; with one group, Hamerly's). Only groups whose bound fails are scanned, on
// sketches. Where the sketch cannot tell the best from the next, exact costs decide.
#pragma once

#include "cluster/closest.h"
#include "spatial/sketch.h"

namespace briskfit {

// Consecutive rows and their state. The arrays have room for whole panels.
struct RowBlock {
  DenseRows rows;
  const float* sketch;
  float residual;
  Index* labels;
  float* upper;
  float* lower;  // Group g's bounds start at lower + g * stride.
  size_t stride;
};

class CenterSearch {
 public:
  struct Scratch {
    Buffer<float> floats, panel, encoding;
    Buffer<Index> ids;
    HitList hits;
    std::vector<Closest> closest;
    std::vector<Index> pair_rows, pair_centers;
    Buffer<double> pair_costs;
  };
  struct Effort {
    double keys = 0, exact_costs = 0;
  };
  static Effort total(const std::vector<Effort>& efforts);

  CenterSearch(Sketcher sketcher, Metric metric, Dense<double> centers, size_t groups,
               const Team& team);

  const Sketcher& sketcher() const { return sketcher_; }
  size_t groups() const { return group_begin_.size() - 1; }

  // Enough rows to fill the lanes of every scan, few enough to keep their sketch in the L2 cache
  // and to give each thread several blocks.
  size_t block_rows(size_t rows, const Team& team) const;

  // The values behind `centers` have changed; centre j moved by the cost moves[j].
  void centers_moved(std::span<const double> moves, const Team& team);

  // With `fresh`, the block's labels and bounds need not hold anything yet.
  Effort assign(const RowBlock& block, bool fresh, Scratch& scratch, const Team& team) const;

  // Labels rows from their panels alone. Lists in `unsure`, and counts, those that this cannot
  // settle or that lie outside the frame. Needs one group, and Euclidean float coding.
  size_t label_clear_rows(const DenseRows& rows, Index* labels, Index* unsure,
                          Scratch& scratch) const;

  // Whether exact costs took so long that a float sketch would have been cheaper.
  bool is_too_coarse(Effort effort) const;

 private:
  class Pass;
  void encode_centers(const double* moves, const Team& team);
  float distance_above(double cost) const;

  Sketcher sketcher_;
  Metric metric_;
  Dense<double> centers_;
  // Sketches are stored group by group: order_ maps a position to its centre.
  std::vector<Index> order_, position_of_, group_of_;
  std::vector<size_t> group_begin_;
  Buffer<float> sketch_;
  std::vector<float> residuals_, lengths_, drift_;
  std::vector<simd::GroupDrift> group_drift_;
  float residual_ = 0;
};

}  // namespace briskfit
