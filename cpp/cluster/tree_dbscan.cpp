#include "cluster/tree_dbscan.h"

namespace briskfit {

// Visits what lies within reach of one leaf's points, from its siblings outwards. A Visitor has
//   seeking(slot): the leaf's points that have business with that slot;
//   take_whole(slot): deals with a slot wholly in reach of them all, or returns false;
//   meet(slot, points, masks): masks[i] holds that leaf's points in reach of our point i;
//   leave(slot), and is_done().
template <class Visitor>
class TreeDbscan::Walk {
 public:
  Walk(const TreeDbscan& owner, size_t leaf, Visitor& visitor)
      : owner_(owner),
        tree_(owner.tree_),
        leaf_(leaf),
        points_(tree_.points(leaf)),
        visitor_(visitor) {}

  // Returns how many boxes and points it measured against a leaf.
  size_t run(bool earlier_only) {
    for (size_t slot = leaf_; !visitor_.is_done(); slot = owner_.parent_slots_[slot / kFanOut]) {
      const Mask own = 1u << slot % kFanOut;
      visit_children(slot / kFanOut, earlier_only ? own - 1 : ~own);
      if (slot < kFanOut) break;
    }
    return measured_;
  }

 private:
  void visit_children(size_t node, Mask children) {
    if (!(children &= tree_.node(node).used)) return;
    const double* box = tree_.box(leaf_);
    const simd::ChildMasks masks = owner_.kernels_.child_masks(
        owner_.space_, box, box + kFanOut, simd::kBoxStride, tree_.boxes(node), owner_.limit_);
    ++measured_;
    for_each_bit(masks.touched & children,
                 [&](size_t c) { visit(node * kFanOut + c, masks.covered >> c & 1); });
  }

  void visit(size_t slot, bool covered) {
    Mask points = visitor_.seeking(slot);
    if (!points || (covered && visitor_.take_whole(slot))) return;
    points &= owner_.kernels_.near_box(owner_.space_, points_, tree_.box(slot), owner_.limit_);
    ++measured_;
    if (!points) return;
    if (tree_.child(slot) == KdTree::kLeaf) {
      Mask masks[kLeafSize];
      owner_.kernels_.leaf_pairs(owner_.space_, points_, points, tree_.points(slot), owner_.limit_,
                                 masks);
      measured_ += std::popcount(points);
      visitor_.meet(slot, points, masks);
    } else {
      if (measured_ >= next_poll_) {
        owner_.team_.poll();
        next_poll_ = measured_ + 4096;
      }
      visit_children(tree_.child(slot), ~Mask{0});
    }
    visitor_.leave(slot);
  }

  const TreeDbscan& owner_;
  const KdTree& tree_;
  const size_t leaf_;
  const simd::Run points_;
  Visitor& visitor_;
  size_t measured_ = 0, next_poll_ = 4096;
};

struct TreeDbscan::Counter {
  const TreeDbscan& owner;
  Mask all, pending, accompanied = 0;
  Mask own_masks[kLeafSize];
  double sums[kLeafSize] = {};
  size_t measured = 0;

  Counter(const TreeDbscan& owner, size_t leaf) : owner(owner) {
    const simd::Run points = owner.tree_.points(leaf);
    all = pending = static_cast<Mask>((std::uint64_t{1} << points.count) - 1);
    owner.kernels_.leaf_pairs(owner.space_, points, all, points, owner.limit_, own_masks);
    for_each_bit(all, [&](size_t i) {
      add(i, owner.weights_.of_points(leaf, own_masks[i]), own_masks[i] != 1u << i);
    });
    measured = points.count + Walk(owner, leaf, *this).run(false);
  }

  void add(size_t i, double weight, bool any) {
    sums[i] += weight;
    accompanied |= Mask{any} << i;
    pending &=
        ~(Mask{owner.density_.counts_only_grow && sums[i] >= owner.density_.min_weight} << i);
  }
  Mask core() const {
    Mask mask = 0;
    for_each_bit(all, [&](size_t i) { mask |= Mask{sums[i] >= owner.density_.min_weight} << i; });
    return mask;
  }

  Mask seeking(size_t) const { return pending; }
  bool take_whole(size_t slot) {
    for_each_bit(pending, [&](size_t i) { add(i, owner.weights_.of_slot(slot), true); });
    return true;
  }
  void meet(size_t slot, Mask points, const Mask* masks) {
    for_each_bit(
        points, [&](size_t i) { add(i, owner.weights_.of_points(slot, masks[i]), masks[i] != 0); });
  }
  void leave(size_t) {}
  bool is_done() const { return !pending; }
};

template <class Visit>
void TreeDbscan::for_each_piece(size_t leaf, Mask among, Visit visit) const {
  const Mask* pieces = &pieces_[tree_.begin(leaf)];
  while (among) {
    const Mask piece = pieces[std::countr_zero(among)];
    visit(piece);
    among &= ~piece;
  }
}

struct TreeDbscan::Joiner {
  TreeDbscan& owner;
  size_t leaf;

