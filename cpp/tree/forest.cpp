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

}  // namespace

Buffer<double> bootstrap_counts(Weights weights, size_t rows, size_t draws, std::uint64_t key,
                                const Team& team) {
  Buffer<double> counts(rows, 0.0), running(weights.values ? rows : 0);
  std::partial_sum(weights.values, weights.values + running.size(), running.begin());
  RandomStream random({key, 0});
  for (size_t draw = 0; draw < draws; ++draw) {
    if (draw % 65536 == 65535) team.poll();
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
      counts = bootstrap_counts(weights, columns.rows(), bootstrap.draws, keys[t], team);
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

}  // namespace briskfit
