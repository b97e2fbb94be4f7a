#include <cmath>

#include "tree/tree.h"

namespace briskfit {
namespace {

void balance_classes(const Targets& targets, Buffer<double>& counts) {
  const Buffer<double> drawn = counts;
  const double total = std::accumulate(drawn.begin(), drawn.end(), 0.0);
  for (size_t output = 0; output < targets.outputs; ++output) {
    std::vector<double> sizes(targets.classes);
    const auto size_of = [&](size_t i) -> double& { return sizes[Index(targets.row(i)[output])]; };
    for (size_t i = 0; i < drawn.size(); ++i) size_of(i) += drawn[i];
    const auto present = static_cast<double>(sizes.size() - std::ranges::count(sizes, 0.0));
    for (size_t i = 0; i < drawn.size(); ++i)
      counts[i] *= drawn[i] > 0 ? total / (present * size_of(i)) : 0;
  }
}

template <class T>
double value_at(const Dense<T>& x, size_t i, size_t col) {
  return x.row(i)[col];
}

double value_at(const Csr& x, size_t i, size_t col) {
  const SparseRow row = x.row(i);
  const Index* found = std::lower_bound(row.columns, row.columns + row.size, Index(col));
  return found != row.columns + row.size && *found == Index(col) ? row.values[found - row.columns]
                                                                 : 0;
}

// Takes all the rows down one level at a time, so that their memory loads overlap and no branch
// depends on a value.
template <class Matrix>
void descend(const Matrix& x, size_t begin, size_t end, std::span<const Node> nodes, Index* leaves,
             Index* moving) {
  size_t count = nodes[0].left < 0 ? 0 : end - begin;
  std::fill_n(leaves, end - begin, 0);
  std::iota(moving, moving + count, 0);
  while (count > 0) {
    size_t kept = 0;
    for (size_t m = 0; m < count; ++m) {
      const Index i = moving[m], at = leaves[i];
      const Node& node = nodes[at];
      require(size_t(node.feature) < x.cols, "tree_ does not fit X: the model was altered.");
      const double value = value_at(x, begin + i, node.feature);
      const bool goes_left =
          (value <= node.threshold) | (std::isnan(value) & (node.missing_left != 0));
      const Index next = node.right ^ ((node.left ^ node.right) & -Index{goes_left});
      require(next > at && size_t(next) < nodes.size(),
              "tree_ is not a tree: the model was altered.");
      leaves[i] = next;
    }
    for (size_t m = 0; m < count; ++m) {
      const Index i = moving[kept] = moving[m];
      kept += nodes[leaves[i]].left >= 0;
    }
    count = kept;
  }
}

// Calls use(tree, first row, leaves) for all the trees in order, on chunks of rows.
template <class Use>
void for_each_leaf(const Rows& x, std::span<const TreeView> trees, const Team& team, Use use) {
  const size_t rows = row_count(x);
  const size_t most = std::clamp<size_t>((1 << 16) / row_work(x), 128, 2048);
  const size_t chunk =
      std::min(most, std::max(chunk_for(64 * trees.size()), ceil_div(rows, 2 * team.size())));
  team.for_chunks(rows, chunk, [&](size_t begin, size_t end, size_t) {
    Buffer<Index> leaves(end - begin), moving(end - begin);
    for (size_t t = 0; t < trees.size(); ++t) {
      if (t % 64 == 63) team.poll();
      std::visit(
          [&](const auto& matrix) {
            descend(matrix, begin, end, trees[t].nodes, leaves.data(), moving.data());
          },
          x);
      use(t, begin, leaves);
    }
  });
}

}  // namespace

Buffer<double> bootstrap_counts(Weights weights, size_t rows, size_t draws, std::uint64_t key) {
  Buffer<double> counts(rows, 0.0), running(weights.values ? rows : 0);
  std::partial_sum(weights.values, weights.values + running.size(), running.begin());
  RandomStream random({key, 0});
  for (size_t draw = 0; draw < draws; ++draw) {
    const size_t row =
        running.empty()
            ? random.index(rows)
            : std::ranges::lower_bound(running, random.unit() * running.back()) - running.begin();
    ++counts[std::min(row, rows - 1)];
  }
  return counts;
}

std::vector<Tree> grow_forest(const Rows& x, const Targets& targets, Weights weights,
                              const TreeOptions& options, Bootstrap bootstrap,
                              std::span<const std::uint64_t> keys, const Team& team) {
  const RankedColumns columns(x, team);
  const Buffer<double> ones(weights.values ? 0 : columns.rows(), 1.0);
  std::vector<Tree> trees(keys.size());
  const bool side_by_side = keys.size() >= team.size();
  (side_by_side ? team : team.alone()).run(keys.size(), [&](size_t t, size_t) {
    Buffer<double> counts;
    if (bootstrap.draws > 0)
      counts = bootstrap_counts(weights, columns.rows(), bootstrap.draws, keys[t]);
    if (bootstrap.draws > 0 && bootstrap.balanced) balance_classes(targets, counts);
    const double* own = bootstrap.draws > 0 ? counts.data()
                        : weights.values    ? weights.values
                                            : ones.data();
    trees[t] =
        grow_tree(columns, targets, own, options, keys[t], side_by_side ? team.alone() : team);
    team.monitor().advance(1, static_cast<double>(trees[t].nodes.size()));
  });
  return trees;
}

Buffer<std::int64_t> find_leaves(const Rows& x, std::span<const TreeView> trees, const Team& team) {
  Buffer<std::int64_t> result(row_count(x) * trees.size());
  for_each_leaf(x, trees, team, [&](size_t t, size_t first, std::span<const Index> leaves) {
    for (size_t i = 0; i < leaves.size(); ++i) result[(first + i) * trees.size() + t] = leaves[i];
  });
  return result;
}

Buffer<double> mean_values(const Rows& x, std::span<const TreeView> trees, size_t width,
                           const Team& team) {
  Buffer<double> result(row_count(x) * width);
  for_each_leaf(x, trees, team, [&](size_t t, size_t first, std::span<const Index> leaves) {
    const std::span sums(&result[first * width], leaves.size() * width);
    if (t == 0) std::ranges::fill(sums, 0.0);
    for (size_t i = 0; i < leaves.size(); ++i) {
      for (size_t c = 0; i + 8 < leaves.size() && c < width; c += 8)
        prefetch(trees[t].values + leaves[i + 8] * width + c);
      const double* values = trees[t].values + leaves[i] * width;
      for (size_t c = 0; c < width; ++c) sums[i * width + c] += values[c];
    }
    if (t + 1 < trees.size()) return;
    for (double& sum : sums) sum /= static_cast<double>(trees.size());
  });
  return result;
}

}  // namespace briskfit
