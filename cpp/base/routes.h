// Lets tests and benchmarks force a choice that a cost model normally makes. No choice changes
// an answer beyond its documented tolerance.
#pragma once

#include <atomic>

namespace briskfit {

enum class Choice { sketch_coding, center_groups, neighbor_search, tree_walk, svm_kernel, kCount };

enum class SearchRoute { by_cost, tree, tiles };

inline std::atomic<int> forced_routes[static_cast<int>(Choice::kCount)];

// The forced value, if there is one; 0 stands for none.
template <class Route>
Route choose(Choice choice, Route by_cost) {
  const int forced = forced_routes[static_cast<int>(choice)].load(std::memory_order_relaxed);
  return forced ? static_cast<Route>(forced) : by_cost;
}

}  // namespace briskfit
