// Searches of a KdTree from one point.
#pragma once

#include "spatial/collectors.h"
#include "spatial/kd_tree.h"

namespace briskfit {

class TreeSearch {
 public:
  TreeSearch(const KdTree& tree, Metric metric, const double* periods)
      : tree_(tree),
        space_(tree.space(metric, periods)),
        kernels_(KdTree::kernels(metric, periods)),
        point_(tree.cols()) {}

  void start_at(const DenseRows& x, size_t i) {
    std::visit([&](const auto& rows) { copy_row(rows, i, point_.data()); }, x);
  }

  // Nodes and leaves measured so far.
  size_t visits() const { return visits_; }

  void find_nearest(NearestK& nearest, size_t node_number = 0) {
    const KdTree::Node& node = tree_.node(node_number);
    alignas(64) double costs[kLeafSize], box_costs[kFanOut];
    alignas(64) std::uint64_t keys[kFanOut];
    kernels_.child_costs(space_, point_.data(), tree_.boxes(node_number), node.used,
                         nearest.worst().cost, box_costs, keys);
    ++visits_;
    for (;;) {
      using std::min;
      const std::uint64_t key = min(min(min(keys[0], keys[1]), min(keys[2], keys[3])),
                                    min(min(keys[4], keys[5]), min(keys[6], keys[7])));
      // kNoChild reads as NaN.
      if (!(std::bit_cast<double>(key & ~std::uint64_t{7}) <= nearest.worst().cost)) return;
      const size_t c = key & 7;
      keys[c] = simd::kNoChild;
      if (!(Neighbor{box_costs[c], node.least_row[c]} < nearest.worst())) continue;
      if (node.child[c] != KdTree::kLeaf) {
        find_nearest(nearest, node.child[c]);
        continue;
      }
      ++visits_;
      const std::uint32_t near =
          kernels_.leaf_costs(space_, point_.data(), tree_.points(node_number * kFanOut + c),
                              nearest.worst().cost, costs);
      if (near) nearest.offer(costs, &tree_.rows()[node.begin[c]], near);
    }
  }

  // Calls whole(slot) for children that lie within the limit, and some(slot, mask) for the points
  // of other leaves that do.
  template <class Whole, class Some>
  void find_within(double limit, Whole whole, Some some, size_t node = 0) {
    const auto [touched, covered] =
        kernels_.child_masks(space_, point_.data(), point_.data(), 1, tree_.boxes(node), limit);
    ++visits_;
    for_each_bit(touched & tree_.node(node).used, [&, covered = covered](size_t c) {
      const size_t slot = node * kFanOut + c;
      if (covered >> c & 1) return whole(slot);
      if (tree_.child(slot) != KdTree::kLeaf)
        return find_within(limit, whole, some, tree_.child(slot));
      ++visits_;
      some(slot, kernels_.leaf_costs(space_, point_.data(), tree_.points(slot), limit, nullptr));
    });
  }

 private:
  const KdTree& tree_;
  const simd::Space space_;
  const simd::NormKernels& kernels_;
  Buffer<double> point_;
  size_t visits_ = 0;
};

}  // namespace briskfit
