#include "spatial/kd_tree.h"

#include <array>
#include <numeric>

namespace briskfit {

class KdTree::Builder {
 public:
  Builder(KdTree& tree, const Team& team) : tree_(tree), team_(team) {}

  void run() {
    Part whole{0, tree_.size(), 0, std::vector<double>(2 * tree_.cols_)};
    if (whole.end > 0) measure(whole);
    // The top is built level by level, until the subtrees are small enough to share out.
    const size_t task_size = std::max<size_t>(4096, tree_.size() / 32);
    Subtree top;
    std::vector<Pending> tasks, large{{std::move(whole), kNoSlot}};
    while (!large.empty()) {
      std::vector<std::vector<Part>> children(large.size());
      team_.run(large.size(),
                [&](size_t i, size_t) { children[i] = divide(std::move(large[i].part), team_); });
      std::vector<Pending> next;
      for (size_t i = 0; i < large.size(); ++i) {
        const size_t node = add_node(top, children[i], large[i].slot);
        for (size_t c = 0; c < children[i].size(); ++c) {
          const size_t size = children[i][c].size();
          if (size <= kLeafSize) continue;
          (size > task_size ? next : tasks)
              .push_back({std::move(children[i][c]), node * kFanOut + c});
        }
      }
      large = std::move(next);
    }
    std::ranges::sort(tasks, std::greater{}, [](const Pending& task) { return task.part.size(); });
    std::vector<Subtree> subtrees(tasks.size());
    team_.run(tasks.size(),
              [&](size_t i, size_t) { grow(subtrees[i], std::move(tasks[i].part), kNoSlot); });
    join(std::move(top), tasks, subtrees);
  }

 private:
  static constexpr size_t kNoSlot = ~size_t{0};
  // Beyond this many splits the values are not helping, and parts are halved as they lie.
  static constexpr int kMostDepth = 96;

  struct Part {
    size_t begin, end;
    int depth;
    std::vector<double> box;  // Each column's low and high.
    size_t size() const { return end - begin; }
  };
  struct Pending {
    Part part;
    size_t slot;
  };
  struct Subtree {
    Buffer<Node> nodes;
    Buffer<double> boxes;
  };

  double* column(size_t c) const { return &tree_.points_[c * tree_.stride_]; }

  void measure(Part& part) const {
    for (size_t c = 0; c < tree_.cols_; ++c) {
      kernels_.extent(column(c) + part.begin, part.size(), &part.box[2 * c], &part.box[2 * c + 1]);
    }
  }

  // The middle of the side gives fat boxes, which prune best. Deep in the tree it is held between
  // two sampled values, so that a long tail does not cost a full pass for every few rows.
  double split_value(const Part& part, size_t axis) const {
    const double low = part.box[2 * axis], high = part.box[2 * axis + 1];
    double split = low / 2 + high / 2;
    if (part.depth >= 24) {
      std::array<double, 5> samples;
      for (size_t i = 0; i < 5; ++i)
        samples[i] = column(axis)[part.begin + (2 * i + 1) * part.size() / 10];
      split = std::clamp(split, std::ranges::min(samples), std::ranges::max(samples));
    }
    return split > low ? split : std::nextafter(low, high);
  }

