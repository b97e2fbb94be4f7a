#include "check.h"
#include "spatial/kd_tree.h"

namespace briskfit::checks {
namespace {

// On a grid, costs tie and rows repeat. Far apart, squares overflow, and tie at infinity.
enum class Layout { spread_out, grid, copies, far_apart };

Doubles make_rows(Inputs& inputs, Layout layout, size_t values) {
  if (layout == Layout::grid) return inputs.wholes(values, -2, 2);
  if (layout == Layout::copies) return Doubles(values, 1);
  return layout == Layout::far_apart ? inputs.reals(values, -1e155, 1e155) : inputs.reals(values);
}

KdTree make_tree(const Doubles& x, size_t cols) {
  Monitor monitor;
  return KdTree(Dense<double>{x.data(), x.size() / cols, cols}, Team(1, monitor));
}

size_t nodes_and_leaves(const KdTree& tree) {
  size_t count = 1;
  for (size_t slot = 0; slot < tree.slots(); ++slot) count += tree.exists(slot);
  return count;
}

// A group of queries, with the (cost, row) pairs of each in order.
struct Queries {
  const KdTree& tree;
  Metric metric;
  Doubles points;
  std::vector<std::pair<double, double>> sorted[kGroupSize];

  Queries(const KdTree& tree, const Doubles& x, Metric metric, const Doubles& queries)
      : tree(tree), metric(metric), points(queries.size()) {
    const size_t cols = tree.cols();
    for (size_t q = 0; q < kGroupSize; ++q) {
      for (size_t c = 0; c < cols; ++c) points[c * kGroupSize + q] = queries[q * cols + c];
      for (size_t i = 0; i < tree.size(); ++i)
        sorted[q].emplace_back(metric.cost(&queries[q * cols], &x[i * cols], cols), double(i));
      std::sort(sorted[q].begin(), sorted[q].end());
    }
  }

  // Returns the nodes and leaves measured.
  size_t compare(Case& test, size_t k, double limit) const {
    Doubles costs(k * kGroupSize, limit), rows(k * kGroupSize, kMaxIndex);
    const size_t visits = kernels().group.find_nearest[int(metric.norm)](
        tree.space(metric, nullptr), tree.arrays(), {points.data(), costs.data(), rows.data(), k});
    for (size_t q = 0; q < kGroupSize; ++q) {
      for (size_t place = 0; place < k; ++place) {
        const bool exists = place < tree.size() && sorted[q][place].first <= limit;
        test.equal("a cost", costs[place * kGroupSize + q],
                   exists ? sorted[q][place].first : limit);
        test.equal("a row", rows[place * kGroupSize + q],
                   exists ? sorted[q][place].second : kMaxIndex);
      }
    }
    return visits;
  }
};

void check_find_nearest(Inputs& inputs, Layout layout, size_t cols, size_t count) {
  const Doubles x = make_rows(inputs, layout, count * cols);
  const KdTree tree = make_tree(x, cols);
  const size_t everything = nodes_and_leaves(tree);
  for (double p : {1.0, 2.0, kInf}) {
    Doubles points =
        make_rows(inputs, layout == Layout::copies ? Layout::grid : layout, kGroupSize * cols);
    std::copy_n(&x[inputs.below(count) * cols], cols, &points[count % kGroupSize * cols]);
    const Queries queries(tree, x, Metric::of_order(p), points);
    for (size_t k : {size_t{1}, size_t{2}, size_t{9}, std::min(count, 2 * kLeafSize) + 3}) {
      Case test("group.find_nearest",
                {{"layout", layout}, {"cols", cols}, {"count", count}, {"p", p}, {"k", k}});
      const double tie =
          queries.sorted[inputs.below(kGroupSize)][inputs.below(std::min(k, count))].first;
      for (double limit : {0.0, std::nextafter(tie, 0.0), tie, kInf}) {
        const bool needs_all = k >= count && limit == kInf;
        test.between("the visits", queries.compare(test, k, limit), needs_all ? everything : 1,
                     everything);
      }
    }
  }
}

// A walk that measured every leaf would be right as well, but of no use.
void check_pruning(Inputs& inputs, Layout layout, double p) {
  Case test("group.find_nearest prunes", {{"layout", layout}, {"p", p}});
  constexpr size_t kCols = 2, kCount = 2100;
  const Doubles x = make_rows(inputs, layout, kCount * kCols);
  const KdTree tree = make_tree(x, kCols);
  const Queries queries(tree, x, Metric::of_order(p), inputs.reals(kGroupSize * kCols, 0.3, 0.32));
  test.between("the visits", queries.compare(test, 3, kInf), 2, nodes_and_leaves(tree) / 5);
}

}  // namespace

void check_group_kernels() {
  Inputs inputs;
  for (Layout layout : {Layout::spread_out, Layout::grid, Layout::copies, Layout::far_apart}) {
    for (size_t cols : {1, 2, 5}) {
      // Both sides of a block of 8 points, of a leaf, and of a node of leaves.
      for (size_t count : {1, 7, 8, 9, 31, 32, 33, 65, 256, 257})
        check_find_nearest(inputs, layout, cols, count);
    }
  }
  for (Layout layout : {Layout::spread_out, Layout::copies}) {
    for (double p : {1.0, 2.0, kInf}) check_pruning(inputs, layout, p);
  }
}

}  // namespace briskfit::checks
