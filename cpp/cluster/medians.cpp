#include "cluster/medians.h"

namespace briskfit {
namespace {

double midpoint(double low, double high) { return (low + high) / 2; }

double median(std::span<double> values) {
  const auto middle = values.begin() + values.size() / 2;
  std::nth_element(values.begin(), middle, values.end());
  return values.size() % 2 ? *middle : midpoint(*std::max_element(values.begin(), middle), *middle);
}

template <class T>
void medians_of(const Dense<T>& x, Weights weights, std::span<const Index> members, double total,
                double* medians, const Team& team) {
  // Several columns at a time, so that each row's cache line is fetched once.
  const size_t count = members.size(), batch = std::clamp<size_t>((1 << 20) / count, 1, 16);
  Buffer<double> values(batch * count);
  Buffer<WeightedValue> entries(weights.values ? count : 0);
  for (size_t first = 0; first < x.cols; first += batch) {
    team.poll();
    const size_t width = std::min(batch, x.cols - first);
    for (size_t m = 0; m < count; ++m) {
      for (size_t c = 0; c < width; ++c) values[c * count + m] = x.row(members[m])[first + c];
    }
    for (size_t c = 0; c < width; ++c) {
      const std::span column(&values[c * count], count);
      for (size_t m = 0; m < entries.size(); ++m) entries[m] = {column[m], weights[members[m]]};
      medians[first + c] = entries.empty() ? median(column) : weighted_median(entries, total);
    }
  }
}

void medians_of(const Csr& x, Weights weights, std::span<const Index> members, double total,
                double* medians, const Team&) {
  // Only a column that about half of the weight has a value in can have a median other than zero.
  std::vector<double> stored(x.cols);
  for (Index i : members) x.for_each_in_row(i, [&](size_t c, double) { stored[c] += weights[i]; });
  std::vector<Index> list_of(x.cols, -1);
  std::vector<std::vector<WeightedValue>> lists;
  for (size_t c = 0; c < x.cols; ++c) {
    if (stored[c] < 0.49 * total) continue;
    list_of[c] = static_cast<Index>(lists.size());
    lists.emplace_back();
  }
  for (Index i : members) {
    x.for_each_in_row(i, [&](size_t c, double value) {
      if (list_of[c] >= 0) lists[list_of[c]].push_back({value, weights[i]});
    });
  }
  for (size_t c = 0; c < x.cols; ++c) {
    medians[c] = 0;
    if (list_of[c] < 0) continue;
    auto& entries = lists[list_of[c]];
    if (entries.size() < members.size()) entries.push_back({0, total - stored[c]});
    medians[c] = weighted_median(entries, total);
  }
}

}  // namespace

// Quickselect on weight: narrows to the first entry at which the running weight reaches a half.
double weighted_median(std::span<WeightedValue> entries, double total) {
  // Weights such as 0.1 do not add up exactly, and an even split must not depend on that.
  const double slack = 0x1p-40 * total, half = total / 2;
  auto begin = entries.begin(), end = entries.end();
  double below = 0;
  while (end - begin > 1) {
    const auto middle = begin + (end - begin) / 2;
    std::nth_element(begin, middle, end);
    double left = below;
    for (auto entry = begin; entry != middle; ++entry) left += entry->weight;
    if (left >= half - slack) {
      end = middle;
    } else {
      begin = middle;
      below = left;
    }
  }
  if (below + begin->weight > half + slack || end == entries.end()) return begin->value;
  return midpoint(begin->value, std::min_element(end, entries.end())->value);
}

void weighted_medians(const Rows& x, Weights weights, std::span<const Index> members,
                      double* medians, const Team& team) {
  double total = 0;
  for (Index i : members) total += weights[i];
  std::visit([&](const auto& rows) { medians_of(rows, weights, members, total, medians, team); },
             x);
}

}  // namespace briskfit
