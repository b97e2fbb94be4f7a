// DBSCAN on a KD-tree, a leaf against a leaf, with the points of each as the bits of a mask.
#pragma once

#include <optional>

#include "cluster/dbscan.h"
#include "cluster/union_find.h"
#include "spatial/kd_tree.h"

namespace briskfit {

class TreeDbscan {
 public:
  TreeDbscan(const DenseRows& x, Metric metric, double limit, const Density& density,
             const Team& team);

  // Roughly the CPU cycles that a row will take, from a trial on a few leaves.
  double cycles_per_row() const;
  // Once only: the result takes the tree.
  DbscanResult run();

 private:
  using Mask = std::uint32_t;
  template <class Visitor>
  class Walk;
  struct Counter;
  struct Joiner;
  struct BorderSeeker;

  // What is known of the core points under a slot, unless it holds the position of one of them:
  // then all of them are in that one's cluster.
  static constexpr Index kNoCore = -1, kMixed = -2;

  template <class Visit>
  void for_each_leaf(Visit visit) const;
  void find_core_points(size_t leaf);
  void note_if_joined(size_t slot);
  Index state(size_t slot) const { return states_[slot].load(std::memory_order_relaxed); }
  // Calls visit(mask) for the sets of a leaf's core points that are connected within the leaf.
  template <class Visit>
  void for_each_piece(size_t leaf, Mask among, Visit visit) const;

  const Team& team_;
  const Density& density_;
  const double limit_;
  const Metric metric_;
  KdTree tree_;
  const TreeWeights weights_;
  const simd::Space space_;
  const simd::NormKernels& kernels_;
  std::vector<size_t> leaves_, parent_slots_;
  Buffer<Mask> core_, accompanied_;  // By slot: core points, and points that reach another.
  Buffer<Mask> pieces_;              // By position: the core points connected to it in its leaf.
  std::vector<std::atomic<Index>> states_;
  std::optional<UnionFind> sets_;
};

}  // namespace briskfit
