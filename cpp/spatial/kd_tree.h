// A KD-tree whose nodes each take three binary splits, so that one vector instruction measures all
// eight children's boxes. Boxes are tight. Points are stored column by column, in tree order.
//
// A child is named by its slot: node * kFanOut + its place in the node. Node 0 is the root.
#pragma once

#include <bit>

#include "base/team.h"
#include "simd/group_kernels.h"
#include "spatial/metric.h"

namespace briskfit {

using simd::kFanOut;
using simd::kLeafSize;

// Calls visit(i) for each set bit, from the lowest.
template <class Visit>
void for_each_bit(std::uint32_t bits, Visit visit) {
  for (; bits; bits &= bits - 1) visit(static_cast<size_t>(std::countr_zero(bits)));
}

class KdTree {
 public:
  static constexpr Index kLeaf = -1;

  using Node = simd::TreeNode;

  KdTree(const DenseRows& x, const Team& team);

  size_t size() const { return rows_.size(); }
  size_t cols() const { return cols_; }
  size_t slots() const { return nodes_.size() * kFanOut; }
  // The row at each position.
  const Buffer<Index>& rows() const { return rows_; }

  const Node& node(size_t n) const { return nodes_[n]; }
  const double* boxes(size_t n) const { return &boxes_[n * cols_ * simd::kBoxStride]; }

  bool exists(size_t slot) const { return node(slot / kFanOut).used >> slot % kFanOut & 1; }
  Index child(size_t slot) const { return node(slot / kFanOut).child[slot % kFanOut]; }
  size_t begin(size_t slot) const { return node(slot / kFanOut).begin[slot % kFanOut]; }
  size_t end(size_t slot) const { return node(slot / kFanOut).begin[slot % kFanOut + 1]; }
  const double* box(size_t slot) const { return boxes(slot / kFanOut) + slot % kFanOut; }
  simd::Run points(size_t slot) const { return {&points_[begin(slot)], end(slot) - begin(slot)}; }

  simd::TreeArrays arrays() const {
    return {nodes_.data(), boxes_.data(), points_.data(), rows_.data()};
  }
  simd::Space space(Metric metric, const double* periods) const {
    return {cols_, stride_, metric.p, periods};
  }
  static const simd::NormKernels& kernels(Metric metric, const double* periods) {
    return simd::kernels().box.by_norm[periods != nullptr][static_cast<int>(metric.norm)];
  }

  // A value for each slot: of_leaf(slot) for a leaf, and its children's merged for a node.
  template <class T, class OfLeaf, class Merge>
  Buffer<T> fold(T empty, OfLeaf of_leaf, Merge merge) const {
    Buffer<T> values(slots(), empty);
    for (size_t slot = slots(); slot-- > 0;) {
      if (!exists(slot)) continue;
      if (child(slot) == kLeaf) {
        values[slot] = of_leaf(slot);
        continue;
      }
      for (size_t c = 0; c < kFanOut; ++c)
        values[slot] = merge(values[slot], values[child(slot) * kFanOut + c]);
    }
    return values;
  }

  // Roughly the CPU cycles of measuring one node's boxes or one leaf's points, branches included.
  double visit_cycles() const { return 90 + 7.0 * cols_; }

 private:
  class Builder;

  size_t cols_, stride_;
  Buffer<double> points_;
  Buffer<Index> rows_;
  Buffer<Node> nodes_;
  Buffer<double> boxes_;
};

// Sample weights in tree order, and their sum in each slot.
class TreeWeights {
 public:
  TreeWeights(const KdTree& tree, Weights weights);

  double of_slot(size_t slot) const {
    return by_slot_.empty() ? double(tree_.end(slot) - tree_.begin(slot)) : by_slot_[slot];
  }
  double of_points(size_t leaf, std::uint32_t mask) const {
    if (by_position_.empty()) return std::popcount(mask);
    double sum = 0;
    for_each_bit(mask, [&](size_t i) { sum += by_position_[tree_.begin(leaf) + i]; });
    return sum;
  }

 private:
  const KdTree& tree_;
  Buffer<double> by_position_, by_slot_;
};

}  // namespace briskfit
