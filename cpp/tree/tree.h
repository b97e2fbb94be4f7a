// Exact CART (Breiman, Friedman, Olshen and Stone), and forests of such trees.
#pragma once

#include "base/random.h"
#include "tree/splitter.h"

namespace briskfit {

// Saved models hold arrays of these, so the layout is part of the format. A leaf has children -1,
// and feature and threshold -2. Children come after their parent.
struct Node {
  double threshold;
  Index left, right, feature;
  Index missing_left;
};

struct Tree {
  Buffer<Node> nodes;  // In depth-first order.
  Buffer<double> impurity, weight;
  Buffer<std::int64_t> samples;
  Buffer<double> values;  // [node][output][class]: each class's share, or the prediction.
  Index depth = 0;
};

struct TreeOptions {
  size_t max_depth, min_samples_split, min_samples_leaf, max_features;
  size_t max_leaf_nodes;  // If not 0, the split that gains most is always made next.
  double min_weight_fraction_leaf, min_impurity_decrease, ccp_alpha;
  bool random_thresholds;
};

// Rows of weight zero take no part. Each node draws from the stream that its path gives it.
Tree grow_tree(const RankedColumns& columns, const Targets& targets, const double* weights,
               const TreeOptions& options, std::uint64_t key, const Team& team);

struct Bootstrap {
  size_t draws = 0;       // 0: every tree has all the rows, with their weights.
  bool balanced = false;  // Reweigh each sample so that its classes weigh the same.
};

// How often each row is drawn, with chances in proportion to the weights.
Buffer<double> bootstrap_counts(Weights weights, size_t rows, size_t draws, std::uint64_t key,
                                const Team& team);

// A tree for each key.
std::vector<Tree> grow_forest(const Rows& x, const Targets& targets, Weights weights,
                              const TreeOptions& options, Bootstrap bootstrap,
                              std::span<const std::uint64_t> keys, const Team& team);

// A tree that may have been altered: prediction checks what it reads.
struct TreeView {
  std::span<const Node> nodes;
  const double* values;
};

struct Queries {
  Rows rows;
  bool has_gaps;  // Some value may be NaN.
};

// [row][tree]: the leaf that the row ends in.
Buffer<std::int64_t> find_leaves(const Queries& x, std::span<const TreeView> trees,
                                 const Team& team);
// [row][width]: the mean of those leaves' values.
Buffer<double> mean_values(const Queries& x, std::span<const TreeView> trees, size_t width,
                           const Team& team);

// Row i passes the nodes from offsets[i] to offsets[i + 1], which are numbered through all trees.
struct Paths {
  Buffer<std::int64_t> offsets;
  Buffer<Index> nodes;
};
Paths find_paths(const Queries& x, std::span<const TreeView> trees, const Team& team);

}  // namespace briskfit