  // Swaps the rows that lie on the wrong side, a block at a time, and returns where the sides meet.
  size_t partition(const Part& part, size_t axis, double split) const {
    constexpr size_t kBlock = 1024;
    const double* values = column(axis);
    const size_t middle =
        part.begin + kernels_.count_below(values + part.begin, part.size(), split);
    struct Side {
      size_t next, end, base = 0, taken = 0, found = 0;
      Index ids[kBlock + simd::kPadding];
      Side(size_t begin, size_t end) : next(begin), end(end) {}
    } left(part.begin, middle), right(middle, part.end);
    const auto refill = [&](Side& side, bool below) {
      while (side.taken == side.found && side.next < side.end) {
        const size_t count = std::min(kBlock, side.end - side.next);
        side.base = std::exchange(side.next, side.next + count);
        side.found = kernels_.list_side(values + side.base, count, split, below, side.ids);
        side.taken = 0;
      }
      return side.found - side.taken;
    };
    while (const size_t swaps = std::min(refill(left, false), refill(right, true))) {
      const auto swap_in = [&](auto* array) {
        const Index *a = left.ids + left.taken, *b = right.ids + right.taken;
        auto *low = array + left.base, *high = array + right.base;
        for (size_t i = 0; i < swaps; ++i) std::swap(low[a[i]], high[b[i]]);
      };
      for (size_t c = 0; c < tree_.cols_; ++c) swap_in(column(c));
      swap_in(tree_.rows_.data());
      left.taken += swaps;
      right.taken += swaps;
    }
    return middle;
  }

  // Keeps the lower side in `part`, and returns the upper.
  Part split(Part& part) const {
    size_t axis = 0;
    double widest = 0;
    for (size_t c = 0; c < tree_.cols_; ++c) {
      const double width = part.box[2 * c + 1] - part.box[2 * c];
      axis = width > widest ? c : axis;
      widest = std::max(widest, width);
    }
    size_t middle = part.begin;
    if (widest > 0 && part.depth < kMostDepth) {
      middle = partition(part, axis, split_value(part, axis));
    } else if (widest == 0 && part.depth <= kMostDepth) {
      // Copies of one point: in row order, a search can stop at the first few.
      std::sort(&tree_.rows_[part.begin], &tree_.rows_[part.begin] + part.size());
      part.depth = kMostDepth;
    }
    if (middle == part.begin || middle == part.end)
      middle = part.begin + round_up(part.size() / 2, kLeafSize);
    Part upper{middle, std::exchange(part.end, middle), ++part.depth, part.box};
    if (widest > 0) {
      measure(part);
      measure(upper);
    }
    return upper;
  }

  // Splits the largest pieces until there are kFanOut, or all are leaves. Returns them in order.
  std::vector<Part> divide(Part whole, const Team& team) const {
    std::vector<Part> parts;
    parts.reserve(kFanOut);
    if (whole.size() > 0) parts.push_back(std::move(whole));
    while (!parts.empty() && parts.size() < kFanOut) {
      std::ranges::sort(parts, std::greater{}, &Part::size);
      const size_t before = parts.size(), bar = std::max(kLeafSize, parts[0].size() / 2);
      size_t count = 0;
      while (count < std::min(before, kFanOut - before) && parts[count].size() > bar) ++count;
      if (count == 0) break;
      parts.resize(before + count);
      if (bar * tree_.cols_ > 4096) {
        team.poll();
        team.run(count, [&](size_t i, size_t) { parts[before + i] = split(parts[i]); });
      } else {
        for (size_t i = 0; i < count; ++i) parts[before + i] = split(parts[i]);
      }
    }
    std::ranges::sort(parts, {}, &Part::begin);
    return parts;
  }

  size_t add_node(Subtree& subtree, const std::vector<Part>& parts, size_t parent_slot) const {
    const size_t number = subtree.nodes.size(), width = tree_.cols_ * simd::kBoxStride;
    if (parent_slot != kNoSlot) {
      subtree.nodes[parent_slot / kFanOut].child[parent_slot % kFanOut] =
          static_cast<Index>(number);
    }
    Node node{};
    node.used = (1u << parts.size()) - 1;
    subtree.boxes.resize(subtree.boxes.size() + width, 0.0);
    double* boxes = subtree.boxes.data() + number * width;
    for (size_t i = 0; i < parts.size(); ++i) {
      node.child[i] = kLeaf;
      node.begin[i] = static_cast<Index>(parts[i].begin);
      node.begin[i + 1] = static_cast<Index>(parts[i].end);
      for (size_t side = 0; side < 2 * tree_.cols_; ++side)
        boxes[side * kFanOut + i] = parts[i].box[side];
      if (parts[i].size() <= kLeafSize) {
        node.least_row[i] =
            std::ranges::min(std::span(&tree_.rows_[parts[i].begin], parts[i].size()));
      }
    }
    subtree.nodes.push_back(node);
    return number;
  }