  size_t first(size_t slot, Mask piece) const {
    return owner.tree_.begin(slot) + std::countr_zero(piece);
  }

  Mask seeking(size_t slot) const {
    const Index state = owner.state(slot);
    if (state < 0) return state == kNoCore ? 0 : owner.core_[leaf];
    const Index root = owner.sets_->find(state);
    Mask apart = 0;
    owner.for_each_piece(leaf, owner.core_[leaf], [&](Mask piece) {
      apart |= owner.sets_->find(first(leaf, piece)) == root ? 0 : piece;
    });
    return apart;
  }
  bool take_whole(size_t slot) const {
    const Index state = owner.state(slot);
    if (state < 0) return false;
    owner.for_each_piece(leaf, owner.core_[leaf],
                         [&](Mask piece) { owner.sets_->unite(first(leaf, piece), state); });
    return true;
  }
  void meet(size_t slot, Mask points, const Mask* masks) const {
    owner.for_each_piece(leaf, points, [&](Mask piece) {
      Mask reached = 0;
      for_each_bit(piece & points, [&](size_t i) { reached |= masks[i]; });
      owner.for_each_piece(slot, reached & owner.core_[slot], [&](Mask other) {
        owner.sets_->unite(first(leaf, piece), first(slot, other));
      });
    });
  }
  void leave(size_t slot) const { owner.note_if_joined(slot); }
  bool is_done() const { return false; }
};

struct TreeDbscan::BorderSeeker {
  const TreeDbscan& owner;
  const Index* labels;        // By position; only those of core points are read.
  const Index* least_labels;  // By slot.
  Mask pending;
  Index* found;  // For the leaf's points.

