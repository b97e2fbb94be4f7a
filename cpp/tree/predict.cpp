// Sends rows down fitted trees. Users can alter a tree, so nothing is read unchecked.
#include <cmath>
#include <cstring>

#include "tree/tree.h"

namespace briskfit {
namespace {

constexpr const char* kWrongColumns = "tree_ does not fit X: the model was altered.";
constexpr const char* kNotATree = "tree_ is not a tree: the model was altered.";
constexpr size_t kMostBlockRows = 256;

// Whether no step can go astray, and a step from a leaf would stay there. Steps on such a tree
// need no checks, which nearly halves their time.
bool is_sound(std::span<const Node> tree, size_t cols) {
  bool sound = true;
  for (size_t at = 0; at < tree.size(); ++at) {
    const auto [low, high] = std::minmax({tree[at].left, tree[at].right});
    const bool is_inner =
        (low > Index(at)) & (size_t(high) < tree.size()) & (tree[at].feature >= 0);
    sound &= (is_inner | (high < 0)) & (tree[at].feature < Index(cols));
  }
  return sound;
}

// Read by offset, because compilers turn a choice between the two fields into a branch.
Index child(const Node& node, bool right) {
  Index number;
  const auto* left = reinterpret_cast<const char*>(&node) + offsetof(Node, left);
  std::memcpy(&number, left + right * sizeof number, sizeof number);
  return number;
}

// Takes a block of dense rows down one level at a time, so that their memory loads overlap and no
// branch depends on a value.
template <class T>
class DenseWalker {
 public:
  DenseWalker(const Dense<T>& x, bool has_gaps) : x_(x), has_gaps_(has_gaps) {}
  // The block's rows stay in the L1 cache, or at worst in the L2 cache.
  size_t block_rows() const {
    return std::clamp<size_t>(16384 / (x_.cols * sizeof(T)), 64, kMostBlockRows);
  }
  void load(size_t begin, size_t end) { block_ = x_.slice(begin, end); }

  // Checking a whole tree pays only if many rows will use it.
  struct Plan {
    bool is_plain;
  };
  Plan plan(std::span<const Node> tree, size_t rows) const {
    return {!has_gaps_ && tree.size() < 16 * rows && is_sound(tree, x_.cols)};
  }

  // Calls pass(i, moved, node) on each row's way, which ends at leaves[i]. A row may be passed
  // again where it stands, with `moved` false.
  template <class Pass>
  void descend(std::span<const Node> tree, Plan plan, Index* leaves, Pass pass) const {
    plan.is_plain ? descend_by<true>(tree, leaves, pass) : descend_by<false>(tree, leaves, pass);
  }

 private:
  template <bool kPlain, class Pass>
  void descend_by(std::span<const Node> tree, Index* leaves, Pass pass) const {
    const Node* nodes = tree.data();
    const size_t cols = block_.cols;
    const T* rows[kMostBlockRows];
    Index ids[kMostBlockRows], places[kMostBlockRows];
    for (size_t i = 0; i < block_.rows; ++i) {
      rows[i] = block_.row(i);
      pass(ids[i] = Index(i), true, places[i] = leaves[i] = 0);
    }
    for (size_t count = nodes[0].left < 0 ? 0 : block_.rows; count > 0;) {
      for (int level = 0; level < (kPlain ? 2 : 1); ++level) {
        for (size_t m = 0; m < count; ++m) {
          const Index at = places[m];
          const Node& node = nodes[at];
          if constexpr (!kPlain) require(size_t(node.feature) < cols, kWrongColumns);
          const double value = rows[m][std::max(node.feature, 0)];
          bool goes_right = value > node.threshold;
          if constexpr (!kPlain) goes_right |= std::isnan(value) & (node.missing_left == 0);
          const Index next = child(node, goes_right);
          if constexpr (!kPlain) require(next > at && size_t(next) < tree.size(), kNotATree);
          pass(ids[m], next > at, places[m] = std::max(next, at));
        }
      }
      size_t kept = 0;
      for (size_t m = 0; m < count; ++m) {
        const Index at = places[kept] = leaves[ids[kept] = ids[m]] = places[m];
        rows[kept] = rows[m];
        kept += nodes[at].left >= 0;
      }
      count = kept;
    }
  }

  Dense<T> x_, block_;
  bool has_gaps_;
};

// Takes one sparse row at a time. Nearly every value that it meets is zero, which a small table of
// the row's columns tells without a search.
class SparseWalker {
 public:
  explicit SparseWalker(const Csr& x) : x_(x) { places_[kSlots] = 1; }
  size_t block_rows() const { return 1; }
  void load(size_t begin, size_t) {
    for (size_t at = 0; at < row_.size; ++at) places_[size_t(row_.columns[at]) % kSlots] = 0;
    row_ = x_.row(begin);
    for (size_t at = 0; at < row_.size; ++at)
      places_[size_t(row_.columns[at]) % kSlots] = std::uint32_t(at + 1);
  }

