// Filters the centres down a KD-tree of the rows (Kanungo et al.), for many centres in few columns.
//
// A child keeps a centre unless its least cost to the child's box is above some centre's greatest.
// Box costs bound the rows' exactly, and a leaf's costs have the bits of Metric::cost.
#include "cluster/assigner.h"
#include "spatial/kd_tree.h"

namespace briskfit {
namespace {

class TreeAssigner final : public Assigner {
 public:
  TreeAssigner(const DenseRows& x, Dense<double> centers, Metric metric, const Team& team)
      : tree_(x, team),
        centers_(centers),
        space_(tree_.space(metric, nullptr)),
        kernels_(KdTree::kernels(metric, nullptr)),
        labels_(tree_.size(), -1),
        sole_center_(tree_.slots(), -1),
        scratches_(team) {}

  void assign(std::span<const double>, Index* labels, const Team& team) override {
    // The top of the tree is filtered first, and the subtrees below it are shared out.
    std::vector<Subtree> subtrees;
    const size_t small = std::max<size_t>(tree_.size() / (16 * team.size()), 2048);
    const Buffer<Index> everyone = all_rows(centers_.rows);
    filter(0, everyone, 0, {labels, scratches_[0], team, small, &subtrees});
    team.run(subtrees.size(), [&](size_t i, size_t slot) {
      filter(subtrees[i].node, subtrees[i].centers, 0, {labels, scratches_[slot], team});
    });
  }

 private:
  struct Subtree {
    size_t node;
    std::vector<Index> centers;
  };
  struct Scratch {
    Buffer<double> costs;
    std::vector<Buffer<Index>> kept_by_depth;
  };
  struct Pass {
    Index* labels;
    Scratch& scratch;
    const Team& team;
    size_t small = 0;  // A child of at most this many rows is set aside.
    std::vector<Subtree>* set_aside = nullptr;
  };

  // `centers` ascend, and include every one that is nearest to a row of the node.
  void filter(size_t node, std::span<const Index> centers, size_t depth, const Pass& pass) {
    if (centers.size() > 64 || node % 64 == 0) pass.team.poll();
    auto& lists = pass.scratch.kept_by_depth;
    if (lists.size() <= depth) lists.emplace_back();
    const size_t stride = centers.size() + simd::kPadding;
    Index* kept = room_for(lists[depth], kFanOut * stride);
    size_t counts[kFanOut];
    kernels_.filter_centers(space_, tree_.boxes(node), centers_.values, centers.data(),
                            centers.size(), room_for(pass.scratch.costs, kFanOut * centers.size()),
                            kept, stride, counts);
    for_each_bit(tree_.node(node).used, [&](size_t c) {
      const size_t slot = node * kFanOut + c;
      const std::span own(kept + c * stride, counts[c]);
      if (own.size() == 1) return give_whole(slot, own[0], pass.labels);
      sole_center_[slot] = -1;
      if (tree_.child(slot) == KdTree::kLeaf) return measure_leaf(slot, own, pass.labels);
      if (tree_.end(slot) - tree_.begin(slot) > pass.small)
        return filter(tree_.child(slot), own, depth + 1, pass);
      pass.set_aside->push_back({size_t(tree_.child(slot)), {own.begin(), own.end()}});
    });
  }

  void give_whole(size_t slot, Index center, Index* labels) {
    if (std::exchange(sole_center_[slot], center) == center) return;
    if (const Index node = tree_.child(slot); node != KdTree::kLeaf) {
      return for_each_bit(tree_.node(node).used,
                          [&](size_t c) { give_whole(node * kFanOut + c, center, labels); });
    }
    for (size_t at = tree_.begin(slot); at < tree_.end(slot); ++at)
      labels[tree_.rows()[at]] = labels_[at] = center;
  }

  void measure_leaf(size_t slot, std::span<const Index> centers, Index* labels) {
    const size_t begin = tree_.begin(slot);
    Index nearest[kLeafSize];
    const std::uint32_t changed =
        kernels_.nearest_centers(space_, tree_.points(slot), centers_.values, centers.data(),
                                 centers.size(), &labels_[begin], nearest);
    for_each_bit(changed, [&](size_t i) {
      labels[tree_.rows()[begin + i]] = labels_[begin + i] = nearest[i];
    });
  }

  const KdTree tree_;
  const Dense<double> centers_;
  const simd::Space space_;
  const simd::NormKernels& kernels_;
  // The labels in tree order, so that only changes are scattered to the rows; and for each slot,
  // the centre that all its rows are known to have, or -1.
  Buffer<Index> labels_, sole_center_;
  PerThread<Scratch> scratches_;
};

}  // namespace

std::unique_ptr<Assigner> tree_assigner(const DenseRows& x, Dense<double> centers, Metric metric,
                                        const Team& team) {
  return std::make_unique<TreeAssigner>(x, centers, metric, team);
}

}  // namespace briskfit