  void offer(size_t i, Index label) const { found[i] = lesser_label(found[i], label); }
  Mask seeking(size_t slot) const { return owner.state(slot) == kNoCore ? 0 : pending; }
  bool take_whole(size_t slot) const {
    for_each_bit(pending, [&](size_t i) { offer(i, least_labels[slot]); });
    return true;
  }
  void meet(size_t slot, Mask points, const Mask* masks) const {
    const Index* theirs = labels + owner.tree_.begin(slot);
    for_each_bit(points, [&](size_t i) {
      for_each_bit(masks[i] & owner.core_[slot], [&](size_t j) { offer(i, theirs[j]); });
    });
  }
  void leave(size_t) const {}
  bool is_done() const { return false; }
};

TreeDbscan::TreeDbscan(const DenseRows& x, Metric metric, double limit, const Density& density,
                       const Team& team)
    : team_(team),
      density_(density),
      limit_(limit),
      metric_(metric),
      tree_(x, team),
      weights_(tree_, density.weights),
      space_(tree_.space(metric, nullptr)),
      kernels_(KdTree::kernels(metric, nullptr)),
      parent_slots_(tree_.slots() / kFanOut) {
  const auto list = [&](auto& self, size_t node) -> void {
    for_each_bit(tree_.node(node).used, [&](size_t c) {
      const size_t slot = node * kFanOut + c;
      if (tree_.child(slot) == KdTree::kLeaf) return leaves_.push_back(slot);
      parent_slots_[tree_.child(slot)] = slot;
      self(self, tree_.child(slot));
    });
  };
  list(list, 0);
}

double TreeDbscan::cycles_per_row() const {
  const size_t samples = std::clamp<size_t>(leaves_.size() / 128, 3, 64);
  const double measured = team_.sum_chunks(samples, 1, [&](size_t s, size_t, size_t) {
    return double(Counter(*this, leaves_[(2 * s + 1) * leaves_.size() / (2 * samples)]).measured);
  });
  return measured / samples * leaves_.size() / tree_.size() * (70 + 8.0 * tree_.cols());
}

template <class Visit>
void TreeDbscan::for_each_leaf(Visit visit) const {
  team_.for_chunks(leaves_.size(), 32, [&](size_t begin, size_t end, size_t) {
    for (size_t at = begin; at < end; ++at) visit(leaves_[at]);
  });
}

void TreeDbscan::find_core_points(size_t leaf) {
  const Counter counter(*this, leaf);
  const Mask core = core_[leaf] = counter.core();
  accompanied_[leaf] = counter.accompanied;
  const size_t begin = tree_.begin(leaf);
  for (Mask left = core; left;) {
    Mask piece = left & (~left + 1);
    for (Mask seen = 0; piece != seen && piece != left;) {
      for_each_bit(piece & ~std::exchange(seen, piece),
                   [&](size_t i) { piece |= counter.own_masks[i] & core; });
    }
    for_each_bit(piece, [&](size_t i) {
      pieces_[begin + i] = piece;
      sets_->attach(begin + i, begin + std::countr_zero(piece));
    });
    left &= ~piece;
  }
}

// Once all the core points under a slot share a cluster, a leaf of that cluster skips it whole.
void TreeDbscan::note_if_joined(size_t slot) {
  if (state(slot) != kMixed) return;
  Index root = kNoCore;
  const auto take = [&](Index member) {
    if (member == kNoCore || root == kMixed) return;
    const Index other = member == kMixed ? kMixed : sets_->find(member);
    root = root == kNoCore || root == other ? other : kMixed;
  };
  if (tree_.child(slot) == KdTree::kLeaf) {
    for_each_piece(slot, core_[slot],
                   [&](Mask piece) { take(Index(tree_.begin(slot) + std::countr_zero(piece))); });
  } else {
    for (size_t c = 0; c < kFanOut; ++c) take(state(tree_.child(slot) * kFanOut + c));
  }
  if (root >= 0) states_[slot].store(root, std::memory_order_relaxed);
}

DbscanResult TreeDbscan::run() {
  const size_t rows = tree_.size();
  core_.assign(tree_.slots(), 0);
  accompanied_.resize(tree_.slots());
  pieces_.resize(rows);
  sets_.emplace(rows);
  for_each_leaf([&](size_t leaf) { find_core_points(leaf); });

  const auto any_core =
      tree_.fold(Mask{0}, [&](size_t leaf) { return core_[leaf]; }, std::bit_or{});
  states_ = std::vector<std::atomic<Index>>(tree_.slots());
  for (size_t slot = 0; slot < tree_.slots(); ++slot) {
    states_[slot].store(any_core[slot] ? kMixed : kNoCore, std::memory_order_relaxed);
  }
  for_each_leaf([&](size_t leaf) {
    if (!core_[leaf]) return;
    Joiner joiner{*this, leaf};
    Walk(*this, leaf, joiner).run(true);
    note_if_joined(leaf);
  });

  std::vector<std::uint8_t> is_core(rows);
  for_each_leaf([&](size_t leaf) {
    for_each_bit(core_[leaf], [&](size_t i) { is_core[tree_.begin(leaf) + i] = 1; });
  });
  const Buffer<Index> labels =
      sets_->number_sets(tree_.rows(), [&](size_t at) { return is_core[at]; });
  sets_.reset();
  const auto least_in_leaf = [&](size_t leaf) {
    Index least = -1;
    for_each_piece(leaf, core_[leaf], [&](Mask piece) {
      least = lesser_label(least, labels[tree_.begin(leaf) + std::countr_zero(piece)]);
    });
    return least;
  };
  RowLabels core_labels{Buffer<Index>(rows), tree_.fold(Index{-1}, least_in_leaf, lesser_label)};

  DbscanResult result{Buffer<std::int64_t>(rows), Buffer<std::uint8_t>(rows)};
  for_each_leaf([&](size_t leaf) {
    const size_t begin = tree_.begin(leaf), count = tree_.end(leaf) - begin;
    Index found[kLeafSize];
    std::copy_n(&labels[begin], count, found);
    BorderSeeker seeker{*this, labels.data(), core_labels.by_slot.data(),
                        accompanied_[leaf] & ~core_[leaf], found};
    if (seeker.pending) {
      Mask masks[kLeafSize];
      kernels_.leaf_pairs(space_, tree_.points(leaf), seeker.pending, tree_.points(leaf), limit_,
                          masks);
      seeker.meet(leaf, seeker.pending, masks);
      Walk(*this, leaf, seeker).run(false);
    }
    for (size_t i = 0; i < count; ++i) {
      if (!is_core[begin + i]) found[i] = found[i] < 0 ? -1 : -2 - found[i];
      core_labels.by_row[tree_.rows()[begin + i]] = found[i];
    }
  });
  // Scattering is the slow part, so one array carried border labels too, as -2 - label.
  team_.for_chunks(rows, chunk_for(2), [&](size_t begin, size_t end, size_t) {
    for (size_t i = begin; i < end; ++i) {
      const Index code = core_labels.by_row[i];
      result.is_core[i] = code >= 0;
      result.labels[i] = std::max(code, -2 - code);
      core_labels.by_row[i] = std::max(code, -1);
    }
  });
  result.cores.emplace(CoreIndex{{std::move(tree_), metric_}, std::move(core_labels)});
  return result;
}

}  // namespace briskfit