  // Each node's slot, if a zero leads to the next node, and otherwise a slot that is never empty.
  using Plan = Buffer<std::uint16_t>;
  Plan plan(std::span<const Node> tree, size_t rows) const {
    Plan slots(tree.size() < 64 * rows ? tree.size() : 0, kSlots);
    for (size_t at = 0; at + 1 < slots.size(); ++at) {
      const Node& node = tree[at];
      const bool runs_on =
          (size_t(node.left) == at + 1) & (node.threshold >= 0) & (size_t(node.feature) < x_.cols);
      slots[at] = runs_on ? size_t(node.feature) % kSlots : kSlots;
    }
    return slots;
  }

  template <class Pass>
  void descend(std::span<const Node> tree, const Plan& slots, Index* leaves, Pass pass) const {
    size_t at = 0;
    for (;;) {
      pass(0, true, Index(at));
      if (!slots.empty()) {
        while (places_[slots[at]] == 0) pass(0, true, Index(++at));
      }
      const Node& node = tree[at];
      if (node.left < 0) break;
      require(size_t(node.feature) < x_.cols, kWrongColumns);
      const std::uint32_t place = places_[size_t(node.feature) % kSlots];
      const double value = place ? value_at(node.feature, place - 1) : 0;
      const size_t next = value <= node.threshold ? node.left : node.right;
      require(next > at && next < tree.size(), kNotATree);
      at = next;
    }
    *leaves = Index(at);
  }

 private:
  static constexpr size_t kSlots = 4096;

  // `place` is that of the row's last column in the same slot.
  double value_at(Index column, size_t place) const {
    if (row_.columns[place] > column)
      place = std::lower_bound(row_.columns, row_.columns + place, column) - row_.columns;
    return row_.columns[place] == column ? row_.values[place] : 0;
  }