  void grow(Subtree& subtree, Part part, size_t parent_slot) const {
    std::vector<Part> parts = divide(std::move(part), team_.alone());
    const size_t node = add_node(subtree, parts, parent_slot);
    for (size_t c = 0; c < parts.size(); ++c) {
      if (parts[c].size() > kLeafSize) grow(subtree, std::move(parts[c]), node * kFanOut + c);
    }
  }

  void join(Subtree top, const std::vector<Pending>& tasks, std::vector<Subtree>& subtrees) {
    const size_t width = tree_.cols_ * simd::kBoxStride;
    std::vector<size_t> offsets{top.nodes.size()};
    for (const Subtree& subtree : subtrees)
      offsets.push_back(offsets.back() + subtree.nodes.size());
    tree_.nodes_ = std::move(top.nodes);
    tree_.boxes_ = std::move(top.boxes);
    tree_.nodes_.resize(offsets.back());
    tree_.boxes_.resize(offsets.back() * width);
    team_.run(subtrees.size(), [&](size_t i, size_t) {
      const auto offset = static_cast<Index>(offsets[i]);
      Subtree subtree = std::move(subtrees[i]);
      tree_.nodes_[tasks[i].slot / kFanOut].child[tasks[i].slot % kFanOut] = offset;
      for (Node& node : subtree.nodes) {
        for (Index& child : node.child) child += child == kLeaf ? 0 : offset;
      }
      std::ranges::copy(subtree.nodes, &tree_.nodes_[offset]);
      std::ranges::copy(subtree.boxes, &tree_.boxes_[offset * width]);
    });
    for (size_t slot = tree_.slots(); slot-- > 0;) {
      if (!tree_.exists(slot) || tree_.child(slot) == kLeaf) continue;
      const Node& below = tree_.node(tree_.child(slot));
      tree_.nodes_[slot / kFanOut].least_row[slot % kFanOut] =
          std::ranges::min(std::span(below.least_row, std::popcount(below.used)));
    }
  }

  KdTree& tree_;
  const Team& team_;
  const simd::BoxKernels& kernels_ = simd::kernels().box;
};

KdTree::KdTree(const DenseRows& x, const Team& team)
    : cols_(column_count(x)),
      // An odd number of cache lines keeps the columns of a leaf from evicting each other.
      stride_((ceil_div(row_count(x) + simd::kPadding, 8) | 1) * 8),
      points_(cols_ * stride_),
      rows_(row_count(x)) {
  team.for_chunks(size(), chunk_for(2 * cols_, 64), [&](size_t begin, size_t end, size_t) {
    std::iota(&rows_[begin], &rows_[begin] + (end - begin), static_cast<Index>(begin));
    std::visit(
        [&](const auto& rows) {
          for (size_t first = begin; first < end; first += 64) {
            for (size_t c = 0; c < cols_; ++c) {
              double* column = &points_[c * stride_];
              for (size_t i = first; i < std::min(end, first + 64); ++i) column[i] = rows.row(i)[c];
            }
          }
        },
        x);
  });
  for (size_t c = 0; c < cols_; ++c)
    std::fill_n(&points_[c * stride_ + size()], stride_ - size(), 0.0);
  Builder(*this, team).run();
}

TreeWeights::TreeWeights(const KdTree& tree, Weights weights) : tree_(tree) {
  if (!weights.values) return;
  by_position_.reserve(tree.size());
  for (Index row : tree.rows()) by_position_.push_back(weights[row]);
  const auto of_leaf = [&](size_t slot) {
    return std::accumulate(by_position_.begin() + tree.begin(slot),
                           by_position_.begin() + tree.end(slot), 0.0);
  };
  by_slot_ = tree.fold(0.0, of_leaf, std::plus{});
}

}  // namespace briskfit