  Csr x_;
  SparseRow row_{nullptr, nullptr, 0};
  std::uint32_t places_[kSlots + 1] = {};
};

// Calls walk(walker, tree, its plan, first row) for every tree and block of the rows from `begin`
// to `end`. A task has some trees that fit in the L2 cache together, and many rows.
template <class Walk>
void for_each_block(const Queries& x, size_t begin, size_t end, std::span<const TreeView> trees,
                    const Team& team, Walk walk) {
  constexpr size_t kCachedNodes = (256 << 10) / sizeof(Node), kStepsPerRow = 128;
  const size_t rows = end - begin;
  const size_t group = std::clamp(kCachedNodes / trees[0].nodes.size(), size_t{1}, trees.size());
  const size_t groups = ceil_div(trees.size(), group);
  const size_t share = ceil_div(rows, ceil_div(2 * team.size(), groups));
  const size_t chunk = std::min(std::max(chunk_for(kStepsPerRow * group), share),
                                std::max<size_t>((size_t{1} << 18) / group, 64));
  const size_t chunks = ceil_div(rows, chunk);
  const bool is_little = rows * trees.size() < 2 * chunk_for(kStepsPerRow);
  (is_little ? team.alone() : team).run(groups * chunks, [&](size_t task, size_t) {
    const size_t first_tree = task / chunks * group, first = begin + task % chunks * chunk;
    const size_t last_tree = std::min(trees.size(), first_tree + group),
                 last = std::min(end, first + chunk);
    const auto run = [&]<class Walker>(Walker walker) {
      std::vector<typename Walker::Plan> plans;
      for (size_t t = first_tree; t < last_tree; ++t)
        plans.push_back(walker.plan(trees[t].nodes, last - first));
      for (size_t at = first; at < last; at += walker.block_rows()) {
        const size_t count = std::min(walker.block_rows(), last - at);
        walker.load(at, at + count);
        for (size_t t = first_tree; t < last_tree; ++t) walk(walker, t, plans[t - first_tree], at);
        if ((at - first) % 512 + count >= 512) team.poll();
      }
    };
    std::visit(
        [&]<class Matrix>(const Matrix& matrix) {
          if constexpr (kIsSparse<Matrix>) {
            run(SparseWalker(matrix));
          } else {
            run(DenseWalker(matrix, x.has_gaps));
          }
        },
        x.rows);
  });
}

// Calls use(begin, end, leaves, stride) on chunks of rows, with row i's leaf in tree t at
// leaves[t * stride + i - begin].
template <class Use>
void for_each_leaf(const Queries& x, std::span<const TreeView> trees, size_t work, const Team& team,
                   Use use) {
  const size_t rows = row_count(x.rows);
  const size_t round = std::min(rows, std::max<size_t>((size_t{1} << 22) / trees.size(), 256));
  const size_t stride = round | 16;  // Not a power of two, at which the trees would share a set.
  Buffer<Index> leaves(stride * trees.size());
  for (size_t begin = 0; begin < rows; begin += round) {
    const size_t count = std::min(round, rows - begin);
    for_each_block(x, begin, begin + count, trees, team,
                   [&](const auto& walker, size_t t, const auto& plan, size_t first) {
                     walker.descend(trees[t].nodes, plan, &leaves[t * stride + first - begin],
                                    [](size_t, bool, Index) {});
                   });
    const size_t chunk = std::max(chunk_for(work * trees.size()),
                                  std::min<size_t>(ceil_div(count, team.size()), 65536 / work));
    team.for_chunks(count, chunk, [&](size_t first, size_t last, size_t) {
      use(begin + first, begin + last, &leaves[first], stride);
    });
  }
}

}  // namespace

Buffer<std::int64_t> find_leaves(const Queries& x, std::span<const TreeView> trees,
                                 const Team& team) {
  Buffer<std::int64_t> result(row_count(x.rows) * trees.size());
  for_each_leaf(x, trees, 2, team,
                [&](size_t begin, size_t end, const Index* leaves, size_t stride) {
                  std::int64_t* out = &result[begin * trees.size()];
                  for (size_t i = 0; i < end - begin; ++i) {
                    for (size_t t = 0; t < trees.size(); ++t) *out++ = leaves[t * stride + i];
                  }
                });
  return result;
}

Buffer<double> mean_values(const Queries& x, std::span<const TreeView> trees, size_t width,
                           const Team& team) {
  Buffer<double> result(row_count(x.rows) * width);
  const auto average = [&](size_t begin, size_t end, const Index* leaves, size_t stride) {
    constexpr size_t kAhead = 16;
    const size_t count = end - begin;
    const std::span sums(&result[begin * width], count * width);
    std::ranges::fill(sums, 0.0);
    for (const TreeView& tree : trees) {
      team.poll();
      const auto add = [&](auto own_width) {
        for (size_t i = 0; i < count; ++i) {
          for (size_t c = 0; i + kAhead < count && c < own_width; c += 8)
            prefetch(tree.values + leaves[i + kAhead] * own_width + c);
          const double* __restrict values = tree.values + leaves[i] * own_width;
          double* __restrict own = &sums[i * own_width];
          for (size_t c = 0; c < own_width; ++c) own[c] += values[c];
        }
      };
      width == 1   ? add(std::integral_constant<size_t, 1>{})
      : width == 2 ? add(std::integral_constant<size_t, 2>{})
                   : add(width);
      leaves += stride;
    }
    for (double& sum : trees.size() > 1 ? sums : sums.first(0)) sum /= double(trees.size());
  };
  for_each_leaf(x, trees, 4 + width, team, average);
  return result;
}

Paths find_paths(const Queries& x, std::span<const TreeView> trees, const Team& team) {
  const size_t rows = row_count(x.rows), count = trees.size();
  Buffer<size_t> first_node{0};
  for (const TreeView& tree : trees) first_node.push_back(first_node.back() + tree.nodes.size());
  require(first_node.back() <= kMaxIndex, "The trees have over 2,147,483,647 nodes in all.");
  // [tree][row]: first the length of each path, and then the last place that it has filled.
  Buffer<std::int64_t> places(count * rows, 0);
  const auto walk_all = [&](auto pass) {
    for_each_block(
        x, 0, rows, trees, team, [&](const auto& walker, size_t t, const auto& plan, size_t first) {
          Index leaves[kMostBlockRows];
          walker.descend(
              trees[t].nodes, plan, leaves,
              [&, own = &places[t * rows + first], base = Index(first_node[t])](
                  size_t i, bool moved, Index node) { pass(own[i] += moved, base + node); });
        });
  };
  walk_all([](std::int64_t, Index) {});
  Paths paths{Buffer<std::int64_t>(rows + 1, 0), {}};
  std::int64_t total = 0;
  for (size_t i = 0; i < rows; ++i) {
    for (size_t t = 0; t < count; ++t) total += std::exchange(places[t * rows + i], total - 1);
    paths.offsets[i + 1] = total;
  }
  paths.nodes.resize(total);
  // Another thread could alter X between the walks, and with it the lengths.
  walk_all([out = paths.nodes.data(), total](std::int64_t place, Index node) {
    out[std::min(place, total - 1)] = node;
  });
  return paths;
}

}  // namespace briskfit
